"""OpenMP's clauses count for what they say, and what threads share unasked is a race."""

import pytest

import recover
from recover.support.errors import UndecidedError

pytestmark = pytest.mark.usefixtures("cc")

LEAVE = recover.ReadOptions(reassociate=True)
ROWS, COLUMNS = "for (int i = 0; i < n; i++)", "for (int j = 0; j < n; j++)"
THREADS = "#pragma omp parallel for"


def function(*lines, element="double"):
    head = f"{element} f(int n, {element} A[n][n], {element} W[n]) {{"
    return "\n".join([head, f"{element} s = 1, t; int k, end;", *lines, "return s;", "}", ""])


def outcome(source, target, options=recover.ReadOptions()):  # noqa: B008
    try:
        verdict = recover.verify(source, target, options=options)
    except UndecidedError as error:
        return error.cause
    return "legal" if verdict.proved else verdict.reason


def without_pragmas(text):
    return "\n".join(line for line in text.splitlines() if not line.startswith("#pragma"))


BOUNDED = f"{ROWS} {{ end = i + 1; for (k = 0; k < end; k++) W[i] += A[i][k]; }}"


@pytest.mark.parametrize(("clause", "shared"), [("private(k)", "end"), ("private(end)", "k")])
def test_an_unlisted_index_is_a_race(clause, shared):
    target = function(f"{THREADS} {clause}", BOUNDED)
    [race] = recover.verify(function(BOUNDED), target).violations
    assert (race.reason, race.array, race.pragma.line) == ("race", shared, 3)
    assert (race.source.point[0], race.sink.point[0], race.parameters) == (0, 1, (("n", 2),))
    assert str(recover.diff(function(BOUNDED), target).script) == "Parallel([0])"


def test_an_ordinary_race_names_its_pragma():
    free, tied = f"{ROWS} W[i] = 0;", f"{ROWS} {COLUMNS} A[0][j] += W[i];"
    target = function(THREADS, free, THREADS, tied)
    assert recover.verify(function(free, tied), target).violations[0].pragma.line == 5


def test_a_race_in_mlir_names_its_loop(mlir_tools):
    source = """func.func @f(%A: memref<9xf32>) {
      affine.for %i = 1 to 9 {
        %a = affine.load %A[%i - 1] : memref<9xf32>
        affine.store %a, %A[%i] : memref<9xf32>
      }
      return
    }"""
    target = source.replace("affine.for %i = 1 to 9", "affine.parallel (%i) = (1) to (9)")
    assert recover.verify(source, target).violations[0].pragma.line == 2


