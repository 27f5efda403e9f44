"""Compiling a file and its adapter to a shared library, and the program that calls one.

A library shows only the adapter's names. The file's own therefore clash with nothing, and the
linker drops whatever the function does not reach: `main`, say, with all that it lacks.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from recover.frontends import c
from recover.native.files.adapter import ENTRIES, c_string
from recover.native.files.function import Function
from recover.native.harness import EXACT, EXACT_REALS
from recover.native.program import template
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Location
from recover.system import llvm, tools

_SHARED = ("-w", "-fPIC", "-shared", "-ffunction-sections", "-fdata-sections")
_CLANG_HOOKS = "-fsanitize-coverage=trace-pc,trace-stores"
_GCC_HOOKS = ("-fsanitize-coverage=trace-pc", "-Wp,-fsanitize=thread")
"""For `naps.c`. By way of `-Wp`, GCC calls the sanitizer's hooks but does not link its library."""
_NATIVE = "-march=native"
"""Intrinsics need the processor's own instructions."""
_POISON = "-ftrivial-auto-var-init=pattern"
"""Else a sum that was never set to 0 may well start there."""
_MANY_CONSTANTS = 2000
"""Generated code with more of them takes longer to optimize than to run."""


def build_caller(
    rank: int, folder: Path, templates: Sequence[str] = ("naps.c", "caller.c")
) -> Path:
    """For arrays of up to `rank` subscripts."""
    parts = [template(name) for name in ("prelude.c", "data.c", "loading.c", *templates)]
    text = "\n".join(["#define _DEFAULT_SOURCE", f"#define MAX_RANK {max(rank, 1)}", *parts])
    path = folder / "caller"
    flags = ["-O2", *EXACT, "-w", "-rdynamic", "-x", "c", "-", "-o", str(path), "-lm", "-ldl"]
    what = "the C compiler, building the caller,"
    tools.run([*tools.c_compiler(), *flags], what, stdin=text, environment={"TMPDIR": str(folder)})
    return path


def build(function: Function, adapter: str, options: ReadOptions, path: Path) -> Path:
    """Threads get no optimization, which would hide a shared variable in a register."""
    is_plain = function.has_threads or len(function.constants) > _MANY_CONSTANTS
    flags: list[tools.Word] = ["-O0" if is_plain else "-O1", "-fno-builtin", *EXACT]
    flags += ["-fopenmp"] * function.has_threads
    if function.notation == "c":
        command = [*_watchful_compiler(function), *options.cflags, *_preprocessing(options)]
    else:
        command = _mlir_command(function, path.with_suffix(".ll"))
    return _compiled(function, adapter, [*command, *flags], path)


def build_for_speed(
    function: Function,
    adapter: str,
    options: ReadOptions,
    path: Path,
    compiler: Sequence[str],
    seconds: float,
) -> Path:
    """With the `compiler` and flags that the file's author would use."""
    flags = "-fgnu89-inline", "-fno-semantic-interposition", *EXACT_REALS, *_preprocessing(options)
    return _compiled(function, adapter, [*compiler, *flags], path, seconds)


def _compiled(
    function: Function,
    adapter: str,
    command: Sequence[tools.Word],
    path: Path,
    seconds: float = tools.DEFAULT_SECONDS,
) -> Path:
    exports = path.with_suffix(".map")
    exports.write_text(f"{{ global: {'; '.join(ENTRIES)}; local: *; }};\n")
    flags: list[tools.Word] = [*_SHARED, "-o", path]
    flags += ["-Xlinker", "--gc-sections", "-Xlinker", f"--version-script={exports}"]
    text = adapter
    if function.notation == "c":
        name, own = c_string(function.text.name), function.text.content
        text = f'{function.preamble}#line 1 {name}\n{own}\n\n#line 1 "<call>"\n{adapter}'
    folder = Path(function.text.name).parent
    finished = tools.run(
        [*command, *flags, "-x", "c", "-", "-lm"],
        f"the compiler, building {function.text.name},",
        stdin=text,
        folder=folder if folder.is_dir() else None,
        environment={"TMPDIR": str(path.parent), "LC_ALL": "C"},
        seconds=seconds,
        check=False,
    )
    if finished.status:
        cause = f"it does not compile{tools.quoted(finished.err)}"
        raise InputError(cause, Location(function.text.name))
    return path


def _watchful_compiler(function: Function) -> list[tools.Word]:
    compiler = tuple(tools.c_compiler())
    return [
        compiler[0], *_if_known(compiler, _NATIVE), *compiler[1:],
        "-fgnu89-inline",  # Else an `inline` function that is not inlined has no definition.
        "-fno-strict-aliasing",
        *_if_known(compiler, _POISON),
        *((_if_known(compiler, _CLANG_HOOKS) or _GCC_HOOKS) if function.has_threads else ()),
    ]  # fmt: skip


def _preprocessing(options: ReadOptions) -> list[tools.Word]:
    return [
        *(f"-I{Path(folder).absolute()}" for folder in options.include_dirs),
        *(f"-D{define}" for define in options.defines),
        "-idirafter", ".", "-idirafter", Path(c.__file__).with_name("templates"),
    ]  # fmt: skip


def _mlir_command(function: Function, path: Path) -> list[tools.Word]:
    path.write_text(llvm.llvm_ir(function.text.content, function.has_threads), encoding="utf-8")
    clang = llvm.find_tool("clang")
    libraries = Path(clang).resolve().parent.parent / "lib"
    return [clang, path, *[_CLANG_HOOKS] * function.has_threads, "-Xlinker", f"-rpath={libraries}"]


def predefined_macros() -> list[str]:
    """Those such as `__AVX2__` that a build has and a plain preprocessor lacks, as for `-D`."""
    compiler = tuple(tools.c_compiler())
    gained = _macros(compiler, _if_known(compiler, _NATIVE)) - _macros(compiler, ())
    return sorted(line.removeprefix("#define ").replace(" ", "=", 1) for line in gained)


def _if_known(compiler: tuple[str, ...], flag: str) -> tuple[str, ...]:
    return (flag,) if _macros(compiler, (flag,)) else ()


@cache
def _macros(compiler: tuple[str, ...], flags: Sequence[str]) -> frozenset[str]:
    command = [compiler[0], *flags, *compiler[1:], "-E", "-dM", "-x", "c", "-"]
    return frozenset(tools.run(command, "the C preprocessor", check=False).out.splitlines())
