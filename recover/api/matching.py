"""Lining up a source with a target: statements, iterators, parameters and domains."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from recover.analysis.shape import checked, differing_instance, to_schedule
from recover.api.renaming import as_values, parameter_renamings, renamed_array, renamed_computation
from recover.formats.names import natural_order
from recover.formats.relations import anonymous, workspace_for
from recover.formats.scop import Scop
from recover.model import limits
from recover.model.domain import EVERYWHERE, Domain
from recover.model.errors import InputError, LimitError
from recover.model.flat import FlatSchedule, FlatStatement
from recover.model.kernel import Kernel
from recover.model.row import Row
from recover.model.schedule import Schedule
from recover.model.size import TOO_MANY_PARAMETERS
from recover.model.steps.phrases import listing


@dataclass(frozen=True, slots=True)
class Pair:
    """Two schedules of one kernel, both in the source's names and with the same domains."""

    kernel: Kernel
    target: Schedule
    target_as_read: FlatSchedule
    notes: tuple[str, ...] = ()
    """What had to be assumed to line the two up."""

    @property
    def source(self) -> Schedule:
        return self.kernel.schedule

    @staticmethod
    def of(kernel: Kernel, target: Schedule) -> "Pair":
        """A kernel and another schedule of its own statements, such as a script's result."""
        source = Schedule(target.parameters, kernel.schedule.statements)
        return Pair(replace(kernel, schedule=source), target, FlatSchedule.of(target))

    def starting_from(self, schedule: Schedule) -> "Pair":
        """The same target, reached from another schedule of the kernel's statements."""
        names = tuple(dict.fromkeys(self.source.parameters + schedule.parameters))
        kernel = replace(self.kernel, schedule=replace(schedule, parameters=names))
        target, as_read = self.target, self.target_as_read
        return Pair(kernel, replace(target, parameters=names), replace(as_read, parameters=names))


def kernel_of(scop: Scop) -> Kernel:
    """A SCoP read as a source, on its own."""
    flat = _source_side(scop)
    statements = [_declared(s, None, flat.parameters) for s in flat.statements]
    domains = _completed(statements, [s.domain for s in statements])
    statements = [replace(s, domain=domain) for s, domain in zip(statements, domains, strict=True)]
    flat = FlatSchedule(_parameters(flat.parameters, statements), tuple(statements))
    return _kernel(scop, to_schedule(checked(flat)))


def match(
    source: Scop,
    target: Scop,
    source_form: Schedule | None = None,
    target_form: Schedule | None = None,
) -> Pair:
    """Put the target in the source's terms. A given form stands in for the normal form."""
    if target is not source and target.origin and target.origin.notation == "mlir":
        from recover.formats.mlir.matching import aligned

        target = aligned(kernel_of(source), target)
    notes = list(dict.fromkeys(source.notes + target.notes))
    before, after = _source_side(source), target.stages[-1].flat
    unnamed = any(scop.origin and scop.origin.notation == "openscop" for scop in (source, target))
    counterparts = _counterparts(before.statements, after.statements, unnamed, notes)
    known = before.parameters + after.parameters
    owns = [_declared(s, t, known) for s, t in zip(before.statements, counterparts, strict=True)]
    others = [_bound_like(t, s, known) for s, t in zip(owns, counterparts, strict=True)]

    own_parameters = _parameters(before.parameters, owns)
    renamings = parameter_renamings(own_parameters, _parameters(after.parameters, others))
    renaming, domains = _agreement(owns, others, (source.context, target.context), renamings, notes)
    values = as_values(renaming)
    if values:
        others = [statement.substitute(values) for statement in others]
    borrows = _detail(target) > _detail(source)
    lent = [renaming.get(name, name) for name in after.parameters if borrows]
    parameters = _parameters((*own_parameters, *lent), others)
    for k, (own, domain) in enumerate(zip(owns, _completed(owns, domains), strict=True)):
        owns[k] = replace(own, domain=domain)
        others[k] = replace(others[k], name=own.name, iterators=own.iterators, domain=domain)
    before, after = (checked(FlatSchedule(parameters, tuple(side))) for side in (owns, others))

    start = _as_given(source_form, before, [s.name for s in owns], {})
    end = _as_given(target_form, after, [t.name for t in counterparts], values)
    if borrows:
        if _detail(source):
            notes.append("took the statements' bodies and accesses from the target, which has both")
        source = _with_computations(source, target, zip(owns, counterparts, strict=True), renaming)
    return Pair(_kernel(source, start), end, after, tuple(notes))


