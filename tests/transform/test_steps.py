import pickle
import random
import re

import pytest
from hypothesis import given

import recover
from recover import Script
from recover.support.errors import InputError, StepError
from tests.strategies import ALL_KINDS, random_schedule, random_script, scripted

NEST = """
parameters: N
A(i): [0 i 0]
B(i, j): [0 i 1 j 0]
C(i, j): [0 i 1 j 1]
D(i): [1 i 0]
"""


def after(script):
    schedule = Script.parse(script).apply(recover.read(NEST))
    return {s.name: " ".join(row.text(s.iterators) for row in s.vector) for s in schedule}


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("Reorder([0], [1, 0])", {"A": "0 i 1", "B": "0 i 0 j 0", "C": "0 i 0 j 1"}),
        ("Split([0, 1, 1])", {"C": "0 i 2 j 0"}),
        ("Split([0, 1, 1], 0)", {"C": "1 i 0 j 0", "D": "2 i 0"}),
        ("Fuse([0])", {"D": "0 i 2"}),
        ("Embed([A, 3])", {"A": "0 i 0 0 0", "D": "1 i 0 0 0"}),
        ("Reverse([B], 3)", {"B": "0 i 1 -j 0"}),
        ("Grain([D], 1, 6); Densify([D], 1, 2)", {"D": "1 3*i 0"}),
        ("Shift([D], 1, -1, [2])", {"D": "1 i+2*N-1 0"}),
        ("Interchange([C], 1, 3)", {"C": "0 j 1 i 1"}),
        ("Skew([C], 3, 1, 2)", {"C": "0 i 1 2*i+j 1"}),
        ("Reshape([C], 1, 1, -1)", {"C": "0 i-j 1 j 1"}),
        ("Stripmine([1], 8)", {"D": "1 floor(i/8) 0 i 0"}),
        (
            "Tile([0, 1], [4])",
            {"B": "0 i 1 floor(j/4) 0 j 0", "C": "0 i 1 floor(j/4) 0 j 1"},
        ),
    ],
)
def test_effects(script, changed):
    assert after(script) == after("") | changed


def test_reorder_moves_child_k_to_place_k():
    schedule = Script.parse("Reorder([], [2, 0, 1])").apply(recover.read("A: [0]; B: [1]; C: [2]"))
    assert [s.name for s in schedule.beneath(())] == ["B", "C", "A"]


