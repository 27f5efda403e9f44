"""Numbers that have no type yet. Python computes with them, before anything is compiled."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from recover.poly.size import TOO_LARGE
from recover.support import limits
from recover.support.errors import InputError, LimitError

Number = int | float
# PyDSL does not give `==` and `!=` their usual meaning on two such numbers.
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: operator.pow, ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_,
}  # fmt: skip
_LARGEST_EXPONENT = 1024


def checked(number: Number) -> Number:
    if isinstance(number, int) and abs(number) > limits.COEFFICIENT:
        raise LimitError(TOO_LARGE)
    return number


def folded(op: ast.AST, *operands: Number) -> Number:
    if type(op) not in _OPERATORS:
        raise InputError("this operator is not read on plain numbers; write its result")
    if isinstance(op, ast.Pow | ast.LShift) and operands[1] > _LARGEST_EXPONENT:
        raise LimitError(TOO_LARGE)
    try:
        result = _OPERATORS[type(op)](*operands)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"this has no value: {error.args[-1]}") from None
    if not isinstance(result, Number):
        raise InputError("this is not a real number")
    return checked(result)
