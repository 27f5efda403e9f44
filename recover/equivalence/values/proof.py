"""The search for a closed set of claims that values are equal, from what both leave backwards.

Where a claim leads back to itself, its affine hull is claimed instead, and the set closes after a
few rounds. This widening is that of Verdoolaege, Janssens and Bruynooghe (TOPLAS 2012).

If the operators do not line up, the search starts again and regroups sums. A claim that fails is
then blamed on the one that needed it, which goes on to its next tactic.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy

import islpy as isl

from recover.check.certificate import EqualValues
from recover.check.instances import RejectedError, need
from recover.check.values.assignments import Assignment
from recover.check.values.flows import add
from recover.check.values.graph import Claim, Nodes, ValueGraph, are_alike, operand_claims
from recover.equivalence.sides import ProgramStatement
from recover.equivalence.values.failures import FailedClaimError, LeftOverError
from recover.equivalence.values.regroupings import Regrouped, Regroupings, Tactic
from recover.equivalence.values.summands import accumulators, matched_summands

_MOST_ROUNDS = 40
_MOST_RESTARTS = 24
_LOOKAHEAD = 2


class Proof:
    """`find` must have returned before the rest is used."""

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
        self._search: Regroupings | None = None
        self._failures: dict[Nodes, int] = {}
        """How many tactics each claim has given up."""
        self._suspects: list[isl.Set] = []

    def find(self, may_reassociate: bool) -> None:
        """Raises `RejectedError` unless it finds that the graph's goals hold."""
        try:
            self._prove()
        except RejectedError:
            self._search = Regroupings(self._graph, may_reassociate)
            self._prove_by_regrouping()
            self._regroup_less()

    def _prove(self) -> None:
        self.claims: dict[Nodes, isl.Map] = {}
        """Those that a load on either side leads to."""
        self.loads: dict[Nodes, isl.Map] = {}
        """The claims about such loads themselves."""
        self.regroupings: dict[Nodes, Regrouped] = {}
        self._parents: dict[Nodes, Nodes] = {}
        self._causes: dict[Nodes, set[Nodes]] = {}
        self._pending: deque[Nodes] = deque()
        for goal in self._graph.goals:
            self._claim(*goal, set())
        self._close()

    def _prove_by_regrouping(self) -> None:
        errors: list[FailedClaimError] = []
        while len(errors) < _MOST_RESTARTS:
            try:
                return self._prove()
            except FailedClaimError as error:
                errors.append(error)
                blamed = self._parents.get(failed := error.nodes)
                self._failures.pop(failed, None)
                while blamed and self._failures.get(blamed, 0) >= len(self._tactics(blamed)):
                    self._failures.pop(blamed, None)
                    blamed = self._parents.get(blamed)
                if blamed is None:
                    break
                self._failures[blamed] = self._failures.get(blamed, 0) + 1
        raise errors[0]  # The later ones only follow from other tactics.

    def _tactics(self, nodes: Nodes) -> list[Tactic]:
        is_direct = not self._graph.is_indirect(nodes)
        return self._search.tactics(nodes) if self._search and is_direct else []

    def _regroup_less(self) -> None:
        """The verdict should not call a sum reassociated if it only leads to one that is."""
        kinds = {
            (own.assignment.element.array, how.regrouping.algebra)
            for (own, _), how in self.regroupings.items()
        }
        if len(kinds) > 1:
            for nodes in [*self.regroupings]:
                plainer = self._copy()
                plainer._search = None
                plainer._pending.append(nodes)
                with suppress(RejectedError):
                    plainer._close()
                    vars(self).update(vars(plainer), _search=self._search)

    def _copy(self) -> "Proof":
        other = copy(self)
        vars(other).update((k, dict(v)) for k, v in vars(self).items() if isinstance(v, dict))
        other._causes, other._pending = {k: set(v) for k, v in self._causes.items()}, deque()
        return other

    @property
    def summands(self) -> dict[tuple[Assignment, Assignment], isl.Map]:
        """The instances at which two assignments add the same term to a sum. Use it in a query."""
        return matched_summands(self._graph.assignments, self.regroupings.values())

    @property
    def regrouped(self) -> dict[str, int]:
        """The number of partial sums for each variable of the source. Use it in a query."""
        return accumulators(self._graph.assignments, self.regroupings.values())

    def with_idle_instances(self) -> "Proof":
        """With claims for the target's values that nothing uses, where those close too.

        They show that what overlapping tiles compute twice cannot trap or overflow.
        """
        wider = self._copy()
        try:
            for (own, other), pairs in self.claims.items():
                is_computed = own.assignment.statement and other.assignment.statement
                is_whole = is_computed and other.is_root and (own, other) not in self.regroupings
                if is_whole and not other.assignment.points <= pairs.range():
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
        return EqualValues(
            {(a.value, b.value): pairs for (a, b), pairs in self.claims.items()},
            {(a.value, b.value): how.regrouping for (a, b), how in self.regroupings.items()},
        )

    def _close(self) -> None:
        rounds: dict[Nodes, int] = {}
        while self._pending:
            nodes = self._pending.popleft()
            rounds[nodes] = rounds.get(nodes, 0) + 1
            causes = self._causes[nodes] | {nodes}
            try:
                need(rounds[nodes] <= _MOST_ROUNDS, "the claims do not close")
                needs = self._own_needs((nodes, self.claims[nodes]))
            except RejectedError as error:
                suspects = [*self._suspects[:1], self.claims[nodes].params()]
                raise FailedClaimError(nodes, suspects) from error
            for needed in needs:
                if is_indirect := self._graph.is_indirect(needed[0]):
                    add(self.loads, *needed)
                for found, pairs in self._graph.stored(needed) if is_indirect else [needed]:
                    if found not in self.claims:
                        self._parents[found] = nodes
                    self._claim(found, pairs, causes)

    def _own_needs(self, claim: Claim) -> list[Claim]:
        """By the first tactic that it has not given up, and last of all by its operands."""
        nodes = claim[0]
        self.regroupings.pop(nodes, None)
        self._suspects = []
        for tactic in self._tactics(nodes)[self._failures.get(nodes, 0) :]:
            assert self._search
            try:
                self.regroupings[nodes] = self._search.found(claim, tactic)
                return self.regroupings[nodes].needs
            except RejectedError as error:
                self._suspects += [error.sizes] if isinstance(error, LeftOverError) else []
                self._failures[nodes] = self._failures.get(nodes, 0) + 1
        return [*self._needs(claim, _LOOKAHEAD, is_own=True)]

    def _claim(self, nodes: Nodes, pairs: isl.Map, causes: set[Nodes]) -> None:
        if pairs.is_empty() or (nodes in self.claims and pairs.is_subset(self.claims[nodes])):
            return
        add(self.claims, nodes, pairs)
        self._causes.setdefault(nodes, set()).update(causes)
        if nodes in causes:
            own, other = (node.assignment for node in nodes)
            self.claims[nodes] = widened(self.claims[nodes], own, other)
        if nodes not in self._pending:
            self._pending.append(nodes)

    def _needs(self, claim: Claim, lookahead: int, is_own: bool = False) -> Iterator[Claim]:
        """The claims about loads, or about what may be regrouped, that this one comes down to."""
        if self._graph.is_indirect(claim[0]) or (not is_own and self._tactics(claim[0])):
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
    hull = pairs.affine_hull().to_map()
    # isl's hull forgets an equation with a floor in it, such as j = s + 8 * floor(n / 8).
    rows = (*own.element.rows, *other.element.rows)
    if other.element.detail == own.element.detail and any(row.floors() for row in rows):
        same = own.rows(own.element.rows).apply_range(other.rows(other.element.rows).reverse())
        hull = hull.intersect(same) if pairs.is_subset(same) else hull
    return hull.intersect_domain(own.points).intersect_range(other.points)
