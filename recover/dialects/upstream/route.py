"""The stock ops that take a payload to the target, from the outermost loop in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from recover.dialects.upstream.axes import Axis, Stride
from recover.dialects.upstream.bands import PayloadBand
from recover.poly.marks import Mark
from recover.support.phrases import listing


@dataclass(frozen=True, slots=True)
class Permute:
    """`structured.interchange`: dimension k of the generic becomes its former `order[k]`."""

    band: PayloadBand
    order: tuple[int, ...]
    comment: str


@dataclass(frozen=True, slots=True)
class Walk:
    """`structured.tile_using_for`: a loop around the generic for each size that is not 0.

    `level` is that of the first of these loops in the target. A loop with `marks` is made alone.
    """

    band: PayloadBand
    sizes: tuple[int, ...]
    level: int
    comment: str
    marks: tuple[Mark, ...] = ()


@dataclass(frozen=True, slots=True)
class Join:
    """One loop out of each of some adjacent generics, then `loop.fuse_sibling` on these loops."""

    walks: tuple[Walk, ...]
    comment: str


@dataclass(frozen=True, slots=True)
class Arrange:
    """Some adjacent generics in a new order: each in a loop of one trip, and those loops fused."""

    bands: tuple[PayloadBand, ...]
    comment: str


@dataclass(frozen=True, slots=True)
class Dissolve:
    """`structured.convert_to_loops`, which lets other ops at the generics within."""

    band: PayloadBand
    comment: str


StockMove = Permute | Walk | Join | Arrange | Dissolve


@dataclass(slots=True)
class _Progress:
    """A generic's dimensions as they are now, and the loops that it has yet to become."""

    band: PayloadBand
    axes: list[Axis]
    strides: list[Stride]


def find_route(bands: Sequence[PayloadBand]) -> list[StockMove]:
    return list(_siblings(_started(bands), 0))


def _started(bands: Sequence[PayloadBand]) -> list[_Progress]:
    return [_Progress(band, list(band.axes), list(band.strides)) for band in bands]


def _siblings(units: list[_Progress], level: int) -> Iterator[StockMove]:
    """Make the body of one target loop, at a level, out of adjacent generics."""
    yield from _sorting(units)
    for _, group in groupby(units, lambda unit: unit.band.place[level]):
        first, *others = group
        yield from _fused([first, *others], level) if others else _alone(first, level)


def _sorting(units: list[_Progress]) -> Iterator[StockMove]:
    before = list(units)
    units.sort(key=lambda unit: unit.band.place)
    if displaced := [k for k, unit in enumerate(units) if unit is not before[k]]:
        bands = tuple(unit.band for unit in units[displaced[0] : displaced[-1] + 1])
        yield Arrange(bands, f"reorder: run {', then '.join(band.tag for band in bands)}")


def _fused(units: list[_Progress], level: int) -> Iterator[StockMove]:
    step = units[0].strides[0].step
    loops = listing(f"{u.band.axis_name(u.strides[0].axis)} of {u.band.tag}" for u in units)
    walks = tuple(_walk(unit, 1, level) for unit in units)
    yield Join(walks, f"fuse loops {loops}" if step == 1 else f"tile {loops} by {step}, and fuse")
    body = []
    for unit in units:
        if unit.strides or not unit.band.inner:
            body.append(unit)
        else:
            yield _dissolve(unit.band)
            yield from _sorting(inner := _started(unit.band.inner))
            body += inner
    yield from _siblings(body, level + 1)


def _alone(unit: _Progress, level: int) -> Iterator[StockMove]:
    """Tile loops and marked ones are pulled out of a generic; those within them can stay in it."""
    end = level + len(unit.strides)
    while any(stride.step > 1 or stride.marks for stride in unit.strides):
        yield _walk(unit, _walkable(unit), end - len(unit.strides))
    points = [unit.axes.index(stride.axis) for stride in unit.strides]
    if points != sorted(points):
        moved = dict(zip(sorted(points), points, strict=True))
        names = ", ".join(unit.band.axis_name(stride.axis) for stride in unit.strides)
        order = tuple(moved.get(k, k) for k in range(len(unit.axes)))
        yield Permute(unit.band, order, f"interchange the loops of {unit.band.tag} to {names}")
    if inner := list(_siblings(_started(unit.band.inner), end)):
        yield _dissolve(unit.band)
        yield from inner


def _walkable(unit: _Progress) -> int:
    """How many of the next loops one op can make: it takes dimensions from left to right."""
    last = max(k for k, stride in enumerate(unit.strides) if stride.step > 1 or stride.marks)
    places = [unit.axes.index(stride.axis) for stride in unit.strides[: last + 1]]
    is_marked = [bool(stride.marks) for stride in unit.strides]
    stops = (k for k in range(1, last + 1) if places[k] <= places[k - 1] or any(is_marked[: k + 1]))
    return next(stops, len(places))


def _walk(unit: _Progress, count: int, level: int) -> Walk:
    steps = {stride.axis: stride.step for stride in unit.strides[:count]}
    marks = unit.strides[0].marks
    del unit.strides[:count]
    loops = f"{listing(map(unit.band.axis_name, steps))} of {unit.band.tag}"
    comment = f"tile {loops} by {'x'.join(map(str, steps.values()))}"
    comment += "".join(f", {mark}" for mark in marks)
    return Walk(unit.band, tuple(steps.get(axis, 0) for axis in unit.axes), level, comment, marks)


def _dissolve(band: PayloadBand) -> Dissolve:
    return Dissolve(band, f"turn {band.tag} into loops, to get at {band.names}")
