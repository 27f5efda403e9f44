"""Lining up a source with a target: statements, iterators, parameters and domains."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from recover.analysis.shape import checked, to_schedule
from recover.equivalence.computations import detail, with_computations
from recover.equivalence.domains import agreement, completed
from recover.equivalence.premises import NO_PREMISES, Premises
from recover.equivalence.refutation import UnprovedError
from recover.equivalence.renaming import as_values, parameter_renamings
from recover.equivalence.statements import (
    bound_like,
    counterparts_of,
    declared,
    in_natural_order,
    parameters_of,
)
from recover.equivalence.trip_counts import not_negative, trip_counts
from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import of_condition
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.mismatch import Mismatch, MismatchError
from recover.poly.scop.reading import Scop
from recover.support.errors import InputError, UndecidedError
from recover.transform.script import Script
from recover.transform.steps.marking import lost_marks


@dataclass(frozen=True, slots=True)
class Pair:
    """Two schedules of one kernel, both in the source's names and with the same domains."""

    kernel: Kernel
    target: Schedule
    target_as_read: FlatSchedule
    notes: tuple[str, ...] = ()
    """What had to be assumed to line the two up."""
    premises: Premises = NO_PREMISES
    script: Script | None = None
    """The steps, if that is how the target was given."""

    @property
    def source(self) -> Schedule:
        return self.kernel.schedule

    @property
    def all_notes(self) -> tuple[str, ...]:
        """For a command that goes by the two schedules alone."""
        doubt = self.premises.doubt
        return (*self.notes, f"{doubt}; only its schedule is used") if doubt else self.notes

    @staticmethod
    def of(kernel: Kernel, script: Script) -> "Pair":
        """A kernel, and what a script makes of it."""
        states = list(script.trace(kernel.schedule))
        target, notes = states[-1], (*kernel.notes, *lost_marks(script, states))
        return Pair(kernel.under(states[0]), target, FlatSchedule.of(target), notes, script=script)

    def starting_from(self, schedule: Schedule) -> "Pair":
        """The same target, reached from another schedule of the kernel's statements."""
        names = tuple(dict.fromkeys(self.source.parameters + schedule.parameters))
        kernel = self.kernel.under(replace(schedule, parameters=names))
        target = replace(self.target, parameters=names)
        as_read = replace(self.target_as_read, parameters=names)
        return Pair(kernel, target, as_read, premises=self.premises)


def kernel_of(scop: Scop) -> Kernel:
    """A SCoP read as a source, on its own."""
    flat = _source_side(scop)
    statements = [declared(s, None, flat.parameters) for s in flat.statements]
    domains = completed(statements, [s.domain for s in statements])
    statements = [replace(s, domain=domain) for s, domain in zip(statements, domains, strict=True)]
    flat = FlatSchedule(parameters_of(flat.parameters, statements), tuple(statements))
    return _kernel(scop, to_schedule(checked(flat)))


def _kernel(scop: Scop, schedule: Schedule) -> Kernel:
    """Private variables are found once, while the schedule is still the one that was written."""
    kernel, origin = scop.kernel(schedule), scop.origin
    if not (origin and origin.interface and kernel.dead) or any(
        c.webs for c in kernel.computations
    ):
        return kernel
    from recover.analysis.privatization import with_copies

    has_own_iterators = not (scop.holds_source or origin.labels_instances)
    return with_copies(kernel, origin.interface.locals if has_own_iterators else ())


def match(
    source: Scop,
    target: Scop,
    source_form: Schedule | None = None,
    target_form: Schedule | None = None,
) -> Pair:
    """Put the target in the source's terms. A given form stands in for the normal form.

    A program that is left without a proof is evaluated, and `MismatchError` has the witness.
    """
    try:
        return _match_or_refute(source, target, source_form, target_form)
    except MismatchError as error:
        with suppress(InputError, UndecidedError):  # The witness stands if this gets nowhere.
            if pair := _match_from_zero(source, target, source_form, target_form, error.mismatch):
                return pair
        raise


def _match_from_zero(
    source: Scop,
    target: Scop,
    source_form: Schedule | None,
    target_form: Schedule | None,
    witness: Mismatch,
) -> Pair | None:
    """Remainder loops often go wrong for a negative trip count, and there alone."""
    negative = {name for name, value in witness.parameters if value < 0}
    if not negative or negative.isdisjoint(counts := trip_counts(kernel_of(source))):
        return None
    condition = not_negative(counts)
    narrowed = replace(source, context=source.context & condition)
    pair = _match_or_refute(narrowed, target, source_form, target_form)
    if pair.premises.doubt:
        return None
    assumed = of_condition(condition, "as the target is wrong for a negative count")
    return replace(
        pair,
        kernel=replace(pair.kernel, context=source.context),
        notes=(*pair.notes, str(witness)),
        premises=pair.premises.with_findings(assumed),
    )


