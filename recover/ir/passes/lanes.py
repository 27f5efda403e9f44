"""Forward substitution of vectors: a variable that only hands on a value gives way to its lanes.

    for (lane) t[lane] = x[i + lane];
    for (lane) y[i + lane] += t[lane];        ->        for (lane) y[i + lane] += x[i + lane];

It runs once pointers have their values, and takes two arrays to lie apart, as the SCoP does.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from recover.ir import build, cells, lanes, walk
from recover.ir.cells import Cell
from recover.ir.lanes import LANE
from recover.ir.nodes import (
    Assign,
    Block,
    Body,
    Declare,
    Element,
    Evaluate,
    Expr,
    For,
    If,
    Locked,
    Loop,
    Place,
    Read,
    Select,
    Stmt,
    Together,
    Var,
    Vector,
    Written,
)
from recover.ir.passes.narrowing import without_idle_cuts

_MOST_NODES = 400
"""A larger statement is slower to prove than its parts."""
_MOST_TESTS = 5
"""Each of those around a store may double the statements."""


def masks_in(body: Body) -> Iterator[Expr]:
    """The integers whose bits switch lanes on and off."""
    for loop in (node for node in walk.statements(body) if isinstance(node, For) and node.lanes):
        tests = (e for e in walk.expressions(loop.body) if getattr(e, "operator", "") == "!=")
        yield from filter(
            None, (lanes.number_tested(lanes.at(t, LANE, loop.counter)) for t in tests)
        )


def with_lanes_forwarded(body: Body, kept: Collection[Var]) -> Body:
    """The statements without the vector variables that they declare, but for those `kept`."""
    nodes = [*walk.statements(body)]
    if not any(isinstance(node, For) and node.lanes for node in nodes):
        return body
    declared = (node.var for node in nodes if isinstance(node, Declare))
    variables = {var for var in declared if isinstance(var.type, Vector) and var not in kept}
    variables -= walk.addressed(body) | {*_set_by_threads(nodes)}
    while True:
        run = _Forwarding(variables)
        new = run.body(body, {})
        if not run.failed:
            return run.without_evaluated(new)
        variables -= run.failed


def _set_by_threads(nodes: list[Stmt]) -> Iterator[Var]:
    """Those that threads may share. The check for races must see them."""
    for node in nodes:
        if isinstance(node, Together) or (isinstance(node, Loop) and node.concurrency):
            own = {each.var for each in walk.statements((node,)) if isinstance(each, Declare)}
            yield from walk.assigned((node,)) - own
    for node in (node for node in nodes if isinstance(node, Together)):
        yield from walk.declared_in(node.body)


@dataclass(eq=False)
class _Value:
    """What a variable holds. Its `term` reads other variables for what they held `before`."""

    term: Expr
    before: Mapping[Var, _Value]
    loads: set[Cell]
    depth: int
    """How many loops and tests are around its assignment."""
    is_harmless: bool
    is_evaluated: bool = False
    """Whether a later statement is sure to evaluate all its lanes."""


class _TooLargeError(Exception):
    pass


@dataclass
class _Forwarding:
    """The result stands only if nothing has `failed`."""

    variables: set[Var]
    failed: set[Var] = field(default_factory=set)
    _evaluations: dict[Var, _Value] = field(default_factory=dict)
    """By the counter of each loop that is left of an assignment."""
    _depth: int = 0
    _room: int = 0

    def body(self, body: Body, values: dict[Var, _Value]) -> Body:
        return tuple(new for node in body for new in self._statement(node, values))

    def without_evaluated(self, body: Body) -> Body:
        def is_needed(node: Stmt) -> bool:
            value = self._evaluations.get(node.counter) if isinstance(node, For) else None
            return not (value and value.is_evaluated)

        return tuple(walk.with_bodies(n, self.without_evaluated) for n in body if is_needed(n))

    def _statement(self, node: Stmt, values: dict[Var, _Value]) -> Iterator[Stmt]:
        if isinstance(node, For) and _is_over_lanes(node):
            yield from self._on_lanes(node, values)
        elif isinstance(node, Declare) and node.var in self.variables:
            values.pop(node.var, None)
        elif isinstance(node, Block | Written):
            yield replace(node, body=self.body(node.body, values))
            _forget(values, {Cell(var) for var in walk.declared_in(node.body)})
        else:
            if isinstance(node, Assign) and (var := walk.root(node.place)) in self.variables:
                self.failed.update(filter(None, [var]))
            written = cells.written_by((node,), {})
            if isinstance(node, Loop | Together):
                _forget(values, written, self.variables)
            if isinstance(node, Locked):  # No load may move into a lock, or out of one.
                values.clear()
            if isinstance(node, Together) or (isinstance(node, Loop) and node.concurrency):
                own = (cell for value in values.values() for cell in value.loads)
                _forget(values, {cell for cell in own if cell.root.is_thread_local})
            new = walk.with_expressions(node, lambda value: self._forwarded(value, values, 1))
            self._depth += 1
            yield walk.with_bodies(new, lambda inner: self.body(inner, dict(values)))
            self._depth -= 1
            _forget(values, written, self.variables)

    def _on_lanes(self, loop: For, values: dict[Var, _Value]) -> Iterator[Stmt]:
        def opened(value: Expr) -> Expr:
            return _with_affine_masks(lanes.at(value, LANE, loop.counter), loop.lanes)

        for number in dict.fromkeys(masks_in((loop,))):
            if not lanes.is_known(number) and lanes.affine_bit(number, loop.lanes):
                yield Evaluate(number, is_mask=True, span=loop.span)
        [node] = walk.rewritten(loop.body, opened)
        used = self.variables.intersection(walk.variables(Block((node,))))
        taken = self._taken(node, values, loop.lanes)
        match node:
            case Assign(place=Element(array=Var() as var, index=index), value=term) if (
                var in self.variables and index == LANE and _count(var) == loop.lanes
            ):
                reads = self.variables.intersection(walk.variables(term))
                self.failed |= reads - values.keys()
                before = {each: values[each] for each in reads & values.keys()}
                loads = {cell for cell in cells.read_by(term) if cell.root not in self.variables}
                loads = loads.union(*(value.loads for value in before.values()))
                is_harmless = lanes.is_harmless(term) and all(each.is_harmless for each in taken)
                value = _Value(term, before, loads, self._depth, is_harmless)
                if not is_harmless:
                    check = Evaluate(self._forwarded(term, values, loop.lanes), span=node.span)
                    yield (
                        left := replace(lanes.loop(loop.lanes, [check], loop.span), tag=loop.tag)
                    )
                    self._evaluations[left.counter] = value
                values[var] = value
                return
        [new] = walk.rewritten((node,), lambda term: self._forwarded(term, values, loop.lanes))
        for store in (each for each in walk.statements((new,)) if isinstance(each, Assign)):
            terms = walk.own_expressions(new) + walk.own_expressions(store)
            if any(lanes.may_clash(store.place, term, _may_overlap) for term in terms):
                self.failed |= used
            self.failed |= self.variables & {walk.root(store.place)}
        _forget(values, cells.written_by((new,), {}))
        parts = _by_masks((_by_lanes(new, [*range(loop.lanes)]),), {})
        parts = walk.rewritten(parts, without_idle_cuts)
        yield replace(lanes.loop(loop.lanes, parts, loop.span), tag=loop.tag)

    def _taken(self, node: Stmt, values: Mapping[Var, _Value], count: int) -> list[_Value]:
        """Note the values of which a loop over lanes evaluates every lane."""
        found = []
        for term in walk.own_expressions(node):
            for read in (each for each in walk.subexpressions(term) if isinstance(each, Read)):
                var = walk.root(read.place)
                if var and var in values and read.place == Element(var, LANE):
                    is_whole = _count(var) == count and values[var].depth == self._depth
                    if is_whole and lanes.is_strict_in(term, read):
                        values[var].is_evaluated = True
                        found.append(values[var])
        return found

    def _forwarded(self, term: Expr, values: Mapping[Var, _Value], count: int) -> Expr:
        self._room = 4 * _MOST_NODES
        if not (used := self.variables.intersection(walk.variables(term))):
            return term
        try:
            new = lanes.within(self._expanded(term, values), range(count))
            if walk.measure(new)[0] <= _MOST_NODES:
                return new
        except _TooLargeError:
            pass
        self.failed |= used
        return term

    def _expanded(self, term: Expr, values: Mapping[Var, _Value]) -> Expr:
        if self.variables.isdisjoint(walk.variables(term)):
            return term
        self._room -= 1
        if self._room < 0:
            raise _TooLargeError
        new = lanes.rebuilt(term, lambda operand: self._expanded(operand, values))
        if not (isinstance(term, Read) and isinstance(new, Read)):
            return new
        if (var := walk.root(new.place)) is None or var not in self.variables:
            return new
        if var not in values or not lanes.is_own_lane(new.place):
            self.failed.add(var)
            return new
        [index] = walk.place_operands(new.place)
        value = values[var]
        return self._expanded(lanes.at(value.term, build.cast(index, LANE.type)), value.before)


def _is_over_lanes(loop: For) -> bool:
    end = build.binary(build.read(loop.counter), "<", build.number(loop.lanes))
    is_whole = (loop.first, loop.test, loop.step) == (build.ZERO, end, 1)
    return loop.lanes > 0 and is_whole and len(loop.body) == 1


def _by_lanes(node: Stmt, among: list[int]) -> Stmt:
    """A store whose value is a choice by the lane alone, as one store for each arm."""
    terms = walk.subexpressions(node.value) if isinstance(node, Assign) else ()
    tests = (each.test for each in terms if isinstance(each, Select) and _is_on_data(each))
    test = next((each for each in tests if lanes.varies(each) and lanes.is_known(each)), None)
    truths = {lane: build.number_in(lanes.at(test, lane)) for lane in among} if test else {}
    sides = [[lane for lane in truths if bool(truths[lane]) == side] for side in (True, False)]
    if not all(sides) or None in truths.values():
        return node
    then, otherwise = (
        (_by_lanes(walk.with_expressions(node, partial(lanes.within, lanes=side)), side),)
        for side in sides
    )
    return If(lanes.among(sides[0], among), then, otherwise, is_whole=False, span=node.span)


def _by_masks(body: Body, known: Mapping[Expr, bool]) -> Body:
    """The same for a test of the lane against sizes, which so becomes a part of the domain."""

    def decided(term: Expr) -> Expr:
        if isinstance(term, Select) and term.test in known:
            return decided(term.then if known[term.test] else term.otherwise)
        return walk.with_operands(term, decided) if lanes.varies(term) else term

    def arms(node: If) -> If:
        then = _by_masks(node.then, {**known, node.test: True})
        otherwise = _by_masks(node.otherwise, {**known, node.test: False})
        return replace(node, then=then, otherwise=otherwise)

    def split(node: Stmt) -> Stmt:
        if isinstance(node, If) and _is_on_sizes(node.test):
            return arms(node)
        if not isinstance(node, Assign):
            return node
        node = replace(node, value=decided(node.value))
        choices = (each for each in walk.subexpressions(node.value) if isinstance(each, Select))
        sure = (each for each in choices if lanes.is_strict_in(node.value, each))
        tests = (each.test for each in sure if _is_on_data(each) and _is_on_sizes(each.test))
        if len(known) < _MOST_TESTS and (test := next(tests, None)):
            return arms(If(test, (node,), (node,), is_whole=False, span=node.span))
        return node

    return tuple(map(split, body))


def _is_on_sizes(test: Expr) -> bool:
    reads = (part for part in walk.subexpressions(test) if isinstance(part, Read))
    is_plain = all(isinstance(read.place, Var) and build.is_integer(read.type) for read in reads)
    return is_plain and lanes.varies(test) and not lanes.number_tested(test)


def _is_on_data(choice: Select) -> bool:
    return not (build.is_integer(choice.type) and lanes.is_known(choice))


def _count(var: Var) -> int:
    assert isinstance(var.type, Vector)
    return var.type.count


def _forget(values: dict[Var, _Value], written: set[Cell], variables: Collection[Var] = ()) -> None:
    """Drop the values that load what is written, and those of any written `variables`."""
    for var, value in [*values.items()]:
        if cells.any_overlap(value.loads, written) or (var in variables and Cell(var) in written):
            del values[var]


def _may_overlap(one: Place, other: Place) -> bool:
    return cells.any_overlap(cells.cells_of(one, {}), cells.cells_of(other, {}))


def _with_affine_masks(term: Expr, count: int) -> Expr:
    if not lanes.varies(term):
        return term
    if number := lanes.number_tested(term):
        return lanes.affine_bit(number, count) or term
    return walk.with_operands(term, lambda operand: _with_affine_masks(operand, count))
