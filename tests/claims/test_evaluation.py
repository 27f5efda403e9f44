"""A run refutes a target only if the source is defined, and a caller could see the difference."""

from dataclasses import replace

import pytest

from recover.check.pairs import FunctionPair, Program
from recover.check.verdict import Refuted, Unknown
from recover.equivalence.witnesses.search import refute, refute_races
from recover.frontends.c.lowering import lower
from recover.frontends.mlir.lowering import lower as lower_mlir
from recover.ir.calls import outside_variables, reached
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.findings import Instance, Violation
from recover.poly.scop.options import ReadOptions
from recover.support import clock
from recover.support.errors import Text

pytestmark = pytest.mark.usefixtures("cc")

NO_PROOF = Unknown(Doubt("no proof"))
HEAD = "void f(int n, double *x, double *y, int *k)"
EACH = "for (int i = 0; i < n; i++)"
BACKWARDS = "for (int i = n - 1; i >= 0; i--)"


def function(body, top="", head=HEAD):
    return f"{top}\n{head} {{\n{body}\n}}\n"


def program(text):
    module = (lower_mlir if "func.func" in text else lower)(Text("f", text), ReadOptions())
    return Program(module, module.functions["f"])


def answer(source, target, unknown=NO_PROOF, may_reassociate=False):
    """Arguments go by position, and globals by name."""
    sides = program(source), program(target)
    ours, theirs = ([v for v in outside_variables(reached(*s)) if not v.is_extent] for s in sides)
    named = {var.name: var for var in ours if var.outlives_call}
    variables = {
        other: own for own, other in zip(ours, theirs, strict=False) if not other.outlives_call
    }
    variables |= {var: named[var.name] for var in theirs if var.outlives_call and var.name in named}
    return refute(FunctionPair(*sides, variables, may_reassociate), unknown)


COPY = function(f"{EACH} y[i] = x[i];")
THROUGH = f"{EACH} t[i] = x[i]; {EACH} y[i] = t[i];"
MATRIX = "struct matrix { int rows, cols, stride; double *at; };"
BY_ROWS = "for (int i = 0; i < a->rows; i++) for (int j = 0; j < a->cols; j++)"
BY_COLUMNS = "for (int j = 0; j < a->cols; j++) for (int i = 0; i < a->rows; i++)"


def on_matrix(loops):
    update = "a->at[i * a->stride + j] = a->at[i * a->stride + j] * 2 + i;"
    return function(f"{loops} {update}", MATRIX, "void f(struct matrix *a)")


def in_mlir(subscript):
    return f"""func.func @f(%n: index, %x: memref<?xf64>, %y: memref<?xf64>) {{
      affine.for %i = 0 to %n {{
        %v = affine.load %x[{subscript}] : memref<?xf64>
        affine.store %v, %y[%i] : memref<?xf64>
      }}
      return
    }}"""


