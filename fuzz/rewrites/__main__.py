"""Rewrite random C functions, rightly and wrongly, and hold each verdict against runs.

It needs gcc with its sanitizers. Each false answer or crash is saved, and the exit status is 1.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

from fuzz.rewrites.campaign import FINDINGS, Result, check
from fuzz.rewrites.cases import TUNED
from fuzz.rewrites.oracle import runs_vectors
from fuzz.rewrites.printing import as_c

_BATCH = 25


def save(result: Result, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "source.c").write_text(as_c(result.case.source))
    (folder / "target.c").write_text(as_c(result.case.target))
    (folder / "finding.txt").write_text(f"{result.verdict}: {result.explanation}\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz.rewrites", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SEED-NUMBER", help="run these cases alone")
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tuned", type=int, default=35, metavar="PERCENT", help="of the cases")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("build/fuzz/rewrites"))
    parser.add_argument("--misses", action="store_true", help="save pairs without a verdict too")
    arguments = parser.parse_args()
    names = arguments.names or [
        f"{TUNED * (k % 100 < arguments.tuned)}{arguments.seed}-{k}" for k in range(arguments.cases)
    ]
    if any(name.startswith(TUNED) for name in names) and not runs_vectors():
        parser.error("tuned kernels need a machine with AVX2 and FMA; pass --tuned 0")
    batches = [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]
    totals = Counter(dict.fromkeys(("proved", "refuted", "unknown", *FINDINGS), 0))
    right = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for result in chain.from_iterable(pool.map(check, batches)):
            totals[result.verdict] += 1
            right += result.is_right is not False
            if result.verdict in FINDINGS or (arguments.misses and result.verdict == "unknown"):
                save(result, folder := arguments.output / result.case.name)
                truth = "wrong" if result.is_right is False else "right"
                flags = ["--reassociate"] * result.case.may_reassociate
                edits = f"{truth}: {' '.join([*result.case.edits, *flags])}"
                summary = result.explanation.strip().splitlines()[-1]
                print(f"{result.verdict}: {folder} ({edits}): {summary}", flush=True)
    counts = ", ".join(f"{word} {count}" for word, count in totals.items())
    print(f"{len(names)} cases, of which {right} agree in all runs: {counts}")
    return int(any(totals[word] for word in FINDINGS))


if __name__ == "__main__":
    sys.exit(main())
