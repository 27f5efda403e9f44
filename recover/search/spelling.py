"""Between schedules and the searches' own views of them, in both directions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recover.poly.injectivity import has_full_rank, is_one_to_one
from recover.poly.row import ZERO, Atom, Row
from recover.poly.schedule import Path, Statement
from recover.search.alpha.matrices import Kind, Matrix, MatrixTask, Move
from recover.search.beta.layout import Edit, Editor, SetHeight, Shuffle, TreeLayout, stretches
from recover.support.errors import UndecidedError
from recover.transform.steps import (
    Densify,
    Fuse,
    Grain,
    Interchange,
    Reorder,
    Reshape,
    Reverse,
    Shift,
    Skew,
    Split,
    Step,
)
from recover.transform.steps.rows import dimension_of


def padded(statement: Statement, depth: int) -> Statement:
    """The statement as Embeds would leave it."""
    missing = depth - statement.depth
    if missing <= 0:
        return statement
    return statement.placed(
        (*statement.alpha, *[ZERO] * missing), (*statement.beta, *[0] * missing)
    )


@dataclass(frozen=True, slots=True)
class _OnDomain:
    statement: Statement
    columns: tuple[Atom, ...]

    def __call__(self, matrix: Matrix) -> bool:
        rows = [Row.of(dict(zip(self.columns, row, strict=False)), row[-1]) for row in matrix]
        try:
            return is_one_to_one(rows, len(self.statement.iterators), self.statement.instances)
        except UndecidedError:
            return False


def columns_of(own: Statement, goal: Statement, parameters: Sequence[str]) -> tuple[Atom, ...]:
    floors = dict.fromkeys(floor for row in own.alpha + goal.alpha for floor in row.floors())
    return (*range(len(own.iterators)), *floors, *parameters)


def matrix_of(rows: Sequence[Row], columns: Sequence[Atom]) -> Matrix:
    weights = [dict(row.terms) for row in rows]
    return tuple(
        (*[weight.get(atom, 0) for atom in columns], row.constant)
        for row, weight in zip(rows, weights, strict=True)
    )


def task_of(own: Statement, goal: Statement, parameters: Sequence[str]) -> MatrixTask:
    """The matrices of two equally deep schedules of one statement."""
    count, columns = len(own.iterators), columns_of(own, goal, parameters)
    floors = len(columns) - count - len(parameters)
    task = MatrixTask(matrix_of(own.alpha, columns), matrix_of(goal.alpha, columns), count, floors)
    if has_full_rank(own.alpha, count) and has_full_rank(goal.alpha, count):
        return task
    return task._replace(on_domain=_OnDomain(own, columns))


def row_step(move: Move, names: Sequence[str]) -> Step:
    at, other = dimension_of(move.row), dimension_of(move.other)
    match move.kind:
        case Kind.INTERCHANGE:
            return Interchange(names, at, other)
        case Kind.SKEW:
            return Skew(names, at, other, move.factor)
        case Kind.MULTIPLY:
            return Reverse(names, at) if move.factor == -1 else Grain(names, at, move.factor)
        case Kind.DIVIDE:
            return Densify(names, at, move.factor)
        case Kind.SHIFT:
            *weights, amount = move.offset
            return Shift(names, at, amount, weights if any(weights) else ())
        case _:
            return Reshape(names, at, move.other, move.factor)


def tree_steps(start: TreeLayout, edits: Sequence[Edit]) -> Iterator[Step]:
    editor = Editor(start)
    for edit in _tidied(start, edits):
        if isinstance(edit, Shuffle):
            yield _reorder(editor.heights, edit)
            editor.make(edit)
            continue
        while (height := editor.heights[edit.place]) != edit.height:
            rises = height < edit.height
            if rises:
                yield Fuse(_path(editor.heights, edit.place, height + 1))
            else:
                yield Split(_path(editor.heights, edit.place + 1, height + 1))
            editor.set_height(edit.place, height + 1 if rises else height - 1)


def _tidied(start: TreeLayout, edits: Sequence[Edit]) -> Iterator[Edit]:
    """Between two Reorders any order works: split first, which stays legal more often."""
    editor = Editor(start)
    wanted: dict[int, int] = {}
    for edit in (*edits, None):
        if isinstance(edit, SetHeight):
            wanted[edit.place] = edit.height
            continue
        for place in sorted(wanted, key=lambda k: (wanted[k] > editor.heights[k], k)):
            yield SetHeight(place, wanted[place])
            editor.set_height(place, wanted.pop(place))
        if edit is not None:
            yield edit
            editor.make(edit)


def _path(heights: Sequence[int], place: int, length: int) -> Path:
    """The first entries of the path of the leaf at a place."""
    path = [0] * length
    lowest = length
    for height in reversed(heights[:place]):
        if height <= lowest and height < length:
            path[height] += 1
            lowest = height
    return tuple(path)


def _reorder(heights: Sequence[int], edit: Shuffle) -> Reorder:
    start = min(child.start for child in edit.children)
    loop = next(r for r in stretches(heights, 0, len(heights) + 1, edit.depth) if start in r)
    landing = dict(
        zip((k for c in edit.children for k in c), loop[start - loop.start :], strict=False)
    )
    children = stretches(heights, loop.start, loop.stop, edit.depth + 1)
    new_starts = [landing.get(child.start, child.start) for child in children]
    places = {new_start: place for place, new_start in enumerate(sorted(new_starts))}
    return Reorder(_path(heights, start, edit.depth), [places[k] for k in new_starts])
