"""Live-range reordering: orders that break a memory-based dependence, but no flow of a value."""

from functools import cache, cached_property, partial, reduce
from itertools import product
from typing import NamedTuple

import islpy as isl

from recover.check.cells import by_whole
from recover.check.memory.dataflow import final_read, last_writes, uses_of
from recover.poly.domain import Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement, shared_loops
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.poly.workspace import Workspace, anonymous

_OUTSIDE = -1
"""As a writer, the time before the loops, and as a reader the time after them."""


class _Date(NamedTuple):
    """Of a piece against another: its rows in the `loops` around both, then its turn in them."""

    iterators: int
    guard: Domain
    loops: tuple[Row, ...]
    is_later: bool


class _Order(NamedTuple):
    """All that tells which of two instances runs first: the dates of each two pieces."""

    is_one_statement: bool
    dates: tuple[tuple[_Date, _Date], ...]


class LiveRanges:
    """Those of one variable, from each write to the reads of its value. Use it in a query."""

    def __init__(self, workspace: Workspace, kernel: Kernel, array: str) -> None:
        self._workspace, self._kernel, self._array = workspace, kernel, array
        self._statements = kernel.schedule.statements
        self._reads, self._writes = uses_of(workspace, kernel, array)
        if array not in kernel.dead:
            self._reads[_OUTSIDE] = final_read(self._writes.values())
        # Updates that commute count as reads of the value which they start from.
        operators = {c.statement: c.reduction for c in kernel.computations if c.reduced == array}
        self._updates = [k for k in self._writes if self._statements[k].whole in operators]
        if len(set(operators.values())) > 1:
            self._updates = []
        self._writes = {k: use for k, use in self._writes.items() if k not in self._updates}
        self._sources = cache(self._sources_of)

    @staticmethod
    def apply_to(kernel: Kernel, array: str) -> bool:
        """Whether it is a program's variable, with one shape and no private copies."""
        ranks = {len(a.subscripts) for a in accesses_of(kernel.computations) if a.array == array}
        has_copies = any(web.array == array for c in kernel.computations for web in c.webs)
        return kernel.variables is not None and len(ranks) == 1 and not has_copies

    def _sources_of(self, reader: int) -> dict[int, isl.Map]:
        writers, writes = [*self._writes, _OUTSIDE], [*self._writes.values()]
        found = last_writes(self._workspace, self._reads[reader], writes)
        return {writers[k]: link.reverse() for k, link in found.items()}

    @cached_property
    def _flows(self) -> dict[tuple[int, int], isl.Map]:
        return {(w, r): flow for r in self._reads for w, flow in self._sources(r).items()}

    @cached_property
    def is_scratch(self) -> bool:
        """Whether it is dead, or is read only for values that the loops have put there."""
        if self._array in self._kernel.dead:
            return True
        # Most arrays read what nothing writes, which shows long before their dataflow is known.
        readers = [r for r in self._reads if r != _OUTSIDE]
        written = [use.cells.range() for use in self._writes.values()]
        unwritten = (
            reduce(isl.Set.subtract, written, self._reads[r].cells.range()) for r in readers
        )
        if not readers or not all(elements.is_empty() for elements in unwritten):
            return False
        return not any(_OUTSIDE in self._sources(r) for r in readers)

    def are_intact(self, schedule: Schedule) -> bool:
        """For each flow w -> r: w runs before r, and no other write of the element between them.

        An update also stays on its side of each read that shares its w.
        """
        new, old = by_whole(schedule), by_whole(self._kernel.schedule)
        order = cache(partial(self._order, new))
        written = {k: str(use.cells) for k, use in self._writes.items()}
        asked = set()
        for (w, r), flow in self._flows.items():
            if _OUTSIDE not in (w, r) and not self._upto(order(r, w), flow.reverse()).is_empty():
                return False
            ends = str(flow), written.get(w), str(self._reads[r].cells)
            for other in self._writes:
                # A long body repeats itself, and the same relations give the same answer.
                question = ends, written[other], order(w, other), order(other, r)
                if question not in asked and self._overwrites(w, other, r, *question[2:]):
                    return False
                asked.add(question)
            for u in self._updates if r not in (*self._updates, _OUTSIDE) else ():
                if (w, u) in self._flows:
                    pairs = self._flows[w, u].reverse().apply_range(flow)
                    before = self._upto(self._order(old, u, r), pairs)
                    if not before.is_equal(self._upto(order(u, r), pairs)):
                        return False
        return True

    def _overwrites(
        self, w: int, other: int, r: int, first: _Order | None, second: _Order | None
    ) -> bool:
        """Whether `other` comes between the ends of a flow. The orders are to it, and from it."""
        cells = self._writes[other].cells
        after = cells.reverse()
        if w != _OUTSIDE:
            after = self._upto(first, self._writes[w].cells.apply_range(after))
        before = self._upto(second, cells.apply_range(self._reads[r].cells.reverse()))
        return not self._flows[w, r].reverse().apply_range(after).is_disjoint(before.reverse())

    def _order(self, pieces: dict[str, list[Statement]], a: int, b: int) -> _Order | None:
        """None for the time before or after the loops, which needs no comparing."""
        if _OUTSIDE in (a, b):
            return None
        first, second = self._statements[a].whole, self._statements[b].whole
        both = product(pieces[first], pieces[second])
        return _Order(first == second, tuple((_date(x, y), _date(y, x)) for x, y in both))

    def _upto(self, order: _Order | None, pairs: isl.Map) -> isl.Map:
        """Those pairs of two different instances whose first does not run later."""
        if order is None:
            return pairs
        if order.is_one_statement:
            pairs = pairs.subtract(isl.Map.identity(pairs.get_space()))
        orders = (self._map(x).lex_le_map(self._map(y)).intersect(pairs) for x, y in order.dates)
        return reduce(isl.Map.union, orders)

    def _map(self, date: _Date) -> isl.Map:
        rows = (*date.loops, Row.number(date.is_later))
        return self._workspace.map("", anonymous(date.iterators), rows, date.guard)


def _date(own: Statement, other: Statement) -> _Date:
    shared = shared_loops(own.beta, other.beta)
    is_later = own.beta[shared] > other.beta[shared]
    return _Date(len(own.iterators), own.guard, own.alpha[:shared], is_later)
