"""Write each legal target in polybench_targets/ as C and as MLIR, and read it back as a program.

    python -m benchmarks.round_trips [--jobs N] [PATTERN ...]     # such as 'gemm/*' '*/isl-*.mlir'

The MLIR is stripped of recover's own attributes. A trip is good if the program is proved to run the
kernel's statements in the target's order, within the time that `verify` has.
"""

import argparse
import sys
from collections import Counter
from fnmatch import fnmatch

import recover
from benchmarks.mlir_passes import without_attributes
from benchmarks.native_sweep import ILLEGAL, TARGETS, target_names
from recover.analysis.order import same_order
from recover.api.changes import load_change
from recover.api.legality import legality_of
from recover.poly.flat import FlatSchedule
from recover.support.clock import TIMEOUT, time_limit
from recover.system.workers import run_all

LANGUAGES = ("c", "mlir")
WANTED = 290 / 302


def fault(case: str) -> str | None:
    name, _, language = case.rpartition(".")
    kernel = name.partition("/")[0]
    source = TARGETS / kernel / f"{kernel}.c"
    script = recover.diff(source, TARGETS / f"{name}.txt").script
    written = recover.apply(source, script, to=language)
    with time_limit(TIMEOUT):
        pair = load_change(source, without_attributes(written.text))
    if not (legality := legality_of(pair)).legal:
        return str(legality.doubt or legality.witness)
    is_same = same_order(FlatSchedule.of(written.schedule), pair.target_as_read)
    return None if is_same else "it is read in another order"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--jobs", type=int, help="default: one for each processor")
    arguments = parser.parse_args()
    cases = [f"{n}.{to}" for n in target_names() if n not in ILLEGAL for to in LANGUAGES]
    cases = [case for case in cases if any(fnmatch(case, p) for p in arguments.patterns)]
    if not cases:
        parser.error("no case matches")
    tried, good = Counter[str](), Counter[str]()
    # A worker cannot import `__main__`.
    from benchmarks.round_trips import fault

    for outcome in run_all(fault, cases, jobs=arguments.jobs, timeout=2 * TIMEOUT):
        case = cases[outcome.index]
        language, found = case.rpartition(".")[2], outcome.result or outcome.error
        tried[language] += 1
        good[language] += not found
        if found:
            print(f"{case}: {str(found).splitlines()[0]} ({outcome.seconds:.0f} s)", flush=True)
    for language, count in tried.items():
        print(f"--to {language}: {good[language]} of {count} read back to the same order")
    return int(any(good[language] < WANTED * count for language, count in tried.items()))


if __name__ == "__main__":
    sys.exit(main())
