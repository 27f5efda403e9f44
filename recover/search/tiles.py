"""Scripts that tile and untile: reach an untiled schedule, Tile, and go on with floors as columns.

Untiling is tiling read backwards, and retiling is one after the other.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from recover.model.errors import StepError
from recover.model.schedule import Schedule
from recover.model.script import Script
from recover.model.steps import Step
from recover.model.steps.tiles import tiling
from recover.search.affine import AffineSearch
from recover.search.bands import Band, new_floors, readings, variants
from recover.search.bounds import tiling_bound
from recover.search.budget import Budget
from recover.search.untiled import untiled

_WORK = 250_000


class _Route(NamedTuple):
    bands: tuple[Band, ...]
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
        budget = Budget(self._effort * (_WORK if thorough else _WORK // 20))
        return self._steps(source, target, thorough, budget)

    def _steps(
        self, source: Schedule, target: Schedule, thorough: bool, budget: Budget
    ) -> list[Step]:
        steps = None
        if unshared_floors(source, target):
            steps = self._tiling(source, target, thorough, budget)
        elif unshared_floors(target, source) and (
            back := self._tiling(target, source, thorough, budget)
        ):
            steps = list(Script(back).inverse(target))
        if steps is None:
            before = self._affine.work
            steps = self._affine.steps(source, target, thorough)
            budget.spend(self._affine.work - before)
        return steps

    def _tiling(
        self, source: Schedule, target: Schedule, thorough: bool, budget: Budget
    ) -> list[Step] | None:
        """Price whole readings first, then change the best one band at a time."""
        bound = tiling_bound(source, target)
        priced: list[tuple[list[Step], _Route]] = []
        seen: set[object] = set()

        def offer(route: _Route) -> None:
            if priced and (not budget or len(best()[0]) <= bound):
                return
            middle = untiled(source, target, *route)
            key = (
                *((s.alpha, s.beta) for s in middle),
                *((b.level, *b.sizes) for b in route.bands),
            )
            if key not in seen:
                seen.add(key)
                if steps := self._through(source, middle, route.bands, target, False, budget):
                    priced.append((steps, route))

        def best() -> tuple[list[Step], _Route]:
            return min(priced, key=lambda pair: len(pair[0]))

        options = [[variants(b, source, target) for b in r] for r in readings(source, target)]
        for early_rows, early_tree in product((False, True), repeat=2):
            for reading in options:
                for bands in zip(*reading, strict=True):
                    offer(_Route(bands, early_rows, early_tree))
        if not priced:
            return None
        for place, band in enumerate(best()[1].bands):
            for other in variants(band, source, target):
                route = best()[1]
                offer(
                    route._replace(bands=(*route.bands[:place], other, *route.bands[place + 1 :]))
                )
        steps, route = best()
        if thorough and len(steps) > bound:
            middle = untiled(source, target, *route)
            again = self._through(source, middle, route.bands, target, True, Budget(_WORK // 4))
            return min(steps, again or steps, key=len)
        return steps

    def _through(
        self,
        source: Schedule,
        middle: Schedule,
        bands: Sequence[Band],
        target: Schedule,
        thorough: bool,
        budget: Budget,
    ) -> list[Step] | None:
        """The script that tiles `middle`; None if that brings the two sides no nearer."""
        tiles: list[Step] = []
        tiled = middle
        for band in bands:
            member = tiled[next(iter(band.slots))]
            tiles.append(tiling(member.beta[: band.level + 1], band.sizes))
            try:
                tiled = tiles[-1].apply(tiled)
            except StepError:
                return None
        budget.spend(150 * len(source.statements))
        legs = [(source, middle), (tiled, target)]
        if max(_distance(*leg) for leg in legs) >= _distance(source, target):
            return None
        before, after = (self._steps(*leg, thorough, budget) for leg in legs)
        return [*before, *tiles, *after]


def _distance(source: Schedule, target: Schedule) -> int:
    """The floors, nested ones too, that only one side has as terms, weighed by their nesting."""
    owns = {statement.name: statement for statement in source}
    return sum(
        1 + sum(not isinstance(atom, int | str) for atom in floor.numerator.atoms())
        for goal in target
        for floor in new_floors(owns[goal.name], goal) + new_floors(goal, owns[goal.name])
    )
