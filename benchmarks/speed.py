"""Time and memory of `recover diff`, against the time that `python -c "import islpy"` takes.

python -m benchmarks.speed [--cases FILE]

The pairs are those of polybench_targets/, or those of a JSON Lines file in which each line has an
`id`, a `source` and a list of `targets`, as paths relative to the file.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import recover
from recover.api.inputs import load_kernel
from recover.support import limits
from tests.strategies import AFFINE_KINDS, ALL_KINDS, random_schedule, random_script

ROOT = Path(__file__).parent.parent
UNTILED = ("smartfuse", "maxfuse", "nofuse")
ROUNDS = 31
Pair = tuple[str, Path | str, Path | None]


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def process_seconds(*commands: Sequence[str | Path]) -> list[float]:
    """Each command's median time. They take turns, so that a change in load meets all alike."""
    jobs = [partial(subprocess.run, c, check=True, stdout=subprocess.DEVNULL) for c in commands]
    rounds = [[seconds(job) for job in jobs] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def start_up_seconds() -> list[float]:
    """The baseline; the command on bicg's two schedules; the same with accesses, for legality."""
    diff = [Path(sys.executable).with_name("recover"), "diff"]
    plain = [ROOT / f"schedules/bicg.{side}.txt" for side in ("source", "target")]
    bicg = ROOT / "polybench_targets/bicg"
    with tempfile.TemporaryDirectory() as folder:
        scop = Path(folder, "bicg.scop")
        no_steps = Path(folder, "no-steps.txt")
        no_steps.write_text("# no steps\n")
        apply = [diff[0], "apply", bicg / "bicg.c", no_steps, "--to", "openscop", "-o", scop]
        subprocess.run(apply, check=True)
        return process_seconds(
            [sys.executable, "-c", "import islpy"],
            [*diff, *plain],
            [*diff, scop, bicg / "pluto-maxfuse.txt"],
        )


def own_pairs() -> Iterator[Pair]:
    for kernel in sorted(ROOT.glob("polybench_targets/*/*.c")):
        source = str(load_kernel(kernel).schedule)
        for target in sorted(kernel.parent.glob("pluto-*.txt")):
            yield f"{kernel.stem}/{target.stem}", source, target


def listed_pairs(cases: Path) -> Iterator[Pair]:
    for case in map(json.loads, cases.read_text().splitlines()):
        target = case["targets"][0]
        yield case["id"], cases.parent / case["source"], target and cases.parent / target


def large_pair(statements: int, steps: int, kinds: tuple[str, ...], seed: int) -> tuple[float, int]:
    """Seconds for a random pair, read from files, and this process's peak memory in MB."""
    rng = random.Random(seed)
    source = random_schedule(rng, statements)
    target = random_script(rng, source, steps, kinds).apply(source)
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "source.txt"), Path(folder, "target.txt")
        for file, schedule in zip(files, (source, target), strict=True):
            file.write_text(str(schedule))
        taken = seconds(partial(recover.diff, *files))
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path)
    options = parser.parse_args()
    baseline, plain, with_accesses = start_up_seconds()

    def row(what: str, taken: float) -> None:
        print(f"| {what} | {taken * 1000:,.0f} ms | {taken / baseline:.2f} |", flush=True)

    print("| Job | Time | × baseline |\n|---|--:|--:|")
    row('Baseline: `python -c "import islpy"`', baseline)
    pairs = listed_pairs(options.cases) if options.cases else own_pairs()
    # Once each, so that no pair profits from what an earlier run of it left in a cache.
    times = {name: seconds(partial(recover.diff, a, b)) for name, a, b in pairs}
    untiled = [taken for name, taken in times.items() if name.endswith(UNTILED)]
    row(f"`recover.diff`, median of {len(untiled)} untiled pairs", statistics.median(untiled))
    slowest = max(times, key=times.__getitem__)
    row(f"`recover.diff`, slowest of {len(times)} pairs ({slowest})", times[slowest])
    row("The `recover diff` process on bicg", plain)
    row("The same from OpenScop, with dependences and legality", with_accesses)
    for mix, kinds in (("affine", AFFINE_KINDS), ("all", ALL_KINDS)):
        medians = []
        for statements, steps in ((100, 10), (1000, 100)):
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                runs = list(pool.map(partial(large_pair, statements, steps, kinds), range(5)))
            medians.append(statistics.median(taken for taken, _ in runs))
            worst, memory = map(max, zip(*runs, strict=True))
            what = f"{statements:,} statements, {steps} random steps ({mix})"
            row(f"{what}: median of 5; worst {worst:.1f} s, {memory} MB", medians[-1])
        print(f"| The larger against the smaller ({mix}) | {medians[1] / medians[0]:.1f} times | |")
    taken, memory = large_pair(limits.STATEMENTS, 100, AFFINE_KINDS, seed=0)
    row(f"{limits.STATEMENTS:,} statements, 100 random steps (affine): once; {memory} MB", taken)


if __name__ == "__main__":
    main()
