"""A library's entries, each a file of TOML. docs/optimize.md has the format."""

import json
import os
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recover.analysis.dependences import Dependences
from recover.analysis.graphs import components
from recover.equivalence.kernels import kernel_of
from recover.formats import plain
from recover.poly.schedule import Schedule
from recover.poly.scop.options import ReadOptions
from recover.search.recovery import recover_script
from recover.support.errors import InputError, Location, RecoverError, Text
from recover.system.files import read_text, write_file
from recover.transform.script import Script
from recover.tuning.library.features import Features, features_of
from recover.tuning.store import digest, file_stem

FORMAT = "recover-library"
VERSION = 1
SHIPPED = Path(__file__).with_name("shipped")


@dataclass(frozen=True)
class Entry:
    """The `gain` is that of the whole kernel, if it was timed."""

    kernel: str
    loops: Schedule
    script: Script
    statements: tuple[Features, ...]
    gain: float | None = None

    def __str__(self) -> str:
        lines = [f"format = {_string(FORMAT)}", f"version = {VERSION}"]
        lines.append(f"kernel = {_string(self.kernel)}")
        lines += [f"gain = {self.gain:.2f}"] if self.gain else []
        lines += (f"loops = {_lines(self.loops)}", f"script = {_lines(self.script)}")
        for statement, features in zip(self.loops, self.statements, strict=True):
            lines += ("", f"[statements.{_string(features.name)}]")
            lines.append(f"text = {_string(features.text)}")
            for name, role in zip(statement.iterators, features.roles, strict=True):
                lines.append(f"roles.{_string(name)} = {_string(sorted(role))}")
        return "\n".join(lines) + "\n"


def _string(value: str | list[str]) -> str:
    """TOML reads JSON's strings, and lists of them."""
    return json.dumps(value, ensure_ascii=False)


def _lines(value: Schedule | Script) -> str:
    return "\n".join(["[", *(f"  {_string(line)}," for line in str(value).splitlines()), "]"])


def entries_for(dependences: Dependences, target: Schedule, gain: float | None) -> Iterator[Entry]:
    """One for each nest that changes. Nests that are fused count as one."""
    source = dependences.kernel.schedule
    for names in _nests(source, target):
        loops, end = (part_of(schedule, names) for schedule in (source, target))
        if steps := recover_script(loops, end, exact=True, effort=1).steps:
            features = tuple(features_of(dependences, source[name]) for name in loops.names)
            yield Entry(dependences.kernel.name, loops, Script(steps), features, gain)


def _nests(*schedules: Schedule) -> Iterator[set[str]]:
    names = [*dict.fromkeys(s.whole for s in schedules[0])]
    edges = []
    for schedule in schedules:
        firsts: dict[int, int] = {}
        for s in schedule:
            first = firsts.setdefault(s.beta[0], own := names.index(s.whole))
            edges += [(first, own), (own, first)]
    return ({names[k] for k in group} for group in components(len(names), edges))


def part_of(schedule: Schedule, names: set[str]) -> Schedule:
    return renumbered(schedule.with_statements(s for s in schedule if s.whole in names))


def renumbered(schedule: Schedule) -> Schedule:
    """The same tree, with no gap among the places of a loop's children."""

    def place(path: Sequence[int]) -> int:
        siblings = {s.beta[len(path) - 1] for s in schedule.beneath(tuple(path[:-1]))}
        return sorted(siblings).index(path[-1])

    return schedule.with_statements(
        s.placed(s.alpha, [place(s.beta[: k + 1]) for k in range(s.depth + 1)]) for s in schedule
    )


def save(entry: Entry, folder: str | os.PathLike[str]) -> Path:
    """A newer script for the same nest of the same kernel takes the place of the older."""
    path = Path(folder, f"{file_stem(entry.kernel)}-{digest(str(entry.loops))[:8]}.toml")
    write_file(path, str(entry).encode(errors="replace"))
    return path


def load(folder: str | os.PathLike[str]) -> list[Entry]:
    if not Path(folder).is_dir():
        raise InputError("there is no such folder of scripts", Location(os.fspath(folder)))
    return [_read(read_text(path)) for path in sorted(Path(folder).glob("[!.]*.toml"))]


def _read(text: Text) -> Entry:
    try:
        return _entry(tomllib.loads(text.content.removeprefix("\ufeff")))
    except tomllib.TOMLDecodeError as error:
        cause = f"this is not TOML: {error}"
    except RecoverError as error:
        cause = error.cause
    raise InputError(cause, Location(text.name))


def _entry(table: dict[str, Any]) -> Entry:
    if table.get("format") != FORMAT:
        raise InputError(f'this is no entry of a library: it lacks format = "{FORMAT}"')
    if table.get("version") != VERSION:
        raise InputError(f"it is in version {table.get('version')} of the format, not {VERSION}")
    loops_text, script_text = ("\n".join(_words(table, key)) for key in ("loops", "script"))
    loops = kernel_of(plain.read(Text("loops", loops_text), ReadOptions())[0]).schedule
    (script := Script.parse(script_text).selected()).apply(loops)
    features = []
    for s in loops:
        own = _field(_field(table, "statements", dict), s.name, dict)
        roles = tuple(frozenset(_words(_field(own, "roles", dict), name)) for name in s.iterators)
        features.append(Features(s.name, _field(own, "text", str), roles))
    gain = _field(table, "gain", int | float) if "gain" in table else None
    return Entry(_field(table, "kernel", str), loops, script, tuple(features), gain)


def _field(table: dict[str, Any], key: str, kind: Any) -> Any:
    if not isinstance(table.get(key), kind):
        raise InputError(f"'{key}' is missing, or of the wrong type")
    return table[key]


def _words(table: dict[str, Any], key: str) -> list[str]:
    if not all(isinstance(word, str) for word in _field(table, key, list)):
        raise InputError(f"'{key}' must be a list of strings")
    return list(table[key])
