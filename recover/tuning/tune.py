"""Finding the fastest legal setting of a script's knobs."""

from __future__ import annotations

import hashlib
import math
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from recover.api.changes import Target, load_change
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, Input, load_kernel
from recover.api.knobs import TunableInput
from recover.codegen import native
from recover.codegen.timing import Conditions, TimingOptions
from recover.codegen.tools import MissingToolError
from recover.model.errors import CheckFailedError, InputError, UndecidedError
from recover.model.kernel import Kernel
from recover.model.knobs import TunableScript
from recover.model.scop import ReadOptions
from recover.model.script import Script
from recover.tuning import store as stores
from recover.tuning.bench import (
    REPEATS,
    Bench,
    Failure,
    Progress,
    bench_for,
    check_repeats,
    noise_notes,
    required,
    silently,
)
from recover.tuning.search import proposals, resolved
from recover.tuning.space import Point
from recover.tuning.statistics import Change, Timing, compare
from recover.tuning.store import Store, Trial
from recover.tuning.task import Task, task_of

TRIAL_ROUNDS = 2
WORST_DISTURBANCE = 2
"""A trial within this factor of the best may only have been unlucky, and is timed again."""
FINALISTS = 8
BUDGET = 50


@dataclass(frozen=True)
class SearchOptions:
    """`method` is auto, grid, random, tpe or genetic.

    `budget` counts trials, those in the store too. After `seconds` no new trial starts. With
    neither, a grid is tried whole and any other search makes 50 trials.
    """

    method: str = "auto"
    budget: int | None = None
    seconds: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(bound is None or bound > 0 for bound in (self.budget, self.seconds)):
            raise InputError("the budget is at least one trial, and more than 0 seconds")

    def trials(self, count: int) -> int:
        """How many of `count` combinations to try."""
        is_open_ended = self.method == "grid" or self.seconds is not None
        return min(count, self.budget or (count if is_open_ended else BUDGET))


@dataclass(frozen=True)
class Tuning:
    """The winner, and three times from rounds that took no part in choosing it.

    `untuned` is the script with its own values, which for a target are the scheduler's choice.
    """

    task: Task
    values: Mapping[str, int]
    source: Timing
    untuned: Timing | Failure | None
    tuned: Timing
    trials: tuple[Trial, ...]
    resumed: int
    """How many of the trials came from the store."""
    method: str
    conditions: Conditions
    store: str | None
    notes: tuple[str, ...] = ()

    @property
    def script(self) -> Script:
        """The plain script with the winning values."""
        return self.task.tunable.bind(self.values)

    @property
    def selected(self) -> TunableScript:
        """The script with its knobs, the winning options selected."""
        return self.task.tunable.select(self.values)

    @property
    def over_source(self) -> Change:
        return compare(self.source, self.tuned)

    @property
    def over_untuned(self) -> Change | None:
        return compare(self.untuned, self.tuned) if isinstance(self.untuned, Timing) else None

    @property
    def untuned_over_source(self) -> Change | None:
        return compare(self.source, self.untuned) if isinstance(self.untuned, Timing) else None


def tune(
    source: Input,
    target: Target = None,
    *,
    script: TunableInput | None = None,
    tile_sizes: Sequence[int] | None = None,
    require: Sequence[str] = (),
    search: SearchOptions | None = None,
    store: str | os.PathLike[str] | None = None,
    repeats: int = REPEATS,
    timing: TimingOptions | None = None,
    options: ReadOptions = DEFAULTS,
) -> Tuning:
    """Search a script's knobs, or a target's tile sizes. This runs the source's code.

    `require` adds constraints such as "ti * tj <= 4096". `store` is a file to keep trials in and
    resume from, or a folder in which each experiment gets its own file.
    """
    kernel, steps, notes = load_tuned(source, target, script, options)
    task = task_of(
        kernel, steps, tile_sizes=tile_sizes, require=require, timing=timing, notes=notes
    )
    return tune_task(task, search or SearchOptions(), store=store, repeats=repeats)


def load_tuned(
    source: Input, target: Target, script: TunableInput | None, options: ReadOptions
) -> tuple[Kernel, TunableInput, tuple[str, ...]]:
    """The kernel, the script that is given or recovered, and any notes."""
    if script is not None and target is None:
        kernel = load_kernel(source, options)
        return kernel, script, kernel.notes
    pair = load_change(source, target, None if script is None else Script(), options)
    return pair.kernel, diff_pair(pair).script, pair.all_notes


def tune_task(
    task: Task,
    search: SearchOptions,
    *,
    store: str | os.PathLike[str] | None = None,
    repeats: int = REPEATS,
    progress: Progress = silently,
) -> Tuning:
    check_repeats(repeats)
    if not task.tunable.slots:
        raise InputError("there is nothing to tune: no step of the script uses a knob")
    if not task.space.count:
        sizes = ", ".join(f"{name}={value}" for name, value in task.sizes.items())
        raise InputError(f"no combination meets the constraints{sizes and ' at ' + sizes}")
    method = resolved(search.method, task.space.count, search.budget or BUDGET)
    with bench_for(task.kernel, task.tunable.script, task.timing) as bench:
        experiment = _experiment(task, bench.conditions)
        path = _store_path(store, task, experiment)
        with stores.opened(path, experiment) as kept:
            trials = _usable(kept, task)
            resumed = len(trials)
            for trial in _new_trials(task, bench, trials, method, search, progress):
                kept.add(trial)
        values = _winner(task, bench, trials, repeats, progress)
        scripts = [Script(), task.tunable.bind(values)]
        notes = task.notes + bench.notes + _check_natively(task, scripts[1])
        scripts += [task.tunable.script] if task.tunable.selection else []
        source, tuned, *untuned = bench.measure(scripts, repeats, progress)
    return Tuning(
        task,
        values,
        required(source, "the source"),
        untuned[0] if untuned else None,
        required(tuned, "the winner"),
        tuple(trials.values()),
        resumed,
        method,
        bench.conditions,
        path,
        notes + noise_notes([source, tuned, *untuned]),
    )


