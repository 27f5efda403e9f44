"""Obligation 3 for claims that values are equal: they are closed, and cover what is live out.

A claim is that two terms have one value at some pairs of instances. It holds if their operators are
the same and the claims about their operands hold. A load stands for what was stored, which leads to
earlier instances. So by induction a set of claims that needs no further one is true.
"""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import islpy as isl

from recover.check.cells import workspace_of
from recover.check.certificate import EqualValues
from recover.check.formulas import Term
from recover.check.instances import need
from recover.check.values.assignments import Assignment, assignments_of
from recover.check.values.flows import Flows
from recover.poly.row import Row
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.poly.workspace import anonymous


class Node(NamedTuple):
    assignment: Assignment
    term: Term

    @property
    def is_root(self) -> bool:
        return self.term == self.assignment.value


Nodes = tuple[Node, Node]
"""One of the source and one of the target."""
Claim = tuple[Nodes, isl.Map]


class ValueGraph:
    """The dataflow of both sides. `goals` claim that they leave the same. Use it in a query."""

    def __init__(self, source: Kernel, target: Kernel) -> None:
        self.workspace = workspace = workspace_of(source, target)
        ours, theirs = ([*assignments_of(side, workspace)] for side in (source, target))
        written = {a.element.detail: a.element for a in (*ours, *theirs)}
        loads = (t for a in (*ours, *theirs) for t in a.value.parts() if t.operator == "load")
        arrays = {element.array for element in written.values()}
        views = {t.detail for t in (*loads, *written.values()) if t.array in arrays}
        stored = {
            a.array for k in (source, target) for a in accesses_of(k.computations) if a.is_write
        }
        need(len(views) == len(arrays) and arrays == stored, "an array is used in two ways")
        initial, results = [], []
        for detail, element in written.items():
            rows = (*map(Row.atom, range(len(element.rows))),)
            points = workspace.set("", anonymous(len(rows)), source.context)
            load = element._replace(rows=rows)
            initial.append(Assignment(load, Term("initial", detail, (), rows), points, workspace))
            if element.array not in source.dead:
                results.append(Assignment(load, load, points, workspace))
        self.source, self.target = Flows(ours, initial), Flows(theirs, initial)
        self.assignments = (*ours, *theirs, *initial, *results)
        self.goals = [((Node(a, a.value), Node(a, a.value)), a.points.identity()) for a in results]

    def has_load(self, nodes: Nodes) -> bool:
        return any(self.source.is_followed(node.term) for node in nodes)

    def stored(self, claim: Claim) -> Iterator[Claim]:
        """The claim with each load replaced by what it reads."""
        (own, other), pairs = claim
        for ours, halfway in _computed(self.source, own, pairs.reverse()):
            for theirs, found in _computed(self.target, other, halfway.reverse()):
                yield (ours, theirs), found


def _computed(flows: Flows, node: Node, pairs: isl.Map) -> Iterator[tuple[Node, isl.Map]]:
    """Where the node's value comes from, for a relation whose range is its instances."""
    if not flows.is_followed(node.term):
        yield node, pairs
        return
    for origin, link in flows.origins(*node).items():
        if not (found := pairs.apply_range(link)).is_empty():
            yield Node(origin, origin.value), found


def are_alike(claim: Claim) -> bool:
    """Whether the two terms have one operator, and equal subscripts or indices."""
    ((own, ours), (other, theirs)), pairs = claim
    if not (ours.may_become(theirs) and ours.rows):
        return ours.may_become(theirs)
    return pairs.is_subset(own.rows(ours.rows).apply_range(other.rows(theirs.rows).reverse()))


def operand_claims(claim: Claim) -> Iterator[list[Claim]]:
    """For each way to pair the operands."""
    ((own, ours), (other, theirs)), pairs = claim
    for order in theirs.operand_orders():
        yield [
            ((Node(own, a), Node(other, b)), pairs)
            for a, b in zip(ours.operands, order, strict=True)
        ]


def check_values(source: Kernel, target: Kernel, certificate: EqualValues) -> bool:
    """Rejects claims that are not closed. False if the target may overflow in values of its own."""
    with workspace_of(source).query("whether the two programs compute the same values"):
        graph, claims = ValueGraph(source, target), {}
        for values, pairs in certificate.claims.items():
            need(all(0 <= k < len(graph.assignments) for k, _ in values), "a value is unknown")
            own, other = (Node(graph.assignments[k], term) for k, term in values)
            need(_fits(own, pairs.domain()) and _fits(other, pairs.range()), "a claim is malformed")
            pairs = pairs.intersect_domain(own.assignment.points)
            claims[own, other] = pairs.intersect_range(other.assignment.points)
        for claim in (*graph.goals, *claims.items()):
            need(_follows(graph, claim, claims), "the claims of equal values are not closed")
        unshared = [a for a in graph.target.assignments if not _is_shared(graph, a, claims)]
        for each in unshared:
            cause = "this may divide by 0, or read outside an array, where the source does not"
            need(not any(map(_may_trap, each.value.parts())), cause, each.statement)
        return not any(t.may_overflow for a in unshared for t in a.value.parts())


def _fits(node: Node, points: isl.Set) -> bool:
    """Whether it is a part of its assignment, and these are points of that assignment's space."""
    count = node.assignment.points.dim(isl.dim_type.set)
    is_plain = not points.has_tuple_id() and points.dim(isl.dim_type.set) == count
    return is_plain and node.term in node.assignment.value.parts()


def _follows(graph: ValueGraph, claim: Claim, claims: Mapping[Nodes, isl.Map]) -> bool:
    if graph.has_load(claim[0]):
        return all(
            key in claims and pairs.is_subset(claims[key]) for key, pairs in graph.stored(claim)
        )
    return are_alike(claim) and any(
        all(_follows(graph, each, claims) for each in way) for way in operand_claims(claim)
    )


def _is_shared(graph: ValueGraph, own: Assignment, claims: Mapping[Nodes, isl.Map]) -> bool:
    """Whether the source computes each of its values too, so that none is undefined."""
    shared = (
        pairs.range()
        for (ours, theirs), pairs in claims.items()
        if theirs == (own, own.value) and ours.assignment in graph.source.assignments
        if ours.term in ours.assignment.value.parts(with_arms=False)
    )
    is_risky = any(_may_trap(t) or t.may_overflow for t in own.value.parts())
    return not is_risky or reduce(isl.Set.subtract, shared, own.points).is_empty()


def _may_trap(term: Term) -> bool:
    if term.operator in ("/", "%") and term.detail.startswith("i"):
        divisor = term.operands[1]
        is_number = divisor.operator == "index" and divisor.rows[0].is_number
        return not is_number or divisor.rows[0].constant in (0, -1)
    return term.operator == "load" and bool(term.operands)
