"""Offset pointers, packed buffers and strides. The truth is what the compiled programs do."""

import re

import pytest

import recover
from recover.system import tools
from tests.claims.verdict_cases import edit

pytestmark = pytest.mark.usefixtures("cc")

TOP = "#include <assert.h>\n#include <string.h>\n#define MIN(a, b) ((a) < (b) ? (a) : (b))\n"
HEAD = "(int m, int n, int ld, const int *a, const int *x, int *y)"
MAIN = """
int main(void) {
  static int a[999], x[999], y[2][999];
  for (int k = 0; k < 999; k++) a[k] = k * k % 23, x[k] = k % 7 + 1;
  for (int m = 1; m < 14; m++)
    for (int n = 1; n < 20; n++)
      for (int ld = n; ld < n + 2; ld++)
        if (%s) {
          memset(y, 0, sizeof y);
          source(m, n, ld, a, x, y[0]);
          target(m, n, ld, a, x, y[1]);
          if (memcmp(y[0], y[1], sizeof *y)) return 1;
        }
}"""

PRODUCT = """for (int i = 0; i < m; i++)
  for (int p = 0; p < n; p++) y[i] += a[i * n + p] * x[p];"""
COPY = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) y[i * n + j] = a[i * n + j];"
PACK = """int *to = panels;
  for (int i = 0; i < m; i += 2)
    for (int p = 0; p < kb; p++) { *to++ = a[i * n + p0 + p]; *to++ = a[(i + 1) * n + p0 + p]; }"""
KERNEL = """for (int i = 0; i < m; i += 2) {
    const int *from = panels + i * kb;
    for (int p = 0; p < kb; p++, from += 2)
      for (int r = 0; r < 2; r++) y[i + r] += from[r] * x[p0 + p];
  }"""
BLOCKS = "for (int p0 = 0; p0 < n; p0 += 8) { int kb = MIN(8, n - p0);"

