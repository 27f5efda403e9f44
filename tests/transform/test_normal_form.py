import pytest
from hypothesis import given

import recover
from recover.poly.normal_form import normal_form
from tests.strategies import execution_order, scripted


def vectors(text):
    return [str(statement).split(": ")[1] for statement in recover.read(text)]


def test_the_published_example():
    assert vectors("""
        S0: [5 i 0 j 1 k 0]
        S1: [5 i 0 j 2 k 0]
        S2: [5 -i 0 j 2 k 0]
        S3: [5 i 0 j 0 k 0]
        S4: [5 i 0 0 0 k 0]
    """) == [
        "[0 i 0 j 1 k 0]",
        "[0 i 0 j 2 k 0]",
        "[0 -i 0 j 2 k 1]",
        "[0 i 0 j 0 k 0]",
        "[0 i 0 0 0 k 1]",
    ]


@pytest.mark.parametrize(
    ("flat", "normal"),
    [
        ("S(i): [N, i]", ["[0 i 0]"]),
        ("S0(): [N]\nS1(): [M]", ["[0 N 0]", "[0 M 1]"]),
        ("S0: [i]\nS1: [i]", ["[0 i 0]", "[0 i 1]"]),
        ("S0: [7 i]\nS1: [-3]\nS2: [7 i -1]", ["[1 i 1]", "[0]", "[1 i 0]"]),
        ("S: [32*floor(i/32), i mod 32]", ["[0 floor(i/32) 0 i 0]"]),
        ("S: [32*floor(-i/32), -i mod 32]", ["[0 floor(-i/32) 0 -i 0]"]),
        ("S: [32*floor(2i/32), 2i mod 32]", ["[0 floor(i/16) 0 2*i 0]"]),
        (
            "S: [256*floor(i/256), 32*floor((i mod 256)/32), i mod 32]",
            ["[0 floor(i/256) 0 floor(i/32) 0 i 0]"],
        ),
        ("S: [2*floor(i/32), i]", ["[0 2*floor(i/32) 0 i 0]"]),
        ("S: [i mod 4, floor(i/4)]", ["[0 i-4*floor(i/4) 0 floor(i/4) 0]"]),
        (
            "S0: [floor(i/4), i mod 4]\nS1: [floor(i/4), i]",
            ["[0 floor(i/4) 0 i-4*floor(i/4) 0]", "[0 floor(i/4) 0 i 1]"],
        ),
    ],
)
def test_normal_forms(flat, normal):
    assert vectors(flat) == normal


@given(scripted())
def test_normalization_is_idempotent_and_keeps_the_order(case):
    source, script = case
    schedule = script.apply(source)
    normal = normal_form(schedule)
    assert normal_form(normal) == normal
    assert execution_order(normal, 5) == execution_order(schedule, 5)


@given(scripted())
def test_a_schedule_reads_back_from_its_text(case):
    source, script = case
    schedule = normal_form(script.apply(source))
    read = recover.read(str(schedule))
    assert execution_order(read, 5) == execution_order(schedule, 5)
    if not any(statement.cuts for statement in schedule):
        assert [s.vector for s in read] == [s.vector for s in schedule]
