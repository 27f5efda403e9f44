import os
import shutil

import islpy as isl
import pytest
from hypothesis import given, settings, strategies as st

from recover import ReadOptions, RecoverError
from recover.api.changes import load_change
from recover.api.inputs import load_kernel, load_kernels
from recover.frontends.c.builder import parsing
from recover.frontends.c.preprocessing import preprocessor
from recover.poly.row import Row
from recover.poly.scop.body import Cast, Literal, Load, Operation, Store
from recover.support import limits
from recover.support.errors import LimitError, ToolError

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C preprocessor")

HEAD = (
    "void f(int n, int m, unsigned u, double x, double A[n], double B[n][m], int *P)\n{ int i, j;"
)
STRAYS = ["", "{", "}", "(", ")", ";", "*", ",", "int", "else", "i", "1.5", "'", "[", "struct"]


def in_function(region, above=""):
    """The region starts on line 5."""
    return f"{above}\n{HEAD}\n#pragma scop\n{region}\n#pragma endscop\n}}\n"


def points(kernel, name="S1"):
    s = kernel.schedule[name]
    return spelled_set(", ".join(s.iterators), s.domain.text(s.iterators))


def spelled_set(iterators, condition):
    return isl.Set(f"[n, m, u, N] -> {{ [{iterators}] : {condition} }}")


def accesses(kernel, number=0):
    iterators = kernel.schedule.statements[number].iterators
    return {
        f"{'write' if a.is_write else 'read'} {a.array}"
        + "".join(f"[{row.text(iterators)}]" for row in a.subscripts)
        for a in kernel.computations[number].accesses
    }


@pytest.mark.parametrize(
    ("head", "row", "domain"),
    [
        ("for (i = 0; i < n; i++)", "i", "0 <= i < n"),
        ("for (long i = n; i > 0; --i)", "-i", "0 < i <= n"),
        ("for (i = 1; n >= i; i += 3)", "i", "1 <= i <= n and i mod 3 = 1"),
        ("for (i = n; i >= m; i = i - 2)", "-i", "m <= i <= n and (n - i) mod 2 = 0"),
        ("for (i = max(0, m); i < min(n, 9); i++)", "i", "i >= 0 and i >= m and i < n and i < 9"),
        ("for (i = 0; i < (n > m ? n : m); i++)", "i", "i >= 0 and (i < n or i < m)"),
        ("for (i = 0; i < n && 2 * i < m; i++)", "i", "0 <= i < n and 2i < m"),
        ("for (i = -9; i < n / 2; i++)", "i",
         "i >= -9 and (n >= 0 and 2i+2 <= n or n < 0 and 2i < n)"),
        ("for (i = ceild(m, 4); i <= floord(n, 4); i++)", "i", "m <= 4i <= n"),
        ("for (i = 0; i != n; i++)", "i", "0 <= i < n"),
        ("for (i = 0; i < n; i++) if (i % 2 && !(i == m))", "i",
         "0 <= i < n and i mod 2 = 1 and i != m"),
        ("for (i = 0; i < n; i++) if (i < 3 || i > m) ; else", "i", "3 <= i < n and i <= m"),
    ],
)  # fmt: skip
def test_a_loop_gives_its_row_and_domain(head, row, domain):
    kernel = load_kernel(in_function(f"{head} A[i] = 0;"))
    assert kernel.schedule["S1"].alpha[0].text(["i"]) == row
    assert points(kernel).is_equal(spelled_set("i", domain))


def test_statements_are_numbered_and_placed_as_in_clan():
    region = """x = 0;
        for (i = 0; i < n; i++) { if (i > 1) { A[i] = 1; } else A[i] = 2; ;
          { for (j = 0; j < m; j++) B[i][j] = 3; } x++; }"""
    schedule = load_kernel(in_function(region)).schedule
    paths = {s.name: s.beta for s in schedule}
    assert paths == {"S1": (0,), "S2": (1, 0), "S3": (1, 1), "S4": (1, 2, 0), "S5": (1, 3)}


def test_compound_and_chained_assignments_give_every_access():
    kernel = load_kernel(in_function("for (i = 0; i < n; i++) x = A[i] += *(P + i) * B[i][m - 1];"))
    expected = {"write x", "write A[i]", "read A[i]", "read P[i]", "read B[i][m-1]"}
    assert accesses(kernel) == expected


