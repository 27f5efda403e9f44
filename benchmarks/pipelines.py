"""What a scheduler's many checks cost, and how `verify` and `correct` grow with the kernel.

python -m benchmarks.pipelines
"""

import time
from collections.abc import Callable
from statistics import median

import recover
from benchmarks.tuning import TARGETS
from tests.dialects.random_scripts import random_script

GEMM = TARGETS / "gemm" / "gemm.c"
CANDIDATES, ROUNDS = 1000, 3
KINDS = ("Split", "Fuse", "Reorder", "Interchange", "Reverse", "Skew", "Shift", "Tile")


def chain(count: int) -> str:
    """One nest, in which each statement reads what the one before it wrote."""
    arrays = ", ".join(f"double A{k}[n][n]" for k in range(count + 1))
    body = "\n".join(f"A{k + 1}[i][j] = A{k}[i][j] + A{k + 1}[i - 1][j + 1];" for k in range(count))
    loops = "for (int i = 1; i < n; i++) for (int j = 0; j < n - 1; j++)"
    return f"void chain(int n, {arrays}) {{\n{loops} {{\n{body}\n}}\n}}\n"


def deep(depth: int) -> str:
    loops = "\n".join(f"for (int i{k} = 1; i{k} < n - 1; i{k}++)" for k in range(depth))
    rest = "".join(f"[i{k}]" for k in range(2, depth))
    update = f"A[i0][i1]{rest} += A[i0 - 1][i1 + 1]{rest} + A[i0][i1]{rest[:-1]} - 1];"
    return f"void deep(int n, double A{'[n]' * depth}) {{\n{loops}\n{update}\n}}\n"


def seconds(*jobs: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """The median for each, as they take turns."""

    def once(job: Callable[[], object]) -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return [*map(median, zip(*([*map(once, jobs)] for _ in range(rounds)), strict=True))]


def row(job: str, own: float, against: str, other: float) -> None:
    print(f"| {job} | {own:.2f} s | {against} | {other:.2f} s | {own / other:.3g} |", flush=True)


def candidates() -> None:
    source, scripts, seed = recover.read(GEMM), dict[recover.Script, None](), 0
    while len(scripts) < CANDIDATES:
        scripts[random_script(source, seed := seed + 1, 1 + seed % 4, KINDS)] = None
    verdicts: list[list[bool | None]] = []

    def by_checker() -> None:
        verdicts.append([*map(recover.Checker(GEMM).is_legal, scripts)])

    def by_verify() -> None:
        verdicts.append([recover.verify(GEMM, script=script).legal for script in scripts])

    own, other = seconds(by_checker, by_verify, rounds=1)
    assert verdicts[0] == verdicts[1]
    job = f"A `Checker` on 1,000 different scripts for gemm, {sum(map(bool, verdicts[0]))} legal"
    row(job, own, "1,000 calls of `verify`", other)


def repair(job: str, source: str, script: str) -> None:
    def correct() -> None:
        assert len(recover.correct(source, script=script).added) == 1

    own, other = seconds(correct, lambda: recover.verify(source, script=script))
    row(f"`correct` {job}", own, "`verify`", other)


def growth(kind: str, script: str) -> None:
    large, small = seconds(
        lambda: recover.verify(chain(1000), script=script),
        lambda: recover.verify(chain(100), script=script),
    )
    row(f"`verify` on 1,000 chained statements, {kind}", large, "On 100", small)


def main() -> None:
    print("| Job | Time | Against | Time | Ratio |\n|---|--:|---|--:|--:|")
    repair("on 100 chained statements", chain(100), "Tile([0], [32, 32])")
    repair("at depth 12", deep(12), f"Tile([0], {[8] * 12})")
    growth("illegal", "Tile([0], [32, 32])")
    growth("legal", "Stripmine([0, 0], 32)")
    candidates()


if __name__ == "__main__":
    main()
