"""From flat vectors to the 2d+1 form."""

from collections.abc import Iterator, Sequence

from recover.poly.flat import Piece
from recover.poly.marks import Mark, Marks, relevelled
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.support import limits
from recover.support.errors import LimitError


def normalize(
    parameters: tuple[str, ...], statements: Sequence[Statement], pieces: Sequence[Piece]
) -> Schedule:
    """The statements, each placed as its piece says. Those that tie run in the order given."""
    vectors = [piece.rows for piece in pieces]
    width = max(map(len, vectors), default=0)
    if width > limits.FLAT_ROWS:
        raise LimitError(f"a schedule has {width} rows; the limit is {limits.FLAT_ROWS}")
    rows = [[*vector, *[ZERO] * (width - len(vector))] for vector in vectors]
    alphas: list[list[Row]] = [[] for _ in rows]
    betas: list[list[int]] = [[] for _ in rows]
    marks: dict[Path, Marks] = {}

    def marks_of(group: list[int], column: int) -> list[Mark]:
        given = sorted(mark for s in group for mark in pieces[s].marks if mark.level == column)
        return list({mark.slot: mark for mark in given}.values())

    def children(group: list[int], start: int) -> Iterator[tuple[list[int], int | None]]:
        """Each child of a loop: its statements, and its column if it is a loop too."""
        for at in range(start, width):
            first = rows[group[0]][at]
            if not first.varies and all(rows[s][at] == first for s in group):
                continue
            # As a sequence, the iterations of a marked loop could no longer be seen to race.
            if all(rows[s][at].is_number for s in group) and not marks_of(group, at):
                parts: dict[int, list[int]] = {}
                for s in group:
                    parts.setdefault(rows[s][at].constant, []).append(s)
                for value in sorted(parts):
                    yield from children(parts[value], at + 1)
            else:
                yield group, at
            return
        yield from (([s], None) for s in group)

    def fill(group: list[int], start: int) -> None:
        for place, (members, at) in enumerate(children(group, start)):
            for s in members:
                betas[s].append(place)
            if at is not None:
                if len(alphas[members[0]]) == limits.LOOP_DEPTH:
                    raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
                column = _plain_tiling(
                    [rows[s][at] for s in members],
                    [alphas[s] for s in members],
                    [rows[s][at + 1 :] for s in members],
                )
                for s, row in zip(members, column, strict=True):
                    alphas[s].append(row)
                if own := marks_of(members, at):
                    path = tuple(betas[members[0]])
                    marks[path] = relevelled(own, {at: len(path) - 1}.get)
                fill(members, at + 1)

    if rows:
        fill(list(range(len(rows))), 0)
    placed = map(Statement.placed, statements, alphas, betas)
    return Schedule(parameters, tuple(placed)).with_marks(marks)


def normal_form(schedule: Schedule) -> Schedule:
    """What reading the schedule back would give: loops of constants are gone, for one."""
    return normalize(schedule.parameters, schedule.statements, [*map(Piece.of, schedule)])


def _plain_tiling(column: list[Row], outer: list[list[Row]], inner: list[list[Row]]) -> list[Row]:
    """One loop's rows, with `e mod n` beneath its tile loop as `e`, and `n*floor(e/n)` unscaled."""
    while any(row.floors() for row in column):
        plain = _without_mod(column, outer) or _without_scale(column, inner)
        if plain is None:
            break
        column = plain
    return column


def _without_mod(column: list[Row], outer: list[list[Row]]) -> list[Row] | None:
    for level in reversed(range(len(outer[0]))):
        tiles = [rows[level] for rows in outer]
        sizes = {
            -row.weight(floor) * tile.weight(floor)
            for row, tile in zip(column, tiles, strict=True)
            for floor in tile.floors()
        }
        for size in sorted(size for size in sizes if size > 1):
            points = [row + tile * size for row, tile in zip(column, tiles, strict=True)]
            if all(point.floor(size) == tile for point, tile in zip(points, tiles, strict=True)):
                return points
    return None


def _without_scale(column: list[Row], inner: list[list[Row]]) -> list[Row] | None:
    size = min(abs(row.weight(floor)) for row in column for floor in row.floors())
    if size == 1 or any(row.content % size for row in column):
        return None
    tiles = [row.divided(size) for row in column]

    def is_tile(tile: Row, beneath: list[Row]) -> bool:
        floors = tile.floors()
        if not floors or (len(floors) == 1 and floors[0].divisor == size):
            return all(abs(tile.weight(floor)) == 1 for floor in floors)
        # Lowest terms hide the size of `32*floor(2*i/32)`, but its point loop shows it.
        return any(point.floor(size) in (tile, ZERO) for point in beneath if point.varies)

    return tiles if all(map(is_tile, tiles, inner)) else None
