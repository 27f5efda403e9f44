"""What MLIR does with a route: a model of the stock ops, whose result is proved like a script's.

It reads only what goes into the file, never the target, so the proof does not share the router's
mistakes. Every box starts at a multiple of its tile sizes, so a loop of step n is `floor(row/n)`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from recover.dialects.upstream.axes import Axis, Member
from recover.dialects.upstream.bands import PayloadBand
from recover.dialects.upstream.route import Arrange, Dissolve, Join, Permute, StockMove, Walk
from recover.poly.row import Row
from recover.poly.schedule import Path, Statement
from recover.support.errors import RecoverError


@dataclass(frozen=True, slots=True)
class _Range:
    """An axis, within the tiles of some loops around it, each given by depth and step."""

    axis: Axis
    tiles: tuple[tuple[int, int], ...] = ()

    @property
    def is_point(self) -> bool:
        return bool(self.tiles) and self.tiles[-1][1] == 1


@dataclass(slots=True, eq=False)
class _Loop:
    range: _Range
    step: int
    body: list[_Node]


@dataclass(slots=True, eq=False)
class _Generic:
    band: PayloadBand
    ranges: list[_Range]
    body: list[_Node] = field(default_factory=list)

    def as_loops(self) -> list[_Node]:
        nest = self.body
        for dimension in reversed(self.ranges):
            nest = nest if dimension.is_point else [_Loop(dimension, 1, nest)]
        return nest


_Node = _Loop | _Generic | Member


def replay(bands: Sequence[PayloadBand], moves: Sequence[StockMove] = ()) -> list[Statement]:
    """The statements as the payload has them after these moves."""
    function = _Function([_generic(band) for band in bands])
    for move in moves:
        function.apply(move)
    return list(_placed(function.body, (), ()))


def _generic(band: PayloadBand) -> _Generic:
    body: list[_Node] = [*map(_generic, band.inner)] or [*band.members]
    return _Generic(band, [_Range(axis) for axis in band.axes], body)


def _placed(body: list[_Node], loops: tuple[_Loop, ...], path: Path) -> Iterator[Statement]:
    for place, node in enumerate(_expanded(body)):
        if isinstance(node, _Loop):
            yield from _placed(node.body, (*loops, node), (*path, place))
        else:
            rows: list[Row] = [node.row(loop.range.axis).floor(loop.step) for loop in loops]
            yield node.target.placed(rows, (*path, place), lambda level: None)


def _expanded(body: list[_Node]) -> Iterator[_Loop | Member]:
    for node in body:
        yield from _expanded(node.as_loops()) if isinstance(node, _Generic) else [node]


def _require(condition: bool, move: StockMove) -> None:
    if not condition:
        raise RecoverError(f"MLIR could not {move.comment}; please report this as a bug")


@dataclass(slots=True)
class _Function:
    body: list[_Node]

    def apply(self, move: StockMove) -> None:
        match move:
            case Permute():
                generic, _, _ = self._find(move.band, move)
                generic.ranges = [generic.ranges[k] for k in move.order]
            case Walk():
                self._walk(move)
            case Join():
                self._join(move)
            case Arrange():
                found = [self._find(band, move) for band in move.bands]
                generics: list[_Node] = [generic for generic, _, _ in found]
                siblings = found[0][1]
                _require(all(body is siblings for _, body, _ in found), move)
                places = sorted(map(siblings.index, generics))
                _require(places[-1] - places[0] < len(places), move)
                siblings[places[0] : places[-1] + 1] = generics
            case Dissolve():
                generic, siblings, _ = self._find(move.band, move)
                place = siblings.index(generic)
                siblings[place : place + 1] = generic.as_loops()

    def _walk(self, move: Walk) -> tuple[_Node, list[_Node]]:
        """The outermost new loop, and its siblings."""
        generic, siblings, depth = self._find(move.band, move)
        loops = []
        for k, step in enumerate(move.sizes):
            if step:
                before = generic.ranges[k]
                _require(all(size % step == 0 for _, size in before.tiles), move)
                generic.ranges[k] = replace(before, tiles=(*before.tiles, (depth, step)))
                loops.append((before, step))
                depth += 1
        nest: _Node = generic
        for before, step in reversed(loops):
            nest = _Loop(before, step, [nest])
        siblings[siblings.index(generic)] = nest
        return nest, siblings

    def _join(self, move: Join) -> None:
        first, siblings = self._walk(move.walks[0])
        for walk in move.walks[1:]:
            second, _ = self._walk(walk)
            assert isinstance(first, _Loop) and isinstance(second, _Loop)
            place = siblings.index(first) + 1
            _require(siblings[place : place + 1] == [second], move)
            _require((first.range, first.step) == (second.range, second.step), move)
            first.body += second.body
            del siblings[place]

    def _find(self, band: PayloadBand, move: StockMove) -> tuple[_Generic, list[_Node], int]:
        """A generic that is in no other, with its siblings and the number of loops around it."""
        found = None
        pending = [(self.body, 0)]
        while pending and not found:
            body, depth = pending.pop()
            for node in body:
                if isinstance(node, _Loop):
                    pending.append((node.body, depth + 1))
                elif isinstance(node, _Generic) and node.band is band:
                    found = node, body, depth
        _require(found is not None, move)
        assert found
        return found
