"""What is known of integers without the data: where a test holds, and their ranges."""

from functools import reduce
from itertools import product
from operator import or_

from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import ZERO, Row
from recover.poly.scop import c_types
from recover.poly.scop.body import Cast, Expression, Index, Literal, Operation
from recover.support import limits
from recover.support.errors import InputError

_Cases = list[tuple[Domain, Row]]
"""A value as a row in each of some parts."""
_SIGNED = ("int", "long", "long long")


def condition_of(test: Expression, wraps: bool) -> Domain | None:
    """`wraps` if signed integers do."""
    try:
        return _holding(test, wraps)
    except (_NotAffineError, InputError):
        return None


def span_of(node: Expression) -> tuple[int, int]:
    """Bounds on an integer, as its type or a mask gives them."""
    match node:
        case Cast() if c_types.holds(node.type, node.operand.type):
            return span_of(node.operand)
        case Operation(operator="&" | "%" | ">>", operands=(left, right)) if number := _count(
            right
        ):
            low, high = span_of(left)
            if node.operator == "&":
                return 0, number
            if low >= 0:
                return 0, number - 1 if node.operator == "%" else high >> number
    return c_types.span(node.type)


def _count(node: Expression) -> int:
    """Its value if it is a positive constant, and else 0."""
    if isinstance(node, Cast) and c_types.holds(node.type, node.operand.type):
        return _count(node.operand)
    return max(c_types.converted(int(node.value), node.type), 0) if isinstance(node, Literal) else 0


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
            operator, gaps = test.operator, _binary("-", _cases(left, wraps), _cases(right, wraps))
        case _:
            operator, gaps = "!=", _cases(test, wraps)
    return reduce(or_, (where & _compared(operator, gap) for where, gap in gaps))


def _compared(operator: str, gap: Row) -> Domain:
    if operator == "!=":
        return _compared("<", gap) | _compared(">", gap)
    row = {"<": -gap - 1, "<=": -gap, ">": gap - 1}.get(operator, gap)
    return Domain.of(Constraint(row, is_equality=operator == "=="))


def _cases(node: Expression, wraps: bool) -> _Cases:
    """The very value, and not one that only has the same low bits."""
    if not c_types.is_integer(node.type):
        raise _NotAffineError
    match node:
        case (Literal() as number) | Cast(operand=Literal(value=int()) as number):
            value = c_types.converted(int(number.value), number.type)
            return [(EVERYWHERE, Row.number(c_types.converted(value, node.type)))]
        case Index() if not wraps or node.type == "long":
            return [(EVERYWHERE, node.row)]
        case Cast() if c_types.holds(node.type, node.operand.type):
            return _cases(node.operand, wraps)
        case Operation(operator="?:", operands=(test, *arms)):
            taken = _holding(test, wraps)
            both = zip((taken, ~taken), arms, strict=True)
            return [(own & where, row) for own, arm in both for where, row in _cases(arm, wraps)]
        case Operation(operands=(*first, last)) if node.type in _SIGNED and not wraps:
            if len(first) == 1 or node.operator == "-":
                left = _cases(first[0], wraps) if first else [(EVERYWHERE, ZERO)]
                return _binary(node.operator, left, _cases(last, wraps))
    raise _NotAffineError


def _binary(operator: str, lefts: _Cases, rights: _Cases) -> _Cases:
    if len(lefts) * len(rights) > limits.DOMAIN_PARTS:
        raise _NotAffineError
    return [
        (one & other & where, row)
        for (one, left), (other, right) in product(lefts, rights)
        for where, row in _result(operator, left, right)
    ]


def _result(operator: str, left: Row, right: Row) -> _Cases:
    number = right.constant if right.is_number else 0
    if operator in ("+", "-"):
        return [(EVERYWHERE, left + right if operator == "+" else left - right)]
    if operator == "*" and (left.is_number or right.is_number):
        return [(EVERYWHERE, right * left.constant if left.is_number else left * number)]
    if operator == "&" and number > 0 and (number + 1).bit_count() == 1:
        return [(EVERYWHERE, left - left.floor(number + 1) * (number + 1))]
    if operator == "&" and number < 0 and number.bit_count() == 1:
        return [(EVERYWHERE, left.floor(-number) * -number)]
    if operator in ("/", "%") and number > 0:  # C rounds towards 0.
        signs = (
            (_compared(">=", left), left.floor(number)),
            (_compared("<", left), -(-left).floor(number)),
        )
        return [(where, q if operator == "/" else left - q * number) for where, q in signs]
    raise _NotAffineError