RIGHT = {
    "panels of a height that changes": (
        "m % 2 == 0 && m <= 12",
        PRODUCT,
        f"int panels[96]; {BLOCKS} {PACK} {KERNEL} }}",
    ),
    "a buffer whose size changes": (
        "m % 2 == 0",
        PRODUCT,
        f"{BLOCKS} int panels[m * kb]; {PACK} {KERNEL} }}",
    ),
    "a narrower last panel": (
        "m > 0 && n > 0",
        PRODUCT,
        """int t[m * n], even = m & ~1;
        for (int i = 0; i < even; i += 2) for (int p = 0; p < n; p++)
          for (int r = 0; r < 2; r++) t[i * n + 2 * p + r] = a[(i + r) * n + p];
        if (m & 1) for (int p = 0; p < n; p++) t[even * n + p] = a[even * n + p];
        for (int i = 0; i < even; i += 2) for (int p = 0; p < n; p++)
          for (int r = 0; r < 2; r++) y[i + r] += t[i * n + 2 * p + r] * x[p];
        if (m & 1) for (int p = 0; p < n; p++) y[even] += t[even * n + p] * x[p];""",
    ),
    "a buffer that is filled again in another shape": (
        "m > 0 && n > 0",
        f"{COPY} for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) y[i * n + j] += x[i];",
        """int t[m * n];
        for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) t[i * n + j] = a[i * n + j];
        for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) y[i * n + j] = t[i * n + j];
        for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) t[j * m + i] = x[i];
        for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) y[i * n + j] += t[j * m + i];""",
    ),
    "no remainder loop": (
        "n % 2 == 0",
        COPY,
        """for (int i = 0; i < m; i++) for (int j = 0; j < n; j += 2) {
          y[i * n + j] = a[i * n + j]; y[i * n + j + 1] = a[i * n + j + 1]; }""",
    ),
    "another name for the length of a row": ("ld == n", COPY, COPY.replace("i * n", "i * ld")),
    "pointers that walk through remainders": (
        "n > 0",
        COPY,
        """for (int i = m; i > 0; i--) {
          int j = n >> 2;
          if (j > 0) do { for (int r = 0; r < 4; r++) y[r] = a[r]; y += 4; a += 4; } while (--j);
          if (n & 2) { y[0] = a[0]; y[1] = a[1]; y += 2; a += 2; }
          if (n & 1) *y++ = *a++;
        }""",
    ),
    "rows that are taken two at a time": (
        "m > 0",
        COPY.replace("a[i * n", "a[i * ld"),
        """for (int i = m / 2; i > 0; i--, a += 2 * ld, y += 2 * n)
          for (int j = 0; j < n; j++) { y[j] = a[j]; y[n + j] = a[ld + j]; }
        if (m % 2) for (int j = 0; j < n; j++) y[j] = a[j];""",
    ),
    "a last block that is told by its number": (
        "m > 0",
        PRODUCT,
        """int blocks = (n + 7) / 8, rest = n % 8, t[2 * 8];
        for (int b = 0; b < blocks; b++) for (int i = 0; i < m; i += 2) {
          int kb = b != blocks - 1 || rest == 0 ? 8 : rest, rows = MIN(2, m - i);
          for (int r = 0; r < rows; r++) for (int p = 0; p < kb; p++)
            t[r * kb + p] = a[(i + r) * n + 8 * b + p];
          for (int p = 0; p < kb; p++) for (int r = 0; r < rows; r++)
            y[i + r] += t[r * kb + p] * x[8 * b + p];
        }""",
    ),
    "a last step that is shorter": (
        "m > 0",
        f"{PRODUCT} y[m] = n < 0 ? 0 : n;",
        """int p0 = 0;
        for (int kb; p0 < n; p0 += kb, x += kb) {
          kb = n - p0; if (kb > 8) kb = 8;
          for (int i = 0; i < m; i++) for (int p = 0; p < kb; p++) y[i] += a[i * n + p0 + p] * x[p];
        }
        y[m] = p0;""",
    ),
    "pointers that walk to the end of a row": (
        "n > 0",
        COPY,
        "for (; m > 0; m--) for (const int *end = a + n; a < end;) *y++ = *a++;",
    ),
    "a struct that is a view": (
        "m > 0",
        PRODUCT,
        """struct view { const int *data; int strides[2]; };
        for (int p = 0; p < n; p++) {
          struct view v = (struct view){a + p, {n, 1}};
          for (int i = 0; i < m; i++) y[i] += v.data[i * v.strides[0]] * x[p];
        }""",
    ),
    "one loop for a nest": (
        "m > 0",
        COPY,
        """int k = 0;
        for (; k + 1 < m * n; k += 2) { y[k] = a[k]; y[k + 1] = a[k + 1]; }
        for (; k < m * n; k++) y[k] = a[k];""",
    ),
    "one loop beside a nest": (
        "m > 0",
        COPY.replace("= a[i * n + j]", "= 1 + x[j]"),
        "for (int k = 0; k < m * n; k++) y[k] = 1;" + COPY.replace("= a[i * n + j]", "+= x[j]"),
    ),
    "a pointer that walks over rows and their padding": (
        "m > 0 && n > 0 && n <= 16",
        PRODUCT,
        """int t[16 + 1], *to = t;
        for (int j = 0; j < n; j += 4) {
          int used = MIN(4, n - j);
          for (int s = 0; s < used; s++) *to++ = x[j + s];
          for (int s = used; s < 4; s++) *to++ = 0;
        }"""
        + PRODUCT.replace("x[p]", "t[p]"),
    ),
}
SLIPS = {
    "a pointer that walks over rows and their padding": [("s = used;", "s = used - (j == 4);")],
    "a last step that is shorter": [
        ("y[m] = p0", "y[m] = (p0 + 7) / 8 * 8"),
        ("p0 += kb,", "p0 += kb < 8 ? 1 : 8,"),
    ],
    "a struct that is a view": [("{n, 1}", "{1, n}")],
    "one loop beside a nest": [("k < m * n", "k < m * m")],
    "panels of a height that changes": [
        ("[96]", "[95]"),
    ],
    "a buffer whose size changes": [("[m * kb]", "[m * kb - 1]")],
    "a narrower last panel": [("t[m * n]", "t[(m & ~1) * n + 1]")],
    "a buffer that is filled again in another shape": [
        ("t[j * m + i] = x[i]", "if (j) t[j * m + i] = x[i]"),
        ("+= t[j * m + i]", "+= t[i * n + j]"),
    ],
    "pointers that walk through remainders": [("n & 2", "n & 6")],
}


def function(name, precondition, body):
    assertion = f"assert({precondition});" if precondition else ""
    return f"{TOP}void {name}{HEAD} {{\n{assertion}\n{body}\n}}\n"


