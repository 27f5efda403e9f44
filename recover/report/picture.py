"""A small window on the iteration space, to be drawn under each schedule of a script.

A window holds the instances of one or two statements at which two iterators vary and the others
are fixed. Order, tiles and dependences come from running through these instances one by one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import islpy as isl

from recover.analysis.dependences import shared_depth
from recover.analysis.findings import Violation
from recover.analysis.workspace import Workspace
from recover.model.domain import Constraint, Domain
from recover.model.kernel import Kernel
from recover.model.linear import RowSpace
from recover.model.row import Row
from recover.model.schedule import Schedule, Statement

SIDE = 8
"""The number of instances along each side of a window."""

Point = tuple[int, ...]
Sizes = Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Slice:
    """Instances of a whole statement that differ only in the iterators at `free`."""

    statement: Statement
    free: tuple[int, ...]
    points: tuple[Point, ...]

    def __str__(self) -> str:
        """`S1(i, j, k=0)`"""
        iterators = enumerate(zip(self.statement.iterators, self.points[0], strict=True))
        shown = (name if k in self.free else f"{name}={value}" for k, (name, value) in iterators)
        return f"{self.statement.whole}({', '.join(shown)})"


class Window:
    def __init__(self, kernel: Kernel, sizes: Sizes, slices: Sequence[Slice]) -> None:
        self._kernel, self._sizes, self._slices = kernel, sizes, slices
        self._instances = [(k, point) for k, part in enumerate(slices) for point in part.points]
        self._arrows = sorted(set(self._dependences()))

    def space(self) -> dict[str, Any]:
        """What no step changes. An arrow is two positions in `points`."""
        return {
            "title": " and ".join(map(str, self._slices)),
            "statements": [part.statement.whole for part in self._slices],
            "sizes": ", ".join(f"{name} = {value}" for name, value in self._sizes.items()),
            "points": [[k, *point] for k, point in self._instances],
            "arrows": self._arrows,
        }

    def frame(self, schedule: Schedule) -> dict[str, Any]:
        """Each instance's place in two of the schedule's loops, its turn, and its tile."""
        pieces = self._pieces(schedule)
        dates = self._dates(pieces)
        turns = {date: turn for turn, date in enumerate(sorted(dates))}
        levels = self._levels(pieces)
        tiles: dict[Point, int] = {}
        tile_depths = {s.name: _tile_depth(s) for s in pieces}
        places, members = [], []
        for s, date in zip(pieces, dates, strict=True):
            places.append([*(date[2 * level + 1] for level in levels[s.name]), 0, 0][:2])
            tile = date[: 2 * tile_depths[s.name]]
            members.append(tiles.setdefault(tile, len(tiles)) if tile else -1)
        first = pieces[0]
        return {
            "axes": [first.alpha[level].text(first.iterators) for level in levels[first.name]],
            "places": places,
            "turns": [turns[date] for date in dates],
            "tiles": members if tiles else [],
        }

    def shows_violation(self, schedule: Schedule) -> bool:
        dates = self._dates(self._pieces(schedule))
        return any(dates[source] > dates[sink] for source, sink in self._arrows)

    def _pieces(self, schedule: Schedule) -> list[Statement]:
        """The statement, or the piece of one, that runs each instance."""
        own = [
            [(s, s.guard) for s in schedule if s.whole == part.statement.whole]
            for part in self._slices
        ]
        return [
            next(s for s, guard in own[k] if guard.contains(point, self._sizes))
            for k, point in self._instances
        ]

    def _dates(self, pieces: Sequence[Statement]) -> list[Point]:
        vectors = {name: s.vector for name, s in {s.name: s for s in pieces}.items()}
        return [
            tuple(row.evaluate(point, self._sizes) for row in vectors[s.name])
            for s, (_, point) in zip(pieces, self._instances, strict=True)
        ]

    def _levels(self, pieces: Sequence[Statement]) -> dict[str, list[int]]:
        """The loops that serve as axes: the first statement's, for all that are in them too."""
        free = {part.statement.whole: part.free for part in self._slices}
        distinct = {s.name: s for s in pieces}.values()
        own = {s.name: _moving_levels(s, free[s.whole]) for s in distinct}
        lead = own[pieces[0].name]
        for s in distinct:
            shared = [level for level in lead if level < shared_depth(s, pieces[0])]
            rest = [level for level in own[s.name] if level not in shared]
            if len(shared) == 2 and len(_moving_levels(s, free[s.whole], shared)) >= len(
                own[s.name]
            ):
                own[s.name] = shared
            elif len(shared) == 1 and len(rest) == 1:
                own[s.name] = shared + rest
        return own

    def _dependences(self) -> Iterator[tuple[int, int]]:
        """Enough dependences among these instances that the rest follow by transitivity."""
        accesses = {c.statement: c.accesses or () for c in self._kernel.computations}
        dates = self._dates(self._pieces(self._kernel.schedule))
        writers: dict[object, int] = {}
        readers: dict[object, list[int]] = {}
        for at in sorted(range(len(dates)), key=dates.__getitem__):
            k, point = self._instances[at]
            for access in accesses.get(self._slices[k].statement.whole, ()):
                rows = [row for row in access.subscripts if row is not None]
                if len(rows) < len(access.subscripts) or not access.guard.contains(
                    point, self._sizes
                ):
                    continue
                element = (access.array, *(row.evaluate(point, self._sizes) for row in rows))
                earlier = [writers.get(element, at)]
                if access.is_write:
                    earlier += readers.pop(element, [])
                    writers[element] = at
                else:
                    readers.setdefault(element, []).append(at)
                yield from ((other, at) for other in earlier if other != at)


