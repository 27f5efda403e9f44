"""What a region computes without storing it, as far as that can trap or leave an array."""

from collections.abc import Iterator
from dataclasses import replace

from recover.ir import build, nodes as ir, walk
from recover.ir.cells import THROUGH
from recover.ir.extract import paths, polynomials
from recover.ir.extract.arrays import Arrays
from recover.ir.extract.bodies import BodyReader
from recover.ir.extract.counters import reader as affine_reader
from recover.ir.extract.model import Address, Probe
from recover.ir.extract.point import Point
from recover.ir.extract.simplify import simplified
from recover.ir.nodes import Expr
from recover.ir.passes.speculation import truncates
from recover.ir.printer import quoted
from recover.ir.refusals import blaming
from recover.poly.row import Row
from recover.poly.scop import c_types
from recover.poly.scop.body import Index, Literal, Operation

_NOTHING = Literal("int", 0)
_REAL_BYTES = {ir.Scalar.FLOAT: 4, ir.Scalar.DOUBLE: 8, ir.Scalar.LONG_DOUBLE: 16}


def probes_of(
    node: ir.Evaluate | ir.Assume, point: Point, is_certain: bool, key: object, arrays: Arrays
) -> Iterator[Probe]:
    is_assertion = isinstance(node, ir.Assume)
    if isinstance(node, ir.Evaluate) and node.alignment:
        with blaming(node):
            address = _address(simplified(node.value, point), node.alignment, point)
        rows = Operation("int", ",", (*(Index("long", row) for row in address.rows), _NOTHING))
        yield Probe(rows, (), len(point.counters), point.domain, False, False, node.span, address)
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


def _address(pointer: Expr, alignment: int, point: Point) -> Address:
    path = paths.target(pointer, {})
    found = Address(quoted(pointer), alignment, path.root, path.steps)
    number = ir.Scalar.CHAR if path.type == ir.VOID else path.type
    while isinstance(number, ir.Array):
        number = number.element
    if not isinstance(number, ir.Scalar) or path.steps[-1:] not in ((), (THROUGH,)):
        return found
    unit = c_types.INTEGER_BITS[number] // 8 if number.is_integer else _REAL_BYTES[number]
    axes = [axis for axis in path.flattened().axes if axis.block == len(path.steps)]
    subscript = axes[0].subscript if axes else build.ZERO
    with point.sizes.attempt():
        affine = affine_reader(point, "the address", subscript, is_subscript=True)
        if isinstance(value := affine.congruent(subscript), Row):
            weights, products = dict((value * unit).terms), []
            for name in polynomials.varying_products(value):
                factors, weight = polynomials.factors_of(name, point.sizes), weights.pop(name)
                products.append(tuple(Row.atom(factor) * weight for factor in factors))
            offset = Row.of(weights, value.constant * unit)
            return found._replace(unit=unit, offset=offset, products=tuple(products))
    return found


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
