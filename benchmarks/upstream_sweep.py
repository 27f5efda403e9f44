"""Have stock mlir-opt carry out every legal PolyBench target that `--ops upstream` exports.

    python -m benchmarks.upstream_sweep [KERNEL ...]

Two things are checked for each. The payload must give the source's results bit for bit, before the
sequence and after it. And with bodies that only hash their instance into a running total, it must
end with the total of the target as isl generates it, so the order of instances is the target's.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.mlir_run import run_module
from recover.analysis.dependences import Dependences
from recover.api.changes import load_change
from recover.api.diff import diff_pair
from recover.codegen.mlir.loop_writer import affine_module
from recover.dialects.upstream import writer as upstream
from recover.equivalence.pair import Pair
from recover.poly.row import Row
from recover.poly.scop.body import Index, Literal, Load, Operation, Store
from recover.poly.scop.kernel import Array, Kernel
from recover.support.errors import CheckFailedError
from recover.transform.script import Script

TARGETS = Path(__file__).parent.parent / "polybench_targets"
INTERPRETER = ["--transform-interpreter"]
FIRST_SIZE = 35
"""Past Pluto's tile size, so that there are whole tiles and partial ones."""


@dataclass(frozen=True)
class Verdict:
    same_results: bool
    same_order: bool
    has_ops: bool
    """False where the distributed payload is the target already."""

    def __str__(self) -> str:
        if not self.same_results:
            return "WRONG RESULTS"
        if not self.same_order:
            return "WRONG ORDER"
        return "carried out" if self.has_ops else "needs no op"


def carried_out(pair: Pair, script: Script, first_size: int = FIRST_SIZE) -> Verdict:
    """Raises `CheckFailedError` if the script is not exported."""
    sizes = {name: first_size + 2 * k for k, name in enumerate(pair.source.parameters)}

    kernel, tracer = pair.kernel, tracing(pair.kernel)
    module, traced = (upstream.export(k, script, alike=pair.target) for k in (kernel, tracer))
    results = run_module(affine_module(kernel, pair.source), kernel, sizes)
    trace = run_module(affine_module(tracer, pair.target), tracer, sizes)
    return Verdict(
        all(run_module(module, kernel, sizes, passes=p) == results for p in ([], INTERPRETER)),
        run_module(traced, tracer, sizes, passes=INTERPRETER) == trace,
        "transform.structured." in module,
    )


def tracing(kernel: Kernel) -> Kernel:
    """The kernel with bodies that hash their instance. The accesses, and so the route, stay."""
    word = "unsigned long"
    total = Load(word, "trace", ())
    scaled = Operation(word, "*", (total, Literal(word, 6364136223846793005)))
    ranks = {s.whole: len(s.iterators) for s in kernel.schedule}
    computations = []
    for number, computation in enumerate(kernel.computations, 1):
        weights = {k: 1009 ** (k + 1) for k in range(ranks[computation.statement])}
        instance = Index(word, Row.of(weights, number))
        body = Store(word, total, Operation(word, "+", (scaled, instance)))
        computations.append(replace(computation, body=(body,)))
    return replace(kernel, computations=tuple(computations), arrays=(Array("trace", word, ()),))


def pairs_of(kernel: str) -> Iterator[tuple[str, Pair]]:
    for target in sorted((TARGETS / kernel).glob("pluto-*.txt")):
        yield (
            target.stem.removeprefix("pluto-"),
            load_change(target.with_name(f"{kernel}.c"), target),
        )


def main(kernels: list[str]) -> int:
    reordered: list[str] = []
    exported = wrong = 0
    for kernel in kernels or sorted(path.stem for path in TARGETS.glob("*/*.c")):
        for name, pair in pairs_of(kernel):
            if not Dependences(pair.kernel).is_legal(pair.target):
                print(f"{kernel} {name}: illegal")
                continue
            found = diff_pair(pair)
            try:
                verdict = carried_out(pair, found.script)
            except CheckFailedError as refusal:
                print(f"{kernel} {name}: {str(refusal).partition(', cannot')[0]} is refused")
                continue
            print(f"{kernel} {name}: {verdict}", flush=True)
            exported += 1
            if not (verdict.same_results and verdict.same_order):
                wrong += 1
            elif verdict.has_ops and not found.same_order:
                reordered.append(kernel)
    print(
        f"{exported} targets exported, {wrong} wrong; stock ops take {len(reordered)} targets"
        f" of {len(set(reordered))} kernels to an order other than the source's"
    )
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
