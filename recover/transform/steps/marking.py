"""Steps that put a mark on a loop, or take it off."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import ClassVar

from recover.poly.marks import KINDS, PACK, PARALLEL, UNMARKED, UNROLL, VECTORIZE, Mark
from recover.poly.schedule import Path, Schedule
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.support.phrases import listing
from recover.transform.steps import phrases
from recover.transform.steps.base import Step, loop_members, need, with_arguments


@with_arguments
class Marking(Step):
    """A step that says whether the loop at `beta` has one kind of mark."""

    beta: Sequence[int]
    _kind: ClassVar[str]
    _is_on: ClassVar[bool]
    _sentence: ClassVar[str]

    @property
    def slot(self) -> tuple[str, str]:
        """That of the mark."""
        return self._kind, ""

    def _mark(self) -> Mark | None:
        return Mark(len(self.beta) - 1, self._kind, array=self.slot[1]) if self._is_on else None

    def apply(self, schedule: Schedule) -> Schedule:
        loop_members(schedule, path := tuple(self.beta))
        marks = schedule.marks
        others = [mark for mark in marks.get(path, ()) if mark.slot != self.slot]
        return schedule.with_marks({**marks, path: [*others, *filter(None, [self._mark()])]})

    def inverse(self, before: Schedule | None = None) -> Marking:
        """Without `before`, the step is taken to have changed something."""
        path = tuple(self.beta)
        if before is None:
            return _setting(path, self.slot, None if self._mark() else Mark(0, self._kind))
        return next(iter(marking_steps(self.apply(before), before)), self)

    def describe(self, before: Schedule) -> str:
        loop = phrases.loop_of(loop_members(before, self.beta), len(self.beta) - 1)
        return self._sentence.format(loop, self.slot[1])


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


@with_arguments
class _Packing(Marking):
    array: str
    _kind = PACK

    def _check_arguments(self) -> None:
        is_name = self.array and self.array.isprintable() and '"' not in self.array
        need(is_name, f"the argument 'array' of {self.kind} must be the name of an array")

    @property
    def slot(self) -> tuple[str, str]:
        return PACK, self.array


class Pack(_Packing):
    """Each iteration of the loop works on a local copy of the elements of `array` that it uses.

    for i: A   →   for i: copy in; A; copy out        Pack([0], B)
    """

    _is_on, _sentence = True, "pack {1} in each iteration of {0}"

    def need_used(self, schedule: Schedule, kernel: Kernel) -> None:
        """A schedule alone does not tell which arrays a loop uses."""
        names = {s.whole for s in loop_members(schedule, self.beta)}
        accesses = accesses_of(c for c in kernel.computations if c.statement in names)
        ranks = {access.array: len(access.subscripts) for access in accesses}
        need(ranks.get(self.array, 1), f"{self.array} is a scalar, and only an array can be packed")
        used = listing(sorted(name for name in ranks if ranks[name]) or ["no array"])
        cause = f"the loop {list(self.beta)} does not use {self.array}; it uses {used}"
        need(self.array in ranks or not kernel.has_accesses, cause)


class Unpack(_Packing):
    """The loop works on `array` itself again."""

    _is_on, _sentence = False, "no longer pack {1} in {0}"


def marking_steps(start: Schedule, end: Schedule) -> list[Marking]:
    """The steps between two schedules that differ in their marks alone, outer loops first."""
    had, wanted = start.marks, end.marks
    steps: list[Marking] = []
    for path in sorted({*had, *wanted}):
        old, new = ({m.slot: m for m in side.get(path, UNMARKED)} for side in (had, wanted))
        slots = sorted({*old, *new}, key=lambda slot: (KINDS.index(slot[0]), slot[1]))
        steps += (_setting(path, k, new.get(k)) for k in slots if old.get(k) != new.get(k))
    return steps


def lost_marks(steps: Iterable[Step], states: Sequence[Schedule]) -> Iterator[str]:
    """A note for each step that costs a loop its mark, given the schedules between the steps."""

    def marks(state: Schedule) -> Counter[tuple[str, str]]:
        """Pieces come and go, so a statement has as many marks as its best piece."""
        most: Counter[tuple[str, str]] = Counter()
        for s in state:
            most |= Counter((s.whole, str(m) if m.array else m.kind) for m in s.marks)
        return most

    for number, (step, (before, after)) in enumerate(zip(steps, pairwise(states), strict=True), 1):
        if (
            before.marks
            and not isinstance(step, Marking)
            and (lost := marks(before) - marks(after))
        ):
            statement, kind = min(lost)
            yield f"step {number}, {step}, leaves a loop of {statement} without its mark '{kind}'"


def _setting(path: Path, slot: tuple[str, str], mark: Mark | None) -> Marking:
    kind, array = slot
    if kind == PACK:
        return Pack(path, array) if mark else Unpack(path, array)
    if kind == UNROLL:
        return Unroll(path, mark.factor if mark else 1)
    on, off = (Parallel, Unparallel) if kind == PARALLEL else (Vectorize, Unvectorize)
    return on(path) if mark else off(path)
