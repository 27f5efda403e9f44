"""Instances that no store can tell apart, such as a stencil's at one point in two time steps.

Twins do the same thing, so the first that a target runs stands for the source's first, and so on.
Any other reading would find a broken dependence in loops that compute the right values.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import islpy as isl

from recover.analysis.relations import anonymous
from recover.matching.sides import Member
from recover.matching.work import Work, pairings
from recover.model.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.model.errors import UndecidedError
from recover.model.flat import FlatStatement
from recover.model.row import ZERO, Row
from recover.model.workspace import Workspace, number

_MOST_TWINS = 20_000


class Visit(NamedTuple):
    member: Member
    point: tuple[int, ...]


class Census(NamedTuple):
    """All that do one thing at some sizes, on each side in the order in which they run."""

    sizes: Mapping[str, int]
    source: list[Visit]
    target: list[Visit]


def census(
    visit: Visit, sizes: Mapping[str, int], source: Sequence[Member], target: Sequence[Member]
) -> Census:
    work = visit.member.work.at(visit.point, sizes)
    return Census(sizes, _doing(work, sizes, source), _doing(work, sizes, target))


def _doing(work: Work, sizes: Mapping[str, int], members: Sequence[Member]) -> list[Visit]:
    values: dict[int | str, Row] = {name: Row.number(value) for name, value in sizes.items()}
    visits: list[Visit] = []
    for member in members:
        condition = NOWHERE
        for pairing in pairings(work, 0, member.work):
            gaps = (*pairing.left, *(Row.atom(k) - row for k, row in pairing.solved.items()))
            condition |= Domain.of(*(Constraint(gap.substitute(values), True) for gap in gaps))
        if condition != NOWHERE:
            with member.workspace.query(f"which instances of {member.name} look alike"):
                points = member.points
                for k, name in enumerate(member.workspace.parameters):
                    points = points.fix_val(isl.dim_type.param, k, number(sizes[name]))
                if not points.is_empty():
                    visits += (Visit(member, p) for p in _listed(points & member.where(condition)))
    return sorted(visits, key=lambda visit: visit.member.date(visit.point, sizes))


def _listed(points: isl.Set) -> Iterator[tuple[int, ...]]:
    if not points.is_bounded() or points.count_val().to_python() > _MOST_TWINS:
        raise UndecidedError("too many instances do the same thing to tell them apart")
    found: list[isl.Point] = []
    points.foreach_point(found.append)
    axes = range(points.dim(isl.dim_type.set))
    return (
        tuple(p.get_coordinate_val(isl.dim_type.set, k).to_python() for k in axes) for p in found
    )


def keep_order(statement: Member, dated: FlatStatement) -> bool:
    """Whether other dates for a statement put no twin before an earlier one."""
    workspace = statement.workspace
    with workspace.query(f"whether the instances of {statement.name} that look alike keep order"):
        looks = workspace.map("", anonymous(statement.count), statement.work.rows)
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
