"""Obligations 1, 2 and 6, and which functions of two files get a verdict."""

import json
from dataclasses import replace

import pytest

import recover
from recover import ReadOptions
from recover.check.alignment import Reading, align
from recover.check.callees import Lemmas
from recover.check.functions import FunctionCertificate, check
from recover.check.pairs import Program
from recover.check.verdict import Proved, Unknown
from recover.equivalence.programs import propose
from recover.frontends.c.lowering import lower
from recover.support.errors import Text

pytestmark = pytest.mark.usefixtures("cc")

UP, DOWN = "for (int k = 0; k < n; k++)", "for (int k = n - 1; k >= 0; k--)"


def function(*lines, head="void f(int n, double *u, double *v)"):
    return "\n".join([f"{head} {{", *lines, "}", ""])


def outcome(source, target, **options):
    """`proved` with what it assumes, `wrong` with the witness, or `neither` with the cause."""
    try:
        verdict = recover.verify(source, target, options=ReadOptions(**options))
    except (recover.InputError, recover.UndecidedError) as error:
        return f"neither: {error.cause}"
    if verdict:
        return "proved: " + "; ".join(f"{each.kind} {each}" for each in verdict.assumptions)
    return f"wrong: {verdict.mismatch or verdict.violations[0]}"


def program(text):
    module = lower(Text("<text>", text), ReadOptions())
    return Program(module, module.functions["f"])


def certificate(source, target, reading=Reading()):  # noqa: B008
    parts = align(source, target, reading, {}, False).parts
    return FunctionCertificate(reading, tuple(propose(part.pair).certificate for part in parts))


COPY, BACKWARDS = function(UP, "u[k] = v[k];"), function(DOWN, "u[k] = v[k];")


def test_a_certificate_proves_only_the_pair_that_it_is_for():
    source, target = program(COPY), program(BACKWARDS)
    good = certificate(source, target)
    assert isinstance(check(source, target, good, Lemmas()), Proved)
    other = program(BACKWARDS.replace("v[k];", "v[k]; u[0] = 0;"))
    for side, claim in (
        (other, good),
        (target, good._replace(scops=())),
        (target, good._replace(scops=None)),
    ):
        assert isinstance(check(source, side, claim, Lemmas()), Unknown)


def test_a_certificate_cannot_swap_arguments():
    source, target = program(COPY), program(function(DOWN, "v[k] = u[k];"))
    (_, u, v), (_, x, y) = source.function.arguments, target.function.arguments
    good = certificate(source, program(BACKWARDS))
    swapped = replace(good.reading, variables={x: v, y: u}, guesses={"u": "v", "v": "u"})
    assert isinstance(check(source, target, good._replace(reading=swapped), Lemmas()), Unknown)


@pytest.mark.parametrize(
    ("opening", "options"),
    [("", {"assume": ("n < 0",)}), ("if (n > 0) __builtin_unreachable();", {})],
)
def test_a_proof_is_not_vacuous(opening, options):
    source, target = (function(opening, loop, "u[k + 1] = u[k];") for loop in (UP, DOWN))
    assert outcome(source, target, **options).startswith("neither")


PAIRS = function("for (int k = 0; k < n; k += 2) { u[k] = v[k]; u[k + 1] = v[k + 1]; }")


def test_a_precondition_is_printed_first():
    assert outcome(COPY, PAIRS).startswith("wrong")
    assert outcome(COPY, PAIRS, assume=("n % 2 == 0",)).startswith("proved: condition n % 2 == 0;")
    assert "which are n" in outcome(COPY, PAIRS, assume=("m > 0",))


def test_a_precondition_narrows_a_script():
    source = function(UP, "u[k + d] = u[k];", head="void f(int n, int d, double *u)")
    assert not recover.verify(source, script="Parallel([0])")
    verdict = recover.verify(
        source, script="Parallel([0])", options=ReadOptions(assume=("d >= n",))
    )
    assert (bool(verdict), str(verdict.assumptions[0])) == (True, "d >= n")


def test_only_the_source_may_assert():
    checked = "#include <assert.h>\n" + PAIRS.replace("{\n", "{\nassert(n % 2 == 0);\n", 1)
    assert not outcome(COPY, checked).startswith("proved")
    assert outcome(checked, COPY).startswith("proved")


def test_a_buffer_must_hold_what_the_source_handles():
    def staged(extent, opening=""):
        return function(opening, f"double w[{extent}];", UP, "w[k] = v[k];", UP, "u[k] = w[k];")

    assert "n = 41" in outcome(staged("n"), staged(40))
    assert outcome(staged(40), staged(64)).startswith("proved")
    assert "condition 1 <= n" in outcome(COPY, staged("n"))


