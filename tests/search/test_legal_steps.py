import random

import pytest

from recover import Script
from recover.analysis.dependences import Dependences
from recover.api.legal_steps import legal_steps
from recover.api.scheduler import Scheduler, schedule
from recover.search.legal import script as scripts
from recover.search.legal.blend import blend
from recover.search.legal.script import legal_script
from recover.search.legal.trees import distributed, route
from recover.support.errors import InputError
from tests.analysis.test_dependences import after, polybench
from tests.conftest import ROOT
from tests.random_kernels import broken_by_brute_force, random_kernel, random_legal_script
from tests.strategies import AFFINE_KINDS, TREE_KINDS


def check_way(kernel, steps, start, end):
    states = list(Script(steps).trace(start))
    assert states[-1] == end
    assert all(map(Dependences(kernel).is_legal, states))


def legal_ends(seed, kinds, **options):
    rng = random.Random(seed)
    kernel = random_kernel(rng, **options)
    ends = (random_legal_script(rng, kernel, 8, kinds).apply(kernel.schedule) for _ in range(2))
    return kernel, *ends


@pytest.mark.parametrize("seed", range(40))
def test_the_route_between_legal_trees_is_legal(seed):
    kernel, start, end = legal_ends(seed, TREE_KINDS, count=5)
    check_way(kernel, route(start, end), start, end)


@pytest.mark.parametrize("seed", range(20))
def test_a_blend_joins_any_two_legal_affine_schedules(seed):
    kernel, start, end = legal_ends(seed, AFFINE_KINDS)
    check_way(kernel, blend(Dependences(kernel), start, end), start, end)


def test_distribution_finds_the_legal_tree_of_rows():
    kernel = polybench("jacobi-1d")
    wrong = after(kernel, "Fuse([0, 0]); Reorder([0, 0], [1, 0])")
    assert distributed(Dependences(kernel), wrong, wrong.names) == kernel.schedule


@pytest.mark.parametrize("seed", range(15))
def test_random_scripts_become_legal_at_every_step(seed):
    rng = random.Random(seed)
    kernel = random_kernel(rng)
    script = random_legal_script(rng, kernel, 6)
    steps = legal_script(Dependences(kernel), kernel.schedule, script.steps)
    check_way(kernel, steps, kernel.schedule, script.apply(kernel.schedule))
    assert not any(
        broken_by_brute_force(kernel, s, 3) for s in Script(steps).trace(kernel.schedule)
    )


def mended(name, script):
    kernel = polybench(name)
    steps = legal_script(Dependences(kernel), kernel.schedule, Script.parse(script).steps)
    return "; ".join(map(str, steps))


def test_steps_are_put_in_a_legal_order():
    assert (
        mended("jacobi-1d", "Fuse([0, 0]); Shift([S2], 3, 1)") == "Shift([S2], 3, 1); Fuse([0, 0])"
    )


def test_a_legal_script_stays_as_it_is():
    assert mended("gemm", "Split([0, 1]); Fuse([0])") == "Split([0, 1]); Fuse([0])"


def test_loops_are_split_for_a_step_and_fused_again():
    script = "Embed([S1]); Interchange([S1, S2], 1, 3); Interchange([S1], 1, 5); Shift([S2], 1, 1)"
    kinds = [step.partition("(")[0] for step in mended("gemm", script).split("; ")]
    assert (len(kinds), kinds.count("Split"), kinds.count("Fuse")) == (6, 1, 1)


@pytest.mark.parametrize(
    ("name", "target"),
    [("atax", "smartfuse"), ("trmm", "tiled"), ("jacobi-1d", "diamond")],
)
def test_plutos_targets(name, target):
    kernel = polybench(name)
    result = legal_steps(kernel, ROOT / "polybench_targets" / name / f"pluto-{target}.txt")
    check_way(kernel, result.script, result.source, result.end)
    assert result.legal_after == (True,) * len(result.script)
    assert result.lower_bound <= result.shortest == len(result.script)


def test_statements_that_must_change_at_once():
    kernel = polybench("trisolv")
    result = legal_steps(kernel, schedule(kernel, Scheduler("feautrier")))
    check_way(kernel, result.script, result.source, result.end)
    assert result.shortest < len(result.script) <= 10


def test_reshapes_of_single_statements_become_steps_for_all():
    kernel = polybench("fdtd-2d")
    ready = """Embed([S1]); Interchange([S2, S3, S4], 3, 5); Skew([S1, S2, S3, S4], 3, 1, 1)
        Shift([S4], 3, 1); Fuse([0, 0]); Fuse([0, 0]); Fuse([0, 0])"""
    start = after(kernel, ready)
    script = Script.parse("Reshape([S1], 1, 1, -1); Reshape([S2, S3, S4], 1, 2, -1)")
    steps = legal_script(Dependences(kernel), start, script.steps)
    check_way(kernel, steps, start, script.apply(start))
    assert sorted(step.kind for step in steps) == ["Grain", "Shift", "Skew"]


def test_an_illegal_target_keeps_its_shortest_script_and_is_marked():
    kernel = polybench("jacobi-1d")
    result = legal_steps(kernel, after(kernel, "Fuse([0, 0])"))
    assert (str(result.script), result.legal_after) == ("Fuse([0, 0])", (False,))


def test_without_any_work_the_script_is_still_right(monkeypatch):
    monkeypatch.setattr(scripts, "WORK", 0)
    kernel, script = polybench("jacobi-1d"), "Fuse([0, 0]); Shift([S2], 3, 1)"
    assert after(kernel, mended("jacobi-1d", script)) == after(kernel, script)


def test_accesses_are_needed():
    with pytest.raises(InputError, match="need the array accesses"):
        legal_steps("S0: [0 i 0 j 0]", "S0: [j i]")
