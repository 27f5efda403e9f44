"""The instances of a schedule at given sizes, in the order in which they run.

A program's domains are its loop bounds, so they are scanned as loops are, and statements in the
same loops share the scan. isl is asked only for a bound that the reader has simplified away.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import islpy as isl

from recover.equivalence.evaluation.arithmetic import NoValueError
from recover.equivalence.evaluation.rows import Point, Sizes, value_of, vector_of
from recover.poly.domain import EVERYWHERE, Conjunction, Constraint, Domain
from recover.poly.flat import FlatSchedule
from recover.poly.row import ZERO, Row
from recover.poly.workspace import Workspace, domain_of
from recover.support import clock

Instance = tuple[Point, int, Point]
"""Its date, the position of its statement, and its iterators."""


class TooMuchWorkError(Exception):
    """A `Budget` is spent, or the time is up."""


@dataclass(slots=True)
class Budget:
    """Work is counted in operations, so that the outcome is the same on every machine."""

    left: int

    def spend(self, operations: int) -> None:
        if operations > self.left or clock.seconds_left() < 0:
            raise TooMuchWorkError
        self.left -= operations


@dataclass(slots=True)
class _Loop:
    """`bounds` are the rows that must not be negative, as the counter's weight and the rest."""

    bounds: list[tuple[int, Row]] = field(default_factory=list)
    tests: list[Constraint] = field(default_factory=list)
    inner: dict[frozenset[Constraint], _Loop] = field(default_factory=dict)
    statements: list[tuple[int, tuple[Row, ...]]] = field(default_factory=list)

    @staticmethod
    def of(level: int, constraints: Sequence[Constraint]) -> _Loop:
        loop = _Loop()
        for c in constraints:
            weight = c.row.weight(level)
            rest = c.row - Row.atom(level) * weight
            if not weight or level in rest.atoms():
                loop.tests.append(c)
            else:
                loop.bounds += [(weight, rest), (-weight, -rest)][: 1 + c.is_equality]
        return loop

    @property
    def is_bounded(self) -> bool:
        return len({weight > 0 for weight, _ in self.bounds}) == 2

    def points(self, outer: list[Point], sizes: Sizes, budget: Budget) -> list[Point]:
        lows = [(weight, value_of(rest, sizes)) for weight, rest in self.bounds if weight > 0]
        highs = [(-weight, value_of(rest, sizes)) for weight, rest in self.bounds if weight < 0]
        found: list[Point] = []
        for point in outer:
            low = max([-(rest(point) // weight) for weight, rest in lows])
            high = min([rest(point) // weight for weight, rest in highs])
            budget.spend(2 * len(self.bounds) + max(high - low + 1, 0) * (1 + 4 * len(self.tests)))
            found += [(*point, value) for value in range(low, high + 1)]
        for test in self.tests:
            found = [point for point in found if test.holds(point, sizes)]
        return found


class Instances:
    """`costs` has the operations in one instance of each statement."""

    def __init__(self, flat: FlatSchedule, costs: Sequence[int]) -> None:
        self._costs = costs
        self._nests: dict[frozenset[Constraint], _Loop] = {}
        """By what the sizes must meet for them to run."""
        width = max(len(piece.rows) for s in flat.statements for piece in s.pieces)
        for position, s in enumerate(flat.statements):
            for piece in s.pieces:
                date = (*piece.rows, *[ZERO] * width)[:width]
                for part in ((s.domain or EVERYWHERE) & piece.guard).parts:
                    if loop := self._innermost(part, len(s.iterators or ())):
                        loop.statements.append((position, date))

    def _innermost(self, part: Conjunction, depth: int) -> _Loop | None:
        """None if no point meets the constraints."""
        levels = [_level(c) for c in part]
        on_sizes = frozenset(c for c, own in zip(part, levels, strict=True) if own < 0)
        loop = self._nests.setdefault(on_sizes, _Loop())
        for level in range(depth):
            own = [c for c, its in zip(part, levels, strict=True) if its == level]
            if frozenset(own) not in loop.inner and not _Loop.of(level, own).is_bounded:
                if not (shadow := _shadow(part, level, depth)).parts:
                    return None
                own += (c for c in shadow.parts[0] if _level(c) == level)
            if (key := frozenset(own)) not in loop.inner:
                loop.inner[key] = _Loop.of(level, own)
            if not (loop := loop.inner[key]).is_bounded:
                raise NoValueError("a loop has no end")
        return loop

    def at(self, sizes: Sizes, budget: Budget) -> tuple[list[Instance], int]:
        """In order, with the operations that it takes to run them. The budget pays for one run."""
        found: list[tuple[int, tuple[Row, ...], list[Point]]] = []
        for conditions, nest in self._nests.items():
            if all(c.holds((), sizes) for c in conditions):
                found += self._scanned(nest, [()], sizes, budget)
        budget.spend(cost := sum(self._costs[k] * len(points) for k, _, points in found))
        instances: set[Instance] = set()  # The parts of a domain may overlap.
        for position, rows, points in found:
            date = vector_of(rows, sizes)
            instances.update((date(point), position, point) for point in points)
        return sorted(instances), cost

    def _scanned(
        self, loop: _Loop, points: list[Point], sizes: Sizes, budget: Budget
    ) -> Iterator[tuple[int, tuple[Row, ...], list[Point]]]:
        yield from ((position, date, points) for position, date in loop.statements)
        for inner in loop.inner.values():
            if deeper := inner.points(points, sizes, budget):
                yield from self._scanned(inner, deeper, sizes, budget)


def _level(constraint: Constraint) -> int:
    return max((atom for atom in constraint.row.atoms() if isinstance(atom, int)), default=-1)


def _shadow(part: Conjunction, level: int, depth: int) -> Domain:
    """Plain constraints that the iterators down to `level` meet."""
    domain = Domain((part,))
    workspace = Workspace(sorted({atom for atom in domain.atoms() if isinstance(atom, str)}))
    with workspace.query("how far a loop runs"):
        points = workspace.set("", [f"i{k}" for k in range(depth)], domain).remove_divs()
        return domain_of(points.remove_dims(isl.dim_type.set, level + 1, depth - level - 1))
