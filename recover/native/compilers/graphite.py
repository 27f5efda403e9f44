"""Graphite, within GCC. Its dump has both schedules, and that of the pass before has the lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recover.formats import graphite
from recover.native.compilers.naming import Findings, Reason, SourceNames, in_source_names
from recover.poly.scop.reading import Scop
from recover.support.errors import Text
from recover.system import tools
from recover.system.files import read_text

_FLAGS = (
    "-floop-nest-optimize",
    "-fdump-tree-graphite-details",
    "-fdump-tree-all-lineno",
    "-g0",
    "-w",
)
_MODELLED = "[sese-to-poly] original schedule:"
_PLACE = re.compile(r"\[([^\[\]]+:(\d+)):\d+(?: discrim \d+)?\] ")


def findings(command: Sequence[str], source: Path) -> Findings:
    """`source` is preprocessed, and in a folder that GCC may fill."""
    whole = [*command, *_FLAGS, "-fno-lto", "-S", source.name, "-o", "out.s"]
    tools.run(whole, "gcc", folder=source.parent)
    dumps = sorted(
        path for path in source.parent.glob("*.[0-9][0-9][0-9]t.*") if path.stat().st_size
    )
    own = next((path for path in dumps if path.suffix == ".graphite"), None)
    if own is None:
        return Findings([], [])
    dump = replace(read_text(own), name="Graphite")
    earlier = [path for path in dumps[: dumps.index(own)] if path.suffix != ".graphite0"]
    bodies = _functions(read_text(earlier[-1]).content)
    scops = [
        in_source_names(replace(scop, notes=()), _names(scop, dump, bodies.get(scop.name, "")))
        for scop in graphite.scops_in(dump)
    ]
    reasons = [
        reason
        for function, log in _functions(dump.content).items()
        for reason in _reasons(function, log, bodies.get(function, ""))
    ]
    return Findings(scops, reasons)


def _functions(dump: str) -> dict[str, str]:
    parts = re.split(r"(?m)^;; Function (\S+)", dump)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _blocks(body: str) -> dict[str, str]:
    parts = re.split(r"<bb (\d+)>(?: \[[^\n]*\])? ?:\n", body)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _reasons(function: str, log: str, body: str) -> Iterator[Reason]:
    places = {
        _PLACE.sub("", line).strip(): place[1]
        for line in body.splitlines()
        if (place := _PLACE.search(line))
    }
    failures = re.findall(r"\[scop-detection-fail\] ([^\n]*)\n(?:#[^\n]*\n)*([^\n]*)", log)
    for text, statement in failures:
        cause = re.sub(r"(?: in stmt)?[:.]? *$|: \(entry_edge.*", "", text)
        yield Reason(places.get(statement.strip(), function), cause)
    for place, text in re.findall(r"(?m)^(.+:\d+):\d+: missed: (loop nest not optimized.*)", log):
        yield Reason(place, text)
    if not failures and "number of SCoPs: 0" in log:
        yield Reason(function, "there is no nest of two counted loops that use an array")


def _names(scop: Scop, dump: Text, body: str) -> SourceNames:
    statements = scop.stages[0].flat.statements
    assert statements[0].span
    end = dump.content.rfind(_MODELLED, 0, statements[0].span.start)
    start = dump.content.rfind(";; Function ", 0, end)
    log = dump.content[start:end]
    blocks, headers = _blocks(body), dict(re.findall(r"loop_(\d+) \(header = (\d+)", log))
    names = SourceNames(variables=_arrays(log))
    for s in statements:
        if line := _line(blocks.get(s.name.removeprefix("S_"), "")):
            names.lines[s.name] = line
        loops = (headers.get(iterator.removeprefix("i"), "") for iterator in s.iterators or ())
        names.counters[s.name] = [_counter(blocks.get(header, ""), body) for header in loops]
    for parameter in scop.stages[0].flat.parameters:
        if found := re.search(rf"\b([A-Za-z]\w*){parameter.removeprefix('P')}\b", body):
            names.variables[parameter] = found[1]
    return names


def _line(block: str) -> int | None:
    """That of the first store, or else of the first statement that has one."""
    placed = [line.strip() for line in block.splitlines() if _PLACE.search(line)]
    placed.sort(key=lambda line: bool(re.match(r"#|if |goto |[\w.]*_\d+ = ", _PLACE.sub("", line))))
    return int(found[2]) if placed and (found := _PLACE.search(placed[0])) else None


def _counter(header: str, body: str) -> str | None:
    for value, name in re.findall(r"# (([A-Za-z]\w*)_\d+) = PHI", header):
        if name != "ivtmp" and re.search(rf"= {value} [+-] -?\d+;", body):
            return str(name)
    return None


def _arrays(log: str) -> dict[str, str]:
    """Each alias set by the variables that its references start from."""
    bases = dict(
        re.findall(r"Creating dr for (.*)\n.*\n\s*base_address: \W*([A-Za-z]\w*?)(?:_\d+)?\b", log)
    )
    members: dict[str, dict[str, None]] = {}
    reference = (
        r"Converting dr: \w+ \((\w+) *\nin gimple stmt: (?:#.*\n)*(.*) = (.*);\n.* -> \[(\d+),"
    )
    for kind, left, right, number in re.findall(reference, log.rpartition(_MODELLED)[2]):
        base = bases.get(right if kind == "read" else left, "")
        members.setdefault(f"array{number}", {})[base] = None
    return {array: "_or_".join(own) for array, own in members.items() if all(own)}
