"""What each index and pointer holds at a point, as an expression that takes the variable's place.

Such an expression names the iterators around the point, and other variables for what they hold
where the region starts.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, NoReturn

from pycparser import c_ast

from recover.frontends.c import derived, inlining, trees
from recover.frontends.c.declarations import Variable
from recover.frontends.c.expression_types import type_of
from recover.frontends.c.names import RereadError, reread
from recover.frontends.c.places import is_pointer, target
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import STEPS, Node, assigned_by, names_used, quoted


class Unknown(NamedTuple):
    """`reason` follows the variable's name in a message."""

    reason: str


Value = Callable[[], Node | Unknown]
"""Most values are never asked for, and some are costly."""


class Binding(NamedTuple):
    """`value` is as it was assigned, before C converts it to the variable's type."""

    variable: Variable
    value: Value


class Values(dict[str, Binding]):
    def copied(self) -> Values:
        return Values(self)

    def declare(self, name: str, variable: Variable, value: Node | Unknown) -> None:
        self[name] = Binding(variable, lambda: value)

    def set(self, name: str, value: Node | Unknown) -> None:
        self.declare(name, self[name].variable, value)

    def set_later(self, name: str, value: Value) -> None:
        self[name] = Binding(self[name].variable, cache(value))

    def merge(self, test: Node | None, one: Values, other: Values, scope: Scope) -> None:
        """Take on the values after an `if`, which without a `test` is on data."""

        def merged(first: Binding, second: Binding) -> Node | Unknown:
            if test is None:
                return Unknown("is set under a test on data")
            return either(test, typed(first, scope), typed(second, scope))

        for name in self:
            first, second = one[name], other[name]
            if first is not second:
                self.set_later(name, lambda first=first, second=second: merged(first, second))  # type: ignore[misc]

    def forget(self, changed: Collection[str]) -> None:
        """A pointer that was set from these scalars cannot be told from them any longer."""

        def unless_stale(value: Value) -> Node | Unknown:
            node = value()
            read = [] if isinstance(node, Unknown) else trees.names_read(node)
            return next((_stale(name) for name in read if name in changed), node)

        for name, binding in [*self.items()] if changed else ():
            if binding.variable.extents:
                self.set_later(name, lambda value=binding.value: unless_stale(value))  # type: ignore[misc]


def _stale(source: str) -> Unknown:
    return Unknown(f"is set from {source}, which then changes")


def either(test: Node, one: Node | Unknown, other: Node | Unknown) -> Node | Unknown:
    unknown = next((side for side in (one, other) if isinstance(side, Unknown)), None)
    return unknown or trees.Merged(test, one, other, test.coord)


def typed(binding: Binding, scope: Scope) -> Node | Unknown:
    """The value with the variable's own type."""
    node, variable = binding.value(), binding.variable
    if isinstance(node, Unknown) or variable.extents:
        return node
    type_ = variable.type or "int"
    return node if type_of(node, scope) == type_ else trees.cast(type_, node)


def give_up(name: str, binding: Binding, reason: str, node: Node, scope: Scope) -> NoReturn:
    """An integer becomes data like any other. A pointer cannot."""
    if binding.variable.extents:
        cause = f"cannot follow the pointer {name}: it {reason}; use a subscript in its place"
        raise scope.error(cause, node)
    scope.names.choices.data[name] = reason
    raise RereadError


