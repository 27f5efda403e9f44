"""Reading a tiled target: which rows were tiled, by what sizes, and for which statements together.

A target does not say how it was made, so this offers several readings and the search prices them.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from recover.model.linear import RowSpace
from recover.model.row import ZERO, Floor, Row
from recover.model.schedule import Loop, Schedule, Statement


class Slot(NamedTuple):
    """The tile loop at `level` of the target comes from tiling `point` by `size`."""

    level: int
    point: Row
    size: int


class Band(NamedTuple):
    """One Tile, of a loop at `level`: the slots of each statement, with equal sizes in one order."""

    level: int
    slots: dict[str, tuple[Slot, ...]]

    @property
    def sizes(self) -> list[int]:
        return [slot.size for slot in next(iter(self.slots.values()))]


def new_floors(own: Statement, goal: Statement) -> list[Floor]:
    """The floors that the goal's rows have as terms and the statement's own do not."""
    known = {floor for row in own.alpha for floor in row.floors()}
    return list(dict.fromkeys(f for row in goal.alpha for f in row.floors() if f not in known))


def readings(source: Schedule, target: Schedule) -> Iterator[list[Band]]:
    """Ways in which the last Tile of each statement may have been made."""
    owns = {s.name: s for s in source}
    goals = {s.name: s for s in target}
    slots = {name: found for name in goals if (found := _last_slots(owns[name], goals[name]))}
    if not slots:
        return
    yield list(_perfect_nests(target.tree(), slots, owns))

    def in_target(name: str, slots: Sequence[Slot]) -> Hashable:
        return goals[name].beta[: slots[0].level + 1]

    def in_source(name: str, slots: Sequence[Slot]) -> Hashable:
        return owns[name].beta[: source_level(owns[name], slots) + 1]

    most = max(map(len, slots.values()))
    innermost = {name: found[-1:] for name, found in slots.items() if len(found) == most}
    for chosen, together in ((slots, in_target), (slots, in_source), (innermost, in_source)):
        yield _grouped(chosen, together)
    yield _grouped(slots, lambda name, slots: None)


def source_level(own: Statement, slots: Sequence[Slot]) -> int:
    """Where the tiled rows begin in the source, if it has them all."""
    if all(slot.point in own.alpha for slot in slots):
        return min(own.alpha.index(slot.point) for slot in slots)
    return min(slot.level for slot in slots)


def variants(band: Band, source: Schedule, target: Schedule) -> list[Band]:
    """The band with its rows in the order of the tile loops, the point loops or the source's loops,
    each at the target's level and at the source's. An Interchange then costs one step, not two."""
    orders = [band.slots]
    for side in (target, source):
        rows = {s.name: s.alpha for s in side if s.name in band.slots}
        orders.append(_aligned({name: _ordered(band.slots[name], rows[name]) for name in rows}))
    levels = [source_level(s, band.slots[s.name]) for s in source if s.name in band.slots]
    usual = max(levels, key=levels.count)
    return [Band(level, slots) for level in (band.level, usual) for slots in orders]


def _ordered(slots: tuple[Slot, ...], rows: Sequence[Row]) -> tuple[Slot, ...]:
    """The slots in the order of their points among the rows. Those not there keep their places."""
    waiting, found = list(slots), []
    for row in rows:
        if slot := next((slot for slot in waiting if slot.point == row), None):
            waiting.remove(slot)
            found.append(slot)
    return tuple(slot if slot in waiting else found.pop(0) for slot in slots)


def _aligned(slots: dict[str, tuple[Slot, ...]]) -> dict[str, tuple[Slot, ...]]:
    """Every statement's slots in the first statement's order of sizes."""
    sizes = [slot.size for slot in next(iter(slots.values()))]

    def fitted(own: tuple[Slot, ...]) -> tuple[Slot, ...]:
        by_size = {size: [slot for slot in own if slot.size == size] for size in sizes}
        return tuple(by_size[size].pop(0) for size in sizes)

    return {name: fitted(own) for name, own in slots.items()}


def _grouped(
    slots: dict[str, tuple[Slot, ...]], together: Callable[[str, Sequence[Slot]], Hashable]
) -> list[Band]:
    groups: dict[Hashable, dict[str, tuple[Slot, ...]]] = {}
    for name, own in slots.items():
        key = (tuple(sorted(slot.size for slot in own)), together(name, own))
        groups.setdefault(key, {})[name] = own
    return [
        Band(min(own[0].level for own in group.values()), _aligned(group))
        for group in groups.values()
    ]


def _perfect_nests(
    loop: Loop, slots: dict[str, tuple[Slot, ...]], owns: dict[str, Statement]
) -> Iterator[Band]:
    """Bands as the target's tree shows them, with statements that run once in a tile loop."""

    def size_at(inner: Loop) -> int | None:
        own = (slot for s in inner.statements for slot in slots.get(s.name, ()))
        return next((slot.size for slot in own if slot.level == inner.level), None)

    sizes, last = [], loop
    while size := size_at(last):
        sizes.append(size)
        if len(last.children) > 1 or not isinstance(last.children[0], Loop):
            break
        last = last.children[0]
    deeper = [
        band
        for child in last.children
        if isinstance(child, Loop)
        for band in _perfect_nests(child, slots, owns)
    ]
    yield from deeper
    if sizes and not deeper:
        levels = list(enumerate(sizes, loop.level))
        yield Band(
            loop.level,
            {
                s.name: tuple(
                    _slot_at(owns[s.name], s, level, size, slots.get(s.name, ()))
                    for level, size in levels
                )
                for s in loop.statements
            },
        )


