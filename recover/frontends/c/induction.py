"""The indices and pointers that each iteration of a loop moves by a fixed step."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c import derived, trees
from recover.frontends.c.affine import Affine
from recover.frontends.c.declarations import Variable
from recover.frontends.c.expression_types import type_of
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, assigned_names, names_used, parts_of
from recover.frontends.c.values import Binding, Resolver, Unknown, Values, typed
from recover.poly import piecewise
from recover.poly.piecewise import Piecewise
from recover.poly.row import Row
from recover.support.errors import InputError

Walk = Callable[[list[Node], Scope, Values], None]
"""Carries out statements on the values, and keeps nothing else of them."""

UNEVEN = Unknown("does not change by a fixed step from one iteration to the next")
_LARGE_SIZE = 1000


@dataclass(frozen=True)
class Loop:
    """Any of C's loops, after its first clause. The `updates` are the last clause of a `for`."""

    node: Node
    test: Node | None
    body: list[Node]
    updates: list[Node]

    @property
    def tests_last(self) -> bool:
        return isinstance(self.node, c_ast.DoWhile)

    @cached_property
    def changed(self) -> frozenset[str]:
        return assigned_names(self.test, *self.body, *self.updates)


class Walker(NamedTuple):
    """A variable that is at `start` plus `step` for each iteration that has run.

    `mark` is the name that stands for its value, or a pointer's offset, in `Steps.last_test`.
    """

    variable: Variable
    start: Node
    step: Piecewise
    mark: str

    def offset(self, count: Piecewise, scope: Scope) -> Node:
        type_ = "int" if self.variable.type == "int" and not self.variable.extents else "long"
        return derived.tree_of(derived.product(count, self.step, scope), scope, type_)

    def after(self, count: Piecewise, scope: Scope) -> Node:
        offset = self.offset(count, scope)
        total = offset if trees.is_zero(self.start) else _sum(self.start, offset)
        type_ = self.variable.type or "int"
        is_typed = self.variable.extents or type_of(total, scope) == type_
        return total if is_typed else derived.converted(total, type_)


def _sum(start: Node, offset: Node) -> Node:
    if isinstance(offset, c_ast.UnaryOp) and offset.op == "-":
        return trees.binary(start, "-", offset.expr)
    return trees.binary(start, "+", offset)


class Steps(NamedTuple):
    walkers: dict[str, Walker]
    marks: dict[str, str]
    """The variable that each mark is for, be it a walker or not."""
    last_test: Node | None = None
    """That of a `do` loop, in terms of the marks."""


def steps_of(loop: Loop, scope: Scope, values: Values, walk: Walk) -> Steps:
    """Found by running one iteration from values that are left open."""
    trial, inner = scope.on_trial(), values.copied()
    for name in loop.changed.intersection(values):
        inner.set(name, UNEVEN)
    starts, marks = {}, {}
    for name in dict.fromkeys(filter(values.__contains__, _self_updated(loop))):
        variable = values[name].variable
        saturates = variable.is_integer and variable.type == "_Bool"
        if not saturates and not isinstance(start := typed(values[name], scope), Unknown):
            starts[name], marks[name] = start, trial.names.fresh(f"{name}_now")
            trial.local[marks[name]] = Variable("long" if variable.extents else variable.type)
            mark = trees.Renamed(marks[name], loop.node.coord, name)
            inner.set(name, trees.binary(start, "+", mark) if variable.extents else mark)
    before = inner.copied()
    last_test = _run_once(loop, trial, inner, walk, {*starts})
    walkers = {}
    for name, start in starts.items():
        step = _step(before[name], inner[name], trial, loop.node)
        if step is not None and {*marks.values()}.isdisjoint(names_used(step)):
            affine = Affine(scope, "the step", step, has_products=True)
            affine.number(step)  # A named constant is a better step than a parameter.
            even = _evened(affine.value(step), name, scope)
            walkers[name] = Walker(values[name].variable, start, even, marks[name])
    return Steps(walkers, {mark: name for name, mark in marks.items()}, last_test)


def _self_updated(loop: Loop) -> Iterator[str]:
    """Less those that the body first sets anew, as it does the counters of inner loops."""
    own = assigned_names(loop.test, *loop.updates)
    firsts: dict[str, Node] = {}
    for name, node in trees.assignments(loop.test, *loop.updates, *loop.body):
        first = firsts.setdefault(name, node)
        is_set = isinstance(node, c_ast.Decl) or _starts_anew(node)
        yield from [name] * (not is_set and (name in own or not _starts_anew(first)))


def _starts_anew(node: Node) -> bool:
    is_plain = isinstance(node, c_ast.Assignment) and node.op == "="
    return is_plain and getattr(node.lvalue, "name", None) not in names_used(node.rvalue)


def _run_once(
    loop: Loop, scope: Scope, values: Values, walk: Walk, wanted: set[str]
) -> Node | None:
    def tested() -> Node | None:
        return loop.test and Resolver(values, scope).expression(loop.test)

    if loop.test and not loop.tests_last and trees.has_effects(loop.test):
        tested()
    needed = wanted.union(*map(names_used, loop.updates + parts_of(loop.test) * loop.tests_last))
    is_body_needed = not assigned_names(*loop.body).intersection(values).isdisjoint(needed)
    walk(loop.body * is_body_needed + loop.updates, scope, values)
    return tested() if loop.tests_last else None


def _step(before: Binding, after: Binding, scope: Scope, loop: Node) -> Node | None:
    if isinstance(new := after.value(), Unknown):
        return None
    affine = Affine(scope, "the step", loop, keeps_names=True, has_products=True)
    with suppress(InputError):
        return derived.tree_of(affine.value(trees.binary(new, "-", before.value())), scope, "long")
    return None


def _evened(step: Piecewise, name: str, scope: Scope) -> Piecewise:
    """An inner loop up to `m` moves an index by `max(m, 0)`, which is mostly `m`."""
    if isinstance(step, Row):
        return step
    cases = [(where, row) for where, row in piecewise.cases(step) if scope.can_meet(where)]
    if len({row for _, row in cases}) == 1:
        return cases[0][1]
    large = dict.fromkeys(scope.names.parameters, _LARGE_SIZE)
    for where, row in cases:
        atoms, (part, *others) = [*where.atoms()], scope.tidied(where).parts
        is_open = not others and all(_is_lower_bound(c.row) and not c.is_equality for c in part)
        if is_open and not any(isinstance(a, int) for a in atoms) and where.contains((), large):
            scope.names.has_uneven_steps = True
            if scope.names.choices.inner_loops_run:
                scope.names.assume(scope.tidied(where), f"so that {name} moves by a fixed step")
                return row
    return step


def _is_lower_bound(row: Row) -> bool:
    return all(slope > 0 for slope in row.slopes().values())
