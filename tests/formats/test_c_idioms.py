"""What the C that people write is read as. tests/claims runs it against the original."""

import shutil

import pytest

import recover
from recover import ReadOptions, RecoverError
from recover.api.inputs import load_kernel, load_kernels

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C preprocessor")

TOP = """typedef struct { int w, h; float *data; } image;
struct point { float x, y; };"""
HEAD = "void f(int n, int m, int ld, float *a, float *b, int *pick, image *im, struct point *p)"
ROWS = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"


def source(body, above=""):
    return f"{TOP}{above}\n{HEAD} {{\n{body}\n}}\n"


def written(body, above=""):
    """The elements that the last statement writes, and what is assumed of the sizes."""
    kernel = load_kernel(source(body, above))
    iterators = kernel.schedule.statements[-1].iterators
    elements = [
        a.array
        + "".join(f"[{'?' if row is None else row.text(iterators)}]" for row in a.subscripts)
        for a in kernel.computations[-1].accesses
        if a.is_write
    ]
    sizes = [a.message.partition(",")[0] for a in kernel.assumptions if a.kind == "condition"]
    return " ".join(elements), "; ".join(sizes)


@pytest.mark.parametrize(
    ("body", "element", "assumed"),
    [
        (f"{ROWS} a[i * m + j] = 0;", "a[i][j]", ""),
        (f"{ROWS} a[i + n * j] = 0;", "a[j][i]", ""),
        (f"{ROWS} a[i * ld + j] = 0;", "a[i][j]", "m <= ld"),
        (f"{ROWS} a[i * m + m - 1 - j] = 0;", "a[i][-j+m-1]", ""),
        (f"{ROWS} a[(i + 1) * (m + 2) + j + 1] = 0;", "a[i+1][j+1]", ""),
        (f"{ROWS} a[ld + i * m + j] = 0;", "a[i][j]", ""),
        (f"{ROWS} for (int c = 0; c < 3; c++) a[(i * m + j) * 3 + c] = 0;", "a[i][3*j+c]", ""),
        (f"{ROWS} for (int c = 0; c < ld; c++) a[(c * n + i) * m + j] = 0;", "a[c][i][j]", ""),
        (f"int row = m * ld; {ROWS} for (int c = 0; c < ld; c++) a[i * row + j * ld + c] = 0;",
         "a[i][j][c]", ""),
        ("for (int i = 0; i < n; i++) a[i * ld] = 0;", "a[i][0]", "1 <= ld"),
        ("for (int i = 0; i < n; i++) a[i * n + i] = a[i * n];", "a[i][i]", ""),
        (f"{ROWS} a[i * j] = 0;", "a[?]", ""),
        (f"{ROWS} a[i * n + j * ld] = 0;", "a[?]", ""),
        (f"{ROWS} a[pick[i] * m + j] = 0;", "a[?]", ""),
        (f"int k = 0; {ROWS} a[k++] = 0;", "a[i][j]", ""),
        (f"int k = 0; {ROWS} if (b[j] > 0) a[k++] = 0;", "a[?] k", ""),
        (f"{ROWS} *a++ = 0;", "a[i][j]", ""),
        ("for (int i = 0; i < n; i++, a += ld) for (int j = 0; j < m; j++) a[j] = 0;",
         "a[i][j]", "m <= ld"),
        ("for (float *q = a; q < a + n; q++) *q = 0;", "a[k]", ""),
        ("float *end = a + n; while (a != end) *a++ = 0;", "a[k]", "0 <= n"),
        ("while (n--) *a++ = *b++;", "a[k]", "0 <= n"),
        ("for (int i = 0; i < n; i += ld) a[i] = 0;", "a[k][0]", "1 <= ld"),
        ("int i = 0; for (; i + 3 < n; i += 4) a[i] = 1; for (; i < n; i++) a[i] = 0;", "a[i]", ""),
        ("for (int i = 0; i < n; i++) { struct point *q = &p[i]; q->y = q->x; }", "p_y[i]", ""),
        ("for (int y = 0; y < im->h; y++) for (int x = 0; x < im->w; x++)"
         " im->data[y * im->w + x] = 0;", "im_data[y][x]", ""),
        ("for (int i = 0; i < im->w * im->h; i++) im->data[i] = 0;", "im_data[i]", ""),
        (f"float (*rows)[m] = (float (*)[m])a; {ROWS} rows[i][j] = 0;", "rows[i][j]", ""),
        (f"{ROWS} {{ int n = j + 1; a[n] = 0; }}", "a[j+1]", ""),
    ],
)  # fmt: skip
def test_the_element_that_a_subscript_names(body, element, assumed):
    assert written(body) == (element, assumed)


