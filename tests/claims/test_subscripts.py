"""Offset pointers, packed buffers and strides. The truth is what the compiled programs do."""

import pytest

import recover
from recover.system import tools
from tests.claims.verdict_cases import edit

pytestmark = pytest.mark.usefixtures("cc")

TOP = "#include <assert.h>\n#define MIN(a, b) ((a) < (b) ? (a) : (b))\n"
HEAD = "(int m, int n, int ld, const int *a, const int *x, int *y)"
MAIN = """
#include <string.h>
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
}
SLIPS = {
    "panels of a height that changes": [
        ("[96]", "[95]"),
        ("panels + i * kb", "panels + i * 8"),
    ],
    "a buffer whose size changes": [("[m * kb]", "[m * kb - 1]")],
    "a narrower last panel": [("t[m * n]", "t[(m & ~1) * n + 1]")],
    "a buffer that is filled again in another shape": [
        ("t[j * m + i] = x[i]", "if (j) t[j * m + i] = x[i]"),
        ("+= t[j * m + i]", "+= t[i * n + j]"),
    ],
    "pointers that walk through remainders": [("n & 2", "n & 6"), ("y += 2; a += 2", "y += 2")],
}


def function(name, precondition, body):
    assertion = f"assert({precondition});" if precondition else ""
    return f"{TOP}void {name}{HEAD} {{\n{assertion}\n{body}\n}}\n"


def agree(folder, precondition, source, target):
    """Whether they leave the same, and stay within their buffers."""
    text = function("source", "", source) + function("target", "", target)
    program, flags = folder / "both", ["-w", "-fsanitize=bounds,address", "-fno-sanitize-recover"]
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


@pytest.fixture
def no_witnesses(monkeypatch):
    """A witness would end the search before the proof by values is tried."""
    monkeypatch.setattr("recover.equivalence.witnesses.search.refute", lambda _, doubt: doubt)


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


@pytest.mark.parametrize("name", ["panels of a height that changes", "no remainder loop"])
def test_a_precondition_is_not_made_up(name, tmp_path, no_witnesses):
    _, source, target = RIGHT[name]
    assert not agree(tmp_path, "1", source, target)
    assert not proof("", source, target)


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


def test_strides_may_have_a_dimension_without_one_beside_them():
    store = "y[i * n + j * ld + c] = x[c];"
    loops = (
        "for (int i = 0; i < m; i++)",
        "for (int j = 0; j < m; j++)",
        "for (int c = 0; c < 3; c++)",
    )
    verdict = proof("ld > 0", " ".join((*loops, store)), " ".join((*loops[::-1], store)))
    assert conditions(verdict) == ["the strides ld, n and 1 give each element of y its own place"]
