"""A lower bound for scripts that tile or untile. It counts steps that cannot be avoided."""

from collections.abc import Sequence

from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.search.beta.bound import Overlap
from recover.search.beta.layout import TreeLayout, components
from recover.search.tiles.bands import new_floors


def tiling_bound(source: Schedule, target: Schedule) -> int:
    by_name = {statement.name: statement for statement in target}
    pairs = [(own, by_name[own.name]) for own in source]
    layouts = [TreeLayout.of([pair[side].beta for pair in pairs]) for side in (0, 1)]
    reorders = layouts[0].order != layouts[1].order
    row_steps = max(_row_steps(own, goal) for own, goal in pairs)
    inner_steps = 0
    for side, untiled in enumerate((source, target)):
        if not any(row.floors() for statement in untiled for row in statement.alpha):
            inner_steps = _inner_splits(layouts[side], layouts[1 - side])
    return reorders + row_steps + inner_steps + _top_level_steps(pairs, *layouts)


def _inner_splits(untiled: TreeLayout, tiled: TreeLayout) -> int:
    """A Tile only adds to the loops that statements share, so it spares no Split."""
    overlap = Overlap(untiled, tiled)
    return sum(map(overlap.splits, range(2, len(overlap.own))))


def _top_level_steps(
    pairs: Sequence[tuple[Statement, Statement]], source: TreeLayout, target: TreeLayout
) -> int:
    """Tiles leave the top level's loops as they are, so its Splits and Fuses are still needed.

    A Tile serves one top-level loop. Sharing it between two that need not meet costs a Fuse and a
    Split, which is more than it saves, unless it saves an Untile too, when it is as much.
    """
    own, other = source.loops(1), target.loops(1)
    linked = components(source.order, own, other)
    counts = [len(set(labels.values())) for labels in (own, other, linked)]
    tiled = {linked[k] for k, (a, b) in enumerate(pairs) if new_floors(a, b)}
    untiled = {linked[k] for k, (a, b) in enumerate(pairs) if new_floors(b, a)}
    return counts[0] + counts[1] - 2 * counts[2] + len(tiled) + len(untiled)


def _row_steps(own: Statement, goal: Statement) -> int:
    """Row steps for a statement that is untiled on one side: one for each row that is new."""
    if any(row.floors() for row in own.alpha):
        own, goal = goal, own
    if any(row.floors() for row in own.alpha):
        return 0
    before = [row for row in own.alpha if row.varies]
    plain = [row for row in goal.alpha if row.varies and not row.floors()]
    new = {row for row in plain if not any(_is_tiling_of(old, row) for old in before + plain)}
    new -= set(before)
    is_permuted = [row for row in plain if row in before] != [row for row in before if row in plain]
    is_wavefront = any(len(row.floors()) > 1 for row in goal.alpha)
    return max(len(new), is_permuted and len(set(plain)) == len(plain)) + is_wavefront


def _is_tiling_of(point: Row, tile: Row) -> bool:
    """Whether tiling can give a row with no floor left in it, as `floor(4*i/2)` is."""
    size = Row(point.terms).content // Row(tile.terms).content
    return size > 1 and point.floor(size) == tile
