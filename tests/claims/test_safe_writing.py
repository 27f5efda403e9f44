"""Written code behaves as its source, or is not written. The compiler is the judge."""

import re
from contextlib import suppress

import pytest

import recover
from recover import CheckFailedError, InputError, ReadOptions, UndecidedError
from recover.codegen.c import loop_writer, writer
from recover.frontends.c.splice.declarations import without_declarations

HEAD = "#include <limits.h>\n#include <stdint.h>\n#include <stdio.h>\n"
MAIN = """
int main(void) {
  static double x[4096], y[4096];
  for (int k = 0; k < 4096; k++) x[k] = k %% 17 + 0.5, y[k] = k %% 5;
  __typeof__(f) *volatile call = f;
  %s;
  for (int k = 0; k < 4096; k++) printf("%%a %%a\\n", x[k], y[k]);
}
"""
SCALE = "void f({0} n, {0} cap, double *x) {{ for ({0} i = 0; i < n && i < cap; i++) x[i] *= 3; }}"
SWEEP = """void f(int n, double *x, double *y) {
  for (int i = 0; i < n; i++) x[i] = y[i] + 1;
}"""
STRIPS = "Stripmine([0], 16)"
BACK = "Reverse([S1], 1)"

CASES = {
    "int": (SCALE.format("int"), STRIPS, "call(50, INT_MAX, x), call(INT_MIN, 9, x)"),
    "long": (SCALE.format("long"), STRIPS, "call(50, LONG_MAX, x), call(9, 20, x)"),
    "size_t": (SCALE.format("size_t"), BACK, "call(50, SIZE_MAX, x), call(9, 20, x)"),
    "least int": (SCALE.format("int"), BACK, "call(INT_MIN, INT_MIN, x), call(9, 5, x)"),
    "overlap": (SWEEP, BACK, "call(50, x + 1, x), call(50, x, y)"),
    "a stride that wraps": (
        """void f(unsigned n, unsigned first, unsigned by, double *x, double *y) {
          for (unsigned i = 0; i < n; i++) y[i] = x[first + by * i];
        }""",
        STRIPS,
        "call(5, 9, -2u, x, y), call(40, 1, 3, x, y + 99)",
    ),
    "a store that wraps": (
        """void f(unsigned n, unsigned by, double *y) {
          for (unsigned i = 0; i < n; i++) y[i * by * 2] = i;
        }""",
        BACK,
        "call(3, 1u << 31, y), call(9, 2, y + 99)",
    ),
    "an array that is not declared": (
        """void f(int n, int m, double *restrict x) {
          for (int i = 0; i < n; i++)
            if (m < 64) {
              double row[m];
              for (int j = 0; j < m; j++) row[j] = x[i] + j;
              for (int j = 0; j < m; j++) x[i] *= row[m - j - 1];
            }
        }""",
        STRIPS,
        "call(3, 90000000, x), call(0, -1, x), call(20, 3, x)",
    ),
    "a comment that ends in a backslash": (
        """void f(int n, double *restrict x, double *restrict y) {
          for (int i = 0; i < n; i++) {
            x[i] = 7; // \\_/ \\\x20

            y[i] = 8;
          }
        }""",
        BACK,
        "call(5, x, y)",
    ),
    "a result that the loops declare": (
        """double f(int n, double *x, double *y) {
          for (int i = 0; i < n; i++) x[i] = y[i] + 1;
          double sum = 0, last;
          for (int i = 0; i < n; i++) { last = x[i]; sum += last; }
          return sum;
        }""",
        BACK,
        "y[0] = call(50, x + 1, x), y[1] = call(50, x, y)",
    ),
    "a quotient": (
        """void f(int n, int w, int k, double (*x)[64]) {
          for (int i = 0; i < n; i++) for (int j = 0; j < w / k; j++) x[i][j] = i;
        }""",
        "Interchange([S1], 1, 3)",
        "call(0, INT_MIN, -1, (void *)x), call(0, 1, 0, (void *)x), call(3, 9, 2, (void *)x)",
    ),
    "a test that its loop changes": (
        """void f(int n, double (*x)[4], double (*y)[4]) {
          for (int i = 0; i < n; i++) if (x[i][0] > 1) for (int j = 0; j < 4; j++) y[i][j] = -j;
        }""",
        STRIPS,
        "call(9, (void *)x, (void *)x)",
    ),
    "an argument that its callee changes": (
        """static void add(double by, double *y) { for (int j = 0; j < 4; j++) y[j] += by; }
        void f(int n, double *x, double *y) { for (int i = 0; i < n; i++) add(x[i], y); }""",
        STRIPS,
        "call(3, x, x)",
    ),
    "an array behind a null pointer": (
        """struct box { double *items; };
        void f(int n, double w, struct box *b, double *x) {
          for (int i = 0; i < n; i++) x[i] = w != 0 ? b->items[i] : 1;
        }""",
        BACK,
        "call(9, 0, 0, x), call(9, 1, &(struct box){x + 1}, x + 2)",
    ),
    "a size that only some data needs": (
        """struct row { int length; };
        void f(int first, int n, struct row *r, double (*restrict x)[8]) {
          for (int i = first; i < n; i++) for (int j = 0; j < r->length; j++) x[i][j] += j;
        }""",
        "Interchange([S1], 1, 3)",
        "call(3, 3, 0, (void *)x)",
    ),
    "a size behind a null pointer": (
        """struct row { int length; };
        void f(int n, struct row *r, double (*x)[8]) {
          for (int i = 0; i < n; i++) for (int j = 0; j < r->length; j++) x[i][j] += j;
        }""",
        "Interchange([S1], 1, 3)",
        "call(0, 0, (void *)x), call(4, &(struct row){5}, (void *)x)",
    ),
}


