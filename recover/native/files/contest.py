"""The source against the target at one size, and the smallest size at which they part."""

from dataclasses import dataclass
from math import ceil

from recover.native import values
from recover.native.comparison import Difference
from recover.native.files.caller import Call, Caller, Data
from recover.native.files.layout import Layout, Trial
from recover.native.harness import DATA
from recover.system import tools

THREADS = (1, 2, 3, 4)
_FEW_THREADS = (3,)
_MUCH_WORK = 10**6
_PATIENCE = 5
_SLOWDOWN = 200
"""A target may take `_PATIENCE` seconds, and this many times the source's."""
_SHRINKS = 60
_WORK_TO_SHRINK = 3 * 10**8


@dataclass(frozen=True, slots=True)
class Result:
    """If the source's call has a fault, the target was not called."""

    trial: Trial
    source: Call
    difference: Difference | None = None
    is_late: bool = False


@dataclass(frozen=True, slots=True)
class Contest:
    source: Caller
    target: Caller
    layout: Layout
    ignored: frozenset[str]
    """The variables whose last values do not count."""
    reassociates: bool

    def at(self, trial: Trial, turn: int) -> Result:
        """`turn` picks the kind of data to try first."""
        data, expected = self._reference(trial, turn)
        if expected.fault:
            return Result(trial, expected)
        seconds = _PATIENCE + ceil(_SLOWDOWN * expected.seconds - 0.5)
        counts = THREADS if trial.work < _MUCH_WORK else _FEW_THREADS
        for threads in counts if self.target.function.has_threads else (1,):
            found = self.target.call(trial, data, seconds, threads=threads)
            if found.fault:
                fault = Difference(trial.sizes, found.place, "", "", 0, found.fault, threads)
                return Result(trial, expected, fault, found.is_late)
            for k in self._differing(expected, found):
                if difference := self._difference(trial, data, seconds, threads, k, expected):
                    return Result(trial, expected, difference)
        return Result(trial, expected)

    def smallest(self, failed: Result, turn: int) -> Result:
        """Bisect each size in turn, for as long as that helps and costs little."""
        tries, work, start = _SHRINKS, _WORK_TO_SHRINK, None
        while start is not failed and not failed.is_late:
            start = failed
            for name in self.layout.names:
                low = 0
                while low + 1 < (high := failed.trial.sizes[name]) and tries and work > 0:
                    middle = (low + high) // 2 if low else 1
                    trial = self.layout.trial(failed.trial.sizes | {name: middle})
                    low, tries = middle, tries - 1
                    if trial and sum(trial.sizes.values()) < sum(failed.trial.sizes.values()):
                        result, work = self.at(trial, turn), work - trial.work
                        if result.is_late:
                            return failed
                        if result.difference:
                            failed, low = result, 0
        return failed

    def tolerance(self, call: Call) -> float:
        pairs = zip(self.layout.variables, call.outcomes, strict=True)
        return values.tolerance_of(v.type for v, o in pairs if o.changed) * self.reassociates

    def _reference(self, trial: Trial, turn: int) -> tuple[Data, Call]:
        """The source's call on the first data that leaves all finite, or else the most."""
        seconds = int(tools.DEFAULT_SECONDS)
        calls: list[tuple[Data, Call]] = []
        for step in range(len(DATA)):
            # Indices may be 0, so a source that divides by its integers needs the others.
            data = Data(
                (turn + step) % len(DATA),
                self.layout.has_indices and not any(call.fault for _, call in calls[-1:]),
            )
            calls.append((data, call := self.source.call(trial, data, seconds)))
            if call.is_late or not (call.fault or call.not_finite):
                break
        data, best = min(calls, key=lambda pair: (bool(pair[1].fault), pair[1].not_finite))
        if not best.fault:
            again = self.source.call(trial, data, seconds, surroundings=2)
            if again.outcomes != best.outcomes:
                return data, Call(fault="reads outside its arrays, or what it never set")
        return data, best

    def _differing(self, expected: Call, found: Call) -> list[int]:
        outcomes = zip(self.layout.variables, expected.outcomes, found.outcomes, strict=True)
        return [
            k
            for k, (variable, ours, theirs) in enumerate(outcomes)
            if ours.digest != theirs.digest and variable.name not in self.ignored
        ]

    def _difference(
        self, trial: Trial, data: Data, seconds: int, threads: int, k: int, expected: Call
    ) -> Difference | None:
        variable, tolerance = self.layout.variables[k], self.tolerance(expected)
        self.source.call(trial, data, int(tools.DEFAULT_SECONDS), dump=k)
        found = self.target.call(trial, data, seconds, threads=threads, dump=k)
        if found.fault:
            return Difference(trial.sizes, found.place, "", "", 0, found.fault, threads)
        dumps = self.source.dump_path, self.target.dump_path
        unequal = values.unequal_dumps(*dumps, variable.type, tolerance)
        if (first := next(unequal, None)) is None:
            fault = f"leaves other values in {variable.name} from one run to the next"
            varying = Difference(trial.sizes, variable.name, "", "", 0, fault, threads)
            return None if tolerance else varying
        place = variable.name + values.spelled_subscripts(first[0], trial.boxes[k])
        ours, theirs = (values.spelled_value(words, variable.type) for words in first[1:])
        count = 1 + sum(1 for _ in unequal)
        return Difference(trial.sizes, place, ours, theirs, count, threads=threads)
