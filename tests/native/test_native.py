import shutil
import tempfile
from dataclasses import replace
from types import SimpleNamespace

import pytest

from recover import Script
from recover.analysis import sizes
from recover.api.inputs import load_kernel
from recover.native import schedules
from recover.native.schedules import GeneratedLoops, compare
from recover.native.timing import Stopwatch, TimingOptions, Version, WrongResultError
from recover.support.errors import InputError, LimitError, ToolError, UndecidedError

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def kernel_of(statement, element="double", end="n", above=""):
    return load_kernel(f"""{above}
        void f(int n, {element} A[n][n], {element} s) {{
          for (int i = 0; i < {end}; i++) for (int j = 0; j < {end}; j++) {statement}
        }}""")


def check(kernel, script, **options):
    return compare(kernel, Script.parse(script).apply(kernel.schedule), **options)


def without_bodies(kernel):
    return replace(kernel, computations=tuple(replace(c, body=None) for c in kernel.computations))


STENCIL = "A[i][j] += A[i - 1][j + 1];"
INTERCHANGE = "Interchange([S1], 1, 3)"
TILING = "Skew([S1], 3, 1, 1); Tile([0], [16, 16])"


@pytest.mark.parametrize("element", ["float", "long double", "short"])
def test_bodies_agree_just_if_the_order_is_legal(element):
    kernel = kernel_of(STENCIL, element)
    legal, illegal = check(kernel, TILING), check(kernel, INTERCHANGE)
    assert (legal.method, legal.agrees, legal.notes) == ("bodies", True, ())
    assert [size["n"] for size in legal.sizes] == [5, 16, 19, 37]
    difference = illegal.difference
    assert (difference.sizes, difference.place, difference.count) == ({"n": 2}, "A[1][0]", 1)
    assert difference.source != difference.target


def test_one_rounding_is_a_difference_even_if_cc_asks_for_fast_math(monkeypatch):
    monkeypatch.setenv("CC", "cc -ffast-math")
    difference = check(kernel_of("s += A[i][j];"), INTERCHANGE).difference
    assert float(difference.source) == pytest.approx(float(difference.target))


def test_stand_ins_see_an_order_that_the_real_values_hide():
    kernel = kernel_of("A[i][0] = 0;")
    assert check(kernel, "Reverse([S1], 3)").agrees
    assert not check(without_bodies(kernel), "Reverse([S1], 3)").agrees
    legal = check(without_bodies(kernel), INTERCHANGE)
    assert (legal.agrees, legal.method) == (True, "stand-ins")


def test_traces_compare_instances_and_tell_of_their_order():
    kernel = load_kernel("S1(i, j): [i j] : 0 <= j <= i < N")
    assert check(kernel, "Stripmine([0], 4)").same_order
    swapped = check(kernel, INTERCHANGE)
    assert (swapped.method, swapped.agrees, swapped.same_order) == ("traces", True, False)
    fewer = load_kernel("S1(i, j): [i j] : 0 <= j < i < N").schedule
    assert compare(kernel, fewer).difference.place == "the instances of S1"


def test_other_data_is_tried_until_the_outputs_are_finite():
    result = check(kernel_of("A[i][j] = log(A[i][j]);"), INTERCHANGE)
    assert (result.agrees, result.notes) == (True, ())
    partly = check(kernel_of("A[i][j] /= j;"), INTERCHANGE)
    assert "61 of 1,174 values were not finite" in partly.notes[0]
    with pytest.raises(UndecidedError, match="shows nothing"):
        check(kernel_of("A[i][j] /= 0.0;"), INTERCHANGE)


def planned(kernel, script=""):
    plan = schedules.planned(kernel, Script.parse(script).apply(kernel.schedule), ())[1]
    return SimpleNamespace(sizes=tuple(trial.sizes for trial in plan.trials), notes=plan.notes)


def test_sizes_meet_the_context_and_reach_every_piece():
    assert planned(kernel_of(STENCIL, end="N", above="#define N 50")).sizes == ({"N": 50},)
    cut = planned(kernel_of(STENCIL), 'IndexSetSplit([S1], "i < 100")')
    assert cut.sizes[-1] == {"n": 101}


def test_sizes_that_are_too_large_are_replaced_with_a_note():
    huge = planned(kernel_of(STENCIL, end="N", above="#define N 100000"))
    assert "N = 100000 is too much to run" in huge.notes[0]
    assert max(size["N"] for size in huge.sizes) < 100
    assert "tiles of 100000" in planned(kernel_of(STENCIL), "Stripmine([0], 100000)").notes[0]


def test_overflow_and_oversized_arrays_are_caught():
    with pytest.raises(LimitError, match="overflow 64-bit"):
        check(kernel_of("A[i][j] = 1;"), f"Grain([S1], 1, {2**60})")
    with pytest.raises(LimitError, match="more than 33,554,432 elements"):
        check(kernel_of(STENCIL, end="100000"), "")


def test_each_failure_has_its_own_message_and_leaves_no_files(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    kernel, endless = kernel_of(STENCIL), kernel_of("s = sin(s);", end="1000000")
    with pytest.raises(LimitError, match="more instances than can be run"):
        check(endless, "")
    with pytest.raises(InputError, match=r"cannot run the kernel: at n = \d+, it crashes"):
        check(kernel_of("A[i][j] /= j;", "int"), "")
    for compiler, message in [
        ("no-such-cc", "the C compiler 'no-such-cc', which CC names, was not found"),
        ("cc --no-such-flag", "the C compiler, building the harness, failed"),
    ]:
        monkeypatch.setenv("CC", compiler)
        with pytest.raises(ToolError, match=message):
            check(kernel, "")
    assert not list(tmp_path.iterdir())


def test_the_timer_holds_threads_to_the_sources_numbers(tmp_path):
    kernel = kernel_of("A[i][j] += s * A[i][j - 1];")
    loops, wanted = GeneratedLoops(kernel, ["n"]), TimingOptions(threads=2)
    stopwatch = Stopwatch("f", loops, loops.at({"n": 40}), wanted, tmp_path)

    def version(script):
        schedule, path = Script.parse(script).apply(kernel.schedule), stopwatch.new_path()
        return Version.of(loops.build(schedule, [{"n": 40}], stopwatch.compiler, ["-O0"], path))

    stopwatch.calibrate(version(""), 60, "--timeout")
    parallel = version("Parallel([0])")
    assert b"omp" in parallel.library.read_bytes().lower()
    assert [len(timing.samples) for timing in stopwatch.by_turns([parallel], 0, 60)] == [1]
    with pytest.raises(WrongResultError):
        stopwatch.by_turns([version("Reverse([S1], 3)")], 0, 60)
    assert sizes.footprint(kernel, {"n": 40}) == 8 * (40 * 41 + 1)


def test_sizes_of_the_users_own_are_run_too():
    assert {"n": 70} in check(kernel_of(STENCIL), TILING, sizes=[70]).sizes
    with pytest.raises(InputError, match="has no parameter m"):
        check(kernel_of(STENCIL), TILING, sizes=[{"m": 3}])
