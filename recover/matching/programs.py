"""A target that is a program, put back in the source's statements and iterators.

Loops keep no record of which instance a statement runs, but its work tells: an instance is one of
the source's if it computes the same formula on the same elements. An iterator that the work does
not show, such as a stencil's time step, is taken to be one of the loops, counted from its start.
"""

from collections.abc import Iterator, Sequence

import islpy as isl

from recover.matching import interfaces
from recover.matching.premises import Premises
from recover.matching.refutation import refute
from recover.matching.renaming import as_values, renamed
from recover.matching.stores import Matcher, points_of
from recover.matching.texts import Spelled, compare_texts
from recover.matching.twins import Twins, dates_of
from recover.matching.work import Equations, Work
from recover.model.assumptions import Assumption, Doubt
from recover.model.errors import InputError, Location
from recover.model.flat import FlatSchedule
from recover.model.kernel import Computation, Kernel
from recover.model.mismatch import UnmatchedError
from recover.model.row import Row
from recover.model.scop import Scop, Stage
from recover.model.workspace import Workspace


def aligned(source: Kernel, target: Scop) -> tuple[Scop, Premises]:
    """The target as a schedule of the source's statements. `InputError` says why it is none."""
    assert target.origin and target.origin.interface
    private = {local.name for local in target.origin.interface.locals if local.depth}
    own: list[Doubt | Assumption] = [*target.doubts, *interfaces.unset_locals(target)]
    own += (a for a in target.assumptions if a.kind != "no-overlap" or not source.assumptions)
    if not source.has_accesses:
        message = "the source's statements are the target's, with their iterators in that order"
        own.append(Assumption("same-work", (), message))
        return target, Premises(private=frozenset(private)).with_findings(own)
    failures = []
    for names in interfaces.renamings(source, target):
        sizes = _sizes(source, target, names)
        alike = renamed(target, names, sizes)
        outside = [*own, *interfaces.differences(source, target, names, sizes)]
        try:
            scop, findings = _aligned(source, alike)
        except InputError as error:
            suspects = error.suspects if isinstance(error, UnmatchedError) else ()
            failures.append((alike, UnmatchedError(error.cause, error.location, suspects), outside))
            continue
        premises = Premises(
            private=frozenset(names.get(name, name) for name in private),
            is_inferred=not (target.holds_source or target.origin.labels_instances),
            threaded=frozenset((names.get(n, n), own) for n, own in interfaces.threaded(target)),
        )
        return scop, premises.with_findings([*own, *findings, *outside])
    if not failures:
        raise UnmatchedError("the target's variables clash", Location(target.origin.text.name))
    return refute(source, *failures[0])


def _sizes(source: Kernel, target: Scop, names: dict[str, str]) -> dict[int | str, Row]:
    """A named size of the target stays a name only if the source gives it that value too."""
    assert target.origin
    values = as_values({p: names[p] for p in target.stages[-1].flat.parameters if p in names})
    named = set(target.origin.surroundings.named_sizes) - set(source.named_sizes)
    return values | {name: Row.number(value) for name, value in named}


def _aligned(source: Kernel, target: Scop) -> tuple[Scop, list[Doubt | Assumption | None]]:
    flat = target.stages[-1].flat
    workspace = Workspace(tuple(dict.fromkeys((*source.parameters, *flat.parameters))))
    if _says_the_same(workspace, source, target):
        pairs = [(c.statement, c.statement) for c in target.computations]
        return target, [*_unshown_work(source, target, pairs, True)]
    matcher = Matcher(workspace, source, target)
    stages = (Stage("", FlatSchedule(flat.parameters, matcher.statements())),)
    notes = (*target.notes, "matched the target's statements to the source's by what they do")
    findings = _unshown_work(source, target, matcher.pairs, False)
    return Scop(target.name, stages, notes=notes), [*findings]


def _says_the_same(workspace: Workspace, source: Kernel, target: Scop) -> bool:
    """Whether the statements have the source's names, work and instances already."""
    works = {c.statement: Work.of(c) for c in target.computations}
    if works.keys() != {c.statement for c in source.computations}:
        return False
    flats = FlatSchedule.of(source.schedule), target.stages[-1].flat
    owns, others = ({s.name: s for s in flat.statements} for flat in flats)
    is_labelled = target.holds_source or bool(target.origin and target.origin.labels_instances)

    def is_same(name: str, work: Work) -> bool:
        own, other = owns[name], others[name]
        if len(own.iterators or ()) != len(other.iterators or ()):
            return False
        with workspace.query(f"whether the target has the instances of {name}"):
            points = points_of(workspace, own, source)
            identity = isl.Map.identity(points.get_space().map_from_set()).intersect_domain(points)
            ways = Equations(workspace, points).alike(identity, works[name], work)
            return (
                points.is_equal(points_of(workspace, other, source))
                and (works[name] == work or next(ways, None) is not None)
                and (
                    is_labelled
                    or Twins(workspace, own, work).keep_order(dates_of(workspace, other))
                )
            )

    return all(is_same(c.statement, Work.of(c)) for c in source.computations)


def _unshown_work(
    source: Kernel, target: Scop, pairs: Sequence[tuple[str, str]], same_iterators: bool
) -> Iterator[Doubt | Assumption | None]:
    """A source without bodies was matched by accesses alone."""
    owns = _spelled(FlatSchedule.of(source.schedule), source.computations)
    others = _spelled(target.stages[-1].flat, target.computations)
    for own, other in ((owns[a], others[b]) for a, b in pairs):
        if not (own[1].body or own[1].sketch):
            yield compare_texts(own, other, same_iterators)
            if not (own[1].text and other[1].text):
                message = "statements with the same accesses compute the same, which no file shows"
                yield Assumption("same-work", (), message)


def _spelled(flat: FlatSchedule, computations: Sequence[Computation]) -> dict[str, Spelled]:
    statements = {statement.name: statement for statement in flat.statements}
    return {c.statement: (statements[c.statement], c) for c in computations}
