"""Which instances of two statements do the same work."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import islpy as isl

from recover.analysis.relations import anonymous
from recover.matching.formulas import Term, formula
from recover.model.body import substituted
from recover.model.findings import Instance
from recover.model.kernel import Computation, Kernel
from recover.model.row import Row
from recover.model.workspace import Workspace

_Element = tuple[str, bool, tuple[Row, ...]]


class Work(NamedTuple):
    """A statement's distinct accesses, the writes first, and its formula where that is known."""

    elements: tuple[_Element, ...]
    formula: Term | None

    @staticmethod
    def of(computation: Computation) -> "Work":
        elements = (
            (access.array, access.is_write, tuple(r for r in access.subscripts if r is not None))
            for access in sorted(computation.accesses or (), key=lambda access: not access.is_write)
        )
        body = computation.body or computation.sketch
        return Work(
            tuple(dict.fromkeys(elements)), formula(body, computation.wraps) if body else None
        )

    @property
    def rows(self) -> list[Row]:
        """All that tells one instance's work from another's."""
        if self.formula:
            return [row for row in dict.fromkeys(self.formula.all_rows()) if not row.is_number]
        return [row for _, _, subscripts in self.elements for row in subscripts]

    def accesses_only(self) -> "Work":
        return Work(self.elements, None)


class Equations:
    """Narrows a relation from the `points` of one statement to the instances of another.

    A relation that no longer has all the points is given up.
    """

    def __init__(self, workspace: Workspace, points: isl.Set) -> None:
        self._workspace, self._points = workspace, points

    def alike(self, relation: isl.Map, own: Work, other: Work) -> Iterator[isl.Map]:
        """Each way for both to do the same: by their formulas, or else by their accesses."""
        if {element[:2] for element in own.elements} != {element[:2] for element in other.elements}:
            return iter(())
        if own.formula and other.formula:
            return self._terms(relation, [own.formula], [other.formula])
        return self._elements(relation, own.elements, other.elements, set())

    def equal(self, relation: isl.Map, own: Sequence[Row], other: Sequence[Row]) -> isl.Map | None:
        if own or other:
            left = self._workspace.map("", anonymous(relation.dim(isl.dim_type.in_)), own)
            right = self._workspace.map("", anonymous(relation.dim(isl.dim_type.out)), other)
            relation = relation.intersect(left.apply_range(right.reverse()))
        return relation if self._points.is_subset(relation.domain()) else None

    def _terms(
        self, relation: isl.Map, owns: Sequence[Term], others: Sequence[Term]
    ) -> Iterator[isl.Map]:
        if not owns:
            yield relation
            return
        own, other = owns[0], others[0]
        if not own.is_like(other):
            return
        if (start := self.equal(relation, own.rows, other.rows) if own.rows else relation) is None:
            return
        turned = [other.operands[::-1]] * other.is_commutative
        for operands in dict.fromkeys([other.operands, *turned]):
            for narrower in self._terms(start, own.operands, operands):
                yield from self._terms(narrower, owns[1:], others[1:])

    def _elements(
        self,
        relation: isl.Map,
        owns: Sequence[_Element],
        others: Sequence[_Element],
        used: set[_Element],
    ) -> Iterator[isl.Map]:
        """The relations under which each of the other's accesses is one of the own."""
        if not others:
            yield from [relation] if len(used) == len(owns) else []
            return
        (array, is_write, subscripts), *rest = others
        for own in sorted(owns, key=lambda element: element in used):
            fits = own[:2] == (array, is_write) and len(own[2]) == len(subscripts)
            if fits and len(used | {own}) + len(rest) >= len(owns):
                narrower = self.equal(relation, own[2], subscripts)
                if narrower is not None:
                    yield from self._elements(narrower, owns, rest, used | {own})


def are_twins(kernel: Kernel, one: Instance, other: Instance, sizes: Mapping[str, int]) -> bool:
    """Whether two instances do the very same, so that no program can tell which of them it runs."""

    def work(instance: Instance) -> Term | None:
        own = next(c for c in kernel.computations if c.statement == instance.statement)
        numbers: list[tuple[int | str, int]] = [*sizes.items(), *enumerate(instance.point)]
        values = {atom: Row.number(value) for atom, value in numbers}
        body = own.body or own.sketch
        return formula([substituted(part, values) for part in body]) if body else None

    return work(one) is not None and work(one) == work(other)
