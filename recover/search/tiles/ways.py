"""The ways in which one untiled statement may come by its tiled rows, for the lower bound.

Tiles, Embeds and Interchanges decide which row ends in which place, and are tried one by one.
The other row steps are left to `chains`, with one addition: a tile loop starts as the floor of a
value that its point loop has at some time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations, product
from math import gcd
from typing import NamedTuple

from recover.poly.row import Floor, Row
from recover.poly.schedule import Statement
from recover.search.alpha.chains import Chain, OpenRow, Pool, RowChains
from recover.search.alpha.matrices import MatrixTask, Vector
from recover.search.budget import Budget
from recover.search.spelling import columns_of, matrix_of

Swap = tuple[int, int]


class Allowance(NamedTuple):
    """The steps that touch a statement. `swap` says that its only row step is this Interchange."""

    tiles: int
    embeds: int
    row_steps: int
    swap: Swap | None = None


class _Placing(NamedTuple):
    """The rows in their order, by number: the source's, the embedded ones, then the tile loops.

    `points` has the number of the row that each tile loop is the floor of.
    """

    order: tuple[int, ...]
    points: tuple[int, ...] = ()

    def swapped(self, a: int, b: int) -> "_Placing":
        order = list(self.order)
        order[a], order[b] = order[b], order[a]
        return _Placing(tuple(order), self.points)

    def tiled(self, first: int, end: int) -> "_Placing":
        order, tiles = self.order, range(len(self.order), len(self.order) + end - first)
        return _Placing((*order[:first], *tiles, *order[first:]), self.points + order[first:end])


def new_directions(own: Statement, goal: Statement) -> int:
    """A number of row steps, Interchanges aside: a Tile only copies the direction of a row."""
    new = (r for r in goal.alpha if not any(r == p or _may_be_tile_of(r, p) for p in own.alpha))
    return len({_direction(row) for row in new} - {()})


def _may_be_tile_of(tile: Row, point: Row) -> bool:
    """By slopes, since Tiles of tile loops may spell one floor as several."""
    slopes, steeper = tile.slopes(), point.slopes()
    sizes = {steeper.get(atom, 0) / slope for atom, slope in slopes.items()}
    return slopes.keys() == steeper.keys() and len(sizes) == 1 and min(sizes) >= 2


def _direction(row: Row) -> tuple[tuple[int | str, Fraction], ...]:
    slopes = sorted(row.slopes().items(), key=lambda item: str(item[0]))
    return tuple((atom, slope / abs(slopes[0][1])) for atom, slope in slopes)


class Ways:
    """Scripts from one statement's rows, which have no floor, to those of its goal.

    Embeds may as well come first. Unembeds come last and are not counted.
    """

    def __init__(self, own: Statement, goal: Statement, parameters: Sequence[str], budget: Budget):
        columns = columns_of(own, goal, parameters)
        self._floors = [atom for atom in columns if isinstance(atom, Floor)]
        self._task = MatrixTask(
            matrix_of(own.alpha, columns),
            matrix_of(goal.alpha, columns),
            len(own.iterators),
            len(self._floors),
        )
        self._zero = (0,) * (len(columns) + 1)
        self._tiling = _Tiling(columns)
        self._budget = budget
        self._placings: dict[tuple[int, int, int, Swap | None], list[_Placing]] = {}
        self._answers: dict[Allowance, bool] = {}
        self.fewest_writes = new_directions(own, goal)

    def may_do(self, most: Allowance) -> bool:
        """False only if it is certain that the statement needs more. It looks at fewer first."""
        counts = product(*(range(count + 1) for count in most[:3]))
        ordered = sorted(counts, key=lambda own: (sum(own), own))
        return any(
            self._answer(Allowance(t, e, r, most.swap if r else None)) for t, e, r in ordered
        )

    def may_do_without_swap(self, tiles: int, embeds: int) -> bool:
        """Whether a single row step other than an Interchange may do."""
        counts = product(range(tiles + 1), range(embeds + 1))
        return any(self._may_write(self._placed(*own, 0, None), 1) for own in counts)

    def single_swaps(self, most: Allowance) -> Iterator[Swap]:
        """Every Interchange that the statement is ever deep enough for. A Tile may double it."""
        return combinations(range((len(self._task.source) + most.embeds) << most.tiles), 2)

    def _answer(self, steps: Allowance) -> bool:
        if steps not in self._answers:
            tiles, embeds, row_steps, swap = steps
            self._answers[steps] = any(
                self._may_write(self._placed(tiles, embeds, swaps, swap), row_steps - swaps)
                for swaps in range(bool(swap), row_steps - self.fewest_writes + 1)
            )
        return self._answers[steps]

    def _placed(self, tiles: int, embeds: int, swaps: int, only: Swap | None) -> list[_Placing]:
        key = tiles, embeds, swaps, only if swaps else None
        if key not in self._placings:
            found = (
                [] if tiles or swaps else [_Placing(tuple(range(len(self._task.source) + embeds)))]
            )
            for before in self._placed(tiles - 1, embeds, swaps, only) if tiles else ():
                found += self._afforded(before.tiled, combinations(range(len(before.order) + 1), 2))
            for before in self._placed(tiles, embeds, swaps - 1, only) if swaps else ():
                pairs = combinations(range(len(before.order)), 2)
                found += self._afforded(before.swapped, (p for p in pairs if only in (None, p)))
            self._placings[key] = list(dict.fromkeys(found))
        return self._placings[key]

    def _afforded(
        self, change: Callable[[int, int], _Placing], pairs: Iterable[Swap]
    ) -> list[_Placing]:
        placings = [change(*pair) for pair in pairs] if self._budget else []
        self._budget.spend(2 * len(placings))
        return placings

    def _may_write(self, placings: list[_Placing], steps: int) -> bool:
        source, target = self._task[:2]
        for order, points in placings:
            if len(order) < len(target) or not self._budget.spend(len(order)):
                continue
            goals = target + (self._zero,) * (len(order) - len(target))
            first_tile = len(order) - len(points)
            rows = tuple(
                goal if k >= first_tile else source[k] if k < len(source) else self._zero
                for k, goal in zip(order, goals, strict=True)
            )
            if sum(map(tuple.__ne__, rows, goals)) <= steps:
                places = {order.index(first_tile + k): order.index(p) for k, p in enumerate(points)}
                task = self._task._replace(target=goals)
                if _TiledChains(task, places, self._tiling, self._budget).may_do_in(rows, steps):
                    return True
        return not self._budget


class _Tiling:
    """What is known of `floor(row/n)` for an open row, given that its floors are in the target."""

    def __init__(self, columns: Sequence[int | str | Floor]) -> None:
        self._floors = [k for k, atom in enumerate(columns) if isinstance(atom, Floor)]
        self._least_size = min((a.divisor for a in columns if isinstance(a, Floor)), default=2)
        slopes = [Row.atom(atom).slopes() for atom in columns]
        self._slopes = [
            [(k, own[atom]) for k, own in enumerate(slopes) if atom in own]
            for atom in columns
            if not isinstance(atom, Floor)
        ]
        self._gives: dict[tuple[OpenRow, Vector], bool] = {}

    def floor_of(self, point: OpenRow) -> OpenRow:
        """The floors are open, and so is each entry from which the size may take a whole part."""
        *weights, constant = point
        if not any(x != 0 for x in point):
            return point
        # A row that no size divides gets one of the target's floors, and so one of their sizes.
        brings_floor = self._is_plain(point) and gcd(*(w for w in weights if w)) == 1
        size = self._least_size if brings_floor else 1
        small = [w is not None and 2 * abs(w) < size for w in weights]
        small.append(constant is not None and 0 <= constant < size)
        return tuple(
            0 if is_small and k not in self._floors else None for k, is_small in enumerate(small)
        )

    def may_give(self, point: OpenRow, tile: Vector) -> bool:
        if (point, tile) not in self._gives:
            self._gives[point, tile] = self._may_give(point, tile)
        return self._gives[point, tile]

    def _may_give(self, point: OpenRow, tile: Vector) -> bool:
        if any(x == 0 != y for x, y in zip(self.floor_of(point), tile, strict=True)):
            return False
        if self._is_plain(point) and sum(abs(tile[k]) for k in self._floors) > 1:
            return False
        slopes = [(self._slope(point, parts), self._slope(tile, parts)) for parts in self._slopes]
        known = [(x, y) for x, y in slopes if x is not None]
        size = next((x / y for x, y in known if y), Fraction(2))
        return size >= 2 and size.denominator == 1 and all(x == size * (y or 0) for x, y in known)

    def _is_plain(self, row: OpenRow) -> bool:
        return all(row[k] == 0 for k in self._floors)

    @staticmethod
    def _slope(row: OpenRow, parts: Sequence[tuple[int, Fraction]]) -> Fraction | None:
        if any(row[k] is None for k, _ in parts):
            return None
        return sum((slope * (row[k] or 0) for k, slope in parts), Fraction())


class _TiledChains(RowChains):
    """A tile loop is taken to be right from the start, which binds its point loop, or else it takes
    a step of its own. `points` has the place of each tile loop's point loop."""

    def __init__(
        self, task: MatrixTask, points: dict[int, int], tiling: _Tiling, budget: Budget
    ) -> None:
        super().__init__(task, budget)
        self._points, self._tiling = points, tiling

    def _is_done(self, chains: tuple[Chain, ...], pool: Pool) -> bool:
        return all(
            any(
                self._tiling.may_give(value, self._target[at]) for value in self._had(chains, point)
            )
            for at, point in self._points.items()
            if chains[at][0] == self._target[at]
        ) and super()._is_done(chains, pool)

    def _detours(
        self, chains: tuple[Chain, ...], pool: Pool, spare: int
    ) -> Iterator[tuple[int, Chain, int]]:
        for at, point in self._points.items() if spare else ():
            if chains[at] == (self._target[at],):
                starts = dict.fromkeys(map(self._tiling.floor_of, self._had(chains, point)))
                yield from ((at, (start,), 1) for start in starts)
        yield from super()._detours(chains, pool, spare)

    def _had(self, chains: tuple[Chain, ...], at: int) -> Chain:
        return (*chains[at], self._target[at])
