"""A value as a sum of products, by way of the partial sums that go into it.

With R(p) the instances of the partial sum p that go into the value, the certificate's `reach` must
solve R(p) = ⨄ { step(R(q)) : a summand of q is p }, with the value itself at the top. Each step
leads to an earlier instance, so there is one solution, and it counts each path once. Checking it
needs no transitive closure.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import combinations
from typing import NamedTuple

import islpy as isl

from recover.check.certificate import Algebra, Expansion, Factor, PartialSum, Value
from recover.check.formulas import Term
from recover.check.instances import RejectedError, need
from recover.check.values import algebra as algebras
from recover.check.values.assignments import Assignment
from recover.check.values.flows import Flows, Node
from recover.poly.row import Row
from recover.poly.workspace import anonymous

_MALFORMED = "the instances of a partial sum are malformed"
_TWICE = "a partial sum is used twice"


class Product(NamedTuple):
    """At the `points`, a coefficient times factors. Each link leads to its factor's instance."""

    points: isl.Set
    coefficient: Fraction = Fraction(1)
    factors: tuple[Factor, ...] = ()
    links: tuple[isl.Map, ...] = ()

    def times(self, other: "Product") -> "Product":
        return Product(
            self.points & other.points,
            self.coefficient * other.coefficient,
            self.factors + other.factors,
            self.links + other.links,
        )

    def after(self, link: isl.Map) -> "Product":
        """As seen from the instances that the link starts at."""
        link = link.intersect_range(self.points)
        return self._replace(points=link.domain(), links=tuple(map(link.apply_range, self.links)))


class Summand(NamedTuple):
    """A product that is expanded no further. It stems from a `term` of a partial sum."""

    sum: PartialSum
    term: Term
    product: Product
    reach: isl.Map
    """From the index of the claim to the instances of the partial sum."""


class Parts(NamedTuple):
    """What a partial sum adds up."""

    sums: list[tuple[PartialSum, isl.Map]]
    products: list[tuple[Term, Product]]


class RecurrenceError(RejectedError):
    """The value of this assignment is a factor of itself, so it cannot be opened."""

    def __init__(self, number: int) -> None:
        super().__init__("a product has no end")
        self.number = number


