"""The search for faster loops in one region of a C file, within the time that is left."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from recover.analysis.dependences import Dependences
from recover.api.legality import legality_of
from recover.matching.premises import NO_PREMISES
from recover.model import clock
from recover.model.assumptions import Assumption
from recover.model.errors import CheckFailedError, RecoverError, Text, ToolError
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.model.script import Script
from recover.native.files.stopwatch import FileStopwatch
from recover.native.statistics import FEWEST_ROUNDS, Change, Timing, compare
from recover.native.timing import Conditions
from recover.search.recovery import recover_script
from recover.tuning import campaign, store as stores
from recover.tuning.arena import Arena
from recover.tuning.planner import Planner, Problem, fastest_first
from recover.tuning.store import Trial

_FOR_THE_LAST_ROUNDS = 0.12
_FOR_THE_RUN_OFF = 0.1
_LAST_ROUNDS = 15
_SECONDS_TO_SHORTEN = 2


@dataclass(frozen=True)
class OptimizedRegion:
    """The times are of the whole function, from rounds that took no part in choosing the script.

    Where nothing measurably wins, `script` is empty, and `best` is None or no faster.
    """

    kernel: Kernel
    script: Script
    source: Timing
    best: Timing | None
    trials: tuple[Trial, ...]
    conditions: Conditions
    planner: str = ""
    """The one that proposed the script."""
    resumed: int = 0
    store: str | None = None
    assumptions: tuple[Assumption, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def over_source(self) -> Change | None:
        return compare(self.source, self.best) if self.best else None


@dataclass(frozen=True)
class RegionSearch:
    """`write` gives the file with the region under a schedule, and `text` is the file as it is."""

    kernel: Kernel
    text: Text
    write: Callable[[Schedule], Text]
    flags: Sequence[str]
    stopwatch: FileStopwatch
    planners: Sequence[Planner]

    def run(
        self,
        budget: int | None,
        store: str | os.PathLike[str] | None,
        identity: object,
        show: Callable[[str], None],
    ) -> OptimizedRegion:
        """Trials of runs with another `identity` are not resumed."""
        kernel, stopwatch = self.kernel, self.stopwatch
        source = stopwatch.start(self.text, self.flags, max(clock.seconds_left(), 1))
        conditions = stopwatch.conditions
        for_search, for_last_rounds = self._shares()
        experiment = {"kernel": stores.digest(identity), **asdict(conditions)}
        path = stores.path_for(store, kernel.name, experiment)
        problem = Problem(
            Dependences(kernel), stopwatch.parameters, conditions.threads, stopwatch.source_seconds
        )
        with stores.opened(path, experiment) as kept, clock.allowance(for_search):
            arena = Arena(problem, stopwatch, self.write, self.flags, kept)
            resumed = len(arena.trials)
            campaign.search(arena, self.planners, budget, lambda: show(_standing(arena)))
        show("run-off")
        with clock.allowance(clock.seconds_left() - for_last_rounds):
            winner = campaign.winner(arena)
        script = winner and _shortened(winner, kernel.schedule)
        assumptions = _assumptions(problem.dependences, script) if script else ()
        show("last rounds")
        versions = source, arena.version(winner) if winner else None
        times = campaign.rounds_of(
            stopwatch, [*filter(None, versions)], FEWEST_ROUNDS, _LAST_ROUNDS
        )
        notes = stopwatch.notes
        best, trials = times[1] if times[1:] else None, tuple(arena.trials.values())
        found = OptimizedRegion(
            kernel, Script(), times[0], best, trials, conditions, "", resumed, path, notes=notes
        )
        if not (winner and script and found.over_source and found.over_source.verdict == "faster"):
            return found
        planner = arena.trials[winner].planner
        return replace(found, script=script, planner=planner, assumptions=assumptions)

    def _shares(self) -> tuple[float, float]:
        """The seconds for the search, and those for the rounds whose times are reported."""
        left, stopwatch = clock.seconds_left(), self.stopwatch
        a_round = stopwatch.start_up + max(2 * stopwatch.source_seconds, campaign.A_ROUND)
        wanted = max(_FOR_THE_LAST_ROUNDS * left, FEWEST_ROUNDS * a_round)
        last = min(wanted, _LAST_ROUNDS * a_round)
        run_off = min(_FOR_THE_RUN_OFF * left, _LAST_ROUNDS * a_round)
        if last + run_off >= left:
            raise ToolError(
                f"there is no time for a search: {max(left, 0):.1f} s are left, and a run of"
                f" {self.kernel.name} takes {stopwatch.source_seconds:.2g} s; lower --size, or raise --seconds"
            )
        return left - last - run_off, last


def _standing(arena: Arena) -> str:
    times = (arena.trials[script].seconds for script in fastest_first(arena.trials))
    gain = arena.problem.source_seconds / (next(times, None) or arena.problem.source_seconds)
    return f"trial {len(arena.trials)}, best {max(gain, 1):.1f}×"


def _shortened(script: Script, source: Schedule) -> Script:
    """Planners do not count their steps. The end is the same, and so is the file."""
    end = script.apply(source)
    with suppress(RecoverError), clock.allowance(_SECONDS_TO_SHORTEN):
        short = Script(recover_script(source, end, exact=True, effort=1).steps, script.parameters)
        if len(short) < len(script) and short.apply(source) == end:
            return short
    return script


def _assumptions(dependences: Dependences, script: Script) -> tuple[Assumption, ...]:
    with clock.unlimited():
        schedule = script.apply(dependences.kernel.schedule)
        legality = legality_of(dependences, schedule, NO_PREMISES).settled()
    if not legality.legal:
        cause = f"the winner is illegal: {legality.witness}"
        raise CheckFailedError(f"{cause}; please report this as a bug")
    return legality.assumptions
