"""The target as a schedule of the source's statements: matching, then reconstruction."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from recover.analysis.copies import restated
from recover.analysis.shape import checked, to_schedule
from recover.equivalence.counts import check_partition
from recover.equivalence.indistinguishable import keep_order
from recover.equivalence.matching import Matcher
from recover.equivalence.reconstruction.reconstruct import reconstructed
from recover.equivalence.reconstruction.tiles import with_plain_tiles
from recover.equivalence.sides import Match, ProgramStatement
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.schedule import Schedule
from recover.poly.scop.mismatch import UnmatchedError


def dated(
    source: Sequence[ProgramStatement],
    target: Sequence[ProgramStatement],
    may_race: Callable[[Schedule], bool],
) -> tuple[FlatSchedule, list[Match]]:
    """The target as a schedule of the source's statements, and which statement runs what."""
    matcher = Matcher(source, target)
    try:
        matches = matcher.matches(may_cut_short=True)
        return schedule_of(source, matches, may_race, matcher.by_neighbours), matches
    except UnmatchedError:
        if not matcher.took_shortcut:
            raise
    matches = matcher.matches(may_cut_short=False)
    return schedule_of(source, matches, may_race, set()), matches


def schedule_of(
    source: Sequence[ProgramStatement],
    matches: list[Match],
    may_race: Callable[[Schedule], bool],
    by_neighbours: set[ProgramStatement],
) -> FlatSchedule:
    parameters, flat = source[0].workspace.parameters, None
    if found := reconstructed(source, matches):
        schedule = with_plain_tiles(
            to_schedule(checked(FlatSchedule(parameters, found.statements)))
        )
        if not (found.has_uneven_marks and may_race(schedule)):
            spans = {s.name: s.span for s in found.statements}
            own = FlatSchedule.of(schedule).statements
            flat = FlatSchedule(parameters, tuple(replace(s, span=spans[s.name]) for s in own))
    flat = flat or FlatSchedule(parameters, tuple(_in_pieces(s, source, matches) for s in source))
    for statement, new in zip(source, flat.statements, strict=True):
        if statement not in by_neighbours and not keep_order(statement, new):
            cause = f"cannot tell which instance of {statement.name} each one here is"
            raise UnmatchedError(cause, new.location)
    return flat


def _in_pieces(
    statement: ProgramStatement, source: Sequence[ProgramStatement], matches: Sequence[Match]
) -> FlatStatement:
    """With a piece for each copy."""
    check_partition(statement, source, matches)
    own = [match for match in matches if match.statement is statement]
    copies = [
        replace(c, domain=c.domain & statement.context) for match in own for c in match.copies()
    ]
    with statement.workspace.query(f"when the target runs {statement.name}"):
        found = restated(statement.workspace, statement.flat, copies)
    assert found
    return replace(
        found, domain=statement.flat.domain, span=own[0].target.flat.span if own else None
    )
