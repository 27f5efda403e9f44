"""How the CPU time of a command grows with its input: at a size, and at a tenth of that size.

    python -m benchmarks.scaling [PATTERN]

The times are those of the whole process, so a ratio of 10 or less means linear growth.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

_HEAD = "void {name}(int n, float x[n][n], float y[n][n])"
_ROWS, _COLUMNS = "for (int r = 0; r < n; r++)", "for (int c = 0; c < n; c++)"
_NESTS = f"{_ROWS} {_COLUMNS}", f"{_COLUMNS} {_ROWS}"

Texts = tuple[str, ...]
"""The source, and the target if there is one."""


def _function(body: str, name: str = "kernel") -> str:
    return f"{_HEAD.format(name=name)} {{\n{body}\n}}\n"


def interchanged(*statements: str) -> Texts:
    return tuple(_function("\n".join([f"{nest} {{", *statements, "}"])) for nest in _NESTS)


def updates(count: int) -> Texts:
    steps = (f"p = p * y[r][c] + {k};" for k in range(count))
    return interchanged("float p = 1;", *steps, "x[r][c] = p;")


def temporaries(count: int) -> Texts:
    steps = (f"float p{k + 1} = p{k} * y[r][c] + {k};" for k in range(count))
    return interchanged("float p0 = 1;", *steps, f"x[r][c] = p{count};")


def statements(count: int) -> Texts:
    return interchanged(*(f"x[r][c] = x[r][c] * y[r][c] + {k};" for k in range(count)))


def _nests(count: int, around: str) -> Texts:
    return tuple(
        _function(
            "\n".join(around.format(f"{nest} x[r][c] -= {k} * y[r][c];") for k in range(count))
        )
        for nest in _NESTS
    )


def scops(count: int) -> Texts:
    return _nests(count, "#pragma scop\n{}\n#pragma endscop")


def nests(count: int) -> Texts:
    return _nests(count, "{}")


def functions(count: int) -> Texts:
    return tuple(
        "".join(_function(f"{nest} x[r][c] -= {k} * y[r][c];", f"f{k}") for k in range(count))
        for nest in _NESTS
    )


def unrolled(factor: int, missing: int = 0) -> Texts:
    copies = "\n".join(f"x[0][c + {k}] *= y[0][c + {k}];" for k in range(factor - missing))
    main = f"int c = 0;\nfor (; c + {factor} <= n; c += {factor}) {{\n{copies}\n}}"
    rest = "x[0][c] *= y[0][c];"
    return _function(f"{_COLUMNS} {rest}"), _function(f"{main}\nfor (; c < n; c++) {rest}")


def wrongly_unrolled(factor: int) -> Texts:
    return unrolled(factor, missing=1)


def _tested(count: int, relation: str, connective: str) -> Texts:
    test = f" {connective} ".join(f"c {relation} {5 * k + 1}" for k in range(count))
    return (_function(f"{_COLUMNS}\n  if ({test}) x[0][c] = y[0][c];"),)


def alternatives(count: int) -> Texts:
    return _tested(count, "==", "||")


def exclusions(count: int) -> Texts:
    return _tested(count, "!=", "&&")


class Job(NamedTuple):
    name: str
    texts: Callable[[int], Texts]
    size: int
    command: str = "verify"
    status: int = 0

    def arguments(self, folder: Path, size: int) -> list[str]:
        """The command line, for files that are written to the folder."""
        paths = []
        for name, text in zip(("source.c", "target.c"), self.texts(size), strict=False):
            (folder / name).write_text(text, encoding="utf-8")
            paths.append(str(folder / name))
        if self.command == "apply":
            return ["apply", paths[0], "Stripmine([0], 16)", "--to", "c"]
        return [self.command, *paths]


JOBS = (
    Job("updates of one scalar", updates, 40),
    Job("updates of one scalar", updates, 40, "apply"),
    Job("temporaries in a body", temporaries, 40),
    Job("temporaries in a body", temporaries, 40, "apply"),
    Job("updates of one element", statements, 40),
    Job("updates of one element", statements, 40, "apply"),
    Job("SCoPs in a function", scops, 150),
    Job("nests in a function", nests, 60),
    Job("functions in a file", functions, 60),
    Job("copies in an unrolled loop", unrolled, 64),
    Job("copies in a wrongly unrolled loop", wrongly_unrolled, 64, status=1),
    Job("alternatives in a test", alternatives, 256, "inspect"),
    Job("alternatives in a test, one too many", alternatives, 257, "inspect", status=2),
    Job("values that a test excludes", exclusions, 250, "inspect"),
)


def _seconds(job: Job, size: int) -> float:
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "recover", *job.arguments(Path(folder), size)]
        before = os.times()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if size == job.size and done.returncode != job.status:
        sys.exit(f"{size} {job.name}: the exit status is {done.returncode}\n{done.stderr}")
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="which jobs, as in '*scalar'")
    pattern = parser.parse_args().pattern
    print("| Job | Command | A tenth of it | All of it | Ratio |\n|---|---|--:|--:|--:|")
    for job in (job for job in JOBS if fnmatch(job.name, pattern)):
        small, large = _seconds(job, job.size // 10), _seconds(job, job.size)
        times = f"{small:.2f} s | {large:.2f} s | {large / small:.1f}"
        print(f"| {job.size} {job.name} | `{job.command}` | {times} |", flush=True)


if __name__ == "__main__":
    main()
