"""The variable extents that a region declares or relies on. C wants each to be positive."""

from collections.abc import Iterator

from recover.ir import nodes as ir, walk
from recover.ir.extract.arrays import Arrays
from recover.ir.extract.model import Extent
from recover.ir.extract.nest import Nest
from recover.ir.nodes import Function, Region
from recover.poly.domain import EVERYWHERE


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
            yield Extent(node.var, value, row, depth, point.domain, is_certain=not guards)
