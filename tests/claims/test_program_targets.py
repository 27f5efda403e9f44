"""A target that is a program passes only for what it does."""

import json
import random
import re

import pytest

import recover
from recover.system.llvm import mlir_opt

pytestmark = pytest.mark.usefixtures("cc")

HEAD = "void f(int n, double P[n][n], double Q[n][n])"
ROWS, COLUMNS = "for (int y = 1; y < n; y++)", "for (int x = 0; x < n - 1; x++)"
BODY = "P[y][x] = 2 * P[y - 1][x + 1] + Q[y][x];"


def function(*lines, head=HEAD):
    return "\n".join([f"{head} {{", *lines, "}", ""])


SOURCE = function(ROWS, COLUMNS, BODY)


def verdict(run, files, source, target, *more):
    outcome = run("verify", *files(a_txt=source, b_txt=target), "--format", "json", *more)
    return outcome.status, json.loads(outcome.out) if outcome.out else outcome.err


def test_swapped_loops_are_an_illegal_interchange(run, files):
    status, answer = verdict(run, files, SOURCE, function(COLUMNS, ROWS, BODY), "--native")
    assert (status, answer["legal"], answer["proved"]) == (1, False, False)
    assert (answer["reason"], answer["script"]) == ("order", ["Interchange([S1], 1, 3)"])
    assert not answer["native"]["agrees"]


@pytest.mark.parametrize(
    "target",
    [
        function(ROWS, COLUMNS, "P[y][x] = Q[y][x] + P[y - 1][x + 1] * 2.0;"),
        function(ROWS, "for (int t = n - 1; t > 0; t--)", BODY.replace("x", "t - 1")),
        SOURCE.replace("P", "out")
        .replace("Q", "in")
        .replace(" n", " size")
        .replace("[n]", "[size]"),
        function("int y, x;", ROWS.replace("int ", ""), COLUMNS.replace("int ", ""), BODY),
    ],
    ids=["commuted", "counted down", "renamed", "declared above"],
)
def test_the_same_work_is_proved(run, files, target):
    status, answer = verdict(run, files, SOURCE, target)
    assert (status, answer["legal"], answer["proved"]) == (0, True, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2 *", "3 *"),
        ("+ Q", "- Q"),
        ("2 * P[y - 1][x + 1]", "(float)(2 * P[y - 1][x + 1])"),
        ("Q[y][x]", "Q[y][x] + x"),
        ("x + 1]", "x]"),
        ("Q[y][x]", "Q[x][y]"),
        ("y = 1", "y = 2"),
        ("y < n", "y <= n"),
        ("double P[n][n], double Q", "double Q[n][n], double P"),
    ],
)
def test_other_results_are_wrong(run, files, old, new):
    status, answer = verdict(run, files, SOURCE, SOURCE.replace(old, new))
    assert (status, answer["legal"]) == (1, False)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("double Q[n][n]", "float Q[n][n]", "Q has another type, shape or definition"),
        ("double Q[n][n]", "double Q[n][n + 1]", "Q has another type, shape or definition"),
        (
            ROWS,
            f'if (n < 1) {{ puts(""); return; }}\n{ROWS}',
            "puts",
        ),
    ],
)
def test_other_work_is_refused(run, files, old, new, cause):
    status, message = verdict(run, files, SOURCE, SOURCE.replace(old, new))
    assert status == 2
    assert cause in message
    assert (
        '"legal": true'
        not in run("diff", *files(a_c=SOURCE, b_c=SOURCE.replace(old, new)), "--format", "json").out
    )


@pytest.mark.parametrize(
    ("old", "new", "witness"),
    [
        ("y = 1", "y = 2", "never runs S1(1, 0), when n = 2"),
        (COLUMNS, f"{COLUMNS} for (int k = 0; k < 2; k++)", "runs S1(1, 0) twice, when n = 2"),
    ],
)
def test_instances_are_counted(old, new, witness):
    source = SOURCE.replace("] = ", "] += ")
    with pytest.raises(recover.CheckFailedError, match=re.escape(witness)):
        recover.diff(source, source.replace(old, new))


