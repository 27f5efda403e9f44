import json
import pickle
from types import SimpleNamespace

import pytest

import recover
from recover import PlanningOptions, Script, Timing, TimingOptions
from recover.api import optimize as api
from recover.native.files.stopwatch import FileStopwatch
from recover.support import clock
from recover.system.tools import ToolTimeoutError
from recover.tuning.library.entries import load

pytestmark = pytest.mark.usefixtures("short_read_back")

QUICK = "--size", 40, "--budget", 1, "--seconds", 200, "--no-store"
TWO_REGIONS = """\
#include <stdio.h>
void both(int n, double a[n][n], double b[n][n]) {
  for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) b[i][j] += a[i][j];
  fflush(stderr);
  for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) a[i][j] *= b[i][j];
}
"""


class Fixed:
    """A planner that proposes these scripts."""

    name = "moves"

    def __init__(self, *scripts):
        self.scripts = scripts

    def rounds(self, problem, trials):
        return ([Script.parse(script)] for script in self.scripts)


@pytest.fixture
def propose(monkeypatch):
    return lambda *scripts: monkeypatch.setattr(api, "planners_for", lambda _: [Fixed(*scripts)])


def optimized(source, **more):
    planning, timing = PlanningOptions(seconds=200), TimingOptions(sizes=40, **more)
    return recover.optimize(source, planning=planning, timing=timing)


def test_it_writes_the_file_and_prints_the_script_and_the_gain(run, matmul, gain, tmp_path):
    fast = tmp_path / "fast.c"
    outcome = run("optimize", matmul, "-o", fast, "--threads", 2, *QUICK)
    assert outcome.status == 0
    assert outcome.out.startswith("matmul: 2.00× faster than the source (2.00× to 2.00×)\n")
    assert "Parallel(" in outcome.out and "agree bit for bit" in " ".join(outcome.out.split())
    assert "Compile it with -fopenmp -ffp-contract=off." in outcome.out
    assert fast.read_text().startswith(matmul.read_text().partition("  for")[0])
    assert "apart(&C[0][0], &C[n - 1][n - 1], &B[0][0], &B[n - 1][n - 1])" in fast.read_text()


def test_the_script_gives_the_same_file_again_and_can_be_exported(run, matmul, gain):
    result = json.loads(run("optimize", matmul, "--format", "json", *QUICK).out)
    script = run("optimize", matmul, "--format", "script", *QUICK).out
    assert script.splitlines() == result["regions"][0]["script"]
    assert run("apply", matmul, "-", "--to", "c", "--fast", stdin=script).out == result["text"]
    exported = run("export", matmul, "--script", "-", stdin=script)
    assert exported.status == 0 and "transform.named_sequence" in exported.out


@pytest.mark.parametrize("factor", [0.5, 1.02])
def test_if_nothing_wins_the_source_comes_back(run, matmul, gain, tmp_path, factor):
    gain[0] = factor
    matmul.write_bytes(matmul.read_bytes().replace(b"\n", b"\r\n").replace(b"worst", b"w\xf6rst"))
    outcome = run("optimize", matmul, "-o", tmp_path / "fast.c", *QUICK)
    assert outcome.status == 0 and "nothing is measurably faster" in outcome.out
    assert (tmp_path / "fast.c").read_bytes() == matmul.read_bytes()


@pytest.mark.parametrize(("first_call", "wins"), [(0.004, "Parallel"), (0.02, "Interchange")])
def test_threads_must_pay_in_a_first_call_too(matmul, gain, propose, monkeypatch, first_call, wins):
    timed, build = FileStopwatch.by_turns, FileStopwatch.build
    threaded = []

    def built(self, text, *rest):
        version = build(self, text, *rest)
        threaded.extend([version] * ("omp parallel" in str(text)))
        return version

    def with_threads(self, versions, seconds, limit):
        own = Timing((0.001 if seconds else first_call,))
        timings = timed(self, versions, seconds, limit)
        return [own if v in threaded else t for v, t in zip(versions, timings, strict=True)]

    monkeypatch.setattr(FileStopwatch, "build", built)
    monkeypatch.setattr(FileStopwatch, "by_turns", with_threads)
    propose("Parallel([0])", "Interchange([S1], 1, 5)")
    result = optimized(matmul, threads=2)
    assert result.regions[0].script[0].kind == wins
    assert any("left out threads" in note for note in result.notes) == (wins != "Parallel")


def test_an_illegal_script_is_never_compiled(stencil, gain, propose, monkeypatch):
    built, build = [], FileStopwatch.build
    monkeypatch.setattr(FileStopwatch, "build", lambda *given: built.append(1) or build(*given))
    propose("Interchange([S1], 1, 3)", "Parallel([0])", "Fuse([4])")
    result = optimized(stencil)
    assert [trial.status for trial in result.regions[0].trials] == ["illegal", "illegal", "failed"]
    assert (len(built), result.text, result.checks) == (1, stencil.read_text(), ())


def test_what_the_compiler_spoils_does_not_win(stencil, spoiling_cc, gain, propose):
    propose(*(f"Stripmine([0, 0], {size})" for size in (7011, 7033, 7044, 8)))
    result = optimized(stencil, compiler=str(spoiling_cc))
    [region] = result.regions
    reasons = [trial.reason for trial in region.trials]
    assert "crashed" in reasons[0] and "compile" in reasons[1] and "other numbers" in reasons[2]
    assert str(region.script) == "Stripmine([0, 0], 8)"
    assert pickle.loads(pickle.dumps(result)).text == result.text


