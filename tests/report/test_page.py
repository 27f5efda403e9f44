from dataclasses import replace
from pathlib import Path

import pytest

from recover.api.changes import load_change
from recover.api.diff import diff_pair
from recover.report.comparison import Entry, Report, Settings, entries_of
from recover.report.page import html
from recover.report.suite import Case
from recover.report.walkthrough import walkthrough
from recover.support.errors import Text

ROOT = Path(__file__).parent.parent.parent
STENCIL = """
void f(int n, double A[n][n]) {
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      A[i][j] = A[i - 1][j + 1];
#pragma endscop
}
"""
TARGETS = {"swapped": "S1: [j i]", "tiled": "S1: [i/32, (i+j)/32, i, i+j]", "kept": "S1: [i j]"}
HOSTILE = "</script><img src=x onerror=alert(1)>\"'&/#%"


def entry(kernel, label, source, target):
    case = Case(kernel, label, Text("source", source), Text("target", target))
    return entries_of(case, Settings(with_walkthrough=True))[0]


@pytest.fixture(scope="module")
def entries():
    return {label: entry("stencil", label, STENCIL, target) for label, target in TARGETS.items()}


@pytest.fixture(scope="module")
def page(entries, tmp_path_factory):
    others = [entry(HOSTILE, HOSTILE, "S: [i]", "S: [-i]"), Entry("bad", "t", 0, f"no {HOSTILE}")]
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(html(Report.of(HOSTILE, [*entries.values(), *others])), encoding="utf-8")
    return path


