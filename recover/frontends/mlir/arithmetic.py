"""The ops of `arith` and `math` as the operations of C that round and wrap alike."""

from recover.frontends.mlir.foreign import is_math_call
from recover.frontends.mlir.ops import Op
from recover.frontends.mlir.vocabulary import ARITHMETIC, FUNCTIONS
from recover.poly.scop import c_types
from recover.poly.scop.body import Call, Cast, Expression, Index, Literal, Operation

_OPERATORS = {f"arith.{name}": sign for sign, names in ARITHMETIC.items() for name in names if name}
_FUNCTIONS = {op: name for name, op in FUNCTIONS.items()}
_SUFFIXES = {"float": "f", "double": "", "long double": "l"}
_UNSIGNED = ("divui", "remui", "shrui", "minui", "maxui", "extui", "uitofp", "index_castui")
_CASTS = (
    "extf", "truncf", "extsi", "extui", "trunci", "sitofp", "uitofp", "fptosi", "index_cast",
    "index_castui",
)  # fmt: skip
# By the number of the predicate. From 6 on, those of integers are unsigned.
_INTEGER_TESTS = ("==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">=")
_ORDERED_TESTS = {1: "==", 2: ">", 3: ">=", 4: "<", 5: "<=", 13: "!="}
_ON_TRUTH_VALUES = ("select", "andi", "ori", "xori", "extui", "uitofp", "index_castui")


def operation(op: Op, type_: str, operands: list[Expression]) -> Expression | None:
    """None if C has no such operation."""
    if not op.name.startswith(("arith.", "math.")) and not is_math_call(op):
        return None
    name = op.name.partition(".")[2]
    if op.operands and op.operands[0].type == "i1" and name not in _ON_TRUTH_VALUES:
        is_signed_cast = name in ("extsi", "sitofp", "index_cast")
        return converted(type_, Operation("int", "-", tuple(operands))) if is_signed_cast else None
    if name in _UNSIGNED or (name == "cmpi" and op.properties["predicate"] >= 6):
        operands = [converted(_unsigned(operand.type), operand) for operand in operands]
    match name, operands:
        case "trunci", [operand] if op.results[0].type == "i1":
            return converted("int", _binary("&", operand, Literal(operand.type, 1)))
        case "fptoui", [operand]:
            return converted(type_, Cast(_unsigned(type_), operand))
        case _, [operand] if name in _CASTS:
            return converted(type_, operand)
        case _, [left, right] if op.name in _OPERATORS:
            return converted(type_, _binary(_OPERATORS[op.name], left, right))
        case "negf", _:
            return Operation(type_, "-", tuple(operands))
        case "select", _:
            return Operation(type_, "?:", tuple(operands))
        case "cmpi", _:
            return Operation("int", _INTEGER_TESTS[op.properties["predicate"]], tuple(operands))
        case "cmpf", [left, right]:
            return _float_test(op.properties["predicate"], left, right)
        case "minsi" | "minui" | "maxsi" | "maxui", [left, right]:
            test = Operation("int", "<" if name[1] == "i" else ">", (left, right))
            return converted(type_, Operation(left.type, "?:", (test, left, right)))
        case "minimumf" | "maximumf", [left, right]:
            extreme = Call(type_, f"f{name[:3]}{_SUFFIXES[type_]}", (left, right))
            not_a_number = Operation(type_, "+", (left, right))
            return Operation(type_, "?:", (_float_test(14, left, right), not_a_number, extreme))
        case "absi", [operand]:
            return converted(type_, Call("long", "labs", (converted("long", operand),)))
        case "rsqrt", _:
            root = Call(type_, f"sqrt{_SUFFIXES[type_]}", tuple(operands))
            return Operation(type_, "/", (Literal(type_, 1.0), root))
        case "call", _:
            return Call(type_, op.properties["callee"], tuple(operands))
    if op.name in _FUNCTIONS:
        return Call(type_, _FUNCTIONS[op.name] + _SUFFIXES[type_], tuple(operands))
    return None


def converted(type_: str, node: Expression) -> Expression:
    if isinstance(node, Index) and type_ == "int":
        return Index(type_, node.row)
    return node if node.type == type_ else Cast(type_, node)


def _unsigned(type_: str) -> str:
    return f"unsigned {type_.removeprefix('signed ')}"


def _binary(operator: str, left: Expression, right: Expression) -> Expression:
    type_ = c_types.promoted(left.type)
    return Operation(type_, operator, (converted(type_, left), converted(type_, right)))


def _float_test(predicate: int, left: Expression, right: Expression) -> Expression:
    """From 8 on the predicates are true of NaN: each is the opposite of an earlier one."""

    def test(operator: str, one: Expression = left, other: Expression = right) -> Expression:
        return Operation("int", operator, (one, other))

    if predicate in _ORDERED_TESTS:
        return test(_ORDERED_TESTS[predicate])
    if predicate in (0, 15):
        return Literal("int", int(predicate == 15))
    if predicate == 6:
        return test("||", test("<"), test(">"))
    if predicate == 7:
        return test("&&", test("==", left, left), test("==", right, right))
    opposite = 7 if predicate == 14 else 14 - predicate
    return Operation("int", "!", (_float_test(opposite, left, right),))
