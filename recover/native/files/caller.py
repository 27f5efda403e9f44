"""One call of a compiled function, in a process of its own."""

import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from recover.native import values
from recover.native.files.data import Data
from recover.native.files.function import Function, Variable
from recover.native.files.layout import Trial
from recover.poly.scop import c_types
from recover.support.errors import InputError, Location, ToolError
from recover.system import tools

_REAL, _INTEGER, _TRUTH = range(3)
_WIDTHS = {"float": 4, "double": 8, "long double": 16, "_Bool": 1}


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one variable. `not_finite` counts among the `changed` values."""

    number: int
    variable: Variable
    digest: str
    changed: int = field(compare=False)
    not_finite: int = field(compare=False)
    dump: Path = field(compare=False)
    """Where its values are, if the call was to keep them."""


@dataclass(frozen=True, slots=True)
class Call:
    """A call has an outcome for each variable that counts, or else a `fault`, such as "crashes"."""

    outcomes: tuple[Outcome, ...] = ()
    seconds: float = field(default=0, compare=False)
    fault: str = ""
    place: str = ""
    """The element that it wrote outside an array."""
    is_late: bool = False
    gives_up: bool = False
    """Whether it ended the process itself, as `assert` does."""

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
    ignored: frozenset[str]
    """Those whose last values do not count."""

    def call(
        self,
        trial: Trial,
        data: Data,
        seconds: int,
        *,
        threads: int = 1,
        surroundings: int = 1,
        unlike: Call | None = None,
    ) -> Call:
        """`surroundings` seeds what no call may depend on: guard zones, and fresh memory.

        `seconds` are the processor's. Each variable that ends up `unlike` it does in
        another call is dumped.
        """
        numbers = [data.kind, data.seed, data.nudge, surroundings]
        numbers += [seconds, int(threads > 1), len(self.variables)]
        numbers += described(self.variables, trial, data)
        digests = {o.number: o.digest for o in (unlike.outcomes if unlike else ())}
        usual = [digests.get(k, "-") for k in range(len(self.variables))]
        dumps = self.library.with_suffix(".nudged" if data.nudge else ".values")
        environment = {
            "OMP_NUM_THREADS": str(threads), "OMP_DYNAMIC": "false", "OMP_WAIT_POLICY": "passive",
            "OMP_STACKSIZE": "64M", "MALLOC_PERTURB_": str(0x40 + surroundings),
        }  # fmt: skip
        patience = max(4 * seconds, 30)
        try:
            finished = tools.run(
                [self.program, self.library, dumps, *usual],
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
            fault = f"crashes ({signal.strsignal(crash.number)})"
            return Call(fault=fault, gives_up=crash.number == signal.SIGABRT)
        lines = finished.out.splitlines()
        if not lines:
            cause = finished.err.replace(f"{self.library}: ", "")
            place = Location(self.function.text.name)
            raise InputError(f"{self.function.name} cannot be called{tools.quoted(cause)}", place)
        if lines[1:] and finished.status:  # The function returned, so this is the caller's own.
            raise ToolError(f"the native run failed{tools.quoted(finished.err)}")
        if not lines[1:]:
            return Call(fault=f"ends the process, with status {finished.status}", gives_up=True)
        return self._parsed(lines[1:], trial, dumps)

    def _parsed(self, lines: list[str], trial: Trial, dumps: Path) -> Call:
        outcomes = []
        rows = zip(self.variables, trial.boxes, lines[1:], strict=True)
        for k, (variable, box, line) in enumerate(rows):
            digest, changed, not_finite, stray = line.split()
            if stray != "-":
                place = variable.name + values.spelled_subscripts(int(stray), box or (range(1),))
                return Call(fault=f"writes {place}, which is outside the array", place=place)
            if variable.name not in self.ignored:
                counts = int(changed), int(not_finite)
                outcomes.append(Outcome(k, variable, digest, *counts, Path(f"{dumps}.{k}")))
        return Call(tuple(outcomes), float(lines[0]))


def described(variables: Sequence[Variable], trial: Trial, data: Data) -> Iterator[int]:
    """The arrays, as `take_array` reads them."""
    for variable, box in zip(variables, trial.boxes, strict=True):
        type_, integers = variable.type, range(0)
        if variable.is_size:
            integers = range(trial.sizes[variable.name], trial.sizes[variable.name] + 1)
        elif c_types.is_integer(type_):
            integers = data.integers(type_, trial)
        yield _TRUTH if type_ == "_Bool" else _INTEGER if c_types.is_integer(type_) else _REAL
        yield _WIDTHS.get(type_) or c_types.INTEGER_BITS[type_] // 8
        yield from (integers.start, len(integers), len(box))
        yield from (number for span in box for number in (span.start, len(span)))
