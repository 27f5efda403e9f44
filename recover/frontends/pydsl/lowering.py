"""Lowering of PyDSL's kernels to the IR. A `transform_seq` is no part of them."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from recover.frontends.memrefs import View, array_type, index, passed
from recover.frontends.pydsl.arithmetic import Value, converted
from recover.frontends.pydsl.expressions import Evaluator
from recover.frontends.pydsl.kernels import Function as Definition, kernels_in
from recover.frontends.pydsl.library import ARANGE, INDEX, TRANSFORM, MemRefType, ScalarType
from recover.frontends.pydsl.syntax import arguments_of, spelled
from recover.frontends.pydsl.tags import Op, Tags, recursive_tags, tagged, tags_of
from recover.frontends.pydsl.variables import Bindings, Buffer, Held, Meaning
from recover.ir import build
from recover.ir.nodes import (
    Assign,
    Declare,
    Expr,
    For,
    Free,
    Function,
    If,
    Module,
    Opaque,
    Place,
    Pointer,
    Region,
    Return,
    Scalar,
    Stmt,
    Storage,
    Var,
    Written,
)
from recover.poly.scop.options import ReadOptions
from recover.poly.size import TOO_MANY_VARIABLES
from recover.support import limits
from recover.support.errors import InputError, LimitError, Text

_ALLOCATORS = ("pydsl.memref.alloca", "pydsl.memref.alloc")


def lower(text: Text, options: ReadOptions) -> Module:
    functions: dict[str, Function] = {}
    for kernel in kernels_in(text, options):
        node, source = kernel.function.node, kernel.function.names.source
        if node.name in functions:
            raise source.error(f"a second kernel is called {node.name}; rename one", node)
        functions[node.name] = lower_kernel(kernel.function)
    return Module("pydsl", text, functions, tuple(functions))


def lower_kernel(definition: Definition) -> Function:
    """Its region is all but the returning of memrefs, and has the function's own tags."""
    out, node = _Lowerer(definition), definition.node
    given, extents = node.args, list[Var]()
    for rest in filter(None, (given.vararg, given.kwarg)):
        raise out.source.error("a kernel's arguments are listed one by one", rest)
    arguments = [
        out.receive(a, extents) for a in (*given.posonlyargs, *given.args, *given.kwonlyargs)
    ]
    with out.nested() as body:
        out.block(node.body, {})
    tags: dict[str, bool | int | str] = {}
    for setter in definition.decorators(TRANSFORM):
        with out.source.at(setter):
            tags |= tags_of(setter, definition.names)
    region = Region(tuple(body), span=out.op.span, tag=Op(out.op.span, tags))
    return Function(
        node.name,
        (*arguments, *extents),
        tuple(out.results),
        (region, *out.returned, Return()),
        licences=tuple(out.licences.values()),
        sizes=tuple(out.sizes),
        span=out.op.span,
        tag=definition,
    )


