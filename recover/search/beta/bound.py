"""A lower bound on Splits, Fuses and Reorders, and an exact search for small trees.

docs/search.md has the argument in full.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count, pairwise, permutations

from recover.search.beta.layout import (
    Edit,
    Editor,
    SetHeight,
    Shuffle,
    TreeLayout,
    components,
    stretches,
)
from recover.search.budget import Budget

_MOST_CHILDREN = 6


class Overlap:
    """How the loops of two layouts overlap, depth by depth. Depth 0 is the root."""

    def __init__(self, source: TreeLayout, target: TreeLayout) -> None:
        self._source, self._target = source, target
        depths = range(max(source.heights + target.heights, default=0) + 2)
        self.own = [source.loops(depth) for depth in depths]
        self.other = [target.loops(depth) for depth in depths]
        self.linked = [components(source.order, self.own[d], self.other[d]) for d in depths]

    def splits(self, depth: int) -> int:
        """Going from loops P to loops Q takes |Q| - components Splits at a depth."""
        return len(set(self.other[depth].values())) - len(set(self.linked[depth].values()))

    def fuses(self, depth: int) -> int:
        """And it takes |P| - components Fuses."""
        return len(set(self.own[depth].values())) - len(set(self.linked[depth].values()))

    def splits_and_fuses(self) -> int:
        return sum(self.splits(depth) + self.fuses(depth) for depth in range(len(self.own)))

    def reorders(self) -> int:
        """The number of inverted pairs found of which no two can be mended by one Reorder."""
        if self._source.order == self._target.order:
            return 0
        rank, depths = self._target.ranks(), range(len(self.own))
        taken: set[tuple[int, int]] = set()
        for depth in reversed(depths):
            previous: dict[tuple[int, int], int] = {}
            for b in self._source.order:
                loops = (self.own[depth][b], self.other[depth][b])
                a, previous[loops] = previous.get(loops, b), b
                if rank[a] > rank[b]:
                    chain = [(d, self.linked[d][a]) for d in depths[depth:]]
                    chain = [(d, label) for d, label in chain if self.linked[d][b] == label]
                    if taken.isdisjoint(chain):
                        taken.add(chain[0])
        return len(taken)


def quick_bound(source: TreeLayout, target: TreeLayout) -> int:
    overlap = Overlap(source, target)
    return overlap.splits_and_fuses() + overlap.reorders()


def beta_bound(source: TreeLayout, target: TreeLayout) -> int:
    overlap = Overlap(source, target)
    fewest, reorders = overlap.splits_and_fuses(), overlap.reorders()
    if reorders == 1 and all(e.cost > fewest + 1 for e in with_one_reorder(Editor(source), target)):
        return fewest + 2
    return fewest + reorders


def with_one_reorder(start: Editor, target: TreeLayout) -> Iterator[Editor]:
    """For each depth, the cheapest way to the target with a single Reorder, at that depth.

    Heights may exceed the depth of the statements beside them; `is_possible` tells.
    """
    rank = target.ranks()
    wrong = [place for place, leaf in enumerate(start.order) if rank[leaf] != place]
    if not wrong:
        return
    first, end = wrong[0], wrong[-1] + 1
    cuts = [
        k for k in range(first + 1, end) if rank[start.order[k]] != rank[start.order[k - 1]] + 1
    ]
    children = [range(a, b) for a, b in pairwise([first, *cuts, end])]
    children.sort(key=lambda child: rank[start.order[child.start]])
    for depth in range(max(*start.heights, *target.heights) + 1):
        editor = start.copy()
        for place in range(max(first - 1, 0), min(end, len(start.heights))):
            height = editor.heights[place]
            if place + 1 in cuts:
                editor.set_height(place, depth)
            else:
                inside = first <= place < end - 1
                editor.set_height(place, max(height, depth) if inside else min(height, depth))
        editor.permute(depth, children)
        for place, height in enumerate(target.heights):
            editor.set_height(place, height)
        yield editor


def is_possible(start: TreeLayout, edits: Sequence[Edit], depths: Sequence[int]) -> bool:
    """Whether no two neighbours ever share more loops than either is in."""
    editor = Editor(start)
    for edit in edits:
        editor.make(edit)
        neighbours = zip(pairwise(editor.order), editor.heights, strict=True)
        if any(height > min(depths[a], depths[b]) for (a, b), height in neighbours):
            return False
    return True


def exact_search(
    source: TreeLayout, target: TreeLayout, enough: int, budget: Budget
) -> tuple[int, list[Edit] | None]:
    """A* over all edits: a bound of at most `enough`, and the edits that meet it if they are found.

    When the budget runs out, the cheapest state still open is a bound all the same.
    """
    ceiling = max(source.heights + target.heights, default=0)
    ticket = count()
    frontier = [(beta_bound(source, target), 0, next(ticket), source, list[Edit]())]
    cheapest = {source: 0}
    while frontier:
        bound, _, _, layout, edits = heapq.heappop(frontier)
        if bound >= enough or layout == target:
            return min(bound, enough), edits if layout == target else None
        if cheapest[layout] < len(edits):
            continue
        for edit in _all_edits(layout, ceiling):
            if edit is None or not budget.spend(20 * len(layout.order) * (ceiling + 2)):
                return bound, None
            editor, cost = Editor(layout), len(edits) + 1
            editor.make(edit)
            if cost < cheapest.get(child := editor.layout, enough):
                cheapest[child] = cost
                estimate = max(bound, cost + beta_bound(child, target))
                heapq.heappush(frontier, (estimate, -cost, next(ticket), child, [*edits, edit]))
    return enough, None


def _all_edits(layout: TreeLayout, ceiling: int) -> Iterator[Edit | None]:
    """Every single step; None in place of a loop's Reorders if they are too many to try."""
    for place, height in enumerate(layout.heights):
        yield from (SetHeight(place, h) for h in (height - 1, height + 1) if 0 <= h <= ceiling)
    for depth in sorted(set(layout.heights)):
        for loop in stretches(layout.heights, 0, len(layout.order), depth):
            children = stretches(layout.heights, loop.start, loop.stop, depth + 1)
            if len(children) > _MOST_CHILDREN:
                yield None
            elif len(children) > 1:
                yield from (Shuffle(depth, order) for order in permutations(children))
