"""What a release offered still works, and what it stored still opens.

Each folder here is the output of one release, and is never edited.
"""

import json
import shutil
from pathlib import Path

import pytest

import recover
from tests.release import surface

HERE = Path(__file__).parent
PINNED = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(HERE.glob("*/surface.json"))
}
STORED = HERE / "0.1.0"
BLUR = STORED / "blur.c"
STEPS = ["Shift([S2], 3, 0, [0, 1])", "Fuse([0])"]
SECOND = HERE / "0.2.0"


def holds(now, then):
    """Whether JSON has only gained keys."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_names_are_still_exported():
    names = {name for pinned in PINNED.values() for name in pinned.get("names", ())}
    assert names and names <= set(recover.__all__)


@pytest.mark.parametrize(
    ("release", "name"), [(r, name) for r, pinned in PINNED.items() for name in pinned["callables"]]
)
def test_calls_keep_their_arguments(release, name):
    pinned, now = PINNED[release]["callables"][name], surface.callables()[name]
    positional = [argument for argument in pinned if argument[1] != "KEYWORD_ONLY"]
    assert [argument[:2] for argument in now[: len(positional)]] == [a[:2] for a in positional]
    defaults = {argument: default for argument, _, default in now}
    for argument, _, default in pinned:
        assert default in ("required", defaults.pop(argument)), argument
    assert "required" not in defaults.values()


@pytest.mark.usefixtures("run", "cc")
def test_results_keep_their_attributes():
    now = surface.attributes()
    lost = {
        f"{owner}.{name}"
        for pinned in PINNED.values()
        for owner, names in pinned["attributes"].items()
        for name in names
        if name not in now[owner]
    }
    assert not lost


@pytest.mark.parametrize("release", PINNED)
def test_commands_keep_their_flags(release):
    now = surface.flags()
    for command, flags in PINNED[release]["flags"].items():
        for flag, choices in flags.items():
            assert set(choices) <= set(now[command][flag]), (command, flag)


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


@pytest.mark.usefixtures("cc")
def test_a_library_entry_is_retrieved_and_applied(tmp_path):
    (source := tmp_path / "totals.c").write_text("""
void totals(int rows, int items, double cost[items], double spent[rows][items]) {
  for (int item = 0; item < items; item++)
    for (int row = 0; row < rows; row++)
      cost[item] += 2 * spent[row][item];
}
""")
    planning = recover.PlanningOptions(
        budget=1, libraries=[SECOND / "library"], shipped_library=False
    )
    timing = recover.TimingOptions(sizes=64, threads=1)
    [region] = recover.optimize(source, planning=planning, timing=timing).regions
    [trial] = [trial for trial in region.trials if trial.planner == "library"]
    assert "[0 row 0 item@vectorize 0]" in str(recover.apply(source, trial.script).schedule)


@pytest.mark.usefixtures("cc")
def test_a_report_only_gains_keys(run):
    then = json.loads((SECOND / "report.json").read_text())
    for pair in then["pairs"]:
        del pair["seconds"], pair["notes"]
    assert holds(json.loads(run("report", SECOND / "kernels", "--format", "json").out), then)


@pytest.mark.usefixtures("cc")
def test_a_report_serves_as_a_baseline(run, tmp_path):
    def changes(folder):
        outcome = run("report", folder, "--baseline", SECOND / "report.json", "--format", "json")
        return json.loads(outcome.out)["changes"]

    kernels = shutil.copytree(SECOND / "kernels", tmp_path / "kernels")
    assert changes(kernels) == []
    (kernels / "columns/upwards.txt").write_text("S1(j, i): [j, i]")
    [change] = changes(kernels)
    assert (change["target"], change["old"], change["new"]) == ("upwards", "illegal", "legal")
    assert change["steps"] == ["Reverse([S1], 3)"]
