"""Sums may be regrouped, and the verdict is that of the compiled programs, but for rounding."""

import math

import pytest

import recover

pytestmark = pytest.mark.usefixtures("cc")

HEAD = "void f(int n, double a, double C[n][n], double A[n][n], double *x, double *y, int *Z)"
I, J, K = (f"for (int {c} = 0; {c} < n; {c}++)" for c in "ijk")  # noqa: E741
PAIRS, REST = "int i = 0; for (; i + 2 <= n; i += 2)", "for (; i < n; i++)"
LANES = "for (int l = 0; l < 4; l++)"
BLOCKS, BLOCK = "for (int b = 0; b < n; b += 4)", "for (int k = b; k < n && k < b + 4; k++)"
DOT = f"double s = 0; {I} s += x[i] * A[0][i]; y[0] = s;"
BYTE = "(unsigned char)(40 * Z[i])"
GEMM = f"{I} {J} {{ C[i][j] *= x[0]; {K} C[i][j] += a * A[i][k] * A[k][j]; }}"


def summed(term):
    return f"double s = 0; {I} s += {term.replace('@', 'x[i]')}; y[0] = s;"


def padded(term):
    return f"""double s[4]; {LANES} s[l] = 0;
      {BLOCKS} {LANES} {{ double v = b + l < n ? x[b + l] : 0; s[l] += {term.replace("@", "v")}; }}
      y[0] = (s[0] + s[2]) + (s[1] + s[3]);"""