@pytest.mark.parametrize("subscript", ["i * m + j + 1", "i * m + j - 1", "i * m + 2 * j"])
def test_a_subscript_that_leaves_its_row_meets_the_next(subscript):
    text = source(f"{ROWS} {{ a[i * m + j] += 1; a[{subscript}] *= 2; }}")
    verdict = recover.verify(text, script="Parallel([0])")
    assert verdict.legal is False
    found = verdict.violations[0]
    sizes = dict(found.parameters)

    def addresses(instance):
        i, j = instance.point
        own = subscript if instance.statement == "S2" else "i * m + j"
        return eval(own, {"i": i, "j": j, **sizes})

    assert addresses(found.source) == addresses(found.sink)


def test_functions_with_variables_returns_and_stores_are_followed():
    above = """
    static int at(image *m, int x, int y) {
      int row = y * m->w; if (x < 0) return row; return row + x; }
    static void put(image *m, int x, int y, float v) {
      if (v < 0) v = 0; m->data[at(m, x, y)] = v; }"""
    body = "for (int y = 0; y < n; y++) for (int x = 0; x < im->w; x++) put(im, x, y, a[x]);"
    assert written(body, above) == ("im_data[y][x]", "")
    assert load_kernel(source(body, above)).computations[0].text == "put(im, x, y, a[x]);"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("float g(float v) { return v > 1 ? g(v / 2) : v; }", "g calls itself"),
        ("float g(float v) { while (v > 1) v /= 2; return v; }", "the counter v is not an integer"),
        ("float g(float v) { for (;;) if (v > 1) return v; }", "returns from within a loop"),
    ],
)
def test_a_function_that_cannot_be_inlined_is_refused(function, cause):
    with pytest.raises(RecoverError, match=cause):
        load_kernel(
            source("for (int i = 0; i < n; i++) a[i] = g(a[i]);", function),
            ReadOptions(function="f"),
        )


@pytest.mark.parametrize(
    ("function", "name"),
    [
        ("float g(float v) { static float last; return last += v; }", "last"),
        ("int calls; float g(float v) { calls++; return v; }", "calls"),
    ],
)
def test_what_a_function_changes_orders_its_calls(function, name):
    text = source("for (int i = 0; i < n; i++) a[i] = g(a[i]);", function)
    verdict = recover.verify(text, script="Parallel([0])", options=ReadOptions(function="f"))
    assert [violation.array for violation in verdict.violations][:1] == [name]


def test_no_loops_are_written_in_which_a_callees_variable_would_be_hidden():
    above = "int m; float g(float v) { return v * m; }"
    text = source("for (int i = 0; i < m; i++) a[i] = g(a[i]) + g(b[i] + i);", above)
    with pytest.raises(RecoverError, match="need m, which means something else here"):
        recover.apply(text, "Reverse([S1], 1)", to="c", options=ReadOptions(function="f"))


def test_a_statement_expression_is_its_value():
    above = """
    #define least(x, y) ({ __typeof__(x) _x = (x); __typeof__(y) _y = (y); _x < _y ? _x : _y; })"""
    body = "for (int i = 0; i <= least(least(n, m), 31); i++) a[i] = least(a[i], b[i]);"
    kernel = load_kernel(source(body, above))
    assert kernel.schedule["S1"].domain.text(["i"]) == "0 <= i <= n and i <= m and i <= 31"
    assert kernel.computations[0].text == "a[i] = a[i] < b[i] ? a[i] : b[i];"


def test_an_integer_that_is_no_index_keeps_its_statement():
    kernel = load_kernel(source("for (int i = 0; i < n; i++) { int t = i + 1; a[i] = t; }"))
    assert [c.text for c in kernel.computations] == ["t = i + 1;", "a[i] = t;"]


