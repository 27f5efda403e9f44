"""That the target's own loops run the source's instances in the order of a schedule.

A date is what the schedule gives an instance. Comparing the dates of every two copies of a
statement would take minutes on generated code. So each loop first gets the leading entries that
are, for all beneath it, one function of the counters up to its own. Most comparisons end there.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, groupby
from typing import Protocol

import islpy as isl

from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.schedule import Path
from recover.poly.workspace import Workspace, anonymous, row_of

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


class Dated(Hashable, Protocol):
    """A loop or a copy with `count` variables: first the counters, which all rise.

    All beneath it runs within its `points`, and has dates that begin with its `date`.
    """

    @property
    def count(self) -> int: ...
    @property
    def date(self) -> Sequence[Row]: ...
    @property
    def points(self) -> isl.Set: ...
    @property
    def children(self) -> Sequence["Dated"]: ...


@dataclass(eq=False)
class Node:
    """A `Dated` loop or copy at a `path` of the target. Its `domain` holds all its points."""

    path: Path
    count: int
    domain: Domain
    date: tuple[Row, ...]
    points: isl.Set
    children: list["Node"] = field(default_factory=list)


def agree(workspace: Workspace, points: isl.Set, gaps: Sequence[Row]) -> bool:
    """Whether the rows are 0 at all the points."""
    zero = Domain.of(*(Constraint(gap, is_equality=True) for gap in gaps))
    names = anonymous(points.dim(isl.dim_type.set))
    return not any(gaps) or points.is_subset(workspace.set("", names, zero))


def is_outer(row: Row, depth: int) -> bool:
    """Whether it depends on no counters but the first `depth`."""
    return all(atom < depth for atom in row.atoms() if isinstance(atom, int))


def enclosing(domains: Iterable[Domain], depth: int) -> Domain:
    """The constraints on the first `depth` counters that all the domains have."""
    parts = [part for domain in domains for part in domain.parts]
    common = set.intersection(*map(set, parts))
    return Domain.of(*(c for c in parts[0] if c in common and is_outer(c.row, depth)))


def differing(one: Dated, other: Dated, shared: int) -> list[tuple[Row, Row]]:
    """The entries that both dates have and that may differ, up to one that surely does."""
    rows = []
    for a, b in zip(one.date, other.date, strict=False):
        if a != b or not is_outer(a, shared):
            rows.append((a, b))
            if a.is_number and b.is_number:
                break
    return rows


class Order:
    """Compares dates within one iteration of `shared` loops. Use it in a query."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.values = cache(self._values)

    def precedes(self, one: Dated, other: Dated, shared: int, is_carried: bool = False) -> bool:
        """Whether date(x) < date(y) for all x in one and y in the other.

        If it `is_carried`, y is in a later iteration of the next loop than x.
        """
        rows = differing(one, other, shared)
        if rows and (gap := rows[0][1] - rows[0][0]).is_number:
            step = max(rows[0][0].weight(shared), 0) if is_carried else 0
            if step + gap.constant > 0 and is_outer(rows[0][0] - Row.atom(shared) * step, shared):
                return True
        pairs = self.pairs(one, other, shared, is_carried)
        if pairs.is_disjoint(isl.Map.lex_ge(pairs.get_space().domain())):
            return True
        if one.children and (not other.children or len(one.date) <= len(other.date)):
            return all(self.precedes(own, other, shared, is_carried) for own in one.children)
        inner = (self.precedes(one, own, shared, is_carried) for own in other.children)
        return bool(other.children) and all(inner)

    def pairs(self, one: Dated, other: Dated, shared: int, is_carried: bool = False) -> isl.Map:
        """{ date(x) -> date(y) } for such x and y, in the `differing` entries."""
        rows, kept = differing(one, other, shared), shared + is_carried
        first = self.values(one, kept, tuple(a for a, _ in rows))
        if is_carried:
            later = isl.Map.universe(first.get_space().domain().map_from_set())
            for k in range(shared):
                later = later.equate(_IN, k, _OUT, k)
            first = first.apply_domain(later.order_lt(_IN, shared, _OUT, shared))
        return first.reverse().apply_range(self.values(other, kept, tuple(b for _, b in rows)))

    def _values(self, node: Dated, kept: int, rows: tuple[Row, ...]) -> isl.Map:
        """From the first `kept` counters to the values of the rows."""
        values = self._workspace.map("", anonymous(node.count), rows).intersect_domain(node.points)
        return values.project_out(_IN, kept, node.count - kept)


class LoopTree:
    """Building it gives the copies equal dates in simpler terms. Use it in a query."""

    def __init__(self, workspace: Workspace, copies: Sequence[Node]) -> None:
        self._workspace, self._order = workspace, Order(workspace)
        self._top = [*self._children(sorted(copies, key=lambda copy: copy.path), 0, ())]

    def follows_dates(self) -> bool:
        """Whether x runs before y only if date(x) < date(y)."""
        return self._is_ordered(self._top, 0)

    def _children(self, copies: list[Node], depth: int, date: tuple[Row, ...]) -> Iterator[Node]:
        for path, group in groupby(copies, lambda copy: copy.path[: depth + 1]):
            inner = [*group]
            for copy in inner:
                copy.date = (*date, *copy.date[len(date) :])
            yield from (copy for copy in inner if copy.path == path)
            if inner := [copy for copy in inner if copy.path != path]:
                yield self._loop(path, inner, date)

    def _loop(self, path: Path, copies: list[Node], date: tuple[Row, ...]) -> Node:
        depth = len(path)
        while (entry := self._common_entry(copies, depth, len(date))) is not None:
            date = (*date, entry)
        domain = enclosing((copy.domain for copy in copies), depth)
        points = self._workspace.set("", anonymous(depth), domain)
        return Node(path, depth, domain, date, points, [*self._children(copies, depth, date)])

    def _common_entry(self, copies: list[Node], depth: int, k: int) -> Row | None:
        if any(len(copy.date) <= k for copy in copies):
            return None
        tried = set()
        for row in self._guesses(copies, depth, k):
            is_new = row not in tried
            if is_new and all(agree(self._workspace, c.points, [c.date[k] - row]) for c in copies):
                return row
            tried.add(row)
        return None

    def _guesses(self, copies: list[Node], depth: int, k: int) -> Iterator[Row]:
        outer = [copy.date[k] for copy in copies if is_outer(copy.date[k], depth)]
        if k % 2 and (len(set(outer)) > 1 or len(outer) < len(copies)):
            yield Row.atom(depth - 1)
        yield from outer[:4]
        for copy in sorted(copies, key=lambda copy: -copy.count)[:4] if k % 2 else ():
            values = self._order.values(copy, depth, (copy.date[k],))
            if not values.is_single_valued():
                return
            pieces = values.as_pw_multi_aff().coalesce().get_pw_aff(0).get_pieces()
            yield from (row_of(aff) for _, aff in pieces)

    def _is_ordered(self, nodes: list[Node], depth: int) -> bool:
        loops, precedes = [node for node in nodes if node.children], self._order.precedes
        return (
            all(precedes(a, b, depth) for a, b in combinations(nodes, 2))
            and all(precedes(loop, loop, depth, is_carried=True) for loop in loops)
            and all(self._is_ordered(loop.children, depth + 1) for loop in loops)
        )
