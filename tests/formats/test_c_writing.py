"""The compiler is the judge here: rewritten C must print what the original prints."""

import shutil
from dataclasses import replace

import pytest

from recover import ReadOptions, RecoverError, apply
from recover.api.inputs import load_kernel
from recover.codegen.c import writer as c
from recover.support.errors import LimitError
from recover.system import tools

pytestmark = [
    pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler"),
    pytest.mark.usefixtures("short_read_back"),
]

PROGRAM = """#include <math.h>
#include <stdio.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#ifndef N
#define N 21
#endif
#define STRIDE 3
static double A[64][64]; static float F[64]; static unsigned U[64]; static signed char C[64];
static inline double square(double v) { return v * v; }
static void f(int n, size_t m) {
  int i, j;
#pragma scop
%s
#pragma endscop
}
int main(void) {
  for (int i = 0; i < 64; i++) {
    F[i] = 1.0f / (i + 1), U[i] = 2654435761u * i, C[i] = i - 32;
    for (int j = 0; j < 64; j++) A[i][j] = (i * 7 + j * 3) %% 11 / 3.0;
  }
  f(19, 13);
  for (int i = 0; i < 64; i++) {
    printf("%%a %%u %%d\\n", F[i], U[i], C[i]);
    for (int j = 0; j < 64; j++) printf("%%a\\n", A[i][j]);
  }
}
"""

CASES = {
    "tiles": (
        """for (i = 1; i < N; i++) for (j = 1; j < n; j++)
             A[i][j] += A[i-1][j] / (1 + square(A[i][j-1]));""",
        "Skew([S1], 3, 1, 2); Tile([0], [4, 5]); Skew([S1], 1, 3, 1)",
    ),
    "strides": (
        """for (i = n; i > -4; i -= STRIDE) for (j = MAX(i, 2); j <= MIN(n, i + 9); j += 2)
             if (i % 2 == -1 || (j >> 1 & 1)) A[i + 4][j] += i / 2; else A[j][i / 2 + 2] *= 0.3;""",
        "Stripmine([0], 4); Shift([S1, S2], 5, 7)",
    ),
    "types": (
        """for (size_t k = 0; k < m; k++) { U[k] = U[k] * (k - 3) / 7 + C[k]; C[k] *= 9.5f;
             F[k] = F[k] / 3 + sqrtf(F[k + 1]) * (float)A[k][0] - !F[k] + (C[k] < U[k]); }
           for (i = 0; i < n; i++) U[i] = (U[i] * i) / 5 ^ ~0xf0 >> 2;""",
        "Shift([S1, S2, S3], 1, -5); Grain([S4], 1, 3)",
    ),
    "clamped": (
        "for (i = 0; i < n; i++) A[0][MIN(i, 7)] += F[MAX(i - 1, 0)] + (i > 2 && F[i - 3] < 0.2);",
        'IndexSetSplit([S1], "i <= 4"); Split([0, 1])',
    ),
    "locals": (
        """for (i = 0; i < n; i++) { double s = 0, t = i;
             for (j = 0; j < i; j++) s += A[i][j] - t, t--;
             F[i] = s; }""",
        "Stripmine([0], 8)",
    ),
}  # fmt: skip


def printed(source, folder, *flags):
    program = folder / "program"
    command = ["cc", "-Wall", "-Werror", "-Wno-unknown-pragmas", "-Wno-unused", "-Wno-parentheses"]
    command += ["-ffp-contract=off", *flags, "-x", "c", "-", "-o", program, "-lm"]
    tools.run(command, "cc", stdin=source)
    return tools.run([program], "the program").out


def rewritten(source, script="\n", **options):
    return apply(source, script, to="c", **options).text


@pytest.mark.parametrize("case", CASES)
def test_new_loops_and_typed_bodies_compute_what_the_original_does(case, tmp_path):
    region, script = CASES[case]
    source = PROGRAM % region
    expected = printed(source, tmp_path)
    result = rewritten(source, script)
    assert printed(result, tmp_path) == expected
    assert printed(rewritten(result), tmp_path) == expected

    kernel = replace(load_kernel(source), name="", origin=None)
    written = {a.array for s in kernel.computations for a in s.accesses if a.is_write}
    scalars = [a.name for a in kernel.arrays if a.name in written and not a.extents]
    order = dict.fromkeys(a.array for s in kernel.computations for a in s.accesses)
    arguments = [*kernel.schedule.parameters, *("&" * (name in scalars) + name for name in order)]
    call = "".join(f"double {name};" for name in scalars) + f"kernel({', '.join(arguments)});"
    function = c.write(kernel, kernel.schedule)
    assert printed(function + PROGRAM % call, tmp_path) == expected


def test_named_sizes_stay_names_and_folded_ones_are_guarded(tmp_path):
    source = PROGRAM % "for (i = 0; i < N; i += STRIDE) F[i] = i;"
    result = rewritten(source, "Stripmine([0], 8)")
    assert printed(result, tmp_path, "-DN=50") == printed(source, tmp_path, "-DN=50")
    with pytest.raises(RecoverError, match="these loops were made for STRIDE = 3"):
        printed(result.replace("#define STRIDE 3", "#define STRIDE 4"), tmp_path)


