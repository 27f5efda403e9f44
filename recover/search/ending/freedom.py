"""Schedules near a given one that have the same real loops, and may be nearer the source.

Whether one of them keeps the order depends on the domains, and is for the caller to find out.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule, Statement, shared_loops
from recover.search.beta.layout import Editor, TreeLayout, stretches


class Edit(NamedTuple):
    """A new layout and new rows, which can disturb the order of the `touched` leaves alone."""

    layout: TreeLayout
    rows: Mapping[int, tuple[Row, ...]]
    touched: Sequence[int]

    def made(self, schedule: Schedule) -> Schedule:
        alphas = [self.rows.get(leaf, s.alpha) for leaf, s in enumerate(schedule)]
        paths = self.layout.paths([len(alpha) for alpha in alphas])
        return schedule.with_statements(
            s if (s.alpha is alpha and s.beta == path) else s.placed(alpha, path)
            for s, alpha, path in zip(schedule, alphas, paths, strict=True)
        )


class Neighbourhood:
    """The changes to `end`, whose statements are in the same order as the source's."""

    def __init__(self, source: Schedule, end: Schedule) -> None:
        self._owns, self._ends = source.statements, end.statements
        self._layout = TreeLayout.of([s.beta for s in end])

    def _loops(self, depth: int, within: range | None = None) -> list[range]:
        within = within or range(len(self._ends))
        return stretches(self._layout.heights, within.start, within.stop, depth)

    def _leaves(self, places: range) -> tuple[int, ...]:
        return self._layout.order[places.start : places.stop]

    def _around(self, place: int, depth: int) -> range:
        heights, start, stop = self._layout.heights, place, place + 1
        while start and heights[start - 1] >= depth:
            start -= 1
        while stop <= len(heights) and heights[stop - 1] >= depth:
            stop += 1
        return range(start, stop)

    def hoists(self, leaf: int) -> Iterator[Edit]:
        """Take a statement, or a loop that it begins, out of the loops that it runs once in."""
        statement, place = self._ends[leaf], self._layout.order.index(leaf)
        real = statement.real_levels()
        for level in (level for level in range(statement.depth) if level not in real):
            loop = self._around(place, level + 1)
            parts = [self._around(place, depth) for depth in range(level + 1, statement.depth + 2)]
            for part in dict.fromkeys(part for part in parts if part.start == place):
                yield from self._hoisted(part, loop, level)

    def _hoisted(self, part: range, loop: range, level: int) -> Iterator[Edit]:
        heights, leaves = self._layout.heights, self._leaves(part)
        real = {level for leaf in leaves for level in self._ends[leaf].real_levels()}
        if level in real:
            return
        shared = min(heights[part.start : part.stop - 1], default=self._ends[leaves[0]].depth)
        idle = [k for k in range(level, shared) if k not in real]
        rows = {
            leaf: tuple(row for k, row in enumerate(self._ends[leaf].alpha) if k not in idle)
            for leaf in leaves
        }
        inner = [height - len(idle) for height in heights[part.start : part.stop - 1]]
        yield from self._taken_out(TreeLayout(leaves, tuple(inner)), rows, part, loop, level)

    def _taken_out(
        self,
        moved: TreeLayout,
        rows: Mapping[int, tuple[Row, ...]],
        part: range,
        loop: range,
        level: int,
    ) -> Iterator[Edit]:
        """A part of a loop goes after the rest, before it, or between its two halves."""
        order, heights = self._layout
        head, tail = range(loop.start, part.start), range(part.stop, loop.stop)
        rest = self._layout.restricted(self._leaves(head) + self._leaves(tail))
        sides = [self._layout.restricted(self._leaves(side)) for side in (head, tail)]
        for blocks in dict.fromkeys([(rest, moved), (moved, rest), (sides[0], moved, sides[1])]):
            new_order = [leaf for block in blocks for leaf in block.order]
            new_heights = [h for block in blocks if block.order for h in (*block.heights, level)]
            layout = TreeLayout(
                (*order[: loop.start], *new_order, *order[loop.stop :]),
                (*heights[: loop.start], *new_heights[:-1], *heights[loop.stop - 1 :]),
            )
            yield Edit(layout, rows, new_order)

    def separations(self) -> Iterator[Edit]:
        """Give a loop of its own to a child that the source does not have in that loop.

        A scheduler may fuse loops and shift them so far apart that they still run one by one.
        """
        for depth in sorted(set(self._layout.heights) - {0}):
            for loop in self._loops(depth):
                children = self._loops(depth + 1, loop)
                homes = [self._owns[self._layout.order[c.start]].beta[:depth] for c in children]
                for child, home in zip(children, homes, strict=True):
                    if children[1:] and homes.count(home) == 1:
                        moved = self._layout.restricted(self._leaves(child))
                        yield from self._taken_out(moved, {}, child, loop, depth - 1)

    def other_idle_rows(self, leaf: int) -> Iterator[Edit]:
        """Give run-once loops the source's rows, or keep the source's own run-once loops."""
        own, end = self._owns[leaf], self._ends[leaf]
        real, place = end.real_levels(), self._layout.order.index(leaf)
        for level, row in enumerate(end.alpha):
            wanted = own.alpha[level] if level < own.depth else ZERO
            if level not in real and wanted != row:
                rows = (*end.alpha[:level], wanted, *end.alpha[level + 1 :])
                yield from self._with_rows(leaf, rows, self._around(place, level + 1))
        if own.depth > end.depth:
            yield from self._with_rows(
                leaf, end.alpha + own.alpha[end.depth :], range(place, place + 1)
            )

    def _with_rows(self, leaf: int, rows: tuple[Row, ...], loop: range) -> Iterator[Edit]:
        end = self._ends[leaf]
        if end.placed(rows, end.beta).real_loops() == end.real_loops():
            yield Edit(self._layout, {leaf: rows}, self._leaves(loop))

    def other_trees(self) -> Iterator[Edit]:
        """Split, fuse or reorder as the source does."""
        order, heights = self._layout
        for place, (a, b) in enumerate(pairwise(order)):
            height = heights[place]
            wanted = shared_loops(self._owns[a].beta, self._owns[b].beta)
            wanted = min(wanted, self._ends[a].depth, self._ends[b].depth)
            way = 1 if wanted > height else -1
            for new in range(wanted, height, -way):
                depth = min(height, new) + 1
                touched = range(
                    self._around(place, depth).start, self._around(place + 1, depth).stop
                )
                layout = TreeLayout(order, (*heights[:place], new, *heights[place + 1 :]))
                yield Edit(layout, {}, self._leaves(touched))
        for depth in sorted(set(heights)):
            for loop in self._loops(depth):
                yield from self._reorderings(depth, self._loops(depth + 1, loop))

    def _reorderings(self, depth: int, children: list[range]) -> Iterator[Edit]:
        def rank(child: range) -> tuple[int, ...]:
            return min(self._owns[leaf].beta for leaf in self._leaves(child))

        swaps = [[b, a] for a, b in pairwise(children) if rank(a) > rank(b)]
        all_at_once = [sorted(children, key=rank)] if swaps and len(children) > 2 else []
        for arrangement in all_at_once + swaps:
            editor = Editor(self._layout)
            editor.permute(depth, arrangement)
            touched = [leaf for child in arrangement for leaf in self._leaves(child)]
            yield Edit(editor.layout, {}, touched)


def has_idle_loop(statement: Statement) -> bool:
    return len(statement.real_levels()) < statement.depth
