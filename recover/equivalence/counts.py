"""Witnesses that a target runs an instance too often, or never.

Each is confirmed by counting all that do the same thing, so it rests on no guess.
"""

from collections.abc import Sequence

import islpy as isl

from recover.equivalence.indistinguishable import Census, Visit, census
from recover.equivalence.sides import Match, ProgramStatement
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.findings import Instance
from recover.poly.scop.mismatch import Mismatch, MismatchError, UnmatchedError
from recover.poly.workspace import nearest_point, number


def check_counts(found: Census) -> None:
    """All statements of the target must be known to do only what some of the source do."""
    wanted, count = len(found.source), len(found.target)
    if count == wanted:
        return
    visit = found.source[min(count, wanted - 1)]
    instance = str(Instance(visit.statement.name, visit.point))
    if wanted > 1:
        instances = f"{count} instance{'s' * (count != 1)}"
        message = f"the target runs {instances} like {instance}, and the source {wanted}"
    elif count:
        message = f"the target runs {instance} {'twice' if count == 2 else f'{count} times'}"
    else:
        message = f"the target never runs {instance}"
    location = found.target[-1].statement.flat.location if found.target else None
    reason = "missing" if count < wanted else "repeated"
    raise MismatchError(Mismatch(reason, instance, message, tuple(found.sizes.items()), location))


def refuse(
    statement: ProgramStatement,
    points: isl.Set,
    source: Sequence[ProgramStatement],
    matches: Sequence[Match],
) -> UnmatchedError:
    """For instances that the matches do not run once. Raises a witness if counting agrees."""
    with statement.workspace.query(f"a small instance of {statement.name}"):
        sizes, point = smallest(points)
    targets = [*dict.fromkeys(match.target for match in matches)]
    own = [match for match in matches if match.statement is statement]
    location = _nearest(own, point, sizes).target.flat.location if own else None
    try:
        check_counts(census(Visit(statement, point), sizes, source, targets))
    except MismatchError as error:
        raise MismatchError(error.mismatch._replace(location=error.location or location)) from None
    cause = f"cannot tell which statement here runs {Instance(statement.name, point)}"
    return UnmatchedError(cause, location, (tuple(sizes.items()),))


def smallest(points: isl.Set) -> tuple[dict[str, int], tuple[int, ...]]:
    """A point at sizes that are all small, and not just the first of them."""
    for bound in (4, 16, 64, 256):
        within = points
        for k in range(points.dim(isl.dim_type.param)):
            within = within.upper_bound_val(isl.dim_type.param, k, number(bound))
            within = within.lower_bound_val(isl.dim_type.param, k, number(0))
        if not within.is_empty():
            return nearest_point(within, {})
    return nearest_point(points, {})


def _nearest(matches: Sequence[Match], point: Sequence[int], sizes: dict[str, int]) -> Match:
    """The one that comes closest to running the instance, and so most likely should have."""

    def distance(match: Match) -> int:
        workspace, count = match.target.workspace, match.target.count
        with workspace.query("which copy is nearest"):
            for reach in (1, 4, 16):
                gaps = (
                    g
                    for row, at in zip(match.instance, point, strict=True)
                    for g in (row - at + reach, -row + at + reach)
                )
                fixed = (Constraint(Row.atom(name) - value, True) for name, value in sizes.items())
                near = Domain.of(*map(Constraint, gaps), *fixed)
                if not match.target.where(match.domain & near).is_empty():
                    return reach
        return 64 + len(point) - count

    return min(matches, key=distance)


def check_partition(
    statement: ProgramStatement, source: Sequence[ProgramStatement], matches: Sequence[Match]
) -> None:
    """That the matches run each instance of the statement once."""
    workspace = statement.workspace
    with workspace.query(f"whether the target runs each instance of {statement.name} once"):
        relations = [
            copy.relation(workspace).intersect_domain(match.target.points)
            for match in matches
            if match.statement is statement
            for copy in match.copies()
        ]
        left, twice = statement.points, None
        for relation in relations:
            image = relation.range()
            if not relation.is_injective():
                again = relation.reverse()
                twice = again.subtract(again.lexmin()).domain()
            elif not image.is_subset(left):
                twice = image.subtract(left)
            if twice is not None:
                break
            left = left.subtract(image).coalesce()
        wrong = left if twice is None else twice
        if wrong.is_empty():
            return
    raise refuse(statement, wrong, source, matches)
