"""The settings of the compiler under which a file differs, and whether it compiles."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from recover.frontends.c.preprocessing.preprocessor import OPENMP, STAND_INS, compile_c, first_error
from recover.frontends.c.tokens import names_in, scan
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, LimitError, Location, Text, ToolError

MOST_SETTINGS = 64
_FLAGS = {
    "_OPENMP": ("-fopenmp", ""), "_OPENACC": ("-fopenacc", ""), "__OPTIMIZE__": ("-O2", ""),
    "__OPTIMIZE_SIZE__": ("-Os", ""), "__SSE2__": ("-msse2", "-mno-sse2"),
    "__SSE__": ("-msse", "-mno-sse"),
}  # fmt: skip
_X86_FEATURE = re.compile(r"__(S?SSE\d\w*|AVX\w*|FMA4?|F16C|BMI2?|POPCNT|LZCNT)__")
_SET_BY_COMPILER = re.compile(
    r"__(?:clang|GNUC|FAST_MATH|FINITE_MATH_ONLY|NO_INLINE|ALTIVEC|VSX|STRICT_ANSI)__"
    r"|__ARM_(?:NEON|FEATURE_)\w*|__riscv_v\w*|__INTEL_(?:LLVM_)?COMPILER|__?FP_FAST_FMAF?"
)
_LACKS_FEATURE = re.compile(r"target specific option mismatch|(?:requires|needs) target feature")
"""The file is for a processor that the flags do not name."""
_UNDECLARED = re.compile(r"warning: implicit declaration of function '(_mm\w+|_bzhi_u32)'.*")
"""GCC only warns of an intrinsic that lacks its header, and then the program does not link."""
_INCLUDE = re.compile(r'#\s*include\s*["<]([^">]+)[">]')
_Choice = tuple[str, ...]


def settings(text: Text, options: ReadOptions) -> list[ReadOptions]:
    """Each way to set the compiler's macros that the user's files test, the default one first.

    Settings that the file rules out by `#error`, or that give the same code, are left out.
    """
    every = _all_settings(text, options)
    if not every[1:]:
        return every
    found: dict[str, ReadOptions] = {}
    for setting in every:
        finished = compile_c(text.content, text, setting, ["-E", *STAND_INS])
        if not finished.status:
            found.setdefault(_own_code(finished.out), setting)
        elif not _is_ruled_out(finished.err):
            found.setdefault(finished.err, setting)  # Reading it gives the error.
    return [*found.values()] or [options]


def _all_settings(text: Text, options: ReadOptions) -> list[ReadOptions]:
    tested = [] if options.cflags else _tested_macros(text, options)
    if not tested:
        return [options]
    defaults = _predefined(text, options, ()) or set()
    choices = [((), _flipped(text, options, name, name in defaults)) for name in tested]
    if 2 ** len(choices) > MOST_SETTINGS:
        cause = f"it tests {', '.join(tested)}, which have too many settings"
        raise LimitError(f"{cause}; give the ones to check with --cflags", Location(text.name))
    return [
        replace(options, cflags=tuple(flag for each in combination for flag in each))
        for combination in sorted(product(*choices), key=lambda each: sum(map(bool, each)))
    ]


def compile_error(text: Text, options: ReadOptions, is_thorough: bool = True) -> Doubt | None:
    """The compiler's first error in a file, with OpenMP if the file has its pragmas.

    GCC checks some clauses, such as `default(none)`, only when it makes code.
    """
    words = [token[0] for token in scan(text.content)]
    if _is_bare(words):
        return None
    is_threaded = re.search(r"\bpragma\s+omp\b|\"\s*omp\s|\b_OPENMP\b", text.content)
    flags = ["-S", "-o", os.devnull] if is_threaded and is_thorough else ["-fsyntax-only"]
    flags += _for_missing_intrinsics(text, options)
    compiled = partial(compile_c, text.content, text, options, warns=True)
    finished = compiled([*flags, "-fopenmp"] if is_threaded else flags)
    if finished.status and "-S" in flags and _LACKS_FEATURE.search(finished.err):
        return compile_error(text, options, is_thorough=False)
    if finished.status and is_threaded and _predefined(text, options, ("-fopenmp",)) is None:
        finished = compiled(flags)
    messages, undeclared = _UNDECLARED.subn(r"error: no header of it declares \1", finished.err)
    if not (finished.status or undeclared):
        return None
    error = first_error(messages, text)
    return Doubt(f"it does not compile: {error.cause}", error.location)


def _for_missing_intrinsics(text: Text, options: ReadOptions) -> list[str]:
    """Flags that declare NEON's intrinsics to a compiler for another machine."""
    contents = (text.content, *(content for _, content in _own_headers(text, options)))
    if not any("arm_neon.h" in content for content in contents):
        return []
    from recover.frontends.c.vectors import neon

    used = names_in(compile_c(text.content, text, options, ["-E", *STAND_INS]).out)
    if "__recover_neon" not in used:
        return []
    return [*STAND_INS, f"-D__RECOVER_PROTOTYPES={' '.join(neon.prototypes(used))}"]