def _experiment(task: Task, conditions: Conditions) -> dict[str, object]:
    """What trials must share. Options and constraints may change: a time stays true."""
    kernel, tunable = task.kernel, task.tunable
    effects = [(c.statement, c.accesses, c.body) for c in kernel.computations]
    digest = _digest((str(kernel.schedule.with_marks({})), effects, kernel.arrays, kernel.context))
    return {"kernel": digest, "script": tunable.step_lines(), **asdict(conditions)}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _store_path(
    store: str | os.PathLike[str] | None, task: Task, experiment: Mapping[str, object]
) -> str | None:
    if store is None:
        return None
    if not (Path(store).is_dir() or os.fspath(store).endswith(os.sep)):
        return os.fspath(store)
    stem = re.sub(r"[^\w-]+", "-", task.kernel.name).strip("-")[:40] or "kernel"
    return str(Path(store, f"{stem}-{_digest(experiment)[:8]}.trials.jsonl"))


def _usable(store: Store, task: Task) -> dict[Point, Trial]:
    """The stored trials that lie in the space, less those that a longer timeout may now allow."""
    space = task.space
    return {
        space.point(trial.values): trial
        for trial in store.trials
        if set(trial.values) == set(space.names) and space.point(trial.values) in space
        if trial.status != "timeout" or trial.samples[0] >= task.timing.timeout
    }


def _new_trials(
    task: Task,
    bench: Bench,
    trials: dict[Point, Trial],
    method: str,
    search: SearchOptions,
    progress: Progress,
) -> Iterator[Trial]:
    """Add to `trials` until the budget is spent. The script's own values go first."""
    costs = {point: trial.seconds for point, trial in trials.items()}
    own = [point for point in _own_point(task) if point not in trials]
    points = chain(own, proposals(method, task.space, costs, search.seed))
    total, start = search.trials(task.space.count), time.monotonic()
    while len(trials) < total:
        times = [seconds for seconds in costs.values() if seconds]
        progress(f"best {min(times) * 1000:.3g} ms" if times else "searching", len(trials), total)
        point = next(points)
        trials[point] = trial = _try(task, bench, point, min(times, default=math.inf))
        costs[point] = trial.seconds
        yield trial
        if sum(seconds < (trial.seconds or math.inf) for seconds in times) >= FINALISTS:
            bench.discard(task.tunable.bind(trial.values))
        if search.seconds is not None and time.monotonic() - start > search.seconds:
            return


def _own_point(task: Task) -> list[Point]:
    selection = task.tunable.selection
    points = [task.space.point(selection)] if selection else []
    return [point for point in points if point in task.space]


def _try(task: Task, bench: Bench, point: Point, best: float) -> Trial:
    values = task.space.values(point)
    script = task.tunable.bind(values)
    [outcome] = bench.measure([script], TRIAL_ROUNDS)
    earlier: tuple[float, ...] = ()
    if isinstance(outcome, Timing) and outcome.fastest <= WORST_DISTURBANCE * best:
        earlier = outcome.samples
        [outcome] = bench.measure([script], TRIAL_ROUNDS)
    if isinstance(outcome, Timing):
        return Trial(values, "timed", earlier + outcome.samples)
    limit = (task.timing.timeout,) if outcome.status == "timeout" else ()
    return Trial(values, outcome.status, limit, outcome.reason)


def _winner(
    task: Task, bench: Bench, trials: Mapping[Point, Trial], repeats: int, progress: Progress
) -> dict[str, int]:
    """The fastest of the best few and the script's own values, when they run side by side.

    The lowest of many noisy times is low partly by luck, and trials run minutes or days apart.
    """
    timed = {point: trial.seconds for point, trial in trials.items() if trial.seconds}
    if not timed:
        raise CheckFailedError(_why_none(list(trials.values())))
    own = [point for point in _own_point(task) if point in timed]
    finalists = list(dict.fromkeys(own + sorted(timed, key=timed.__getitem__)[:FINALISTS]))
    if len(finalists) == 1:
        return task.space.values(finalists[0])
    scripts = [task.tunable.bind(task.space.values(point)) for point in finalists]
    outcomes = bench.measure(scripts, repeats, progress)
    seconds = [o.fastest if isinstance(o, Timing) else math.inf for o in outcomes]
    return task.space.values(finalists[seconds.index(min(seconds))])


def _why_none(trials: Sequence[Trial]) -> str:
    counts = ", ".join(f"{n} {status}" for status, n in Counter(t.status for t in trials).items())
    return f"no trial could be timed ({counts}); the first: {trials[0].reason}"


def _check_natively(task: Task, script: Script) -> tuple[str, ...]:
    """Compare with the source at other sizes than the timed one, and give what is to be noted."""
    try:
        check = native.compare(task.kernel, script.apply(task.kernel.schedule))
    except (UndecidedError, MissingToolError) as error:
        return (f"the winner was compared with the source only at the timed sizes: {error.cause}",)
    if not check.agrees:
        raise CheckFailedError(
            f"the winner was proved legal, yet {check.difference};"
            f" please report this as a bug, with the script: {'; '.join(map(str, script))}"
        )
    return check.notes