def _completed(
    statements: Sequence[FlatStatement], domains: list[Domain | None]
) -> list[Domain | None]:
    """Where others have domains, a statement outside all loops needs no condition to have one."""
    if not any(domains):
        return domains
    return [
        d or (None if s.iterators else EVERYWHERE) for s, d in zip(statements, domains, strict=True)
    ]


def _detail(scop: Scop) -> int:
    """2 if a SCoP tells what its statements compute, 1 if only what they access, else 0."""
    computations = scop.computations
    if not computations or any(c.accesses is None for c in computations):
        return 0
    return 1 + all(c.body is not None for c in computations)


def _with_computations(
    source: Scop,
    target: Scop,
    statements: Iterable[tuple[FlatStatement, FlatStatement]],
    renaming: dict[str, str],
) -> Scop:
    """The source with the target's accesses, bodies and arrays, in the source's names."""
    values = as_values(renaming)
    by_name = {computation.statement: computation for computation in target.computations}
    computations = []
    for own, other in statements:
        iterators = zip(other.iterators or (), own.iterators or (), strict=False)
        spellings = {**renaming, **dict(iterators)}
        computations.append(renamed_computation(by_name[other.name], own.name, values, spellings))
    return replace(
        source,
        computations=tuple(computations),
        arrays=tuple(renamed_array(array, values) for array in target.arrays),
        context=source.context & target.context.substitute(values),
    )


def _kernel(scop: Scop, schedule: Schedule) -> Kernel:
    used = [atom for atom in scop.context.atoms() if isinstance(atom, str)]
    schedule = Schedule(tuple(dict.fromkeys((*schedule.parameters, *used))), schedule.statements)
    return Kernel(scop.name, schedule, scop.computations, scop.arrays, scop.context, scop.origin)


def _source_side(scop: Scop) -> FlatSchedule:
    """The schedule that a SCoP stands for as a source, its statements in statement order."""
    flat = scop.stages[0 if scop.holds_source else -1].flat
    if len({s.name.rstrip("0123456789") for s in flat.statements}) > 1:
        return flat
    return FlatSchedule(flat.parameters, tuple(_in_natural_order(flat.statements)))


def _in_natural_order(statements: Iterable[FlatStatement]) -> list[FlatStatement]:
    return sorted(statements, key=lambda statement: natural_order(statement.name))


def _counterparts(
    owns: Sequence[FlatStatement], others: Sequence[FlatStatement], unnamed: bool, notes: list[str]
) -> list[FlatStatement]:
    """The target's statement for each of the source's. `unnamed`: one file only numbers them."""
    by_name = {other.name: other for other in others}
    own_names = {own.name for own in owns}
    if own_names == by_name.keys():
        return [by_name[own.name] for own in owns]
    lined_up = list(zip(_in_natural_order(owns), _in_natural_order(others), strict=False))
    if len(owns) == len(others) and (unnamed or _is_renumbering(lined_up)):
        by_name = {own.name: other for own, other in lined_up}
        pairs = listing(f"{other.name} as {own.name}" for own, other in lined_up)
        notes.append(f"the statements have other names in the target; took {pairs}")
        return [by_name[own.name] for own in owns]
    if stranger := next((other for other in others if other.name not in own_names), None):
        known = listing(own.name for own in owns)
        raise stranger.error(f"{stranger.name} is not in the source, which has {known}")
    lost = next(own for own in owns if own.name not in by_name)
    raise lost.error(f"{lost.name} is not in the target, which has {listing(by_name)}")


def _is_renumbering(lined_up: list[tuple[FlatStatement, FlatStatement]]) -> bool:
    """S0… against S1… is one; a list in which a single name differs is more likely a slip."""
    renamed = [own.name != other.name for own, other in lined_up]
    return all(renamed)


