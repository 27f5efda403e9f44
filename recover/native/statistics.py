"""Telling a difference in time from noise."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, combinations_with_replacement
from statistics import median, quantiles
from typing import Literal, TypeVar

CONFIDENCE = 0.99
SMALLEST_DIFFERENCE = 0.03
"""Where code and data happen to lie moves times by this much, however often they are taken."""
FEWEST_ROUNDS = 5
MOST_ROUNDS = 200

Key = TypeVar("Key")
Verdict = Literal["faster", "slower", "no difference"]


@dataclass(frozen=True, slots=True)
class Timing:
    """The seconds that one program took in each round."""

    samples: tuple[float, ...]

    @property
    def seconds(self) -> float:
        return median(self.samples)

    @property
    def fastest(self) -> float:
        """What to choose by when rounds are few: other work can slow a run, but not speed it up."""
        return min(self.samples)

    @property
    def quartiles(self) -> tuple[float, float]:
        if len(self.samples) < 2:
            return self.seconds, self.seconds
        low, _, high = quantiles(self.samples, method="inclusive")
        return low, high

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles, as a fraction of the median."""
        low, high = self.quartiles
        return (high - low) / 2 / self.seconds


@dataclass(frozen=True, slots=True)
class Change:
    """How many times faster one program is than another, and the interval that holds it."""

    speedup: float
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        if self.low > 1 and self.speedup > 1 + SMALLEST_DIFFERENCE:
            return "faster"
        if self.high < 1 and 1 / self.speedup > 1 + SMALLEST_DIFFERENCE:
            return "slower"
        return "no difference"


def compare(before: Timing, after: Timing) -> Change:
    """The ratio of the medians, with Wilcoxon's signed-rank interval for the rounds' ratios.

    Pairing by round cancels a load that comes and goes, and ranks keep one outlier from deciding.
    """
    gains = [math.log(a / b) for a, b in zip(before.samples, after.samples, strict=True)]
    averages = sorted((a + b) / 2 for a, b in combinations_with_replacement(gains, 2))
    cut = _critical_rank_sum(len(gains))
    low, high = math.exp(averages[cut]), math.exp(averages[-1 - cut])
    return Change(before.seconds / after.seconds, low, high)


def confidence(rounds: int) -> float:
    """That of an interval. With few rounds, even that all agree is too likely to be chance."""
    return min(CONFIDENCE, 1 - 2 * 0.5**rounds)


def is_beaten(timing: Timing, others: Iterable[Timing]) -> bool:
    """Whether any of the others is measurably faster. None is faster than the lowest median."""
    return any(compare(timing, other).verdict == "faster" for other in others)


@cache
def _critical_rank_sum(count: int) -> int:
    """The largest sum of ranks that is too low to be chance; 0 if even that could be chance."""
    ways = [1] + [0] * (count * (count + 1) // 4)
    for rank in range(1, count + 1):
        for total in range(len(ways) - 1, rank - 1, -1):
            ways[total] += ways[total - rank]
    return max(0, bisect_right(list(accumulate(ways)), (1 - CONFIDENCE) / 2 * 2**count) - 1)


def ratio(timing: Timing, reference: Timing) -> float:
    """How many times as long a program takes, by the median over the rounds."""
    return median(a / b for a, b in zip(timing.samples, reference.samples, strict=True))


def running_order(keys: Sequence[Key], round_: int) -> list[Key]:
    """The order of programs in one round.

    Every other round runs backwards, and each pair of rounds starts one program later, so that no
    program always has the same place or follows the same neighbour.
    """
    first = round_ // 2 % max(1, len(keys))
    order = [*keys[first:], *keys[:first]]
    return order[::-1] if round_ % 2 else order