WRONG = {
    "a buffer that is too small": (
        COPY, function(f"double t[40]; {THROUGH}"),
        "the target writes t[40], which is outside the array, when n = 41"),
    "a threshold": (
        COPY, function(f"{EACH} y[i] = n < 1000 ? x[i] : 0;"),
        "y[0] ends up with another value, when n = 1000"),
    "a sum that is not cleared": (
        COPY, function(f"{EACH} {{ double s; s += x[i]; y[i] = s; }}"),
        "the target reads s before it is set, when n = 1"),
    "a division ahead of its guard": (
        function(f"{EACH} if (k[i]) y[i] = n / k[i];"),
        function(f"{EACH} {{ int q = n / k[i]; if (k[i]) y[i] = q; }}"),
        "the target divides by zero"),
    "an optional array that is needed": (
        function(f"{EACH} y[i] = x ? x[i] : 0;"), COPY, "the target reads through a null pointer"),
    "negative data": (
        COPY, function(f"{EACH} y[i] = x[i] < 0 ? 0 : x[i];"), "ends up with another value"),
    "integers that pass through a float": (
        function(f"{EACH} k[i] += 1;"), function(f"{EACH} {{ float v = k[i] + 1; k[i] = v; }}"),
        "k[0] ends up with another value"),
    "a result at a size where the loop is empty": (*(
        function(f"{guard} for (int i = 1; i < n; i++) k[i] = 0; return *k;",
                 head="int f(int n, int *k)") for guard in ("", "if (n < 2) return 0;")),
        "the result ends up with another value, when n = 1"),
    "a counter that is cut to a byte": (
        function(f"{EACH} k[i] = i;"), function(f"{EACH} k[i] = (signed char) i;"),
        "k[128] ends up with another value, when n = 129"),
    "a division ahead of an empty loop": (
        function(f"{EACH} k[i] = 7 / n;"), function(f"int q = 7 / n; {EACH} k[i] = q;"),
        "the target divides by zero, when n = 0"),
    "a slip in the path for a unit stride": (*(
        function(f"{fast} {EACH} y[i * inc] = i;", head="void f(int n, int inc, double *y)")
        for fast in ("", f"if (inc == 1) {{ {EACH} y[i] = 0; return; }}")),
        "ends up with another value, when n = 2, inc = 1"),
    "a static that another function reads": (*(
        function(f"{EACH} t[{at}] = x[i];", "static double t[99]; double get(void) { return *t; }")
        for at in ("i", "i + 1")), "t[0] ends up with another value"),
    "statics that are all there is": (*(
        function(f"{EACH} t[i] *= {k};", "static double t[99];", "void f(int n)") for k in (2, 3)),
        "t[0] ends up with another value"),
    "repeated indices": (
        function(f"{EACH} y[k[i]] = x[i];"), function(f"{BACKWARDS} y[k[i]] = x[i];"),
        "ends up with another value"),
    "a result": (*(
        function(f"int c = {first}; {EACH} c += k[i]; return c;", head="int f(int n, int *k)")
        for first in (0, 1)), "the result ends up with another value"),
    "a global that is left out": (
        function(f"{EACH} {{ y[i] = x[i]; calls++; }}", "long calls;"), COPY,
        "calls ends up with another value"),
    "a size in a field": (
        on_matrix(BY_ROWS), on_matrix(BY_ROWS.replace("j < a->cols", "j < a->rows")),
        "ends up with another value, when a_rows = "),
    "another language": (COPY, in_mlir("%i + 1"), "in the target y[0] = x[1]"),
    "a race before what cannot run": (
        function(f"{EACH} y[0] += x[i]; other();"),
        function(f"#pragma omp parallel for\n{EACH} y[0] += x[i]; other();"),
        "the target has a race on y[0]: iteration i = 1 reads it in line 4 while iteration i = 0"),
}  # fmt: skip
NOT_WRONG = {
    "scratch space": (COPY, function(THROUGH, "static double t[1 << 24];")),
    "scratch space that both have": tuple(
        function(THROUGH.replace("t[i]", cell), "static double t[1 << 24];")
        for cell in ("t[i]", "t[n - i]")),
    "a static that nothing sets": tuple(
        function(f"{EACH} y[i] = zeros[{k}];", "static double zeros[2];") for k in (0, 1)),
    "an unset value that is never used": (
        COPY, function(f"double t[2]; {EACH} {{ t[0] = t[1]; y[i] = x[i]; }}")),
    "a read beyond the source's": (
        COPY, function(f"{EACH} {{ double next = x[i + 1]; y[i] = x[i]; }}")),
    "an overflow": (COPY, function(f"{EACH} {{ int far = i + 2147483647; y[i] = x[i]; }}")),
    "a source that traps": (
        function(f"double t[n - 1]; {THROUGH}"), function(f"{EACH} y[i] = 0;")),
    "an array without elements": (
        function(f"double t[n - 1]; {EACH} y[i] = n > 1;"), function(f"{EACH} y[i] = 1;")),
    "an assertion": (
        function(f"assert(n % 2 == 0); {EACH} y[i] = x[i];", "#include <assert.h>"),
        function("for (int i = 0; i < n; i += 2) { y[i] = x[i]; y[i + 1] = x[i + 1]; }")),
    "an early return": (function(f"if (n % 4) return; {EACH} y[i] = x[i];"), COPY),
    "an argument that is passed by value": (
        COPY, function("while (n-- > 0) *y++ = *x++;")),
    "another NaN": tuple(function(f"{EACH} y[i] = {sign}(0 / (x[i] * 0));") for sign in "+-"),
    "rows that lie apart": (on_matrix(BY_ROWS), on_matrix(BY_COLUMNS)),
    "another language": (COPY, in_mlir("%i")),
    "a long double": (COPY, function(f"{EACH} y[i] = x[i] * 0.1L / 0.1L;")),
}  # fmt: skip