def _moving_levels(s: Statement, free: Sequence[int], among: Sequence[int] = ()) -> list[int]:
    """The outermost loops, tile loops aside, in which the free iterators can be told apart."""
    seen = RowSpace()
    return [
        level
        for level in among or range(s.depth)
        if seen.add(Row.of({k: s.alpha[level].weight(k) for k in free}))
    ]


def _tile_depth(s: Statement) -> int:
    tiled = (
        k + 1 for k, row in enumerate(s.alpha) if any(f.numerator.varies for f in row.floors())
    )
    return max(tiled, default=0)


def windows(kernel: Kernel, end: Schedule) -> Iterator[Window]:
    """A window for each two loops of each statement, the deepest and most changed first."""
    wholes = {s.whole: s for s in kernel.schedule}
    ends = {s.whole: s for s in end}
    seen: set[tuple[str, tuple[int, ...]]] = set()
    for s in sorted(
        wholes.values(), key=lambda s: (s.alpha == ends[s.whole].alpha, -len(s.iterators))
    ):
        count = len(s.iterators)
        for free in combinations(range(count), min(count, 2)) if count else ():
            if (s.whole, free) in seen:
                continue
            chosen = [(s, free), *_companion(s, free, wholes, ends)]
            seen.update((member.whole, positions) for member, positions in chosen)
            sizes = _sizes(kernel, end, s, dict.fromkeys(kernel.schedule.parameters, SIDE))
            slices = [_fullest_slice(*choice, sizes) for choice in chosen]
            if len(slices[0].points) > 1:
                yield Window(kernel, sizes, [part for part in slices if part.points])


def _companion(
    s: Statement, free: Sequence[int], wholes: dict[str, Statement], ends: dict[str, Statement]
) -> list[tuple[Statement, tuple[int, ...]]]:
    """The statement with the same two iterators that shares most loops with this one, if any."""
    names = [s.iterators[k] for k in free]

    def closeness(other: Statement) -> int:
        return shared_depth(s, other) + shared_depth(ends[s.whole], ends[other.whole])

    others = [o for o in wholes.values() if o is not s and set(names) <= set(o.iterators)]
    best = max(others, key=closeness, default=None)
    return [(best, tuple(map(best.iterators.index, names)))] if best and closeness(best) else []


