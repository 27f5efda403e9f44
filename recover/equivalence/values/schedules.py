"""The schedule of the source's statements that comes nearest to the order of the target."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from recover.analysis.dependences import Dependences
from recover.analysis.shape import checked, to_schedule
from recover.analysis.summary.facts import Fit
from recover.check.instances import RejectedError
from recover.equivalence.dates import schedule_of
from recover.equivalence.reconstruction.main_copies import MainOrder, main_orders
from recover.equivalence.sides import Match, ProgramStatement
from recover.equivalence.values.matched import matched_statements
from recover.equivalence.values.proof import Proof
from recover.equivalence.values.unmatched import computing_statements, with_unmatched
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.scop.mismatch import MismatchError
from recover.support import limits
from recover.support.errors import InputError, UndecidedError

_FAILURES = RejectedError, InputError, MismatchError, UndecidedError
_OVERWRITES = "in its order, the source's statements would overwrite values that they still need"
_IRREGULAR = "the copies of a statement follow no one schedule"
_UNMATCHED = "none of its statements does just the work of one of the source"


class Order(NamedTuple):
    """`cause` says why the `fit` is only the nearest, or none."""

    schedule: Schedule | None
    matches: list[Match]
    fit: Fit
    cause: str
    branch: str = ""


def nearest_order(
    proof: Proof, source: Sequence[ProgramStatement], dependences: Dependences
) -> Order:
    """One that is legal, its marks aside, unless its fit is none."""
    tried: dict[Schedule, Order] = {}
    for order in _guesses(proof, source):
        assert order.schedule
        if order.schedule not in tried and dependences.is_legal(order.schedule.sequential()):
            return order
        tried.setdefault(order.schedule, order)
    if not tried:
        return Order(None, [], Fit.NONE, _UNMATCHED)
    faithful = (own.schedule for own in tried.values() if own.fit is not Fit.NEAREST)
    return Order(next(faithful, None), [], Fit.NONE, _OVERWRITES)


def _guesses(proof: Proof, source: Sequence[ProgramStatement]) -> Iterator[Order]:
    """By the main copies, then by all copies, and last by copies that run only a part."""
    question = "which instances of the target are which of the source"
    with source[0].workspace.query(question, 10 * limits.ISL_OPERATIONS):
        guesses = [[m for m in own if m.statement in source] for own in matched_statements(proof)]
    loose: list[tuple[MainOrder, list[Match]]] = []
    for matches in filter(None, guesses):
        with suppress(*_FAILURES):
            for main in main_orders(source, matches):
                if main.fit is Fit.NEAREST:
                    loose.append((main, matches))
                else:
                    yield from _completed(main, matches, proof, source)
    for matches in filter(None, guesses):
        with suppress(*_FAILURES):
            matched = [s for s in source if any(m.statement is s for m in matches)]
            # The claims tell indistinguishable instances apart.
            flat = schedule_of(matched, matches, lambda _: False, set(matched))
            whole = MainOrder(to_schedule(checked(flat)), Fit.EXACT)
            yield from _completed(whole, matches, proof, source)
    for main, matches in loose:
        with suppress(*_FAILURES):
            yield from _completed(main, matches, proof, source)


def _completed(
    main: MainOrder, matches: list[Match], proof: Proof, source: Sequence[ProgramStatement]
) -> Iterator[Order]:
    """With a place for each statement that the target has no counterpart of."""
    workspace, named = source[0].workspace, {s.name: s for s in source}
    placed = {named[s.name]: s for s in FlatSchedule.of(main.schedule).statements}
    computing = computing_statements(proof).intersection(source).difference(placed)
    # A formula that the target has inlined moves to its reader, and a copy that it lacks stays.
    matches = [match for match in matches if match.statement in placed]
    for by_flow in (bool(computing), not computing):
        with workspace.query("where the statements go that only move values"):
            statements = with_unmatched(source, placed, proof, by_flow)
        schedule = to_schedule(checked(FlatSchedule(workspace.parameters, tuple(statements))))
        yield Order(
            schedule, matches, main.fit, _IRREGULAR * (main.fit is Fit.NEAREST), main.branch
        )