def test_the_picture_has_the_true_order_tiles_and_dependences(entries):
    [picture] = entries["tiled"].walkthrough["pictures"]
    points = [tuple(point[1:]) for point in picture["space"]["points"]]
    assert points == [(i, j) for i in range(1, 8) for j in range(7)]
    arrows = {(points[a], points[b]) for a, b in picture["space"]["arrows"]}
    assert arrows == {((i, j), (i + 1, j - 1)) for i in range(1, 7) for j in range(1, 7)}
    last = picture["frames"][-1]
    assert last["places"] == [[i, i + j] for i, j in points]
    dates = [(i // 4, (i + j) // 4, i, i + j) for i, j in points]
    assert last["turns"] == [sorted(dates).index(date) for date in dates]
    tiles = set(zip(last["tiles"], (date[:2] for date in dates), strict=True))
    assert len(tiles) == len(set(last["tiles"])) == len({date[:2] for date in dates})


@pytest.mark.parametrize(
    ("target", "marked"),
    [
        ("A: [0 j i]\nB: [1 i]", ["for j", "for i"]),
        ("A: [i 0 j]\nB: [i 1]", ["for i"]),
        ("A: [0 i/8 i j]\nB: [1 i]", ["for c0"]),
        ("A: [1 i j]\nB: [0 i]", ["B(i)", "A(i, j)"]),
    ],
)
def test_the_lines_that_a_step_changed_are_marked(target, marked):
    _, after = entry("k", "t", "A: [0 i j]\nB: [1 i]", target).walkthrough["states"]
    assert [text for _, text, _, _, changed in after["nest"] if changed] == marked


def test_a_violation_far_from_the_origin_gets_a_window():
    source = STENCIL.replace("A[i - 1][j + 1]", "A[i - 1][j + 1] + A[0][0]").replace(
        "i = 1", "i = 0"
    )
    target = "S1(i, j): [0 i j] : i < 50\nS1(i, j): [1 j i] : i >= 50"
    domain = " and 0 <= i < n and 0 <= j < n - 1"
    target = "".join(f"{line}{domain}\n" for line in target.splitlines())
    pictures = entry("k", "t", source, target).walkthrough["pictures"]
    assert any(
        picture["frames"][-1]["turns"][a] > picture["frames"][-1]["turns"][b]
        for picture in pictures
        for a, b in picture["space"]["arrows"]
    )


def test_stepping_through_a_script(browser, page):
    browser.open(page, "#stencil/tiled/0")
    assert browser.texts("#rows div") == ["S1: [0 i 0 j 0]"]
    browser.press("ArrowRight")
    assert browser.texts("#rows mark") == ["i+j"]
    assert "# i+j" in browser.texts("#nest .changed")[0].replace("\xa0", " ")
    assert not browser.texts("#picture .tile")
    browser.click("#steps li:last-child button")
    assert "floor(i/32)" in browser.texts("#rows mark")
    assert browser.texts("#picture .tile")
    assert browser.evaluate("location.hash") == "#stencil/tiled/2"
    browser.click("#back")
    assert browser.texts("#moment") == ["Loops after step 1 of 2"]
    for control in ("#play", "#show-source", "#show-arrows", "#show-order", "#agreement button"):
        browser.click(control)
    assert (browser.errors, browser.requests) == ([], [])


def test_violated_dependences_are_red(browser, page):
    browser.open(page)
    browser.click("#chart a[data-pair='0']")
    assert len(browser.texts("#picture .arrow.violated")) == 36
    stroke = browser.evaluate("getComputedStyle(document.querySelector('.violated')).stroke")
    assert stroke == "rgb(196, 36, 31)"
    assert "A[1][1]" in browser.texts("#violation")[0]
    browser.press("ArrowLeft")
    assert browser.texts("#picture .arrow.violated, #violation") == []


def test_the_summary_sorts_and_filters(browser, page):
    browser.open(page)
    browser.click("#summary th:nth-child(3)")
    assert browser.texts("#summary td:nth-child(3)") == ["2", "1", "1", "0", "–"]
    browser.click("#summary th:nth-child(3)")
    assert browser.texts("#summary td:nth-child(3)")[-1] == "2"
    browser.click("#filter")
    browser.send("Input.insertText", text="illegal")
    assert browser.texts("#summary td:nth-child(2)") == ["swapped"]


def written(tmp_path, *entries):
    (path := tmp_path / "report.html").write_text(html(Report.of("t", entries)), encoding="utf-8")
    return path


def gemm(target):
    return entry("gemm", "t", (ROOT / "polybench_targets/gemm/gemm.c").read_text(), target)


def step_marks(browser):
    steps = "[...document.querySelectorAll('#steps code')]"
    marks = f"{steps}.map(n => [...n.childNodes].map(c => c.textContent))"
    return {step.partition("(")[0]: rest for step, *rest in browser.evaluate(marks)}


def test_the_step_that_makes_the_target_illegal_is_shown_as_the_cause(browser, tmp_path):
    browser.open(written(tmp_path, gemm("S1(i, j): [0, i, j, 0]\nS2(i, k, j): [1, -k, i, j]")))
    marks = step_marks(browser)
    assert [step for step, own in marks.items() if own == ["breaks a dependence"]] == ["Reverse"]
    assert browser.texts("#steps .badge.bad") == ["breaks a dependence"]
    # The notice is of S2 against itself, and so is every red arrow.
    assert browser.texts("#violation")[0].count("S2(") == 2
    ends = browser.evaluate("""[...document.querySelectorAll(".violated")]
        .flatMap(arrow => [arrow.dataset.source, arrow.dataset.sink])
        .map(k => document.querySelector(`[data-instance="${k}"]`).textContent)""")
    assert ends and all(end.startswith("S2(") for end in ends)


def test_a_violation_that_a_later_step_mends_has_a_quiet_mark(browser, tmp_path):
    two = "for (int i = 0; i < n; i++) a[i] = 1; for (int i = 0; i < n; i++) b[i] = a[n - 1 - i];"
    source = f"void f(int n, double *a, double *b) {{ {two} }}"
    pair = load_change(source, None, "Fuse([0]); Reverse([S2], 1); Shift([S2], 1, -1, [1])")
    result = replace(diff_pair(pair), script=pair.script)
    shown = walkthrough(result)
    assert [state["role"] for state in shown["states"]] == ["", "mended", "mended", ""]
    row = Entry("k", "t", 0, steps=(*pair.script,), legality=result.legality, walkthrough=shown)
    browser.open(written(tmp_path, row), "#k/t/1")
    assert browser.texts("#steps .badge") == ["mended later"] * 2
    assert not browser.texts("#explorer .bad") and "later step" in browser.texts("#violation")[0]


def test_a_pair_opens_at_the_top_of_its_card(browser, page):
    browser.open(page, height=400)
    browser.click("#summary tr[data-pair='1'] a")
    assert 0 <= browser.top("#explorer") < 30


def test_on_a_phone_the_picture_is_near_the_step_buttons(browser, page):
    browser.open(page, "#stencil/tiled", width=360, height=640)
    assert 0 < browser.top("#picture") - browser.top("#forward") < 250


@pytest.mark.parametrize("address", ["#stencil/fused", "#nothing", "#%/%"])
def test_an_address_that_names_no_pair_is_said_to(browser, page, address):
    browser.open(page, address)
    assert f"no pair {address[1:]}." in browser.texts("#unknown-address")[0]
    browser.click("#summary tr[data-pair='1'] a")
    assert not browser.texts("#unknown-address")
    browser.open(page)
    assert not browser.texts("#unknown-address")


def test_after_back_the_controls_show_what_is_applied(browser, page):
    browser.open(page, "#stencil/tiled")
    browser.evaluate("addEventListener('unload', () => {})")  # So that the page is loaded anew.
    browser.click("#show-arrows")
    browser.click("#filter")
    browser.send("Input.insertText", text="swapped")
    browser.leave()
    browser.go_back()
    is_filtered = len(browser.texts("#summary tbody tr")) == 1
    assert bool(browser.evaluate("byId('filter').value")) == is_filtered
    assert browser.evaluate("byId('show-arrows').checked") == bool(browser.texts("#picture .arrow"))


@pytest.mark.parametrize(("text", "targets"), [("legal", ["tiled", "kept"]), ("zebra", [])])
def test_the_filter_takes_a_verdict_whole_and_says_if_nothing_is_left(browser, page, text, targets):
    browser.open(page)
    browser.click("#filter")
    browser.send("Input.insertText", text=text)
    assert browser.texts("#summary td:nth-child(2)") == targets
    assert browser.texts("#no-rows") == ["No pair matches “zebra”."] * (not targets)


def test_few_tabs_reach_the_summary_however_many_pairs_there_are(browser, entries, tmp_path):
    many = [replace(own, kernel=f"k{k}") for k in range(40) for own in entries.values()]
    browser.open(written(tmp_path, *many))
    reached = []
    for _ in range(24):
        browser.press("Tab")
        reached.append(browser.evaluate("document.activeElement.id"))
    assert "filter" in reached


def test_the_arrow_keys_step_only_within_the_scripts_card(browser, page):
    browser.open(page, "#stencil/tiled/1")
    browser.evaluate("document.querySelector('#chart a').focus()")
    browser.press("ArrowRight")
    assert browser.evaluate("document.activeElement.dataset.pair") == "1"
    browser.evaluate("document.activeElement.blur()")
    browser.press("ArrowRight")
    assert browser.texts("#moment") == ["Loops after step 1 of 2"]


def test_without_the_clipboard_the_script_is_selected(browser, page):
    browser.open(page, "#stencil/tiled")
    browser.evaluate("void (navigator.clipboard.writeText = () => Promise.reject())")
    browser.click("#copy")
    assert browser.evaluate("getSelection().toString()").split("\n")[:2] == [
        "Skew([S1], 3, 1, 1)",
        "Tile([0], [32, 32])",
    ]


@pytest.mark.parametrize(
    ("change", "line"),
    [(("int i = 1; i < n; i++", "int i = n - 1; i > 0; i--"), 7), (("j + 1]", "j]"), 7)],
    ids=["illegal", "wrong"],
)
def test_two_programs_stand_side_by_side_with_the_witness_marked(browser, tmp_path, change, line):
    target = f"/* <b> */\n{STENCIL.replace(*change)}"
    browser.open(written(tmp_path, entry("k", "t", STENCIL, target)))
    marked = "[...document.querySelectorAll('.at-fault')].map(n => Number(n.dataset.line))"
    assert browser.evaluate(marked) == [6, line]
    assert browser.top("#programs > :first-child") == browser.top("#programs > :last-child")
    assert "/* <b> */" in browser.texts(".program")[1]
    assert browser.errors == []


def test_names_stay_text(browser, page):
    browser.open(page, "#%/%")
    browser.click("#summary tr[data-pair='3'] td:nth-child(3)")
    assert browser.texts("h1") == browser.texts("#targets a") == [HOSTILE]
    browser.click("#summary tr[data-pair='4'] a")
    assert browser.texts("#error") == [f"no {HOSTILE}"]
    assert browser.evaluate("document.images.length") == 0
    assert (browser.errors, browser.requests) == ([], [])


@pytest.mark.parametrize(("scheme", "width"), [("light", 360), ("dark", 1280)])
def test_the_page_fits_and_follows_the_colour_scheme(browser, page, scheme, width):
    browser.open(page, "#stencil/tiled", scheme=scheme, width=width)
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    red = browser.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == (scheme == "dark")


def test_the_browser_would_notice_an_error_or_a_request(browser, tmp_path):
    (tmp_path / "bad.html").write_text("<img src='missing.png'><script>oops()</script>")
    browser.open(tmp_path / "bad.html")
    assert browser.errors
    assert browser.requests == [(tmp_path / "missing.png").as_uri()]
