"""C that is written back prints what the original prints, or is refused."""

import json

import pytest

import recover
from recover import RecoverError

pytestmark = pytest.mark.usefixtures("short_read_back")

PROGRAM = """#include <stdio.h>
double X[400], Y[400];
%s
void f(%s n) {
  %s
#pragma scop
  %s
#pragma endscop
  %s
}
int main(void) {
  for (int k = 0; k < 400; k++) X[k] = k %% 3 + 1, Y[k] = k %% 11;
  int sizes[] = {%s};
  for (int s = 0; s < sizeof sizes / sizeof *sizes; s++) {
    f(sizes[s]);
    for (int k = 0; k < 400; k++) printf("%%a %%a\\n", X[k], Y[k]);
  }
}
"""
SAME = "Shift([S1], 1, 5)"


def program(region, before="", after="", top="", size="int", sizes="-1, 0, 1, 7"):
    return PROGRAM % (top, size, before, region, after, sizes)


@pytest.fixture
def rewritten(printed):
    def rewritten(source, script=SAME, *flags, **options):
        result = recover.apply(source, script, to="c", **options).text
        assert printed(result, *flags) == printed(source, *flags)
        return result

    return rewritten


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("int i = 9;", "Y[0] = i;"),
        ("int i = 9;", "if (n > 50) i = 0; Y[0] = i;"),
        ("int i = 9;", "{ int i = 1; Y[i] = 0; } Y[0] = i;"),
        ("int i = 9;", "for (int i = 0; i < 2; i++) Y[i] = 0; Y[3] = i;"),
        ("int i = 9;", "i = (Y[1] = 2, i); Y[0] = i;"),
        ("int i = 9; struct { int i; } o;", "o.i = 1; Y[0] = i;"),
        ("int i = 9, *at = &i;", "Y[0] = *at;"),
        ("int i = 9, round = 0; back: Y[round] = i;", "if (!round++) goto back;"),
        ("int i = 9; for (int t = 0; t < 2; t++) { Y[t] = i;", "}"),
    ],
)
def test_a_counter_gets_its_final_value(rewritten, before, after):
    rewritten(program("for (i = 0; i < n; i++) X[i] += 1;", before, after))


@pytest.mark.parametrize(
    "region",
    [
        "for (i = 0; i < n; i++) for (j = i; j > 1; j -= 2) X[j] += i;",
        "for (i = n; i >= 2; i -= 3) if (i < 5) for (j = 0; j <= i; j++) X[j] += i;",
        "for (i = 0; i < n; i++) { for (j = 0; j < 2; j++) X[j]++;"
        " if (i == 3) for (j = 5; j < n; j++) Y[j]++; }",
        "for (i = 0; i < 4; i++) X[i]++; if (n > 0) for (i = 1; i < n && i < 6; i++) Y[i + 9]++;",
    ],
)  # fmt: skip
def test_final_values_of_nested_strided_and_guarded_loops(rewritten, region):
    source = program(
        region, "int i = 77, j = 88;", "Y[0] = i; Y[1] = j;", sizes="-1, 0, 1, 2, 4, 5, 9"
    )
    rewritten(source, "Stripmine([0], 2)")


def test_a_final_value_does_not_overflow_on_the_way(rewritten):
    region = (
        "for (i = n - 7; i < n; i += 2) X[n - i] += 1; for (j = 0; j < n; j += 1 << 28) X[0]++;"
    )
    source = program(region, "int i, j;", "Y[0] = i; Y[1] = j;", sizes="9, 1500000001")
    rewritten(source, SAME, "-ftrapv")


@pytest.mark.parametrize(
    ("pragma", "note"),
    [("target parallel for map(X)", "run on the host"), ("simd safelen(4)", "clause safelen(4)")],
)
def test_openmp_that_new_loops_lack_is_noted(cc, pragma, note):
    source = program(f"\n#pragma omp {pragma}\nfor (int i = 0; i < n; i++) X[i]++;")
    assert note in recover.apply(source, SAME, to="c").notes[0]


