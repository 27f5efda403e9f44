"""Polly, within clang. One run gives the SCoPs as its scheduler gets them, another the result."""

import glob
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from recover.formats import jscop
from recover.formats.isl import syntax
from recover.formats.isl.entries import points
from recover.formats.isl.trees import read_tree
from recover.native.compilers.llvm_ir import DebugInfo, spelled_by_polly
from recover.native.compilers.naming import Findings, Reason, SourceNames, in_source_names
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.scop.kernel import Computation
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop
from recover.support.errors import InputError, RecoverError, Span, Text, ToolError
from recover.system import tools
from recover.system.files import read_text

_NAMES = (
    "-g",
    "-fno-discard-value-names",
    "-w",
)
_BEFORE = ("optimizer=none", "export", "dump-before", "print-scops", "print-instructions")
_SECTION = re.compile(
    r"^Printing analysis 'Polly - (\w+)[^\n]*? for region: '(.*)' in function '(.*)':$",
    re.MULTILINE,
)
_REMARKS = ("-foptimization-record-file=remarks.yaml", "-foptimization-record-passes=polly")
_NO_REASON = re.compile(r"The following errors|Invalid Scop candidate")
_ATTEMPTS = 8
_ERRATIC = "Polly finds a SCoP here in some runs only"
_UNPROFITABLE = "it sees no profit, unless given -mllvm -polly-process-unprofitable"


_Region = tuple[str, str]
"""A function, and a region of it."""


def findings(command: Sequence[str], source: Path) -> Findings:
    """`source` is preprocessed, and in a folder that Polly may fill.

    Polly finds some SCoPs in one run and not in the next, so runs are repeated until two agree.
    """
    runs = (_compiled(command, source, ["print-opt-isl"]) for _ in range(_ATTEMPTS))
    results = next(filter(None, (_sections(output, "Optimize") for output in runs)), {})
    found: dict[_Region, tuple[int, Scop] | Reason] = {}
    for attempt in range(_ATTEMPTS):
        (folder := source.parent / str(attempt)).mkdir()
        own = Path(shutil.copy(source, folder))
        models = _sections(_compiled([*command, *_REMARKS], own, _BEFORE), "Create")
        found |= _scops_in(folder, models, results)
        if found.keys() >= results.keys():
            break
    reasons = [Reason(function, _ERRATIC) for function, _ in sorted(results.keys() - found.keys())]
    reasons += (each for each in found.values() if isinstance(each, Reason))
    reasons += _reasons(read_text(folder / "remarks.yaml").content)
    scops = [each for each in found.values() if not isinstance(each, Reason)]
    return Findings([scop for _, scop in sorted(scops, key=lambda each: each[0])], reasons)


def _scops_in(
    folder: Path, models: Mapping[_Region, str], results: Mapping[_Region, str]
) -> dict[_Region, tuple[int, Scop] | Reason]:
    """Each with its first line, or else why it is left out."""
    found: dict[_Region, tuple[int, Scop] | Reason] = {}
    for path in sorted(folder.glob("*.jscop")):
        function = path.name.partition("___%")[0]
        key = function, path.name
        try:
            [scop] = jscop.read(replace(read_text(path), name="Polly"), ReadOptions())
            if (key := (function, scop.region)) not in results:
                found[key] = Reason(function, _ERRATIC)
                continue
            scop = _with_result(replace(scop, name=function), models.get(key, ""), results[key])
        except InputError as error:
            found[key] = Reason(function, f"recover cannot read Polly's SCoP: {error.cause}")
            continue
        module = next(folder.glob(f"*-{glob.escape(function)}-before.ll"), None)
        info = DebugInfo(read_text(module).content if module else "")
        names = _names(scop, models.get(key, ""), info)
        found[key] = min(names.lines.values(), default=0), in_source_names(scop, names)
    return found


