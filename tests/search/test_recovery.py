import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings, strategies as st

import recover
from recover.poly.injectivity import has_full_rank
from recover.poly.normal_form import normal_form
from recover.poly.row import Row
from recover.search.alpha.scaffold import scaffolded_rows
from tests.strategies import execution_order, random_schedule, random_script, scripted


def steps(source, target, **options):
    return "; ".join(map(str, recover.diff(source, target, **options).script))


def vectors(schedule):
    return {statement.name: statement.vector for statement in schedule}


@pytest.mark.parametrize(("name", "length"), [("seidel-2d", 3), ("bicg", 5)])
def test_the_published_examples(name, length, request):
    folder = request.config.rootpath / "schedules"
    result = recover.diff(folder / f"{name}.source.txt", folder / f"{name}.target.txt")
    assert (len(result.script), result.lower_bound, result.verified) == (length, length, True)
    assert result.script.apply(result.source) == result.target
    assert result.script.inverse().apply(result.target) == result.source


@pytest.mark.parametrize(
    ("source", "target", "script"),
    [
        ("S: [i j]", "S: [i j]", ""),
        ("S: [i j]", "S: [i -j]", "Reverse([S], 3)"),
        ("S: [i j]", "S: [3i j]", "Grain([S], 1, 3)"),
        ("S: [t i]", "S: [t 2t+i]", "Skew([S], 3, 1, 2)"),
        ("S: [i]", "S: [i+N-1]", "Shift([S], 1, -1, [1])"),
        (
            "A: [i]; B: [i]; C: [i]",
            "A: [i+1]; B: [i+2]; C: [i+3]",
            "Shift([A, C], 1, 1); Shift([B, C], 1, 2)",
        ),
        ("S: [i j k]", "S: [i/32 j/8 k/4 i j k]", "Tile([0], [32, 8, 4])"),
        ("S: [i j]", "S: [i j/8 j]", "Stripmine([0, 0], 8)"),
        ("S: [i/8 j/8 i j]", "S: [i j]", "Untile([0], 2)"),
        ("S: [i/8 j/8 i j]", "S: [i/16 j/4 i j]", "Untile([0], 2); Tile([0], [16, 4])"),
        ("S: [i j]", "S: [i/64 j/64 i/8 j/8 i j]", "Tile([0], [64, 64]); Tile([0, 0, 0], [8, 8])"),
        ("S: [i/8 j/8 i j]", "S: [i/64 j/64 i/8 j/8 i j]", "Tile([0], [8, 8])"),
        ("S: [i j]", "S: [i/8+j/8 j/8 i j]", "Tile([0], [8, 8]); Skew([S], 1, 3, 1)"),
        ("S: [i k j]", "S: [i/8 j/8 k/8 i k j]", "Tile([0], [8, 8, 8]); Interchange([S], 3, 5)"),
        ("S: [i j]", "S: [8*floor(i/8), 8*floor(j/8), i mod 8, j mod 8]", "Tile([0], [8, 8])"),
        (
            "S: [i]",
            "S: [0 i] : i <= 14; S: [1 i] : i > 14",
            'IndexSetSplit([S], "i <= 14"); Split([0, 1])',
        ),
        ("S: [0 i] : i <= 14; S: [1 i] : i > 14", "S: [i]", "Fuse([0]); Collapse([S])"),
        (
            "S: [0 i] : i < 0; S: [1 i] : i >= 0",
            "S: [1 i] : i < 0; S: [0 i] : i >= 0",
            "Reorder([], [1, 0])",
        ),
    ],
)
def test_scripts_are_the_ones_a_person_would_write(source, target, script):
    assert steps(source, target, exact=True) == script


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("S: [i j]", "S: [2i+3j 5i-7j]"),
        ("S: [2i+N i+j]", "S(i, j): [j j N 3i+M i]"),
        ("S(i, j): [i j] : 0 <= j < 100", "S: [100i+j]"),
        ("S(i, j): [100i+j] : 0 <= j < 100 and 0 <= i < 9", "S: [9j+i]"),
        ("S(i): [i] : i = 3", "S: [0]"),
        ("S: [i]", "S: [i mod 2, floor(i/2)]"),
        ("S: [i]", "S: [i+floor(i/2)]"),
        ("S: [i j]", "S: [i+floor(N/2), j+floor((i+2*floor(i/3))/5)]"),
        ("S: [0 i] : i < 3; S: [1 -i] : i >= 3", "S: [0 -i] : i < 7; S: [1 i] : i >= 7"),
        ("S: [i]", "S: [0 i] : i < 0; S: [2 i] : 0 <= i < 5; S: [1 -i] : i >= 5"),
    ],
)
def test_recovery_is_complete(source, target):
    result = recover.diff(source, target, exact=True)
    assert vectors(result.script.apply(result.source)) == vectors(result.target)


