"""The entry to the search. Its layers, outermost first: marks, pieces, end, tiles, rows, tree."""

from typing import NamedTuple

from recover.poly.schedule import Schedule
from recover.search.affine import AffineSearch
from recover.search.budget import Budget
from recover.search.ending.descent import cheapest_end
from recover.search.marks import marked_like, marking_bound
from recover.search.pieces import cut_like, piecewise_steps, rounds_of_cutting, with_source_labels
from recover.search.tiles.bound import tiling_bound
from recover.search.tiles.hidden import hidden_tiling
from recover.search.tiles.joint import joint_bound
from recover.search.tiles.routes import TileSearch, unshared_floors
from recover.transform.script import Script
from recover.transform.steps import Step, Unembed
from recover.transform.steps.marking import marking_steps

_BOUND_WORK = 400_000


class Recovery(NamedTuple):
    steps: tuple[Step, ...]
    lower_bound: int


def recover_script(source: Schedule, target: Schedule, *, exact: bool, effort: int) -> Recovery:
    """Steps from the source to the target or, unless `exact`, to its equal in loops and order."""
    found = _reordering(source.with_marks({}), target.with_marks({}), exact, effort)
    if not source.marks and not target.marks:
        return found
    end = Script(found.steps).apply(source)
    if (marked := marked_like(end, with_source_labels(source, target))) is None:
        assert not exact
        return recover_script(source, target, exact=True, effort=effort)
    marking = marking_steps(end, marked)
    bound = found.lower_bound + marking_bound(source, marked)
    if not found.steps:  # Any other step that helps with the marks must be undone again.
        bound = min(len(marking), bound + 2)
    return Recovery((*found.steps, *marking), bound)


def _reordering(source: Schedule, target: Schedule, exact: bool, effort: int) -> Recovery:
    affine = AffineSearch(effort)
    tiles = TileSearch(affine, effort)

    def solve(start: Schedule, end: Schedule) -> list[Step]:
        steps = tiles.steps(start, end, thorough=True)
        if untile := hidden_tiling(start, end):
            return min(steps, [*solve(start, untile.apply(end)), untile.inverse(end)], key=len)
        if untile := hidden_tiling(end, start):
            return min(steps, [untile, *solve(untile.apply(start), end)], key=len)
        return steps

    ends = [target := with_source_labels(source, target)]
    if not exact and target.has_domains and (start := cut_like(source, target)) is not None:

        def price(end: Schedule, budget: Budget) -> int:
            before = affine.work
            length = len(tiles.steps(start, end, thorough=False))
            budget.spend(affine.work - before)
            return length

        if (cheaper := cheapest_end(start, target, price, effort)) is not target:
            ends.append(cheaper)
    scripts = [piecewise_steps(source, end, solve) for end in ends]
    steps, end = min(zip(scripts, ends, strict=True), key=lambda found: len(found[0]))
    while not exact and target.has_domains and steps and isinstance(steps[-1], Unembed):
        end = steps.pop().inverse().apply(end)  # A run-once loop may as well stay.
    return Recovery(tuple(steps), _lower_bound(source, end, len(steps), affine, effort))


def _lower_bound(
    source: Schedule, end: Schedule, found: int, affine: AffineSearch, effort: int
) -> int:
    # Every script has an inverse, so a bound holds in both directions.
    for uncut, cut in ((source, end), (end, source)):
        if (start := cut_like(uncut, cut)) is None:
            continue
        depths = {s.name: s.depth for s in cut}
        had = set(uncut.names)
        new_pieces = [s for s in start if s.name not in had]
        cuts = max((rounds_of_cutting(piece.name, had) for piece in new_pieces), default=0)
        if any(piece.depth != depths[piece.name] for piece in new_pieces):
            # Pieces cut after an Embed share its loop for nothing, so the tree tells too little.
            return cuts + 1
        if hidden_tiling(start, cut) or hidden_tiling(cut, start):
            return cuts + 1  # The other bounds know a Tile by the floors that it brings.
        if unshared_floors(start, cut) or unshared_floors(cut, start):
            return cuts + _tiled_bound(start, cut, found - cuts, effort)
        return cuts + affine.lower_bound(start, cut)
    return 2  # A Collapse and an IndexSetSplit.


def _tiled_bound(source: Schedule, end: Schedule, found: int, effort: int) -> int:
    bound = tiling_bound(source, end)
    for untiled, tiled in ((source, end), (end, source)):
        if not any(row.floors() for statement in untiled for row in statement.alpha):
            return joint_bound(untiled, tiled, bound, found, Budget(_BOUND_WORK * effort))
    return bound
