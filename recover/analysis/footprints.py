"""Which elements of which arrays a kernel touches."""

from dataclasses import dataclass

import islpy as isl

from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import ZERO
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Access, Kernel
from recover.poly.workspace import Workspace, domain_of


@dataclass(frozen=True, slots=True)
class Footprint:
    """The elements of an array that are read and that are written; None if it never is.

    The subscripts stand in the place of iterators. Every statement is taken to run at least once.
    """

    array: str
    rank: int
    read: Domain | None
    written: Domain | None


def access_map(workspace: Workspace, statement: Statement, access: Access) -> isl.Map:
    """From each instance of the whole statement to the elements that the access touches."""
    subscripts = [ZERO if row is None else row for row in access.subscripts]
    domain = (statement.domain or EVERYWHERE) & access.guard
    relation = workspace.map(statement.whole, statement.iterators, subscripts, domain, access.array)
    for position, row in enumerate(access.subscripts):
        if row is None:
            relation = relation.eliminate(isl.dim_type.out, position, 1)
    return relation


def footprints(kernel: Kernel, workspace: Workspace) -> list[Footprint]:
    """A footprint for each array, in the order of first mention."""
    statements = {s.whole: s for s in kernel.schedule}
    touched: dict[tuple[str, int], dict[bool, isl.Set]] = {}
    with workspace.query("the sizes at which every statement runs"):
        sizes = workspace.set("", (), kernel.context).params()
        for s in statements.values():
            running = sizes.intersect(workspace.instances(s).params().coalesce())
            sizes = sizes if running.is_empty() else running
    for computation in kernel.computations:
        for access in computation.accesses or ():
            with workspace.query(f"which elements of {access.array} the kernel touches"):
                elements = access_map(workspace, statements[computation.statement], access).range()
                sets = touched.setdefault((access.array, len(access.subscripts)), {})
                sets[access.is_write] = elements.union(sets.get(access.is_write, elements))

    def simplified(elements: isl.Set | None) -> Domain | None:
        if elements is None:
            return None
        with workspace.query("which elements the kernel touches"):
            found = domain_of(elements.intersect_params(sizes).coalesce().gist_params(sizes))
        return Domain(tuple(tuple(sorted(part, key=_last_subscript)) for part in found.parts))

    return [
        Footprint(*array, simplified(sets.get(False)), simplified(sets.get(True)))
        for array, sets in touched.items()
    ]


def _last_subscript(constraint: Constraint) -> int:
    return max((atom for atom in constraint.row.atoms() if isinstance(atom, int)), default=-1)