def agree(folder, precondition, source, target):
    """Whether they leave the same, and stay within their buffers."""
    text = function("source", "", source) + function("target", "", target)
    has_buffer = re.search(r"\b(t|panels)\[", target)
    program, flags = folder / "both", ["-w", *(["-fsanitize=address"] if has_buffer else [])]
    text += MAIN.replace("%s", precondition)
    tools.run([*tools.c_compiler(), *flags, "-x", "c", "-", "-o", program], "cc", stdin=text)
    try:
        tools.run([program], "the program", environment={"ASAN_OPTIONS": "detect_leaks=0"})
    except recover.RecoverError:
        return False
    return True


def proof(precondition, source, target):
    try:
        verdict = recover.verify(function("f", precondition, source), function("f", "", target))
    except (recover.InputError, recover.UndecidedError):
        return None
    return verdict if verdict.proved else None


def conditions(verdict):
    return [own.message for own in verdict.assumptions if own.kind == "condition"]


@pytest.mark.parametrize("name", RIGHT)
def test_a_rewrite_is_proved(name, tmp_path):
    assert agree(tmp_path, *RIGHT[name])
    rows = [each for each in conditions(proof(*RIGHT[name])) if "rows of" in each]
    assert all(each.startswith("n <= ld,") for each in rows)


@pytest.mark.parametrize(("name", "slip"), [(n, slip) for n in SLIPS for slip in SLIPS[n]])
def test_a_slip_is_not_proved(name, slip, tmp_path, no_witnesses):
    precondition, source, target = RIGHT[name]
    assert not agree(tmp_path, precondition, source, target.replace(*slip))
    assert not proof(precondition, source, target.replace(*slip))


def test_a_precondition_is_not_made_up(tmp_path, no_witnesses):
    _, source, target = RIGHT["no remainder loop"]
    assert not agree(tmp_path, "1", source, target)
    assert not proof("", source, target)


@pytest.mark.parametrize(
    ("row", "needed"),
    [
        ("for (int j = 0; j < n || j < 4; j++) STORE", "n >= 4"),
        ("for (int j = 0; j < n || j < m; j++) STORE", "m <= n"),
        ("for (int k = 0; k < n; k += 2) for (int j = k; j < k + 2; j++) STORE", "n % 2 == 0"),
        ("int j = 0; STORE j++; do STORE while (++j != n);", "n >= 2"),
        ("unsigned j = 0; for (; j < n - 2u; j++) STORE for (; j < n; j++) STORE", "n >= 2"),
    ],
)
def test_a_short_row_is_not_assumed_away(row, needed, tmp_path, no_witnesses):
    store = "y[i * n + j] += a[i * n + j];"
    source = f"for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {store}"
    target = f"for (int i = 0; i < m; i++) {{ {row.replace('STORE', store)} }}"
    assert not agree(tmp_path, "1", source, target)
    assert not proof("", source, target)
    assert proof(needed, source, target)


@pytest.mark.parametrize(
    "opening",
    [
        "static int s = 1, t = 1; NEST",
        "int s = 1, t = 1; if (ld > 3) s = t = 2; g(); NEST",
        "int s = n, t = ld; if (s == t) NEST",
    ],
)
def test_strides_that_no_caller_can_choose_are_not_assumed_apart(opening, tmp_path, no_witnesses):
    loops = "for (int i = 0; i < m; i++)", "for (int j = 0; j < m; j++)"
    nests = (f"{' '.join(own)} y[i * s + j * t] = a[i];" for own in (loops, loops[::-1]))
    source, target = (opening.replace("NEST", nest) for nest in nests)
    assert not agree(tmp_path, "1", *(own.replace("g();", "") for own in (source, target)))
    assert not proof("", *(f"void g(void); {own}" for own in (source, target)))


def test_strides_may_lie_behind_a_pointer_with_their_array():
    head = "struct view { int *y, s, t; }; void f(int n, const struct view *v)"
    loops = "for (int i = 0; i < n; i++)", "for (int j = 0; j < n; j++)"
    store = "v->y[i * v->s + j * v->t] = i;"
    verdict = recover.verify(*(f"{head} {{ {a} {b} {store} }}" for a, b in (loops, loops[::-1])))
    assert verdict.proved
    assert "its own place" in conditions(verdict)[0]


def test_a_restrict_field_is_not_taken_for_a_plain_pointer(no_witnesses):
    source = "for (int j = 0; j < n; j++) y[j + 1] = y[j];"
    target = """struct { int *from, *to; } v = {y, y + 1};
      for (int j = 0; j < n; j++) v.to[j] = v.from[j];"""
    assert proof("", source, target)
    assert not proof("", source, target.replace("*", "*restrict "))


