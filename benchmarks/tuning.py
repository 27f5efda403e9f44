"""Measure `recover profile` and `recover tune`, and print Markdown tables.

    python -m benchmarks.tuning [--quick] [profiles] [speedups] [adaptive] [counting]

All four parts take about twenty minutes on a quiet machine. docs/tuning.md gives the method.
`--quick` only shows that the script works: its figures mean nothing.
"""

import argparse
import sys
import time
from collections.abc import Iterable, Sequence
from itertools import chain, islice, product
from operator import attrgetter
from pathlib import Path
from statistics import geometric_mean, median

from recover.api.inputs import load_kernel
from recover.api.profile import profile
from recover.api.task import task_of
from recover.api.tune import SearchOptions, tune, tune_task
from recover.native.bench import bench_for, required
from recover.native.statistics import Timing
from recover.native.timing import TimingOptions
from recover.report import times
from recover.report.tune import settings
from recover.transform.script import Script
from recover.tuning.space import Point
from recover.tuning.trials import FINALISTS

TARGETS = Path(__file__).parent.parent / "polybench_targets"

SIZES: dict[str, dict[str, int] | int] = {
    "gemm": 672,
    "2mm": 420,
    "jacobi-2d": {"tsteps": 16, "n": 960},
    "syrk": 480,
    "covariance": 480,
    "mvt": 1920,
}
PROFILED = ("gemm", "2mm", "jacobi-2d")
BUDGET = 30

# The product in gemm, with options on both sides of what the caches hold.
GRID = """
knob ti in [2, 4, 8, 16, 32, 64, 128, 256]
knob tk in [2, 4, 8, 16, 32, 64, 128, 256]
knob tj in [4, 8, 12, 16, 32, 64, 128, 256, 512]
require ti * tk <= 8192
Split([0, 1])
Tile([1], [ti, tk, tj])
"""
GRID_SIZE = 336
SEEDS = 10
JUDGING_ROUNDS = 41

# Three levels of tiles for the product and two for the scaling, each dividing the one outside it.
THIRTEEN_KNOBS = """
knob i1 in [60, 96, 120, 240]; knob k1 in [60, 96, 120, 240]; knob j1 in [64, 96, 160, 240]
knob i2 in [12, 16, 24]; knob k2 in [12, 16, 24]; knob j2 in [16, 32, 48]
knob i3 in [2, 4, 6]; knob k3 in [2, 4, 6]; knob j3 in [4, 8, 16]
knob a1 in [32, 48, 64]; knob b1 in [32, 96, 128]; knob a2 in [4, 8, 12]; knob b2 in [16, 24]
require ni % i1 == 0 and i1 % i2 == 0 and i2 % i3 == 0
require nk % k1 == 0 and k1 % k2 == 0 and k2 % k3 == 0
require nj % j1 == 0 and j1 % j2 == 0 and j2 % j3 == 0
require ni % a1 == 0 and a1 % a2 == 0 and nj % b1 == 0 and b1 % b2 == 0
require i2 * k2 + k2 * j2 + i2 * j2 <= 2048
Split([0, 1])
Tile([0], [a1, b1]); Tile([0, 0, 0], [a2, b2])
Tile([1], [i1, k1, j1]); Tile([1, 0, 0, 0], [i2, k2, j2]); Tile([1, 0, 0, 0, 0, 0, 0], [i3, k3, j3])
"""
SAMPLES = 10_000


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def shown(timing: Timing) -> str:
    return f"{times.duration(timing.seconds)} ±{timing.spread:.0%}"


def pair(name: str) -> tuple[Path, Path]:
    return TARGETS / name / f"{name}.c", TARGETS / name / "pluto-tiled.txt"


def profiles(quick: bool) -> None:
    for name in PROFILED:
        timing = TimingOptions(40 if quick else SIZES[name])
        result = profile(*pair(name), timing=timing, repeats=5 if quick else 11)
        print(f"## Profile of {name}\n\n{times.method(result.conditions, result.repeats)}\n")
        steps = ["source", *(f"`{step}`" for step in result.script)]
        rows = [
            (
                stage.length or "",
                step,
                shown(stage.timing) if stage.timing else "not timed",
                "same code" if stage.same_code else stage.change and times.effect(stage.change),
                stage.total and times.effect(stage.total),
            )
            for step, stage in zip(steps, result.stages, strict=True)
        ]
        header = "", "Step", "Time", "Effect", "Against the source"
        table(header, ([cell or "" for cell in row] for row in rows))
        print(f"Best prefix: {result.best.length} of {len(result.script)} steps.\n")


