"""The steps that mark loops, which come after all others."""

from collections import Counter

from recover.analysis.order import same_marks
from recover.poly.flat import FlatSchedule
from recover.poly.marks import Mark
from recover.poly.schedule import Path, Schedule


def marked_like(end: Schedule, target: Schedule) -> Schedule | None:
    """`end`, which has the target's real loops and order, with the target's marks.

    None if some marked loop of the target is no loop of `end`.
    """
    if end.with_marks({}) == target.with_marks({}):
        return target
    marks: dict[Path, set[Mark]] = {}
    goals = {goal.name: goal for goal in target}
    for s in end:
        levels = dict(zip(goals[s.name].real_levels(), s.real_levels(), strict=False))
        for mark in goals[s.name].marks:
            if (level := levels.get(mark.level)) is not None:
                marks.setdefault(s.beta[: level + 1], set()).add(mark._replace(level=level))
    marked = end.with_marks(marks)
    return marked if same_marks(FlatSchedule.of(marked), FlatSchedule.of(target)) else None


def marking_bound(source: Schedule, end: Schedule) -> int:
    """How many steps must add a mark. One step gives a statement one, and no other gives any."""
    had: dict[str, Counter[str]] = {}
    for s in source:
        had[s.whole] = had.get(s.whole, Counter()) | Counter(map(str, s.marks))
    gained: Counter[str] = Counter()
    for s in end:
        gained |= Counter(map(str, s.marks)) - had[s.whole]
    return gained.total()
