"""The expressions of a kernel, as typed values."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise

from recover.frontends.c.operators import membership
from recover.frontends.pydsl import arithmetic, conditions, numbers
from recover.frontends.pydsl.arithmetic import SIGNS, Value, alike, converted
from recover.frontends.pydsl.frame import Frame, Scope
from recover.frontends.pydsl.library import BOOL, INDEX, ScalarType
from recover.frontends.pydsl.numbers import Number
from recover.frontends.pydsl.syntax import arguments_of, spelled
from recover.frontends.pydsl.variables import Buffer, Evaluation
from recover.poly.row import Row
from recover.poly.scop.body import Load
from recover.support.errors import InputError

_FUNCTIONS: dict[str, tuple[Callable[..., Value], tuple[str, ...]]] = {
    **{
        f"pydsl.math.{name}": (partial(arithmetic.math, name), ("operand",))
        for name in ("abs", "exp", "sqrt")
    },
    "pydsl.math.pow": (partial(arithmetic.math, "pow"), ("operand", "exponent")),
    "pydsl.arith.min": (partial(arithmetic.extreme, "min"), ("a", "b")),
    "pydsl.arith.max": (partial(arithmetic.extreme, "max"), ("a", "b")),
}


class Evaluator:
    """Evaluates within one scope, and notes the `arrays` it loads and the `sources` it uses."""

    def __init__(self, frame: Frame, scope: Scope) -> None:
        self._frame, self._scope, self._names = frame, scope, frame.names
        self.arrays: set[str] = set()
        self.sources: set[Evaluation] = set()
        self._is_signed = False

    def meaning(self, node: ast.expr) -> Value | Number | Buffer:
        with self._names.source.at(node):
            if isinstance(found := self._meaning(node), Value):
                self._frame.measure(found.expression)
            return found

    def scalar(self, node: ast.expr) -> Value | Number:
        if isinstance(found := self.meaning(node), Buffer):
            cause = f"{spelled(node)} is a whole memref; work on its elements in a loop"
            raise self._names.source.error(cause, node)
        return found

    def rows(self, node: ast.expr, extreme: str = "") -> list[Row]:
        """The results of an affine map. A bound may list them in `extreme`, `min` or `max`."""
        listing = ("pydsl.affine.affine_map", f"builtins.{extreme}")
        match node:
            case ast.Tuple(items) | ast.List(items):
                return [self._row(item) for item in items]
            case ast.Call(function, items, []) if self._frame.origin(function) in listing:
                return [self._row(item) for item in items]
        return [self._row(node)]

    def element(self, node: ast.Subscript) -> Value:
        if not isinstance(buffer := self.meaning(node.value), Buffer):
            raise InputError(f"{spelled(node.value)} is not a memref")
        array, subscripts = buffer.array, self.rows(node.slice)
        if len(subscripts) != len(array.extents):
            cause = f"{array.name} has rank {len(array.extents)}, and views are not read"
            raise InputError(f"{cause}; give one subscript for each dimension")
        return Value(buffer.element, Load(buffer.element.c_type, array.name, tuple(subscripts)))

    def _row(self, node: ast.expr) -> Row:
        value = self.scalar(node)
        with self._names.source.at(node):
            if (
                row := (value if isinstance(value, Value) else converted(value, INDEX)).row
            ) is None:
                raise InputError(
                    f"{spelled(node)} is not affine; write it as a sum of multiples of the loops'"
                    " indices and the Index arguments"
                )
        return row

    def _meaning(self, node: ast.expr) -> Value | Number | Buffer:
        match node:
            case ast.Name(name) if name in self._frame.variables.names:
                held = self._frame.variables[name]
                self.sources |= held.sources
                return held.meaning
            case ast.Subscript():
                element = self.element(node)
                assert isinstance(element.expression, Load)
                self.arrays.add(element.expression.array)
                return element
            case ast.UnaryOp(op, inner):
                if isinstance(operand := self.scalar(inner), Value):
                    return arithmetic.unary(SIGNS[type(op)], operand)
                return numbers.folded(op, operand)
            case ast.BinOp(left, op, right):
                return _binary(op, self.scalar(left), self.scalar(right))
            case ast.BoolOp(op, operands):
                return reduce(partial(self._joined, op), map(self.scalar, operands))
            case ast.Compare(first, ops, others):
                pairs = pairwise(map(self.scalar, (first, *others)))
                tests = (self._compared(op, *pair) for op, pair in zip(ops, pairs, strict=True))
                return reduce(partial(self._joined, ast.And()), tests)
            case ast.IfExp():
                return self._selected(node)
            case ast.Call():
                return self._called(node)
            case ast.Slice():
                raise InputError("slices are not read; loop over the elements")
            case ast.Attribute(ast.Name(name)) if name in self._frame.variables.names:
                raise InputError(f"{spelled(node)} is not read; pass sizes as Index arguments")
            case ast.Constant() | ast.Name() | ast.Attribute() if isinstance(
                number := self._names.value(node), Number
            ):
                return number
        raise InputError(f"{spelled(node)} is not read; use numbers, elements and arithmetic")

    def _joined(self, op: ast.AST, left: Value | Number, right: Value | Number) -> Value | Number:
        """One link of a chain, which can be deep though its syntax is flat."""
        if isinstance(result := _binary(op, left, right), Value):
            self._frame.measure(result.expression)
        return result

    def _compared(
        self, op: ast.cmpop, one: Value | Number, other: Value | Number
    ) -> Value | Number:
        if not isinstance(one, Value) and not isinstance(other, Value):
            return numbers.folded(op, one, other)
        sign, (left, right) = SIGNS[type(op)], alike(one, other)
        test, scope = arithmetic.comparison(sign, left, right), self._scope
        if left.row is None or right.row is None:
            return test
        if self._is_signed:
            return replace(test, where=conditions.signed(sign, left.row, right.row))
        around = len(scope.iterators), scope.domain, self._frame.parameters
        return replace(test, where=conditions.unsigned(sign, left.row, right.row, *around))

    def test(self, node: ast.expr) -> Value | Number:
        if isinstance(test := self.scalar(node), Value) and test.type != BOOL:
            cause = f"{spelled(node)} is {test.type.name} and no condition; compare it with 0"
            raise self._names.source.error(cause, node)
        return test

    def _selected(self, node: ast.IfExp) -> Value | Number:
        if not isinstance(test := self.test(node.test), Value):
            return self.scalar(node.body if test else node.orelse)
        match self.scalar(node.body), self.scalar(node.orelse):
            case Value() as left, Value() as right if left.type == right.type:
                return arithmetic.selected(test, left, right)
        raise InputError("both arms need one type; convert them, as in F32(0)")

    def _called(self, call: ast.Call) -> Value | Number:
        origin = self._frame.origin(call.func)
        if origin in _FUNCTIONS:
            function, names = _FUNCTIONS[origin]
            operands = self._operands(call, names)
            return function(*alike(operands[0], operands[-1])[: len(names)])
        match origin:
            case "pydsl.affine.dimension" | "pydsl.affine.symbol":
                return self._operands(call, ["arg"])[0]
            case "pydsl.affine.integer_set":
                return self._integer_set(arguments_of(call, ["condition"])["condition"])
            case "pydsl.arith.trunc":
                given = arguments_of(call, ("a", "truncated_type"))
                value, _ = alike(self.scalar(given["a"]), 0)
                return arithmetic.truncated(value, self._names.scalar_type(given["truncated_type"]))
            case "builtins.min" | "builtins.max":
                raise InputError(
                    "Python's max is read only as a whole lower bound, and min as a whole upper"
                    " bound; on values, use those of pydsl.arith"
                )
        if isinstance(type_ := self._frame.callee(call.func), ScalarType):
            return converted(self._operands(call, ["rep"])[0], type_)
        raise InputError(f"calls of {spelled(call.func)} are not read; write out what it computes")

    def _operands(self, call: ast.Call, names: Sequence[str]) -> list[Value | Number]:
        given = arguments_of(call, names)
        return [self.scalar(given[name]) for name in names]

    def _integer_set(self, condition: ast.expr) -> Value:
        self._is_signed = True
        test = self.test(condition)
        self._is_signed = False
        if not isinstance(test, Value) or test.where is None:
            raise InputError("integer_set takes comparisons of affine indices")
        return Value(BOOL, membership(test.where), where=test.where)


def _binary(op: ast.AST, left: Value | Number, right: Value | Number) -> Value | Number:
    if isinstance(left, Value) or isinstance(right, Value):
        return arithmetic.binary(SIGNS[type(op)], *alike(left, right))
    return numbers.folded(op, left, right)
