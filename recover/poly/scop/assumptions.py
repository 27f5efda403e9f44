"""What a verdict rests on, and what stands in the way of one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from recover.poly.domain import EVERYWHERE, Domain
from recover.support.errors import Location


class Assumption(NamedTuple):
    """Something that must hold for a verdict to be true of the user's file.

    `kind` is `value`, `condition`, `no-wrap`, `no-overlap`, `same-work`, `private`, `pure` or
    `reassociation`. `names` are the macros, sizes, arrays or statements that it is about, and
    `message` completes "assuming that …".
    """

    kind: str
    names: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message


class Doubt(NamedTuple):
    """Something in a file that recover does not follow."""

    cause: str
    location: Location | None = None

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" if self.location else self.cause


NO_OVERFLOW = Assumption("no-wrap", (), "no signed arithmetic on data overflows in the target")

IN_RANGE = Assumption(
    "no-wrap", (), "each signed result, shift and conversion that only the target has is in range"
)


def of_values(values: Iterable[tuple[str, object]]) -> tuple[Assumption, ...]:
    return tuple(Assumption("value", (name,), f"{name} = {value}") for name, value in values)


def of_condition(condition: Domain, reason: str) -> tuple[Assumption, ...]:
    names = tuple(dict.fromkeys(atom for atom in condition.atoms() if isinstance(atom, str)))
    assumption = Assumption("condition", names, f"{condition.text(())}, {reason}")
    return () if condition == EVERYWHERE else (assumption,)


def of_reassociation(arrays: Iterable[str]) -> tuple[Assumption, ...]:
    return tuple(
        Assumption("reassociation", (name,), f"the updates of {name} may be reassociated")
        for name in sorted(set(arrays))
    )
