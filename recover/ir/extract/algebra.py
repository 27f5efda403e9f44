"""Subscripts as polynomials in their counters and sizes, which can be divided and factored."""

from collections.abc import Iterable, Mapping
from math import prod
from typing import Any

from sympy import ZZ, ring

from recover.ir.extract import polynomials
from recover.ir.extract.point import Point
from recover.ir.extract.sizes import Sizes
from recover.poly.row import ZERO, Atom, Row, atom_order

Polynomial = Any
"""An element of one of sympy's rings."""


class Algebra:
    """For some rows, with `definitions` put in. The first `depth` counters count as sizes."""

    def __init__(
        self,
        rows: Iterable[Row],
        sizes: Sizes,
        definitions: Mapping[str, Row] | None = None,
        depth: int = 0,
    ) -> None:
        self._sizes, self._definitions = sizes, definitions or {}
        terms = (term for row in (*rows, *self._definitions.values()) for term in row.terms)
        atoms = {factor for atom, _ in terms for factor in polynomials.factors_of(atom, sizes)}
        self._atoms = sorted(atoms, key=atom_order)
        self._varies = [
            any(isinstance(each, int) and each >= depth for each in Row.atom(atom).atoms())
            for atom in self._atoms
        ]
        self.ring, *variables = ring([f"x{k}" for k in range(len(atoms))], ZZ)
        self._variables = dict(zip(self._atoms, variables, strict=True))

    def polynomial(self, row: Row) -> Polynomial:
        def of_atom(atom: Atom) -> Polynomial:
            own = self._definitions.get(atom) if isinstance(atom, str) else None
            return self._variables[atom] if own is None else self.polynomial(own)

        factors = ((polynomials.factors_of(atom, self._sizes), w) for atom, w in row.terms)
        return sum((w * prod(map(of_atom, own)) for own, w in factors), self.ring(row.constant))

    def row(self, polynomial: Polynomial, point: Point) -> Row:
        total = ZERO
        for powers, weight in polynomial.terms():
            atoms = tuple(a for a, n in zip(self._atoms, powers, strict=True) for _ in range(n))
            total += polynomials.monomial(atoms, point) * int(weight)
        return total

    def strides(self, polynomial: Polynomial) -> dict[tuple[int, ...], Polynomial]:
        """What each product of counters is multiplied by. The part without any has the key ()."""
        found: dict[tuple[int, ...], Polynomial] = {}
        for powers, weight in polynomial.terms():
            counters = tuple(k for k, n in enumerate(powers) for _ in range(n * self._varies[k]))
            sizes = tuple(0 if v else n for n, v in zip(powers, self._varies, strict=True))
            found[counters] = found.get(counters, 0) + self.ring({sizes: weight})
        return found

    def is_affine(self, polynomial: Polynomial) -> bool:
        """Whether it is, if each product of sizes is a size."""
        strides = self.strides(polynomial).items()
        return all(not own or (len(own) == 1 and stride.is_ground) for own, stride in strides)
