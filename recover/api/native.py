"""Testing one program against another, by compiling and running the two files themselves."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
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
    sizes: Sequence[Mapping[str, int] | int] = (),
    libraries: Sequence[str] = (),
    is_proved: bool = True,
) -> NativeCheck:
    """Compile both files as they are written, and call their functions on the same data.

    `kernel` is the source's model, if it could be read. `also_at` has more values for the sizes,
    such as a witness's. `extents` has a formula of the sizes for each pointer that needs one.
    After `seconds`, no further size is tried. `sizes` are the user's own, and are run at any cost.

    Unless the target `is_proved`, the run has to stand in for a proof. It then crosses thresholds,
    uses sanitizers and harsh data, and has a `doubt` if some of the target never ran.
    """
    from recover.native.files.check import Request, compare_functions

    deadline = time.monotonic() + seconds
    request = Request(kernel, also_at, sizes, extents, libraries, deadline, is_proved)
    checks = []
    for setting in _settings(target, options, is_proved):
        try:
            functions = _functions(source, target, setting, kernel)
        except RecursionError:
            raise LimitError("a declaration nests too deep to be read") from None
        checks.append(check := compare_functions(*functions, setting, request))
        if checks[1:]:
            note = f"this is with {' '.join(setting.cflags)}; --cflags picks one setting"
            check = replace(check, notes=(*check.notes, note))
        if check.doubt or not check.agrees:
            return check
    return checks[0]


def _settings(target: Text, options: ReadOptions, is_proved: bool) -> list[ReadOptions]:
    """The user's flags, or else this machine's, with and without what the target tests for."""
    from recover.native import toolchain
    from recover.system import tools

    compiler, tested = tuple(tools.c_compiler()), set[str]()
    if options.cflags:
        return [replace(options, cflags=tuple(toolchain.usable(compiler, options.cflags)))]
    if not is_proved and not re.search(r"#\s*error\b", target.content):
        tests = re.findall(r"#\s*(?:el)?if(?:n?def)?\b(.*)", target.content)
        tested = {*re.findall(r"\w+", " ".join(tests))}
    wanted = [toolchain.NATIVE, *[toolchain.OPENMP] * ("_OPENMP" in tested)]
    flags = tuple(toolchain.usable(compiler, wanted))
    tested &= toolchain.macros(compiler, flags) - toolchain.macros(compiler, ())
    without = (*flags, *(f"-U{name}" for name in sorted(tested)))
    return [replace(options, cflags=own) for own in dict.fromkeys([flags, without])]


def function_of(source: Text, kernel: Kernel, options: ReadOptions) -> Function:
    """The one that holds a kernel."""
    return _functions(source, source, _settings(source, options, True)[0], kernel)[0]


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
    if name not in ("c", "isl"):
        return None
    from recover.native.files import cpp

    return "c" if cpp.is_cpp(text) or notations.defines_function(text) else None
