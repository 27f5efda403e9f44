"""Targets that choose between versions, whose tile sizes are arguments, or with sections."""

import re

import pytest

import recover
from recover.check.dispatch import Dispatch
from recover.check.verdict import Proved
from tests.claims import dispatch_cases as dispatch, section_cases as sections, tile_cases as tiles

pytestmark = pytest.mark.usefixtures("cc")

RIGHT = dispatch.RIGHT | tiles.RIGHT | sections.RIGHT
WRONG = dispatch.WRONG | tiles.WRONG | tiles.UNDEFINED | sections.UNDEFINED
UNPROVED = dispatch.UNPROVED | dispatch.MISALIGNED | sections.UNPROVED
REGROUPED = dispatch.REGROUPED | tiles.REGROUPED | sections.REGROUPED
CALLS = {
    dispatch: "f(a * 4 + b, c - 1, (float[]){0, 1, 2, 0.3f}[d], (void *) (out + e), (void *) in)",
    tiles: "f(a + 1, b + 2, c + 1, d + 1, (void *) (out + e), (void *) in)",
}
HARNESS = """
#include <stdio.h>
#include <string.h>
static _Alignas(64) float outs[2][256], inputs[256];
#define RUN(side, f) { float *out = outs[side], *in = inputs + 64; CALL; }
#define COMPARE(source, target) { int differs = 0; \\
  for (int n = 0; n < 512; n++) { \\
    int a = n & 3, b = n >> 2 & 3, c = n >> 4 & 3, d = n >> 6 & 3, e = n >> 8; \\
    for (int k = 0; k < 256; k++) { \\
      outs[0][k] = outs[1][k] = 1.0f / (k + 3); \\
      inputs[k] = k == 66 ? -0.0f : 0.7f * k; \\
    } \\
    RUN(0, source) RUN(1, target) \\
    differs |= memcmp(outs[0], outs[1], sizeof outs[0]) != 0; \\
  } \\
  printf("%d", differs); }
"""


@pytest.mark.parametrize("kind", [dispatch, tiles], ids=["dispatch", "tiles"])
def test_the_compiled_programs_differ_just_where_they_are_called_wrong(kind, printed):
    wrong = [*kind.WRONG.values(), *getattr(kind, "UNPROVED", {}).values()]
    texts, calls = [HARNESS.replace("CALL", CALLS[kind])], []
    for k, case in enumerate([*kind.RIGHT.values(), *wrong]):
        for side, text in (("source", case.source), ("target", case.target)):
            for name in ("blend", "walk", "pick", "block"):
                own = side if name in ("blend", "walk") else name
                text = text.replace(f"{name}(", f"{own}{k}(")
            # Both run only where the source's precondition holds.
            opening = "".join(re.findall(r"if \(. % tx != 0\)", case.source)) or "if (0)"
            texts.append(text.replace("float held;", f"float held; {opening} return;"))
        calls.append(f"COMPARE(source{k}, target{k})")
    program = "\n".join((*texts, "int main(void) {", *calls, "}"))
    assert printed(program, "-ffp-contract=off") == "0" * len(kind.RIGHT) + "1" * len(wrong)


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_target_is_proved(name, tmp_path):
    verdict = RIGHT[name].verdict(tmp_path)
    assert getattr(verdict, "legal", None), verdict


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_target_has_a_witness(name, tmp_path):
    verdict = WRONG[name].verdict(tmp_path)
    assert getattr(verdict, "legal", None) is False, verdict


@pytest.mark.parametrize("name", UNPROVED)
def test_a_target_that_is_wrong_on_rare_inputs_is_not_proved(name, tmp_path, short_runs):
    assert not getattr(UNPROVED[name].verdict(tmp_path), "legal", None)


@pytest.mark.parametrize("name", REGROUPED)
def test_regrouping_is_proved_with_the_option_and_is_among_the_assumptions(name, tmp_path):
    verdict = REGROUPED[name].verdict(tmp_path, reassociate=True)
    assert verdict.legal and "reassociation" in {each.kind for each in verdict.assumptions}


