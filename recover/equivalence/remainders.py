"""A target that reorders the source's instances, told without pieces for its remainders."""

from collections.abc import Sequence
from contextlib import suppress

from recover.analysis.dependences import Dependences
from recover.analysis.summary.facts import Fit, TargetFacts
from recover.equivalence.proposal import Proposal
from recover.equivalence.reconstruction.main_copies import main_orders
from recover.equivalence.sides import Match, ProgramStatement
from recover.poly.flat import FlatSchedule
from recover.poly.marks import UNROLL
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError, UndecidedError


def without_remainders(
    proposal: Proposal, kernel: Kernel, source: Sequence[ProgramStatement], matches: Sequence[Match]
) -> Proposal:
    """The proposal with the order of the main copies in place of its pieces, if that is legal."""
    assert proposal.schedule
    if not any(s.pieces[1:] for s in proposal.schedule.statements):
        return proposal
    with suppress(InputError, UndecidedError):
        dependences = Dependences(kernel)
        for schedule, fit, branch in main_orders(source, matches):
            if fit is Fit.NEAREST or len(schedule.statements) < len(source):
                break
            if fit is Fit.EXACT and schedule.statements == kernel.schedule.statements:
                break  # Peeling is all that was done.
            if fit is not Fit.EXACT and any(map(_is_jammed_in_a_tile, schedule)):
                return proposal._replace(facts=TargetFacts(order=schedule, branch=branch))
            if dependences.is_legal(schedule):
                flat, pieces = FlatSchedule.of(schedule), proposal.schedule
                return proposal._replace(
                    schedule=flat, facts=TargetFacts(fit, branch=branch), in_pieces=pieces
                )
    return proposal


def _is_jammed_in_a_tile(statement: Statement) -> bool:
    """Pluto writes such loops, and a script for a scheduler's code is to give its very order."""
    unrolled = (statement.alpha[mark.level] for mark in statement.marks if mark.kind == UNROLL)
    iterators = {atom for row in unrolled for atom in row.atoms() if isinstance(atom, int)}
    return any(
        sum(bool(r.floors()) and k in r.atoms() for r in statement.alpha) > 1 for k in iterators
    )
