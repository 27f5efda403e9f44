"""A way round for statements whose rows must change at once, but each in its own way.

The old row of a loop and its new row both keep every dependence, so as two nested loops they may be
interchanged, for all statements in one step. Getting the new row into the inner loop, and the old
one out of it afterwards, are problems about inner loops only.
"""

from collections.abc import Collection

from recover.analysis.dependences import Dependences
from recover.poly.linear import RowSpace
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule, Statement
from recover.search.legal.trees import distributed
from recover.support import limits
from recover.transform.steps import Interchange
from recover.transform.steps.rows import dimension_of


def pivot(
    dependences: Dependences, start: Schedule, goal: Schedule, blamed: Collection[str]
) -> tuple[Schedule, Interchange] | None:
    """A legal schedule on the way from one to another, and the legal step to take there.

    The step is at the outermost loop that changes around any of the `blamed` statements.
    """
    apart = distributed(dependences, start, blamed)
    level, names = _outermost_change(apart, goal, blamed)
    if not names or max(apart[name].depth for name in names) + 2 > limits.LOOP_DEPTH:
        return None
    swap = Interchange(names, dimension_of(level), dimension_of(level + 1))
    for prune in (True, False):
        nested = apart.with_statements(
            _nested(s, level, _row(goal[s.name], level), prune) if s.name in names else s
            for s in apart
        )
        before = distributed(dependences, nested, names, uncut=level + 1)
        if dependences.is_legal(before) and dependences.is_legal(swap.apply(before)):
            return before, swap
    return None


def _outermost_change(
    start: Schedule, goal: Schedule, blamed: Collection[str]
) -> tuple[int, list[str]]:
    """A level, and all statements of the loops there that hold a blamed one and change."""
    for level in range(max(s.depth for s in (*start, *goal))):
        loops = {s.beta[: level + 1] for s in start if _row(s, level) != _row(goal[s.name], level)}
        loops &= {s.beta[: level + 1] for s in start if s.name in blamed}
        if loops:
            return level, [s.name for s in start if s.beta[: level + 1] in loops]
    return 0, []


def _row(statement: Statement, level: int) -> Row:
    return statement.alpha[level] if level < statement.depth else ZERO


def _nested(s: Statement, level: int, new: Row, prune: bool) -> Statement:
    """The statement with a new loop inside that at `level`. `prune` drops those it makes idle."""
    outer = [*(_row(s, k) for k in range(level + 1)), new]
    known = RowSpace(outer)
    rows = outer + [row for row in s.alpha[level + 1 :] if known.add(row) or not prune]
    return s.placed(rows, (*s.beta[: level + 1], *[0] * len(rows))[: len(rows) + 1])
