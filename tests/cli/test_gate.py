"""`diff --exit-code`, `report --check` and `report --baseline`."""

import json
import os
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from recover.report.suite import cases_of_folders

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


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def verdicts(outcome):
    pairs = json.loads(outcome.out)["pairs"]
    return {f"{p['kernel']}/{p['target']}": p.get("legality", "failed") for p in pairs}


@pytest.mark.usefixtures("cc")
@pytest.mark.parametrize("native", [(), ("--native",)])
def test_without_accesses_only_the_same_order_passes(run, folder, native):
    upwards = "S(i): [i] : 1 <= i < n"
    new = folder("new", upwards, same="S(i): [i + 1]", backwards="S(i): [-i]")
    outcome = run("report", new, "--check", *native, "-j", 1)
    assert outcome.status == 2
    assert "1 pair without a verdict: mm/backwards; '--allow unchecked'" in outcome.err


def test_a_file_in_no_pair_fails_the_check(run, folder):
    new = write(folder("new", a=KEPT), {"lone/lone.c": SOURCE, "data/x.dat": "1 2"})
    outcome = run("report", new, "--check", "-j", 1, "--ignore", "*.dat", "-o", new / "all.json")
    assert outcome.status == 2 and f"1 file in no pair: {new}/lone/lone.c;" in outcome.err
    against = "report", new / "all.json", "--baseline", new / "all.json", "--check"
    outcome = run(*against)
    assert outcome.status == 2 and "In no pair, and so not checked" in outcome.out
    assert run(*against, "--allow", "unpaired").status == run(*against, "--only", "mm").status == 0
    assert run(*against, "--allow", "gone").status == 2


def test_what_lies_around_kernels_is_no_fault_but_a_kernel_is_never_passed_over(tmp_path):
    around = "README.md", "LICENSE", "CMakeLists.txt", "k.h", "k.hpp", "run.sh", ".hidden", "r.html"
    files = dict.fromkeys((*around, "plot.py"), "text") | {
        "old.json": '{\n  "version": 1,\n  "exact": false',
        "old.txt": "suite: 1,200 pairs, 1 step, 2 proved shortest.",
        "notice.c": "",
        "tiled.py": "from pydsl.frontend import compile",
    }
    write(tmp_path, {"k/k.c": "", "k/t.c": "", **{f"x/{name}": files[name] for name in files}})
    os.mkfifo(tmp_path / "k/pipe")
    _, unpaired = cases_of_folders([tmp_path])
    assert {path.name for path in unpaired} == {"notice.c", "tiled.py", "pipe"}


def test_before_goes_with_after(tmp_path):
    names = (
        "a/before.c a/after.c a/after-2.mlir a/main.c  b/x.before.c b/x.after.c b/y.after.c"
        " c/before.c c/before.mlir c/after.c c/after.mlir  d/before.c  e/before.h e/after.h"
    )
    cases, unpaired = cases_of_folders([write(tmp_path, dict.fromkeys(names.split(), ""))])
    assert [(case.kernel, case.source.name, case.target.name) for case in cases] == [
        ("a", "before.c", "after-2.mlir"),
        ("a", "before.c", "after.c"),
        ("x", "x.before.c", "x.after.c"),
        ("before.c", "before.c", "after.c"),
        ("before.mlir", "before.mlir", "after.mlir"),
        ("e", "before.h", "after.h"),
    ]
    assert [path.name for path in unpaired] == ["main.c", "y.after.c", "before.c"]


def function(body):
    return f"void f(int n, unsigned a[n]) {{ {body} }}"


SUMS = function("for (int i = 1; i < n; i++) a[i] += a[i - 1];")
TRIPLED = function("for (int i = 0; i < n; i++) a[i] *= 3;")
OPAQUE = function('for (int i = 0; i < n; i++) { __asm__ volatile(""); a[i] *= %d; }')


