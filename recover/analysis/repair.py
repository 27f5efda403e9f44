"""Shifts and skews that make one schedule legal, found loop by loop from the outside in.

Each loop takes the least change that runs no dependence backward. If the loops within it then have
no solution, it tries again and carries the dependences that they could not keep.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from recover.analysis.adjustments import Adjustment, Demand, LoopProblem
from recover.analysis.dependences import Dependences
from recover.analysis.findings import Band
from recover.check.memory.pairs import Pairs
from recover.poly.schedule import Path, Schedule, Statement, shared_loops
from recover.transform.steps import Shift, Skew, Step
from recover.transform.steps.rows import dimension_of


@dataclass(frozen=True, slots=True)
class _Edge:
    """One polyhedron of a dependence, on its way inward through the loops.

    `tied` has the pairs that no outer loop orders. `banded` has those that entered the band that is
    to be tiled, if the edge is now within it: none of them may run backward in any of its loops.
    """

    number: int
    source: str
    sink: str
    shared: int
    in_order: bool
    tied: Pairs
    banded: Pairs | None = None


_Changes = list[tuple[int, str, Adjustment]]
"""A level, a statement, and what is added to its row there."""


class _StuckError(Exception):
    """A loop cannot keep these edges, so an outer one must carry them."""

    def __init__(self, edges: set[int]) -> None:
        self.edges = edges


def repairing_steps(
    dependences: Dependences,
    schedule: Schedule,
    band: Band | None = None,
    *,
    band_only: bool = False,
    parallel: Container[Path] = (),
) -> list[Step] | None:
    """Steps after which the schedule is legal, or None if there are none.

    With a `band`, only the nest that holds it is repaired, and the band is made fit for tiling.
    With `band_only`, that is all that is asked. The `parallel` loops are to carry nothing.
    """
    within: Path = () if band is None else band.path if band_only else band.path[:1]
    edges: list[_Edge] = []
    for source, sink in dependences.links(schedule):
        if not all(s.beta[: len(within)] == within for s in (source, sink)):
            continue
        shared, in_order = shared_loops(source.beta, sink.beta), source.beta < sink.beta
        if band and band_only:
            shared, in_order = min(shared, len(band.path)), True
        if shared:
            for pairs in filter(None, dependences.between(source, sink).polyhedra):
                edges.append(_Edge(len(edges), source.name, sink.name, shared, in_order, pairs))
        elif not dependences.keeps(source, sink):
            return None
    try:
        changes = _Solver(schedule.parameters, band, parallel).body(
            0, schedule.beneath(within), edges
        )
    except _StuckError:
        return None
    return _as_steps(changes, schedule)


class _Solver:
    def __init__(
        self, parameters: Sequence[str], band: Band | None, parallel: Container[Path]
    ) -> None:
        self._parameters, self._band, self._parallel = parameters, band, parallel

    def body(self, level: int, members: Sequence[Statement], edges: list[_Edge]) -> _Changes:
        """The changes to all loops at a level, and to the loops within them."""
        loops: dict[Path, dict[str, Statement]] = {}
        for s in members:
            if s.depth > level:
                # The tile loops will be around all of the band's statements, nested or not.
                path = self._band_around(s, level) or s.beta[: level + 1]
                loops.setdefault(path, {})[s.name] = s
        changes: _Changes = []
        for path, loop in loops.items():
            inside = [e for e in edges if e.source in loop and e.sink in loop]
            if self._band and path == self._band.path and level == len(path) - 1:
                inside = [replace(e, banded=e.tied) for e in inside]
            elif not self._band_around(next(iter(loop.values())), level):
                inside = [replace(e, banded=None) for e in inside]
            if inside := [e for e in inside if e.banded or (e.shared > level and e.tied)]:
                changes += self._loop(level, loop, inside)
        return changes

    def _band_around(self, statement: Statement, level: int) -> Path | None:
        band = self._band
        if band is None or statement.beta[: len(band.path)] != band.path:
            return None
        return band.path if 0 <= level - (len(band.path) - 1) < band.count else None

    def _loop(self, level: int, members: dict[str, Statement], edges: list[_Edge]) -> _Changes:
        problem = LoopProblem(level, _skewable(level, members), self._parameters)
        carried = {e.number for e in edges if e.shared == level + 1 and not e.in_order}
        is_parallel = next(iter(members.values())).beta[: level + 1] in self._parallel
        while True:
            demands = {
                demand: edge.number
                for edge in edges
                for demand in _demands(edge, level, members, edge.number in carried, is_parallel)
            }
            adjustments = self._least(problem, level, demands)
            moved = {n: a.applied(members[n], level) for n, a in adjustments.items()}
            moved = members | moved
            inner = [
                replace(
                    e, tied=e.tied.tied((moved[e.source].alpha[level], moved[e.sink].alpha[level]))
                )
                for e in edges
            ]
            try:
                changes = self.body(level + 1, list(moved.values()), inner)
            except _StuckError as stuck:
                if stuck.edges <= carried:
                    raise
                carried |= stuck.edges
            else:
                return [(level, *change) for change in adjustments.items()] + changes

    def _least(
        self, problem: LoopProblem, level: int, demands: dict[Demand, int]
    ) -> dict[str, Adjustment]:
        is_met = {d: d.is_met(d.source.alpha[level], d.sink.alpha[level]) for d in demands}
        if all(is_met.values()):
            return {}
        # What holds already goes first, so that the blame falls on what is broken.
        adjustments, unmet = problem.solve(sorted(demands, key=lambda d: not is_met[d]))
        if unmet:
            raise _StuckError({demands[demand] for demand in unmet})
        return adjustments


def _demands(
    edge: _Edge, level: int, members: dict[str, Statement], is_carried: bool, is_parallel: bool
) -> Iterator[Demand]:
    ends = members[edge.source], members[edge.sink]
    if edge.banded:
        yield Demand(*ends, edge.banded, 0)
    if edge.tied and (is_carried or (edge.shared > level and not edge.banded)):
        yield Demand(*ends, edge.tied, int(is_carried))
    if edge.tied and is_parallel:
        yield Demand(*ends, edge.tied, 0, sign=-1)


def _skewable(level: int, members: dict[str, Statement]) -> dict[str, list[int]]:
    """The rows that each statement may add. Mixing tile and point rows would undo the tiling."""
    is_tile = any(s.alpha[level].floors() for s in members.values())
    return {
        name: [
            other
            for other, row in enumerate(s.alpha)
            if other != level and row.varies and bool(row.floors()) == is_tile
        ]
        for name, s in members.items()
    }


def _as_steps(changes: _Changes, schedule: Schedule) -> list[Step]:
    """One step for each change, whichever statements make it, the outer loops first."""
    groups: dict[Shift | Skew, set[str]] = {}
    for level, name, adjustment in sorted(changes, key=lambda change: change[0]):
        for step in _steps_of(adjustment, dimension_of(level), schedule.parameters):
            groups.setdefault(step, set()).add(name)
    return [
        replace(step, statements=[name for name in schedule.names if name in names])
        for step, names in groups.items()
    ]


def _steps_of(
    adjustment: Adjustment, dimension: int, parameters: Sequence[str]
) -> Iterator[Shift | Skew]:
    """The steps of an adjustment, for a statement yet to be named."""
    for other, factor in adjustment.skews:
        yield Skew([0], dimension, dimension_of(other), factor)
    if offset := adjustment.offset:
        weights = [offset.weight(parameter) for parameter in parameters]
        yield Shift([0], dimension, offset.constant, weights if any(weights) else ())