def test_an_affine_test_guards_the_accesses_beneath_it():
    kernel = load_kernel(in_function("for (i = 0; i < n; i++) x = i > 0 ? A[i - 1] : A[n - 1];"))
    guards = [access.guard.text(["i"]) for access in kernel.computations[0].accesses]
    assert guards == ["1 <= i", "i <= 0", "true"]


def test_conversions_are_explicit():
    [store] = load_kernel(in_function("P[0] *= 0.5f;")).computations[0].body
    target = Load("int", "P", (Row(),))
    product = Operation("float", "*", (Cast("float", target), Literal("float", 0.5)))
    assert store == Store("int", target, Cast("int", product))


def test_arrays_have_types_and_extents_through_typedefs_and_system_headers():
    kernel = load_kernel("""#include <assert.h>
        #include <math.h>
        #include <stdint.h>
        #include <stdio.h>
        #include <stdlib.h>
        typedef float row[8]; static row G[4] __attribute__((aligned(64)));
        void f(size_t n, uint8_t A[__restrict n + 1], const int64_t (*B)[n]) {
          assert(n > 0); { double G; }
          for (int t = 0; t < 4; t++) {
        #pragma scop
          for (size_t i = 0; i < n; i++) G[t][0] += A[i] + B[0][i];
        #pragma endscop
        }}""")
    found = {a.name: (a.element, [e and e.text(()) for e in a.extents]) for a in kernel.arrays}
    assert found["G"] == ("float", ["4", "8"])
    assert found["A"] == ("unsigned char", ["n+1"])
    assert found["B"] in [("long", [None, "n"]), ("long long", [None, "n"])]
    assert set(kernel.schedule.parameters) == {"n", "t"}


def test_a_macro_in_a_bound_is_a_parameter_of_known_value():
    source = in_function("for (i = 0; i < N - 1; i++) A[i] = N;", "#define N 100")
    kernel = load_kernel(source)
    assert points(kernel).is_equal(spelled_set("i", "0 <= i < N - 1"))
    assert kernel.context.text(()) == "N = 100"
    for domain in ("0 <= i < N - 1", "0 <= i <= 98"):
        assert load_change(source, f"S1(i): [-i] : {domain}").target["S1"].alpha == (-Row.atom(0),)


def test_a_constant_that_multiplies_is_a_number_throughout():
    region = "for (i = 0; i < N; i += T) for (j = 0; j < N; j++) P[i * N + j] = 0;"
    kernel = load_kernel(in_function(region, "enum { S = 1, T }; const int N = 8;"))
    assert kernel.schedule.parameters == ()
    assert accesses(kernel) == {"write P[8*i+j]"}
    assert points(kernel).is_equal(spelled_set("i, j", "0 <= i, j < 8 and i mod 2 = 0"))


def test_a_macro_that_is_pasted_is_a_number():
    above = "#define N 7\n#define PASTED(v) v##.0\n#define REAL(v) PASTED(v)"
    kernel = load_kernel(in_function("for (i = 0; i < N; i++) A[i] = REAL(N);", above))
    assert points(kernel).is_equal(spelled_set("i", "0 <= i < 7"))
    assert kernel.origin.splice.folded_sizes == (("N", 7),)


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("double *Q = A; if (n) Q += 1;", "Q and A may be the same memory"),
        ("double Q[9]; if (n)", "it must be one statement"),
    ],
)
def test_what_precedes_a_region_can_rule_it_out(before, cause):
    with pytest.raises(RecoverError, match=cause):
        load_kernel(in_function("A[1] = 1; Q[0] = 2;").replace("int i, j;", before))


def test_an_unsigned_bound_is_assumed_not_to_wrap():
    kernel = load_kernel(in_function("for (unsigned i = 0; i < u - 1; i++) A[i] = 0;"))
    assert [u for u in range(-1, 3) if kernel.context.contains((), {"u": u})] == [1, 2]


def test_a_bare_region_gives_accesses_but_no_bodies():
    kernel = load_kernel(
        "#pragma scop\nfor (i = 0; i < N; i++)\n  a[i] = b[i] + c;\n#pragma endscop"
    )
    assert accesses(kernel) == {"write a[i]", "read b[i]", "read c"}
    assert not kernel.has_bodies


