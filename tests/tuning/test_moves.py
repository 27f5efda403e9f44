from itertools import chain, islice
from pathlib import Path

import pytest

from recover import Script, Trial
from recover.tuning.moves.bases import bases
from recover.tuning.moves.draft import Draft, names_of
from recover.tuning.moves.estimate import Estimates
from recover.tuning.moves.recipe import Cook, Recipe
from recover.tuning.moves.search import LocalMoves
from recover.tuning.tile_sizes import TileSizes

TARGETS = Path(__file__).parents[2] / "polybench_targets"
PLAIN = Recipe(jam=(1, 1))


def source(name):
    return TARGETS / name / f"{name}.c"


def cooked(problem, recipe, base=0):
    """Each statement's loops, by its name."""
    dependences, _, schedule = next(islice(bases(problem), base, None))
    draft = Draft(dependences, schedule)
    estimates = Estimates(problem.kernel.under(schedule), problem.sizes)
    for nest in schedule.tree().children:
        Cook(draft, estimates, problem.threads, recipe).nest(names_of(nest))
    assert dependences.is_legal(draft.schedule)
    return {
        s.name: " ".join(str(s).split("[")[1].split("]")[0].split()[1::2]) for s in draft.schedule
    }


def test_the_loop_with_the_shortest_strides_goes_innermost(problem, matmul):
    assert cooked(problem(matmul), PLAIN) == {"S1": "i@parallel k j@vectorize"}
    assert cooked(problem(matmul, threads=1), PLAIN) == {"S1": "i k j@vectorize"}


def test_tiles_go_around_the_jammed_blocks(problem, matmul):
    assert cooked(problem(matmul), Recipe(jam=(2, 4), tiles=(32, 256)))["S1"] == (
        "floor(i/32)@parallel floor(k/32) floor(j/256) floor(i/2) floor(k/4) j@vectorize"
        " i@unroll(2) k@unroll(4)"
    )


def test_tiles_can_have_two_levels(problem, matmul):
    assert cooked(problem(matmul), PLAIN._replace(tiles=(8, 32), tiles_of_tiles=True))["S1"] == (
        "floor(i/32)@parallel floor(k/32) floor(j/128) floor(i/8) floor(k/8) floor(j/32)"
        " i k j@vectorize"
    )


def test_a_loop_is_distributed_so_that_its_parts_can_be_reordered(problem):
    assert cooked(problem(source("2mm")), PLAIN)["S2"] == "i@parallel k j@vectorize"
    assert cooked(problem(source("2mm")), PLAIN._replace(split="inside"))["S2"].endswith(
        "k j@vectorize"
    )


def test_a_stencil_gets_a_skewed_wavefront_with_its_statements_apart(problem):
    loops = cooked(problem(source("jacobi-1d")), PLAIN, base=1)
    assert (
        loops["S1"]
        == "floor(t/32)+floor((2*t+i)/128) floor((2*t+i)/128)@parallel t 2*t+i@vectorize"
    )


def test_a_pivot_is_cut_out_so_that_the_rest_runs_in_threads_and_lanes(problem):
    loops = cooked(problem(source("floyd-warshall")), PLAIN, base=1)
    assert len(loops) == 9
    assert loops["S1.0.0"] == loops["S1.1.1.1.1"] == "k i@parallel j@vectorize"


def test_short_loops_are_unrolled_and_the_loop_around_them_vectorized(problem):
    blur = """void f(int n, float a[n][n], float b[n + 2][n]) {
      for (int y = 0; y < n; y++) for (int x = 0; x < n; x++) for (int d = 0; d < 3; d++)
        a[y][x] += b[y + d][x]; }"""
    assert cooked(problem(blur), PLAIN) == {"S1": "y@parallel x@vectorize d@unroll(3)"}


def test_only_the_last_base_reorders_a_reduction(problem):
    dot = "void f(int n, double *x, double *s) { for (int i = 0; i < n; i++) s[0] += x[i]; }"
    *strict, loose = bases(problem(dot, reassociate=True))
    assert not any(base.dependences.parallel_loops(base.schedule) for base in strict)
    assert loose.dependences.parallel_loops(loose.schedule) == [(0,)]


@pytest.mark.parametrize("name", ["atax", "lu", "symm", "fdtd-2d"])
def test_proposals_are_legal_and_new(problem, name):
    task, trials = problem(source(name)), {}
    for script in islice(chain.from_iterable(LocalMoves().rounds(task, trials)), 10):
        assert script not in trials
        assert task.dependences.is_legal(script.apply(task.kernel.schedule))
        trials[script] = Trial({}, "timed", (1 + len(script) / 100,))
    assert len(trials) == 10


def test_the_search_follows_the_times_and_not_the_estimate(problem, matmul):
    """Here tiles halve the time, and so does leaving out the threads."""
    task, trials = problem(matmul), {}
    for script in islice(chain.from_iterable(LocalMoves().rounds(task, trials)), 16):
        kinds = {step.kind for step in script}
        trials[script] = Trial(
            {}, "timed", (0.5 ** (("Tile" in kinds) + ("Parallel" not in kinds)),)
        )
    assert min(trial.seconds for trial in trials.values()) == 0.25


def test_tile_sizes_are_searched_around_the_best_and_blocks_stay(problem, matmul):
    best = Script.parse("Stripmine([0], 64); Stripmine([0, 0], 4)")
    trials = {best: Trial({}, "timed", (1.0,))}
    found = chain.from_iterable(TileSizes().rounds(problem(matmul), trials))
    assert sorted((a.size, b.size) for a, b in found) == [(32, 4), (128, 4), (256, 4)]
