"""The one answer to "is it legal?" that every command gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

from recover.analysis.dependences import Dependences, needs_named_sizes
from recover.analysis.effects import Effects, effects
from recover.api import races, temporaries
from recover.equivalence.premises import Premises
from recover.poly.linear import RowSpace
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Doubt, of_values
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.support.errors import UndecidedError

_REASSOCIATE = "all that it breaks is the order of reductions, which --reassociate allows"


def legality_of(
    dependences: Dependences, schedule: Schedule, premises: Premises, most: int = 1
) -> Legality:
    """The verdict on running a kernel under a schedule, with up to `most` violations."""
    kernel = dependences.kernel
    if doubt := premises.doubt or kernel.thread_doubt(schedule):
        return Legality(doubt=doubt)
    exact = races.exact_folds(kernel, premises)
    if exact:
        dependences = Dependences(kernel := races.with_reassociation(kernel, exact))
    violations = chain(
        dependences.violations(schedule), temporaries.storage_violations(kernel, schedule, premises)
    )
    doubts: list[Doubt] = []
    placed = (races.with_pragma(violation, schedule, premises) for violation in violations)
    witnesses = chain(
        races.unseen_races(kernel, schedule, premises, doubts),
        _witnesses(kernel, placed, premises, doubts),
    )
    found = tuple(islice(witnesses, most))
    if doubts and not found:
        return Legality(doubt=doubts[0])
    is_tied = premises.needs_sizes or bool(found) or _needs_sizes(kernel, schedule, premises)
    sizes = of_values(kernel.named_sizes if is_tied else ())
    assumptions = tuple(dict.fromkeys((*sizes, *kernel.assumptions, *premises.assumptions)))
    if found:
        is_mended = not any(loop.shared for loop in premises.threads)
        is_mended = is_mended and temporaries.only_reassociates(kernel, schedule, premises)
        way_out = _REASSOCIATE if is_mended else ""
        return Legality(False, found, assumptions, way_out=way_out)
    copies = () if premises.has_storage else temporaries.copies_needed(kernel, schedule)
    rounded = temporaries.reassociation_needed(kernel, schedule)
    return Legality(
        True, (), (*assumptions, *copies, *(a for a in rounded if a.names[0] not in exact))
    )


def is_proved(dependences: Dependences, schedule: Schedule) -> bool:
    """Whether `legality_of` calls a script's result legal, without its search for a witness."""
    return not dependences.kernel.thread_doubt(schedule) and dependences.is_legal(schedule)


def _needs_sizes(kernel: Kernel, schedule: Schedule, premises: Premises) -> bool:
    elsewhere = temporaries.storage_violations(kernel.for_any_size(), schedule, premises)
    return bool(kernel.named_sizes) and (needs_named_sizes(kernel, schedule) or any(elsewhere))


@contextmanager
def refuting(premises: Premises) -> Iterator[None]:
    """Where no verdict on a program can be reached within, look for an element that differs."""
    try:
        yield
    except UndecidedError as error:
        if premises.programs is None:
            raise
        raise UndecidedError(
            *premises.programs.explained(Doubt(error.cause, error.location))
        ) from None


def assessed(
    kernel: Kernel, schedule: Schedule, premises: Premises
) -> tuple[Legality, Effects | None]:
    """For a command that gives its result whatever the verdict."""
    try:
        dependences = Dependences(kernel)
        legality = legality_of(dependences, schedule, premises)
        return legality, effects(dependences, schedule) if legality.legal else None
    except UndecidedError:
        return Legality(is_past_limit=True), None


def _witnesses(
    kernel: Kernel, violations: Iterator[Violation], premises: Premises, doubts: list[Doubt]
) -> Iterator[Violation]:
    """Those violations that are the target's own, and do not come from how recover read it."""
    for found in violations:
        if found.loop is not None and found.array in premises.kept:
            continue
        if doubt := races.doubt_about(kernel, found, premises):
            doubts.append(doubt)
        elif _may_be_apart(kernel, premises, found):
            cause = (
                f"the target's order needs a {found.array} for each iteration, which it may have"
            )
            doubts.append(Doubt(f"{cause}; recover takes that for one variable"))
        elif premises.is_inferred and found.loop is None and _is_between_twins(kernel, found):
            doubts.append(Doubt(f"cannot tell {found.source} from {found.sink} in the target"))
            return
        else:
            yield found


def _may_be_apart(kernel: Kernel, premises: Premises, violation: Violation) -> bool:
    """Whether the target may have two variables where the violation has one."""
    if violation.array not in premises.private:
        return False
    if violation.loop is not None:
        return (violation.array, True) in premises.threaded
    ends = (violation.source, violation.sink)
    own = {c.statement: c for c in kernel.computations}
    if not any(web.array == violation.array for web in own[ends[0].statement].webs):
        return True
    from recover.equivalence.work import Work

    # An instance whose subscripts do not show its iterators may have been taken for another.
    shown = (len(RowSpace(Work.of(own[end.statement]).rows)) >= len(end.point) for end in ends)
    return premises.is_inferred and not all(shown)


def _is_between_twins(kernel: Kernel, violation: Violation) -> bool:
    from recover.equivalence.work import are_twins

    return are_twins(kernel, violation.source, violation.sink, dict(violation.parameters))
