"""Reading a tiled target: which rows were tiled, by what sizes, and for which statements together.

A target does not say how it was made, so this offers several readings and the search prices them.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import permutations, takewhile

from recover.poly.linear import RowSpace
from recover.poly.row import ZERO, Floor, Row
from recover.poly.schedule import Loop, Schedule, Statement
from recover.search.tiles.bands import (
    TileBand,
    TileSlot,
    aligned,
    last_slots,
    new_floors,
    sizes_giving,
    slot_for,
    source_level,
)
from recover.transform.steps.tiles import tile_size

_NestReader = Callable[[Sequence[Statement], int, int, dict[str, Statement]], Iterator[TileBand]]
"""Reads a band off the statements of a perfect nest, given its first and last level."""


def readings(source: Schedule, target: Schedule) -> Iterator[list[TileBand]]:
    """Ways in which the last Tile of each statement may have been made, likeliest first."""
    owns = {s.name: s for s in source}
    goals = {s.name: s for s in target}
    for read in (_evident, _by_floors):
        yield _innermost(target.tree(), read, owns)

    def in_target(name: str, slots: Sequence[TileSlot]) -> Hashable:
        return goals[name].beta[: slots[0].level + 1]

    def in_source(name: str, slots: Sequence[TileSlot]) -> Hashable:
        return owns[name].beta[: source_level(owns[name], slots) + 1]

    for from_source in (False, True):
        slots = {n: found for n in goals if (found := last_slots(owns[n], goals[n], from_source))}
        most = max(map(len, slots.values()), default=0)
        innermost = {name: found[-1:] for name, found in slots.items() if len(found) == most}
        for chosen, together in ((slots, in_target), (slots, in_source), (innermost, in_source)):
            yield _grouped(chosen, together)
        yield _grouped(slots, lambda name, slots: None)


def first_tilings(source: Schedule, target: Schedule) -> Iterator[TileBand]:
    """Tiles that apply to the source as it is, and make only floors that the target has."""
    goals = {s.name: s for s in target}
    pending = [source.tree()]
    while pending:
        loop = pending.pop()
        pending += [child for child in reversed(loop.children) if isinstance(child, Loop)]
        wanted = {s.name: set(new_floors(s, goals[s.name])) for s in loop.statements}
        levels = range(loop.level, min(s.depth for s in loop.statements)) if loop.path else ()
        sizes = list(takewhile(bool, (_wanted_size(loop, level, wanted) for level in levels)))
        if sizes:
            slots = {
                s.name: tuple(
                    TileSlot(k, s.alpha[k], size) for k, size in enumerate(sizes, loop.level)
                )
                for s in loop.statements
            }
            yield TileBand(loop.level, slots)


def _wanted_size(loop: Loop, level: int, wanted: dict[str, set[Floor]]) -> int:
    """A size that tiles the rows at a level into wanted floors alone; 0 if there is none."""
    rows = [(s.alpha[level], wanted[s.name]) for s in loop.statements]
    for size in sorted({n for row, floors in rows for f in floors for n in sizes_giving(row, f)}):
        made = [(row.floor(size).floors(), floors) for row, floors in rows]
        if any(new for new, _ in made) and all(floors.issuperset(new) for new, floors in made):
            return size
    return 0


def _grouped(
    slots: dict[str, tuple[TileSlot, ...]], together: Callable[[str, Sequence[TileSlot]], Hashable]
) -> list[TileBand]:
    groups: dict[Hashable, dict[str, tuple[TileSlot, ...]]] = {}
    for name, own in slots.items():
        key = (tuple(sorted(slot.size for slot in own)), together(name, own))
        groups.setdefault(key, {})[name] = own
    return [
        TileBand(min(own[0].level for own in group.values()), aligned(group))
        for group in groups.values()
    ]


def _innermost(loop: Loop, read: _NestReader, owns: dict[str, Statement]) -> list[TileBand]:
    """The bands that `read` finds in perfect nests, if it finds none in the nests beneath them."""
    first = max(loop.level, 0)
    while len(loop.children) == 1 and isinstance(loop.children[0], Loop):
        loop = loop.children[0]
    children = [child for child in loop.children if isinstance(child, Loop)]
    deeper = [band for child in children for band in _innermost(child, read, owns)]
    return deeper or list(read(loop.statements, first, loop.level, owns))


def _evident(
    members: Sequence[Statement], first: int, last: int, owns: dict[str, Statement]
) -> Iterator[TileBand]:
    """The widest band that an Untile would take off the nest just as it is."""
    levels = [k for k in range(first, last) if _brings_floors(members, k, owns)]
    depth = min(s.depth for s in members)
    nests = [(m, k) for k in levels for m in range(1, min(last - k, (depth - k) // 2) + 1)]
    for count, level in sorted(nests, reverse=True):
        sizes = {
            k: size
            for k in range(level, level + count)
            if (size := tile_size([(s.alpha[k], s.alpha[k + count]) for s in members]))
        }
        if len(sizes) == count:
            rows = {s.name: s.alpha[count:] for s in members}
            slots = {n: tuple(TileSlot(k, rows[n][k], sizes[k]) for k in sizes) for n in rows}
            yield TileBand(level, slots)
            return


def _by_floors(
    members: Sequence[Statement], first: int, last: int, owns: dict[str, Statement]
) -> Iterator[TileBand]:
    """The nest's innermost tile loops, wherever their point loops have gone."""
    levels = [k for k in range(first, last + 1) if _brings_floors(members, k, owns)]
    columns = _unskewed({level: [s.alpha[level] for s in members] for level in levels})
    slots: list[list[TileSlot]] = [[] for _ in members]
    spaces = [RowSpace() for _ in members]
    for level in reversed(levels):
        column = _column_slots(members, level, columns, owns)
        is_new = [space.add(slot.point) for space, slot in zip(spaces, column, strict=True)]
        if slots[0] and (not any(is_new) or slots[0][0].level > level + 1):
            break
        for own, slot in zip(slots, column, strict=True):
            own.insert(0, slot)
    if slots[0]:
        names = [member.name for member in members]
        yield TileBand(slots[0][0].level, dict(zip(names, map(tuple, slots), strict=True)))