def test_only_a_write_in_both_arms_is_certain():
    body = "for (int i = 0; i < n; i++) if (b[i] > 0) a[i] = b[i] = 1; else a[i] = 2;"
    [computation] = load_kernel(source(body)).computations
    assert {a.array: a.is_certain for a in computation.accesses if a.is_write} == {
        "a": True,
        "b": False,
    }


def test_a_test_that_its_own_body_changes_is_made_once():
    body = "for (int i = 0; i < n; i++) if (a[i] > 0) for (int j = 0; j < m; j++) a[i] -= b[j];"
    texts = [c.text for c in load_kernel(source(body)).computations]
    assert texts == ["holds = !!(a[i] > 0);", "if (holds) a[i] -= b[j];"]


def test_a_size_that_the_region_writes_is_data():
    with pytest.raises(RecoverError, match="depends on the data in 'im->w'"):
        load_kernel(source("for (int i = 0; i < im->w; i++) im->w--;"))


def test_a_size_is_not_read_through_a_pointer_that_may_be_null():
    with pytest.raises(RecoverError, match=r"not always read|may be NULL"):
        load_kernel(
            source("for (int i = 0; i < n; i++) if (im) for (int j = 0; j < im->w; j++) a[j] = 0;")
        )


NESTS = """int puts(const char *);
for (int i = 0; i < n; i++) puts("one");
for (int i = 0; i < n; i++) a[i] = 1;
b[0] = 2;
for (int i = 0; i < n; i++) a[i] += b[i];
puts("half");
if (m) { puts("more"); for (int i = 0; i < m; i++) b[i] = 0; }"""


def test_nests_between_other_code_are_scops_of_their_own():
    kernels = load_kernels(source(NESTS))
    assert [(k.name, len(k.computations)) for k in kernels] == [("f #2", 3), ("f #3", 1)]
    assert kernels[0].notes[0].startswith("left out f #1: <text>:5:")
    text = recover.apply(
        source(NESTS), "Reverse([S1], 1)", to="c", options=ReadOptions(scop=3)
    ).text
    assert text.startswith(source(NESTS).partition(" for (int i = 0; i < m")[0])
    assert "i = (long)m - 1; i >= 0; i--" in text


def test_a_nest_that_cannot_be_read_keeps_its_number():
    with pytest.raises(RecoverError, match="puts is no function"):
        load_kernel(source(NESTS), ReadOptions(scop=1))


def test_an_inner_loop_is_not_read_in_its_nests_place():
    body = "for (int t = 0; t < n; t++) { rand(); for (int i = 0; i < m; i++) a[i]++; }"
    with pytest.raises(RecoverError, match="put '#pragma scop' round them"):
        load_kernel(source(body))


def test_an_if_on_data_is_written_with_a_line_for_each_part():
    body = "for (int i = 0; i < n; i++)\n  if (a[i] > 1) b[i] = 1;"
    body += " else if (a[i] < 0) { a[i] = 0; b[i] = 2; }"
    text = recover.apply(source(body), "Reverse([S1], 1)", to="c", assume_no_overlap=True).text
    assert (
        "  if (a[i] > 1)\n    b[i] = 1;\n  else if (a[i] < 0) {\n"
        "    a[i] = 0;\n    b[i] = 2;\n  }\n"
    ) in text


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("a[i * m + j] = 1;", "a[i * ld + j] = 1;"),
        ("a[i * m + j] = 1;", "a[ld + i * m + j] = 1;"),
        ("p[j].x = 1;", "p[j].y = 1;"),
        ("a[pick[j]] = 1;", "a[pick[i]] = 1;"),
        ("if (b[j] > 0) a[j] = 1;", "a[j] = 1;"),
    ],
)
def test_programs_that_name_other_elements_are_not_called_the_same(own, other):
    assert recover.verify(source(f"{ROWS} {own}"), source(f"{ROWS} {own}")).proved
    pair = source(f"{ROWS} {own}"), source(f"{ROWS} {other}")
    assert recover.verify(*pair).reason == "differs"
