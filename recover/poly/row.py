"""Rows: integer combinations of iterators, parameters, 1 and floors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import gcd
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Floor:
    """`floor(numerator / divisor)`. Only `Row.floor` makes one, so that it is in lowest terms."""

    numerator: Row
    divisor: int


Atom = int | str | Floor
"""An iterator by its position, a parameter by its name, or a floor."""


def atom_order(atom: Atom) -> tuple[Any, ...]:
    """A sort key: iterators, then parameters, then floors."""
    if isinstance(atom, int):
        return (0, atom)
    if isinstance(atom, str):
        return (1, atom)
    terms = tuple((atom_order(inner), weight) for inner, weight in atom.numerator.terms)
    return (2, terms, atom.numerator.constant, atom.divisor)


def atom_varies(atom: Atom) -> bool:
    """Whether the atom depends on an iterator."""
    return isinstance(atom, int) or (isinstance(atom, Floor) and atom.numerator.varies)


@dataclass(frozen=True, slots=True)
class Row:
    """One entry of a schedule, or any other quasi-affine expression of a statement.

    Iterators are positions, so rows compare across statements and across files whatever the
    loops are called. Build rows with `of`, `number` and arithmetic, which keep the terms sorted.
    """

    terms: tuple[tuple[Atom, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(weights: Mapping[Atom, int], constant: int = 0) -> Row:
        terms = [term for term in weights.items() if term[1]]
        if len(terms) > 1:
            terms.sort(key=lambda term: atom_order(term[0]))
        return Row(tuple(terms), constant)

    @staticmethod
    def number(value: int) -> Row:
        return Row((), value)

    @staticmethod
    def atom(atom: Atom) -> Row:
        return Row(((atom, 1),))

    def __bool__(self) -> bool:
        return bool(self.terms or self.constant)

    def __add__(self, other: Row | int) -> Row:
        if isinstance(other, int):
            return Row(self.terms, self.constant + other)
        weights = dict(self.terms)
        for atom, weight in other.terms:
            weights[atom] = weights.get(atom, 0) + weight
        return Row.of(weights, self.constant + other.constant)

    def __mul__(self, factor: int) -> Row:
        if not factor:
            return ZERO
        return Row(tuple((atom, w * factor) for atom, w in self.terms), self.constant * factor)

    def __neg__(self) -> Row:
        return self * -1

    def __sub__(self, other: Row | int) -> Row:
        return self + -other

    def __mod__(self, divisor: int) -> Row:
        return self - self.floor(divisor) * divisor

    @property
    def is_number(self) -> bool:
        return not self.terms

    @property
    def varies(self) -> bool:
        """Whether the row depends on an iterator."""
        return any(atom_varies(atom) for atom, _ in self.terms)

    @property
    def content(self) -> int:
        """The largest integer that divides the whole row; 0 for the zero row."""
        return gcd(self.constant, *(weight for _, weight in self.terms))

    def weight(self, atom: Atom) -> int:
        return next((weight for other, weight in self.terms if other == atom), 0)

    def atoms(self) -> Iterator[Atom]:
        """Every atom, those within floors too and before the floor that holds them."""
        for atom, _ in self.terms:
            if isinstance(atom, Floor):
                yield from atom.numerator.atoms()
            yield atom

    def floors(self) -> list[Floor]:
        """The floors that are terms of this row."""
        return [atom for atom, _ in self.terms if isinstance(atom, Floor)]

    def divided(self, divisor: int) -> Row:
        """The quotient by a divisor of every weight; the constant is rounded down."""
        return Row(tuple((atom, w // divisor) for atom, w in self.terms), self.constant // divisor)

    def floor(self, divisor: int) -> Row:
        """`floor(self / divisor)`, in one spelling whichever way a scheduler printed it.

        Whole multiples move out of the floor, nested floors merge, and the leading weight is
        positive, so that `floor(floor(i/32)/8)` equals `floor(i/256)`.
        """
        return _floor(self, divisor)

    def slopes(self) -> dict[int | str, Fraction]:
        """The row's weights were its floors exact divisions."""
        from fractions import Fraction

        total: dict[int | str, Fraction] = {}
        for atom, weight in self.terms:
            if isinstance(atom, Floor):
                parts = {v: s / atom.divisor for v, s in atom.numerator.slopes().items()}
            else:
                parts = {atom: Fraction(1)}
            for variable, slope in parts.items():
                total[variable] = total.get(variable, 0) + weight * slope
        return {variable: slope for variable, slope in total.items() if slope}

    def substitute(self, values: Mapping[int | str, Row]) -> Row:
        """The row with iterators and parameters replaced, all at once."""
        weights: dict[Atom, int] = {}
        constant = self.constant
        for atom, weight in self.terms:
            if isinstance(atom, Floor):
                value = atom.numerator.substitute(values).floor(atom.divisor)
            elif atom in values:
                value = values[atom]
            else:
                weights[atom] = weights.get(atom, 0) + weight
                continue
            constant += value.constant * weight
            for inner, factor in value.terms:
                weights[inner] = weights.get(inner, 0) + factor * weight
        return Row.of(weights, constant)

    def evaluate(self, point: Sequence[int], sizes: Mapping[str, int]) -> int:
        """The value at one instance, for the given values of the parameters."""
        total = self.constant
        for atom, weight in self.terms:
            if isinstance(atom, Floor):
                total += weight * (atom.numerator.evaluate(point, sizes) // atom.divisor)
            else:
                total += weight * (point[atom] if isinstance(atom, int) else sizes[atom])
        return total

    def text(self, iterators: Sequence[str]) -> str:
        """The row without spaces, as both the plain notation and isl read it: `2*t+i-1`."""
        parts: list[tuple[str, int]] = []
        constant = self.constant
        for atom, weight in self.terms:
            if isinstance(atom, Floor):
                name, weight, constant = _spell_floor(atom, weight, constant, (*iterators,))
            else:
                name = iterators[atom] if isinstance(atom, int) else atom
            parts.append((name, weight))
        return _spell_sum(parts, constant)


ZERO = Row()


@lru_cache(maxsize=4096)
def _floor(row: Row, divisor: int) -> Row:
    half = (divisor - 1) // 2
    inside = {atom: (weight + half) % divisor - half for atom, weight in row.terms}
    rest = Row.of(inside, row.constant % divisor)
    whole = (row - rest).divided(divisor)
    if rest.is_number:
        return whole
    common = gcd(divisor, *inside.values())
    if common > 1:
        return whole + rest.divided(common).floor(divisor // common)
    floors = rest.floors()
    if len(floors) == 1 and abs(sign := rest.weight(inner := floors[0])) == 1:
        own = inner.numerator if sign > 0 else -inner.numerator + (inner.divisor - 1)
        others = rest - Row.atom(inner) * sign
        return whole + (own + others * inner.divisor).floor(divisor * inner.divisor)
    leading = next((w for _, w in rest.terms if 2 * w != divisor), -rest.constant)
    if leading < 0:
        return whole - (-rest + (divisor - 1)).floor(divisor)
    return whole + Row.atom(Floor(rest, divisor))


def _spell_sum(parts: list[tuple[str, int]], constant: int) -> str:
    text = ""
    for name, weight in parts:
        text += "-" if weight < 0 else "+"
        text += name if abs(weight) == 1 else f"{abs(weight)}*{name}"
    if constant or not text:
        text += f"{constant:+}"
    return text.removeprefix("+")


@lru_cache(maxsize=1024)
def _spell_floor(
    floor: Floor, weight: int, constant: int, iterators: tuple[str, ...]
) -> tuple[str, int, int]:
    """The shortest way to spell a floor and a constant: `floor(-i/4)`, not `-floor((i+3)/4)`."""
    divisor = floor.divisor
    spellings = []
    for numerator, factor in ((floor.numerator, weight), (-floor.numerator + divisor - 1, -weight)):
        for taken in (0, constant // factor):
            inner = numerator + taken * divisor
            top = inner.text(iterators)
            bare = len(inner.terms) == 1 and not inner.constant
            name = f"floor({top}/{divisor})" if bare else f"floor(({top})/{divisor})"
            spellings.append((name, factor, constant - taken * factor))
    return min(spellings, key=lambda s: len(_spell_sum([(s[0], s[1])], s[2])))
