"""What a verdict has to say about the pragmas and clauses of a target that is a program."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import reduce
from itertools import product

from recover.analysis.collisions import concurrent_marks, shared_rows, witness
from recover.analysis.pairs import Pairs, PairSpace
from recover.equivalence.premises import Premises, Threads
from recover.poly.domain import Domain
from recover.poly.marks import Mark
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop import c_types
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Access, Kernel
from recover.poly.workspace import Workspace
from recover.support.errors import Location


def exact_folds(kernel: Kernel, premises: Premises) -> frozenset[str]:
    """The integers that threads fold values into: they come out the same in any order."""
    integers = (a.name for a in kernel.arrays if a.element and c_types.is_integer(a.element))
    return premises.folded.intersection(integers)


def with_reassociation(kernel: Kernel, arrays: Collection[str]) -> Kernel:
    """The kernel with leave to reorder the updates of these variables."""
    from recover.analysis.reductions import reassociated

    pairs = zip(kernel.computations, reassociated(kernel.computations), strict=True)
    return replace(kernel, computations=tuple(b if b.reduced in arrays else a for a, b in pairs))


def with_pragma(violation: Violation, schedule: Schedule, premises: Premises) -> Violation:
    """A race with the place of its loop's pragma."""
    if violation.loop is None or not premises.threads:
        return violation
    first = premises.place_of(violation.source, dict(violation.parameters))
    loops = [t for t in premises.threads if t.kind == violation.mark]
    if first and (around := [loop for loop in loops if first in loop.places]):
        marks = schedule.beneath(violation.loop)[0].marks
        outer = sum(m.kind == violation.mark and m.level < len(violation.loop) - 1 for m in marks)
        return replace(violation, pragma=around[min(outer, len(around) - 1)].pragma)
    pragmas = {loop.pragma for loop in loops if violation.array in loop.written}
    return replace(violation, pragma=pragmas.pop()) if len(pragmas) == 1 else violation


def doubt_about(kernel: Kernel, violation: Violation, premises: Premises) -> Doubt | None:
    """Why a seeming race may be none: a clause or a lock may keep its instances apart."""
    array = violation.array
    if violation.loop is None or array not in premises.folded | premises.partly_folded:
        return None
    if array in premises.partly_folded:
        bare = [loop.pragma for loop in premises.threads if array in loop.racing]
        return None if violation.pragma in bare else _may_race(array, violation.pragma)
    ends = {violation.source.statement, violation.sink.statement}
    before, after = (
        {c.reduction for c in each.computations if c.statement in ends}
        for each in (kernel, with_reassociation(kernel, [array]))
    )
    if None not in before or None in after or len(after) > 1:
        return _may_race(array, violation.pragma)
    cause = f"this loop updates {array} in any order, which changes its rounding"
    return Doubt(f"{cause}; --reassociate allows that", violation.pragma)


def _may_race(array: str, pragma: Location | None) -> Doubt:
    return Doubt(f"cannot tell whether clauses and locks keep the uses of {array} apart", pragma)


def unseen_races(
    kernel: Kernel, schedule: Schedule, premises: Premises, doubts: list[Doubt]
) -> Iterator[Violation]:
    """One for each variable that threads share though the source's statements do not show it."""
    seen = set()
    for loop in premises.threads:
        for name, places in loop.shared:
            if name in seen:
                continue
            if race := next(_races(kernel, schedule, premises, loop, name, places), None):
                seen.add(name)
                yield replace(race, pragma=loop.pragma)
            else:
                doubts.append(Doubt(f"the threads of this loop share {name}", loop.pragma))


def _races(
    kernel: Kernel,
    schedule: Schedule,
    premises: Premises,
    loop: Threads,
    name: str,
    places: frozenset[Location | None],
) -> Iterator[Violation]:
    workspace = Workspace(tuple(dict.fromkeys((*kernel.parameters, *schedule.parameters))))
    users = [
        (s, s.instances & place.instances())
        for place in premises.places
        for s in schedule
        if s.whole == place.statement and place.store.location in places
    ]
    around = [t for t in premises.threads if t.kind == loop.kind and places <= t.places]
    write = Access(name, (), is_write=True)
    for first, second in product(users, repeat=2):
        a, b = first[0], second[0]
        marks = [mark for mark in concurrent_marks(a, b) if mark.kind == loop.kind]
        for mark in marks[around.index(loop) :][:1]:
            if pairs := _across(workspace, kernel.context, first, second, mark):
                yield witness(a, b, [(write, write)], pairs, mark)


def _across(
    workspace: Workspace,
    context: Domain,
    first: tuple[Statement, Domain],
    second: tuple[Statement, Domain],
    mark: Mark,
) -> Pairs:
    """The pairs of instances that are in two iterations of one run of the marked loop."""
    (a, own), (b, other) = first, second
    space, rows = PairSpace(workspace, len(a.iterators), len(b.iterators)), shared_rows(a, b)
    with workspace.query("two iterations of a marked loop"):
        pairs = Pairs(space, space.within(own, other).intersect(space.where(context)))
    return reduce(Pairs.tied, rows[: mark.level], pairs).forward(rows[mark.level])
