"""The sizes at which two files are compared: tiny, unequal, and around their own constants."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from recover.analysis.sizes import Sizes
from recover.native.files.layout import Layout, Trial
from recover.native.trial_sizes import spread

_USUAL_TILE = 32
_TILES = 3
_CONSTANTS = range(8, 2**16 + 1)
"""Small sizes pass those below, and those above are hardly tiles."""
_ELEMENTS = 2**24
_WORK = 3 * 10**7
_WORK_IN_ALL = 6 * 10**7
_WORK_PAST_A_TILE = 3 * 10**8
_WORK_AT_FIXED_SIZES = 4 * 10**9


@dataclass(frozen=True, slots=True)
class Plan:
    trials: list[Trial]
    """The cheapest first."""
    notes: tuple[str, ...]


def plan(layout: Layout, constants: Iterable[int], also_at: Sequence[Sizes]) -> Plan:
    names, tiles, random = layout.names, _tiles(constants), Random(0)
    chosen: dict[tuple[int, ...], Trial] = {}

    def add(wanted: Sizes, work: int) -> bool:
        """Whether cost is no obstacle."""
        trial = layout.trial(wanted)
        if trial and (trial.work > work or trial.elements > _ELEMENTS):
            return False
        if trial:
            chosen.setdefault(tuple(trial.sizes.values()), trial)
        return True

    for wanted in (*also_at, *_small(names, random)):
        add(wanted, _WORK_PAST_A_TILE)
    largest, notes = max(tiles, default=_USUAL_TILE), []
    if not add(spread(names, largest + 5), _WORK):
        for name in names:
            if not add(spread(names, 5) | {name: largest + 5}, _WORK_PAST_A_TILE) and tiles:
                notes.append(f"{name} past {largest}, a constant in the code, is too much to run")
    spent = sum(trial.work for trial in chosen.values())
    rounds = zip(*(_around(t, names, random) for t in {*tiles, _USUAL_TILE}), strict=True)
    for wanted in (sizes for each in rounds for sizes in each):
        left = _WORK_IN_ALL + spent - sum(trial.work for trial in chosen.values())
        work = min(max(left, _WORK // 300), _WORK)
        if not add(wanted, work) and names:
            one = random.choice(names)
            add(_drawn(names, 3, 9, random) | {one: wanted[one]}, work)
    if not chosen:
        add(spread(names, 3), _WORK_AT_FIXED_SIZES)
    return Plan(sorted(chosen.values(), key=lambda trial: trial.cost), (*notes,))


def _tiles(constants: Iterable[int]) -> list[int]:
    """The largest constant and the most frequent. Of neighbours, as 31 and 32, the rounder."""
    counts = Counter(constant for constant in constants if constant in _CONSTANTS)
    kept = [
        c
        for c, _ in counts.most_common()
        if not any(n in counts and n & -n > c & -c for n in range(c - 3, c + 4))
    ]
    return [*kept[:_TILES], max(kept)] if kept else []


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