def test_a_global_counter_gets_its_final_value(rewritten):
    top = "int i; static int seen(void) { return i; }"
    rewritten(program("for (i = 0; i < n; i++) X[i] += 1;", after="Y[0] = seen();", top=top))


def test_a_dead_counter_gets_none(rewritten):
    assert "i = n;" not in rewritten(program("for (i = 0; i < n; i++) X[i] += 1;", "int i;"))


@pytest.mark.parametrize(
    ("top", "bound"),
    [
        ("static int min(int a, int b) { return a > b ? a : b; }", "min(n, 3)"),
        ("static int max(int a, int b) { if (a < b) return a; return b; }", "max(n, 3)"),
        ("static int floord(int a, int b) { return a / b; }", "floord(n, 4) + 1"),
    ],
)
def test_the_files_own_functions_are_followed(rewritten, top, bound):
    rewritten(program(f"for (int i = 0; i < {bound}; i++) X[i] += 1;", top=top))


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("int min(int, int);", "min is not defined in this file"),
        (
            "int min(int a, int b) { while (a > b) a--; return a; }",
            r"does not count under 'i < min\(n, 3\)'",
        ),
    ],
)
def test_a_function_that_cannot_be_followed_is_refused(cc, top, cause):
    with pytest.raises(RecoverError, match=cause):
        recover.read(program("for (int i = 0; i < min(n, 3); i++) X[i] += 1;", top=top))


@pytest.mark.parametrize(
    ("region", "size", "sizes", "assumed"),
    [
        ("for (unsigned char i = n; i < 30; i++) X[i] += 1;", "int", "3, 260", "0 <= n <= 255"),
        ("for (short i = 0; i < n; i++) if (i < 9) X[i] += 1;", "int", "3, 300", "n <= 32767"),
        ("for (int i = 0; i < 4; i++) if (n - 2 > 5) X[i] += 1;", "unsigned", "0, 1, 9", "2 <= n"),
        ("for (int i = 0; i < 4; i++) if (n + 1 < 3) X[i]++;", "unsigned", "-1", "n <= 4294967294"),
        ("for (long i = n - 1; i < 9; i++) X[i + 1] += 1;", "unsigned", "0, 3", "1 <= n"),
    ],
)  # fmt: skip
def test_what_could_wrap_is_assumed_and_guarded(rewritten, region, size, sizes, assumed):
    source = program(region, size=size, sizes=sizes)
    [assumption] = recover.verify(source, script="Reverse([S1], 1)").assumptions
    assert (assumption.kind, assumption.names) == ("condition", ("n",))
    assert assumption.message.startswith(f"{assumed},")
    assert "} else {" in rewritten(source, "Reverse([S1], 1)")


def test_an_unsigned_counter_that_cannot_wrap_needs_no_guard(rewritten):
    source = program("for (unsigned i = 0; i < n; i++) X[i] += 1;", size="unsigned", sizes="0, 5")
    assert "else" not in rewritten(source)


@pytest.mark.parametrize("bound", ["300", "N"])
def test_a_counter_that_surely_wraps_is_refused(cc, bound):
    region = f"for (unsigned char i = 0; i < {bound}; i++) X[i] += 1;"
    with pytest.raises(RecoverError, match=r"does not fit|can be read only if"):
        recover.read(program(region, top="#define N 300"))


@pytest.mark.parametrize(
    ("top", "before", "region"),
    [
        ("#define AT(k) v##k", "int v1 = 30;", "for (int v1 = 0; v1 < n; v1++) X[AT(1)] += 1;"),
        ("#define OF(k) w##k", "double wi = 2;", "for (int i = 0; i < n; i++) X[i] += OF(i);"),
    ],
)  # fmt: skip
def test_names_that_a_macro_pastes(rewritten, top, before, region):
    rewritten(program(region, before, top=top))


