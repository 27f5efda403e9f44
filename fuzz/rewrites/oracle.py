"""What runs under AddressSanitizer and UBSan say of pairs of programs.

The outcome of a run is a set of words, which is empty if the two agree. The source may be
`undefined`. Or else the target `differs`, `fails`, `races`, `overflows` a signed type, or `strays`
outside the part of an array that the source uses, which is all that need exist.
"""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fuzz.rewrites.printing import as_c
from fuzz.rewrites.programs import Program

_HERE = Path(__file__).parent
_FLAGS = [
    "-fsanitize=address,signed-integer-overflow,integer-divide-by-zero,float-cast-overflow",
    "-ftrivial-auto-var-init=pattern", "-ffp-contract=off", "-O0", "-w", f"-I{_HERE}",
]  # fmt: skip
VECTOR_FLAGS = "-mavx2", "-mfma"
_FILE_SCOPE = (
    r"\b(kernel|reference|part\d+|NAME\d+|BASE|SCALE|LIMIT|MIN|weights|total|t|mix|sweep|observe"
    r"|lanes)\b"
)


class Input(NamedTuple):
    n: int
    m: int
    k: int
    seed: int
    s: int = 0
    t: int = 0
    tile: int = 0


class Trial(NamedTuple):
    """If it `is_exact`, its reals are such that no order of the operations rounds them."""

    source: Program
    target: Program
    inputs: Sequence[Input]
    is_tuned: bool = False
    is_exact: bool = False


Runs = dict[Input, set[str]]


def runs_vectors() -> bool:
    """Whether this machine has the instructions that tuned kernels use."""
    command = ["gcc", "-march=native", "-dM", "-E", "-xc", "-"]
    macros = subprocess.run(command, input="", capture_output=True, text=True, check=False).stdout
    return "__AVX2__" in macros and "__FMA__" in macros


def _runner(program: Program, name: str) -> str:
    """The program under names of its own, and a function `name` that runs it."""
    text = as_c(program, is_traced=True)
    lines = ["__auto_type result = kernel(ARGUMENTS);", "digest(&result, sizeof result);"]
    if "void kernel(" in text:
        lines = [f"kernel({program.arguments});"]
    if " total;\n" in text:
        lines = ["total = 1;", *lines, "digest(&total, sizeof total);"]
    if re.search(r"^static .* t\[\d+\];", text, re.MULTILINE):
        lines.insert(0, "__builtin_memset(t, 0, sizeof t);")
    text = re.sub(r"(void observe\(.*\));", r'\1 __asm__("observe");', text)
    text += f"static void {name}(void) {{ {' '.join(lines)} }}\n"
    return re.sub(rf'(?<!"){_FILE_SCOPE}', rf"\1_{name}", text)


def outcomes(trials: Sequence[Trial]) -> list[Runs]:
    """For each trial, the outcome on each of its inputs. All are compiled at once."""
    parts, rows, lines = ['#include "harness.h"\n'], [], []
    for index, (source, target, inputs, is_tuned, is_exact) in enumerate(trials):
        parts += [_runner(source, f"source{index}"), _runner(target, f"target{index}")]
        facts = f"{source.is_real:d}, sizeof({source.element}), {is_tuned:d}, {is_exact:d}"
        rows.append(f"{{source{index}, target{index}, {facts}}}")
        lines += [" ".join(map(str, (index, *each))) for each in inputs]
    parts.append(f"const struct pair pairs[] = {{{', '.join(rows)}}};\n")
    flags = _FLAGS
    if any("_mm" in part for part in parts):
        parts, flags = ["#include <immintrin.h>\n", *parts], [*flags, *VECTOR_FLAGS]
    with TemporaryDirectory() as folder:

        def run(*command: object, stdin: str = "") -> str:
            return subprocess.run(
                list(map(str, command)),
                cwd=folder,
                input=stdin,
                stdout=subprocess.PIPE,
                text=True,
                check=True,
                timeout=600,
            ).stdout

        run("gcc", "-O1", "-w", "-c", _HERE / "harness.c")
        run("gcc", *flags, "harness.o", "-xc", "-", "-lm", stdin="".join(parts))
        answers = iter(run("./a.out", stdin="\n".join(lines)).splitlines())
    return [{each: set(next(answers).split()) for each in trial.inputs} for trial in trials]
