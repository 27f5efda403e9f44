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
_FILE_SCOPE = (
    r"\b(kernel|reference|part\d+|NAME\d+|BASE|SCALE|LIMIT|MIN|weights|total|t|mix|sweep|observe)\b"
)


class Input(NamedTuple):
    n: int
    m: int
    k: int
    seed: int


class Trial(NamedTuple):
    source: Program
    target: Program
    inputs: Sequence[Input]


Runs = dict[Input, set[str]]


def _runner(program: Program, name: str) -> str:
    """The program under names of its own, and a function `name` that runs it."""
    text = as_c(program, is_traced=True)
    lines = ["__auto_type result = kernel(ARGUMENTS);", "digest(&result, sizeof result);"]
    if "void kernel(" in text:
        lines = ["kernel(ARGUMENTS);"]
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
    for index, (source, target, inputs) in enumerate(trials):
        parts += [_runner(source, f"source{index}"), _runner(target, f"target{index}")]
        rows.append(
            f"{{source{index}, target{index}, {source.is_real:d}, sizeof({source.element})}}"
        )
        lines += [" ".join(map(str, (index, *each))) for each in inputs]
    parts.append(f"const struct pair pairs[] = {{{', '.join(rows)}}};\n")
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
        run("gcc", *_FLAGS, "harness.o", "-xc", "-", stdin="".join(parts))
        answers = iter(run("./a.out", stdin="\n".join(lines)).splitlines())
    return [{each: set(next(answers).split()) for each in trial.inputs} for trial in trials]
