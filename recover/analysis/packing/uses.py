"""The elements of an array that one iteration of a loop uses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations

import islpy as isl

from recover.analysis.graphs import components
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Statement
from recover.poly.scop.body import Expression, Load, Operation, operands_of
from recover.poly.scop.kernel import Access, Computation
from recover.poly.workspace import Workspace, anonymous


@dataclass(frozen=True, eq=False)
class Use:
    """An access with affine subscripts, within `depth` loops of which the last one packs."""

    statement: Statement
    computation: Computation
    access: Access
    depth: int
    workspace: Workspace

    @property
    def subscripts(self) -> tuple[Row, ...]:
        return tuple(row for row in self.access.subscripts if row is not None)

    def values(self, rows: Sequence[Row]) -> isl.Map:
        """From the instances that make the access to those of the rows."""
        s = self.statement
        domain = s.instances & self.access.guard
        return self.workspace.map("", anonymous(len(s.iterators)), rows, domain)

    @cached_property
    def cells(self) -> isl.Map:
        """From the instances to the cells: the values of the loops, and then the subscripts."""
        return self.values((*self.statement.alpha[: self.depth], *self.subscripts))

    @cached_property
    def footprint(self) -> isl.Set:
        return self.cells.range()

    @property
    def is_certain(self) -> bool:
        """Whether it happens whatever the data."""
        access, (body, references) = (
            self.access,
            (self.computation.body, self.computation.references),
        )
        if access.is_write:
            return access.is_certain
        if references:
            key = access.array, access.subscripts, access.guard
            return any(r.is_certain and (r.array, r.subscripts, r.guard) == key for r in references)
        loads = (load for part in body or () for load in _certain_loads(part))
        return body is None or (access.array, access.subscripts) in (
            (x.array, x.rows) for x in loads
        )


def _certain_loads(node: Expression) -> Iterator[Load]:
    is_lazy = isinstance(node, Operation) and node.operator in ("?:", "&&", "||")
    for operand in operands_of(node)[: 1 if is_lazy else None]:
        yield from _certain_loads(operand)
    if isinstance(node, Load):
        yield node


def united(cells: Iterable[isl.Set], like: isl.Set) -> isl.Set:
    return reduce(isl.Set.union, cells, isl.Set.empty(like.get_space())).coalesce()


def footprint(uses: Sequence[Use]) -> isl.Set:
    return united((use.footprint for use in uses), uses[0].footprint)


def groups(uses: Sequence[Use]) -> list[list[Use]]:
    """Those that share a buffer. `A[i][k]` and `A[j][k]` need not, if neither is written."""

    def belong_together(a: Use, b: Use) -> bool:
        slopes = [[row.terms for row in use.subscripts] for use in (a, b)]
        if a.statement is b.statement and slopes[0] == slopes[1]:
            return True
        if a.access.is_write or b.access.is_write:
            return not a.footprint.is_disjoint(b.footprint)
        return a.footprint <= b.footprint or b.footprint <= a.footprint

    pairs = [
        (j, k) for j, k in combinations(range(len(uses)), 2) if belong_together(uses[j], uses[k])
    ]
    found = components(len(uses), [*pairs, *((k, j) for j, k in pairs)])
    return [[uses[k] for k in group] for group in found]


def needed(uses: Sequence[Use]) -> isl.Set:
    """The cells whose old values an iteration may read, or may leave as they are."""
    writes = [use for use in uses if use.access.is_write and use.is_certain]
    reads = [use for use in uses if use not in writes]
    # What a statement reads before it writes it is needed, or else was written earlier still.
    updated = {(use.statement.name, use.subscripts, use.access.guard) for use in reads}
    fresh = [w for w in writes if (w.statement.name, w.subscripts, w.access.guard) not in updated]
    width = max(len(use.statement.vector) for use in uses)

    def dates(use: Use) -> isl.Map:
        vector = use.statement.vector
        return use.values((*vector, *[ZERO] * (width - len(vector)))[2 * use.depth :])

    def exposed(read: Use) -> isl.Set:
        cells = read.cells
        for write in fresh:
            same = read.cells.apply_range(write.cells.reverse())
            cells = cells.subtract_domain((same & dates(read).lex_gt_map(dates(write))).domain())
        return cells.range()

    return united(map(exposed, reads), uses[0].footprint)


def changed(uses: Sequence[Use]) -> isl.Set:
    return united((use.footprint for use in uses if use.access.is_write), uses[0].footprint)
