"""The search for a regrouping: expansions of two values whose summands match."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, permutations
from typing import NamedTuple

import islpy as isl

from recover.check.certificate import Algebra, Expansion, Regrouping, TermMatch
from recover.check.instances import need
from recover.check.values import algebra as algebras
from recover.check.values.flows import Flows, Node
from recover.check.values.graph import Claim, Nodes, ValueGraph
from recover.check.values.regrouping import candidates_of, indexed, matched_factors, mirrored
from recover.check.values.sums import Summand
from recover.equivalence.values.expansions import Expansions
from recover.equivalence.values.failures import LeftOverError
from recover.equivalence.values.keys import Keys, Kind

_ANY = 99
_MOST_ORDERS = 720


class Tactic(NamedTuple):
    """One that `is_deep` looks through loads, and one that is not stays within the two terms."""

    algebra: Algebra
    is_deep: bool
    most_sums: int


class Regrouped(NamedTuple):
    """`pairs` has the two summands of each match, and `needs` the claims about their factors."""

    regrouping: Regrouping
    pairs: list[tuple[Summand, Summand]]
    needs: list[Claim]


class Regroupings:
    def __init__(self, graph: ValueGraph, may_reassociate: bool) -> None:
        self._graph, self._may_reassociate = graph, may_reassociate
        self._keys = Keys(graph.source), Keys(graph.target)
        self._expansions = cache(self._new_expansions)

    def tactics(self, nodes: Nodes) -> list[Tactic]:
        """The likeliest first."""
        found = dict.fromkeys(own for node in nodes for own in self._algebras(node))
        ways = ((True, 0), (True, 1), (False, 0), (False, _ANY), (True, _ANY))
        return [
            Tactic(algebra, is_deep, most_sums)
            for is_deep, most_sums in ways
            for algebra in found
            if algebra.operator == "+" or not most_sums
        ]

    def _algebras(self, node: Node) -> list[Algebra]:
        found = algebras.algebras_of(node.term)
        return [own for own in found if self._may_reassociate or not algebras.is_real(own)]

    def _new_expansions(self, flows: Flows, tactic: Tactic) -> Expansions:
        opened = frozenset(own.number for own in flows.assignments if tactic.is_deep)
        return Expansions(self._graph, flows, tactic.algebra, Expansion(opened, tactic.most_sums))

    def found(self, claim: Claim, tactic: Tactic) -> Regrouped:
        """Raises `RejectedError` if some summand is left over."""
        nodes, pairs = claim
        sides = [self._expansions(own, tactic) for own in (self._graph.source, self._graph.target)]
        (source, ours), (target, theirs) = map(Expansions.of, sides, nodes, indexed(pairs))
        matches = tuple(self._matches(tactic.algebra, ours, theirs))
        both = [(ours[match.source], theirs[match.target]) for match in matches]
        needs = [
            claim
            for (own, other), match in zip(both, matches, strict=True)
            for claim in matched_factors(sides[0].expander, own, other, match)
        ]
        return Regrouped(Regrouping(tactic.algebra, source, target, matches), both, needs)

    def _matches(
        self, algebra: Algebra, ours: Sequence[Summand], theirs: Sequence[Summand]
    ) -> Iterator[TermMatch]:
        """Each takes what is still left of its two summands, unless a summand may repeat."""
        options = [
            (k, m, order)
            for k, own in enumerate(ours)
            for m, other in enumerate(theirs)
            for order in self._orders(algebra, own, other)
        ]
        counts = len({k for k, _, _ in options}), len({m for _, m, _ in options})
        need(counts == (len(ours), len(theirs)), "a summand has nothing like it")
        options.sort(key=lambda own: self._distance(ours[own[0]], theirs[own[1]], own[2]))
        may_repeat = algebras.is_idempotent(algebra)
        lefts, rights = ([own.reach for own in side] for side in (ours, theirs))
        for k, m, order in options:
            own, other = ours[k], theirs[m]
            if lefts[k].is_empty() and rights[m].is_empty():
                continue
            if not may_repeat:
                own, other = own._replace(reach=lefts[k]), other._replace(reach=rights[m])
            if (pairs := self._pairs(own, other, order, may_repeat)) is not None:
                yield TermMatch(k, m, order, pairs)
                lefts[k] = (lefts[k] - pairs.domain().unwrap()).coalesce()
                rights[m] = (rights[m] - mirrored(pairs).domain().unwrap()).coalesce()
        for left in (left for left in (*lefts, *rights) if not left.is_empty()):
            raise LeftOverError(left.params())

    def _factors(self, own: Summand) -> list[Node]:
        values = (factor.value for factor in own.product.factors)
        return [Node(self._graph.assignments[k], term) for k, term in values]

    def _orders(self, algebra: Algebra, own: Summand, other: Summand) -> Iterator[tuple[int, ...]]:
        """The ways in which the factors may be the same."""
        ours, theirs = own.product, other.product
        if len(ours.factors) == len(theirs.factors) and algebras.are_equal(
            algebra, ours.coefficient, theirs.coefficient
        ):
            lefts, rights = self._factors(own), self._factors(other)
            for order in islice(permutations(range(len(lefts))), _MOST_ORDERS):
                if all(
                    ours.factors[k].divides == theirs.factors[m].divides
                    and self._may_be_equal(lefts[k], rights[m])
                    for k, m in enumerate(order)
                ):
                    yield order

    def _may_be_equal(self, own: Node, other: Node) -> bool:
        if own.term.operands and other.term.operands:
            is_open = bool(self._algebras(own) or self._algebras(other))
            return is_open or own.term.is_like(other.term)
        return own.term.is_like(other.term)

    def _distance(self, own: Summand, other: Summand, order: Sequence[int]) -> tuple[int, int]:
        """How many inputs only one of two factors is made of, and how many operators differ."""
        rights, (ours, theirs) = self._factors(other), self._keys
        both = [(left, rights[k]) for left, k in zip(self._factors(own), order, strict=True)]
        inputs = (ours.of(a, Kind.INPUTS).keys() ^ theirs.of(b, Kind.INPUTS) for a, b in both)
        return sum(map(len, inputs)), sum(not a.term.is_like(b.term) for a, b in both)

    def _pairs(
        self, own: Summand, other: Summand, order: Sequence[int], may_repeat: bool
    ) -> isl.Map | None:
        """The instances with the same keys, if some keys pair them one to one."""
        if own.reach.is_empty() or other.reach.is_empty():
            return None
        inputs = candidates_of(own, other)
        for same in self._same_keys(own, other, order, Kind.INPUTS):
            inputs &= own.reach.range_map().apply_range(same)
        if inputs.is_empty():
            return None
        for kind in Kind:
            pairs = inputs
            for same in self._same_keys(own, other, order, kind) if kind is not Kind.INPUTS else ():
                pairs &= own.reach.range_map().apply_range(same)
            pairs = pairs.coalesce()
            is_one_to_one = pairs.is_single_valued() and mirrored(pairs).is_single_valued()
            if is_one_to_one and not pairs.is_empty():
                return pairs
        return inputs if may_repeat else None

    def _same_keys(
        self, own: Summand, other: Summand, order: Sequence[int], kind: Kind
    ) -> Iterator[isl.Map]:
        """Relations between the instances of the two, for each key that two factors share."""
        rights = self._factors(other)
        for left, link, k in zip(self._factors(own), own.product.links, order, strict=True):
            ours, theirs = self._keys[0].of(left, kind), self._keys[1].of(rights[k], kind)
            for name in (name for name in ours if name in theirs):
                forth = link.apply_range(ours[name])
                back = other.product.links[k].apply_range(theirs[name])
                if own.product.points <= forth.domain() and other.product.points <= back.domain():
                    yield forth.apply_range(back.reverse())
