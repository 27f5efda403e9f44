"""Turning the tile sizes of a plain script into knobs."""

from collections.abc import Sequence
from itertools import chain, count

from recover.poly.schedule import Schedule
from recover.support import limits
from recover.support.errors import LimitError
from recover.transform.formula import KEYWORDS
from recover.transform.knobs import Knob, Slot
from recover.transform.script import Script, with_knobs
from recover.transform.steps import Stripmine, Tile

TILE_SIZES = (4, 8, 16, 32, 64, 128, 256, 512)


def with_tile_knobs(
    script: Script, source: Schedule, options: Sequence[int] = TILE_SIZES
) -> Script:
    """A knob for each tile size, named after its loop: `ti`, `tj`, and for another i loop `ti2`.

    The script's own size is selected, and so is one of the options.
    """
    knobs: list[Knob] = []
    slots: list[Slot] = []
    for position, (step, before) in enumerate(zip(script, script.trace(source), strict=False)):
        if not isinstance(step, Tile | Stripmine):
            continue
        for index, size in enumerate(step.sizes if isinstance(step, Tile) else [step.size]):
            stem = _stem(before, step.beta, index)
            taken = {*KEYWORDS, *before.parameters, *(knob.name for knob in knobs)}
            names = chain([stem], (f"{stem}{number}" for number in count(2)))
            name = next(name for name in names if name not in taken)
            knobs.append(Knob(name, [*options[: limits.KNOB_OPTIONS + 1], size], size))
            field, entry = ("sizes", index) if isinstance(step, Tile) else ("size", None)
            slots.append(Slot(position, field, entry, name))
    if len(knobs) > limits.KNOBS:
        raise LimitError(f"more tile sizes than the limit on knobs, {limits.KNOBS}")
    return with_knobs(script, knobs, slots)


def _stem(before: Schedule, beta: Sequence[int], inward: int) -> str:
    """`t` and the loop's name; a skewed loop goes by the innermost iterator in its row."""
    level = len(beta) - 1 + inward
    members = [s for s in before.beneath(tuple(beta)) if level < s.depth]
    for s in sorted(members, key=lambda s: -len(s.iterators)):
        if used := [atom for atom in s.alpha[level].atoms() if isinstance(atom, int)]:
            stem = f"t{s.iterators[max(used)]}"
            return stem if stem.isidentifier() and stem.isascii() else "t"
    return "t"