# Each has a source, a target, and slips as replacements in the target.
REALS = {
    "two accumulators": (
        DOT,
        f"""double s = 0, t = 0; {PAIRS} {{ s += x[i] * A[0][i]; t += A[0][i + 1] * x[i + 1]; }}
          {REST} s += x[i] * A[0][i]; y[0] = s + t;""",
        [("s + t", "s + t + t"), ("t = 0", "t = 1"), ("t +=", "t = s +"), ("x[i + 1]", "x[i]")]),
    "a horizontal sum": (
        summed("@ * @"),
        padded("@ * @").replace("y[0] = (s[0] + s[2]) + (s[1] + s[3])", f"""double h[4];
          {LANES} h[l] = s[l] + s[(l + 2) % 4]; y[0] = h[0] + h[1]"""),
        [("h[1]", "h[2]"), (": 0", ": 1")]),
    "a sum for each block, times a factor": (
        GEMM,
        f"""{I} {J} C[i][j] = x[0] * C[i][j]; {BLOCKS} {J} {I} {{ double s = 0;
          {BLOCK} s = fma(A[k][j], A[i][k], s); C[i][j] += a * s; }}""",
        [("+= a * s", "= a * (s + C[i][j])"), ("k < b + 4", "k <= b + 4"), ("a * s", "s / a")]),
    "a reciprocal": (
        f"{I} y[i] = x[i] / sqrt(a) / 5;",
        f"double r = 0.2 / sqrt(a); {I} y[i] = r * x[i];",
        [("0.2 /", "0.2 *"), ("0.2", "0.2001")]),
    "fused steps of a stencil": (
        f"{K} for (int i = 1; i < n; i++) y[i] = a * y[i - 1] + y[i] / 3;",
        f"{K} for (int i = 1; i < n; i++) y[i] = fma(y[i - 1], a, y[i] * (1.0 / 3));",
        [("a, y[i] * (1.0 / 3)", "1.0 / 3, y[i] * a")]),
    "a sum of sums": (
        f"""double t[n]; {I} {{ t[i] = 0; {J} t[i] += A[i][j]; }}
          {I} {{ y[i] = 0; {J} y[i] += sqrt(t[j]) * t[i]; }}""",
        f"""double t[n]; {I} t[i] = 0; {J} {I} t[i] += A[i][n - 1 - j];
          {I} {{ double s = 0; {J} s += sqrt(t[j]); y[i] = t[i] * s; }}""",
        [("n - 1 - j", "j / 2")]),
    "a sum under a test": (
        f"double s = 0; {I} if (x[i] > a) s += x[i]; y[0] = s;",
        f"""double s = 0, t = 0; {PAIRS} {{ if (x[i] > a) s += x[i];
          t += x[i + 1] > a ? x[i + 1] : 0; }} {REST} if (x[i] > a) s += x[i]; y[0] = t + s;""",
        [("x[i + 1] : 0", "0 : x[i + 1]")]),
    "two maxima": (
        f"double m = x[0]; {I} m = fmax(m, x[i]); y[0] = m;",
        f"""double m = x[0], p = m; {PAIRS} {{ m = x[i] > m ? x[i] : m; p = fmax(x[i + 1], p); }}
          {REST} m = fmax(m, x[i]); y[0] = fmax(m, p);""",
        [("fmax(m, p)", "fmin(m, p)"), ("x[i] : m", "m : x[i]")]),
    "an absolute value": (
        summed("fabs(@ - a)"), summed("(@ - a > 0 ? @ - a : -(@ - a))"),
        [("> 0", "< 0")]),
    "two products": (
        f"double s = 1; {I} s *= x[i]; y[0] = s;",
        f"""double s = 1, t = 1; {PAIRS} {{ s *= x[i]; t *= x[i + 1]; }}
          {REST} s *= x[i]; y[0] = s * t;""",
        [("t = 1", "t = 0")]),
    "a prefix sum": (
        f"double s = 0; {I} y[i] = s += x[i];",
        f"{I} {{ double s = 0; for (int j = i; j >= 0; j--) s += x[j]; y[i] = s; }}",
        [("j >= 0", "j > 0")]),
}  # fmt: skip
INTEGERS = {
    "a sum": (
        f"{I} Z[n] += Z[i] * i;",
        f"""int s = 0, t = 0; {PAIRS} {{ s += Z[i] * i; t -= Z[i + 1] * (i + 1); }}
          {REST} s += Z[i] * i; if (n > 0) Z[n] += s - t;""",
        [("s - t", "s + t"), ("* (i + 1)", "* i")]),
    "a checksum": (
        f"int s = 0; {I} s ^= Z[i]; y[0] = s;",
        f"""int s = 0, t = 0; {PAIRS} {{ s ^= Z[i]; t ^= Z[i + 1]; }}
          {REST} s ^= Z[i]; y[0] = s ^ t;""",
        [("y[0] = s ^ t", "y[0] = s ^ t ^ t"), ("y[0] = s ^", "y[0] = s |")]),
    "two banks of counters": (
        f"{I} H[Z[i] & 3]++;",
        f"""int b[2][4] = {{{{0}}}}; {PAIRS} {{ b[0][Z[i] & 3]++; b[1][Z[i + 1] & 3]++; }}
          {REST} b[0][Z[i] & 3]++; {LANES} H[l] += b[0][l] + b[1][l];""",
        [("b[1][Z[i + 1] & 3]++", "b[1][Z[i + 1] & 3] = 1"), ("1] & 3", "1] & 1")]),
    "a sum of bytes": (
        f"unsigned char s = 0; {I} s += 40 * Z[i]; y[0] = s;",
        f"""unsigned char s = 0, t = 0; {PAIRS} {{ s += 40 * Z[i]; t -= 40 * Z[i + 1]; }}
          {REST} s += 40 * Z[i]; s -= t; y[0] = s;""",
        [("s -= t; y[0] = s", "y[0] = s - t"), ("s -= t", "s ^= t")]),
    "the largest byte": (
        f"unsigned char s = 0; {I} if ({BYTE} > s) s = {BYTE}; y[0] = s;",
        f"""unsigned char s = 0, t = 0; {I} {{ unsigned char v = {BYTE};
          if (i % 2) s = v > s ? v : s; else if (t < v) t = v; }} s = s > t ? s : t; y[0] = s;""",
        [("t < v", "(signed char)t < (signed char)v"), ("t < v", "t < (signed char)v"),
         ("s > t", "s < t")]),
    "a count": (
        f"int s = 0; {I} if (Z[i] > 4) s++; y[0] = s;",
        f"int s = 0; {I} s += Z[i] > 4; y[0] = s;",
        [("Z[i] > 4", "Z[i] > 4 ? 0 : 1"), ("Z[i] > 4", "Z[i] > 4 ? 2 : 0")]),
    "quotients under a test": (
        f"int s = 0; {I} if (Z[i]) s += 99 / Z[i]; y[0] = s;",
        f"""int s = 0, t = 0; {PAIRS} {{ if (Z[i]) s += 99 / Z[i];
          if (Z[i + 1]) t += 99 / Z[i + 1]; }} {REST} if (Z[i]) s += 99 / Z[i]; y[0] = s + t;""",
        [("t += 99 /", "t += 99 %")]),
    "a choice by a counter": (
        f"{I} y[i] = (i > 0 ? y[i - 1] : 0) + x[i] / 4;",
        f"double s = 0; {I} y[i] = s += 0.25 * x[i];",
        [("s = 0", "s = a")]),
}  # fmt: skip
NOT_A_NUMBER = {
    "0 / 0 in the padding": (summed("@ / @"), padded("@ / @")),
    "0 * log(0) in the padding": (summed("@ * log(@)"), padded("@ * log(@)")),
    "infinities that do not cancel": (
        summed("log(@ - 1)"),
        summed("log(@ - 1) + log(@ - 1) - log(@ - 1)"),
    ),
    "the mean of nothing": (summed("@ / n"), summed("@").replace("= s;", "= s / n;")),
}
GUARDED = "Z[i] ? Z[n] / Z[i] : 0"
UNEQUAL = {
    "a store that changes its own test": (
        f"{I} if (H[0] > 0) {{ H[Z[i] & 3] = 0; y[i] = 1; }}",
        f"{I} {{ if (H[0] > 0) H[Z[i] & 3] = 0; if (H[0] > 0) y[i] = 1; }}"),
    "a division with no guard": (
        f"{I} y[i] = {GUARDED};", f"int z = 0; {I} y[i] = ({GUARDED}) + z * (Z[n] / Z[i]);"),
    "a division before its guard": (
        f"{I} if (Z[i]) H[0] += 9 / Z[i];",
        f"int s = 0; {I} {{ int q = 9 / Z[i]; if (Z[i]) s += q; }} H[0] += s;"),
    "a constant that is almost 1": (
        summed("@"), summed("@").replace("s +=", "s = s * 0.99999999999999989 +")),
}  # fmt: skip
MAIN = """int main(void) {
  static double C[144], A[144], x[144], y[144];
  static int Z[144];
  for (int n = 0; n < 12; n++) {
    for (int k = 0; k < 144; k++)
      C[k] = k % 5, A[k] = k * 7 % 23 + 1, x[k] = (k + n) * 5 % 13 + 1,
      y[k] = k % 3, Z[k] = k * k % 19;
    f(n, 3, (void *)C, (void *)A, x, y, Z);
    double h = 0;
    for (int k = 0; k < 144; k++) h += (k + 1) * (C[k] + 3 * y[k] + 7 * Z[k] + H[k % 4]);
    printf("%.17g ", h);
  }
}"""


