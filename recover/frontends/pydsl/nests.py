"""A kernel's control flow: where each store happens, for which instances, and with what value."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

from recover.frontends.pydsl import arithmetic, conditions
from recover.frontends.pydsl.arithmetic import Value, converted
from recover.frontends.pydsl.expressions import Evaluator
from recover.frontends.pydsl.frame import Frame, Scope
from recover.frontends.pydsl.kernels import Function
from recover.frontends.pydsl.library import ARANGE, ScalarType
from recover.frontends.pydsl.numbers import Number
from recover.frontends.pydsl.syntax import arguments_of, spelled
from recover.frontends.pydsl.tags import recursive_tags, tagged
from recover.frontends.pydsl.variables import Buffer, Evaluation, Held, Tags
from recover.poly.row import ZERO, Row
from recover.poly.scop.body import Expression, Literal, Load, Operation, Store
from recover.poly.scop.reading import check_statement_count
from recover.support import limits
from recover.support.errors import InputError, LimitError, Span

_ALLOCATORS = ("pydsl.memref.alloca", "pydsl.memref.alloc")


@dataclass(frozen=True, slots=True)
class Site:
    """A store to `array`. `place` counts in textual order."""

    span: Span
    scope: Scope
    place: int
    array: str
    body: Expression
    sources: frozenset[Evaluation]


class Nests:
    """Walks a kernel. The values of the expressions in `kept` are stored in scalars."""

    def __init__(self, function: Function, kept: Collection[Span]) -> None:
        self.frame = Frame(function)
        self.sites: list[Site] = []
        self.tags: dict[int, Tags] = {}
        """Those of each loop and each store, by its place."""
        self._function, self._source, self._kept = function.node, function.names.source, kept
        self._places = count()
        self._block(function.node.body, Scope())

    def _block(self, body: Sequence[ast.stmt], scope: Scope) -> None:
        for node, own, deep in tagged(body, self.frame):
            with self._source.at(node):
                inner = replace(scope, tags={**scope.tags, **deep})
                self._statement(node, inner, {**inner.tags, **own})

    def _statement(self, node: ast.stmt, scope: Scope, tags: Tags) -> None:
        match node:
            case ast.For(ast.Name(name), ast.Call() as call, body, []) if self._is_arange(call):
                self._for(name, call, body, scope, tags)
            case ast.For() | ast.While():
                cause = f"{spelled(node)} is not read; loop with `for i in arange(…)`"
                raise InputError(f"{cause}, where arange is {ARANGE.name}")
            case ast.If():
                self._if(node, scope)
            case ast.With([ast.withitem(call, None)], body) if deep := recursive_tags(
                call, self.frame
            ):
                self._block(body, replace(scope, tags={**scope.tags, **deep}))
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = zip(targets, values, strict=True)
                for target, held in [(t, self._held(v, t, scope, tags)) for t, v in pairs]:
                    self._assign(target, held, scope, tags)
            case ast.Assign(targets, value):
                held = self._held(value, targets[0], scope, tags)
                for target in targets:
                    self._assign(target, held, scope, tags)
            case ast.AnnAssign(target, annotation, ast.expr() as value):
                held = self._held(value, target, scope, tags)
                if not isinstance(held.meaning, Buffer):
                    held = _as(held, self.frame.names.scalar_type(annotation))
                self._assign(target, held, scope, tags)
            case ast.AugAssign(target, op, value):
                update = ast.copy_location(ast.BinOp(target, op, value), node)
                self._assign(target, self._held(update, target, scope, tags), scope, tags)
            case ast.Return() if node is self._function.body[-1]:
                self._return(node, scope)
            case ast.Expr(ast.Call(function)) if (
                self.frame.origin(function) == "pydsl.memref.dealloc"
            ):
                pass
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                raise InputError(
                    f"{spelled(node)} is not read; a kernel has arange loops, `if`, assignments"
                    " and a last `return`"
                )

    def _is_arange(self, call: ast.Call) -> bool:
        return self.frame.origin(call.func) == ARANGE.name

    def _for(
        self, name: str, call: ast.Call, body: Sequence[ast.stmt], scope: Scope, tags: Tags
    ) -> None:
        if (level := len(scope.loops)) == limits.LOOP_DEPTH:
            raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
        if call.keywords or not 1 <= len(call.args) <= 3:
            raise InputError("arange takes a stop, or a start, a stop and optionally a step")
        bounds, own = Evaluator(self.frame, scope), Row.atom(level)
        lowers = bounds.rows(call.args[0], "max") if call.args[1:] else [ZERO]
        uppers = bounds.rows(call.args[:2][-1], "min")
        step = bounds.scalar(call.args[2]) if call.args[2:] else 1
        if not isinstance(step, int) or step < 1:
            raise InputError("the step of arange is a positive number; to go down, use n - 1 - i")
        if not lowers or not uppers:
            raise InputError("a bound of this loop is empty")
        self.tags[place := next(self._places)] = tags
        inner = replace(
            scope,
            iterators=(*scope.iterators, self.frame.fresh(name, scope.iterators)),
            loops=(*scope.loops, place),
            domain=scope.domain & conditions.counted(own, lowers, uppers, step),
        )
        with self.frame.variables.in_loop():
            self.frame.variables[name] = Held(arithmetic.index(own))
            self._block(body, inner)

    def _if(self, node: ast.If, scope: Scope) -> None:
        evaluator = Evaluator(self.frame, scope)
        if not isinstance(value := evaluator.test(node.test), Value):
            self._block(node.body if value else node.orelse, scope)
            return
        test = self._recorded(node.test, value, evaluator, "condition", scope, scope.tags)
        assert isinstance(test.meaning, Value)
        with self.frame.variables.in_branch() as then:
            self._block(node.body, _where(scope, test.meaning, test.sources))
        with self.frame.variables.in_branch() as otherwise:
            if node.orelse:
                opposite = arithmetic.unary("not", test.meaning)
                self._block(node.orelse, _where(scope, opposite, test.sources))
        self.frame.variables.join(test, then, otherwise)

    def _return(self, node: ast.Return, scope: Scope) -> None:
        for value, annotation in _results(node, self._function.returns):
            if not isinstance((held := self._held(value, value, scope, {})).meaning, Buffer):
                if annotation is None:
                    raise InputError("a kernel that returns a value needs its type, as in `-> F32`")
                held = _as(held, type_ := self.frame.names.scalar_type(annotation))
                result = self.frame.allocate("result", type_, (), 0)
                self._store(Load(type_.c_type, result.array.name, ()), held, value, scope, {})
            else:
                result = held.meaning
            self.frame.returned.append(result.array.name)

    def _held(self, node: ast.expr, target: ast.expr, scope: Scope, tags: Tags) -> Held:
        name, evaluator = getattr(target, "id", "value"), Evaluator(self.frame, scope)
        if not isinstance(node, ast.Call) or self.frame.origin(node.func) not in _ALLOCATORS:
            return self._recorded(node, evaluator.meaning(node), evaluator, name, scope, tags)
        given = arguments_of(node, ("shape", "dtype"), ("memory_space", "alignment"))
        shape = evaluator.rows(given["shape"])
        if any(extent.varies for extent in shape):
            raise InputError("the size of this buffer depends on a loop; allocate the largest")
        element = self.frame.names.scalar_type(given["dtype"])
        return Held(self.frame.allocate(name, element, shape, len(scope.loops)))

    def _recorded(
        self,
        node: ast.expr,
        meaning: Value | Number | Buffer,
        evaluator: Evaluator,
        name: str,
        scope: Scope,
        tags: Tags,
    ) -> Held:
        sources, depth = frozenset(evaluator.sources), len(scope.loops)
        if evaluator.arrays or tags:
            arrays = frozenset(evaluator.arrays)
            sources |= {
                Evaluation(self._source.span(node), next(self._places), depth, arrays, tags)
            }
        if not isinstance(meaning, Value) or self._source.span(node) not in self._kept:
            return Held(meaning, sources)
        scalar = self.frame.allocate(name, meaning.type, (), depth).array
        cell = Load(meaning.type.c_type, scalar.name, ())
        self._store(cell, Held(meaning, sources), node, scope, tags)
        return Held(Value(meaning.type, cell))

    def _assign(self, target: ast.expr, held: Held, scope: Scope, tags: Tags) -> None:
        if isinstance(target, ast.Name):
            self.frame.variables[target.id] = held
        elif isinstance(target, ast.Subscript):
            element = Evaluator(self.frame, scope).element(target)
            assert isinstance(element.expression, Load)
            self._store(element.expression, _as(held, element.type), target, scope, tags)
        else:
            raise InputError(f"{spelled(target)} cannot be assigned; use a name or an element")

    def _store(self, element: Load, held: Held, node: ast.expr, scope: Scope, tags: Tags) -> None:
        assert isinstance(held.meaning, Value)
        body: Expression = Store(element.type, element, held.meaning.expression)
        sources = held.sources
        if guard := scope.guard:
            assert isinstance(guard.meaning, Value)
            nothing, sources = Literal("int", 0), sources | guard.sources
            stored = Operation("int", ",", (body, nothing))
            body = Operation("int", "?:", (guard.meaning.expression, stored, nothing))
        self.frame.measure(body)
        self.tags[place := next(self._places)] = tags
        self.sites.append(Site(self._source.span(node), scope, place, element.array, body, sources))
        check_statement_count(len(self.sites), None)


def _results(node: ast.Return, types: ast.expr | None) -> list[tuple[ast.expr, ast.expr | None]]:
    """Each returned value with its type."""
    match node.value, types:
        case None | ast.Constant(None), _:
            return []
        case ast.Tuple(values), ast.Subscript(_, ast.Tuple(own)) if len(values) == len(own):
            return list(zip(values, own, strict=True))
    assert node.value
    return [(node.value, types)]


def _as(held: Held, type_: ScalarType) -> Held:
    if isinstance(held.meaning, Buffer):
        raise InputError("this is a whole memref; work on its elements in a loop")
    return replace(held, meaning=converted(held.meaning, type_))


def _where(scope: Scope, test: Value, sources: frozenset[Evaluation]) -> Scope:
    """An affine test narrows the domain, and any other guards each store."""
    if test.where is not None:
        return replace(scope, domain=scope.domain & test.where)
    if scope.guard:
        assert isinstance(scope.guard.meaning, Value)
        test = arithmetic.binary("and", scope.guard.meaning, test)
        sources |= scope.guard.sources
    return replace(scope, guard=Held(test, sources))
