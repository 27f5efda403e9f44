"""A lower bound on the number of row steps, for all coefficients and all lists of statements.

Each test tries every shape of script of some length, with the coefficients left open: an entry that
an open coefficient has touched is None and may be anything. If no shape can reach the target, no
script can. docs/search.md has the argument in full.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from math import comb

from recover.search.alpha.entries import does
from recover.search.alpha.matrices import Kind, Matrix, Move, Task, Vector
from recover.search.budget import Budget

_Open = tuple[int | None, ...]
_OpenMatrix = tuple[_Open, ...]

# One spare row is all that the tests allow for, and a second could pay from four spare steps on.
_MOST_SPARE_STEPS = 3
_MOST_JOINT_STEPS = 3


def alpha_bound(tasks: Sequence[Task], enough: int, budget: Budget) -> int:
    """A number of row steps that no script can beat. It stops improving at `enough`."""
    tasks = [task for task in tasks if task.source != task.target]
    if not tasks:
        return 0
    wrong_rows = {entry.row for task in tasks for entry in task.differences()}
    bound = max(1 if _one_move_does_all(tasks) else 2, (len(wrong_rows) + 1) // 2)
    for task in sorted(tasks, key=_new_row_count, reverse=True):
        bound = max(bound, fewest := _new_row_count(task))
        while bound < enough and bound - fewest <= _MOST_SPARE_STEPS:
            if _OneStatement(task, budget).may_do_in(bound):
                break
            bound += 1
    while bound < min(enough, _MOST_JOINT_STEPS + 1) and not _may_do_jointly(tasks, bound, budget):
        bound += 1
    if bound < enough and any(map(_needs_shift, tasks)):
        # Shifts change offsets alone, so they come on top of what the other columns need.
        return max(bound, 1 + alpha_bound(list(map(_without_offsets, tasks)), enough - 1, budget))
    return bound


def _new_row_count(task: Task) -> int:
    return (Counter(task.target) - Counter(task.source)).total()


def _needs_shift(task: Task) -> bool:
    varying = task.iterators + task.floors
    has = [any(any(row[varying:]) for row in side) for side in (task.source, task.target)]
    return has[0] != has[1]


def _without_offsets(task: Task) -> Task:
    varying = task.iterators + task.floors
    source, target = (tuple((*row[:varying], 0) for row in side) for side in task[:2])
    return Task(source, target, task.iterators, task.floors)


def _one_move_does_all(tasks: Sequence[Task]) -> bool:
    entries = tasks[0].differences()
    if len(entries) == 1 and all(task.differences() == entries for task in tasks):
        return True
    return any(
        all(does(move, task.source, task.target) for task in tasks)
        for move in tasks[0].whole_row_moves()
    )


def _with_zero_rows(task: Task, depth: int) -> Task:
    zeros = ((0,) * len(task.source[0]),) * (depth - len(task.source))
    return task._replace(source=task.source + zeros, target=task.target + zeros)


def _opened(row: _Open, columns: Sequence[int] | range) -> _Open:
    return tuple([None if k in columns else x for k, x in enumerate(row)])


def _support(row: _Open) -> list[int]:
    return [k for k, x in enumerate(row) if x != 0]


class _OneStatement:
    """Follows each row of one statement through a script, whatever Interchanges do to its place.

    The last step on a row must give the target's row, so only the steps before it are open.
    """

    def __init__(self, task: Task, budget: Budget) -> None:
        # A script may embed a row just to compute in it.
        self._source, self._target = _with_zero_rows(task, len(task.source) + 1)[:2]
        self._iterators, self._varying = task.iterators, task.iterators + task.floors
        self._fewest = _new_row_count(task)
        self._budget = budget
        self._reaches: dict[tuple[_Open, Vector, _Open | None], bool] = {}

    def may_do_in(self, steps: int) -> bool:
        """False only if it is certain that more steps are needed."""
        layer, seen = [self._source], {self._source}
        for swaps in range(steps - self._fewest + 1):
            if swaps:
                if not self._budget.spend(len(layer) * comb(len(self._source), 2)):
                    return True
                layer = [rows for rows in dict.fromkeys(_swapped(layer)) if rows not in seen]
                seen.update(layer)
            for rows in layer:
                wrong = sum(a != b for a, b in zip(rows, self._target, strict=True))
                spare = steps - swaps - wrong
                if spare >= 0 and self._search(tuple((row,) for row in rows), spare, set()):
                    return True
        return False

    def _search(self, chains: tuple[_OpenMatrix, ...], spare: int, seen: set[object]) -> bool:
        """`chains` holds the values that each row has had so far."""
        if not self._budget.spend(8 * len(chains)):
            return True
        pool = self._values_to_skew_by(chains)
        if all(self._can_finish(at, chain, pool) for at, chain in enumerate(chains)):
            return True
        for at, chain in enumerate(chains):
            # A row that was right needs a further step to be right again.
            cost = 2 if chain == (self._target[at],) else 1
            for value in self._next_values(at, chain[-1], pool) if cost <= spare else ():
                longer = (*chains[:at], (*chain, value), *chains[at + 1 :])
                if longer not in seen:
                    seen.add(longer)
                    if self._search(longer, spare - cost, seen):
                        return True
        return False

    def _values_to_skew_by(self, chains: tuple[_OpenMatrix, ...]) -> list[tuple[int, _Open]]:
        pool = [(at, value) for at, chain in enumerate(chains) for value in chain]
        waiting = [at for at, chain in enumerate(chains) if chain != (self._target[at],)]
        while done := [at for at in waiting if self._can_finish(at, chains[at], pool)]:
            pool += [(at, self._target[at]) for at in done]
            waiting = [at for at in waiting if at not in done]
        return pool

    def _next_values(self, at: int, row: _Open, pool: list[tuple[int, _Open]]) -> list[_Open]:
        touched: list[Sequence[int]] = [[k] for k in range(self._iterators)]
        touched += [range(self._varying, len(row)), _support(row)]
        touched += [_support(value) for owner, value in pool if owner != at]
        return list(dict.fromkeys(_opened(row, columns) for columns in touched if columns))

    def _can_finish(self, at: int, chain: _OpenMatrix, pool: list[tuple[int, _Open]]) -> bool:
        have, want = chain[-1], self._target[at]
        for by in (None, *(value for owner, value in pool if owner != at)):
            key = (have, want, by)
            if key not in self._reaches:
                self._reaches[key] = (
                    self._alone(have, want) if by is None else _skews_to(have, want, by)
                )
            if self._reaches[key]:
                return True
        return False

    def _alone(self, have: _Open, want: Vector) -> bool:
        """Whether a Reshape, a Shift or a scaling may give the wanted row."""
        known = [(k, x, want[k]) for k, x in enumerate(have) if x is not None]
        wrong = [k for k, x, y in known if x != y]
        if (
            not wrong
            or wrong[0] >= self._varying
            or (len(wrong) == 1 and wrong[0] < self._iterators)
        ):
            return True
        a, b = have[wrong[0]], want[wrong[0]]
        if not a or not b or not (a == -b or (a * b > 0 and not (a % b and b % a))):
            return False
        return all(x * b == y * a for _, x, y in known)


def _swapped(layer: list[Matrix]) -> Iterator[Matrix]:
    for rows in layer:
        for a, b in combinations(range(len(rows)), 2):
            yield Move(Kind.INTERCHANGE, a, b).apply(rows)


def _skews_to(have: _Open, want: Vector, by: _Open) -> bool:
    gaps = [(y - x, z) for x, y, z in zip(have, want, by, strict=True) if x is not None]
    factor = next((gap // z for gap, z in gaps if z), 1)
    return factor != 0 and all(
        gap % factor == 0 if z is None else gap == factor * z for gap, z in gaps
    )


def _may_do_jointly(tasks: Sequence[Task], steps: int, budget: Budget) -> bool:
    """Whether some shapes of steps, of which each statement takes any, may serve all at once."""
    # Filling, using and clearing a spare row takes three steps.
    depth = max(len(task.source) for task in tasks) + (steps >= 3)
    shapes = [Move(Kind.INTERCHANGE, *rows) for rows in combinations(range(depth), 2)]
    shapes += [Move(Kind.SKEW, *rows) for rows in permutations(range(depth), 2)]
    for row in range(depth):
        shapes += [Move(Kind.MULTIPLY, row), Move(Kind.SHIFT, row)]
        shapes += [Move(Kind.RESHAPE, row, k) for k in range(max(t.iterators for t in tasks))]
    padded = [_with_zero_rows(task, depth) for task in tasks]

    def search(reached: list[set[_OpenMatrix]], left: int) -> bool:
        # The statement farthest from its target says how many rows must still be written.
        distance = max(
            min(_wrong_row_count(matrix, task.target) for matrix in matrices)
            for task, matrices in zip(padded, reached, strict=True)
        )
        if not budget.spend(4 * depth * sum(map(len, reached))) or distance == 0:
            return True
        return distance <= 2 * left and any(
            search(
                [
                    matrices | {_shape_applied(shape, task, matrix) for matrix in matrices}
                    for task, matrices in zip(padded, reached, strict=True)
                ],
                left - 1,
            )
            for shape in shapes
        )

    return search([{task.source} for task in padded], steps)


def _wrong_row_count(matrix: _OpenMatrix, target: Matrix) -> int:
    return sum(
        have != want and any(x is not None and x != y for x, y in zip(have, want, strict=True))
        for have, want in zip(matrix, target, strict=True)
    )


def _shape_applied(shape: Move, task: Task, matrix: _OpenMatrix) -> _OpenMatrix:
    rows, row = list(matrix), matrix[shape.row]
    if shape.kind == Kind.INTERCHANGE:
        rows[shape.row], rows[shape.other] = rows[shape.other], row
    elif shape.kind == Kind.SKEW:
        rows[shape.row] = _opened(row, _support(matrix[shape.other]))
    elif shape.kind == Kind.MULTIPLY:
        rows[shape.row] = _opened(row, _support(row))
    elif shape.kind == Kind.SHIFT:
        rows[shape.row] = _opened(row, range(task.iterators + task.floors, len(row)))
    elif shape.other < task.iterators:
        rows[shape.row] = _opened(row, [shape.other])
    return tuple(rows)
