"""What a compiler's own scheduler makes of a file of C."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from recover.api.inputs import Input, load_text
from recover.equivalence.pair import Pair, match
from recover.equivalence.scops import picked
from recover.native.compilers import graphite, polly
from recover.native.compilers.naming import Findings, Reason
from recover.poly.scop.options import ReadOptions
from recover.support.compiler import Compiler
from recover.support.errors import CheckFailedError, InputError, Location, Text
from recover.system import llvm, tools

_MOST_REASONS = 8
_COUNTERS = (
    "each loop counts its iterations from 0, as the compiler does, whatever the source starts at"
)


def load_compiled(source: Input, compiler: Compiler, options: ReadOptions) -> list[Pair]:
    """A pair for each SCoP that the compiler finds. The file is compiled, but not run."""
    if not isinstance(source, str | os.PathLike | Text):
        raise InputError(f"a compiler takes C, not a {type(source).__name__}")
    text, scheduler = load_text(source), "Polly" if compiler.is_clang else "Graphite"
    scops, reasons = _findings(text, compiler, options)
    if options.function:
        functions = [scop.name.partition(",")[0] for scop in scops]
        if scops and options.function not in functions:
            cause = f"{scheduler} has SCoPs in {', '.join(dict.fromkeys(functions))}"
            raise InputError(f"{cause}, but none in {options.function}, which may be inlined")
        scops = [
            scop for scop, own in zip(scops, functions, strict=True) if own == options.function
        ]
    pairs = []
    for scop in (scops[k] for k in picked(scops, options)) if scops else ():
        try:
            pairs.append(match(scop, scop))
        except InputError as error:  # GCC's own schedule may leave out a loop.
            reasons.insert(0, Reason(scop.name, f"recover cannot read this SCoP: {error.cause}"))
    why = _listed(reasons)
    if not pairs:
        why = why or ["it gives no reason; it runs only on loops, and only when optimizing"]
        head = f"{scheduler} scheduled nothing{' that can be read' * bool(scops)}:"
        raise CheckFailedError("\n  ".join([head, *why]), Location(text.name))
    notes = (_COUNTERS, *(f"passed over {reason}" for reason in why))
    return [replace(pair, notes=pair.notes + notes) for pair in pairs]


def _findings(text: Text, compiler: Compiler, options: ReadOptions) -> Findings:
    """The file is preprocessed where the user is, so that the paths in flags mean what they did."""
    command = [_found(compiler), "-O3", *compiler.flags]
    words = [*(f"-I{d}" for d in options.include_dirs), *(f"-D{d}" for d in options.defines)]
    is_file = os.path.isfile(text.name)  # noqa: PTH113  Path raises on a name that is too long.
    given = os.path.join(".", text.name) if text.name.startswith("-") else text.name  # noqa: PTH118
    with tools.scratch_folder() as folder:
        source = folder / "source.i"
        preprocessing = [
            *command,
            *words,
            "-E",
            "-x",
            "c",
            given if is_file else "-",
            "-o",
            str(source),
        ]
        tools.run(preprocessing, compiler.name, stdin="" if is_file else text.content)
        findings = polly.findings if compiler.is_clang else graphite.findings
        return findings(command, source)


def _found(compiler: Compiler) -> str:
    if compiler.program == "clang":
        return llvm.find_tool("clang")
    if (path := shutil.which(compiler.program)) is None:
        raise tools.MissingToolError(f"the compiler {compiler.program!r} was not found")
    return str(Path(path).absolute())


def _listed(reasons: list[Reason]) -> list[str]:
    """The first reason for each place. Those for the loops around it only repeat it."""
    first: dict[str, Reason] = {}
    lines = [str(r) for r in dict.fromkeys(reasons) if first.setdefault(r.place, r) == r]
    more = len(lines) - _MOST_REASONS
    return lines if more < 2 else [*lines[:_MOST_REASONS], f"{more} more places"]
