"""Obligations 4 and 5 for another schedule of a kernel's own statements, as a script gives."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from recover.check.memory.dependences import DependenceTest
from recover.check.verdict import Answer, Proved, Refuted, Unknown
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption, Doubt, of_reassociation, of_values
from recover.poly.scop.kernel import Access, Computation, Kernel, Web
from recover.support.phrases import listing

REASSOCIATE = "all that it breaks is the order of reductions, which --reassociate allows"


def check_schedule(
    kernel: Kernel,
    schedule: Schedule,
    most: int = 1,
    test: DependenceTest | None = None,
    *,
    has_clauses: bool = True,
) -> Answer:
    """Proved if no conflicting instances change places, or run at the same time.

    A refutation has up to `most` violations. With 0, a proof lists each assumption that it may
    need, and does not ask whether it does. A `test` of this very kernel saves time. A target
    that is given as it runs, unless it `has_clauses`, may not update one element in two threads.
    """
    if doubt := kernel.thread_doubt(schedule):
        return Unknown(doubt)
    if not kernel.has_accesses:
        return _check_same_order(kernel, schedule)
    if test is None or test.kernel is not kernel:
        test = DependenceTest(kernel)
    everything = (*of_values(kernel.named_sizes), *kernel.assumptions)
    if not test.is_legal(schedule):
        found = tuple(islice(test.violations(schedule), most))
        way_out = REASSOCIATE if most and only_reassociates(test, schedule) else ""
        return Refuted(found, assumptions=everything, way_out=way_out)
    if not has_clauses:
        strict = test.variant(Kernel.without_reassociation)
        if races := tuple(islice(strict.violations(schedule, races_only=True), max(most, 1))):
            return Refuted(races, assumptions=everything)
    is_tied = kernel.named_sizes and not (most and holds_at_any_size(test, schedule))
    assumptions = (
        *(everything if is_tied else kernel.assumptions),
        *_copies_needed(test, schedule if most else None),
        *of_reassociation(reassociation_needed(test, schedule if most else None)),
    )
    return Proved(tuple(dict.fromkeys(assumptions)))


def _check_same_order(kernel: Kernel, schedule: Schedule) -> Answer:
    """Without accesses, any two instances may conflict."""
    names, write = dict.fromkeys(s.whole for s in kernel.schedule), Access("", (), is_write=True)
    cautious = replace(kernel, computations=tuple(Computation(s, (write,)) for s in names))
    if DependenceTest(cautious).is_legal(schedule):
        return Proved()
    return Unknown(Doubt("the order changes, and the source has no accesses to judge it by"))


def holds_at_any_size(test: DependenceTest, schedule: Schedule) -> bool:
    """Whether the schedule is legal whatever the named sizes, as in `#define N 8`."""
    return test.variant(Kernel.for_any_size).is_legal(schedule)


def reassociation_needed(test: DependenceTest, schedule: Schedule | None) -> set[str]:
    """The variables whose updates the schedule reorders, or that any schedule may."""
    reduced = {c.reduced for c in test.kernel.computations if c.reduced}
    if not reduced or schedule is None:
        return reduced
    strict = test.variant(Kernel.without_reassociation)
    return reduced & {fault.cause[1] for fault in strict.faults(schedule)}


def only_reassociates(test: DependenceTest, schedule: Schedule) -> bool:
    """Whether an illegal schedule would be legal with permission to reassociate."""
    if not test.kernel.has_bodies:
        return False
    from recover.check.memory.reductions import with_reductions

    return test.variant(with_reductions).is_legal(schedule)


def _copies_needed(test: DependenceTest, schedule: Schedule | None) -> Iterator[Assumption]:
    """The private variables of which the schedule needs more than one, or that any may."""
    users: dict[str, dict[Web, list[str]]] = {}
    for c in test.kernel.computations:
        for web in c.webs:
            users.setdefault(web.array, {}).setdefault(web, []).append(c.statement)
    faults = [*test.variant(Kernel.without_copies).faults(schedule)] if users and schedule else []
    iterators = {s.whole: s.iterators for s in test.kernel.schedule}
    for array, webs in users.items():
        ends = {s.whole for f in faults if f.cause[1] == array for s in (f.source, f.sink)}
        own = {web: names for web, names in webs.items() if not schedule or ends & {*names}}
        loops = [iterators[names[0]][: web.depth] for web, names in own.items() if web.depth]
        owner = f"each iteration of {listing(loops[0])}" if loops else "each group of statements"
        if len(own) > 1:
            groups = "; ".join(map(listing, own.values()))
            owner = f"each group of statements ({groups}){', in each iteration,' if loops else ''}"
        if own:
            yield Assumption("private", (array,), f"{owner} has its own {array}")
