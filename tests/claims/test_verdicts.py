"""A verdict is about whole functions: no risk is passed over, and no right program refuted."""

import json

import pytest

from recover import Verdict
from recover.poly.scop.assumptions import NO_OVERFLOW
from tests.claims.verdict_cases import (
    BACKWARDS,
    CHECKED,
    DARKEN,
    DECAY,
    DECLARED_COLUMN,
    ENERGY,
    GAIN,
    IRREFUTABLE,
    NEXT_POINT,
    PRIMED,
    RIGHT,
    RISKY,
    STAMP,
    UNPROVABLE,
    WRONG,
    Case,
    edit,
    edited,
    marked,
)

pytestmark = pytest.mark.usefixtures("cc")

ROUTINE = {"no-overlap", "private", "reassociation", "same-work", "value"}


def legal(answer):
    return answer.legal if isinstance(answer, Verdict) else None


@pytest.mark.parametrize("name", RISKY)
def test_what_only_the_target_risks_is_not_passed_over(name, tmp_path):
    verdict = RISKY[name].verdict(tmp_path)
    assert not legal(verdict) or {each.kind for each in verdict.assumptions} - ROUTINE


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_is_proved(name, tmp_path):
    verdict = RIGHT[name].verdict(tmp_path)
    assert legal(verdict), verdict


@pytest.mark.parametrize("name", IRREFUTABLE)
def test_a_right_program_that_is_hard_to_prove_has_no_witness(name, tmp_path):
    assert legal(IRREFUTABLE[name].verdict(tmp_path)) is not False


def test_strides_that_could_meet_are_no_witness(tmp_path):
    source = """
void transfer(long h, long w, long down, long across, int *restrict to, int *restrict from) {
  for (long y = 0; y < h; y++)
    for (long x = 0; x < w; x++) to[y * down + x * across] = from[y * down + x * across];
}"""
    assert legal(marked(source, "for (long y").verdict(tmp_path)) is not False


def test_a_race_is_not_blamed_on_a_variable_that_only_the_source_has(tmp_path):
    source = edit(DARKEN, "y, x;", "y, x, half;", "image[y][x] /= 2;", "{ BODY }")
    source = edit(source, "BODY", "half = image[y][x] / 2; image[y][x] = half;")
    verdict = Case(source, marked(DARKEN, "for (y").target).verdict(tmp_path)
    assert verdict.reason == "race"
    assert "half" not in " ".join(map(str, (*verdict.violations, verdict.mismatch)))


@pytest.mark.parametrize(
    "name",
    [
        "attribute that allows fast math",
        "pragma that allows regrouping",
        "pragma that vectorizes a sum of reals",
        "parallel sum of reals",
    ],
)
def test_permission_to_reassociate_lets_the_compiler_regroup(name, tmp_path):
    verdict = UNPROVABLE[name].verdict(tmp_path, reassociate=True)
    assert legal(verdict), verdict


def test_permission_to_reassociate_excuses_no_other_factor(tmp_path):
    case = WRONG["helper that is wrong in all but one column"]
    assert legal(case.verdict(tmp_path, reassociate=True)) is False


def test_the_compilers_flags_choose_the_branch_that_is_checked(tmp_path):
    case = UNPROVABLE["wrong where a flag sets a macro"]
    assert legal(case.verdict(tmp_path, cflags=("-U__FMA__",))) is True
    assert legal(case.verdict(tmp_path, cflags=("-D__FMA__",))) is False


def test_a_flag_that_defines_overflow_is_an_assumption(tmp_path):
    case = Case(edit(STAMP, "stamp[p] = p;", "if (p + len >= len) stamp[p] = p;"), STAMP)
    assert not case.verdict(tmp_path).assumptions
    [assumption] = case.verdict(tmp_path, cflags=("-fwrapv",)).assumptions
    assert "wrapv" in assumption.message


def test_pointers_in_an_array_are_assumed_to_differ(tmp_path):
    source = """
struct link { int weight; };
void chain(int len, struct link **links) {
  for (int p = 0; p < len; p++) links[p]->weight = 2 * links[p]->weight + p;
}"""
    for case in edited(source, *BACKWARDS), marked(source, "for"):
        messages = [each.message for each in case.verdict(tmp_path).assumptions]
        assert "no two subscripts in 'links[p]->weight' lead to the same memory" in messages


def test_a_witness_meets_the_preconditions(tmp_path):
    case = WRONG["helper called with a smaller size"]
    guarded = (
        edit(text, "gain(int len, float *out, const float *in) {", OPENING)
        for text in (case.source, case.target)
    )
    length = dict(Case(*guarded).verdict(tmp_path).mismatch.parameters)["len"]
    assert length > 20 and length % 7 == 0


