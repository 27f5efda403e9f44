"""Changing a loop's rows by steps that treat all of its statements alike.

The shortest script often gives each statement a Reshape of its own, and between two of those the
statements are out of step. A combination of their other rows can do the same for all at once.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.search.legal.trees import route
from recover.transform.script import Script
from recover.transform.steps import Densify, Grain, Shift, Skew, Step
from recover.transform.steps.rows import dimension_of

_SCALES = ((1, 1), (2, 1), (1, 2))
"""A factor for the old row, and a divisor for the result."""
_FACTORS = (1, -1, 2, -2)

_Skews = Sequence[tuple[int, int]]


def uniform_steps(start: Schedule, goal: Schedule) -> list[Step] | None:
    """Such steps from one schedule to another, the inner loops first, legal or not."""
    if any(s.depth != goal[s.name].depth for s in start):
        return None
    steps: list[Step] = []
    state = start
    for level in reversed(range(max(s.depth for s in start))):
        changing = [
            s for s in state if s.depth > level and s.alpha[level] != goal[s.name].alpha[level]
        ]
        own = _at_level(changing, goal, level) if changing else []
        if own is None:
            return None
        steps += own
        state = Script(own).apply(state)
    return steps + route(state, goal)


def _at_level(members: list[Statement], goal: Schedule, level: int) -> list[Step] | None:
    def rest(s: Statement, grain: int, divisor: int, skews: _Skews) -> Row:
        reached = sum((s.alpha[other] * factor for other, factor in skews), s.alpha[level] * grain)
        return goal[s.name].alpha[level] * divisor - reached

    others = [k for k in range(min(s.depth for s in members)) if k != level]
    for skews, (grain, divisor) in product(_skews(others), _SCALES):
        if all(rest(s, grain, divisor, skews).is_number for s in members):
            names, dimension = [s.name for s in members], dimension_of(level)
            shifts: dict[int, list[str]] = {}
            for s in members:
                shifts.setdefault(rest(s, grain, divisor, skews).constant, []).append(s.name)
            return [
                *([Grain(names, dimension, grain)] if grain > 1 else []),
                *(Skew(names, dimension, dimension_of(other), factor) for other, factor in skews),
                *(Shift(group, dimension, amount) for amount, group in shifts.items() if amount),
                *([Densify(names, dimension, divisor)] if divisor > 1 else []),
            ]
    return None


def _skews(levels: Sequence[int]) -> Iterator[_Skews]:
    """Small multiples of no, one or two other rows."""
    for count in range(3):
        for chosen, factors in product(
            combinations(levels, count), product(_FACTORS, repeat=count)
        ):
            yield tuple(zip(chosen, factors, strict=True))