def function(loops):
    return f"#include <math.h>\nint H[4];\n{HEAD} {{\n{loops}\n}}\n"


def agree(printed, *programs):
    texts = (f"#include <stdio.h>\n{function(loops)}{MAIN}" for loops in programs)
    ours, theirs = (map(float, printed(text, "-lm").split()) for text in texts)
    return all(math.isclose(a, b, rel_tol=1e-12) for a, b in zip(ours, theirs, strict=True))


def proof(source, target, reassociate):
    """The verdict, if it is a proof."""
    options = recover.ReadOptions(reassociate=reassociate)
    try:
        verdict = recover.verify(function(source), function(target), options=options)
    except (recover.InputError, recover.UndecidedError):
        return None
    return verdict if verdict.proved else None


def reassociated(verdict):
    return {
        name for own in verdict.assumptions if own.kind == "reassociation" for name in own.names
    }


@pytest.mark.parametrize("name", [*REALS, *INTEGERS])
def test_a_regrouped_sum_is_proved(name, printed):
    source, target, _ = (REALS | INTEGERS)[name]
    assert agree(printed, source, target)
    assert bool(reassociated(proof(source, target, name in REALS))) == (name in REALS)


@pytest.mark.parametrize("name", ["two accumulators", "a reciprocal", "two maxima"])
def test_reals_need_the_flag(name):
    assert not proof(*REALS[name][:2], reassociate=False)


