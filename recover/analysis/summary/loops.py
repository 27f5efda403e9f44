"""What became of one statement's loops: their order, skews, shifts and tiles."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from recover.poly.linear import RowSpace, combination
from recover.poly.row import ZERO, Floor, Row
from recover.poly.schedule import Statement
from recover.transform.steps.tiles import tile_size

KINDS = ("loops", "order", "reversal", "scale", "skew", "tiles", "tile order")
"""Of phrases, in the order that they are told."""


class _Tile(NamedTuple):
    row: Row
    size: int


class Loops:
    """A statement's real loops, as `points` that step through instances, and `bands` of tiles."""

    def __init__(self, statement: Statement) -> None:
        self.iterators = statement.iterators
        rows = statement.real_loops()
        tiles = [row for row in rows if is_tile_loop(row)]
        fixed = RowSpace()
        points = (_without_floors(row) for row in rows if row not in tiles)
        self.points = [row for row in points if fixed.add(row)]
        self.has_tile_wavefront = any(len(row.floors()) > 1 for row in tiles)
        self.bands: list[list[_Tile]] = []
        for tile in dict.fromkeys(_tiles(tiles, self.points)):
            if not self.bands or tile.row in RowSpace(t.row for t in self.bands[-1]):
                self.bands.append([])
            self.bands[-1].append(tile)

    @property
    def sizes(self) -> str:
        return ", then ".join("×".join(str(tile.size) for tile in band) for band in self.bands)

    @property
    def is_diamond(self) -> bool:
        """Whether two sides of a tile lean against each other, as `2*t-i` and `2*t+i` do."""
        sides = (pair for band in self.bands for pair in combinations(band, 2))
        return any(_lean_apart(one.row, other.row) for one, other in sides)

    def names(self, rows: Sequence[Row]) -> str:
        return ",".join(row.text(self.iterators) for row in rows)


def is_tile_loop(row: Row) -> bool:
    return bool(row.floors()) and any(slope.denominator > 1 for slope in row.slopes().values())


def _without_floors(row: Row) -> Row:
    """Within a tile, `i-32*floor(i/32)` steps as `i` does."""
    return Row(tuple(term for term in row.terms if not isinstance(term[0], Floor)), row.constant)


def _tiles(rows: Sequence[Row], points: Sequence[Row]) -> Iterator[_Tile]:
    for row in rows:
        for part in [Row.atom(f) for f in row.floors()] if row.floors()[1:] else [row]:
            [floor] = part.floors()
            cut = (_Tile(point, size) for point in points if (size := tile_size([(part, point)])))
            yield next(cut, _Tile(floor.numerator, floor.divisor))


def _lean_apart(one: Row, other: Row) -> bool:
    weights = [{k: w for k, w in row.terms if isinstance(k, int)} for row in (one, other)]
    if weights[0].keys() != weights[1].keys():
        return False
    return len({weight * weights[1][k] > 0 for k, weight in weights[0].items()}) > 1


class Phrase(NamedTuple):
    kind: str
    text: str


