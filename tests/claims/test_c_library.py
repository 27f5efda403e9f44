"""`malloc`, `memcpy` and their like are arrays and loops, and no misuse of them is proved."""

import re

import pytest

from recover import Verdict
from recover.check.verdict import Refuted
from recover.equivalence.witnesses import search
from recover.system import tools
from tests.claims.library_cases import EACH, HEADERS, RIGHT, SQUARE, WRONG, case, program

pytestmark = pytest.mark.usefixtures("cc")

DRIVER = """
#include <sys/wait.h>
#include <unistd.h>
typedef void Kernel(int, int, const float *, float *);
static int agree(Kernel *source, Kernel *target) {
  for (int m = 1; m < 4; m++)
    for (int n = 1; n < 20; n += n < 6 ? 1 : 6) {
      float a[100], b[2][100];
      for (int k = 0; k < 100; k++) a[k] = k % 7 + 0.5f, b[0][k] = b[1][k] = -k;
      source(m, n, a, b[0]);
      target(m, n, a, b[1]);
      if (memcmp(b[0], b[1], sizeof b[0])) return 0;
    }
  return 1;
}
static void judge(int number, Kernel *source, Kernel *target) {
  int status;
  if (!fork()) _exit(!agree(source, target));
  wait(&status);
  printf("%d %d\\n", number, status == 0), fflush(stdout);
}
"""


def test_the_compiled_programs_agree_just_where_the_cases_say(tmp_path):
    cases, text = {**RIGHT, **WRONG}, HEADERS + DRIVER
    for k, sides in enumerate(cases.values()):
        for role, side in zip("st", sides, strict=True):
            own = {"f", *re.findall(r"^static [\w ]+[ *](\w+)[(\[]", side.rpartition("@")[0], re.M)}
            text += re.sub(rf"\b({'|'.join(own)})\b", rf"\1_{role}{k}", program(side))
    calls = "".join(f"judge({k}, f_s{k}, f_t{k});" for k in range(len(cases)))
    flags = ["-w", "-fsanitize=address", "-fno-builtin", "-ftrivial-auto-var-init=pattern"]
    command = [*tools.c_compiler(), *flags, "-x", "c", "-", "-o", tmp_path / "all"]
    tools.run(command, "cc", stdin=f"{text}int main(void) {{ {calls} }}")
    options = {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
    lines = tools.run([tmp_path / "all"], "the cases", environment=options).out.splitlines()
    found = dict(zip(cases, (line.endswith(" 1") for line in lines), strict=True))
    assert found == {name: name in RIGHT for name in cases}


ASSUMED = {
    "buffer in the target": "there is memory for t",
    "buffer in the source": "there is memory for t",
    "return with a free of its own": "there is memory for t",
    "size that is a product": "the size of t does not overflow",
    "leak": "it does no harm that the target may never free t",
    "static buffer": "no other thread uses the static t during the call",
    "memmove upwards": "0 <= n, so that no bound or counter wraps around",
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rewrite_is_proved_and_states_what_it_needs(name, tmp_path):
    verdict = case(RIGHT[name]).verdict(tmp_path)
    assert isinstance(verdict, Verdict), verdict
    assert verdict.legal
    assumed = [*map(str, verdict.assumptions)]
    assert name not in ASSUMED or ASSUMED[name] in assumed
    assert any("never free" in each for each in assumed) == (name == "leak")


WITHOUT_WITNESS = {
    "static buffer that keeps its sums",  # It takes two calls.
    "allocation that must fail at a small size",  # No run lets one fail.
    "failure that a flag records",
    "allocation that always fails",
    "buffer of each thread whose size then grows",  # These two teams are not read.
    "buffer of each thread that is cleared once",
}


@pytest.mark.parametrize("name", WRONG)
def test_the_checker_alone_stops_a_wrong_rewrite_and_a_run_shows_it(name, tmp_path, monkeypatch):
    witnesses, refute = [], search.refute

    def withheld(pair, unknown, *rest, **more):
        if name not in WITHOUT_WITNESS and not any(isinstance(w, Refuted) for w in witnesses):
            witnesses.append(refute(pair, unknown, *rest, **more))
        return unknown

    monkeypatch.setattr(search, "refute", withheld)
    assert not isinstance(case(WRONG[name]).verdict(tmp_path), Verdict)
    is_refuted = any(isinstance(each, Refuted) for each in witnesses)
    assert is_refuted or name in WITHOUT_WITNESS


def test_a_static_array_that_another_function_reads_is_no_scratch_space(tmp_path):
    shared = "static float t[8];\nfloat first(void) { return t[0]; }\n"
    source, target = RIGHT["static buffer"]
    sides = f"{shared}@{source}", target.replace("static float t[8];", shared)
    assert "the source has t too" in str(case(sides).verdict(tmp_path))


def test_alloca_needs_room_on_the_stack_and_a_size_that_is_not_negative(tmp_path):
    each = f"{EACH} {{ float *t = __builtin_alloca(4096); *t = a[i]; b[i] = *t * *t; }}"
    assumed = map(str, case((SQUARE, each)).verdict(tmp_path).assumptions)
    assert "the stack has room for all that alloca takes for t" in assumed
    short = f"float *t = __builtin_alloca((n - 900) * sizeof *t); {SQUARE}"
    assert "the size of t is negative" in str(case((SQUARE, short)).verdict(tmp_path))


def test_no_run_lets_an_allocation_with_a_bad_alignment_succeed(tmp_path):
    source = "void *t; if (posix_memalign(&t, 4, 64)) b[0] = 1; else { b[0] = 2; free(t); }"
    assert not isinstance(case((source, "b[0] = 1;")).verdict(tmp_path), Refuted)


def test_a_buffer_that_escapes_is_not_an_array(tmp_path):
    source, target = RIGHT["leak"]
    sides = f"float *kept;@{source}", f"float *kept;@{target} kept = t;"
    assert "its buffer has its address kept in memory" in str(case(sides).verdict(tmp_path))


def test_written_copies_on_the_heap_are_proved_when_read_back(run, files, monkeypatch):
    monkeypatch.setattr("recover.api.read_back._FOR_A_SEARCH", 60)
    source = """void totals(int n, float a[restrict n][n], float b[restrict n][n]) {
      for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) { float s = a[j][i]; s *= s; b[i][j] = s; }
    }"""
    done = run("apply", *files(totals_c=source), "Split([0, 0, 1]); Split([0, 1])", "--to", "c")
    assert done.status == 0
    assert "__builtin_calloc(" in done.out
    assert "could not be proved" not in done.err


def test_loops_that_are_wrong_only_where_a_size_with_a_halo_is_negative_are_proved(tmp_path):
    source = f"for (int i = 0; i < n + 2; i++) b[i] = a[i];\n{EACH} b[i] *= b[i + 2];"
    target = f"b[0] = a[0]; b[1] = a[1];\n{EACH} {{ b[i + 2] = a[i + 2]; b[i] *= b[i + 2]; }}"
    verdict = case((source, target)).verdict(tmp_path)
    assert verdict.legal
    assert "0 <= n, as the target is wrong for a negative count" in map(str, verdict.assumptions)