class _Lowerer(Evaluator):
    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self._function, self._outside = definition.node, definition.names
        self.sizes: list[Var] = []
        self.results: list[Var] = []
        self.returned: list[Stmt] = []

    @contextmanager
    def nested(self) -> Iterator[list[Stmt]]:
        """Gather the statements apart."""
        outer, self.body = self.body, []
        yield self.body
        self.body = outer

    def receive(self, argument: ast.arg, extents: list[Var]) -> Var:
        """The variable for an argument. Those for a memref's dynamic extents join `extents`."""
        with self.source.at(argument):
            if argument.annotation is None:
                raise InputError(f"{argument.arg} needs a type, as in `{argument.arg}: Index`")
            type_ = self._outside.type(argument.annotation)
            if len(self.variables.bindings) == limits.VARIABLES:
                raise LimitError(TOO_MANY_VARIABLES)
        own = self.variable(argument.arg, Scalar.LONG, Storage.ARGUMENT)
        meaning: Meaning
        if isinstance(type_, MemRefType):
            sizes = {
                k: Var(f"{own.name}_{k}", Scalar.LONG, Storage.ARGUMENT, is_extent=True)
                for k, n in enumerate(type_.shape)
                if n is None
            }
            shape = [
                build.read(sizes[k]) if n is None else index(n) for k, n in enumerate(type_.shape)
            ]
            meaning = Buffer(passed(own, type_.element.c_type, shape), type_.element)
            own = meaning.view.root
            extents += sizes.values()
        elif type_ == INDEX:
            meaning = Value(INDEX, build.read(own), is_natural=True)
            self.sizes.append(own)
        else:
            own.type = type_.c_type
            meaning = Value(type_, build.read(own))
        self.variables[argument.arg] = Held(meaning, self.op)
        return own

    def block(self, body: Sequence[ast.stmt], around: Tags) -> None:
        """`around` are the tags that `recursively` gives to all that is within."""
        outer = self.op
        for node, own, deep in tagged(body, self.names):
            self.op = Op(self.source.span(node), {**around, **deep, **own})
            with self.source.at(node):
                self._statement(node, {**around, **deep})
        self.op = outer

    def _statement(self, node: ast.stmt, around: Tags) -> None:
        match node:
            case ast.For(ast.Name(name), ast.Call(function) as call, body, []) if (
                self.names.origin(function) == ARANGE.name
            ):
                self._for(name, call, body, around)
            case ast.For() | ast.While():
                cause = f"{spelled(node)} is not read; loop with `for i in arange(…)`"
                raise InputError(f"{cause}, where arange is {ARANGE.name}")
            case ast.If():
                self._if(node, around)
            case ast.With([ast.withitem(call, None)], body) if deep := recursive_tags(
                call, self.names
            ):
                self.block(body, {**around, **deep})
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                meanings = [*map(self._value, values, targets)]
                for target, meaning in zip(targets, meanings, strict=True):
                    self._assign(target, meaning)
            case ast.Assign(targets, value):
                meaning = self._value(value, targets[0])
                for target in targets:
                    self._assign(target, meaning)
            case ast.AnnAssign(target, annotation, ast.expr() as value):
                if not isinstance(meaning := self._value(value, target), Buffer):
                    meaning = converted(meaning, self.names.scalar_type(annotation))
                self._assign(target, meaning)
            case ast.AugAssign(target, op, value):
                update = ast.copy_location(ast.BinOp(target, op, value), node)
                self._assign(target, self.meaning(update))
            case ast.Return() if node is self._function.body[-1]:
                for value, type_ in _results(node, self._function.returns):
                    self._return(self._value(value, value), type_)
            case ast.Expr(ast.Call(function, [buffer], [])) if (
                self.names.origin(function) == "pydsl.memref.dealloc"
            ):
                self._free(self.meaning(buffer))
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                raise InputError(
                    f"{spelled(node)} is not read; a kernel has arange loops, `if`, assignments"
                    " and a last `return`"
                )

    def _for(self, name: str, call: ast.Call, body: Sequence[ast.stmt], around: Tags) -> None:
        if self.variables.depth == limits.LOOP_DEPTH:
            raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
        if call.keywords or not 1 <= len(call.args) <= 3:
            raise InputError("arange takes a stop, or a start, a stop and optionally a step")
        starts = self.indices(call.args[0], "max") if call.args[1:] else [converted(0, INDEX)]
        stops = self.indices(call.args[:2][-1], "min")
        step = self.scalar(call.args[2]) if call.args[2:] else 1
        if not isinstance(step, int) or step < 1:
            raise InputError("the step of arange is a positive number; to go down, use n - 1 - i")
        if not starts or not stops:
            raise InputError("a bound of this loop is empty")
        counter = self.variable(name, Scalar.LONG, Storage.AUTOMATIC)
        value = Value(INDEX, build.read(counter), any(start.is_natural for start in starts))
        with self.variables.in_loop(), self.nested() as inner:
            self.variables[name] = Held(value, Op(self.op.span, {}))
            self.block(body, around)
        first, test = _fold("max", starts), build.binary(value.expression, "<", _fold("min", stops))
        test = replace(test, span=self.source.span(call.args[:2][-1]))
        self.emit(For(counter=counter, first=first, test=test, step=step, body=tuple(inner)))

    def _if(self, node: ast.If, around: Tags) -> None:
        if not isinstance(test := self.test(node.test), Value):
            self.block(node.body if test else node.orelse, around)
            return
        test, arms = self.computed(test, "condition"), list[tuple[list[Stmt], Bindings]]()
        for statements in (node.body, node.orelse):
            with self.variables.in_branch() as bindings, self.nested() as body:
                self.block(statements, around)
            arms.append((body, bindings))
        for name in sorted(arms[0][1].keys() | arms[1][1].keys()):
            self._join(name, [(body, bindings.get(name)) for body, bindings in arms])
        self.emit(If(test.expression, tuple(arms[0][0]), tuple(arms[1][0]), is_whole=False))

    def _join(self, name: str, arms: list[tuple[list[Stmt], Held | str | None]]) -> None:
        """Let both arms of an `if` leave their values of a name in one temporary."""
        match [held for _, held in arms]:
            case [one, other] if one is other:
                pass
            case [Held(Value() as one) as ours, Held(Value() as other) as theirs] if (
                one.type == other.type
            ):
                if any(held is self.variables.bindings.get(name) for held in (ours, theirs)):
                    self.variables.note_read(name)  # That arm hands on the old value.
                type_ = one.expression.type if other.is_size else other.expression.type
                joined = self.variable(name, type_)
                for (body, _), value in zip(arms, (one, other), strict=True):
                    own = build.cast(value.expression, type_)
                    body.append(Assign(joined, own, span=self.op.span, tag=self.op))
                self.op.sources += ours.source, theirs.source
                self.variables[name] = Held(Value(one.type, build.read(joined)), self.op)
            case _:
                cause = "needs a value of one type after both branches of the `if`"
                self.variables.bindings[name] = cause

    def _value(self, node: ast.expr, target: ast.expr) -> Meaning:
        if not isinstance(node, ast.Call) or self.names.origin(node.func) not in _ALLOCATORS:
            return self.meaning(node)
        given = arguments_of(node, ("shape", "dtype"), ("memory_space", "alignment"))
        shape = tuple(extent.expression for extent in self.indices(given["shape"]))
        element = self.names.scalar_type(given["dtype"])
        type_ = array_type(element.c_type, shape)
        own = self.variable(getattr(target, "id", "value"), type_, Storage.AUTOMATIC)
        own.is_on_heap = self.names.origin(node.func) == _ALLOCATORS[1]
        self.emit(Declare(own, type_))
        return Buffer(View(own, shape), element)

    def _free(self, buffer: Meaning) -> None:
        if not isinstance(buffer, Buffer) or not buffer.view.root.is_on_heap:
            raise InputError("dealloc is read only of a buffer that the kernel makes with alloc")
        self.emit(Free(buffer.view.root))

    def _assign(self, target: ast.expr, meaning: Meaning) -> None:
        if isinstance(target, ast.Name):
            named = self.computed(meaning, target.id) if isinstance(meaning, Value) else meaning
            self.variables[target.id] = Held(named, self.op)
        elif isinstance(target, ast.Subscript):
            self._store(*self.element(target), meaning)
        else:
            raise InputError(f"{spelled(target)} cannot be assigned; use a name or an element")

    def _store(self, place: Place, type_: ScalarType, meaning: Meaning) -> None:
        if isinstance(meaning, Buffer):
            raise InputError("this is a whole memref; work on its elements in a loop")
        value = converted(meaning, type_).stored
        self.emit(Written((Assign(place, value, span=self.op.span, tag=self.op),)))

    def _return(self, meaning: Meaning, annotation: ast.expr | None) -> None:
        if isinstance(meaning, Buffer) and isinstance(meaning.view.root.type, Pointer):
            self.results.append(self.variable("result", meaning.view.root.type, Storage.AUTOMATIC))
            self.returned.append(Assign(self.results[-1], meaning.view.pointer, span=self.op.span))
        elif isinstance(meaning, Buffer):
            position, view = len(self.results) + len(self.returned), meaning.view
            cause = f"this returns {view.root.name}; return the same memrefs in both kernels"
            operands = (view.pointer, *view.extents)
            self.returned.append(Opaque(f"result {position}", operands, cause, span=self.op.span))
        elif annotation is None:
            raise InputError("a kernel that returns a value needs its type, as in `-> F32`")
        else:
            type_ = self._outside.scalar_type(annotation)
            self.results.append(self.variable("result", type_.c_type, Storage.AUTOMATIC))
            self._store(self.results[-1], type_, meaning)


def _fold(extreme: str, bounds: Sequence[Value]) -> Expr:
    values = (bound.expression for bound in bounds)
    return reduce(lambda left, right: build.binary(left, extreme, right), values)


def _results(node: ast.Return, types: ast.expr | None) -> list[tuple[ast.expr, ast.expr | None]]:
    """Each returned value with its type."""
    match node.value, types:
        case None | ast.Constant(None), _:
            return []
        case ast.Tuple(values), ast.Subscript(_, ast.Tuple(own)) if len(values) == len(own):
            return list(zip(values, own, strict=True))
    assert node.value
    return [(node.value, types)]