@pytest.fixture
def patience(monkeypatch):
    """So that no answer depends on how busy the machine is."""
    monkeypatch.setattr("recover.api.read_back._FOR_A_SEARCH", 60)


@pytest.mark.parametrize("case", CASES)
def test_new_loops_do_what_the_old_ones_do_at_any_input(case, printed, patience):
    function, script, calls = CASES[case]
    applied = recover.apply(HEAD + function, script, to="c", options=ReadOptions(function="f"))
    assert all("unless NULL" in note or case == "a quotient" for note in applied.notes)
    flags = "-ftrapv", "-fstack-clash-protection"
    old, new = (printed(text + MAIN % calls, *flags) for text in (HEAD + function, applied.text))
    assert new == old


def test_overlap_is_tested_only_where_the_order_changes():
    assert "apart" not in recover.apply(SWEEP, STRIPS, to="c").text
    assert "apart" in recover.apply(SWEEP, "Parallel([0])", to="c").text
    untested = recover.apply(SWEEP, BACK, to="c", assume_no_overlap=True)
    assert "apart" not in untested.text
    assert untested.notes == ("the new loops assume that x and y do not overlap",)


def test_the_new_loops_run_at_a_size_that_leaves_out_one_statement():
    two = SWEEP.replace("\n}", "\n  for (int i = 1; i < n; i++) y[i] = 0;\n}")
    assert "if (n >= 1 && apart(" in recover.apply(two, BACK, to="c").text


def test_an_overlap_that_cannot_be_tested_is_asked_about():
    gather = SWEEP.replace("y[i]", "y[(int)x[i]]")
    with pytest.raises(InputError, match="pass --assume-no-overlap"):
        recover.apply(gather, BACK, to="c")


def test_a_precondition_that_the_order_needs_is_tested():
    source = "void f(int n, int d, double *x) { for (int i = 0; i < n; i++) x[i] = x[i + d]; }"
    text = recover.apply(source, BACK, to="c", options=ReadOptions(assume=("d >= n",))).text
    assert re.search(r"if \((d >= n|n <= d)\)", text)
    assert recover.verify(source, text).proved


@pytest.mark.parametrize("to", ["c", "mlir"])
def test_an_illegal_result_replaces_nothing_unless_it_is_forced(to, run, tmp_path):
    source = "void f(int n, double *x) { for (int i = 1; i < n; i++) x[i] += x[i - 1]; }\n"
    file, output = tmp_path / "k.c", tmp_path / f"k.{to}"
    file.write_text(source)
    refused = run("apply", file, BACK, "-o", output)
    assert refused.status == 1 and "--force" in refused.err
    assert [*tmp_path.iterdir()] == [file] and file.read_text() == source
    forced = run("apply", file, BACK, "-o", output, "--force")
    assert forced.status == 0 and "the result is illegal" in forced.err
    assert output.read_text() != source


def test_lanes_are_not_promised_where_one_iteration_has_two_ways_to_an_element():
    source = """void f(int n, int p, int T[n][8]) {
      for (int k = 0; k < n; k++) { T[k][2] += T[k][%s]; T[k][3] += T[k][%s]; }
    }"""
    assert "omp simd" not in recover.apply(source % ("p", "p"), "Vectorize([0])", to="c").text
    assert "omp simd" in recover.apply(source % (4, 2), "Vectorize([0])", to="c").text


def test_a_writer_that_slips_is_caught(monkeypatch, patience):
    monkeypatch.setattr(writer, "_closed", lambda text: text.rstrip())
    with pytest.raises(CheckFailedError, match="read back, and is wrong: the target never runs"):
        recover.apply(*CASES["a comment that ends in a backslash"][:2], to="c")


