"""Two instances that touch one element: when they do, which runs first, and an example."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import islpy as isl

from recover.analysis.pairs import Pairs, PairSpace, Rows
from recover.analysis.relations import without_unknowns
from recover.poly.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.poly.marks import Mark
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement, shared_loops
from recover.poly.scop.findings import GIVEN, NO_ARRAY, Instance, Violation
from recover.poly.scop.kernel import Access
from recover.support.errors import InputError, UndecidedError

KINDS = {(True, False): "flow", (False, True): "anti", (True, True): "output"}
"""The kind of a dependence, by whether its source writes and whether its sink does."""

Collisions = list[tuple[Access, Access]]


def by_whole(schedule: Schedule) -> dict[str, list[Statement]]:
    pieces: dict[str, list[Statement]] = {}
    for statement in schedule:
        pieces.setdefault(statement.whole, []).append(statement)
    return pieces


def shared_rows(first: Statement, second: Statement) -> tuple[Rows, ...]:
    return tuple(
        zip(first.alpha[: shared_loops(first.beta, second.beta)], second.alpha, strict=False)
    )


def concurrent_marks(source: Statement, sink: Statement) -> list[Mark]:
    shared = shared_loops(source.beta, sink.beta)
    return sorted(mark for mark in source.marks if mark.is_concurrent and mark.level < shared)


def agreeing(space: PairSpace, rows: Iterable[tuple[Row | None, Row | None]]) -> Domain:
    """Where each row of the first instance has the value of its fellow of the second."""
    gaps = (space.gap((x, y)) for x, y in rows if x is not None and y is not None)
    return Domain.of(*(Constraint(gap, is_equality=True) for gap in gaps))


def same_element(space: PairSpace, a: Access, b: Access) -> Domain:
    if len(a.subscripts) != len(b.subscripts):
        return EVERYWHERE  # Two views of one array may overlap anywhere.
    alike = agreeing(space, zip(a.subscripts, b.subscripts, strict=True))
    if a.elements is None and b.elements is None:
        return alike
    known = space.first + space.second
    both = _touching(a, range(space.first), known) & _touching(b, range(space.first, known), known)
    with suppress(InputError, UndecidedError):
        return without_unknowns(known, both)
    return alike


def _touching(access: Access, iterators: range, known: int) -> Domain:
    """Where an instance, at these places of a pair, touches the element that follows the pair."""
    element = range(known, known + len(access.subscripts))
    places: dict[int | str, Row] = {k: Row.atom(at) for k, at in enumerate((*iterators, *element))}
    if access.elements is not None:
        return access.elements.substitute(places)
    rows = zip(access.subscripts, element, strict=True)
    gaps = (row.substitute(places) - Row.atom(at) for row, at in rows if row is not None)
    return Domain.of(*(Constraint(gap, is_equality=True) for gap in gaps))


def ordered(
    space: PairSpace,
    points: isl.Set,
    first: Domain,
    second: Domain,
    loops: Sequence[Rows],
    in_order: bool,
) -> isl.Set:
    """Those of the pairs that are instances of two domains, and of which the first runs first."""
    found, tied = space.where(NOWHERE), points.intersect(space.within(first, second))
    for rows in loops:
        found = found.union(tied.intersect(space.with_sign(rows, 1)))
        tied = tied.intersect(space.with_sign(rows, 0))
    return found.union(tied) if in_order else found


def witness(
    source: Statement, sink: Statement, accesses: Collisions, wrong: Pairs, mark: Mark | None
) -> Violation:
    """Without `accesses`, the dependence was given."""
    sizes, first, second = wrong.smallest()
    instances = Instance(source.whole, first), Instance(sink.whole, second)
    found = Violation(GIVEN, NO_ARRAY, (), *instances, tuple(sizes.items()))
    if accesses:
        a, b = next(
            (a, b)
            for a, b in accesses
            if a.guard.contains(first, sizes)
            and b.guard.contains(second, sizes)
            and same_element(wrong.space, a, b).contains(first + second, sizes)
        )
        found = replace(
            found,
            kind=KINDS[a.is_write, b.is_write],
            array=a.array,
            subscripts=tuple(None if r is None else r.evaluate(first, sizes) for r in a.subscripts),
            are_exact=(a.is_exact, b.is_exact),
        )
    return replace(found, loop=source.beta[: mark.level + 1], mark=mark.kind) if mark else found
