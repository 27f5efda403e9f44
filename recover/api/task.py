"""What is to be tuned: a kernel, a script with knobs, and the valid combinations at given sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from recover.api.changes import Target, load_change, need_one_way
from recover.api.diff import diff_pair
from recover.api.inputs import Input, ScriptInput, load_kernel, load_tunable
from recover.native.timing import TimingOptions
from recover.native.timing_sizes import at_sizes
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Text
from recover.transform.script import Script
from recover.transform.syntax.scripts import read_requirement
from recover.tuning.space import Space
from recover.tuning.tiles import TILE_SIZES, with_tile_knobs
from recover.tuning.trials import Task as Task


def load_tuned(
    source: Input, target: Target, script: ScriptInput | None, options: ReadOptions
) -> tuple[Kernel, Script, tuple[str, ...]]:
    """The kernel, the script that is given or recovered, and any notes."""
    need_one_way(target, script)
    if script is not None:
        kernel = load_kernel(source, options)
        return kernel, load_tunable(script), kernel.notes
    pair = load_change(source, target, None, options)
    return pair.kernel, diff_pair(pair).script, pair.all_notes


def task_of(
    kernel: Kernel,
    given: Script,
    *,
    tile_sizes: Sequence[int] | None = None,
    require: Sequence[str] = (),
    timing: TimingOptions | None = None,
    notes: tuple[str, ...] = (),
) -> Task:
    """A script's own knobs, or if it has none its tile sizes. Nothing is compiled."""
    tunable = given
    if tile_sizes is not None and not tile_sizes:
        raise InputError("there are no tile sizes to try")
    if not given.knobs:
        options = TILE_SIZES if tile_sizes is None else tile_sizes
        tunable = with_tile_knobs(given.script, kernel.schedule, options)
    elif tile_sizes is not None:
        raise InputError("--tile-sizes is for a script without knobs; this one states its options")
    if not tunable.knobs:
        raise InputError(
            "there is nothing to tune: the script has no tiles and no knobs;"
            " try a tiled target, or '--scheduler isl --tile 32'"
        )
    lines = [require] if isinstance(require, str) else require
    further = tuple(read_requirement(Text("<require>", line)) for line in lines)
    tunable = replace(tunable, constraints=given.constraints + further)
    if tunable.selection:
        tunable.script.apply(kernel.schedule)  # A script for another kernel fails here, not later.
    timing = timing or TimingOptions()
    kernel, sizes = at_sizes(kernel, timing.sizes)
    space = Space(tunable.knobs, tunable.constraints, sizes)
    return Task(kernel, tunable, space, sizes, replace(timing, sizes=sizes), notes)
