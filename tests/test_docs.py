"""The examples in the README and the docs are run, and must print what they show."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import recover
from recover.report.nest import nest_text

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.S | re.M)


def commands():
    for page in PAGES:
        for block in blocks(page, "console"):
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
                yield pytest.param(command, shown, id=f"{page.stem}: {command[:60]}")


def make(target):
    """With the tests' own environment in place of the one that make would set up."""
    bin_folder = str(Path(sys.executable).parent)
    words = ["make", "--no-print-directory", "--old-file=.venv/installed", f"BIN={bin_folder}"]
    done = subprocess.run([*words, target], cwd=ROOT, check=True, capture_output=True, text=True)
    return done.stdout.replace(bin_folder, ".venv/bin")


@pytest.mark.parametrize(("command", "shown"), list(commands()))
def test_command(command, shown, run):
    printed = ""
    for stage in command.split(" | "):
        program, *words = shlex.split(stage)
        if program == "recover":
            outcome = run(*words, stdin=printed)
            printed = outcome.err + outcome.out
        else:
            printed = {"cat": lambda name: (ROOT / name).read_text(), "make": make}[program](*words)
    lines = (r"(?:.*\n)*" if x.strip() == "…" else re.escape(x) + r"\n" for x in shown.splitlines())
    assert re.fullmatch("".join(lines), printed), printed


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.stem)
def test_python(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = "\n".join(blocks(page, "pycon"))
    test = doctest.DocTestParser().get_doctest(examples, {"recover": recover}, page.name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_library_page_lists_the_public_names():
    page = (ROOT / "docs/library.md").read_text("utf-8")
    for name in recover.__all__:
        assert re.search(rf"`{name}\b", page), name
        assert getattr(recover, name).__name__ == name


def test_the_primitives_page_shows_what_each_step_does():
    shown = set()
    for block in blocks(ROOT / "docs/primitives.md", "step"):
        source, script, _, *lines = block.splitlines()
        steps = recover.Script.parse(script)
        *_, before, after = steps.trace(recover.read(source))
        for side, schedule in ((slice(0, 42), before), (slice(42, None), after)):
            column = "\n".join(line[side].rstrip() for line in lines).rstrip()
            assert column == nest_text(schedule)
        shown.add(steps[-1].kind)
    assert shown == {name for name in recover.__all__ if _is_primitive(getattr(recover, name))}


def _is_primitive(value):
    return isinstance(value, type) and recover.Step in value.__mro__[1:]
