"""Lowering of a kernel's expressions. Each value gets a temporary, as it does in PyDSL's MLIR."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise

from recover.frontends.pydsl import arithmetic, numbers
from recover.frontends.pydsl.arithmetic import SIGNS, Value, alike, converted
from recover.frontends.pydsl.kernels import Function
from recover.frontends.pydsl.library import BOOL, INDEX, ScalarType
from recover.frontends.pydsl.numbers import Number
from recover.frontends.pydsl.syntax import arguments_of, spelled
from recover.frontends.pydsl.tags import Op
from recover.frontends.pydsl.variables import Buffer, Meaning, Variables
from recover.ir import build
from recover.ir.nodes import Assign, Const, Licence, Place, Scalar, Stmt, Storage, Type, Var
from recover.support import limits
from recover.support.errors import InputError, LimitError
from recover.support.names import identifiers

_FUNCTIONS: dict[str, tuple[Callable[..., Value], tuple[str, ...]]] = {
    **{
        f"pydsl.math.{name}": (partial(arithmetic.math, name), ("operand",))
        for name in ("abs", "exp", "sqrt")
    },
    "pydsl.math.pow": (partial(arithmetic.math, "pow"), ("operand", "exponent")),
    "pydsl.arith.min": (partial(arithmetic.extreme, "min"), ("a", "b")),
    "pydsl.arith.max": (partial(arithmetic.extreme, "max"), ("a", "b")),
}
_NATURAL = "no Index argument is 2**63 or more"


class Evaluator:
    """Appends to `body`. Each statement's `tag` is the `op` that it comes from."""

    def __init__(self, function: Function) -> None:
        self.names = function.names.within_kernel(function.node)
        self.source, self.variables = self.names.source, Variables()
        self.op = Op(self.source.span(function.node), {})
        self.body: list[Stmt] = []
        self.licences: dict[str, Licence] = {}
        self._is_signed = False

    def emit(self, statement: Stmt) -> None:
        self.body.append(replace(statement, span=self.op.span, tag=self.op))

    def variable(self, name: str, type_: Type, storage: Storage = Storage.TEMPORARY) -> Var:
        return Var(identifiers([name])[name], type_, storage, span=self.op.span)

    def computed(self, value: Value, name: str = "value") -> Value:
        """The value as it is now, in a temporary."""
        if isinstance(value.expression, Const):
            return value
        temporary = self.variable(name, value.expression.type)
        self.emit(Assign(temporary, value.expression))
        return value._replace(expression=build.read(temporary))

    def meaning(self, node: ast.expr) -> Meaning:
        with self.source.at(node):
            if not isinstance(found := self._meaning(node), Value) or isinstance(node, ast.Name):
                return found
            placed = replace(found.expression, span=self.source.span(node))
            return self.computed(found._replace(expression=placed))

    def scalar(self, node: ast.expr) -> Value | Number:
        if isinstance(found := self.meaning(node), Buffer):
            cause = f"{spelled(node)} is a whole memref; work on its elements in a loop"
            raise self.source.error(cause, node)
        return found

    def indices(self, node: ast.expr, extreme: str = "") -> list[Value]:
        """The results of an affine map. A bound may list them in `extreme`, `min` or `max`."""
        listing = ("pydsl.affine.affine_map", f"builtins.{extreme}")
        match node:
            case ast.Tuple(items) | ast.List(items):
                return [self._index(item) for item in items]
            case ast.Call(function, items, []) if self.names.origin(function) in listing:
                return [self._index(item) for item in items]
        return [self._index(node)]

    def _index(self, node: ast.expr) -> Value:
        value = self.scalar(node)
        with self.source.at(node):
            index = converted(value, INDEX)
        return index._replace(expression=build.cast(index.expression, Scalar.LONG))

    def element(self, node: ast.Subscript) -> tuple[Place, ScalarType]:
        if not isinstance(buffer := self.meaning(node.value), Buffer):
            raise InputError(f"{spelled(node.value)} is not a memref")
        view, subscripts = buffer.view, self.indices(node.slice)
        if len(subscripts) != len(view.extents):
            cause = f"{view.root.name} has rank {len(view.extents)}, and views are not read"
            raise InputError(f"{cause}; give one subscript for each dimension")
        return view.element([each.expression for each in subscripts]), buffer.element

    def _meaning(self, node: ast.expr) -> Meaning:
        match node:
            case ast.Name(name) if name in self.names.hidden:
                held = self.variables[name]
                self.op.sources.append(held.source)
                return held.meaning
            case ast.Subscript():
                place, type_ = self.element(node)
                return Value(type_, build.read(place))
            case ast.UnaryOp(op, inner):
                if isinstance(operand := self.scalar(inner), Value):
                    return arithmetic.unary(SIGNS[type(op)], operand)
                return numbers.folded(op, operand)
            case ast.BinOp(left, op, right):
                return _binary(op, self.scalar(left), self.scalar(right))
            case ast.BoolOp(op, operands):
                return reduce(partial(_binary, op), self._chain(operands))
            case ast.Compare(first, ops, others):
                pairs = pairwise(self._chain([first, *others]))
                tests = (self._compared(op, *pair) for op, pair in zip(ops, pairs, strict=True))
                return reduce(partial(_binary, ast.And()), tests)
            case ast.IfExp():
                return self._selected(node)
            case ast.Call():
                return self._called(node)
            case ast.Slice():
                raise InputError("slices are not read; loop over the elements")
            case ast.Attribute(ast.Name(name)) if name in self.names.hidden:
                raise InputError(f"{spelled(node)} is not read; pass sizes as Index arguments")
            case ast.Constant() | ast.Name() | ast.Attribute() if isinstance(
                number := self.names.value(node), Number
            ):
                return number
        raise InputError(f"{spelled(node)} is not read; use numbers, elements and arithmetic")

    def _chain(self, operands: Sequence[ast.expr]) -> list[Value | Number]:
        """The operands of a chain, which is deep though its syntax is flat."""
        if len(operands) > limits.TREE_DEPTH:
            raise LimitError(f"this chain is longer than the limit, {limits.TREE_DEPTH}")
        return [self.scalar(operand) for operand in operands]

    def _compared(
        self, op: ast.cmpop, one: Value | Number, other: Value | Number
    ) -> Value | Number:
        if not isinstance(one, Value) and not isinstance(other, Value):
            return numbers.folded(op, one, other)
        sign, (left, right) = SIGNS[type(op)], alike(one, other)
        if self._is_signed and not (left.is_size and right.is_size):
            raise InputError("integer_set takes comparisons of affine indices")
        if left.is_size and right.is_size and not self._is_signed and sign[0] in "<>":
            self.licences.setdefault(_NATURAL, Licence(_NATURAL, self.op.span))
        return arithmetic.comparison(sign, left, right, self._is_signed)

    def test(self, node: ast.expr) -> Value | Number:
        if isinstance(test := self.scalar(node), Value) and test.type != BOOL:
            cause = f"{spelled(node)} is {test.type.name} and no condition; compare it with 0"
            raise self.source.error(cause, node)
        return test

    def _selected(self, node: ast.IfExp) -> Value | Number:
        if not isinstance(test := self.test(node.test), Value):
            return self.scalar(node.body if test else node.orelse)
        match self.scalar(node.body), self.scalar(node.orelse):
            case Value() as left, Value() as right if left.type == right.type:
                return arithmetic.selected(test, left, right)
        raise InputError("both arms need one type; convert them, as in F32(0)")

    def _called(self, call: ast.Call) -> Value | Number:
        origin = self.names.origin(call.func)
        if origin in _FUNCTIONS:
            function, names = _FUNCTIONS[origin]
            operands = self._operands(call, names)
            return function(*alike(operands[0], operands[-1])[: len(names)])
        match origin:
            case "pydsl.affine.dimension" | "pydsl.affine.symbol":
                return self._operands(call, ["arg"])[0]
            case "pydsl.affine.integer_set":
                was_signed, self._is_signed = self._is_signed, True
                test = self.test(arguments_of(call, ["condition"])["condition"])
                self._is_signed = was_signed
                return test
            case "pydsl.arith.trunc":
                given = arguments_of(call, ("a", "truncated_type"))
                value, _ = alike(self.scalar(given["a"]), 0)
                return arithmetic.truncated(value, self.names.scalar_type(given["truncated_type"]))
            case "builtins.min" | "builtins.max":
                raise InputError(
                    "Python's max is read only as a whole lower bound, and min as a whole upper"
                    " bound; on values, use those of pydsl.arith"
                )
        if isinstance(type_ := self.names.value(call.func), ScalarType):
            return converted(self._operands(call, ["rep"])[0], type_)
        raise InputError(f"calls of {spelled(call.func)} are not read; write out what it computes")

    def _operands(self, call: ast.Call, names: Sequence[str]) -> list[Value | Number]:
        given = arguments_of(call, names)
        return [self.scalar(given[name]) for name in names]


def _binary(op: ast.AST, left: Value | Number, right: Value | Number) -> Value | Number:
    if isinstance(left, Value) or isinstance(right, Value):
        return arithmetic.binary(SIGNS[type(op)], *alike(left, right))
    return numbers.folded(op, left, right)