def test_what_is_done_early_is_an_assumption_or_stops_the_proof():
    head = "void f(int n, int *u, int *v, int *w)"
    source = function(UP, "if (w[k]) u[k] = v[k] / w[k];", head=head)
    loaded = function(UP, "{ int x = v[k]; if (w[k]) u[k] = x / w[k]; }", head=head)
    divided = function(UP, "{ int x = v[k] / w[k]; if (w[k]) u[k] = x; }", head=head)
    assert outcome(source, loaded).startswith("proved: condition v ")
    assert not outcome(source, divided).startswith("proved")


def test_overflow_is_assumed_away_only_where_it_is_the_targets_own():
    strips = "for (int s = 0; s < n; s += 16) for (int k = s; k < n && k < s + 16; k++)"
    tiled = function(strips, "u[k] = v[k];")
    assert "no-wrap index arithmetic such as 's + 16'" in outcome(COPY, tiled)
    assert "no-wrap" not in outcome(COPY, tiled, assume=("n < 1000",))
    assert "no-wrap" not in outcome(
        tiled, tiled.replace("for (int s", "\n#pragma omp parallel for\nfor (int s")
    )
    scaled = function("for (int s = 0; s < n; s++)", "if (s * 1000000000 >= 0) u[s] = v[s];")
    assert not outcome(COPY, scaled).startswith("proved")


def test_rows_of_another_length_are_not_the_same_elsewhere():
    def rows(extent, loop):
        head = f"void f(int n, double w[n][{extent}], double *u)"
        return function(
            "#pragma scop", loop, "u[k] = 1;", "#pragma endscop", "w[1][0] = 2;", head=head
        )

    assert outcome(rows("n + 1", UP), rows("n + 1", DOWN)).startswith("proved")
    assert not outcome(rows("n + 1", UP), rows("n + 2", DOWN)).startswith("proved")


def test_a_local_must_last_as_long_as_the_sources():
    loop = "#pragma scop", UP, "{ if (first) s = 0; s += v[k]; u[k] = s; }", "#pragma endscop"
    head = "int more(void); void f(int n, int first, double *u, double *v)"
    source = function("double s;", "while (more()) {", *loop, "first = 0; }", head=head)
    target = function("while (more()) {", "double s;", *loop, "first = 0; }", head=head)
    assert not outcome(source, target).startswith("proved")


def test_statics_are_paired_alike_in_all_functions():
    source = "static int c;\nvoid add(void) { c++; }\nint get(void) { return c; }\n"
    assert outcome(source, source).startswith("proved")
    assert not outcome(source, source.replace("{ c++", "{ static int c; c++")).startswith("proved")


HELPER = function(UP, "u[k] = v[k];", head="static void copy(int n, double *u, double *v)")


def test_a_helper_is_judged_by_what_its_callers_do():
    source = HELPER + function("copy(n, u, v);")
    moved = HELPER.replace("k < n", "k <= n") + function("copy(n - 1, u, v);")
    assert outcome(source, moved).startswith("proved")
    assert outcome(source, source.replace("k < n", "k < n - 1")).startswith("wrong")


def test_a_helper_is_not_taken_for_proved_where_its_arrays_overlap():
    source = HELPER + function("copy(n, u + 1, u);")
    assert not outcome(source, source.replace(UP, DOWN)).startswith("proved")


def test_each_changed_function_has_a_verdict_that_names_it(run, files):
    source = COPY + COPY.replace(" f(", " g(") + "int one(void) { return 1; }\n"
    paths = files(a_c=source, b_c=source.replace(UP, DOWN, 1), c_c=source.replace(UP, DOWN))
    answer = json.loads(run("verify", *paths[:2], "--format", "json").out)
    assert (answer["functions"], answer["unchanged"]) == (
        [{"source": "f", "target": "f"}],
        ["g", "one"],
    )
    assert "the whole of f" in run("verify", *paths[:2]).out
    assert len(json.loads(run("verify", *paths[::2], "--format", "json").out)) == 2
    assert recover.verify(*paths[::2]).functions == (("f", "f"), ("g", "g"))
    assert outcome(source, source.replace("return 1", "return 2")).startswith("wrong")


def test_a_function_that_the_target_lacks_has_a_way_out():
    source = COPY + COPY.replace(" f(", " g(")
    assert "--function" in outcome(source, BACKWARDS)
    assert outcome(source, BACKWARDS, function="f").startswith("proved")
    assert outcome(COPY, BACKWARDS.replace(" f(", " fast(")).startswith("proved")
    assert "g, which the source lacks" in str(recover.verify(BACKWARDS, source).notes)


