"""What a region leaves in its counters, indices and pointers, where later code may read them."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from pycparser import c_ast

from recover.frontends.c import derived, trees
from recover.frontends.c.nest import Nest, PlacedLoop
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, names_used
from recover.frontends.c.values import Unknown, Values, give_up, typed
from recover.poly.schedule import Statement


def plain_counters(nodes: list[Node]) -> set[str]:
    """The variables that nothing sets but heads such as `for (i = 0; i < n; i++)`."""
    loops = (n for node in nodes for n in trees.descendants(node) if isinstance(n, c_ast.For))
    heads: set[Node] = set()
    for loop in loops:
        first, step = ([*trees.assignments(part)] for part in (loop.init, loop.next))
        if len(first) == len(step) == 1 and first[0][0] == step[0][0]:
            heads.update((first[0][1], step[0][1]))
    changes = [
        (n, node) for n, node in trees.assignments(*nodes) if node in heads or not _is_bare(node)
    ]
    return {name for name, _ in changes} - {name for name, node in changes if node not in heads}


def _is_bare(node: Node) -> bool:
    return isinstance(node, c_ast.Decl) and node.init is None


class Finals:
    """isl finds where the `counted` loops stop. Any other variable gets its last value."""

    def __init__(self, nest: Nest, scope: Scope, values: Values, plain: set[str]) -> None:
        self._scope, self._values, names = scope, values, scope.names
        self.seen_later = [
            name for name in values if name in names.assigned and self._may_be_read(name)
        ]
        others = {
            name
            for loop in nest.loops
            for name in trees.assigned_names(getattr(loop.node, "next", None))
            if name != loop.counter
        }
        others |= {
            loop.counter for loop in nest.loops if loop.is_guarded and loop.counter in loop.shared
        }
        by_isl = plain.intersection(self.seen_later) - others
        self.counted = [
            loop for loop in nest.loops if loop.counter in by_isl.intersection(loop.shared)
        ]
        last = {name: self._last_value(name) for name in self.seen_later if name not in by_isl}
        self.statements = tuple(self._assignments(last))
        self.used = {name for value in last.values() for name in names_used(value)}
        """The names in those. A pointer may be left to lead to an array among them."""

    def _may_be_read(self, name: str) -> bool:
        names = self._scope.names
        if name in self._scope.local:
            return names.outside.mentions(name)
        return names.outside.may_read(name, False)

    def exits(self) -> Iterator[Statement]:
        """Each has its loop's date, backwards, so that the last instance is where that stops."""
        for number, loop in enumerate(self.counted):
            yield _exit(f"exit{number}", loop)

    def _assignments(self, last: dict[str, Node]) -> Iterator[str]:
        """Each value is in terms of first values, so a variable is set after all that need it."""
        needs = {n: [o for o in last if o != n and n in names_used(last[o])] for n in last}
        try:
            order = [*TopologicalSorter(needs).static_order()]
        except CycleError as cycle:
            cause = f"{' and '.join(cycle.args[1][1:3])} trade values; do that outside the region"
            raise self._scope.error(cause, self._scope.names.anchor) from None
        return (f"{name} = {trees.spelled(last[name])};" for name in order)

    def _last_value(self, name: str) -> Node:
        binding, scope = self._values[name], self._scope
        value = typed(binding, scope)
        if not isinstance(value, Unknown):
            changing = [other for other in names_used(value) if derived.is_changing(other, scope)]
            if binding.variable.extents and name in scope.local:
                value = Unknown("is declared in the region")
            elif changing:
                value = Unknown(f"is set from {changing[0]}")
        if isinstance(value, Unknown):
            reason = f"{value.reason}, and may be read after the loops"
            give_up(name, binding, reason, scope.names.anchor, scope)
        return value


def _exit(name: str, loop: PlacedLoop) -> Statement:
    _, body, reached, runs, _ = loop.head
    rows = (*loop.vector[1:-1:2], -loop.head.row)
    places = (*(place.constant for place in loop.vector[::2]), 0)
    return Statement(
        name, body.iterators, rows, places, reached.within(reached.opposite(runs)).domain
    )
