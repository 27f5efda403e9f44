"""Tile loops as a Tile makes them, whatever value the target counts them by."""

from math import gcd

from recover.poly.row import Row, atom_varies
from recover.poly.schedule import Loop, Schedule

_LARGEST_SHIFT = 256


def with_plain_tiles(schedule: Schedule) -> Schedule:
    """`1 + 4*floor((i-1)/4)` around `i` becomes `floor((i-1)/4)` around `i-1`.

    All statements of a loop get the same factor and the same shift, so the order stays.
    """
    rows = {s.name: list(s.alpha) for s in schedule}
    for loop in schedule.tree().loops():
        own = [rows[s.name][loop.level] for s in loop.statements] if loop.path else []
        if any(row.floors() for row in own):
            _tidy(loop, rows)
    return schedule.with_statements(s.placed(rows[s.name], s.beta) for s in schedule)


def without_offsets(schedule: Schedule) -> Schedule:
    """A loop that is in no tile counts as its deepest statement does, whatever its start."""
    rows = {s.name: list(s.alpha) for s in schedule}
    for loop in schedule.loops():
        *outer, own = rows[max(loop.statements, key=lambda s: s.depth).name][: loop.level + 1]
        varying = Row.of({atom: weight for atom, weight in own.terms if atom_varies(atom)})
        tiled = {atom for row in (*outer, own) if row.floors() for atom in row.atoms()}
        for s in loop.statements if tiled.isdisjoint(varying.atoms()) else ():
            rows[s.name][loop.level] -= own - varying
    return schedule.with_statements(s.placed(rows[s.name], s.beta) for s in schedule)


def _tidy(loop: Loop, rows: dict[str, list[Row]]) -> None:
    names, level = [s.name for s in loop.statements], loop.level
    column = [rows[name][level] for name in names]
    start = column[0].constant
    scale = gcd(*((row - start).content for row in column))
    if scale == 1 and not any(len(row.floors()) == len(row.terms) == 1 for row in column):
        return
    tiles = {name: (row - start).divided(scale) for name, row in zip(names, column, strict=True)}
    sizes = {scale, *(floor.divisor for row in column for floor in row.floors())} - {1}
    depth = max(s.depth for s in loop.statements)
    for size in sorted(sizes, reverse=True):
        for inner in range(level + 1, depth):
            members = [
                name for name in names if inner < len(rows[name]) and rows[name][inner].varies
            ]
            for shift in range(0, -min(size, _LARGEST_SHIFT), -1) if members else ():
                gaps = {(rows[name][inner] + shift).floor(size) - tiles[name] for name in members}
                if len(gaps) == 1 and (gap := gaps.pop()).is_number:
                    for name in names:
                        rows[name][level] = tiles[name] + gap
                        rows[name][inner : inner + 1] = [
                            row + shift for row in rows[name][inner : inner + 1]
                        ]
                    return
