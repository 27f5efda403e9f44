"""A target that is no order of the source's statements, but may compute the same values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from recover.analysis.dependences import Dependences
from recover.equivalence import interfaces
from recover.equivalence.premises import Place, Premises
from recover.equivalence.renaming import renamed
from recover.equivalence.sides import members_of
from recover.equivalence.values import hazards, variables
from recover.equivalence.values.flows import Flows, initial_steps
from recover.equivalence.values.proof import Proof
from recover.equivalence.values.races import with_races
from recover.equivalence.values.schedules import nearest_order
from recover.equivalence.values.steps import NoProofError, Step, steps_of, variables_of
from recover.poly.flat import FlatSchedule
from recover.poly.scop.assumptions import Doubt, of_values
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.mismatch import UnorderedError
from recover.poly.scop.reading import Scop, Stage
from recover.poly.workspace import Workspace
from recover.support.errors import Location, UndecidedError
from recover.support.phrases import listing

_MOST_STATEMENTS = 100
"""Past this, the time is better spent on a witness."""

Forwarded = tuple[Scop, Premises] | Doubt | None
"""A `Doubt` says what is amiss although the values are right, and None that they are not proved."""


def forwarded(source: Kernel, target: Scop) -> Forwarded:
    """`UnorderedError` if all is proved, and only a schedule is lacking."""
    origin = target.origin
    assert origin and origin.interface
    # These have loops that are not the ones in their text.
    if target.holds_source or (origin.labels_instances and origin.interface.marked):
        return None
    if not (source.has_bodies and source.origin and source.origin.interface):
        return None
    if max(len(source.computations), len(target.computations)) > _MOST_STATEMENTS:
        return None
    best: Forwarded = None
    for own, other in _readings(source, target):
        for names in variables.renamings(own, other):
            with suppress(NoProofError, UndecidedError):
                found = _Attempt(own, other, names).aligned(source)
                if not isinstance(found, Doubt) and not found[1].doubt:
                    return found
                best = found
    return best


def _readings(source: Kernel, target: Scop) -> Iterator[tuple[Kernel, Scop]]:
    yield source, target
    assert source.origin and target.origin
    if source.origin.reading and target.origin.reading:
        from recover.equivalence.openings import with_openings

        yield from filter(None, [with_openings(source, target)])


class _Attempt:
    """`names` gives the target's variables the source's names, and its scratch space new ones."""

    def __init__(self, source: Kernel, target: Scop, names: Mapping[str, str]) -> None:
        self._source, self._as_read, self._names = source, target, names
        self._sizes = interfaces.sizes(source, target, names)
        self._target = target = renamed(target, names, self._sizes)
        # Whether the values of named sizes count is for the source's context to say.
        known = replace(source, context=target.context).for_any_size().context
        self._context = source.context & known
        flat = target.stages[-1].flat
        extents = (row for array in target.arrays for row in array.extents if row)
        atoms = (*self._context.atoms(), *(atom for row in extents for atom in row.atoms()))
        sizes = (*source.parameters, *flat.parameters, *(a for a in atoms if isinstance(a, str)))
        self._workspace = Workspace(tuple(dict.fromkeys(sizes)))
        ground = self._workspace, self._context
        self._owns = members_of(FlatSchedule.of(source.schedule), source.computations, *ground)
        self._others = members_of(flat, target.computations, *ground)

    def aligned(self, kernel: Kernel) -> tuple[Scop, Premises] | Doubt:
        """The schedule is for the `kernel`, whose statements are the last of the source's."""
        source, target = self._source, self._target
        own = {self._names[name] for name in variables.scratch(self._as_read)}
        with self._workspace.query("whether the two programs compute the same values"):
            proof = self._proof()
            overruns = hazards.overruns(self._owns, self._others, target.arrays, own)
            findings = [*hazards.traps(proof), *overruns]
        if doubt := next((each for each in findings if isinstance(each, Doubt)), None):
            return doubt
        findings += interfaces.premises_of(source, self._as_read)
        shared = variables.without_scratch(self._as_read)
        findings += interfaces.differences(source, shared, self._names, self._sizes)
        findings += (each for each in source.assumptions if each not in kernel.assumptions)
        premises = Premises(is_forwarded=True).with_findings(findings)
        return self._scheduled(proof, Dependences(kernel), premises)

    def _proof(self) -> Proof:
        sides = [
            [s for member in side for s in steps_of(member)] for side in (self._owns, self._others)
        ]
        arrays = variables_of([*self._owns, *self._others])
        initial = initial_steps(
            (s.element for side in sides for s in side), self._workspace, self._context
        )
        # An array that is also read by data, or as another type, has values that no flow shows.
        written = variables.written(self._source) | variables.written(self._target)
        if sorted(name for name in arrays.values() if name in written) != sorted(written):
            raise NoProofError
        if {arrays[step.element.detail] for step in initial} != written:
            raise NoProofError
        kept = variables.results(self._source, self._as_read, self._names)
        results = [
            Step(step.element, step.element, step.points, self._workspace)
            for step in initial
            if arrays[step.element.detail] in kept
        ]
        return Proof(Flows(sides[0], initial), Flows(sides[1], initial), results)

    def _scheduled(
        self, proof: Proof, dependences: Dependences, premises: Premises
    ) -> tuple[Scop, Premises] | Doubt:
        kernel, target = dependences.kernel, self._target
        order = nearest_order(proof, self._owns[-len(kernel.computations) :], dependences)
        shown = {v.array for v in dependences.violations(order.schedule)} if order else set()
        premises, race = with_races(premises, target, self._others, self._names, shown)
        notes = (*target.notes, self._note())
        if order is None:
            if doubt := premises.doubt or race:
                return doubt
            assumptions = (
                *of_values(kernel.named_sizes),
                *kernel.assumptions,
                *premises.assumptions,
            )
            assert target.origin
            place = Location(target.origin.text.name)
            raise UnorderedError(place, tuple(dict.fromkeys(assumptions)), (*kernel.notes, *notes))
        schedule = order.schedule
        if shown and not race:
            schedule = schedule.sequential()
            notes += ("left out the target's marks, which the source's variables do not allow",)
        places = (
            Place(m.store.flat, m.statement.name, m.domain, m.instance) for m in order.matches
        )
        scop = Scop(target.name, (Stage("", FlatSchedule.of(schedule)),), notes=notes)
        return scop, premises._replace(places=tuple(places))

    def _note(self) -> str:
        owned = {
            "source": sorted(variables.scratch(self._source)),
            "target": sorted(variables.scratch(self._as_read)),
        }
        held = ", and ".join(f"the {who}'s {listing(own)}" for who, own in owned.items() if own)
        return f"matched the two by their values, which were followed through {held or 'memory'}"
