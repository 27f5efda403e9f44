"""Steps that cut a statement's instances into two pieces, or join them again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from recover.poly.domain import Domain
from recover.poly.injectivity import is_one_to_one
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.support.errors import InputError, StepError, Text
from recover.support.phrases import listing
from recover.transform.steps import phrases
from recover.transform.steps.base import Step, moved, need, need_schedule, select, with_arguments
from recover.transform.syntax.expression import parse_condition
from recover.transform.syntax.tokens import Token


def _shift_siblings(schedule: Schedule, statement: Statement, by: int) -> Schedule:
    """Move what follows the statement in its loop."""
    place = statement.beta[-1]
    return moved(
        schedule,
        statement.beta[:-1],
        lambda path: (path[0] + by, *path[1:]) if path[0] > place else path,
    )


def _cut(condition: str, statement: Statement, parameters: Sequence[str]) -> Domain:
    def resolve(name: Token) -> Row:
        if name.text in statement.iterators:
            return Row.atom(statement.iterators.index(name.text))
        need(
            name.text in parameters,
            f"{name.text} is neither an iterator of {statement.name} nor a parameter",
        )
        return Row.atom(name.text)

    return parse_condition(Text("condition", condition), resolve)


@with_arguments
class IndexSetSplit(Step):
    """S becomes S.0, where the condition holds, and beside it S.1, the rest.

    for i: A   →   for i: A.0 if i <= 14; A.1 if i > 14        IndexSetSplit([A], "i <= 14")
    """

    statements: Sequence[str | int]
    condition: str

    def _check_arguments(self) -> None:
        need("#" not in self.condition and "//" not in self.condition, "a condition has no comment")
        try:
            parse_condition(Text("condition", self.condition), lambda name: Row.atom(name.text))
        except InputError as error:
            raise StepError(f"bad condition {self.condition!r}: {error.cause}") from None
        object.__setattr__(self, "condition", " ".join(self.condition.split()))

    def apply(self, schedule: Schedule) -> Schedule:
        for name in [statement.name for statement in select(schedule, self.statements)]:
            whole = schedule[name]
            cuts = (*whole.cuts, _cut(self.condition, whole, schedule.parameters))
            *parent, place = whole.beta
            pieces = [
                replace(whole, name=f"{name}.{side}", cuts=cuts, beta=(*parent, place + side))
                for side in (0, 1)
            ]
            schedule = schedule.with_statements(
                piece
                for s in _shift_siblings(schedule, whole, 1).statements
                for piece in (pieces if s.name == name else [s])
            )
        return schedule

    def inverse(self, before: Schedule | None = None) -> Collapse:
        if all(isinstance(name, str) for name in self.statements):
            return Collapse(self.statements)
        return Collapse([s.name for s in select(self._needing(before), self.statements)])

    def describe(self, before: Schedule) -> str:
        names = phrases.names(select(before, self.statements))
        return f"cut {names} into the instances with {self.condition} and the rest"


@with_arguments
class Collapse(Step):
    """The adjacent pieces S.0 and S.1, which have equal rows, become S again.

    for i: A.0 if i <= 14; A.1 if i > 14   →   for i: A        Collapse([A])
    """

    statements: Sequence[str | int]

    def _parents(self, schedule: Schedule) -> list[str]:
        """The names to restore. A position is that of either piece."""
        need_schedule(schedule)
        parents = [
            name if isinstance(name, str) else select(schedule, [name])[0].name.rpartition(".")[0]
            for name in self.statements
        ]
        for name, parent in zip(self.statements, parents, strict=True):
            need(
                {f"{parent}.0", f"{parent}.1"} <= set(schedule.names),
                f"statement {name} is not in two pieces",
            )
        need(len(set(parents)) == len(parents), "a statement is listed twice")
        return parents

    def apply(self, schedule: Schedule) -> Schedule:
        for name in self._parents(schedule):
            first, second = schedule[f"{name}.0"], schedule[f"{name}.1"]
            need(
                second.beta == (*first.beta[:-1], first.beta[-1] + 1),
                f"{second.name} does not directly follow {first.name} in its loop",
            )
            need(first.alpha == second.alpha, f"{first.name} and {second.name} have unequal rows")
            whole = replace(first, name=name, cuts=first.cuts[:-1])
            need(
                is_one_to_one(whole.alpha, len(whole.iterators), whole.instances),
                f"{name} would not be one-to-one",
            )
            schedule = schedule.with_statements(
                whole if s.name == first.name else s
                for s in _shift_siblings(schedule, second, -1).statements
                if s.name != second.name
            )
        return schedule

    def inverse(self, before: Schedule | None = None) -> IndexSetSplit:
        first, *more = self.inverses(before)
        need(not more, f"{self} joins pieces of unlike conditions: invert it as a script")
        return first

    def inverses(self, before: Schedule | None) -> list[IndexSetSplit]:
        """One IndexSetSplit for each condition that the joined pieces had."""
        schedule = self._needing(before)
        by_condition: dict[str, list[str]] = {}
        for name in self._parents(schedule):
            piece = schedule[f"{name}.0"]
            by_condition.setdefault(piece.cuts[-1].text(piece.iterators), []).append(name)
        return [IndexSetSplit(names, condition) for condition, names in by_condition.items()]

    def describe(self, before: Schedule) -> str:
        return f"join the two pieces of {listing(self._parents(before))}"
