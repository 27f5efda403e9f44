"""A script as a sequence of these ops.

`programs` says what happens to each statement's rows and `route` finds the ops. The sequence is
run as `recover apply` would run it, and is given out only if isl proves the order that results.
"""

from collections.abc import Iterator
from textwrap import wrap

from recover.analysis.correction import correct_script
from recover.analysis.dependences import Dependences
from recover.analysis.order import run_alike
from recover.codegen.loops.faithful import faithful_loops
from recover.codegen.mlir.emitter import Emitter, comment
from recover.codegen.mlir.loop_writer import Tags
from recover.codegen.mlir.writer import write_payload
from recover.dialects.directives import read_sequence
from recover.dialects.polymorphous.programs import depths_of, programs_of, refusal
from recover.dialects.polymorphous.route import Line, Route
from recover.dialects.polymorphous.validator import (
    MATCH,
    PREFIX,
    SAME_LOOP,
    Handle,
    Tagged,
    Validator,
)
from recover.dialects.recover_ops.ops import spelled
from recover.poly.flat import FlatSchedule
from recover.poly.row import ZERO
from recover.poly.schedule import Path, Schedule, Statement
from recover.poly.scop.kernel import Kernel
from recover.support.errors import CheckFailedError, InputError, Text
from recover.support.phrases import listing
from recover.transform.script import Script
from recover.transform.steps import Embed, Reshape, Shift
from recover.transform.steps.phrases import loop_of

_ANY, _LOOP = "!transform.any_op", '!transform.op<"affine.for">'
_JOINERS = {"fuse": " with ", "skew": " with ", "reorder": " and "}


def export(kernel: Kernel, script: Script) -> str:
    """One module. It raises `CheckFailedError`, naming a step, if these ops cannot get there."""
    source, end = kernel.schedule.with_marks({}), script.apply(kernel.schedule)
    start, route = _planned(source, end, script)
    if wavefronts := _replayed(script, start, route).wavefronts:
        # `parallel` brings a skew of its own, so the route must come without that.
        start, route = _planned(source, end, script + Script(wavefronts).inverse())
    repair = _checked(kernel, script, start, end, _replayed(script, start, route))
    out = Emitter()
    for line in _preface(kernel, script, start, route, repair):
        out.line(comment(line))
    with out.block("module {"):
        if kernel.has_bodies:
            _write_payload(out, kernel, start, route)
        _write_sequence(out, route)
    return out.text()


def _planned(source: Schedule, end: Schedule, script: Script) -> tuple[Schedule, Route]:
    """The payload's schedule, which has every run-once loop that is needed, and the route."""
    programs, depths = programs_of(source, script), depths_of(source, script)
    tiles = {name: sum(len(getattr(m, "sizes", ())) for m, _ in p) for name, p in programs.items()}
    start = source.with_statements(_deepened(s, depths[s.name]) for s in source)
    end = end.with_statements(_deepened(s, depths[s.name] + tiles[s.name]) for s in end)
    route = Route(start, end, programs)
    if route.unlooped:
        wrapping = Embed(route.unlooped)
        start = wrapping.apply(start)
        route = Route(start, wrapping.apply(end), programs)
    return start, route


def _deepened(statement: Statement, depth: int) -> Statement:
    more = depth - statement.depth
    return statement.placed((*statement.alpha, *[ZERO] * more), (*statement.beta, *[0] * more))


def _tag(path: Path) -> str:
    return f"loop_{'_'.join(map(str, path))}"


def _replayed(script: Script, start: Schedule, route: Route) -> Validator:
    """Run the sequence from its text."""
    out = Emitter()
    _write_sequence(out, route)
    loops = [
        Tagged("affine.for", {_tag(path): True}, Handle(_beneath(start, path), len(path) - 1))
        for path, _ in route.matches
    ]
    validator = Validator(
        start, loops, {name: {"set": route.sets.get(name)} for name in start.names}
    )
    try:
        validator.run(*read_sequence(Text("the sequence", out.text()), 0))
    except InputError as error:
        if error.cause == SAME_LOOP:
            cause = "parts of one loop would have to be fused again, and its fuse fails on those"
            raise refusal(script, len(script) - 1, cause) from None
        raise _blamed(script, error.cause) from None
    return validator


