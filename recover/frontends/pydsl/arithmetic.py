"""PyDSL's conversions and operators, as expressions of the IR.

An operation has the type of its left operand, to which the right one is converted. A plain number
takes the type of the other operand. Integers wrap at their own width.
"""

import ast
import struct
from math import copysign, inf, isfinite
from typing import NamedTuple

from recover.frontends.pydsl.library import BOOL, INDEX, ScalarType
from recover.frontends.pydsl.numbers import Number
from recover.ir import build
from recover.ir.build import cast
from recover.ir.nodes import Apply, Const, Expr, Op, Scalar
from recover.poly.scop import c_types
from recover.support.errors import InputError

SIGNS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.LShift: "<<", ast.RShift: ">>", ast.BitXor: "^",
    ast.BitAnd: "&", ast.BitOr: "|", ast.And: "and", ast.Or: "or",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
    ast.USub: "-", ast.UAdd: "+", ast.Invert: "~", ast.Not: "not",
}  # fmt: skip
_CONNECTIVES = {"and": "&&", "&": "&&", "or": "||", "|": "||"}


class Value(NamedTuple):
    """A typed number. One that `is_natural` is a size that cannot be below 0."""

    type: ScalarType
    expression: Expr
    is_natural: bool = False

    @property
    def is_size(self) -> bool:
        """Whether it is an `Index` made of counters, arguments and numbers. These are signed."""
        return self.type == INDEX and self.expression.type is Scalar.LONG

    @property
    def stored(self) -> Expr:
        """The value in the type that an element has."""
        return cast(self.expression, self.type.c_type)


def converted(value: Value | Number, type_: ScalarType) -> Value:
    if not isinstance(value, Value):
        return _literal(value, type_)
    old = value.type
    if old == type_:
        return value
    if not type_.is_float:
        if old.is_float or old.is_unsigned != type_.is_unsigned or type_ == BOOL:
            raise InputError(
                f"PyDSL does not convert {old.name} to {type_.name}; give both sides one type"
            )
        if type_.width < old.width and old != INDEX:
            raise InputError(f"{old.name} is wider than {type_.name}; use pydsl.arith.trunc")
    return Value(type_, cast(value.stored, type_.c_type))


def _literal(number: Number, type_: ScalarType) -> Value:
    if type_.is_float:
        real = _single(float(number)) if type_.c_type is Scalar.FLOAT else float(number)
        return Value(type_, Const(type_.c_type, real))
    own = Scalar.LONG if type_ == INDEX else type_.c_type
    low, high = (0, 1) if type_ == BOOL else c_types.span(own)
    if not isfinite(number) or number != int(number) or not low <= number <= high:
        raise InputError(f"{number} is not a value of {type_.name}")
    return Value(type_, Const(own, int(number)), type_ == INDEX and number >= 0)


def _single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return copysign(inf, number)


def alike(left: Value | Number, right: Value | Number) -> tuple[Value, Value]:
    """The operands in the type of the operation."""
    if not (typed := [side.type for side in (left, right) if isinstance(side, Value)]):
        raise InputError("this needs a number with a type, as in F32(2)")
    return converted(left, typed[0]), converted(right, typed[0])


def unary(sign: str, operand: Value) -> Value:
    type_, inner = operand.type, operand.expression
    if (sign == "not") != (type_ == BOOL) or (sign == "~" and type_.is_float):
        raise _no_operator(sign, type_)
    if sign == "not":
        return Value(BOOL, build.negation(inner))
    if sign == "+":
        return operand
    if type_.is_float:
        return Value(type_, Op(inner.type, "-", (inner,)))
    negated = binary("-", _literal(0, type_), operand)
    return negated if sign == "-" else binary("-", negated, _literal(1, type_))


def binary(sign: str, left: Value, right: Value) -> Value:
    type_ = left.type
    if type_ == BOOL and sign in _CONNECTIVES:
        return Value(BOOL, build.binary(left.expression, _CONNECTIVES[sign], right.expression))
    if left.is_size and right.is_size and (size := _of_sizes(sign, left, right)):
        return size
    if type_ == BOOL or sign not in ("+", "-", "*", "/" if type_.is_float else "//"):
        raise _no_operator(sign, type_)
    operands = _promoted(left), _promoted(right)
    if sign == "//" and type_ == INDEX:
        sign, operands = "floord", (cast(operands[0], Scalar.LONG), cast(operands[1], Scalar.LONG))
    elif sign == "//":
        sign = "/" if type_.is_unsigned else "floord"
    wraps = not type_.is_float and sign in ("+", "-", "*")
    return Value(type_, cast(Op(operands[0].type, sign, operands, wraps), type_.c_type))


