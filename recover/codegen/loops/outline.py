"""Bounds and guards for exactly the loops of a schedule's tree.

isl's code generator would peel, merge and drop loops, and a script would then name loops that are
not there. Here each runs over a hull of its statements' dates, and a statement has a guard for
whatever the hulls let in.
"""

from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import islpy as isl

from recover.poly.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.poly.piecewise import Piecewise, extreme_of
from recover.poly.row import Row
from recover.poly.schedule import Loop, Path, Schedule, Statement
from recover.poly.workspace import Workspace, domain_of, row_of
from recover.support import limits
from recover.support.errors import LimitError, UndecidedError

_SET = isl.dim_type.set


class Placement(NamedTuple):
    """A statement's iterators in terms of the loop variables, if one formula gives them."""

    iterators: tuple[Row, ...] | None
    guard: Domain = EVERYWHERE


class Outline:
    """An end of a loop is None if it has no bound, or if isl cannot find one in its budget."""

    def __init__(self, schedule: Schedule) -> None:
        self.ends: dict[Path, tuple[Piecewise | None, Piecewise | None]] = {}
        self.placements: dict[str, Placement] = {}
        self._workspace = Workspace(schedule.parameters)
        self._fill(schedule.tree(), EVERYWHERE)

    def _fill(self, loop: Loop, known: Domain) -> None:
        """`known` is what the bounds so far say of the variables."""
        for child in loop.children:
            if isinstance(child, Statement):
                self.placements[child.name] = self._placement(child, known)
                continue
            hull, parts = self._hulls(child, known)
            low, high = (_end(side, child.level, hull, parts) for side in (1, -1))
            self.ends[child.path] = low, high
            self._fill(child, known & Domain.of(*map(Constraint, hull)))

    def _dates(self, s: Statement) -> isl.Map:
        return self._workspace.map("", s.iterators, s.alpha, s.instances)

    def _set(self, count: int, domain: Domain) -> isl.Set:
        return self._workspace.set("", [f"c{k}'" for k in range(count)], domain)

    def _hulls(self, loop: Loop, known: Domain) -> tuple[list[Row], list[list[Row]]]:
        """The bounds of the whole loop, and if it has several statements those of each."""
        count = len(loop.path)
        distinct = {(s.alpha, s.instances, len(s.iterators)): s for s in loop.statements}
        with suppress(UndecidedError, LimitError), self._workspace.query("the bounds of a loop"):
            context = self._set(count, known)
            dates = [self._dates(s).range().detect_equalities() for s in distinct.values()]
            shadows = [d.project_out(_SET, count, d.dim(_SET) - count).remove_divs() for d in dates]
            hull = _needed(_bounds(reduce(isl.Set.union, shadows), context), dates, loop.level)
            return hull, [_bounds(shadow, context) for shadow in shadows] if shadows[1:] else []
        return [], []

    def _placement(self, s: Statement, known: Domain) -> Placement:
        with suppress(UndecidedError, LimitError), self._workspace.query(f"the guard of {s.name}"):
            if (dates := self._dates(s)).is_empty():
                return Placement(None, NOWHERE)
            guard = domain_of(dates.range().gist(self._set(s.depth, known)).coalesce())
            return Placement(_inverse(dates, s), guard)
        return Placement(None)


def plain_iterator(row: Row) -> int | None:
    """The position of the iterator that the row is, or is the negation of."""
    match row:
        case Row(((int(position), 1 | -1),), 0):
            return position
    return None


def _length(row: Row) -> int:
    return len(row.text("i" * limits.LOOP_DEPTH))


def _bounds(points: isl.Set, context: isl.Set) -> list[Row]:
    """Rows that are at least 0 on the points, and bound their last coordinate."""
    last = points.dim(_SET) - 1
    hull = points.simple_hull().remove_redundancies()
    rows = []
    for constraint in hull.to_set().gist(context).simple_hull().get_constraints():
        row = row_of(constraint.get_aff())
        if row.weight(last) and not row.floors():
            rows += [row, -row] if constraint.is_equality() else [row]
    return rows


def _needed(bounds: list[Row], dates: list[isl.Set], last: int) -> list[Row]:
    """The statements' own bounds. Those that only skip empty inner loops are a last resort."""
    ends = [[row for row in bounds if row.weight(last) * side > 0] for side in (1, -1)]
    if all(len(end) <= 1 for end in ends):
        return bounds
    own = {
        (row_of(constraint.get_aff()) * sign).terms
        for points in dates
        for part in points.remove_divs().get_basic_sets()
        for constraint in part.get_constraints()
        for sign in ((1, -1) if constraint.is_equality() else (1,))
    }
    needed = []
    for end in ends:
        end.sort(key=_length)
        needed += [row for row in end if row.terms in own] or end[:1]
    return needed


def _end(side: int, level: int, hull: list[Row], parts: list[list[Row]]) -> Piecewise | None:
    """The first value of a loop (`side` 1) or the last (-1)."""

    def values(rows: list[Row]) -> list[Row]:
        found = [
            (row - Row.atom(level) * weight).floor(abs(weight)) * -side
            for row in rows
            if (weight := row.weight(level)) * side > 0
        ]
        return sorted(dict.fromkeys(found), key=_length)

    if own := values(hull):
        return extreme_of(side < 0, own)
    # Fused loops over 0..N and 0..M have no affine bound in common.
    each = [values(part) for part in parts]
    if not each or not all(each):
        return None
    return extreme_of(side > 0, [*dict.fromkeys(found[0] for found in each)])


def _inverse(dates: isl.Map, statement: Statement) -> tuple[Row, ...] | None:
    if not (backwards := dates.reverse()).is_single_valued():
        return None
    # The equalities alone give the plainest formula, where they are enough.
    for relation in (backwards.affine_hull().to_map(), backwards):
        if relation.is_single_valued() and len(formulas := _formulas(relation)) == 1:
            rows = [row_of(formulas[0].get_at(k)) for k in range(len(statement.iterators))]
            # Where the domain has equalities, isl may express an iterator by another.
            for level, row in reversed([*enumerate(statement.alpha)]):
                if (k := plain_iterator(row)) is not None:
                    rows[k] = Row.atom(level) * row.weight(k)
            return tuple(rows)
    return None


def _formulas(function: isl.Map) -> list[isl.MultiAff]:
    found: list[isl.MultiAff] = []
    function.as_pw_multi_aff().coalesce().foreach_piece(lambda _, formula: found.append(formula))
    return found