AROUND = """double w = 0.5, other = 0.5, sum;
#define N 8
double f(double A[N]) {
  double s = 1;
#pragma scop
  for (int i = 0; i < N; i++) { A[i] *= w + s; sum += A[i]; }
#pragma endscop
  return sum;
}
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("w = 0.5", "w = 0.25"),
        ("N 8", "N 7"),
        ("s = 1", "s = 2"),
        ("w + s", "other + s"),
        ("return sum", "A[0] = 0; return sum"),
        ("  double s", "  double sum;\n  double s"),
        ("  double s", "  static double sum;\n  double s"),
    ],
)
def test_what_is_around_the_loops_counts(run, files, old, new):
    assert verdict(run, files, AROUND, AROUND)[0] == 0
    assert verdict(run, files, AROUND, AROUND.replace(old, new))[0] in (1, 2)


def test_a_variable_that_each_iteration_declares_hands_nothing_on(run, files):
    body = "if (i == 0) s = 0; s += A[i]; A[i] = s;"
    head, loop = "void f(int n, double A[n])", "for (int i = 0; i < n; i++) {"
    source = function("double s;", loop, body, "}", head=head)
    status, answer = verdict(run, files, source, function(loop, "double s;", body, "}", head=head))
    assert (status, answer["mismatch"]["parameters"]) == (1, {"n": 2})


def test_an_order_that_needs_private_variables_is_proved(run, files):
    body = "{ double t = Q[y][x]; P[y][x] = t * t; }"
    status, answer = verdict(
        run, files, function(ROWS, COLUMNS, body), function(COLUMNS, ROWS, body)
    )
    assert (status, answer["proved"]) == (0, True)


def test_two_statements_that_do_the_same_are_not_told_apart(run, files):
    head, add = "void f(int n, double A[n])", "A[i] += 1;"
    source = function(*["for (int i = 0; i < n; i++)", add] * 2, head=head)
    late = "for (int j = 0; j <= n; j++) { if (j > 0) A[j - 1] += 1; if (j < n) A[j] += 1; }"
    assert verdict(run, files, source, function(late, head=head))[0] != 1


def test_regions_without_declarations_are_compared_by_their_arithmetic(run, files):
    bare = "#define C 2\n#pragma scop\nfor (i = 0; i < n; i++) A[i] = C * B[i];\n#pragma endscop\n"
    assert verdict(run, files, bare, bare)[0] == 0
    assert verdict(run, files, bare, bare.replace("C 2", "C 3"))[0] == 2


@pytest.mark.parametrize(
    ("pragma", "status", "found"),
    [
        ("omp parallel for", 1, "Parallel([0])"),
        ("omp simd", 1, "Vectorize([0])"),
        ("GCC ivdep", 1, "Vectorize([0])"),
        ("omp parallel for collapse(2)", 1, "Parallel([0, 0])"),
        ("omp parallel for ordered", 2, "its clause ordered is not read"),
        ("omp parallel for firstprivate(P)", 1, "Parallel([0])"),
        ("omp parallel for private(P)", 2, "each thread or lane has its own P"),
        ("omp taskloop", 2, "'omp taskloop' is not read"),
    ],
)
def test_a_pragma_on_a_loop_that_carries_a_dependence(run, files, pragma, status, found):
    target = function(f"#pragma {pragma}", ROWS, COLUMNS, BODY)
    outcome, answer = verdict(run, files, SOURCE, target)
    assert outcome == status
    assert found in (answer["script"] if status == 1 else answer)
    if status == 1:
        assert (answer["reason"], answer["violations"][0]["loop"]) == ("race", [0])


def test_a_pragma_on_a_free_loop_is_proved(run, files):
    target = function(ROWS, "#pragma omp parallel for simd schedule(static)", COLUMNS, BODY)
    assert verdict(run, files, SOURCE, target, "--native")[0] == 0
    assert str(recover.diff(SOURCE, target).script) == "Parallel([0, 0])\nVectorize([0, 0])"


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (["#pragma omp parallel for private(x)"], 0),
        (["#pragma omp parallel for collapse(2)"], 0),
        (["#pragma omp parallel for"], 1),
        (["#pragma omp parallel for private(x, n)"], 2),
        (["#ifdef _OPENMP", "#pragma omp parallel for", "#endif"], 1),
    ],
)
def test_threads_may_not_share_a_counter(run, files, lines, status):
    loops = "for (y = 0; y < n; y++) for (x = 0; x < n; x++) P[y][x] += Q[y][x];"
    source, target = function("int y, x;", loops), function("int y, x;", *lines, loops)
    assert verdict(run, files, source, target)[0] == status


def test_a_pragma_that_cannot_be_read_is_noted_in_a_source():
    lines = "#pragma omp parallel for linear(s)", "for (int i = 0; i < n; i++) s += A[i];"
    source = function("double s = 0;", *lines, "return s;", head="double f(int n, double A[n])")
    applied = recover.apply(source, "Stripmine([0], 4)", to="c")
    assert "#pragma" not in applied.text
    assert "its clause linear(s) is not read" in applied.notes[0]


def test_a_slip_that_changes_the_results_never_passes(run, files, printed):
    """The compiler is the judge of each seeded slip."""
    source = function(ROWS, COLUMNS, f"{{ {BODY} Q[y][x] -= 0.5 * y * P[y][x]; }}")
    target = recover.apply(source, "Skew([S1, S2], 3, 1, 1); Tile([0], [2, 3])", to="c").text
    main = """int main(void) { for (int n = 1; n < 9; n++) { static double P[200], Q[200];
      for (int k = 0; k < 200; k++) P[k] = k % 7, Q[k] = k % 5;
      f(n, (void *)(P + 50), (void *)(Q + 50));
      for (int k = 0; k < 200; k++) printf("%a %a ", P[k], Q[k]); } }"""
    slips = {
        r"<": "<=",
        r"\+ 1\b": "+ 2",
        r"- 1\b": "",
        r"min\(": "max(",
        r" \* P": " + P",
        "2 ": "3 ",
    }
    start = target.index("for (")
    found = [
        (m, new) for old, new in slips.items() for m in re.compile(old).finditer(target, start)
    ]
    expected, changed = printed(source + main, "-include", "stdio.h"), 0
    assert verdict(run, files, source, target)[0] == 0
    for match, new in random.Random(0).sample(found, 10):
        slipped = target[: match.start()] + new + target[match.end() :]
        if printed(slipped + main, "-include", "stdio.h") != expected:
            changed += 1
            assert verdict(run, files, source, slipped)[0] != 0, slipped
    assert changed >= 5


MLIR = """func.func @f(%A: memref<9xf32>, %B: memref<9xf32>) {
  affine.for %i = 1 to 9 {
    %half = arith.constant 0.5 : f32
    %a = affine.load %A[%i - 1] : memref<9xf32>
    %v = arith.mulf %a, %half : f32
    affine.store %v, %A[%i] : memref<9xf32>
  }
  affine.for %j = 0 to 9 {
    %a = affine.load %A[%j] : memref<9xf32>
    affine.store %a, %B[%j] : memref<9xf32>
  }
  return
}
"""


@pytest.mark.usefixtures("mlir_tools")
@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("%a, %half", "%half, %a", 0),
        ("affine.for %j = 0 to 9", "affine.parallel (%j) = (0) to (9)", 0),
        ("affine.for %i = 1 to 9", "affine.parallel (%i) = (1) to (9)", 1),
        ("0.5", "0.75", 1),
        ("mulf", "divf", 1),
        ("(%A: memref<9xf32>, %B:", "(%B: memref<9xf32>, %A:", 1),
        (", %B: memref<9xf32>) {", ") {\n%B = memref.alloca() : memref<9xf32>", 2),
    ],
)
def test_mlir_targets(run, files, old, new, status):
    assert verdict(run, files, MLIR, MLIR.replace(old, new))[0] == status


@pytest.mark.usefixtures("mlir_tools")
def test_diff_says_which_loops_became_parallel(run, files):
    target = MLIR.replace("affine.for %j = 0 to 9", "affine.parallel (%j) = (0) to (9)")
    shown = run("diff", *files(a_mlir=MLIR, b_mlir=target)).out
    assert "Parallel([1])   run loop j of S2 in parallel" in shown
    assert "for j in 0..8 @parallel" in shown


@pytest.mark.usefixtures("mlir_tools")
def test_a_module_that_forces_a_race_is_illegal(run, files):
    loop = '!transform.op<"affine.for">'
    sequence = f"""transform.sequence failures(propagate) {{ ^bb0(%all: !transform.any_op):
      %l = transform.structured.match attributes {{first}} in %all : (!transform.any_op) -> {loop}
      transform.validator.parallel %l {{force = true}} : ({loop}) -> {loop}
    }}"""
    payload = MLIR.replace("  }\n", "  } {first}\n", 1)
    [module] = files(m_mlir=f"module {{\n{payload}{sequence}\n}}")
    outcome = run("verify", module, "--format", "json")
    assert (outcome.status, json.loads(outcome.out)["reason"]) == (1, "race")


@pytest.mark.parametrize("notation", ["openscop", "jscop"])
def test_a_schedule_with_other_accesses_has_no_verdict(run, files, notation):
    source, right, wrong = (
        recover.apply(text, script, to=notation).text
        for text, script in (
            (SOURCE, "\n"),
            (SOURCE, "Reverse([S1], 3)"),
            (SOURCE.replace("Q[y][x]", "Q[y][x + 1]"), "Reverse([S1], 3)"),
        )
    )
    for start in (SOURCE, source):
        assert verdict(run, files, start, right)[0] == 0
        assert "S1 accesses other elements of Q" in verdict(run, files, start, wrong)[1]
        found = recover.diff(start, wrong)
        assert (str(found.script), found.legal) == ("Reverse([S1], 3)", None)
        assert "other elements of Q" in run("diff", *files(a_txt=start, b_txt=wrong)).out


def test_openscop_with_another_constant_has_no_verdict(run, files):
    source = recover.apply(SOURCE, "\n", to="openscop").text
    for start, target in ((source, source), (SOURCE, source), (source, SOURCE)):
        assert verdict(run, files, start, target)[0] == 0
        assert (
            "is written otherwise"
            in verdict(run, files, start, target.replace("2 * P", "3 * P"))[1]
        )


def kernel(loops, before="", after="", top="", result="double"):
    head = f"{top}\n{result} f(int n, double *restrict U, double V[restrict][WIDTH])"
    lines = before, "#pragma scop", loops, "#pragma endscop", after
    return "#include <stdlib.h>\nenum { WIDTH = 8 };\n" + function(*lines, head=head)


UP, DOWN = "for (k = 0; k < n; k++)", "for (k = n - 1; k >= 0; k--)"
ADD = " U[k] += V[k][1];"
SCALE = f"{UP} U[k] *= s;"
CHAIN = f"{UP} U[k + 1] += U[k];"
THREADS = "#pragma omp parallel for\n"
HIDDEN = f"#ifdef _OPENMP\n{THREADS}#endif\n"
MACRO = '#ifdef _OPENMP\n#define ALL _Pragma("omp parallel for")\n#else\n#define ALL\n#endif'
DIFFERENT = {
    "a counter that is returned": (kernel(UP + ADD, "int k;", "return k;"), UP, DOWN),
    "a counter that threads keep": (kernel(UP + ADD, "int k = 1;", "return k;"), UP, THREADS + UP),
    "a live variable as counter": (
        kernel("for (int k = 0; k < n; k++)" + ADD, "int k = 3;", "return k;"), "(int k", "(k"),
    "a global counter": (kernel(UP + ADD, top="int k;"), UP, DOWN),
    "a counter read in a later loop": (
        kernel(UP + ADD, "int k, m;", "for (m = 0; m < 2; m++) { U[m] = k; }"), UP, DOWN),
    "a call that looks like a declaration": (
        kernel(UP + ADD, "int k; clear(*V, n);"), "clear(*V, n);", ""),
    "a hidden pragma above": (kernel(CHAIN, "int k;"), "#pragma scop", HIDDEN + "#pragma scop"),
    "a hidden pragma in a macro": (kernel(CHAIN, "int k;", top=MACRO), UP, "ALL " + UP),
    "two threads": (kernel(CHAIN, "int k;"), UP, f"{THREADS[:-1]} num_threads(2)\n{UP}"),
    "an extent": (kernel(UP + ADD, "int k;"), "WIDTH = 8", "WIDTH = 9"),
    "a constant behind a local": (
        kernel(SCALE, "int k; double s = w;", top="const double w = 2;"), "w = 2", "w = 3"),
    "an array behind a pointer": (
        kernel(f"{UP} U[k] = p[k];", "int k;", top="double t[] = {1, 2}, *p = t;"), "1, 2", "1, 3"),
    "a long double": (kernel(f"{UP} U[k] *= .1L;", "int k;"), ".1L", "(long double).1"),
    "a type on the way": (
        kernel(SCALE, "int k; double h; h = .1; double s = h;"), "double h", "float h"),
    "a type in an earlier block": (
        kernel(SCALE, "int k; double s; { double h; h = .1; s = h; }"), "double h", "float h"),
    "the result's type": (kernel(UP + ADD, "int k;", "return U[0];"), "double f", "float f"),
    "a function that is called": (
        kernel(UP + ADD, "int k; set(U);", top="double g = 1; void set(double *p) { *p = g; }"),
        "g = 1", "g = 2"),
    "a member": (
        kernel(SCALE, "int k; struct r v = {.1}; double s = v.x;", top="struct r { double x; };"),
        "double x", "float x"),
    "a constant too large for its type": (
        kernel(UP.replace("n", "m") + ADD, "int k;", top="const int m = 300;"), "int m", "char m"),
    "a constant made variable": (
        kernel(UP.replace("n", "m") + ADD, "int k;", top="const int m = 3;"),
        "const int m = 3", "int m"),
    "an unsigned product": (
        kernel(f"{UP} U[k] = (int)(k * 2000000000u);", "int k;"),
        "(int)(k * 2000000000u)", "k * 2000000000L"),
    "a narrowed product": (kernel(f"{UP} U[k] = (int)(k * 2000000000);", "long k;"), "(int)", ""),
}  # fmt: skip


@pytest.mark.parametrize("name", DIFFERENT)
def test_programs_that_differ_beyond_their_statements(run, files, name):
    source, old, new = DIFFERENT[name]
    assert verdict(run, files, source, source)[0] == 0
    assert verdict(run, files, source, source.replace(old, new))[0] in (1, 2)


def test_labs_does_not_undo_wrapping(run, files):
    test = "for (k = 0; k < 8; k++) if (abs(k - u) < 2) U[k] = 0;"
    source = kernel(test, "int k; unsigned u = n;")
    assert verdict(run, files, source, source.replace("abs", "labs"))[0] == 1


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        (kernel(UP + ADD, f"int k; {UP} U[k] = 0;", f"if (n) {{ {UP} {{ U[k]++; }} }}"),
         f"scop\n{UP}", f"scop\n{DOWN}"),
        (kernel(UP + ADD, "int k;", "return k;"), "k < n", "k <= n - 1"),
        (kernel(UP + ADD, "int k;", "exit(0);"), "int k;", "int k, spare; double more[9];"),
        (kernel(f"{UP} U[k] = 3 * k;", "int k;"), "int k", "long k"),
        (kernel(CHAIN, "int k;"), UP, f"{THREADS[:-1]} num_threads(1)\n{UP}"),
    ],
    ids=["a counter set anew", "the same exit", "spare variables", "no overflow", "one thread"],
)  # fmt: skip
def test_what_cannot_be_seen_does_not_count(run, files, source, old, new):
    assert verdict(run, files, source, source.replace(old, new))[0] == 0


FUNCTION = """
memref.global constant @w : memref<2xf64> =
  dense<[1.0, 2.0]>
