"""Statements from SSA: each store, with the tree of values that it stores.

A load joins the statement that uses it, unless its array may be written in between. Then the value
is read from where it was stored, or failing that it is kept in a scalar by a statement of its own.
"""

from bisect import bisect_left, bisect_right
from dataclasses import replace

from recover.formats.mlir.body_writer import ARITHMETIC, FUNCTIONS
from recover.formats.mlir.frame import C_TYPES
from recover.formats.mlir.nests import Nests, Site
from recover.formats.mlir.ops import Op, Value
from recover.model import c_types, limits
from recover.model.body import Call, Cast, Expression, Index, Literal, Operation, Store
from recover.model.errors import LimitError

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


class _StaleError(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


def assignments(nests: Nests) -> list[tuple[Site, Store]]:
    """Every statement, in textual order."""
    found = []
    pending = list(nests.stores)
    while pending:
        site = pending.pop()
        try:
            found.append((site, _Tree(nests, site).assignment()))
        except _StaleError as stale:
            load = nests.loads[stale.value]
            cell = nests.frame.scalar(stale.value, load.op, len(load.scope.loops))
            found.append((replace(load, element=cell), Store(cell.type, cell, load.element)))
            nests.loads[stale.value] = replace(load, element=cell)
            pending.append(site)
    return sorted(found, key=lambda pair: pair[0].place)


class _Tree:
    """Builds one statement. An `i1` is an `int` that is 0 or 1, as C's truth values are."""

    def __init__(self, nests: Nests, site: Site) -> None:
        self._nests, self._frame, self._site = nests, nests.frame, site
        self._size = self._depth = 0

    def assignment(self) -> Store:
        target, value = self._site.element, self._site.value
        assert value is not None
        return Store(target.type, target, _as(target.type, self._value(value)))

    def _value(self, value: Value) -> Expression:
        self._size += 1
        if self._size > limits.BODY_OPERATIONS or self._depth > limits.TREE_DEPTH:
            cause = (
                f"this statement is past the limits of {limits.BODY_OPERATIONS} operations,"
                f" nested {limits.TREE_DEPTH} deep"
            )
            raise LimitError(cause, self._site.op.span.locate())
        self._depth += 1
        try:
            node = self._computed(value)
        except _StaleError:
            if (copy := self._stored_copy(value)) is None:
                raise
            node = copy.element
        finally:
            self._depth -= 1
        return Cast("int", node) if node.type == "_Bool" else node

    def _is_unchanged_since(self, earlier: Site) -> bool:
        site = self._site
        entered = next((op for op in site.scope.loops if op not in earlier.scope.loops), None)
        places = self._nests.store_places.get(earlier.element.array, [])
        is_between = bisect_right(places, earlier.place) < bisect_left(places, site.place)
        return not is_between and (entered, earlier.element.array) not in self._nests.written

    def _stored_copy(self, value: Value) -> Site | None:
        for store in self._nests.stores:
            dominates = store.scope.blocks[-1] in self._site.scope.blocks
            is_earlier = store.value is value and store.place < self._site.place
            if is_earlier and dominates and self._is_unchanged_since(store):
                return store
        return None

    def _computed(self, value: Value) -> Expression:
        op = value.op or self._site.op
        if value.type not in C_TYPES:
            raise op.error(f"values of type {value.type} are not supported")
        type_ = "int" if value.type == "i1" else C_TYPES[value.type]
        if load := self._nests.loads.get(value):
            if not self._is_unchanged_since(load):
                raise _StaleError(value)
            return load.element
        if value in self._frame.names:
            return self._frame.by_value(value)
        if op.name == "arith.constant":
            number = op.properties["value"]
            return Literal(type_, number & 1 if value.type == "i1" else number)
        # Arithmetic in 32 bits wraps, which a row would not.
        if value in self._frame.rows and (value.type == "index" or not value.op):
            return Index(type_, self._frame.rows[value])
        if op.name == "scf.if":
            arms = [block.ops[-1].operands[op.results.index(value)] for block in op.blocks]
            return Operation(type_, "?:", tuple(map(self._value, [*op.operands, *arms])))
        return _operation(op, type_, [self._value(operand) for operand in op.operands])


def _operation(op: Op, type_: str, operands: list[Expression]) -> Expression:
    name = op.name.partition(".")[2]
    if op.operands and op.operands[0].type == "i1" and name not in _ON_TRUTH_VALUES:
        raise op.error(f"{op.name} on i1 is not supported")
    if name in _UNSIGNED or (name == "cmpi" and op.properties["predicate"] >= 6):
        operands = [_as(_unsigned(operand.type), operand) for operand in operands]
    match name, operands:
        case "trunci", [operand] if op.results[0].type == "i1":
            return _as("int", _binary("&", operand, Literal(operand.type, 1)))
        case "fptoui", [operand]:
            return _as(type_, Cast(_unsigned(type_), operand))
        case _, [operand] if name in _CASTS:
            return _as(type_, operand)
        case _, [left, right] if op.name in _OPERATORS:
            return _as(type_, _binary(_OPERATORS[op.name], left, right))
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
            return _as(type_, Operation(left.type, "?:", (test, left, right)))
        case "minimumf" | "maximumf", [left, right]:
            extreme = Call(type_, f"f{name[:3]}{_SUFFIXES[type_]}", (left, right))
            not_a_number = Operation(type_, "+", (left, right))
            return Operation(type_, "?:", (_float_test(14, left, right), not_a_number, extreme))
        case "absi", [operand]:
            return _as(type_, Call("long", "labs", (_as("long", operand),)))
        case "rsqrt", _:
            root = Call(type_, f"sqrt{_SUFFIXES[type_]}", tuple(operands))
            return Operation(type_, "/", (Literal(type_, 1.0), root))
        case "call", _:
            return Call(type_, op.properties["callee"], tuple(operands))
    if op.name in _FUNCTIONS:
        return Call(type_, _FUNCTIONS[op.name] + _SUFFIXES[type_], tuple(operands))
    raise op.error(f"{op.name} is not supported in a statement")


_ON_TRUTH_VALUES = ("select", "andi", "ori", "xori", "extui", "uitofp", "index_castui")


def _as(type_: str, node: Expression) -> Expression:
    if isinstance(node, Index) and type_ == "int":
        return Index(type_, node.row)
    return node if node.type == type_ else Cast(type_, node)


def _unsigned(type_: str) -> str:
    return f"unsigned {type_.removeprefix('signed ')}"


def _binary(operator: str, left: Expression, right: Expression) -> Expression:
    type_ = c_types.promoted(left.type)
    return Operation(type_, operator, (_as(type_, left), _as(type_, right)))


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
