"""Whether rows give every instance a date of its own.

Rank settles nearly every case. The rest, such as `[100*i + j]` with `0 <= j < 100`, need an exact
integer test, and steps must check their preconditions without isl: hence Pugh's Omega test.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd

from recover.model.domain import Conjunction, Domain
from recover.model.errors import UndecidedError
from recover.model.linear import RowSpace
from recover.model.row import Atom, Floor, Row

_Vector = list[int]  # The constant, then a weight per variable.
_BUDGET = 100_000


def has_full_rank(rows: Sequence[Row], iterator_count: int) -> bool:
    """Whether each iterator is a linear combination of the rows."""
    space = RowSpace(rows)
    return all(Row.atom(position) in space for position in range(iterator_count))


def is_one_to_one(rows: Sequence[Row], iterator_count: int, domain: Domain) -> bool:
    if has_full_rank(rows, iterator_count):
        return True
    solver = _Omega()
    return not any(
        solver.solvable(*_collision(rows, first, second, position))
        for first, second in product(domain.parts, repeat=2)
        for position in range(iterator_count)
    )


def _collision(
    rows: Sequence[Row], first: Conjunction, second: Conjunction, position: int
) -> tuple[list[_Vector], list[_Vector]]:
    """Equalities and inequalities for two instances with one date that differ at `position`."""
    mentioned = [*rows, Row.atom(position), *(c.row for c in first + second)]
    atoms = dict.fromkeys(atom for row in mentioned for atom in row.atoms())

    def key(atom: Atom, side: int) -> tuple[Atom, int]:
        return (atom, 0 if isinstance(atom, str) else side)

    keys = dict.fromkeys(key(atom, side) for atom in atoms for side in (0, 1))
    columns = {name: column for column, name in enumerate(keys, 1)}

    def vector(*sides: Row) -> _Vector:
        total = [sum(row.constant for row in sides)] + [0] * len(columns)
        for side, row in enumerate(sides):
            for atom, weight in row.terms:
                total[columns[key(atom, side)]] += weight
        return total

    equalities = [vector(row, -row) for row in rows]
    inequalities = [vector(Row.atom(position) - 1, -Row.atom(position))]
    for side, part in enumerate((first, second)):
        before = [Row()] * side
        for c in part:
            (equalities if c.is_equality else inequalities).append(vector(*before, c.row))
        for atom in atoms:
            if isinstance(atom, Floor):
                remainder = atom.numerator - Row.atom(atom) * atom.divisor
                inequalities.append(vector(*before, remainder))
                inequalities.append(vector(*before, -remainder + (atom.divisor - 1)))
    return equalities, inequalities


class _Omega:
    def __init__(self) -> None:
        self._work = 0

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _BUDGET:
            raise UndecidedError("cannot decide within the work limit if a schedule is one-to-one")

    def solvable(self, equalities: list[_Vector], inequalities: list[_Vector]) -> bool:
        """Whether integers exist that make the equalities 0 and the inequalities at least 0."""
        self._spend(1 + len(inequalities))
        system = [list(vector) for vector in equalities + inequalities]
        for _ in equalities:
            if not _eliminate(system.pop(0), system):
                return False
        tightest: dict[tuple[int, ...], int] = {}
        for constant, *weights in system:
            if common := gcd(*weights):
                direction = tuple(weight // common for weight in weights)
                bound = constant // common
                tightest[direction] = min(bound, tightest.get(direction, bound))
            elif constant < 0:
                return False
        system = [[bound, *direction] for direction, bound in tightest.items()]
        for direction, bound in tightest.items():
            opposite = tightest.get(tuple(-weight for weight in direction))
            if opposite is not None and bound + opposite <= 0:
                return self.solvable([[bound, *direction]], system)
        return not system or self._project(system)

    def _project(self, system: list[_Vector]) -> bool:
        def difficulty(column: int) -> tuple[int, int]:
            lower = [v[column] for v in system if v[column] > 0]
            upper = [-v[column] for v in system if v[column] < 0]
            return min(max(lower, default=0), max(upper, default=0)), len(lower) * len(upper)

        used = [c for c in range(1, len(system[0])) if any(v[c] for v in system)]
        column = min(used, key=difficulty)
        self._spend(difficulty(column)[1])
        if not self.solvable([], list(_shadow(system, column, dark=False))):
            return False
        if difficulty(column)[0] <= 1:
            return True
        if self.solvable([], list(_shadow(system, column, dark=True))):
            return True
        # A solution outside the dark shadow lies close to one of the lower bounds.
        widest = max(-v[column] for v in system)
        return any(
            self.solvable([[v[0] - gap, *v[1:]]], system)
            for v in system
            if v[column] > 0
            for gap in range((widest * v[column] - widest - v[column]) // widest + 1)
        )


def _eliminate(equality: _Vector, others: list[_Vector]) -> bool:
    """Solve the equality for one variable, by Euclid's changes of variables, and substitute."""
    while len(used := [c for c in range(1, len(equality)) if equality[c]]) > 1:
        pivot = min(used, key=lambda column: abs(equality[column]))
        for column in used:
            if column != pivot:
                times = equality[column] // equality[pivot]
                for vector in (equality, *others):
                    vector[column] -= times * vector[pivot]
    if not used:
        return equality[0] == 0
    value, remainder = divmod(-equality[0], equality[used[0]])
    for vector in others:
        vector[0] += value * vector[used[0]]
        vector[used[0]] = 0
    return remainder == 0


def _shadow(system: list[_Vector], column: int, dark: bool) -> Iterator[_Vector]:
    yield from (vector for vector in system if not vector[column])
    for lower, upper in product(system, repeat=2):
        a, b = lower[column], -upper[column]
        if a > 0 and b > 0:
            combined = [b * x + a * y for x, y in zip(lower, upper, strict=True)]
            combined[0] -= (a - 1) * (b - 1) * dark
            yield combined