def _brings_floors(members: Sequence[Statement], level: int, owns: dict[str, Statement]) -> bool:
    return any(
        not set(s.alpha[level].floors()).isdisjoint(new_floors(owns[s.name], s))
        for s in members
        if s.alpha[level].floors()
    )


def _unskewed(columns: dict[int, list[Row]]) -> dict[int, list[Row]]:
    """Tile loops with a wavefront taken out: each less the others, if that leaves fewer floors."""

    def clutter(column: list[Row]) -> int:
        return sum(abs(row.weight(floor)) for row in column for floor in row.floors())

    for level, other in permutations(columns, 2):
        pairs = list(zip(columns[level], columns[other], strict=True))
        factors = {
            a.weight(floor) // b.weight(floor)
            for a, b in pairs
            if len(a.floors()) > 1
            for floor in b.floors()
        }
        options = ([a - b * factor for a, b in pairs] for factor in sorted(factors))
        columns[level] = min([columns[level], *options], key=clutter)
    return columns


def _column_slots(
    members: Sequence[Statement],
    level: int,
    columns: dict[int, list[Row]],
    owns: dict[str, Statement],
) -> list[TileSlot]:
    """One tile loop's slot for each of its statements, all of the first one's size."""
    found = []
    for s, row in zip(members, columns[level], strict=True):
        own, new = owns[s.name], new_floors(owns[s.name], s)
        rows = [r for r in s.alpha[level + 1 :] + own.alpha if set(new).isdisjoint(r.atoms())]
        floors = [floor for floor in row.floors() if floor in new]
        found.append((row, rows, slot_for(level, row, floors[0], rows) if floors else None))
    size = next((slot.size for _, _, slot in found if slot), 2)
    return [
        slot
        if slot and slot.size == size
        else TileSlot(
            level, next((point for point in rows if point.floor(size) == row), ZERO), size
        )
        for row, rows, slot in found
    ]
