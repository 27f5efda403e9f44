"""Tiles within tiles from the outside in, as people write them.

The shortest script may cut the innermost strips first, and then tile the loop over those strips.
"""

from collections.abc import Sequence
from dataclasses import replace

from recover.poly.flat import Piece
from recover.poly.normal_form import normalize
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule
from recover.search.recovery import recover_script
from recover.transform.script import Script
from recover.transform.steps import MARKINGS, Step, Stripmine, Tile
from recover.transform.steps.tiles import tile_size

_MOST_STEPS = 10


def outside_in(steps: Sequence[Step], source: Schedule, effort: int) -> tuple[Step, ...]:
    """Steps to the same end that tile no tile loop, if these do, and the script stays short."""
    if not _tiles_a_tile_loop(steps, source):
        return (*steps,)
    end = Script(steps).apply(source)
    if waypoint := _with_fewer_strips(end):
        first = recover_script(source, waypoint, exact=True, effort=effort).steps
        first = outside_in(first, source, effort)
        start = Script(first).apply(source)
        found = (*first, *recover_script(start, end, exact=True, effort=effort).steps)
        length = sum(not isinstance(step, MARKINGS) for step in found)
        if length <= _MOST_STEPS and not _tiles_a_tile_loop(found, source):
            return found
    return (*steps,)


def _tiles_a_tile_loop(steps: Sequence[Step], source: Schedule) -> bool:
    for step, before in zip(steps, Script(steps).trace(source), strict=False):
        if isinstance(step, Tile | Stripmine):
            level, count = len(step.beta) - 1, len(step.sizes) if isinstance(step, Tile) else 1
            rows = (row for s in before.beneath((*step.beta,)) for row in s.alpha[level:][:count])
            if any(row.floors() for row in rows):
                return True
    return False


def _with_fewer_strips(end: Schedule) -> Schedule | None:
    """Without the innermost tile loop of each loop that has several."""
    pieces = []
    for s in end.with_marks({}):
        rows = [*s.vector]
        for point in range(1, len(rows), 2):
            tiles = [k for k in range(1, point, 2) if _is_tile_of(rows[k], rows[point])]
            if tiles[1:]:
                rows[tiles[-1]], rows[point] = rows[point], ZERO
        pieces.append(replace(Piece.of(s), rows=(*rows,)))
    waypoint = normalize(end.parameters, end.statements, pieces)
    return waypoint if sum(s.depth for s in waypoint) < sum(s.depth for s in end) else None


def _is_tile_of(tile: Row, point: Row) -> bool:
    return bool(tile.floors()) and not point.floors() and tile_size([(tile, point)]) is not None
