"""The search for faster loops in one region of a C file, within the time that is left."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

from recover.analysis.dependences import Dependences
from recover.api.legality import schedule_legality
from recover.codegen.c.writer import Replacement
from recover.native.files.stopwatch import FileStopwatch
from recover.native.statistics import FEWEST_ROUNDS, Change, Timing, compare
from recover.native.timing import Conditions, Version
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.kernel import Kernel
from recover.search.recovery import recover_script
from recover.support import clock
from recover.support.errors import RecoverError, ToolError
from recover.system.workers import Pool
from recover.transform.script import Script
from recover.tuning import loop as tuning_loop, store as stores
from recover.tuning.evaluator import Evaluator
from recover.tuning.planner import Planner, Problem, fastest_first
from recover.tuning.site import Site
from recover.tuning.store import Trial

_FOR_THE_LAST_ROUNDS = 0.15
_FOR_THE_RUN_OFF = 0.08
_FOR_SHORTENING = 0.15
"""Of what is left after the run-off."""
_LAST_ROUNDS = 21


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
    """Stored trials are resumed only by a search with the same `identity`."""

    site: Site
    stopwatch: FileStopwatch
    planners: Sequence[Planner]
    workers: Pool
    identity: object
    show: Callable[[str], None]

    def run(
        self, budget: int | None, store: str | os.PathLike[str] | None
    ) -> tuple[OptimizedRegion, Replacement | None]:
        """What was found, and the new loops if they are faster."""
        kernel, stopwatch = self.site.kernel, self.stopwatch
        source = stopwatch.start(self.site.text(), self.site.flags, max(clock.seconds_left(), 1))
        conditions, seconds = stopwatch.conditions, stopwatch.source_seconds
        for_search, for_last_rounds = self._shares()
        experiment = {"kernel": stores.digest(self.identity), **asdict(conditions)}
        path = stores.path_for(store, kernel.name, experiment)
        problem = Problem(
            Dependences(kernel), stopwatch.parameters, conditions.threads, seconds, self.workers
        )
        with stores.opened(path, experiment) as kept, clock.allowance(for_search):
            evaluator = Evaluator(problem, self.site, stopwatch, kept)
            resumed = len(evaluator.trials)
            tuning_loop.search(
                evaluator, self.planners, budget, lambda: self.show(_standing(evaluator))
            )
        self.show("run-off")
        with clock.allowance(clock.seconds_left() - for_last_rounds):
            winner, notes = tuning_loop.winner(evaluator, source)
        self.show("last rounds")
        region, loops = self._judged(evaluator, source, winner)
        return replace(region, resumed=resumed, store=path, notes=stopwatch.notes + notes), loops

    def _judged(
        self, evaluator: Evaluator, source: Version, winner: Script | None
    ) -> tuple[OptimizedRegion, Replacement | None]:
        kernel, stopwatch, trials = self.site.kernel, self.stopwatch, (*evaluator.trials.values(),)
        if winner is None or (build := evaluator.built(winner)) is None:
            [alone] = tuning_loop.rounds_of(stopwatch, [source], FEWEST_ROUNDS, FEWEST_ROUNDS)
            return OptimizedRegion(
                kernel, Script(), alone, None, trials, stopwatch.conditions
            ), None
        script = self._shortened(winner)
        old, new = tuning_loop.rounds_of(
            stopwatch, [source, build.version], FEWEST_ROUNDS, _LAST_ROUNDS
        )
        region = OptimizedRegion(kernel, Script(), old, new, trials, stopwatch.conditions)
        if not script or compare(old, new).verdict != "faster":
            return region, None
        planner, assumptions = evaluator.trials[winner].planner, self._assumptions(script)
        return replace(region, script=script, planner=planner, assumptions=assumptions), build.loops

    def _shares(self) -> tuple[float, float]:
        """The seconds for the search, and those for the rounds whose times are reported."""
        left, seconds = clock.seconds_left(), self.stopwatch.source_seconds
        a_round = self.stopwatch.start_up + max(2 * seconds, tuning_loop.A_ROUND)
        wanted = max(_FOR_THE_LAST_ROUNDS * left, FEWEST_ROUNDS * a_round)
        last = min(wanted, _LAST_ROUNDS * a_round)
        run_off = min(_FOR_THE_RUN_OFF * left, _LAST_ROUNDS * a_round)
        if last + run_off >= left:
            raise ToolError(
                f"there is no time for a search: {max(left, 0):.1f} s are left, and one run takes"
                f" {seconds:.2g} s; lower --size, or raise --seconds"
            )
        return left - last - run_off, last

    def _shortened(self, script: Script) -> Script:
        """Planners do not count their steps. The end is the same, and so is the file."""
        source = self.site.kernel.schedule
        end, seconds = script.apply(source), _FOR_SHORTENING * clock.seconds_left()
        with suppress(RecoverError):
            find = partial(recover_script, source, exact=True, effort=1)
            short = Script(self.workers.start(find, end, seconds)().steps, script.parameters)
            if len(short) < len(script) and short.apply(source) == end:
                return short
        return script

    def _assumptions(self, script: Script) -> tuple[Assumption, ...]:
        """Those that the file does not test for itself."""
        kernel = self.site.kernel
        tested = {"value", "condition"}
        if self.site.style.tests_overlap:
            tested.add("no-overlap")
        with clock.unlimited():
            legality = schedule_legality(kernel, script.apply(kernel.schedule))
        rounded = (a for a in legality.assumptions if a.kind == "reassociation")
        return (*(a for a in kernel.assumptions if a.kind not in tested), *rounded)


def _standing(evaluator: Evaluator) -> str:
    times = (evaluator.trials[script].seconds for script in fastest_first(evaluator.trials))
    gain = evaluator.problem.source_seconds / (
        next(times, None) or evaluator.problem.source_seconds
    )
    return f"trial {len(evaluator.trials)}, best {max(gain, 1):.1f}×"
