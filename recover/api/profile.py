"""What each step of a script gains or costs."""

from __future__ import annotations

from dataclasses import dataclass

from recover.api.changes import Target, load_change
from recover.api.inputs import DEFAULTS, Input, ScriptInput
from recover.api.legal_steps import legal_steps_pair
from recover.api.notebook import as_printed
from recover.equivalence.pair import Pair
from recover.native.bench import (
    REPEATS as REPEATS,
    Failure,
    Progress,
    bench_for,
    check_repeats,
    noise_notes,
    required,
    silently,
)
from recover.native.statistics import Change, Timing, compare, is_beaten
from recover.native.timing import Conditions, TimingOptions as TimingOptions
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.transform.script import Script


@dataclass(frozen=True)
class Stage:
    """The kernel after the first `length` steps.

    `change` is against the last stage before it that has a timing, and `total` against the source.
    """

    length: int
    outcome: Timing | Failure
    change: Change | None = None
    total: Change | None = None
    same_code: bool = False

    @property
    def timing(self) -> Timing | None:
        return self.outcome if isinstance(self.outcome, Timing) else None


@dataclass(frozen=True)
class Profile:
    """A stage for the source and one for each step of `script`."""

    kernel: Kernel
    script: Script
    stages: tuple[Stage, ...]
    conditions: Conditions
    repeats: int
    notes: tuple[str, ...] = ()

    _repr_pretty_ = as_printed

    @property
    def best(self) -> Stage:
        """Of the stages that no other measurably beats, the first that beats the source, if any."""
        timings = [stage.timing for stage in self.stages if stage.timing]
        unbeaten = [s for s in self.stages if s.timing and not is_beaten(s.timing, timings)]
        gaining = (s for s in unbeaten if s.total and s.total.verdict == "faster")
        return next(gaining, unbeaten[0])

    @property
    def best_prefix(self) -> Script:
        return self.script[: self.best.length]

    @property
    def against_whole(self) -> Change | None:
        """How much faster the best prefix is than the whole script, if that was timed."""
        whole, best = self.stages[-1].timing, self.best.timing
        return compare(whole, best) if whole and best else None


def profile(
    source: Input,
    target: Target = None,
    *,
    script: ScriptInput | None = None,
    repeats: int = REPEATS,
    timing: TimingOptions | None = None,
    options: ReadOptions = DEFAULTS,
) -> Profile:
    """Compile and time the kernel after each step. This runs the source's code.

    For a target, the steps are recovered so that each leaves a legal schedule. A given `script` is
    taken as it is, and is not timed where it is illegal.
    """
    return profile_pair(
        load_change(source, target, script, options), repeats=repeats, timing=timing
    )


def profile_pair(
    pair: Pair,
    *,
    repeats: int = REPEATS,
    timing: TimingOptions | None = None,
    progress: Progress = silently,
) -> Profile:
    check_repeats(repeats)
    script = legal_steps_pair(pair).script if pair.script is None else pair.script
    with bench_for(pair.kernel, script, timing or TimingOptions()) as bench:
        prefixes = [script[:length] for length in range(len(script) + 1)]
        outcomes = bench.measure(prefixes, repeats, progress)
    notes = pair.all_notes + bench.notes + noise_notes(outcomes)
    return Profile(pair.kernel, script, stages_of(outcomes), bench.conditions, repeats, notes)


def stages_of(outcomes: list[Timing | Failure]) -> tuple[Stage, ...]:
    source = last = required(outcomes[0], "the source")
    stages = [Stage(0, source)]
    for length, outcome in enumerate(outcomes[1:], 1):
        if isinstance(outcome, Failure):
            stages.append(Stage(length, outcome))
            continue
        change, total = compare(last, outcome), compare(source, outcome)
        stages.append(Stage(length, outcome, change, total, same_code=outcome is last))
        last = outcome
    return tuple(stages)
