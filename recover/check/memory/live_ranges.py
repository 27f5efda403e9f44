"""Live-range reordering: orders that break a memory-based dependence, but no flow of a value."""

from functools import cached_property, reduce
from itertools import product

import islpy as isl

from recover.check.cells import by_whole
from recover.check.memory.dataflow import final_read, last_writes, uses_of
from recover.poly.schedule import Schedule, Statement, shared_loops
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.poly.workspace import Workspace, anonymous

_OUTSIDE = -1
"""As a writer, the time before the loops, and as a reader the time after them."""


class LiveRanges:
    """Those of one variable, from each write to the reads of its value. Use it in a query."""

    def __init__(self, workspace: Workspace, kernel: Kernel, array: str) -> None:
        self._workspace, self._kernel, self._array = workspace, kernel, array
        self._statements = kernel.schedule.statements
        self._reads, self._writes = uses_of(workspace, kernel, array)
        self._has_reads = bool(self._reads)
        if array not in kernel.dead:
            self._reads[_OUTSIDE] = final_read(self._writes.values())
        # Updates that commute count as reads of the value which they start from.
        operators = {c.statement: c.reduction for c in kernel.computations if c.reduced == array}
        self._updates = [k for k in self._writes if self._statements[k].whole in operators]
        if len(set(operators.values())) > 1:
            self._updates = []
        self._writes = {k: use for k, use in self._writes.items() if k not in self._updates}

    @staticmethod
    def apply_to(kernel: Kernel, array: str) -> bool:
        """Whether it is a program's variable, with one shape and no private copies."""
        ranks = {len(a.subscripts) for a in accesses_of(kernel.computations) if a.array == array}
        has_copies = any(web.array == array for c in kernel.computations for web in c.webs)
        return kernel.variables is not None and len(ranks) == 1 and not has_copies

    @cached_property
    def _flows(self) -> dict[tuple[int, int], isl.Map]:
        writers, writes = [*self._writes, _OUTSIDE], [*self._writes.values()]
        return {
            (writers[k], reader): link.reverse()
            for reader, read in self._reads.items()
            for k, link in last_writes(self._workspace, read, writes).items()
        }

    @cached_property
    def is_scratch(self) -> bool:
        """Whether it is dead, or is read only for values that the loops have put there."""
        if self._array in self._kernel.dead:
            return True
        return self._has_reads and not any(w == _OUTSIDE != r for w, r in self._flows)

    def are_intact(self, schedule: Schedule) -> bool:
        """For each flow w -> r: w runs before r, and no other write of the element between them.

        An update also stays on its side of each read that shares its w.
        """
        new, old = by_whole(schedule), by_whole(self._kernel.schedule)
        for (w, r), flow in self._flows.items():
            if _OUTSIDE not in (w, r) and not self._upto(new, r, w, flow.reverse()).is_empty():
                return False
            for other, (_, cells) in self._writes.items():
                after = cells.reverse()
                if w != _OUTSIDE:
                    after = self._upto(new, w, other, self._writes[w].cells.apply_range(after))
                before = self._upto(
                    new, other, r, cells.apply_range(self._reads[r].cells.reverse())
                )
                if not flow.reverse().apply_range(after).is_disjoint(before.reverse()):
                    return False
            for u in self._updates if r not in (*self._updates, _OUTSIDE) else ():
                if (w, u) in self._flows:
                    pairs = self._flows[w, u].reverse().apply_range(flow)
                    if not self._upto(old, u, r, pairs).is_equal(self._upto(new, u, r, pairs)):
                        return False
        return True

    def _upto(self, pieces: dict[str, list[Statement]], a: int, b: int, pairs: isl.Map) -> isl.Map:
        """Those pairs of two different instances whose first does not run later."""
        if b == _OUTSIDE:
            return pairs
        first, second = self._statements[a].whole, self._statements[b].whole
        if first == second:
            pairs = pairs.subtract(isl.Map.identity(pairs.get_space()))
        orders = (
            self._dates(x, y).lex_le_map(self._dates(y, x)).intersect(pairs)
            for x, y in product(pieces[first], pieces[second])
        )
        return reduce(isl.Map.union, orders)

    def _dates(self, own: Statement, other: Statement) -> isl.Map:
        rows = own.vector[: 2 * shared_loops(own.beta, other.beta) + 1]
        return self._workspace.map("", anonymous(len(own.iterators)), rows, own.guard)
