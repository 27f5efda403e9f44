"""Knobs: the tile sizes and coefficients that a script leaves open, and constraints on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recover.support import limits
from recover.support.errors import InputError, LimitError, RecoverError, Span
from recover.transform.formula import Formula, is_name, names_in, simplified, spell


def _error(cause: str, span: Span | None, kind: type[RecoverError] = InputError) -> RecoverError:
    return kind(cause, span.locate() if span else None)


@dataclass(frozen=True, slots=True)
class Knob:
    """A named choice among integers. `selected` is the option taken when nothing is tuned."""

    name: str
    options: Sequence[int]
    selected: int | None = None
    span: Span | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not is_name(self.name):
            raise self.error(f"{self.name!r} cannot be the name of a knob")
        if self.options[limits.KNOB_OPTIONS :]:
            cause = f"{self.name} has more options than the limit, {limits.KNOB_OPTIONS}"
            raise _error(cause, self.span, LimitError)
        object.__setattr__(self, "options", tuple(sorted(set(self.options))))
        if not self.options:
            raise self.error(f"{self.name} has no options")
        if self.selected is not None and self.selected not in self.options:
            raise self.error(f"{self.selected} is not among the options of {self.name}")

    @property
    def value(self) -> int:
        """The selected option, or else the lowest."""
        return self.options[0] if self.selected is None else self.selected

    @property
    def stride(self) -> int | None:
        """The gap between options, if there are many and it is always the same."""
        gaps = {b - a for a, b in zip(self.options, self.options[1:], strict=False)}
        return gaps.pop() if len(gaps) == 1 and len(self.options) > 4 else None

    def error(self, cause: str) -> RecoverError:
        return _error(cause, self.span)

    def __str__(self) -> str:
        options = str(list(self.options))
        if self.stride:
            step = f" step {self.stride}" if self.stride > 1 else ""
            options = f"{self.options[0]}..{self.options[-1]}{step}"
        selection = "" if self.selected is None else f" = {self.selected}"
        return f"knob {self.name}{selection} in {options}"


@dataclass(frozen=True, slots=True)
class Requirement:
    """A joint constraint on knobs and on the kernel's parameters."""

    formula: Formula
    span: Span | None = field(default=None, compare=False, repr=False)

    def error(self, cause: str) -> RecoverError:
        return _error(cause, self.span)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(names_in(self.formula)))

    def is_broken_by(self, values: Mapping[str, int]) -> bool:
        return simplified(self.formula, values) == 0

    def __str__(self) -> str:
        return f"require {spell(self.formula)}"


class Slot(NamedTuple):
    """Where a knob's value goes: a field of a step, or an entry of a list there."""

    step: int
    field: str
    entry: int | None
    knob: str

    def filled(self, argument: Any, value: object) -> Any:
        if self.entry is None:
            return value
        return (*argument[: self.entry], value, *argument[self.entry + 1 :])


def declare(knobs: list[Knob], knob: Knob) -> None:
    if any(other.name == knob.name for other in knobs):
        raise knob.error(f"the knob {knob.name} is declared twice")
    if len(knobs) >= limits.KNOBS:
        raise _error(f"more knobs than the limit, {limits.KNOBS}", knob.span, LimitError)
    knobs.append(knob)
