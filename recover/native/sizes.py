"""The sizes at which source and target are compared: tiny, unequal, and past their constants."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from random import Random

from recover.analysis.sizes import Sizes
from recover.native.variables import Layout, Trial

MOST_ELEMENTS = 2**25
MOST_WORK = 3 * 10**8
UNTILED = 12
"""Stands in for the tile size where there is none."""
_USUAL_TILE = 32
_TILES = 3
_TILE_SIZES = range(8, 2**16 + 1)
"""Small sizes pass those below, and those above are hardly tiles."""
_THRESHOLDS = range(25, 2**36)
_MOST_THRESHOLDS = 12
_FEWEST_SMALL = 24
_WORK = 3 * 10**7
_WORK_AROUND_TILES = 6 * 10**7
_COST_PAST_THRESHOLDS = 3 * 10**8
_COST_IN_RESERVE = 2 * 10**9
_DRAWS_IN_RESERVE = 60
_WORK_AT_FIXED_SIZES = 4 * 10**9


def spread(names: Iterable[str], size: int) -> dict[str, int]:
    """Sizes that differ a little, so that taking one for another would show."""
    return {name: size + k % 5 for k, name in enumerate(names)}


def is_affordable(trial: Trial, work: int = MOST_WORK) -> bool:
    return trial.work <= work and trial.elements <= MOST_ELEMENTS


class Plan:
    """Trials for one layout. Each wanted size moves to the nearest that the source allows."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._names, self._random = layout, layout.names, Random(0)
        self._chosen: dict[tuple[int, ...], Trial] = {}
        self._costly: list[Trial] = []
        self._constants = [1, 2, 3, 4, _USUAL_TILE]
        self.notes: list[str] = []

    @property
    def trials(self) -> list[Trial]:
        """The cheapest first."""
        if not self._chosen:
            self.add(spread(self._names, 3), _WORK_AT_FIXED_SIZES)
        return sorted(self._chosen.values(), key=lambda trial: trial.cost)

    def add(self, wanted: Sizes, work: int = MOST_WORK) -> bool:
        """Whether cost is no obstacle."""
        trial = self._layout.trial(wanted)
        if trial and not is_affordable(trial, work):
            return False
        if trial:
            self.take(trial)
        return True

    def take(self, trial: Trial) -> None:
        self._chosen.setdefault(trial.key, trial)

    def add_few(self, tile: int) -> None:
        """A small size, whole tiles, and sizes that end within a second and a third tile."""
        names, unit = self._names, max(tile, UNTILED)
        for wanted in (spread(names, 5), dict.fromkeys(names, unit), spread(names, unit + 3)):
            self.add(wanted)
        if self._add_large(2 * unit + 5, MOST_WORK) and self._chosen:
            self.notes.append(f"sizes that cross several tiles of {unit} are too much to run")

    def add_many(self, constants: Iterable[int]) -> None:
        """Small sizes of every kind, and many around each constant that may be a tile size."""
        names, random, tiles = self._names, self._random, _tiles(constants)
        self._constants += tiles
        for wanted in _small(names, random):
            self.add(wanted)
        self._add_slack()
        largest = max(tiles, default=_USUAL_TILE)
        for name in self._add_large(largest + 5, _WORK) if names else ():
            if tiles:
                note = f"{name} past {largest}, a constant in the code, is too much to run"
                self.notes.append(note)
        spent = self._work
        rounds = zip(*(_around(t, names, random) for t in {*tiles, _USUAL_TILE}), strict=True)
        for wanted in (sizes for each in rounds for sizes in each):
            work = min(max(_WORK_AROUND_TILES + spent - self._work, _WORK // 300), _WORK)
            if not self.add(wanted, work) and names:
                one = random.choice(names)
                self.add(_drawn(names, 3, 9, random) | {one: wanted[one]}, work)

    def add_past(self, thresholds: Iterable[int], constants: Iterable[int]) -> None:
        """At and past each value that the code compares with, and past its other constants."""
        compared = sorted({c for c in thresholds if c in _THRESHOLDS}, reverse=True)
        others = sorted({c for c in constants if c in _THRESHOLDS} - {*compared, *self._constants})
        crossed = [*compared, *reversed(others)][:_MOST_THRESHOLDS] if self._names else []
        self._constants += crossed
        wanted = (sizes for c in crossed for sizes in _crossing(c, self._names, c in compared))
        found = {t.key: t for t in map(self._layout.trial, wanted) if t}
        spent = 0
        for trial in sorted(found.values(), key=lambda trial: trial.cost):
            spent += trial.cost
            if spent <= _COST_PAST_THRESHOLDS and is_affordable(trial):
                self.take(trial)
            else:
                self._costly.append(trial)
        reach = max((max(prod(t.key), t.elements, t.work) for t in self.trials), default=0)
        if self._names and (beyond := [c for c in compared if c >= reach]):
            note = f"the code compares with {beyond[-1]}, and sizes past that are too much to run"
            self.notes.append(note)

    def reserve(self) -> list[Trial]:
        """Further trials, for as long as some of the target has not run. The cheapest first."""
        random = self._random

        def near_a_constant() -> int:
            return random.choice(self._constants) * random.choice((1, 1, 2)) + random.randint(-1, 1)

        wanted = ({n: near_a_constant() for n in self._names} for _ in range(_DRAWS_IN_RESERVE))
        drawn = (t for t in map(self._layout.trial, wanted) if t and t.cost <= _WORK // 10)
        found = {t.key: t for t in (*drawn, *self._costly) if t.key not in self._chosen}
        kept, spent = [], 0
        for trial in sorted(found.values(), key=lambda trial: trial.cost):
            spent += trial.cost
            if spent <= _COST_IN_RESERVE and trial.elements <= MOST_ELEMENTS:
                kept.append(trial)
        return kept

    @property
    def _work(self) -> int:
        return sum(trial.work for trial in self._chosen.values())

    def _add_large(self, size: int, work: int) -> list[str]:
        """All sizes large if that can be run, or else one at a time. Gives those that cannot be."""
        if self.add(spread(self._names, size), work):
            return []
        return [name for name in self._names if not self.add(spread(self._names, 5) | {name: size})]

    def _add_slack(self) -> None:
        """Preconditions draw many wanted sizes to one point, at which `lda`, `ldb` and `n` agree.

        So each size in turn is raised from there, and then some at random until there are enough.
        """
        names, random = self._names, self._random
        tight = self._layout.trial(wanted := spread(names, 4))
        for name in names if tight and tight.sizes != wanted else ():
            assert tight
            self.add(tight.sizes | {name: tight.sizes[name] + 3}, _WORK)
        for _ in range(_FEWEST_SMALL if names and self._chosen else 0):
            if len(self._chosen) < _FEWEST_SMALL or (tight and tight.sizes != wanted):
                sizes = random.choice([*self._chosen.values()]).sizes
                self.add({n: sizes[n] + random.choice((0, 0, 1, 2, 5)) for n in names}, _WORK // 30)


def _tiles(constants: Iterable[int]) -> list[int]:
    """The largest constant and the most frequent. Of neighbours, as 31 and 32, the rounder."""
    counts = Counter(constant for constant in constants if constant in _TILE_SIZES)
    kept = [
        c
        for c, _ in counts.most_common()
        if not any(n in counts and n & -n > c & -c for n in range(c - 3, c + 4))
    ]
    return [*kept[:_TILES], max(kept)] if kept else []


def _crossing(value: int, names: Sequence[str], is_compared: bool) -> Iterator[dict[str, int]]:
    """What is compared may be one size, a product of several, or a number of bytes."""
    for size in (value, value + value // 8 + 3) if is_compared else (value + 3,):
        yield from (spread(names, 3) | {name: size} for name in names)
    for factors in (1, 2, 3, 4) if is_compared else ():
        yield spread(names, int(value ** (1 / factors)) + 2)
        if value > MOST_ELEMENTS // 4:
            yield spread(names, int((value / 4) ** (1 / factors)) + 2)


def _small(names: Sequence[str], random: Random) -> Iterator[dict[str, int]]:
    yield from (dict.fromkeys(names, size) for size in (1, 2, 3, 4, 5, 6, 7, 8, 16))
    for name in names:
        yield from (spread(names, 4) | {name: size} for size in (0, 1, 2))
    for low, high, count in ((1, 4, 4), (2, 9, 6), (9, 24, 6)):
        yield from (_drawn(names, low, high, random) for _ in range(count))


def _around(tile: int, names: Sequence[str], random: Random) -> Iterator[dict[str, int]]:
    """Those that are likeliest to show something come first, since the later may be left out."""
    yield _drawn(names, 2 * tile + 3, 2 * tile + 12, random)
    yield from (dict.fromkeys(names, tile + over) for over in (1, 0, 2, 3, -1, 4))
    yield from (_drawn(names, tile + 1, tile + 9, random) for _ in range(4))
    yield from (dict.fromkeys(names, 2 * tile + over) for over in (0, 1, 2))
    for _ in range(3):
        yield _drawn(names, tile // 2, 2 * tile + 12, random)
        yield _drawn(names, 2 * tile + 1, 2 * tile + 12, random)
    yield _drawn(names, 3 * tile + 1, 4 * tile + 12, random)


def _drawn(names: Sequence[str], low: int, high: int, random: Random) -> dict[str, int]:
    return {name: random.randint(low, high) for name in names}
