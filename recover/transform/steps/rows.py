"""Steps that change rows and leave the loop tree as it is.

A `dimension` is a position in the 2d+1 vector, so loops are 1, 3, 5, …
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

from recover.poly.injectivity import is_one_to_one
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.transform.steps import phrases
from recover.transform.steps.base import (
    Step,
    bounded,
    need,
    replaced,
    select,
    with_agreed_marks,
    with_arguments,
)


def dimension_of(level: int) -> int:
    """The position in the 2d+1 vector of the loop at a level, counted from 0."""
    return 2 * level + 1


def _check_dimension(dimension: int) -> None:
    need(dimension > 0 and dimension % 2, f"loops are dimensions 1, 3, 5, …, not {dimension}")


def _row(statement: Statement, dimension: int) -> Row:
    need(dimension // 2 < statement.depth, f"{statement.name} has no dimension {dimension}")
    return statement.alpha[dimension // 2]


@with_arguments
class RowStep(Step):
    """A step that gives each listed statement a new row at one dimension."""

    statements: Sequence[str | int]
    dimension: int

    def _check_arguments(self) -> None:
        _check_dimension(self.dimension)

    @property
    def level(self) -> int:
        return self.dimension // 2

    @abstractmethod
    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row: ...

    def _placed(self, statement: Statement, parameters: Sequence[str]) -> Statement:
        rows = list(statement.alpha)
        changed = self._changed(_row(statement, self.dimension), statement, parameters)
        rows[self.level] = bounded(changed)
        return statement.placed(rows, statement.beta)

    def apply(self, schedule: Schedule) -> Schedule:
        placed = [self._placed(s, schedule.parameters) for s in select(schedule, self.statements)]
        after = replaced(schedule, placed)
        return with_agreed_marks(after) if any(s.marks for s in placed) else after

    def _subject(self, before: Schedule) -> str:
        return phrases.loop_of(select(before, self.statements), self.level)

    def _outcome(self, before: Schedule) -> str:
        chosen = select(self.apply(before), self.statements)
        return f"giving {phrases.loop_name(chosen, self.level)}"


class Reverse(RowStep):
    """The loop runs backwards.

    for i: A   →   for -i: A        Reverse([A], 1)
    """

    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row:
        return -row

    def inverse(self, before: Schedule | None = None) -> Reverse:
        return self

    def describe(self, before: Schedule) -> str:
        return f"run {self._subject(before)} backwards"


@with_arguments
class _Scaling(RowStep):
    factor: int

    def _check_arguments(self) -> None:
        super()._check_arguments()
        need(self.factor >= 2, f"the factor of {self.kind} is at least 2, not {self.factor}")


class Grain(_Scaling):
    """The loop's iterations are spread out, which leaves room for others between them.

    for i: A   →   for 2*i: A        Grain([A], 1, 2)
    """

    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row:
        return row * self.factor

    def inverse(self, before: Schedule | None = None) -> Densify:
        return Densify(self.statements, self.dimension, self.factor)

    def describe(self, before: Schedule) -> str:
        return f"stretch {self._subject(before)} by a factor of {self.factor}"


class Densify(_Scaling):
    """The gaps between the loop's iterations are closed.

    for 2*i: A   →   for i: A        Densify([A], 1, 2)
    """

    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row:
        need(
            row.content % self.factor == 0,
            f"{self.factor} does not divide {row.text(statement.iterators)} in {statement.name}",
        )
        return row.divided(self.factor)

    def inverse(self, before: Schedule | None = None) -> Grain:
        return Grain(self.statements, self.dimension, self.factor)

    def describe(self, before: Schedule) -> str:
        return f"shrink {self._subject(before)} by a factor of {self.factor}"


@with_arguments
class Shift(RowStep):
    """The statements run later in the loop: by `amount`, plus `weights` times the parameters.

    for i: A   →   for i+N-1: A        Shift([A], 1, -1, [1])
    """

    amount: int
    weights: Sequence[int] = ()

    def _offset(self, parameters: Sequence[str]) -> Row:
        need(
            not any(self.weights[len(parameters) :]),
            f"{len(self.weights)} weights for the parameters [{', '.join(parameters)}]",
        )
        return Row.of(dict(zip(parameters, self.weights, strict=False)), self.amount)

    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row:
        return row + self._offset(parameters)

    def inverse(self, before: Schedule | None = None) -> Shift:
        return Shift(self.statements, self.dimension, -self.amount, [-w for w in self.weights])

    def describe(self, before: Schedule) -> str:
        return f"shift {self._subject(before)} by {self._offset(before.parameters).text(())}"


@with_arguments
class _TwoRowStep(RowStep):
    other: int

    def _check_arguments(self) -> None:
        super()._check_arguments()
        _check_dimension(self.other)


class Interchange(_TwoRowStep):
    """Two rows trade places.

    for i: for j: A   →   for j: for i: A        Interchange([A], 1, 3)
    """

    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row:
        return _row(statement, self.other)

    def _placed(self, statement: Statement, parameters: Sequence[str]) -> Statement:
        rows, other = list(super()._placed(statement, parameters).alpha), self.other // 2
        rows[other] = statement.alpha[self.level]
        swap = {self.level: other, other: self.level}
        return statement.placed(rows, statement.beta, lambda level: swap.get(level, level))

    def inverse(self, before: Schedule | None = None) -> Interchange:
        return self

    def describe(self, before: Schedule) -> str:
        chosen = select(before, self.statements)
        first, second = (phrases.loop(chosen, d // 2) for d in (self.dimension, self.other))
        if first.startswith("loop") and second.startswith("loop"):
            first, second = first.replace("loop", "loops", 1), second.removeprefix("loop ")
        return f"swap {first} and {second} of {phrases.names(chosen)}"


@with_arguments
class Skew(_TwoRowStep):
    """`factor` times the row at `other` is added to the row at `dimension`.

    for t: for i: A   →   for t: for 2*t+i: A        Skew([A], 3, 1, 2)
    """

    factor: int

    def _check_arguments(self) -> None:
        super()._check_arguments()
        need(self.dimension != self.other, "a loop cannot be skewed by itself")

    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row:
        return row + _row(statement, self.other) * self.factor

    def inverse(self, before: Schedule | None = None) -> Skew:
        return Skew(self.statements, self.dimension, self.other, -self.factor)

    def describe(self, before: Schedule) -> str:
        other = phrases.loop(select(before, self.statements), self.other // 2)
        times = "" if self.factor == 1 else f"{self.factor} times "
        return f"skew {self._subject(before)} by {times}{other}, {self._outcome(before)}"


@with_arguments
class Reshape(RowStep):
    """`factor` times one of the statement's own iterators, counted from 0, is added to a row.

    for i: for 0: A   →   for i: for i: A        Reshape([A], 3, 0, 1)
    """

    iterator: int
    factor: int

    def _changed(self, row: Row, statement: Statement, parameters: Sequence[str]) -> Row:
        need(
            0 <= self.iterator < len(statement.iterators),
            f"{statement.name} has no iterator {self.iterator}",
        )
        return row + Row.atom(self.iterator) * self.factor

    def _placed(self, statement: Statement, parameters: Sequence[str]) -> Statement:
        placed = super()._placed(statement, parameters)
        need(
            is_one_to_one(placed.alpha, len(statement.iterators), statement.instances),
            f"{statement.name} would no longer be one-to-one",
        )
        return placed

    def inverse(self, before: Schedule | None = None) -> Reshape:
        return Reshape(self.statements, self.dimension, self.iterator, -self.factor)

    def describe(self, before: Schedule) -> str:
        term = Row.atom(self.iterator) * self.factor
        terms = dict.fromkeys(term.text(s.iterators) for s in select(before, self.statements))
        return f"add {'|'.join(terms)} to {self._subject(before)}, {self._outcome(before)}"
