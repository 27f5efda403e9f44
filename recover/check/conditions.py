"""The instances at which a test within a statement holds, if counters and sizes decide it."""

from recover.poly.domain import Constraint, Domain
from recover.poly.row import ZERO, Row
from recover.poly.scop import c_types
from recover.poly.scop.body import Cast, Expression, Index, Literal, Operation
from recover.support.errors import InputError

_SIGNED = ("int", "long", "long long")


def condition_of(test: Expression, wraps: bool) -> Domain | None:
    """`wraps` if signed integers do."""
    try:
        return _holding(test, wraps)
    except (_NotAffineError, InputError):
        return None


class _NotAffineError(Exception):
    pass


def _holding(test: Expression, wraps: bool) -> Domain:
    match test:
        case Operation(operator="!", operands=(operand,)):
            return ~_holding(operand, wraps)
        case Operation(operator="&&", operands=(left, right)):
            return _holding(left, wraps) & _holding(right, wraps)
        case Operation(operator="||", operands=(left, right)):
            return _holding(left, wraps) | _holding(right, wraps)
        case Operation(operator="<" | "<=" | ">" | ">=" | "==" | "!=", operands=(left, right)):
            return _compared(test.operator, _row(left, wraps) - _row(right, wraps))
    return _compared("!=", _row(test, wraps))


def _compared(operator: str, gap: Row) -> Domain:
    if operator == "!=":
        return _compared("<", gap) | _compared(">", gap)
    row = {"<": -gap - 1, "<=": -gap, ">": gap - 1}.get(operator, gap)
    return Domain.of(Constraint(row, is_equality=operator == "=="))


def _row(node: Expression, wraps: bool) -> Row:
    """The very value, and not one that only has the same low bits."""
    if not c_types.is_integer(node.type):
        raise _NotAffineError
    match node:
        case Literal():
            return Row.number(c_types.converted(int(node.value), node.type))
        case Index() if not wraps or node.type == "long":
            return node.row
        case Cast() if c_types.holds(node.type, node.operand.type):
            return _row(node.operand, wraps)
        case Cast(operand=Literal() as number) if node.type != "_Bool":
            return Row.number(c_types.converted(_row(number, wraps).constant, node.type))
        case Operation(operator="+" | "-" | "*") if node.type in _SIGNED and not wraps:
            *first, right = (_row(operand, wraps) for operand in node.operands)
            left = first[0] if first else ZERO
            if node.operator != "*":
                return left + right if node.operator == "+" else left - right
            if left.is_number or right.is_number:
                return right * left.constant if left.is_number else left * right.constant
    raise _NotAffineError
