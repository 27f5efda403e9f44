import io
import json
import os
from dataclasses import replace

import pytest

from recover import Script
from recover.api.inputs import load_kernel
from recover.api.profile import Profile, stages_of
from recover.native.bench import Failure, bench_for, noise_notes
from recover.native.statistics import Timing
from recover.native.timing import Conditions, TimingOptions
from recover.native.timing_sizes import at_sizes
from recover.report.console import Page
from recover.report.profile import add_profile, profile_html
from recover.report.times import duration

QUICK = "--size", "20", "--cflags=-O0", "--repeats", "5", "--format", "json"
WOBBLES = [(1, 1.04, 0.96, 1.02, 0.98), (0.98, 1, 1.05, 0.95, 1.02)]


def profile_of(*milliseconds):
    """A profile of made-up times; None is an illegal stage."""
    outcomes = [
        Timing(tuple(time * w / 1000 for w in WOBBLES[k % 2]))
        if time
        else Failure("illegal", "it reads too early")
        for k, time in enumerate(milliseconds)
    ]
    steps = "Reverse([S], 1); Interchange([S], 1, 3); Tile([0], [1024, 1024]); Reverse([S], 1)"
    kernel = replace(load_kernel("S: [0 i 0 j 0]"), name="<k>")
    conditions = Conditions({"N": 9}, "cc", ("-O3",), 1, "a processor")
    script = Script.parse(steps)[: len(outcomes) - 1]
    return Profile(kernel, script, stages_of(outcomes), conditions, 5)


@pytest.mark.parametrize(
    ("times", "best"),
    [((9, 5, 2), 2), ((9, 2, 5), 1), ((9, 2, 1.96), 1), ((9, 8.9, 20), 0), ((9, None, 3, None), 2)],
)
def test_the_best_prefix_is_the_shortest_within_the_noise_of_the_fastest(times, best):
    assert len(profile_of(*times).best_prefix) == best


def test_the_chart():
    add_profile(page := Page(), profile_of(40, None, 10, 10.1, 20))
    assert str(page).splitlines()[:11] == CHART.splitlines()


CHART = """\
<k>: 4 steps, in all 2.00× faster than the source

     step                        time       effect
     source                   40.0 ms ±2%                  █████████████████████
  1  Reverse([S], 1)                        illegal
  2  Interchange([S], 1, 3)   10.0 ms ±2%   4.00× faster   █████▎
  3  Tile([0], [1024, 1024])  10.1 ms ±2%   no difference  █████▎
  4  Reverse([S], 1)          20.0 ms ±2%   1.98× slower   ██████████▌
  After step 1: it reads too early

Best prefix: steps 1 to 2, 4.00× faster than the source and 2.00× faster than
"""


@pytest.mark.parametrize("columns", [40, 60, 200])
def test_the_chart_fits_any_terminal(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    add_profile(page := Page(io.TextIOWrapper(io.BytesIO(), "ascii")), profile_of(4, 900, 0.01))
    assert str(page).isascii()
    assert "#" in str(page)
    assert max(map(len, str(page).splitlines())) <= columns


def test_the_page_has_a_bar_for_each_time_and_escapes_names():
    html = profile_html(profile_of(40, None, 10))
    assert (html.count("<rect"), html.count("<circle")) == (2, 10)
    assert "&lt;k&gt;" in html
    assert "<k>" not in html


def test_noisy_times_are_pointed_out():
    steady, noisy = Timing(WOBBLES[0]), Timing((1, 2, 3, 4, 5))
    assert noise_notes([steady, Failure("failed", "")]) == ()
    assert "some times vary by 33%" in noise_notes([steady, noisy])[0]


def test_durations():
    shown = [duration(s) for s in (2, 0.99996, 0.0123, 0.0009996, 3e-5, 4e-8)]
    assert shown == ["2.00 s", "1.00 s", "12.3 ms", "1.00 ms", "30.0 µs", "40 ns"]


def test_a_target_is_timed_at_every_step(run, cc):
    folder = "polybench_targets/jacobi-1d"
    done = run("profile", f"{folder}/jacobi-1d.c", f"{folder}/pluto-smartfuse.txt", *QUICK)
    result = json.loads(done.out)
    assert [stage["step"] for stage in result["stages"]] == [None, *result["script"]]
    assert {len(stage["samples"]) for stage in result["stages"]} == {5}
    assert len(result["script"]) > 1


def test_a_given_script_is_not_timed_where_it_is_illegal(run, stencil):
    script = "Reverse([S1], 1); Reverse([S1], 1); Interchange([S1], 1, 3)"
    done = run("profile", stencil, "--script", script, *QUICK)
    stages = json.loads(done.out)["stages"]
    assert done.status == 1
    assert [stage["status"] for stage in stages] == ["timed", "illegal", "timed", "illegal"]
    assert stages[2]["same_code"]
    assert stages[2]["change"]["verdict"] == "no difference"


def test_threads_run_only_the_loops_that_are_parallel(stencil):
    wavefront = Script.parse("Skew([S1], 3, 1, 1); Skew([S1], 1, 3, 1)")
    with bench_for(
        load_kernel(stencil), Script(), TimingOptions(4, flags="-O0", threads=2)
    ) as bench:
        programs = [bench._build(script).library for script in (wavefront[:1], wavefront)]
        assert [b"omp_" in path.read_bytes() for path in programs] == [False, True]
        assert isinstance(bench.measure([wavefront], 1)[0], Timing)


@pytest.mark.parametrize(
    ("name", "given", "sizes"),
    [
        ("gemm", {}, {"ni": 480, "nj": 480, "nk": 480}),
        ("gemm", {"NK": 10}, {"ni": 2688, "nj": 2688, "nk": 10}),
        ("jacobi-2d", {}, {"tsteps": 64, "n": 960}),
        ("jacobi-2d", 7, {"tsteps": 7, "n": 7}),
    ],
)
def test_default_sizes(name, given, sizes, request):
    kernel = load_kernel(request.config.rootpath / "polybench_targets" / name / f"{name}.c")
    assert at_sizes(kernel, given)[1] == sizes


def test_a_files_own_sizes_hold_unless_others_are_given(cc):
    kernel = load_kernel(
        "#define N 100\n#define M 50\ndouble A[N][M];\nvoid f(void) {\n"
        "for (int i = 0; i < N; i++) for (int j = 0; j < M; j++) A[i][j] += 1;\n}"
    )
    assert at_sizes(kernel, {}) == (kernel, {"N": 100, "M": 50})
    assert at_sizes(kernel, {"N": 700})[1] == {"N": 700, "M": 50}


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--repeats", 4, "from 5 to 200"),
        ("--repeats", 201, "from 5 to 200"),
        ("--threads", 1025, "from 1 to 1024"),
        ("--timeout", 86401, "at most a day"),
        ("--timeout", "nan", "above 0 seconds"),
    ],
)
def test_the_limits_of_timing(run, option, value, cause):
    refused = run("profile", "schedules/matmul.source.scop", "--script", os.devnull, option, value)
    assert refused.status == 2
    assert cause in refused.err
