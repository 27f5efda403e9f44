"""Rewrite random C functions, rightly and wrongly, and hold each verdict against runs.

It needs gcc with its sanitizers. Each false answer or crash is saved, and the exit status is 1.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

from fuzz.rewrites.campaign import FINDINGS, Result, check

_BATCH = 25


def save(result: Result, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "source.c").write_text(result.source)
    (folder / "target.c").write_text(result.target)
    (folder / "README").write_text(f"{result.verdict}: {result.edits}\n{result.explanation}\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz.rewrites", description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("build/fuzz/rewrites"))
    parser.add_argument("--misses", action="store_true", help="save pairs without a verdict too")
    arguments = parser.parse_args()
    numbers = range(arguments.cases)
    batches = [numbers[start : start + _BATCH] for start in numbers[::_BATCH]]
    totals = Counter(dict.fromkeys(("proved", "refuted", "unknown", *FINDINGS), 0))
    right = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for result in chain.from_iterable(pool.map(partial(check, arguments.seed), batches)):
            totals[result.verdict] += 1
            right += result.is_right
            if result.verdict in FINDINGS or (arguments.misses and result.verdict == "unknown"):
                save(result, folder := arguments.output / result.name)
                truth = "right" if result.is_right else "wrong"
                summary = result.explanation.strip().splitlines()[-1]
                print(f"{result.verdict}: {folder} ({truth}: {' '.join(result.edits)}): {summary}")
    counts = ", ".join(f"{word} {count}" for word, count in totals.items())
    print(f"{arguments.cases} cases, of which {right} agree in all runs: {counts}")
    return int(any(totals[word] for word in FINDINGS))


if __name__ == "__main__":
    sys.exit(main())
