"""Linear dependence between rows, in integers. Each floor counts as a variable of its own."""

from collections.abc import Iterable, Sequence
from math import gcd, lcm

from recover.poly.row import Atom, Row, atom_varies

_Weights = dict[Atom, int]
_Basis = list[tuple[Atom, _Weights]]


class RowSpace:
    """What a growing list of rows determines, constants and parameters aside."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._basis: _Basis = []
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> bool:
        """Take in a row, and say whether it was independent of those before."""
        return _extend(self._basis, _varying(row))

    def __contains__(self, row: Row) -> bool:
        return not _reduced(self._basis, _varying(row))

    def __len__(self) -> int:
        return len(self._basis)


def rank(matrix: Iterable[Sequence[int]]) -> int:
    basis: _Basis = []
    return sum(_extend(basis, {k: x for k, x in enumerate(row) if x}) for row in matrix)


def combination(wanted: Row, rows: Sequence[Row]) -> list[int] | None:
    """Integer factors by which the rows sum to the wanted one, constants and parameters aside."""
    basis: _Basis = []
    for k, row in enumerate(rows):  # A name is never a pivot, so it counts its row's share.
        _extend(basis, _varying(row) | {str(k): -1})
    rest = _reduced(basis, _varying(wanted) | {"scale": 1})
    if any(atom_varies(atom) or weight % rest["scale"] for atom, weight in rest.items()):
        return None
    return [rest.get(str(k), 0) // rest["scale"] for k in range(len(rows))]


def directions(rows: Sequence[Row]) -> list[Row]:
    """The rows with their floors as exact divisions, scaled back to integers."""
    found = []
    for row in rows:
        if row.floors():
            slopes = row.slopes()
            scale = lcm(*(slope.denominator for slope in slopes.values()))
            row = Row.of({atom: int(slope * scale) for atom, slope in slopes.items()})
        found.append(row)
    return found


def _varying(row: Row) -> _Weights:
    return {atom: weight for atom, weight in row.terms if atom_varies(atom)}


def _extend(basis: _Basis, weights: _Weights) -> bool:
    rest = _reduced(basis, weights)
    if (pivot := next(filter(atom_varies, rest), None)) is not None:
        basis.append((pivot, rest))
    return pivot is not None


def _reduced(basis: _Basis, rest: _Weights) -> _Weights:
    for pivot, base in basis:
        if own := rest.get(pivot):
            common = gcd(own, base[pivot])
            keep, take = base[pivot] // common, own // common
            rest = {
                atom: weight
                for atom in rest | base
                if (weight := keep * rest.get(atom, 0) - take * base.get(atom, 0))
            }
    return rest
