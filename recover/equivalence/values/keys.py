"""What tells one instance of a factor from another: the elements that its value is made of."""

from enum import Enum, auto
from functools import cache

import islpy as isl

from recover.check.values.flows import Flows, Node, add

Key = dict[str, isl.Map]
"""For each array, a function from instances to the first and the last of its elements."""
_DEPTH = 3


class Kind(Enum):
    """Each is a further guess, for when those before it tell too little."""

    INPUTS = auto()
    EARLIER_INPUTS = auto()
    SUBSCRIPTS = auto()
    COUNTERS = auto()


class Keys:
    """Those of one program."""

    def __init__(self, flows: Flows) -> None:
        self._flows = flows
        self.of = cache(self._of)

    def _of(self, node: Node, kind: Kind) -> Key:
        match kind:
            case Kind.INPUTS | Kind.EARLIER_INPUTS:
                found = self._inputs(node, _DEPTH if kind is Kind.EARLIER_INPUTS else 0)
            case Kind.SUBSCRIPTS:
                found = _subscripts(node)
            case Kind.COUNTERS:
                found = _counters(node)
        return {name: _ends(cells) for name, cells in found.items()}

    def _inputs(self, node: Node, depth: int) -> Key:
        """Through so many assignments that compute, if none of them uses its own value."""
        own, cells = node.assignment, Key()
        for term in node.term.parts():
            if self._flows.is_followed(term):
                for origin, link in self._flows.origins(Node(own, term)).items():
                    is_given = not origin.assignment.statement
                    if is_given or (depth and not self._is_recurrence(origin)):
                        for name, further in self._inputs(origin, depth - 1).items():
                            add(cells, name, link.apply_range(further))
            elif term.operator in ("load", "initial"):
                add(cells, term.detail, own.rows(term.rows).intersect_domain(own.points))
        return cells

    def _is_recurrence(self, node: Node) -> bool:
        waiting = [node]
        for own in waiting:
            for term in filter(self._flows.is_followed, own.term.parts()):
                origins = self._flows.origins(own._replace(term=term))
                if node in origins:
                    return True
                waiting += (origin for origin in origins if origin not in waiting)
        return False


def _subscripts(node: Node) -> Key:
    """As they are written, where both programs keep a value in one array."""
    own, cells = node.assignment, Key()
    loads = [term for term in node.term.parts() if term.operator == "load"]
    for term in [own.element] if node.is_root else loads:
        add(cells, term.detail, own.rows(term.rows).intersect_domain(own.points))
    return cells


def _counters(node: Node) -> Key:
    """The counters that it uses as numbers."""
    own, cells = node.assignment, Key()
    for term in node.term.parts():
        if term.operator == "index" and any(isinstance(a, int) for a in term.rows[0].atoms()):
            add(cells, "", own.rows(term.rows).intersect_domain(own.points))
    return cells


def _ends(cells: isl.Map) -> isl.Map:
    if cells.is_single_valued():
        return cells.flat_range_product(cells)
    return cells.lexmin().flat_range_product(cells.lexmax())
