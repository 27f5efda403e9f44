"""The search for Splits, Fuses and Reorders.

Fusing from the outside in and splitting from the inside out takes the fewest Splits and Fuses, so
what is searched for is where to reorder, and when.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from recover.search.beta.bound import (
    Overlap,
    beta_bound,
    exact_search,
    is_possible,
    quick_bound,
    with_one_reorder,
)
from recover.search.beta.layout import (
    Edit,
    Editor,
    SetHeight,
    Shuffle,
    TreeLayout,
    components,
    representatives,
    stretches,
    undone,
)
from recover.search.budget import Budget

_BEAM = 4
_MOST_LEAVES_FOR_EXACT = 7


def tree_edits(
    source: TreeLayout, target: TreeLayout, depths: Sequence[int], budget: Budget
) -> Editor:
    """Edits from one layout to the other. `depths[leaf]` is the number of loops around a leaf."""
    editor = Editor(source)
    if source.order == target.order:
        for place, height in enumerate(target.heights):
            editor.set_height(place, height)
        return editor
    rank = target.ranks()
    # A loop that both sides have is a problem of its own, and once solved a single leaf.
    for depth in range(max(source.heights), -1, -1):
        theirs = {(r.start, r.stop) for r in stretches(target.heights, 0, len(rank), depth)}
        for loop in stretches(editor.heights, 0, len(rank), depth):
            ranks = [rank[editor.order[place]] for place in loop]
            start, end = min(ranks), max(ranks) + 1
            if 1 < len(loop) == end - start and (start, end) in theirs:
                goal = TreeLayout(target.order[start:end], target.heights[start : end - 1])
                _settle(editor, loop, goal, depths, budget)
    return editor


def _settle(
    editor: Editor, loop: range, goal: TreeLayout, depths: Sequence[int], budget: Budget
) -> None:
    own = TreeLayout(
        tuple(editor.order[loop.start : loop.stop]),
        tuple(editor.heights[loop.start : loop.stop - 1]),
    )
    if own == goal:
        return
    leaves = representatives(own, goal)
    place = own.ranks()
    starts = [*(place[leaf] for leaf in leaves), len(loop)]
    sizes = {leaf: b - a for leaf, (a, b) in zip(leaves, pairwise(starts), strict=True)}
    # A run of siblings cannot join a loop deeper than the one that holds it together.
    limits = list(depths)
    for leaf, size in sizes.items():
        limits[leaf] = min([depths[leaf], *own.heights[place[leaf] : place[leaf] + size - 1]])
    small = Editor(own.restricted(leaves))
    for edit in _best_edits(small.layout, goal.restricted(leaves), limits, budget):
        starts = [loop.start]
        for leaf in small.order:
            starts.append(starts[-1] + sizes[leaf])
        if isinstance(edit, SetHeight):
            editor.set_height(starts[edit.place + 1] - 1, edit.height)
        else:
            editor.permute(
                edit.depth, [range(starts[c.start], starts[c.stop]) for c in edit.children]
            )
        small.make(edit)


def _best_edits(
    source: TreeLayout, target: TreeLayout, depths: Sequence[int], budget: Budget
) -> list[Edit]:
    best = _completed(Editor(source), target, depths)
    bound = beta_bound(source, target)
    if best.cost > bound:
        best = _beam(source, target, depths, best, bound, budget)
    if best.cost > bound:
        back = _completed(Editor(target), source, depths)
        back = _beam(target, source, depths, back, bound, budget)
        if back.cost < best.cost:
            best = Editor(source)
            for edit in undone(target, back.edits):
                best.make(edit)
    if best.cost > bound and len(source.order) <= _MOST_LEAVES_FOR_EXACT:
        _, edits = exact_search(source, target, best.cost, budget)
        if edits is not None and len(edits) < best.cost and is_possible(source, edits, depths):
            return edits
    return best.edits


def _beam(
    source: TreeLayout,
    target: TreeLayout,
    depths: Sequence[int],
    best: Editor,
    bound: int,
    budget: Budget,
) -> Editor:
    """Try Reorders one after another, and complete each by construction."""
    beam, seen = [Editor(source)], {source}
    work = 25 * len(source.order) * (max(source.heights + target.heights) + 2)
    while beam:
        ranked: list[tuple[int, int, int, Editor]] = []
        for child in (child for state in beam for child in _reordered(state, target)):
            if best.cost <= bound or not budget.spend(work):
                return best
            if child.layout not in seen:
                seen.add(child.layout)
                if (hope := child.cost + quick_bound(child.layout, target)) < best.cost:
                    whole = _completed(child, target, depths)
                    best = whole if whole.cost < best.cost else best
                    ranked.append((hope, whole.cost, len(ranked), child))
        beam = [child for hope, _, _, child in sorted(ranked)[:_BEAM] if hope < best.cost]
    return best


def _reordered(state: Editor, target: TreeLayout) -> Iterator[Editor]:
    """The state after one useful Reorder, and the Fuses and Splits that prepare it."""
    overlap, rank = Overlap(state.layout, target), target.ranks()
    for depth, linked in enumerate(overlap.linked[:-1]):
        runs = [
            range(places[0], places[-1] + 1)
            for _, group in groupby(range(len(rank)), key=lambda k: linked[state.order[k]])
            for places in [list(group)]
        ]
        loops = stretches(state.heights, 0, len(rank), depth)
        for loop in dict.fromkeys(runs + loops):
            ranks = [rank[state.order[place]] for place in loop]
            for split_first in (True, False) if ranks != sorted(ranks) else ():
                editor = state.copy()
                for place in loop[:-1]:
                    editor.set_height(place, max(depth, editor.heights[place]))
                if split_first:
                    _split_where_free(editor, loop, depth, target)
                inner = Overlap(editor.layout, target)
                for groups in (inner.linked[depth + 1], inner.other[depth + 1]):
                    child = editor.copy()
                    child.permute(depth, _sorted_children(child, loop, depth, groups, rank))
                    yield child


def _split_where_free(editor: Editor, loop: range, depth: int, target: TreeLayout) -> None:
    """Lower to `depth` each height that has to come down that far in any case."""
    apart = target.loops(depth + 1)
    total = editor.cost + Overlap(editor.layout, target).splits_and_fuses()
    for place in loop[:-1]:
        a, b = editor.order[place : place + 2]
        if editor.heights[place] > depth and apart[a] != apart[b]:
            trial = Editor(editor.layout)
            trial.set_height(place, depth)
            if editor.cost + trial.cost + Overlap(trial.layout, target).splits_and_fuses() == total:
                editor.set_height(place, depth)


def _sorted_children(
    editor: Editor, loop: range, depth: int, groups: Mapping[int, int], rank: Mapping[int, int]
) -> list[range]:
    """The children of a loop in the target's order, those of one group kept together."""
    first: dict[int, int] = {}
    for leaf in sorted(editor.order[loop.start : loop.stop], key=rank.__getitem__):
        first.setdefault(groups[leaf], rank[leaf])

    def key(child: range) -> tuple[int, int]:
        leaf = min(editor.order[child.start : child.stop], key=rank.__getitem__)
        return first[groups[leaf]], rank[leaf]

    return sorted(stretches(editor.heights, loop.start, loop.stop, depth + 1), key=key)


