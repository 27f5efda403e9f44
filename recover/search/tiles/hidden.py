"""Tile loops that no new floor gives away, as `i` is that of `2*i` in tiles of 2."""

from contextlib import suppress

from recover.poly.schedule import Schedule, Statement
from recover.search.tiles.bands import new_floors
from recover.support.errors import StepError
from recover.transform.steps import Untile
from recover.transform.steps.tiles import tile_size


def hidden_tiling(source: Schedule, target: Schedule) -> Untile | None:
    """An Untile of the target that removes such a loop. Both have the same pieces."""
    owns = {statement.name: statement for statement in source}
    candidates = (step for goal in target for step in _candidates(owns[goal.name], goal))
    for step in dict.fromkeys(candidates):
        with suppress(StepError):
            step.apply(target)
            return step
    return None


def _candidates(own: Statement, goal: Statement) -> list[Untile]:
    """The widest first."""
    if (gained := goal.depth - own.depth) <= 0:
        return []
    new = set(new_floors(own, goal))
    hidden = [
        (level, count)
        for level, tile in enumerate(goal.alpha)
        if tile.varies and new.isdisjoint(tile.floors())
        for count, point in enumerate(goal.alpha[level + 1 : level + 1 + gained], 1)
        if point.varies and tile_size([(tile, point)])
    ]
    return [
        Untile(goal.beta[: first + 1], count)
        for level, count in sorted(hidden, key=lambda found: -found[1])
        for first in range(max(level - count + 1, 0), level + 1)
    ]