@settings(max_examples=80)
@given(scripted(most_steps=6), st.booleans())
def test_a_random_script_is_recovered(case, exact):
    source, script = case
    target = normal_form(script.apply(source))
    result = recover.diff(source, target, exact=exact)
    end = recover.Script.parse(str(result.script)).apply(source)
    assert execution_order(end, 6) == execution_order(target, 6)
    assert result.lower_bound <= len(result.script)
    if exact:
        assert vectors(end) == vectors(target)
    else:
        assert all(end[s.name].real_loops() == s.real_loops() for s in target)


@settings(max_examples=15)
@given(st.randoms(use_true_random=True))
def test_any_two_dense_schedules_are_joined(rng):
    program = random_schedule(rng, rng.randint(1, 3), with_domains=False)

    def scrambled(statement):
        count = len(statement.iterators)
        while True:
            rows = [
                Row.of(
                    {atom: rng.randint(-3, 3) for atom in (*range(count), "N")}, rng.randint(0, 2)
                )
                for _ in range(count + rng.randint(0, 2))
            ]
            if has_full_rank(rows, count):
                return statement.placed(rows, [rng.randint(0, 1) for _ in range(len(rows) + 1)])

    source, target = (normal_form(program.with_statements(map(scrambled, program))) for _ in "ab")
    assert recover.diff(source, target).script.apply(source) == target


def test_the_scaffold_writes_any_rows():
    source, target = recover.read("S(i, j): [i/4 j i]"), recover.read("S(i, j): [j/3+N, i+j/3, j]")
    source = recover.Schedule(target.parameters, source.statements)
    script = recover.Script(scaffolded_rows(source, source["S"], target["S"].alpha))
    assert script.apply(source) == target


CHOLESKY = """
S1(i, j, k): [i 0 j 0 k] : 0 <= k < j < i < N
S2(i, j): [i 0 j 1] : 0 <= j < i < N
S3(i, k): [i 1 k] : 0 <= k < i < N
S4(i): [i 2] : 0 <= i < N
"""
SUNK = "S1: [i j k]; S2: [i j j]; S3: [i k i]; S4: [i i i]"


def test_by_default_no_step_is_spent_on_sinking():
    assert steps(CHOLESKY, SUNK) == "Fuse([0, 0])"
    assert len(recover.diff(CHOLESKY, SUNK, exact=True).script) == 10


def test_without_domains_the_default_is_exact():
    bare = "\n".join(line.partition(" : ")[0] for line in CHOLESKY.splitlines())
    assert len(recover.diff(bare, SUNK).script) == 10


def test_a_skew_is_reported_though_it_keeps_the_order():
    result = recover.diff("S(t, i): [t i] : 0 <= t, i < N", "S: [t t+i]")
    assert result.same_order
    assert len(result.script) == 1


def test_a_change_of_order_that_the_samples_miss_is_caught_by_isl():
    source = "A(i): [0 i] : 0 <= i < 50; B(i): [1 i] : 0 <= N <= i < 99 and (N = 40 or i > 60)"
    assert steps(source, "A: [i 0]; B: [i 1]") == "Fuse([0])"


def test_the_samples_see_statements_interleave_within_a_triangles_last_tile(request):
    folder = request.config.rootpath / "polybench_targets/cholesky"
    assert len(recover.diff(folder / "cholesky.c", folder / "pluto-tiled.txt").script) <= 7


