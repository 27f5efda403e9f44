"""Compiling a kernel under any schedule, and timing it."""

from __future__ import annotations

import hashlib
import math
import os
import platform
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from recover.analysis.sizes import Measures
from recover.native import harness, values
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError, ToolError
from recover.system import tools
from recover.system.tools import words_of

_SHORTEST_SAMPLE = 0.01
"""A kernel that takes fewer seconds than this is run several times for each sample."""
_MOST_REPEATS = 50
_TOO_BRIEF = 1e-5
CLOCK_TICK = 1e-9
_INEXACT_FLAG = re.compile(r"-Ofast|-ffast-math|-ffp-contract=(fast|on)")


@dataclass(frozen=True)
class TimingOptions:
    """How a kernel is compiled and run.

    `sizes` gives parameters their values, or is one value for all; the rest get defaults.
    `compiler` is a command, by default `$CC` or cc. With several `threads`, the outermost parallel
    loops run under OpenMP. `timeout` is the seconds after which one run counts as hung.
    """

    sizes: Mapping[str, int] | int = field(default_factory=dict)
    compiler: str | None = None
    flags: Sequence[str] = ("-O3", "-march=native")
    threads: int = 1
    timeout: float = 60.0

    def __post_init__(self) -> None:
        flags = words_of(self.flags, "the flags") if isinstance(self.flags, str) else self.flags
        object.__setattr__(self, "flags", tuple(flags))
        if not 1 <= self.threads <= 1024:
            raise InputError(f"the number of threads is from 1 to 1024, not {self.threads}")
        if not 0 < self.timeout <= 86400:
            raise InputError(
                f"the timeout is above 0 seconds and at most a day, not {self.timeout}"
            )


@dataclass(frozen=True)
class Conditions:
    """All that a time depends on, apart from the kernel and its schedule."""

    sizes: Mapping[str, int]
    compiler: str
    flags: tuple[str, ...]
    threads: int
    processor: str


class WrongResultError(ToolError):
    """A program gave other numbers than the source does."""


@dataclass(frozen=True, slots=True)
class Executable:
    program: harness.Program
    code: bytes
    """A hash of the machine code."""
    tolerance: float = 0

    def remove(self) -> None:
        shutil.rmtree(self.program.path.parent, ignore_errors=True)


class Stopwatch:
    """Builds programs of one kernel in a folder, and runs them all on the same data."""

    def __init__(
        self, kernel: Kernel, sizes: Mapping[str, int], options: TimingOptions, folder: Path
    ) -> None:
        self._kernel, self._sizes, self._options, self._folder = kernel, sizes, options, folder
        self._compiler = compiler_of(options.compiler)
        self._measures = Measures(kernel, kernel.parameters)
        self.conditions = conditions_of(sizes, options)
        self._source = source = self.build(kernel.schedule, what="the source").program
        self._close_enough: set[bytes] = set()
        try:
            self._data, first = self._first_run(source)
        except tools.ToolTimeoutError as error:
            raise ToolError(f"{error}; lower --size, or raise --timeout") from None
        self._digest = first.digest
        wanted = math.ceil(_SHORTEST_SAMPLE / max(first.seconds[0], CLOCK_TICK))
        self._repeats = min(wanted, _MOST_REPEATS)
        self.notes = tuple(self._notes(first))

    def build(self, schedule: Schedule, what: str = "the kernel") -> Executable:
        program = harness.build(
            self._kernel,
            schedule,
            self._folder,
            compiler=self._compiler,
            flags=self._options.flags,
            what=what,
            measures=self._measures,
        )
        code = hashlib.sha256(program.path.read_bytes()).digest()
        return Executable(program, code, values.tolerance_for(self._kernel, schedule))

    def sample(self, executable: Executable) -> float:
        """The seconds that the kernel takes in a new process, not counting its set-up."""
        run = self._run(executable.program, self._data, self._repeats)
        if run.digest != self._digest and not self._is_close(executable, run):
            raise WrongResultError("it computes other numbers than the source")
        return max(median(run.seconds), CLOCK_TICK)

    def _is_close(self, executable: Executable, run: harness.Run) -> bool:
        """Whether reassociation explains the difference. That is looked into once a program."""
        if not executable.tolerance or executable.code in self._close_enough:
            return bool(executable.tolerance)
        programs = self._source, executable.program
        for array in run.digests:
            for program in programs:
                self._run(program, self._data, 1, array)
            source, target = programs
            dumps = values.Dumps(source.dump_path, target.dump_path, source.type_of(array))
            if any(dumps.unequal(executable.tolerance)):
                return False
        self._close_enough.add(executable.code)
        return True

    def _first_run(self, source: harness.Program) -> tuple[int, harness.Run]:
        """A kind of data on which the results stay finite, if any does, and a run on it."""
        runs = []
        for data in range(len(harness.DATA)):
            runs.append(self._run(source, data, repeats=1))
            if not runs[data].not_finite:
                return data, runs[data]
        return 0, runs[0]

    def _run(
        self, program: harness.Program, data: int, repeats: int, dump: str | None = None
    ) -> harness.Run:
        threads, seconds = self._options.threads, self._options.timeout
        return program.run(
            self._sizes, data=data, repeats=repeats, threads=threads, seconds=seconds, dump=dump
        )

    def _notes(self, first: harness.Run) -> Iterator[str]:
        if not self._kernel.is_self_contained:
            yield "the source has no statement bodies, so stand-ins for them are timed"
        yield from timing_notes(self._options, first.seconds[0], not first.not_finite)


def conditions_of(sizes: Mapping[str, int], options: TimingOptions) -> Conditions:
    version = _version(compiler_of(options.compiler))
    return Conditions(sizes, version, (*options.flags,), options.threads, _processor())


def timing_notes(options: TimingOptions, seconds: float, is_finite: bool) -> Iterator[str]:
    if not is_finite:
        yield "the results overflow at these sizes, which may distort the times"
    if seconds < _TOO_BRIEF:
        yield "the kernel is too brief to time well at these sizes; raise --size"
    if options.threads > (os.cpu_count() or 1):
        yield f"there are more threads than the {os.cpu_count()} processors of this machine"
    if flag := next(filter(_INEXACT_FLAG.match, options.flags), None):
        yield f"floating point stays exact despite {flag}, so that results can be compared"


def compiler_of(command: str | None) -> list[str]:
    if command is None:
        return tools.c_compiler()
    program, *options = words_of(command, "the compiler") or [""]
    path = shutil.which(program)
    if path is None:
        raise tools.MissingToolError(f"the C compiler {program!r} was not found")
    return [str(Path(path).absolute()), *options]


def _version(compiler: Sequence[str]) -> str:
    printed = tools.run([*compiler, "--version"], "the C compiler", check=False).out
    first_line = printed.strip().partition("\n")[0] or Path(compiler[0]).name
    return " ".join([first_line, *compiler[1:]])


def _processor() -> str:
    try:
        found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    except OSError:
        found = None
    return found[1] if found else platform.machine()
