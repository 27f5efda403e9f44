"""Steps that put tile loops around a loop, or take them away."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.support.errors import StepError
from recover.support.phrases import listing
from recover.transform.steps import phrases
from recover.transform.steps.base import (
    Step,
    bounded,
    loop_members,
    need,
    need_depth,
    replaced,
    with_arguments,
    without_loops,
)


def tile_size(pairs: Sequence[tuple[Row, Row]]) -> int | None:
    """The n for which every (tile row, point row) pair is (`floor(r/n)`, `r`), if there is one."""
    # A row with a slope leaves one candidate, so ask those first.
    for tile, point in sorted(pairs, key=lambda pair: not pair[1].slopes()):
        for size in _possible_sizes(tile, point):
            if size > 1 and all(r.floor(size) == t for t, r in pairs):
                return size
        if point.slopes():
            break
    return None


def _possible_sizes(tile: Row, point: Row) -> Iterator[int]:
    if slopes := point.slopes():
        variable, slope = next(iter(slopes.items()))
        if tile_slope := tile.slopes().get(variable):
            yield int(slope / tile_slope)
        return
    # Without a slope the row is bounded, as a constant or a `mod` is, and many sizes may fit.
    reach = abs(point.constant) + sum(abs(weight) for _, weight in point.terms)
    yield from range(2, min(reach, 64) + 3)
    yield reach + 1
    for divisor in (tile.constant, tile.constant + 1):
        if divisor:
            yield from (point.constant // divisor, point.constant // divisor + 1)


@with_arguments
class Tile(Step):
    """The loop at `beta` and the next rows inward get a tile loop each, around them all.

    for i: for j: A   →   for i/8: for j/4: for i: for j: A        Tile([0], [8, 4])
    """

    beta: Sequence[int]
    sizes: Sequence[int]

    def _check_arguments(self) -> None:
        need(self.sizes and min(self.sizes) >= 2, "every tile size is at least 2")

    def apply(self, schedule: Schedule) -> Schedule:
        level, count = len(self.beta) - 1, len(self.sizes)
        tiled = []
        for s in loop_members(schedule, self.beta):
            points = s.alpha[level:]
            need(len(points) >= count, f"{s.name} is in only {len(points)} of the {count} loops")
            need_depth(s.depth + count)
            tiles = [
                bounded(row.floor(size)) for row, size in zip(points, self.sizes, strict=False)
            ]
            beta = (*self.beta, *[0] * count, *s.beta[level + 1 :])
            rows = (*s.alpha[:level], *tiles, *points)
            tiled.append(s.placed(rows, beta, lambda k: k + count if k >= level else k))
        return replaced(schedule, tiled)

    def inverse(self, before: Schedule | None = None) -> Untile:
        return Untile(self.beta, len(self.sizes))

    def describe(self, before: Schedule) -> str:
        members, level = loop_members(before, self.beta), len(self.beta) - 1
        if len(self.sizes) == 1:
            return f"cut {phrases.loop_of(members, level)} into strips of {self.sizes[0]}"
        loops = listing(
            phrases.loop_name(members, level + inward) for inward in range(len(self.sizes))
        )
        return f"tile loops {loops} of {phrases.names(members)} by {'×'.join(map(str, self.sizes))}"


@with_arguments
class Stripmine(Step):
    """A Tile of one loop.

    for i: A   →   for i/8: for i: A        Stripmine([0], 8)
    """

    beta: Sequence[int]
    size: int

    def _check_arguments(self) -> None:
        self.as_tile()

    def as_tile(self) -> Tile:
        return Tile(self.beta, (self.size,))

    def apply(self, schedule: Schedule) -> Schedule:
        return self.as_tile().apply(schedule)

    def inverse(self, before: Schedule | None = None) -> Untile:
        return Untile(self.beta, 1)

    def describe(self, before: Schedule) -> str:
        return self.as_tile().describe(before)


def tiling(beta: Sequence[int], sizes: Sequence[int]) -> Tile | Stripmine:
    """The usual name for a tiling with these sizes."""
    return Stripmine(beta, sizes[0]) if len(sizes) == 1 else Tile(beta, sizes)


@with_arguments
class Untile(Step):
    """The `count` perfectly nested tile loops from `beta` inward are removed.

    for i/8: for j/4: for i: for j: A   →   for i: for j: A        Untile([0], 2)
    """

    beta: Sequence[int]
    count: int

    def _check_arguments(self) -> None:
        need(self.count >= 1, "Untile removes at least 1 loop")

    def _sizes(self, schedule: Schedule) -> list[int]:
        members, level = loop_members(schedule, self.beta), len(self.beta) - 1
        for s in members:
            need(s.depth >= level + 2 * self.count, f"{s.name} has too few loops to be so tiled")
            need(
                not any(s.beta[level + 1 : level + 1 + self.count]),
                f"the tile loops are not perfectly nested around {s.name}",
            )
        sizes = []
        for at in range(level, level + self.count):
            size = tile_size([(s.alpha[at], s.alpha[at + self.count]) for s in members])
            if size is None:
                tile, point = (phrases.loop(members, k) for k in (at, at + self.count))
                raise StepError(f"{tile} is not the tile loop of {point}")
            sizes.append(size)
        return sizes

    def apply(self, schedule: Schedule) -> Schedule:
        self._sizes(schedule)
        members, level = loop_members(schedule, self.beta), len(self.beta) - 1
        return replaced(schedule, [without_loops(s, level, self.count) for s in members])

    def inverse(self, before: Schedule | None = None) -> Tile | Stripmine:
        return tiling(self.beta, self._sizes(self._needing(before)))

    def describe(self, before: Schedule) -> str:
        members, first = loop_members(before, self.beta), len(self.beta) - 1 + self.count
        loops = listing(phrases.loop_name(members, first + k) for k in range(self.count))
        sizes = "×".join(map(str, self._sizes(before)))
        noun = "loop" if self.count == 1 else "loops"
        return f"remove the tiles of {sizes} from {noun} {loops} of {phrases.names(members)}"
