"""What is to be tuned: a kernel, a script with knobs, and the valid combinations at given sizes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recover.api.knobs import TunableInput, load_tunable
from recover.codegen.timing import TimingOptions
from recover.codegen.timing_sizes import at_sizes
from recover.model.errors import InputError, Text
from recover.model.kernel import Kernel
from recover.model.knob_syntax import read_requirement
from recover.model.knobs import TunableScript
from recover.tuning.space import Space
from recover.tuning.tiles import TILE_SIZES, with_tile_knobs


@dataclass(frozen=True)
class Task:
    kernel: Kernel
    tunable: TunableScript
    space: Space
    sizes: Mapping[str, int]
    timing: TimingOptions
    notes: tuple[str, ...] = ()


def task_of(
    kernel: Kernel,
    script: TunableInput,
    *,
    tile_sizes: Sequence[int] | None = None,
    require: Sequence[str] = (),
    timing: TimingOptions | None = None,
    notes: tuple[str, ...] = (),
) -> Task:
    """A script's own knobs, or if it has none its tile sizes. Nothing is compiled."""
    given = load_tunable(script)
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
