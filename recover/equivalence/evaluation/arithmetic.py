"""C's operators, conversions and `<math.h>` on Python's numbers, exact for each type."""

import ctypes
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from recover.poly.scop import c_types
from recover.poly.scop.body import Call, Cast, Operation

Number = int | float
Function = Callable[..., Number]

_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_RING: dict[str, Function] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: dict[str, Function] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_UNARY: dict[str, Function] = {"-": operator.neg, "~": operator.invert, "!": lambda a: int(not a)}
_IN_C = {
    "float": ctypes.c_float, "double": ctypes.c_double, "int": ctypes.c_int, "long": ctypes.c_long,
}  # fmt: skip
_DOUBLE_DIGITS = 53


class NoValueError(Exception):
    """C gives the computation no meaning, or none that is the same on every machine."""


def function_of(node: Cast | Operation | Call, wraps: bool = False) -> Function:
    """What a node makes of the values of all its operands. Signed overflow is an error unless it
    `wraps`."""
    if isinstance(node, Cast):
        return conversion(node.type)
    if isinstance(node, Call):
        if node.function in ("abs", "labs", "llabs"):
            return _fitted(abs, node.type, wraps)
        return _library(node.function, node.type, tuple(each.type for each in node.operands))
    if test := _COMPARISONS.get(node.operator):
        return lambda a, b: int(test(a, b))
    if len(node.operands) == 1:
        return _fitted(_UNARY[node.operator], node.type, wraps)
    if c_types.is_integer(node.type):
        return _fitted(_on_integers(node.operator, node.type), node.type, wraps)
    return _fitted(_RING.get(node.operator, _real_quotient), node.type, wraps)


@cache
def conversion(type_: str) -> Function:
    if type_ == "_Bool":
        return lambda value: int(value != 0)
    if c_types.is_integer(type_):
        return lambda value: _integer(value, type_)
    if type_ == "long double":
        raise NoValueError("long double differs from machine to machine")
    return float if type_ == "double" else _single


def _integer(value: Number, type_: str) -> int:
    if isinstance(value, int):
        return c_types.converted(value, type_)
    low, high = c_types.span(type_)
    if not low - 1 < value < high + 1:
        raise NoValueError(f"{value} does not fit {type_}")
    return int(value)


def _single(value: Number) -> float:
    if isinstance(value, int) and (excess := value.bit_length() - _DOUBLE_DIGITS) > 0:
        # On the way through a double, an odd last digit keeps it from being rounded twice.
        value = (value >> excess | bool(value % (1 << excess))) << excess
    return ctypes.c_float(value).value


def _fitted(exact: Function, type_: str, wraps: bool) -> Function:
    """A double has over twice a float's digits, so that rounding by way of one does no harm."""
    if type_ == "double":
        return exact
    if not c_types.is_integer(type_) or wraps or c_types.is_unsigned(type_):
        convert = conversion(type_)
        return lambda *values: convert(exact(*values))
    low, high = c_types.span(type_)

    def checked(*values: Number) -> Number:
        if not low <= (result := exact(*values)) <= high:
            raise NoValueError(f"{type_} overflows")
        return result

    return checked


def _real_quotient(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    if not right:
        raise NoValueError("an integer is divided by zero")
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def remainder(left: int, right: int) -> int:
    return left - right * quotient(left, right)


def _on_integers(sign: str, type_: str) -> Function:
    def shifted(value: int, count: int) -> int:
        if not 0 <= count < c_types.INTEGER_BITS[type_]:
            raise NoValueError(f"{type_} is shifted by {count}")
        return value << count if sign == "<<" else value >> count

    known: dict[str, Function] = {**_RING, **_BITWISE, "/": quotient, "%": remainder}
    return known.get(sign, shifted)


@cache
def _library(name: str, result: str, arguments: tuple[str, ...]) -> Function:
    """The C library's own function, which Python is linked with."""
    if not {result, *arguments} <= _IN_C.keys():
        raise NoValueError(f"{name} differs from machine to machine")
    types: list[Any] = [_IN_C[type_] for type_ in (result, *arguments)]
    try:
        return ctypes.CFUNCTYPE(*types)((name, ctypes.CDLL(None)))
    except AttributeError:
        raise NoValueError(f"the C library has no {name}") from None