def test_a_slip_that_no_short_run_shows_is_caught_too(monkeypatch, short_read_back):
    head = loop_writer.LoopWriter._head
    cut = lambda *given: head(*given).replace("i < n", "i < n && i < 2000000000")  # noqa: E731
    monkeypatch.setattr(loop_writer.LoopWriter, "_head", cut)
    with pytest.raises((CheckFailedError, UndecidedError), match="read back"):
        recover.apply(SWEEP, "Shift([S1], 1, 0)", to="c")


EARLY = "void f(int n, double *x) {\n  if (%s) return;\n  for (int i = 0; i < n; i++) x[i] = 1;\n}"


def test_an_early_return_is_not_lost_on_the_way_to_mlir():
    with pytest.raises(InputError, match=r":2:3: this would be lost"):
        recover.apply(EARLY % "n > 9", STRIPS, to="mlir")
    with pytest.raises(InputError, match="would be lost"):
        recover.export_script(EARLY % "n > 9", script=STRIPS)
    assert not recover.apply(EARLY % "n < 1", STRIPS, to="mlir").notes
    alone = recover.apply(EARLY % "n > 9", STRIPS, to="mlir", options=ReadOptions(scop=1))
    assert "left out this" in alone.notes[0]


MLIR = """func.func @f(%%n: index, %%cap: index, %%x: memref<?x%s>) {
  affine.for %%i = 0 to %s {
    %s
  }
  return
}"""


def test_integers_that_wrap_in_mlir_do_so_in_c(printed):
    body = """%k = arith.constant 65537 : i32
    %v = affine.load %x[%i] : memref<?xi32>
    %p = arith.muli %v, %k : i32
    %q = arith.divsi %p, %k : i32
    affine.store %q, %x[%i] : memref<?xi32>"""
    applied = recover.apply(MLIR % ("i32", "%n", body), STRIPS, to="c")
    main = 'int main(void) { int x[] = {40000}; kernel_f(1, 0, x); printf("%d", x[0]); }'
    assert not applied.notes
    assert int(printed(HEAD + applied.text + main, "-O2")) == -((2**32 - 40000 * 65537) // 65537)


def test_an_index_that_is_narrowed_in_mlir_stays_so():
    body = """%k = arith.constant 65537 : index
    %p = arith.muli %i, %k : index
    %s = arith.index_cast %p : index to i32
    %w = arith.index_cast %s : i32 to index
    %v = arith.index_cast %w : index to i64
    affine.store %v, %x[%i] : memref<?xi64>"""
    applied = recover.apply(MLIR % ("i64", "%n", body), STRIPS, to="mlir")
    assert not applied.notes and re.search(r"trunci .* to i32\n.*extsi", applied.text)


def test_mlir_keeps_the_old_loops_for_a_size_that_may_be_no_limit(patience):
    body = "%z = arith.constant 0.0 : f64\naffine.store %z, %x[%i] : memref<?xf64>"
    capped = "min affine_map<()[a, b] -> (a, b)>()[%n, %cap]"
    applied = recover.apply(MLIR % ("f64", capped, body), STRIPS, to="mlir")
    assert not applied.notes and "floordiv" not in applied.text.partition("} else {")[2]
    assert "affine.if" in applied.text
    assert "affine.if" not in recover.apply(MLIR % ("f64", "%n", body), STRIPS, to="mlir").text


def test_characters_go_to_mlir_and_back():
    source = "void f(int n, char *s) { for (int i = 0; i < n; i++) s[i] = s[i] / 2; }"
    assert not recover.apply(source, STRIPS, to="mlir").notes


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("for (;;) { int s; } double s = f(1, 2);", "for (;;) { int s; } s = f(1, 2);"),
        ("const int *t = p, *s = q, u;", "const int *t = p; s = q; const int u;"),
        ("float s[n]; s[0] = 1;", " s[0] = 1;"),
        ("float s[2] = {1, 2};", None),
        ("DECLARE(s);", None),
    ],
)
def test_old_loops_only_assign_what_is_declared_above_them(old, new):
    assert without_declarations(old, ["s"]) == new


VERSIONED = """void f(int n, int *k, double *restrict x) {
  if (%s) { for (int i = 0; i < n; i += 2) { x[i] += 1; x[i + 1] += 1; } }
  else { %s }
}"""
OLD = "for (int i = 0; i < n; i++) x[i] += 1;"
PLAIN = f"void f(int n, int *k, double *restrict x) {{ {OLD} }}"


def test_loops_under_a_test_are_proved_with_it_and_explained_without_their_fallback():
    assert recover.verify(PLAIN, VERSIONED % ("n % 2 == 0 && (long)x % 16 == 0", OLD)).proved
    [step] = recover.diff(SWEEP, recover.apply(SWEEP, BACK, to="c").text).script
    assert str(step) == BACK


