"""The α search's view of a statement: integer matrices, and the moves that change them.

A row's columns are the iterators, then the floors, then the offset (the parameters and 1).
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from recover.poly.linear import rank

Vector = tuple[int, ...]
Matrix = tuple[Vector, ...]


class Kind(IntEnum):
    """The moves, in the order that a person would reach for them."""

    INTERCHANGE = 0
    SKEW = 1
    MULTIPLY = 2
    DIVIDE = 3
    SHIFT = 4
    RESHAPE = 5
    FLOOR = 6
    """No move: a floor's weight is wrong, and only moves between rows can mend that."""


class Move(NamedTuple):
    """A row step without its statements. `other` is the second row, or the column."""

    kind: Kind
    row: int
    other: int = 0
    factor: int = 0
    offset: Vector = ()

    def inverse(self) -> "Move":
        if self.kind in (Kind.MULTIPLY, Kind.DIVIDE):
            opposite = Kind.DIVIDE if self.kind == Kind.MULTIPLY else Kind.MULTIPLY
            return self if self.factor == -1 else self._replace(kind=opposite)
        return self._replace(factor=-self.factor, offset=tuple(-x for x in self.offset))

    def apply(self, matrix: Matrix) -> Matrix:
        kind, at, other, factor, offset = self
        rows, row = list(matrix), matrix[at]
        if kind == Kind.INTERCHANGE:
            rows[at], rows[other] = rows[other], row
        elif kind == Kind.SKEW:
            rows[at] = tuple([x + factor * y for x, y in zip(row, rows[other], strict=True)])
        elif kind == Kind.MULTIPLY:
            rows[at] = tuple([x * factor for x in row])
        elif kind == Kind.DIVIDE:
            rows[at] = tuple([x // factor for x in row])
        elif kind == Kind.SHIFT:
            start = len(row) - len(offset)
            rows[at] = (*row[:start], *[x + y for x, y in zip(row[start:], offset, strict=True)])
        else:
            rows[at] = (*row[:other], row[other] + factor, *row[other + 1 :])
        return tuple(rows)


class MatrixTask(NamedTuple):
    """What is left to do for all the statements that have these matrices.

    `on_domain` tells whether a matrix is one-to-one, for a statement that only its domain makes so.
    """

    source: Matrix
    target: Matrix
    iterators: int
    floors: int
    on_domain: Callable[[Matrix], bool] | None = None

    def reversed(self) -> "MatrixTask":
        return MatrixTask(self.target, self.source, *self[2:])

    def starting_at(self, source: Matrix) -> "MatrixTask":
        return MatrixTask(source, *self[1:])

    def allows(self, matrix: Matrix) -> bool:
        """Whether the statement is one-to-one under the matrix."""
        varying = self.iterators + self.floors
        own_rank = rank([row[:varying] for row in matrix])
        if self.floors:
            own_rank -= rank([row[self.iterators : varying] for row in matrix])
        return own_rank == self.iterators or (self.on_domain is not None and self.on_domain(matrix))

    def differences(self) -> list[Move]:
        """The Reshapes and Shifts that would make the source the target, entry by entry."""
        moves: list[Move] = []
        for at, (have, want) in enumerate(zip(self.source, self.target, strict=True)):
            if have != want:
                moves += self.row_differences(at, have, want)
        return moves

    def row_differences(self, at: int, have: Vector, want: Vector) -> tuple[Move, ...]:
        return _row_differences(at, have, want, self.iterators, self.iterators + self.floors)

    def whole_row_moves(self) -> Iterator[Move]:
        """Every Interchange of two wrong rows, and every Skew or scaling that mends an entry."""
        wrong = [at for at, row in enumerate(self.source) if row != self.target[at]]
        for at in wrong:
            have, want = self.source[at], self.target[at]
            yield from (Move(Kind.INTERCHANGE, at, other) for other in wrong if other > at)
            yield from dict.fromkeys(_scalings(at, have, want))
            for other, row in enumerate(self.source):
                if other != at:
                    entries = zip(have, want, row, strict=True)
                    factors = [
                        (y - x) // z for x, y, z in entries if z and x != y and not (y - x) % z
                    ]
                    yield from (Move(Kind.SKEW, at, other, c) for c in dict.fromkeys(factors))


@lru_cache(maxsize=8192)
def _row_differences(
    at: int, have: Vector, want: Vector, iterators: int, varying: int
) -> tuple[Move, ...]:
    moves = [
        Move(Kind.RESHAPE if k < iterators else Kind.FLOOR, at, k, want[k] - have[k])
        for k in range(varying)
        if have[k] != want[k]
    ]
    if have[varying:] != want[varying:]:
        offset = tuple([y - x for x, y in zip(have[varying:], want[varying:], strict=True)])
        moves.append(Move(Kind.SHIFT, at, offset=offset))
    return tuple(moves)


def _scalings(at: int, have: Vector, want: Vector) -> Iterator[Move]:
    for x, y in zip(have, want, strict=True):
        if x * y < 0:
            yield Move(Kind.MULTIPLY, at, factor=-1)
        if x and y and abs(x) != abs(y):
            if not y % x:
                yield Move(Kind.MULTIPLY, at, factor=abs(y // x))
            elif not x % y and not any(z % (x // y) for z in have):
                yield Move(Kind.DIVIDE, at, factor=abs(x // y))


MovePlan = list[tuple[Move, tuple[int, ...]]]
"""Moves in order, each with the indices of the tasks that it applies to."""
