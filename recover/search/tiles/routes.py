"""Scripts that tile and untile: reach an untiled schedule, Tile, and go on with floors as columns.

Untiling is tiling read backwards, and retiling is one after the other.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from recover.poly.schedule import Schedule
from recover.search.affine import AffineSearch
from recover.search.tiles.bands import TileBand, new_floors, variants
from recover.search.tiles.bound import tiling_bound
from recover.search.tiles.readings import first_tilings, readings
from recover.search.tiles.untiled import untiled
from recover.support.errors import StepError
from recover.transform.script import Script
from recover.transform.steps import Step
from recover.transform.steps.tiles import tiling

_WORK = 120_000
_QUICK_WORK = 6_000
_OTHER_TIMINGS = ((True, True), (True, False), (False, True))


class _Route(NamedTuple):
    bands: tuple[TileBand, ...]
    early_rows: bool = False
    early_tree: bool = False


def unshared_floors(source: Schedule, target: Schedule) -> int:
    """The number of floors that a statement has in the target and lacks in the source."""
    owns = {statement.name: statement for statement in source}
    return sum(len(new_floors(owns[goal.name], goal)) for goal in target)


class TileSearch:
    """Finds scripts between schedules that have the same pieces."""

    def __init__(self, affine: AffineSearch, effort: int) -> None:
        self._affine = affine
        self._effort = effort

    def steps(self, source: Schedule, target: Schedule, thorough: bool) -> list[Step]:
        steps = None
        if unshared_floors(source, target):
            steps = self._tiling(source, target, thorough)
        elif unshared_floors(target, source) and (back := self._tiling(target, source, thorough)):
            steps = list(Script(back).inverse(target))
        return self._affine.steps(source, target, thorough) if steps is None else steps

    def _tiling(self, source: Schedule, target: Schedule, thorough: bool) -> list[Step] | None:
        bound = tiling_bound(source, target)
        deadline = self._affine.work + (_WORK * self._effort if thorough else _QUICK_WORK)
        tried: set[_Route] = set()
        best: tuple[_Route, list[Step]] | None = None

        def leader() -> _Route | None:
            return best[0] if best else None

        for route in _routes(source, target, leader):
            if route not in tried:
                tried.add(route)
                steps = self._through(source, route, target, thorough=False)
                if steps and (best is None or len(steps) < len(best[1])):
                    best = route, steps
                if best and (self._affine.work > deadline or len(best[1]) <= bound):
                    break
        if best is None:
            return None
        route, steps = best
        if thorough and len(steps) > bound:
            return min(steps, self._through(source, route, target, thorough) or steps, key=len)
        return steps

    def _through(
        self, source: Schedule, route: _Route, target: Schedule, thorough: bool
    ) -> list[Step] | None:
        """The script that takes this route; None if it brings the two sides no nearer."""
        self._affine.work += 300 * len(source.statements)
        middle = untiled(source, target, *route)
        tiles: list[Step] = []
        tiled = middle
        for band in route.bands:
            member = tiled[next(iter(band.slots))]
            tiles.append(tiling(member.beta[: band.level + 1], band.sizes))
            try:
                tiled = tiles[-1].apply(tiled)
            except StepError:
                return None
        legs = [(source, middle), (tiled, target)]
        if max(_distance(*leg) for leg in legs) >= _distance(source, target):
            return None
        before, after = (self.steps(*leg, thorough) for leg in legs)
        return [*before, *tiles, *after]


def _routes(
    source: Schedule, target: Schedule, leader: Callable[[], _Route | None]
) -> Iterator[_Route]:
    """Whole readings first, then changes to the best route so far, then all that is left."""
    wholes = []
    for reading in filter(None, readings(source, target)):
        yield _Route(tuple(reading))
        wholes.append(list(zip(*(variants(b, source, target) for b in reading), strict=True)))
    mixed = [bands for alike in zip(*wholes, strict=True) for bands in alike]
    yield from map(_Route, mixed)
    yield from (_Route((band,), True, True) for band in first_tilings(source, target))
    if first := leader():
        yield from (_Route(first.bands, *timing) for timing in _OTHER_TIMINGS)
        for place, band in enumerate(first.bands):
            for other in variants(band, source, target):
                bands, *timing = leader() or first
                yield _Route((*bands[:place], other, *bands[place + 1 :]), *timing)
    yield from (_Route(bands, *timing) for timing in _OTHER_TIMINGS for bands in mixed)


def _distance(source: Schedule, target: Schedule) -> int:
    """The floors, nested ones too, that only one side has as terms, weighed by their nesting."""
    owns = {statement.name: statement for statement in source}
    return sum(
        1 + sum(not isinstance(atom, int | str) for atom in floor.numerator.atoms())
        for goal in target
        for floor in new_floors(owns[goal.name], goal) + new_floors(goal, owns[goal.name])
    )
