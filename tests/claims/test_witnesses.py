"""A program that does other work is called wrong just if an element really ends up different."""

import pytest

import recover
from recover import InputError, ReadOptions

pytestmark = pytest.mark.usefixtures("cc")

HEAD = "void f(int n, int m, double y[n], double A[n][m], double x[m])"
ROWS, COLUMNS = "for (int i = 0; i < n; i++)", "for (int j = 0; j < m; j++)"
ADD = "y[i] += A[i][j] * x[j];"


def function(*lines, head=HEAD):
    return "\n".join([f"{head} {{", *lines, "}", ""])


def marked(before, loops, top="", head=HEAD):
    return top + function(before, "#pragma scop", loops, "#pragma endscop", head=head)


SOURCE = function(ROWS, COLUMNS, ADD)
SUBTRACTS = SOURCE.replace("+=", "-=")


def witness(source, target, **options):
    verdict = recover.verify(source, target, options=ReadOptions(**options))
    assert (verdict.legal, verdict.passed, verdict.reason) == (False, False, "differs")
    return verdict.mismatch


def is_called_wrong(source, target, **options):
    try:
        return recover.verify(source, target, options=ReadOptions(**options)).legal is False
    except (InputError, recover.UndecidedError):
        return False


def test_the_witness_has_the_element_the_line_and_both_formulas():
    found = witness(SOURCE, SUBTRACTS)
    assert (found.subject, found.parameters) == ("y[0]", (("n", 1), ("m", 1)))
    assert found.location.line == 4
    assert found.formulas == ("y[0] = y[0] + A[0][0] * x[0]", "y[0] = y[0] - A[0][0] * x[0]")


def test_a_slip_in_a_later_tile_is_found_at_the_least_size():
    tiles = "for (int t = 0; t < m; t += 48) for (int j = t; j < m && j < t + 48; j++)"
    found = witness(SOURCE, function(ROWS, tiles, ADD.replace("x[j]", "x[j - t]")))
    assert found.parameters == (("n", 1), ("m", 49))
    assert found.formulas[1] == "y[0] = y[0]' + A[0][48] * x[0]"


def test_the_formulas_are_those_of_the_first_statement_at_fault():
    def twice(first):
        return function(COLUMNS, first, ROWS, COLUMNS, ADD)

    found = witness(twice("x[j] = x[j] / 3;"), twice("x[j] = x[j] / 4;"))
    assert (found.formulas, found.location.line) == (("x[0] = x[0] / 3", "x[0] = x[0] / 4"), 3)


def test_a_slip_in_a_buffer_is_traced_to_the_buffer():
    packed = function("double b[m];", COLUMNS, "b[j] = 2 * x[j];", ROWS, COLUMNS, ADD)
    found = witness(SOURCE, packed.replace("* x[j];\n}", "* b[j];\n}"))
    assert (found.subject, found.location.line) == ("y[0]", 4)


def test_a_write_outside_the_array_is_wrong_whatever_it_stores():
    beyond = function(ROWS, COLUMNS, ADD, "y[n] = y[n] * 1;")
    assert witness(SOURCE, beyond).message == "the target writes y[1], which is outside the array"


def test_a_write_to_another_array_differs():
    assert witness(SOURCE, function(ROWS, COLUMNS, ADD, "x[0] = 7;")).subject == "x[0]"


def test_a_test_on_data_that_differs_only_for_ties():
    source = function(ROWS, "if (y[i] < x[0]) A[i][0] = 1;")
    assert witness(source, source.replace("] < x", "] <= x")).subject.startswith("A[")


def test_only_rounding_differs_unless_it_may():
    source = function(ROWS, "y[i] = y[i] + A[i][0] + x[0] / 3;")
    target = function(ROWS, "y[i] = y[i] + (A[i][0] + x[0] / 3);")
    assert "--reassociate" in witness(source, target).message
    assert not is_called_wrong(source, target, reassociate=True)
    assert witness(source, target.replace("/ 3", "/ 4"), reassociate=True)


def test_rounding_that_cancellation_blows_up_is_still_rounding():
    source = function(ROWS, "y[i] = (y[i] + 1e15 - 1e15) + x[0];")
    target = function(ROWS, "y[i] = y[i] + (1e15 - 1e15) + x[0];")
    assert witness(source, target)
    assert not is_called_wrong(source, target, reassociate=True)


