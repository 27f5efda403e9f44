import pytest

from recover.api.inputs import load_kernel
from recover.dialects.clay import writer as clay
from recover.support.errors import CheckFailedError
from recover.transform.script import Script
from tests.dialects.clay_check import clay_agrees
from tests.dialects.random_scripts import EVERY_KIND, random_script

SOURCE = load_kernel("""
    parameters: N, M
    A(): [0]
    B(i): [1 i 0]
    C(i, j): [1 i 1 j 0]
    D(i, j, k): [1 i 1 j 1 k 0]
    E(i, j): [2 i 0 j 0]
""").schedule


def calls(text):
    script = Script.parse(text)
    exported = clay.export(SOURCE, script)
    assert clay_agrees(SOURCE, script, exported)
    return " ".join(line for line in exported.splitlines() if not line.startswith("#"))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("Shift([E], 3, 2, [0, -1])", "shift([2,0], 2, [0,1], -2);"),
        ("Skew([C, D], 3, 1, 2)", "skew([1,1], 2, 1, -2);"),
        ("Reshape([B, C], 1, 0, 3)", "reshape([1,0], 1, 1, -3); reshape([1,1,0], 1, 1, -3);"),
        ("Split([1, 1, 1])", "split([1,1,0], 2);"),
        ("Reverse([C, D], 1)", "reverse([1,1,0], 1); reverse([1,1,1,0], 1);"),
        ("Interchange([E], 1, 3)", "interchange([2,0], 1, 2, 0);"),
        ("Skew([E], 3, 1, 0)", ""),
        (
            'IndexSetSplit([E], "j <= N - 2")',
            "iss([2,0], {0|0,-1|1,0|-2}); reorder([2,0], [1,0]);",
        ),
        (
            "Grain([E], 1, 6); Densify([E], 1, 2)",
            "grain([2], 1, 6); densify([2,0,0], 1); grain([2,0,0], 1, 3);",
        ),
        ("Embed([B]); Densify([B], 3, 2)", "embed([1,0]);"),
        (
            "Tile([2], [8, 4])",
            "stripmine([2], 1, 8); interchange([2,0,0], 2, 3, 0); stripmine([2,0], 2, 4);"
            " interchange([2,0,0,0], 3, 4, 0);",
        ),
    ],
)
def test_calls(script, expected):
    assert calls(script) == expected


def test_a_statement_without_iterators_is_skewed_by_a_shift():
    written = calls("Embed([A]); Embed([A]); Shift([A], 1, 1, [1]); Skew([A], 3, 1, 2)")
    assert written.endswith("shift([0,0], 2, [-2,0], -2);")


def test_densify_is_not_trusted_once_one_loop_is_defined_by_another():
    written = calls("Reshape([E], 3, 1, 1); Skew([E], 3, 1, 2); Densify([E], 3, 2)")
    assert "densify" not in written


def test_untile_undoes_a_tile_of_loops_that_are_not_perfectly_nested():
    assert calls("Embed([B]); Tile([1], [4, 2]); Untile([1], 2)").count("linearize") == 2


def test_a_loop_that_a_tile_has_used_is_not_unembedded():
    assert "unembed" in calls("Embed([B]); Unembed([B])")
    assert "unembed" not in calls("Embed([B]); Tile([1], [4, 2]); Unembed([B])")


def test_a_loop_deeper_than_any_of_the_source_gets_a_name_before_it_is_strip_mined():
    written = calls("Embed([D]); Stripmine([1, 1, 1, 0], 8)")
    assert written.index("linearize") < written.index("stripmine([1,1,1,0], 4, 8);")


def test_random_scripts_give_the_same_dates_in_clay():
    seen = set()
    for seed in range(150):
        script = random_script(SOURCE, seed, 8)
        try:
            text = clay.export(SOURCE, script)
        except CheckFailedError:
            continue
        assert clay_agrees(SOURCE, script, text), f"{script}\n{text}"
        seen.update(step.kind for step in script)
    assert seen == set(EVERY_KIND)


def test_the_check_notices_a_wrong_sign():
    script = Script.parse("Shift([E], 1, 1)")
    assert not clay_agrees(SOURCE, script, "shift([2], 1, [], 1);")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('IndexSetSplit([E], "i <= 3 and j <= 4")', "step 1, .* only by one affine inequality"),
        ('IndexSetSplit([A], "N <= 3")', "A, which has no iterator"),
        ("Stripmine([2], 4); Grain([E], 1, 2)", "step 2, Grain.* cannot scale a tile loop"),
        ("Stripmine([2], 4); Skew([E], 5, 1, 1); Untile([2], 1)", "step 3, .* by a tile loop"),
        ("Stripmine([2], 4); Grain([E], 5, 2); Untile([2], 1)", "step 3, .* as strip-mining made"),
        ("Shift([E], 1, 4294967296)", "32 bits"),
        ("Stripmine([2], 2); " * 10, "step 10, .* Clay would crash"),
        ("# parameters: K\nShift([E], 1, 0, [0, 0, 1])", "K is not a parameter of the source"),
    ],
)
def test_refusals(script, cause):
    with pytest.raises(CheckFailedError, match=cause):
        clay.export(SOURCE, Script.parse(script))