@pytest.mark.parametrize("name", WRONG)
def test_each_kind_of_fault_has_a_witness(name):
    source, target, message = WRONG[name]
    assert message in str(answer(source, target).mismatch)


@pytest.mark.parametrize("name", NOT_WRONG)
def test_what_no_caller_can_see_is_no_witness(name):
    assert isinstance(answer(*NOT_WRONG[name]), Unknown)


SUM = "y[0] += x[i];"
IN_PARTS = (
    "double a = 0, b = 0; int i = 0; for (; i + 1 < n; i += 2) { a += x[i]; b += x[i + 1]; }"
    " if (i < n) a += x[i]; y[0] += a + b;"
)


def test_rounding_is_a_witness_unless_it_may_change():
    source, target = function(f"{EACH} {SUM}"), function(IN_PARTS)
    assert "by no more than rounding" in answer(source, target).mismatch.message
    assert isinstance(answer(source, target, may_reassociate=True), Unknown)


@pytest.mark.parametrize("may_reassociate", [False, True])
def test_a_fault_among_roundings_is_not_called_one(may_reassociate):
    target = function(IN_PARTS.replace("if (i < n)", "if (i < n && n < 5)"))
    found = answer(function(f"{EACH} {SUM}"), target, may_reassociate=may_reassociate).mismatch
    assert (found.message, found.parameters) == ("y[0] ends up with another value", (("n", 5),))


def test_a_small_slip_in_doubles_is_more_than_rounding():
    found = answer(COPY, function(f"{EACH} y[i] = x[i] * 1.000000001;")).mismatch
    assert "rounding" not in found.message


def reversed_at(**sizes):
    ends = Instance("S1", (0,)), Instance("S1", (1,))
    violation = Violation("flow", "k", (0,), *ends, tuple(sizes.items()))
    return Unknown(Doubt("a dependence is broken"), Refuted((violation,)))


@pytest.mark.parametrize(
    ("size", "top", "sizes"),
    [("n", "", {"n": 2}), ("N", "#define N 9000000", {"N": 9000000}), ("9000000", "", {})],
    ids=["a parameter", "a name", "a number"],
)
def test_a_candidate_stands_only_if_a_run_bears_it_out(size, top, sizes):
    def both(update):
        loops = (loop.replace(" n", f" {size}") for loop in (EACH, BACKWARDS))
        return [function(f"{loop} {update}", top, "void f(int n, unsigned *k)") for loop in loops]

    unknown = reversed_at(**sizes)
    assert answer(*both("k[0] = k[0] * 3 + i;"), unknown) is unknown.candidate
    with clock.time_limit(2):
        doubt = answer(*both("k[0] += i;"), unknown).doubt.cause
    assert doubt.startswith("a dependence is broken: S1(1) reads k[0] before S1(0) writes it")


def test_what_may_be_accessed_gives_no_witness_of_its_own():
    head, nest = "void f(int n, int s, int t, int *k)", f"{EACH} for (int j = 0; j < n; j++)"
    source, target = (
        function(f"{pragma}\n{nest} k[i * s + j * t] = 1;", head=head)
        for pragma in ("", "#pragma omp parallel for")
    )
    guess = replace(reversed_at(n=2, s=1, t=1).candidate.violations[0], are_exact=(False, False))
    assert isinstance(answer(source, target, Unknown(NO_PROOF.doubt, Refuted((guess,)))), Unknown)


def test_the_doubt_says_what_was_tried():
    assert answer(COPY, COPY).doubt.cause.startswith("no proof. No difference was seen at n = 9; ")
    stopped = answer(COPY, function("other(y);", "void other(double *);")).doubt.cause
    assert stopped == "no proof. Their results were not compared: what other does is not known"


def test_one_function_is_refuted_by_a_race_alone():
    racy = function(f"#pragma omp parallel for\n{EACH} y[i / 6] = y[i] + x[i];")
    found = refute_races(program(racy), NO_PROOF).mismatch
    assert (found.reason, found.subject, found.parameters) == ("race", "y[0]", (("n", 2),))
    assert found.location.text == "#pragma omp parallel for"
    assert (
        "No race was seen" in refute_races(program(racy.replace("/ 6", "")), NO_PROOF).doubt.cause
    )
