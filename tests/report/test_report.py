import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

from recover.cli import report as command
from recover.report import summary
from recover.report.comparison import MOST_CONTRASTED, Report, Settings, entries_of
from recover.report.suite import Case, cases_of_folders
from recover.report.tables import Table
from recover.support.errors import InputError, Text

SOURCE = "A: [0 i 0 j 0]\nB: [1 i 0]"
TARGETS = {
    "fused": "A: [i 0 j]\nB: [i 1]",
    "fused-too": "A: [7 i 3 j]\nB: [7 i 5]",
    "kept": SOURCE,
    "swapped": "A: [0 j i]\nB: [1 i]",
}
HOSTILE = "=1+1 <b>a|b</b> *c* [d](e) \\input{f} $_&%#^~"


def report_of(targets, kernel="k"):
    cases = [Case(kernel, name, Text("s", SOURCE), Text("t", t)) for name, t in targets.items()]
    return Report.of(kernel, [entry for case in cases for entry in entries_of(case, Settings())])


@pytest.fixture
def suite(tmp_path):
    folder = tmp_path / "suite" / "k"
    folder.mkdir(parents=True)
    for name, content in {"k": SOURCE, **TARGETS}.items():
        (folder / f"{name}.txt").write_text(content)
    return folder.parent


def test_where_targets_agree_and_part():
    differences = {(c.first, c.second): c.difference for c in report_of(TARGETS).contrasts}
    assert differences["fused", "fused-too"] == ""
    assert differences["fused", "kept"] == "the same loops, nested as {A B} against {A} {B}"
    assert differences["kept", "swapped"] == "A runs in (i, j) against (j, i)"


def test_a_report_says_when_it_leaves_targets_uncompared():
    report = report_of({f"t{k}": SOURCE for k in range(MOST_CONTRASTED + 1)})
    assert len(report.contrasts) == MOST_CONTRASTED * (MOST_CONTRASTED - 1) // 2
    assert f"first {MOST_CONTRASTED} targets" in summary.overview(report)


def test_every_format_has_the_same_counts():
    report = report_of(TARGETS)
    rows = list(csv.DictReader(io.StringIO(summary.csv(report))))
    pairs = summary.as_json(report)["pairs"]
    assert [int(row["steps"]) for row in rows] == [len(p["script"]) for p in pairs] == [1, 1, 0, 1]
    assert (rows[0]["Fuse"], rows[0]["agrees_with"]) == ("1", "fused-too")
    assert pairs[3]["steps_by_kind"] == {"Interchange": 1}
    assert "| k | swapped | 1 | 1 | unknown | – |" in summary.markdown(report)
    assert "k & swapped & 1 & 1 & unknown & -- &" in summary.latex(report)


def test_names_stay_text():
    table = Table("t", ["name", "count"], [[HOSTILE, -1]])
    tokens = MarkdownIt("commonmark").enable("table").parse(table.markdown())
    cell = [token for token in tokens if token.type == "inline"][2]
    assert [(child.type, child.content) for child in cell.children] == [("text", HOSTILE)]
    assert list(csv.reader(io.StringIO(table.csv())))[1] == [f"'{HOSTILE}", "-1"]
    assert r"\textbackslash{}input\{f\} \$\_\&\%\#\textasciicircum{}" in table.latex()


def test_folders(tmp_path):
    names = ["a/a.c", "a/a.h", "a/x.log", "a/x.scop", "a/README", "b/c/source.scop", "b/c/y.txt"]
    names += ["d/m.source.txt", "d/m.target.txt", "d/alone.txt", ".git/source.c", ".git/z"]
    names += ["e/n.source.isl", "e/n.source.txt", "e/n.new.isl", "e/n.script"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    cases, strays = cases_of_folders([tmp_path])
    found = [(case.kernel, case.label) for case in cases]
    assert found == [("a", "x.log"), ("a", "x.scop"), ("c", "y"), ("m", "target"), ("n", "new")]
    assert strays == [tmp_path / "d/alone.txt", tmp_path / "e/n.source.txt"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no source"):
        cases_of_folders([tmp_path / "empty"])


def test_kernels_of_one_name_go_by_their_paths_and_stored_trials_are_no_target(tmp_path):
    for folder in (tmp_path / "old" / "k", tmp_path / "new" / "k"):
        folder.mkdir(parents=True)
        for name in ("k.c", "t.log", "k-0123abcd.trials.jsonl"):
            (folder / name).touch()
    cases, _ = cases_of_folders([tmp_path])
    assert [(case.kernel, case.label) for case in cases] == [("new/k/k.c", "t"), ("old/k/k.c", "t")]


def test_a_bad_pair_is_a_row_and_the_rest_are_reported(run, suite, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    (suite / "k" / "broken.txt").write_text("A: [i*j]")
    outcome = run("report", suite, "-j", "1")
    assert outcome.status == 2
    assert "5 pairs, 3 steps, 4 proved shortest, 1 failed" in outcome.out
    assert "not affine" in " ".join(outcome.out.split())
    assert max(map(len, outcome.out.splitlines())) <= 80


def test_ctrl_c_keeps_the_rows_that_are_done(run, suite, tmp_path, monkeypatch):
    def interrupted(cases, settings, *limits):
        yield 2, entries_of(cases[2], settings)
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "compare", interrupted)
    assert run("report", suite, "-o", tmp_path / "out.json").status == 130
    document = json.loads((tmp_path / "out.json").read_text())
    assert ([pair["target"] for pair in document["pairs"]], document["missing"]) == (["kept"], 3)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--only", "nothing"), "no pair matches"),
        (("-o", "no/such/folder.html"), "folder does not exist"),
        (("--timeout", "0"), "time limit"),
        (("README.md",), "not both"),
    ],
)
def test_bad_usage(run, suite, words, cause):
    outcome = run("report", suite, *words)
    assert outcome.status == 2
    assert cause in outcome.err
