import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from recover import Script

ROOT = Path(__file__).parents[2]
BICG = ("schedules/bicg.source.txt", "schedules/bicg.target.txt")
GEMM = "polybench_targets/gemm/gemm.c"
COMMAND = [sys.executable, "-m", "recover"]
STENCIL = """
void f(int n, double A[n][n]) {
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      A[i][j] = A[i - 1][j + 1];
#pragma endscop
}
"""


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    for name in ("COLUMNS", "NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def diff(run, tmp_path):
    """Diff two schedules given as text."""

    def diff(source, target, *flags, name="k.txt"):
        (tmp_path / name).write_text(source)
        return run("diff", tmp_path / name, "-", *flags, stdin=target)

    return diff


def test_the_text_has_steps_sentences_and_both_nests(diff):
    assert diff("S(i, j): [0 i 0 j 0] : 0 <= j <= i < N", "S: [j i]").out.splitlines() == [
        "k: 1 step (shortest possible), verified by isl",
        "",
        "  S: loop order i,j → j,i",
        "",
        "  1  Interchange([S], 1, 3)   swap loops i and j of S",
        "",
        "  before            after",
        "  for i in 0..N-1   for j in 0..N-1",
        "    for j in 0..i     for i in j..N-1",
        "      S(i, j)           S(i, j)",
    ]


def test_a_proof_without_domains_says_what_it_covers(run):
    assert "verified by isl for all integer points" in run("diff", *BICG).out


@pytest.mark.parametrize(
    ("target", "remark"),
    [("S: [i j]", "are identical"), ("S: [i i+j]", "in the same order"), ("S: [j i]", None)],
)
def test_remarks(diff, target, remark):
    said = re.findall(
        "are identical|in the same order", " ".join(diff("S: [i j]", target).out.split())
    )
    assert said == [remark] * bool(remark)


def test_trace_stars_what_a_step_changed(diff):
    out = diff("A: [0 i]\nB: [1 i]", "A: [0 i]\nB: [1 -i]", "--trace").out
    assert "       A: [0 i 0]\n     * B: [1 -i 0]\n" in out


def test_json_and_script_hold_the_same_steps_and_apply_replays_them(run):
    document = json.loads(run("diff", *BICG, "--format", "json").out)
    script = run("diff", *BICG, "--format", "script").out
    assert script.splitlines() == document["script"]
    assert len(Script.parse(script)) == document["lower_bound"] == 5
    assert (document["verified"], document["same_order"], document["legal"]) == (True, False, None)
    replayed = run("apply", BICG[0], "-", "--to", "isl", stdin=script).out
    assert "identical" in run("diff", BICG[1], "-", stdin=replayed).out


def test_an_illegal_target_is_said_to_be_so_in_every_format(diff):
    text, document, script = (
        diff(STENCIL, "S1: [j i]", "--format", name, name="f.c")
        for name in ("text", "json", "script")
    )
    assert text.status == document.status == script.status == 0
    assert "the target is illegal" in text.out
    assert "A[1][1]" in text.out
    assert json.loads(document.out)["violation"]["element"] == [1, 1]
    assert "the target is illegal" in script.err


def test_loops_that_became_parallel_or_tileable_are_named(diff):
    out = diff(STENCIL, "S1: [i+j i]", name="f.c").out
    assert "the target is legal" in out
    assert "now parallel: loop i+j of S1" in out
    assert "now tileable: loops i+j and i of S1" in out


def test_legal_steps(diff):
    flags = ("--legal-steps", "--format", "json")
    assert (
        json.loads(diff(STENCIL, "S1: [i+j i]", *flags, name="f.c").out)["legal_after"]
        == [True] * 2
    )
    assert "!" in diff(STENCIL, "S1: [j i]", "--legal-steps", name="f.c").out


def test_the_scheduler_stands_in_for_a_target(run):
    assert "Tile(" in run("diff", GEMM, "--scheduler", "isl", "--tile", "16").out


def test_stages(run):
    words = ("diff", "schedules/matmul.c", "schedules/matmul.pluto.log", "--stages")
    first, *_, last = json.loads(run(*words, "--format", "json").out)
    assert first["stage"].startswith("source →")
    assert f"# matmul, {last['stage']}\n" in run(*words, "--format", "script").out


def test_a_stage_after_an_illegal_one_is_judged_against_the_source(diff):
    log = (
        "[pluto] Affine transformations:\nT(S1): (j, i)\n[Pluto] After skewing:\nT(S1): (j, i+j)\n"
    )
    stages = json.loads(diff(STENCIL, log, "--stages", "--format", "json", name="f.c").out)
    assert [stage["legal"] for stage in stages] == [False, False]


def test_several_scops_are_handled_whole_and_one_can_be_picked(run, tmp_path):
    (tmp_path / "two.c").write_text(STENCIL + STENCIL.replace("void f", "void g"))
    words = ("diff", tmp_path / "two.c", tmp_path / "two.c", "--format", "json")
    assert [document["name"] for document in json.loads(run(*words).out)] == ["f", "g"]
    assert json.loads(run(*words, "--scop", "2").out)["name"] == "g"


def test_deep_tiles_and_long_names_fit_80_columns(diff, monkeypatch):
    name = "a_statement_with_a_long_name"
    source = f"{name}(t, i, j): [0 t 0 i 0 j 0] : 0 <= t < STEPS and 0 < i < N and 0 < j < N"
    target = f"{name}: [t/32+(t+i)/32, (t+i)/32, (2t+i+j)/32, t, t+i, 2t+i+j]"
    out = diff(source, target, "--trace").out
    assert max(map(len, out.splitlines())) <= 80
    assert not re.search(r" \n|\x1b", out)
    assert "\n  after\n  for c0 in 0.." in out
    monkeypatch.setenv("COLUMNS", "64")
    assert "the domains are left out" in diff(source, target).out


def test_a_long_program_shows_only_the_nests_that_change(diff):
    source = "".join(f"S{k}: [{k} i]\n" for k in range(200))
    out = diff(source, source.replace("[77 i]", "[77 -i]").replace("[150 i]", "[150 -i]")).out
    assert re.findall(r"S\d+(?=\()", out) == ["S77", "S77", "S150", "S150"]
    assert "198 statements in unchanged nests" in out


def test_colour_only_where_it_is_wanted(run, monkeypatch, tmp_path):
    plain = run("diff", *BICG).out
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = run("diff", *BICG).out
    assert plain != coloured
    assert plain == re.sub(r"\x1b\[\d*m", "", coloured)
    run("diff", *BICG, "-o", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert run("diff", *BICG).out == plain


def test_a_file_name_cannot_command_the_terminal(diff):
    assert "\x1b" not in diff("S: [i]", "S: [-i]", name="\x1b[2Jk.txt").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("diff", "-", "-"), "only one input"),
        (("diff", BICG[0]), "a target is missing"),
        (("diff", *BICG, "--effort", "0"), "from 1 up"),
        (("diff", *BICG, "--trace", "--format", "json"), "--trace is for"),
        (("diff", *BICG, "--legal-steps"), "accesses"),
        (("diff", BICG[0], ""), "name of a file is empty"),
        (("apply", BICG[0]), "a script is missing"),
        (("apply", BICG[0], "Reverse(1, 2"), "<script>:1:"),
        (("apply", BICG[0], "Fuse([1])"), "step 1, Fuse([1]), does not apply: nothing follows"),
        (("apply", BICG[0], "Fuse([0])", "--openmp"), "--to c"),
        ((), "usage"),
    ],
)
def test_bad_usage(run, words, cause):
    outcome = run(*words)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_apply_writes_openmp_and_warns_of_an_illegal_result(run):
    shifted = run("apply", "-", "Shift([S1], 1, 1)", "--to", "c", "--openmp", stdin=STENCIL)
    assert "#pragma omp parallel for" in shifted.out
    assert not shifted.err
    assert "illegal" in run("apply", "-", "Interchange([S1], 1, 3)", stdin=STENCIL).err


def test_version_and_help(run):
    assert re.match(r"recover \d+\.\d+", run("--version").out)
    assert max(map(len, run("--help").out.splitlines())) <= 80


def test_an_ascii_locale_gets_ascii(tmp_path):
    (tmp_path / "é.txt").write_text("S: [i j]")
    done = subprocess.run(
        [*COMMAND, "diff", tmp_path / "é.txt", "-"],
        input=b"S: [i/4, j/8, i, j]",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert "by 4x8" in done.stdout.decode("ascii")


def test_a_closed_pipe_ends_quietly_and_nothing_heavy_is_imported():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "diff", *BICG]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    os.close(writer)
    assert done.returncode == 128 + signal.SIGPIPE
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert not imported & {"rich", "jinja2", "networkx", "pycparser", "multiprocessing"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_quietly(tmp_path, number):
    os.mkfifo(tmp_path / "slow")
    with (
        subprocess.Popen(
            [*COMMAND, "diff", tmp_path / "slow"],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        ) as process,
        (tmp_path / "slow").open("w"),  # Returns once the command is reading.
    ):
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
