"""Steps that add or remove a statement's innermost, run-once loop."""

from __future__ import annotations

from collections.abc import Sequence

from recover.poly.row import ZERO
from recover.poly.schedule import Schedule
from recover.transform.steps import phrases
from recover.transform.steps.base import (
    Step,
    need,
    need_depth,
    replaced,
    select,
    with_arguments,
    without_loops,
)


@with_arguments
class Embed(Step):
    """Each statement gets its own innermost loop, with row 0.

    for i: A   →   for i: for 0: A        Embed([A])
    """

    statements: Sequence[str | int]

    def apply(self, schedule: Schedule) -> Schedule:
        chosen = select(schedule, self.statements)
        need_depth(max(s.depth for s in chosen) + 1)
        return replaced(schedule, [s.placed((*s.alpha, ZERO), (*s.beta, 0)) for s in chosen])

    def inverse(self, before: Schedule | None = None) -> Unembed:
        return Unembed(self.statements)

    def describe(self, before: Schedule) -> str:
        return f"give {phrases.names(select(before, self.statements))} a run-once inner loop"


@with_arguments
class Unembed(Step):
    """Each statement loses its innermost loop, in which it is alone and has row 0.

    for i: for 0: A   →   for i: A        Unembed([A])
    """

    statements: Sequence[str | int]

    def apply(self, schedule: Schedule) -> Schedule:
        chosen = select(schedule, self.statements)
        interferences = {
            s.beta[:level] for s in schedule.statements for level, at in enumerate(s.beta) if at
        }
        for s in chosen:
            need(s.alpha, f"{s.name} is in no loop")
            row = s.alpha[-1]
            need(not row, f"the innermost row of {s.name} is {row.text(s.iterators)}, not 0")
            need(s.beta[:-1] not in interferences, f"{s.name} is not alone in its innermost loop")
        return replaced(schedule, [without_loops(s, s.depth - 1, 1) for s in chosen])

    def inverse(self, before: Schedule | None = None) -> Embed:
        return Embed(self.statements)

    def describe(self, before: Schedule) -> str:
        return f"drop the run-once inner loop of {phrases.names(select(before, self.statements))}"
