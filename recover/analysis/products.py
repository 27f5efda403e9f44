"""Bounds for the factors of a product that must not wrap, for a test at run time."""

import islpy as isl

from recover.poly import piecewise
from recover.poly.domain import Constraint, Domain
from recover.poly.piecewise import Piecewise
from recover.poly.row import ZERO, Atom, Row
from recover.poly.scop.splice import NarrowProduct
from recover.poly.workspace import Workspace, anonymous, domain_of, row_of


def factor_bounds(
    product: NarrowProduct, known: Domain
) -> tuple[Domain, dict[Atom, tuple[Piecewise, Piecewise]]]:
    """The sizes at which no factor is negative, and the least and greatest value of each.

    What is `known` of the sizes is left out of the former.
    """
    names = {*product.parameters, *(atom for atom in known.atoms() if isinstance(atom, str))}
    workspace, counters = Workspace(sorted(names)), anonymous(product.depth)
    bounds: dict[Atom, tuple[Piecewise, Piecewise]] = {}
    with workspace.query("whether a product of counters and sizes can wrap"):
        sizes = given = workspace.set("", (), known).params()
        for factor in dict.fromkeys(factor for _, own in product.terms for factor in own):
            row = Row.atom(factor)
            negative = product.domain & Domain.of(Constraint(-row - 1))
            sizes -= workspace.set("", counters, negative).params()
            values = workspace.map("", counters, [row], product.domain).range()
            ends = _value_of(values.dim_min(0)), _value_of(values.dim_max(0))
            bounds[factor] = ends if row.varies else (row, row)
        return domain_of(isl.Set.from_params(sizes.coalesce().gist(given))), bounds


def _value_of(function: isl.PwAff) -> Piecewise:
    """Any value will do where it has none."""
    function = function.gist(function.domain())
    cases = [(domain_of(isl.Set.from_params(s)), row_of(aff)) for s, aff in function.get_pieces()]
    value: Piecewise = cases.pop()[1] if cases else ZERO
    for where, row in reversed(cases):
        value = piecewise.choice(where, row, value)
    return value
