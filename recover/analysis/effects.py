"""The loops that a new schedule makes parallel or tileable, and those that cease to be."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from recover.analysis.dependences import Dependences
from recover.poly.linear import RowSpace, directions
from recover.poly.row import Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.support.phrases import listing
from recover.transform.steps import phrases


@dataclass(frozen=True, slots=True)
class Loops:
    """One loop, or a band of them from `path` inward, as far as it concerns `statements`."""

    path: Path
    names: tuple[str, ...]
    statements: tuple[str, ...]

    @staticmethod
    def at(path: Path, count: int, members: Sequence[Statement]) -> "Loops":
        levels = range(len(path) - 1, len(path) - 1 + count)
        names = tuple(phrases.loop_name(members, level) for level in levels)
        return Loops(path, names, tuple(s.name for s in members))

    def __str__(self) -> str:
        noun = "loops" if self.names[1:] else "loop"
        return f"{noun} {listing(self.names)} of {listing(self.statements)}"


@dataclass(frozen=True, slots=True)
class Effects:
    """What became parallel or tileable is named in the new schedule, the rest in the old."""

    became_parallel: tuple[Loops, ...] = ()
    ceased_parallel: tuple[Loops, ...] = ()
    became_tileable: tuple[Loops, ...] = ()
    ceased_tileable: tuple[Loops, ...] = ()
    _parallel: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    """All loops of the new schedule that carry no dependence."""


def effects(dependences: Dependences, schedule: Schedule) -> Effects:
    """The effects of running a kernel under a legal schedule."""
    source = dependences.kernel.schedule
    if schedule.with_marks({}).statements == source.with_marks({}).statements:
        return Effects()
    old, new = _Freedom(dependences, source), _Freedom(dependences, schedule)
    return Effects(
        tuple(new.parallel_beyond(old)),
        tuple(old.parallel_beyond(new)),
        tuple(new.tileable_beyond(old)),
        tuple(old.tileable_beyond(new)),
        tuple(new.parallel),
    )


class _Freedom:
    """A schedule's parallel loops and bands, each with the statements in it.

    Loops have no identity across schedules, so each statement compares the directions in which
    they move it: a shifted, reversed or tiled loop is still the same loop.
    """

    def __init__(self, dependences: Dependences, schedule: Schedule) -> None:
        self._counts = {band.path: band.count for band in dependences.permutable_bands(schedule)}
        self.parallel: dict[Path, list[Statement]] = {
            path: [] for path in dependences.parallel_loops(schedule)
        }
        self._bands: dict[Path, list[Statement]] = {path: [] for path in self._counts}
        self._parallel_around: dict[str, list[tuple[Statement, int]]] = defaultdict(list)
        self._bands_around: dict[str, list[RowSpace]] = defaultdict(list)
        for s in schedule.beneath(()):
            real = s.real_levels()
            for level in range(s.depth):
                path = s.beta[: level + 1]
                if path in self.parallel and level in real:
                    self.parallel[path].append(s)
                    self._parallel_around[s.whole].append((s, level))
                if path in self._bands:
                    self._bands[path].append(s)
                    self._bands_around[s.whole].append(RowSpace(self._band_directions(s, path)))

    def _band_directions(self, s: Statement, path: Path) -> list[Row]:
        return directions(s.alpha[len(path) - 1 :][: self._counts[path]])

    def parallel_beyond(self, other: "_Freedom") -> Iterator[Loops]:
        def is_news(s: Statement, level: int) -> bool:
            # A point loop is no news once its tile loop is known to be parallel.
            outer = [(t, k) for t, k in self._parallel_around[s.whole] if t is s and k < level]
            known = (*outer, *other._parallel_around[s.whole])
            return not any(_same_loop(s, level, *loop) for loop in known)

        for path, statements in self.parallel.items():
            if members := [s for s in statements if is_news(s, len(path) - 1)]:
                yield Loops.at(path, 1, members)

    def tileable_beyond(self, other: "_Freedom") -> Iterator[Loops]:
        def is_news(s: Statement, path: Path) -> bool:
            own = self._band_directions(s, path)
            known = (all(row in span for row in own) for span in other._bands_around[s.whole])
            return len(RowSpace(own)) > 1 and not any(known)

        for path, statements in self._bands.items():
            if members := [s for s in statements if is_news(s, path)]:
                yield Loops.at(*_point_loops(path, self._counts[path], members), members)


def _point_loops(path: Path, count: int, members: Sequence[Statement]) -> tuple[Path, int]:
    """A band less the tile loops that it starts with, if its point loops are in it too."""
    tiles = 0
    while tiles < count and any(s.alpha[len(path) - 1 + tiles].floors() for s in members):
        tiles += 1
    return ((*path, *[0] * tiles), count - tiles) if count >= 2 * tiles else (path, count)


def _same_loop(one: Statement, level: int, other: Statement, other_level: int) -> bool:
    """Whether two loops have one direction, or differ only by a skew by the same outer loops."""
    *outer, row = directions(one.alpha[: level + 1])
    *other_outer, other_row = directions(other.alpha[: other_level + 1])
    return _same_span([row], [other_row]) or (
        _same_span(outer, other_outer) and _same_span([*outer, row], [*other_outer, other_row])
    )


def _same_span(rows: list[Row], others: list[Row]) -> bool:
    return len(RowSpace(rows)) == len(RowSpace(others)) == len(RowSpace(rows + others))
