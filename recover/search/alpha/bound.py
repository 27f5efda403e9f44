"""A lower bound on the number of row steps, for all coefficients and all lists of statements.

Each test tries every shape of script of some length, with the coefficients left open, as in
`chains`. If no shape can reach the target, no script can. docs/search.md has the argument in full.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from math import comb

from recover.search.alpha.chains import OpenRow, RowChains, opened, support
from recover.search.alpha.entries import does
from recover.search.alpha.matrices import Kind, Matrix, MatrixTask, Move
from recover.search.budget import Budget

_OpenMatrix = tuple[OpenRow, ...]

# One spare row is all that the tests allow for, and a second could pay from four spare steps on.
_MOST_SPARE_STEPS = 3
_MOST_JOINT_STEPS = 3


def alpha_bound(tasks: Sequence[MatrixTask], enough: int, budget: Budget) -> int:
    """A number of row steps that no script can beat. It stops improving at `enough`."""
    tasks = [task for task in tasks if task.source != task.target]
    if not tasks:
        return 0
    wrong_rows = {entry.row for task in tasks for entry in task.differences()}
    bound = max(1 if _one_move_does_all(tasks) else 2, (len(wrong_rows) + 1) // 2)
    for task in sorted(tasks, key=_new_row_count, reverse=True):
        bound = max(bound, fewest := _new_row_count(task))
        while bound < enough and bound - fewest <= _MOST_SPARE_STEPS:
            if _may_do_alone(task, bound, budget):
                break
            bound += 1
    while bound < min(enough, _MOST_JOINT_STEPS + 1) and not _may_do_jointly(tasks, bound, budget):
        bound += 1
    if bound < enough and any(map(_needs_shift, tasks)):
        # Shifts change offsets alone, so they come on top of what the other columns need.
        return max(bound, 1 + alpha_bound(list(map(_without_offsets, tasks)), enough - 1, budget))
    return bound


def _new_row_count(task: MatrixTask) -> int:
    return (Counter(task.target) - Counter(task.source)).total()


def _needs_shift(task: MatrixTask) -> bool:
    varying = task.iterators + task.floors
    has = [any(any(row[varying:]) for row in side) for side in (task.source, task.target)]
    return has[0] != has[1]


def _without_offsets(task: MatrixTask) -> MatrixTask:
    varying = task.iterators + task.floors
    source, target = (tuple((*row[:varying], 0) for row in side) for side in task[:2])
    return MatrixTask(source, target, task.iterators, task.floors)


def _one_move_does_all(tasks: Sequence[MatrixTask]) -> bool:
    entries = tasks[0].differences()
    if len(entries) == 1 and all(task.differences() == entries for task in tasks):
        return True
    return any(
        all(does(move, task.source, task.target) for task in tasks)
        for move in tasks[0].whole_row_moves()
    )


def _with_zero_rows(task: MatrixTask, depth: int) -> MatrixTask:
    zeros = ((0,) * len(task.source[0]),) * (depth - len(task.source))
    return task._replace(source=task.source + zeros, target=task.target + zeros)


def _may_do_alone(task: MatrixTask, steps: int, budget: Budget) -> bool:
    """False only if it is certain that the statement needs more steps."""
    # A script may embed a row just to compute in it.
    padded = _with_zero_rows(task, len(task.source) + 1)
    chains, layer, seen = RowChains(padded, budget), [padded.source], {padded.source}
    for swaps in range(steps - _new_row_count(task) + 1):
        if swaps:
            if not budget.spend(len(layer) * comb(len(padded.source), 2)):
                return True
            layer = [rows for rows in dict.fromkeys(_swapped(layer)) if rows not in seen]
            seen.update(layer)
        if any(chains.may_do_in(rows, steps - swaps) for rows in layer):
            return True
    return False


def _swapped(layer: list[Matrix]) -> Iterator[Matrix]:
    for rows in layer:
        for a, b in combinations(range(len(rows)), 2):
            yield Move(Kind.INTERCHANGE, a, b).apply(rows)


def _may_do_jointly(tasks: Sequence[MatrixTask], steps: int, budget: Budget) -> bool:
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


def _shape_applied(shape: Move, task: MatrixTask, matrix: _OpenMatrix) -> _OpenMatrix:
    rows, row = list(matrix), matrix[shape.row]
    if shape.kind == Kind.INTERCHANGE:
        rows[shape.row], rows[shape.other] = rows[shape.other], row
    elif shape.kind == Kind.SKEW:
        rows[shape.row] = opened(row, support(matrix[shape.other]))
    elif shape.kind == Kind.MULTIPLY:
        rows[shape.row] = opened(row, support(row))
    elif shape.kind == Kind.SHIFT:
        rows[shape.row] = opened(row, range(task.iterators + task.floors, len(row)))
    elif shape.other < task.iterators:
        rows[shape.row] = opened(row, [shape.other])
    return tuple(rows)
