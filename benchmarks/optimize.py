"""Make the shipped library of scripts, and measure what retrieval from it adds.

    python -m benchmarks.optimize library [KERNEL ...]
    python -m benchmarks.optimize retrieval [KERNEL ...]
    python -m benchmarks.optimize unseen optimize FOLDER/SOURCE [OPTION ...]

Each of the first two takes about a quarter of an hour on a quiet machine. `unseen` is the command
`recover optimize` without the entries of the kernel that FOLDER is named after.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean

from benchmarks.tuning import TARGETS
from recover import OptimizedRegion, PlanningOptions, TimingOptions, optimize
from recover.cli.main import main as recover_command
from recover.tuning.library.entries import SHIPPED

TIMING = TimingOptions(threads=2)
SECONDS_TO_LEARN = 30
TRIALS = 10


def best_of(kernel: str, planning: PlanningOptions) -> OptimizedRegion:
    return optimize(TARGETS / kernel / f"{kernel}.c", planning=planning, timing=TIMING).regions[0]


def gain_of(region: OptimizedRegion) -> float:
    return region.over_source.speedup if region.script and region.over_source else 1


def entries_of(kernel: str) -> list[Path]:
    return sorted(SHIPPED.glob(f"{kernel}-{'?' * 8}.toml"))


def library(kernels: Sequence[str]) -> None:
    """Each kernel is searched by local moves alone, so no entry owes anything to another."""
    for kernel in kernels:
        with tempfile.TemporaryDirectory() as folder:
            planning = PlanningOptions(SECONDS_TO_LEARN, None, [folder], False, learn=True)
            print(f"{kernel:16}{gain_of(best_of(kernel, planning)):6.2f}", flush=True)
            for stale in entries_of(kernel):
                stale.unlink()
            for entry in Path(folder).iterdir():
                shutil.copy(entry, SHIPPED)


@contextmanager
def library_without(kernel: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        for path in set(SHIPPED.glob("*.toml")) - set(entries_of(kernel)):
            shutil.copy(path, folder)
        yield folder


def retrieval(kernels: Sequence[str]) -> None:
    print("| Kernel | With the library | Without | Winner from the library |\n|---|--:|--:|---|")
    rows = []
    for kernel in kernels:
        with library_without(kernel) as folder:
            helped, alone = (
                best_of(kernel, PlanningOptions(45, TRIALS, folders, shipped_library=False))
                for folders in ([folder], [])
            )
        rows.append(gains := (gain_of(helped), gain_of(alone)))
        won = "yes" if helped.planner == "library" else ""
        print(f"| {kernel} | {gains[0]:.2f} | {gains[1]:.2f} | {won} |", flush=True)
    means = (f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))
    print(f"| Geometric mean | {' | '.join(means)} | |")


def unseen(words: Sequence[str]) -> int:
    with library_without(Path(words[1]).parent.name) as folder:
        return recover_command([*words, "--no-shipped-library", "--library", folder])


def main() -> None:
    if sys.argv[1:3] == ["unseen", "optimize"]:
        sys.exit(unseen(sys.argv[2:]))
    parts = {"library": library, "retrieval": retrieval}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("kernels", nargs="*")
    arguments = parser.parse_args()
    every = sorted(path.parent.name for path in TARGETS.glob("*/*.c"))
    parts[arguments.part](arguments.kernels or every)


if __name__ == "__main__":
    main()
