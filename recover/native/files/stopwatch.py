"""Timing versions of a user's own file, each built with the user's compiler and flags."""

import hashlib
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from recover.analysis.sizes import Sizes, spelled
from recover.model.errors import InputError, Location, Text, ToolError
from recover.model.kernel import Kernel
from recover.model.scop import ReadOptions
from recover.native import timing
from recover.native.files import library
from recover.native.files.adapter import adapter
from recover.native.files.caller import described
from recover.native.files.check import ignored
from recover.native.files.data import Data
from recover.native.files.function import Function
from recover.native.files.layout import Layout, Trial
from recover.native.harness import DATA
from recover.native.timing import TimingOptions, WrongResultError
from recover.native.timing_sizes import at_sizes, named
from recover.system import tools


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
        started = time.monotonic()
        self.source_seconds = min(first, self.sample(source))
        self.seconds_a_sample = time.monotonic() - started
        self.notes = (*timing.timing_notes(self._wanted, first, not self._expected.not_finite),)
        return source

    def build(self, text: Text, flags: Sequence[str], seconds: float) -> Version:
        """Several threads may do this at once."""
        path = Path(tempfile.mkdtemp(dir=self._folder), "version.so")
        function, compiler = replace(self._function, text=text), [*self._compiler, *flags]
        library.build_for_speed(function, self._adapter, self._options, path, compiler, seconds)
        return Version(path, hashlib.sha256(path.read_bytes()).digest())

    def runs(self, version: Version, count: int, seconds: float) -> list[float]:
        """The times of some calls in one new process, which may take `seconds` in all."""
        run = self._run(version, self._data, count, seconds)
        if version.is_exact and run.digests != self._expected.digests:
            raise WrongResultError("it computes other numbers than the source")
        return [max(taken, timing.CLOCK_TICK) for taken in run.seconds]

    def sample(self, version: Version) -> float:
        count = timing.repeats_for(self.source_seconds)
        return median(self.runs(version, count, self._wanted.timeout))

    def _first_run(self, source: Version, seconds: float) -> tuple[Data, _Run]:
        """A kind of data on which the results stay finite, if any does, and a run on it."""
        runs: list[tuple[Data, _Run]] = []
        for kind in range(len(DATA)):
            data = Data(kind, 0, self._layout.has_indices)
            runs.append((data, run := self._run(source, data, 1, seconds)))
            if not run.not_finite or (seconds := seconds - 2 * run.seconds[0]) < run.seconds[0]:
                break
        return min(runs, key=lambda each: each[1].not_finite)

    def _run(self, version: Version, data: Data, count: int, seconds: float) -> _Run:
        variables, name, sizes = self._layout.variables, self._function.name, self._trial.sizes
        numbers = [data.kind, count, len(variables), *described(variables, self._trial, data)]
        output = tools.run(
            [self._program, version.library],
            f"{name}, at {spelled(sizes)}," if sizes else name,
            stdin=" ".join(map(str, numbers)),
            folder=version.library.parent,
            environment={"OMP_NUM_THREADS": str(self._wanted.threads)},
            seconds=seconds,
        ).out
        times, *lines = [line.split() for line in output.splitlines()] or [[]]
        if len(lines) != len(variables):
            raise ToolError(f"{name} ends the process, so it cannot be timed")
        kept = [
            line for v, line in zip(variables, lines, strict=True) if v.name not in self._ignored
        ]
        return _Run([*map(float, times)], [d for d, _ in kept], sum(int(n) for _, n in kept))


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
