"""Which assignment computed the value that a load reads, for all sizes."""

from collections.abc import Mapping, Sequence
from functools import cache

import islpy as isl

from recover.check.formulas import Term
from recover.check.instances import need
from recover.check.memory.dataflow import Use, last_writes, parts_by_name, united
from recover.check.values.assignments import Assignment
from recover.poly.row import ZERO, Row

Sources = dict[Assignment, isl.Map]
"""From the instances that read to those of each assignment."""


class Flows:
    """Those of one program. The `initial` values are of the variables that either side writes."""

    def __init__(self, assignments: Sequence[Assignment], initial: Sequence[Assignment]) -> None:
        self.assignments = assignments
        self._initial = {each.element.detail: each for each in initial}
        self.writers, self.origins = cache(self._writers), cache(self._origins)

    def is_followed(self, term: Term) -> bool:
        return term.operator == "load" and term.detail in self._initial

    def is_move(self, assignment: Assignment) -> bool:
        return self.is_followed(assignment.value)

    def _writers(self, reader: Assignment, load: Term) -> Sources:
        def use(own: Assignment, element: Term, turn: Row) -> Use:
            cells = own.rows(element.rows).intersect_domain(own.points)
            return Use(own.date and (*own.date, turn), cells)

        writers = [each for each in self.assignments if each.element.detail == load.detail]
        writes = [use(each, each.element, Row.number(1)) for each in writers]
        found = last_writes(reader.workspace, use(reader, load, ZERO), writes)
        return {(*writers, self._initial[load.detail])[k]: link for k, link in found.items()}

    def _origins(self, reader: Assignment, load: Term) -> Sources:
        """Where the value was computed, however often it has been moved since."""
        sources, moves = self.writers(reader, load), [*filter(self.is_move, self.assignments)]
        for _ in range(len(moves) + 1):
            onward = {move: self.writers(move, move.value) for move in moves if move in sources}
            if not onward:
                return sources
            sources = _further(sources, onward)
        return _further(sources, self._past_any(moves))

    def _past_any(self, moves: list[Assignment]) -> dict[Assignment, Sources]:
        """For a value that is handed on through the iterations of a loop."""
        named = {f"s{k}": a for k, a in enumerate((*self.assignments, *self._initial.values()))}
        names, kinds = {each: name for name, each in named.items()}, isl.dim_type
        closure, is_exact = united(
            link.set_tuple_name(kinds.in_, names[move]).set_tuple_name(kinds.out, names[writer])
            for move in moves
            for writer, link in self.writers(move, move.value).items()
        ).transitive_closure()
        need(bool(is_exact), "a value is moved in a way that cannot be followed")
        found: dict[Assignment, Sources] = {move: {} for move in moves}
        for (first, last), link in sorted(parts_by_name(closure).items()):
            if named[last] not in found:
                found[named[first]][named[last]] = link
        return found


def _further(sources: Sources, onward: Mapping[Assignment, Sources]) -> Sources:
    found: Sources = {}
    for own, reach in sources.items():
        ends = {own: reach}
        if own in onward:
            ends = {end: reach.apply_range(link) for end, link in onward[own].items()}
        for end, link in ends.items():
            if not link.is_empty():
                found[end] = found[end].union(link).coalesce() if end in found else link
    return found
