"""C that does not mean what it seems to: it is read as the compiler reads it, or refused."""

import pytest

import recover
from recover import RecoverError
from recover.api.inputs import load_kernel
from tests.claims.test_written_c import program

pytestmark = pytest.mark.usefixtures("short_read_back")

LOOP = "for (int i = 0; i < n; i++)"
MATH = "#include <math.h>\n#include <stdlib.h>"
GRID = "double M[9][4];"
SHOW_GRID = "for (int k = 0; k < 36; k++) Y[k] += M[k / 4][k % 4];"


def reorderings(kernel):
    """The old order in new loops, and each loop backwards."""
    schedule = kernel.schedule
    yield f"Shift([{', '.join(s.name for s in schedule if s.iterators)}], 1, 5)"
    paths = {s.beta[:depth] for s in schedule for depth in range(1, len(s.beta))}
    for path in sorted(paths):
        yield f"Reverse([{', '.join(s.name for s in schedule.beneath(path))}], {2 * len(path) - 1})"


@pytest.fixture
def kept(printed):
    """Checks that every reordering which `verify` accepts prints what the original prints."""

    def kept(source):
        kernel, expected = load_kernel(source), printed(source)
        accepted = [s for s in reorderings(kernel) if recover.verify(kernel, script=s).legal]
        assert accepted
        for script in accepted:
            assert printed(recover.apply(kernel, script, to="c").text) == expected, script
        return kernel

    return kept


def test_a_hash_is_meant_to_wrap_around(kept):
    kernel = kept(program(f"{LOOP} X[i * 2654435761u % 7] = i;"))
    assert not kernel.assumptions


@pytest.mark.parametrize("value", ["sqrt(d)", "fmax(d, 1)"])
def test_an_index_is_converted_to_its_type(kept, value):
    region = f"{LOOP} {{ int k = {value}; X[i + k + 9] = k / 2; }}"
    kept(program(region, "double d = 10.5;", top=MATH))


def test_a_truth_value_does_not_count(kept):
    kept(program(f"{LOOP} {{ X[b] += i; b--; }}", "_Bool b = 0;"))


def test_an_update_steps_its_subscript_once(kept):
    kept(program(f"{LOOP} if (Y[i] > 2) X[k++] += i;", "int k = 0;", "Y[0] = k;"))


@pytest.mark.parametrize(
    ("before", "region"),
    [
        ("", f"{LOOP} {{ double *p = &M[0][0]; p[i + 1] += M[1][0] + 1; }}"),
        ("", f"{LOOP} {{ double *p = M[0]; p[i + 1] += M[1][0] + 1; }}"),
        ("", f"{LOOP} *(M[0] + i + 1) += M[1][0] + 1;"),
        ("", f"{LOOP} {{ double *p = M[i]; p[4] = M[i][0] + 1; }}"),
        ("double *p;", f"p = M[0]; {LOOP} *++p += M[1][0] + 1;"),
    ],
)
def test_a_pointer_may_walk_on_into_the_next_row(kept, before, region):
    kept(program(region, before, SHOW_GRID, GRID))


def test_a_pointer_to_a_row_keeps_to_it(kept):
    region = f"{LOOP} {{ double *p = M[i]; for (int j = 0; j < 4; j++) p[j] += i; }}"
    assert len(recover.inspect(kept(program(region, "", SHOW_GRID, GRID))).parallel_loops) == 2


@pytest.mark.parametrize(
    ("before", "region", "after"),
    [
        ("int i = 9;", "for (i = 0; i < n; i++) X[i]++;",
         "{ if (n > 50) i = 0; int i; i = 3; X[i]++; } Y[0] = i;"),
        ("double T[9] = {0}, *p;", f"p = T; {LOOP} {{ T[0] = Y[i]; X[i] = T[0]; }}", "Y[9] = *p;"),
    ],
)  # fmt: skip
def test_what_later_code_can_read_keeps_its_value(kept, before, region, after):
    kept(program(region, before, after))


@pytest.mark.parametrize(
    "region",
    [
        "for (i = 0; i < n; i++) for (j = 2; j < i; j++) for (k = j; k < 4; k++) X[k]++;",
        "for (i = n; i >= 0; i -= 2) if (i > 2) for (j = 0; j <= i; j += 3) X[j] += i;",
        "for (i = 0; i < n; i++) if (i % 3 == 1) { k = 2 * i; X[k]++; } else X[i]--;",
    ],
)
def test_an_index_ends_as_the_last_iteration_that_sets_it_leaves_it(kept, region):
    kept(program(region, "int i = 5, j = 6, k = 7;", "Y[0] = i; Y[1] = j; Y[2] = k;"))


