"""The source against the target at one size, and the smallest size at which they part."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import ceil

from recover.native.comparison import Difference
from recover.native.files.caller import Call, Caller
from recover.native.files.data import Data
from recover.native.files.layout import Layout, Trial
from recover.native.values import Dumps, tolerance_of
from recover.system import tools

THREADS = (1, 2, 3, 4)
_FEW_THREADS = (3,)
_MUCH_WORK = 10**6
_PATIENCE = 5
_SLOWDOWN = 200
"""A target may take `_PATIENCE` seconds, and this many times the source's."""
_LEAST_WORK_A_SECOND = 10**7
_NUDGES = (1, 2, 3, 4)
"""One alone may happen to cancel out."""
_AS_FAR = 100
_UNSTEADY = "reads outside its arrays, or what it never set"
_SHRINKS = 60
_WORK_TO_SHRINK = 3 * 10**8


@dataclass(frozen=True, slots=True)
class Result:
    """If the source's call has a fault, it says nothing of the target."""

    trial: Trial
    data: Data
    source: Call
    difference: Difference | None = None
    is_late: bool = False

    @property
    def is_wrong(self) -> bool:
        """Whether the two part by more than rounding."""
        return self.difference is not None and not self.difference.is_rounding


@dataclass(frozen=True, slots=True)
class DifferentialTest:
    source: Caller
    target: Caller
    layout: Layout
    reassociates: bool

    def at(self, trial: Trial, wanted: Data) -> Result:
        """On the wanted data, or on another kind if the source does better with that."""
        result = self._reference(trial, wanted)
        if result.source.fault:
            return result
        counts = THREADS if trial.work < _MUCH_WORK else _FEW_THREADS
        for threads in counts if self.target.function.has_threads else (1,):
            found = self._against_target(result, threads)
            if found.is_wrong or found.source.fault:
                return found
            result = result if result.difference else found
        return result

    def smallest(self, failed: Result) -> Result:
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
                        result, work = self.at(trial, failed.data), work - trial.cost
                        if result.is_late or result.source.is_late:
                            return failed
                        if result.is_wrong:
                            failed, low = result, 0
        return failed

    def tolerance(self, call: Call) -> float:
        """What counts as rounding, given the types that a call of the source has written."""
        return tolerance_of(o.variable.type for o in call.outcomes if o.changed)

    def _reference(self, trial: Trial, wanted: Data) -> Result:
        """The source's call on the first data that leaves all finite, or else the most."""
        results = []
        for data in wanted.and_others(self.layout.has_indices):
            call = self._call_source(trial, data)
            if not call.fault and self._call_source(trial, data, surroundings=2) != call:
                call = Call(fault=_UNSTEADY)
            results.append(Result(trial, data, call))
            if call.is_late or not (call.fault or call.not_finite):
                break
        return min(
            results, key=lambda result: (bool(result.source.fault), result.source.not_finite)
        )

    def _call_source(
        self, trial: Trial, data: Data, surroundings: int = 1, unlike: Call | None = None
    ) -> Call:
        seconds = int(tools.DEFAULT_SECONDS)
        if self.layout.names:
            seconds = min(seconds, _PATIENCE + trial.work // _LEAST_WORK_A_SECOND)
        return self.source.call(trial, data, seconds, surroundings=surroundings, unlike=unlike)

    def _against_target(self, reference: Result, threads: int) -> Result:
        trial, data, expected = reference.trial, reference.data, reference.source
        seconds = _PATIENCE + ceil(_SLOWDOWN * expected.seconds - 0.5)
        found = self.target.call(trial, data, seconds, threads=threads, unlike=expected)
        if found.fault:
            fault = Difference(trial.sizes, found.place, "", "", 0, found.fault, threads)
            return Result(trial, data, expected, fault, found.is_late)
        if found == expected:
            return Result(trial, data, expected)
        if (again := self._call_source(trial, data, unlike=found)) != expected:
            return Result(trial, data, Call(fault=again.fault or _UNSTEADY))
        unlike = _dumps(again, found)
        far = dict(self._differences(trial, unlike, self.tolerance(expected)))
        if far and self.reassociates and self._are_ill_conditioned(reference, unlike, far):
            return Result(trial, data, Call(fault="is too sensitive to rounding for a tolerance"))
        differences = [*far.values()]
        if not (far or self.reassociates):
            near = self._differences(trial, unlike, 0)
            differences = [replace(difference, is_rounding=True) for _, difference in near]
        first = replace(differences[0], threads=threads) if differences else None
        return Result(trial, data, expected, first)

    def _differences(
        self, trial: Trial, unlike: Mapping[int, Dumps], tolerance: float
    ) -> Iterator[tuple[int, Difference]]:
        for k, dumps in unlike.items():
            name, box = self.layout.variables[k].name, trial.boxes[k]
            if difference := Difference.between(dumps, trial.sizes, name, box, tolerance):
                yield k, difference

    def _are_ill_conditioned(
        self, reference: Result, unlike: Mapping[int, Dumps], numbers: Iterable[int]
    ) -> bool:
        """Whether the last bits of the data move one of these about as far as the target did."""
        trial, expected = reference.trial, reference.source
        for nudge in _NUDGES:
            nudged = self._call_source(trial, replace(reference.data, nudge=nudge), unlike=expected)
            moved = _dumps(expected, nudged)
            if any(k in moved and unlike[k].gap() <= _AS_FAR * moved[k].gap() for k in numbers):
                return True
        return False


def _dumps(one: Call, other: Call) -> dict[int, Dumps]:
    """By its number, each variable that two calls leave unlike."""
    return {
        ours.number: Dumps(ours.dump, theirs.dump, ours.variable.type)
        for ours, theirs in zip(one.outcomes, other.outcomes, strict=False)
        if ours.digest != theirs.digest
    }
