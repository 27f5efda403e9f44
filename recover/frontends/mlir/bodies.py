"""Statements from SSA: each store, with the tree of values that it stores.

A load joins the statement that uses it, unless its array may be written in between. Then the value
is read from where it was stored, or failing that it is kept in a scalar by a statement of its own.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from recover.frontends.mlir import foreign
from recover.frontends.mlir.arithmetic import converted, operation
from recover.frontends.mlir.nests import Nests
from recover.frontends.mlir.ops import Op, Value
from recover.frontends.mlir.sites import Arm, Element, Site
from recover.frontends.mlir.vocabulary import C_TYPES
from recover.poly.row import Row
from recover.poly.scop.body import Call, Cast, Expression, Index, Literal, Load, Operation, Store
from recover.support import limits
from recover.support.errors import LimitError

_NOTHING = Literal("int", 0)


class _StaleError(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


class _Action(NamedTuple):
    """What a site does, and the test of each arm around it."""

    site: Site
    body: Expression
    tests: tuple[Expression, ...]

    def arm(self, depth: int) -> Arm | None:
        return next(iter(self.site.scope.arms[depth:]), None)


def assignments(nests: Nests) -> list[tuple[Site, Expression]]:
    """Every statement, in textual order."""
    found = []
    pending = list(nests.stores)
    while pending:
        site = pending.pop()
        try:
            found.append(_Action(site, _Tree(nests, site).action(), tuple(_tests(nests, site))))
        except _StaleError as stale:
            load = nests.loads[stale.value]
            cell = Element(nests.frame.scalar(stale.value, load.op, len(load.scope.loops)))
            nests.loads[stale.value] = replace(load, element=cell)
            pending += site, replace(load, element=cell, original=load.element)
    return list(_statements(sorted(found, key=lambda action: action.site.place)))


def _tests(nests: Nests, site: Site) -> Iterator[Expression]:
    """An `scf.if` around loops is tested anew at the start of each statement in it."""
    start = next((arm.place for arm in site.scope.arms if arm.is_statement), site.place)
    for arm in site.scope.arms:
        at = replace(site, place=arm.place if arm.is_statement else start)
        yield _Tree(nests, at).value(arm.op.operands[0])


def _statements(actions: Sequence[_Action]) -> Iterator[tuple[Site, Expression]]:
    def start(action: _Action) -> int:
        return next((a.place for a in action.site.scope.arms if a.is_statement), action.site.place)

    for place, group in groupby(actions, start):
        first, *others = group
        site, arms = first.site, first.site.scope.arms
        outer = sum(not arm.is_statement for arm in arms)
        (body,) = _in_order([first, *others], outer)
        for arm, test in reversed([*zip(arms[:outer], first.tests, strict=False)]):
            body = _branch(test, *([], [body])[:: 1 if arm.is_else else -1])
        yield replace(site, scope=arms[outer].scope, place=place) if arms[outer:] else site, body


def _in_order(actions: Sequence[_Action], depth: int) -> Iterator[Expression]:
    """The actions, within the arms around them from the one at `depth` inward."""
    for op, group in groupby(actions, lambda action: (arm := action.arm(depth)) and arm.op):
        members = list(group)
        if op is None:
            yield from (action.body for action in members)
            continue
        otherwise = [a for a in members if a.site.scope.arms[depth].is_else]
        sides = members[: len(members) - len(otherwise)], otherwise
        yield _branch(members[0].tests[depth], *([*_in_order(side, depth + 1)] for side in sides))


def _branch(test: Expression, *sides: Sequence[Expression]) -> Expression:
    arms = (Operation("int", ",", (*side, _NOTHING)) if side else _NOTHING for side in sides)
    return Operation("int", "?:", (test, *arms))


class _Tree:
    """Builds one statement. An `i1` is an `int` that is 0 or 1, as C's truth values are."""

    def __init__(self, nests: Nests, site: Site) -> None:
        self._nests, self._frame, self._site = nests, nests.frame, site
        self._size = self._depth = 0

    def action(self) -> Expression:
        site = self._site
        if site.original:
            value: Expression = self._element(site.original)
        elif site.value and not site.touches:
            value = self.value(site.value)
        else:
            value = self._foreign(site.caller, [*map(foreign.touch, site.touches)])
        if site.element is None:
            return value
        target = self._element(site.element)
        return Store(target.type, target, converted(target.type, value))

    def _element(self, element: Element) -> Load:
        subscripts = (s if isinstance(s, Row) else self.value(s) for s in element.subscripts)
        return Load(element.array.element or "", element.array.name, tuple(subscripts))

    def value(self, value: Value) -> Expression:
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
            node = self._element(copy)
        finally:
            self._depth -= 1
        return Cast("int", node) if node.type == "_Bool" else node

    def _is_unchanged_since(self, earlier: Site, element: Element) -> bool:
        site, array = self._site, element.array.name
        entered = next((op for op in site.scope.loops if op not in earlier.scope.loops), None)
        places = self._nests.store_places.get(array, [])
        is_between = bisect_right(places, earlier.place) < bisect_left(places, site.place)
        return not is_between and (entered, array) not in self._nests.written

    def _stored_copy(self, value: Value) -> Element | None:
        for store in self._nests.stores:
            if store.value is not value or store.place >= self._site.place or not store.element:
                continue
            dominates = store.scope.blocks[-1] in self._site.scope.blocks
            is_affine = all(isinstance(each, Row) for each in store.element.subscripts)
            if dominates and is_affine and self._is_unchanged_since(store, store.element):
                return store.element
        return None

    def _computed(self, value: Value) -> Expression:
        op, rows = value.op or self._site.op, self._frame.values.rows
        if value.type not in C_TYPES:
            raise op.error(f"values of type {value.type} are not supported")
        type_ = "int" if value.type == "i1" else C_TYPES[value.type]
        if (load := self._nests.loads.get(value)) and load.element:
            if not self._is_unchanged_since(load, load.element):
                raise _StaleError(value)
            return self._element(load.element)
        if value in self._frame.names:
            return self._frame.by_value(value)
        if op.name == "arith.constant":
            number = op.properties["value"]
            return Literal(type_, number & 1 if value.type == "i1" else number)
        # Arithmetic in 32 bits wraps, which a row would not.
        if value in rows and (value.type == "index" or not value.op):
            return Index(type_, rows[value])
        if op.name.startswith("affine."):
            return Index(type_, self._frame.values.row(value, op))
        if op.name == "scf.if":
            arms = [block.ops[-1].operands[op.results.index(value)] for block in op.blocks]
            return Operation(type_, "?:", tuple(map(self.value, [*op.operands, *arms])))
        if any(each.is_memref for each in op.operands) or not foreign.can_be_foreign(op):
            raise op.error(f"{op.name} is not supported in a statement; move it into a function")
        operands = [*map(self.value, op.operands)]
        return operation(op, type_, operands) or self._foreign(op, [], operands)

    def _foreign(
        self, op: Op, touches: list[Store], known: Sequence[Expression] = ()
    ) -> Expression:
        """`touches` begins with one for each memref among the operands."""
        operands: list[Expression] = []
        for k, value in enumerate(op.operands):
            if value.is_memref:
                node: Expression = touches.pop(0)
                if (own := self._frame.type_of(self._frame.array(value, op))) != value.type:
                    node = foreign.conversion("memref.cast", own, value.type, node)
            else:
                node = converted(C_TYPES[value.type], known[k] if known else self.value(value))
                if value.type == "index":
                    node = foreign.conversion("arith.index_cast", "i64", "index", node)
            operands.append(node)
        result = op.results[0].type if op.results else "i32"
        call = Call(C_TYPES[result], foreign.form_of(op), (*operands, *touches), is_foreign=True)
        if result == "index":
            return foreign.conversion("arith.index_cast", "index", "i64", call)
        return call
