"""That two programs leave the same values, by induction on the way in which each value arises.

A claim is that two terms have one value at some pairs of instances. It holds if their operators are
the same and the claims about their operands hold. A load stands for what was stored, which leads to
earlier instances, so a set of claims that needs no further one is true. Where a claim leads back to
itself, its affine hull is claimed instead, and the set closes after a few rounds.

The method is that of Verdoolaege, Janssens and Bruynooghe (TOPLAS 2012).
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import islpy as isl

from recover.equivalence.formulas import Term
from recover.equivalence.values.flows import Flows
from recover.equivalence.values.steps import NoProofError, Step

_MOST_ROUNDS = 40
_LOOKAHEAD = 2


class Node(NamedTuple):
    step: Step
    term: Term

    @property
    def is_root(self) -> bool:
        return self.term is self.step.value

    def operands(self) -> list["Node"]:
        return [Node(self.step, operand) for operand in self.term.operands]


Nodes = tuple[Node, Node]
"""One of the source and one of the target."""
Claim = tuple[Nodes, isl.Map]


class Proof:
    """Raises `NoProofError` unless the `results`, as read after the loops, are the same."""

    def __init__(self, source: Flows, target: Flows, results: Sequence[Step]) -> None:
        self.source, self.target = source, target
        self.claims: dict[Nodes, isl.Map] = {}
        """Those that a load on either side leads to."""
        self.loads: dict[Nodes, isl.Map] = {}
        """The claims about such loads themselves."""
        self._causes: dict[Nodes, set[Nodes]] = {}
        self._pending: deque[Nodes] = deque()
        for step in results:
            node = Node(step, step.value)
            self._claim((node, node), step.points.identity(), set())
        self._close()

    def _close(self) -> None:
        rounds: dict[Nodes, int] = {}
        while self._pending:
            nodes = self._pending.popleft()
            rounds[nodes] = rounds.get(nodes, 0) + 1
            if rounds[nodes] > _MOST_ROUNDS:
                raise NoProofError
            causes = self._causes[nodes] | {nodes}
            for loads, pairs in [*self._needs((nodes, self.claims[nodes]), _LOOKAHEAD)]:
                _add(self.loads, loads, pairs)
                for claim in self._stored((loads, pairs)):
                    self._claim(*claim, causes)

    def _claim(self, nodes: Nodes, pairs: isl.Map, causes: set[Nodes]) -> None:
        if nodes in self.claims and pairs.is_subset(self.claims[nodes]):
            return
        _add(self.claims, nodes, pairs)
        self._causes.setdefault(nodes, set()).update(causes)
        if nodes in causes:
            self.claims[nodes] = widened(self.claims[nodes], nodes[0].step, nodes[1].step)
        if nodes not in self._pending:
            self._pending.append(nodes)

    def _needs(self, claim: Claim, lookahead: int) -> Iterator[Claim]:
        """The claims about loads that this one comes down to."""
        (own, other), pairs = claim
        if self.source.is_followed(own.term) or self.target.is_followed(other.term):
            yield claim
            return
        if not (own.term.is_like(other.term) and _have_equal_rows(claim)):
            raise NoProofError
        ways = [[*zip(own.operands(), other.operands(), strict=True)]]
        if own.term.is_commutative:
            ways.append([*zip(own.operands(), reversed(other.operands()), strict=True)])
        yield from self._likeliest([[(each, pairs) for each in way] for way in ways], lookahead)

    def _likeliest(self, ways: list[list[Claim]], lookahead: int) -> list[Claim]:
        """What one way to pair the operands needs. A wrong choice can only lose the proof."""
        needs = [found for way in ways if (found := self._all_needs(way, lookahead)) is not None]
        if needs[1:]:
            needs = [each for each in needs if all(map(_read_alike, each))][:1] or needs
        for depth in range(1, lookahead + 1):
            if needs[1:]:
                needs = [each for each in needs if self._may_hold(each, depth)]
        if not needs:
            raise NoProofError
        return needs[0]

    def _all_needs(self, claims: Sequence[Claim], lookahead: int) -> list[Claim] | None:
        try:
            return [need for claim in claims for need in self._needs(claim, lookahead)]
        except NoProofError:
            return None

    def _may_hold(self, loads: Sequence[Claim], depth: int) -> bool:
        stored = [claim for each in loads for claim in self._stored(each)]
        needs = self._all_needs(stored, 0)
        return needs is not None and (depth == 1 or self._may_hold(needs, depth - 1))

    def _stored(self, claim: Claim) -> Iterator[Claim]:
        """The claim with each load replaced by what it reads."""
        (own, other), pairs = claim
        for ours, halfway in _computed(self.source, own, pairs.reverse()):
            for theirs, found in _computed(self.target, other, halfway.reverse()):
                yield (ours, theirs), found


def widened(pairs: isl.Map, own: Step, other: Step) -> isl.Map:
    """All pairs of instances that meet the equations which these do."""
    return pairs.affine_hull().to_map().intersect_domain(own.points).intersect_range(other.points)


def _computed(flows: Flows, node: Node, pairs: isl.Map) -> Iterator[tuple[Node, isl.Map]]:
    """Where the node's value comes from, for a relation whose range is its instances."""
    if not flows.is_followed(node.term):
        yield node, pairs
        return
    for step, link in flows.origins(*node).items():
        if not (found := pairs.apply_range(link)).is_empty():
            yield Node(step, step.value), found


def _have_equal_rows(claim: Claim) -> bool:
    (own, other), pairs = claim
    if not own.term.rows:
        return True
    ours, theirs = own.step.rows(own.term.rows), other.step.rows(other.term.rows)
    return pairs.is_subset(ours.apply_range(theirs.reverse()))


def _read_alike(claim: Claim) -> bool:
    """Whether both are loads of one element."""
    own, other = claim[0]
    return own.term.is_like(other.term) and _have_equal_rows(claim)


def _add(claims: dict[Nodes, isl.Map], nodes: Nodes, pairs: isl.Map) -> None:
    claims[nodes] = (claims[nodes].union(pairs) if nodes in claims else pairs).coalesce()
