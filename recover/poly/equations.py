"""Linear equations between rows, solved by substitution in integers."""

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from recover.poly.row import Row


class Solution(NamedTuple):
    """Equations, solved by substitution for some of the `unknowns`. The rows `left` are 0 too."""

    unknowns: Container[int]
    solved: Mapping[int | str, Row] = {}
    left: tuple[Row, ...] = ()

    def with_zero(self, rows: Iterable[Row]) -> "Solution":
        solved, left = self.solved, list(self.left)
        for row in rows:
            gap = row.substitute(solved)
            if (unknown := self._pivot(gap)) is None:
                left.append(gap)
                continue
            value: dict[int | str, Row] = {unknown: Row.atom(unknown) - gap * gap.weight(unknown)}
            solved = {k: each.substitute(value) for k, each in solved.items()} | value
            left = [each.substitute(value) for each in left]
        return Solution(self.unknowns, solved, tuple(dict.fromkeys(filter(None, left))))

    def _pivot(self, row: Row) -> int | None:
        units = (a for a, weight in row.terms if isinstance(a, int) and abs(weight) == 1)
        return next((a for a in units if a in self.unknowns and [*row.atoms()].count(a) == 1), None)
