"""From scripts to trials: prove, write the user's file, compile it, and time it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from recover.model import clock
from recover.model.errors import RecoverError, Text, ToolError
from recover.model.schedule import Schedule
from recover.model.script import Script
from recover.native.bench import Failure
from recover.native.files.stopwatch import FileStopwatch, Version
from recover.native.harness import openmp_flags
from recover.native.statistics import Timing, ratio
from recover.system import tools
from recover.tuning.planner import Problem, fastest_first
from recover.tuning.store import Store, Trial

_COMPILERS = 2
_LONGEST_BUILD = 0.2
"""As a share of the time for the whole search."""
_A_TRIAL = 0.2
"""Seconds of calls."""
_CLOSE = 1.05
"""A trial that comes within this factor of the leader is made again."""
_SLOWDOWN = 4


class Arena:
    """`write` gives the user's file under a schedule. `flags` are those that its rest needs."""

    def __init__(
        self,
        problem: Problem,
        stopwatch: FileStopwatch,
        write: Callable[[Schedule], Text],
        flags: Sequence[str],
        store: Store,
    ) -> None:
        self.problem, self.stopwatch = problem, stopwatch
        self.trials: dict[Script, Trial] = {}
        self._write, self._flags, self._store = write, flags, store
        self._versions: dict[Script, Version] = {}
        self._by_code: dict[bytes, Trial] = {}
        self._longest_build = _LONGEST_BUILD * clock.seconds_left()
        self._is_exact = not any(c.reduction for c in problem.kernel.computations)
        for trial in store.trials:
            self.trials[store.script_of(trial)] = trial

    def run(self, scripts: Sequence[Script], planner: str) -> None:
        """Nothing is timed while anything compiles. A late failure may be the clock's doing."""
        scripts = [script for script in dict.fromkeys(scripts) if script not in self.trials]
        with ThreadPoolExecutor(_COMPILERS) as compilers:
            started = [self._start(script, compilers) for script in scripts]
        for script, build in zip(scripts, started, strict=True):
            trial = self._trial(script, build)
            if (
                trial.status in ("timed", "illegal")
                or clock.seconds_left() > self._longest_build / 2
            ):
                self.trials[script] = trial = replace(trial, script=str(script), planner=planner)
                self._store.add(trial)

    def version(self, script: Script) -> Version | None:
        """The compiled file. That of a stored trial is proved and built again."""
        if script not in self._versions:
            with ThreadPoolExecutor(1) as compiler, clock.unlimited():
                self._finished(script, self._start(script, compiler))
        return self._versions.get(script)

    def _start(self, script: Script, compilers: ThreadPoolExecutor) -> Future[Version] | Failure:
        try:
            with clock.allowance(self._longest_build):
                schedule = script.apply(self.problem.kernel.schedule)
                if violation := next(self.problem.dependences.violations(schedule), None):
                    return Failure("illegal", str(violation))
                text = self._write(schedule)
        except RecoverError as error:
            return Failure("failed", error.cause)
        flags = [*self._flags, *openmp_flags(schedule)]
        seconds = min(self._longest_build, clock.seconds_left())
        return compilers.submit(self.stopwatch.build, text, flags, seconds)

    def _finished(self, script: Script, build: Future[Version] | Failure) -> Version | Failure:
        if isinstance(build, Failure):
            return build
        try:
            self._versions[script] = replace(build.result(), is_exact=self._is_exact)
        except tools.MissingToolError:
            raise
        except RecoverError as error:
            return Failure("failed", error.cause)
        return self._versions[script]

    def _trial(self, script: Script, build: Future[Version] | Failure) -> Trial:
        version = self._finished(script, build)
        if isinstance(version, Failure):
            return Trial({}, version.status, (), version.reason)
        if version.code not in self._by_code:
            self._by_code[version.code] = self._timed(version)
        return self._by_code[version.code]

    def _timed(self, version: Version) -> Trial:
        """A machine's speed drifts, so a time is the leader's, scaled as the two compare now."""
        leaders = [(s, v) for s in fastest_first(self.trials)[:1] if (v := self.version(s))]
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
