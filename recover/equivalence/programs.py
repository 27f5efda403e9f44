"""A target that is a program, put back in the source's statements and iterators.

Loops keep no record of which instance a statement runs, but its work tells: an instance is one of
the source's if it computes the same formula on the same elements. An iterator that the work does
not show, such as a stencil's time step, is taken to be one of the loops, counted from its start.
"""

from collections.abc import Iterator, Sequence

from recover.analysis.dependences import Dependences
from recover.equivalence import interfaces
from recover.equivalence.chains import with_chains
from recover.equivalence.dates import dated
from recover.equivalence.premises import Place, Premises
from recover.equivalence.refutation import Programs, UnprovedError
from recover.equivalence.renaming import renamed
from recover.equivalence.sides import Member, members_of
from recover.equivalence.texts import Spelled, compare_texts
from recover.equivalence.threads import with_threads
from recover.equivalence.twins import keep_order
from recover.equivalence.work import pairings
from recover.poly.flat import FlatSchedule
from recover.poly.marks import PARALLEL, VECTORIZE
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Computation, Kernel
from recover.poly.scop.mismatch import MismatchError, UnmatchedError
from recover.poly.scop.reading import Scop, Stage
from recover.poly.workspace import Workspace
from recover.support.errors import InputError, Location, UndecidedError


def aligned(source: Kernel, target: Scop) -> tuple[Scop, Premises]:
    """The target as a schedule of the source's statements. `InputError` says why it is none."""
    target = _with_guards(source, target)
    assert target.origin and target.origin.interface
    private = {local.name for local in target.origin.interface.locals if local.depth}
    own = interfaces.premises_of(source, target)
    if not source.has_accesses:
        message = "the source's statements are the target's, with their iterators in that order"
        own.append(Assumption("same-work", (), message))
        return target, Premises(private=frozenset(private)).with_findings(own)
    failures = []
    for names in interfaces.renamings(source, target):
        sizes = interfaces.sizes(source, target, names)
        alike = renamed(target, names, sizes)
        outside = [*own, *interfaces.differences(source, target, names, sizes)]
        programs = Programs(source, alike, tuple(names.items()), tuple(outside))
        try:
            scop, findings, places = _aligned(source, with_chains(source, alike))
        except (InputError, UndecidedError, MismatchError) as error:
            if isinstance(error, MismatchError) and programs.is_refuted_by(error.mismatch):
                # Nothing needs a value that is overwritten before it is read.
                if error.mismatch.reason == "missing" and (found := _by_values(source, target)):
                    return found
                raise
            failures.append((error, programs))
            continue
        premises = Premises(
            private=frozenset(names.get(name, name) for name in private),
            places=places,
            programs=programs,
            is_inferred=not (target.holds_source or target.origin.labels_instances),
            threaded=frozenset((names.get(n, n), own) for n, own in interfaces.threaded(target)),
        )
        premises = with_threads(premises, alike, names)
        # The two may differ in their temporaries alone.
        if any(isinstance(finding, Doubt) for finding in outside[len(own) :]) and (
            found := _by_values(source, target)
        ):
            return found
        return scop, premises.with_findings([*own, *findings, *outside])
    if not failures:
        raise UnmatchedError("the target's variables clash", Location(target.origin.text.name))
    failure, programs = failures[0]
    # Dataflow through generated loops can take a minute, and cannot be interrupted.
    other = None if programs.differ_at_once() else _forwarded(source, target)
    if isinstance(other, Doubt):
        failure = UnmatchedError(*other, getattr(failure, "suspects", ()))
    elif other:
        return other[0], other[1]._replace(programs=programs)
    raise UnprovedError(failure, programs)


def _with_guards(source: Kernel, target: Scop) -> Scop:
    if not all(side.origin and side.origin.notation == "c" for side in (source, target)):
        return target
    from recover.equivalence.openings import with_early_returns  # MLIR needs no parser for C.

    return with_early_returns(source, target) or target


def _forwarded(source: Kernel, target: Scop) -> tuple[Scop, Premises] | Doubt | None:
    from recover.equivalence.values.attempt import forwarded  # Most targets need none of it.

    return forwarded(source, target)


def _by_values(source: Kernel, target: Scop) -> tuple[Scop, Premises] | None:
    """Only what leaves no doubt."""
    found = _forwarded(source, target)
    return None if found is None or isinstance(found, Doubt) or found[1].doubt else found


def _aligned(
    source: Kernel, target: Scop
) -> tuple[Scop, list[Doubt | Assumption | None], tuple[Place, ...]]:
    flat, context = target.stages[-1].flat, source.context & target.context
    workspace = Workspace(tuple(dict.fromkeys((*source.parameters, *flat.parameters))))
    owns = members_of(FlatSchedule.of(source.schedule), source.computations, workspace, context)
    others = members_of(flat, target.computations, workspace, context)
    if _says_the_same(owns, others, target):
        pairs = [(other.name, other.name) for other in others]
        places = tuple(Place(other.flat, other.name, other.domain) for other in others)
        return target, [*_unshown_work(source, target, pairs, True)], places

    def may_race(schedule: Schedule) -> bool:
        dependences = Dependences(source)
        return any(dependences.racing_loops(schedule, kind) for kind in (PARALLEL, VECTORIZE))

    matched, matches = dated(owns, others, may_race)
    notes = (*target.notes, "matched the target's statements to the source's by what they do")
    pairs = [*dict.fromkeys((match.statement.name, match.store.name) for match in matches)]
    places = tuple(Place(m.store.flat, m.statement.name, m.domain, m.instance) for m in matches)
    findings = [*_unshown_work(source, target, pairs, False)]
    return Scop(target.name, (Stage("", matched),), notes=notes), findings, places


def _says_the_same(owns: Sequence[Member], others: Sequence[Member], target: Scop) -> bool:
    """Whether the statements have the source's names, work and instances already."""
    by_name = {other.name: other for other in others}
    is_labelled = target.holds_source or bool(target.origin and target.origin.labels_instances)

    def is_same(own: Member, other: Member) -> bool:
        if own.count != other.count:
            return False
        iterators = [Row.atom(k) for k in range(own.count)]
        ways = (
            p.with_equal(iterators, iterators) for p in pairings(other.work, own.count, own.work)
        )
        with own.workspace.query(f"whether the target has the instances of {own.name}"):
            if not own.points.is_equal(other.points):
                return False
            if not any(way and own.points.is_subset(own.where(way.condition)) for way in ways):
                return False
        return is_labelled or keep_order(own, other.flat)

    has_names = by_name.keys() == {own.name for own in owns}
    return has_names and all(is_same(own, by_name[own.name]) for own in owns)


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
