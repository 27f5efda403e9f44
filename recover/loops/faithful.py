"""Loops that have exactly the schedule's tree, for payloads whose loops a sequence refers to.

isl's generator cuts loops in pieces and drops those that run once, which is right for speed.
"""

from collections.abc import Sequence
from functools import reduce

import islpy as isl

from recover.loops.nodes import Apply, For, If, Instance, Node, Value, condition_of
from recover.model.domain import EVERYWHERE, Constraint, Domain
from recover.model.row import Row
from recover.model.schedule import Loop, Schedule, Statement
from recover.model.workspace import Workspace, domain_of, row_of


class _NoSuchLoopsError(Exception):
    pass


def faithful_loops(schedule: Schedule, guards: bool = True) -> tuple[Node, ...] | None:
    """One `For` per loop and one `Instance` per statement, or None if no affine bounds do that.

    Without `guards`, it is None too unless every row is an iterator, or its negation, and the
    loops bound the statements as tightly as their domains: isl's loops are then no better.
    """
    if not guards and not all(_is_plain(statement) for statement in schedule):
        return None
    workspace = Workspace(schedule.parameters)
    try:
        with workspace.query("which loops run the schedule"):
            return _Builder(workspace, schedule, guards).children(schedule.tree(), EVERYWHERE)
    except _NoSuchLoopsError:
        return None


def _is_plain(statement: Statement) -> bool:
    iterators = [Row.atom(k) * sign for k in range(len(statement.iterators)) for sign in (1, -1)]
    return all(row in iterators for row in statement.alpha)


class _Builder:
    def __init__(self, workspace: Workspace, schedule: Schedule, guards: bool) -> None:
        self._workspace, self._guards = workspace, guards
        self._dates = {
            s.name: workspace.map("", s.iterators, s.alpha, s.instances) for s in schedule
        }

    def children(self, loop: Loop, known: Domain) -> tuple[Node, ...]:
        return tuple(
            self._loop(child, known) if isinstance(child, Loop) else self._leaf(child, known)
            for child in loop.children
        )

    def _loop(self, loop: Loop, known: Domain) -> For:
        inner = len(loop.path)
        shadows = [
            self._dates[s.name].range().project_out(isl.dim_type.set, inner, s.depth - inner)
            for s in loop.statements
        ]
        hull = reduce(isl.Set.union, shadows).remove_divs().simple_hull().to_set()
        rows = [
            row
            for part in domain_of(hull.remove_redundancies()).parts
            for c in part
            for row in ((c.row, -c.row) if c.is_equality else (c.row,))
            if row.weight(loop.level)
        ]
        lowers, uppers = [], []
        for row in rows:
            rest = row - Row.atom(loop.level) * (weight := row.weight(loop.level))
            if weight > 0:
                lowers.append(-rest.floor(weight))
            else:
                uppers.append(rest.floor(-weight))
        body = self.children(loop, known & Domain.of(*map(Constraint, rows)))
        return For(loop.path, _extreme("max", lowers), _extreme("min", uppers), 1, body)

    def _leaf(self, statement: Statement, known: Domain) -> Node:
        dates = self._dates[statement.name]
        pieces: list[isl.MultiAff] = []
        dates.reverse().as_pw_multi_aff().coalesce().foreach_piece(lambda _, f: pieces.append(f))
        if len(pieces) != 1:
            raise _NoSuchLoopsError
        rows = [row_of(pieces[0].get_at(k)) for k in range(len(statement.iterators))]
        for level, row in reversed([*enumerate(statement.alpha)]):
            for k in range(
                len(rows)
            ):  # Where the domain has equalities, isl may spell it otherwise.
                if row in (Row.atom(k), -Row.atom(k)):
                    rows[k] = Row.atom(level) * row.weight(k)
        around = self._workspace.set("", [f"c{k}" for k in range(statement.depth)], known)
        guard = domain_of(dates.range().gist(around).coalesce())
        instance = Instance(statement, tuple(rows))
        if guard == EVERYWHERE:
            return instance
        if not self._guards:
            raise _NoSuchLoopsError
        return If(condition_of(guard), (instance,))


def _extreme(name: str, rows: Sequence[Row]) -> Value:
    if not rows:
        raise _NoSuchLoopsError
    return Apply(name, tuple(rows)) if len(rows) > 1 else rows[0]
