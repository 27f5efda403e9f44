"""The variable extents that a region declares or relies on. C wants each to be positive."""

from collections.abc import Iterator

from recover.ir import nodes as ir, walk
from recover.ir.extract.arrays import Arrays
from recover.ir.extract.counters import reader
from recover.ir.extract.model import Extent
from recover.ir.extract.nest import Nest
from recover.ir.extract.point import Point
from recover.ir.nodes import Function, Region
from recover.poly.domain import EVERYWHERE
from recover.poly.piecewise import at_least
from recover.poly.row import ZERO


def extents_of(function: Function, region: Region, nest: Nest, arrays: Arrays) -> Iterator[Extent]:
    """Those of the arguments, of the arrays from before the region, and of its own."""
    used = (var for var in walk.variables(region.body) if isinstance(var.type, ir.Array))
    for var in (*function.arguments, *(var for var in used if var not in nest.declared)):
        for value in (*filter(None, [var.length]), *walk.extents(var.type)):
            if walk.variables(value):
                yield Extent(var, value, arrays.extent(value), 0, EVERYWHERE, is_certain=True)
    for node, point, _, guards, _ in nest.declarations:
        assert isinstance(node, ir.Declare)
        for value in filter(walk.variables, walk.extents(node.type)):
            row, depth = arrays.extent(value), len(point.counters)
            if row or not _is_positive(value, point.within(nest.preconditions)):
                yield Extent(node.var, value, row, depth, point.domain, is_certain=not guards)


def _is_positive(value: ir.Expr, point: Point) -> bool:
    """Whether each factor is, as are the sizes of a block within its loops."""
    if isinstance(value, ir.Op) and value.operator == "*" and not value.wraps:
        return all(_is_positive(factor, point) for factor in value.operands)
    with point.sizes.on_trial() as before:
        size = reader(point, "the extent", value).value(value)
        return point.sizes.found.reasons == before.reasons and point.implies(
            at_least(size, ZERO, 1)
        )
    return False
