"""`verify`, `correct`, `inspect` and `--scheduler`, as a user calls them."""

import json
import pickle
import shutil

import pytest

from recover.api import verify as verifying
from recover.api.correct import correct
from recover.api.inspect import inspect
from recover.api.scheduler import Scheduler, schedule
from recover.api.verify import verify
from recover.support.errors import InputError
from tests.conftest import ROOT

needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

PLAIN = ("schedules/bicg.source.txt", "schedules/bicg.target.txt")


def c(name):
    return ROOT / "polybench_targets" / name / f"{name}.c"


def pluto(name, configuration):
    return c(name).with_name(f"pluto-{configuration}.txt")


def test_a_legal_target(run):
    outcome = run("verify", c("gemm"), pluto("gemm", "tiled"), "--format", "json")
    answer = json.loads(outcome.out)
    assert (outcome.status, answer["legal"], answer["violations"]) == (0, True, [])


def test_an_illegal_script_as_json(run):
    script = "Embed([S1]); Unembed([S1]); Fuse([0, 0]); Shift([S1, S2], 1, 1)"
    outcome = run("verify", c("jacobi-1d"), "--script", script, "--format", "json")
    answer = json.loads(outcome.out)
    assert (outcome.status, answer["legal"]) == (1, False)
    assert answer["violations"][0] == {
        "kind": "flow",
        "array": "B",
        "element": [2],
        "source": {"statement": "S1", "instance": [0, 2]},
        "sink": {"statement": "S2", "instance": [0, 1]},
        "parameters": {"tsteps": 1, "n": 4},
        "step": 3,
        "reason": "order",
        "loop": None,
        "message": "S2(0, 1) reads B[2] before S1(0, 2) writes it when tsteps = 1, n = 4",
    }


def test_a_dependence_that_was_mended_is_blamed_on_the_step_that_broke_it_again():
    script = "Fuse([0, 0]); Shift([S2], 3, 1); Shift([S1], 3, 1); Reverse([S1, S2], 1)"
    violations = verify(c("jacobi-1d"), script=script).violations
    steps = {(v.source.statement, v.sink.statement): v.step for v in violations}
    assert steps == {("S1", "S2"): 3, ("S1", "S1"): 4, ("S2", "S1"): 4, ("S2", "S2"): 4}


def test_violations_are_capped(run, monkeypatch):
    monkeypatch.setattr(verifying, "MOST_VIOLATIONS", 2)
    outcome = run("verify", c("jacobi-1d"), "--script", "Reverse([S1, S2], 1)")
    assert "it breaks at least 2 dependences" in outcome.out


@pytest.mark.parametrize(
    ("page", "words", "status"),
    [
        ("verify", ["verify", c("seidel-2d"), "--script", "Tile([0], [8, 8, 8])"], 1),
        ("correct", ["correct", c("jacobi-1d"), "--script", "Fuse([0, 0]); Tile([0], [8, 8])"], 0),
        ("no-repair", ["correct", c("jacobi-1d"), "--script", "Reverse([S1, S2], 1)"], 1),
        ("inspect", ["inspect", c("trisolv")], 0),
        ("inspect-plain", ["inspect", PLAIN[0]], 0),
    ],
)
def test_pages(run, golden, page, words, status):
    outcome = run(*words)
    assert outcome.status == status
    golden(f"tests/cli/golden/legality-{page}.txt", outcome.out)


def test_without_accesses_only_the_same_order_is_known_to_be_legal(run):
    assert run("verify", PLAIN[0], "--script", "Stripmine([0], 4)").status == 0
    outcome = run("verify", *PLAIN)
    assert outcome.status == 2
    assert "need the array accesses" in outcome.err


@needs_compiler
@pytest.mark.parametrize(("repair", "status"), [("", 1), ("; Shift([S2], 3, 1)", 0)])
def test_the_native_run_agrees_with_isl(run, repair, status):
    script = f"Fuse([0, 0]){repair}"
    outcome = run("verify", c("jacobi-1d"), "--script", script, "--native", "--format", "json")
    answer = json.loads(outcome.out)
    assert outcome.status == status
    assert answer["legal"] == answer["native"]["agrees"] == (not status)


