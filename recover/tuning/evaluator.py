"""From scripts to trials: prove, write the user's file, compile it, and time it."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from recover.check.schedules import reassociation_needed
from recover.codegen.c.writer import Replacement
from recover.native.bench import Failure, unless_proved
from recover.native.files.stopwatch import FileStopwatch
from recover.native.harness import openmp_flags
from recover.native.statistics import Timing, ratio
from recover.native.timing import Version
from recover.poly.schedule import Schedule
from recover.support import clock
from recover.support.errors import RecoverError, ToolError
from recover.system import tools
from recover.transform.script import Script
from recover.tuning.planner import Problem, fastest_first
from recover.tuning.site import Site
from recover.tuning.store import Store, Trial

WORKERS = 2
_LONGEST_BUILD = 0.2
"""As a share of the time for the whole search."""
_USUAL_BUILD = 3.0
"""Seconds, which allow for starting a worker."""
_A_TRIAL = 0.2
"""Seconds of calls."""
_CLOSE = 1.05
"""A trial that comes within this factor of the leader is made again."""
_SLOWDOWN = 4


class Build(NamedTuple):
    loops: Replacement
    version: Version


class Evaluator:
    """`trials` has those of the store, and each new one as it ends."""

    def __init__(
        self, problem: Problem, site: Site, stopwatch: FileStopwatch, store: Store
    ) -> None:
        self.problem, self.stopwatch = problem, stopwatch
        self.trials = {store.script_of(trial): trial for trial in store.trials}
        self._site, self._store = site, store
        self._builds: dict[Script, Build | Failure] = {}
        self._by_code: dict[bytes, Trial] = {}
        self._longest_build = max(_LONGEST_BUILD * clock.seconds_left(), _USUAL_BUILD)

    def run(self, scripts: Sequence[Script], planner: str) -> None:
        """Nothing is timed while anything compiles. A late failure may be the clock's doing."""
        scripts = [script for script in dict.fromkeys(scripts) if script not in self.trials]
        is_late = clock.seconds_left() < self._longest_build
        self._build(scripts, min(self._longest_build, clock.seconds_left()))
        for script in scripts:
            trial = self._trial(self._builds[script])
            if trial.status in ("timed", "illegal") or not (is_late or clock.seconds_left() < 0):
                self.trials[script] = trial = replace(trial, script=str(script), planner=planner)
                self._store.add(trial)

    def built(self, script: Script) -> Build | None:
        """A script from the store is proved and compiled again."""
        if script not in self._builds:
            with clock.unlimited():
                self._build([script], tools.DEFAULT_SECONDS)
        return build if isinstance(build := self._builds[script], Build) else None

    def _build(self, scripts: Sequence[Script], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with ThreadPoolExecutor(WORKERS) as threads:
            started = [self._start(script, threads, deadline) for script in scripts]
            try:
                for script, build in zip(scripts, started, strict=True):
                    self._builds[script] = build if isinstance(build, Failure) else build.result()
            except KeyboardInterrupt:
                self.problem.workers.close()
                raise

    def _start(
        self, script: Script, threads: ThreadPoolExecutor, deadline: float
    ) -> Future[Build | Failure] | Failure:
        try:
            schedule = script.apply(self.problem.kernel.schedule)
            if failure := unless_proved(self.problem.dependences, schedule):
                return failure
            is_exact = not reassociation_needed(self.problem.dependences, schedule)
        except RecoverError as error:
            return Failure("failed", error.cause)
        return threads.submit(self._compiled, schedule, is_exact, deadline)

    def _compiled(self, schedule: Schedule, is_exact: bool, deadline: float) -> Build | Failure:
        site, workers = self._site, self.problem.workers
        flags = [*site.flags, *openmp_flags(schedule)]
        try:
            loops = workers.start(site.loops, schedule, deadline - time.monotonic())()
            version = self.stopwatch.build(site.text(loops), flags, deadline - time.monotonic())
        except tools.MissingToolError:
            raise
        except RecoverError as error:
            return Failure("failed", error.cause)
        return Build(loops, replace(version, is_exact=is_exact))

    def _trial(self, build: Build | Failure) -> Trial:
        if isinstance(build, Failure):
            return Trial({}, build.status, (), build.reason)
        version = build.version
        if version.code not in self._by_code:
            self._by_code[version.code] = self._timed(version)
        return self._by_code[version.code]

    def _timed(self, version: Version) -> Trial:
        """A machine's speed drifts, so a time is the leader's, scaled as the two compare now."""
        leaders = [(s, b.version) for s in fastest_first(self.trials)[:1] if (b := self.built(s))]
        versions = [*(built for _, built in leaders), version]
        patience = 1 + _SLOWDOWN * (self.stopwatch.start_up + self.problem.source_seconds)
        limit = min(patience, max(clock.seconds_left(), 0.01))
        try:
            timings = self.stopwatch.by_turns(versions, _A_TRIAL, limit)
            if leaders and ratio(timings[1], timings[0]) < _CLOSE:
                again = self.stopwatch.by_turns(versions[::-1], _A_TRIAL, limit)[::-1]
                timings = [
                    Timing(a.samples + b.samples) for a, b in zip(timings, again, strict=True)
                ]
        except tools.ToolTimeoutError as error:
            return Trial({}, "timeout", (limit,), error.cause)
        except ToolError as error:
            return Trial({}, "failed", (), error.cause)
        if not leaders:
            return Trial({}, "timed", (timings[0].seconds,))
        leading = min(self.trials[leaders[0][0]].samples)
        return Trial({}, "timed", (leading * ratio(timings[1], timings[0]),))
