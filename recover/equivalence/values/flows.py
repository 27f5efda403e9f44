"""Which step wrote the value that a load reads, for all sizes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import islpy as isl

from recover.analysis.relations import anonymous
from recover.equivalence.formulas import Term
from recover.equivalence.values.steps import INITIAL, NoProofError, Step
from recover.poly.domain import Domain
from recover.poly.row import ZERO, Row
from recover.poly.workspace import Workspace

Sources = dict[Step, isl.Map]
"""From the instances that read to those of each step."""

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


def initial_steps(elements: Iterable[Term], workspace: Workspace, context: Domain) -> list[Step]:
    """One for each variable, with an instance for each of its elements."""
    steps = []
    for detail, rank in {element.detail: len(element.rows) for element in elements}.items():
        rows, points = (*map(Row.atom, range(rank)),), workspace.set("", anonymous(rank), context)
        element, value = (Term(operator, detail, (), rows) for operator in ("load", INITIAL))
        steps.append(Step(element, value, points, workspace))
    return steps


class Flows:
    """Those of one program. The `initial` steps are for the variables that either side writes."""

    def __init__(self, steps: Sequence[Step], initial: Sequence[Step]) -> None:
        self.steps = steps
        self._initial = {step.element.detail: step for step in initial}
        self._names = {step: f"s{k}" for k, step in enumerate((*steps, *initial))}
        self._steps = {name: step for step, name in self._names.items()}
        pieces = (piece for step in steps if step.member for piece in step.member.flat.pieces)
        self._width = max((len(piece.rows) for piece in pieces), default=0)
        self._writers: dict[tuple[Step, Term], Sources] = {}
        self._origins: dict[tuple[Step, Term], Sources] = {}

    def is_followed(self, term: Term) -> bool:
        return term.operator == "load" and term.detail in self._initial

    def is_move(self, step: Step) -> bool:
        return self.is_followed(step.value)

    def writers(self, reader: Step, load: Term) -> Sources:
        if (reader, load) not in self._writers:
            self._writers[reader, load] = self._last_writes(reader, load)
        return self._writers[reader, load]

    def origins(self, reader: Step, load: Term) -> Sources:
        """Where the value was computed, however often it has been moved since."""
        if (reader, load) not in self._origins:
            self._origins[reader, load] = self._past_moves(self.writers(reader, load))
        return self._origins[reader, load]

    def _past_moves(self, sources: Sources) -> Sources:
        for _ in range(sum(map(self.is_move, self.steps)) + 1):
            if not any(map(self.is_move, sources)):
                return sources
            sources = self._further(sources, self._one_move(sources))
        return self._further(sources, self._any_moves())

    def _one_move(self, steps: Iterable[Step]) -> dict[Step, Sources]:
        return {step: self.writers(step, step.value) for step in steps if self.is_move(step)}

    def _any_moves(self) -> dict[Step, Sources]:
        """For a value that is handed on through the iterations of a loop."""
        moves = self._one_move(self.steps)
        links = (self._named(a, link, b) for a, ends in moves.items() for b, link in ends.items())
        closure, is_exact = _united(links).transitive_closure()
        if not is_exact:
            raise NoProofError
        found: dict[Step, Sources] = {step: {} for step in moves}
        for first, link, last in self._unnamed(closure):
            if not self.is_move(last):
                found[first][last] = link
        return found

    def _further(self, sources: Sources, onward: Mapping[Step, Sources]) -> Sources:
        found: Sources = {}
        for step, reach in sources.items():
            ends = {step: reach}
            if step in onward:
                ends = {end: reach.apply_range(link) for end, link in onward[step].items()}
            for end, link in ends.items():
                if not link.is_empty():
                    found[end] = found[end].union(link).coalesce() if end in found else link
        return found

    def _last_writes(self, reader: Step, load: Term) -> Sources:
        start = self._initial[load.detail]
        writers = [step for step in self.steps if step.element.detail == load.detail]

        def cells(step: Step, element: Term) -> isl.Map:
            touched = step.rows(element.rows, self._names[start]).intersect_domain(step.points)
            return touched.set_tuple_name(_IN, self._names.get(step, "end"))

        read = _united([cells(reader, load)])
        if writers:
            written = _united(cells(step, step.element) for step in writers)
            dates = _united(map(self._dates, dict.fromkeys((*writers, reader))))
            info = isl.UnionAccessInfo.from_sink(read).set_must_source(written)
            flow = info.set_schedule_map(dates).compute_flow()
            read = flow.get_must_dependence().reverse().union(flow.get_may_no_source())
        found = {self._steps[link.get_tuple_name(_OUT) or ""]: link for link in _parts(read)}
        return {step: _bare(found[step]) for step in (*writers, start) if step in found}

    def _dates(self, step: Step) -> isl.Map:
        """A reader that is none of the steps comes after them all."""
        if step.member is None:
            return step.rows([Row.number(1), *[ZERO] * (self._width + 1)]).set_tuple_name(
                _IN, "end"
            )
        turn = Row.number(self.steps.index(step))
        dates = (
            step.rows(
                [ZERO, *piece.rows, *[ZERO] * (self._width - len(piece.rows)), turn]
            ).intersect_domain(step.member.where(piece.guard))
            for piece in step.member.flat.pieces
        )
        return reduce(isl.Map.union, dates).set_tuple_name(_IN, self._names[step])

    def _named(self, first: Step, link: isl.Map, last: Step) -> isl.Map:
        return link.set_tuple_name(_IN, self._names[first]).set_tuple_name(_OUT, self._names[last])

    def _unnamed(self, links: isl.UnionMap) -> Iterable[tuple[Step, isl.Map, Step]]:
        for link in sorted(_parts(links), key=lambda link: link.get_tuple_name(_OUT) or ""):
            first, last = (self._steps[link.get_tuple_name(side) or ""] for side in (_IN, _OUT))
            yield first, _bare(link), last


def _united(maps: Iterable[isl.Map]) -> isl.UnionMap:
    return reduce(isl.UnionMap.union, (each.to_union_map() for each in maps))


def _parts(union: isl.UnionMap) -> list[isl.Map]:
    maps = union.get_map_list()
    return [each for each in map(maps.get_at, range(len(maps))) if not each.is_empty()]


def _bare(link: isl.Map) -> isl.Map:
    return link.reset_tuple_id(_IN).reset_tuple_id(_OUT).coalesce()
