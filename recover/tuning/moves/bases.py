"""The schedules from which local moves start."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from recover.analysis.dependences import Dependences
from recover.analysis.scheduler import scheduled
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.poly.scheduler import FUSIONS, Scheduler
from recover.poly.scop.kernel import Kernel
from recover.search.recovery import recover_script
from recover.support import clock
from recover.support.errors import RecoverError
from recover.transform.script import Script
from recover.transform.steps import IndexSetSplit, Step
from recover.transform.steps.marking import marking_steps
from recover.tuning.moves.draft import Draft
from recover.tuning.planner import Problem

_MOST_PIECES = 16
_SHARE_OF_THE_TIME = 0.06
"""For each run of isl's scheduler."""
_SCHEDULERS = (*(Scheduler(fusion=fusion) for fusion in FUSIONS), Scheduler("feautrier"))


class Base(NamedTuple):
    """Moves from here keep these `dependences`."""

    dependences: Dependences
    steps: tuple[Step, ...]
    schedule: Schedule


def bases(problem: Problem) -> Iterator[Base]:
    """The source first. Only the last lets reductions run in another order, if they may."""
    strict, source = problem.strict_dependences, problem.kernel.schedule
    plain = source.with_marks({})
    unmarking = tuple(marking_steps(source, plain))
    yield Base(strict, unmarking, plain)
    with suppress(RecoverError):
        cut = _cut_at_pivots(Draft(strict, plain))
        if cut.steps and len(cut.schedule.statements) <= _MOST_PIECES * len(source.statements):
            yield Base(strict, (*unmarking, *cut.steps), cut.schedule)
    seen, seconds = {plain}, _SHARE_OF_THE_TIME * clock.seconds_left()
    find = partial(_steps_to_schedule, strict.kernel.under(plain))
    for result in [problem.workers.start(find, scheduler, seconds) for scheduler in _SCHEDULERS]:
        with suppress(RecoverError):
            steps = result()
            if (schedule := Script(steps).apply(plain)) not in seen:
                seen.add(schedule)
                yield Base(strict, (*unmarking, *steps), schedule)
    if strict is not problem.dependences:
        yield Base(problem.dependences, unmarking, plain)


def _steps_to_schedule(kernel: Kernel, scheduler: Scheduler) -> tuple[Step, ...]:
    target, _ = scheduled(kernel, scheduler)
    return recover_script(kernel.schedule, target, exact=True, effort=1).steps


def _cut_at_pivots(draft: Draft) -> Draft:
    """Where a loop passes an element that all its iterations read, that iteration stands apart."""
    for statement in draft.schedule:
        for iterator, pivot in _pivots(draft, statement):
            for relation in ("<", "=="):
                condition = f"{iterator} {relation} {pivot}"
                pieces = [s.name for s in draft.schedule if s.whole == statement.whole]
                if relation == "==":
                    pieces = [name for name in pieces if name.endswith(".1")]
                draft.add(IndexSetSplit(pieces, condition))
    return draft


def _pivots(draft: Draft, statement: Statement) -> Iterator[tuple[str, str]]:
    """Each iterator with the outer value at which a write meets a read, as j and k in A[i][k]."""
    kernel, workspace = draft.dependences.kernel, draft.dependences.workspace
    accesses = next(c for c in kernel.computations if c.statement == statement.whole).accesses or ()
    writes = [access for access in accesses if access.is_write]
    gaps = {
        (max(inner), own - other)
        for write, read in product(writes, accesses)
        if write.array == read.array
        for own, other in zip(write.subscripts, read.subscripts, strict=False)
        if own is not None and other is not None
        if (inner := [k for k in (own - other).atoms() if isinstance(k, int)])
        if own == Row.atom(max(inner)) and not other.weight(max(inner))
    }
    for position, gap in sorted(dict(gaps).items()):
        with workspace.query("whether a loop passes a pivot"):
            sides = (statement.instances & Domain.of(Constraint(side - 1)) for side in (gap, -gap))
            is_passed = not any(workspace.set("", statement.iterators, s).is_empty() for s in sides)
        if is_passed:
            yield (
                statement.iterators[position],
                (Row.atom(position) - gap).text(statement.iterators),
            )