def test_the_rest_of_the_file_stays_and_parallel_loops_get_a_pragma():
    above = "/* é */\nvoid f(int n, float A[n][n])\n{\n\tint i, j;\n"
    below = "\n\tA[0][0] = 1; // kept\n}\n"
    old = "\tfor (i = n - 1; i > 0; i--)\n\t\tfor (j = 0; j < n; j++)\n\t\t\tA[i][j] += A[i-1][j];"
    new = (
        "\t#pragma omp parallel for\n\tfor (int j = 0; j < n; j++)\n"
        "\t\tfor (int i = n - 1; i >= 1; i--)\n\t\t\tA[i][j] += A[i-1][j];"
    )
    source, expected = (f"{above}#pragma scop\n{s}\n#pragma endscop{below}" for s in (old, new))
    assert rewritten(source, "Interchange([S1], 1, 3)", openmp=True) == expected


@pytest.mark.parametrize(("mark", "end"), [("", "\r\n"), ("\ufeff", "\r\n"), ("\ufeff", "\n")])
def test_the_rest_of_the_file_stays_byte_for_byte(mark, end, tmp_path):
    above = "/* Build:\n$ cc -c f.c\n soft\xadhyphen */\nvoid f(int n, int A[n]) {\n#pragma scop\n"
    below = "\n#pragma endscop\n}"
    old, new = (
        f"{mark}{above}  for (int i = {head})\n    A[i] = i;{below}".replace("\n", end) + "\n// end"
        for head in ("0; i < n; i++", "n - 1; i >= 0; i--")
    )
    (tmp_path / "f.c").write_bytes(old.encode())
    assert rewritten(tmp_path / "f.c", "Reverse([S1], 1)") == new


def test_a_scalar_declared_in_a_loop_stays_there_if_the_loop_is_parallel():
    source = PROGRAM % "for (i = 0; i < n; i++) { float t = F[i]; F[i] = t * t; }"
    result = rewritten(source, openmp=True)
    assert result.index("#pragma omp") < result.index("i < n") < result.index("float t;")


def test_a_function_of_its_own_includes_the_header_of_what_it_calls():
    kernel = load_kernel("void f(int n, int *A) { for (int i = 0; i < n; i++) A[i] = abs(A[i]); }")
    function = c.write(replace(kernel, origin=None), kernel.schedule)
    assert "#include <stdlib.h>" in function


def test_a_function_without_pragmas_keeps_its_declarations_and_its_return():
    head, tail = "int f(int n, int A[n]) {\n  int s = 0;\n", "\n  return s;\n}\n"
    source = f"{head}  for (int i = 0; i < n; i++) s += A[i];{tail}"
    expected = f"{head}  for (int i = n - 1; i >= 0; i--)\n    s += A[i];{tail}"
    assert rewritten(source, "Reverse([S1], 1)", options=ReadOptions(reassociate=True)) == expected


def test_a_region_that_is_a_loops_whole_body_gets_braces(tmp_path):
    region = "for (i = 0; i < n; i++) { F[i] += t; U[i] += t; }"
    source = (PROGRAM % region).replace("#pragma scop", "for (int t = 0; t < 3; t++)\n#pragma scop")
    assert printed(rewritten(source, "Split([0, 1])"), tmp_path) == printed(source, tmp_path)


def test_counters_are_widened_or_refused_before_they_overflow(tmp_path):
    source = PROGRAM % "for (i = 0; i < n; i++) F[i] = i;"
    assert "for (int i" in rewritten(source)
    wide = rewritten(source, "Grain([S1], 1, 1000000000)")
    assert printed(wide, tmp_path, "-ftrapv") == printed(source, tmp_path)
    with pytest.raises(LimitError, match="overflow 64-bit integers"):
        rewritten(source, f"Grain([S1], 1, {2**40})")


@pytest.mark.parametrize(
    ("region", "after", "cause"),
    [
        ("#ifndef X\nF[0] = 1;\n#endif", "", "this directive would be lost"),
        ("#define ONE 1\nF[0] = ONE;", "", "this directive would be lost"),
    ],
)
def test_a_region_that_other_code_leans_on_is_not_replaced(region, after, cause):
    source = (PROGRAM % region).replace("#pragma endscop", f"#pragma endscop\n{after}")
    with pytest.raises(RecoverError, match=cause):
        rewritten(source)


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("#pragma GCC unroll 4", "", "this would apply to another loop"),
        ("#pragma omp parallel for", "", "this would apply to another loop"),
    ],
)
def test_a_region_that_earlier_code_leans_on_is_not_replaced(before, after, cause):
    source = PROGRAM % "for (i = 0; i < n; i++) F[i] = 0;"
    source = source.replace("#pragma scop", f"{before}\n#pragma scop")
    with pytest.raises(RecoverError, match=cause):
        rewritten(source.replace("#pragma endscop", f"#pragma endscop\n{after}"))


def test_a_schedule_without_statements_calls_a_function_for_each():
    assert rewritten("S(int, j): [j int] : 0 <= int < N and 0 <= j <= int") == (
        "void S(int, int);\n\nvoid kernel(int N)\n{\n  for (int j = 0; j < N; j++)\n"
        "    for (int int_ = j; int_ < N; int_++)\n      S(int_, j);\n}\n"
    )
    with pytest.raises(RecoverError, match="S, which has no domain"):
        rewritten("S: [i]")
