"""Conflicting instances: when two touch one element, which runs first, and an example."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import islpy as isl

from recover.check.cells import cells_of
from recover.check.memory.pairs import Pairs, PairSpace, Rows
from recover.poly.domain import NOWHERE, Constraint, Domain
from recover.poly.marks import Mark
from recover.poly.row import Row
from recover.poly.schedule import Statement, shared_loops
from recover.poly.scop.findings import GIVEN, NO_ARRAY, Instance, Violation
from recover.poly.scop.kernel import Access

KINDS = {(True, False): "flow", (False, True): "anti", (True, True): "output"}
"""The kind of a dependence, by whether its source writes and whether its sink does."""

Collisions = list[tuple[Access, Access]]


def shared_rows(a: Statement, b: Statement) -> tuple[Rows, ...]:
    return tuple(zip(a.alpha[: shared_loops(a.beta, b.beta)], b.alpha, strict=False))


def concurrent_marks(source: Statement, sink: Statement) -> list[Mark]:
    shared = shared_loops(source.beta, sink.beta)
    return sorted(mark for mark in source.marks if mark.is_concurrent and mark.level < shared)


def agreeing(space: PairSpace, rows: Iterable[tuple[Row | None, Row | None]]) -> isl.Set:
    """The pairs in which each row of the first instance equals its fellow of the second."""
    gaps = (space.gap((x, y)) for x, y in rows if x is not None and y is not None)
    return space.where(Domain.of(*(Constraint(gap, is_equality=True) for gap in gaps)))


def touching(space: PairSpace, a: Access, b: Access) -> isl.Set:
    """{ (x, y) : a(x) and b(y) may be one element }"""
    guarded = space.within(a.guard, b.guard)
    if len(a.subscripts) != len(b.subscripts):
        return guarded  # Two views of one array may overlap anywhere.
    if a.elements is None and b.elements is None:
        return agreeing(space, zip(a.subscripts, b.subscripts, strict=True)).intersect(guarded)
    back = cells_of(space.workspace, space.second, b).reverse()
    return cells_of(space.workspace, space.first, a).apply_range(back).wrap().flatten()


def ordered(space: PairSpace, points: isl.Set, loops: Sequence[Rows], in_order: bool) -> isl.Set:
    """Those of the pairs whose first instance runs first. `in_order` breaks a tie in all loops."""
    found = space.where(NOWHERE)
    for rows in loops:
        found = found.union(points.intersect(space.with_sign(rows, 1)))
        points = points.intersect(space.with_sign(rows, 0))
    return found.union(points) if in_order else found


def witness(
    source: Statement, sink: Statement, accesses: Collisions, wrong: Pairs, mark: Mark | None
) -> Violation:
    """A small one of the `wrong` pairs. Without `accesses`, the dependence was given."""
    sizes, first, second = wrong.smallest()
    instances = Instance(source.whole, first), Instance(sink.whole, second)
    found = Violation(GIVEN, NO_ARRAY, (), *instances, tuple(sizes.items()))
    values: list[tuple[int | str, int]] = [*sizes.items(), *enumerate(first + second)]
    point = wrong.space.where(Domain.of(*(Constraint(Row.atom(a) - v, True) for a, v in values)))
    for a, b in accesses:
        if not touching(wrong.space, a, b).is_disjoint(point):
            element = tuple(None if r is None else r.evaluate(first, sizes) for r in a.subscripts)
            found = replace(found, kind=KINDS[a.is_write, b.is_write], array=a.array)
            found = replace(found, subscripts=element, are_exact=(a.is_exact, b.is_exact))
            break
    return replace(found, loop=source.beta[: mark.level + 1], mark=mark.kind) if mark else found
