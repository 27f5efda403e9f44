"""Finding the fastest legal setting of a script's knobs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from recover.api.apply import Applied, apply
from recover.api.changes import Target
from recover.api.inputs import DEFAULTS, Input, ScriptInput
from recover.api.notebook import as_printed
from recover.api.task import load_tuned, task_of
from recover.native import schedules as native
from recover.native.bench import (
    REPEATS,
    Failure,
    Progress,
    bench_for,
    check_repeats,
    chooses_threads,
    noise_notes,
    required,
    silently,
)
from recover.native.statistics import Change, Timing, compare, is_beaten
from recover.native.timing import Conditions, TimingOptions
from recover.poly.scop.options import ReadOptions
from recover.support.errors import CheckFailedError, InputError, UndecidedError
from recover.system.tools import MissingToolError
from recover.transform.script import Script
from recover.tuning import store as stores
from recover.tuning.search import SEARCHES as SEARCHES, resolved
from recover.tuning.store import Trial
from recover.tuning.trials import (
    BUDGET,
    Finalist as Finalist,
    SearchOptions as SearchOptions,
    Task,
    new_trials,
    run_off,
    usable,
)


@dataclass(frozen=True)
class Tuning:
    """The best values, and three times from rounds that took no part in choosing them.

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
    run_off: tuple[Finalist, ...] = ()
    """The rounds that chose `values`, which come first. It is empty if they had no rival."""

    _repr_pretty_ = as_printed

    @property
    def script(self) -> Script:
        """The plain script with the winning values."""
        return self.task.tunable.bind(self.values)

    @property
    def selected(self) -> Script:
        """The script with its knobs, the winning options selected."""
        return self.task.tunable.select(self.values)

    @property
    def has_winner(self) -> bool:
        """Whether `values` measurably beat the untuned script or, failing one, another finalist."""
        if self.over_untuned and self.values != self.task.tunable.selection:
            return self.over_untuned.verdict == "faster"
        timings = [each.outcome for each in self.run_off if isinstance(each.outcome, Timing)]
        return any(is_beaten(other, timings[:1]) for other in timings[1:])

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
    script: ScriptInput | None = None,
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
        path = stores.path_for(store, task.kernel.name, experiment)
        with stores.opened(path, experiment) as kept:
            trials = usable(kept, task)
            resumed = len(trials)
            for trial in new_trials(task, bench, trials, method, search, progress):
                kept.add(trial)
        values, finalists = run_off(task, bench, trials, repeats, progress)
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
        finalists,
    )


def _experiment(task: Task, conditions: Conditions) -> dict[str, object]:
    """What trials must share. Options and constraints may change: a time stays true."""
    kernel, tunable = task.kernel, task.tunable
    effects = [(c.statement, c.accesses, c.body) for c in kernel.computations]
    digest = stores.digest(
        (str(kernel.schedule.with_marks({})), effects, kernel.arrays, kernel.context)
    )
    return {"kernel": digest, "script": tunable.step_lines(), **asdict(conditions)}


def winner_as_c(tuning: Tuning) -> Applied:
    """The source with the loops that were timed, threads and all."""
    is_threaded = tuning.conditions.threads > 1 and not chooses_threads(tuning.script)
    return apply(tuning.task.kernel, tuning.script, to="c", openmp=is_threaded)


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
