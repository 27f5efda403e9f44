"""What a proposer claims of two SCoPs. The checker trusts none of it."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import islpy as isl

from recover.check.formulas import Term
from recover.poly.domain import Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule


class Mapped(NamedTuple):
    """Where `domain` holds, a `target` statement runs this `instance` of a `source` statement.

    With the `followers`, which run right after it, it is one statement such as `a = b = e`.
    """

    target: str
    source: str
    domain: Domain
    instance: tuple[Row, ...]
    followers: tuple[str, ...] = ()


class InstanceMap(NamedTuple):
    """The target runs the source's instances, in the order that the `hint` gives them."""

    parts: tuple[Mapped, ...]
    hint: Schedule


class Value(NamedTuple):
    """A term of the assignment with this number."""

    assignment: int
    term: Term


class Algebra(NamedTuple):
    """An operator that may be regrouped, on one kind of number. With `+` go `-`, `*` and `/`."""

    operator: str
    kind: str


class Factor(NamedTuple):
    """One that `is_open` is a sum that may be replaced by its terms."""

    value: Value
    divides: bool = False
    is_open: bool = False


class PartialSum(NamedTuple):
    """A sum times a coefficient and factors. Its instances join theirs, with the sum's last."""

    value: Value
    coefficient: Fraction = Fraction(1)
    factors: tuple[Factor, ...] = ()


class Expansion(NamedTuple):
    """How a value is written as a sum of products.

    The values of the `opened` assignments are put in the place of their loads. A product is
    multiplied out if it has no more than `most_sums` sums. `reach` has, for each index of
    the claim, the instances of each partial sum that go into the value.
    """

    opened: frozenset[int]
    most_sums: int
    reach: Mapping[PartialSum, isl.Map] = {}


class TermMatch(NamedTuple):
    """Two summands by position, with the target's factor for each of the source's.

    `pairs` is { [index → instance of the source's] → instance of the target's }.
    """

    source: int
    target: int
    order: tuple[int, ...]
    pairs: isl.Map


class Regrouping(NamedTuple):
    """Two values are sums of the same terms."""

    algebra: Algebra
    source: Expansion
    target: Expansion
    matches: tuple[TermMatch, ...]


class EqualValues(NamedTuple):
    """For a value of the source and one of the target, the instances at which they are equal.

    A claim with no regrouping is that their operators and operands are the same.
    """

    claims: Mapping[tuple[Value, Value], isl.Map]
    regroupings: Mapping[tuple[Value, Value], Regrouping] = {}


Certificate = InstanceMap | EqualValues
