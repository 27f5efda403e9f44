"""Which elements of which arrays a kernel touches."""

from dataclasses import dataclass

import islpy as isl

from recover.analysis.workspace import Workspace
from recover.model.domain import EVERYWHERE
from recover.model.kernel import Access, Kernel
from recover.model.row import ZERO
from recover.model.schedule import Statement


@dataclass(frozen=True, slots=True)
class Footprint:
    """The elements of an array that are read and that are written, in isl's syntax; None for none.

    Each set is simplified on the assumption that every statement runs at least once.
    """

    array: str
    read: str | None
    written: str | None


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
    touched: dict[str, dict[bool, isl.UnionSet]] = {}
    with workspace.query("which elements the kernel touches"):
        sizes = workspace.set("", (), kernel.context).params()
        for s in statements.values():
            running = sizes.intersect(
                workspace.set("", s.iterators, s.domain or EVERYWHERE).params()
            )
            sizes = sizes if running.is_empty() else running
        for computation in kernel.computations:
            for access in computation.accesses or ():
                relation = access_map(workspace, statements[computation.statement], access)
                elements = relation.range().to_union_set()
                sets = touched.setdefault(access.array, {})
                sets[access.is_write] = elements.union(sets.get(access.is_write, elements))

        def spelled(elements: isl.UnionSet | None) -> str | None:
            if elements is None:
                return None
            return str(elements.intersect_params(sizes).coalesce().gist_params(sizes).coalesce())

        return [
            Footprint(array, spelled(sets.get(False)), spelled(sets.get(True)))
            for array, sets in touched.items()
        ]
