"""A point within a region: the loops around it, and the instances that reach it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import islpy as isl

from recover.ir.extract.sizes import AlternativesError, Sizes
from recover.ir.nodes import Evaluate, Var
from recover.poly.domain import EVERYWHERE, TOO_MANY_ALTERNATIVES, Conjunction, Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop import c_types
from recover.poly.workspace import Workspace, anonymous, domain_of, extent
from recover.support import limits


@dataclass(frozen=True, slots=True)
class Point:
    sizes: Sizes
    counters: tuple[Var, ...] = ()
    domain: Domain = EVERYWHERE
    is_conditional: bool = False
    """Whether it is under an `if` or a `?:`."""
    size_tests: Domain = EVERYWHERE
    """What those ask of the parameters alone."""

    def within(self, condition: Domain) -> Point:
        return self if condition is EVERYWHERE else replace(self, domain=self.domain & condition)

    def branch(self, condition: Domain = EVERYWHERE) -> Point:
        varies = any(isinstance(atom, int) for atom in condition.atoms())
        tests = self.size_tests if varies else self.size_tests & condition
        return replace(self.within(condition), is_conditional=True, size_tests=tests)

    def position(self, var: Var) -> int | None:
        """That of the innermost loop around the point which has this counter."""
        return next((k for k, own in reversed([*enumerate(self.counters)]) if own is var), None)

    def divisions(self) -> list[tuple[Evaluate, Point]]:
        """Those that have become parameters since the last call. They can still trap there."""
        found, self.sizes.found.divisions = self.sizes.found.divisions, []
        return [(Evaluate(v, span=v.span), Point(self.sizes, own, at)) for v, own, at in found]

    def can_meet(self, condition: Domain) -> bool:
        """Whether any instance that gets here meets the condition."""
        return not self._answer(isl.Set.is_disjoint, condition)

    def implies(self, condition: Domain) -> bool:
        """Whether every instance that gets here meets the condition."""
        return self.domain.plainly_implies(condition) or self._answer(isl.Set.is_subset, condition)

    def _answer(self, relation: Callable[[isl.Set, isl.Set], bool], condition: Domain) -> bool:
        """The copies of an unrolled statement all ask the same."""
        key = relation.__name__, self.known, condition
        if (answer := self.sizes.answers.get(key)) is None:
            with self.sets(*key[1:]) as (known, wanted):
                answer = self.sizes.answers[key] = bool(relation(known, wanted))
        return answer

    def extent(self, row: Row) -> tuple[int | None, int | None]:
        """The least and the greatest value of a row here, at any sizes."""
        return _extent(tuple(self.sizes.parameters), len(self.counters), self.known, row)

    def sizes_that_ensure(self, condition: Domain) -> Domain:
        """The values of the parameters, within their types, at which `implies` would be true."""
        bounds = [
            Constraint(row)
            for name in self.sizes.parameters
            for low, high in [c_types.span(self.sizes.type_of(name))]
            for row in (Row.atom(name) - low, -Row.atom(name) + high)
        ]
        typed = Domain.of(*bounds) & self.sizes.assumed
        with self.sets(self.domain, typed, condition) as (here, sizes, wanted):
            unsafe = here.subtract(wanted).params()
            return domain_of(sizes.params().subtract(unsafe).coalesce().gist(sizes.params()))

    def opposite(self, condition: Domain) -> Domain:
        """Where the condition fails. Negating a union term by term would multiply its parts."""
        if len(condition.parts) < 2:
            return ~condition
        with self.sets(self.domain, condition) as (here, points):
            return domain_of(here.subtract(points).coalesce().gist(here))

    def tidied(self, condition: Domain) -> Domain:
        """The condition in as few parts as isl finds for the instances that get here."""
        if len(condition.parts) < 2:
            return condition
        with self.sets(self.domain, condition) as (here, points):
            return domain_of(here.intersect(points).coalesce().gist(here))

    def joined(self, is_union: bool, conditions: Sequence[Domain]) -> Domain:
        """Where any of many conditions holds, or where all do."""
        with self.sets(self.domain, *conditions) as (here, first, *others):
            points = first
            for other in others:
                points = points.union(other) if is_union else points.intersect(other)
                if points.n_basic_set() > limits.DOMAIN_PARTS:
                    points = here.intersect(points).coalesce()
                if points.n_basic_set() > limits.DOMAIN_PARTS:
                    raise AlternativesError(TOO_MANY_ALTERNATIVES)
            return domain_of(points)

    def is_bounded(self) -> bool:
        if all(_is_plainly_bounded(part, len(self.counters)) for part in self.domain.parts):
            return True
        with self.sets(self.domain) as (points,):
            return points.is_bounded()

    def simplified(self) -> Point:
        """The same instances in fewer parts. A single part stays as its author wrote it."""
        if len(self.domain.parts) < 2:
            return self
        with self.sets(self.domain) as (points,):
            return replace(self, domain=domain_of(points.coalesce()))

    @property
    def known(self) -> Domain:
        return self.domain & self.sizes.context(with_values=False) & self.sizes.facts

    @contextmanager
    def sets(self, *domains: Domain) -> Iterator[list[isl.Set]]:
        workspace = Workspace(tuple(self.sizes.parameters))
        counters = [f"__{k}" for k in range(len(self.counters))]
        with workspace.query("which instances of the kernel run"):
            yield [workspace.set("", counters, domain) for domain in domains]


@lru_cache(maxsize=256)
def _extent(
    parameters: tuple[str, ...], depth: int, domain: Domain, row: Row
) -> tuple[int | None, int | None]:
    workspace = Workspace(parameters)
    with workspace.query("which values an index takes"):
        return extent(workspace.map("", anonymous(depth), [row], domain).range(), 0)


def _is_plainly_bounded(part: Conjunction, depth: int) -> bool:
    """Whether each counter has a lower and an upper bound in terms of those around it."""
    ends = set()
    for row, is_equality in part:
        counters = [atom for atom in row.atoms() if isinstance(atom, int)]
        if counters and counters.count(last := max(counters)) == 1 and (sign := row.weight(last)):
            ends |= {(last, sign > 0), (last, (sign > 0) != is_equality)}
    return len(ends) == 2 * depth