def _checked(
    kernel: Kernel, script: Script, start: Schedule, end: Schedule, validator: Validator
) -> str:
    """What the correction has to add to the sequence, if anything."""

    def arrives(schedule: Schedule) -> bool:
        return run_alike(FlatSchedule.of(end), FlatSchedule.of(validator.marked(schedule)))

    if arrives(validator.schedule):
        return ""
    if kernel.has_accesses:
        repair = correct_script(Dependences(kernel.under(start)), Script(validator.steps))
        if repair and arrives(repair.schedule):
            return "; ".join(str(repair.script[k]) for k in repair.added)
    raise _blamed(script, "its ops cannot be brought to bear on just these statements")


def _beneath(schedule: Schedule, path: Path) -> frozenset[str]:
    return frozenset(statement.name for statement in schedule.beneath(path))


def _blamed(script: Script, reason: str) -> CheckFailedError:
    """Shifts are what the route leaves out, and after them skews are what can miss."""
    for index, step in enumerate(script):
        if isinstance(step, Shift):
            cause = "it has no shift, and the correction would not arrive at this one"
            return refusal(script, index, cause)
    skews = (index for index, step in enumerate(script) if isinstance(step, Reshape))
    return refusal(script, next(skews, len(script) - 1), reason)


def _write_payload(out: Emitter, kernel: Kernel, start: Schedule, route: Route) -> None:
    if (nodes := faithful_loops(start)) is None:
        raise CheckFailedError(
            "--ops polymorphous needs one affine.for for each loop of the source, and no affine"
            " bounds fit all the statements of some loop; --ops recover takes any source"
        )
    loops = {path: [_tag(path)] for path, _ in route.matches}
    sets = {name: [f"set = {number}"] for name, number in route.sets.items()}
    write_payload(out, kernel, start, Tags(loops, sets), nodes)


def _write_sequence(out: Emitter, route: Route) -> None:
    with out.block("transform.sequence failures(propagate) {"):
        out.line(f"^bb0(%root: {_ANY}):")
        for path, handle in route.matches:
            wanted = f'ops{{["affine.for"]}} attributes {{{_tag(path)}}}'
            out.line(f"{handle} = {MATCH} {wanted} in %root : ({_ANY}) -> {_LOOP}")
        for line in route.lines:
            out.line(comment(line.comment))
            out.line(_spelled(line))


def _spelled(line: Line) -> str:
    name, count = line.results[0].partition("#")[0], len(line.results)
    operands = _JOINERS.get(line.kind, ", ").join(line.operands)
    for word, value in line.attributes.items():
        operands += f" {word} {value}" if word in ("at", "by") else f" {spelled({word: value})}"
    given, results = (", ".join([_LOOP] * n) for n in (len(line.operands), count))
    defined = name if count == 1 else f"{name}:{count}"
    return f"{defined} = {PREFIX}{line.kind} {operands} : ({given}) -> ({results})"


def _preface(
    kernel: Kernel, script: Script, start: Schedule, route: Route, repair: str
) -> Iterator[str]:
    yield f"{kernel.name or 'A script'}, in the ops of PolyMorphous. To run it: recover apply FILE"
    steps = zip(script, script.trace(kernel.schedule), strict=False)
    yield from (f"  {k}. {step}: {step.describe(s)}" for k, (step, s) in enumerate(steps, 1))
    if deeper := [s.name for s in start if s.depth > kernel.schedule[s.name].depth]:
        yield from wrap(f"The payload already has run-once loops around {listing(deeper)}.", 96)
    if repair:
        yield from wrap(f"There is no op for a shift. The correction has to add: {repair}", 96)
    if not kernel.has_bodies:
        yield "There is no payload, for want of statement bodies. These tags are expected:"
        for path in sorted({path for path, _ in route.matches}):
            yield f"  {{{_tag(path)}}} on {loop_of(start.beneath(path), len(path) - 1)}"
        yield from (f"  {{set = {k}}} on every op of {name}" for name, k in route.sets.items())
