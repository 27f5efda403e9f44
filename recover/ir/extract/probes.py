"""What a region computes without storing it, as far as that can trap or leave an array."""

from collections.abc import Iterator
from dataclasses import replace

from recover.ir import nodes as ir, walk
from recover.ir.extract import paths
from recover.ir.extract.arrays import Arrays
from recover.ir.extract.bodies import BodyReader
from recover.ir.extract.model import Probe
from recover.ir.extract.point import Point
from recover.ir.extract.simplify import simplified
from recover.ir.nodes import Expr
from recover.ir.passes.speculation import truncates
from recover.ir.refusals import blaming


def probes_of(
    node: ir.Evaluate | ir.Assume, point: Point, is_certain: bool, key: object, arrays: Arrays
) -> Iterator[Probe]:
    is_assertion = isinstance(node, ir.Assume)
    values = [node.test] if isinstance(node, ir.Assume) else [*_hazards(node.value)]
    for k, value in enumerate(values):
        reader = BodyReader((key, k), point, arrays, is_certain=is_certain)
        with blaming(node):
            own = simplified(value, point)
            term = reader.truth(own) if is_assertion else reader.value(own)
        # What stands behind `&&`, `||` or `?:` may not be loaded.
        sure = {(use.array, use.subscripts, use.guard) for use in reader.uses if use.is_certain}
        accesses = tuple(
            a if (a.array, a.subscripts, a.guard) in sure else replace(a, is_certain=False)
            for a in reader.accesses([term])
        )
        depth = len(point.counters)
        yield Probe(term, accesses, depth, point.domain, is_certain, is_assertion, node.span)


def _hazards(value: Expr) -> Iterator[Expr]:
    """The largest numbers in the value that load, divide or truncate."""
    if not _has_hazard(value):
        return
    operands = walk.operands(value)
    is_load = isinstance(value, ir.Read)
    is_lazy = isinstance(value, ir.Select) or (
        isinstance(value, ir.Op) and value.operator in ("&&", "||")
    )
    on_numbers = is_load or is_lazy or all(isinstance(each.type, ir.Scalar) for each in operands)
    if isinstance(value.type, ir.Scalar) and on_numbers and not isinstance(value, ir.ExitValue):
        yield value
    elif not isinstance(value, ir.ExitValue):  # Its loop's head has been read.
        yield from (part for operand in operands for part in _hazards(operand))


@walk.per_node
def _has_hazard(value: Expr) -> bool:
    is_load = isinstance(value, ir.Read) and not isinstance(value.place, ir.Var)
    is_own = paths.may_divide_by_zero(value) or (is_load and isinstance(value.type, ir.Scalar))
    is_own = is_own or truncates(value)
    return is_own or any(map(_has_hazard, walk.operands(value)))