class Expander:
    """For one program. `assignments` are all of the graph's, by number."""

    def __init__(
        self, flows: Flows, assignments: Sequence[Assignment], algebra: Algebra, how: Expansion
    ) -> None:
        self.flows, self.algebra, self._assignments, self._how = flows, algebra, assignments, how
        self.parts = cache(self._parts)

    def node(self, value: Value) -> Node:
        return Node(self._assignments[value.assignment], value.term)

    def members(self, own: PartialSum) -> list[Assignment]:
        """Those whose instances, one after the other, are the partial sum's."""
        values = (*(factor.value for factor in own.factors), own.value)
        need(all(0 <= k < len(self._assignments) for k, _ in values), "a partial sum is unknown")
        return [self._assignments[value.assignment] for value in values]

    def points(self, own: PartialSum) -> isl.Set:
        return reduce(isl.Set.flat_product, (member.points for member in self.members(own)))

    def checked_summands(
        self, top: Node, start: isl.Map, reach: Mapping[PartialSum, isl.Map]
    ) -> list[Summand]:
        """`start` is a function from the index of the claim to the instances of `top`."""
        arrivals: dict[PartialSum, list[isl.Map]] = {PartialSum(top.value): [start]}
        for own, instances in reach.items():
            for inner, step in self.parts(own).sums:
                need(instances.dim(isl.dim_type.out) == step.dim(isl.dim_type.in_), _MALFORMED)
                if not (reached := instances.apply_range(step)).is_empty():
                    arrivals.setdefault(inner, []).append(reached)
                    need(self._may_repeat or _keeps_apart(step, instances), _TWICE)
        need(arrivals.keys() == reach.keys(), "the partial sums are not those of the value")
        for own, ways in arrivals.items():
            need(all(way.space.has_equal_tuples(reach[own].space) for way in ways), _MALFORMED)
            need(reach[own].is_equal(reduce(isl.Map.union, ways)), "a partial sum goes elsewhere")
            need(self._may_repeat or are_disjoint(ways), _TWICE)
        return [
            Summand(own, term, product, found)
            for own, instances in reach.items()
            for term, product in self.parts(own).products
            if not (found := instances.intersect_range(product.points)).is_empty()
        ]

    @property
    def _may_repeat(self) -> bool:
        return algebras.is_idempotent(self.algebra)

    def _parts(self, own: PartialSum) -> Parts:
        *outer, inner = _projections(self.members(own), self.points(own))
        scale = Product(inner.domain(), own.coefficient, own.factors, tuple(outer))
        found = Parts([], [])
        for count, term in algebras.summands(self.algebra, own.value.term):
            for product in self._products(self.node(own.value)._replace(term=term)):
                product = scale.times(product.after(inner) if outer else product)
                product = product._replace(coefficient=product.coefficient * count)
                if step := self._step(product):
                    found.sums.append(step)
                else:
                    found.products.append((term, product))
        return found

    def _step(self, product: Product) -> tuple[PartialSum, isl.Map] | None:
        """The product as a partial sum, if it is to be multiplied out."""
        factors = product.factors
        sums = [k for k, factor in enumerate(factors) if factor.is_open]
        if not sums or (factors[1:] and len(sums) > self._how.most_sums):
            return None
        order = [*(k for k in range(len(factors)) if k != sums[-1]), sums[-1]]
        *outer, inner = (factors[k] for k in order)
        link = reduce(isl.Map.flat_range_product, (product.links[k] for k in order))
        link = link.intersect_domain(product.points).coalesce()
        return PartialSum(inner.value, product.coefficient, tuple(outer)), link

    def _products(
        self, node: Node, path: tuple[Node, ...] = (), is_open: bool = True, divides: bool = False
    ) -> list[Product]:
        """The term, or its reciprocal, as one product at each instance. Sums are factors."""
        points, algebra, found = node.assignment.points, self.algebra, list[Product]()
        node = node._replace(term=algebras.as_summand(node.term))
        number = algebras.coefficient_of(algebra, node.term)
        if self.flows.is_indirect(node):
            for origin, link in self.flows.origins(node).items():
                if origin in path:
                    raise RecurrenceError(origin.assignment.number)
                is_arm = origin.assignment is node.assignment and link.is_identity()
                opens = is_arm or origin.assignment.number in self._how.opened
                products = self._products(origin, (*path, origin), opens, divides)
                found += (product.after(link) for product in products)
        elif number is not None and (number or not divides):
            found.append(Product(points, 1 / number if divides else number))
        elif is_open and algebras.is_product(algebra, node.term):
            left, right = (node._replace(term=operand) for operand in node.term.operands)
            ones = self._products(left, path, divides=divides)
            others = self._products(right, path, divides=divides != (node.term.operator == "/"))
            found += (one.times(other) for one in ones for other in others)
        else:
            is_open = is_open and not divides and algebras.is_sum(algebra, node.term)
            factor = Factor(node.value, divides, is_open)
            found.append(Product(points, Fraction(1), (factor,), (points.identity(),)))
        return [product for product in found if not product.points.is_empty()]


def _projections(assignments: Sequence[Assignment], points: isl.Set) -> Iterator[isl.Map]:
    """From an instance of them all, to that of each."""
    names, first = anonymous(points.dim(isl.dim_type.set)), 0
    for own in assignments:
        rows = [Row.atom(first + k) for k in range(own.depth)]
        yield own.workspace.map("", names, rows).intersect_domain(points)
        first += own.depth


def _keeps_apart(step: isl.Map, reach: isl.Map) -> bool:
    """Whether no two instances that go into one value take the step to the same instance."""
    if step.is_injective():
        return True
    meeting = step.apply_range(step.reverse()) & reach.reverse().apply_range(reach)
    return meeting <= isl.Map.identity(meeting.space)


def are_disjoint(parts: Sequence[isl.Map]) -> bool:
    return all(one.is_disjoint(other) for one, other in combinations(parts, 2))
