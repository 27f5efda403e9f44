"""What can go wrong in a target although each of its values is right."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce

import islpy as isl

from recover.analysis.dataflow import cells_of
from recover.analysis.relations import anonymous
from recover.equivalence.formulas import Term
from recover.equivalence.sides import Member
from recover.equivalence.values.proof import Proof
from recover.equivalence.values.steps import parts_of
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Array


def traps(proof: Proof) -> Iterator[Doubt]:
    """A division or a lookup that is done ahead of time must be one that the source does too."""
    for step in proof.target.steps:
        if step.member and any(map(_may_trap, parts_of(step.value))):
            shared = (
                pairs.range()
                for (own, other), pairs in proof.claims.items()
                if other.step is step and other.is_root
                if own.term in parts_of(own.step.value, with_arms=False)
            )
            if not reduce(isl.Set.subtract, shared, step.points).is_empty():
                cause = "this may divide by 0, or read outside an array, where the source does not"
                yield Doubt(cause, step.member.flat.location)


def _may_trap(term: Term) -> bool:
    if term.operator in ("/", "%") and term.detail.startswith("i"):
        divisor = term.operands[1]
        is_number = divisor.operator == "index" and divisor.rows[0].is_number
        return not is_number or divisor.rows[0].constant in (0, -1)
    return term.operator == "load" and bool(term.operands)


def overruns(
    source: Sequence[Member],
    target: Sequence[Member],
    arrays: Sequence[Array],
    own: Collection[str],
) -> Iterator[Doubt | Assumption]:
    """The target may touch what the source does, and what its `own` and other arrays declare."""
    for array in (array for array in arrays if array.extents):
        for member, cells in _touched(target, array.name):
            declared = member.workspace.set("", *_declared(array))
            beyond = cells.subtract(declared)
            unsure = cells if None in array.extents else beyond
            if not unsure.is_empty():
                known = (theirs for _, theirs in _touched(source, array.name))
                unsure = reduce(isl.Set.subtract, known, unsure)
            if unsure.is_empty():
                continue
            # An array that is given may well be longer than an extent of 0 says.
            if array.name in own or not unsure.is_disjoint(
                beyond.intersect_params(declared.params())
            ):
                yield Doubt(f"this may reach outside {array.name}", member.flat.location)
            else:
                message = f"{array.name} also has the elements that only the target touches"
                yield Assumption("condition", (array.name,), message)


def _declared(array: Array) -> tuple[Sequence[str], Domain]:
    known = [(Row.atom(k), extent) for k, extent in enumerate(array.extents) if extent is not None]
    bounds = (Constraint(row) for index, extent in known for row in (index, extent - index - 1))
    return anonymous(len(array.extents)), Domain.of(*bounds)


def _touched(members: Sequence[Member], array: str) -> Iterator[tuple[Member, isl.Set]]:
    """Subscripts that depend on data are left to `traps`."""
    for member in members:
        for access in member.computation.accesses or ():
            if access.array == array and None not in access.subscripts:
                cells = cells_of(member.workspace, member.flat, access)
                yield member, cells.intersect_domain(member.points).range()