def test_a_return_at_a_factor_of_0_must_skip_only_terms_that_are_0(tmp_path):
    assert dispatch.UNEQUAL_AT_ZERO.verdict(tmp_path, reassociate=True).legal is False


def test_the_sources_return_at_a_factor_of_0_is_printed_as_a_precondition(tmp_path):
    case = dispatch.ONLY_THE_SOURCE_RETURNS
    assert not getattr(case.verdict(tmp_path), "legal", None)
    assert case.verdict(tmp_path, reassociate=True).assumptions[0].message.startswith("keep != 0")


@pytest.mark.parametrize(("case", "arrays"), dispatch.STILL_ASSUMED)
def test_alignment_is_assumed_unless_the_target_ensures_it(case, arrays, tmp_path):
    verdict = case.verdict(tmp_path)
    assert getattr(verdict, "legal", None), verdict
    assumed = (each for each in verdict.assumptions if "is aligned" in each.message)
    assert sorted(each.names[0] for each in assumed) == arrays


@pytest.mark.parametrize("name", tiles.REFUSED)
def test_a_refusal_of_tiles_has_the_true_cause(name, tmp_path, no_witnesses):
    case, cause = tiles.REFUSED[name]
    assert cause in str(case.verdict(tmp_path))


def test_an_array_section_that_is_too_short_is_named(tmp_path):
    verdict = WRONG["an array section that is too short"].verdict(tmp_path)
    assert "updates up outside the section up[:len - 1]" in str(verdict.mismatch)


def test_runs_in_a_branch_give_a_global_one_value_on_both_sides(tmp_path):
    assert getattr(dispatch.BY_A_GLOBAL.verdict(tmp_path), "legal", None) is not False


def test_the_proof_of_one_branch_does_not_count_for_the_other(tmp_path, monkeypatch):
    check = Dispatch.check

    def with_the_first_answer(self, test, prove, lemmas):
        first = prove(self.branches(test)[0])
        assert isinstance(first, Proved)
        return check(self, test, lambda _: first, lemmas)

    monkeypatch.setattr(Dispatch, "check", with_the_first_answer)
    case = dispatch.either("len * step < 20", dispatch.DOWN, dispatch.SHORT)
    assert not getattr(case.verdict(tmp_path), "legal", None)


def test_a_script_is_for_the_branch_with_the_most_code(tmp_path):
    result = recover.diff(*RIGHT["a remainder"].saved(tmp_path))
    assert [type(step).__name__ for step in result.script.steps] == ["Unroll"]
    assert any("len % 2 == 0 && len > 5" in note for note in result.notes)


def test_a_script_has_a_number_for_each_tile_size(tmp_path):
    result = recover.diff(*RIGHT["two sizes"].saved(tmp_path))
    assert [str(step) for step in result.script.steps] == ["Tile([0], [64, 32])"]
    assert any("64 stands for ty and 32 stands for tx" in note for note in result.notes)


def test_a_tile_size_is_assumed_to_be_positive_unless_the_code_sees_to_it(tmp_path):
    def conditions(name):
        assumptions = RIGHT[name].verdict(tmp_path).assumptions
        return [each.names for each in assumptions if each.kind == "condition"]

    assert conditions("two sizes") == [("ty", "tx")]
    assert conditions("a size that is clamped") == []


def test_the_sizes_of_a_witness_lead_into_its_branch():
    head = "void f(int n, int m, int s, int t, float *a)"
    nest = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i * s + j * t] = 0;"
    versions = f"if (t == 1) {nest.replace(' * t', '')} else {nest.replace('< m', '< m - 1')}"
    verdict = recover.verify(f"{head} {{ {nest} }}", f"{head} {{ {versions} }}")
    assert dict(verdict.mismatch.parameters)["t"] != 1
