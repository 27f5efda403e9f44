"""Schedules as schedulers give them: a vector of any length per statement, read left to right."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.marks import UNMARKED, Mark, Marks, relevelled
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.support.errors import InputError, Location, Span


@dataclass(frozen=True, slots=True)
class Piece:
    """The rows that hold for a statement where `guard` does.

    `label` is the piece's name after the statement's, such as `.1.0`, if the file gave one.
    The level of each of the `marks` is a position in `rows`.
    """

    rows: tuple[Row, ...]
    guard: Domain = EVERYWHERE
    label: str = ""
    marks: Marks = UNMARKED

    @staticmethod
    def of(s: Statement) -> Piece:
        marks = relevelled(s.marks, lambda level: 2 * level + 1)
        return Piece(s.vector, s.guard, s.name.removeprefix(s.whole), marks)

    def unguarded(self) -> Piece:
        return Piece(self.rows, marks=self.marks)

    def substitute(self, values: Mapping[int | str, Row]) -> Piece:
        rows = tuple(row.substitute(values) for row in self.rows)
        return Piece(rows, self.guard.substitute(values), self.label, self.marks)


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
        pieces = tuple(piece.substitute(values) for piece in self.pieces)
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

    def lines(self) -> tuple[tuple[str, int], ...]:
        """Where each statement was read."""
        return tuple((s.name, place.line) for s in self.statements if (place := s.location))

    @staticmethod
    def of(schedule: Schedule) -> FlatSchedule:
        """The 2d+1 vectors of a schedule, with each statement's pieces together."""
        statements: dict[str, FlatStatement] = {}
        for s in schedule.statements:
            earlier = statements[s.whole].pieces if s.whole in statements else ()
            pieces = (*earlier, Piece.of(s))
            statements[s.whole] = FlatStatement(s.whole, s.iterators, pieces, s.domain)
        return FlatSchedule(schedule.parameters, tuple(statements.values()))

    def backwards(self, is_reversed: Callable[[Mark], bool]) -> FlatSchedule:
        """The schedule with the loops reversed that have such a mark."""

        def turned(piece: Piece) -> Piece:
            levels = {mark.level for mark in piece.marks if is_reversed(mark)}
            rows = (-row if k in levels else row for k, row in enumerate(piece.rows))
            return replace(piece, rows=tuple(rows))

        statements = (replace(s, pieces=tuple(map(turned, s.pieces))) for s in self.statements)
        return FlatSchedule(self.parameters, tuple(statements))
