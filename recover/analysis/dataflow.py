"""Which values reach where."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import islpy as isl

from recover.model.domain import EVERYWHERE
from recover.model.flat import FlatSchedule, FlatStatement
from recover.model.kernel import Access
from recover.model.origin import Local
from recover.model.row import ZERO
from recover.model.schedule import Statement
from recover.model.workspace import Workspace, domain_of


def is_set_before_use(
    local: Local, flat: FlatSchedule, accesses: Mapping[str, Sequence[Access]]
) -> bool:
    """Whether each read of the variable follows a write of that element in the same iteration."""
    workspace = Workspace(flat.parameters)
    uses = [
        (s, access)
        for s in flat.statements
        for access in accesses[s.name]
        if access.array == local.name and s.name in local.statements
    ]
    width = max((len(s.pieces[0].rows) for s, _ in uses), default=0)

    def cells_and_dates(s: FlatStatement, access: Access) -> tuple[isl.Map, isl.Map]:
        date = (*s.pieces[0].rows, *[ZERO] * width)[:width]
        cell = (*date[: 2 * local.depth], *(row or ZERO for row in access.subscripts))
        where, iterators = (s.domain or EVERYWHERE) & access.guard, s.iterators or ()
        return workspace.map("", iterators, cell, where), workspace.map("", iterators, date)

    with workspace.query(f"whether {local.name} is set before it is read"):
        writes = [cells_and_dates(*use) for use in uses if use[1].is_write]
        for cells, dates in (cells_and_dates(*use) for use in uses if not use[1].is_write):
            reached = (
                cells.apply_range(written.reverse()).intersect(dates.lex_gt_map(then)).domain()
                for written, then in writes
            )
            if not reduce(isl.Set.subtract, reached, cells.domain()).is_empty():
                return False
    return True


def last_instance(statement: Statement, parameters: Sequence[str]) -> Statement:
    """The statement with just the instance that runs last, for each value of the parameters."""
    workspace = Workspace(parameters)
    with workspace.query("where a loop leaves its counter"):
        dates = workspace.map("", statement.iterators, statement.alpha, statement.instances)
        last = dates.range().lexmax().apply(dates.reverse())
        return replace(statement, domain=domain_of(last.coalesce()))
