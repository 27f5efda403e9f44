"""The search for a witness takes its sizes from the target's blocks, tests and preconditions."""

import pytest

from recover.check.verdict import Unknown
from tests.claims.test_evaluation import EACH, IN_PARTS, SUM, answer, function

pytestmark = pytest.mark.usefixtures("cc")

TOP = "#include <assert.h>\n#include <math.h>\n#include <stdint.h>\n#include <string.h>"
GRID = "void f(int m, int n, int k, float *a, float *b, float *c)"
NEST = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) for (int p = 0; p < k; p++)"
PRODUCT = f"{NEST} c[i * n + j] += a[i * k + p] * b[p * n + j];"
COPY = f"{EACH} y[i] = x[i];"
STRIDED = "void f(int n, int step, float *x, float *y)"
GATHER = f"int at = 0; {EACH} {{ y[i] = x[at]; at += step; }}"


def found(source, target, head="void f(int n, double *x, double *y)", **options):
    return answer(function(source, TOP, head), function(target, TOP, head), **options)


def sizes(*pair, **options):
    return dict(found(*pair, **options).mismatch.parameters)


def test_a_slip_that_needs_a_second_block_in_two_dimensions():
    blocked = """
        for (int j0 = 0; j0 < n; j0 += 72) for (int p0 = 0; p0 < k; p0 += 40)
          for (int i = 0; i < m; i++) for (int j = j0; j < n && j < j0 + 72; j++)
            for (int p = p0; p < k && p < p0 + 40; p++)
              c[i * n + j] += a[i * k + p] * b[(j0 && p0 ? p - p0 : p) * n + j];"""
    assert sizes(PRODUCT, blocked, GRID) == {"m": 1, "n": 73, "k": 41}


def test_a_slip_that_needs_a_whole_register_tile_in_a_later_block():
    tiled = """
        for (int p0 = 0; p0 < k; p0 += 36) for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
          int is_whole = i < m / 3 * 3 && j < (n & ~7);
          for (int p = p0; p < k && p < p0 + 36; p++)
            if (is_whole) c[i * n + j] += a[i * k + p - p0] * b[p * n + j];
            else c[i * n + j] += a[i * k + p] * b[p * n + j];
        }"""
    assert sizes(PRODUCT, tiled, GRID) == {"m": 3, "n": 8, "k": 37}


def test_a_slip_at_one_remainder():
    assert sizes(COPY, f"if (n > 16 && (n & 15) == 11) n--; {COPY}") == {"n": 27}


def test_the_sizes_meet_the_preconditions():
    head = "void f(int n, int rows, int pitch, double *x, double *y)"
    opening = "assert(n % 12 == 0 && pitch == n); if (rows < 11) return;"
    loops = f"for (int r = 0; r < rows; r++) {EACH} y[r * n + i] = x[r * pitch + i]"
    assert sizes(f"{opening} {loops};", f"{loops} + 1;", head) == {"n": 12, "rows": 11, "pitch": 12}


def test_a_slip_behind_a_test_on_the_product_of_the_sizes():
    chosen = sizes(PRODUCT, f"if (m * n * k >= 3000 && n % 7 == 0) n--; {PRODUCT}", GRID)
    assert chosen["m"] * chosen["n"] * chosen["k"] >= 3000
    assert chosen["n"] % 7 == 0


def test_a_slip_in_the_version_for_a_stride_of_one():
    target = f"if (step == 1) {{ {EACH} y[i] = x[i % 24]; return; }} {GATHER}"
    assert sizes(GATHER, target, STRIDED) == {"n": 25, "step": 1}


def test_a_slip_that_needs_a_stride_of_one_a_long_row_and_a_misaligned_start():
    loop = "for (int i = 0; i < n * step; i += step) y[i] = x[i];"
    target = f"if (step == 1 && n >= 100 && (uintptr_t) x % 32) n--; {loop}"
    assert sizes(loop, target, STRIDED) == {"n": 100, "step": 1, "(uintptr_t) x % 64": 4}


def test_rows_that_a_pointer_steps_through_lie_apart():
    head = "void f(int n, int pitch, float *y)"
    by_rows = f"{EACH} {{ for (int j = 0; j < n; j++) y[j] = i; y += pitch; }}"
    by_columns = f"for (int j = 0; j < n; j++) {{ float *p = y + j; {EACH} *p = i, p += pitch; }}"
    assert isinstance(found(by_rows, by_columns, head), Unknown)


