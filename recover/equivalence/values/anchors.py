"""Statements of the source for which the proof has found counterparts in the target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import islpy as isl

from recover.analysis.copies import functions_of
from recover.equivalence.sides import Match, Member
from recover.equivalence.values.flows import Flows
from recover.equivalence.values.proof import Node, Proof, widened
from recover.equivalence.values.steps import Step
from recover.poly.workspace import domain_of

_Links = dict[Step, isl.Map]
"""From the instances of one step of the source to those of each of the target."""


def anchors(proof: Proof) -> Iterator[list[Match]]:
    """Guesses, in which the matches of a statement partition its instances, if it has any.

    A value is worked out at one time and may be stored at another. Either can be the statement's.
    """
    work, stores = _by_work(proof), _by_stores(proof)
    alike = {
        own: {t: pairs for t, pairs in links.items() if t.element.detail == own.element.detail}
        for own, links in stores.items()
    }
    for kinds in ((alike, work, stores), (stores, work), (work,)):
        yield _anchors(proof, kinds)


def _anchors(proof: Proof, kinds: Sequence[dict[Step, _Links]]) -> list[Match]:
    taken: dict[Member, isl.Set] = {}
    matches: list[Match] = []
    # What computes a value has the first choice of the target's instances.
    for own in sorted(proof.source.steps, key=proof.source.is_move):
        if own.member and not any(match.statement is own.member for match in matches):
            options = (_options(proof, own, kind[own]) for kind in kinds if own in kind)
            covers = (_cover(own, links, taken) for links in chain.from_iterable(options))
            for store, pairs in next(filter(None, covers), []):
                taken[store] = pairs.range().union(taken.get(store, pairs.range()))
                matches += _matches(own.member, store, pairs)
    order = [step.member for step in proof.target.steps]
    return sorted(matches, key=lambda match: order.index(match.store))


def _options(proof: Proof, own: Step, links: _Links) -> Iterator[_Links]:
    """Instances whose values nothing uses are not in the proof, and may go as the others do."""
    yield links
    alike = (t for t in links if proof.target.is_move(t) == proof.source.is_move(own))
    yield {other: widened(links[other], own, other) for other in alike}


def _by_work(proof: Proof) -> dict[Step, _Links]:
    """Two steps that compute the same."""
    found: dict[Step, _Links] = defaultdict(dict)
    for (own, other), pairs in proof.claims.items():
        if own.is_root and other.is_root and other.step.member:
            found[own.step][other.step] = pairs
    return found


def _by_stores(proof: Proof) -> dict[Step, _Links]:
    """Two steps that store the same, where the target's may only move it."""
    found: dict[Step, _Links] = defaultdict(dict)
    claims = [*proof.loads.items()]
    for _ in range(1 + sum(map(proof.source.is_move, proof.source.steps))):
        further = []
        for (own, other), pairs in claims:
            for ours, halfway in _writers(proof.source, own, pairs.reverse()):
                for theirs, link in _writers(proof.target, other, halfway.reverse()):
                    if proof.source.is_move(ours) > proof.target.is_move(theirs):
                        continue
                    found[ours][theirs] = link.union(found[ours].get(theirs, link)).coalesce()
                    further.append(((Node(ours, ours.value), Node(theirs, theirs.value)), link))
        claims = further
    return found


def _writers(flows: Flows, node: Node, pairs: isl.Map) -> Iterator[tuple[Step, isl.Map]]:
    for step, link in flows.writers(*node).items() if flows.is_followed(node.term) else ():
        if step.member and not (found := pairs.apply_range(link)).is_empty():
            yield step, found


def _cover(own: Step, links: _Links, taken: dict[Member, isl.Set]) -> list[tuple[Member, isl.Map]]:
    """One instance of the target for each of the step's, the first if several do its work."""
    left, found = own.points, []
    for other, pairs in links.items():
        assert other.member
        pairs = pairs.intersect_domain(left)
        if other.member in taken:
            pairs = pairs.subtract_range(taken[other.member])
        if not pairs.is_single_valued():
            pairs = pairs.lexmin()
        if not pairs.is_empty() and pairs.is_injective():
            found.append((other.member, pairs))
            left = left.subtract(pairs.domain())
    return found if left.is_empty() else []


def _matches(statement: Member, store: Member, pairs: isl.Map) -> Iterator[Match]:
    """The plainest rows are those that hold off the store's domain too."""
    back = pairs.reverse()
    hull = back.affine_hull().to_map()
    pieces = functions_of(back)
    if hull.is_single_valued() and len(whole := functions_of(hull)) == 1:
        pieces = [(back.domain().coalesce(), whole[0][1])]
    for where, instance in pieces:
        domain = store.domain
        if not store.points.is_subset(where):
            domain &= domain_of(where.gist(store.points))
        yield Match(store, statement, domain, instance)
