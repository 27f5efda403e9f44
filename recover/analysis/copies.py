"""The copies of a statement in generated loops, restated in the statement's own iterators."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import islpy as isl

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatStatement, Piece
from recover.poly.marks import UNMARKED, Marks
from recover.poly.row import Row
from recover.poly.scop.body import Expression, Load, Store, certain_stores, nodes_of
from recover.poly.scop.kernel import Access, Computation
from recover.poly.workspace import Workspace, anonymous, domain_of, row_of


@dataclass(frozen=True, slots=True)
class Copy:
    """Some instances of a statement, as loops run them: `rows` over `count` loop variables.

    `instance` gives the statement's iterators in terms of those variables.
    """

    count: int
    domain: Domain
    rows: tuple[Row, ...]
    instance: tuple[Row, ...] = ()
    marks: Marks = UNMARKED

    def relation(self, workspace: Workspace) -> isl.Map:
        return workspace.map("", anonymous(self.count), self.instance, self.domain)

    def inverses(self, workspace: Workspace) -> Iterator[tuple[isl.Set, dict[int | str, Row]]]:
        """The loop variables in terms of the iterators, piece by piece."""
        for where, variables in functions_of(self.relation(workspace).reverse()):
            yield where, values_of(variables) | _solved(self.instance)


def functions_of(relation: isl.Map) -> list[tuple[isl.Set, tuple[Row, ...]]]:
    """The pieces of a single-valued relation."""
    pieces: list[tuple[isl.Set, isl.MultiAff]] = []
    relation.as_pw_multi_aff().coalesce().foreach_piece(lambda *piece: pieces.append(piece))
    return [
        (where, tuple(row_of(f.get_at(k)) for k in range(f.dim(isl.dim_type.out))))
        for where, f in pieces
    ]


def restated(
    workspace: Workspace, statement: FlatStatement, copies: Sequence[Copy]
) -> FlatStatement | None:
    """The statement with the copies' dates and domain; None if they run some instance twice."""
    covered = workspace.set("", statement.iterators or (), ~EVERYWHERE)
    cases: list[tuple[isl.Set, Piece]] = []
    for copy in copies:
        relation = copy.relation(workspace)
        if not relation.is_injective() or not covered.is_disjoint(relation.range()):
            return None
        covered = covered.union(relation.range())
        for where, values in copy.inverses(workspace):
            cases.append((where, Piece(copy.rows, marks=copy.marks).substitute(values)))
    covered = covered.coalesce()
    if len({piece for _, piece in cases}) > 1:
        pieces = [replace(piece, guard=domain_of(where.gist(covered))) for where, piece in cases]
    else:
        pieces = [cases[0][1] if cases else Piece(())]
    return replace(statement, pieces=tuple(pieces), domain=domain_of(covered.remove_redundancies()))


def _solved(instance: Sequence[Row]) -> dict[int | str, Row]:
    """The variables that substitution gives, which isl may respell on a domain with equalities."""
    solved: dict[int | str, Row] = {}
    for k, row in [*enumerate(instance)] * len(instance):
        unknown = [atom for atom in row.atoms() if isinstance(atom, int) and atom not in solved]
        if len(unknown) == 1 and abs(sign := row.weight(unknown[0])) == 1:
            rest = row - Row.atom(unknown[0]) * sign
            solved[unknown[0]] = (Row.atom(k) - rest.substitute(solved)) * sign
    return solved


def values_of(rows: Sequence[Row]) -> dict[int | str, Row]:
    return {position: rows[position] for position in range(len(rows))}


def computation_of(name: str, body: Sequence[Expression]) -> Computation:
    accesses: dict[Access, None] = {}
    certain = set().union(*map(certain_stores, body))
    for node in (node for part in body for node in nodes_of(part)):
        if isinstance(node, Load | Store):
            element = node if isinstance(node, Load) else node.target
            is_write = isinstance(node, Store)
            is_certain = not is_write or element in certain
            accesses[Access(element.array, element.rows, is_write, is_certain=is_certain)] = None
    return Computation(name, tuple(accesses), tuple(body))