def _of_sizes(sign: str, left: Value, right: Value) -> Value | None:
    """Arithmetic as in an affine map, which does not wrap around."""
    one, other = left.expression, right.expression
    is_natural = left.is_natural and right.is_natural and sign != "-"
    if sign in ("+", "-", "*", "//"):
        return Value(INDEX, build.binary(one, sign.replace("//", "floord"), other), is_natural)
    if sign == "%" and (build.number_in(other) or 0) > 0:
        whole = build.binary(build.binary(one, "floord", other), "*", other)
        return Value(INDEX, build.binary(one, "-", whole), is_natural=True)
    return None


def comparison(sign: str, left: Value, right: Value, is_signed: bool = False) -> Value:
    """An `Index` has no sign, unless the comparison `is_signed`."""
    if sign not in build.COMPARISONS:
        raise _no_operator(sign, left.type)
    if left.is_size and right.is_size:
        test = build.binary(left.expression, sign, right.expression)
        if not is_signed and sign not in ("==", "!="):
            test = _unsigned(test, *((left, right) if "<" in sign else (right, left)))
        return Value(BOOL, test)
    if sign == "!=" and left.type.is_float:  # False of NaN, unlike C's.
        return binary("or", comparison("<", left, right), comparison(">", left, right))
    return Value(BOOL, build.binary(_promoted(left), sign, _promoted(right)))


def _unsigned(test: Expr, low: Value, high: Value) -> Expr:
    """The signed `test` that `low` is below `high`, where what is negative counts as largest."""
    is_small = build.binary(low.expression, ">=", build.ZERO)
    is_large = build.binary(high.expression, "<", build.ZERO)
    among_small = test if high.is_natural else build.binary(is_large, "||", test)
    if low.is_natural:
        return among_small
    is_below = build.binary(is_small, "&&", among_small)
    if high.is_natural:
        return is_below
    return build.binary(is_below, "||", build.binary(is_large, "&&", test))


def selected(test: Value, chosen: Value, otherwise: Value) -> Value:
    choice = build.select(test.expression, chosen.expression, otherwise.expression)
    return Value(chosen.type, choice)


def extreme(name: str, left: Value, right: Value) -> Value:
    """`min` or `max`. Of floats it hands on a NaN and orders the zeros, unlike C's."""
    if not left.type.is_float:
        return selected(comparison("<" if name == "min" else ">", left, right), left, right)
    are_numbers = binary("and", comparison("==", left, left), comparison("==", right, right))
    is_zero = comparison("==", left, _literal(0, left.type))
    zeros = binary("and", is_zero, comparison("==", left, right))
    total = binary("+", left, right)
    if name == "min":
        total = unary("-", binary("-", unary("-", left), right))
    is_special = binary("or", unary("not", are_numbers), zeros)
    return selected(is_special, total, math(f"f{name}", left, right))


def math(name: str, *operands: Value) -> Value:
    """A function of `pydsl.math`, or of C's `<math.h>`."""
    first, type_ = operands[0], operands[0].type
    if name == "abs" and not type_.is_float and not type_.is_unsigned:
        return selected(comparison("<", first, _literal(0, type_)), unary("-", first), first)
    if not type_.is_float:
        raise InputError(f"{name} of {type_.name} is not read; convert to F32 or F64 first")
    function = ("fabs" if name == "abs" else name) + ("f" if type_.c_type is Scalar.FLOAT else "")
    return Value(type_, Apply(type_.c_type, function, tuple(each.expression for each in operands)))


def truncated(value: Value, type_: ScalarType) -> Value:
    if value.type.is_float != type_.is_float or type_.width >= value.type.width:
        raise InputError(f"trunc takes a narrower type of the same kind as {value.type.name}")
    return Value(type_, cast(value.expression, type_.c_type))


def _no_operator(sign: str, type_: ScalarType) -> InputError:
    hint = {
        "**": "; use pydsl.math.pow",
        "/": "; use //, or convert to F32 or F64 first",
        "%": "; it is read only of an affine index, by a positive number",
    }
    return InputError(f"PyDSL has no `{sign}` on {type_.name}{hint.get(sign, '')}")


def _promoted(value: Value) -> Expr:
    """C would make an `int` of a narrow unsigned type, in which a product can overflow."""
    own = value.type.c_type
    if c_types.promoted(own) == own:
        return value.stored
    return cast(value.expression, Scalar.UNSIGNED if own.is_unsigned else Scalar.INT)
