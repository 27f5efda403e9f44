"""C's operators on typed expressions, with every conversion made explicit."""

from recover.poly.domain import Domain
from recover.poly.row import ZERO
from recover.poly.scop import c_types
from recover.poly.scop.body import Cast, Expression, Index, Literal, Operation

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
INTEGER_OPERATORS = ("%", "<<", ">>", "&", "|", "^", "~")


def converted(value: Expression, type_: str) -> Expression:
    if value.type == type_:
        return value
    if isinstance(value, Literal) and isinstance(value.value, int) and 0 <= value.value < 2**24:
        if not c_types.is_integer(type_):
            return Literal(type_, float(value.value))
        if value.value <= c_types.largest(type_):
            return Literal(type_, value.value)
    return Cast(type_, value)


def truth(value: Expression) -> Expression:
    """An `int` that is 0 just where the value is."""
    return value if value.type == "int" else binary("!=", value, Literal("int", 0))


def unary(operator: str, operand: Expression) -> Expression:
    if operator == "!":
        return Operation("int", "!", (truth(operand),))
    operand = converted(operand, c_types.promoted(operand.type))
    return operand if operator == "+" else Operation(operand.type, operator, (operand,))


def binary(operator: str, left: Expression, right: Expression) -> Expression:
    if operator in ("&&", "||"):
        return Operation("int", operator, (truth(left), truth(right)))
    is_shift = operator in ("<<", ">>")
    type_ = c_types.promoted(left.type) if is_shift else c_types.common(left.type, right.type)
    operands = converted(left, type_), converted(right, type_)
    return Operation("int" if operator in COMPARISONS else type_, operator, operands)


def conditional(test: Expression, left: Expression, right: Expression) -> Expression:
    type_ = c_types.common(left.type, right.type)
    return Operation(type_, "?:", (truth(test), converted(left, type_), converted(right, type_)))


def membership(domain: Domain) -> Expression:
    """Whether the instance is in the domain."""

    def joined(operator: str, tests: list[Expression], empty: int) -> Expression:
        result = tests[0] if tests else Literal("int", empty)
        for test in tests[1:]:
            result = binary(operator, result, test)
        return result

    zero = Index("long", ZERO)
    parts = [
        [binary("==" if c.is_equality else ">=", Index("long", c.row), zero) for c in part]
        for part in domain.parts
    ]
    return joined("||", [joined("&&", tests, 1) for tests in parts], 0)
