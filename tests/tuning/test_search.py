from itertools import islice
from math import log2
from statistics import mean

import pytest

from recover.support.errors import Text, ToolError
from recover.transform.knobs import Knob
from recover.transform.syntax.scripts import read_requirement
from recover.tuning import search
from recover.tuning.space import Space

METHODS = ["grid", "random", "tpe", "genetic"]


def space_of(powers, constraint):
    knobs = [Knob(name, [2**k for k in range(powers)]) for name in "abc"]
    return Space(knobs, [read_requirement(Text("", constraint))], {})


def bowl(point):
    """Lowest at (32, 4, 128). Some points fail."""
    gaps = [log2(value / best) ** 2 for value, best in zip(point, (32, 4, 128), strict=True)]
    return None if point[0] == 2 else 1 + sum(gaps)


def searched(method, space, budget, seed=0, known=()):
    if method in ("tpe", "genetic"):
        pytest.importorskip("optuna")
    costs = {point: bowl(point) for point in known}
    for point in islice(search.proposals(method, space, costs, seed), budget):
        assert point in space
        assert point not in costs
        costs[point] = bowl(point)
    return costs


@pytest.mark.parametrize("method", METHODS)
def test_each_valid_point_comes_once_also_after_a_resume(method, capfd):
    space = space_of(3, "a * b <= 4")
    first = searched(method, space, 7)
    assert list(first) == list(searched(method, space, 7))
    assert sorted(searched(method, space, 1000, known=first)) == sorted(space)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("method", ["tpe", "genetic"])
def test_adaptive_search_moves_towards_the_best(method):
    space = space_of(10, "a * b <= 4096")

    def late_cost(method):
        costs = [list(searched(method, space, 60, seed).values())[30:] for seed in range(2)]
        return mean(cost for own in costs for cost in own if cost)

    assert late_cost(method) < 0.7 * late_cost("random")


def test_without_optuna(monkeypatch):
    monkeypatch.setattr(search, "find_spec", lambda name: None)
    assert [search.resolved("auto", count, 50) for count in (50, 51)] == ["grid", "random"]
    with pytest.raises(ToolError, match=r"needs Optuna: pip install 'schedule-recover\[tune\]'"):
        search.resolved("genetic", 51, 50)
