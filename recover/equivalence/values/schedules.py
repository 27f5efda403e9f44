"""The schedule of the source's statements that comes nearest to the order of the target."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from recover.analysis.dependences import Dependences
from recover.analysis.shape import checked, to_schedule
from recover.check.instances import RejectedError
from recover.equivalence.dates import schedule_of
from recover.equivalence.sides import Match, ProgramStatement
from recover.equivalence.values.matched import matched_statements
from recover.equivalence.values.proof import Proof
from recover.equivalence.values.unmatched import with_unmatched
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.schedule import Schedule
from recover.poly.scop.mismatch import MismatchError
from recover.support.errors import InputError, UndecidedError


class Order(NamedTuple):
    schedule: Schedule
    matches: list[Match]


def nearest_order(
    proof: Proof, source: Sequence[ProgramStatement], dependences: Dependences
) -> Order | None:
    """One that is legal, its marks aside."""
    tried = set()
    for order in _guesses(proof, source):
        if order.schedule not in tried and dependences.is_legal(order.schedule.sequential()):
            return order
        tried.add(order.schedule)
    return None


def _guesses(proof: Proof, source: Sequence[ProgramStatement]) -> Iterator[Order]:
    workspace = source[0].workspace
    with workspace.query("which instances of the target are which of the source"):
        guesses = [*matched_statements(proof)]
    for guess in guesses:
        matches = [match for match in guess if match.statement in source]
        with suppress(RejectedError, InputError, MismatchError, UndecidedError):
            placed = _reconstructed(
                [s for s in source if any(m.statement is s for m in matches)], matches
            )
            for by_flow in (True, False):
                with workspace.query("where the statements go that only move values"):
                    statements = with_unmatched(source, placed, proof, by_flow)
                flat = FlatSchedule(workspace.parameters, tuple(statements))
                yield Order(to_schedule(checked(flat)), matches)


def _reconstructed(
    matched: Sequence[ProgramStatement], matches: list[Match]
) -> dict[ProgramStatement, FlatStatement]:
    """With 2d+1 vectors. The claims tell indistinguishable instances apart."""
    if not matched:
        raise RejectedError
    flat = schedule_of(matched, matches, lambda _: False, set(matched))
    normal = FlatSchedule.of(to_schedule(checked(flat))).statements
    return dict(zip(matched, normal, strict=True))
