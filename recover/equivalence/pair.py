"""Lining up a source with a target: statements, iterators, parameters and domains."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from recover.analysis.shape import checked, to_schedule
from recover.analysis.summary.facts import NO_FACTS, Fit, TargetFacts
from recover.check.verdict import Answer, Proved, Unknown
from recover.equivalence.computations import detail, with_computations
from recover.equivalence.domains import agreement, completed
from recover.equivalence.kernels import is_labelled, kernel_of, kernel_under, source_side
from recover.equivalence.renaming import as_values, parameter_renamings
from recover.equivalence.statements import bound_like, counterparts_of, declared, parameters_of
from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption, Doubt, of_values
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.mismatch import MismatchError, UnmatchedError, UnorderedError
from recover.poly.scop.reading import Scop, Stage
from recover.support.errors import InputError, Location
from recover.transform.script import Script
from recover.transform.steps.marking import lost_marks

if TYPE_CHECKING:
    from recover.equivalence.proposal import Proposal


@dataclass(frozen=True, slots=True)
class Pair:
    """Two schedules of one kernel, both in the source's names and with the same domains."""

    kernel: Kernel
    target: Schedule
    target_as_read: FlatSchedule
    notes: tuple[str, ...] = ()
    """What had to be assumed to line the two up."""
    script: Script | None = None
    """The steps, if that is how the target was given."""
    answer: Answer | None = None
    """The settled verdict on a target that is a program."""
    assumptions: tuple[Assumption, ...] = ()
    """What lining up the two adds to those of any verdict."""
    doubt: Doubt | None = None
    """Why the target may not be the source's statements under another schedule."""
    has_storage: bool = False
    """Whether the target says what memory it uses, and so gets no further copies."""
    is_inferred: bool = False
    """Whether the target's instances were told by what they do, and not by their names."""
    tree: Stage | None = None
    """The target as it was read, if it is a schedule tree that makes claims."""
    facts: TargetFacts = NO_FACTS
    in_pieces: Pair | None = None
    """The pair with the target's own order, if this one has that of its main copies."""

    @property
    def source(self) -> Schedule:
        return self.kernel.schedule

    @property
    def all_notes(self) -> tuple[str, ...]:
        """For a command that goes by the two schedules alone."""
        doubt = self.answer.doubt if isinstance(self.answer, Unknown) else self.doubt
        if self.script is not None:
            return self.notes
        return (*self.notes, f"{doubt}; only its schedule is used") if doubt else self.notes

    @staticmethod
    def of(kernel: Kernel, script: Script) -> Pair:
        """A kernel, and what a script makes of it."""
        states = list(script.trace(kernel.schedule, kernel))
        target, notes = states[-1], (*kernel.notes, *lost_marks(script, states))
        return Pair(kernel.under(states[0]), target, FlatSchedule.of(target), notes, script=script)

    def starting_from(self, schedule: Schedule) -> Pair:
        """The same target, reached from another schedule of the kernel's statements."""
        names = tuple(dict.fromkeys(self.source.parameters + schedule.parameters))
        kernel = self.kernel.under(replace(schedule, parameters=names))
        target = replace(self.target, parameters=names)
        as_read = replace(self.target_as_read, parameters=names)
        return replace(
            self,
            kernel=kernel,
            target=target,
            target_as_read=as_read,
            notes=(),
            script=None,
            answer=None,
            facts=NO_FACTS,
            in_pieces=None,
        )


def match(
    source: Scop,
    target: Scop,
    source_form: Schedule | None = None,
    target_form: Schedule | None = None,
) -> Pair:
    """Put the target in the source's terms. A given form stands in for the normal form.

    That is for any value of the source's named sizes, or else for those that its file gives them.
    """
    named = source.variables.named_sizes if source.variables else ()
    if target is source or not named:
        return _match(source, target, source_form, target_form)
    with suppress(InputError, MismatchError):
        any_size = replace(source, context=kernel_of(source).for_any_size().context)
        pair = _match(any_size, target, source_form, target_form)
        if not pair.doubt and isinstance(pair.answer, Proved | None):
            kernel = replace(pair.kernel, context=pair.kernel.context & source.context)
            return replace(pair, kernel=kernel)
    pair = _match(source, target, source_form, target_form)
    return replace(pair, assumptions=(*of_values(named), *pair.assumptions))


