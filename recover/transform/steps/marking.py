"""Steps that put a mark on a loop, or take it off."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import ClassVar

from recover.poly.marks import KINDS, PARALLEL, UNMARKED, UNROLL, VECTORIZE, Mark
from recover.poly.schedule import Path, Schedule
from recover.transform.steps import phrases
from recover.transform.steps.base import Step, loop_members, need, with_arguments


@with_arguments
class Marking(Step):
    """A step that says whether the loop at `beta` has one kind of mark."""

    beta: Sequence[int]
    _kind: ClassVar[str]
    _is_on: ClassVar[bool]
    _sentence: ClassVar[str]

    def _mark(self) -> Mark | None:
        return Mark(len(self.beta) - 1, self._kind) if self._is_on else None

    def apply(self, schedule: Schedule) -> Schedule:
        loop_members(schedule, path := tuple(self.beta))
        marks = schedule.marks
        others = [mark for mark in marks.get(path, ()) if mark.kind != self._kind]
        return schedule.with_marks({**marks, path: [*others, *filter(None, [self._mark()])]})

    def inverse(self, before: Schedule | None = None) -> Marking:
        """Without `before`, the step is taken to have changed something."""
        path = tuple(self.beta)
        if before is None:
            return _setting(path, self._kind, None if self._mark() else Mark(0, self._kind))
        return next(iter(marking_steps(self.apply(before), before)), self)

    def describe(self, before: Schedule) -> str:
        loop = phrases.loop_of(loop_members(before, self.beta), len(self.beta) - 1)
        return self._sentence.format(loop)


class Parallel(Marking):
    """The loop's iterations run in threads. That is legal if it carries no dependence.

    for i: A   →   for i in parallel: A        Parallel([0])
    """

    _kind, _is_on, _sentence = PARALLEL, True, "run {} in parallel"


class Unparallel(Marking):
    """The loop's iterations run one after the other again."""

    _kind, _is_on, _sentence = PARALLEL, False, "run {} in one thread"


class Vectorize(Marking):
    """The loop's iterations run in vector lanes. That is legal if it carries no dependence.

    for i: A   →   for i in lanes: A        Vectorize([0])
    """

    _kind, _is_on, _sentence = VECTORIZE, True, "vectorize {}"


class Unvectorize(Marking):
    """The loop is no longer asked to run in vector lanes."""

    _kind, _is_on, _sentence = VECTORIZE, False, "no longer vectorize {}"


@with_arguments
class Unroll(Marking):
    """The loop's body is written out `factor` times. A factor of 1 takes the mark off.

    for i: A   →   for i by 2: A; A        Unroll([0], 2)
    """

    factor: int
    _kind = UNROLL

    def _check_arguments(self) -> None:
        need(self.factor >= 1, f"the factor of Unroll is at least 1, not {self.factor}")

    def _mark(self) -> Mark | None:
        return Mark(len(self.beta) - 1, UNROLL, self.factor) if self.factor > 1 else None

    def inverse(self, before: Schedule | None = None) -> Marking:
        return super().inverse(before if self.factor > 1 else self._needing(before))

    def describe(self, before: Schedule) -> str:
        loop = phrases.loop_of(loop_members(before, self.beta), len(self.beta) - 1)
        return f"unroll {loop} by {self.factor}" if self.factor > 1 else f"no longer unroll {loop}"


def marking_steps(start: Schedule, end: Schedule) -> list[Marking]:
    """The steps between two schedules that differ in their marks alone, outer loops first."""
    had, wanted = start.marks, end.marks
    steps: list[Marking] = []
    for path in sorted({*had, *wanted}):
        old, new = ({m.kind: m for m in side.get(path, UNMARKED)} for side in (had, wanted))
        steps += (_setting(path, k, new.get(k)) for k in KINDS if old.get(k) != new.get(k))
    return steps


def lost_marks(steps: Iterable[Step], states: Sequence[Schedule]) -> Iterator[str]:
    """A note for each step that costs a loop its mark, given the schedules between the steps."""

    def marks(state: Schedule) -> Counter[tuple[str, str]]:
        """Pieces come and go, so a statement has as many marks as its best piece."""
        most: Counter[tuple[str, str]] = Counter()
        for s in state:
            most |= Counter((s.whole, mark.kind) for mark in s.marks)
        return most

    for number, (step, (before, after)) in enumerate(zip(steps, pairwise(states), strict=True), 1):
        if (
            before.marks
            and not isinstance(step, Marking)
            and (lost := marks(before) - marks(after))
        ):
            statement, kind = min(lost)
            yield f"step {number}, {step}, leaves a loop of {statement} without its mark '{kind}'"


def _setting(path: Path, kind: str, mark: Mark | None) -> Marking:
    if kind == UNROLL:
        return Unroll(path, mark.factor if mark else 1)
    on, off = (Parallel, Unparallel) if kind == PARALLEL else (Vectorize, Unvectorize)
    return on(path) if mark else off(path)
