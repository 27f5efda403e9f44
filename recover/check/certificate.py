"""What a proposer claims of two SCoPs. The checker trusts none of it."""

from collections.abc import Mapping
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


class EqualValues(NamedTuple):
    """For a value of the source and one of the target, the instances at which they are equal."""

    claims: Mapping[tuple[Value, Value], isl.Map]


Certificate = InstanceMap | EqualValues