@pytest.mark.parametrize(
    ("name", "slip"), [(name, slip) for name, own in (REALS | INTEGERS).items() for slip in own[2]]
)
def test_a_slip_is_not_proved(name, slip, printed, no_witnesses):
    source, target, _ = (REALS | INTEGERS)[name]
    assert not agree(printed, source, target.replace(*slip))
    assert not proof(source, target.replace(*slip), reassociate=True)


@pytest.mark.parametrize("name", NOT_A_NUMBER)
def test_a_term_that_is_not_a_number_is_not_zero(name, printed, no_witnesses):
    assert not agree(printed, *NOT_A_NUMBER[name])
    assert not proof(*NOT_A_NUMBER[name], reassociate=True)


def test_a_bank_that_data_may_overrun_is_not_proved(no_witnesses):
    source, target, _ = INTEGERS["two banks of counters"]
    assert not proof(source.replace("& 3", "& 7"), target.replace("& 3", "& 7"), reassociate=False)


@pytest.mark.parametrize("name", UNEQUAL)
def test_these_are_not_the_same(name, no_witnesses):
    assert not proof(*UNEQUAL[name], reassociate=True)


@pytest.mark.parametrize(
    ("name", "clause"), [("two maxima", "is a NaN"), ("a sum of sums", "no divisor is 0")]
)
def test_what_only_holds_of_numbers_is_assumed(name, clause):
    assumptions = proof(*REALS[name][:2], reassociate=True).assumptions
    assert any(own.message.endswith(clause) for own in assumptions)


def test_a_clause_of_the_source_allows_another_order_for_its_own_sum_alone(no_witnesses):
    clause = "\n#pragma omp parallel for reduction(+:s)\n"
    first = f"double s = 0, t = 0; {clause} {I} s += x[i];\n y[0] = s;"
    source = f"{first} {I} t += A[0][i]; y[1] = t;"
    second = f"{I} s += A[0][i];\n y[1] = s;"
    held = source.replace("s += x[i];", "{ double v = x[i]; s += v; }")
    assert proof(source, held, reassociate=False)
    assert not proof(source, f"{first} s = 0; {clause} {second}", reassociate=False)
    assert reassociated(proof(source, f"{first} s = 0; {clause} {second}", reassociate=True))


def test_a_clause_that_moves_outward_is_seen_to_reassociate(no_witnesses):
    clause = "\n#pragma omp parallel for reduction(+:s)\n"
    row = "for (int j = 0; j < n; j++) s += A[i][j];\n y[0] = s;"
    source, target = f"double s = 0; {I} {clause} {row}", f"double s = 0; {clause} {I} {row}"
    assert reassociated(proof(source, target, reassociate=False)) == {"s"}


def test_a_refusal_names_the_two_values(no_witnesses):
    with pytest.raises((recover.InputError, recover.UndecidedError), match="value of line 4 of"):
        recover.verify(function(DOT), function(REALS["two accumulators"][1]))


def test_only_the_sum_that_is_regrouped_is_named():
    top = f"double m = 0; {I} m = fmax(m, x[i]);"
    source = f"{top} double s = 0; {I} s += exp(x[i] - m); y[0] = sqrt(s);"
    target = f"""{top} double s = 0, t = 0;
      {PAIRS} {{ s += exp(x[i] - m); t += exp(x[i + 1] - m); }}
      {REST} s += exp(x[i] - m); y[0] = sqrt(s + t);"""
    assert reassociated(proof(source, target, reassociate=True)) == {"s"}
