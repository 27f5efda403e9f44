"""A reduction over an array section, as updates in place that a lock keeps apart.

    #pragma omp parallel for reduction(+ : a[:n])
    for (…) a[j] += e;        ->        for (…) { assert(0 <= j && j < n); lock { a[j] += e; } }

That is the same but for the grouping of the terms, if the loop only updates what is in the section.
"""

from collections.abc import Iterator
from dataclasses import replace

from recover.frontends.c.builder import attributes
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.directives import Directive, Map
from recover.frontends.c.openmp.loops import written
from recover.ir import build, nodes as ir, ranges, walk
from recover.ir.nodes import Assign, Body, Expr, Op, Place, Read, Stmt, Var
from recover.poly.scop import c_types
from recover.poly.scop.variables import SECTION_LOCK

_OPERATORS = {"+": ("+", "-"), "*": ("*",), "&": ("&",), "|": ("|",), "^": ("^",)}


def with_locks(cx: Context, directive: Directive, body: Body) -> Body:
    """The loop under a directive, with each of its sections seen to."""
    for given in directive.reduced_sections:
        is_loop = directive.constructs[-1] in ("for", "simd", "loop")
        if not (is_loop and directive.waits) or "target" in directive.constructs:
            raise UnreadError(f"{given.text} is read only in the reduction of a loop that waits")
        match body:
            case (ir.Block() as block,):
                body = (_Section(cx, directive, given, block).lowered(),)
            case _:
                raise UnreadError("it is not on a 'for' loop")
    return body


class _Section:
    def __init__(self, cx: Context, directive: Directive, given: Map, loop: ir.Block) -> None:
        self._cx, self._span, self._given, self._loop = cx, directive.span, given, loop
        self._var, self._data = given.var, _data(loop)
        (self._first, count), *inner = given.section
        rows = walk.extents(self._var.type)
        if count is None and isinstance(self._var.type, ir.Array) and rows:
            count = build.binary(rows[0], "-", self._first)
        if count is None or given.kind not in _OPERATORS:
            raise UnreadError(f"this reduction of {given.text} is not read")
        self._count, self._is_checked = count, not (inner or _is_unread(count, set()))
        ends = {*walk.variables(self._first), *walk.variables(count)}
        if changed := ends & written((loop,)):
            name = min(var.name for var in changed)
            raise UnreadError(f"its loop may change {name}, which gives the section {given.text}")

    def lowered(self) -> ir.Block:
        body, var, span = tuple(map(self._statement, self._loop.body)), self._var, self._span
        head: list[Stmt] = []
        if (evaluate(self._count) or 0) < 1:
            self._cx.allow(f"the section {self._given.text} is not empty, as OpenMP needs", span)
        if not self._is_checked:
            text = f"the section {self._given.text} lies within {var.name}"
            self._cx.allow(f"{text}, and holds all that its loop updates", span)
        else:  # In the end, each thread adds all of its copy to the section.
            last = build.binary(build.binary(self._first, "+", self._count), "-", build.ONE)
            loads = (
                ir.Evaluate(build.read(self._element(k)), span=span) for k in (self._first, last)
            )
            head.append(ir.If(build.binary(self._count, ">", build.ZERO), tuple(loads), span=span))
        return replace(self._loop, body=(*head, *body))

    def _element(self, index: Expr) -> Place:
        if isinstance(self._var.type, ir.Array):
            return ir.Element(self._var, index)
        return build.deref(build.offset(build.read(self._var), index))

    def _statement(self, node: Stmt) -> Stmt:
        own = walk.with_bodies(node, lambda _: ())
        if self._var not in walk.variables(own):
            new = walk.with_bodies(node, lambda inner: tuple(map(self._statement, inner)))
            if isinstance(new, ir.Written) and self._var in walk.variables(new):
                return ir.Block(new.body, span=new.span)
            return new
        subscripts = _subscripts(node.place, self._var) if isinstance(node, Assign) else None
        if not (isinstance(node, Assign) and subscripts and self._is_update(node, subscripts)):
            raise UnreadError(f"{self._given.text} is in a reduction, but is not just updated")
        if not build.is_integer(node.value.type):
            attributes.allow_regrouping(
                self._cx, f"the reduction of {self._given.text}", self._span
            )
        self._is_checked &= len(subscripts) == 1
        locked = ir.Locked(SECTION_LOCK, (node,), span=node.span)
        return ir.Block((*self._assertions(subscripts), locked), span=node.span)

    def _is_update(self, node: Assign, subscripts: list[Expr]) -> bool:
        value, element = _uncast(node.value), build.read(node.place)
        if not (isinstance(value, Op) and value.operator in _OPERATORS[self._given.kind]):
            return False
        if build.is_integer(value.type) != build.is_integer(element.type) or not value.operands[1:]:
            return False
        left, right = value.operands
        if _uncast(right) == element and value.operator != "-":
            left, right = right, left
        is_apart = all(self._var not in walk.variables(each) for each in (right, *subscripts))
        if not isinstance(element.type, ir.Scalar) or element.type == ir.Scalar.BOOL:
            return False
        is_wide = c_types.size_of(str(left.type)) >= c_types.size_of(element.type)
        return is_wide and is_apart and _uncast(left) == element

    def _assertions(self, subscripts: list[Expr]) -> Iterator[ir.Assume]:
        fault = f"updates {self._var.name} outside the section {self._given.text} of its reduction"
        axes = (self._first, self._count), *self._given.section[1:]
        for k, (index, (first, count)) in enumerate(zip(subscripts, axes, strict=False)):
            end = count and build.binary(first, "+", count)
            low, high = ranges.bounds(index)
            start, stop = evaluate(first), evaluate(end) if end else None
            is_above = start is not None and (start <= low or (start == 0 and end is None))
            if is_above and (end is None or (stop is not None and high < stop)):
                continue
            if self._may_assume(index, count) and (k or not self._leaves_out(start, stop)):
                self._is_checked = False
                continue
            test = build.binary(_long(first), "<=", _long(index))
            if end:
                test = build.binary(test, "&&", build.binary(_long(index), "<", _long(end)))
            yield ir.Assume(test, fault=fault, span=self._span)

    def _may_assume(self, index: Expr, count: Expr | None) -> bool:
        """Whether the subscript is beyond isl, and does not itself suggest a larger section."""
        if not _is_data(index, self._data):
            if count is None or not _has_product(index):
                return False
            is_foreign = not {*walk.variables(count)} <= {*walk.variables(self._loop)}
            return is_foreign or _is_unread(count, set())
        own, length = _uncast(index), evaluate(count) if count else None
        if not (length and isinstance(own, Op) and own.operator in ("&", "%")):
            return True
        return (evaluate(own.operands[1]) or 0) - (own.operator == "%") < length

    def _leaves_out(self, first: int | None, stop: int | None) -> bool:
        """Whether the declaration gives the array elements that the section is seen to lack."""
        is_array = isinstance(self._var.type, ir.Array)
        length = next(iter(walk.extents(self._var.type)), None) if is_array else self._var.length
        if length is None:
            return False
        size = evaluate(length)
        return bool(first) or (stop is not None and size is not None and stop < size)


