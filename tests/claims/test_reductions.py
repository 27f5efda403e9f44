"""Reductions are named, and are reordered only with leave."""

from dataclasses import replace

import pytest

import recover
from recover.analysis.storage import expanded
from recover.api.inputs import load_kernel
from recover.check.memory.reductions import reduction_of
from recover.poly.scop.body import Literal, Operation
from recover.poly.scop.kernel import Computation
from recover.support.errors import InputError
from tests.claims.random_programs import program

pytestmark = [pytest.mark.usefixtures("cc"), pytest.mark.usefixtures("short_read_back")]

LEAVE = recover.ReadOptions(reassociate=True)
ROWS, COLUMNS = "for (int i = 0; i < n; i++)", "for (int j = 0; j < m; j++)"


def loop(statement, type_="double"):
    head = f"{type_} f(int n, {type_} x, double *restrict D, int *restrict I, double *restrict Y)"
    return f"#include <math.h>\n{head} {{\n{ROWS} {statement}\nreturn x;\n}}\n"


@pytest.mark.parametrize(
    ("type_", "statement", "operator"),
    [
        ("double", "x += D[i];", "+"),
        ("double", "x = D[i] + x - I[i];", "+"),
        ("float", "x *= D[i];", "*"),
        ("short", "x ^= I[i];", "^"),
        ("int", "x++;", "+"),
        ("double", "x = fmax(D[i], x);", "max"),
        ("double", "x = x < D[i] ? x : D[i];", "min"),
        ("int", "x = x < I[i] ? I[i] : x;", "max"),
        ("int", "x = D[i] > 0 ? x + 1 : x;", "+"),
        ("double", "Y[0] += D[i];", "+"),
        ("int", "x += 0.5f;", None),
        ("short", "x = x < I[i] ? I[i] : x;", None),
        ("int", "x = (char)x + I[i];", None),
        ("_Bool", "x ^= I[i];", None),
        ("double", "x = D[i] - x;", None),
        ("double", "x = 2 * x + D[i];", None),
        ("double", "x += x * D[i];", None),
        ("double", "x = x < D[i] ? Y[i] : x;", None),
        ("double", "Y[i] = x += D[i];", None),
        ("double", "Y[0] += Y[i];", None),
    ],
)
def test_what_is_a_reduction(type_, statement, operator):
    source = loop(statement, type_)
    assert [r.operator for r in recover.inspect(source).reductions] == [operator] * bool(operator)
    verdict = recover.verify(source, script="Parallel([0])", options=LEAVE, native=bool(operator))
    assert verdict.passed == bool(operator)


@pytest.mark.parametrize("statement", ["x *= D[i];", "x = fmin(x, D[i]);"])
def test_stand_ins_commute_too(statement):
    untyped = replace(load_kernel(loop(statement), LEAVE), arrays=())
    check = recover.verify(untyped, script="Parallel([0])", native=True).native
    assert (check.method, check.agrees) == ("stand-ins", True)


def test_an_update_of_each_element_is_not_named():
    assert not recover.inspect(loop("Y[i] += D[i];")).reductions


def test_a_maximum_under_an_if():
    [store] = load_kernel(loop("x = D[i];")).computations[0].body
    zero = Literal("int", 0)
    test = Operation("int", ">", (store.value, store.target))
    body = Operation("int", "?:", (test, Operation("int", ",", (store, zero)), zero))
    assert reduction_of(Computation("S1", body=(body,))).operator == "max"


def test_the_verdict_says_what_it_took(run, files):
    [path] = files(k_c=loop("x += D[i];"))
    refused = run("verify", path, "--script", "Reverse([S1], 1)")
    assert (refused.status, "--reassociate" in refused.err) == (1, True)
    allowed = run("verify", path, "--script", "Reverse([S1], 1)", "--reassociate", "--native")
    assert allowed.status == 0
    assert "the updates of x may be reassociated" in allowed.out
    assert "within 1e-09" in allowed.out
    untouched = run("verify", path, "--script", "Stripmine([0], 4)", "--reassociate", "--native")
    assert ("reassociated" in untouched.out, "bit for bit" in untouched.out) == (False, True)


@pytest.mark.parametrize("body", ["{ x += D[i]; Y[i] = x; }", "{ x += D[i]; x *= D[i]; }"])
def test_any_other_use_keeps_the_order(body):
    verdict = recover.verify(loop(body), script="Reverse([S1, S2], 1)", options=LEAVE, native=True)
    assert (verdict.legal, verdict.native.agrees) == (False, False)
    assert not any("--reassociate" in note for note in verdict.notes)


@pytest.mark.parametrize(
    ("statement", "script", "expected"),
    [
        ("t += A[i][j];", "Parallel([0])", "parallel for reduction(+:t)"),
        ("t = t > A[i][j] ? t : A[i][j];", "Vectorize([0, 0])", "simd reduction(max:t)"),
        ("W[j] += A[i][j];", "Parallel([0])", "omp atomic"),
        ("W[j] = W[j] + A[i][j] + 1;", "Parallel([0])", "omp critical"),
        ("{ W[j] ^= A[i][j]; t *= B[i][j] | 1; }", "Parallel([0])", "reduction(*:t)"),
    ],
)
def test_threads_do_not_race(printed, statement, script, expected):
    source = program(f"{ROWS} {COLUMNS} {statement}", "unsigned t = 1;", "t")
    text = recover.apply(source, script, to="c", options=LEAVE).text
    assert expected in text
    assert printed(text, "-fopenmp") == printed(source)


def test_leave_to_reassociate_does_not_mend_a_program_that_races():
    source = loop("x += D[i];")
    racing = source.replace(ROWS, f"#pragma omp parallel for\n{ROWS}")
    assert recover.verify(source, racing, options=LEAVE).violations[0].reason == "race"
    backwards = source.replace(ROWS, "for (int i = n - 1; i >= 0; i--)")
    assert recover.verify(source, backwards, options=LEAVE).proved
    assert "--reassociate" in recover.diff(source, backwards).legality.witness


def test_what_cannot_be_written_is_refused():
    source = loop("Y[0] += D[i];")
    with pytest.raises(InputError, match="cannot vectorize the reduction on Y"):
        recover.apply(source, "Vectorize([0])", to="c", options=LEAVE)
    kernel = load_kernel(source, LEAVE)
    with pytest.raises(InputError, match="carries a reduction on Y"):
        expanded(kernel, recover.Script.parse("Parallel([0])").apply(kernel.schedule))


def test_the_scheduler_takes_the_leave():
    source = program(f"{ROWS} {COLUMNS} W[0] += A[i][j];\nW[1] = W[0];")
    assert recover.diff(source, recover.Scheduler(tile=4), options=LEAVE).effects
    assert "Tile" in str(recover.diff(source, recover.Scheduler(tile=4), options=LEAVE).script)


def test_a_reassociated_sum_can_be_timed():
    timing = recover.TimingOptions(sizes=2000, threads=2)
    found = recover.profile(
        loop("x += D[i];"), script="Reverse([S1], 1)", timing=timing, options=LEAVE
    )
    assert all(isinstance(stage.outcome, recover.Timing) for stage in found.stages)
