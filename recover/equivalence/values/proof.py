"""The search for a closed set of claims that values are equal, from what both leave backwards.

Where a claim leads back to itself, its affine hull is claimed instead, and the set closes after a
few rounds. This widening is that of Verdoolaege, Janssens and Bruynooghe (TOPLAS 2012).
"""

from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy

import islpy as isl

from recover.check.certificate import EqualValues, Value
from recover.check.instances import RejectedError, need
from recover.check.values.assignments import Assignment
from recover.check.values.claims import Claim, Node, Nodes, ValueGraph, are_alike, operand_claims
from recover.equivalence.sides import ProgramStatement

_MOST_ROUNDS = 40
_LOOKAHEAD = 2


class Proof:
    """Raises `RejectedError` unless it finds that the graph's goals hold."""

    def __init__(
        self,
        graph: ValueGraph,
        owns: Sequence[ProgramStatement],
        others: Sequence[ProgramStatement],
    ) -> None:
        self._graph, self.source, self.target = graph, graph.source, graph.target
        self.statements = {
            assignment: statement
            for flows, side in ((self.source, owns), (self.target, others))
            for assignment in flows.assignments
            for statement in side
            if statement.name == assignment.statement
        }
        self.claims: dict[Nodes, isl.Map] = {}
        """Those that a load on either side leads to."""
        self.loads: dict[Nodes, isl.Map] = {}
        """The claims about such loads themselves."""
        self._causes: dict[Nodes, set[Nodes]] = {}
        self._pending: deque[Nodes] = deque()
        for goal in graph.goals:
            self._claim(*goal, set())
        self._close()

    def with_idle_instances(self) -> "Proof":
        """With claims for the target's values that nothing uses, where those close too.

        They show that what overlapping tiles compute twice cannot trap or overflow.
        """
        wider = copy(self)
        wider.claims, wider.loads = dict(self.claims), dict(self.loads)
        wider._causes, wider._pending = {k: set(v) for k, v in self._causes.items()}, deque()
        try:
            for (own, other), pairs in self.claims.items():
                is_computed = own.assignment.statement and other.assignment.statement
                if is_computed and other.is_root and not other.assignment.points <= pairs.range():
                    hull = widened(pairs, own.assignment, other.assignment)
                    wider._claim((own, other), hull, set())
            wider._close()
        except RejectedError:
            return self
        return wider

    @property
    def repeats_work(self) -> bool:
        """Whether several instances of the target compute what one of the source does."""
        return any(
            own.is_root and other.is_root and not pairs.is_single_valued()
            for (own, other), pairs in self.claims.items()
            if own.assignment.statement and own.term.operands
        )

    def certificate(self) -> EqualValues:
        numbers = {assignment: k for k, assignment in enumerate(self._graph.assignments)}

        def value(node: Node) -> Value:
            return Value(numbers[node.assignment], node.term)

        return EqualValues({(value(a), value(b)): pairs for (a, b), pairs in self.claims.items()})

    def _close(self) -> None:
        rounds: dict[Nodes, int] = {}
        while self._pending:
            nodes = self._pending.popleft()
            rounds[nodes] = rounds.get(nodes, 0) + 1
            need(rounds[nodes] <= _MOST_ROUNDS, "the claims do not close")
            causes = self._causes[nodes] | {nodes}
            for loads, pairs in [*self._needs((nodes, self.claims[nodes]), _LOOKAHEAD)]:
                _add(self.loads, loads, pairs)
                for claim in self._graph.stored((loads, pairs)):
                    self._claim(*claim, causes)

    def _claim(self, nodes: Nodes, pairs: isl.Map, causes: set[Nodes]) -> None:
        if nodes in self.claims and pairs.is_subset(self.claims[nodes]):
            return
        _add(self.claims, nodes, pairs)
        self._causes.setdefault(nodes, set()).update(causes)
        if nodes in causes:
            own, other = (node.assignment for node in nodes)
            self.claims[nodes] = widened(self.claims[nodes], own, other)
        if nodes not in self._pending:
            self._pending.append(nodes)

    def _needs(self, claim: Claim, lookahead: int) -> Iterator[Claim]:
        """The claims about loads that this one comes down to."""
        if self._graph.has_load(claim[0]):
            yield claim
            return
        need(are_alike(claim), "two values differ")
        yield from self._likeliest([*operand_claims(claim)], lookahead)

    def _likeliest(self, ways: list[list[Claim]], lookahead: int) -> list[Claim]:
        """What one way to pair the operands needs. A wrong choice can only lose the proof."""
        needs = [found for way in ways if (found := self._all_needs(way, lookahead)) is not None]
        if needs[1:]:
            needs = [each for each in needs if all(map(are_alike, each))][:1] or needs
        for depth in range(1, lookahead + 1):
            if needs[1:]:
                needs = [each for each in needs if self._may_hold(each, depth)]
        need(bool(needs), "two operands differ")
        return needs[0]

    def _all_needs(self, claims: Sequence[Claim], lookahead: int) -> list[Claim] | None:
        try:
            return [each for claim in claims for each in self._needs(claim, lookahead)]
        except RejectedError:
            return None

    def _may_hold(self, loads: Sequence[Claim], depth: int) -> bool:
        needs = self._all_needs([claim for each in loads for claim in self._graph.stored(each)], 0)
        return needs is not None and (depth == 1 or self._may_hold(needs, depth - 1))


def widened(pairs: isl.Map, own: Assignment, other: Assignment) -> isl.Map:
    """All pairs of instances that meet the equations which these do."""
    return pairs.affine_hull().to_map().intersect_domain(own.points).intersect_range(other.points)


def _add(claims: dict[Nodes, isl.Map], nodes: Nodes, pairs: isl.Map) -> None:
    claims[nodes] = (claims[nodes].union(pairs) if nodes in claims else pairs).coalesce()