def _match_or_refute(
    source: Scop, target: Scop, source_form: Schedule | None, target_form: Schedule | None
) -> Pair:
    try:
        pair = _match_at_sizes(source, target, source_form, target_form)
    except UnprovedError as failure:
        raise failure.explained() from None
    if (doubt := pair.premises.doubt) and (programs := pair.premises.programs):
        premises = pair.premises._replace(doubt=programs.explained(doubt), programs=None)
        return replace(pair, premises=premises)
    return pair


def _match_at_sizes(
    source: Scop, target: Scop, source_form: Schedule | None, target_form: Schedule | None
) -> Pair:
    """At any value of the source's named sizes, or else at those that its file gives them."""
    if target is source or not (source.origin and source.origin.surroundings.named_sizes):
        return _match(source, target, source_form, target_form)
    with suppress(InputError, MismatchError):
        any_size = replace(source, context=kernel_of(source).for_any_size().context)
        if not (pair := _match(any_size, target, source_form, target_form)).premises.doubt:
            return replace(
                pair, kernel=replace(pair.kernel, context=pair.kernel.context & source.context)
            )
    pair = _match(source, target, source_form, target_form)
    return replace(pair, premises=pair.premises._replace(needs_sizes=True))


def _match(
    source: Scop, target: Scop, source_form: Schedule | None, target_form: Schedule | None
) -> Pair:
    premises = NO_PREMISES
    is_program = target is not source and bool(target.origin and target.origin.interface)
    if is_program:
        from recover.equivalence.programs import aligned

        target, premises = aligned(kernel_of(source), target)
        target_form = target_form if target.computations else None
    notes = list(target.notes)
    before, after = _source_side(source), target.stages[-1].flat
    unnamed = any(scop.origin and scop.origin.notation == "openscop" for scop in (source, target))
    counterparts = counterparts_of(before.statements, after.statements, unnamed, notes)
    known = before.parameters + after.parameters
    owns = [declared(s, t, known) for s, t in zip(before.statements, counterparts, strict=True)]
    others = [bound_like(t, s, known) for s, t in zip(owns, counterparts, strict=True)]

    own_parameters = parameters_of(before.parameters, owns)
    renamings = parameter_renamings(own_parameters, parameters_of(after.parameters, others))
    renaming, domains = agreement(owns, others, (source.context, target.context), renamings, notes)
    values = as_values(renaming)
    if values:
        others = [statement.substitute(values) for statement in others]
    borrows = detail(target) > detail(source)
    lent = [renaming.get(name, name) for name in after.parameters if borrows]
    parameters = parameters_of((*own_parameters, *lent), others)
    for k, (own, domain) in enumerate(zip(owns, completed(owns, domains), strict=True)):
        owns[k] = replace(own, domain=domain)
        others[k] = replace(others[k], name=own.name, iterators=own.iterators, domain=domain)
    before, after = (checked(FlatSchedule(parameters, tuple(side))) for side in (owns, others))

    start = _as_given(source_form, before, [s.name for s in owns], {})
    end = _as_given(target_form, after, [t.name for t in counterparts], values)
    if borrows:
        if detail(source):
            notes.append("took the statements' bodies and accesses from the target, which has both")
        source = with_computations(source, target, zip(owns, counterparts, strict=True), renaming)
    kernel = _kernel(source, start)
    if target is not source and not is_program:
        premises = premises.with_findings(a for a in target.assumptions if a.kind == "condition")
        if detail(target) and not borrows:
            from recover.equivalence.accesses import compare_accesses

            found = compare_accesses(
                kernel, target, [*zip(owns, counterparts, strict=True)], renaming
            )
            premises = found.with_findings(premises.assumptions)
    if is_program or detail(target):
        premises = premises._replace(has_storage=not premises.is_forwarded)
    return Pair(kernel, end, after, tuple(dict.fromkeys((*kernel.notes, *notes))), premises)


def _source_side(scop: Scop) -> FlatSchedule:
    """The schedule that a SCoP stands for as a source, its statements in statement order."""
    flat = scop.stages[0 if scop.holds_source else -1].flat
    if len({s.name.rstrip("0123456789") for s in flat.statements}) > 1:
        return flat
    return FlatSchedule(flat.parameters, tuple(in_natural_order(flat.statements)))


def _as_given(
    form: Schedule | None, flat: FlatSchedule, names: Sequence[str], values: dict[int | str, Row]
) -> Schedule:
    """The caller's own 2d+1 form in the terms of `flat`, or else the normal form of `flat`."""
    if form is None:
        return to_schedule(flat)
    wholes = dict(zip(names, flat.statements, strict=True))
    statements = [
        replace(
            s,
            name=wholes[s.whole].name + s.name.removeprefix(s.whole),
            iterators=wholes[s.whole].iterators or (),
            alpha=tuple(row.substitute(values) for row in s.alpha) if values else s.alpha,
            domain=wholes[s.whole].domain,
            cuts=tuple(cut.substitute(values) for cut in s.cuts),
        )
        for s in form.statements
    ]
    return Schedule(flat.parameters, tuple(statements))
