"""From relations to rows.

OpenScop and isl may define a schedule's outputs by constraints. Here the first `known` integer
atoms of a row are the statement's iterators, and the later ones are unknowns: outputs and
existential variables. Substitution solves nearly all of them and keeps each row as its author
wrote it, which isl would not; isl gets the rest.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, zip_longest

import islpy as isl

from recover.poly.domain import EVERYWHERE, Conjunction, Constraint, Domain
from recover.poly.flat import Piece
from recover.poly.row import ZERO, Floor, Row
from recover.poly.size import TOO_MANY_PARAMETERS, TOO_MANY_VARIABLES, within_limits
from recover.poly.workspace import Workspace, anonymous, domain_of, row_of
from recover.support import limits
from recover.support.errors import InputError, LimitError


def pieces_of(known: int, outputs: Sequence[Row], condition: Domain) -> list[Piece]:
    """The outputs as rows of the iterators, for each part of the condition."""
    pieces = []
    for part in condition.parts:
        system = _System(known, outputs, part)
        if system.has_unknowns(system.outputs):
            pieces += system.pieces_by_isl()
        else:
            pieces.append(Piece(tuple(system.outputs), system.guard()))
    return pieces


def subscripts_of(
    known: int, outputs: Sequence[Row], part: Conjunction
) -> tuple[tuple[Row | None, ...], Domain]:
    """Like `pieces_of` for an access, where an output with several values is None."""
    system = _System(known, outputs, part)
    rows = tuple(None if system.has_unknowns([row]) else row for row in system.outputs)
    return rows, system.guard()


def without_unknowns(known: int, condition: Domain) -> Domain:
    """The points for which values of the unknowns exist."""
    return union(_System(known, (), part).guard() for part in condition.parts)


def union(domains: Iterable[Domain]) -> Domain:
    parts = tuple(dict.fromkeys(part for domain in domains for part in domain.parts))
    return EVERYWHERE if () in parts else Domain(parts)


def beyond(guard: Domain, domain: Domain) -> Domain:
    """The guard less the constraints that the domain spells out too."""
    if guard == EVERYWHERE or len(domain.parts) != 1:
        return EVERYWHERE if guard == domain else guard
    given = set(domain.parts[0])
    return union(Domain.of(*(c for c in part if c not in given)) for part in guard.parts)


def disjoint(known: int, pieces: Sequence[Piece]) -> tuple[Piece, ...]:
    """One piece per vector. Where two overlap and give the same date, the first keeps it."""
    guards: dict[tuple[Row, ...], list[Domain]] = {}
    for piece in pieces:
        guards.setdefault(piece.rows, []).append(piece.guard)
    merged = [Piece(rows, union(parts)) for rows, parts in guards.items()]
    if len(merged) == 1:
        return tuple(merged)
    if len(merged) > limits.DOMAIN_PARTS:
        raise LimitError(f"a statement has more pieces than the limit, {limits.DOMAIN_PARTS}")
    width = max(len(piece.rows) for piece in merged)
    workspace = workspace_for([r for p in merged for r in p.rows], [p.guard for p in merged])
    with workspace.query("whether the pieces of a statement overlap"):
        taken, kept = None, []
        for k, piece in enumerate(merged):
            rows = (*piece.rows, *[ZERO] * (width - len(piece.rows)))
            dates = workspace.map("S", anonymous(known), rows, piece.guard)
            if taken is not None and not taken.intersect(dates).is_empty():
                # Projecting `dates - taken` instead would have isl solve for every floor again.
                points = workspace.set("S", anonymous(known), piece.guard)
                for earlier in merged[:k]:
                    points -= workspace.set("S", anonymous(known), _where_dated(earlier, rows))
                kept.append(Piece(piece.rows, domain_of(points.coalesce())))
            else:
                kept.append(piece)
            taken = dates if taken is None else taken.union(dates)
    return tuple(kept)


def _where_dated(piece: Piece, rows: Sequence[Row]) -> Domain:
    """The points to which the piece gives the date that the rows give."""
    pairs = zip_longest(piece.rows, rows, fillvalue=ZERO)
    return piece.guard & Domain.of(*(Constraint(a - b, is_equality=True) for a, b in pairs))


def covered(known: int, pieces: Sequence[Piece]) -> Domain | None:
    """Where any piece applies, as simply as isl can put it; None if that is everywhere."""
    domain = union(piece.guard for piece in pieces)
    if len(domain.parts) > 1:
        workspace = workspace_for((), [domain])
        with workspace.query("what the pieces of a statement cover", limits.ISL_COVER_OPERATIONS):
            points = workspace.set("S", anonymous(known), domain).coalesce()
            if points.complement().is_empty():
                return None
            if len(pieces) > 1:
                domain = domain_of(points)
    return None if domain == EVERYWHERE else domain


def workspace_for(rows: Iterable[Row], domains: Iterable[Domain]) -> Workspace:
    atoms = [atom for row in rows for atom in row.atoms()]
    atoms += (atom for domain in domains for atom in domain.atoms())
    parameters = tuple(dict.fromkeys(atom for atom in atoms if isinstance(atom, str)))
    if len(parameters) > limits.VARIABLES:
        raise LimitError(TOO_MANY_PARAMETERS)
    return Workspace(parameters)


class _System:
    """Outputs and constraints, with every unknown gone that substitution can remove."""

    def __init__(self, known: int, outputs: Sequence[Row], part: Conjunction) -> None:
        self._known = known
        self.outputs = list(outputs)
        self._settled = [c for c in part if not self.has_unknowns([c.row])]
        self._open: list[Constraint] = []
        rows = [*outputs, *(c.row for c in part)]
        used = [atom for row in rows for atom in row.atoms() if isinstance(atom, int)]
        self._fresh = count(max([known - 1, *used]) + 1)
        for c in part:
            if self.has_unknowns([c.row]):
                self._open.append(Constraint(self._linear(c.row), c.is_equality))
        while solution := next(self._solutions(), None):
            self._substitute(*solution)
        # isl takes time exponential in their number, and its budget does not count all of it.
        if (
            len({u for c in self._open for u, _ in self._unknowns(c.row)})
            > limits.UNSOLVED_VARIABLES
        ):
            raise LimitError(
                "more variables that no equality or floor defines than the limit,"
                f" {limits.UNSOLVED_VARIABLES}"
            )

    def has_unknowns(self, rows: Iterable[Row]) -> bool:
        return any(isinstance(a, int) and a >= self._known for row in rows for a in row.atoms())

    def guard(self) -> Domain:
        """The constraints on the iterators alone."""
        if not self._open:
            return Domain.of(*self._settled)
        workspace = workspace_for((), [Domain.of(*self._open)])
        question = "what the existential variables of a constraint allow"
        with workspace.query(question, limits.ISL_SOLVING_OPERATIONS):
            rest = domain_of(self._relation(workspace, (), self._open).domain())
        return Domain.of(*self._settled) & rest

    def pieces_by_isl(self) -> list[Piece]:
        constraints = self._settled + self._open
        workspace = workspace_for(self.outputs, [Domain.of(*constraints)])
        pieces: list[Piece] = []
        with workspace.query("which rows a relation defines", limits.ISL_SOLVING_OPERATIONS):
            cases: list[tuple[list[Row], isl.Set]] = [
                ([], self._relation(workspace, (), constraints).domain())
            ]
            for k, row in enumerate(self.outputs):
                if not self.has_unknowns([row]):
                    cases = [([*rows, row], points) for rows, points in cases]
                    continue
                values = self._relation(workspace, [row], constraints)
                if not values.is_single_valued():
                    raise InputError(f"nothing fixes entry {k + 1} of the schedule to one value")
                cases = [
                    ([*rows, within_limits(row_of(aff))], both)
                    for where, aff in values.as_pw_multi_aff().get_pw_aff(0).get_pieces()
                    for rows, points in cases
                    if not (both := points.intersect(where)).is_empty()
                ]
            pieces += (Piece(tuple(rows), domain_of(points)) for rows, points in cases)
        return pieces

    def _relation(
        self, workspace: Workspace, rows: Sequence[Row], constraints: list[Constraint]
    ) -> isl.Map:
        size = next(self._fresh)
        relation = workspace.map("S", anonymous(size), rows, Domain.of(*constraints))
        return relation.project_out(isl.dim_type.in_, self._known, size - self._known)

    def _linear(self, row: Row) -> Row:
        """The row with an unknown in place of each floor that holds one."""
        for floor in row.floors():
            if self.has_unknowns([floor.numerator]):
                quotient = Row.atom(unknown := next(self._fresh))
                if unknown > 2 * limits.VARIABLES:
                    raise LimitError(TOO_MANY_VARIABLES)
                remainder = self._linear(floor.numerator) - quotient * floor.divisor
                self._open += Constraint(remainder), Constraint(-remainder + (floor.divisor - 1))
                row += (quotient - Row.atom(floor)) * row.weight(floor)
        return row

    def _unknowns(self, row: Row) -> list[tuple[int, int]]:
        return [(a, w) for a, w in row.terms if isinstance(a, int) and a >= self._known]

    def _solutions(self) -> Iterator[tuple[int, Row]]:
        """Unknowns with their values: from equalities first, then from `0 <= e - n*u < n`."""
        for c in self._open:
            yield from self._solve(c.row, 0) if c.is_equality else ()
        tightest: dict[tuple[tuple[int | str | Floor, int], ...], int] = {}
        for c in self._open:
            if not c.is_equality:
                known = tightest.get(c.row.terms, c.row.constant)
                tightest[c.row.terms] = min(known, c.row.constant)
        for terms, constant in tightest.items():
            row = Row(terms, constant)
            if (opposite := tightest.get((-row).terms)) is not None:
                yield from self._solve(row, constant + opposite)

    def _solve(self, row: Row, slack: int) -> Iterator[tuple[int, Row]]:
        """What `0 <= row <= slack` determines."""
        unknowns = self._unknowns(row)
        for unknown, weight in unknowns:
            if slack < abs(weight) and not any(other % weight for _, other in unknowns):
                rest = row - Row.atom(unknown) * weight
                quotient = rest if abs(weight) == 1 else rest.floor(abs(weight))
                yield unknown, within_limits(quotient if weight < 0 else -quotient)

    def _substitute(self, unknown: int, value: Row) -> None:
        change = value - Row.atom(unknown)
        self.outputs = [
            within_limits(row.substitute({unknown: value})) if unknown in row.atoms() else row
            for row in self.outputs
        ]
        constraints, self._open = self._open, []
        for c in constraints:
            if weight := c.row.weight(unknown):
                c = Constraint(within_limits(c.row + change * weight), c.is_equality)
            if self._unknowns(c.row):
                self._open.append(c)
            elif not _always_holds(c):
                self._settled.append(c)


def _always_holds(constraint: Constraint) -> bool:
    """Whether the constraint only says that a remainder lies between 0 and its divisor."""
    row = constraint.row
    if row.is_number:
        return constraint.holds((), {})
    if constraint.is_equality:
        return False
    for floor in row.floors():
        times, rest = divmod(-row.weight(floor), floor.divisor)
        others = row - (floor.numerator - Row.atom(floor) * floor.divisor) * times
        if not rest and others.is_number:
            return others.constant + min(0, times * (floor.divisor - 1)) >= 0
    return False
