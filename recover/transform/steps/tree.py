"""Steps that change the loop tree and leave every row as it is."""

from __future__ import annotations

from collections.abc import Sequence

from recover.poly.schedule import Path, Schedule, Statement
from recover.support.phrases import listing
from recover.transform.steps import phrases
from recover.transform.steps.base import (
    Step,
    loop_members,
    moved,
    need,
    need_schedule,
    with_agreed_marks,
    with_arguments,
)


@with_arguments
class Reorder(Step):
    """Child k of the loop at `beta` moves to place `places[k]`.

    for i: A; B; C   →   for i: B; C; A        Reorder([0], [2, 0, 1])
    """

    beta: Sequence[int]
    places: Sequence[int]

    def _check_arguments(self) -> None:
        need(
            sorted(self.places) == list(range(len(self.places))),
            f"{list(self.places)} is not a permutation of 0 to {len(self.places) - 1}",
        )

    def _members(self, schedule: Schedule) -> list[Statement]:
        need_schedule(schedule)
        return loop_members(schedule, self.beta) if self.beta else schedule.beneath(())

    def apply(self, schedule: Schedule) -> Schedule:
        count = self._members(schedule)[-1].beta[len(self.beta)] + 1
        need(
            count == len(self.places),
            f"{list(self.beta)} has {count} children, not {len(self.places)}",
        )
        return moved(schedule, tuple(self.beta), lambda path: (self.places[path[0]], *path[1:]))

    def inverse(self, before: Schedule | None = None) -> Reorder:
        return Reorder(self.beta, sorted(range(len(self.places)), key=self.places.__getitem__))

    def describe(self, before: Schedule) -> str:
        members, depth = self._members(before), len(self.beta)
        children: list[list[str]] = [[] for _ in self.places]
        for statement in members:
            children[self.places[statement.beta[depth]]].append(statement.name)
        labels = [group[0] if len(group) == 1 else f"({listing(group)})" for group in children]
        displaced = [place for child, place in enumerate(self.places) if place != child]
        shown = labels[min(displaced, default=0) : max(displaced, default=len(labels)) + 1]
        where = f"in {phrases.loop(members, depth - 1)}" if self.beta else "at the top level"
        return f"{where}, run {', then '.join(shown) if len(shown) < 4 else ', '.join(shown)}"


@with_arguments
class Split(Step):
    """The loop around `beta` becomes two, and `beta` is first in the second.

    for i: A; B   →   for i: A;  for i: B        Split([0, 1])
    """

    beta: Sequence[int]

    def _check_arguments(self) -> None:
        need(len(self.beta) >= 2, f"{list(self.beta)} is not inside a loop")
        need(self.beta[-1] > 0, f"{list(self.beta)} is first in its loop: nothing is before it")

    def apply(self, schedule: Schedule) -> Schedule:
        need_schedule(schedule)
        *parent, loop, cut = self.beta
        need(schedule.beneath(tuple(self.beta)), f"there is nothing at {list(self.beta)}")

        def move(path: Path) -> Path:
            if path[0] == loop and path[1] >= cut:
                return (loop + 1, path[1] - cut, *path[2:])
            return (path[0] + 1, *path[1:]) if path[0] > loop else path

        return moved(schedule, tuple(parent), move)

    def inverse(self, before: Schedule | None = None) -> Fuse:
        return Fuse(self.beta[:-1])

    def describe(self, before: Schedule) -> str:
        members, level = loop_members(before, self.beta[:-1]), len(self.beta) - 2
        first = [s for s in members if s.beta[level + 1] < self.beta[-1]]
        return (
            f"split {phrases.loop(members, level)} into one for {phrases.names(first)}"
            f" and one for {phrases.names(members[len(first) :])}"
        )


@with_arguments
class Fuse(Step):
    """The body of the next loop is appended to the loop at `beta`.

    for i: A;  for j: B   →   for i|j: A; B        Fuse([0])
    """

    beta: Sequence[int]

    def _loops(self, schedule: Schedule) -> tuple[list[Statement], list[Statement]]:
        first = loop_members(schedule, self.beta)
        following = (*self.beta[:-1], self.beta[-1] + 1)
        need(schedule.beneath(following), f"nothing follows the loop {list(self.beta)}")
        return first, loop_members(schedule, following)

    def _first_length(self, schedule: Schedule) -> int:
        return self._loops(schedule)[0][-1].beta[len(self.beta)] + 1

    def apply(self, schedule: Schedule) -> Schedule:
        offset, loop = self._first_length(schedule), self.beta[-1]

        def move(path: Path) -> Path:
            if path[0] == loop + 1:
                return (loop, path[1] + offset, *path[2:])
            return (path[0] - 1, *path[1:]) if path[0] > loop else path

        return with_agreed_marks(moved(schedule, tuple(self.beta[:-1]), move))

    def inverse(self, before: Schedule | None = None) -> Split:
        return Split((*self.beta, self._first_length(self._needing(before))))

    def describe(self, before: Schedule) -> str:
        first, second = (phrases.loop_of(m, len(self.beta) - 1) for m in self._loops(before))
        return f"fuse {first} with {second}"