class Motion:
    """A statement's loops before and after. Each new point loop is a sum of old ones."""

    def __init__(self, own: Statement, goal: Statement) -> None:
        self.name, self.before, self.after = goal.name, Loops(own), Loops(goal)
        old, new = self.before.points, self.after.points
        sums = [factors for row in new if (factors := combination(row, old)) is not None]
        self._is_known = len(sums) == len(old) == len(new)
        self._sums = sums if self._is_known else []
        self._leads = _leads(self._sums)

    @property
    def shifts(self) -> list[Row]:
        """For each new loop, what it adds to its sum."""
        old = self.before.points
        return [
            row - sum((point * factor for point, factor in zip(old, factors, strict=True)), ZERO)
            for row, factors in zip(self.after.points, self._sums, strict=False)
        ]

    @property
    def is_diagonal(self) -> bool:
        """Whether a loop advances along several old loops at once, none of which is around it."""
        return any(
            factors[inner] for k, factors in enumerate(self._sums) for inner in self._leads[k + 1 :]
        )

    def phrases(self, is_time_first: bool) -> Iterator[Phrase]:
        """`is_time_first` says that the old outermost loop counts time steps."""
        before, after = self.before, self.after
        if joined := self._coalesced():
            yield Phrase("loops", f"loops {before.names(joined)} coalesced")
        elif not self._is_known and before.points != after.points:
            yield Phrase(
                "loops", f"loops {before.names(before.points)} → {after.names(after.points)}"
            )
        if self._leads != sorted(self._leads):
            order = before.names([before.points[lead] for lead in self._leads])
            yield Phrase("order", f"loop order {before.names(before.points)} → {order}")
        for factors, lead in zip(self._sums, self._leads, strict=True):
            name = before.names([before.points[lead]])
            if factors[lead] < 0:
                yield Phrase("reversal", f"{name} reversed")
            if abs(factors[lead]) > 1 and sum(map(bool, factors)) == 1:
                yield Phrase("scale", f"{name} stretched by {abs(factors[lead])}")
        yield from self._skews(is_time_first)
        yield from self._tiling()

    def _coalesced(self) -> list[Row]:
        """The adjacent old loops that one new loop runs through, if no other has changed."""
        old, new = self.before.points, self.after.points
        for k, row in enumerate(new if len(new) < len(old) else ()):
            joined = old[k : k + len(old) - len(new) + 1]
            factors = combination(row, joined) or [0]
            is_in_turn = factors == sorted({*factors}, reverse=True) and factors[-1] == 1
            if is_in_turn and [*new[:k], *joined, *new[k + 1 :]] == old:
                return joined
        return []

    def _skews(self, is_time_first: bool) -> Iterator[Phrase]:
        skewed = [k for k, factors in enumerate(self._sums) if sum(map(bool, factors)) > 1]
        if not skewed:
            return
        rows = [self.after.points[k] for k in skewed]
        if all(len(row.terms) == 1 for row in rows):
            yield Phrase("skew", f"unskewed to {self.after.names(rows)}")
        elif is_time_first and not self.is_diagonal and any(self._sums[k][0] for k in skewed):
            yield Phrase("skew", "time-skewed")
        else:
            yield Phrase("skew", f"skewed to {self.after.names(rows)}")

    def _tiling(self) -> Iterator[Phrase]:
        before, after = self.before, self.after
        counts = [[len(band) for band in side.bands] for side in (before, after)]
        if before.bands and not after.bands:
            yield Phrase("tiles", "untiled")
        elif after.is_diamond and not before.is_diamond:
            yield Phrase("tiles", f"diamond-tiled {after.sizes}")
        elif before.is_diamond and not after.is_diamond:
            yield Phrase("tiles", f"tiled {after.sizes} in parallelograms")
        elif counts[0] == counts[1] and before.sizes != after.sizes:
            yield Phrase("tiles", f"tile size {_briefly(before)} → {_briefly(after)}")
        elif counts[0] == counts[1] and before.bands != after.bands:
            old, new = (
                side.names([t.row for band in side.bands for t in band]) for side in (before, after)
            )
            yield Phrase("tiles", f"tile loops {old} → {new}")
        elif counts == [[], [1]]:
            [[(row, size)]] = after.bands
            yield Phrase("tiles", f"{after.names([row])} strip-mined by {size}")
        elif counts[0] != counts[1]:
            yield Phrase("tiles", f"{'retiled' if before.bands else 'tiled'} {after.sizes}")
            tiled = [after.points.index(t.row) for t in after.bands[0] if t.row in after.points]
            if self._is_known and tiled != sorted(tiled):
                order = before.names([before.points[self._leads[k]] for k in tiled])
                yield Phrase("tile order", f"tile order {order}")


def _leads(sums: Sequence[Sequence[int]]) -> list[int]:
    """The old loop that each new one stands for. Those with the least choice go first."""
    leads: dict[int, int] = {}
    while len(leads) < len(sums):
        free = [old for old in range(len(sums)) if old not in leads.values()]
        choices = {
            k: [old for old in free if factors[old]] or free
            for k, factors in enumerate(sums)
            if k not in leads
        }
        pick = min(choices, key=lambda k: len(choices[k]))
        leads[pick] = choices[pick][0]
    return [leads[k] for k in range(len(sums))]


def _briefly(loops: Loops) -> str:
    sizes = {tile.size for band in loops.bands for tile in band}
    return str(*sizes) if len(sizes) == 1 else loops.sizes
