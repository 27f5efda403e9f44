import random

import pytest
from hypothesis import given, settings

import recover
from recover.analysis.order import same_order
from recover.poly.flat import FlatSchedule
from recover.support import limits
from recover.support.errors import StepError, UndecidedError
from tests.strategies import execution_order, random_script, scripted

# Large enough to pass the smallest tile size, every shift and every cut of the random scripts.
SIZES = (1, 2, 3, 6)


def proved_alike(one, other):
    return same_order(FlatSchedule.of(one), FlatSchedule.of(other))


def seen_alike(one, other):
    return all(execution_order(one, size) == execution_order(other, size) for size in SIZES)


def within(schedule, size):
    """The schedule with N at most `size`, so that enumeration sees all that isl does."""
    return recover.read("\n".join(f"{statement} and N <= {size}" for statement in schedule))


@settings(max_examples=120)
@given(scripted(most_steps=1, depth=2))
def test_the_proof_agrees_with_enumeration(case):
    source = within(case[0], 6)
    rng = random.Random(str(case[1]))
    one = random_script(rng, source, rng.randint(0, 2)).apply(source)
    other = random_script(rng, one, rng.randint(1, 2)).apply(one)
    alike = all(execution_order(one, n) == execution_order(other, n) for n in range(-8, 7))
    assert proved_alike(one, other) == alike


@given(scripted(depth=2))
def test_a_script_with_a_step_dropped_or_changed_fails_where_the_order_changes(case):
    source, script = case
    target, rng = script.apply(source), random.Random(str(script))
    for place, before in zip(range(len(script)), script.trace(source), strict=False):
        for stand_in in (recover.Script(), random_script(rng, before, 1)):
            try:
                end = (script[:place] + stand_in + script[place + 1 :]).apply(source)
            except StepError:
                continue
            assert seen_alike(end, target) or not proved_alike(end, target)


@pytest.mark.parametrize(
    ("source", "target", "alike"),
    [
        ("S: [t i]", "S: [t 2t+i]", True),
        ("S: [t i]", "S: [t+i i]", False),
        ("S: [i]", "S: [floor(i/4), i mod 4]", True),
        ("S: [i j]", "S: [floor(i/4), floor(j/4), i, j]", False),
        ("A: [i 0]; B: [i 1]", "A: [2i]; B: [2i+1]", True),
        ("A: [i 0]; B: [i 1]", "A: [2i+1]; B: [2i]", False),
        ("A(i): [i] : i < 0; B(i): [i] : i >= 0", "A: [0 i]; B: [1 i]", True),
        ("A(i): [i] : i <= 1; B(i): [i] : i >= 0", "A: [0 i]; B: [1 i]", False),
    ],
)
def test_same_order(source, target, alike):
    assert recover.diff(source, target).same_order is alike


def test_a_proof_past_its_budget_is_undecided(monkeypatch):
    source, target = recover.read("S: [i j]"), recover.read("S: [i/4 j/4 i j]")
    monkeypatch.setattr(limits, "ISL_OPERATIONS", 100)
    with pytest.raises(UndecidedError, match="cannot decide the order of S"):
        proved_alike(source, target)


def test_many_pieces_on_both_sides_are_compared_only_where_they_overlap():
    def blocks(dates):
        cells = (
            f"S[i] -> [{date}, i] : {3 * k} <= i < {3 * k + 3}" for k, date in enumerate(dates)
        )
        return FlatSchedule.of(recover.read(f"{{ {'; '.join(cells)} }}"))

    assert same_order(blocks(range(30)), blocks(range(0, 60, 2)))
    assert not same_order(blocks(range(30)), blocks([*range(28), 29, 28]))
