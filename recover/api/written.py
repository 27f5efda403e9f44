"""C and MLIR that behave as their source, or else are not written."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recover.api import notations
from recover.api.read_back import ReadBack
from recover.check.verdict import Answer, Proved, Refuted, Unknown
from recover.codegen.c import writer as c_writer
from recover.codegen.loops.generated import generate
from recover.codegen.loops.nodes import Node
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.support.errors import CheckFailedError, InputError, UndecidedError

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
    else:
        text = notations.write(kernel, schedule, to)
    if legality.doubt and not force:
        cause = f"the result may be illegal: {legality.doubt.cause}; --force writes it as it is"
        raise UndecidedError(cause, legality.doubt.location)
    if force or not (origin and origin.options):
        return Written(text, assumptions, ())
    nodes = None if fast else _loops(kernel, schedule, to)
    return Written(text, assumptions, (*_read_back(ReadBack(origin, text), schedule, nodes),))


def _loops(kernel: Kernel, schedule: Schedule, to: str) -> Sequence[Node]:
    """Those that the writer has just printed."""
    if to == "mlir":
        from recover.codegen.mlir.loop_writer import loops_of

        return loops_of(schedule)
    if kernel.origin and kernel.origin.notation == "c":
        return generate(schedule, separates=False)
    return generate(schedule, kernel.for_any_size().context)


def _read_back(back: ReadBack, schedule: Schedule, nodes: Sequence[Node] | None) -> Iterator[str]:
    lost = back.lost_code
    must_be_whole = lost is not None and not back.is_chosen
    answer = back.certified(schedule, nodes, not must_be_whole) if nodes else None
    if not isinstance(answer, Proved) and not (lost and back.is_chosen):
        found = back.searched()
        # With copies of variables, the statements are rightly not the source's.
        answer = answer if answer and isinstance(found, Unknown) else found
    if lost and must_be_whole and not isinstance(answer, Proved):
        cause = "this would be lost, since only loops are written in another language"
        raise InputError(f"{cause}; --scop 1 writes them alone", lost)
    if lost and back.is_chosen:
        yield f"{lost}: left out this, and all else around the region"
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
