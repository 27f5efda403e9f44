"""Files as people have them give what the clean file gives."""

import re
from pathlib import Path

import pytest

from recover.api import notations
from recover.api.changes import load_change
from recover.api.inputs import load_kernel, load_script, read
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Text
from recover.transform.script import Script

SAMPLES = Path(__file__).parents[2] / "schedules"
FILES = {
    "matmul.source.txt": "text",
    "matmul.source.isl": "isl",
    "matmul.target.tree": "isl-tree",
    "matmul.polly.tree": "isl-tree",
    "matmul.target.scop": "openscop",
    "matmul.target.jscop": "jscop",
    "matmul.pluto.log": "pluto",
    "scale.graphite": "graphite",
    "matmul.c": "c",
}
CHANGES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: f"\ufeff{text}",
    "tabs": lambda text: text.replace("  ", "\t"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "indented": lambda text: "    " + text.replace("\n", "\n    "),
    "no final newline": str.rstrip,
    "title": lambda text: f"Schedule for matmul (tiled, n = 100):\n\n{text}",
    "prompt": lambda text: f"ann@box:~/work$ cat k[0]\n{text}$ ",
    "PowerShell": lambda text: f"PS C:\\work> type k\n{text}",
    "fenced": lambda text: f"```text\n{text}```\n",
    "colours": lambda text: re.sub(r"\w+", lambda word: f"\x1b[1;32m{word[0]}\x1b[0m", text),
    "non-breaking spaces": lambda text: text.replace(" ", "\xa0"),
    "typeset signs": lambda text: text.replace("-", "−").replace("*", "×"),
    "comments": lambda text: f'// not "statements": or domain: "{{" for (;;)\n{text}',
}


def loaded(given, name):
    return load_script(given) if name.endswith("script") else load_kernel(given).schedule


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", [*FILES, "matmul.script"])
def test_changed_text(name, change):
    clean = (SAMPLES / name).read_text()
    assert loaded(CHANGES[change](clean), name) == loaded(clean, name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(tmp_path, encoding):
    (path := tmp_path / "k").write_bytes("# Schéma\r\nS0: [2×i j]\r\n".encode(encoding))
    assert str(read(path)) == "S0(i, j): [0 2*i 0 j 0]"


@pytest.mark.parametrize(("name", "notation"), FILES.items())
def test_detection(name, notation):
    assert notations.detect(Text(name, (SAMPLES / name).read_text())).name == notation


def test_c_without_a_pragma():
    assert read(SAMPLES / "scale.c", ReadOptions(function="scale"))["S1"].iterators == ("j", "i")


@pytest.mark.parametrize(
    "text",
    [
        "φ_S0 = [⌊i/32⌋, 2·i − j, j]",
        "θ_{S0}(𝑖, 𝑗) = (⌊𝑖/32⌋, 2𝑖 − 𝑗, 𝑗)",
        "ϕS₀ = [i//32 2×i−j j]",
        "S0: [i // 32, /* skewed */ 2i - j,\n  j]  // a comment",
    ],
)
def test_a_paste_from_a_paper(text):
    assert str(read(text)) == "S0(i, j): [0 floor(i/32) 0 2*i-j 0 j 0]"


def test_typeset_conditions():
    assert read("S: [i] : 0 ≤ i ∧ i ≠ 4") == read("S: [i] : 0 <= i and i != 4")


def test_floor_division_in_a_bound_is_no_comment():
    assert read("S: [i] : 0 <= i < N // 2") == read("S: [i] : 0 <= i < floor(N/2)")


def test_steps_in_any_case_with_typeset_signs():
    pasted = Script.parse("SKEW([S0], 3, 1, −2); indexsetsplit([S0], “i ≤ 4”)")
    clean = Script.parse('Skew([S0], 3, 1, -2); IndexSetSplit([S0], "i <= 4")')
    schedule = read("S0: [i j]")
    assert pasted.apply(schedule) == clean.apply(schedule)


def test_statements_in_another_order():
    assert read("S10: [i 0]\nS2: [i 0]") == read("S2: [i 0]\nS10: [i 0]")


@pytest.mark.parametrize("first", ["S0 [0 i 0]", "S0: 0 i 0", "S0: 0 i 0]", "S0: [i²]"])
def test_a_first_line_with_a_slip_is_no_title(first):
    with pytest.raises(InputError) as caught:
        read(f"{first}\nS1: [1 i 0]")
    assert caught.value.location.line == 1


@pytest.mark.parametrize("first", ["Fuse [0]", "Fuse 0", "Fuze(0)", "Fuse"])
def test_a_first_step_with_a_slip_is_no_title(first):
    with pytest.raises(InputError) as caught:
        Script.parse(f"{first}\nFuse([0])")
    assert caught.value.location.line == 1


def test_prose_is_no_empty_script():
    with pytest.raises(InputError):
        Script.parse("no steps here")


def test_places_are_those_that_an_editor_shows():
    with pytest.raises(InputError) as caught:
        read("\ufeff$ cat k\r\nA title\r\n\x1b[1mS0\x1b[0m: [−i,\xa0i×j]\r\n")
    place = caught.value.location
    assert (place.line, place.column, place.width) == (3, 10, 3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"\x7fELF\2\1\0\0", "binary"),
        (b"S: [i]\n#\0", "k:2:2: a NUL"),
    ],
)
def test_files_without_text(tmp_path, data, cause):
    (path := tmp_path / "k").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read(path)


def test_every_sample_pair_is_the_same_pair():
    expected = load_change(SAMPLES / "matmul.source.txt", SAMPLES / "matmul.target.txt")
    for source in ["c", "source.isl", "source.tree", "source.scop"]:
        for target in ["target.isl", "target.tree", "target.scop", "pluto.log"]:
            pair = load_change(SAMPLES / f"matmul.{source}", SAMPLES / f"matmul.{target}")
            for found, wanted in ((pair.source, expected.source), (pair.target, expected.target)):
                assert [s.vector for s in found] == [s.vector for s in wanted]


@pytest.mark.parametrize("filler", [" ", "\n", " \n", "# note\n"], ids=repr)
@pytest.mark.parametrize("name", [*(name for name in FILES if name != "matmul.c"), "matmul.script"])
def test_long_runs_of_nothing(name, filler):
    """A pattern that starts over at each of these characters would not end on them."""
    clean, run = (SAMPLES / name).read_text(), filler * (100_000 // len(filler))
    assert loaded(f"{run}\n{clean}\n{run}", name) == loaded(clean, name)


def test_a_statement_named_t_is_not_plutos_log():
    assert read("S(i): [0 i]\nT(i): (1, i)").names == ("S", "T")


def test_options_of_another_type_are_refused():
    with pytest.raises(InputError, match="options must be of type ReadOptions"):
        load_change("S: [i]", "S: [i]", options=1)