def test_two_functions_of_one_file():
    both = COPY + BACKWARDS.replace(" f(", " g(") + PAIRS.replace(" f(", " h(")
    assert outcome(both, None, function="f,g").startswith("proved")
    assert outcome(both, None, function="f,h").startswith("wrong")


def test_a_verdict_on_one_scop_says_so(run, files):
    def marked(loop, call):
        return "void a(void), b(void);\n" + function(
            "#pragma scop", loop, "u[k + 1] = u[k];", "#pragma endscop", call
        )

    paths = files(a_c=marked(UP, "a();"), b_c=marked(UP, "b();"), c_c=marked(DOWN, "b();"))
    refusal = run("verify", *paths[:2])
    assert (refusal.status, "--scop" in refusal.err) == (2, True)
    narrowed = run("verify", *paths[:2], "--scop", "1")
    assert (narrowed.status, "not the rest of f" in narrowed.out) == (0, True)
    assert run("verify", *paths[::2], "--scop", "1").status == 1


@pytest.mark.parametrize(("body", "status"), [("u[k] = v[k];", 0), ("u[k + 1] = u[k];", 1)])
def test_one_file_is_checked_for_races(run, files, body, status):
    [path] = files(a_c=function("#pragma omp parallel for", UP, body))
    assert run("verify", path).status == status
    assert ("not parallel" in run("inspect", path).out) == bool(status)


def test_each_setting_of_the_compiler_is_checked():
    target = function("#ifdef __OPTIMIZE__", "n--;", "#endif", UP, "u[k] = v[k];")
    assert outcome(COPY, target).startswith("wrong")
    assert outcome(COPY, target, cflags=("-O0",)).startswith("proved")


def test_a_kernel_stands_for_its_whole_file():
    source = function("#pragma scop", UP, "u[k] = v[k];", "#pragma endscop", "u[0] = 1;")
    target = source.replace("= 1", "= 2")
    for read in (recover.read, recover.read_kernel):
        assert outcome(read(source), read(target)).startswith("wrong")


def test_a_verdict_is_true_only_for_a_pass():
    assert recover.verify(COPY, BACKWARDS)
    assert not recover.verify(COPY, PAIRS)
    assert not replace(recover.verify(COPY, BACKWARDS), legal=None)


def region(before, loops, after=""):
    return function(before, "#pragma scop", loops, "#pragma endscop", after)


def test_a_verdict_on_one_scop_states_what_only_the_targets_code_ensures():
    source = region("", f"{UP} u[k] = v[k];")
    target = region("if (n % 2) return;", PAIRS.splitlines()[1])
    assert "before the target's loops ensures" in outcome(source, target, scop=1)


def test_a_verdict_on_one_scop_covers_the_counter_that_it_leaves():
    source, target = (
        region("int k;", loop.replace("int ", "") + "u[k] = 1;", "v[0] = k;") for loop in (UP, DOWN)
    )
    assert not outcome(source, target, scop=1).startswith("proved")


def test_a_precondition_is_not_about_a_helpers_argument_of_the_same_name():
    def pair(count):
        source = HELPER + function(f"copy({count}, u, v);")
        return source, source.replace(f"{UP}\nu[k] = v[k];", PAIRS.splitlines()[1])

    assert outcome(*pair("n + 2"), assume=("n % 2 == 0",)).startswith("proved")
    assert outcome(*pair("n + 1"), assume=("n % 2 == 0",)).startswith("wrong")


def test_a_helpers_witness_needs_a_caller_that_can_get_there():
    source = "int more(void);" + HELPER + function("copy(more() & ~1, u, v);")
    target = source.replace(f"{UP}\nu[k] = v[k];", PAIRS.splitlines()[1])
    assert not outcome(source, target).startswith("wrong")
    assert outcome(source, target, function="copy").startswith("wrong")


def test_a_counter_that_is_too_narrow_has_a_way_out(short_runs):
    target = COPY.replace("int k", "signed char k")
    assert not outcome(COPY, target).startswith("proved")
    assert outcome(COPY, target, assume=("n <= 127",)).startswith("proved")


def test_a_refusal_tells_which_functions_do_have_a_verdict(run, files):
    other = "void g(void) { log_line(1); }\n"
    paths = files(a_c=COPY + other, b_c=BACKWARDS + other.replace("1", "2"))
    refusal = run("verify", *paths)
    assert (refusal.status, "--function f" in refusal.err) == (2, True)
    assert run("verify", *paths, "--function", "f").status == 0
