"""One form for a nest and for the single loop over the product of its bounds.

    for (i = 0; i < m; i++)
      for (j = 0; j < n; j++)        <->        for (k = 0; k < m * n; k++)
        a[i * n + j] = 0;                         a[k] = 0;

Nests are coalesced where that can be done. A loop over a product is then split if other subscripts
step over the rows of its arrays. The two forms agree only if no factor is negative.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple, TypeGuard

from sympy import Integer, Symbol, expand

from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Expr, For, Scalar, Stmt, Var
from recover.poly.scop import c_types

Polynomial = Any
"""One of sympy's expressions."""

_MOST_FACTORS = 5
_ROUNDS = 3


class Reshaped(NamedTuple):
    """The `body` does the same if none of the `factors` is negative, and no index overflows."""

    body: Body
    factors: tuple[Expr, ...]


def reshaped(body: Body) -> Reshaped:
    """For counted loops, after forward substitution."""
    run = _Reshaping(body)
    body = run.coalesced(body)
    for _ in range(_ROUNDS):  # A loop that is split gives rows to further arrays.
        body = run.split(body, run.strides(body))
    implied = {own for own in run.factors if run.factors.keys() - {own} >= {*_factors(own)}}
    return Reshaped(body, tuple(own for own in run.factors if own not in implied))


class _Reshaping:
    def __init__(self, body: Body) -> None:
        self._changing = {*walk.assigned(body)}
        self._symbols: dict[Expr, Polynomial] = {}
        self.factors: dict[Expr, None] = {}

    def coalesced(self, body: Body) -> Body:
        nodes = (walk.with_bodies(node, self.coalesced) for node in body)
        return tuple(self._joined(node) or node for node in nodes)

    def _joined(self, outer: Stmt) -> For | None:
        if not (isinstance(outer, For) and isinstance(inner := _only(outer.body), For)):
            return None
        rows, length = self._bound(outer), self._bound(inner)
        if not (rows and length and _have_same_clauses(outer.concurrency, inner.concurrency)):
            return None
        if not all(walk.variables(bound) for bound in (rows, length)):
            return None
        values = (v for node in walk.statements(inner.body) for v in walk.own_expressions(node))
        if not all(self._is_flat(v, outer.counter, inner.counter, length) for v in values):
            return None
        self.factors |= dict.fromkeys((rows, length))
        body = _with_values(inner.body, {outer.counter: ir.Const(outer.counter.type, 0)})
        test = build.binary(build.read(inner.counter), "<", _product([rows, length]))
        return replace(
            inner, test=test, body=body, concurrency=outer.concurrency or inner.concurrency
        )

    def _is_flat(self, value: Expr, outer: Var, inner: Var, length: Expr) -> bool:
        """Whether the value depends on two counters only by way of `outer * length + inner`."""
        if {outer, inner}.isdisjoint(walk.variables(value)):
            return True
        i, j = (self._polynomial(build.read(var)) for var in (outer, inner))
        own = self._polynomial(value)
        moved = own.xreplace({i: Integer(0), j: i * self._polynomial(length) + j})
        parts = (part for leaf in _leaves(value) for part in walk.operands(leaf))
        return not expand(own - moved) and all(
            self._is_flat(v, outer, inner, length) for v in parts
        )

    def strides(self, body: Body) -> set[tuple[Var, Polynomial]]:
        """Each array with each number of its elements that a counter steps over."""
        counters = {n.counter for n in walk.statements(body) if isinstance(n, For)}
        return {*self._steps(body, counters)}

    def _steps(self, body: Body, counters: set[Var]) -> Iterator[tuple[Var, Polynomial]]:
        for array, index in _subscripts(body):
            for counter in map(build.read, counters.intersection(walk.variables(index))):
                if step := expand(self._polynomial(index).diff(self._polynomial(counter))):
                    yield array, step

    def split(self, body: Body, strides: set[tuple[Var, Polynomial]]) -> Body:
        nodes = (self._parted(n, strides) or n if isinstance(n, For) else n for n in body)
        return tuple(walk.with_bodies(n, lambda own: self.split(own, strides)) for n in nodes)

    def _parted(self, loop: For, strides: set[tuple[Var, Polynomial]]) -> For | None:
        factors = _factors(bound) if (bound := self._bound(loop)) else []
        steps = [*self._steps(loop.body, {loop.counter})] if factors[1:] else []
        counts = range(len(factors) - 1, 0, -1) if len(factors) <= _MOST_FACTORS else ()
        for last in (own for count in counts for own in combinations(factors, count)):
            length = _product(last)
            rows = ((array, expand(step * self._polynomial(length))) for array, step in steps)
            if not walk.variables(length) or strides.isdisjoint(rows):
                continue
            self.factors |= dict.fromkeys(factors)
            outer, inner = (Var(name, Scalar.LONG, ir.Storage.TEMPORARY) for name in "ij")
            self._changing |= {outer, inner}
            start = build.binary(build.read(outer), "*", length)
            index = build.binary(start, "+", build.read(inner))
            new = {loop.counter: build.cast(index, loop.counter.type, is_exact=True)}
            body = _with_values(loop.body, new)
            others = _product([*(Counter(factors) - Counter(last)).elements()])
            return _over(loop, outer, others, (_over(loop, inner, length, body),))
        return None

    def _bound(self, loop: For) -> Expr | None:
        """That of a loop which counts from 0, if no clause depends on how it counts."""
        mode, test = loop.concurrency, loop.test
        if mode and (mode.safelen or mode.condition or mode.lastprivate):
            return None
        if not (isinstance(test, ir.Op) and test.operator == "<" and _is_exact(loop.counter.type)):
            return None
        counter, bound = map(_uncast, test.operands)
        is_plain = (build.number_in(_uncast(loop.first)), loop.step) == (0, 1)
        is_fixed = self._changing.isdisjoint(walk.variables(bound))
        return bound if is_plain and is_fixed and counter == build.read(loop.counter) else None

    def _polynomial(self, value: Expr) -> Polynomial:
        if (number := build.number_in(value := _uncast(value))) is not None:
            return Integer(number)
        if not _is_arithmetic(value):
            return self._symbols.setdefault(value, Symbol(f"x{len(self._symbols)}"))
        left, right = map(self._polynomial, value.operands)
        return {"+": left + right, "-": left - right, "*": left * right}[value.operator]


