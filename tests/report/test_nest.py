"""The printed nests are run as programs, and must visit the instances in the schedule's order."""

import re
from fractions import Fraction
from itertools import product
from math import floor

import pytest

from recover import Script
from recover.api.inputs import load_kernel
from recover.report.nest import nest_lines, nest_text

SOURCE = """
S0(i): [0 i 0] : 0 <= i < N
S1(i, j): [1 i 0 j 0] : 0 <= i < M and 0 <= j <= i
S2(i, j): [1 i 0 j 1] : 1 <= i < M and 0 <= j < N and (i + j) mod 2 = 0
S3(): [2] : N >= 5
"""
SCRIPTS = [
    "",
    "Fuse([0]); Shift([S1], 1, 2, [1])",
    "Embed([S0]); Interchange([S2], 1, 3); Fuse([0]); Fuse([0, 0])",
    "Skew([S1, S2], 3, 1, 2); Tile([1], [2, 3]); Skew([S1, S2], 1, 3, 1)",
    "Grain([S1], 1, 3); Reverse([S2], 3); Stripmine([1, 0], 4)",
    "Skew([S1, S2], 1, 3, 1); Skew([S1, S2], 3, 1, -2); Tile([1], [3, 3]); Tile([1], [2, 2])",
    'IndexSetSplit([S1], "2*j <= i"); Reverse([S1.1], 3); Split([1, 0, 1])',
    "Embed([S0, S3]); Reshape([S0], 3, 0, 2)",
]


def value(text, variables):
    text = text.replace(" mod ", " % ")
    code = re.sub(r"(?<![<>])=", "==", re.sub(r"/(\d+)", r"/Fraction(\1)", text))
    return eval(code, {"Fraction": Fraction, "floor": floor}, variables)


def visits(lines, variables):
    for k, line in enumerate(lines):
        if line.depth != lines[0].depth:
            continue
        if not line.is_loop:
            name, arguments, guard = re.fullmatch(
                r"(\S+?)\((.*?)\)(?: if (.*))?", line.text
            ).groups()
            if value(guard or "True", variables):
                yield name, tuple(value(f"[{arguments}]", variables))
            continue
        name, ends = re.fullmatch(r"for (\w+) (?:in|=) (.*)", line.text).groups()
        low, high = (value(ends.split("..")[at], variables) for at in (0, -1))
        body = [other for other in lines[k + 1 :] if other.path[: len(line.path)] == line.path]
        assert name not in variables
        for step in range(low, high + 1):
            yield from visits(body, variables | {name: step})


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("sizes", [{"N": 4, "M": 7}, {"N": 6, "M": 3}, {"N": 0, "M": 2}])
def test_a_nest_runs_the_schedule(script, sizes):
    schedule = Script.parse(script).apply(load_kernel(SOURCE).schedule)
    dated = sorted(
        ([row.evaluate(point, sizes) for row in s.vector], s.name, point)
        for s in schedule
        for point in product(range(-1, 9), repeat=len(s.iterators))
        if s.instances.contains(point, sizes)
    )
    assert list(visits(list(nest_lines(schedule)), sizes)) == [item[1:] for item in dated]


def test_tiles_have_the_bounds_that_a_person_would_write():
    source = load_kernel("S(i, j): [0 i 0 j 0] : 0 <= i < N and 0 <= j < M").schedule
    assert nest_text(Script.parse("Tile([0], [8, 4])").apply(source)).splitlines() == [
        "for c0 in 0..floor((N-1)/8)  # floor(i/8)",
        "  for c1 in 0..floor((M-1)/4)  # floor(j/4)",
        "    for i in 8*c0..min(N-1, 8*c0+7)",
        "      for j in 4*c1..min(M-1, 4*c1+3)",
        "        S(i, j)",
    ]


def test_a_loop_variable_hides_no_parameter():
    schedule = load_kernel("parameters: c0\nS(i): [0 i+c0 0]").schedule
    assert nest_text(schedule) == "for c0_  # i+c0\n  S(c0_-c0)"


def test_rows_without_an_inverse_are_shown_as_equations():
    schedule = load_kernel("S(i, j): [10*i+j] : 0 <= j < 10").schedule
    assert nest_text(schedule, domains=False).endswith("S(i, j) where 10*i+j = c0")


@pytest.mark.parametrize(
    ("domain", "guard"),
    [
        ("0 <= i < N and i mod 3 = 0", "i mod 3 = 0"),
        ("0 <= i < N and (i + N) mod 2 = 0", "(i+N) mod 2 = 0"),
        ("0 <= i < 0", "false"),
    ],
)
def test_guards_read_as_a_person_would_write_them(domain, guard):
    assert nest_text(load_kernel(f"S(i): [0 i 0] : {domain}").schedule).endswith(f"S(i) if {guard}")
