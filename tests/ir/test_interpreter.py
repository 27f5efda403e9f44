"""The interpreter agrees bit for bit with the C compiler, and says how a run goes wrong."""

import pytest

from recover.ir.interpreter.halts import CannotRun, Fault, OutOfSteps, Race
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.state import Inputs
from recover.system import tools
from tests.ir.functions import (
    ARRAYS,
    FIRST_VALUES,
    HAND_MADE,
    HEADERS,
    LENGTH,
    SIZES,
    datum,
    function,
    interpreted,
    looped,
    lowered,
    random_arithmetic,
    random_control,
    visible,
)

pytestmark = pytest.mark.usefixtures("cc")


def compiled(folder, source):
    """What the compiled function leaves, at each of the sizes."""
    lines = []
    for name, type_ in ARRAYS.items():
        values = ", ".join(map(repr, FIRST_VALUES[name]))
        lines.append(f"{type_} {name}[] = {{{values}}};")
    arguments = ", ".join(f"(void *){name}" for name in ARRAYS)
    lines.append(f'printf("%ld ", f(n, m, {arguments}));')
    for name, type_ in ARRAYS.items():
        shown = '"%ld ", (long)' if type_.is_integer else '"%a ", '
        lines.append(f"for (int k = 0; k < {LENGTH}; k++) printf({shown}{name}[k]);")
    calls = "".join(f"run({n}, {m});" for n, m in SIZES)
    driver = f'static void run(int n, int m) {{ {" ".join(lines)} puts(""); }}'
    text = f"#include <stdio.h>\n{HEADERS}{source}\n{driver}\nint main(void) {{ {calls} }}"
    program = folder / "program"
    flags = "-w", "-ffp-contract=off", "-x", "c", "-", "-o", program, "-lm"
    tools.run([*tools.c_compiler(), *flags], "cc", stdin=text)
    return [
        [int(word) if word.lstrip("-").isdigit() else float.fromhex(word).hex() for word in words]
        for words in map(str.split, tools.run([program], "the program").out.splitlines())
    ]


def assert_agrees(folder, source):
    program = lowered(source)
    for sizes, expected in zip(SIZES, compiled(folder, source), strict=True):
        outcome = interpreted(*program, *sizes)
        assert (outcome.halt, outcome.unset) == (None, None), sizes
        assert visible(outcome) == expected, sizes


@pytest.mark.parametrize("name", HAND_MADE)
def test_each_construct_runs_as_in_c(tmp_path, name):
    assert_agrees(tmp_path, HAND_MADE[name])


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("generate", [random_arithmetic, random_control])
def test_random_functions_run_as_in_c(tmp_path, generate, seed):
    assert_agrees(tmp_path, generate(seed))


def run(source, n=4):
    return interpreted(*lowered(source), n)


def line_of(span):
    return span.locate().text.strip()


@pytest.mark.parametrize(
    ("before", "statement", "fault"),
    [
        ("double t[3];", "t[n - 1] = 1;", Fault.OUTSIDE),
        ("double t[2][2] = {0};", "D[0] = t[1][n - 2];", Fault.OUTSIDE),
        ("double *t = malloc(n * sizeof *t);", "t[n] = 1;", Fault.OUTSIDE),
        ("double *t = calloc(n, 8); free(t);", "D[0] = t[0];", Fault.FREED),
        ("double *p; { double t[2] = {0}; p = t; }", "D[0] = *p;", Fault.FREED),
        ("double *p = 0;", "*p = 1;", Fault.NULL),
        ("", "I[0] = m / (n - 4);", Fault.DIVISION),
        ("", "assert(n % 8 == 0);", Fault.ASSERTION),
        ("", "I[0] = n * 2000000000;", Fault.OVERFLOW),
        ("", "U[0] <<= 28 + n;", Fault.OVERFLOW),
        ("", "I[0] = n * 1e30;", Fault.OVERFLOW),
    ],
)
def test_a_trap_has_its_kind_and_its_statement(before, statement, fault):
    trap = run(function(f"{before}\n{statement}")).halt
    assert (trap.fault, line_of(trap.span)) == (fault, statement)


def test_storage_is_unset_again_in_each_iteration():
    outcome = run(looped("double t[2]; if (!i) t[1] = 0; D[i] = t[1];"))
    assert outcome.unset.cause == "reads t[1] before it is set"


def test_a_subscript_may_run_on_into_the_next_row():
    outcome = run(function("A[0][n + 12] = 77; return A[1][0];"))
    assert (outcome.halt, outcome.results, outcome.overruns) == (None, (77,), True)


@pytest.mark.parametrize(
    "statement",
    ["other(D);", "D[0] *= 0.1L;", "I[0] = *(int *)F;", '__asm__("nop");'],
)
def test_what_is_not_known_stops_a_run_only_when_it_is_reached(statement):
    source = function(f"if (n > 3) {{ {statement} }}", "void other(double *);")
    assert isinstance(run(source).halt, CannotRun)
    assert run(source, n=3).halt is None


