"""Indistinguishable instances, such as a stencil's at one point in two time steps.

They compute the same, so the first that a target runs stands for the source's first, and so on.
Any other reading would find a broken dependence in loops that compute the right values.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import islpy as isl

from recover.analysis.copies import functions_of
from recover.equivalence.bodies import CanonicalBody, pairings
from recover.equivalence.sides import ProgramStatement
from recover.poly.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.poly.flat import FlatStatement
from recover.poly.row import ZERO, Row
from recover.poly.workspace import Workspace, anonymous, number
from recover.support.errors import UndecidedError

_MOST_ALIKE = 20_000


class Visit(NamedTuple):
    statement: ProgramStatement
    point: tuple[int, ...]


class Census(NamedTuple):
    """All that do one thing at some sizes, on each side in the order in which they run."""

    sizes: Mapping[str, int]
    source: list[Visit]
    target: list[Visit]


def census(
    visit: Visit,
    sizes: Mapping[str, int],
    source: Sequence[ProgramStatement],
    target: Sequence[ProgramStatement],
) -> Census:
    body = visit.statement.body.at(visit.point, sizes)
    return Census(sizes, _doing(body, sizes, source), _doing(body, sizes, target))


def _doing(
    body: CanonicalBody, sizes: Mapping[str, int], statements: Sequence[ProgramStatement]
) -> list[Visit]:
    values: dict[int | str, Row] = {name: Row.number(value) for name, value in sizes.items()}
    visits: list[Visit] = []
    for own in statements:
        with own.workspace.query(f"which instances of {own.name} look alike"):
            points = own.points
            for k, name in enumerate(own.workspace.parameters):
                points = points.fix_val(isl.dim_type.param, k, number(sizes[name]))
            condition = NOWHERE
            for pairing in () if points.is_empty() else pairings(body, 0, own.body):
                gaps = (*pairing.left, *(Row.atom(k) - row for k, row in pairing.solved.items()))
                condition |= Domain.of(*(Constraint(gap.substitute(values), True) for gap in gaps))
            if condition != NOWHERE:
                visits += (Visit(own, p) for p in _listed(points & own.where(condition)))
    return sorted(visits, key=lambda visit: visit.statement.date(visit.point, sizes))


def _listed(points: isl.Set) -> Iterator[tuple[int, ...]]:
    if not points.is_bounded() or points.count_val().to_python() > _MOST_ALIKE:
        raise UndecidedError("too many instances do the same thing to tell them apart")
    found: list[isl.Point] = []
    points.foreach_point(found.append)
    axes = range(points.dim(isl.dim_type.set))
    return (
        tuple(p.get_coordinate_val(isl.dim_type.set, k).to_python() for k in axes) for p in found
    )


def by_least_size(
    statement: ProgramStatement, iterator: int, target: ProgramStatement
) -> Row | None:
    """An iterator that a size bounds, guessed from the least such size at which a target runs."""
    parameters = statement.workspace.parameters
    bounds = (c.row + Row.atom(iterator) for part in statement.domain.parts for c in part)
    for bound, (position, size) in product(bounds, enumerate(parameters)):
        if (offset := bound - Row.atom(size)).is_number:
            sizes = isl.Map.from_domain(target.points)
            sizes = sizes.move_dims(isl.dim_type.out, 0, isl.dim_type.param, position, 1)
            larger = sizes.apply_range(isl.Map.lex_le(sizes.get_space().range()))
            if larger.is_subset(sizes):
                rows = {row for _, [row] in functions_of(sizes.lexmin())}
                return rows.pop() + offset if len(rows) == 1 else None
    return None


def keep_order(statement: ProgramStatement, dated: FlatStatement) -> bool:
    """Whether other dates for a statement keep its indistinguishable instances in order."""
    workspace = statement.workspace
    with workspace.query(f"whether the instances of {statement.name} that look alike keep order"):
        looks = workspace.map("", anonymous(statement.count), statement.body.rows)
        looks = looks.intersect_domain(statement.points)
        if looks.is_injective():
            return True
        old, new = (_dates(workspace, each) for each in (statement.flat, dated))
        in_order = looks.apply_range(looks.reverse()).intersect(old.lex_lt_map(old))
        return in_order.intersect(new.lex_gt_map(new)).is_empty()


def _dates(workspace: Workspace, statement: FlatStatement) -> isl.Map:
    iterators, domain = anonymous(len(statement.iterators or ())), statement.domain or EVERYWHERE
    width = max(len(piece.rows) for piece in statement.pieces)
    pieces = (
        workspace.map("", iterators, (*p.rows, *[ZERO] * (width - len(p.rows))), domain & p.guard)
        for p in statement.pieces
    )
    return reduce(isl.Map.union, pieces)
