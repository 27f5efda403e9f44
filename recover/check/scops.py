"""Obligations 3, 4 and 5: that a target's SCoP leaves what the source's does."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from recover.check.cells import as_written
from recover.check.certificate import Certificate, InstanceMap
from recover.check.formulas import UNDEFINED, formula
from recover.check.instances import OtherFormulaError, RejectedError, check_instances, need
from recover.check.memory.dependences import DependenceTest
from recover.check.memory.reductions import (
    is_exact,
    may_overflow,
    reassociated,
    reduction_of,
    with_licences,
)
from recover.check.memory.scopes import stray_values
from recover.check.pairs import ScopPair
from recover.check.races import check_races
from recover.check.schedules import REASSOCIATE, only_reassociates, reassociation_needed
from recover.check.verdict import Proved, Refuted, Unknown, unknown
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import NO_OVERFLOW, Doubt, of_reassociation
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.reading import Scop
from recover.poly.scop.variables import Variables
from recover.support.errors import InputError, Location, UndecidedError

MOST_VIOLATIONS = 100


def check_scops(pair: ScopPair, certificate: Certificate) -> Proved | Unknown:
    """Proved if, in the pair's context, both leave the same in all that is not dead."""
    try:
        return _check(pair, certificate)
    except RejectedError as error:
        origin, statements = pair.target.origin, pair.target.stages[-1].flat.statements
        place = next((s.location for s in statements if s.name == error.statement), None)
        doubt = Doubt(str(error), place or (origin and Location(origin.text.name)))
        return Unknown(doubt, rejects_certificate=not isinstance(error, OtherFormulaError))
    except (InputError, UndecidedError) as error:
        return unknown(error)


def kernels_of(pair: ScopPair) -> tuple[Kernel, Kernel]:
    """Both sides in their own loops, with one of each variable for all iterations."""
    source, target = (_in_pair(scop, pair) for scop in (pair.source, pair.target))
    return (
        replace(as_written(source, 0 if source.holds_source else -1), context=pair.context),
        replace(as_written(target), context=pair.context),
    )


def _in_pair(scop: Scop, pair: ScopPair) -> Scop:
    computations = tuple(replace(c, webs=(), reduction=None) for c in scop.computations)
    variables = (scop.variables or Variables())._replace(dead=pair.dead)
    return replace(scop, computations=computations, variables=variables)


def _check(pair: ScopPair, certificate: Certificate) -> Proved | Unknown:
    source, target = kernels_of(pair)
    need(source.has_accesses and target.has_accesses, "the accesses are not known")
    if doubt := next(_source_doubts(pair.source, source), None):
        return Unknown(doubt)
    assumptions = [NO_OVERFLOW] if _may_overflow_anew(source, target) else []
    reordered = _reordered_by(source)
    if isinstance(certificate, InstanceMap):
        # 3. The map of instances is a bijection, and mapped instances compute the same.
        order = check_instances(source, target, certificate)
        # 4. Conflicts keep their order, or live ranges stay intact, or they are a reduction.
        kept = _check_order(source, order, pair.may_reassociate)
        if isinstance(kept, Unknown):
            return kept
        assumptions += kept.assumptions
    else:
        from recover.check.values.claims import check_values  # Most targets need none of it.

        # 3. The claims are closed, and cover what is live out. The dataflow takes in the order.
        equality = check_values(source, target, certificate, pair.may_reassociate)
        assumptions += equality.assumptions
        # A variable of the target may hold another sum than the source's of that name.
        licensed = {c.statement for c in with_licences(source).computations if c.reduction}
        reordered -= {name for name, statement in equality.updates if statement not in licensed}
    # 5. The target's concurrent loops have no race.
    apart = check_races(_in_pair(pair.target, pair), pair.context, may_reassociate=True)
    if isinstance(apart, Unknown):
        return apart
    if not (pair.may_reassociate or all(a.names[0] in reordered for a in apart.assumptions)):
        return check_races(_in_pair(pair.target, pair), pair.context, may_reassociate=False)
    # The source's clause may cover fewer updates at a time, so the verdict names the sum anyway.
    return Proved(tuple(dict.fromkeys((*assumptions, *apart.assumptions))))


def _source_doubts(scop: Scop, source: Kernel) -> Iterator[Doubt]:
    """Why the source may not do what its loops do in order, with one of each variable."""
    yield from scop.doubts
    if doubt := source.thread_doubt(source.schedule):
        yield doubt
    if scop.variables is None:
        return
    for c in source.computations:  # Only a notation for schedules may leave out the bodies.
        if not (c.body or c.sketch):
            yield Doubt(f"what {c.statement} computes is not known")
    for loop in scop.variables.concurrent:
        for name, operator in loop.reductions:
            inner = (c for c in source.computations if c.statement in loop.statements)
            users = (c for c in inner if any(a.array == name for a in c.accesses or ()))
            if any(
                not r or (r.array, r.operator) != (name, operator) for r in map(reduction_of, users)
            ):
                yield Doubt(f"{name} is in a reduction, but is not just updated", loop.pragma)
    for doubt, _ in stray_values(source, scop.variables.locals, may_be_unset=True):
        yield Doubt(f"in the source, {doubt.cause}")


def _may_overflow_anew(source: Kernel, target: Kernel) -> bool:
    """Whether signed arithmetic wraps in the source, as in MLIR, and is undefined in the target."""

    def kinds(kernel: Kernel) -> set[str]:
        formulas = (formula(c.body or (), c.wraps) for c in kernel.computations)
        return {term.on_overflow for own in formulas for term in own.parts()}

    return "wraps" in kinds(source) and UNDEFINED in kinds(target)


def _reordered_by(source: Kernel) -> set[str]:
    """The variables of which all updates are licensed."""
    licensed = with_licences(source).computations
    both = zip(licensed, reassociated(licensed), strict=True)
    others = {update.reduced for own, update in both if not own.reduction}
    return {c.reduced for c in licensed if c.reduced and c.reduced not in others}


def _check_order(source: Kernel, order: Schedule, may_reassociate: bool) -> Proved | Unknown:
    licensed = with_licences(source).computations
    both = zip(licensed, reassociated(licensed), strict=True)
    computations = tuple(new if may_reassociate or is_exact(new) else own for own, new in both)
    test = DependenceTest(replace(source, computations=computations))
    if found := tuple(islice(test.violations(order), MOST_VIOLATIONS)):
        way_out = REASSOCIATE if only_reassociates(test, order) else ""
        doubt = Doubt(f"the target's order may break a dependence: {found[0]}")
        return Unknown(doubt, Refuted(found, way_out=way_out))
    rounded = {c.reduced for c in computations if c.reduction and not is_exact(c)}
    signed = {c.reduced for c in computations if may_overflow(c)}
    needed = reassociation_needed(test, order) if rounded or signed else set()
    sums = [NO_OVERFLOW] if needed & signed else []
    return Proved((*of_reassociation(needed & rounded), *sums))