def _compiled(command: Sequence[str], source: Path, options: Sequence[str]) -> str:
    own = ("-polly", *(f"-polly-{option}" for option in ("use-llvm-names", *options)))
    words = [word for option in own for word in ("-mllvm", option)]
    try:
        whole = [*command, *_NAMES, *words, "-S", "-emit-llvm", source.name, "-o", "out.s"]
        return tools.run(whole, "clang", folder=source.parent).out
    except ToolError as error:
        if "Unknown command line argument '-polly" in error.cause:
            raise ToolError(f"{command[0]} has no Polly, or one before LLVM 22") from None
        raise


def _sections(output: str, kind: str) -> dict[_Region, str]:
    """What an analysis printed, by function and region."""
    parts = _SECTION.split(output)
    found = zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True)
    return {(function, region): text for own, region, function, text in found if own == kind}


def _reasons(remarks: str) -> Iterator[Reason]:
    """Printed remarks would have the wrong lines, since the source is preprocessed."""
    for remark in yaml.load_all(remarks, yaml.BaseLoader):
        text = "".join(str(*[*word.values()][:1]) for word in remark.get("Args", ())).strip(" .")
        if (remark["Pass"] == "polly-detect" and not _NO_REASON.match(text)) or "dismissed" in text:
            where = remark.get("DebugLoc")
            place = f"{where['File']}:{where['Line']}" if where else remark["Function"]
            yield Reason(place, _UNPROFITABLE if remark["Name"] == "Unprofitable" else text)


def _with_result(scop: Scop, model: str, result: str) -> Scop:
    [original] = scop.stages
    stages, notes = (original, original), [f"Polly left a SCoP in {scop.name} as it was"]
    if (start := result.find("domain:")) >= 0:
        tree = read_tree(Text("Polly", result), start)[0]
        stages = original, tree.stages[0]._replace(title="Polly's schedule")
        notes = [note for note in tree.notes if "the tree's" not in note]
    statements = _statements(model)
    return replace(
        scop,
        stages=stages,
        holds_source=True,
        computations=tuple(
            _reducing(c, statements.get(c.statement, "")) for c in scop.computations
        ),
        context=scop.context & _assumed(model),
        notes=(*scop.notes, *notes),
    )


def _statements(model: str) -> dict[str, str]:
    parts = re.split(r"(?m)^\s*(Stmt\w+)\n(?=\s*Domain :=)", model)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _assumed(model: str) -> Domain:
    """Polly tests this at run time, and falls back on the old loops."""
    if found := re.search(r"Assumed Context:\n(.*)", model):
        with suppress(RecoverError):
            return points(syntax.whole(Span(Text("", found[1]), 0))[1], 0)
    return EVERYWHERE


def _reducing(computation: Computation, model: str) -> Computation:
    """Polly reorders the reductions that the language or the flags let it."""
    writes = re.findall(r"WriteAccess :=\s*\[Reduction Type: (\S+?)\]", model)
    is_reduction = len(writes) == 1 and writes[0] != "NONE"
    return replace(computation, reduction=writes[0]) if is_reduction else computation


def _names(scop: Scop, model: str, info: DebugInfo) -> SourceNames:
    names = SourceNames()
    for name, text in _statements(model).items():
        block = info.block_of(name)
        instructions = text.partition("Instructions {")[2].partition("}\n")[0].splitlines()
        if line := info.line(instructions, block):
            names.lines[name] = line
        names.counters[name] = info.counters(block)
    variables = {spelled_by_polly(value): name for value, name in info.variables.items()}
    for array in scop.arrays:
        value = re.sub(r"^MemRef_?|__phi$", "", array.name)
        unnamed = f"{'array' if array.extents else 'scalar'}{value}"
        names.variables[array.name] = variables.get(value) or (
            unnamed if value.isdigit() else value
        )
    parameters = scop.stages[0].flat.parameters
    names.variables |= {name: variables[name] for name in parameters if name in variables}
    return names