def test_a_file_that_fails_the_native_check_is_not_written(
    run, matmul, gain, tmp_path, monkeypatch
):
    spliced = api.spliced
    monkeypatch.setattr(api, "spliced", lambda *given: spliced(*given).replace("+=", "-="))
    outcome = run("optimize", matmul, "-o", tmp_path / "fast.c", *QUICK)
    assert outcome.status == 1 and "nothing was written" in outcome.err
    assert not (tmp_path / "fast.c").exists()


def test_a_sum_changes_its_order_only_with_leave(run, tmp_path, gain, propose):
    (source := tmp_path / "sum.c").write_text(
        "double total(int n, double *x) { double s = 0;\n#pragma scop\n"
        "for (int i = 0; i < n; i++) s += x[i];\n#pragma endscop\nreturn s; }"
    )
    propose("Vectorize([0])")
    assert "1 illegal" in run("optimize", source, *QUICK).out
    outcome = run("optimize", source, "--reassociate", "--format", "c", *QUICK)
    assert "#pragma omp simd reduction(+:s)" in outcome.out
    assert "It assumes that the updates of s may be reassociated." in outcome.err


def test_each_region_is_optimized_and_the_code_between_stays(run, tmp_path, gain):
    (source := tmp_path / "both.c").write_text(TWO_REGIONS)
    result = json.loads(run("optimize", source, "--format", "json", *QUICK).out)
    assert [bool(region["script"]) for region in result["regions"]] == [True, True]
    assert [part.count("#define apart") for part in result["text"].split("fflush(")] == [1, 1]
    assert len(result["checks"]) == 1


@pytest.fixture
def searches(monkeypatch, propose):
    """Searches on a clock of their own. Each uses up its share, and fails below `needed[0]`."""
    now, needed, shares = [0.0], [0.0], {}

    def search(self, kernel, *rest):
        shares[kernel.name] = share = clock.seconds_left()
        now[0] += share
        if share < needed[0]:
            raise ToolTimeoutError("the compiler did not finish")
        self.regions.append(recover.OptimizedRegion(kernel, Script(), None, None, (), None))

    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(api._Job, "_search", search)
    propose()
    return needed, shares


@pytest.mark.parametrize("needed", [0, 5])
def test_among_many_regions_the_deepest_get_time_enough(tmp_path, cc, searches, needed):
    loops = "for (int i = 0; i < n; i++) x[i] = 1;"
    bodies = [loops] * 18 + [f"for (int t = 0; t < n; t++) {loops}"] * 2
    region = "void f{}(int n, double *x) {{\n#pragma scop\n{}\n#pragma endscop\n}}\n"
    (source := tmp_path / "many.c").write_text("".join(map(region.format, range(20), bodies)))
    searches[0][0], shares = needed, searches[1]
    result = recover.optimize(source, planning=PlanningOptions(seconds=45))
    assert min(shares.values()) >= 3 and sum(shares.values()) <= 45
    assert len(result.regions) >= max(5, len(shares) - 1)
    assert [region.kernel.name for region in result.regions[-2:]] == ["f18", "f19"]
    assert f"no time to search {20 - len(shares)} of the 20 regions" in result.notes[-1]
    assert all("raise --seconds" in note for note in result.notes)


def test_untestable_overlap_needs_the_users_word(run, tmp_path, gain, propose):
    (source := tmp_path / "gather.c").write_text(
        "void f(int n, int pick[n], double a[n], double b[n]) {"
        " for (int i = 0; i < n; i++) a[i] = b[pick[i]]; }"
    )
    propose("Vectorize([0])")
    refused = run("optimize", source, *QUICK)
    assert refused.status == 2 and "--assume-no-overlap" in refused.err
    outcome = run("optimize", source, "--assume-no-overlap", *QUICK)
    assert "It assumes that a, b and pick do not overlap." in outcome.out


def test_an_interrupted_run_resumes(run, matmul, gain, tmp_path, monkeypatch):
    words = "optimize", matmul, "--size", 40, "--budget", 3, "--seconds", 200, "--store", tmp_path
    with monkeypatch.context() as patch:

        def interrupt(evaluator):
            raise KeyboardInterrupt

        patch.setattr("recover.api.region._standing", interrupt)
        stopped = run(*words, "-o", tmp_path / "fast.c")
    assert stopped.status == 130 and "to resume" in stopped.err
    assert not (tmp_path / "fast.c").exists()
    assert "3 trials (1 from the store)" in run(*words).out
    matmul.write_text(matmul.read_text().replace("+=", "-="))
    assert "from the store" not in run(*words).out


def test_a_winner_is_learned_and_then_proposed(run, matmul, gain, tmp_path):
    words = "optimize", matmul, "--no-shipped-library", "--library", tmp_path / "scripts", *QUICK
    assert "from the scheduler and local moves" in run(*words, "--learn").out
    [entry] = load(tmp_path / "scripts")
    assert (entry.kernel, entry.gain) == ("matmul", 2)
    assert "the winner is from the library" in run(*words).out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--seconds", 0], "more than 0 seconds"),
        (["--seconds", "nan"], "more than 0 seconds"),
        (["--seconds", 0.01], "raise --seconds"),
        (["--learn"], "--learn needs a folder"),
        (["--library", "nowhere"], "nowhere: there is no such folder"),
        (["--model-url", "http://127.0.0.1"], "needs --model"),
        (["--size", "m=3"], "no parameter m; it has n"),
        (["--size", "n=0"], "does not allow n = 0"),
        (["--size", "n=3", "--size", 4], "one --size for all"),
        (["--cflags", "--no-such-flag"], "--no-such-flag"),
    ],
)
def test_bad_usage_gets_one_error(run, matmul, words, cause):
    outcome = run("optimize", matmul, "--no-store", *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_a_schedule_is_refused(run):
    outcome = run("optimize", "schedules/bicg.source.txt", "--no-store")
    assert outcome.status == 2 and "takes a file of C" in outcome.err