@pytest.mark.usefixtures("cc")
def test_each_pair_gets_the_verdict_of_verify(run, tmp_path):
    files = {
        "sums/before.c": SUMS,
        "sums/after.c": function("for (int i = n - 1; i > 0; i--) a[i] += a[i - 1];"),
        "plain/before.c": "int f(int x) { return x + 1; }",
        "plain/after.c": "int f(int y) { return y + 1; }",
        "asm/before.c": TRIPLED,
        "asm/after.c": OPAQUE % 3,
    }
    outcome = run("report", write(tmp_path, files), "--check", "-j", 1, "--format", "json")
    assert outcome.status == 1
    assert verdicts(outcome) == {
        "asm/after": "failed",
        "plain/after": "legal",
        "sums/after": "illegal",
    }


@pytest.mark.usefixtures("cc")
def test_native_tests_what_has_no_proof(run, tmp_path):
    files = {"before.c": TRIPLED, "after.c": OPAQUE % 3, "after2.c": OPAQUE % 4}
    folder, stored = write(tmp_path / "k", files), tmp_path / "stored.json"
    native = "--native", "--size", "n=123457,rows=2", "--extent", "out=rows", "--libs=-lm"
    assert run("report", folder, "--check", *native, "-j", 1, "-o", stored).status == 1
    right, wrong = json.loads(stored.read_text())["pairs"]
    assert (right["legality"], right["proved"], right["native"]["agrees"]) == (
        "tested",
        False,
        True,
    )
    assert (wrong["legality"], wrong["legal"], wrong["native"]["agrees"]) == ("wrong", False, False)
    assert "123457" in right["native"]["message"].replace(",", "")
    against = "report", stored, "--baseline", stored, "--check", "--only", "after"
    assert "0 pairs proved, 1 only tested" in run(*against).err
    assert run(*against, "--require-proof").status == 2


def test_a_target_that_has_gone_fails_the_check(run, tmp_path):
    old, new = (
        stored_report(tmp_path / "old.json", target="u"),
        stored_report(tmp_path / "new.json"),
    )
    outcome = run("report", new, "--baseline", old, "--check")
    assert outcome.status == 2 and "1 target gone since the baseline: k/u" in outcome.err
    assert run("report", new, "--baseline", old, "--check", "--allow", "gone").status == 0
    old = stored_report(tmp_path / "old.json", kernel="k #2")
    assert run("report", new, "--baseline", old, "--check").status == 0


@pytest.mark.parametrize(("before", "status"), [("unknown", 0), ("legal", 2)])
def test_no_option_allows_a_verdict_to_be_lost(run, tmp_path, before, status):
    old = stored_report(tmp_path / "old.json", legality=before)
    new = stored_report(tmp_path / "new.json", legality="unknown")
    assert run("report", new, "--baseline", old, "--check", "--allow", "unchecked").status == status


@pytest.mark.parametrize("words", [("--allow", "gone"), ("--require-proof",), ("--extent", "a=n")])
def test_an_option_that_would_do_nothing_is_refused(run, folder, words):
    outcome = run("report", folder("new", a=KEPT), *words)
    assert outcome.status == 2 and "goes with" in outcome.err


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


def test_links_that_are_not_followed_fail_the_check(run, folder):
    new = folder("new", a=KEPT)
    (new / "linked").symlink_to(folder("elsewhere", b=BACKWARDS))
    (new / "mm" / "dangling.txt").symlink_to("nowhere")
    outcome = run("report", new, "--check", "-j", 1)
    assert outcome.status == 2 and "linked" in outcome.err and "dangling.txt" in outcome.err


def test_a_fault_that_was_there_before_is_no_change(run, folder):
    old, new = (folder(name, a=SOURCE.replace("+=", "-=")) for name in ("old", "new"))
    told = run("report", new, "--baseline", old, "-j", 1).out
    assert told.startswith("## None of 1") and "### As before\n\n- mm, a: wrong" in told
