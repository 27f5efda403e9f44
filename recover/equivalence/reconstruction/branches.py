"""The test on sizes under which a target runs its main copies, if it has others for other sizes."""

from collections.abc import Iterable, Sequence

from recover.equivalence.reconstruction.tree import Leaf
from recover.equivalence.sides import Match
from recover.poly.domain import Constraint, Domain


def branch_of(main: Iterable[Leaf], matches: Sequence[Match]) -> str:
    """Use it in a query."""
    deepest = max(main, key=lambda leaf: leaf.statement.count)
    statement = deepest.statement
    guarded = next(m.target for m in matches if _place(m) == deepest.place)

    def excludes_some(test: Constraint) -> bool:
        return not test.row.varies and not statement.points.is_subset(
            statement.where(Domain.of(test))
        )

    parts = dict.fromkeys((*filter(excludes_some, part),) for part in guarded.domain.parts)
    if statement.points.is_subset(statement.where(Domain((*parts,)))):
        return ""
    return " || ".join(" && ".join(map(_spelled, part)) for part in parts)


def _place(match: Match) -> tuple[int, ...]:
    return tuple(row.constant for row in match.target.flat.pieces[0].rows[::2])


def _spelled(test: Constraint) -> str:
    subject, relation, bound = test.sides()
    for floor in test.row.floors() if test.is_equality else ():
        if (
            floor.numerator % floor.divisor in (test.row, -test.row)
            and len(floor.numerator.terms) == 1
            and not floor.numerator.constant
        ):
            return f"{floor.numerator.text(())} % {floor.divisor} == 0"
    return f"{subject.text(())} {relation} {bound.text(())}"
