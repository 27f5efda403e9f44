"""What a loop leaves in the indices and pointers that it changes."""

from dataclasses import dataclass
from functools import cached_property, reduce

import islpy as isl

from recover.analysis.copies import functions_of
from recover.frontends.c import derived, trees
from recover.frontends.c.induction import Loop, Steps
from recover.frontends.c.loop_heads import Head
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node
from recover.frontends.c.values import Binding, Unknown, Values, either, typed
from recover.poly import piecewise
from recover.poly.piecewise import Piecewise
from recover.poly.row import Row
from recover.poly.workspace import domain_of


@dataclass(frozen=True)
class Ending:
    """`before` has the values ahead of the loop, and `last` those at the end of its body."""

    loop: Loop
    head: Head
    steps: Steps
    outer: Scope
    before: Values
    last: Values
    asked: set[str]

    def value(self, name: str) -> Node | Unknown:
        self.asked.add(name)
        counter, test = self.head.counter, None if self.loop.tests_last else self.loop.test
        if name in self.steps.walkers or name in trees.assigned_names(test):
            return self._at(self.head.values[name], self._end)
        last = self._at(self.last[name], piecewise.added(self._end, Row.number(-counter.step)))
        end, first = (derived.tree_of(v, self.outer, "long") for v in (self._end, counter.first))
        has_run = trees.binary(end, ">" if counter.step > 0 else "<", first)
        return either(has_run, last, typed(self.before[name], self.outer))

    def _at(self, binding: Binding, point: Piecewise) -> Node | Unknown:
        counter, scope = self.head.counter, self.head.reached
        if isinstance(value := typed(binding, scope), Unknown):
            return value
        if any(derived.is_changing(name, scope) for name in trees.names_used(value)):
            return Unknown("depends on data that a loop changes")
        there = derived.tree_of(point, self.outer, counter.variable.type or "int")
        value = trees.substituted(value, {counter.name: there})
        return Unknown("is set by too much code to follow") if trees.is_huge(value) else value

    @cached_property
    def _end(self) -> Piecewise:
        """The value of the counter at which the loop stops."""
        counter, _, reached, runs, _ = self.head
        depth, kinds = len(self.outer.iterators), isl.dim_type
        with reached.sets(reached.known, runs, self.outer.known) as (tried, running, around):
            beyond = isl.Map.from_range(tried.subtract(running))
            beyond = beyond.move_dims(kinds.in_, 0, kinds.out, 0, depth)
            around = around.project_out(kinds.set, depth, 1)
            first = beyond.lexmin() if counter.step > 0 else beyond.lexmax()
            cases = [(domain_of(where.gist(around)), row) for where, [row] in functions_of(first)]
        last: Piecewise = cases.pop()[1] if cases else counter.first
        return reduce(lambda rest, case: piecewise.choice(case[0], case[1], rest), cases, last)
