"""Finding the rows of each statement, one column of the flat schedule after the other.

Siblings that hold the same statement are parts of one loop, which a code generator cut up. Where
that loop has a single iteration it left the loop out, and the row is a function of the outer loops.
Each row is checked against every copy, so the dates that the nodes get are true.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import islpy as isl

from recover.analysis.copies import functions_of
from recover.analysis.graphs import components
from recover.check.order import Order, differing, is_outer
from recover.equivalence.reconstruction.fitting import fitted
from recover.equivalence.reconstruction.tree import Leaf, Node, ReconstructionError, Unit
from recover.poly.injectivity import has_full_rank
from recover.poly.linear import RowSpace
from recover.poly.marks import Mark
from recover.poly.row import ZERO, Row


class Columns:
    """`rows` and `marks` are those of each unit's flat schedule."""

    def __init__(self, root: Node, unit_of: Callable[[Leaf], Unit], order: Order) -> None:
        self._unit_of, self._order = unit_of, order
        self._units = {node: [*dict.fromkeys(map(unit_of, node.leaves()))] for node in root.nodes()}
        self._parents = {child: node for node in root.nodes() for child in node.children}
        self.rows: dict[Unit, list[Row]] = {unit: [] for unit in self._units[root]}
        self.marks: dict[Unit, set[Mark]] = {unit: set() for unit in self.rows}
        self.jam_marks: dict[Unit, set[Mark]] = {unit: set() for unit in self.rows}
        self._strays: set[Node] = set()
        """The leaves that were taken into a loop that they are not in."""
        self.has_uneven_marks = False
        """Whether a loop that is marked for threads or lanes was put together from several."""
        self._sequence(root.children)

    def _sequence(self, nodes: list[Node]) -> None:
        for place, group in enumerate(self._groups(nodes)):
            members = [node for node in nodes if self._units[node][0] in group]
            for each in (*(node.date for node in members), *(self.rows[unit] for unit in group)):
                each.append(Row.number(place))
            if rows := self._loop(members, group):
                self._sequence(self._entered(members, rows))

    def _groups(self, nodes: list[Node]) -> list[list[Unit]]:
        """Units that take turns are one group. Groups come in the order in which they run.

        Where nothing tells that order, it is the source's.
        """
        certain: list[list[Unit]] = []
        for own in (self._units[node] for node in nodes):
            apart = [group for group in certain if set(own).isdisjoint(group)]
            joined = (unit for group in certain if group not in apart for unit in group)
            certain = [*apart, sorted(dict.fromkeys([*joined, *own]), key=_rank)]
        certain.sort(key=lambda group: _rank(group[0]))
        group_of = {unit: k for k, group in enumerate(certain) for unit in group}
        pairs: dict[tuple[int, int], list[tuple[Node, Node]]] = {}
        for a, b in combinations(nodes, 2):
            edge = group_of[self._units[a][0]], group_of[self._units[b][0]]
            are_near = self._parents[a] is self._parents[b] or not self._strays.isdisjoint((a, b))
            if edge[0] != edge[1] and are_near:
                pairs.setdefault(edge, []).append((a, b))

        def is_real(edge: tuple[int, int]) -> bool:
            return any(self._may_tie(a, b) for a, b in pairs[edge])

        backward = [edge for edge in pairs if edge[0] > edge[1] and is_real(edge)]
        forward = [edge for edge in pairs if edge[0] < edge[1] and backward and is_real(edge)]
        merged = components(len(certain), [*backward, *forward])
        return [[unit for k in places for unit in certain[k]] for places in merged]

    def _may_tie(self, one: Node, other: Node) -> bool:
        """Whether two, whose dates are equally long so far, may have the same."""
        shared = len(self._around(one) & self._around(other)) - 1
        if any(a.is_number and b.is_number for a, b in differing(one, other, shared)):
            return False
        pairs = self._order.pairs(one, other, shared)
        return not pairs.is_disjoint(isl.Map.identity(pairs.get_space()))

    def _around(self, node: Node) -> set[Node]:
        parent = self._parents.get(node)
        return {parent, *self._around(parent)} if parent else set()

    def _loop(self, nodes: list[Node], group: list[Unit]) -> dict[Unit, Row]:
        """The rows of the group's next loop; none if it needs no more."""
        loops = [node for node in nodes if not node.leaf]
        if not loops:
            return self._unrolled(nodes, group)
        rows: dict[Unit, Row] = {}
        while waiting := [unit for unit in group if unit not in rows]:
            values = ((node, self._value(node, rows)) for node in loops)
            homes = [(node, value) for node, value in values if value is not None]
            if not homes:
                fresh = [node for node in loops if not self._known(node, rows)]
                if not fresh:
                    rows[waiting[0]] = self._between(waiting[0], nodes, rows)
                    continue
                deepest = max(fresh, key=lambda n: max(_fullness(n, leaf) for leaf in n.leaves()))
                homes = [(deepest, Row.atom(deepest.count - 1))]
            leaves = ((n, leaf) for n, _ in homes for leaf in n.leaves())
            _, leaf = max(
                (pair for pair in leaves if self._unit_of(pair[1]) not in rows),
                key=lambda pair: _fullness(*pair),
            )
            unit = self._unit_of(leaf)
            rows[unit] = self._row(unit, homes, rows)
        return rows

    def _value(self, node: Node, rows: dict[Unit, Row]) -> Row | None:
        """What the rows that are known so far come to in a node, if that can tell any other."""
        if not self._known(node, rows) or rows.keys() >= {*self._units[node]}:
            return None
        return self._runs_column(node, rows) or self._fixed(node, rows)

    def _known(self, node: Node, rows: dict[Unit, Row]) -> list[tuple[Leaf, Row]]:
        units = ((leaf, self._unit_of(leaf)) for leaf in node.leaves())
        return [(leaf, leaf.value_of(rows[unit])) for leaf, unit in units if unit in rows]

    def _runs_column(self, node: Node, rows: dict[Unit, Row]) -> Row | None:
        """What the rows come to in a loop, if that rises with the loop's variable."""
        own, known = node.count - 1, self._known(node, rows)
        plain = (
            v
            for _, v in known
            if v.weight(own) > 0 and is_outer(v - Row.atom(own) * v.weight(own), own)
        )
        for value in dict.fromkeys([*plain, Row.atom(own)]) if known else ():
            if all(leaf.agrees(row, value) for leaf, row in known):
                return value
        return None

    def _row(self, unit: Unit, homes: list[tuple[Node, Row]], rows: dict[Unit, Row]) -> Row:
        wanted = [(leaf, v) for n, v in homes for leaf in n.leaves() if self._unit_of(leaf) == unit]
        level = sum(not row.is_number for row in self.rows[unit])
        return fitted(unit.statement, level, wanted, rows)

    def _between(self, unit: Unit, nodes: list[Node], rows: dict[Unit, Row]) -> Row:
        """A unit that is in no part of a loop shares an iteration with the part after or before."""
        own = [node for node in nodes if node.leaf and self._unit_of(node.leaf) == unit]
        self._strays.update(own)
        for node in sorted(own, key=lambda node: -next(node.leaves()).freedom):
            siblings = [other for other in nodes if self._parents[other] is self._parents[node]]
            place = siblings.index(node)
            ends = (
                *self._ends(node, siblings[place:], rows, isl.Map.lexmin),
                *self._ends(node, siblings[:place][::-1], rows, isl.Map.lexmax),
            )
            if found := [self._row(unit, [(node, end)], rows) for end in ends]:
                return min(found, key=lambda row: row not in unit.statement.flat.pieces[0].rows)
        raise ReconstructionError

    def _ends(
        self,
        node: Node,
        others: list[Node],
        rows: dict[Unit, Row],
        end: Callable[[isl.Map], isl.Map],
    ) -> list[Row]:
        """The first or last value of the rows in the nearest of the others that runs with it."""
        for other in others:
            for leaf, value in self._known(other, rows)[:1]:
                values = leaf.outer_image(value, self._parents[node].count)
                for _, [row] in functions_of(
                    end(values.intersect_domain(next(node.leaves()).points))
                ):
                    return [row]
        return []

    def _unrolled(self, nodes: list[Node], group: list[Unit]) -> dict[Unit, Row]:
        """Copies with no loop left around them follow the source's own loops."""
        rows = {}
        for unit in group:
            space, statement = RowSpace(self.rows[unit]), unit.statement
            is_done = has_full_rank(self.rows[unit], statement.count) or not nodes[1:]
            own = (row for row in statement.flat.pieces[0].rows if row.varies and row not in space)
            rows[unit] = ZERO if is_done else next(own, ZERO)
        if not any(rows.values()) and group[1:]:
            raise ReconstructionError
        return rows if any(rows.values()) else {}

    def _entered(self, nodes: list[Node], rows: dict[Unit, Row]) -> list[Node]:
        """The nodes for the next column, each with its date in this one."""
        inner: list[Node] = []
        marked: list[Mark] = []
        jammed: list[Mark] = []
        for node in nodes:
            value = None if node.leaf else self._runs_column(node, rows)
            node.date.append(value or self._fixed(node, rows))
            for child in node.children if value else ():
                child.date = [*node.date]
            inner += node.children if value else [node]
            marked += node.marks if value else ()
            jammed += node.jam_marks if value else ()
        for unit, row in rows.items():
            level = len(self.rows[unit])
            self.marks[unit].update(mark._replace(level=level) for mark in marked)
            self.jam_marks[unit].update(mark._replace(level=level) for mark in jammed)
            self.rows[unit].append(row)
        self.has_uneven_marks |= len(nodes) > 1 and any(mark.is_concurrent for mark in marked)
        return inner

    def _fixed(self, node: Node, rows: dict[Unit, Row]) -> Row:
        """What the rows come to in a node that is within one iteration of their loop."""
        known, outer = self._known(node, rows), self._parents[node].count
        leaf, value = max(known, key=lambda pair: pair[0].freedom)

        def candidates() -> Iterator[Row]:
            yield from (row for _, row in known if is_outer(row, outer))
            values = leaf.outer_image(value, outer)
            if values.is_single_valued():
                yield from (row for _, [row] in functions_of(values))

        for row in candidates():
            if all(each.agrees(own, row) for each, own in known):
                return row
        raise ReconstructionError


def _fullness(node: Node, leaf: Leaf) -> tuple[int, int]:
    return leaf.count - node.count, leaf.freedom


def _rank(unit: Unit) -> tuple[int, ...]:
    return tuple(row.constant for row in unit.statement.flat.pieces[0].rows[::2])
