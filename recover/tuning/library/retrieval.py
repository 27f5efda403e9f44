"""Finding the entries that are like a nest, and giving its statements their schedules."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from recover.analysis.dependences import Dependences
from recover.poly.marks import PARALLEL
from recover.poly.row import Row
from recover.poly.schedule import Loop, Schedule, Statement
from recover.search.recovery import recover_script
from recover.support.errors import RecoverError
from recover.transform.script import Script
from recover.tuning.library.entries import Entry, renumbered
from recover.tuning.library.features import Features, Pairing, features_of, pairing
from recover.tuning.planner import Problem, Trials

_LEAST_LIKENESS = 0.5
_CANDIDATES = 3
_MOST_TRANSFERS = 12
_WEIGHT_OF_A_LOOP = 8


class Match(NamedTuple):
    """For each statement of a nest that has one, its counterpart in the entry."""

    likeness: float
    entry: Entry
    partners: dict[str, tuple[str, Pairing]]


def matches(
    dependences: Dependences, nest: Sequence[Statement], entries: Sequence[Entry]
) -> list[Match]:
    """The most alike first, and among equals the one that gained most."""
    features = [features_of(dependences, statement) for statement in nest]
    found = (_match(features, entry) for entry in entries)
    alike = (match for match in found if match.likeness >= _LEAST_LIKENESS)
    return sorted(alike, key=lambda match: (-round(match.likeness, 2), -(match.entry.gain or 1)))


def _match(features: Sequence[Features], entry: Entry) -> Match:
    """Statements are paired greedily, the deepest and most alike first."""
    options = [
        (len(own.roles), found.likeness, own.name, theirs.name, found)
        for own in features
        for theirs in entry.statements
        if (found := pairing(theirs, own)) and found.likeness >= _LEAST_LIKENESS
    ]
    partners: dict[str, tuple[str, Pairing]] = {}
    score = 0.0
    for depth, likeness, own, theirs, found in sorted(options, key=lambda o: (-o[0], -o[1])):
        if own not in partners and all(theirs != taken for taken, _ in partners.values()):
            partners[own] = theirs, found
            score += 2 * likeness * _WEIGHT_OF_A_LOOP**depth
    total = sum(_WEIGHT_OF_A_LOOP ** len(each.roles) for each in (*features, *entry.statements))
    return Match(score / total, entry, partners)


@dataclass
class Retrieval:
    """Its k-th script gives each nest the k-th best entry that is legal there."""

    entries: Sequence[Entry]
    name: str = "library"

    def rounds(self, problem: Problem, trials: Trials) -> Iterator[Sequence[Script]]:
        source = problem.kernel.schedule
        nests = [child for child in source.tree().children if isinstance(child, Loop)]
        ranked = zip_longest(*(self._transfers(problem, nest.statements) for nest in nests))
        placed = {s.whole: [s] for s in _spaced(source)}
        for _, transfers in zip(range(_CANDIDATES), ranked, strict=False):
            for transfer in filter(None, transfers):
                placed |= transfer
            with suppress(RecoverError):
                target = _marked(problem, _whole(source, placed))
                yield [Script(recover_script(source, target, exact=True, effort=1).steps)]

    def _transfers(
        self, problem: Problem, nest: Sequence[Statement]
    ) -> Iterator[dict[str, list[Statement]]]:
        source, seen = problem.kernel.schedule, []
        as_it_is = {s.whole: [s] for s in _spaced(source)}
        for match in matches(problem.dependences, nest, self.entries)[:_MOST_TRANSFERS]:
            with suppress(RecoverError):
                placed = _carried_over(match, nest)
                order = _whole(source, as_it_is | placed).with_marks({})
                is_plain = {*order.parameters} >= _parameters_in(order)
                if placed not in seen and is_plain and problem.dependences.is_legal(order):
                    seen.append(placed)
                    yield placed


def _spaced(source: Schedule) -> Iterator[Statement]:
    return (_moved(s, s.beta[0], 0) for s in source)


def _moved(statement: Statement, nest: int, place: int) -> Statement:
    """To a place among the loops that come of a nest."""
    return statement.placed(statement.alpha, (nest * 2**32 + place, *statement.beta[1:]))


def _whole(source: Schedule, placed: dict[str, list[Statement]]) -> Schedule:
    return renumbered(source.with_statements(s for pieces in placed.values() for s in pieces))


def _carried_over(match: Match, nest: Sequence[Statement]) -> dict[str, list[Statement]]:
    """A statement with no counterpart keeps its loops, before the others or after them."""
    target, number = match.entry.script.apply(match.entry.loops), nest[0].beta[0]
    placed: dict[str, list[Statement]] = {}
    place = -1
    for s in nest:
        if s.name not in match.partners:
            placed[s.name] = [_moved(replace(s, marks=frozenset()), number, place)]
            continue
        theirs, found = match.partners[s.name]
        roles: dict[int | str, Row] = dict(enumerate(map(Row.atom, found.places)))
        pieces = (
            replace(
                piece,
                name=s.name + piece.name.removeprefix(theirs),
                iterators=s.iterators,
                alpha=tuple(row.substitute(roles) for row in piece.alpha),
                domain=s.domain,
                cuts=tuple(cut.substitute(roles) for cut in piece.cuts),
            )
            for piece in target
            if piece.whole == theirs
        )
        placed[s.name] = [_moved(piece, number, piece.beta[0]) for piece in pieces]
        place = len(target.statements)
    return placed


def _parameters_in(schedule: Schedule) -> set[str]:
    atoms = [atom for s in schedule for row in s.alpha for atom in row.atoms()]
    atoms += (atom for s in schedule for atom in s.guard.atoms())
    return {atom for atom in atoms if isinstance(atom, str)}


def _marked(problem: Problem, schedule: Schedule) -> Schedule:
    """Less the marks that race here, or that ask for threads where there are none."""
    kinds = {mark.kind for own in schedule.marks.values() for mark in own if mark.is_concurrent}
    racing = {kind: problem.dependences.racing_loops(schedule, kind) for kind in kinds}
    if problem.threads == 1:
        racing[PARALLEL] = [*schedule.marks]
    return schedule.with_marks(
        {
            path: [mark for mark in own if path not in racing.get(mark.kind, ())]
            for path, own in schedule.marks.items()
        }
    )
