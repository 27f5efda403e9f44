"""Which broken dependence to show at each step of a script, and which step is to blame."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from recover.analysis.dependences import Dependences
from recover.api.verify import MOST_VIOLATIONS, with_steps
from recover.poly.schedule import Path, Schedule
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.support.errors import UndecidedError
from recover.transform.script import Script


class Fault(NamedTuple):
    """A `cause` stays broken from this step to the end, and is `lasting` at the steps after it."""

    role: Literal["cause", "lasting", "mended"]
    violation: Violation


class Judge:
    """Legality and parallel loops, as far as the kernel tells and isl can decide."""

    def __init__(self, kernel: Kernel) -> None:
        self._dependences = Dependences(kernel) if kernel.has_accesses else None
        self.undecided: set[Schedule] = set()

    def faults(self, script: Script, states: Sequence[Schedule]) -> list[Fault | None]:
        """One for each state that is illegal."""
        lasting: Sequence[Violation] = ()
        with suppress(UndecidedError):
            if self._dependences:
                lasting = with_steps(self._dependences, self._violations(states[-1]), script)
        return [self._fault(k, state, lasting) for k, state in enumerate(states)]

    def _fault(self, step: int, state: Schedule, lasting: Sequence[Violation]) -> Fault | None:
        broken = [violation for violation in lasting if (violation.step or 0) <= step]
        caused = [violation for violation in broken if (violation.step or 0) == step]
        if found := next(filter(None, (self.like(each, state) for each in caused + broken)), None):
            return Fault("cause" if caused else "lasting", found)
        passing = self._violations(state, 1)
        return Fault("lasting" if self.undecided else "mended", passing[0]) if passing else None

    def like(self, violation: Violation, state: Schedule) -> Violation | None:
        """An example of the same dependence that another schedule breaks."""
        return next((v for v in self._violations(state) if _key(v) == _key(violation)), None)

    def is_illegal(self, state: Schedule) -> bool:
        return bool(self._violations(state, 1))

    def _violations(self, state: Schedule, most: int = MOST_VIOLATIONS) -> list[Violation]:
        try:
            return [*islice(self._dependences.violations(state), most)] if self._dependences else []
        except UndecidedError:
            self.undecided.add(state)
            return []

    def parallel(self, state: Schedule) -> list[Path]:
        with suppress(UndecidedError):
            if self._dependences and self._dependences.is_legal(state):
                return self._dependences.parallel_loops(state)
        return []


def _key(violation: Violation) -> tuple[str, ...]:
    return violation.kind, violation.array, violation.source.statement, violation.sink.statement
