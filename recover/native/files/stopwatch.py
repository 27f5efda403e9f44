"""Timing versions of a user's own file, each built with the user's compiler and flags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from recover.analysis.sizes import Sizes, spelled
from recover.native import toolchain
from recover.native.files import library
from recover.native.files.adapter import adapter
from recover.native.files.function import Function
from recover.native.files.layout import FileLayout, extent_options
from recover.native.timing import Stopwatch, TimingOptions, Version
from recover.native.timing_sizes import at_sizes, named
from recover.native.variables import Trial
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Location, Text
from recover.support.phrases import listing


class FileStopwatch(Stopwatch):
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
        self._function, self._options = function, options
        layout = FileLayout(function, function, kernel, extents, options.assume)
        if missing := layout.unknown:  # A timed call has no guard zones to show a wrong guess.
            cause = f"it cannot tell the extent of {listing([v.name for v in missing])}"
            raise function.refusal(f"{cause}; give {extent_options(missing)}")
        trial = _trial(layout, [kernel, *others], wanted.sizes, function)
        super().__init__(function.name, layout, trial, wanted, folder)
        self.parameters = layout.parameters(trial.sizes) or at_sizes(kernel, {})[1]
        self._adapter = adapter(function, function.variables, {v: v for v in function.variables})

    def start(self, text: Text, flags: Sequence[str], seconds: float) -> Version:
        """Build and run the source."""
        self.calibrate(source := self.build(text, flags, seconds), seconds, "--seconds")
        return source

    def build(self, text: Text, flags: Sequence[str], seconds: float) -> Version:
        """Several threads may do this at once."""
        function, path = replace(self._function, text=text), self.new_path()
        command = [*self.compiler, *self.conditions.flags, *toolchain.usable(self.compiler, flags)]
        library.build_for_speed(function, self._adapter, self._options, path, command, seconds)
        return Version.of(path)


def _trial(
    layout: FileLayout, kernels: Sequence[Kernel], given: Sizes | int, function: Function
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
    trial = layout.nearest(least | fixed)
    if trial is None or not fixed.items() <= trial.sizes.items():
        allowed = f"; it allows {spelled(trial.sizes)}" if trial else "; give others with --size"
        raise InputError(f"{function.name} does not allow {spelled(least | fixed)}{allowed}", place)
    return trial
