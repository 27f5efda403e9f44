"""Obligation 6, for declarations: C leaves an array undefined whose extent is not positive."""

from collections.abc import Iterator

import islpy as isl

from recover.check.context import Context
from recover.check.correspondence import Correspondence
from recover.check.footprints import image
from recover.ir.congruence import is_local
from recover.ir.extract.model import Extent, Model
from recover.ir.printer import quoted
from recover.poly.domain import Constraint, Domain
from recover.poly.scop.assumptions import Assumption, of_condition


def extent_assumptions(
    both: Correspondence, context: Context, source_is_c: bool
) -> Iterator[Assumption]:
    """One for each extent of the target that may be < 1 where none of the source's surely is."""
    workspace = both.workspace
    ours = [own for own in _declared(both.source) if own.is_certain and source_is_c]

    def reached(extent: Extent, domain: Domain) -> isl.Set:
        return image(workspace, extent.depth, (), domain).params()

    for other in (other for other in _declared(both.target) if is_local(other.var)):
        row = other.row and other.row.substitute(both.values)
        where = other.domain.substitute(both.values) & context.domain
        with workspace.query("whether the target's arrays have elements"):
            risky = reached(other, where & Domain.of(Constraint(-row)) if row else where)
            for own in ours:
                if both.congruence.holds(own.value, other.value):
                    risky -= reached(own, own.domain)
                elif own.row:
                    risky -= reached(own, own.domain & Domain.of(Constraint(-own.row)))
            if risky.is_empty():
                continue
        reason = f"as the target declares {other.var.name} so"
        if row:
            yield from of_condition(Domain.of(Constraint(row - 1)), reason)
        else:
            yield Assumption("condition", (), f"{quoted(other.value)} is positive, {reason}")


def _declared(model: Model) -> Iterator[Extent]:
    """What `malloc` gives may well be empty."""
    return (extent for extent in model.extents if not extent.var.is_on_heap)
