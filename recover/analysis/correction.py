"""Making an illegal script or schedule legal by adding shifts and skews."""

from collections.abc import Iterator
from dataclasses import dataclass

from recover.analysis.dependences import Dependences
from recover.analysis.findings import Band
from recover.analysis.repair import repairing_steps
from recover.poly.schedule import Schedule
from recover.support.errors import StepError
from recover.transform.script import Script
from recover.transform.steps import Step, Stripmine, Tile

_Marked = list[tuple[Step, bool]]
"""Steps, each with whether it was added."""


@dataclass(frozen=True, slots=True)
class Repair:
    """A script that ends in the legal `schedule`. `added` has the positions of the new steps."""

    script: Script
    added: tuple[int, ...]
    schedule: Schedule


def correct_script(dependences: Dependences, script: Script) -> Repair | None:
    """A script for the kernel with steps added that make its result legal, or None.

    They go at the end, but those that make a band fit for tiling go before its Tile.
    """
    source = dependences.kernel.schedule
    start = next(script.trace(source))
    for marked in _attempts(dependences, start, script, script.apply(source)):
        if _is_legal(dependences, start, marked):
            marked = _without_needless(dependences, start, marked)
            repaired = Script([step for step, _ in marked], script.parameters, source)
            added = tuple(k for k, (_, is_added) in enumerate(marked) if is_added)
            return Repair(repaired, added, repaired.apply(source))
    return None


def _attempts(
    dependences: Dependences, start: Schedule, script: Script, end: Schedule
) -> Iterator[_Marked]:
    plain = [(step, False) for step in script]
    yield plain
    if any(isinstance(step, Tile | Stripmine) for step in script):
        # The nest before a Tile need not be legal if later steps mend it, hence the second try.
        for band_only in (False, True):
            try:
                marked, state = _fit_for_tiling(dependences, start, script, band_only)
            except StepError:
                continue  # An added step took away what a later Densify or Unembed needs.
            if marked != plain:
                yield marked + _added(repairing_steps(dependences, state))
    yield plain + _added(repairing_steps(dependences, end))


def _fit_for_tiling(
    dependences: Dependences, state: Schedule, script: Script, band_only: bool
) -> tuple[_Marked, Schedule]:
    marked: _Marked = []
    for step in script:
        steps = [(step, False)]
        if isinstance(step, Tile | Stripmine):
            band = Band(tuple(step.beta), len(step.sizes) if isinstance(step, Tile) else 1)
            steps[:0] = _added(repairing_steps(dependences, state, band, band_only=band_only))
        for each, _ in steps:
            state = each.apply(state)
        marked += steps
    return marked, state


def _added(steps: list[Step] | None) -> _Marked:
    return [(step, True) for step in steps or ()]


def _is_legal(dependences: Dependences, start: Schedule, marked: _Marked) -> bool:
    try:
        return dependences.is_legal(Script([step for step, _ in marked]).apply(start))
    except StepError:
        return False


def _without_needless(dependences: Dependences, start: Schedule, marked: _Marked) -> _Marked:
    """A band that is fit for tiling is enough for a legal tiling, but can be more than it needs."""
    for position in reversed(range(len(marked))):
        shorter = marked[:position] + marked[position + 1 :]
        if marked[position][1] and _is_legal(dependences, start, shorter):
            return _without_needless(dependences, start, shorter)
    return marked
