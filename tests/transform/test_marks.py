import pytest
from hypothesis import given, strategies as st

import recover
from recover import Script
from recover.analysis.dependences import Dependences
from recover.transform.steps import PRIMITIVES
from tests.strategies import scripted

EVERY_KIND = tuple(primitive.__name__ for primitive in PRIMITIVES)
MARKS = ("Parallel", "Vectorize", "Unroll", "Pack")
MARKED = "A(i, j): [0 i@parallel 0 j@unroll(4) 0]\nB(i): [1 i 0]"


def after(script, source=MARKED):
    return str(Script.parse(script).apply(recover.read(source)))


@pytest.mark.parametrize(
    ("script", "vector"),
    [
        ("Vectorize([0, 0])", "[0 i@parallel 0 j@unroll(4)@vectorize 0]"),
        ("Unparallel([0]); Unroll([0, 0], 1)", "[0 i 0 j 0]"),
        ("Parallel([0]); Unroll([0, 0], 8)", "[0 i@parallel 0 j@unroll(8) 0]"),
        ("Interchange([A], 1, 3)", "[0 j@unroll(4) 0 i@parallel 0]"),
        ("Stripmine([0], 8)", "[0 floor(i/8) 0 i@parallel 0 j@unroll(4) 0]"),
        ("Pack([0], Y); Pack([0], X)", "[0 i@pack(X)@pack(Y)@parallel 0 j@unroll(4) 0]"),
        ("Pack([0], Y); Pack([0], X); Unpack([0], Y)", "[0 i@pack(X)@parallel 0 j@unroll(4) 0]"),
        ('Pack([0], "s.x"); Interchange([A], 1, 3)', '[0 j@unroll(4) 0 i@pack("s.x")@parallel 0]'),
        ("Fuse([0])", "[0 i 0 j@unroll(4) 0]"),
        ("Parallel([1]); Fuse([0])", "[0 i@parallel 0 j@unroll(4) 0]"),
    ],
)
def test_marks_stay_with_their_loops(script, vector):
    assert after(script).splitlines()[0] == f"A(i, j): {vector}"


def test_a_mark_that_a_step_costs_is_noted():
    assert recover.apply(MARKED, "Fuse([0])").notes == (
        "step 1, Fuse([0]), leaves a loop of A without its mark 'parallel'",
    )
    assert not recover.apply(MARKED, "Interchange([A], 1, 3); Unparallel([0, 0])").notes


@pytest.mark.parametrize(
    "script",
    ["Parallel([])", "Vectorize([1, 0])", "Unroll([0], 0)", "Pack([0], 3)", 'Pack([0], "")'],
)
def test_a_mark_needs_a_loop_and_a_factor(script):
    with pytest.raises(recover.RecoverError):
        after(script)


def test_inverses_without_a_schedule():
    inverse = Script.parse("Parallel([0]); Unvectorize([0]); Unroll([0], 4)").inverse()
    assert [*map(str, inverse)] == ["Unroll([0], 1)", "Vectorize([0])", "Unparallel([0])"]


@given(scripted(EVERY_KIND + MARKS * 2, most_steps=8))
def test_every_script_with_marks_has_an_inverse(case):
    source, script = case
    end = script.apply(source)
    assert script.inverse(source).apply(end) == source
    assert end.with_marks(end.marks) == end


@given(scripted(("Interchange", "Split", "Fuse", "Stripmine", *MARKS)), st.booleans())
def test_marks_are_recovered_last(case, exact):
    source, script = case
    target = script.apply(source)
    assert recover.read(str(target)).marks == target.marks
    found = recover.diff(source, target, exact=exact)
    is_mark = [step.kind in MARKS for step in found.script]
    assert is_mark == sorted(is_mark)
    assert found.lower_bound <= min(len(script), len(found.script))
    assert found.end == target or not exact
    assert not any(step.kind in MARKS for step in recover.diff(target, target).script)


def test_iterations_that_each_hold_one_statement_can_race(cc):
    text = "void f(int *A) { for (int i = 0; i < 2; i++) if (i) A[1] = A[0]; else A[0] = 1; }"
    kernel = recover.inspect(text).kernel
    target = recover.read("S1(i): [0 1@parallel 0] : i = 1\nS2(i): [0 0@parallel 1] : i = 0")
    [race] = Dependences(kernel).violations(target)
    assert (race.reason, race.loop, race.element) == ("race", (0,), "A[0]")


def test_legal_steps_end_with_the_marks(cc):
    source = "polybench_targets/jacobi-1d/jacobi-1d.c"
    target = recover.apply(source, "Fuse([0, 0]); Shift([S2], 3, 1); Unroll([0, 0], 2)").schedule
    found = recover.legal_steps(source, target)
    assert all(found.legal_after)
    assert str(found.script[-1]) == "Unroll([0, 0], 2)"