def _have_same_clauses(outer: ir.Concurrency | None, inner: ir.Concurrency | None) -> bool:
    """As under `collapse`. Those of one loop alone ask more of the whole nest, but no less."""
    if not (outer and inner):
        return True
    is_alike = replace(inner, counter=outer.counter, private=outer.private) == outer
    return is_alike and {*outer.private} ^ {*inner.private} <= {outer.counter, inner.counter}


def _only(body: Body) -> Stmt | None:
    if len(body) != 1:
        return None
    return _only(body[0].body) if isinstance(body[0], ir.Block) else body[0]


def _with_values(body: Body, values: dict[Var, Expr]) -> Body:
    return walk.rewritten(body, lambda value: walk.with_values(value, values))


def _over(loop: For, counter: Var, bound: Expr, body: Body) -> For:
    test = build.binary(build.read(counter), "<", bound)
    return replace(loop, counter=counter, first=ir.Const(counter.type, 0), test=test, body=body)


def _product(factors: Sequence[Expr]) -> Expr:
    wide = (build.cast(factor, Scalar.LONG, is_exact=True) for factor in factors)
    return reduce(lambda left, right: build.binary(left, "*", right), wide)


def _is_exact(type_: ir.Type) -> bool:
    """Whether its arithmetic does not wrap around, short of 64 bits."""
    return type_ == Scalar.INT or c_types.INTEGER_BITS.get(str(type_)) == 64


def _is_arithmetic(value: Expr) -> TypeGuard[ir.Op]:
    if not (isinstance(value, ir.Op) and value.operator in ("+", "-", "*") and value.operands[1:]):
        return False
    if isinstance(value.type, ir.Pointer):
        return True
    is_exact = _is_exact(value.type) and not (value.wraps and value.type == Scalar.INT)
    return is_exact and build.is_integer(value.operands[0].type)


def _uncast(value: Expr) -> Expr:
    """Less the casts that keep an integer's value, or all of its 64 bits."""
    while isinstance(value, ir.Cast) and build.is_integer(value.operand.type):
        if not (value.is_exact or c_types.INTEGER_BITS.get(str(value.type)) == 64):
            break
        value = value.operand
    return value


def _leaves(value: Expr) -> Iterator[Expr]:
    if _is_arithmetic(value := _uncast(value)):
        yield from (leaf for operand in value.operands for leaf in _leaves(operand))
    else:
        yield value


def _factors(value: Expr) -> list[Expr]:
    if _is_arithmetic(value := _uncast(value)) and value.operator == "*":
        return [factor for operand in value.operands for factor in _factors(operand)]
    return [value]


def _subscripts(body: Body) -> Iterator[tuple[Var, Expr]]:
    """The addresses and the subscripts of elements, each with the array that it begins with."""
    places = [node.place for node in walk.statements(body) if isinstance(node, ir.Assign)]
    places += (value.place for value in walk.expressions(body) if isinstance(value, ir.Read))
    for place in places:
        if isinstance(place, ir.Deref | ir.Element):
            index = place.pointer if isinstance(place, ir.Deref) else place.index
            yield from ((array, index) for array in walk.variables(build.read(place))[:1])
