"""Integer values that are a row in each of several cases, as `min`, `max` and `?:` give."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from recover.model.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.model.row import Row


@dataclass(frozen=True, slots=True)
class Extreme:
    """A minimum or a maximum. Kept apart from `Choice` so that `i < min(a, b)` stays convex."""

    is_min: bool
    left: Value
    right: Value


@dataclass(frozen=True, slots=True)
class Choice:
    condition: Domain
    left: Value
    right: Value


Value = Row | Extreme | Choice


def choice(condition: Domain, left: Value, right: Value) -> Value:
    return left if left == right else Choice(condition, left, right)


def extreme(is_min: bool, left: Value, right: Value) -> Value:
    if isinstance(left, Row) and isinstance(right, Row) and (left - right).is_number:
        return left if ((left - right).constant < 0) == is_min else right
    return Extreme(is_min, left, right)


def mapped(value: Value, change: Callable[[Row], Value], is_rising: bool = True) -> Value:
    """The value after a monotonic change."""
    if isinstance(value, Row):
        return change(value)
    sides = mapped(value.left, change, is_rising), mapped(value.right, change, is_rising)
    if isinstance(value, Choice):
        return choice(value.condition, *sides)
    return extreme(value.is_min == is_rising, *sides)


def scaled(value: Value, factor: int) -> Value:
    return mapped(value, lambda row: row * factor, factor > 0)


def added(left: Value, right: Value) -> Value:
    return mapped(left, lambda first: mapped(right, lambda second: first + second))


def difference(left: Value, right: Value) -> Value:
    return added(left, scaled(right, -1))


def floored(value: Value, divisor: int) -> Value:
    return mapped(value, lambda row: row.floor(divisor))


def ceiled(value: Value, divisor: int) -> Value:
    return mapped(value, lambda row: -(-row).floor(divisor))


def at_least(left: Value, right: Value, margin: int = 0) -> Domain:
    """Where `left >= right + margin`."""
    return _not_negative(added(difference(left, right), Row.number(-margin)))


def equal(left: Value, right: Value) -> Domain:
    zeros = NOWHERE
    for where, row in cases(difference(left, right)):
        zeros |= where & Domain.of(Constraint(row, is_equality=True))
    return zeros


def _not_negative(value: Value) -> Domain:
    if isinstance(value, Row):
        return Domain.of(Constraint(value))
    left, right = _not_negative(value.left), _not_negative(value.right)
    if isinstance(value, Choice):
        return (value.condition & left) | (~value.condition & right)
    return left & right if value.is_min else left | right


def cases(value: Value, where: Domain = EVERYWHERE) -> Iterator[tuple[Domain, Row]]:
    """Disjoint conditions that cover `where`, each with the row that holds there."""
    if isinstance(value, Row):
        yield where, value
        return
    if isinstance(value, Choice):
        takes_left = value.condition
    else:
        low, high = (value.left, value.right) if value.is_min else (value.right, value.left)
        takes_left = at_least(high, low)
    yield from cases(value.left, where & takes_left)
    yield from cases(value.right, where & ~takes_left)


def size(value: Value) -> int:
    """The number of rows."""
    return 1 if isinstance(value, Row) else size(value.left) + size(value.right)