@pytest.mark.parametrize(
    ("test", "fallback"),
    [
        ("(long)x % 16 == 0", OLD),
        ("n % 2 == 0 && (long)x % 16 == 0", OLD.replace("+= 1;", "+= 2;")),
        ("n % 2 == 0 && (long)x % 16 == 0", OLD + " x[0] = 0;"),
        ("n % 2 == 0 && (long)x % n == 0", OLD),
    ],
)
def test_a_wrong_test_or_fallback_is_not_proved(test, fallback):
    try:
        assert not recover.verify(PLAIN, VERSIONED % (test, fallback), timeout=2).proved
    except recover.RecoverError as error:
        assert "no verdict" in str(error)


def test_a_region_alone_is_not_proved_by_one_of_its_arms():
    marked = "void f(int n, double *x) {\n#pragma scop\n%s\n#pragma endscop\n}"
    arms = f"if (n > 10) {{ {OLD} }} else {{ {OLD.replace('+= 1;', '+= 2;')} }}"
    assert not recover.verify(marked % OLD, marked % arms, options=ReadOptions(scop=1)).legal


def test_an_array_above_the_test_is_declared_where_it_fails_too():
    arm = "for (int i = 0; i < n; i++) { t[i] = x[i] + 1; x[i] = t[i]; }"
    target = PLAIN.replace(OLD, f"double t[n]; if (n > 0 && n < 99) {{ {arm} }} else {{ {OLD} }}")
    assert "1 <= n" in "; ".join(map(str, recover.verify(PLAIN, target).assumptions))


def test_a_test_of_what_is_unset_is_an_assumption():
    target = (VERSIONED % ("u && n % 2 == 0", OLD)).replace("  if", "  int u; if")
    assert "'u' can be read" in str(recover.verify(PLAIN, target).assumptions[0])


def test_a_local_under_a_test_on_data_is_no_reason_to_refuse():
    body = "{ if (y[i] > 0) { double t; t = x[i]; x[i] = t + 1; } }"
    assert "t + 1" in recover.apply(SWEEP.replace("x[i] = y[i] + 1;", body), STRIPS, to="c").text


@pytest.mark.parametrize(
    ("before", "test", "assumed"),
    [("", "m[1]", "'m[1]' can be read"), ("int q;", "q > 0", "the target sets q before")],
)
def test_what_only_the_target_tests_must_be_there(before, test, assumed):
    head = "void f(int n, double **m, double *restrict x) {"
    loops = f"for (int i = 0; i < n; i++) if ({test}) x[i] += 1; else x[i] += 1;"
    verdict = recover.verify(f"{head} {OLD} }}", f"{head} {before} {loops} }}")
    assert assumed in str(verdict.assumptions[0])


@pytest.mark.parametrize(
    "unused",
    [
        "double (*rows)[n / *k];",
        "typedef int row[9 % n];",
        "for (int i = 0; i < n; i++) if (9 / k[i] > 0) {}",
    ],
)
def test_what_is_unused_can_still_trap_or_store(unused):
    assert not recover.verify(PLAIN, PLAIN.replace("{", "{ " + unused, 1)).legal


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("", "struct local { int cells[++*k]; };"),
        ("if (k && 9 / n) {}", "if (9 / n) {}"),
        ("int z = sizeof(int (*)[9 / n]);", "typedef int row[9 / n];"),
    ],
)
def test_what_the_source_does_not_evaluate_excuses_nothing(source, target, short_runs):
    with suppress(InputError):
        assert not recover.verify(
            *(PLAIN.replace("{", "{ " + s, 1) for s in (source, target))
        ).legal


def test_a_load_that_an_assertion_may_skip_excuses_nothing():
    head = "#include <assert.h>\nvoid f(int n, int m, int *k, int *restrict x) {"
    loop = head + "for (int i = 0; i < n; i++) { %s x[i] = x[i] > m ? %s : 1; } }"
    source = loop % ("assert(x[i] <= m || k[i]);", "k[i]")
    assert recover.verify(source, loop % ("int v = k[i];", "v")).assumptions[0].kind == "condition"


def test_a_load_that_cancels_out_is_still_made():
    verdict = recover.verify(PLAIN, PLAIN.replace("x[i]", "x[i + 0 * *k]"))
    assert "can be read" in str(verdict.assumptions[0])


def test_a_load_that_only_the_test_makes_is_an_assumption():
    target = VERSIONED % ("n % 2 == 0 && (long)x % 16 == 0 && *k", OLD)
    assert "can be read even where" in str(recover.verify(PLAIN, target).assumptions[0])
