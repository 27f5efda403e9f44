"""A guess at the partial sums that go into a value, which the checker holds to the dataflow."""

from collections import deque

import islpy as isl

from recover.check.certificate import Algebra, Expansion, PartialSum
from recover.check.instances import RejectedError, need
from recover.check.memory.dataflow import named, parts_by_name, united
from recover.check.values.flows import Flows, Node
from recover.check.values.graph import ValueGraph
from recover.check.values.regrouping import without_zeros
from recover.check.values.sums import Expander, RecurrenceError, Summand

_MOST_PARTIAL_SUMS = 200
_MOST_ROUNDS = 30
_Reach = dict[PartialSum, isl.Map]


class Expansions:
    """Those of one program, in one algebra."""

    def __init__(self, graph: ValueGraph, flows: Flows, algebra: Algebra, how: Expansion) -> None:
        self._graph, self._flows, self._algebra = graph, flows, algebra
        self._use(how)

    def _use(self, how: Expansion) -> None:
        self._how = how
        self.expander = Expander(self._flows, self._graph.assignments, self._algebra, how)

    def of(self, top: Node, start: isl.Map) -> tuple[Expansion, list[Summand]]:
        """The summands are those that the checker finds, in its order."""
        reach = self._widened(PartialSum(top.value), start)
        try:
            summands = self.expander.checked_summands(top, start, reach)
        except RejectedError:
            reach = self._closed([*reach], start)
            summands = self.expander.checked_summands(top, start, reach)
        return self._how._replace(reach=reach), without_zeros(self._graph, self.expander, summands)

    def _widened(self, top: PartialSum, start: isl.Map) -> _Reach:
        """An assignment whose value is a factor of itself is closed first."""
        while True:
            try:
                return self._followed(top, start)
            except RecurrenceError as error:
                need(error.number in self._how.opened, "a product has no end")
                self._use(self._how._replace(opened=self._how.opened - {error.number}))

    def _followed(self, top: PartialSum, start: isl.Map) -> _Reach:
        """Where a sum leads back to itself, all instances with the same equations are taken."""
        reach, above, indices = {top: start}, {top: {top}}, start.domain().coalesce()
        pending, rounds = deque([top]), dict[PartialSum, int]()
        while pending:
            own = pending.popleft()
            rounds[own] = rounds.get(own, 0) + 1
            is_short = len(reach) <= _MOST_PARTIAL_SUMS and rounds[own] <= _MOST_ROUNDS
            need(is_short, "a sum has no end")
            for inner, step in self.expander.parts(own).sums:
                found = reach[own].apply_range(step)
                if found.is_empty() or (inner in reach and found <= reach[inner]):
                    continue
                if inner not in reach and any(_grows(outer, inner) for outer in above[own]):
                    raise RecurrenceError(inner.value.assignment)
                found = found | reach[inner] if inner in reach else found
                hull = found.affine_hull().to_map().intersect_domain(indices)
                hull = hull.intersect_range(self.expander.points(inner))
                reach[inner] = (hull if inner in above[own] or hull <= found else found).coalesce()
                above.setdefault(inner, {inner}).update(above[own])
                pending += [inner] if inner not in pending else []
        return reach

    def _closed(self, sums: list[PartialSum], start: isl.Map) -> _Reach:
        """By a transitive closure, for a value that takes only some, as a prefix sum does."""
        steps = [
            named(step, f"s{k}", f"s{sums.index(inner)}")
            for k, own in enumerate(sums)
            for inner, step in self.expander.parts(own).sums
            if inner in sums
        ]
        need(bool(steps), "a sum has no parts")
        first = named(start, "z", "s0").to_union_map()
        closure, _ = united(steps).transitive_closure()
        found = parts_by_name(first.union(first.apply_range(closure)))
        return {own: found["z", f"s{k}"] for k, own in enumerate(sums) if ("z", f"s{k}") in found}


def _grows(outer: PartialSum, inner: PartialSum) -> bool:
    """Whether a sum is a multiple of its own earlier value, as in `s = 0.5 * s + x`."""
    before, after = (sum(factor.is_open for factor in own.factors) for own in (outer, inner))
    return outer.value == inner.value and outer != inner and before <= after