SUM = f"{ROWS} {COLUMNS} s += A[i][j];"
LAST = f"{ROWS} {{ s = A[i][0]; W[i] = s * s; }}"
FIRST, SECOND = f"{ROWS} W[i] += 1;", f"{ROWS} A[0][i] = W[n - 1 - i];"
TEAM, SHARE = "#pragma omp parallel", "#pragma omp for"
ATOMIC, CRITICAL = "#pragma omp atomic", "#pragma omp critical"
CASES = {
    "all listed": ([f"{THREADS} private(k) firstprivate(end, W, n)", BOUNDED], "legal"),
    "one iteration": ([THREADS, BOUNDED.replace("i < n", "i < 1")], "may share"),
    "a sum": ([f"{THREADS} reduction(+: s)", SUM], "legal"),
    "a collapsed sum": ([f"{THREADS} simd collapse(2) reduction(+: s)", SUM], "legal"),
    "another operator": ([f"{THREADS} reduction(*: s)", SUM], "differs"),
    "a running sum": (
        [f"{THREADS} reduction(+: s)", f"{ROWS} {{ s += A[i][0]; W[i] = s; }}"], "differs"),
    "a private sum": ([f"{THREADS} firstprivate(s)", SUM], "differs"),
    "a clause on the lanes alone": (
        [THREADS, ROWS, "#pragma omp simd reduction(+: s)", f"{COLUMNS} s += A[i][j];"], "race"),
    "a sum for each row": (
        [f"{THREADS} private(t)", ROWS, "{ t = 0;", "#pragma omp simd reduction(+: t)",
         f"{COLUMNS} t += A[i][j]; W[i] = t; }}"], "legal"),
    "an array section": (
        [f"{THREADS} reduction(+: W[:n])", f"{ROWS} {COLUMNS} W[j] += A[i][j];"], "legal"),
    "the last value": ([f"{THREADS} lastprivate(s)", LAST], "legal"),
    "a lost last value": ([f"{THREADS} private(s)", LAST], "differs"),
    "a last value that may not be set": (
        [f"{THREADS} lastprivate(s)", f"{ROWS} if (i < 2) s = W[i];"], "differs"),
    "a last value that is handed on": (
        [f"{THREADS} firstprivate(s) lastprivate(s)", f"{ROWS} {{ W[i] = s; s = A[i][0]; }}"],
        "differs"),
    "a last value among threads": (
        [THREADS, f"{ROWS} {{", "#pragma omp simd lastprivate(t)", f"{COLUMNS} t = A[i][j];",
         "W[i] = t; }"], "race"),
    "an imperfect nest": (
        [f"{THREADS} collapse(2)", f"{ROWS} {{ W[i]++; {COLUMNS} A[i][j]++; }}"], "perfectly"),
    "an atomic update": ([THREADS, ROWS, COLUMNS, ATOMIC, "W[j] += A[i][j];"], "legal"),
    "two kinds of lock": (
        [THREADS, ROWS, "{", ATOMIC, "s += W[i];", CRITICAL, "s += A[i][0];", "}"], "race"),
    "a lock on what does not commute": (
        [THREADS, ROWS, CRITICAL, "s = 2 * s + W[i];"], "cannot tell"),
    "two operators under one lock": (
        [THREADS, ROWS, CRITICAL, "{ s += W[i]; s *= A[i][0]; }"], "share s"),
    "a test outside the lock": (
        [THREADS, ROWS, "if (W[i] > s)", CRITICAL, "s = W[i];"], "race"),
    "a team": ([TEAM, "{", SHARE, FIRST, f"{SHARE} nowait", SECOND, "}"], "legal"),
    "a team that does not wait": (
        [TEAM, "{", f"{SHARE} nowait", FIRST, SHARE, SECOND, "}"], "race"),
    "a team that repeats a loop": ([TEAM, "{", FIRST, SHARE, SECOND, "}"], "do more than share"),
    "a team around time steps": ([f"{TEAM} private(k, end)", COLUMNS, SHARE, BOUNDED], "legal"),
    "a team that shares its time step": (
        [TEAM, "for (k = 0; k < n; k++)", SHARE, FIRST], "sets k"),
    "a team that shares a counter": ([f"{TEAM} private(end)", SHARE, BOUNDED], "race"),
    "a team's sum": ([f"{TEAM} reduction(+: s)", SHARE, SUM], "legal"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_clauses_on_integers(name):
    lines, expected = CASES[name]
    target = function(*lines, element="unsigned")
    found = outcome(without_pragmas(target), target)
    is_verdict = expected in ("legal", "race", "differs")
    assert found == expected if is_verdict else expected in found


def test_a_sum_of_reals_needs_leave():
    source, target = function(SUM), function(f"{THREADS} reduction(+: s)", SUM)
    assert "--reassociate" in recover.verify(source, target).mismatch.message
    verdict = recover.verify(source, target, options=LEAVE)
    assert verdict.proved
    assert "reassociation" in {assumption.kind for assumption in verdict.assumptions}


@pytest.mark.parametrize("body", ["s += A[i][j];", "W[j] += A[i][j];", "W[j] = W[j] + 1 + i;"])
def test_generated_reductions_read_back(body):
    source = function(ROWS, COLUMNS, body)
    target = recover.apply(source, "Parallel([0])", to="c", options=LEAVE).text
    assert outcome(source, target, LEAVE) == "legal"


def test_a_source_keeps_its_reduction():
    source = function(f"{THREADS} reduction(+: s)", SUM)
    written = recover.apply(source, "Interchange([S1], 1, 3)", to="c").text
    assert "reduction(+:s)" in written
    assert outcome(source, written) == "legal"
    assert outcome(source, function(THREADS, SUM)) == "race"


def test_a_source_with_a_last_value_is_written_without_threads():
    applied = recover.apply(function(f"{THREADS} lastprivate(s)", LAST), "\n", to="c")
    assert "#pragma" not in applied.text
    assert "read as sequential" in applied.notes[0]
