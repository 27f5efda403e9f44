"""The schedule of the source's statements that comes nearest to the order of the target."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from recover.analysis.dependences import Dependences
from recover.analysis.shape import checked, to_schedule
from recover.equivalence.dates import schedule_of
from recover.equivalence.sides import Match, Member
from recover.equivalence.values.anchors import anchors
from recover.equivalence.values.companions import with_companions
from recover.equivalence.values.proof import Proof
from recover.equivalence.values.steps import NoProofError
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.schedule import Schedule
from recover.poly.scop.mismatch import MismatchError
from recover.support.errors import InputError, UndecidedError


class Order(NamedTuple):
    schedule: Schedule
    matches: list[Match]


def nearest_order(proof: Proof, source: Sequence[Member], dependences: Dependences) -> Order | None:
    """One that is legal, its marks aside."""
    tried = set()
    for order in _guesses(proof, source):
        if order.schedule not in tried and dependences.is_legal(order.schedule.sequential()):
            return order
        tried.add(order.schedule)
    return None


def _guesses(proof: Proof, source: Sequence[Member]) -> Iterator[Order]:
    workspace = source[0].workspace
    with workspace.query("which instances of the target are which of the source"):
        guesses = [*anchors(proof)]
    for guess in guesses:
        matches = [match for match in guess if match.statement in source]
        with suppress(NoProofError, InputError, MismatchError, UndecidedError):
            placed = _glued([s for s in source if any(m.statement is s for m in matches)], matches)
            for by_flow in (True, False):
                with workspace.query("where the statements go that only move values"):
                    statements = with_companions(source, placed, proof.source, by_flow)
                flat = FlatSchedule(workspace.parameters, tuple(statements))
                yield Order(to_schedule(checked(flat)), matches)


def _glued(matched: Sequence[Member], matches: list[Match]) -> dict[Member, FlatStatement]:
    """With 2d+1 vectors. The proof has told the twins apart, and has its own say on races."""
    if not matched:
        raise NoProofError
    flat = schedule_of(matched, matches, lambda _: False, set(matched))
    normal = FlatSchedule.of(to_schedule(checked(flat))).statements
    return dict(zip(matched, normal, strict=True))