func.func @f(%u: memref<?xf64> {llvm.noalias}, %v: memref<?xf64>)
    attributes {llvm.emit_c_interface} {
  %zero = arith.constant 0 : index
  %n = memref.dim %u, %zero : memref<?xf64>
  %w = memref.get_global @w : memref<2xf64>
  affine.for %k = 0 to %n {
    %x = arith.index_cast %k : index to i32
    %c = arith.constant 2000000000 : i32
    %y = arith.muli %x, %c : i32
    %z = arith.sitofp %y : i32 to f64
    %a = affine.load %w[1] : memref<2xf64>
    %b = arith.addf %a, %z : f64
    affine.store %b, %v[%k] : memref<?xf64>
  }
  return
}
"""


@pytest.mark.parametrize(("old", "new"), [("dim %u", "dim %v"), ("2.0", "3.0"), ("i32", "i64")])
def test_functions_of_mlir_that_differ(run, files, mlir_tools, old, new):
    assert (
        verdict(run, files, FUNCTION, mlir_opt(FUNCTION, "--affine-loop-tile=tile-size=4"))[0] == 0
    )
    assert verdict(run, files, FUNCTION, FUNCTION.replace(old, new))[0] == 1


def test_the_data_of_a_resource_counts(run, files, mlir_tools):
    source = FUNCTION.replace("dense<[1.0, 2.0]>", "dense_resource<blob>")
    source += f'{{-# dialect_resources: {{ builtin: {{ blob: "0x08000000{"0" * 31}1" }} }} #-}}\n'
    assert verdict(run, files, source, source)[0] == 0
    assert verdict(run, files, source, source.replace('1"', '2"'))[0] == 2


def test_a_function_keeps_its_attributes(mlir_tools):
    result = mlir_opt(recover.apply(FUNCTION, "Stripmine([0], 4)", to="mlir").text)
    assert "memref<?xf64> {llvm.noalias}," in result
    assert "attributes {llvm.emit_c_interface," in result


def test_between_languages_the_pairing_of_variables_is_stated(mlir_tools):
    result = recover.verify(SOURCE, recover.apply(SOURCE, "\n", to="mlir").text)
    assert "same-work" in [assumption.kind for assumption in result.assumptions]
