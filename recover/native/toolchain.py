"""Which flags the C compiler takes. None that only some compilers or processors have is assumed."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache

from recover.system import tools

Compiler = tuple[str, ...]

NATIVE, OPENMP = "-march=native", "-fopenmp"
EXACT_REALS = ("-fno-fast-math", "-ffp-contract=off")
EXACT = (*EXACT_REALS, "-fwrapv")
"""These follow all other flags, so that no compiler reorders or merges operations."""

_THREADED = """int main(void) {
  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  threads++;
  return !threads;
}
"""


def shared_flags() -> list[str]:
    """For a library that shows only its entries, so that its other names clash with nothing.

    It may call hooks in the harness, which on macOS the linker has to be told.
    """
    late_binding = ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else []
    return ["-w", "-fPIC", "-shared", "-fvisibility=hidden", *late_binding]


def usable(compiler: Compiler, flags: Iterable[str]) -> list[str]:
    """The flags, less `-march=native` and `-fopenmp` where the compiler lacks them."""
    kept: list[str] = []
    for flag in flags:
        if flag == NATIVE:
            kept += if_known(compiler, NATIVE) or if_known(compiler, "-mcpu=native")
        elif flag != OPENMP or has_openmp(compiler):
            kept.append(flag)
    return kept


def if_known(compiler: Compiler, *flags: str) -> tuple[str, ...]:
    return flags if macros(compiler, flags) else ()


@cache
def macros(compiler: Compiler, flags: Sequence[str]) -> frozenset[str]:
    """The names of those that are predefined. There are none if the compiler rejects a flag."""
    command = [*compiler, *flags, "-E", "-dM", "-x", "c", "-"]
    lines = tools.run(command, "the C preprocessor", check=False).out.splitlines()
    return frozenset(name for line in lines for name in line.split()[1:2])


@cache
def has_openmp(compiler: Compiler) -> bool:
    """A compiler may take the flag, and lack the library."""
    with tools.scratch_folder() as folder:
        command = [*compiler, OPENMP, "-x", "c", "-", "-o", str(folder / "threads")]
        environment = {"TMPDIR": str(folder)}
        what = "the C compiler"
        return not tools.run(
            command, what, stdin=_THREADED, environment=environment, check=False
        ).status


def need_openmp(compiler: Compiler, purpose: str) -> None:
    if not has_openmp(compiler):
        cause = f"{compiler[0]} cannot build with {OPENMP}, which is needed to {purpose}"
        raise tools.MissingToolError(f"{cause}; set CC to a compiler that can")
