"""What a new schedule does to a kernel: its legality, and the loops that it frees or binds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import lcm

from recover.analysis.dependences import Dependences
from recover.analysis.findings import Violation
from recover.model.kernel import Kernel
from recover.model.linear import RowSpace
from recover.model.row import Row
from recover.model.schedule import Path, Schedule, Statement
from recover.model.steps import phrases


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
        return f"{noun} {phrases.listing(self.names)} of {phrases.listing(self.statements)}"


@dataclass(frozen=True, slots=True)
class Effects:
    """`violation` is a witness if the schedule is illegal, and the rest is then empty.

    What became parallel or tileable is named in the new schedule, what ceased to be in the old.
    """

    violation: Violation | None = None
    became_parallel: tuple[Loops, ...] = ()
    ceased_parallel: tuple[Loops, ...] = ()
    became_tileable: tuple[Loops, ...] = ()
    ceased_tileable: tuple[Loops, ...] = ()

    @property
    def legal(self) -> bool:
        return self.violation is None


def effects(kernel: Kernel, schedule: Schedule) -> Effects | None:
    """The effects of running a kernel under a schedule, or None if the kernel has no accesses."""
    if not kernel.has_accesses:
        return None
    source = kernel.schedule
    if schedule.statements == source.statements:
        return Effects()
    dependences = Dependences(kernel)
    if violation := next(dependences.violations(schedule), None):
        return Effects(violation)
    old, new = (
        _Freedom(side, dependences.parallel_loops(side), _bands(dependences, side))
        for side in (source, schedule)
    )
    return Effects(
        None,
        tuple(new.parallel_beyond(old)),
        tuple(old.parallel_beyond(new)),
        tuple(new.tileable_beyond(old)),
        tuple(old.tileable_beyond(new)),
    )


def _bands(dependences: Dependences, schedule: Schedule) -> list[tuple[Path, int]]:
    return [(band.path, band.count) for band in dependences.permutable_bands(schedule)]


@dataclass(frozen=True, slots=True)
class _Freedom:
    """A schedule with its parallel loops and its bands.

    Loops have no identity across schedules, so each statement compares the directions in which
    they move it: a shifted, reversed or tiled loop is still the same loop.
    """

    schedule: Schedule
    parallel: list[Path]
    bands: list[tuple[Path, int]]

    def parallel_beyond(self, other: "_Freedom") -> Iterator[Loops]:
        for path in self.parallel:
            level, members = len(path) - 1, []
            for s in self.schedule.beneath(path):
                # A point loop is no news once its tile loop is known to be parallel.
                outer = [(s, k) for k in range(level) if s.beta[: k + 1] in self.parallel]
                known = [*outer, *other._parallel_around(s.whole)]
                if level in s.real_levels() and not any(_same_loop(s, level, *k) for k in known):
                    members.append(s)
            if members:
                yield Loops.at(path, 1, members)

    def tileable_beyond(self, other: "_Freedom") -> Iterator[Loops]:
        for path, count in self.bands:
            members = []
            for s in self.schedule.beneath(path):
                own = _directions(s.alpha[len(path) - 1 :][:count])
                known = (all(d in span for d in own) for span in other._bands_around(s.whole))
                if len(RowSpace(own)) > 1 and not any(known):
                    members.append(s)
            if members:
                yield Loops.at(*_point_loops(path, count, members), members)

    def _parallel_around(self, whole: str) -> Iterator[tuple[Statement, int]]:
        for s in self.schedule:
            if s.whole == whole:
                yield from ((s, k) for k in s.real_levels() if s.beta[: k + 1] in self.parallel)

    def _bands_around(self, whole: str) -> Iterator[RowSpace]:
        for path, count in self.bands:
            for s in self.schedule:
                if s.whole == whole and s.beta[: len(path)] == path:
                    yield RowSpace(_directions(s.alpha[len(path) - 1 :][:count]))


def _point_loops(path: Path, count: int, members: Sequence[Statement]) -> tuple[Path, int]:
    """A band less the tile loops that it starts with, if its point loops are in it too."""
    tiles = 0
    while tiles < count and any(s.alpha[len(path) - 1 + tiles].floors() for s in members):
        tiles += 1
    return ((*path, *[0] * tiles), count - tiles) if count >= 2 * tiles else (path, count)


def _directions(rows: Sequence[Row]) -> list[Row]:
    """The rows with their floors as exact divisions, scaled back to integers."""
    directions = []
    for row in rows:
        if row.floors():
            slopes = row.slopes()
            scale = lcm(*(slope.denominator for slope in slopes.values()))
            row = Row.of({atom: int(slope * scale) for atom, slope in slopes.items()})
        directions.append(row)
    return directions


def _same_loop(one: Statement, level: int, other: Statement, other_level: int) -> bool:
    """Whether two loops have one direction, or differ only by a skew by the same outer loops."""
    *outer, row = _directions(one.alpha[: level + 1])
    *other_outer, other_row = _directions(other.alpha[: other_level + 1])
    return _same_span([row], [other_row]) or (
        _same_span(outer, other_outer) and _same_span([*outer, row], [*other_outer, other_row])
    )


def _same_span(rows: list[Row], others: list[Row]) -> bool:
    return len(RowSpace(rows)) == len(RowSpace(others)) == len(RowSpace(rows + others))
