"""The checker's answer to "is it legal?", as every command gives it."""

from recover.analysis.dependences import Dependences
from recover.analysis.effects import Effects, effects
from recover.check.schedules import check_schedule
from recover.check.verdict import Answer, Proved, Refuted, Unknown
from recover.equivalence.pair import Pair
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.support.errors import UndecidedError


def as_legality(answer: Answer, further: tuple[Assumption, ...] = ()) -> Legality:
    """`further` has what the answer rests on, besides its own assumptions."""
    if isinstance(answer, Proved):
        return Legality(legal=True, assumptions=(*dict.fromkeys(answer.assumptions + further),))
    if isinstance(answer, Refuted):
        assumptions = (*dict.fromkeys(answer.assumptions + further),)
        return Legality(False, answer.violations, assumptions, way_out=answer.way_out)
    return Legality(doubt=answer.doubt, is_past_limit=answer.is_past_limit)


def schedule_legality(kernel: Kernel, schedule: Schedule, most: int = 1) -> Legality:
    """The verdict on running a kernel under a schedule, with up to `most` violations."""
    return as_legality(check_schedule(kernel, schedule, most))


def legality_of(pair: Pair, most: int = 1, dependences: Dependences | None = None) -> Legality:
    """The verdict on a pair's target. The `dependences` of its kernel save time."""
    if pair.doubt:
        return Legality(doubt=pair.doubt)
    if pair.answer is not None:
        legality = as_legality(pair.answer, pair.assumptions)
        return legality._replace(violations=legality.violations[:most])
    kernel = pair.kernel
    if pair.has_storage and any(c.webs or c.reduction for c in kernel.computations):
        kernel = kernel.without_copies()
        answer = check_schedule(kernel, pair.target, most, has_clauses=False)
    else:
        answer = check_schedule(kernel, pair.target, most, dependences)
    if pair.tree and isinstance(answer, Proved):
        from recover.check.bands import check_claims

        answer = check_claims(kernel, pair.tree, answer, most, dependences)
    if isinstance(answer, Unknown) and not kernel.has_accesses:
        return Legality()  # There is nothing to doubt, and a native run can still test it.
    return as_legality(answer, pair.assumptions)


def legality_as_schedule(pair: Pair) -> Legality:
    """For a command that writes the target's order for the source's own statements.

    A proof for a program says nothing of the schedule that was reconstructed from it.
    """
    if not (found := legality_of(pair)) or pair.answer is None:
        return found
    if own := schedule_legality(pair.kernel, pair.target):
        return own._replace(assumptions=(*dict.fromkeys(found.assumptions + own.assumptions),))
    cause = "the target is proved, but not its order for the source's own statements"
    return Legality(doubt=Doubt(f"{cause}: {own.doubt or own.witness}"))


def assessed(pair: Pair) -> tuple[Legality, Effects | None]:
    """For a command that gives its result whatever the verdict."""
    try:
        dependences = Dependences(pair.kernel)
        legality = legality_of(pair, dependences=dependences)
        return legality, effects(dependences, pair.target) if legality.legal else None
    except UndecidedError:
        return Legality(is_past_limit=True), None
