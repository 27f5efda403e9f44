"""From a C file to a faster one, with the scripts that explain it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from recover.analysis.dependences import Dependences
from recover.api.inputs import DEFAULTS, load_kernels, load_text
from recover.api.learn import saved
from recover.api.native import function_of, run_files
from recover.api.notebook import as_printed
from recover.api.planning import (
    PlanningOptions as PlanningOptions,
    RefusedError,
    TimeShares,
    check_planners,
    notes_on,
    planners_for,
)
from recover.api.read_back import ReadBack
from recover.api.region import OptimizedRegion as OptimizedRegion, RegionSearch
from recover.api.written import need_sound
from recover.codegen.c.writer import Replacement, Style, check_replaceable, spliced
from recover.native.comparison import NativeCheck
from recover.native.files.stopwatch import FileStopwatch
from recover.native.harness import openmp_flags
from recover.native.timing import TimingOptions
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.origin import Origin
from recover.support import clock
from recover.support.errors import (
    CheckFailedError,
    InputError,
    Location,
    RecoverError,
    Text,
    ToolError,
    UndecidedError,
)
from recover.support.phrases import listing
from recover.system import tools
from recover.system.workers import Pool
from recover.tuning.evaluator import WORKERS
from recover.tuning.library.entries import entries_for
from recover.tuning.site import Site

_FOR_THE_SEARCH = 0.85
_IN_ALL = 0.96
"""Shares of the time. The rest is for starting, and for the work that is under way at the end."""
_NO_TIME = "there is no time for a search; raise --seconds"


@dataclass(frozen=True)
class Optimization:
    """`text` is the file with the winners' loops, or the source if there are none.

    It is to be saved in `encoding`, and compiled with the further `flags`.
    """

    text: str
    regions: tuple[OptimizedRegion, ...]
    checks: tuple[NativeCheck, ...] = ()
    """One for each function that has new loops."""
    flags: tuple[str, ...] = ()
    learned: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    encoding: str = "utf-8"

    _repr_pretty_ = as_printed


def optimize(
    source: str | os.PathLike[str] | Text,
    *,
    planning: PlanningOptions | None = None,
    timing: TimingOptions | None = None,
    assume_no_overlap: bool = False,
    extents: Mapping[str, str] = MappingProxyType({}),
    store: str | os.PathLike[str] | None = None,
    options: ReadOptions = DEFAULTS,
    progress: Callable[[str], None] = lambda stage: None,
) -> Optimization:
    """Search for faster loops in each region of a C file. This compiles and runs the file.

    `store` is a folder, or for one region a file, in which trials are kept and resumed from.
    `extents` is as for `verify`. `progress` is told each stage.
    """
    planning, text = planning or PlanningOptions(), load_text(source)
    style = Style(is_fast=True, tests_overlap=not assume_no_overlap)
    timing, workers = timing or TimingOptions(), Pool(WORKERS)
    job = _Job(text, style, planning, timing, extents, options, progress, workers)
    with clock.allowance(planning.seconds * _IN_ALL):
        with clock.allowance(planning.seconds * _FOR_THE_SEARCH), closing(workers):
            job.search(store)
        progress("checking the file")
        return job.finished()


@dataclass
class _Job:
    source: Text
    style: Style
    planning: PlanningOptions
    timing: TimingOptions
    extents: Mapping[str, str]
    options: ReadOptions
    progress: Callable[[str], None]
    workers: Pool
    regions: list[OptimizedRegion] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    changed: dict[str, Kernel] = field(default_factory=dict)
    """By its name, each function with new loops, and one of its kernels."""

    def search(self, store: str | os.PathLike[str] | None) -> None:
        """A region that is refused is left as it is, unless all are."""
        with clock.unlimited():
            self._planners, kernels = planners_for(self.planning), self._kernels()
        if kernels[1:] and store is not None and not Path(store).is_dir():
            raise InputError(f"there are {len(kernels)} regions, so --store must name a folder")
        refusals: list[RecoverError] = []
        ready: list[Kernel] = []
        for kernel in kernels:
            with self._refusing(kernel, refusals):
                check_replaceable(kernel, _origin(kernel), self.style)
                ready.append(kernel)
        shares, left_out = TimeShares([max(s.depth for s in k.schedule) for k in ready]), []
        for number, kernel in enumerate(ready):
            if (share := shares.seconds_for(number)) is None:
                left_out.append(kernel.name)
                continue
            with clock.allowance(share):
                with self._refusing(kernel, refusals):
                    self._search(kernel, ready, store)
                is_searched = any(region.kernel is kernel for region in self.regions)
                if not is_searched and clock.seconds_left() < share / 2:
                    shares.least *= 2
        if not self.regions:
            raise refusals[0]
        if left_out:
            self.notes.append(
                f"there was no time to search {len(left_out)} of the {len(kernels)} regions"
                f" ({listing(left_out)}); raise --seconds, or pick one with --function or --scop"
            )
        self.notes += notes_on(self._planners)

    def _kernels(self) -> list[Kernel]:
        kernels = load_kernels(self.source, self.options)
        place = Location(self.source.name)
        if not all(kernel.origin and kernel.origin.notation == "c" for kernel in kernels):
            raise InputError("optimize takes a file of C; 'recover apply --to c' writes one", place)
        if not (looping := [k for k in kernels if any(s.depth for s in k.schedule)]):
            raise InputError("there is no loop to optimize", place)
        self.notes += (note for kernel in looping for note in kernel.notes)
        return looping

    @contextmanager
    def _refusing(self, kernel: Kernel, refusals: list[RecoverError]) -> Iterator[None]:
        try:
            yield
        except (CheckFailedError, RefusedError, tools.MissingToolError):
            raise
        except RecoverError as error:
            if isinstance(error, UndecidedError) and "time limit" in error.cause:
                error = ToolError(_NO_TIME)
            elif isinstance(error, tools.ToolTimeoutError):
                error = ToolError(f"{error.cause}; raise --seconds")
            refusals.append(error)
            self.notes.append(f"left {kernel.name} as it is: {error.cause}")

    def _search(
        self, kernel: Kernel, kernels: Sequence[Kernel], store: str | os.PathLike[str] | None
    ) -> None:
        def show(stage: str) -> None:
            check_planners(self._planners)
            self.progress(f"{kernel.name}: {stage}")

        show("timing the source")
        share, function = clock.seconds_left(), function_of(self.source, kernel, self.options)
        home = _origin(kernel).function
        others = [k for k in kernels if k is not kernel and _origin(k).function == home]
        flags = ["-fopenmp"] if function.has_threads else self._flags()
        site = Site(kernel, _origin(kernel), self.style, tuple(self.replacements), tuple(flags))
        identity = site.text().content, kernel.name, self.options, self.style, kernel.computations
        with tools.scratch_folder() as folder:
            stopwatch = FileStopwatch(
                function, kernel, others, self.options, self.timing, self.extents, folder
            )
            search = RegionSearch(site, stopwatch, self._planners, self.workers, identity, show)
            region, loops = search.run(self.planning.budget, store)
        if not region.trials and clock.seconds_left() < share / 2:
            raise ToolError(_NO_TIME)
        self.regions.append(region)
        if loops:
            self.replacements.append(loops)
            self.changed.setdefault(function.name, kernel)
            self.notes += site.origin.splice.dropped
        if loops and function.has_threads and self.timing.threads == 1:
            self.notes.append(
                f"{function.name} was timed on one thread, and its new loops use only one;"
                " if you run it on several, pass --threads"
            )

    def _flags(self) -> list[str]:
        return openmp_flags(*(_schedule(region) for region in self.regions if region.script))

    def finished(self) -> Optimization:
        origin = _origin(self.regions[0].kernel)
        written = Text(self.source.name, spliced(origin, self.replacements))
        for kernel in self.changed.values():
            with clock.unlimited():
                back = ReadBack(_origin(kernel), written.content)
                self.notes += need_sound(back, back.searched())
        checks = tuple(
            self._check(written, kernel, clock.seconds_left() / (len(self.changed) - done))
            for done, kernel in enumerate(self.changed.values())
        )
        notes = (*self.notes, *(note for region in self.regions for note in region.notes))
        notes += (*(note for check in checks for note in check.notes),)
        with clock.unlimited():
            learned = self._learned() if self.planning.learn else ()
        regions, flags = tuple(self.regions), tuple(self._flags())
        return Optimization(
            written.content, regions, checks, flags, learned, notes, self.source.encoding
        )

    def _check(self, written: Text, kernel: Kernel, seconds: float) -> NativeCheck:
        with clock.unlimited():
            check = run_files(
                self.source,
                written,
                self.options,
                kernel=kernel,
                extents=self.extents,
                seconds=seconds,
            )
        if not check.agrees:
            scripts = (f"{'; '.join(map(str, r.script))}" for r in self.regions if r.script)
            raise CheckFailedError(
                f"the new loops were proved legal, yet {check.difference}; nothing was written."
                f" Please report this as a bug, with the script: {' and '.join(scripts)}"
            )
        return check

    def _learned(self) -> tuple[Path, ...]:
        entries = (
            entry
            for region in self.regions
            if region.script and (change := region.over_source)
            for entry in entries_for(Dependences(region.kernel), _schedule(region), change.speedup)
        )
        return tuple(saved(entries, self.planning.libraries[0]))


def _origin(kernel: Kernel) -> Origin:
    assert kernel.origin is not None
    return kernel.origin


def _schedule(region: OptimizedRegion) -> Schedule:
    return region.script.apply(region.kernel.schedule)