def _declared(
    statement: FlatStatement, other: FlatStatement | None, parameters: Sequence[str]
) -> FlatStatement:
    """A source statement with its iterators: the declared ones, or else the names in its rows."""
    if statement.iterators is not None:
        return statement
    names = tuple(name for name in statement.names_seen if name not in parameters)
    if other is not None and other.iterators is not None and set(names) <= set(other.iterators):
        names = other.iterators
    return statement.bind(names)


def _bound_like(
    other: FlatStatement, own: FlatStatement, parameters: Sequence[str]
) -> FlatStatement:
    iterators = own.iterators or ()
    if other.iterators is None:
        unused = [name for name in iterators if name not in other.names_seen]
        strange = [name for name in other.names_seen if name not in (*iterators, *parameters)]
        if unused and strange:
            raise other.error(
                f"{other.name} uses {listing(strange)} but not {listing(unused)}, which the source"
                f" has; to match iterators by position, declare them: '{other.name}(…): […]'"
            )
        return other.bind(iterators)
    if len(other.iterators) != len(iterators):
        raise other.error(
            f"{other.name} has the iterators ({', '.join(other.iterators)}) here,"
            f" but ({', '.join(iterators)}) in the source"
        )
    return other


def _parameters(declared: Sequence[str], statements: Iterable[FlatStatement]) -> tuple[str, ...]:
    """The declared parameters, then any other that the statements use."""
    names = dict.fromkeys(declared)
    for statement in statements:
        atoms = [atom for p in statement.pieces for row in p.rows for atom in row.atoms()]
        for domain in (statement.domain, *(piece.guard for piece in statement.pieces)):
            atoms += domain.atoms() if domain else ()
        names.update((atom, None) for atom in atoms if isinstance(atom, str))
        if len(names) > limits.VARIABLES:
            raise LimitError(TOO_MANY_PARAMETERS, statement.location)
    return tuple(names)


def _agreement(
    owns: Sequence[FlatStatement],
    others: Sequence[FlatStatement],
    contexts: tuple[Domain, Domain],
    renamings: Iterable[dict[str, str]],
    notes: list[str],
) -> tuple[dict[str, str], list[Domain | None]]:
    """The first renaming of the target's parameters under which the domains agree, and those."""
    mismatches = []
    for renaming in renamings:
        values, assumed = as_values(renaming), list[str]()
        context = contexts[0] & contexts[1].substitute(values)
        if contexts[1] != EVERYWHERE != contexts[0] and not _is_possible(context):
            context = EVERYWHERE  # Under contexts that contradict, any two domains would agree.
        try:
            domains = [
                _common_domain(own, other.substitute(values) if values else other, context, assumed)
                for own, other in zip(owns, others, strict=True)
            ]
        except InputError as mismatch:
            mismatches.append(mismatch)
            continue
        if renaming:
            pairs = listing(f"{old} as {new}" for old, new in renaming.items())
            notes.append(f"the parameters have other names in the target; took {pairs}")
        notes += dict.fromkeys(assumed)
        return renaming, domains
    raise mismatches[0]


def _is_possible(context: Domain) -> bool:
    workspace = workspace_for((), [context])
    with workspace.query("whether the two contexts agree"):
        return not workspace.set("S", (), context).is_empty()


def _common_domain(
    own: FlatStatement, other: FlatStatement, context: Domain, notes: list[str]
) -> Domain | None:
    if own.domain is None or other.domain is None:
        return own.domain or other.domain
    if {*map(frozenset, own.domain.parts)} == {*map(frozenset, other.domain.parts)}:
        return own.domain
    size = len(own.iterators or ())
    workspace = workspace_for((), [own.domain, other.domain, context])
    difference = differing_instance(workspace.parameters, own, other.domain, context)
    if difference is None:
        return own.domain
    # A map may be defined beyond the domain, as one with the pieces `0 <= i < 8` and `i >= 8` is.
    with workspace.query(f"whether the two domains of {own.name} are bounded"):
        ours, theirs = (
            workspace.set("S", anonymous(size), domain) for domain in (own.domain, other.domain)
        )
        if ours.is_bounded() and not theirs.is_bounded() and ours.is_subset(theirs):
            notes.append(
                "the target's conditions do not bound its loops; took the source's domains"
            )
            return own.domain
    instance, in_source = difference
    side = "source" if in_source else "target"
    raise other.error(f"the domains of {own.name} differ: only the {side} runs {instance}")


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
