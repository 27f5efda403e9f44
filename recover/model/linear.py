"""Linear dependence between rows, in integers. Each floor counts as a variable of its own."""

from collections.abc import Iterable
from math import gcd

from recover.model.row import Atom, Row, atom_varies


class RowSpace:
    """What a growing list of rows determines, constants and parameters aside."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._basis: list[tuple[Atom, dict[Atom, int]]] = []
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> bool:
        """Take in a row, and say whether it was independent of those before."""
        rest = self._reduce(row)
        if rest:
            self._basis.append((next(iter(rest)), rest))
        return bool(rest)

    def __contains__(self, row: Row) -> bool:
        return not self._reduce(row)

    def __len__(self) -> int:
        return len(self._basis)

    def _reduce(self, row: Row) -> dict[Atom, int]:
        rest = {atom: weight for atom, weight in row.terms if atom_varies(atom)}
        for pivot, base in self._basis:
            if own := rest.get(pivot):
                common = gcd(own, base[pivot])
                keep, take = base[pivot] // common, own // common
                rest = {
                    atom: weight
                    for atom in {**rest, **base}
                    if (weight := keep * rest.get(atom, 0) - take * base.get(atom, 0))
                }
        return rest
