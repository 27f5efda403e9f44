"""Bands: which rows of which statements one Tile cuts, and by what sizes."""

from collections.abc import Sequence
from typing import NamedTuple

from recover.poly.linear import RowSpace
from recover.poly.row import Floor, Row
from recover.poly.schedule import Schedule, Statement


class TileSlot(NamedTuple):
    """The tile loop at `level` of the target comes from tiling `point` by `size`."""

    level: int
    point: Row
    size: int


class TileBand(NamedTuple):
    """One Tile, of a loop at `level`: the slots of each statement, with sizes in one order."""

    level: int
    slots: dict[str, tuple[TileSlot, ...]]

    def __hash__(self) -> int:
        return hash((self.level, *self.slots.values()))

    @property
    def sizes(self) -> list[int]:
        return [slot.size for slot in next(iter(self.slots.values()))]


def new_floors(own: Statement, goal: Statement) -> list[Floor]:
    """The floors that the goal's rows have as terms and the statement's own do not."""
    known = {floor for row in own.alpha for floor in row.floors()}
    return list(dict.fromkeys(f for row in goal.alpha for f in row.floors() if f not in known))


def source_level(own: Statement, slots: Sequence[TileSlot]) -> int:
    """Where the tiled rows begin in the source, if it has them all."""
    if all(slot.point in own.alpha for slot in slots):
        return min(own.alpha.index(slot.point) for slot in slots)
    return min(slot.level for slot in slots)


def variants(band: TileBand, source: Schedule, target: Schedule) -> list[TileBand]:
    """The band with its rows in the order of the tile loops, the point loops or the source's loops,
    each at the target's level and at the source's. An Interchange then costs one step, not two."""
    orders = [band.slots]
    for side in (target, source):
        rows = {s.name: s.alpha for s in side if s.name in band.slots}
        orders.append(aligned({name: _ordered(band.slots[name], rows[name]) for name in rows}))
    levels = [source_level(s, band.slots[s.name]) for s in source if s.name in band.slots]
    usual = max(levels, key=levels.count)
    return [TileBand(level, slots) for level in (band.level, usual) for slots in orders]


def _ordered(slots: tuple[TileSlot, ...], rows: Sequence[Row]) -> tuple[TileSlot, ...]:
    """The slots in the order of their points among the rows. Those not there keep their places."""
    waiting, found = list(slots), []
    for row in rows:
        if slot := next((slot for slot in waiting if slot.point == row), None):
            waiting.remove(slot)
            found.append(slot)
    return tuple(slot if slot in waiting else found.pop(0) for slot in slots)


def aligned(slots: dict[str, tuple[TileSlot, ...]]) -> dict[str, tuple[TileSlot, ...]]:
    """Every statement's slots in the first statement's order of sizes."""
    sizes = [slot.size for slot in next(iter(slots.values()))]

    def fitted(own: tuple[TileSlot, ...]) -> tuple[TileSlot, ...]:
        by_size = {size: [slot for slot in own if slot.size == size] for size in sizes}
        return tuple(by_size[size].pop(0) for size in sizes)

    return {name: fitted(own) for name, own in slots.items()}


def last_slots(own: Statement, goal: Statement, from_source: bool) -> tuple[TileSlot, ...]:
    """The innermost new tile loops that one Tile can have made, outermost first."""
    slots: list[TileSlot] = []
    tiled, made = RowSpace(), set[Floor]()
    for level, floor in sorted(_homes(own, goal).items(), reverse=True):
        if any(floor in slot.point.atoms() for slot in slots):
            continue
        made.add(floor)
        rows = (
            own.alpha if from_source else goal.alpha[level + 1 :] + own.alpha + goal.alpha[:level]
        )
        slot = slot_for(
            level, goal.alpha[level], floor, [r for r in rows if made.isdisjoint(r.atoms())]
        )
        if not tiled.add(slot.point) and slots and slot.point.varies:
            break
        slots.append(slot)
    return tuple(reversed(slots))


def _homes(own: Statement, goal: Statement) -> dict[int, Floor]:
    """A row for each new floor. Rows with one floor choose first: a wavefront's row has two."""
    homeless, homes = set(new_floors(own, goal)), dict[int, Floor]()
    while claims := [
        (len(floors), abs(row.weight(floors[0])), len(row.terms), level, floors[0])
        for level, row in enumerate(goal.alpha)
        if level not in homes and (floors := [f for f in row.floors() if f in homeless])
    ]:
        *_, level, floor = min(claims)
        homes[level] = floor
        homeless.remove(floor)
    return homes


def slot_for(level: int, row: Row, floor: Floor, candidates: list[Row]) -> TileSlot:
    """What was tiled to give the floor: a row at hand if one fits, or else its own numerator."""
    sign = 1 if row.weight(floor) > 0 else -1
    numerator = floor.numerator if sign > 0 else -floor.numerator + (floor.divisor - 1)
    rest = Row(tuple(term for term in row.terms if not isinstance(term[0], Floor)), row.constant)
    fitting = [
        TileSlot(level, point, size)
        for point in candidates
        for size in sizes_giving(point, floor)
        if floor in point.floor(size).floors()
    ]
    exact = [
        slot for slot in fitting if slot.point.floor(slot.size) == Row.atom(floor) * sign + rest
    ]
    return next(iter(exact or fitting), TileSlot(level, numerator, floor.divisor))


def sizes_giving(point: Row, floor: Floor) -> list[int]:
    """The sizes by which tiling the point may give the floor, which is in lowest terms."""
    inner = [floor.divisor // f.divisor for f in point.floors() if not floor.divisor % f.divisor]
    sizes = [floor.divisor, floor.divisor * Row(point.terms).content, *inner]
    return [size for size in dict.fromkeys(sizes) if size > 1]
