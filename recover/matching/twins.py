"""Instances that no store can tell apart, such as a stencil's at one point in two time steps.

Twins do the same thing, so the first that a target runs stands for the source's first, and so on.
Any other reading would find a broken dependence in loops that compute the right values.
"""

from collections.abc import Iterator
from functools import reduce

import islpy as isl

from recover.analysis.relations import anonymous
from recover.matching.work import Work
from recover.model.domain import EVERYWHERE
from recover.model.flat import FlatStatement
from recover.model.row import ZERO, Row
from recover.model.workspace import Workspace, row_of


def dates_of(workspace: Workspace, statement: FlatStatement) -> isl.Map:
    iterators, domain = anonymous(len(statement.iterators or ())), statement.domain or EVERYWHERE
    width = max(len(piece.rows) for piece in statement.pieces)
    pieces = (
        workspace.map("", iterators, (*p.rows, *[ZERO] * (width - len(p.rows))), domain & p.guard)
        for p in statement.pieces
    )
    return reduce(isl.Map.union, pieces)


class Twins:
    """Those of one source statement, given its first `known` iterators."""

    def __init__(
        self,
        workspace: Workspace,
        statement: FlatStatement,
        work: Work,
        known: int = 0,
    ) -> None:
        self._statement = statement
        rows = [*work.rows, *map(Row.atom, range(known))]
        dates = dates_of(workspace, statement)
        looks = workspace.map("", anonymous(len(statement.iterators or ())), rows)
        self._in_order = looks.apply_range(looks.reverse()).intersect(dates.lex_lt_map(dates))

    def __bool__(self) -> bool:
        return not self._in_order.is_empty()

    def keep_order(self, dates: isl.Map) -> bool:
        """Whether these dates, of some of the instances, put no twin before an earlier one."""
        if not self:
            return True
        pairs = self._in_order.apply_domain(dates).apply_range(dates)
        return pairs.is_subset(isl.Map.lex_lt(dates.get_space().range()))

    def guesses(
        self, store: FlatStatement, points: isl.Set, wanted: isl.Set, k: int
    ) -> Iterator[Row]:
        """Values for iterator `k`, so that a loop's first iteration is the first still wanted."""
        sign, levels = _direction(self._statement, k), range(len(store.iterators or ()))
        counts = [
            (Row.atom(level) - start) * _direction(store, level)
            for level in levels
            for start in _firsts(store, points, level)
        ]
        firsts = _firsts(self._statement, wanted, k)
        shifted = [first + count * sign for count in [*counts, ZERO] for first in firsts]
        return iter(dict.fromkeys([*shifted, *(Row.atom(level) * sign for level in levels)]))


def _direction(statement: FlatStatement, k: int) -> int:
    """-1 if the statement's loops take iterator `k` from high to low, and otherwise 1."""
    slopes = (row.slopes().get(k, 0) for piece in statement.pieces for row in piece.rows)
    return -1 if next(filter(None, slopes), 1) < 0 else 1


def _firsts(statement: FlatStatement, points: isl.Set, k: int) -> list[Row]:
    ends = points.dim_min(k) if _direction(statement, k) > 0 else points.dim_max(k)
    return [row_of(aff) for _, aff in ends.get_pieces()]