@needs_compiler
def test_domains_alone_leave_legality_unknown():
    verdict = verify("S(i): [0 i 0] : 0 <= i < N", script="Reverse([S], 1)", native=True)
    assert (verdict.legal, verdict.native.method, verdict.passed) == (None, "traces", True)


def test_a_corrected_script_can_be_verified(run):
    repaired = run("correct", c("seidel-2d"), "--script", "Tile([0], [8, 8])", "--format", "script")
    assert repaired.out == "Skew([S1], 3, 1, 1)  # added\nTile([0], [8, 8])\n"
    assert run("verify", c("seidel-2d"), "--script", "-", stdin=repaired.out).status == 0


def test_a_target_is_corrected(run):
    target = "S1(t, i, j): [floor(t/8) floor(i/8) t i j]"
    outcome = run("correct", c("seidel-2d"), "-", "--format", "json", stdin=target)
    answer = json.loads(outcome.out)
    assert (answer["script"], answer["added"]) == (
        ["Skew([S1], 3, 1, 1)", "Tile([0], [8, 8])"],
        [0],
    )


def test_no_repair_writes_no_script(run, tmp_path):
    words = ["--script", "Reverse([S1, S2], 1)", "--format", "script", "-o", tmp_path / "out"]
    outcome = run("correct", c("jacobi-1d"), *words)
    assert (outcome.status, list(tmp_path.iterdir())) == (1, [])
    assert "S1(1, 1) overwrites B[1] before S1(0, 1) writes it" in outcome.err


def test_inspect_as_json(run):
    answer = json.loads(run("inspect", c("gemm"), "--format", "json").out)
    assert [loop["path"] for loop in answer["parallel_loops"]] == [[0], [0, 0], [0, 1, 0]]
    assert answer["bands"] == [{"path": [0, 1], "names": ["k", "j"], "statements": ["S2"]}]
    assert {array["name"] for array in answer["arrays"] if array["written"]} == {"C"}
    assert len(answer["statements"][1]["reads"]) == 4
    assert answer["dependences"][-1]["distances"] == [[[0, 0], [1, None], [0, 0]]]


def test_results_are_plain_values():
    source, script = c("jacobi-1d"), "Fuse([0, 0])"
    for result in (verify(source, script=script), correct(source, script=script), inspect(source)):
        assert pickle.loads(pickle.dumps(result)) == result


def vectors(name, **choices):
    found = schedule(c(name), Scheduler(**choices))
    return [" ".join(row.text(s.iterators) for row in s.vector) for s in found]


def test_the_scheduler_skews_fuses_and_tiles():
    assert vectors("jacobi-1d", tile=32) == [
        "0 floor(t/32) 0 floor((2*t+i)/32) 0 t 0 2*t+i 0",
        "0 floor(t/32) 0 floor((2*t+i+1)/32) 0 t 0 2*t+i+1 1",
    ]


def test_the_schedulers_choices():
    def nests(fusion):
        return len({vector[0] for vector in vectors("gesummv", fusion=fusion)})

    assert (nests("max"), nests("none")) == (1, 5)
    assert vectors("seidel-2d", algorithm="feautrier")[0].startswith("0 4*t+2*i+j ")


@pytest.mark.parametrize("choices", [{"algorithm": "pluto"}, {"fusion": "all"}, {"tile": 1}])
def test_bad_choices(choices):
    with pytest.raises(InputError):
        Scheduler(**choices)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "a target is missing"),
        ([PLAIN[1], "--script", "Fuse([0])"], "give TARGET or --script, not both"),
        ([PLAIN[1], "--scheduler", "isl"], "give TARGET or --scheduler, not both"),
        ([PLAIN[1], "--tile", "8"], "options of --scheduler"),
        (["--scheduler", "isl", "--tile", "1"], "at least 2"),
        (["--script", "Fuse([7])"], "step 1, Fuse([7]), does not apply"),
    ],
)
def test_bad_usage(run, words, message):
    outcome = run("verify", c("gemm"), *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
