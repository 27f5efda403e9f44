"""A program as steps, each of which sets one element to a formula without effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import islpy as isl

from recover.analysis.relations import anonymous
from recover.equivalence.formulas import Term, formula
from recover.equivalence.sides import Member
from recover.poly.row import Row
from recover.poly.scop.body import Call, Load, Store, nodes_of
from recover.poly.workspace import Workspace

INITIAL = "initial"
"""The operator of what an element holds before the loops."""


class NoProofError(Exception):
    """The two programs may or may not compute the same."""


@dataclass(frozen=True, eq=False)
class Step:
    """One with no `member` stands for the time before the loops, or after them."""

    element: Term
    value: Term
    points: isl.Set
    workspace: Workspace
    member: Member | None = None

    def rows(self, rows: Sequence[Row], name: str = "") -> isl.Map:
        """From any instance to the values of the rows."""
        iterators = anonymous(self.points.dim(isl.dim_type.set))
        return self.workspace.map("", iterators, rows, range_name=name)


def steps_of(member: Member) -> list[Step]:
    body = member.computation.body
    if body is None or any(
        isinstance(node, Call) and node.is_foreign for part in body for node in nodes_of(part)
    ):
        raise NoProofError
    assignments = _assignments(formula(body, member.computation.wraps))
    return [Step(*each, member.points, member.workspace, member) for each in assignments]


def variables_of(members: Sequence[Member]) -> dict[str, str]:
    """The array for the `detail` of each load's term."""
    nodes = (n for m in members for part in m.computation.body or () for n in nodes_of(part))
    elements = (n.target if isinstance(n, Store) else n for n in nodes)
    return {formula([e]).operands[0].detail: e.array for e in elements if isinstance(e, Load)}


def parts_of(term: Term, with_arms: bool = True) -> Iterator[Term]:
    """Without arms, those that are evaluated whatever the data."""
    yield term
    for operand in term.operands[: None if with_arms or term.operator != "?:" else 1]:
        yield from parts_of(operand, with_arms)


def _assignments(term: Term) -> list[tuple[Term, Term]]:
    if term.operator in (";", ","):
        return [each for operand in term.operands for each in _assignments(operand)]
    if term.operator in ("index", "number"):
        return []
    if term.operator == "?:" and _is_pure(term.operands[0]):
        return _conditional(term.operands[0], *map(_assignments, term.operands[1:]))
    if term.operator != "store" or term.operands[0].operands or not _is_pure(term.operands[1]):
        raise NoProofError
    return [(term.operands[0], term.operands[1])]


def _conditional(
    test: Term, then: list[tuple[Term, Term]], otherwise: list[tuple[Term, Term]]
) -> list[tuple[Term, Term]]:
    """`if (c) x = e` is `x = c ? e : x`."""
    if len(then) == len(otherwise) == 1 and then[0][0] == otherwise[0][0]:
        choices = [(*then[0], otherwise[0][1])]
    else:
        choices = [*((x, e, x) for x, e in then), *((x, x, e) for x, e in otherwise)]
    tested = {part.detail for part in parts_of(test) if part.operator == "load"}
    if not choices or any(element.detail in tested for element, _, _ in choices[:-1]):
        raise NoProofError
    return [(element, Term("?:", "", (test, yes, no))) for element, yes, no in choices]


def _is_pure(term: Term) -> bool:
    return all(part.operator != "store" for part in parts_of(term))
