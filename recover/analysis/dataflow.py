"""Which values reach where."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import islpy as isl

from recover.poly.domain import EVERYWHERE, NOWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Access
from recover.poly.scop.variables import Local
from recover.poly.workspace import Workspace, anonymous, domain_of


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
        writes = [cells_and_dates(*use) for use in uses if use[1].is_write and use[1].is_certain]
        for cells, dates in (cells_and_dates(*use) for use in uses if not use[1].is_write):
            reached = (
                cells.apply_range(written.reverse()).intersect(dates.lex_gt_map(then)).domain()
                for written, then in writes
            )
            if not reduce(isl.Set.subtract, reached, cells.domain()).is_empty():
                return False
    return True


def cells_of(workspace: Workspace, statement: FlatStatement, access: Access) -> isl.Map:
    """From each instance to the elements that the access may touch."""
    where = (statement.domain or EVERYWHERE) & access.guard
    known = [row for row in access.subscripts if row is not None]
    cells = workspace.map("", anonymous(len(statement.iterators or ())), known, where)
    for k in (k for k, row in enumerate(access.subscripts) if row is None):
        cells = cells.insert_dims(isl.dim_type.out, k, 1)
    return cells


def meet_across(
    workspace: Workspace,
    position: int,
    uses: Sequence[tuple[FlatStatement, Access]],
    context: Domain = EVERYWHERE,
) -> bool:
    """Whether two iterations of a loop around all the uses touch one element, and one writes it."""
    known = workspace.set("", (), context).params()
    written: list[isl.Map] = []
    touched: list[isl.Map] = []
    for statement, access in uses:
        iterators = anonymous(len(statement.iterators or ()))
        for piece in statement.pieces:
            dates = workspace.map("", iterators, piece.rows[: position + 1], piece.guard)
            touched.append(cells_of(workspace, statement, access).apply_domain(dates))
            written += touched[-1:] * access.is_write
    for first, second in product(written, touched):
        pairs = first.apply_range(second.reverse()).intersect_params(known)
        for k in range(position):
            pairs = pairs.equate(isl.dim_type.in_, k, isl.dim_type.out, k)
        ends = isl.dim_type.in_, position, isl.dim_type.out, position
        if not (pairs.order_lt(*ends).is_empty() and pairs.order_gt(*ends).is_empty()):
            return True
    return False


def last_instance(statement: Statement, parameters: Sequence[str]) -> Statement:
    """The statement with just the instance that runs last, for each value of the parameters."""
    workspace = Workspace(parameters)
    with workspace.query("where a loop leaves its counter"):
        dates = workspace.map("", statement.iterators, statement.alpha, statement.instances)
        last = dates.range().lexmax().apply(dates.reverse())
        return replace(statement, domain=domain_of(last.coalesce()))


def leave_alike(exits: Sequence[Statement], others: Sequence[Statement], context: Domain) -> bool:
    """Whether on both sides the last instance, if any runs, has the same innermost iterator."""
    rows = (row for s in (*exits, *others) for row in s.alpha)
    sets = (context, *(s.instances for s in (*exits, *others)))
    atoms = {a for row in rows for a in row.atoms()} | {a for own in sets for a in own.atoms()}
    workspace = Workspace(sorted(atom for atom in atoms if isinstance(atom, str)))

    def final(side: Sequence[Statement]) -> isl.Set:
        width = max((len(s.vector) for s in side), default=0)
        dated = workspace.set("", anonymous(width + 1), NOWHERE)
        for s in side:
            date = (*(*s.vector, *[ZERO] * width)[:width], Row.atom(len(s.iterators) - 1))
            dated = dated.union(workspace.map("", s.iterators, date, s.instances & context).range())
        return dated.lexmax().project_out(isl.dim_type.set, 0, width)

    with workspace.query("where the loops leave a counter"):
        return final(exits).is_equal(final(others))
