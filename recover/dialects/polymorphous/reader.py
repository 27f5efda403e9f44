"""A validator for a function of MLIR, in which a match finds the loops as they are written."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from recover.dialects.polymorphous.validator import Handle, Tagged, Validator
from recover.frontends.mlir.ops import Op
from recover.frontends.mlir.payload import Payload
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.reading import Scop
from recover.transform.steps import Embed

EXPAND_TAG = "schedule.expand"


def expanding(payload: Payload) -> Scop:
    """The SCoP as PolyMorphous has it, where only a buffer with the tag may get copies."""
    scop = payload.scop
    assert scop.origin and scop.origin.interface
    tagged = {name for v, name in payload.names.items() if v.op and EXPAND_TAG in v.op.tags}
    interface = scop.origin.interface._replace(dead=scop.origin.interface.dead & tagged)
    return replace(scop, origin=scop.origin._replace(interface=interface))


def unexpanded(payload: Payload, kernel: Kernel) -> Iterator[str]:
    """A note for each buffer with the tag whose iterations cannot have one each."""
    private = {web.array for c in kernel.computations for web in c.webs}
    done = {v.op.span.start for v, name in payload.names.items() if v.op and name in private}
    for op in payload.region.host.function.walk():
        if EXPAND_TAG in op.tags and op.span.start not in done:
            yield (
                f"{EXPAND_TAG} at line {op.span.locate().line} is not carried out:"
                " the buffer hands values on between iterations, or to code outside the loops"
            )


def validator_for(payload: Payload, schedule: Schedule) -> Validator | None:
    """None if the loops are not those of the schedule's tree, but for run-once ones."""
    ops = list(_tagged(payload))
    tags = {name: site.op.tags for site, name in payload.owners.items()}
    if set(schedule.names) != tags.keys():
        return None
    depths = [(name, len(site.scope.loops)) for site, name in payload.owners.items()]
    return validator_as_written(schedule, ops, tags, depths)


def validator_as_written(
    schedule: Schedule,
    ops: Sequence[Tagged],
    tags: Mapping[str, Mapping[str, Any]],
    depths: Iterable[tuple[str, int]],
) -> Validator | None:
    """`depths` has the number of loops that are written around each statement."""
    validator = Validator(schedule, ops, tags)
    for name, depth in depths:
        while validator.schedule[name].depth < depth:
            validator.apply(Embed([name]))
        if validator.schedule[name].depth > depth:
            return None
    written = {op.handle for op in ops if op.handle.level is not None}
    return validator if written <= set(validator.loops(())) else None


def _tagged(payload: Payload) -> Iterator[Tagged]:
    """A loop stands for the statements in it, and any other op for the first that it feeds."""
    feeds: dict[Op, str] = {}
    levels: dict[Op, int] = {}
    within: dict[Op, set[str]] = {}
    for site, name in payload.owners.items():
        for level, loop in enumerate(site.scope.loops):
            levels.setdefault(loop, level)
            within.setdefault(loop, set()).add(name)
        pending = [site.op]
        while pending:
            if (op := pending.pop()) not in feeds:
                feeds[op] = name
                pending += (operand.op for operand in op.operands if operand.op)
    for op in payload.region.function.walk():
        if op in levels:
            yield Tagged(op.name, op.tags, Handle(frozenset(within[op]), levels[op]))
        elif op in feeds:
            yield Tagged(op.name, op.tags, Handle(frozenset([feeds[op]]), None))