def test_a_slip_in_the_version_for_one_factor():
    head, scaled = "void f(int n, double beta, double *y)", f"{EACH} y[i] *= beta;"
    assert sizes(scaled, f"if (beta == 3) beta = 2; {scaled}", head) == {"n": 1, "beta": 3}


@pytest.mark.parametrize(("test", "excess"), [("& 31", 8), ("% 32 == 16", 16)])
def test_a_slip_for_arrays_that_are_not_aligned(test, excess):
    chosen = sizes(COPY, f"if ((uintptr_t) y {test}) n--; {COPY}")
    assert chosen == {"n": 1, "(uintptr_t) y % 64": excess}


def test_a_target_may_test_the_alignment_of_its_own_buffer():
    staged = f"double b[n + 1]; {EACH} b[i] = x[i]; if ((uintptr_t) b % 16 == 0) n--;"
    assert sizes(COPY, f"{staged} {EACH} y[i] = b[i];") == {"n": 1}


def test_an_aligned_load_from_an_odd_element():
    pairs = "for (int i = 0; i + 2 < n; i += 2)"
    source = function(f"{pairs} y[i] = x[i + 1], y[i + 1] = x[i + 2];")
    target = function(
        f"{pairs} _mm_storeu_pd(y + i, _mm_load_pd(x + i + 1));", "#include <emmintrin.h>"
    )
    message = answer(source, target).mismatch.message
    assert message == "the target takes x[1] to be aligned to 16 bytes, which it is not"
    assert isinstance(answer(source, target.replace("_load_", "_loadu_")), Unknown)


def test_a_regrouped_sum_with_a_late_slip_gets_no_advice_to_reassociate():
    target = IN_PARTS.replace("if (i < n)", "if (i < n && n < 200)")
    mismatch = found(f"{EACH} {SUM}", target).mismatch
    assert mismatch.message == "y[0] ends up with another value"
    assert dict(mismatch.parameters)["n"] > 200


def test_a_narrower_type_gets_no_advice_to_reassociate():
    mismatch = found("*y = sqrt(*x);", "*y = sqrtf(*x);").mismatch
    assert mismatch.message == "y[0] ends up with another value, by no more than rounding"


QUOTIENTS = f"double s = 0; {EACH} s += 3 * x[i] * x[i]; {EACH} y[i] = x[i] / s;"
TUNED = f"""
    double t[4] = {{0, 0, 0, 0}};
    for (int i = 0; i < n; i += 4) {{
      double padded[4] = {{0, 0, 0, 0}};
      memcpy(padded, x + i, (n - i < 4 ? n - i : 4) * sizeof *x);
      for (int l = 0; l < 4; l++) t[l] = fma(padded[l], padded[l], t[l]);
    }}
    double r = 1 / (3 * (t[0] + t[1] + t[2] + t[3])); {EACH} y[i] = x[i] * r;"""


def test_what_is_equal_over_the_reals_is_no_witness_under_reassociation():
    assert isinstance(found(QUOTIENTS, TUNED, may_reassociate=True), Unknown)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("padded[l], t[l])", "t[l], padded[l])"),
        ("1 / (3", "1.000001 / (3"),
        ("t[3]))", "0) + t[3])"),
        ("padded[4] = {0, 0, 0, 0}", "padded[4] = {0, 0, 0, 1}"),
    ],
    ids=["fma", "reciprocal", "factor", "padding"],
)
def test_what_differs_over_the_reals_is_one(right, wrong):
    assert found(QUOTIENTS, TUNED.replace(right, wrong), may_reassociate=True).mismatch


def test_an_exponential_that_only_the_target_lets_overflow_is_not_rounding():
    head = "void f(float a, float b, float *y)"
    source = "float top = fmaxf(a, b); *y = expf(a - top) / (expf(a - top) + expf(b - top));"
    assert found(source, "*y = expf(a) / (expf(a) + expf(b));", head, may_reassociate=True).mismatch
    both = "*y = 1 / (1 + expf(a)) * b;", "*y = b / (1 + expf(a));"
    assert isinstance(found(*both, head, may_reassociate=True), Unknown)
