"""`diff --exit-code`, `report --check` and `report --baseline`."""

import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

SAMPLES = Path(__file__).parent.parent.parent / "schedules"
SOURCE = (SAMPLES / "matmul.c").read_text()
KEPT, SWAPPED = "S1: [i j 0]; S2: [i j 1 k]", "S1: [j i 0]; S2: [j i 1 k]"
BACKWARDS = "S1: [i j 0]; S2: [i j 1 -k]"


@pytest.fixture
def folder(tmp_path):
    def folder(name, source=SOURCE, **targets):
        (own := tmp_path / name / "mm").mkdir(parents=True)
        (own / "mm.c").write_text(source)
        for label, text in targets.items():
            (own / f"{label}.txt").write_text(text)
        return own.parent

    return folder


@pytest.mark.parametrize(("target", "status"), [(KEPT, 0), (SWAPPED, 1), ("S1: [", 2)])
def test_diff_exits_as_git_does(run, target, status):
    assert run("diff", "schedules/matmul.c", "-", "--exit-code", stdin=target).status == status
    assert run("diff", "schedules/matmul.c", "-", stdin=target).status == status // 2 * 2


@pytest.mark.parametrize(
    ("targets", "status"),
    [
        ({"a": SWAPPED}, 0),
        ({"a": SWAPPED, "b": BACKWARDS}, 1),
        ({"a": SOURCE.replace("+=", "-=")}, 1),
        ({"a": "S1: ["}, 2),
        ({"a": "S1: [", "b": BACKWARDS}, 1),
    ],
)
def test_check(run, folder, targets, status):
    assert run("report", folder("new", **targets), "--check", "-j", 1).status == status


def test_check_says_what_it_could_not_check(run, folder):
    outcome = run("report", folder("new", KEPT, a=BACKWARDS), "--check", "-j", 1)
    assert outcome.status == 0 and "1 pair could not be checked" in outcome.err


def test_folders_and_stored_reports_give_the_same_changes(run, folder, tmp_path):
    old = folder("old", same=KEPT, moved=KEPT, broken=SWAPPED, gone=KEPT)
    new = folder("new", same="S1: [7 i j 0]; S2: [7 i j 5 k]", moved=SWAPPED, broken=BACKWARDS)
    outcome = run("report", new, "--baseline", old, "--check")
    assert outcome.status == 1
    assert outcome.out.startswith("## 3 of 4 schedules changed\n")
    assert "| mm | moved | legal | S1 and S2: loop order" in outcome.out.replace(
        "S1: ", "S1 and S2: "
    )
    assert "From the old schedule:\n\n    Interchange([S1, S2], 1, 3)\n" in outcome.out
    assert "| mm | broken | legal → illegal |" in outcome.out
    assert "| mm | gone | legal | gone |" in outcome.out

    stored = [tmp_path / "old.json", tmp_path / "new.json"]
    for path, report in zip((old, new), stored, strict=True):
        run("report", path, "-o", report)
    assert run("report", stored[1], "--baseline", stored[0]).out == outcome.out
    assert run("report", stored[0], "--baseline", stored[0]).out.startswith("## None of 4")
    changes = json.loads(run("report", stored[1], "--baseline", stored[0], "--format", "json").out)
    assert changes["changes"][-1]["steps"] == ["Interchange([S1, S2], 1, 3)"]


def stored_report(path, **pair):
    pair = {"kernel": "k", "target": "t", "legality": "legal", "script": [], **pair}
    path.write_text(json.dumps({"version": 1, "missing": 0, "pairs": [pair]}))
    return path


def test_a_report_without_schedules_is_compared_by_its_scripts(run, tmp_path):
    old = stored_report(tmp_path / "old.json", script=["Fuse([0])", "Reverse([S], 1)"])
    new = stored_report(tmp_path / "new.json", script=["Fuse([0])"], schedule="S: [i]")
    assert "      Fuse([0])\n    - Reverse([S], 1)\n" in run("report", new, "--baseline", old).out


def test_a_kernel_that_changed_itself_is_said_to(run, tmp_path):
    old = stored_report(tmp_path / "old.json", schedule="S(i): [i] : 0 <= i < 4")
    new = stored_report(tmp_path / "new.json", schedule="S(i): [i] : 0 <= i < 5")
    assert "another kernel" in run("report", new, "--baseline", old).out


def test_names_stay_text_in_the_markdown(run, tmp_path):
    name = "<b>@all</b> | [a](b)"
    old = stored_report(tmp_path / "old.json")
    new = stored_report(tmp_path / "new.json", kernel=name, script=["```\n<img>"])
    html = MarkdownIt().enable("table").render(run("report", new, "--baseline", old).out)
    assert not any(tag in html for tag in ("<b>", "<a ", "<img"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("S: [i]", "old.json:1:1: this is neither a folder nor"),
        ("[]", "no list of 'pairs'"),
        ('{"version": 2, "pairs": []}', "of version 2"),
        ('{"version": 1, "missing": 3, "pairs": []}', "interrupted"),
        ('{"version": 1, "pairs": [{"kernel": 1}]}', "pair 1 of this report is damaged"),
    ],
)
def test_a_bad_baseline(run, tmp_path, content, cause):
    (old := tmp_path / "old.json").write_text(content)
    outcome = run("report", stored_report(tmp_path / "new.json"), "--baseline", old)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


@pytest.mark.parametrize("pair", [{"legality": "unknown"}, {"legality": "Legal"}, None])
def test_check_fails_where_a_verdict_is_lost(run, tmp_path, pair):
    old, new = (
        stored_report(tmp_path / "old.json"),
        stored_report(tmp_path / "new.json", **pair or {}),
    )
    if pair is None:
        new.write_text('{"version": 1, "pairs": []}')
    outcome = run("report", new, "--baseline", old, "--check")
    assert outcome.status == 2 and "the check failed" in outcome.err


def test_links_that_are_not_followed_get_a_note(run, folder):
    new = folder("new", a=KEPT)
    (new / "linked").symlink_to(folder("elsewhere", b=BACKWARDS))
    (new / "mm" / "dangling.txt").symlink_to("nowhere")
    notes = run("report", new, "--check", "-j", 1).err
    assert "linked" in notes and "dangling.txt" in notes


def test_a_fault_that_was_there_before_is_no_change(run, folder):
    old, new = (folder(name, a=SOURCE.replace("+=", "-=")) for name in ("old", "new"))
    told = run("report", new, "--baseline", old, "-j", 1).out
    assert told.startswith("## None of 1") and "### As before\n\n- mm, a: wrong" in told
