"""A program that does other work is called wrong just if an element really ends up different."""

import json
import pickle

import pytest

import recover
from recover import InputError, MismatchError, ReadOptions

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
    "a global buffer": (
        SOURCE, "static double b[999];\n"
        + function(COLUMNS, "b[j] = x[j];", ROWS, COLUMNS, ADD.replace("x[", "b["))),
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
    "renamed arguments": (
        function(ROWS, "y[i] *= 2;"),
        function("for (int i = 0; i < m; i++) x[i] += x[i];",
                 head="void f(int m, int n, double x[m], double A[m][n], double y[n])")),
}  # fmt: skip


@pytest.mark.parametrize("name", RIGHT)
def test_other_work_is_not_wrong_in_itself(name):
    assert not is_called_wrong(*RIGHT[name])


def test_sizes_that_follow_from_others_get_their_true_values():
    source, target = RIGHT["a product of sizes"]
    found = witness(source, target.replace("+= p[k]", "+= p[k % 6]"))
    w, h = dict(found.parameters).values()
    assert (w - 1) * h <= 6 < w * h
    assert found.subject == "p[6]"


def test_no_proof_names_the_sizes_and_the_way_out(run, files):
    source, target = RIGHT["doubled by a sum"]
    for command in ("verify", "diff"):
        outcome = run(command, *files(a_c=source, b_c=target), "--format", "json")
        assert (outcome.status, outcome.out) == (2, "")
        assert "No difference was seen at n = 7" in outcome.err
        assert "--native" in outcome.err


@pytest.mark.parametrize("command", ["verify", "diff"])
def test_the_json_of_a_wrong_program(run, files, command):
    outcome = run(command, *files(a_c=SOURCE, b_c=SUBTRACTS), "--format", "json")
    answer = json.loads(outcome.out)
    assert (outcome.status, answer["legal"], answer["proved"]) == (1, False, False)
    assert (answer["reason"], answer["script"], "assumptions" in answer) == ("differs", None, True)
    assert answer["mismatch"]["place"]["line"] == 4


@pytest.mark.parametrize("command", ["verify", "diff", "correct", "export", "profile"])
def test_each_command_tells_a_wrong_program(run, files, command):
    outcome = run(command, *files(a_c=SOURCE, b_c=SUBTRACTS))
    assert outcome.status == 1
    for part in ("wrong", "b.c:4", "n = 1, m = 1", "y[0] = y[0] - A[0][0] * x[0]"):
        assert part in outcome.out + outcome.err


def test_a_report_has_a_row_for_a_wrong_program(run, files):
    paths = files(a_c=SOURCE, b_c=SUBTRACTS, c_c=function(COLUMNS, ROWS, ADD))
    outcome = run("report", *paths, "-j", "1", "--format", "json")
    rows = [(pair["legality"], pair["reason"]) for pair in json.loads(outcome.out)["pairs"]]
    assert (outcome.status, rows) == (0, [("wrong", "differs"), ("legal", None)])
    assert "1 wrong" in run("report", *paths, "-j", "1").out


def test_a_witness_comes_back_from_a_worker():
    [outcome] = recover.diff_many([(SOURCE, SUBTRACTS)], jobs=1)
    assert isinstance(outcome.error, MismatchError)
    verdict = recover.verify(SOURCE, SUBTRACTS)
    assert outcome.error.mismatch == pickle.loads(pickle.dumps(verdict)).mismatch


UNREADABLE = function(ROWS, "{ int j = 0; again: if (j < m) {", ADD, "j++; goto again; } }")


@pytest.mark.parametrize(
    ("source", "target"),
    [RIGHT["doubled by a sum"], (SOURCE, UNREADABLE), (UNREADABLE, SOURCE)],
    ids=["other work", "an unreadable target", "an unreadable source"],
)
def test_without_a_proof_a_run_only_tests(run, files, source, target):
    paths = files(a_c=source, b_c=target)
    refusal = run("verify", *paths)
    assert (refusal.status, "--native" in refusal.err) == (2, True)
    outcome = run("verify", *paths, "--native", "--format", "json")
    answer = json.loads(outcome.out)
    assert (outcome.status, answer["legal"], answer["proved"]) == (0, None, False)
    assert answer["doubt"]
    shown = run("verify", *paths, "--native").out
    assert all(words in shown for words in ("tested, but not proved", "n = ", "no proof: "))


def test_a_run_that_differs_is_a_witness():
    verdict = recover.verify(SOURCE, UNREADABLE.replace("j = 0", "j = 1"), native=True)
    assert (verdict.legal, verdict.reason, verdict.native.agrees) == (False, "differs", False)


def test_a_run_neither_overrides_a_witness_nor_yields_to_a_proof(run, files, monkeypatch):
    paths = files(a_c=SOURCE, b_c=SUBTRACTS, c_c=function(COLUMNS, ROWS, ADD))
    agreeing, differing = (recover.verify(*paths[::k][:2], native=True).native for k in (2, 1))
    monkeypatch.setattr("recover.api.native.run_files", lambda *_, **__: agreeing)
    outcome = run("verify", paths[0], paths[1], "--native")
    assert (outcome.status, "did not show the fault" in outcome.out) == (1, True)
    monkeypatch.setattr("recover.api.native.run_files", lambda *_, **__: differing)
    outcome = run("verify", paths[0], paths[2], "--native")
    assert (outcome.status, "contradicts" in outcome.out) == (1, True)


@pytest.mark.parametrize("more", [("--extent", "y=n"), ("--native", "--extent", "y")])
def test_a_misplaced_extent_is_refused(run, files, more):
    outcome = run("verify", *files(a_c=SOURCE, b_c=SOURCE), *more)
    assert (outcome.status, "--extent" in outcome.err) == (2, True)
