"""A target that is no order of the source's statements, but may compute the same values."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from recover.check.instances import RejectedError
from recover.check.pairs import ScopPair
from recover.check.scops import kernels_of
from recover.check.values.graph import ValueGraph, comparing
from recover.check.verdict import Unknown
from recover.equivalence.kernels import kernel_of
from recover.equivalence.proposal import Proposal
from recover.equivalence.sides import sides_of
from recover.equivalence.values.failures import FailedClaimError
from recover.equivalence.values.proof import Proof
from recover.poly.scop.kernel import accesses_of
from recover.poly.scop.reading import Scop
from recover.support.errors import UndecidedError
from recover.support.phrases import listing

_REPEATS = "the target runs some instances more than once"


def by_values(pair: ScopPair) -> Proposal | Unknown | None:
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

    def find_order() -> Proposal:
        from recover.equivalence.values.description import described  # Only scripts need it.

        return described(proposal, proof, pair, kernel, owns, _REPEATS in notes)

    return proposal._replace(find_order=cache(find_order))


def _note(pair: ScopPair) -> str:
    def scratch(side: Scop) -> list[str]:
        return sorted({a.array for a in accesses_of(side.computations) if a.is_write} & pair.dead)

    theirs = (pair.spellings.get(name, name) for name in scratch(pair.target))
    owned = {"source": scratch(pair.source), "target": sorted(theirs)}
    held = ", and ".join(f"the {who}'s {listing(own)}" for who, own in owned.items() if own)
    return f"matched the two by their values, which were followed through {held or 'memory'}"
