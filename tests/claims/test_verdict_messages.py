"""A refusal names what stopped the proof, in the user's own names."""

import re

import pytest

from tests.claims.verdict_cases import DECAY, ENERGY, GAIN, GAIN_MLIR, Case, edit, edited, marked

pytestmark = pytest.mark.usefixtures("cc")


@pytest.fixture
def inspected(run, files):
    return lambda text: run("inspect", *files(kernel_c=text))


@pytest.fixture
def verified(run, tmp_path):
    return lambda case, *flags: run("verify", *case.saved(tmp_path), *flags)


def test_a_step_that_is_an_argument_is_named(inspected):
    loops = "for (int t = 0; t < len; t += chunk) for (int p = t; p < len && p < t + chunk; p++)"
    text = edit(GAIN, "int len", "int len, int chunk", "for (int p = 0; p < len; p++)", loops)
    outcome = inspected(text)
    assert outcome.status == 0 or "chunk" in outcome.err.splitlines()[0]
    assert not re.search(r"\b[a-z]_+\b", outcome.out + outcome.err)


def test_a_branch_that_a_constant_rules_out_is_not_read(inspected):
    macro = "#define DOWN(x, by) ((by) < 0 ? -(x) / -(by) : (x) / (by))"
    assert inspected(macro + edit(GAIN, "p < len", "p < DOWN(len, 5)")).status == 0


def test_two_local_arrays_are_not_one_memory(inspected):
    outcome = inspected("""
int corner(int len) {
  int rows[len][len], columns[len][len];
  for (int y = 0; y < len; y++)
    for (int x = 0; x < len; x++) rows[y][x] = columns[x][y] = y;
  return rows[0][0] + columns[0][0];
}""")
    assert outcome.status == 0 and "left out" not in outcome.err


def test_strips_that_overlap_are_not_said_to_be_reversed_or_skewed(run, tmp_path):
    case = edited(
        "void fill(char *v) { for (int p = 0; p < 20; p++) v[p] = p; }",
        "for (int p = 0; p < 20; p++)",
        "for (int t = 0; t < 20; t += 5) for (int p = t; p < t + 6 && p < 20; p++)",
    )
    outcome = run("diff", *case.saved(tmp_path), "--format", "script")
    assert outcome.status == 0 and "Stripmine" in outcome.out
    assert not re.search("Reverse|Skew", outcome.out)


def test_a_vector_loop_is_blamed_and_not_its_remainder(verified):
    vector_loop = """int p = 0;
  for (; p + 1 < len; p += 2) e += _mm_cvtsd_f64(_mm_loadu_pd(wave + p)) * wave[p]
                                   + wave[p + 1] * wave[p + 1];
  for (;"""
    target = "#include <emmintrin.h>" + edit(ENERGY, "for (int p = 0;", vector_loop)
    outcome = verified(Case(ENERGY, target), "--reassociate")
    assert outcome.status == 0 or re.search(r"target\.c:5:.*_mm_", outcome.err), outcome


@pytest.mark.parametrize(
    ("language", "suffix", "text"),
    [
        ("CUDA", "cu", "__global__ void mute(int *v) { v[blockIdx.x] = 0; }"),
        ("C++", "cpp", "template <class T> void mute(std::vector<T> &v) { for (T &x : v) x = 0; }"),
        ("Fortran", "f90", "subroutine mute(v)\n  real :: v(9)\n  v = 0\nend subroutine\n"),
    ],
)
def test_another_language_is_named(language, suffix, text, run, files):
    outcome = run("verify", *files(**{f"old_{suffix}": text, f"new_{suffix}": text}))
    assert outcome.status == 2 and language in outcome.err
    assert "-D" not in outcome.err and "--native" not in outcome.err


@pytest.mark.usefixtures("mlir_tools")
def test_mlir_that_prints_is_run(verified):
    source = edit(GAIN_MLIR, "return", "vector.print %factor : f32\n  return")
    outcome = verified(edited(source, "%new, %factor", "%factor, %new"), "--native")
    assert outcome.status == 0 and "not run" not in outcome.err, outcome


def test_no_assumption_says_that_a_macro_equals_itself(verified):
    source = "#define LEN 64" + edit(GAIN, "int len, ", "", "p < len", "p < LEN", "0.75f", "LEN")
    outcome = verified(marked(source, "for"))
    assert outcome.status == 0 and "LEN = LEN" not in outcome.out


def test_inspect_says_that_a_marked_loop_races(inspected):
    outcome = inspected(marked(DECAY, "for").target)
    assert re.search("race|not parallel|carries", outcome.out + outcome.err)


def test_swapped_pointers_are_blamed_and_not_the_loop_that_sets_up(verified):
    source = """
int sensor(void);
void echo(int turns, int len, int *front, int *back) {
  for (int p = 0; p < len; p++) front[p] = sensor();
  for (int t = 0; t < turns; t++) {
    for (int q = 0; q < len; q++) back[q] = front[len - 1 - q];
    int *other = back; back = front; front = other;
  }
}"""
    outcome = verified(marked(source, "for (int q"))
    assert outcome.status != 1 and "sensor" not in outcome.err
    assert outcome.status == 0 or re.search("front|back|other", outcome.err.splitlines()[0])


def test_an_unknown_call_is_blamed_and_not_the_pragma_over_it(verified):
    source = "float noise(int);" + edit(GAIN, "out[p];", "out[p];\n  LOOP")
    source = edit(source, "LOOP", "for (int q = 0; q < len; q++) out[q] += noise(q);")
    outcome = verified(marked(source, "for (int q"))
    assert outcome.status == 2 and "noise" in outcome.err.splitlines()[0]