SCALE = f"{ROWS} y[i] *= w;"
PAIRS = "for (int i = 0; i < n; i += 2) { y[i] *= 2; y[i + 1] += y[i + 1]; }"
FLAT = "void f(int w, int h, float *p)"
NARROW = "void f(int n, double A[n][4])"
RIGHT = {
    "doubled by a sum": (function(ROWS, "y[i] *= 2;"), function(ROWS, "y[i] += y[i];")),
    "saved and restored": (
        SOURCE, function("double t = x[0]; x[0] = 1; x[0] = t;", ROWS, COLUMNS, ADD)),
    "a buffer as an argument": (
        SOURCE, function(COLUMNS, "b[j] = x[j];", ROWS, COLUMNS, ADD.replace("x[", "b["),
                         head=HEAD.replace(")", ", double b[m])"))),
    "a known first value": (
        marked("double w = 2;", SCALE), marked("double w = 2;", f"{ROWS} y[i] += y[i];")),
    "a global constant": (
        marked("", SCALE, "const double w = 0.5;\n"),
        marked("", f"{ROWS} y[i] *= w * w * 2;", "const double w = 0.5;\n")),
    "a table": (
        marked("", f"{ROWS} y[i] *= t[0];", "const double t[] = {3, 3};\n"),
        marked("", f"{ROWS} y[i] *= t[1];", "const double t[] = {3, 3};\n")),
    "cleared before": (
        marked("clear(y, n);", f"{ROWS} y[i] += x[0];"),
        marked("clear(y, n);", f"{ROWS} y[i] = x[0];")),
    "odd sizes turned away": (
        marked("if (n % 2) return;", f"{ROWS} y[i] *= 2;"), marked("if (n % 2) return;", PAIRS)),
    "a fixed even size": tuple(
        "#define n 6\n" + function(loops, head="void f(double y[n])")
        for loops in (f"{ROWS} y[i] *= 2;", PAIRS)),
    "a product of sizes": (
        function("for (int k = 0; k < w * h; k++) p[k] *= 2;", head=FLAT),
        function("for (int k = 0; k < h * w; k++) p[k] += p[k];", head=FLAT)),
    "a size used as a number": (
        function(ROWS, "y[i] = m;", head="void f(int n, int m, int y[n])"),
        function(ROWS, "{ y[i] = 0;", COLUMNS, "y[i]++; }", head="void f(int n, int m, int y[n])")),
    "rows run together": (
        function(ROWS, "for (int j = 0; j < 4; j++) A[i][j] *= 2;", head=NARROW),
        function("for (int k = 0; k < 4 * n; k++) A[0][k] *= 2;", head=NARROW)),
    "a guard that both have": tuple(
        function("if (n < 1 || n % 2 != 0) { return; }", loops)
        for loops in (f"{ROWS} y[i] *= 2;", PAIRS)),
    "a guard for empty input": (SOURCE, function("if (n <= 0) return;", ROWS, COLUMNS, ADD)),
    "a guard on data": tuple(
        marked("if (x[0] != 2) return;", f"{ROWS} y[i] *= {w};") for w in ("x[0]", "2")),
    "the remainder after the region": (
        marked("", f"{ROWS} y[i] *= 2;"),
        marked("", PAIRS.replace("i < n", "i + 1 < n")).replace(
            "endscop", "endscop\nif (n % 2) y[n - 1] *= 2;")),
    "a factor left to later code": tuple(
        marked(f"double w = {w}, v = {v};", SCALE).replace("endscop", "endscop\nscale(y, n, v);")
        for w, v in ((2, 1), (1, 2))),
    "a shadowed first value": (
        marked("double w = 2;", SCALE), marked("double w = 2; { double w = 3; }", SCALE)),
    "whole tiles of a fixed size": tuple(
        "#define n 64\n" + function(loops, head="void f(double y[n])") for loops in (
            f"{ROWS} y[i] *= 2;",
            "for (int t = 0; t < n / 8; t++) for (int i = 0; i < 8; i++) y[8 * t + i] *= 2;")),
    "a dead store left out": (
        function("double t;", ROWS, "{ t = 0; t = x[0] + 1; y[i] = t * t; }"),
        function("double t;", ROWS, "{ t = x[0] + 1; y[i] = t * t; }")),
    "a temporary worked out once": (
        function("double t;", ROWS, "{ t = x[0] + 1; y[i] *= t; }"),
        function("double t = x[0] + 1;", ROWS, "y[i] *= t;")),
    "a temporary worked out again": (
        function("double t = x[0] + 1;", ROWS, "y[i] *= t;"),
        function("double t;", ROWS, "{ t = x[0] + 1; y[i] *= t; }")),
    "padded rows": (SOURCE, SOURCE.replace("A[n][m]", "A[n][m + 1]")),
    "renamed arguments": (
        function(ROWS, "y[i] *= 2;"),
        function("for (int i = 0; i < m; i++) x[i] += x[i];",
                 head="void f(int m, int n, double x[m], double A[m][n], double y[n])")),
}  # fmt: skip


@pytest.mark.parametrize("name", RIGHT)
def test_other_work_is_not_wrong_in_itself(name):
    assert not is_called_wrong(*RIGHT[name])


def test_a_global_buffer_is_wrong_only_where_it_is_too_small():
    packed = function(COLUMNS, "b[j] = x[j];", ROWS, COLUMNS, ADD.replace("x[", "b["))
    found = witness(SOURCE, "static double b[999];\n" + packed)
    assert (found.subject, dict(found.parameters)["m"]) == ("b[999]", 1000)


def test_sizes_that_follow_from_others_get_their_true_values():
    source, target = RIGHT["a product of sizes"]
    found = witness(source, target.replace("+= p[k]", "+= p[k % 6]"))
    w, h = dict(found.parameters).values()
    assert (w - 1) * h <= 6 < w * h
    assert found.subject == "p[6]"


