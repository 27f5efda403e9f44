"""Time of the `recover apply --to c` process, which reads its result back, on polybench_targets/.

    python -m benchmarks.writing [--every N]

`python -c "import islpy"` is run before each target, so that a change in load meets both alike.
"""

import argparse
import statistics
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import recover
from benchmarks.native_sweep import ILLEGAL, TARGETS, target_names
from benchmarks.program_speed import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth target")
    names = [name for name in target_names() if name not in ILLEGAL][:: parser.parse_args().every]
    command, baselines, times = Path(sys.executable).with_name("recover"), [], []
    for name in names:
        kernel = name.partition("/")[0]
        source = TARGETS / kernel / f"{kernel}.c"
        baselines.append(run(sys.executable, "-c", "import islpy").seconds)
        with NamedTemporaryFile("w") as script:
            print(recover.diff(source, TARGETS / f"{name}.txt").script, file=script, flush=True)
            seconds, status = run(command, "apply", source, script.name, "--to", "c")
        if status:
            sys.exit(f"{name}: apply exits with {status}")
        times.append(seconds)
    median, baseline = statistics.median(times), statistics.median(baselines)
    print(f"median of {len(times)}: {median:.2f} s, {median / baseline:.1f} times the baseline")


if __name__ == "__main__":
    main()
