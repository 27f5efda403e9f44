"""A small window on the iteration space, to be drawn under each schedule of a script.

A window holds the instances of one or two statements at which two iterators vary and the others
are fixed. Order, tiles and dependences come from running through these instances one by one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recover.check.memory.collisions import KINDS
from recover.poly.linear import RowSpace
from recover.poly.row import Row
from recover.poly.schedule import Path, Schedule, Statement, shared_loops
from recover.poly.scop.findings import Instance, Violation
from recover.poly.scop.kernel import Kernel, Web

Point = tuple[int, ...]
Sizes = Mapping[str, int]
_Element = tuple[Web, Point]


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
        self._touches = [list(self._touched(*instance)) for instance in self._instances]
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

    def frame(self, schedule: Schedule, violation: Violation | None = None) -> dict[str, Any]:
        """Each instance's place in two of the schedule's loops, its turn, and its tile.

        `broken` has the arrows of the dependence that `violation` is an example of.
        """
        pieces = self._pieces(schedule)
        dates = self._dates(pieces)
        turns = {date: turn for turn, date in enumerate(sorted(dates))}
        axes = self._axes(pieces)
        tiles: dict[Point, int] = {}
        tile_depths = {s.name: _tile_depth(s) for s in pieces}
        places, members = [], []
        for s, date, (_, point) in zip(pieces, dates, self._instances, strict=True):
            places.append([*(row.evaluate(point, self._sizes) for row in axes[s.whole]), 0, 0][:2])
            tile = date[: 2 * tile_depths[s.name]]
            members.append(tiles.setdefault(tile, len(tiles)) if tile else -1)
        return {
            "axes": [self._axis_name(axes, k) for k in range(len(axes[pieces[0].whole]))],
            "places": places,
            "turns": [turns[date] for date in dates],
            "tiles": members if tiles else [],
            "broken": self.broken(schedule, violation) if violation else [],
        }

    def _axis_name(self, axes: Mapping[str, Sequence[Row]], k: int) -> str:
        """The first statement's row, and the other's too if it is not just shifted."""
        names: dict[str, str] = {}
        for s in (part.statement for part in self._slices):
            for row in axes[s.whole][k : k + 1]:
                names.setdefault(Row(row.terms).text(s.iterators), row.text(s.iterators))
        return "|".join(names.values())

    def broken(self, schedule: Schedule, violation: Violation) -> list[tuple[int, int]]:
        """The pairs here that break the violation's dependence as it does."""
        ends = violation.source, violation.sink
        names = [self._slices[k].statement.whole for k, _ in self._instances]
        instances = [
            Instance(n, point) for n, (_, point) in zip(names, self._instances, strict=True)
        ]
        dates = self._dates(self._pieces(schedule))

        def is_example(a: int, b: int) -> bool:
            is_alike = (names[a], names[b]) == (ends[0].statement, ends[1].statement)
            return (
                is_alike
                and _is_wrong(dates[a], dates[b], violation.loop)
                and any(
                    element == other
                    and element[0].array == violation.array
                    and KINDS.get((writes, overwrites)) == violation.kind
                    for element, writes in self._touches[a]
                    for other, overwrites in self._touches[b]
                )
            )

        found = [arrow for arrow in self._arrows if is_example(*arrow)]
        if not found and all(end in instances for end in ends):  # It may follow from other arrows.
            a, b = map(instances.index, ends)
            is_as_found = dict(violation.parameters).items() <= self._sizes.items()
            return [(a, b)] if is_as_found or is_example(a, b) else []
        return found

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

    def _axes(self, pieces: Sequence[Statement]) -> dict[str, list[Row]]:
        """The rows that place each statement: the first one's loops, for all that are in them too.

        A statement's first piece stands for the rest, which in their own loops might cover it.
        """
        free = {part.statement.whole: part.free for part in self._slices}
        distinct = {s.whole: s for s in reversed(pieces)}.values()
        own = {s.name: _moving_levels(s, free[s.whole]) for s in distinct}
        lead = own[pieces[0].name]
        for s in distinct:
            shared = [level for level in lead if level < shared_loops(s.beta, pieces[0].beta)]
            rest = [level for level in own[s.name] if level not in shared]
            moving = _moving_levels(s, free[s.whole], shared)
            if len(shared) == 2 and len(moving) >= len(own[s.name]):
                own[s.name] = shared
            elif len(shared) == 1 and len(rest) == 1:
                own[s.name] = shared + rest
        return {s.whole: [s.alpha[level] for level in own[s.name]] for s in distinct}

    def _touched(self, k: int, point: Point) -> Iterator[tuple[_Element, bool]]:
        """The elements that an instance is known to touch, each with whether it is written."""
        whole = self._slices[k].statement.whole
        for own in (c for c in self._kernel.computations if c.statement == whole):
            for access in (a for a in own.accesses or () if a.array != own.reduced):
                rows = [row for row in access.subscripts if row is not None]
                if len(rows) == len(access.subscripts) and access.guard.contains(
                    point, self._sizes
                ):
                    web = own.web_of(access.array)
                    values = tuple(row.evaluate(point, self._sizes) for row in (*web.rows, *rows))
                    yield (web, values), access.is_write

    def _dependences(self) -> Iterator[tuple[int, int]]:
        """Enough dependences among these instances that the rest follow by transitivity."""
        dates = self._dates(self._pieces(self._kernel.schedule))
        writers: dict[_Element, int] = {}
        readers: dict[_Element, list[int]] = {}
        for at in sorted(range(len(dates)), key=dates.__getitem__):
            for element, is_write in self._touches[at]:
                earlier = [writers.get(element, at)]
                if is_write:
                    earlier += readers.pop(element, [])
                    writers[element] = at
                else:
                    readers.setdefault(element, []).append(at)
                yield from ((other, at) for other in earlier if other != at)


def _is_wrong(source: Point, sink: Point, racing: Path | None) -> bool:
    """Whether two dates are out of order, or else in two iterations of one run of a marked loop."""
    if racing is None:
        return source > sink
    row = 2 * len(racing) - 1
    return source[:row] == sink[:row] and source[:row:2] == racing and source[row] != sink[row]


def _moving_levels(s: Statement, free: Sequence[int], among: Sequence[int] = ()) -> list[int]:
    """The outermost loops, tile loops aside, in which the free iterators can be told apart."""
    seen = RowSpace()
    levels = sorted(among or range(s.depth), key=lambda level: bool(s.alpha[level].floors()))
    return [k for k in levels if seen.add(Row.of({f: s.alpha[k].weight(f) for f in free}))]


def _tile_depth(s: Statement) -> int:
    tiled = (
        k + 1 for k, row in enumerate(s.alpha) if any(f.numerator.varies for f in row.floors())
    )
    return max(tiled, default=0)