def test_a_size_that_the_file_fixes_is_kept_and_others_give_only_a_hint():
    def fixed(size, target=SOURCE):
        head = "void f(double y[n], double A[n][m], double x[m])"
        return f"#define n {size}\n#define m {size}\n" + target.replace(HEAD, head)

    assert dict(witness(fixed(20), fixed(20, SUBTRACTS)).parameters) == {"n": 20, "m": 20}
    with pytest.raises(InputError, match=r"At other sizes than the file's, y\[0\] .* n = 1, m = 1"):
        recover.verify(fixed(9000), fixed(9000, SUBTRACTS))


BY_POINTER = HEAD.replace("double A[n][m]", "double *A")
FLAT_SOURCE = function(ROWS, COLUMNS, ADD.replace("[i][j]", "[i * m + j]"), head=BY_POINTER)


def test_a_pointer_is_compared_by_the_addresses_that_it_reaches():
    assert recover.verify(SOURCE, FLAT_SOURCE).proved
    assert recover.verify(FLAT_SOURCE, SOURCE).proved
    transposed = FLAT_SOURCE.replace("i * m + j", "j * n + i")
    assert witness(SOURCE, transposed).formulas == (
        "y[0] = y[0]' + A[0][1] * x[1]",
        "y[0] = y[0]' + A[2] * x[1]",
    )
    assert witness(FLAT_SOURCE, transposed).formulas[1] == "y[0] = y[0]' + A[2] * x[1]"


@pytest.mark.parametrize(
    ("source", "target", "formula"),
    [
        (marked("double w = 2;", SCALE), marked("double w = 3;", SCALE), "w = 3"),
        (marked("double w = .1;", SCALE), marked("float w = .1;", SCALE), "w = (float)0.1"),
        (*(marked("", SCALE, f"const double w = {w};\n") for w in (2, 3)), "w = 3"),
    ],
    ids=["a first value", "a type", "a constant"],
)
def test_the_code_before_the_loops_can_give_the_witness(source, target, formula):
    assert witness(source, target).formulas[1] == formula


def test_a_guard_that_only_the_target_has_loses_instances():
    source, target = (
        marked(f"{guard}double w = 2;", SCALE) for guard in ("", "if (n < 4) return;")
    )
    verdict = recover.verify(source, target)
    assert (verdict.reason, dict(verdict.mismatch.parameters)["n"]) == ("missing", 1)


def test_a_statement_that_should_have_run_is_the_place():
    target = function(COLUMNS, "x[j] *= 3;", "for (int i = 1; i < n; i++)", "y[i] = 0;")
    found = witness(
        function(COLUMNS, "x[j] += 2 * x[j];", ROWS, "y[i] = 0;"), target, reassociate=True
    )
    assert (found.formulas[1], found.location.line) == ("y[0] keeps its first value", 5)


POINTERS = "void f(int n, int start, double *restrict y)"


def by_twos(remainder):
    twos = "for (int i = 0; i + 1 < n; i += 2) { y[i] += 1; y[i + 1] += 1; }"
    return function(twos, remainder, head=POINTERS)


def test_a_remainder_that_is_wrong_only_for_a_negative_count_is_an_assumption():
    source = function(ROWS, "y[i] += 1;", head=POINTERS)
    verdict = recover.verify(source, by_twos("if (n % 2) y[n - 1] += 1;"), native=True)
    assert (verdict.proved, verdict.native.agrees) == (True, True)
    assert [(a.kind, a.message[:6]) for a in verdict.assumptions] == [("condition", "0 <= n")]
    assert "n = -1" in verdict.notes[-1]
    wrong = recover.verify(source, by_twos("if (n % 2 && n != 9) y[n - 1] += 1;"))
    assert (wrong.mismatch.subject, dict(wrong.mismatch.parameters)["n"]) == ("y[8]", 9)


def test_a_start_may_be_negative():
    source = function("for (int i = start; i < 8; i++) y[i] += 1;", head=POINTERS)
    verdict = recover.verify(source, source.replace("i = start", "i = start < 0 ? 0 : start"))
    assert (verdict.reason, verdict.mismatch.parameters) == ("missing", (("start", -1),))


def test_a_value_that_is_computed_twice_is_not_wrong():
    source = function(COLUMNS, "x[j] = A[0][j] / 3;", ROWS, COLUMNS, ADD)
    again = source.replace(ADD, f"{{ x[j] = A[0][j] / 3; {ADD} }}")
    assert not is_called_wrong(source, again)
    assert recover.verify(source, again, native=True).passed
    assert is_called_wrong(*(text.replace("A[0][j] / 3", "x[j] / 3") for text in (source, again)))


def test_a_witness_at_a_negative_count_stands_if_isl_gives_up(monkeypatch):
    def give_up(_):
        raise recover.UndecidedError("isl cannot decide this")

    monkeypatch.setattr("recover.equivalence.functions.search.trip_counts", give_up)
    source = function(ROWS, "y[i] += 1;", head=POINTERS)
    found = witness(source, by_twos("if (n % 2) y[n - 1] += 1;"))
    assert dict(found.parameters)["n"] == -1
