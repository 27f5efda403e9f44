import random
from collections import Counter

import pytest

from recover.native.statistics import Timing, _critical_rank_sum, compare, running_order


def noisy(chance, seconds, noise=0.1, rounds=11):
    return Timing(tuple(seconds * chance.lognormvariate(0, noise) for _ in range(rounds)))


def test_median_and_spread_ignore_an_outlier():
    timing = Timing((9.0, 10.0, 10.0, 11.0, 500.0))
    assert (timing.seconds, timing.quartiles, timing.spread) == (10, (10, 11), 0.05)


@pytest.mark.parametrize(
    ("rounds", "tabled"), [(5, 0), (8, 0), (9, 1), (11, 5), (20, 37), (50, 373), (60, 567)]
)
def test_critical_values_are_those_of_the_tables(rounds, tabled):
    assert _critical_rank_sum(rounds) == tabled


def test_noise_alone_is_rarely_a_difference():
    chance = random.Random(0)
    verdicts = Counter(compare(noisy(chance, 1), noisy(chance, 1)).verdict for _ in range(1000))
    assert verdicts["no difference"] >= 985


def test_a_real_difference_is_found_in_either_direction():
    chance = random.Random(0)
    slow, fast = noisy(chance, 1.5), noisy(chance, 1)
    assert (compare(slow, fast).verdict, compare(fast, slow).verdict) == ("faster", "slower")
    assert compare(slow, fast).low < 1.5 < compare(slow, fast).high


def test_a_load_that_slows_whole_rounds_cancels():
    load = [1, 3, 1, 2, 4, 1, 1, 3, 2]
    assert compare(Timing(tuple(1.1 * x for x in load)), Timing(tuple(load))).verdict == "faster"


def test_a_steady_but_tiny_difference_is_none():
    assert compare(Timing((1.02,) * 11), Timing((1.0,) * 11)).verdict == "no difference"


def test_every_program_gets_every_place():
    orders = [running_order("abcd", round_) for round_ in range(8)]
    for place in range(4):
        assert Counter(order[place] for order in orders) == dict.fromkeys("abcd", 2)