def test_no_value_is_kept_from_a_filling_with_another_stride(tmp_path, no_witnesses):
    """As `t[i][p]`, each block would seem to read what the first one wrote."""
    nest = "for (int i = 0; i < 4; i++) for (int p = 0; p < kb; p++)"
    source = f"{BLOCKS} {nest} y[i] += x[i] * a[p0 + p]; }}"
    fill = f"p0); if (!p0) {nest} t[i * kb + p] = x[i];"
    target = "int t[32];" + edit(source, "+= x[i]", "+= t[i * kb + p]", "p0);", fill)
    assert not agree(tmp_path, "1", source, target)
    assert not proof("", source, target)
    assert proof("", source, edit(target, "if (!p0)", ""))


def test_rows_of_a_buffer_are_not_assumed_to_be_apart(tmp_path, no_witnesses):
    nest = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++)"
    target = (
        f"int t[m * m]; {nest} t[i * m + j] = a[i * n + j]; {nest} y[i * n + j] = t[i * m + j];"
    )
    assert not agree(tmp_path, "1", COPY, target)
    assert not proof("", COPY, target)
    assert proof("n <= m", COPY, target)


def test_threads_do_not_share_a_buffer_that_they_fill_with_other_strides(no_witnesses):
    """Its elements `t[2][0]` and `t[3][0]` are both `t[6]`, if the strides are 3 and 2."""
    source = "for (int b = 2; b < 4; b++) for (int i = b; i <= b; i++) y[b] += x[i];"
    body = "y[b] += x[i];", "{ t[i * (5 - b)] = x[i]; y[b] += t[i * (5 - b)]; }"
    assert proof("", source, "int t[99];" + edit(source, *body))
    assert not proof("", source, "int t[99];\n#pragma omp parallel for\n" + edit(source, *body))


@pytest.mark.parametrize("element", ["a[i * ld + j]", "a[i * n + j] + j"])
def test_a_nest_is_not_coalesced_if_it_needs_both_counters(element, tmp_path, no_witnesses):
    source = edit(COPY, "a[i * n + j]", element)
    flat = re.sub(r"\bj\b", "k", re.sub(r"\bi\b", "0", element))
    target = f"for (int k = 0; k < m * n; k++) y[k] = {flat};"
    assert not agree(tmp_path, "1", source, target)
    assert not proof("", source, target)


def test_a_product_counts_a_nest_only_if_its_factors_are_not_negative():
    verdict = proof("", COPY, "for (int k = 0; k < m * n; k++) y[k] = a[k];")
    assert conditions(verdict)[0].startswith("0 <= m and 0 <= n,")


def test_the_count_of_a_do_loop_does_not_overflow_at_small_sizes():
    target = """long i = m; if (i > 0) do {
        long j = n; do { *y++ = *a++; j--; } while (j > 0); i--;
      } while (i > 0);"""
    assert proof("n > 0", COPY, target)


def test_an_unsigned_size_is_not_negative():
    source = "void f(unsigned long n, int *y) { for (unsigned long i = 0; i < n; i++) y[i]++; }"
    pairs = "for (unsigned long i = 0; i < n / 2 * 2; i++) y[i]++; if (n % 2) y[n - 1]++;"
    verdict = recover.verify(source, f"void f(unsigned long n, int *y) {{ {pairs} }}")
    assert verdict.proved
    assert not conditions(verdict)


def test_the_size_of_a_block_is_not_assumed_to_be_positive():
    _, source, target = RIGHT["a buffer whose size changes"]
    assert not conditions(proof("m % 2 == 0 && m > 0", source, target))


def test_the_count_of_a_copy_does_not_overflow_at_small_sizes():
    target = """for (int i = 0; i < m; i++) for (int j = 0; j < n; j += 6) {
        int count = MIN(6, n - j), e = 0;
        for (; e < count / 4 * 4; e++) y[i * n + j + e] = a[i * n + j + e];
        if (e < count) memcpy(&y[i * n + j + e], &a[i * n + j + e], (count - e) * sizeof *y);
      }"""
    assert proof("n > 0", COPY, target)


def test_strides_may_have_a_dimension_without_one_beside_them():
    store = "y[i * n + j * ld + c] = x[c];"
    loops = (
        "for (int i = 0; i < m; i++)",
        "for (int j = 0; j < m; j++)",
        "for (int c = 0; c < 3; c++)",
    )
    verdict = proof("ld > 0", " ".join((*loops, store)), " ".join((*loops[::-1], store)))
    assert conditions(verdict) == ["the strides ld, n and 1 give each element of y its own place"]
