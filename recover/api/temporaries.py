"""What a verdict has to say about private variables and reassociated reductions."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from recover.analysis.dependences import Dependences
from recover.analysis.live_ranges import interferences
from recover.analysis.privatization import temporaries
from recover.equivalence.premises import Premises
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption, of_reassociation
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.support.errors import UndecidedError
from recover.support.phrases import listing


def storage_violations(
    kernel: Kernel, schedule: Schedule, premises: Premises
) -> Iterator[Violation]:
    """Where a target that has its own variables lets two copies, or two threads, meet in one.

    A variable that is declared in a loop is as good as one for all iterations, until they run at
    the same time: each iteration sets it before it reads it, or the target is in doubt.
    """
    seen = set()
    for found in _meetings(kernel, schedule, premises) if premises.has_storage else ():
        key = found.kind, found.array, found.source.statement, found.sink.statement
        if key not in seen:
            seen.add(key)
            yield found


def _meetings(kernel: Kernel, schedule: Schedule, premises: Premises) -> Iterator[Violation]:
    for sharing in interferences(kernel, schedule):
        yield from sharing.misorders()
        if not premises.is_unshared(sharing.array):
            yield from (race.violation() for race in sharing.races)
    if any(c.reduction for c in kernel.computations):
        from recover.analysis.reductions import racing_updates

        races = racing_updates(kernel, schedule)
        yield from (race for race in races if race.array not in premises.folded)


def copies_needed(kernel: Kernel, schedule: Schedule) -> Iterator[Assumption]:
    for sharing in interferences(kernel, schedule):
        array, conflicts = sharing.array, (*sharing.clobbers, *sharing.races)
        ends = {use.statement.whole for c in conflicts for use in (c.first, c.second)}
        own = [t for t in temporaries(kernel) if t.array == array and ends & {*t.statements}]
        owners = [f"each iteration of {listing(t.loops)}" for t in own if t.loops]
        if own[1:]:
            groups = "; ".join(listing(t.statements) for t in own)
            owners = [f"each group of statements ({groups}){', in each iteration,' * bool(owners)}"]
        yield Assumption("private", (array,), f"{owners[0]} has its own {array}")


def reassociation_needed(kernel: Kernel, schedule: Schedule) -> tuple[Assumption, ...]:
    reduced = {c.reduced for c in kernel.computations if c.reduced}
    broken = Dependences(kernel.without_reassociation()).violations(schedule) if reduced else ()
    return of_reassociation(v.array for v in broken if v.array in reduced)


def only_reassociates(kernel: Kernel, schedule: Schedule, premises: Premises) -> bool:
    """Whether an illegal schedule would be legal with leave to reassociate."""
    if not kernel.has_bodies:
        return False
    from recover.analysis.reductions import reassociated

    before = [c.reduction for c in kernel.computations]
    kernel = replace(kernel, computations=reassociated(kernel.computations))
    is_freer = before != [c.reduction for c in kernel.computations]
    with suppress(UndecidedError):
        if is_freer and Dependences(kernel).is_legal(schedule):
            return not any(storage_violations(kernel, schedule, premises))
    return False
