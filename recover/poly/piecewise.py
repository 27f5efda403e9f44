"""Integer values that are a row in each of several cases, as `min`, `max` and `?:` give."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from recover.poly.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.poly.row import Row


class Extreme(NamedTuple):
    """A minimum or a maximum. Kept apart from `Choice` so that `i < min(a, b)` stays convex."""

    is_min: bool
    left: Piecewise
    right: Piecewise


class Choice(NamedTuple):
    condition: Domain
    left: Piecewise
    right: Piecewise


Piecewise = Row | Extreme | Choice


def choice(condition: Domain, left: Piecewise, right: Piecewise) -> Piecewise:
    return left if left == right else Choice(condition, left, right)


def extreme(is_min: bool, left: Piecewise, right: Piecewise) -> Piecewise:
    if isinstance(left, Row) and isinstance(right, Row) and (left - right).is_number:
        return left if ((left - right).constant < 0) == is_min else right
    return Extreme(is_min, left, right)


def extreme_of(is_min: bool, values: Sequence[Piecewise]) -> Piecewise:
    """Of one value or more, in their order."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return extreme(is_min, extreme_of(is_min, values[:half]), extreme_of(is_min, values[half:]))


def operands(value: Piecewise, is_min: bool) -> list[Piecewise]:
    """Those of a minimum, or of a maximum. Anything else is its own only operand."""
    if isinstance(value, Extreme) and value.is_min == is_min:
        return operands(value.left, is_min) + operands(value.right, is_min)
    return [value]


def mapped(
    value: Piecewise, change: Callable[[Row], Piecewise], is_rising: bool = True
) -> Piecewise:
    """The value after a monotonic change."""
    if isinstance(value, Row):
        return change(value)
    sides = mapped(value.left, change, is_rising), mapped(value.right, change, is_rising)
    if isinstance(value, Choice):
        return choice(value.condition, *sides)
    return extreme(value.is_min == is_rising, *sides)


def scaled(value: Piecewise, factor: int) -> Piecewise:
    return mapped(value, lambda row: row * factor, factor > 0)


def added(left: Piecewise, right: Piecewise) -> Piecewise:
    return mapped(left, lambda first: mapped(right, lambda second: first + second))


def difference(left: Piecewise, right: Piecewise) -> Piecewise:
    return added(left, scaled(right, -1))


def floored(value: Piecewise, divisor: int) -> Piecewise:
    return mapped(value, lambda row: row.floor(divisor))


def ceiled(value: Piecewise, divisor: int) -> Piecewise:
    return mapped(value, lambda row: -(-row).floor(divisor))


def remainder(value: Piecewise, divisor: int) -> Piecewise:
    """Never negative."""
    return difference(value, scaled(floored(value, divisor), divisor))


def at_least(left: Piecewise, right: Piecewise, margin: int = 0) -> Domain:
    """Where `left >= right + margin`."""
    return _not_negative(mapped(right, lambda b: mapped(left, lambda a: a - b - margin), False))


def equal(left: Piecewise, right: Piecewise) -> Domain:
    zeros = NOWHERE
    for where, row in cases(difference(left, right)):
        zeros |= where & Domain.of(Constraint(row, is_equality=True))
    return zeros


def _not_negative(value: Piecewise) -> Domain:
    if isinstance(value, Row):
        return Domain.of(Constraint(value))
    left, right = _not_negative(value.left), _not_negative(value.right)
    if isinstance(value, Choice):
        return (value.condition & left) | (~value.condition & right)
    return left & right if value.is_min else left | right


def cases(value: Piecewise, where: Domain = EVERYWHERE) -> Iterator[tuple[Domain, Row]]:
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


def substituted(value: Piecewise, atoms: Mapping[int | str, Row]) -> Piecewise:
    if isinstance(value, Row):
        return value.substitute(atoms)
    left, right = substituted(value.left, atoms), substituted(value.right, atoms)
    if isinstance(value, Choice):
        return Choice(value.condition.substitute(atoms), left, right)
    return Extreme(value.is_min, left, right)


def size(value: Piecewise) -> int:
    """The number of rows."""
    return 1 if isinstance(value, Row) else size(value.left) + size(value.right)
