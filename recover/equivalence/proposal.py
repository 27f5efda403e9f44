"""A certificate, and what its search found that helps to show the target and its faults."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from recover.analysis.shape import to_schedule
from recover.analysis.summary.facts import NO_FACTS, TargetFacts
from recover.check.certificate import Certificate, InstanceMap, Mapped
from recover.check.memory.collisions import concurrent_marks
from recover.check.verdict import Proved, Refuted, Unknown
from recover.poly.domain import Constraint, Domain
from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.scop.findings import Instance, Violation
from recover.poly.scop.reading import Scop
from recover.poly.workspace import Workspace, anonymous
from recover.support.clock import time_limit
from recover.support.errors import Location

_Answer = TypeVar("_Answer", bound=Proved | Refuted | Unknown)


class Proposal(NamedTuple):
    """`schedule` is the target as an order of the source's statements, if one was found.

    The `parts` tell which statement of the `target` runs which instances of that order. A proof by
    values needs neither, and leaves them to `find_order`. For a map of instances, that gives the
    order of the main copies, and keeps the target's own order as `in_pieces`.
    """

    certificate: Certificate
    schedule: FlatSchedule | None
    notes: tuple[str, ...]
    target: Scop
    parts: tuple[Mapped, ...] = ()
    find_order: "Callable[[], Proposal] | None" = None
    facts: TargetFacts = NO_FACTS
    in_pieces: FlatSchedule | None = None

    def ordered(self) -> "Proposal":
        """With the schedule that a script is to give, which can cost more than the proof."""
        return self.find_order() if self.find_order else self

    @property
    def maps_instances(self) -> bool:
        return isinstance(self.certificate, InstanceMap)

    def explained(self, answer: _Answer) -> _Answer:
        """With violations in the source's instances, and with their places in the target."""
        if isinstance(answer, Unknown) and answer.candidate:
            candidate = self.explained(answer.candidate)
            places = (violation.places[1] for violation in candidate.violations[:1])
            doubt = answer.doubt._replace(location=answer.doubt.location or next(places, None))
            return replace(answer, doubt=doubt, candidate=candidate)
        if isinstance(answer, Refuted):
            with time_limit(None):  # This is quick, and the witness is of little use without.
                own = self if self.maps_instances or not answer.violations else self.ordered()
                return replace(answer, violations=tuple(map(own._explained, answer.violations)))
        return answer

    def _explained(self, violation: Violation) -> Violation:
        sizes, ends = dict(violation.parameters), (violation.source, violation.sink)
        if violation.places == (None, None):
            first, second = (next(self._places(end, sizes), None) for end in ends)
            return replace(violation, places=(first, second))
        if violation.loop is None or self.schedule is None:
            return violation
        source, sink = (next(self._images(end, sizes), None) for end in ends)
        if source is None or sink is None:
            return violation
        schedule = to_schedule(self.schedule)
        a, b = (
            next(s for s in schedule if s.whole == name and s.guard.contains(point, sizes))
            for name, point in ((source.statement, source.point), (sink.statement, sink.point))
        )
        for level in (mark.level for mark in concurrent_marks(a, b) if violation.loop):
            if a.alpha[level].evaluate(source.point, sizes) != b.alpha[level].evaluate(
                sink.point, sizes
            ):
                return replace(violation, source=source, sink=sink, loop=a.beta[: level + 1])
        return replace(violation, source=source, sink=sink)

    def _images(self, own: Instance, sizes: Mapping[str, int]) -> Iterator[Instance]:
        """The source's instance for one of the target."""
        for part in self.parts:
            is_named = own.statement in (part.target, *part.followers)
            if is_named and part.domain.contains(own.point, sizes):
                point = tuple(row.evaluate(own.point, sizes) for row in part.instance)
                yield Instance(part.source, point)

    def _places(self, wanted: Instance, sizes: Mapping[str, int]) -> Iterator[Location | None]:
        """Where the target runs an instance of the source."""
        statements = {s.name: s for s in self.target.stages[-1].flat.statements}
        for part in (part for part in self.parts if part.source == wanted.statement):
            gaps = [row - value for row, value in zip(part.instance, wanted.point, strict=True)]
            gaps += (Row.atom(name) - value for name, value in sizes.items())
            where = part.domain & Domain.of(*(Constraint(gap, is_equality=True) for gap in gaps))
            workspace = Workspace(sorted({atom for atom in where.atoms() if isinstance(atom, str)}))
            own = statements[part.target]
            with workspace.query(f"where the target runs {wanted}"):
                runs = not workspace.set("", anonymous(len(own.iterators or ())), where).is_empty()
            if runs:
                yield own.location
