"""Where the value of a term was computed, for all sizes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import islpy as isl

from recover.check.certificate import Value
from recover.check.formulas import Term
from recover.check.instances import need
from recover.check.memory.dataflow import Use, last_writes, named, parts_by_name, united
from recover.check.values.assignments import Assignment
from recover.poly.row import ZERO, Row

_Key = TypeVar("_Key")
_MOST_MOVES = 12
"""A value that is handed on more often is followed by a transitive closure."""


class Node(NamedTuple):
    """A term, with its loads as they are at an instance of the assignment."""

    assignment: Assignment
    term: Term

    @classmethod
    def root(cls, assignment: Assignment) -> "Node":
        return cls(assignment, assignment.value)

    @property
    def is_root(self) -> bool:
        return self.term == self.assignment.value

    @property
    def value(self) -> Value:
        return Value(self.assignment.number, self.term)


Origins = dict[Node, isl.Map]
"""Functions from the instances of one assignment to those of each node. Their domains part it."""


class Flows:
    """Those of one program.

    The `initial` values are of the variables that either side writes, the `inputs` of the rest.
    """

    def __init__(
        self,
        assignments: Sequence[Assignment],
        initial: Sequence[Assignment],
        inputs: Sequence[Assignment],
    ) -> None:
        self.assignments = assignments
        self._initial = {each.element.detail: each for each in initial}
        self._inputs = {each.element.detail: each for each in inputs}
        self.writers, self.origins = cache(self._writers), cache(self._origins)

    def is_followed(self, term: Term) -> bool:
        return term.operator == "load" and term.detail in self._initial

    def is_move(self, assignment: Assignment) -> bool:
        return self.is_followed(assignment.value)

    def is_indirect(self, node: Node) -> bool:
        """Whether it only hands on another's value: a load, or a choice by counters and sizes."""
        return self.is_followed(node.term) or node.term.condition is not None

    def _writers(self, reader: Assignment, load: Term) -> dict[Assignment, isl.Map]:
        def use(own: Assignment, element: Term, turn: Row) -> Use:
            cells = own.rows(element.rows).intersect_domain(own.points)
            return Use(own.date and (*own.date, turn), cells)

        writers = [each for each in self.assignments if each.element.detail == load.detail]
        writes = [use(each, each.element, Row.number(1)) for each in writers]
        found = last_writes(reader.workspace, use(reader, load, ZERO), writes)
        return {(*writers, self._initial[load.detail])[k]: link for k, link in found.items()}

    def _step(self, node: Node) -> Origins:
        if not self.is_followed(node.term):
            return _arms(node)
        return {Node.root(writer): link for writer, link in self.writers(*node).items()}

    def _origins(self, node: Node) -> Origins:
        """Those of an indirect node, however often the value has been handed on since."""
        found = self._step(node)
        for _ in range(_MOST_MOVES):
            if not (onward := {own: self._step(own) for own in found if self.is_indirect(own)}):
                break
            found = _further(found, onward)
        else:
            found = _further(found, self._past_any(filter(self.is_indirect, found)))
        # However many statements copy an input, what they hand on is one of its elements.
        elements = {
            own: {Node.root(given): own.assignment.rows(own.term.rows)}
            for own in found
            if own.term.operator == "load" and (given := self._inputs.get(own.term.detail))
        }
        found = _further(found, elements)
        return {own: _plain(link, node.assignment, own.assignment) for own, link in found.items()}

    def _past_any(self, start: Iterable[Node]) -> dict[Node, Origins]:
        """For a value that is handed on through the iterations of a loop."""
        nodes, links = [*start], []
        for k, own in enumerate(nodes):
            for end, link in self._step(own).items() if self.is_indirect(own) else ():
                nodes += [end] if end not in nodes else []
                links.append(named(link, f"s{k}", f"s{nodes.index(end)}"))
        found: dict[Node, Origins] = {own: {} for own in nodes if self.is_indirect(own)}
        if links:
            closure, is_exact = united(links).transitive_closure()
            need(bool(is_exact), "a value is moved in a way that cannot be followed")
            for names, link in sorted(parts_by_name(closure).items()):
                first, last = (nodes[int(name[1:])] for name in names)
                if last not in found:
                    found[first][last] = link
        return found


def _arms(node: Node) -> Origins:
    found: Origins = {}
    for arm, points in node.assignment.arms(node.term):
        add(found, node._replace(term=arm), points.identity())
    return found


def add(relations: dict[_Key, isl.Map], key: _Key, pairs: isl.Map) -> None:
    if not pairs.is_empty():
        relations[key] = relations[key].union(pairs).coalesce() if key in relations else pairs


def _further(origins: Origins, onward: Mapping[Node, Origins]) -> Origins:
    found: Origins = {}
    for own, reach in origins.items():
        if own not in onward:
            add(found, own, reach)
        for end, link in onward.get(own, {}).items():
            add(found, end, reach.apply_range(link))
    return found


def _plain(link: isl.Map, reader: Assignment, writer: Assignment) -> isl.Map:
    """The same function, in one piece if one formula gives it."""
    if link.n_basic_map() == 1:
        return link
    hull = link.affine_hull().to_map().intersect_range(writer.points)
    if not (whole := hull.intersect_domain(reader.points)).is_single_valued():
        return link
    return whole if whole <= link else whole.intersect_domain(link.domain())