OPENING = "gain(int len, float *out, const float *in) { if (len <= 20 || len % 7) return;"


def test_a_size_that_changes_later_is_still_the_length_of_its_rows(tmp_path):
    case = edited(DECLARED_COLUMN, "  for", "  w++; for", "image[y][0]", "(&image[0][0])[y * w]")
    assert "before it is set" not in str(case.verdict(tmp_path).mismatch)
    assert legal(Case(case.target, case.source).verdict(tmp_path)) is False


def test_only_a_pass_is_true(tmp_path):
    assert bool(RIGHT["loop moved into a helper"].verdict(tmp_path)) is True
    assert bool(WRONG["another result"].verdict(tmp_path)) is False


@pytest.mark.parametrize(
    ("assumed", "status"), [("len % 3 == 0", 0), ("len % 2 == 0", 1), ("len > 4 && len < 2", 2)]
)
def test_a_precondition_on_the_command_line(assumed, status, run, tmp_path):
    files = WRONG["unrolled without a remainder"].saved(tmp_path)
    outcome = run("verify", *files, "--assume", assumed)
    assert outcome.status == status, outcome
    if status == 0:
        assert "len % 3 == 0" in outcome.out


def test_a_precondition_on_an_unknown_name_is_refused(run, tmp_path):
    outcome = run("verify", *Case(GAIN, GAIN).saved(tmp_path), "--assume", "size > 0")
    assert outcome.status == 2 and "size" in outcome.err


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (marked(GAIN, "for"), None),
        (marked(ENERGY, "for", "omp parallel for reduction(+: e)"), None),
        (marked(ENERGY, "for"), "race"),
        (marked(DECAY, "for"), "race"),
        (WRONG["inner counter that threads share"], "race"),
        (WRONG["barrier that nowait removed"], "race"),
        (WRONG["race in a helper"], "race"),
    ],
)
def test_one_file_alone_has_its_parallel_loops_checked(case, reason, run, tmp_path):
    outcome = run("verify", case.saved(tmp_path)[1], "--format", "json")
    assert outcome.status == (1 if reason else 0), outcome
    assert json.loads(outcome.out)["reason"] == reason


def test_what_an_assertion_reads_may_be_in_a_race(run, tmp_path):
    source = "#include <assert.h>\n" + edit(STAMP, "stamp[p] = p;", "{ CHECK stamp[p] = p; }")
    case = marked(edit(source, "CHECK", "assert(!p || stamp[p - 1] == p - 1);"), "for")
    assert run("verify", case.saved(tmp_path)[1]).status == 1
    assert run("verify", case.saved(tmp_path)[1], "-DNDEBUG").status == 0


def test_a_struct_passed_by_value_needs_no_condition_if_a_field_is_used(tmp_path):
    source = edit(NEXT_POINT, "p + 1 < len ? path[p + 1].x : 0", "path[p].x")
    source = edit(source, "is_there ? at.x : 0", "at.x")
    verdict = edited(source, "path[p].x", "x_if(path[p], 1)").verdict(tmp_path)
    assert verdict.legal and {each.kind for each in verdict.assumptions} <= ROUTINE


def test_what_only_an_assertion_reads_is_assumed_not_to_overlap(tmp_path):
    verdict = edited(CHECKED, *BACKWARDS).verdict(tmp_path)
    assert "in and out do not overlap" in [each.message for each in verdict.assumptions]


def test_a_product_of_narrow_numbers_may_overflow_in_another_order(tmp_path):
    source = """
unsigned short product(int len, unsigned short *v) {
  unsigned short all = 1;
  for (int p = 0; p < len; p++) all *= v[p];
  return all;
}"""
    assert NO_OVERFLOW in edited(source, *BACKWARDS).verdict(tmp_path).assumptions


def test_a_store_of_the_old_value_is_an_assumption(tmp_path):
    source = "void flag(int n, int *v, int *w) { for (int p = 0; p < n; p++) if (w[p]) v[p] = 1; }"
    verdict = edited(source, "if (w[p]) v[p] = 1", "v[p] = w[p] ? 1 : v[p]").verdict(tmp_path)
    assert any("may also store to elements of v" in each.message for each in verdict.assumptions)


def test_a_constructor_in_a_header_stops_the_proof(tmp_path):
    (tmp_path / "start.h").write_text(
        "__attribute__((constructor)) static void start(void) { table[0] = 9; }\n"
    )
    answer = edited(PRIMED, "void reset", '#include "start.h"\nvoid reset').verdict(tmp_path)
    assert "runs with no call" in str(answer)


def test_a_verdict_names_its_function(run, tmp_path):
    outcome = run("verify", *WRONG["race in the second of two functions"].saved(tmp_path))
    assert outcome.status == 1 and "decay" in outcome.out
