"""Matched statements: those of the source for which the claims give counterparts in the target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import islpy as isl

from recover.analysis.copies import functions_of
from recover.check.values.assignments import Assignment
from recover.check.values.flows import Flows, Node
from recover.equivalence.sides import Match, ProgramStatement
from recover.equivalence.values.proof import Proof, widened
from recover.poly.workspace import domain_of

_Links = dict[Assignment, isl.Map]
"""From the instances of one assignment of the source to those of each of the target."""


def matched_statements(proof: Proof) -> Iterator[list[Match]]:
    """Guesses, in which the matches of a statement partition its instances, if it has any.

    A value is worked out at one time and may be stored at another. Either can be the statement's.
    """
    formulas, stores = _by_formulas(proof), _by_stores(proof)
    alike = {
        own: {t: pairs for t, pairs in links.items() if t.element.detail == own.element.detail}
        for own, links in stores.items()
    }
    for kinds in ((alike, formulas, stores), (stores, formulas), (formulas,)):
        yield _matches_by(proof, kinds)


def _matches_by(proof: Proof, kinds: Sequence[dict[Assignment, _Links]]) -> list[Match]:
    taken: dict[ProgramStatement, isl.Set] = {}
    matches: list[Match] = []
    # What computes a value has the first choice of the target's instances.
    for own in sorted(proof.source.assignments, key=proof.source.is_move):
        statement = proof.statements[own]
        if not any(match.statement is statement for match in matches):
            options = (_options(proof, own, kind[own]) for kind in kinds if own in kind)
            covers = (_cover(proof, own, links, taken) for links in chain.from_iterable(options))
            for target, pairs in next(filter(None, covers), []):
                taken[target] = pairs.range().union(taken.get(target, pairs.range()))
                matches += _matches(statement, target, pairs)
    order = [proof.statements[each] for each in proof.target.assignments]
    return sorted(matches, key=lambda match: order.index(match.target))


def _options(proof: Proof, own: Assignment, links: _Links) -> Iterator[_Links]:
    """Instances whose values nothing uses are not in the proof, and may go as the others do."""
    yield links
    alike = (t for t in links if proof.target.is_move(t) == proof.source.is_move(own))
    yield {other: widened(links[other], own, other) for other in alike}


def _by_formulas(proof: Proof) -> dict[Assignment, _Links]:
    """Two assignments that compute the same."""
    found: dict[Assignment, _Links] = defaultdict(dict)
    for (own, other), pairs in proof.claims.items():
        if own.is_root and other.is_root and other.assignment.statement:
            found[own.assignment][other.assignment] = pairs
    return found


def _by_stores(proof: Proof) -> dict[Assignment, _Links]:
    """Two assignments that store the same, where the target's may only move it."""
    found: dict[Assignment, _Links] = defaultdict(dict)
    claims = [*proof.loads.items()]
    for _ in range(1 + sum(map(proof.source.is_move, proof.source.assignments))):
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


def _writers(flows: Flows, node: Node, pairs: isl.Map) -> Iterator[tuple[Assignment, isl.Map]]:
    for assignment, link in flows.writers(*node).items() if flows.is_followed(node.term) else ():
        if assignment.statement and not (found := pairs.apply_range(link)).is_empty():
            yield assignment, found


def _cover(
    proof: Proof, own: Assignment, links: _Links, taken: dict[ProgramStatement, isl.Set]
) -> list[tuple[ProgramStatement, isl.Map]]:
    """One instance of the target for each of the assignment's, the first if several do its work."""
    left, found = own.points, []
    for other, pairs in links.items():
        target = proof.statements[other]
        pairs = pairs.intersect_domain(left)
        if target in taken:
            pairs = pairs.subtract_range(taken[target])
        if not pairs.is_single_valued():
            pairs = pairs.lexmin()
        if not pairs.is_empty() and pairs.is_injective():
            found.append((target, pairs))
            left = left.subtract(pairs.domain())
    return found if left.is_empty() else []


def _matches(
    statement: ProgramStatement, target: ProgramStatement, pairs: isl.Map
) -> Iterator[Match]:
    """The plainest rows are those that hold off the target statement's domain too."""
    back = pairs.reverse()
    hull = back.affine_hull().to_map()
    pieces = functions_of(back)
    if hull.is_single_valued() and len(whole := functions_of(hull)) == 1:
        pieces = [(back.domain().coalesce(), whole[0][1])]
    for where, instance in pieces:
        domain = target.domain
        if not target.points.is_subset(where):
            domain &= domain_of(where.gist(target.points))
        yield Match(target, statement, domain, instance)
