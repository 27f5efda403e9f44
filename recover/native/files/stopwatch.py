"""Timing versions of a user's own file, each built with the user's compiler and flags."""

import hashlib
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from recover.analysis.sizes import Sizes, spelled
from recover.native import timing
from recover.native.files import library
from recover.native.files.adapter import adapter
from recover.native.files.caller import described
from recover.native.files.check import ignored
from recover.native.files.data import Data
from recover.native.files.function import Function
from recover.native.files.layout import Layout, Trial
from recover.native.harness import DATA
from recover.native.statistics import Timing
from recover.native.timing import TimingOptions, WrongResultError
from recover.native.timing_sizes import at_sizes, named
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Location, Text, ToolError
from recover.system import tools

_MOST_ROUNDS = 200
_FOR_CHOOSING_DATA = 0.05
"""As a share of the time that the source may take."""


@dataclass(frozen=True, slots=True)
class Version:
    """A compiled file. One that `is_exact` must give the source's numbers bit for bit."""

    library: Path
    code: bytes
    is_exact: bool = True


class _Run(NamedTuple):
    seconds: list[float]
    digests: list[str]
    not_finite: int


class FileStopwatch:
    """Times calls of the function that holds `kernel`. `others` are its further regions."""

    def __init__(
        self,
        function: Function,
        kernel: Kernel,
        others: Sequence[Kernel],
        options: ReadOptions,
        wanted: TimingOptions,
        extents: Mapping[str, str],
        folder: Path,
    ) -> None:
        self._function, self._options, self._wanted = function, options, wanted
        self._folder = folder.absolute()
        self._compiler = [*timing.compiler_of(wanted.compiler), *wanted.flags]
        self._layout = layout = Layout(function, kernel, extents)
        self._trial = _trial(layout, [kernel, *others], wanted.sizes, function)
        self.conditions = timing.conditions_of(self._trial.sizes, wanted)
        self.parameters = layout.parameters(self._trial.sizes) or at_sizes(kernel, {})[1]
        pairs = {variable: variable for variable in function.variables}
        self._adapter = adapter(function, function.variables, pairs)
        self._ignored = ignored(function, pairs, kernel)
        rank = max((len(variable.extents) for variable in function.variables), default=0)
        self._program = library.build_caller(rank, self._folder, ["timer.c"])

    def start(self, text: Text, flags: Sequence[str], seconds: float) -> Version:
        """Build and run the source, whose numbers all later runs are to give."""
        source = self.build(text, flags, seconds)
        try:
            self._data, self._expected = self._first_run(source, seconds)
        except tools.ToolTimeoutError as error:
            raise ToolError(f"{error}; lower --size, or raise --seconds") from None
        self.source_seconds = first = self._expected.seconds[0]
        self.notes = (*timing.timing_notes(self._wanted, first, not self._expected.not_finite),)
        return source

    def build(self, text: Text, flags: Sequence[str], seconds: float) -> Version:
        """Several threads may do this at once."""
        path = Path(tempfile.mkdtemp(dir=self._folder), "version.so")
        function, compiler = replace(self._function, text=text), [*self._compiler, *flags]
        library.build_for_speed(function, self._adapter, self._options, path, compiler, seconds)
        return Version(path, hashlib.sha256(path.read_bytes()).digest())

    def by_turns(self, versions: Sequence[Version], seconds: float, limit: float) -> list[Timing]:
        """Rounds of calls in one new process, for about `seconds` and for `limit` at most.

        Calls that follow each other so closely meet the same load from the rest of the machine.
        """
        runs = self._run(versions, self._data, seconds, limit)
        for version, run in zip(versions, runs, strict=True):
            if version.is_exact and run.digests != self._expected.digests:
                raise WrongResultError("it computes other numbers than the source")
        return [Timing(tuple(run.seconds)) for run in runs]

    def _first_run(self, source: Version, seconds: float) -> tuple[Data, _Run]:
        """A kind of data on which the results stay finite, if any does, and a run on it.

        Signed data comes last: it can make integers overflow, as sums along negative cycles do.
        """
        runs: list[tuple[Data, _Run]] = []
        for kind in sorted(range(len(DATA)), key=lambda k: DATA[k] == "signed"):
            data, started = Data(kind, 0, self._layout.has_indices), time.monotonic()
            runs.append((data, run := self._run([source], data, 0, seconds)[0]))
            self.start_up = time.monotonic() - started - run.seconds[0]
            if not run.not_finite or run.seconds[0] * len(runs) > _FOR_CHOOSING_DATA * seconds:
                break
        return min(runs, key=lambda each: each[1].not_finite)

    def _run(
        self, versions: Sequence[Version], data: Data, seconds: float, limit: float
    ) -> list[_Run]:
        variables, name, sizes = self._layout.variables, self._function.name, self._trial.sizes
        numbers = [data.kind, _MOST_ROUNDS, int(seconds * 1000), len(variables)]
        output = tools.run(
            [self._program, *(version.library for version in versions)],
            f"{name}, at {spelled(sizes)}," if sizes else name,
            stdin=" ".join(map(str, (*numbers, *described(variables, self._trial, data)))),
            folder=self._folder,
            environment={"OMP_NUM_THREADS": str(self._wanted.threads)},
            seconds=limit,
        ).out
        calls = [line.split() for line in output.splitlines()]
        if not calls or len(calls) % len(versions):
            raise ToolError(f"{name} ends the process, so it cannot be timed")
        return [self._parsed(calls[k :: len(versions)]) for k in range(len(versions))]

    def _parsed(self, calls: Sequence[Sequence[str]]) -> _Run:
        results = zip(self._layout.variables, calls[0][1::2], calls[0][2::2], strict=True)
        kept = [(digest, int(n)) for v, digest, n in results if v.name not in self._ignored]
        seconds = [max(float(call[0]), timing.CLOCK_TICK) for call in calls]
        return _Run(seconds, [digest for digest, _ in kept], sum(n for _, n in kept))


def _trial(
    layout: Layout, kernels: Sequence[Kernel], given: Sizes | int, function: Function
) -> Trial:
    """A size that is not given is the least that any of the regions would be timed at."""
    place = Location(function.text.name)
    if isinstance(given, int):
        given = dict.fromkeys(layout.names, given)
    for name in given.keys() & {name for kernel in kernels for name, _ in kernel.named_sizes}:
        raise InputError(f"the file itself sets {name}; change it there, or with -D", place)
    fixed = named(layout.names, given)
    chosen = [
        at_sizes(kernel, {name: fixed[name] for name in kernel.parameters if name in fixed})[1]
        for kernel in kernels
    ]
    usual = min(max(sizes.values(), default=1) for sizes in chosen)
    least = {n: min((s[n] for s in chosen if n in s), default=usual) for n in layout.names}
    trial = layout.trial(least | fixed)
    if trial is None or not fixed.items() <= trial.sizes.items():
        allowed = f"; it allows {spelled(trial.sizes)}" if trial else "; give others with --size"
        raise InputError(f"{function.name} does not allow {spelled(least | fixed)}{allowed}", place)
    return trial
