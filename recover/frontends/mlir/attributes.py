"""xDSL's attributes as plain values, and affine maps as rows."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from recover.poly.row import Row
from recover.poly.size import within_limits
from recover.support.errors import InputError

if TYPE_CHECKING:
    from xdsl.ir import Attribute
    from xdsl.ir.affine import AffineExpr

_SEMI_AFFINE = re.compile(
    r'"(?:\\.|[^"\\\n])*+"'
    r"|(affine_(?:map|set)<(?=(?:->|>=|[^>\n])*?(?:\*|mod|floordiv|ceildiv) [(-]*[ds]\d)"
    r"(?:->|>=|[^>\n])*+>)"
)


@dataclass(frozen=True, slots=True)
class AffineMap:
    """Rows whose iterators are the dimensions and then the symbols, as the operands come.

    For an integer set they are `>= 0`, or `= 0` where `equalities` says so.
    """

    dimensions: int
    symbols: int
    rows: tuple[Row, ...]
    equalities: tuple[bool, ...] = ()


def with_products_quoted(generic: str) -> str:
    """xDSL gives up on a whole file at a map that multiplies variables, but takes a string."""
    return _SEMI_AFFINE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], generic)


def operand_count(map_: AffineMap | str | None) -> int:
    """Of a map, or of one that is quoted."""
    if isinstance(map_, AffineMap):
        return map_.dimensions + map_.symbols
    return len(re.findall(r"\b[ds]\d+", (map_ or "").partition("->")[0]))


def plain(attribute: Attribute) -> Any:
    from xdsl.dialects import builtin

    match attribute:
        case builtin.IntegerAttr() | builtin.FloatAttr():
            return attribute.value.data
        case builtin.StringAttr():
            return attribute.data
        case builtin.UnitAttr():
            return True
        case builtin.ArrayAttr():
            return [plain(item) for item in attribute.data]
        case builtin.DenseArrayBase():
            return list(attribute.get_values())
        case builtin.DenseIntOrFPElementsAttr() if len(attribute) <= 4096:
            return list(attribute.get_values())
        case builtin.SymbolRefAttr():
            return attribute.root_reference.data
        case builtin.AffineMapAttr(data=map_):
            return _map(map_.num_dims, map_.num_symbols, list(map_.results), ())
        case builtin.AffineSetAttr(data=set_):
            kinds = [constraint.kind.value for constraint in set_.constraints]
            sides = [
                c.rhs - c.lhs if c.kind.value == "<=" else c.lhs - c.rhs for c in set_.constraints
            ]
            return _map(set_.num_dims, set_.num_symbols, sides, tuple(k == "==" for k in kinds))
    return None


def _map(
    dimensions: int, symbols: int, results: list[AffineExpr], equalities: tuple[bool, ...]
) -> AffineMap | None:
    try:
        rows = tuple(within_limits(_row(result, dimensions)) for result in results)
    except InputError:
        return None
    return AffineMap(dimensions, symbols, rows, equalities)


def _row(expression: Any, dimensions: int) -> Row:
    from xdsl.ir import affine

    match expression:
        case affine.AffineConstantExpr():
            return Row.number(expression.value)
        case affine.AffineDimExpr():
            return Row.atom(expression.position)
        case affine.AffineSymExpr():
            return Row.atom(dimensions + expression.position)
    left, right = _row(expression.lhs, dimensions), _row(expression.rhs, dimensions)
    kind, number = expression.kind.name, right.constant
    if kind == "Add":
        return left + right
    if kind == "Mul" and (left.is_number or right.is_number):
        return right * left.constant if left.is_number else left * number
    if kind == "Mul" or not right.is_number or number <= 0:
        raise InputError("not affine")
    if kind == "Mod":
        return within_limits(left % number)
    return within_limits((left if kind == "FloorDiv" else left + (number - 1)).floor(number))