def test_a_script_names_the_parameters_that_only_the_target_has():
    script = recover.Script.parse(str(recover.diff("S: [i]", "S: [N-i]").script))
    assert script.apply(recover.read("S: [i]"))["S"].alpha[0].text("i") == "-i+N"


def test_many_statements():
    rng = random.Random(1)
    source = random_schedule(rng, 200)
    made = random_script(rng, source, 20)
    assert len(recover.diff(source, made.apply(source)).script) <= len(made)


def test_threads_get_the_same_scripts():
    pairs = [(CHOLESKY, SUNK), ("S: [i j]", "S: [i/8+j/8 j/8 i j]")] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pair: steps(*pair), pairs)) == [steps(*pair) for pair in pairs]


def test_effort_is_positive():
    with pytest.raises(recover.RecoverError, match="at least 1"):
        recover.diff("S: [i]", "S: [i]", effort=0)


def test_effort_is_an_integer():
    with pytest.raises(recover.InputError, match="an integer"):
        recover.diff("S: [i]", "S: [i]", effort="x")


@pytest.mark.parametrize(
    ("source", "target", "step"),
    [
        ("S(i): [2*i+1]", "S(i): [i 2*i+1]", "Stripmine([0], 2)"),
        ("S(i, j): [2*i 2*j]", "S(i, j): [i j 2*i 2*j]", "Tile([0], [2, 2])"),
        ("S(i, j): [2*i j]", "S(i, j): [i j/2 2*i j]", "Tile([0], [2, 2])"),
        ("S(i, j): [j+i/4 i/4 i]", "S(i, j): [j+i/4 i]", "Untile([0, 0], 1)"),
    ],
)
def test_a_tile_that_brings_no_floor(source, target, step):
    result = recover.diff(source, target, exact=True)
    assert (str(result.script), result.lower_bound) == (step, 1)


def nest(rows):
    return f"S({', '.join(DEEPEST)}): [{' '.join(rows)}]"


DEEPEST = [f"i{k}" for k in range(64)]


def test_the_deepest_nest_is_permuted_by_interchanges():
    assert len(recover.diff(nest(DEEPEST), nest(DEEPEST[::-1])).script) == 32


def test_a_pair_that_needs_one_loop_too_many_is_refused():
    with pytest.raises(recover.InputError, match="no script was found that stays within"):
        recover.diff(nest(DEEPEST), nest([*DEEPEST[:-1], "i63+i0/3"]))


def test_no_row_on_the_way_passes_the_largest_coefficient():
    big = 2**64
    source = f"S(i, j): [{big - 1}*i+j 3*i-{big - 2}*j]"
    result = recover.diff(source, f"S(i, j): [j-{big - 7}*i i+{big - 5}*j]")
    assert recover.Script.parse(str(result.script)).apply(result.source) == result.target


def test_no_step_has_a_number_that_could_not_be_read_back():
    with pytest.raises(recover.StepError, match="larger than the limit"):
        recover.Shift(["S"], 1, 2**64 + 1)
    script = recover.diff(f"S(i): [i-{2**64}]", f"S(i): [i+{2**64}]").script
    assert recover.Script.parse(str(script)) == script


def test_a_cut_leaves_out_the_alternatives_of_the_domain():
    result = recover.diff(
        "S(i, j): [i j] : 0 <= i < 8 and (j = 0 or j = 5)",
        "S(i, j): [0 j i] : i mod 2 = 0\nS(i, j): [1 i/4 j i] : i mod 2 = 1",
    )
    assert " or " not in str(result.script)
    assert not recover.diff(result.target, str(result.target)).script


def test_a_proved_script_outlives_an_undecided_side_question(monkeypatch):
    def same_order(first, second):
        raise recover.UndecidedError("no more work")

    monkeypatch.setattr("recover.api.diff.same_order", same_order)
    result = recover.diff("S(i, j): [i j]", "S(i, j): [i i+j]")
    assert (len(result.script), result.same_order) == (1, False)
    assert "cannot decide" in result.notes[-1]
