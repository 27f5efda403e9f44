"""Marks: how a loop is to be run. They change no order."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from recover.support.names import bare_or_quoted

PARALLEL, VECTORIZE, UNROLL, PACK = KINDS = "parallel", "vectorize", "unroll", "pack"


class Mark(NamedTuple):
    """A mark on a statement's loop at `level`, counted from 0.

    Only `unroll` has a `factor`, and only `pack` an `array`.
    """

    level: int
    kind: str
    factor: int = 1
    array: str = ""

    @property
    def slot(self) -> tuple[str, str]:
        """A loop has at most one mark with each of these."""
        return self.kind, self.array

    @property
    def is_concurrent(self) -> bool:
        """Whether the loop's iterations may then run at the same time."""
        return self.kind in (PARALLEL, VECTORIZE)

    def __str__(self) -> str:
        if self.kind == PACK:
            return f"{PACK}({bare_or_quoted(self.array)})"
        return f"{self.kind}({self.factor})" if self.kind == UNROLL else self.kind


Marks = frozenset[Mark]
UNMARKED: Marks = frozenset()


def relevelled(marks: Iterable[Mark], move: Callable[[int], int | None]) -> Marks:
    """The marks at the levels that `move` gives, less those for which it gives none."""
    moved = ((mark, move(mark.level)) for mark in marks)
    return frozenset(mark._replace(level=level) for mark, level in moved if level is not None)