@pytest.mark.parametrize(
    "top",
    ["_Thread_local double g;", "__thread double g;", "double g;\n#pragma omp threadprivate(g)"],
)
def test_a_thread_local_variable_keeps_its_loop_in_one_thread(rewritten, top):
    source = program("for (int i = 0; i < n; i++) X[i] += g;", "g = 4;", top=top, sizes="300")
    assert "omp parallel" not in rewritten(source, SAME, "-fopenmp", openmp=True)
    with pytest.raises(RecoverError, match="g is thread-local"):
        recover.apply(source, "Parallel([0])", to="c")
    with pytest.raises(RecoverError, match="g is thread-local"):
        recover.verify(source, script="Parallel([0])")


@pytest.mark.parametrize(
    "before",
    [
        "double s = 0, *p = &s;",
        "double s = 0, *p; p = &s;",
        "double s = 0, *q = &s, *p = (double *)q;",
    ],
)
def test_a_pointer_to_another_variable_of_the_region_is_read_as_that(rewritten, before):
    source = program("for (int i = 0; i < n; i++) { p[0] += X[i]; X[i] = s; }", before)
    assert not recover.verify(source, script="Split([0, 1])")
    rewritten(source, "Stripmine([0], 4)")


@pytest.mark.parametrize(
    "before",
    [
        "double s = 0, *p = Y; if (n) p = &s;",
        "double s = 0, *p; p = Y; if (n) p = X + 1;",
    ],
)
def test_a_pointer_that_may_lead_to_another_variable_of_the_region_is_refused(cc, before):
    with pytest.raises(RecoverError, match="may be the same memory"):
        recover.read(program("for (int i = 0; i < n; i++) { p[0] += X[i]; X[i] = s; }", before))


def test_a_pointer_to_a_size_is_refused(cc):
    with pytest.raises(RecoverError, match=r"depends on the data in .n."):
        recover.read(program("for (int i = 0; i < n; i++) p[0] -= 1;", "int *p = &n;"))


def test_buffers_that_trade_places_are_assumed_apart(cc):
    source = """void f(int n, double *a, double *b) { for (int t = 0; t < 9; t++) {
#pragma scop
      for (int i = 0; i < n; i++) b[i] = a[i] + a[i + 1];
#pragma endscop
      double *spare = a; a = b; b = spare; } }"""
    assert [*map(str, recover.verify(source, script=SAME).assumptions)] == [
        "a and b do not overlap"
    ]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("double *A, double *B", [["A", "B", "g"]]),
        ("double *restrict A, double *B", []),
        ("double A[restrict], double B[__restrict]", []),
    ],
)
def test_overlap_is_assumed_only_where_it_could_happen(run, files, cc, arguments, names):
    text = (
        f"double g; void f(int n, {arguments}) {{ for (int i = 0; i < n; i++) A[i] = B[i] * g; }}"
    )
    [source] = files(k_c=text)
    for command in (("verify", source, "--script", SAME), ("diff", source, "--scheduler", "isl")):
        answer = json.loads(run(*command, "--format", "json").out)
        assert [assumption["names"] for assumption in answer["assumptions"]] == names
        assert ("assuming that A, B and g do not overlap" in run(*command).out) == bool(names)


SKEWED = "for (int i = 1; i < N; i++) for (int j = 0; j < N - 1; j++) M[i][j] += M[i - 1][j + 1];"
SQUARE = "\ndouble (*M)[20] = (void *)X;"
DEFINED = "#ifndef N\n#define N 6\n#endif"


def test_a_verdict_for_one_value_of_a_macro_says_so_and_is_guarded(rewritten, printed):
    source = program(SKEWED, top=DEFINED + SQUARE)
    assert [*map(str, recover.verify(source, script="Tile([0], [8, 8])").assumptions)] == ["N = 6"]
    with pytest.raises(RecoverError, match="these loops were made for N = 6"):
        printed(rewritten(source, "Tile([0], [8, 8])"), "-DN=19")


def test_a_verdict_for_any_value_assumes_none(rewritten):
    source = program(SKEWED, top=DEFINED + SQUARE)
    assert not recover.verify(source, script="Stripmine([0], 8)").assumptions
    rewritten(source, "Stripmine([0], 8)", "-DN=19")


