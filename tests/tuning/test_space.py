from collections import Counter
from itertools import islice, product
from math import prod

import pytest
from hypothesis import given, strategies as st

from recover.support import limits
from recover.support.errors import InputError, LimitError, Text
from recover.transform.knobs import Knob
from recover.transform.syntax.scripts import read_requirement
from recover.tuning.space import Space

# Each constraint beside an independent statement of it.
CONSTRAINTS = {
    "a * b <= 12": lambda a, b, c, d: a * b <= 12,
    "N % c == 0": lambda a, b, c, d: 12 % c == 0,
    "b % d == 0": lambda a, b, c, d: b % d == 0,
    "a < b < c": lambda a, b, c, d: a < b < c,
    "a == 1 or c + d > 7": lambda a, b, c, d: a == 1 or c + d > 7,
    "a + b + c + d != 10": lambda a, b, c, d: a + b + c + d != 10,
    "N > 12": lambda a, b, c, d: False,
}


def space_of(options, constraints=(), **sizes):
    knobs = [Knob(name, values) for name, values in options.items()]
    return Space(knobs, [read_requirement(Text("<require>", c)) for c in constraints], sizes)


@given(
    st.lists(st.sets(st.integers(1, 7), min_size=1).map(sorted), min_size=4, max_size=4),
    st.lists(st.sampled_from(list(CONSTRAINTS)), max_size=3),
)
def test_agrees_with_trying_everything(options, constraints):
    space = space_of(dict(zip("abcd", options, strict=True)), constraints, N=12)
    raw = list(product(*options))
    valid = [p for p in raw if all(CONSTRAINTS[c](*p) for c in constraints)]
    assert (space.raw_count, space.count) == (len(raw), len(valid))
    assert sorted(space) == sorted(space.shuffled(1)) == valid
    assert [p for p in raw if p in space] == valid
    assert list(space.viable().values()) == [sorted({p[k] for p in valid}) for k in range(4)]
    assert [space.near(p) for p in valid] == valid
    assert not valid or {space.near(p) for p in raw} == set(valid)


def test_sampling_is_uniform_over_combinations_and_not_over_knobs():
    space = space_of({"a": range(1, 7), "b": range(1, 7)}, ["a * b <= 6"])
    drawn = Counter(next(space.shuffled(seed)) for seed in range(2800))
    assert len(drawn) == space.count == 14
    chi_squared = sum((count - 200) ** 2 / 200 for count in drawn.values())
    assert chi_squared < 34.5  # The 99.9th percentile for 13 degrees of freedom.


def test_thirteen_knobs_in_a_chain_of_divisors():
    options = {f"t{k}": [2, 4, 8, 16, 24] for k in range(13)}
    space = space_of(options, ["N % t0 == 0", *(f"t{k} % t{k + 1} == 0" for k in range(12))], N=96)
    ending = Counter(options["t0"])
    for _ in range(12):
        ending = {b: sum(n for a, n in ending.items() if a % b == 0) for b in ending}
    assert (space.raw_count, space.count) == (5**13, sum(ending.values()))
    assert all(point in space for point in islice(space.shuffled(0), 200))


def test_one_product_over_all_knobs_is_not_enumerated():
    options = {f"t{k}": [1, 2, 4, 8] for k in range(24)}
    space = space_of(options, [" * ".join(options) + " <= 4"])
    assert space.count == 1 + 24 + 24 + 24 * 23 // 2


def test_more_combinations_than_a_machine_word_holds():
    space = space_of({f"t{k}": range(100) for k in range(limits.KNOBS)})
    assert space.count == prod([100] * limits.KNOBS)
    assert next(space.shuffled(0)) in space


def test_counting_has_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "COUNTING_STEPS", 500)
    with pytest.raises(LimitError, match="counting the combinations"):
        space_of(dict.fromkeys("abc", range(1, 30)), ["(a * 31 + b) % c == a"])


def test_names_are_checked():
    with pytest.raises(InputError, match="M is neither a knob nor a size; there are t, N"):
        space_of({"t": [2]}, ["M % t == 0"], N=4)
    with pytest.raises(InputError, match="N is a parameter of the kernel"):
        space_of({"N": [2]}, N=4)
