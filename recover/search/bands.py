"""Reading a tiled target: which rows were tiled, by what sizes, and for which statements together.

A target does not say how it was made, so this offers several readings and the search prices them.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import permutations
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

    def __hash__(self) -> int:
        return hash((self.level, *self.slots.values()))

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
    if nests := list(_perfect_nests(target.tree(), owns)):
        yield nests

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


def _perfect_nests(loop: Loop, owns: dict[str, Statement]) -> Iterator[Band]:
    """Bands as the target's tree shows them, with statements that run once in a tile loop."""
    first = max(loop.level, 0)
    while len(loop.children) == 1 and isinstance(loop.children[0], Loop):
        loop = loop.children[0]
    children = [child for child in loop.children if isinstance(child, Loop)]
    if deeper := [band for child in children for band in _perfect_nests(child, owns)]:
        yield from deeper
        return
    members = loop.statements
    levels = [k for k in range(first, loop.level + 1) if _brings_floors(members, k, owns)]
    columns = _unskewed({level: [s.alpha[level] for s in members] for level in levels})
    slots: list[list[Slot]] = [[] for _ in members]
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
        yield Band(slots[0][0].level, dict(zip(names, map(tuple, slots), strict=True)))


def _brings_floors(members: Sequence[Statement], level: int, owns: dict[str, Statement]) -> bool:
    return any(
        not set(s.alpha[level].floors()).isdisjoint(new_floors(owns[s.name], s))
        for s in members
        if s.alpha[level].floors()
    )


def _unskewed(columns: dict[int, list[Row]]) -> dict[int, list[Row]]:
    """Tile loops with a wavefront taken out: each less the others, while that leaves fewer floors."""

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
) -> list[Slot]:
    """One tile loop's slot for each of its statements, all of the first one's size."""
    found = []
    for s, row in zip(members, columns[level], strict=True):
        own, new = owns[s.name], new_floors(owns[s.name], s)
        rows = [r for r in s.alpha[level + 1 :] + own.alpha if set(new).isdisjoint(r.atoms())]
        floors = [floor for floor in row.floors() if floor in new]
        found.append((row, rows, _slot_for(level, row, floors[0], rows) if floors else None))
    size = next((slot.size for _, _, slot in found if slot), 2)
    return [
        slot
        if slot and slot.size == size
        else Slot(level, next((point for point in rows if point.floor(size) == row), ZERO), size)
        for row, rows, slot in found
    ]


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
