"""Marks: how a loop is to be run. They change no order."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

PARALLEL, VECTORIZE, UNROLL = KINDS = "parallel", "vectorize", "unroll"


class Mark(NamedTuple):
    """A mark on a statement's loop at `level`, counted from 0. Only `unroll` has a `factor`."""

    level: int
    kind: str
    factor: int = 1

    @property
    def is_concurrent(self) -> bool:
        """Whether the loop's iterations may then run at the same time."""
        return self.kind != UNROLL

    def __str__(self) -> str:
        return f"{self.kind}({self.factor})" if self.kind == UNROLL else self.kind


Marks = frozenset[Mark]
UNMARKED: Marks = frozenset()


def relevelled(marks: Iterable[Mark], move: Callable[[int], int | None]) -> Marks:
    """The marks at the levels that `move` gives, less those for which it gives none."""
    moved = ((mark, move(mark.level)) for mark in marks)
    return frozenset(mark._replace(level=level) for mark, level in moved if level is not None)
