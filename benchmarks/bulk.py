"""Time `diff_many` on one worker and on two, and watch its memory.

    python -m benchmarks.bulk [--pairs 10000]

Each pair is a different seeded schedule, so nothing can be answered from a cache. Memory is the
resident size of this process and its workers, read from /proc, so this needs Linux.
"""

import argparse
import os
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recover.api.bulk import diff_many

LEAST_SPEED_UP = 1.6
MOST_GROWTH = 1.1
SOURCE = """\
S0(i, j): [0 i 0 j 0] : 0 <= i < N and 0 <= j < N
S1(i, j, k): [1 i 0 j 0 k 0] : 0 <= i < N and 0 <= j < N and 0 <= k < N
"""


def pairs(count: int) -> Iterator[tuple[str, str]]:
    """Matrix multiplication with its loops permuted and shifted, fused or not."""
    chance = random.Random(0)
    for _ in range(count):
        outer, inner = chance.sample("ij", 2)
        rows = [f"{outer}+{chance.randrange(10**6)}", inner]
        fused = chance.randrange(3)
        first, second = ([*rows[:fused], str(place), *rows[fused:]] for place in (0, 1))
        second.insert(chance.randint(fused + 1, len(second)), "k")
        yield SOURCE, f"S0(i, j): [{', '.join(first)}]\nS1(i, j, k): [{', '.join(second)}]\n"


def resident_megabytes() -> float:
    listings = Path("/proc/self/task").glob("*/children")
    pages = 0
    for process in ["self", *(child for path in listings for child in path.read_text().split())]:
        with suppress(OSError):  # A worker may have just retired.
            pages += int(Path("/proc", process, "statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure(count: int, jobs: int) -> tuple[float, list[float]]:
    """The seconds taken, and the most memory seen in each tenth of the pairs."""
    memory = [0.0] * 10
    start = time.perf_counter()
    for outcome in diff_many(pairs(count), jobs=jobs):
        if outcome.error:
            raise SystemExit(f"pair {outcome.index}: {outcome.error}")
        if outcome.index % 10 == 0:
            tenth = outcome.index * 10 // count
            memory[tenth] = max(memory[tenth], resident_megabytes())
    return time.perf_counter() - start, memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=10_000)
    count = max(100, parser.parse_args().pairs)
    seconds, growth = {}, 0.0
    for jobs in (1, 2):
        seconds[jobs], memory = measure(count, jobs)
        growth = max(growth, max(memory) / memory[0])
        sizes = " ".join(f"{size:.0f}" for size in memory)
        print(
            f"{count:,} pairs, {jobs} jobs: {seconds[jobs]:.1f} s; peak MB in each tenth: {sizes}"
        )
    speed_up = seconds[1] / seconds[2]
    print(f"two workers against one: {speed_up:.2f} times as fast (at least {LEAST_SPEED_UP})")
    print(f"memory against the first tenth: {growth:.2f} times (at most {MOST_GROWTH})")
    return 0 if speed_up >= LEAST_SPEED_UP and growth <= MOST_GROWTH else 1


if __name__ == "__main__":
    raise SystemExit(main())