def _slot_at(own: Statement, goal: Statement, level: int, size: int, slots: Sequence[Slot]) -> Slot:
    row = goal.alpha[level]
    points = [slot.point for slot in slots if slot.level == level]
    points += [point for point in goal.alpha[level + 1 :] + own.alpha if point.floor(size) == row]
    points += [s.point for s in slots if set(s.point.floor(size).floors()) & set(row.floors())]
    return Slot(level, points[0] if points else ZERO, size)


def _last_slots(own: Statement, goal: Statement) -> tuple[Slot, ...]:
    """The innermost new tile loops that one Tile can have made, outermost first."""
    slots: list[Slot] = []
    tiled, made = RowSpace(), set[Floor]()
    for level, floor in sorted(_homes(own, goal).items(), reverse=True):
        if any(floor in slot.point.atoms() for slot in slots):
            continue
        made.add(floor)
        rows = goal.alpha[level + 1 :] + own.alpha + goal.alpha[:level]
        slot = _slot_for(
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


def _slot_for(level: int, row: Row, floor: Floor, candidates: list[Row]) -> Slot:
    """What was tiled to give the floor: a row at hand if one fits, or else its own numerator."""
    sign = 1 if row.weight(floor) > 0 else -1
    numerator = floor.numerator if sign > 0 else -floor.numerator + (floor.divisor - 1)
    rest = Row(tuple(term for term in row.terms if not isinstance(term[0], Floor)), row.constant)
    fitting = [
        Slot(level, point, size)
        for point in candidates
        for size in dict.fromkeys([floor.divisor, *_sizes(point, floor)])
        if size > 1 and floor in point.floor(size).floors()
    ]
    exact = [
        slot for slot in fitting if slot.point.floor(slot.size) == Row.atom(floor) * sign + rest
    ]
    return [*exact, *fitting, Slot(level, numerator, floor.divisor)][0]


def _sizes(point: Row, floor: Floor) -> list[int]:
    """Other sizes than its divisor by which tiling the point may give the floor, in lowest terms."""
    inner = [floor.divisor // f.divisor for f in point.floors() if not floor.divisor % f.divisor]
    return [floor.divisor * Row(point.terms).content, *inner]
