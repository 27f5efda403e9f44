"""Canonical bodies, and the equations under which two statements compute the same."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from sys import maxsize
from typing import NamedTuple

from recover.check.formulas import Term, formula
from recover.poly.domain import Constraint, Domain
from recover.poly.equations import Solution
from recover.poly.row import Row
from recover.poly.scop.body import substituted
from recover.poly.scop.findings import Instance
from recover.poly.scop.kernel import Computation, Kernel

_MOST_PAIRINGS = 32
_Element = tuple[str, bool, tuple[Row, ...]]


class CanonicalBody(NamedTuple):
    """A statement's distinct accesses, the writes first, and its formula where that is known."""

    elements: tuple[_Element, ...]
    formula: Term | None

    @staticmethod
    def of(computation: Computation) -> "CanonicalBody":
        elements = (
            (access.array, access.is_write, tuple(r for r in access.subscripts if r is not None))
            for access in sorted(computation.accesses or (), key=lambda access: not access.is_write)
        )
        body = computation.body or computation.sketch
        return CanonicalBody(
            tuple(dict.fromkeys(elements)), formula(body, computation.wraps) if body else None
        )

    @property
    def rows(self) -> list[Row]:
        """All that tells one instance from another."""
        if self.formula:
            return [
                row
                for row in dict.fromkeys(r for t in self.formula.parts() for r in t.rows)
                if not row.is_number
            ]
        return [row for _, _, subscripts in self.elements for row in subscripts]

    def accesses_only(self) -> "CanonicalBody":
        return CanonicalBody(self.elements, None)

    def at(self, point: Sequence[int], sizes: Mapping[str, int]) -> "CanonicalBody":
        """That of one instance."""

        def numbers(rows: Sequence[Row]) -> tuple[Row, ...]:
            return tuple(Row.number(row.evaluate(point, sizes)) for row in rows)

        def fixed(term: Term) -> Term:
            return term._replace(operands=tuple(map(fixed, term.operands)), rows=numbers(term.rows))

        elements = ((array, is_write, numbers(rows)) for array, is_write, rows in self.elements)
        return CanonicalBody(tuple(dict.fromkeys(elements)), self.formula and fixed(self.formula))


class Pairing(NamedTuple):
    """What it takes for two statements to do the same, each row of one being a row of the other.

    The other's iterators are numbered after the `offset` own ones. Some are `solved`, and the rows
    that are `left` must be 0.
    """

    offset: int
    solved: Mapping[int | str, Row]
    left: tuple[Row, ...] = ()

    def with_equal(self, own: Sequence[Row], other: Sequence[Row]) -> "Pairing | None":
        gaps = (ours - moved(theirs, self.offset) for ours, theirs in zip(own, other, strict=True))
        unknowns = range(self.offset, maxsize)
        _, solved, left = Solution(unknowns, self.solved, self.left).with_zero(gaps)
        return None if any(row.is_number for row in left) else Pairing(self.offset, solved, left)

    def gives(self, iterator: int) -> bool:
        return self.offset + iterator in self.solved

    def instance(self, count: int) -> tuple[Row, ...]:
        """The other's iterators. Those that are not solved stand for themselves."""
        places = range(self.offset, self.offset + count)
        return tuple(self.solved.get(k, Row.atom(k)) for k in places)

    @property
    def condition(self) -> Domain:
        return Domain.of(*(Constraint(row, is_equality=True) for row in self.left))


@lru_cache(maxsize=4096)
def moved(row: Row, count: int) -> Row:
    """With its iterators so many places further on."""
    return row.substitute({a: Row.atom(a + count) for a in row.atoms() if isinstance(a, int)})


def pairings(own: CanonicalBody, count: int, other: CanonicalBody) -> Iterator[Pairing]:
    """Each way for both to do the same: by their formulas, or else by their accesses."""
    if {element[:2] for element in own.elements} != {element[:2] for element in other.elements}:
        return iter(())
    start = Pairing(count, {})
    if own.formula and other.formula:
        if not _have_one_shape(own.formula, other.formula):  # That takes no equations.
            return iter(())
        return islice(_terms(start, [own.formula], [other.formula]), _MOST_PAIRINGS)
    return islice(_elements(start, own.elements, other.elements, set()), _MOST_PAIRINGS)


def _have_one_shape(own: Term, other: Term) -> bool:
    return own.is_like(other) and any(
        all(map(_have_one_shape, own.operands, order)) for order in other.operand_orders()
    )


def _terms(start: Pairing, owns: Sequence[Term], others: Sequence[Term]) -> Iterator[Pairing]:
    if not owns:
        yield start
        return
    own, other = owns[0], others[0]
    if own.is_like(other) and (
        first := start.with_equal(own.rows, other.rows) if own.rows else start
    ):
        for operands in other.operand_orders():
            for narrower in _terms(first, own.operands, operands):
                yield from _terms(narrower, owns[1:], others[1:])


def _elements(
    start: Pairing, owns: Sequence[_Element], others: Sequence[_Element], used: set[_Element]
) -> Iterator[Pairing]:
    """Those under which each of the other's accesses is one of the own."""
    if not others:
        yield from [start] if len(used) == len(owns) else []
        return
    (array, is_write, subscripts), *rest = others
    for own in sorted(owns, key=lambda element: element in used):
        fits = own[:2] == (array, is_write) and len(own[2]) == len(subscripts)
        has_room = len(used | {own}) + len(rest) >= len(owns)
        if fits and has_room and (narrower := start.with_equal(own[2], subscripts)):
            yield from _elements(narrower, owns, rest, used | {own})


def are_indistinguishable(
    kernel: Kernel, one: Instance, other: Instance, sizes: Mapping[str, int]
) -> bool:
    """Whether two instances do the very same, so that no program can tell which of them it runs."""

    def computed(instance: Instance) -> Term | None:
        own = next(c for c in kernel.computations if c.statement == instance.statement)
        numbers: list[tuple[int | str, int]] = [*sizes.items(), *enumerate(instance.point)]
        values = {atom: Row.number(value) for atom, value in numbers}
        body = own.body or own.sketch
        return formula([substituted(part, values) for part in body]) if body else None

    return computed(one) is not None and computed(one) == computed(other)
