"""PyDSL's conversions and operators, as typed expressions.

An operation has the type of its left operand, to which the right one is converted. A plain number
takes the type of the other operand. Integers wrap at their own width.
"""

import ast
import struct
from dataclasses import dataclass
from math import copysign, inf, isfinite

from recover.frontends.pydsl.library import BOOL, INDEX, ScalarType
from recover.frontends.pydsl.numbers import Number
from recover.poly.domain import Domain
from recover.poly.row import Row
from recover.poly.scop import c_types
from recover.poly.scop.body import Call, Cast, Expression, Index, Literal, Operation
from recover.poly.size import within_limits
from recover.support.errors import InputError

SIGNS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.LShift: "<<", ast.RShift: ">>", ast.BitXor: "^",
    ast.BitAnd: "&", ast.BitOr: "|", ast.And: "and", ast.Or: "or",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
    ast.USub: "-", ast.UAdd: "+", ast.Invert: "~", ast.Not: "not",
}  # fmt: skip
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True, slots=True)
class Value:
    """An affine `Index` has its `row`, and an affine condition the set `where` it holds."""

    type: ScalarType
    expression: Expression
    row: Row | None = None
    where: Domain | None = None


def index(row: Row) -> Value:
    return Value(INDEX, Cast(INDEX.c_type, Index("long", within_limits(row))), row)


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
    return Value(type_, _as(type_.c_type, value.expression))


def _literal(number: Number, type_: ScalarType) -> Value:
    if type_.is_float:
        real = _single(float(number)) if type_.c_type == "float" else float(number)
        return Value(type_, Literal(type_.c_type, real))
    low, high = (0, 1) if type_ == BOOL else c_types.span(type_.c_type)
    if type_ == INDEX:  # Affine expressions are signed.
        low, high = c_types.span("long")
    if not isfinite(number) or number != int(number) or not low <= number <= high:
        raise InputError(f"{number} is not a value of {type_.name}")
    if type_ == INDEX:
        return index(Row.number(int(number)))
    return Value(type_, Literal(type_.c_type, int(number)))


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
        where = None if operand.where is None else ~operand.where
        return Value(BOOL, Operation("int", "!", (inner,)), where=where)
    if sign == "+":
        return operand
    if type_.is_float:
        return Value(type_, Operation(inner.type, "-", (inner,)))
    negated = binary("-", _literal(0, type_), operand)
    return negated if sign == "-" else binary("-", negated, _literal(1, type_))


def binary(sign: str, left: Value, right: Value) -> Value:
    type_ = left.type
    if type_ == BOOL and sign in ("and", "&", "or", "|"):
        return _connected(sign in ("and", "&"), left, right)
    if (row := _affine(sign, left.row, right.row)) is not None:
        return index(row)
    if type_ == BOOL or sign not in ("+", "-", "*", "/" if type_.is_float else "//"):
        raise _no_operator(sign, type_)
    if sign != "//":
        result = _computed(sign, left.expression, right.expression)
    elif type_ == INDEX:
        result = _floor_quotient(_as("long", left.expression), _as("long", right.expression))
    elif type_.is_unsigned:
        result = _computed("/", left.expression, right.expression)
    else:
        result = _floor_quotient(left.expression, right.expression)
    return Value(type_, _as(type_.c_type, result))


def _affine(sign: str, left: Row | None, right: Row | None) -> Row | None:
    if left is None or right is None:
        return None
    match sign:
        case "+" | "-":
            return left + right if sign == "+" else left - right
        case "*" if left.is_number or right.is_number:
            return right * left.constant if left.is_number else left * right.constant
        case "//" | "%" if right.is_number and right.constant > 0:
            return left.floor(right.constant) if sign == "//" else left % right.constant
    return None


def _connected(is_and: bool, left: Value, right: Value) -> Value:
    where = None
    if left.where is not None and right.where is not None:
        where = left.where & right.where if is_and else left.where | right.where
    test = _test("&&" if is_and else "||", left.expression, right.expression)
    return Value(BOOL, test, where=where)


def _floor_quotient(left: Expression, right: Expression) -> Expression:
    """C's quotient is one too large where it is inexact and negative."""
    left, right = _promoted(left), _promoted(right)
    zero = Literal(left.type, 0)
    is_inexact = _test("!=", _computed("%", left, right), zero)
    is_negative = _test("!=", _test("<", left, zero), _test("<", right, zero))
    excess = _as(left.type, _test("&&", is_inexact, is_negative))
    return _computed("-", _computed("/", left, right), excess)


def comparison(sign: str, left: Value, right: Value) -> Value:
    if sign not in _COMPARISONS:
        raise _no_operator(sign, left.type)
    sides = _promoted(left.expression), _promoted(right.expression)
    if sign == "!=" and left.type.is_float:  # False of NaN, unlike C's.
        return Value(BOOL, _test("||", _test("<", *sides), _test(">", *sides)))
    return Value(BOOL, _test(sign, *sides))


def selected(test: Value, chosen: Value, otherwise: Value) -> Value:
    arms = _promoted(chosen.expression), _promoted(otherwise.expression)
    choice = Operation(arms[0].type, "?:", (test.expression, *arms))
    return Value(chosen.type, _as(chosen.type.c_type, choice))


def extreme(name: str, left: Value, right: Value) -> Value:
    """`min` or `max`. Of floats it is NaN if either is, unlike C's `fmin` and `fmax`."""
    if not left.type.is_float:
        return selected(comparison("<" if name == "min" else ">", left, right), left, right)
    are_numbers = _connected(True, comparison("==", left, left), comparison("==", right, right))
    not_a_number = binary("+", left, right)
    return selected(unary("not", are_numbers), not_a_number, math(f"f{name}", left, right))


def math(name: str, *operands: Value) -> Value:
    """A function of `pydsl.math`, or of C's `<math.h>`."""
    first = operands[0]
    if name == "abs" and not first.type.is_float and not first.type.is_unsigned:
        is_negative = comparison("<", first, _literal(0, first.type))
        return selected(is_negative, unary("-", first), first)
    if not first.type.is_float:
        raise InputError(f"{name} of {first.type.name} is not read; convert to F32 or F64 first")
    function = ("fabs" if name == "abs" else name) + "f" * (first.type.c_type == "float")
    call = Call(first.type.c_type, function, tuple(each.expression for each in operands))
    return Value(first.type, call)


def truncated(value: Value, type_: ScalarType) -> Value:
    if value.type.is_float != type_.is_float or type_.width >= value.type.width:
        raise InputError(f"trunc takes a narrower type of the same kind as {value.type.name}")
    return Value(type_, _as(type_.c_type, value.expression))


def _no_operator(sign: str, type_: ScalarType) -> InputError:
    hint = {
        "**": "; use pydsl.math.pow",
        "/": "; use //, or convert to F32 or F64 first",
        "%": "; it is read only of an affine index, by a positive number",
    }
    return InputError(f"PyDSL has no `{sign}` on {type_.name}{hint.get(sign, '')}")


def _as(c_type: str, node: Expression) -> Expression:
    return node if node.type == c_type else Cast(c_type, node)


def _promoted(node: Expression) -> Expression:
    """C would make an `int` of a narrow unsigned type, in which a product can overflow."""
    if c_types.promoted(node.type) == node.type:
        return node
    return Cast("unsigned int" if c_types.is_unsigned(node.type) else "int", node)


def _computed(sign: str, left: Expression, right: Expression) -> Expression:
    operands = _promoted(left), _promoted(right)
    return Operation(operands[0].type, sign, operands)


def _test(sign: str, left: Expression, right: Expression) -> Expression:
    return Operation("int", sign, (left, right))
