"""Sets of pairs of instances, and how the rows of a loop order them.

A pair is one point: the iterators of the first instance, then those of the second.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import islpy as isl

from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.workspace import Workspace, extent, nearest_point
from recover.support.limits import TYPE_BOUND

Rows = tuple[Row, Row]
"""The row that one loop has for the first instance, and the one it has for the second."""


class PairSpace:
    """All pairs of an instance with `first` iterators and an instance with `second`."""

    def __init__(self, workspace: Workspace, first: int, second: int) -> None:
        self.workspace = workspace
        self.first = first
        self.second = second
        self._names = [f"_i{position}" for position in range(first + second)]
        self._moved: dict[int | str, Row] = {k: Row.atom(first + k) for k in range(second)}
        self._sets: dict[Domain, isl.Set] = {}
        self._seconds: dict[Domain, isl.Set] = {}
        self._signs: dict[tuple[Rows, int], isl.Set] = {}

    def where(self, condition: Domain) -> isl.Set:
        if condition not in self._sets:
            self._sets[condition] = self.workspace.set("", self._names, condition)
        return self._sets[condition]

    def within(self, first: Domain, second: Domain) -> isl.Set:
        """The pairs whose instances each meet a condition on their own iterators."""
        if second not in self._seconds:
            self._seconds[second] = self.where(second.substitute(self._moved))
        return self.where(first).intersect(self._seconds[second])

    def of_second(self, row: Row) -> Row:
        """A row of the second instance, as a row of the pair."""
        return row.substitute(self._moved)

    def gap(self, rows: Rows) -> Row:
        """By how many iterations of a loop the second instance follows the first."""
        return self.of_second(rows[1]) - rows[0]

    def function(self, rows: Sequence[Row]) -> isl.Map:
        return self.workspace.map("", self._names, rows)

    def with_sign(self, rows: Rows, sign: int) -> isl.Set:
        """The pairs whose gap is negative (-1), zero (0) or positive (1)."""
        if (rows, sign) not in self._signs:
            gap = self.gap(rows)
            constraint = Constraint(gap * sign - 1) if sign else Constraint(gap, is_equality=True)
            self._signs[rows, sign] = self.where(Domain.of(constraint))
        return self._signs[rows, sign]

    def relation(self, points: isl.Set) -> isl.Map:
        """The pairs as a map from the first instance to the second."""
        kinds = isl.dim_type
        return isl.Map.from_range(points).move_dims(kinds.in_, 0, kinds.out, 0, self.first)


class Pairs:
    """A set of pairs. It remembers its parts, so schedules with like outer loops share work."""

    def __init__(self, space: PairSpace, points: isl.Set) -> None:
        self.space = space
        self.points = points
        self._parts: dict[tuple[Rows, int], Pairs] = {}

    @cached_property
    def _exists(self) -> bool:
        with self.space.workspace.query("whether two instances depend on each other"):
            return not self.points.is_empty()

    def __bool__(self) -> bool:
        return self._exists

    def backward(self, rows: Rows) -> Pairs:
        """The pairs whose second instance runs in an earlier iteration of a loop."""
        return self._part(rows, -1)

    def tied(self, rows: Rows) -> Pairs:
        return self._part(rows, 0)

    def forward(self, rows: Rows) -> Pairs:
        return self._part(rows, 1)

    def _part(self, rows: Rows, sign: int) -> Pairs:
        if not self:
            return self
        if (part := self._parts.get((rows, sign))) is None:
            with self.space.workspace.query("how a loop orders dependent instances"):
                part = Pairs(self.space, self.points.intersect(self.space.with_sign(rows, sign)))
            self._parts[rows, sign] = part
        return part

    @cached_property
    def polyhedra(self) -> list[Pairs]:
        """The convex sets of which this is the union."""
        return [Pairs(self.space, part.to_set()) for part in self.points.get_basic_sets()]

    def with_values(self, first: Sequence[Row], second: Sequence[Row]) -> isl.Set:
        """Each pair, after what some rows of its first instance and some of its second come to."""
        values = self.space.function([*first, *map(self.space.of_second, second)])
        return values.intersect_domain(self.points).reverse().wrap().flatten()

    def extent(self, rows: Rows) -> tuple[int | None, int | None]:
        """The least and the greatest gap, over all sizes; None where there is no bound."""
        space = self.space
        with space.workspace.query("the distance of a dependence"):
            gaps = self.points.apply(space.function([space.gap(rows)]))
            low, high = extent(gaps, 0)
            return _finite(low), _finite(high)

    def smallest(self) -> tuple[dict[str, int], tuple[int, ...], tuple[int, ...]]:
        """The parameters and both instances of a pair that is small enough to check by hand."""
        with self.space.workspace.query("a small example of a dependence"):
            sizes, point = nearest_point(self.points, {})
        return sizes, point[: self.space.first], point[self.space.first :]


def _finite(value: int | None) -> int | None:
    return value if value is not None and abs(value) < TYPE_BOUND else None
