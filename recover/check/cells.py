"""Statements, their order, and the elements that they access, as isl's relations."""

from itertools import pairwise

import islpy as isl

from recover.poly.marks import relevelled
from recover.poly.row import ZERO
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.kernel import Access, Kernel
from recover.poly.scop.reading import Scop
from recover.poly.workspace import Workspace, anonymous
from recover.support.errors import InputError


def cells_of(workspace: Workspace, count: int, access: Access) -> isl.Map:
    """The access relation: from `count` iterators to the elements that may be touched."""
    if access.elements is not None:
        names = anonymous(count + len(access.subscripts))
        both = isl.Map.from_range(workspace.set("", names, access.elements & access.guard))
        return both.move_dims(isl.dim_type.in_, 0, isl.dim_type.out, 0, count)
    known = [row for row in access.subscripts if row is not None]
    cells = workspace.map("", anonymous(count), known, access.guard)
    for k in (k for k, row in enumerate(access.subscripts) if row is None):
        cells = cells.insert_dims(isl.dim_type.out, k, 1)
    return cells


def as_written(scop: Scop, stage: int = -1) -> Kernel:
    """The SCoP in its own loops, with no normal form. Its vectors must be 2d+1."""
    flat, statements = scop.stages[stage].flat, []
    for s in flat.statements:
        for piece in s.pieces:
            rows = piece.rows if len(piece.rows) % 2 else (*piece.rows, ZERO)
            if not all(place.is_number for place in rows[::2]):
                raise InputError(f"the schedule of {s.name} is not a loop nest", s.location)
            name, cuts = (f"{s.name}.0", (piece.guard,)) if s.pieces[1:] else (s.name, ())
            beta = tuple(place.constant for place in rows[::2])
            marks = relevelled(piece.marks, lambda position: position // 2)
            own = Statement(name, s.iterators or (), rows[1::2], beta, s.domain, cuts, marks)
            statements.append(own)
    for a, b in pairwise(sorted(s.beta for s in statements)):
        if a == b[: len(a)]:
            raise InputError("two statements have one place in the loops")
    schedule = Schedule(flat.parameters, tuple(statements))
    return Kernel(scop.name, schedule, scop.computations, scop.arrays, variables=scop.variables)


def by_whole(schedule: Schedule) -> dict[str, list[Statement]]:
    """The pieces of each statement."""
    pieces: dict[str, list[Statement]] = {}
    for statement in schedule:
        pieces.setdefault(statement.whole, []).append(statement)
    return pieces


def workspace_of(*kernels: Kernel) -> Workspace:
    extents = (row for k in kernels for array in k.arrays for row in array.extents if row)
    sizes = (atom for row in extents for atom in row.atoms() if isinstance(atom, str))
    return Workspace(tuple(dict.fromkeys((*(p for k in kernels for p in k.parameters), *sizes))))