def test_pieces_stand_side_by_side():
    cut = after('IndexSetSplit([B], "j <= 14")')
    assert (cut["B.0"], cut["B.1"], cut["C"]) == ("0 i 1 j 0", "0 i 1 j 1", "0 i 1 j 2")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("Reorder([0], [0, 1, 2])", "[0] has 2 children, not 3"),
        ("Reorder([0, 0], [0])", "[0, 0] is A, not a loop"),
        ("Split([0, 5])", "there is nothing at [0, 5]"),
        ("Fuse([1])", "nothing follows the loop [1]"),
        ("Fuse([0, 0])", "[0, 0] is A, not a loop"),
        ("Fuse([])", "[] is the whole program"),
        ("Embed([E])", "there is no statement E"),
        ("Embed([A, 0])", "A is listed twice"),
        ("Unembed([D])", "the innermost row of D is i, not 0"),
        ("Embed([A]); Fuse([0, 0]); Unembed([A])", "A is not alone"),
        ("Reverse([A], 3)", "A has no dimension 3"),
        ("Densify([A], 1, 2)", "2 does not divide i in A"),
        ("Shift([A], 1, 0, [0, 1])", "2 weights for the parameters [N]"),
        ("Reshape([B], 3, 1, -1)", "B would no longer be one-to-one"),
        ("Reshape([A], 1, 1, 1)", "A has no iterator 1"),
        ("Tile([0], [4, 4])", "A is in only 1 of the 2 loops"),
        ("Untile([0], 1)", "A has too few loops"),
        ("Stripmine([1], 4); Shift([D], 3, 1); Untile([1], 1)", "is not the tile loop of"),
        ('IndexSetSplit([A], "j < 3")', "j is neither an iterator of A nor a parameter"),
        ("Grain([A], 1, 4294967296); " * 3, "larger than the limit"),
        ("Embed([A]); " * 64, "deeper than the limit"),
        ("Collapse([A])", "A is not in two pieces"),
        ('IndexSetSplit([A], "i < 3"); Reverse([A.0], 1); Collapse([A])', "unequal rows"),
        ('IndexSetSplit([D], "i < 3"); Split([1, 1]); Collapse([D])', "does not directly follow"),
    ],
)
def test_a_step_that_does_not_apply_is_named_with_the_reason(script, cause):
    last = len(Script.parse(script))
    with pytest.raises(StepError, match=rf"<script>:1:\d+: step {last}, .*{re.escape(cause)}"):
        after(script)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("Fuze([0])", "did you mean Fuse?"),
        ("Fuse([0]", "expected ',' or ')'"),
        ("Fuse([0]) Fuse([0])", "expected ';' or a new line"),
        ("Fuse(0)", "must be a list of integers"),
        ("Fuse([0], 1)", "Fuse takes (beta), not 2 arguments"),
        ("Reorder([], [0, 0])", "is not a permutation"),
        ("Split([0, 0])", "is first in its loop"),
        ("Split([0, 1], 1)", "the level of this Split is between 0 and 0"),
        ("Grain([A], 1, 1)", "at least 2"),
        ("Reverse([A], 2)", "loops are dimensions 1, 3, 5"),
        ("Skew([A], 1, 1, 1)", "cannot be skewed by itself"),
        ("Tile([0], [1])", "at least 2"),
        ("Embed([])", "must be a list of statements"),
        ('IndexSetSplit([A], "i*i < 3")', "not affine"),
    ],
)
def test_a_bad_step_is_refused_where_it_stands(script, cause):
    with pytest.raises(InputError, match=rf"<script>:2:\d+: .*{re.escape(cause)}"):
        Script.parse(f"# a comment\n{script}")


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_every_step_followed_by_its_inverse_is_the_identity(kind):
    rng, tried = random.Random(kind), 0
    while tried < 15:
        source = random_schedule(rng)
        # Steps that undo need something to undo.
        makers = ("Embed", "Grain", "Tile", "Stripmine", "IndexSetSplit")
        before = random_script(rng, source, 2, makers).apply(source)
        for step in random_script(rng, before, 1, (kind,)):
            assert step.inverse(before).apply(step.apply(before)) == before
            assert step.describe(before)
            tried += 1


@given(scripted())
def test_a_script_followed_by_its_inverse_is_the_identity(case):
    source, script = case
    assert script.inverse(source).apply(script.apply(source)) == source


def test_the_inverse_of_a_fuse_needs_the_source():
    with pytest.raises(StepError, match="pass the source"):
        Script.parse("Fuse([0])").inverse()


@given(scripted())
def test_scripts_and_schedules_are_values(case):
    source, script = case
    assert Script.parse(str(script)) == script
    for value in (script, script.apply(source)):
        copy = pickle.loads(pickle.dumps(value))
        assert copy == value
        assert hash(copy) == hash(value)


def test_errors_survive_pickling():
    with pytest.raises(InputError) as caught:
        Script.parse("Fuze([0])")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Script([1]),
        lambda: Script("Fuse([0])"),
        lambda: Script(None),
        lambda: Script([], "NM"),
        lambda: Script.parse(1),
        lambda: Script() + 1,
        lambda: Script().apply(NEST),
        lambda: Script().inverse(NEST),
        lambda: recover.Fuse([0]).apply(NEST),
        lambda: recover.Split([0, 1]).apply(NEST),
        lambda: recover.Reorder([], [1, 0]).apply(NEST),
        lambda: recover.Embed(["A"]).apply(NEST),
        lambda: recover.Collapse(["A"]).apply(NEST),
        lambda: recover.schedule(NEST, "feautrier"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(misuse):
    with pytest.raises(InputError, match="must be of type"):
        misuse()