def witness_window(kernel: Kernel, schedule: Schedule, violation: Violation) -> Window:
    """A window around the two instances that a schedule runs in the wrong order."""
    wholes = {s.whole: s for s in kernel.schedule}
    source, sink = violation.source, violation.sink
    least = dict(violation.parameters)
    roomy = {name: max(SIDE, least.get(name, 0)) for name in kernel.schedule.parameters}
    # Larger sizes make a fuller picture, unless the violation needs the small ones.
    for wanted in (roomy, least):
        sizes = _sizes(kernel, schedule, wholes[source.statement], wanted)
        slices: dict[str, Slice] = {}
        for own, other in ((source, sink), (sink, source)):
            s = wholes[own.statement]
            part = _slice_through(s, _telling_iterators(own.point, other.point), own.point, sizes)
            points = slices[s.whole].points if s.whole in slices else ()
            slices[s.whole] = Slice(s, part.free, tuple(sorted({*points, *part.points})))
        window = Window(kernel, sizes, [part for part in slices.values() if part.points])
        if window.shows_violation(schedule):
            break
    return window


def _telling_iterators(point: Point, other: Point) -> tuple[int, ...]:
    """Two positions: those at which the instances differ, and else the innermost."""
    differing = [k for k, (a, b) in enumerate(zip(point, other, strict=False)) if a != b]
    return tuple(sorted(list(dict.fromkeys([*differing, *reversed(range(len(point)))]))[:2]))


def _sizes(kernel: Kernel, schedule: Schedule, s: Statement, wanted: Sizes) -> dict[str, int]:
    """The least parameters, from those wanted up if possible, at which a statement runs."""
    accesses = [a for c in kernel.computations for a in c.accesses or ()]
    atoms = [atom for a in accesses for row in a.subscripts if row for atom in row.atoms()]
    atoms += [*kernel.context.atoms(), *(atom for a in accesses for atom in a.guard.atoms())]
    names = list(dict.fromkeys([*schedule.parameters, *(a for a in atoms if isinstance(a, str))]))
    workspace = Workspace(names)
    with workspace.query(f"the sizes at which to draw {s.name}"):
        for floor in (wanted, {}):
            bounds = Domain.of(*(Constraint(Row.atom(n) - floor.get(n, 0)) for n in names))
            possible = workspace.set(
                "", s.iterators, s.instances & kernel.context & bounds
            ).params()
            values = isl.Set.from_params(possible).move_dims(
                isl.dim_type.set, 0, isl.dim_type.param, 0, len(names)
            )
            if not values.is_empty():
                least = values.lexmin().sample_point()
                return {
                    name: least.get_coordinate_val(isl.dim_type.set, k).to_python()
                    for k, name in enumerate(names)
                }
    return dict.fromkeys(names, SIDE)


def _extents(s: Statement, sizes: Sizes) -> list[range]:
    """The first values of each iterator, as many as a window holds."""
    workspace = Workspace(())
    domain = (s.domain or Domain.of()).substitute({n: Row.number(v) for n, v in sizes.items()})
    extents = []
    with workspace.query(f"the extent of {s.name}"):
        points = workspace.set("", s.iterators, domain)
        for k in range(len(s.iterators)):
            low, high = points.dim_min_val(k), points.dim_max_val(k)
            last = high.to_python() if high.is_int() else None
            first = low.to_python() if low.is_int() else 0 if last is None else last - SIDE + 1
            extents.append(
                range(first, first + SIDE if last is None else min(first + SIDE, last + 1))
            )
    return extents


def _fullest_slice(s: Statement, free: tuple[int, ...], sizes: Sizes) -> Slice:
    """A triangle is widest at one end or the other, so both are tried for the outer iterators."""
    extents = _extents(s, sizes)
    fixed = [k for k in range(len(extents)) if k not in free]
    ends = [(e[0], e[-1]) if k in fixed[:3] else (e[0],) for k, e in enumerate(extents)]
    slices = (_slice(s, free, anchor, extents, sizes) for anchor in product(*ends))
    return max(slices, key=lambda part: len(part.points))


def _slice_through(s: Statement, free: tuple[int, ...], point: Point, sizes: Sizes) -> Slice:
    extents = [
        extent if value in extent else range(value - SIDE // 2, value + SIDE // 2)
        for extent, value in zip(_extents(s, sizes), point, strict=True)
    ]
    return _slice(s, free, point, extents, sizes)


def _slice(
    s: Statement, free: tuple[int, ...], anchor: Point, extents: Sequence[range], sizes: Sizes
) -> Slice:
    grid = product(*(extents[k] if k in free else (value,) for k, value in enumerate(anchor)))
    return Slice(s, free, tuple(p for p in grid if s.domain is None or s.domain.contains(p, sizes)))
