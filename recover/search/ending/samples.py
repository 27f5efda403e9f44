"""A few concrete instances of each statement, to refute in microseconds most changes of order."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, repeat

from recover.poly.domain import Conjunction
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement

_MOST_POINTS = 81
_UNBOUNDED_REACH = 3


class Samples:
    """Instances at the corners of the domains, dated by the target."""

    def __init__(self, target: Schedule) -> None:
        self._target = {statement.name: statement for statement in target}
        divisors = [f.divisor for s in target for row in s.alpha for f in row.floors()]
        # Sizes differ from each other, and are large enough for more than one tile.
        smallest = 5 + 2 * max(divisors, default=0)
        self._sizes = {name: smallest + k for k, name in enumerate(target.parameters)}
        self._points: dict[str, list[tuple[int, ...]]] = {}
        self._values: dict[tuple[str, Row], list[int]] = {}
        self._dates: dict[str, list[tuple[int, ...]]] = {}

    def agree(self, statements: Sequence[Statement]) -> bool:
        """Whether these statements, as placed here, run their samples as the target does."""
        dated: list[tuple[tuple[int, ...], tuple[int, ...]]] = []
        for statement in statements:
            if statement.name not in self._dates:
                self._dates[statement.name] = list(self._dates_of(self._target[statement.name]))
            dated += zip(self._dates[statement.name], self._dates_of(statement), strict=True)
        return all(a[1] < b[1] for a, b in pairwise(sorted(dated)))

    def _dates_of(self, statement: Statement) -> Iterator[tuple[int, ...]]:
        name = statement.name
        if name not in self._points:
            self._points[name] = _corners(self._target[name], self._sizes)
        points = self._points[name]
        columns: list[Sequence[int] | Iterator[int]] = [repeat(statement.beta[0], len(points))]
        for row, place in zip(statement.alpha, statement.beta[1:], strict=True):
            if (name, row) not in self._values:
                self._values[name, row] = [row.evaluate(point, self._sizes) for point in points]
            columns += (self._values[name, row], repeat(place, len(points)))
        return zip(*columns, strict=True)


def _corners(statement: Statement, sizes: Mapping[str, int]) -> list[tuple[int, ...]]:
    found: dict[tuple[int, ...], None] = {}
    for part in statement.instances.parts:
        stages = _by_last_iterator(part, len(statement.iterators))
        points: list[tuple[int, ...]] = [()] if all(c.holds((), sizes) for c in stages[0]) else []
        for constraints in stages[1:]:
            points = [p for outer in points for p in _extended(outer, constraints, sizes)]
            points = points[:: 1 + (len(points) - 1) // _MOST_POINTS or 1]
        found.update(dict.fromkeys(points))
    return list(found)


def _by_last_iterator(part: Conjunction, count: int) -> list[Conjunction]:
    stages: list[Conjunction] = [()] * (count + 1)
    for constraint in part:
        last = max((atom for atom in constraint.row.atoms() if isinstance(atom, int)), default=-1)
        stages[last + 1] += (constraint,)
    return stages


def _extended(
    outer: tuple[int, ...], constraints: Conjunction, sizes: Mapping[str, int]
) -> list[tuple[int, ...]]:
    """The point continued with the first two values of the next iterator, and its last two."""
    lower, upper, unsolved = [], [], []
    for constraint in constraints:
        row = constraint.row
        if row.floors() or constraint.is_equality:
            unsolved.append(constraint)
        if not row.floors():
            weight, rest = row.weight(len(outer)), row.evaluate((*outer, 0), sizes)
            if weight > 0 or constraint.is_equality:
                lower.append(-(rest // weight))
            if weight < 0 or constraint.is_equality:
                upper.append(rest // -weight)
    first = max(lower, default=min(upper, default=0) - _UNBOUNDED_REACH)
    last = min(upper, default=first + 2 * _UNBOUNDED_REACH)
    ends = dict.fromkeys((first, first + 1, last - 1, last))
    points = [(*outer, x) for x in ends if first <= x <= last]
    return [point for point in points if all(c.holds(point, sizes) for c in unsolved)]