def pair_of(
    source: Scop, proposal: Proposal, answer: Answer, source_form: Schedule | None = None
) -> Pair:
    """A program target as the schedule that was proposed, with the verdict on the program."""
    target = proposal.target
    if proposal.schedule is None or proposal.facts.fit is Fit.NONE:
        place = Location(target.origin.text.name if target.origin else target.name)
        if isinstance(answer, Proved):
            raise UnorderedError(place, answer.assumptions, proposal.notes, proposal.facts.cause)
        doubt = Doubt("no order of the source's statements is the target's", place)
        raise UnmatchedError(*(answer.doubt if isinstance(answer, Unknown) else doubt))

    def under(schedule: FlatSchedule, facts: TargetFacts) -> Pair:
        notes = (*proposal.notes, *filter(None, [facts.shortfall]))
        pair = _line_up(
            source, Scop(target.name, (Stage("", schedule),), notes=notes), source_form, None
        )
        has_storage, is_inferred = proposal.maps_instances, not is_labelled(target)
        return replace(
            pair, answer=answer, has_storage=has_storage, is_inferred=is_inferred, facts=facts
        )

    exact = proposal.facts._replace(fit=Fit.EXACT)
    in_pieces = under(proposal.in_pieces, exact) if proposal.in_pieces else None
    return replace(under(proposal.schedule, proposal.facts), in_pieces=in_pieces)


def _match(
    source: Scop, target: Scop, source_form: Schedule | None, target_form: Schedule | None
) -> Pair:
    if target is source or target.variables is None:
        return _line_up(source, target, source_form, target_form)
    from recover.equivalence import program_targets  # Schedules alone need none of it.

    if detail(source):
        proposal, answer, assumed = program_targets.aligned(source, target)
        pair = pair_of(source, proposal, answer, source_form)
        return replace(pair, assumptions=(*pair.kernel.assumptions, *assumed))
    # The source borrows the target's statements, so the target need only be judged by its order.
    pair = _line_up(source, target, source_form, target_form)
    message = "the source's statements are the target's, with their iterators in that order"
    assumed = (*pair.kernel.assumptions, Assumption("same-work", (), message))
    answer = program_targets.in_own_terms(pair.kernel, pair.target, target)
    return replace(pair, answer=answer, assumptions=assumed, doubt=None, has_storage=True)


def _line_up(
    source: Scop, target: Scop, source_form: Schedule | None, target_form: Schedule | None
) -> Pair:
    notes = list(target.notes)
    before, after = source_side(source), target.stages[-1].flat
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
    kernel = kernel_under(source, start)
    tree = target.stages[-1]._replace(flat=after)
    if not kernel.has_accesses:
        notes += tree.unchecked("as the source has no accesses")
    findings: list[Doubt | Assumption] = []
    if target is not source:
        findings += (a for a in target.assumptions if a.kind == "condition")
        if detail(target) and not borrows:
            from recover.equivalence.accesses import compare_accesses

            statements = [*zip(owns, counterparts, strict=True)]
            findings += compare_accesses(kernel, target, statements, renaming)
    return Pair(
        kernel=kernel,
        target=end,
        target_as_read=after,
        notes=tuple(dict.fromkeys((*kernel.notes, *notes))),
        assumptions=tuple(dict.fromkeys(f for f in findings if isinstance(f, Assumption))),
        doubt=next((f for f in findings if isinstance(f, Doubt)), None),
        has_storage=bool(detail(target)),
        tree=tree if tree.claims else None,
    )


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
