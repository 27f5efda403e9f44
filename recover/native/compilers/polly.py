"""Polly, within clang. One run gives the SCoPs as its scheduler gets them, another the result."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from recover.formats import jscop
from recover.formats.isl import syntax
from recover.formats.isl.entries import points
from recover.formats.isl.trees import read_tree
from recover.model.domain import EVERYWHERE, Domain
from recover.model.errors import InputError, RecoverError, Span, Text, ToolError
from recover.model.kernel import Computation
from recover.model.scop import ReadOptions, Scop, Stage
from recover.native.compilers.llvm_ir import DebugInfo, spelled_by_polly
from recover.native.compilers.naming import Findings, Reason, SourceNames, in_source_names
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
_UNPROFITABLE = "it sees no profit, unless given -mllvm -polly-process-unprofitable"


def findings(command: Sequence[str], source: Path) -> Findings:
    """`source` is preprocessed, and in a folder that Polly may fill."""
    models = _sections(_compiled([*command, *_REMARKS], source, _BEFORE), "Create")
    results = _sections(_compiled(command, source, ["print-opt-isl"]), "Optimize")
    scops, reasons = [], list(_reasons(read_text(source.with_name("remarks.yaml")).content))
    for path in sorted(source.parent.glob("*.jscop")):
        function = path.name.partition("___%")[0]
        try:
            [scop] = jscop.read(replace(read_text(path), name="Polly"), ReadOptions())
            key = function, scop.region
            scop = _with_result(
                replace(scop, name=function), models.get(key, ""), results.get(key, "")
            )
        except InputError as error:
            reasons.append(Reason(function, f"recover cannot read Polly's SCoP: {error.cause}"))
            continue
        module = next(source.parent.glob(f"*-{glob.escape(function)}-before.ll"), None)
        info = DebugInfo(read_text(module).content if module else "")
        names = _names(scop, models.get(key, ""), info)
        scops.append((min(names.lines.values(), default=0), in_source_names(scop, names)))
    return Findings([scop for _, scop in sorted(scops, key=lambda found: found[0])], reasons)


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


def _sections(output: str, kind: str) -> dict[tuple[str, str], str]:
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
        stages = original, Stage("Polly's schedule", tree.stages[0].flat)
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
