"""What a planner is given, and what it gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from recover.analysis.dependences import Dependences
from recover.analysis.sizes import Sizes
from recover.poly.scop.kernel import Kernel
from recover.system.workers import Pool
from recover.transform.script import Script
from recover.tuning.store import Trial

Trials = Mapping[Script, Trial]


@dataclass(frozen=True)
class Problem:
    """A kernel that is to run fast at these sizes, and the seconds that it takes as it is.

    Work that isl may take long over goes to the `workers`, which can be stopped.
    """

    dependences: Dependences
    sizes: Sizes
    threads: int
    source_seconds: float
    workers: Pool

    @property
    def kernel(self) -> Kernel:
        return self.dependences.kernel

    @cached_property
    def strict_dependences(self) -> Dependences:
        """Those that hold without leave to reassociate."""
        reassociates = any(computation.reduction for computation in self.kernel.computations)
        return (
            Dependences(self.kernel.without_reassociation()) if reassociates else self.dependences
        )


class Planner(Protocol):
    """It need not be right: each script is proved legal before it is compiled."""

    name: str

    def rounds(self, problem: Problem, trials: Trials) -> Iterator[Sequence[Script]]:
        """Scripts to try. Those of one round are in `trials` before the next is asked for."""


def fastest_first(trials: Trials) -> list[Script]:
    timed = {script: trial.seconds for script, trial in trials.items() if trial.seconds}
    return sorted(timed, key=timed.__getitem__)