def test_a_counter_that_only_some_data_set_has_no_final_value(cc):
    region = f"{LOOP} if (Y[i] < 2) for (j = 0; j <= i; j++) X[j + 9]++;"
    with pytest.raises(
        RecoverError, match=r"j depends on data, in 'Y\[i\]', and may be read after"
    ):
        recover.read(program(region, "int j = 77;", "Y[9] = j;"))


ROWS = "static double at(int w, double A[][w], int r, int c) { return A[r][c]; }"
COUNT = "int calls; int count(void); "


@pytest.mark.parametrize(
    ("top", "before", "region"),
    [
        ("static void put(double *to, double v) { *to = 1; *to += v; }", "double s = 5;",
         f"{LOOP} {{ put(&Y[i], s); s++; }}"),
        ("static void put(double *to, double v) { *to = 1; *to += v; }", "double s = 5;",
         f"{LOOP} {{ put(&s, s); Y[i] = s; }}"),
        ("", "", f"{LOOP} ((double (*)[i + 1])X)[1][0] += i;"),
        ("int calls; static double g(double v) { calls++; return v * calls; }", "",
         f"{LOOP} X[i] = g(Y[i]);"),
        ("", "", f"{LOOP} {{ double y[2] = {{i}}; X[i] = y[0] + y[1] + Y[i]++; }}"),
        (ROWS, "int w = 3;", f"{LOOP} Y[i] = at(5, (void *)X, i, 1) + w;"),
        ("static void twice(double *to) { *to += 1; to[1] += *to; }", "", f"{LOOP} twice(&X[i]);"),
        ("#define LESS(a, b) ({ int k = (a); k < (b); })", "int k = 2;",
         f"{LOOP} {{ int at = k + i; X[at] = LESS(i + 1, at); }}"),
        ("", "int k = 2;", f"{LOOP} {{ int at = k + i; X[at] = ({{ int k = i; at - k; }}); }}"),
        (MATH, "", f"{LOOP} X[i] = ({{ int unused = isnan(Y[i]); i; }});"),
    ],
)  # fmt: skip
def test_names_mean_what_they_did_where_they_were_written(kept, top, before, region):
    kept(program(region, before, top=top))


LEAST = "#define min(a, b) ((a) < (b) ? (a) : (b))\n#define max(a, b) ((a) < (b) ? (b) : (a))"


@pytest.mark.parametrize(
    "region",
    [
        "for (int i = max(1, min(n, 2)); i < min(max(n, 3), min(9, 2 * n)); i++) X[i] += i;",
        f"{LOOP} X[max(i - 2, 0)] += min(Y[i], max(X[i], 2));",
        f"{LOOP} {{ double *p = min(X + i, X + 3); *p += i; }}",
        f"int k = 0; {LOOP} Y[i] = min(k++, 4);",
        f"int k = 0; {LOOP} Y[i] = max(3, k += 2);",
        f"{LOOP} {{ int k = i; {'k = min(k, n - 1); ' * 2} X[k] += i; }}",
    ],
)
def test_the_macros_min_and_max_evaluate_an_argument_twice(kept, region):
    kept(program(region, top=LEAST))


def test_a_long_chain_of_such_macros_is_read(printed):
    region = f"{LOOP} {{ int k = i; {'k = min(k, n - 1); ' * 16} X[k] += i; }}"
    kernel = load_kernel(source := program(region, top=LEAST))
    assert kernel.has_bodies
    assert printed(recover.apply(kernel, next(reorderings(kernel)), to="c").text) == printed(source)


IMAGE = "struct { int w; union { double *real; char *bytes; }; } im = {3, {X}}, *copy = &im;"


def test_one_member_of_a_union_is_an_array(kept):
    region = f"{LOOP} for (int j = 0; j < im.w; j++) im.real[i * im.w + j] += j;"
    assert len(recover.inspect(kept(program(region, IMAGE))).parallel_loops) == 2


PAIRS = "struct a { double x, y; } A[9]; struct b { double y, x; };"


