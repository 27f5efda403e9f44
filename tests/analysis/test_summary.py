"""The lines above a script, and the differences between two targets."""

import json
from functools import cache
from pathlib import Path

import pytest

import recover
from recover.analysis.summary.contrast import differences
from recover.analysis.summary.nests import summary
from recover.api.inputs import DEFAULTS, load_kernel, load_pairs

TARGETS = Path(__file__).parent.parent.parent / "polybench_targets"
TILED = "S(i, j): [floor(i/32), floor(j/32), i, j]"
TWO = "A: [0 i]; B: [1 i]"


@pytest.mark.parametrize(
    ("source", "script", "lines"),
    [
        ("S: [i j k]", "", ["S: unchanged"]),
        ("S: [i j k]", "Interchange([S], 3, 5)", ["S: loop order i,j,k → i,k,j"]),
        ("S: [i j k]", "Tile([0], [32, 32, 32])", ["S: tiled 32×32×32"]),
        ("S: [i j]", "Stripmine([0, 0], 8)", ["S: j strip-mined by 8"]),
        ("S: [i j]", "Reverse([S], 3)", ["S: j reversed"]),
        ("S: [t i]", "Skew([S], 3, 1, 2)", ["S: time-skewed"]),
        ("S: [i j]", "Skew([S], 3, 1, 2)", ["S: skewed to 2*i+j"]),
        ("S: [i j]", "Skew([S], 1, 3, 1)", ["S: skewed to i+j; wavefront"]),
        ("S: [i j]", "Parallel([0])", ["S: marked parallel in i"]),
        (TILED, "Untile([0], 2); Tile([0], [64, 64])", ["S: tile size 32 → 64"]),
        (TILED, "Untile([0], 2)", ["S: untiled"]),
        (TILED, "Skew([S], 1, 3, 1)", ["S: wavefront"]),
        (TWO, "Fuse([0])", ["A and B: fused"]),
        (TWO, "Shift([B], 1, 1); Fuse([0])", ["A and B: fused with a shift of 1 for B"]),
        (TWO, "Reorder([], [1, 0])", ["B: moved before A", "A: unchanged"]),
        (
            "A: [i 0]; B: [i 1]",
            "Split([0, 1])",
            ["A: distributed from B", "B: distributed from A"],
        ),
        (
            "S: [i j]",
            "Stripmine([0], 4); Interchange([S], 3, 5); Unroll([0, 0, 0], 4)",
            ["S: i unrolled and jammed by 4"],
        ),
    ],
)
def test_each_nest_gets_a_line(source, script, lines):
    start = recover.read(source)
    result = recover.diff(start, recover.Script.parse(script).apply(start), exact=True)
    assert [str(nest) for nest in result.summary] == lines


def test_diamond_and_wavefront_are_said_of_just_the_targets_that_have_one():
    source_of = cache(load_kernel)
    for target in sorted(TARGETS.glob("*/pluto-*.txt")):
        [pair] = load_pairs(
            source_of(target.with_name(f"{target.parent.name}.c")), target, DEFAULTS
        )
        said = " ".join(map(str, summary(pair.kernel, pair.target)))
        assert ("diamond" in said) == (target.stem == "pluto-diamond"), target
        if target.stem in ("pluto-tiled", "pluto-wavefront", "pluto-diamond"):
            sums_tiles = any(row.floors()[1:] for s in pair.target for row in s.alpha)
            assert ("wavefront" in said) == sums_tiles, target


def test_the_command_opens_with_the_summary_and_has_it_in_json(run):
    words = "diff", "schedules/matmul.c", "schedules/matmul.pluto.log"
    text, result = run(*words).out, json.loads(run(*words, "--format", "json").out)
    assert text.index("tiled 32×32×32") < text.index("Split(")
    assert [nest["statements"] for nest in result["summary"]] == [["S1"], ["S2"]]
    assert "tiled 32×32×32" in result["summary"][1]["changes"]


def test_every_difference_of_two_targets_is_listed():
    one = recover.read("A(i, j): [0 i 0 j]; B(i, j): [1 i 0 j]; C(i): [2 i]; D(i): [3 i]")
    other = recover.read("A(i, j): [0 j 0 i]; B(i, j): [1 i 0 -j]; C(i): [2 i 0]; D(i): [2 i 1]")
    assert list(differences(one, other)) == [
        "A runs in (i, j) against (j, i)",
        "B runs in (i, j) against (i, -j)",
        "nested as {C} {D} against {C D}",
    ]
    assert not list(differences(one, one))
