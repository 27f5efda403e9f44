"""Finding and running the stock tools of LLVM and MLIR."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from recover.support.errors import ToolError
from recover.system import tools

SETTING = "RECOVER_LLVM_BIN"
_VERSIONS = ("-22", "", "-23", "-24", "-21", "-20")
"""Debian's suffixes. The output is written for MLIR 22, so that comes first."""

_TO_LOOPS = (
    "--convert-linalg-to-loops", "--scf-forall-to-parallel", "--convert-vector-to-scf",
    "--expand-strided-metadata", "--lower-affine",
)  # fmt: skip
_TO_THREADS = ("--convert-scf-to-openmp", "--canonicalize")
_TO_LLVM = (
    "--convert-scf-to-cf", "--arith-expand", "--convert-math-to-libm", "--convert-vector-to-llvm",
    "--convert-to-llvm", "--reconcile-unrealized-casts",
)  # fmt: skip


def find_tool(name: str) -> str:
    """The path of a tool such as `mlir-opt`, `opt` or `clang`.

    If `$RECOVER_LLVM_BIN` names a folder, it is there. Otherwise it is on PATH, or in the folder
    that `llvm-config` reports.
    """
    if folder := os.environ.get(SETTING):
        if found := shutil.which(name, path=folder):
            return str(Path(found).absolute())
        raise tools.MissingToolError(f"{name} is not in {folder}, which {SETTING} names")
    if found := next(filter(None, _candidates(name)), None):
        return str(Path(found).absolute())
    raise tools.MissingToolError(
        f"{name} was not found on PATH or through llvm-config;"
        f" install LLVM and MLIR 22, or set {SETTING} to their bin folder"
    )


def _candidates(name: str) -> Iterator[str | None]:
    for suffix in _VERSIONS:
        yield shutil.which(name + suffix)
        if config := shutil.which(f"llvm-config{suffix}"):
            try:
                folder = tools.run([config, "--bindir"], "llvm-config").out.strip()
            except ToolError:
                continue
            yield shutil.which(name, path=folder)


def mlir_opt(module: str, *flags: str) -> str:
    """What `mlir-opt` makes of a module. If it objects, `ToolError` quotes it."""
    return tools.run([find_tool("mlir-opt"), *flags], "mlir-opt", stdin=module).out


def lowered(module: str, threads: bool = False) -> str:
    """A module in the LLVM dialect. With `threads`, OpenMP runs its parallel loops."""
    return mlir_opt(module, *_TO_LOOPS, *(_TO_THREADS if threads else ()), *_TO_LLVM)


def llvm_ir(module: str, threads: bool = False) -> str:
    command = [find_tool("mlir-translate"), "--mlir-to-llvmir"]
    return tools.run(command, "mlir-translate", stdin=lowered(module, threads)).out
