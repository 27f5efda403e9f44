"""Footprints: the elements of an array that a SCoP touches, and those that its declaration has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import islpy as isl

from recover.check.conditions import span_of
from recover.check.renaming import Values, renamed_access
from recover.ir.extract.model import Model
from recover.poly.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.body import Expression, Load, Store, nodes_of
from recover.poly.scop.kernel import Access, Array
from recover.poly.workspace import Workspace, number
from recover.support.errors import Span


class Touch(NamedTuple):
    """An access, at the instances `domain` of a statement or a probe within `depth` loops."""

    access: Access
    depth: int
    domain: Domain
    is_certain: bool
    is_probe: bool
    span: Span | None
    bounds: Mapping[int, tuple[int, int]] = {}
    """Those of the subscripts that data gives, by position."""

    def renamed(self, names: dict[str, str], values: Values) -> "Touch":
        access = renamed_access(self.access, values, names)
        return self._replace(access=access, domain=self.domain.substitute(values))

    def cells(self, workspace: Workspace) -> isl.Set:
        """{ subscripts(i) : i ∈ domain ∧ guard(i) }, where data gives any in bounds."""
        subscripts = self.access.subscripts
        known = [row for row in subscripts if row is not None]
        cells = image(workspace, self.depth, known, self.domain & self.access.guard)
        for k in (k for k, row in enumerate(subscripts) if row is None):
            cells = cells.insert_dims(isl.dim_type.set, k, 1)
        for k, (low, high) in self.bounds.items():
            cells = cells.lower_bound_val(isl.dim_type.set, k, number(low))
            cells = cells.upper_bound_val(isl.dim_type.set, k, number(high))
        return cells


def image(workspace: Workspace, depth: int, rows: Sequence[Row], domain: Domain) -> isl.Set:
    return workspace.map("", [f"_v{k}" for k in range(depth)], rows, domain).range()


def touches(model: Model) -> Iterator[Touch]:
    flat = {s.name: s for s in model.scop.stages[-1].flat.statements}
    for computation in model.scop.computations:
        s = flat[computation.statement]
        uses = model.statements[s.name].uses
        sure = {(use.array, use.subscripts, use.guard) for use in uses if use.is_certain}
        for a in computation.accesses or ():
            is_certain = a.is_exact and (a.array, a.subscripts, a.guard) in sure
            where = len(s.iterators or ()), s.domain or EVERYWHERE
            yield Touch(a, *where, is_certain, False, s.span, _bounds(a, computation.body or ()))
    for probe in model.probes:
        for a in probe.accesses:
            yield Touch(
                a, probe.depth, probe.domain, probe.is_certain and a.is_exact, True, probe.span
            )


def _bounds(access: Access, body: Sequence[Expression]) -> dict[int, tuple[int, int]]:
    nodes = (node for part in body if None in access.subscripts for node in nodes_of(part))
    places = (node.target if isinstance(node, Store) else node for node in nodes)
    loads = [own for own in places if isinstance(own, Load) and own.array == access.array]
    found = {}
    for k in (k for k, row in enumerate(access.subscripts) if row is None):
        values = [own.subscripts[k] for own in loads if own.rows == access.subscripts]
        if spans := [span_of(value) for value in values if not isinstance(value, Row)]:
            found[k] = min(low for low, _ in spans), max(high for _, high in spans)
    return found


def footprint(workspace: Workspace, array: Array, some: Iterable[Touch]) -> isl.Set:
    nothing = workspace.set("", [f"_v{k}" for k in range(len(array.extents))], NOWHERE)
    cells = (touch.cells(workspace) for touch in some if touch.access.array == array.name)
    return reduce(isl.Set.union, cells, nothing)


def declared_cells(workspace: Workspace, array: Array) -> isl.Set:
    """{ e : 0 ≤ e_k < extent_k for each extent that is known }"""
    known = [(Row.atom(k), extent) for k, extent in enumerate(array.extents) if extent is not None]
    bounds = (Constraint(row) for index, extent in known for row in (index, extent - index - 1))
    return workspace.set("", [f"_v{k}" for k in range(len(array.extents))], Domain.of(*bounds))
