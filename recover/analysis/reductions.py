"""The reductions of a kernel, and the marked loops that carry them."""

from collections.abc import Iterator

from recover.analysis.dependences import Dependences
from recover.check.memory.reductions import reduction_of
from recover.poly.schedule import Path, Schedule
from recover.poly.scop.findings import Reduction
from recover.poly.scop.kernel import Computation, Kernel


def reductions(kernel: Kernel) -> Iterator[Reduction]:
    """The updates that meet another of their kind: `A[i] += x` once for each element is none."""
    found = {r.statement: r for r in filter(None, map(reduction_of, kernel.computations))}
    strict, meeting = Dependences(kernel.without_reassociation()), set()
    for source, sink in strict.links(kernel.schedule):
        a, b = found.get(source.whole), found.get(sink.whole)
        is_alike = a and b and (a.array, a.operator) == (b.array, b.operator)
        if a and is_alike and strict.meet(source, sink, a.array):
            meeting |= {source.whole, sink.whole}
    return (update for name, update in found.items() if name in meeting)


def carried_reductions(kernel: Kernel, schedule: Schedule) -> dict[Path, list[Computation]]:
    """For each parallel or vectorized loop, the updates that meet across its iterations."""
    reduced = {c.statement: c.reduced for c in kernel.computations if c.reduced}
    if not reduced or not schedule.marks:
        return {}
    names: dict[Path, set[str]] = {}
    strict = Dependences(kernel.for_any_size().without_reassociation())
    for source, sink, mark in strict.races(schedule):
        is_update = source.whole in reduced and sink.whole in reduced
        if is_update and strict.wrong(source, sink, ("output", reduced[source.whole]), mark):
            loop = source.beta[: mark.level + 1]
            names.setdefault(loop, set()).update((source.whole, sink.whole))
    return {
        path: [c for c in kernel.computations if c.statement in own] for path, own in names.items()
    }
