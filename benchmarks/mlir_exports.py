"""Export the PolyBench targets with `--ops recover` and `--ops polymorphous`, and run the modules.

A target counts for `recover` if stock mlir-opt verifies its module, the module reads back to the
same script, and the applied module gives the bits of the untransformed kernel under mlir-runner.
A `tiled` target counts for `polymorphous` if its module reads back to the target's order.
"""

import argparse
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from benchmarks.mlir_run import run_module
from recover.analysis.dependences import Dependences
from recover.analysis.order import same_order
from recover.api.changes import load_change
from recover.api.diff import diff_pair
from recover.api.module import load_module
from recover.codegen.mlir import writer as mlir
from recover.codegen.mlir.loop_writer import affine_module
from recover.codegen.mlir.signature import all_parameters
from recover.dialects.polymorphous import writer as polymorphous
from recover.dialects.recover_ops import writer as recover_ops
from recover.dialects.recover_ops.ops import irdl as definitions
from recover.equivalence.pair import Pair
from recover.poly.flat import FlatSchedule
from recover.poly.scop.kernel import Kernel
from recover.support.errors import CheckFailedError
from recover.system.llvm import mlir_opt
from recover.transform.script import Script

TARGETS = Path(__file__).parent.parent / "polybench_targets"
WANTED_POLYMORPHOUS = 20


def results(module: str, kernel: Kernel) -> dict[str, tuple[int, ...]]:
    """Sizes are unequal, and past one tile of 32."""
    sizes = {name: 35 + 2 * k for k, name in enumerate(all_parameters(kernel))}
    return run_module(module, kernel, sizes)


@cache
def untransformed(kernel: Kernel) -> dict[str, tuple[int, ...]]:
    return results(affine_module(kernel, kernel.schedule), kernel)


def check_recover(pair: Pair, script: Script, irdl: Path) -> str:
    module = recover_ops.export(pair.kernel, script)
    mlir_opt(module, f"--irdl-file={irdl}")
    applied = load_module(module)
    if applied.script != script:
        return "WRONG: another script"
    same = results(mlir.write(applied.kernel, applied.target), pair.kernel) == untransformed(
        pair.kernel
    )
    return "ok" if same else "WRONG: other results"


def check_polymorphous(pair: Pair, script: Script) -> str:
    try:
        module = polymorphous.export(pair.kernel, script)
    except CheckFailedError as error:
        return f"refused: {error}"
    applied = load_module(module)
    if not same_order(FlatSchedule.of(applied.target), pair.target_as_read):
        return "WRONG: another order"
    if results(mlir.write(applied.kernel, applied.target), pair.kernel) != untransformed(
        pair.kernel
    ):
        return "WRONG: other results"
    return "ok, with the correction" if applied.notes else "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="default: all")
    kernels = parser.parse_args().kernels
    tried, passed, wrong = Counter[str](), Counter[str](), 0
    with tempfile.TemporaryDirectory() as folder:
        irdl = Path(folder, "recover.irdl.mlir")
        irdl.write_text(definitions())
        for target in sorted(TARGETS.glob("*/pluto-*.txt")):
            name, configuration = target.parent.name, target.stem.removeprefix("pluto-")
            if kernels and name not in kernels:
                continue
            pair = load_change(target.with_name(f"{name}.c"), target)
            if not Dependences(pair.kernel).is_legal(pair.target):
                print(f"{name}/{configuration}: illegal, so not exported")
                continue
            script = diff_pair(pair).script
            outcomes = {"recover": check_recover(pair, script, irdl)}
            if configuration == "tiled":
                outcomes["polymorphous"] = check_polymorphous(pair, script)
            for ops, outcome in outcomes.items():
                print(f"{name}/{configuration}, {ops}: {outcome}", flush=True)
                tried[ops] += 1
                passed[ops] += outcome.startswith("ok")
                wrong += outcome.startswith("WRONG")
    for ops in tried:
        print(f"--ops {ops}: {passed[ops]} of {tried[ops]} legal targets")
    return int(bool(wrong) or (not kernels and passed["polymorphous"] < WANTED_POLYMORPHOUS))


if __name__ == "__main__":
    sys.exit(main())
