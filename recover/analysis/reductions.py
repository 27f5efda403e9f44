"""The reductions of a kernel, and the marked loops that carry them."""

from collections.abc import Iterator
from itertools import product

from recover.analysis.dependences import Dependences
from recover.check.memory.collisions import concurrent_marks, witness
from recover.check.memory.reductions import reduction_of
from recover.poly.schedule import Path, Schedule
from recover.poly.scop.findings import Reduction, Violation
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


def racing_updates(kernel: Kernel, schedule: Schedule) -> Iterator[Violation]:
    """Updates that may be reassociated, and that a marked loop runs at the same time."""
    writes = {
        c.statement: [a for a in c.accesses or () if a.is_write]
        for c in kernel.computations
        if c.reduction
    }
    if not writes or not schedule.marks:
        return
    strict = Dependences(kernel.without_reassociation())
    for source, sink in strict.links(schedule):
        a, b = writes.get(source.whole), writes.get(sink.whole)
        if a and b and strict.meet(source, sink, array := a[0].array):
            for mark in concurrent_marks(source, sink):
                pairs = strict.open_at(source, sink, mark.level, ("output", array))
                rows = source.alpha[mark.level], sink.alpha[mark.level]
                if carried := pairs.forward(rows) or pairs.backward(rows):
                    yield witness(source, sink, [*product(a, b)], carried, mark)


def carried_reductions(kernel: Kernel, schedule: Schedule) -> dict[Path, list[Computation]]:
    """For each parallel or vectorized loop, the updates that meet across its iterations."""
    names: dict[Path, set[str]] = {}
    for race in racing_updates(kernel.for_any_size(), schedule):
        names.setdefault(race.loop or (), set()).update(
            (race.source.statement, race.sink.statement)
        )
    return {
        path: [c for c in kernel.computations if c.statement in own] for path, own in names.items()
    }
