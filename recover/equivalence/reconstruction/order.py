"""The proof that the dates on a tree give its order, and that its leaves leave nothing out."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import islpy as isl

from recover.equivalence.reconstruction.tree import Node, ReconstructionError
from recover.poly.domain import Domain
from recover.poly.row import Row
from recover.poly.workspace import Workspace, anonymous


class Siblings:
    """Compares two nodes within one iteration of the loops that are around both."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._around = cache(self._superset)
        self._dated = cache(self._relation)

    def may_tie(self, one: Node, other: Node, shared: int) -> bool:
        """Whether two, whose dates are equally long so far, may have the same."""
        rows = _telling(one, other, shared)
        if any(a.is_number and b.is_number for a, b in rows):
            return False
        return (
            not self._pairs(one, other, shared, rows)
            .intersect(isl.Map.identity(self._space(rows)))
            .is_empty()
        )

    def check(self, parent: Node) -> None:
        """Each loop's dates rise with its variable, so only the order of its children is open."""
        for one, other in combinations(parent.children, 2):
            self._check(one, other, parent.depth)

    def _check(self, one: Node, other: Node, shared: int) -> None:
        rows = _telling(one, other, shared)
        if (
            rows
            and (gap := rows[0][1] - rows[0][0]).is_number
            and is_outer(rows[0][0], shared)
            and gap.constant > 0
        ):
            return
        with self._workspace.query("whether the copies run in the order of one schedule"):
            pairs = self._pairs(one, other, shared, rows)
            if pairs.intersect(isl.Map.lex_ge(self._space(rows).domain())).is_empty():
                return
        if one.leaf and other.leaf:
            raise ReconstructionError
        if other.leaf or (not one.leaf and len(one.dates) <= len(other.dates)):
            for child in one.children:
                self._check(child, other, shared)
        else:
            for child in other.children:
                self._check(one, child, shared)

    def _space(self, rows: Sequence[object]) -> isl.Space:
        return self._workspace.set("", anonymous(len(rows)), Domain.of()).get_space().map_from_set()

    def _pairs(
        self, one: Node, other: Node, shared: int, rows: Sequence[tuple[Row, Row]]
    ) -> isl.Map:
        first = self._dated(one, shared, tuple(a for a, _ in rows))
        second = self._dated(other, shared, tuple(b for _, b in rows))
        return first.reverse().apply_range(second)

    def _relation(self, node: Node, shared: int, rows: tuple[Row, ...]) -> isl.Map:
        """From the shared variables to these rows."""
        dates = self._workspace.map("", anonymous(node.depth), rows).intersect_domain(
            self._around(node)
        )
        return dates.project_out(isl.dim_type.in_, shared, node.depth - shared)

    def _superset(self, node: Node) -> isl.Set:
        """The constraints on a loop's own variables that all beneath it have."""
        if node.leaf:
            return node.leaf.points
        parts = [part for leaf in node.leaves() for part in leaf.domain.parts]
        common = set.intersection(*map(set, parts))
        outer = (c for c in parts[0] if c in common and is_outer(c.row, node.depth))
        return self._workspace.set("", anonymous(node.depth), Domain.of(*outer))


def is_outer(row: Row, depth: int) -> bool:
    return all(atom < depth for atom in row.atoms() if isinstance(atom, int))


def _telling(one: Node, other: Node, shared: int) -> list[tuple[Row, Row]]:
    """The entries that both have and that may differ, up to one that surely does."""
    rows = []
    for a, b in zip(one.dates, other.dates, strict=False):
        if a != b or not is_outer(a, shared):
            rows.append((a, b))
            if a.is_number and b.is_number:
                break
    return rows


def left_out(instances: isl.Set, rows: Sequence[Row], leaves: Sequence[Node]) -> isl.Set:
    """The instances whose dates, which are `rows`, none of the leaves has."""
    assert leaves[0].leaf
    statement = leaves[0].leaf.statement
    real = [k for k, row in enumerate(rows) if not row.is_number]
    dates = statement.workspace.map("", anonymous(statement.count), [rows[k] for k in real])
    dates = dates.intersect_domain(instances)
    left = dates.range()
    for node in leaves:
        assert node.leaf
        with statement.workspace.query(f"whether the target runs all of {statement.name}"):
            left = left.subtract(node.leaf.image([node.dates[k] for k in real]).range()).coalesce()
    return left.apply(dates.reverse())
