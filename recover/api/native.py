"""Testing one program against another, by compiling and running the two files themselves."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from recover.api import notations
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.support.cleaning import cleaned, retyped, untitled_code
from recover.support.errors import InputError, LimitError, Location, Text
from recover.support.phrases import listing

if TYPE_CHECKING:
    from recover.native.comparison import NativeCheck
    from recover.native.files.c_function import CFile
    from recover.native.files.function import Function
    from recover.native.files.mlir_function import MlirFile


def can_run_files(source: Text, target: Text) -> bool:
    """Whether both are programs, in C or MLIR. Nothing is compiled to tell."""
    return all(_language(text) for text in (source, target))


def run_files(
    source: Text,
    target: Text,
    options: ReadOptions,
    *,
    kernel: Kernel | None = None,
    also_at: Sequence[Mapping[str, int]] = (),
    extents: Mapping[str, str] = MappingProxyType({}),
    seconds: float = math.inf,
) -> NativeCheck:
    """Compile both files as they are written, and call their functions on the same data.

    `kernel` is the source's model, if it could be read. `also_at` has more values for the sizes,
    such as a witness's. `extents` has a formula of the sizes for each pointer that needs one.
    After `seconds`, no further size is tried.
    """
    from recover.native.files.check import compare_functions

    deadline = time.monotonic() + seconds
    try:
        functions = _functions(source, target, options, kernel)
    except RecursionError:
        raise LimitError("a declaration nests too deep to be read") from None
    return compare_functions(*functions, options, kernel, also_at, extents, deadline)


def function_of(source: Text, kernel: Kernel, options: ReadOptions) -> Function:
    """The one that holds a kernel."""
    return _functions(source, source, options, kernel)[0]


def _functions(
    source: Text, target: Text, options: ReadOptions, kernel: Kernel | None
) -> tuple[Function, Function]:
    ours, theirs = _file(source, options), _file(target, options)
    name, _, other = (options.function or "").partition(",")
    if not name and kernel and kernel.origin:
        name = kernel.origin.function
    if name and name not in ours.names:
        raise InputError(f"there is no function {name}", Location(source.name))
    name = name or _only(ours.candidates(), source, "pick one with --function")
    if (other := other or name) not in theirs.names:
        other = _only(theirs.candidates(), target, f"name one {name}, as in the source")
    # A global counts if either function uses it, and the source's file has it.
    used = [variable.name for variable in theirs.function(other).globals]
    own = ours.function(name, used)
    return own, theirs.function(other, [variable.name for variable in own.globals])


def _only(names: Sequence[str], text: Text, advice: str) -> str:
    if not names:
        raise InputError("--native needs a function to call, and finds none", Location(text.name))
    if names[1:]:
        cause = f"--native could call any of {listing(names)}; {advice}"
        raise InputError(cause, Location(text.name))
    return names[0]


def _file(text: Text, options: ReadOptions) -> CFile | MlirFile:
    code = retyped(untitled_code(cleaned(text)), is_code=True)
    match _language(text):
        case "c":
            from recover.native.files.c_function import CFile

            return CFile(code, options)
        case "mlir":
            from recover.native.files.mlir_function import MlirFile

            return MlirFile(code)
    raise InputError("it is no program in C or MLIR, so it cannot be run", Location(text.name))


def _language(text: Text) -> str | None:
    """A transform sequence stands for another program than its payload, and a region for none."""
    text = retyped(cleaned(text))
    name = notations.detect(text).name
    if name == "mlir":
        from recover.frontends.mlir.text import sequences_in

        return None if sequences_in(text) or "func.func" not in text.content else name
    return "c" if name in ("c", "isl") and notations.defines_function(text) else None
