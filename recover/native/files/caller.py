"""One call of a compiled function, in a process of its own."""

import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from recover.model import c_types
from recover.model.errors import InputError, Location
from recover.native import values
from recover.native.files.function import Function, Variable
from recover.native.files.layout import Trial
from recover.native.harness import DATA
from recover.system import tools

_REAL, _INTEGER, _TRUTH = range(3)
_WIDTHS = {"float": 4, "double": 8, "long double": 16, "_Bool": 1}
_SIGNED = DATA.index("signed")
_LARGEST = 997


class Data(NamedTuple):
    """`kind` is the reals', as in `DATA`. `are_indices` keeps integers below every extent."""

    kind: int
    are_indices: bool


class Outcome(NamedTuple):
    """What became of one variable. `not_finite` counts among the `changed` values."""

    digest: str
    changed: int
    not_finite: int


@dataclass(frozen=True, slots=True)
class Call:
    """A call has an outcome for each variable, or else a `fault`, such as "crashes"."""

    outcomes: tuple[Outcome, ...] = ()
    seconds: float = 0
    fault: str = ""
    place: str = ""
    """The element that it wrote outside an array."""
    is_late: bool = False

    @property
    def not_finite(self) -> int:
        return sum(outcome.not_finite for outcome in self.outcomes)

    @property
    def finite(self) -> int:
        return sum(outcome.changed for outcome in self.outcomes) - self.not_finite


@dataclass(frozen=True, slots=True)
class Caller:
    """Calls the `function` in a `library`. The `variables` are the source's."""

    program: Path
    library: Path
    function: Function
    variables: Sequence[Variable]

    @property
    def dump_path(self) -> Path:
        return self.library.with_suffix(".values")

    def call(
        self,
        trial: Trial,
        data: Data,
        seconds: int,
        *,
        threads: int = 1,
        surroundings: int = 1,
        dump: int = -1,
    ) -> Call:
        """`surroundings` seeds what no call may depend on: guard zones, and fresh memory.

        `seconds` are the processor's. The variable numbered `dump` goes to `dump_path`.
        """
        numbers = [data.kind, surroundings, seconds, int(threads > 1), dump, len(self.variables)]
        numbers += self._arrays(trial, data)
        environment = {
            "OMP_NUM_THREADS": str(threads), "OMP_DYNAMIC": "false", "OMP_WAIT_POLICY": "passive",
            "OMP_STACKSIZE": "64M", "MALLOC_PERTURB_": str(0x40 + surroundings),
        }  # fmt: skip
        patience = max(4 * seconds, 30)
        try:
            finished = tools.run(
                [self.program, self.library, self.dump_path],
                self.function.name,
                stdin=" ".join(map(str, numbers)),
                folder=self.library.parent,
                environment=environment,
                seconds=patience,
                check=False,
            )
        except tools.ToolTimeoutError:
            return Call(fault=f"does not end within {patience} s", is_late=True)
        except tools.ToolCrashError as crash:
            if crash.number == signal.SIGPROF:
                return Call(fault=f"does not end within {seconds} s", is_late=True)
            if crash.number == signal.SIGKILL:  # Sent from outside, as for want of memory.
                raise
            return Call(fault=f"crashes ({signal.strsignal(crash.number)})")
        lines = finished.out.splitlines()
        if not lines:
            cause = finished.err.replace(f"{self.library}: ", "")
            place = Location(self.function.text.name)
            raise InputError(f"{self.function.name} cannot be called{tools.quoted(cause)}", place)
        if len(lines) != 2 + len(self.variables):
            return Call(fault=f"ends the process, with status {finished.status}")
        return self._parsed(lines[1:], trial)

    def _arrays(self, trial: Trial, data: Data) -> Iterator[int]:
        shortest = min((span.stop for box in trial.boxes for span in box), default=_LARGEST)
        for variable, box in zip(self.variables, trial.boxes, strict=True):
            type_, integers = variable.type, range(0)
            if variable.is_size:
                integers = range(trial.sizes[variable.name], trial.sizes[variable.name] + 1)
            elif c_types.is_integer(type_) and data.are_indices:
                integers = range(min(shortest, c_types.largest(type_) + 1))
            elif data.kind == _SIGNED and c_types.is_integer(type_):
                low, high = c_types.span(type_)
                integers = range(max(low, -_LARGEST), min(high, _LARGEST) + 1)
            yield _TRUTH if type_ == "_Bool" else _INTEGER if c_types.is_integer(type_) else _REAL
            yield _WIDTHS.get(type_) or c_types.INTEGER_BITS[type_] // 8
            yield from (integers.start, len(integers), len(box))
            yield from (number for span in box for number in (span.start, len(span)))

    def _parsed(self, lines: list[str], trial: Trial) -> Call:
        outcomes = []
        for variable, box, line in zip(self.variables, trial.boxes, lines[1:], strict=True):
            digest, changed, not_finite, stray = line.split()
            if stray != "-":
                place = variable.name + values.spelled_subscripts(int(stray), box or (range(1),))
                return Call(fault=f"writes {place}, which is outside the array", place=place)
            outcomes.append(Outcome(digest, int(changed), int(not_finite)))
        return Call(tuple(outcomes), float(lines[0]))