def test_the_text_keeps_macros_unless_they_hide_a_counter():
    region = "for (i = 0; i < n; i++) { A[i] = /* twice */\n TWICE(x); HERE = 1; BOTH(x); }"
    above = """#define TWICE(v) (2 * (v))
        #define HERE A[i]
        #define BOTH(v) do { v = 1; v += 2; } while (0)"""
    texts = [c.text for c in load_kernel(in_function(region, above)).computations]
    assert texts == ["A[i] = TWICE(x);", "A[i] = 1;", "x = 1;", "x += 2;"]


TWO_FUNCTIONS = """#include <assert.h>
double sum(int n, double *A) { int half = n / 2; double s = 0;
  assert(A); if (n < 0) { return 0; }
  for (int i = 0; i < half; i++) s += A[i];
  return s; }
void clear(int n, double *A) { for (int i = 0; i < n; i++) A[i] = 0; }
"""


def test_a_function_can_be_read_without_pragmas():
    kernel = load_kernel(TWO_FUNCTIONS, ReadOptions(function="sum"))
    assert (kernel.name, kernel.schedule.parameters, len(kernel.computations)) == (
        "sum",
        ("half",),
        1,
    )
    with pytest.raises(RecoverError, match="pick from sum, clear with --function"):
        load_kernel(TWO_FUNCTIONS)
    with pytest.raises(RecoverError, match="no function total; the file has sum, clear"):
        load_kernel(TWO_FUNCTIONS, ReadOptions(function="total"))


def test_each_region_is_a_kernel():
    source = in_function("x = 1;\n#pragma endscop\n#pragma scop\nx = 2; x = 3;")
    assert [(k.name, len(k.computations)) for k in load_kernels(source)] == [
        ("f #1", 1),
        ("f #2", 2),
    ]


