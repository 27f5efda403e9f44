import json
import os
import signal
import subprocess
import sys
from itertools import cycle, islice

import pytest

from recover import Script
from recover.api.tune import SearchOptions, tune
from recover.native.bench import Bench
from recover.native.statistics import Timing
from recover.native.timing import TimingOptions
from recover.report.console import Page
from recover.report.tune import add_tuning, tuning_html
from recover.support.errors import CheckFailedError

GEMM = "polybench_targets/gemm/gemm.c", "polybench_targets/gemm/pluto-tiled.txt"
QUICK = "--size", "20", "--cflags=-O0", "--repeats", "5"
SKEWED = "knob c in 0..1; knob t in [4, 8]; Skew([S1], 3, 1, c); Tile([0], [t, t])"


def stored(path):
    return [json.loads(line) for line in path.read_text().splitlines()[1:]]


def test_only_legal_candidates_are_timed_and_the_winner_is_a_plain_script(stencil):
    tuning = tune(stencil, script=SKEWED, repeats=5, timing=TimingOptions(20, flags="-O0"))
    statuses = {(t.values["c"], t.values["t"]): t.status for t in tuning.trials}
    assert statuses == {(0, 4): "illegal", (0, 8): "illegal", (1, 4): "timed", (1, 8): "timed"}
    size = tuning.values["t"]
    assert tuning.script == Script.parse(f"Skew([S1], 3, 1, 1); Tile([0], [{size}, {size}])")
    assert tuning.selected.selected() == tuning.script
    assert len(tuning.source.samples) == len(tuning.tuned.samples) == 5
    assert tuning.untuned is None

    add_tuning(page := Page(), tuning)
    assert "4 trials by grid search (2 illegal)" in " ".join(str(page).split())
    assert tuning_html(tuning).count(">illegal</span>") == 2


def test_a_candidate_that_other_work_mostly_slows_still_wins(stencil, monkeypatch):
    samples = {
        "Stripmine([0], 2)": cycle([1.3]),
        "Stripmine([0], 3)": cycle([1.9, 1.9, 1.9, 1.0]),
        "Stripmine([0], 4)": cycle([2.1]),
        "": cycle([3.0]),
    }

    def measure(self, scripts, rounds, progress=None):
        return [Timing(tuple(islice(samples[str(script)], rounds))) for script in scripts]

    monkeypatch.setattr(Bench, "measure", measure)
    script = "knob t in 2..4; Stripmine([0], t)"
    tuning = tune(stencil, script=script, repeats=5, timing=TimingOptions(20, flags="-O0"))
    assert [(t.seconds, len(t.samples)) for t in tuning.trials] == [(1.3, 4), (1.0, 4), (2.1, 2)]
    assert tuning.values == {"t": 3}
    assert tuning.tuned.seconds == 1.9


def test_budgets():
    given = [{}, {"budget": 7}, {"method": "grid"}, {"seconds": 9}, {"budget": 999}]
    assert [SearchOptions(**options).trials(200) for options in given] == [50, 7, 200, 200, 200]


def test_when_nothing_is_legal(stencil):
    with pytest.raises(CheckFailedError, match=r"no trial could be timed \(1 illegal\).*S1"):
        tune(stencil, script="Tile([0], [4, 4])", search=SearchOptions(seconds=1e-9))


def test_a_candidate_that_crashes_hangs_or_errs_is_a_failed_trial(run, stencil, spoiling_cc):
    script = "knob t = 7011 in [7000, 7011, 7022, 7033, 7044]; Stripmine([0], t)"
    done = run("tune", stencil, "--script", "-", *QUICK, "--cc", spoiling_cc, "--timeout", "3",
               "--no-store", "--format", "json", stdin=script)  # fmt: skip
    result = json.loads(done.out)
    trials = {trial["values"]["t"]: trial for trial in result["trials"]}
    assert (done.status, result["script"]) == (0, ["Stripmine([0], 7000)"])
    assert result["untuned"]["status"] == "failed"
    for size, status, reason in [
        (7011, "failed", "crashed"),
        (7022, "timeout", "did not finish within 3 s"),
        (7033, "failed", "spoiled"),
        (7044, "failed", "other numbers than the source"),
    ]:
        assert trials[size]["status"] == status
        assert reason in trials[size]["reason"]


def test_a_killed_run_resumes_with_nothing_lost(run, stencil, spoiling_cc, tmp_path):
    (script := tmp_path / "knobs.txt").write_text(
        "knob t in [7001, 7002, 7055, 7060]; Stripmine([0], t)"
    )
    words = ["tune", stencil, "--script", script, *QUICK, "--cc", spoiling_cc, "--store", tmp_path]
    (tmp_path / "spoiling-cc.armed").touch()
    killed = subprocess.run(
        [sys.executable, "-m", "recover", *words],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
    )
    assert killed.returncode == -signal.SIGKILL
    [store] = tmp_path.glob("stencil-*.trials.jsonl")
    before = stored(store)
    assert [trial["values"]["t"] for trial in before] == [7001, 7002]

    with store.open("a") as file:
        file.write('{"values": {"t": 70')
    (log := tmp_path / "spoiling-cc.log").unlink()
    result = json.loads(run(*words, "--format", "json").out)
    assert (result["resumed"], result["trials"][:2]) == (2, before)
    assert result["trials"] == stored(store)
    assert [trial["values"]["t"] for trial in stored(store)] == [7001, 7002, 7055, 7060]
    assert log.read_text().split()[:2] == ["7055", "7060"]

    other = run(*words, "--store", store, "--size", "21")
    assert (other.status, other.out) == (2, "")
    assert "these trials differ from this run in: sizes" in other.err


def test_a_targets_tile_sizes_are_the_knobs(run):
    words = "tune", *GEMM, "--dry-run", "--tile-sizes", "8..24 step 8", "--size", "48"
    result = json.loads(run(*words, "--require", "ni % ti == 0", "--format", "json").out)
    assert list(result["knobs"].values()) == [[8, 16, 24, 32]] * 5
    assert (result["combinations"], result["valid"]) == (4**5, 3 * 4**4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([GEMM[0], "--script", "Split([0, 1])"], "there is nothing to tune"),
        (["schedules/bicg.source.txt", "--script", "Tile([1], [4])"], "alone cannot be timed"),
        ([GEMM[0], "--script", "Tile([7], [4])"], "there is nothing at [7]"),
        ([*GEMM, "--require", "ti > 999"], "no combination meets the constraints at ni="),
        ([*GEMM, "--require", "M % ti == 0"], "M is neither a knob nor a size"),
        ([*GEMM, "--tile-sizes", "1,2"], "cannot be 1: every tile size is at least 2"),
        ([*GEMM, "--tile-sizes", "4;8"], "--tile-sizes:1:2: expected"),
        ([*GEMM, "--size", "m=4"], "the kernel has no parameter m; it has ni, nj, nk"),
        ([*GEMM, "--size", "big"], "cannot read the size 'big'"),
        ([*GEMM, "--repeats", "2"], "the repeats are from 5 to 200"),
        ([*GEMM, "--timeout", "nan"], "the timeout is above 0"),
        ([*GEMM, "--seconds", "0"], "more than 0 seconds"),
        ([*GEMM, "--cc", "no-such-cc"], "the C compiler 'no-such-cc' was not found"),
        ([*GEMM, "--cflags=-D'"], "cannot read the flags"),
        ([*GEMM, "-o", "no/such/folder.txt"], "its folder does not exist"),
    ],
)
def test_bad_usage(run, words, message):
    done = run("tune", *words, "--no-store")
    assert (done.status, done.out) == (2, "")
    assert message in done.err