class Resolver:
    """Carries out one statement's changes to the `values`, and gives what is left of it."""

    def __init__(self, values: Values, scope: Scope) -> None:
        self._values, self._scope = values, scope
        self.replaced: dict[str, Node] = {}
        self.has_effects = False

    def statement(self, node: Node) -> Node | None:
        if isinstance(node, c_ast.ExprList):
            parts = [left for part in node.exprs if (left := self.statement(part))]
            if not parts[1:]:
                return next(iter(parts), None)
            return self._unless_stale(c_ast.ExprList(parts, node.coord))
        if (name := self._changed_by(node)) is None:
            return self.expression(node)
        self._change(name, node)
        return None

    def expression(self, node: Node) -> Node:
        return self._unless_stale(self._resolved(node))

    def _unless_stale(self, left: Node) -> Node:
        """What a pointer was set from must not change on the way to its use."""
        parts = (part for _, part in trees.children(left))
        early = trees.assigned_names(*parts) if self.replaced else frozenset()
        for name, value in self.replaced.items() if early else ():
            if stale := early.intersection(trees.names_read(value)):
                self._give_up(name, _stale(min(stale)).reason, left)
        return left

    def _resolved(self, node: Node, is_certain: bool = True) -> Node:
        if isinstance(node, c_ast.ID) and node.name in self._values:
            return self._read(node)
        if (name := self._changed_by(node)) is not None:
            if not is_certain:
                self._give_up(name, "is set in one arm of an expression", node)
            old = self._read(node.expr) if node.op.startswith("p") else None
            self._change(name, node)
            return old or self._read(assigned_by(node))
        first = getattr(node, "cond", None) or getattr(node, "left", None)
        branches = isinstance(node, c_ast.TernaryOp) or getattr(node, "op", "") in ("&&", "||")
        is_unread = isinstance(node, c_ast.UnaryOp) and node.op in ("&", "sizeof", "_Alignof")
        if is_unread and isinstance(node.expr, c_ast.ID) and node.expr.name in self._values:
            self._give_up(node.expr.name, f"is used in {quoted(node)}", node)
        return trees.with_children(
            node, lambda part: self._resolved(part, is_certain and (not branches or part is first))
        )

    def _changed_by(self, node: Node) -> str | None:
        target = assigned_by(node)
        return target.name if isinstance(target, c_ast.ID) and target.name in self._values else None

    def _give_up(self, name: str, reason: str, node: Node) -> NoReturn:
        give_up(name, self._values[name], reason, node, self._scope)

    def _read(self, node: Node) -> Node:
        value = typed(self._values[node.name], self._scope)
        if isinstance(value, Unknown):
            self._give_up(node.name, value.reason, node)
        if isinstance(value, c_ast.ID) and value.name == node.name:
            value = node
        else:
            self.replaced[node.name] = value
        self._hold(names_used(value))
        return value

    def _hold(self, names: Iterable[str]) -> None:
        self._scope.names.choices.held.update(n for n in names if n not in self._scope.iterators)

    def _change(self, name: str, node: Node) -> None:
        self.has_effects, variable = True, self._values[name].variable
        if isinstance(node, c_ast.UnaryOp):
            self._values.set(name, trees.plus(self._read(node.expr), STEPS[node.op]))
            return
        value = self.expression(node.rvalue)
        if operator := node.op[:-1]:
            value = trees.binary(self._read(node.lvalue), operator, value)
        self._check(name, value, node)
        if variable.extents:
            value = self._as_pointer(name, value, node)
        self._values.set(name, value)

    def _check(self, name: str, value: Node, node: Node) -> None:
        """A value can take a variable's place only if it would be the same there."""
        scope, is_index = self._scope, not self._values[name].variable.extents
        if trees.is_huge(value):
            self._give_up(name, "is set by too much code to follow", node)
        meant = without_own_calls(value, scope)
        if meant is None:
            self._give_up(name, f"is set by a call, in {quoted(node)}", node)
        used, choices = names_used(meant), scope.names.choices
        changing = [other for other in used if derived.is_changing(other, scope)]
        untried = (n for n in changing if n not in choices.followed and _is_integer(n, scope))
        if more := {*untried} - choices.data.keys():
            reread(choices.followed, more)
        loaded = (n for load in derived.loads_in(meant) for n in names_used(load))
        varies = bool(changing) or any(other in scope.iterators for other in loaded)
        if (
            (is_index and varies)
            or not scope.names.addressed.isdisjoint(trees.names_read(meant))
            or trees.has_effects(value)
            or not derived.reads_steady(meant, scope)
        ):
            self._give_up(name, f"depends on data, in {quoted(node)}", node)
        self._hold(used)

    def _as_pointer(self, name: str, value: Node, node: Node) -> Node | Unknown:
        """With the cast that C makes from `void *`."""
        variable = self._values[name].variable
        if not is_pointer(value, self._scope) or trees.is_zero(value):
            return Unknown(f"is set to no array, in {quoted(node)}")
        return as_declared(value, variable, self._scope)


def as_declared(pointer: Node, variable: Variable, scope: Scope) -> Node:
    element = target(pointer, scope).variable
    if isinstance(pointer, c_ast.ArrayRef):
        pointer = trees.Decayed(pointer.name, pointer.subscript, pointer.coord)
    wanted = replace(variable, extents=variable.extents[1:])
    if element is None or element.shape == wanted.shape or variable.declaration is None:
        return pointer
    return trees.cast_as(variable.declaration.type, pointer)


def _is_integer(name: str, scope: Scope) -> bool:
    variable = scope.variable(name)
    return variable is None or variable.is_integer


def without_own_calls(node: Node, scope: Scope) -> Node | None:
    """With the code of the file's own functions; None if some other call could do anything."""

    def expanded(part: Node) -> Node:
        if inlining.is_own_call(part, scope):
            return expanded(inlining.inlined(part, scope))
        return trees.with_children(part, expanded)

    meant = expanded(node)
    are_pure = all(map(scope.names.declarations.is_pure, trees.names_called(meant)))
    return meant if are_pure else None