def headers(text: Text, options: ReadOptions) -> set[Path]:
    """The files that the preprocessor opens under any setting, and those that an `#if` hides."""
    found = {path for path, _ in _own_headers(text, options)}
    every = [options]
    with suppress(InputError, ToolError):  # Reading the file reports these.
        with suppress(LimitError):
            every = _all_settings(text, options)
        for setting in every:
            rule = compile_c(text.content, text, setting, ["-M", "-MG", "-MT", "_"]).out
            found.update(Path(text.name).parent / name for name in _prerequisites(rule))
    return found


def _prerequisites(rule: str) -> list[str]:
    """The names in a rule for make."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.partition(":")[2].replace("\\\n", " "))
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _is_bare(words: list[str]) -> bool:
    """Whether a region stands outside all functions."""
    depth = 0
    for word in words:
        depth += (word == "{") - (word == "}")
        if not depth and (word == "for" or re.match(r"#\s*pragma\s+scop\b", word)):
            return True
    return False


def _tested_macros(text: Text, options: ReadOptions) -> list[str]:
    """Those that the compiler's flags set, less any that the user gives by `-D`."""
    names: set[str] = set()
    for content in (text.content, *(content for _, content in _own_headers(text, options))):
        if "__" in content or "_OPEN" in content or "FP_FAST" in content:
            names.update(*(names_in(token[0]) for token in scan(content) if token[0][0] != '"'))
    names -= {define.partition("=")[0] for define in options.defines}
    patterns = (_X86_FEATURE, _SET_BY_COMPILER)
    return sorted(n for n in names if n in _FLAGS or any(p.fullmatch(n) for p in patterns))


def _own_headers(text: Text, options: ReadOptions) -> Iterator[tuple[Path, str]]:
    """The headers that a file may include from its own folders or those of `-I`, with contents."""
    waiting, seen = [(Path(text.name).parent, text.content)], set()
    while waiting:
        folder, content = waiting.pop()
        folders = (folder, Path(text.name).parent, *map(Path, options.include_dirs))
        for path in (each / name for name in _INCLUDE.findall(content) for each in folders):
            with suppress(OSError, ValueError):
                if path.is_file() and path.resolve() not in seen:
                    seen.add(path.resolve())
                    waiting.append((path.parent, header := path.read_text(errors="replace")))
                    yield path, header


def _predefined(text: Text, options: ReadOptions, flags: _Choice) -> set[str] | None:
    """The macros that are not 0. None if the compiler does not take these flags."""
    finished = compile_c("", text, options, [*flags, "-E", "-dM"])
    return None if finished.status else {*re.findall(r"#define (\w+) (?!0$)", finished.out, re.M)}


def _flipped(text: Text, options: ReadOptions, name: str, is_set: bool) -> _Choice:
    """The flags that change a macro: the real one if the compiler has it, or else `-D` or `-U`."""
    flag = _FLAGS.get(name, ("", ""))[is_set]
    if not flag and (feature := _X86_FEATURE.fullmatch(name)):
        flag = f"-m{'no-' if is_set else ''}{feature[1].lower().replace('_', '.')}"
    if flag and (then := _predefined(text, options, (flag,))) and (name in then) != is_set:
        return (flag,)
    return (f"-U{name}",) if is_set else (f"-D{OPENMP if name == '_OPENMP' else name}",)


def _is_ruled_out(messages: str) -> bool:
    """By `#error`. Clang leaves that word out of its message, but quotes the line."""
    return bool(re.search(r"#\s*error\b", messages))


def _own_code(output: str) -> str:
    """The preprocessor's output, less what comes from the system's headers."""
    kept, is_system = [], False
    for line in output.split("\n"):
        if found := re.match(r'# \d+ "(.*)"((?: \d)*)$', line):
            is_system = "3" in found[2] and found[1] != "<stdin>"
        elif not is_system:
            kept += line.split()
    return " ".join(kept)