def test_include_folders_and_defines_reach_the_preprocessor(tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc" / "far.h").write_text("typedef REAL real;\n")
    (tmp_path / "near.h").write_text("#define END n\n")
    source = tmp_path / "k.c"
    source.write_text(
        '#include "near.h"\n#include <far.h>\n'
        "void f(int n, real *A) { for (int i = 0; i < END; i++) A[i] = 0; }\n"
    )
    with pytest.raises(
        RecoverError, match=r"k\.c:2:1: cannot find far\.h; give its folder with -I"
    ):
        load_kernel(source)
    options = ReadOptions(include_dirs=(str(tmp_path / "inc"),), defines=("REAL=float",))
    assert load_kernel(source, options).arrays[0].element == "float"


def test_a_kernel_in_polybenchs_style_needs_no_utilities_folder():
    source = """#include <polybench.h>
        #define _PB_N POLYBENCH_LOOP_BOUND(N, n)
        static void kernel(int n, double POLYBENCH_2D(A, N, N, n, n)) { int i;
        #pragma scop
          for (i = 0; i < _PB_N; i++) A[i][_PB_N - 1] = 0;
        #pragma endscop
        }
        int main() { POLYBENCH_2D_ARRAY_DECL(A, double, N, N, n, n); polybench_x; }"""
    pair = load_change(source, "S1(i): [_PB_N - i] : 0 <= i < _PB_N")
    assert pair.target["S1"].alpha[0].text(["i"]) == "-i+n"


LOOP = "for (i = 0; i < n; i++)\n"


@pytest.mark.parametrize(
    ("region", "line", "cause"),
    [
        (LOOP + "for (j = 0; j < i * m; j++) x = 0;", 6, "it multiplies 'i' by 'm'"),
        (LOOP + "for (j = 0; j < P[i]; j++) x = 0;", 6, "depends on the data in 'P[i]'"),
        (LOOP + "for (j = P[i]; j < n; j++) x = 0;", 6, "j depends on data, in 'P[i]'"),
        (LOOP + "for (j = 0; j < i / m; j++) x = 0;", 6, "divides by 'm'"),
        (LOOP + "for (j = 0; j < x; j++) A[j] = 0;", 6, "'x' is not an integer"),
        (LOOP + "for (j = 0; i - j < u; j++) x = 0;", 6, "unsigned and can wrap around"),
        (LOOP + "if (A[i] > 0) i++;", 5, "does not count under 'i < n'"),
        (LOOP + "{ if (A[i] > 0) P++; *P = 0; }", 6, "cannot follow the pointer P"),
        (LOOP + "{ x = 0; break; }", 6, "move its test into the loop's condition"),
        (
            LOOP + "switch (m) { case 0: x = 1; case 1: x = 2; }",
            6,
            "each case ends in its only 'break'",
        ),
        (LOOP + "x = rand();", 6, "rand is no function of <math.h>"),
        (LOOP + "x = B[i];", 6, "B takes 2 subscripts, but has 1"),
        (LOOP + "x = x % 2;", 6, "% takes integers"),
        (LOOP + "{ double y[i + 1]; y[i] = 0; }", 6, "a size that stays the same"),
        (LOOP + "{ real y = 0; }", 6, "the type real is not defined"),
        (LOOP + "A[i] = = 0;", 6, "syntax error"),
        ("x = 0;\nwhile (n) x = 1;", 6, "nothing in that moves by a fixed step"),
        ("for (i = 1; i < n; i *= 2) x = 0;", 5, "i does not change by a fixed step"),
        ("for (i = 0; i < n; i--) x = 0;", 5, "can run for ever"),
        ("for (unsigned k = 9; k >= 0; k--) x = 0;", 5, "wrap"),
        ("for (x = 0; x < n; x++) A[0] = 0;", 5, "counter x is not an integer"),
        (LOOP + 'printf("%d", i);', 6, "printf is no function"),
        ("#error not ready", 5, "not ready"),
        ("", 4, "no statement"),
        ("x = 0; }", 4, "has no '#pragma endscop'"),
    ],
)
def test_what_is_not_static_control_is_refused_at_its_line(region, line, cause):
    with pytest.raises(RecoverError) as caught:
        load_kernel(in_function(region))
    assert cause in caught.value.cause
    assert caught.value.location.line == line


def test_an_error_points_into_the_users_line_after_macros():
    source = in_function("for (i = 0; i < N; i++)\n  A[N - 1] = A[x];", "#define N 10")
    with pytest.raises(RecoverError) as caught:
        load_kernel(source)
    assert caught.value.location.excerpt() == "    A[N - 1] = A[x];\n                 ^"


@pytest.mark.parametrize(
    "region",
    [
        "x = " + " + ".join(["x"] * 900) + ";",
        "x = " + "(" * 2000 + "x" + ")" * 2000 + ";",
        "for (i = 0; i < 4000000000000 * 4000000000000; i++) x = 0;",
    ],
    ids=["terms", "parentheses", "coefficient"],
)
def test_limits(region):
    with pytest.raises(LimitError):
        load_kernel(in_function(region))


def test_the_limit_on_the_depth_of_an_expression():
    def with_terms(count):
        return load_kernel(in_function(f"x = {' + '.join(['x'] * count)};"))

    assert with_terms(parsing.TREE_DEPTH - 1).has_bodies
    with pytest.raises(LimitError, match=f"deeper than the limit, {parsing.TREE_DEPTH}"):
        with_terms(parsing.TREE_DEPTH)


def test_the_limit_on_the_preprocessors_time(monkeypatch, tmp_path):
    os.mkfifo(tmp_path / "endless.h")
    monkeypatch.setattr(preprocessor, "SECONDS", 0.1)
    with pytest.raises(ToolError, match="the C preprocessor did not finish within"):
        load_kernel(in_function("x = 0;", f'#include "{tmp_path}/endless.h"'))


def test_the_limit_on_what_the_preprocessor_gives(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    with pytest.raises(LimitError, match="expands to more than the limit"):
        load_kernel(in_function("x = 0;", "#include <stdio.h>"))


def test_the_limit_on_nested_loops(monkeypatch):
    monkeypatch.setattr(limits, "LOOP_DEPTH", 1)
    with pytest.raises(LimitError, match="<text>:6:1: loops nest deeper"):
        load_kernel(in_function(LOOP + "for (j = 0; j < n; j++) x = 0;"))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from(STRAYS)), min_size=1, max_size=2))
def test_damaged_c_gives_a_kernel_or_a_clear_error(damage):
    words = in_function("for ( i = 0 ; i < n ; i ++ ) if ( i > 1 ) A [ i ] += x ;").split(" ")
    for place, stray in damage:
        words[place % len(words)] = stray
    try:
        assert load_kernel(" ".join(words)).has_accesses
    except RecoverError as error:
        assert error.location.file == "<text>"
