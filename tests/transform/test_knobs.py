import pickle

import pytest
from hypothesis import given, strategies as st

from recover import Script
from recover.api.inputs import load_script
from recover.support import limits
from recover.support.errors import InputError, LimitError, Text
from recover.transform.formula import RELATIONS, Compound, simplified, spell
from recover.transform.syntax.scripts import read_requirement

SCRIPT = """\
# parameters: N
knob ti = 32 in [16, 32, 64]
knob tj in 8..256 step 8
knob k = 1 in -2..2
require ti * tj <= 4096
require N % ti == 0 or ti < 32
Skew([S0], 3, 1, k)
Shift([S0], 1, k, [k])
Tile([0], [ti, 4, tj])
Stripmine([0], tj)"""


def read(text):
    return Script.read(Text("knobs.txt", text))


def condition(text):
    return read_requirement(Text("<require>", text)).formula


def test_text_round_trips():
    tunable = read(SCRIPT)
    assert str(tunable) == SCRIPT
    assert pickle.loads(pickle.dumps(tunable)) == tunable
    assert hash(tunable) == hash(read(SCRIPT.replace("\n", "\r\n")))


def test_binding_gives_a_plain_script():
    plain = "Skew([S0], 3, 1, -2); Shift([S0], 1, -2, [-2]); Tile([0], [16, 4, 24])"
    expected = Script.parse(f"# parameters: N\n{plain}; Stripmine([0], 24)")
    assert read(SCRIPT).bind({"ti": 16, "tj": 24, "k": -2}) == expected
    assert {type(size) for size in read(SCRIPT).script[2].sizes} == {int}


def test_a_plain_script_reads_as_ever():
    text = "Fuse([0]); Split([0, 0, 1], 0)\nShift([knob, require], 1, 2)  # knob"
    assert read(text).selected() == Script.parse(text)


def test_other_commands_take_the_selected_options():
    assert load_script("knob t = 8 in 2..9\nStripmine([0], t)") == Script.parse("Stripmine([0], 8)")
    with pytest.raises(InputError, match=r"1:1: the knob t has no value.*'knob t = 6 in 2\.\.9'"):
        load_script("knob t in 2..9\nStripmine([0], t)")
    with pytest.raises(InputError, match="2:9: the selected options break this constraint"):
        load_script("knob t = 8 in 2..9\nrequire t < 8\nStripmine([0], t)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("knob t", "1:7: expected options"),
        ("knob t = [4, 8]", "1:10: expected options, as in 'knob t = 32 in"),
        ("knob t in 9..2; Stripmine([0], t)", "t has no options"),
        ("knob t in 2..9 step 0", "the step of a range is at least 1"),
        ("knob t = 3 in [4, 8]", "3 is not among the options of t"),
        ("knob t in [4]; knob t in [8]", "1:16: the knob t is declared twice"),
        ("knob and in [4]", "'and' cannot be the name of a knob"),
        ("knob t in [4, 8]; Fuse([0])", "no step or constraint uses the knob t"),
        ("knob t = 4 in 1..8; Stripmine([0], t)", "1:1: t cannot be 1: every tile size"),
        ("knob t in [1, 3]; Reverse([S0], t)", "1:33: only a tile size or a coefficient"),
        ("knob t in [1]; Split([0, 0, 1], t)", "only a tile size or a coefficient"),
        ("knob t in [4]; Tile([0], [t, u])", "1:30: u is not a knob"),
        ("Stripmine([0], t); knob t in [4]", "1:16: t is not a knob"),
        ("knob t in [4]; Tile([0], [2 * t])", "1:29: expected"),
        ("require 1 + 2", "expected a condition, found 1 \\+ 2"),
        ("require (a < b) + 1 > 0", "expected a value, found a < b"),
        ("require a and b < 1", "expected a condition, found a"),
        ("require __import__('os').system('true') == 0", "cannot call a function"),
        ("require t ** 2 < 9", "1:12: expected a number, a name or"),
        ("require t < 1.5", "expected an integer"),
    ],
)
def test_bad_input_is_located(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        f"knob t in 2..{limits.KNOB_OPTIONS + 2}",
        f"knob t in 2..{2**64}",
        "\n".join(f"knob t{k} in [2]" for k in range(limits.KNOBS + 1)),
        "require " + "t + " * limits.CONSTRAINT_OPERATORS + "t > 0",
        "require " + "(" * 5000,
        "require " + "not " * 5000,
    ],
    ids=["options", "huge range", "knobs", "operators", "brackets", "negations"],
)
def test_limits(text):
    with pytest.raises(LimitError):
        read(text)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("a + b * 2 == 13", True),
        ("a - b - 1 = 3", True),
        ("a / b * b + a % b == a", True),
        ("-a / b == -3 && -a % b == 2 && a / -b == -2 && a % -b == 1", True),
        ("1 <= b < a <= 7", True),
        ("1 <= b < a < 7", False),
        ("not a < b and b < 0", False),
        ("!(a < b and b < 0)", True),
        ("b < 0 and a < 0 or a == 7", True),
        ("a % zero == 0", False),
        ("a / zero + 1 != 0", False),
        ("zero == 0 or a % zero == 0", True),
    ],
)
def test_meaning(text, truth):
    assert simplified(condition(text), {"a": 7, "b": 3, "zero": 0}) == truth


def joined(signs, operands):
    return st.builds(Compound, st.sampled_from(signs), st.tuples(operands, operands))


VALUES = st.recursive(
    st.integers(-3, 3) | st.sampled_from("ab"), lambda inner: joined("+-*/%", inner), max_leaves=5
)
CONDITIONS = st.recursive(
    joined(RELATIONS, VALUES),
    lambda inner: joined(["and", "or"], inner) | inner.map(lambda c: Compound("not", (c,))),
    max_leaves=4,
)


@given(CONDITIONS, st.integers(-2, 2), st.integers(-2, 2))
def test_spelling_round_trips_and_values_may_come_one_by_one(formula, a, b):
    assert condition(spell(formula)) == formula
    at_once = simplified(formula, {"a": a, "b": b})
    assert at_once in (0, 1)
    assert simplified(simplified(formula, {"b": b}), {"a": a}) == at_once
