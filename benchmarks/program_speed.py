"""Time of the `recover verify` process on two programs, against `python -c "import islpy"`.

    python -m benchmarks.program_speed FOLDER [PATTERN]

FOLDER has a `verdicts.csv` with the columns `source`, `target` and `flags`. Or else it has a folder
for each kernel, with its `source.c` and what Pluto made of it. The baseline is run before each
pair, so that a change in load meets both alike.
"""

import argparse
import csv
import shlex
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

ANSWERS = {0: "proved", 1: "refuted", 2: "no proof"}


class Run(NamedTuple):
    seconds: float
    status: int


def run(*command: str | Path) -> Run:
    start = time.perf_counter()
    status = subprocess.run(command, capture_output=True, check=False).returncode
    return Run(time.perf_counter() - start, status)


def pairs(folder: Path, pattern: str | None) -> dict[Path, tuple[Path, list[str]]]:
    """The source and the flags of each target that matches."""
    if not (table := folder / "verdicts.csv").exists():
        targets = sorted(folder.glob(pattern or "*/pluto-*.c"))
        return {target: (target.with_name("source.c"), []) for target in targets}
    with table.open(newline="") as file:
        return {
            folder / row["target"]: (folder / row["source"], shlex.split(row["flags"]))
            for row in csv.DictReader(file)
            if Path(row["target"]).match(pattern or "*")
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", help="of the targets")
    arguments = parser.parse_args()
    targets = pairs(arguments.folder, arguments.pattern)
    if not targets:
        parser.error("no file matches")
    command, baselines, runs = Path(sys.executable).with_name("recover"), [], {}
    for target, (source, flags) in targets.items():
        baselines.append(run(sys.executable, "-c", "import islpy").seconds)
        runs[target] = run(command, "verify", source, target, *flags)
    baseline = statistics.median(baselines)
    rows = [('Baseline: `python -c "import islpy"`', baseline)]
    rows.append((f"Median of {len(runs)}", statistics.median(r.seconds for r in runs.values())))
    if proofs := [each.seconds for each in runs.values() if each.status == 0]:
        rows.append((f"Median of {len(proofs)} proofs", statistics.median(proofs)))
    for target in sorted(runs, key=runs.__getitem__)[-5:]:
        answer = ANSWERS[runs[target].status]
        rows.append((f"{target.relative_to(arguments.folder)}, {answer}", runs[target].seconds))
    print("| Job | Time | × baseline |\n|---|--:|--:|")
    for what, seconds in rows:
        print(f"| {what} | {seconds:.2f} s | {seconds / baseline:.1f} |")
    counts = Counter(ANSWERS[each.status] for each in runs.values())
    print("\n" + ", ".join(f"{count} {answer}" for answer, count in counts.items()))


if __name__ == "__main__":
    main()
