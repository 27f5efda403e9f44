"""The native check: run a source and a target at many sizes, and say what that showed."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from recover.analysis.sizes import Sizes, spelled
from recover.native.data import Round
from recover.native.differential import DifferentialTest, Result
from recover.native.values import Difference
from recover.native.variables import Trial
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.support.errors import InputError, UndecidedError

_MOST_LATE = 2
_FEWEST_IN_A_HURRY = 4
_METHODS = {
    "bodies": "the statements' own bodies",
    "stand-ins": "order-sensitive stand-in bodies, for want of typed ones",
    "traces": "traces of instances, for want of accesses",
    "files": "the two files as they are written",
}


@dataclass(frozen=True, slots=True)
class NativeCheck:
    """What running both schedules showed. `compared` counts finite values.

    Traces can show only that both run the same instances, and whether in the `same_order`.
    """

    method: Literal["bodies", "stand-ins", "traces", "files"]
    sizes: tuple[dict[str, int], ...] = ()
    compared: int = 0
    difference: Difference | None = None
    same_order: bool | None = None
    notes: tuple[str, ...] = ()
    tolerance: float = 0
    """By how much reals may differ, each as a share of itself or of what it is computed from."""
    doubt: Doubt | None = None
    """Why agreement does not make the target tested, as when some of it never ran."""
    assumptions: tuple[Assumption, ...] = ()
    """What a run cannot check, such as what the target promises its compiler."""

    @property
    def agrees(self) -> bool:
        return self.difference is None

    def __str__(self) -> str:
        sizes = f"{len(self.sizes)} size{'s' * (len(self.sizes) != 1)}"
        if self.method == "files":
            sizes = f"{sizes} ({_ranges(self.sizes)})" if any(self.sizes) else "their own sizes"
        if self.difference:
            finding = str(self.difference)
        elif self.method == "traces":
            order = "the same" if self.same_order else "another"
            finding = f"at {sizes}, the target runs the same instances, in {order} order"
        elif self.tolerance:
            finding = (
                f"at {sizes}, all {self.compared:,} values agree: each real within"
                f" {self.tolerance:.0e} of itself or of what it is computed from"
            )
        else:
            finding = f"at {sizes}, all {self.compared:,} values agree bit for bit"
        return f"ran {_METHODS[self.method]}: {finding}"


def _ranges(sizes: Sequence[Sizes]) -> str:
    ends = {n: (min(s[n] for s in sizes), max(s[n] for s in sizes)) for n in sizes[0]}
    return ", ".join(
        f"{name} = {low}" if low == high else f"{name} from {low} to {high}"
        for name, (low, high) in ends.items()
    )


class Comparison:
    """Runs rounds of a test up to the first that differs by more than rounding."""

    def __init__(self, test: DifferentialTest, deadline: float = math.inf) -> None:
        self.test, self._deadline = test, deadline
        self.results: list[Result] = []
        self._left_out: dict[tuple[int, ...], Result] = {}
        """For each size that is not compared in full, the call of the source that is the reason."""
        self._late: list[Result] = []
        self._skipped: set[tuple[int, ...]] = set()
        self._pace = math.inf

    @property
    def is_wrong(self) -> bool:
        return any(result.is_wrong for result in self.results[-1:])

    @property
    def sound_trials(self) -> list[Trial]:
        """Those at which the source has run, the cheapest first."""
        trials = {result.trial.key: result.trial for result in self.results}
        return sorted(trials.values(), key=lambda trial: trial.cost)

    def run(self, rounds: Iterable[Round]) -> None:
        for trial, data in rounds:
            if self.is_wrong:
                return
            late = [r for r in self._late if r.data.is_large == data.is_large]
            started = time.monotonic()
            is_due = started + self._pace * trial.cost > self._deadline
            if late[_MOST_LATE - 1 :] and (data.is_large or trial.cost >= late[-1].trial.cost):
                if not data.is_harsh:
                    self._left_out.setdefault(trial.key, late[-1])
            elif is_due and len(self.results) >= _FEWEST_IN_A_HURRY:
                self._skipped.add(trial.key)
            elif trial.key not in self._left_out:
                result = self.test.at(trial, data)
                self._pace = min(self._pace, (time.monotonic() - started) / trial.cost)
                self._add(result)

    def _add(self, result: Result) -> None:
        if result.source.is_late:
            self._late.append(result)
        if not result.source.fault:
            self.results.append(self.test.smallest(result) if result.is_wrong else result)
        elif not result.data.is_harsh:
            self._left_out[result.trial.key] = result

    def added_to(self, check: NativeCheck, advice: str = "") -> NativeCheck:
        """`advice` is for a source that fails at most sizes."""
        results = self.results
        differing = sorted((r for r in results if r.difference), key=lambda r: not r.is_wrong)
        if not differing:
            self._need_worth(advice)
        return replace(
            check,
            sizes=tuple({result.trial.key: result.trial.sizes for result in results}.values()),
            compared=sum(result.source.finite for result in results),
            difference=differing[0].difference if differing else None,
            notes=() if differing else (*check.notes, *self._notes()),
            tolerance=max(result.tolerance for result in results) if self.test.reassociates else 0,
        )

    def _need_worth(self, advice: str) -> None:
        """Agreement is no pass if the source could hardly be run, or left nothing to compare."""
        source, run = self.test.source, {result.trial.key for result in self.results}
        faulty = [r for r in self._left_out.values() if not (r.source.gives_up and run)]
        if 2 * len(faulty) > len(run | self._left_out.keys()):
            worst = faulty[-1]
            cause = f"{_fault(worst)}{'' if worst.source.is_late else advice}"
            raise InputError(f"cannot run {source.name}: {cause}", source.location)
        if not any(result.source.finite for result in self.results):
            raise UndecidedError(
                f"the native run shows nothing: on no data tried does {source.name}"
                " leave a new and finite value in an array, a global or its result"
            )

    def _notes(self) -> Iterator[str]:
        if skipped := self._skipped - {result.trial.key for result in self.results}:
            yield f"there was no time for {len(skipped)} further sizes in the native check"
        if left_out := [*self._left_out.values()]:
            example = _fault(left_out[0])
            yield f"left out {len(left_out)} of the sizes for the source's sake: {example}"
        if not_finite := sum(result.source.not_finite for result in self.results):
            total = not_finite + sum(result.source.finite for result in self.results)
            share = f"{not_finite:,} of {total:,} values"
            yield f"{share} were not finite on the best data tried, and prove nothing"


def _fault(result: Result) -> str:
    where = f"at {spelled(result.trial.sizes)}, " if result.trial.sizes else ""
    return f"{where}it {result.source.fault}"