def test_a_constant_that_is_no_macro_is_tested_at_run_time(rewritten, printed):
    source = program(SKEWED, top="enum { N = 6 };" + SQUARE)
    result = rewritten(source, "Tile([0], [8, 8])")
    assert printed(result.replace("N = 6", "N = 19")) == printed(source.replace("N = 6", "N = 19"))


@pytest.mark.parametrize("value", ["(2 * 3)", "6u", "0x6"])
def test_a_macro_whose_name_is_lost_is_guarded(rewritten, printed, value):
    source = program("for (int i = 0; i < N; i++) X[i]++;", top=DEFINED.replace("6", value))
    with pytest.raises(RecoverError, match="these loops were made for N = "):
        printed(rewritten(source), "-DN=19")


def test_a_function_of_its_own_falls_back_outside_its_context(cc):
    tree = """domain: "[n] -> { S[i] : 0 <= i < n }"
child:
  context: "[n] -> { [] : n >= 4 }"
  child:
    schedule: "[n] -> [{ S[i] -> [i] }]"
"""
    new, old = recover.apply(tree, "Reverse([S], 1)", to="c").text.split("} else {")
    assert "i--" in new
    assert "i++" in old


@pytest.mark.parametrize(
    ("script", "pragmas"),
    [
        ("Parallel([0]); Vectorize([0, 0])", ["omp parallel for", "omp simd"]),
        ("Parallel([0]); Vectorize([0])", ["omp parallel for simd"]),
        ("Unroll([0, 0], 3)", ["GCC unroll 3"]),
        ("Parallel([0]); Unroll([0], 2)", ["omp parallel for", "omp unroll partial(2)"]),
        ("Unroll([0, 0], 2); Vectorize([0, 0])", ["GCC ivdep", "GCC unroll 2"]),
    ],
)  # fmt: skip
def test_marks_are_written_run_and_read_back(rewritten, script, pragmas):
    region = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) M[i][j] += i * j;"
    source = program(region, top=SQUARE)
    result = rewritten(source, script, "-fopenmp", "-O2")
    lines = [line.strip().removeprefix("#pragma ") for line in result.splitlines()]
    assert [line for line in lines if line.startswith(("omp", "GCC"))] == pragmas
    assert recover.read(result).marks == recover.apply(source, script).schedule.marks


def test_a_sources_pragma_follows_its_loop(rewritten):
    region = "\n#pragma omp parallel for num_threads(2)\n#pragma vector always\n"
    region += "for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) M[i][j] += M[i][j - 1];"
    source, script = program(region, top=SQUARE), "Interchange([S1], 1, 3)"
    assert "j++)\n  #pragma omp parallel for\n  for (int i" in rewritten(source, script)
    notes = recover.apply(source, script, to="c").notes
    assert "dropped the clause num_threads(2)" in notes[0]
    assert "dropped '#pragma vector always'" in notes[1]


CHECKED = """#include <assert.h>
static double half(double v) { assert(v >= 0); return v / 2; }"""


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("assert(X[i] > 0); X[i]++;", 8),
        ("assert(i < 400); X[i]++;", 8),
        ("X[i]++; if (i > 2) assert(X[i] > 0);", 8),
        ("if (X[i] > 1) { assert(Y[i] >= 0); X[i]++; }", 8),
        ("X[i] = half(X[i]);", None),
        ("double t = half(X[i]); X[i] = t;", 4),
    ],
)
def test_an_assertion_stays_in_its_statement_or_is_noted_as_dropped(rewritten, body, line):
    source = program(f"for (int i = 0; i < n; i++) {{ {body} }}", top=CHECKED)
    region = rewritten(source, "Stripmine([0], 4)").partition("#pragma scop")[2]
    notes = recover.apply(source, "Stripmine([0], 4)", to="c").notes
    dropped = [note.split(":")[1] for note in notes if "dropped this assertion" in note]
    assert dropped == ([str(line)] if line else [])
    assert ("assert" in region or "half" in region) == (line is None)


