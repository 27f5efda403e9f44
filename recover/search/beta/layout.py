"""The β search's view of a loop tree: the statements in a line, and a height between neighbours.

The height is the number of loops that two neighbours share. A Fuse raises one height by 1, a Split
lowers one by 1, and a Reorder permutes the stretches between the lowest heights of a loop.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from recover.poly.schedule import Path, shared_loops


class TreeLayout(NamedTuple):
    """`heights[k]` lies between `order[k]` and `order[k + 1]`."""

    order: tuple[int, ...]
    heights: tuple[int, ...]

    @staticmethod
    def of(paths: Sequence[Path]) -> "TreeLayout":
        """The layout of statements 0, 1, … with these paths."""
        order = sorted(range(len(paths)), key=paths.__getitem__)
        heights = [shared_loops(paths[a], paths[b]) for a, b in pairwise(order)]
        return TreeLayout(tuple(order), tuple(heights))

    def paths(self, depths: Sequence[int]) -> list[Path]:
        """The inverse of `of`, given the number of loops around each statement."""
        paths: list[Path] = [()] * len(self.order)
        path: Path = (-1,)
        for leaf, height in zip(self.order, (0, *self.heights), strict=True):
            paths[leaf] = path = (*path[:height], path[height] + 1, *[0] * (depths[leaf] - height))
        return paths

    def ranks(self) -> dict[int, int]:
        return {leaf: rank for rank, leaf in enumerate(self.order)}

    def loops(self, depth: int) -> dict[int, int]:
        """A label for each leaf, the same for those that share `depth` loops."""
        labels, label = {}, -1
        for leaf, height in zip(self.order, (-1, *self.heights), strict=True):
            label += height < depth
            labels[leaf] = label
        return labels

    def restricted(self, leaves: Iterable[int]) -> "TreeLayout":
        """The layout that is left when all other leaves are deleted."""
        kept = set(leaves)
        places = [place for place, leaf in enumerate(self.order) if leaf in kept]
        heights = [min(self.heights[a:b]) for a, b in pairwise(places)]
        return TreeLayout(tuple(self.order[place] for place in places), tuple(heights))


def stretches(heights: Sequence[int], start: int, end: int, depth: int) -> list[range]:
    """The places `start` to `end`, cut wherever neighbours share fewer than `depth` loops."""
    cuts = [place for place in range(start + 1, end) if heights[place - 1] < depth]
    return [range(a, b) for a, b in pairwise([start, *cuts, end])]


def components(
    leaves: Sequence[int], own: Mapping[int, int], other: Mapping[int, int]
) -> dict[int, int]:
    """A label for each leaf, the same for those linked by a chain of loops from either side."""
    parent: dict[int, int] = {}

    def root(loop: int) -> int:
        while (above := parent.get(loop, loop)) != loop:
            parent[loop] = parent.get(above, above)
            loop = parent[loop]
        return loop

    met: dict[int, int] = {}
    for leaf in leaves:
        a, b = root(met.setdefault(other[leaf], own[leaf])), root(own[leaf])
        if a != b:
            parent[b] = a
    return {leaf: root(own[leaf]) for leaf in leaves}


class SetHeight(NamedTuple):
    """Fuse or split after the leaf at `place` until the height there is `height`."""

    place: int
    height: int


class Shuffle(NamedTuple):
    """Put adjacent children of a loop, given as stretches of places, into this order."""

    depth: int
    children: tuple[range, ...]


Edit = SetHeight | Shuffle


class Editor:
    """A layout under change, with the edits so far and the number of steps that they stand for."""

    def __init__(self, layout: TreeLayout) -> None:
        self.order, self.heights = list(layout.order), list(layout.heights)
        self.edits: list[Edit] = []
        self.cost = 0

    @property
    def layout(self) -> TreeLayout:
        return TreeLayout(tuple(self.order), tuple(self.heights))

    def copy(self) -> "Editor":
        twin = Editor(self.layout)
        twin.edits, twin.cost = list(self.edits), self.cost
        return twin

    def set_height(self, place: int, height: int) -> None:
        if height != self.heights[place]:
            self.cost += abs(height - self.heights[place])
            self.heights[place] = height
            self.edits.append(SetHeight(place, height))

    def permute(self, depth: int, children: Sequence[range]) -> None:
        if all(a.stop == b.start for a, b in pairwise(children)):
            return
        start, end = min(c.start for c in children), max(c.stop for c in children)
        heights = [h for c in children for h in (*self.heights[c.start : c.stop - 1], depth)]
        self.order[start:end] = [self.order[place] for child in children for place in child]
        self.heights[start : end - 1] = heights[:-1]
        self.cost += 1
        self.edits.append(Shuffle(depth, tuple(children)))

    def make(self, edit: Edit) -> None:
        if isinstance(edit, SetHeight):
            self.set_height(*edit)
        else:
            self.permute(*edit)


def undone(start: TreeLayout, edits: Sequence[Edit]) -> list[Edit]:
    """The edits that lead back to `start`."""
    editor = Editor(start)
    back: list[Edit] = []
    for edit in edits:
        if isinstance(edit, SetHeight):
            back.append(SetHeight(edit.place, editor.heights[edit.place]))
        else:
            place, landed = min(child.start for child in edit.children), {}
            for child in edit.children:
                landed[child.start] = range(place, place := place + len(child))
            back.append(Shuffle(edit.depth, tuple(landed[old] for old in sorted(landed))))
        editor.make(edit)
    return back[::-1]


def representatives(source: TreeLayout, target: TreeLayout) -> list[int]:
    """One leaf, the first, for each run of siblings that is the same on both sides."""
    before = [dict(zip(side.order, (-1, *side.heights), strict=True)) for side in (source, target)]
    after = [dict(zip(side.order, (*side.heights, -1), strict=True)) for side in (source, target)]
    follower = dict(pairwise(target.order))
    runs: list[tuple[int, int]] = []
    for leaf in source.order:
        runs.append((leaf, leaf))
        while len(runs) > 1:
            (first, last), (second, end) = runs[-2:]
            height = before[0][second]
            around = [side[first] for side in before] + [side[end] for side in after]
            if follower.get(last) != second or before[1][second] != height or max(around) > height:
                break
            runs[-2:] = [(first, end)]
    return [first for first, _ in runs]