def _completed(start: Editor, target: TreeLayout, depths: Sequence[int]) -> Editor:
    """The better of two constructions that always reach the target."""
    best, origin = start.copy(), start.layout
    if origin.order == target.order:
        for place, height in enumerate(target.heights):
            best.set_height(place, height)
        return best
    loops = [target.loops(d) for d in range(max(origin.heights + target.heights) + 2)]
    _arrange(best, range(len(target.order)), 0, loops, target.ranks())
    if sum(isinstance(edit, Shuffle) for edit in best.edits[len(start.edits) :]) > 1:
        for single in with_one_reorder(start, target):
            edits = single.edits[len(start.edits) :]
            if single.cost < best.cost and is_possible(origin, edits, depths):
                best = single
    return best


def _arrange(
    editor: Editor, loop: range, depth: int, loops: list[dict[int, int]], rank: Mapping[int, int]
) -> None:
    """Give the inside of one loop the target's shape, with its leaves in the order of `rank`."""
    theirs = loops[depth + 1]
    children = stretches(editor.heights, loop.start, loop.stop, depth + 1)
    own = {editor.order[place]: k for k, child in enumerate(children) for place in child}
    linked = components(list(own), own, theirs)

    def runs() -> list[tuple[int, list[int]]]:
        groups = groupby(loop, key=lambda place: linked[editor.order[place]])
        return [(label, list(places)) for label, places in groups]

    def rebuild(places: list[int], will_reorder: bool) -> None:
        leaves = [editor.order[place] for place in places]
        order = rank
        if will_reorder:
            # The Reorder to come can sort the target's loops, so they need only be told apart.
            seen = {label: k for k, label in enumerate(dict.fromkeys(map(theirs.get, leaves)))}
            leaves.sort(key=lambda leaf: (seen[theirs[leaf]], rank[leaf]))
            order = {leaf: k for k, leaf in enumerate(leaves)}
        for place in places[:-1]:
            editor.set_height(place, max(depth + 1, editor.heights[place]))
        _arrange(editor, range(places[0], places[-1] + 1), depth + 1, loops, order)
        for place in places[:-1]:
            if theirs[editor.order[place]] != theirs[editor.order[place + 1]]:
                editor.set_height(place, depth)

    labels = [label for label, _ in runs()]
    scattered = {label for label, group in groupby(sorted(labels)) if len(list(group)) > 1}
    wanted = [label for label, _ in groupby(map(linked.get, sorted(own, key=rank.__getitem__)))]
    for label, places in runs():
        if label not in scattered and len(places) > 1:
            rebuild(places, will_reorder=labels != wanted or bool(scattered))
    if scattered:
        groups = {k: linked[k] if linked[k] in scattered else -1 - theirs[k] for k in own}
        editor.permute(depth, _sorted_children(editor, loop, depth, groups, rank))
        gathered = [places for label, places in runs() if label in scattered]
        for places in gathered:
            rebuild(places, will_reorder=False)
    editor.permute(depth, _sorted_children(editor, loop, depth, theirs, rank))