def speedups(quick: bool) -> None:
    rows, over_source, over_pluto = [], [], []
    for name in islice(SIZES, 2 if quick else None):
        timing = TimingOptions(40 if quick else SIZES[name])
        search = SearchOptions("tpe", budget=3 if quick else BUDGET)
        result = tune(*pair(name), timing=timing, search=search, repeats=5 if quick else 11)
        assert isinstance(result.untuned, Timing) and result.over_untuned, result.untuned
        over_source.append(result.over_source.speedup)
        over_pluto.append(result.over_untuned.speedup)
        changes = map(times.effect, (result.over_source, result.over_untuned))
        timings = map(shown, (result.source, result.untuned, result.tuned))
        rows.append(
            (name, settings(result.task.sizes), *timings, *changes, settings(result.values))
        )
    means = (f"{geometric_mean(speedups):.2f}×" for speedups in (over_source, over_pluto))
    print(f"## Tuned tile sizes\n\n{search.budget} trials a kernel, by TPE with seed 0.\n")
    table(
        [
            "Kernel",
            "Sizes",
            "Source",
            "Pluto's 32",
            "Tuned",
            "Against the source",
            "Against 32",
            "Winner",
        ],
        [*rows, ("Geometric mean of the speed-ups", "", "", "", "", *means, "")],
    )


def adaptive(quick: bool) -> None:
    task = task_of(
        load_kernel(pair("gemm")[0]),
        Script.parse(GRID),
        require=["ti == 8 and tk <= 8"] if quick else [],
        timing=TimingOptions(40 if quick else GRID_SIZE),
    )
    space, budget = task.space, task.space.count // 10
    grid = tune_task(task, SearchOptions("grid"))
    ranked = sorted((t.seconds, space.point(t.values)) for t in grid.trials if t.seconds)
    found = {
        method: [
            space.point(tune_task(task, SearchOptions(method, budget, seed=seed)).values)
            for seed in range(1 if quick else SEEDS)
        ]
        for method in ("tpe", "genetic", "random")
    }

    # The grid's lowest time is the luckiest of hundreds, so all are judged by new, shared rounds.
    leaders = [point for _, point in ranked[:FINALISTS]]
    points = list(dict.fromkeys(chain(leaders, *found.values())))
    with bench_for(task.kernel, task.tunable.script, task.timing) as bench:
        scripts = [task.tunable.bind(space.values(point)) for point in points]
        outcomes = bench.measure(scripts, 5 if quick else JUDGING_ROUNDS)
    fresh = {p: required(outcome, str(p)) for p, outcome in zip(points, outcomes, strict=True)}
    best = min(leaders, key=lambda point: fresh[point].fastest)
    near = sum(seconds <= 1.1 * ranked[0][0] for seconds, _ in ranked)
    print(
        f"## Adaptive search against the grid\n\ngemm at {settings(task.sizes)}: {space.count}"
        f" valid points, of which {near} were within 10% of the grid's lowest time; the median"
        f" point took {ranked[len(ranked) // 2][0] / ranked[0][0]:.2f} times as long. The grid's"
        f" best, timed again, is {settings(space.values(best))}: {shown(fresh[best])}.\n"
    )
    rows = []
    for by, time_of in (("fastest", attrgetter("fastest")), ("median", attrgetter("seconds"))):
        least = min(time_of(fresh[point]) for point in leaders)
        for method, winners in found.items():
            gaps = [time_of(fresh[point]) / least - 1 for point in winners]
            within = f"{sum(gap <= 0.1 for gap in gaps)} of {len(gaps)}"
            rows.append((method, budget, by, f"{median(gaps):+.1%}", f"{max(gaps):+.1%}", within))
    table(("Search", "Trials", "By sample", "Median gap", "Worst gap", "Seeds within 10%"), rows)


def counting(quick: bool) -> None:
    kernel = load_kernel(pair("gemm")[0])
    start = time.perf_counter()
    space = task_of(kernel, Script.parse(THIRTEEN_KNOBS), timing=TimingOptions(960)).space
    counted = time.perf_counter()
    sample = list(islice(space.shuffled(0), SAMPLES))
    sampled = time.perf_counter()
    assert len(set(sample)) == SAMPLES and all(map(is_valid, sample))
    by_force = "skipped"
    if not quick:
        by_force = f"{sum(map(is_valid, product(*(knob.options for knob in space.knobs)))):,}"
    print("## Counting and sampling\n")
    table(
        ("Knobs", "Raw", "Valid", "By brute force", "Counted in", f"{SAMPLES:,} sampled in"),
        [
            (
                len(space.knobs),
                f"{space.raw_count:,}",
                f"{space.count:,}",
                by_force,
                times.duration(counted - start),
                times.duration(sampled - counted),
            )
        ],
    )


def is_valid(point: Point) -> bool:
    """The constraints of `THIRTEEN_KNOBS`, stated again as a check."""
    i1, k1, j1, i2, k2, j2, i3, k3, j3, a1, b1, a2, b2 = point
    return i2 * k2 + k2 * j2 + i2 * j2 <= 2048 and not (
        any(960 % outermost for outermost in (i1, k1, j1, a1, b1))
        or (i1 % i2 or i2 % i3 or k1 % k2 or k2 % k3 or j1 % j2 or j2 % j3 or a1 % a2 or b1 % b2)
    )


def main() -> None:
    parts = {part.__name__: part for part in (profiles, speedups, adaptive, counting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--quick", action="store_true", help="tiny sizes and budgets")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in arguments.parts or parts:
        start = time.monotonic()
        parts[name](arguments.quick)
        print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
