"""Obligation 3 for claims that values are equal: they are closed, and cover what is live out.

A claim is that two terms have one value at some pairs of instances. It holds if their operators are
the same and the claims about their operands hold, or if they are sums of terms of which claims
hold. A load stands for what was stored, which leads to earlier instances. So by induction a set of
claims that needs no further one is true.
"""

from collections.abc import Iterator
from functools import reduce

import islpy as isl

from recover.check.cells import workspace_of
from recover.check.certificate import EqualValues, Value
from recover.check.instances import need
from recover.check.values.algebra import is_real
from recover.check.values.assignments import Assignment
from recover.check.values.flows import Node
from recover.check.values.graph import (
    Claim,
    Nodes,
    ValueGraph,
    are_alike,
    comparing,
    operand_claims,
)
from recover.check.values.regrouping import factor_claims
from recover.poly.scop.assumptions import IN_RANGE, Assumption, of_reassociation
from recover.poly.scop.kernel import Kernel

_Shared = list[tuple[Node, isl.Set]]
"""Terms of the target, with instances at which the source is sure to compute the same."""
_OPEN = "the claims of equal values are not closed"


def check_values(
    source: Kernel, target: Kernel, certificate: EqualValues, may_reassociate: bool
) -> tuple[Assumption, ...]:
    """Rejects claims that are not closed."""
    with comparing(workspace_of(source)):
        claims = _Claims(ValueGraph(source, target), certificate)
        rounded = [own for (own, _), how in claims.regroupings.items() if is_real(how.algebra)]
        need(may_reassociate or not rounded, "reals are regrouped, which needs --reassociate")
        shared = claims.checked()
        unshared = [*_unshared(claims.graph, shared)]
    for node in unshared:
        cause = "this may divide by 0, or read outside an array, where the source does not"
        need(not node.term.may_trap, cause, node.assignment.statement)
    regrouped = of_reassociation(node.assignment.element.array for node in rounded)
    return (IN_RANGE, *regrouped) if unshared else regrouped


class _Claims:
    def __init__(self, graph: ValueGraph, certificate: EqualValues) -> None:
        self.graph = graph
        self._claims: dict[Nodes, isl.Map] = {}
        for values, pairs in certificate.claims.items():
            own, other = nodes = self._nodes(values)
            is_fitting = (
                _fits(own.assignment, pairs.domain()),
                _fits(other.assignment, pairs.range()),
            )
            need(all(is_fitting), "a claim is malformed")
            pairs = pairs.intersect_domain(own.assignment.points)
            self._claims[nodes] = pairs.intersect_range(other.assignment.points)
        self.regroupings = {self._nodes(key): how for key, how in certificate.regroupings.items()}

    def _nodes(self, values: tuple[Value, Value]) -> Nodes:
        assignments = self.graph.assignments
        need(all(0 <= k < len(assignments) for k, _ in values), "a value is unknown")
        own, other = (Node(assignments[k], term) for k, term in values)
        is_swapped = own.assignment in self.graph.target.assignments
        need(
            not (is_swapped or other.assignment in self.graph.source.assignments), "a side is wrong"
        )
        return own, other

    def checked(self) -> _Shared:
        shared: _Shared = []
        for claim in (*self.graph.goals, *self._claims.items()):
            if how := self.regroupings.get(claim[0]):
                found = self._all_follow([*factor_claims(self.graph, claim, how)], False)
            else:
                found = self._follows(claim, False)
            need(found is not None, _OPEN)
            shared += found or ()
        return shared

    def _is_claimed(self, claim: Claim) -> bool:
        return claim[0] in self._claims and claim[1].is_subset(self._claims[claim[0]])

    def _follows(self, claim: Claim, is_sure: bool) -> _Shared | None:
        """None if it does not. `is_sure` if the source computes its term where the target does."""
        (own, other), pairs = claim
        if self.graph.is_indirect(claim[0]):
            return [] if all(map(self._is_claimed, self.graph.stored(claim))) else None
        if not are_alike(claim):
            return None
        is_sure = is_sure or own.term in own.assignment.value.parts(with_arms=False)
        for way in operand_claims(claim):
            if (found := self._all_follow(way, is_sure)) is not None:
                return [(other, pairs.range()), *found] if is_sure else found
        return None

    def _all_follow(self, claims: list[Claim], is_sure: bool) -> _Shared | None:
        shared: _Shared = []
        for claim in claims:
            found = [] if self._is_claimed(claim) else self._follows(claim, is_sure)
            if found is None:
                return None
            shared += found
        return shared


def _fits(assignment: Assignment, points: isl.Set) -> bool:
    return not points.has_tuple_id() and points.dim(isl.dim_type.set) == assignment.depth


def _unshared(graph: ValueGraph, shared: _Shared) -> Iterator[Node]:
    """The target's terms that may be undefined, and that the source may not compute."""
    for own in graph.target.assignments:
        for term, points in own.evaluated():
            if term.may_trap or term.may_overflow:
                covered = (where for node, where in shared if node == (own, term))
                if not reduce(isl.Set.subtract, covered, points).is_empty():
                    yield Node(own, term)
