"""The target's own loops, with the copies of the source's statements as their leaves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import islpy as isl

from recover.analysis.copies import values_of
from recover.check.order import enclosing
from recover.equivalence.sides import Match, ProgramStatement
from recover.poly.domain import Constraint, Domain
from recover.poly.marks import Mark
from recover.poly.row import Row
from recover.poly.workspace import anonymous


class ReconstructionError(Exception):
    """No schedule of the kind that was tried has the target's order."""


class Unit(NamedTuple):
    """The instances that get one row for each loop: a statement, or a piece of one."""

    statement: ProgramStatement
    piece: tuple[object, ...] = ()


@dataclass(frozen=True, eq=False)
class Leaf:
    """A copy at a `place` in the text, within `count` loops that all count up.

    `jams` has the directions rerolled into it, and `cuts` the rows by which it was cut off another.
    """

    statement: ProgramStatement
    count: int
    domain: Domain
    instance: tuple[Row, ...]
    place: tuple[int, ...]
    jams: tuple[tuple[Row, ...], ...] = ()
    cuts: tuple[Row, ...] = ()

    @cached_property
    def points(self) -> isl.Set:
        return self.where(self.domain & self.statement.context)

    @cached_property
    def freedom(self) -> int:
        """The more, the fewer accidents can make two different rows equal here."""
        return self.count - self.points.affine_hull().n_constraint()

    @cached_property
    def _sample(self) -> tuple[list[int], dict[str, int]]:
        point, kinds = self.points.sample_point(), isl.dim_type
        names = self.statement.workspace.parameters
        sizes = (point.get_coordinate_val(kinds.param, k).to_python() for k in range(len(names)))
        loops = [point.get_coordinate_val(kinds.set, k).to_python() for k in range(self.count)]
        return loops, dict(zip(names, sizes, strict=True))

    def where(self, condition: Domain) -> isl.Set:
        return self.statement.workspace.set("", anonymous(self.count), condition)

    def image(self, rows: Sequence[Row]) -> isl.Map:
        function = self.statement.workspace.map("", anonymous(self.count), rows)
        return function.intersect_domain(self.points)

    def outer_image(self, row: Row, depth: int) -> isl.Map:
        """The values that a row takes within each iteration of the first `depth` loops."""
        return self.image([row]).project_out(isl.dim_type.in_, depth, self.count - depth)

    def value_of(self, row: Row) -> Row:
        """A row of the statement's iterators, in terms of the loops."""
        return row.substitute(values_of(self.instance))

    def agrees(self, one: Row, other: Row) -> bool:
        gap = one - other
        if gap.is_number:
            return not gap
        if gap.evaluate(*self._sample):
            return False
        return self.points.is_subset(self.where(Domain.of(Constraint(gap, is_equality=True))))


@dataclass(eq=False)
class Node:
    """A loop, whose variable is the last of `count`, or a `leaf`. The root is neither.

    `date` has the first entries of the new dates of all beneath it, in terms of those variables.
    """

    count: int
    children: list[Node] = field(default_factory=list)
    leaf: Leaf | None = None
    marks: frozenset[Mark] = frozenset()
    jam_marks: frozenset[Mark] = frozenset()
    """The mark `unroll`, if the loop was rerolled from copies."""
    date: list[Row] = field(default_factory=list)

    @cached_property
    def points(self) -> isl.Set:
        """A superset of those at which something beneath it runs."""
        if self.leaf:
            return self.leaf.points
        domain = enclosing((leaf.domain for leaf in self.leaves()), self.count)
        return next(self.leaves()).statement.workspace.set("", anonymous(self.count), domain)

    def leaves(self) -> Iterator[Leaf]:
        if self.leaf:
            yield self.leaf
        for child in self.children:
            yield from child.leaves()

    def nodes(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.nodes()

    def replace_leaves(self, pieces: Mapping[Leaf, list[Leaf]]) -> None:
        children = self.children
        self.children = []
        for child in children:
            child.replace_leaves(pieces)
            own = pieces.get(child.leaf) if child.leaf else None
            self.children += [Node(child.count, leaf=leaf) for leaf in own] if own else [child]


def tree_of(matches: Sequence[Match]) -> Node:
    """`ReconstructionError` if the target's vectors are not those of plain loops."""
    placed = sorted(map(_placed, matches), key=lambda each: each[0].place)

    def children(group: list[_Placed], depth: int) -> Iterator[Node]:
        for _, together in groupby(group, lambda each: each[0].place[depth]):
            members = [*together]
            if all(leaf.count == depth for leaf, _ in members):
                yield from (Node(depth, leaf=leaf) for leaf, _ in members)
            elif any(leaf.count == depth for leaf, _ in members):
                raise ReconstructionError
            else:
                own = (m for _, marks in members for m in marks if m.level == 2 * depth + 1)
                marks = frozenset(mark._replace(level=0) for mark in own)
                yield Node(depth + 1, [*children(members, depth + 1)], marks=marks)

    return Node(0, [*children(placed, 0)])


_Placed = tuple[Leaf, frozenset[Mark]]


def _placed(match: Match) -> _Placed:
    [piece, *others], count = match.target.flat.pieces, match.target.count
    places, loops = piece.rows[::2], piece.rows[1::2]
    is_plain = len(loops) == count and all(
        r in (Row.atom(k), -Row.atom(k)) for k, r in enumerate(loops)
    )
    if (
        others
        or not is_plain
        or len(places) <= count
        or not all(place.is_number for place in places)
    ):
        raise ReconstructionError
    rising = values_of(loops)
    instance = tuple(row.substitute(rising) for row in match.instance)
    domain, path = match.domain.substitute(rising), tuple(place.constant for place in places)
    return Leaf(match.statement, count, domain, instance, path), piece.marks
