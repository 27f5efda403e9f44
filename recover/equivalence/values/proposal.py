"""A target that is no order of the source's statements, but may compute the same values."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from recover.analysis.dependences import Dependences
from recover.analysis.summary.facts import NO_FACTS, Fit, TargetFacts
from recover.check.instances import RejectedError
from recover.check.memory.reductions import with_reductions
from recover.check.pairs import ScopPair
from recover.check.races import check_races
from recover.check.scops import kernels_of
from recover.check.values.flows import Flows
from recover.check.values.graph import ValueGraph, comparing
from recover.check.verdict import Proved, Unknown
from recover.equivalence.kernels import kernel_of
from recover.equivalence.proposal import Proposal
from recover.equivalence.sides import Match, ProgramStatement, sides_of
from recover.equivalence.values.failures import FailedClaimError
from recover.equivalence.values.proof import Proof
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.poly.scop.reading import Scop
from recover.support.errors import InputError, UndecidedError
from recover.support.phrases import listing

_REPEATS = "the target runs some instances more than once"


def by_values(pair: ScopPair) -> Proposal | Unknown | None:
    """Its schedule is the nearest to the target's order that the source's variables allow."""
    kernel = kernel_of(replace(pair.source, context=pair.context))
    owns, others = sides_of(kernel, pair.target)
    with comparing(owns[0].workspace):
        try:
            proof = Proof(ValueGraph(*kernels_of(pair)), owns, others)
            proof.find(pair.may_reassociate)
        except FailedClaimError as error:
            return error.unknown(pair)
        except RejectedError:
            return None
    notes, wider = (*pair.target.notes, _note(pair)), proof
    with suppress(UndecidedError), owns[0].workspace.query("which values the target repeats"):
        wider = proof.with_idle_instances()
        notes += (_REPEATS,) if wider.repeats_work else ()
    proposal = Proposal(wider.certificate(), None, notes, pair.target)
    find_order = partial(_with_order, proposal, proof, pair, kernel, owns)
    return proposal._replace(find_order=cache(find_order))


def _with_order(
    proposal: Proposal, proof: Proof, pair: ScopPair, kernel: Kernel, owns: list[ProgramStatement]
) -> Proposal:
    from recover.equivalence.packs import packed_arrays, with_packs
    from recover.equivalence.values.schedules import nearest_order

    facts = NO_FACTS
    try:
        with owns[0].workspace.query("which sums the target regroups"):
            facts = TargetFacts(regrouped=(*_regrouped(proof).items(),))
        facts = facts._replace(packed=(*packed_arrays(proof),))
        dependences = Dependences(with_reductions(kernel) if pair.may_reassociate else kernel)
        notes = proposal.notes
        schedule, matches, fit, cause = nearest_order(proof, owns, dependences)
        if schedule and fit is not Fit.NONE:
            if _has_foreign_marks(schedule, dependences, pair):
                schedule = schedule.sequential()
                notes += ("left out the target's marks, which the source's variables do not allow",)
            schedule = with_packs(proof, schedule, matches)
    except (InputError, UndecidedError) as error:
        return proposal._replace(facts=facts._replace(fit=Fit.NONE, cause=error.cause))
    if _REPEATS in notes and fit in (Fit.EXACT, Fit.REMAINDERS):
        fit, cause = Fit.NEAREST, "a script runs each instance once"
    held = frozenset(
        a for m in matches if _stored(m.target) <= pair.dead for a in _stored(m.statement)
    )
    return proposal._replace(
        schedule=FlatSchedule.of(schedule) if schedule else None,
        notes=(*notes, *_absent(proof, matches)),
        parts=tuple(match.mapped for match in matches),
        facts=facts._replace(fit=fit, cause=cause, held=held),
    )


def _regrouped(proof: Proof) -> dict[str, int]:
    """Also the sums that have one accumulator at a time, if the target alone adds up such parts."""

    def adds_parts(side: Flows) -> bool:
        terms = (term for each in side.assignments for term in each.value.parts())
        return any(t.operator == "+" and all(map(side.is_followed, t.operands)) for t in terms)

    is_in_parts = adds_parts(proof.target) and not adds_parts(proof.source)
    return {own.element.array: 1 for own, _ in proof.summands if is_in_parts} | proof.regrouped


def _absent(proof: Proof, matches: Sequence[Match]) -> Iterator[str]:
    """A script has to run the loops that only copy, even where the target has none."""
    from recover.equivalence.values.unmatched import has_own_loop

    matched = {match.statement for match in matches}
    for own in filter(proof.source.is_move, proof.source.assignments):
        statement = proof.statements[own]
        if matched and has_own_loop(statement, matched) and (place := statement.flat.location):
            yield f"the target does without the copy in the source's line {place.line}"


def _has_foreign_marks(schedule: Schedule, dependences: Dependences, pair: ScopPair) -> bool:
    """Whether its marks are right for the target's variables alone."""
    return not dependences.is_legal(schedule) and isinstance(
        check_races(pair.target, pair.context, may_reassociate=True), Proved
    )


def _stored(statement: ProgramStatement) -> set[str]:
    return {access.array for access in statement.computation.accesses or () if access.is_write}


def _note(pair: ScopPair) -> str:
    def scratch(side: Scop) -> list[str]:
        return sorted({a.array for a in accesses_of(side.computations) if a.is_write} & pair.dead)

    theirs = (pair.spellings.get(name, name) for name in scratch(pair.target))
    owned = {"source": scratch(pair.source), "target": sorted(theirs)}
    held = ", and ".join(f"the {who}'s {listing(own)}" for who, own in owned.items() if own)
    return f"matched the two by their values, which were followed through {held or 'memory'}"
