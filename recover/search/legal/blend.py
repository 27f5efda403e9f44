"""The last resort, for statements whose rows must change at once but each in its own way.

The difference between the new row and the old is first put together in a run-once innermost loop,
where it orders nothing, and one Skew then adds it for all statements. If even that breaks a
dependence, the loop passes through the sum of both rows. The sum is legal because both are, and it
leaves open only what both leave open, so the loops within it are free to change.
"""

from collections.abc import Sequence
from itertools import zip_longest

from recover.analysis.dependences import Dependences
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule
from recover.search.legal.trees import distributed, paths_of, route, with_paths
from recover.support import limits
from recover.transform.script import Script
from recover.transform.steps import Densify, Embed, Grain, Reshape, Shift, Skew, Step
from recover.transform.steps.rows import dimension_of

_Differences = dict[int, dict[str, Row]]
"""For each level, what must be added to the row of each statement that changes there."""


def blend(dependences: Dependences, start: Schedule, goal: Schedule) -> list[Step] | None:
    """Legal steps between two legal schedules, or None if their rows differ by a floor."""
    differences = _differences(start, goal)
    if any(row.floors() for rows in differences.values() for row in rows.values()):
        return None
    # Statements that must share an outer loop with one that changes are drawn into the change.
    nests = distributed(dependences, start, start.names)
    changing = {nests[s.name].beta[0] for s in start if s.alpha != goal[s.name].alpha}
    names = [s.name for s in nests if s.beta[0] in changing]
    depth = max((side[name].depth for side in (start, goal) for name in names), default=0)
    if depth + len(differences) > limits.LOOP_DEPTH:
        return None
    there, back = (_staging(side, names, depth, differences) for side in (start, goal))
    walk = _Walk(dependences, there.apply(start))
    halfway = []
    for spare, level in enumerate(differences, depth):
        add = Skew(names, dimension_of(level), dimension_of(spare), 1)
        if not walk.takes(add):
            halfway.append(add)
            if not (walk.takes(Grain(names, add.dimension, 2)) and walk.takes(add)):
                return None
    for add in reversed(halfway):
        if not (walk.takes(add) and walk.takes(Densify(names, add.dimension, 2))):
            return None
    return [*there, *walk.steps, *route(walk.state, back.apply(goal)), *back.inverse(goal)]


def _differences(start: Schedule, goal: Schedule) -> _Differences:
    found: _Differences = {}
    for s in start:
        for level, (old, new) in enumerate(
            zip_longest(s.alpha, goal[s.name].alpha, fillvalue=ZERO)
        ):
            if old != new:
                found.setdefault(level, {})[s.name] = new - old
    return dict(sorted(found.items()))


def _staging(
    schedule: Schedule, names: Sequence[str], depth: int, differences: _Differences
) -> Script:
    """Steps that give the statements `depth` loops, and then one for each level's difference."""
    steps: list[Step] = []
    for level in range(depth + len(differences)):
        if shallow := [name for name in names if schedule[name].depth <= level]:
            steps.append(Embed(shallow))
    for spare, rows in enumerate(differences.values(), depth):
        terms: dict[tuple[int, int], list[str]] = {}
        offsets: dict[tuple[int, ...], list[str]] = {}
        for name, row in rows.items():
            for atom, weight in row.terms:
                if isinstance(atom, int):
                    terms.setdefault((atom, weight), []).append(name)
            if any(offset := (row.constant, *map(row.weight, schedule.parameters))):
                offsets.setdefault(offset, []).append(name)
        steps += (Reshape(group, dimension_of(spare), *term) for term, group in terms.items())
        for (amount, *weights), group in offsets.items():
            steps.append(Shift(group, dimension_of(spare), amount, weights if any(weights) else ()))
    return Script(steps)


class _Walk:
    """Legal steps from a schedule, with whatever changes to the tree they need."""

    def __init__(self, dependences: Dependences, state: Schedule) -> None:
        self._dependences = dependences
        self.state = state
        self.steps: list[Step] = []

    def takes(self, step: Step) -> bool:
        """Take a step that changes rows, if some tree is legal both before and after it."""
        dependences, state = self._dependences, self.state
        finest = (distributed(dependences, s, s.names) for s in (state, step.apply(state)))
        for before in (state, *(with_paths(state, paths_of(tree)) for tree in finest)):
            if dependences.is_legal(before) and dependences.is_legal(step.apply(before)):
                self.steps += (*route(state, before), step)
                self.state = step.apply(before)
                return True
        return False
