"""The entry to the search. Its layers, outermost first: pieces, the end, tiles, rows and tree."""

from dataclasses import dataclass

from recover.model.schedule import Schedule
from recover.model.script import Script
from recover.model.steps import Step
from recover.search.affine import AffineSearch
from recover.search.bounds import tiling_bound
from recover.search.budget import Budget
from recover.search.ending import cheapest_end
from recover.search.pieces import (
    clashes,
    cuts_of,
    index_set_splits,
    piecewise_steps,
    with_source_labels,
)
from recover.search.tiles import TileSearch, unshared_floors


@dataclass(frozen=True, slots=True)
class Recovery:
    steps: tuple[Step, ...]
    lower_bound: int


def recover_script(source: Schedule, target: Schedule, *, exact: bool, effort: int) -> Recovery:
    """Steps from the source to the target or, unless `exact`, to its equal in loops and order."""
    affine = AffineSearch(effort)
    tiles = TileSearch(affine, effort)

    def solve(start: Schedule, end: Schedule) -> list[Step]:
        return tiles.steps(start, end, thorough=True)

    def price(end: Schedule, budget: Budget) -> int:
        before = affine.work
        length = len(tiles.steps(start, end, thorough=False))
        budget.spend(affine.work - before)
        return length

    ends = [target := with_source_labels(source, target)]
    if not exact and target.has_domains:
        start = _cut_like(source, target)
        if start is not None and (end := cheapest_end(start, target, price, effort)) is not target:
            ends.append(end)
    steps, end = min(
        ((piecewise_steps(source, e, solve), e) for e in ends), key=lambda r: len(r[0])
    )
    return Recovery(tuple(steps), _lower_bound(source, end, affine))


def _cut_like(source: Schedule, target: Schedule) -> Schedule | None:
    """The source in the target's pieces, if cutting alone gets it there."""
    if cuts_of(source).keys() - cuts_of(target).keys() or clashes(source, target):
        return None
    return Script(index_set_splits(source, target)).apply(source)


def _lower_bound(source: Schedule, end: Schedule, affine: AffineSearch) -> int:
    for uncut, cut in ((source, end), (end, source)):
        if (start := _cut_like(uncut, cut)) is not None:
            depth = {s.whole: len(s.cuts) for s in sorted(uncut, key=lambda s: len(s.cuts))}
            cuts = max(len(s.cuts) - depth[s.whole] for s in cut)
            goals = {s.name: s for s in cut}
            if any(
                s.name not in uncut.names and s.depth != goals[s.name].depth
                for s in start
                if s.cuts
            ):
                # Pieces that are cut after an Embed share its loop for nothing.
                return max(cuts, 1) + 1
            cuts = max(cuts, start.names != uncut.names)
            if unshared_floors(start, cut) or unshared_floors(cut, start):
                return cuts + tiling_bound(start, cut)
            return cuts + affine.lower_bound(start, cut)
    return 2  # A Collapse and an IndexSetSplit.
