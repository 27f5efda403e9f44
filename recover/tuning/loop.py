"""The search for a faster script: planners take turns, and the best few meet in a run-off."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from recover.native.files.stopwatch import FileStopwatch
from recover.native.statistics import Timing, running_order
from recover.native.timing import Version
from recover.poly.marks import PARALLEL
from recover.poly.schedule import Path
from recover.support import clock
from recover.support.errors import RecoverError
from recover.system import tools
from recover.transform.script import Script
from recover.transform.steps import Unparallel
from recover.tuning.evaluator import Evaluator
from recover.tuning.planner import Planner, fastest_first
from recover.tuning.tile_sizes import TileSizes

FINALISTS = 4
_BEFORE_TILE_SIZES = 0.85
"""The share of the search that goes to finding a script's form."""
_LAST_START = 0.97
_CONTENDER = 1.25
_RUN_OFF_ROUNDS = 9
_FIRST_CALLS = 9
_CLEARLY = 1.2
_STARTING_THREADS = 0.03
"""Seconds, at the very most."""
A_ROUND = 0.15
"""Seconds of calls."""

_Turn = tuple[str, Iterator[Sequence[Script]]]


def search(
    evaluator: Evaluator, planners: Sequence[Planner], most: int | None, show: Callable[[], None]
) -> None:
    """Until the clock runs out, there are `most` trials, or no planner has another script."""
    limit, seconds = most or math.inf, clock.seconds_left()

    def play(turns: list[_Turn], share: float) -> None:
        while turns and clock.seconds_left() > (1 - min(share, _LAST_START)) * seconds:
            if (room := share * limit - len(evaluator.trials)) <= 0:
                return
            name, rounds = turn = turns.pop(0)
            if (scripts := _next_round(rounds)) is not None:
                new = [script for script in scripts if script not in evaluator.trials]
                evaluator.run(new[: math.ceil(min(room, len(new)))], name)
                turns.append(turn)
            show()

    def started(*chosen: Planner) -> list[_Turn]:
        return [(each.name, each.rounds(evaluator.problem, evaluator.trials)) for each in chosen]

    turns = started(*planners)
    play(turns, _BEFORE_TILE_SIZES)
    for leader in fastest_first(evaluator.trials)[:1] if len(evaluator.trials) < limit else ():
        # It stands in if threads turn out not to pay for starting them.
        if (paths := _parallel_loops(evaluator, leader)) and clock.seconds_left() > 0:
            evaluator.run(
                [leader + Script([*map(Unparallel, paths)])], evaluator.trials[leader].planner
            )
    play(started(TileSizes()), 1)
    play(turns, 1)


def _next_round(rounds: Iterator[Sequence[Script]]) -> Sequence[Script] | None:
    """A planner that runs into a limit drops out, and what the others find still counts."""
    with suppress(RecoverError):
        return next(rounds, None)
    return None


def winner(evaluator: Evaluator, source: Version) -> tuple[Script | None, tuple[str, ...]]:
    """With notes. One with threads must also pay for starting them, or the best without wins."""
    ranked = fastest_first(evaluator.trials)
    best = _run_off(evaluator, ranked)
    if (
        best is None
        or not _parallel_loops(evaluator, best)
        or _pays_at_once(evaluator, best, source)
    ):
        return best, ()
    gain = evaluator.problem.source_seconds / (evaluator.trials[best].seconds or math.inf)
    note = (
        f"left out threads: they are {gain:.1f}× faster once running, but a first call may be no"
        " faster than the source; they may pay at a larger --size"
    )
    unthreaded = [script for script in ranked if not _parallel_loops(evaluator, script)]
    return _run_off(evaluator, unthreaded), (note,) * (gain > _CLEARLY)


def _parallel_loops(evaluator: Evaluator, script: Script) -> list[Path]:
    marks = script.apply(evaluator.problem.kernel.schedule).marks
    return [path for path, own in marks.items() if any(mark.kind == PARALLEL for mark in own)]


def _pays_at_once(evaluator: Evaluator, script: Script, source: Version) -> bool:
    """Whether every first call clearly beats the source. New threads may share a core at first."""
    saved = evaluator.problem.source_seconds - (evaluator.trials[script].seconds or 0)
    if saved > _STARTING_THREADS or (build := evaluator.built(script)) is None:
        return True

    def first_calls(version: Version, count: int) -> Timing:
        runs = (
            evaluator.stopwatch.by_turns([version], 0, tools.DEFAULT_SECONDS) for _ in range(count)
        )
        return Timing(tuple(timing.seconds for [timing] in runs))

    slowest = max(first_calls(build.version, _FIRST_CALLS).samples)
    return _CLEARLY * slowest < first_calls(source, 3).fastest


def _run_off(evaluator: Evaluator, ranked: Sequence[Script]) -> Script | None:
    """The fastest of the best few, side by side: the lowest of many times is partly luck."""
    times = {script: evaluator.trials[script].seconds or 0 for script in ranked}
    close = [script for script in ranked if times[script] <= _CONTENDER * times[ranked[0]]]
    versions: dict[Script, Version] = {}
    for script in close[:FINALISTS]:
        if (not versions or clock.seconds_left() > 0) and (build := evaluator.built(script)):
            versions[script] = build.version
    if len(versions) < 2:
        return next(iter(versions), None)
    timings = rounds_of(evaluator.stopwatch, [*versions.values()], 1, _RUN_OFF_ROUNDS)
    scores = [statistics.geometric_mean(timing.samples) for timing in timings]
    return [*versions][scores.index(min(scores))]


def rounds_of(
    stopwatch: FileStopwatch, versions: Sequence[Version], fewest: int, most: int
) -> list[Timing]:
    """As many as there is time for. Each is a new process, and a sample is its calls' median."""
    samples: list[list[float]] = [[] for _ in versions]
    taken = 0.0
    for round_ in range(most):
        if round_ >= fewest and clock.seconds_left() < taken:
            break
        order, started = running_order(range(len(versions)), round_), time.monotonic()
        timings = stopwatch.by_turns([versions[k] for k in order], A_ROUND, tools.DEFAULT_SECONDS)
        for k, timing in zip(order, timings, strict=True):
            samples[k].append(timing.seconds)
        taken = time.monotonic() - started
    return [Timing(tuple(own)) for own in samples]
