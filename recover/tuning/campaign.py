"""The search for a faster script: planners take turns, and the best few meet in a run-off."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from recover.model import clock
from recover.model.errors import UndecidedError
from recover.model.script import Script
from recover.native.bench import race, silently
from recover.native.files.stopwatch import Version
from recover.native.statistics import Timing
from recover.tuning.arena import Arena
from recover.tuning.planner import Planner, fastest_first
from recover.tuning.tile_sizes import TileSizes

FINALISTS = 4
_BEFORE_TILE_SIZES = 0.85
"""The share of the search that goes to finding a script's form."""
_CONTENDER = 1.25
_RUN_OFF_ROUNDS = 7

_Turn = tuple[str, Iterator[Sequence[Script]]]


def search(
    arena: Arena, planners: Sequence[Planner], most: int | None, show: Callable[[], None]
) -> None:
    """Until the clock runs out, there are `most` trials, or no planner has another script."""
    limit, seconds = most or math.inf, clock.seconds_left()

    def play(turns: list[_Turn], share: float) -> None:
        while turns and clock.seconds_left() > (1 - share) * seconds:
            if (room := share * limit - len(arena.trials)) <= 0:
                return
            name, rounds = turn = turns.pop(0)
            with suppress(StopIteration, UndecidedError):
                new = [script for script in next(rounds) if script not in arena.trials]
                arena.run(new[: math.ceil(min(room, len(new)))], name)
                turns.append(turn)
            show()

    def started(*chosen: Planner) -> list[_Turn]:
        return [(each.name, each.rounds(arena.problem, arena.trials)) for each in chosen]

    turns = started(*planners)
    play(turns, _BEFORE_TILE_SIZES)
    play(started(TileSizes()), 1)
    play(turns, 1)


def winner(arena: Arena) -> Script | None:
    """The fastest of the best few, side by side: the lowest of many times is partly luck."""
    ranked = fastest_first(arena.trials)
    times = {script: arena.trials[script].seconds or 0 for script in ranked}
    close = [script for script in ranked if times[script] <= _CONTENDER * times[ranked[0]]]
    versions: dict[Script, Version] = {}
    for script in close[:FINALISTS]:
        if (not versions or clock.seconds_left() > 0) and (version := arena.version(script)):
            versions[script] = version
    affordable = (
        clock.seconds_left() / (arena.stopwatch.seconds_a_sample * max(len(versions), 1)) - 1
    )
    if len(versions) < 2 or (rounds := int(min(affordable, _RUN_OFF_ROUNDS))) < 1:
        return next(iter(versions), None)
    outcomes = race([*versions.values()], arena.stopwatch.sample, rounds, silently)
    results = zip(versions, outcomes, strict=True)
    timed = {script: each.fastest for script, each in results if isinstance(each, Timing)}
    return min(timed, key=timed.__getitem__, default=None)