def _uncast(value: Expr) -> Expr:
    """Less the one conversion that a compound assignment makes."""
    if isinstance(value, ir.Cast) and value.type != ir.Scalar.BOOL:
        old, new = value.operand.type, value.type
        is_alike = isinstance(old, ir.Scalar) and build.is_integer(old) == build.is_integer(new)
        return value.operand if is_alike else value
    return value


def _subscripts(place: Place, var: Var) -> list[Expr] | None:
    match place:
        case ir.Element() if (outer := _subscripts(place.array, var)) is not None:
            return [*outer, place.index]
        case ir.Deref(Op(operator="+", operands=(Read(place=own), index))) if own is var:
            return [index]
        case ir.Deref(Read(place=own)) if own is var:
            return [build.ZERO]
    return [] if place is var else None


def _long(value: Expr) -> Expr:
    return build.cast(value, ir.Scalar.LONG)


def _is_unread(index: Expr, data: set[Var]) -> bool:
    """Whether it is beyond isl."""
    return _is_data(index, data) or _has_product(index)


def _is_data(index: Expr, data: set[Var]) -> bool:
    return any(
        (isinstance(part, Read) and (not isinstance(part.place, Var) or part.place in data))
        or not build.is_integer(part.type)
        for part in walk.subexpressions(index)
    )


def _has_product(index: Expr) -> bool:
    parts = (part for part in walk.subexpressions(index) if isinstance(part, Op))
    return any(part.operator == "*" and all(map(walk.variables, part.operands)) for part in parts)


def _data(loop: Stmt) -> set[Var]:
    """The variables that the loop sets to such values."""
    nodes = [*walk.statements((loop,))]
    found = {node.result for node in nodes if isinstance(node, ir.Call) and node.result}
    while True:
        settings = (node for node in nodes if isinstance(node, Assign))
        new = {walk.root(node.place) for node in settings if _is_unread(node.value, found)}
        if not (more := {var for var in new if var} - found):
            return found
        found |= more