def test_a_loop_without_end_runs_out_of_steps():
    assert isinstance(run(function("while (n) U[0]++;")).halt, OutOfSteps)


def test_named_constants_can_be_given_other_values():
    program = lowered(function("return N + 100;", "#define N 100"))
    machine = Machine(*program, constants=lambda node: 2 if node.name == "N" else node.value)
    assert machine.run(Inputs({}, datum)).results == (102,)


def test_fields_and_rows_of_pointers_are_filled_on_demand():
    source = """struct matrix { int cols; double **rows; };
    double f(struct matrix *a, double *bias) { return bias ? -1 : a->rows[2][a->cols]; }"""
    outcome = Machine(*lowered(source)).run(Inputs({"a_cols": 5, "has_bias": 0}, lambda *at: at[1]))
    assert outcome.results == (5.0,)
    assert outcome.memory["a->rows[2]"].cell_name(40) == "a->rows[2][5]"


def threaded(pragma, body, before="int j; double t = 0;"):
    return function(f"{before}\n#pragma omp {pragma}\nfor (int i = 0; i < n; i++) {{\n{body}\n}}")


INNER = "for (j = 0; j < m; j++) A[i][j] = 0;"
SUMS = INNER.replace("A[i][j] = 0", "t += D[j]")


@pytest.mark.parametrize(
    ("pragma", "body", "element"),
    [
        ("parallel for", "D[i + 1] = D[i];", "D[1]"),
        ("parallel for", "D[i] = D[i + 1];", "D[1]"),
        ("parallel for", "D[i] = D[i] + 1;", None),
        ("parallel for", "t = D[i]; F[i] = t;", "t"),
        ("parallel for private(t)", "t = D[i]; F[i] = t;", None),
        ("parallel for", "double own[1]; own[0] = D[i]; F[i] = own[0];", None),
        ("parallel for", INNER, "j"),
        ("simd", INNER, None),
        ("simd", "t += D[i];", "t"),
        ("parallel for reduction(+:t)", "t += D[i];", None),
        ("parallel for if(n > 4)", "D[i + 1] = D[i];", None),
        ("simd safelen(2)", "D[i + 2] = D[i];", None),
        ("simd safelen(3)", "D[i + 2] = D[i];", "D[2]"),
        ("parallel for", "#pragma omp atomic\nU[0] += i;", None),
        ("parallel for", "#pragma omp atomic\nU[0] += i;\nI[i] = U[0];", "U[0]"),
        ("parallel for collapse(2)", INNER, None),
        ("parallel for collapse(2)", INNER.replace("[j]", "[0]"), "A[0][0]"),
        ("parallel for", f"#pragma omp simd\n{INNER}", None),
        ("parallel for private(j)", f"#pragma omp simd reduction(+:t)\n{SUMS}", "t"),
        ("parallel for reduction(+:t)", f"#pragma omp simd reduction(+:t)\n{SUMS}", None),
        ("parallel for", "memset(D, 0, sizeof *D);", "D[0]"),
    ],
)
def test_races_are_those_that_the_clauses_leave(pragma, body, element):
    halt = run(threaded(pragma, body)).halt
    assert (halt and halt.element) == element


@pytest.mark.parametrize(
    ("pragma", "last"), [("parallel for", 9), ("parallel for lastprivate(j)", 4), ("simd", 4)]
)
def test_threads_leave_the_original_of_their_counter_alone(pragma, last):
    loop = f"#pragma omp {pragma}\nfor (j = 0; j < n; j++) D[j] = 0;"
    assert run(function(f"int j = 9;\n{loop}\nreturn j;")).results == (last,)


def test_a_race_names_both_iterations_and_the_pragma():
    race = run(threaded("parallel for", "F[i] = D[i];\nD[i + 1] = 0;\nif (i) other();")).halt
    assert isinstance(race, Race)
    assert (race.first.strand, race.second.strand) == ("iteration i = 0", "iteration i = 1")
    assert (line_of(race.first.span), line_of(race.second.span)) == (
        "D[i + 1] = 0;",
        "F[i] = D[i];",
    )
    assert line_of(race.pragma) == "#pragma omp parallel for"


@pytest.mark.parametrize(("clause", "races"), [("nowait", True), ("", False)])
def test_loops_without_a_barrier_between_them_run_together(clause, races):
    loop = "for (int i = 0; i < n; i++)"
    loops = (
        f"#pragma omp for {clause}\n{loop} D[i] = i;\n#pragma omp for\n{loop} F[i] = D[n - 1 - i];"
    )
    halt = run(function(f"#pragma omp parallel\n{{\n{loops}\n}}")).halt
    assert isinstance(halt, Race) if races else halt is None


@pytest.mark.parametrize(
    ("clause", "body", "is_unset"),
    [("private", "D[i] = t; t = 0;", True), ("firstprivate", "D[i] = t; t = 0;", False)],
)
def test_only_a_firstprivate_copy_starts_with_a_value(clause, body, is_unset):
    outcome = run(threaded(f"parallel for {clause}(t)", body))
    assert (outcome.halt, outcome.unset is not None) == (None, is_unset)
