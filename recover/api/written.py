"""C and MLIR that behave as their source, or else are not written."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recover.api import notations
from recover.api.read_back import ReadBack
from recover.check.verdict import Answer, Proved, Refuted, Unknown
from recover.codegen.c import writer as c_writer
from recover.codegen.loops.generated import generate
from recover.codegen.loops.nodes import Node
from recover.codegen.loops.packed import has_packs
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.poly.scop.splice import Splice
from recover.support.errors import CheckFailedError, InputError, UndecidedError
from recover.support.phrases import listing

_REPORT = "nothing was written. Please report this as a bug"


class Written(NamedTuple):
    """`assumptions` are those that the text does not test."""

    text: str
    assumptions: tuple[Assumption, ...]
    notes: tuple[str, ...]


def write_program(
    kernel: Kernel,
    schedule: Schedule,
    legality: Legality,
    to: str,
    *,
    fast: bool,
    force: bool,
    tests_overlap: bool,
) -> Written:
    origin, assumptions = kernel.origin, legality.assumptions
    if legality.violations and not force:
        raise CheckFailedError(
            f"the result is illegal: {legality.witness}; 'recover correct' may repair the script,"
            " and --force writes the result as it is"
        )
    if origin and origin.notation == to == "c":
        text = c_writer.write(kernel, schedule, c_writer.Style(fast, tests_overlap))
        tested = {"value", "condition", "no-wrap", "no-overlap" if tests_overlap else ""}
        own = {each for each in kernel.assumptions if each.kind in tested}
        assumptions = tuple(a for a in assumptions if a not in own and a.kind != "value")
        assumptions += (*_readable(origin.splice, tests_overlap),)
    else:
        text = notations.write(kernel, schedule, to)
    if legality.doubt and not force:
        cause = f"the result may be illegal: {legality.doubt.cause}; --force writes it as it is"
        raise UndecidedError(cause, legality.doubt.location)
    if force or not (origin and origin.options):
        return Written(text, assumptions, ())
    nodes = None if fast or has_packs(schedule) else _loops(kernel, schedule, to)
    notes = _read_back(ReadBack(origin, text), schedule, nodes)
    return Written(text, assumptions, tuple(notes))


def _readable(splice: Splice, tests_overlap: bool) -> Iterator[Assumption]:
    """No test tells a pointer that dangles."""
    blocks = splice.may_alias.arrays if tests_overlap else ()
    pointers = (*splice.size_pointers, *(own for block in blocks for own in block.pointers))
    if names := tuple(dict.fromkeys(pointers)):
        message = f"{listing(names)} can be followed unless NULL, even where the old loops do not"
        yield Assumption("condition", names, message)


def _loops(kernel: Kernel, schedule: Schedule, to: str) -> Sequence[Node]:
    """Those that the writer has just printed."""
    if to == "mlir":
        from recover.codegen.mlir.loop_writer import loops_of

        return loops_of(schedule)
    if kernel.origin and kernel.origin.notation == "c":
        return generate(schedule, separates=False)
    return generate(schedule, kernel.for_any_size().context)


def check_payload(kernel: Kernel) -> Iterator[str]:
    """An exported module has the region alone, as `apply --to mlir` writes it."""
    if (origin := kernel.origin) and origin.options and ReadBack(origin, "").surroundings:
        back = ReadBack(origin, notations.write(kernel, kernel.schedule, "mlir"))
        yield from _read_back(back, kernel.schedule, _loops(kernel, kernel.schedule, "mlir"))


def _read_back(back: ReadBack, schedule: Schedule, nodes: Sequence[Node] | None) -> Iterator[str]:
    lost = None if back.is_spliced else back.surroundings
    is_narrowed = lost is not None and back.is_chosen
    certified = back.certified(schedule, nodes, is_narrowed or not lost) if nodes else None
    answer, is_packed = certified, has_packs(schedule)
    if not isinstance(certified, Proved) and (is_packed or not is_narrowed):
        answer = back.searched(lost is not None, has_packs=is_packed, is_narrowed=is_narrowed)
    if is_narrowed:
        yield f"{lost}: left out this, and all else around the region"
    elif lost and not isinstance(answer, Proved):
        cause = "this would be lost, since only loops are written in another language"
        raise InputError(f"{cause}; --scop 1 writes them alone", lost)
    if isinstance(certified, Unknown) and isinstance(answer, Unknown):
        cause = f"the new file was read back, and may be wrong: {certified.doubt.cause}"
        raise UndecidedError(f"{cause}; --force writes it as it is")
    yield from need_sound(back, answer)


def need_sound(back: ReadBack, answer: Answer | None) -> Iterator[str]:
    """Refuse a text that is wrong, and note one that is not proved."""
    if error := back.compile_error:
        raise CheckFailedError(f"the new file does not compile: {error.cause}; {_REPORT}")
    if isinstance(answer, Refuted):
        fault = answer.mismatch or answer.violations[0]
        raise CheckFailedError(f"the new file was read back, and is wrong: {fault}; {_REPORT}")
    if not isinstance(answer, Proved):
        cause = f": {answer.doubt.cause}" if answer else ""
        yield f"the new order is proved, but its text could not be proved when read back{cause}"
