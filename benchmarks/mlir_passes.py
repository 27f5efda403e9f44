"""Give what mlir-opt's affine passes make of PolyBench to `recover.verify`, and run both files.

    python -m benchmarks.mlir_passes [--jobs N] [--save FOLDER] [PATTERN ...]

Each kernel is tried with sizes that are arguments, and with fixed ones, since some passes act only
on those. A case is named like `gemm.fixed.tile`. The files have none of recover's own attributes.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Collection
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.native_sweep import TARGETS
from recover import ReadOptions, RecoverError, ToolError, verify
from recover.api.inputs import load_kernel
from recover.api.native import run_files
from recover.codegen.mlir.loop_writer import affine_module
from recover.support.errors import Text
from recover.system.llvm import mlir_opt
from recover.system.workers import run_all

PASSES = {
    "tile": "affine-loop-tile{tile-size=8}",
    "fuse": "affine-loop-fusion",
    "unroll": "affine-loop-unroll{unroll-factor=4}",
    "unroll-jam": "affine-loop-unroll-jam{unroll-jam-factor=4}",
    "parallelize": "affine-parallelize",
    "normalize": "affine-loop-normalize",
    "scalrep": "affine-scalrep",
}
FIRST_FIXED_SIZE = 19
SECONDS = 600
WANTED_SHARE = 0.9
DECIDED = ("legal", "legal unless a size is negative", "wrong")
CHANGED = (*DECIDED, "refused", "contradiction")
KINDS = ("unchanged", "pass fails", *CHANGED)
_HELPING = re.compile(r' attributes \{recover\..*"\}| \{statement = [^}]*\}')


class Finding(NamedTuple):
    """`files` has the source and the target, if there is something to say."""

    kind: str
    remark: str = ""
    files: tuple[str, ...] = ()


def without_attributes(module: str) -> str:
    return _HELPING.sub("", module)


@cache
def source_of(name: str, is_fixed: bool) -> str:
    """The kernel as mlir-opt prints it, with its temporaries on the stack."""
    code = (TARGETS / name / f"{name}.c").read_text()
    sizes = re.findall(r"\bint (\w+), ", code.partition("#pragma scop")[0]) if is_fixed else []
    for value, size in enumerate(sizes, FIRST_FIXED_SIZE):
        code = re.sub(rf"(?<![\w.]){size}\b", str(value), code.replace(f"int {size}, ", "", 1))
    kernel = load_kernel(code)
    module = without_attributes(affine_module(kernel, kernel.schedule))
    return mlir_opt(_with_locals(module, kernel.dead))


def _with_locals(module: str, names: Collection[str]) -> str:
    start, head, rest = module.split("\n", 2)
    function, _, listed = head.removesuffix(") {").partition("(")
    types = dict(argument[1:].split(": ") for argument in listed.split(", "))
    kept = ", ".join(f"%{n}: {type_}" for n, type_ in types.items() if n not in names)
    made = (f"%{n} = memref.alloca() : {type_}" for n, type_ in types.items() if n in names)
    return "\n".join([start, f"{function}({kept}) {{", *made, rest])


def examine(case: str) -> Finding:
    name, sizes, pass_ = case.split(".")
    source = source_of(name, sizes == "fixed")
    try:
        target = mlir_opt(source, f"--pass-pipeline=builtin.module(func.func({PASSES[pass_]}))")
    except ToolError as error:
        return Finding("pass fails", _one_line(error), (source,))
    if target == source:
        return Finding("unchanged")
    return Finding(*_judged(source, target), (source, target))


def _judged(source: str, target: str) -> tuple[str, str]:
    texts = Text("source", source), Text("target", target)
    run = partial(run_files, *texts, ReadOptions(), kernel=load_kernel(source))
    difference = run().difference
    try:
        verdict = verify(source, target)
    except RecoverError as error:
        return "refused", f"{_one_line(error)}; {difference or 'the runs agree'}"
    if verdict.legal and difference:
        return "contradiction", f"legal, but {difference}"
    if verdict.legal:
        is_narrowed = any("negative count" in each.message for each in verdict.assumptions)
        return "legal" + " unless a size is negative" * is_narrowed, ""
    witnesses = [verdict.mismatch] if verdict.mismatch else verdict.violations
    difference = difference or run(also_at=[dict(w.parameters) for w in witnesses[:4]]).difference
    if not difference:
        return "contradiction", f"{verdict.reason}, but the runs agree"
    return "wrong", f"{verdict.reason}; {difference}"


def _one_line(error: RecoverError) -> str:
    return " ".join(error.cause.split())[:240]


def _print_table(counts: Counter[tuple[str, str]]) -> None:
    print(f"\n| Pass | {' | '.join(kind.capitalize() for kind in KINDS)} |")
    print("|---|" + "--:|" * len(KINDS))
    for row in (*PASSES, "all"):
        print(f"| {row} | {' | '.join(str(counts[row, kind]) for kind in KINDS)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--jobs", type=int, help="default: one for each processor")
    parser.add_argument("--save", type=Path, help="a folder for the files of each case listed")
    arguments = parser.parse_args()
    kernels = sorted(path.stem for path in TARGETS.glob("*/*.c"))
    cases = [f"{k}.{s}.{p}" for k in kernels for s in ("any", "fixed") for p in PASSES]
    cases = [case for case in cases if any(fnmatch(case, p) for p in arguments.patterns)]
    if not cases:
        parser.error("no case matches")
    counts: Counter[tuple[str, str]] = Counter()
    # A worker cannot import `__main__`.
    from benchmarks.mlir_passes import examine

    for outcome in run_all(examine, cases, jobs=arguments.jobs, timeout=SECONDS):
        case = cases[outcome.index]
        found = outcome.result or Finding("refused", f"not run: {outcome.error}")
        counts.update([(case.rpartition(".")[2], found.kind), ("all", found.kind)])
        if found.remark:
            print(f"{case}: {found.kind}: {found.remark}", flush=True)
        if found.remark and arguments.save:
            arguments.save.mkdir(parents=True, exist_ok=True)
            for role, text in zip(("source", "target"), found.files, strict=False):
                (arguments.save / f"{case}.{role}.mlir").write_text(text)
    _print_table(counts)
    decided, changed = (sum(counts["all", kind] for kind in kinds) for kinds in (DECIDED, CHANGED))
    print(f"\n{decided} of {changed} changed outputs get a verdict that the run bears out")
    return int(counts["all", "contradiction"] > 0 or decided < WANTED_SHARE * changed)


if __name__ == "__main__":
    sys.exit(main())
