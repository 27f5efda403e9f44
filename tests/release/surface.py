"""The public interface as data. `python -m tests.release.surface` prints it, to pin a release."""

import argparse
import dataclasses
import inspect
import json
import re
from functools import cache
from importlib import import_module
from pathlib import Path

import recover
from recover.cli.main import COMMANDS

SOURCE, SCRIPT = "schedules/matmul.c", "Tile([0], [4, 4])"


def arguments(function):
    """Each parameter's name, its kind, and its default if that is a plain value."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, int | float | str | tuple | None) else "optional"

    parameters = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, default(p.default)] for p in parameters if p.name[0] != "_"]


def members(cls):
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    own = [name for base in cls.__mro__ if "recover" in base.__module__ for name in vars(base)]
    return sorted({name for name in (*fields, *own) if not name.startswith("_")})


@cache
def callables():
    found = {}
    for name in recover.__all__:
        if callable(value := getattr(recover, name)):
            found[name] = arguments(value)
        for member in members(value) if inspect.isclass(value) else ():
            if inspect.isfunction(method := getattr(value, member, None)):
                found[f"{name}.{member}"] = arguments(method)
    return found


def attributes():
    """Those of each public class, and of what each function returns."""
    timing = recover.TimingOptions(sizes=20)
    search = recover.SearchOptions(budget=1)
    tuning = recover.tune(
        SOURCE, script=SCRIPT, tile_sizes=[4], search=search, repeats=5, timing=timing
    )
    profile = recover.profile(SOURCE, script=SCRIPT, repeats=5, timing=timing)
    verdict = recover.verify(SOURCE, script="Reverse([S2], 5)", native=True)
    inspection = recover.inspect(SOURCE)
    results = {
        "apply()": recover.apply(SOURCE, SCRIPT),
        "correct()": recover.correct(SOURCE, script=SCRIPT),
        "diff_many()[0]": next(recover.diff_many([("S: [i]", "S: [-i]")], jobs=1)),
        "export_script()": recover.export_script(SOURCE, script=SCRIPT),
        "inspect()": inspection,
        "inspect().accesses[0]": inspection.accesses[0],
        "inspect().bands[0]": inspection.bands[0],
        "inspect().dependences[0]": inspection.dependences[0],
        "inspect().footprints[0]": inspection.footprints[0],
        "legal_steps()": recover.legal_steps(SOURCE, SOURCE),
        "profile()": profile,
        "profile().stages[1]": profile.stages[1],
        "profile().stages[1].change": profile.stages[1].change,
        "read()['S1']": recover.read(SOURCE)["S1"],
        "tune()": tuning,
        "tune().selected": tuning.selected,
        "tune().trials[0]": tuning.trials[0],
        "tune().tuned": tuning.tuned,
        "verify()": verdict,
        "verify().native": verdict.native,
        "verify().violations[0]": verdict.violations[0],
    }
    classes = {n: c for n in recover.__all__ if inspect.isclass(c := getattr(recover, n))}
    classes |= {name: type(result) for name, result in results.items()}
    return {name: members(cls) for name, cls in classes.items()}


def flags():
    """For each command, each flag with its choices, and each operand by its place."""
    found = {}
    for command in COMMANDS:
        import_module(f"recover.cli.{command}").configure(parser := argparse.ArgumentParser())
        operands = [action for action in parser._actions if not action.option_strings]
        found[command] = {f"{k}:{action.metavar}": [] for k, action in enumerate(operands, 1)} | {
            flag: sorted(action.choices or ())
            for action in parser._actions
            for flag in action.option_strings
        }
    return found


def documented():
    """The part of the surface that the manual shows, and so promises.

    A constructor is shown only where the manual calls it, which it never does for a result.
    """
    pages = "".join(page.read_text() for page in [Path("README.md"), *Path("docs").glob("*.md")])
    code = " ".join(re.findall(r"```py.*?```|`[^`\n]+`", pages, re.DOTALL))
    words = set(re.findall(r"\w+", code))
    called = set(re.findall(r"[`.](\w+)\(", code))

    def is_shown(name):
        value = getattr(recover, name, None)
        if inspect.isclass(value) and not issubclass(value, recover.Step):
            return name in called
        return name in words or name.rpartition(".")[2] in called

    return {
        "names": [name for name in recover.__all__ if name in words],
        "callables": {name: found for name, found in callables().items() if is_shown(name)},
        "attributes": {owner: sorted(words & set(names)) for owner, names in attributes().items()},
        "flags": flags(),
    }


if __name__ == "__main__":
    one_line = r"\[(?:[^\[\]{}]|\[[^\[\]]*\])*\](?=,?\n)"
    text = json.dumps(documented(), indent=1)
    print(re.sub(one_line, lambda found: json.dumps(json.loads(found[0])), text))