def test_work_shared_among_threads_from_outside_is_not_rewritten(cc):
    region = "\n#pragma omp for\nfor (int i = 0; i < n; i++) X[i]++;"
    source = program(region, "\n#pragma omp parallel\n{", "}")
    with pytest.raises(RecoverError, match="threads that start outside the region"):
        recover.apply(source, SAME, to="c")


@pytest.mark.parametrize(
    "source",
    [
        program("for (int i = 1; i < 9; i++) X[i] = Y[n - 1 + i];", size="unsigned", sizes="0, 7"),
        program("for (i = 0; i < n; i++) X[i]++;", "int i; do", "while (i > 9);"),
        program("for (enum e i = A; i <= B; i++) X[i] = i - 1;", top="enum e { A, B };"),
        program("for (enum e i = A; i <= B; i++) X[i] = i - 1;", top="enum e { A, B, C = -1 };"),
        program("for (int i = 0; i < m; i++) X[i]++;", top="const unsigned char m = 300;"),
    ],
    ids=["a sum that wraps and comes back", "do", "an enum", "a signed enum", "a narrow constant"],
)  # fmt: skip
def test_types_and_places_that_new_loops_could_change(rewritten, source):
    rewritten(source, "Stripmine([0], 4)")


LOOP = "for (i = 0; i < n; i++) X[i]++;"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (program(f"{LOOP} in: {LOOP}", "int i; if (n) goto in;"), "labels and .goto. are not read"),
        (program(f"#pragma omp parallel for\n{LOOP}", "int i = 0;", "Y[0] = i;"), "OpenMP changes"),
        (program(LOOP, "int i;\n#ifdef _OPENMP\n#pragma omp for\n#endif"), "another loop"),
        (program(LOOP, "int i; ALL", top='#define ALL _Pragma("omp for")'), "another loop"),
    ],
)  # fmt: skip
def test_what_ties_a_region_to_its_surroundings_is_refused(cc, source, cause):
    with pytest.raises(RecoverError, match=cause):
        recover.apply(source, SAME, to="c")


@pytest.mark.parametrize(
    ("before", "region", "after"),
    [
        ("int k = 3;", "for (int i = 0; i < n; i++) X[k += 2] += 1;", "Y[0] = k;"),
        ("double *p = X;", "while (n-- > 0) *p++ *= 2;", "*p = n;"),
        ("int k = 1, last = 9;", "for (int i = 0; i < n; i++) { last = k++; X[last] = 2; }",
         "Y[last] = k;"),
        ("int k = 0; for (int t = 0; t < 3; t++) {", "for (int i = 0; i < n; i++) X[k++] = t;",
         "}"),
        ("", "int k = 5; for (int i = 0; i < n; i++) X[k++] = 0;", "Y[k] = 0;"),
        ("int i;", "for (i = 0; i + 2 < n; i += 3) X[i] = 5; for (; i < n; i++) X[i]--;",
         "Y[i] = 0;"),
    ],
)  # fmt: skip
def test_an_index_or_a_pointer_gets_its_final_value(rewritten, before, region, after):
    rewritten(program(region, before, after))


def test_rows_that_overlap_at_some_sizes_keep_the_old_loops_there(rewritten):
    region = "for (int i = 0; i < 4; i++) for (int j = 0; j < 5; j++) X[i * n + j + 9] *= i + 2.1;"
    assert "} else {" in rewritten(program(region), "Interchange([S1], 1, 3); Reverse([S1], 3)")


def test_threads_that_list_a_temporary_as_private_keep_it_so(rewritten):
    loop = "for (int i = 0; i < n; i++) { t = X[i]; at = 2 * i; Y[at] += t * t; }"
    source = program(f"#pragma omp parallel for private(t, at)\n{loop}", "double t; int at;")
    assert "omp parallel for" in rewritten(source, "Shift([S1, S2], 1, 5)", "-fopenmp")
    assert recover.verify(program(loop, "double t; int at;"), source).proved
