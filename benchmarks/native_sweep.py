"""Run `recover verify --native` on every target in polybench_targets/.

    python -m benchmarks.native_sweep [--jobs N] [PATTERN ...]      # such as 'gemm/*' '*/isl-*'

A legal target must pass both the isl check and the native run, and an illegal one must fail both.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from recover import RecoverError
from recover.api.verify import verify

TARGETS = Path(__file__).parent.parent / "polybench_targets"
ILLEGAL = ("adi/pluto-tiled", "adi/pluto-wavefront")


def target_names() -> list[str]:
    return sorted(f"{path.parent.name}/{path.stem}" for path in TARGETS.glob("*/*.txt"))


def fault(name: str) -> str | None:
    """What is not as it should be with one target, if anything."""
    kernel = name.partition("/")[0]
    try:
        verdict = verify(TARGETS / kernel / f"{kernel}.c", TARGETS / f"{name}.txt", native=True)
    except RecoverError as error:
        return str(error)
    check, is_legal = verdict.native, name not in ILLEGAL
    if verdict.legal != is_legal:
        return f"isl says that it is {'legal' if verdict.legal else 'illegal'}"
    if check is None or check.agrees != is_legal or check.method != "bodies":
        return f"the native check {check}"
    return "; ".join(check.notes) or None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--jobs", type=int, help="default: one for each processor")
    arguments = parser.parse_args()
    names = [n for n in target_names() if any(Path(n).match(p) for p in arguments.patterns)]
    if not names:
        parser.error("no target matches")
    start, faults = time.monotonic(), 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for name, found in zip(names, pool.map(fault, names), strict=True):
            faults += found is not None
            expected = "fails both checks, as it must" if name in ILLEGAL else "passes"
            print(f"{name}: {f'FAULT: {found}' if found else expected}", flush=True)
    print(f"{len(names)} targets, {faults} faults, {time.monotonic() - start:.0f} s")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
