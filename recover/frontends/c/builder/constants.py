"""Evaluating integer constant expressions exactly, and rounding literals to their types."""

import math
import operator
import struct
from collections.abc import Callable
from decimal import Decimal

from recover.frontends.c.literals import literal
from recover.ir import build
from recover.ir.nodes import Cast, Const, Expr, Op, Scalar, Select
from recover.poly.scop import c_types
from recover.support.errors import Span


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


UNARY: dict[str, Callable[[int], int]] = {
    "+": operator.pos, "-": operator.neg, "~": operator.invert, "!": operator.not_,
}  # fmt: skip
BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_,
    "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "min": min, "max": max, "/": _quotient, "%": lambda a, b: a - b * _quotient(a, b),
    "&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b),
}  # fmt: skip


def evaluate(value: Expr) -> int | None:
    """None unless the value is an integer constant that C defines."""
    if not isinstance(value.type, Scalar) or not value.type.is_integer:
        return None
    match value:
        case Const():
            return int(value.value)
        case Cast(operand=Const(value=float(real), digits="")) if value.type != Scalar.BOOL:
            low, high = c_types.span(value.type)
            return int(real) if low - 1 < real < high + 1 else None
        case Cast():
            inner = evaluate(value.operand)
            return None if inner is None else c_types.converted(inner, value.type)
        case Select():
            test = evaluate(value.test)
            return None if test is None else evaluate(value.then if test else value.otherwise)
        case Op():
            return _operated(value, value.type)
    return None


def _operated(value: Op, type_: Scalar) -> int | None:
    if (left := evaluate(value.operands[0])) is None:
        return None
    if len(value.operands) == 1:
        result = UNARY[value.operator](left)
    else:
        right = evaluate(value.operands[1])
        if right is None or value.operator not in BINARY:
            return None
        if value.operator in ("/", "%") and not right:
            return None
        if value.operator in ("<<", ">>") and not 0 <= right < c_types.INTEGER_BITS[type_]:
            return None
        result = BINARY[value.operator](left, right)
    wrapped = c_types.converted(int(result), type_)
    return wrapped if wrapped == result or type_.is_unsigned else None


def folded(value: Op) -> Expr:
    """An operation on plain integers as its result. Named constants keep their names."""
    if any(build.number_in(operand) is None for operand in value.operands):
        return value
    result = evaluate(value)
    return value if result is None else Const(value.type, result, span=value.span)


def constant(text: str, name: str, span: Span) -> Const | None:
    """A literal; None for a string, or a number that no type here holds."""
    try:
        found = literal(text)
    except (ValueError, OverflowError):
        return None
    if found is None or (found.type == "long double" and math.isinf(found.value)):
        return None
    value = _single(found.value, text) if found.type == "float" else found.value
    if value is None:
        return None
    return Const(Scalar(found.type), value, name, found.digits, span=span)


def _single(near: float, text: str) -> float | None:
    """The `float` nearest to a literal. Rounding `near` instead would be wrong at a tie."""

    def rounded(value: float) -> float:
        try:
            return float(struct.unpack("f", struct.pack("f", value))[0])
        except OverflowError:
            return math.inf

    below, above = (rounded(math.nextafter(near, end)) for end in (0, math.inf))
    if below == above:
        return below
    if text[:2].lower() == "0x":
        return None
    exact, double = Decimal(text[:-1]), Decimal(near)
    return below if exact < double else above if exact > double else rounded(near)
