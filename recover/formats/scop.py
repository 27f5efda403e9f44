"""What every reader returns."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from recover.model import limits
from recover.model.domain import EVERYWHERE, Domain
from recover.model.errors import InputError, LimitError, RecoverError, Span
from recover.model.flat import FlatSchedule
from recover.model.kernel import Array, Computation, Origin
from recover.model.size import TOO_MANY_STATEMENTS

ISL_OBJECT = "<islpy object>"
"""The name of the text that islpy prints for one of its objects."""


@dataclass(frozen=True, slots=True)
class Stage:
    """One of the schedules that a file gives for a SCoP, such as Pluto's "After tiling"."""

    title: str
    flat: FlatSchedule


@dataclass(frozen=True, slots=True)
class Scop:
    """A static control part as one file gives it. The last stage is the scheduler's result.

    `holds_source` says that the first stage is the original schedule, as in GCC's dump.
    """

    name: str
    stages: tuple[Stage, ...]
    holds_source: bool = False
    computations: tuple[Computation, ...] = ()
    arrays: tuple[Array, ...] = ()
    context: Domain = EVERYWHERE
    origin: Origin | None = None
    notes: tuple[str, ...] = ()
    """What the reader had to assume or mend."""
    region: str = ""
    """Polly's name for the blocks that the SCoP spans, as `for.cond => for.end`."""


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """How to read inputs.

    `scop` picks one of several SCoPs, by name or counting from 1. `function` names the C or MLIR
    function to read. `include_dirs` and `defines` are the C preprocessor's `-I` and `-D`.
    """

    scop: str | int | None = None
    function: str | None = None
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()


@contextmanager
def blame(span: Span) -> Iterator[None]:
    """Give this place to any error raised within that has none."""
    try:
        yield
    except RecoverError as error:
        if error.location is None:
            raise type(error)(error.cause, span.locate()) from None
        raise


def check_statement_count(count: int, span: Span | None) -> None:
    if not count:
        raise InputError("there is no statement in it", span.locate() if span else None)
    if count > limits.STATEMENTS:
        raise LimitError(TOO_MANY_STATEMENTS, span.locate() if span else None)


def arrays_of(computations: Iterable[Computation]) -> tuple[Array, ...]:
    """The arrays that accesses mention, for notations that give neither types nor extents."""
    ranks: dict[str, int] = {}
    for computation in computations:
        for access in computation.accesses or ():
            ranks[access.array] = max(ranks.get(access.array, 0), len(access.subscripts))
    return tuple(Array(name, None, (None,) * rank) for name, rank in ranks.items())