@pytest.mark.parametrize(
    ("top", "before", "region", "cause"),
    [
        (MATH, "double (*sqrt)(double) = 0;", f"{LOOP} X[i] = sqrt(i);", "sqrt is a pointer"),
        ("int g(int i) { return i; }", "int (*g)(int) = 0;", f"{LOOP} X[g(i)] = 0;",
         "g is a pointer"),
        (MATH, "int (*abs)(int) = 0;", "for (int i = 0; i < abs(n); i++) X[i] = 0;",
         "abs is a pointer"),
        (COUNT + "int g(int i) { int c = count(); return i; }", "", f"{LOOP} X[g(i)] = 0;",
         "count is not defined"),
        (COUNT + "int g(int i, int c) { return i; }", "", f"{LOOP} X[g(i, count())] = 0;",
         "count is not defined"),
        (COUNT, "", f"{LOOP} X[i] = ({{ int c = count(); 1; }});", "count is not defined"),
        (COUNT + "int g(int (*h)(void)) { int c = h(); return 1; }", "", f"{LOOP} X[i] = g(count);",
         "pointers to functions are not followed"),
        (COUNT, "", f"{LOOP} switch (count()) {{ default: X[i] = 0; }}", "switch"),
        (COUNT, "", f"{LOOP} {{ if (count()) {{ double *p = X; }} X[i] = 1; }}",
         "count is not defined"),
        (PAIRS, "", f"{LOOP} ((struct b *)A)[i + 1].y = A[i].x;", "another type"),
        (PAIRS, "", f"{LOOP} ((double *)A)[i + 2] = A[i].x;", "another type"),
        ("", IMAGE, f"{LOOP} im.real[i] = im.bytes[i];", "two types"),
        ("", IMAGE, f"{LOOP} im.real[i] = copy->bytes[i];", "two types"),
        ("union { long a[9], b[9]; } u;", "", f"{LOOP} u.a[i + 1] = u.b[i];", "two types"),
        ("", "", f"{LOOP} {{ double *p = 0; X[i] = *p; }}", "is set to no array"),
        ("", "double *p;", f"{LOOP} X[i] = *(p = 0);", "is set to no array"),
        ("struct { volatile double x; } v;", "", f"{LOOP} X[i] = v.x;", "x is volatile"),
        ("", "", f"{LOOP} X[i] = ((volatile double *)Y)[i];", "a cast to a volatile"),
        ("", "int m = 3;", "for (int i = 0; i < m; i++) { int *p = &m; *p -= 1; }",
         "depends on the data in 'm'"),
        ("", "", f"{LOOP} for (int j = 0; j < 9; j += n > 2 ? n : 2) X[j]++;", "by 'n'"),
        ("", "int m = 3;", f"{LOOP} {{ int *p = &m; double *q = X + m; *p = i; *q += i; }}",
         "q: it is set from m, which then changes"),
        ("", "int k = 1;", f"{LOOP} {{ double *p = X + k; k = Y[i], *p += 1; }}",
         "k, which then changes"),
        ("", "int k = 1;", f"{LOOP} {{ double *p = X + k; if ((k = Y[i]) > 0) *p += 1; }}",
         "k, which then changes"),
    ],
)  # fmt: skip
def test_what_could_do_anything_is_refused(cc, top, before, region, cause):
    with pytest.raises(RecoverError, match=cause):
        recover.read(program(region, before, top=top))


def test_a_pointer_that_was_set_twice_is_not_assumed_apart(cc):
    source = "void f(int n, double *a, double *b) { %s\n#pragma scop\n%s\n#pragma endscop\n}"
    region, script = f"{LOOP} p[i + 1] = a[i];", "Reverse([S1], 1)"
    assert recover.verify(source % ("double *p = b; p = a;", region), script=script).legal is False
    with pytest.raises(RecoverError, match="may be the same memory"):
        recover.read(source % ("double *p = 0; if (n) p = a;", region))


@pytest.mark.parametrize(
    ("top", "element", "name"),
    [
        ("volatile double v;", "v", "v"),
        ("typedef volatile int port; port *v;", "v[i]", "v"),
    ],
)
def test_a_verdict_names_what_is_volatile(cc, top, element, name):
    source = program(f"{LOOP} X[i] = {element};", top=top)
    assumptions = recover.verify(source, script="Reverse([S1], 1)").assumptions
    assert f"nothing else reads or changes the volatile {name}" in map(str, assumptions)


def test_a_struct_declared_at_the_top_of_a_function_stays_outside(cc):
    source = f"void f(int n, double *a) {{ struct {{ double s; }} o = {{2}}; {LOOP} a[i] *= o.s; }}"
    assert load_kernel(source).name == "f"
