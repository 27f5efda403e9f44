"""Schedules as schedulers give them: a vector of any length per statement, read left to right."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from recover.model.domain import EVERYWHERE, Domain
from recover.model.errors import InputError, Location, Span
from recover.model.row import Row
from recover.model.schedule import Schedule


@dataclass(frozen=True, slots=True)
class Piece:
    """The rows that hold for a statement where `guard` does.

    `label` is the piece's name after the statement's, such as `.1.0`, if the file gave one.
    """

    rows: tuple[Row, ...]
    guard: Domain = EVERYWHERE
    label: str = ""


@dataclass(frozen=True, slots=True)
class FlatStatement:
    """A statement as it was read. Most have one piece; the guards of several are disjoint.

    `iterators` is None where the file does not declare them, as in Pluto's log. Every name in the
    rows is then held as a parameter until `bind` tells which are iterators.
    """

    name: str
    iterators: tuple[str, ...] | None
    pieces: tuple[Piece, ...]
    domain: Domain | None = None
    names_seen: tuple[str, ...] = field(default=(), compare=False)
    """The names in undeclared rows, in the order of the text."""
    span: Span | None = field(default=None, compare=False, repr=False)

    def substitute(self, values: Mapping[int | str, Row]) -> FlatStatement:
        pieces = tuple(
            Piece(tuple(r.substitute(values) for r in p.rows), p.guard.substitute(values), p.label)
            for p in self.pieces
        )
        domain = None if self.domain is None else self.domain.substitute(values)
        return replace(self, pieces=pieces, domain=domain)

    def bind(self, iterators: tuple[str, ...]) -> FlatStatement:
        positions: dict[int | str, Row] = {n: Row.atom(k) for k, n in enumerate(iterators)}
        return replace(self.substitute(positions), iterators=iterators)

    @property
    def location(self) -> Location | None:
        return self.span.locate() if self.span else None

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.location)


@dataclass(frozen=True, slots=True)
class FlatSchedule:
    """Vectors are padded with zeros to one length; ties run in the order of `statements`."""

    parameters: tuple[str, ...]
    statements: tuple[FlatStatement, ...]

    @staticmethod
    def of(schedule: Schedule) -> FlatSchedule:
        """The 2d+1 vectors of a schedule, with each statement's pieces together."""
        statements: dict[str, FlatStatement] = {}
        for s in schedule.statements:
            earlier = statements[s.whole].pieces if s.whole in statements else ()
            piece = Piece(s.vector, s.guard, s.name.removeprefix(s.whole))
            statements[s.whole] = FlatStatement(s.whole, s.iterators, (*earlier, piece), s.domain)
        return FlatSchedule(schedule.parameters, tuple(statements.values()))
