"""What a release offered still works, and what it stored still opens.

Each folder here is the output of one release, and is never edited.
"""

import json
from importlib import import_module
from pathlib import Path

import pytest

import recover
from tests.release import surface

STORED = Path(__file__).parent / "0.1.0"
PINNED = json.loads((STORED / "surface.json").read_text())
BLUR = STORED / "blur.c"
STEPS = ["Shift([S2], 3, 0, [0, 1])", "Fuse([0])"]


@pytest.mark.parametrize("name", PINNED["callables"])
def test_calls_keep_their_arguments(name):
    pinned, now = PINNED["callables"][name], surface.callables()[name]
    positional = [argument for argument in pinned if argument[1] != "KEYWORD_ONLY"]
    assert [argument[:2] for argument in now[: len(positional)]] == [a[:2] for a in positional]
    defaults = {argument: default for argument, _, default in now}
    for argument, _, default in pinned:
        assert default in ("required", defaults.pop(argument)), argument
    assert "required" not in defaults.values()


@pytest.mark.usefixtures("run", "cc")
def test_results_keep_their_attributes():
    now = surface.attributes()
    lost = {name: set(names) - set(now[name]) for name, names in PINNED["attributes"].items()}
    assert not {name: names for name, names in lost.items() if names}


def test_commands_keep_their_flags():
    now = surface.flags()
    for command, flags in PINNED["flags"].items():
        for flag, choices in flags.items():
            assert set(choices) <= set(now[command][flag]), (command, flag)


@pytest.mark.parametrize(
    "path",
    ["correct.correct", "verify.verify", "inspect.inspect", "legal_steps.legal_steps",
     "scheduler.schedule"],
)  # fmt: skip
def test_the_imports_that_the_manual_taught(path):
    module, name = path.split(".")
    assert getattr(import_module(f"recover.api.{module}"), name) is getattr(recover, name)


@pytest.mark.parametrize("name", ["tiled.txt", "pieces.txt"])
def test_a_plain_schedule(name):
    assert recover.apply(STORED / name, "\n").text == (STORED / name).read_text()


def test_a_script():
    text = (STORED / "tiled.script").read_text()
    assert f"{recover.Script.parse(text)}\n" == text
    assert recover.diff(recover.apply(BLUR, text).schedule, STORED / "tiled.txt").same_order


@pytest.mark.parametrize("name", ["tiles.knobs", "knobs.mlir", "stock-knobs.mlir"])
def test_a_script_with_knobs(name, run):
    words = "--script", STORED / name, "--dry-run", "--format", "knobs"
    assert run("tune", BLUR, *words).out == (STORED / "tiles.knobs").read_text()
    selected = recover.apply(BLUR, ";".join([*STEPS, "Tile([0], [16, 16])"]))
    assert recover.apply(BLUR, STORED / name).text == selected.text


@pytest.mark.usefixtures("mlir_tools")
@pytest.mark.parametrize(("name", "sizes"), [("tiled.mlir", [8, 16]), ("knobs.mlir", [16, 16])])
def test_a_module(name, sizes):
    wanted = recover.apply(BLUR, ";".join([*STEPS, f"Tile([0], {sizes})"]))
    assert recover.apply(STORED / name, to="text").text == wanted.text


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("diff.json", ["diff", BLUR, STORED / "tiled.txt"]),
        ("verify.json", ["verify", BLUR, "--script", "Reverse([S1], 1)"]),
    ],
)
def test_json_only_gains_keys(name, words, run):
    def holds(now, then):
        if isinstance(then, dict):
            return all(holds(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            return len(now) == len(then) and all(map(holds, now, then))
        return now == then

    now = json.loads(run(*words, "--format", "json").out)
    assert holds(now, json.loads((STORED / name).read_text()))


@pytest.mark.usefixtures("cc")
def test_a_trial_store_is_resumed(tmp_path):
    def tuned(store, budget):
        timing, search = recover.TimingOptions(sizes=64), recover.SearchOptions(budget=budget)
        script = STORED / "tiles.knobs"
        return recover.tune(
            BLUR, script=script, search=search, store=store, repeats=5, timing=timing
        )

    # Times belong to one compiler and one processor, so these two are made this machine's.
    here = tuned(None, 1).conditions
    header, *trials = map(json.loads, (STORED / "tiles.trials").read_text().splitlines())
    header["experiment"].update(compiler=here.compiler, processor=here.processor)
    (store := tmp_path / "trials").write_text(
        "".join(f"{json.dumps(x)}\n" for x in [header, *trials])
    )
    result = tuned(store, 3)
    assert result.resumed == 3
    assert [trial.as_json() for trial in result.trials] == trials
