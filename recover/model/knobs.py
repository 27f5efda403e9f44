"""Scripts in which tile sizes and coefficients are left open."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from recover.model import limits
from recover.model.errors import InputError, LimitError, RecoverError, Span
from recover.model.formula import Formula, is_name, simplified, spell
from recover.model.script import Script
from recover.model.steps import Step

TUNABLE_FIELDS = ("sizes", "size", "factor", "amount", "weights")
"""The arguments that may be knobs: tile sizes and coefficients, not paths or dimensions."""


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

    def __str__(self) -> str:
        return f"require {spell(self.formula)}"


@dataclass(frozen=True, slots=True)
class Slot:
    """Where a knob's value goes: a field of a step, or the entry at `index` of a list."""

    step: int
    field: str
    index: int | None
    knob: str

    def filled(self, argument: Any, value: object) -> Any:
        if self.index is None:
            return value
        return (*argument[: self.index], value, *argument[self.index + 1 :])


@dataclass(frozen=True)
class TunableScript:
    """A script with knobs. `str` gives the text that `knob_syntax.read_tunable` reads.

    In `script`, each knob has its `value`.
    """

    script: Script
    knobs: tuple[Knob, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    slots: tuple[Slot, ...] = ()

    def bind(self, values: Mapping[str, int]) -> Script:
        """The plain script with a value for each knob."""
        steps = list(self.script.steps)
        for slot in self.slots:
            argument = slot.filled(getattr(steps[slot.step], slot.field), values[slot.knob])
            steps[slot.step] = replace(steps[slot.step], **{slot.field: argument})
        return replace(self.script, steps=steps)

    def select(self, values: Mapping[str, int]) -> TunableScript:
        """The same knobs with these options selected."""
        knobs = tuple(replace(knob, selected=values[knob.name]) for knob in self.knobs)
        return replace(self, script=self.bind(values), knobs=knobs)

    @property
    def selection(self) -> dict[str, int] | None:
        """The selected option of each knob, if each has one."""
        values = {knob.name: knob.selected for knob in self.knobs if knob.selected is not None}
        return values if len(values) == len(self.knobs) else None

    def selected(self) -> Script:
        """The plain script at the selected options. Constraints on sizes are left aside."""
        if self.knobs and not self.slots:
            raise self.knobs[0].error("there are knobs here, but no steps that use them")
        for knob in self.knobs:
            if knob.selected is None:
                example = replace(knob, selected=knob.options[len(knob.options) // 2])
                raise knob.error(
                    f"the knob {knob.name} has no value here: select one, as in '{example}',"
                    " or let 'recover tune' choose"
                )
        for constraint in self.constraints:
            if simplified(constraint.formula, self.selection or {}) == 0:
                raise constraint.error("the selected options break this constraint")
        return self.script

    def step_text(self, position: int) -> str:
        """One step, with the names of its knobs in place of their values."""
        step: Step = self.script[position]
        slots = [slot for slot in self.slots if slot.step == position]
        if not slots:
            return str(step)
        arguments = {f.name: getattr(step, f.name) for f in fields(step)}
        for slot in slots:
            arguments[slot.field] = slot.filled(arguments[slot.field], slot.knob)
        shown = [
            f"[{', '.join(map(str, value))}]" if isinstance(value, tuple) else str(value)
            for value in arguments.values()
            if value != ()
        ]
        return f"{step.kind}({', '.join(shown)})"

    def step_lines(self) -> list[str]:
        """The script's text without its knobs and constraints."""
        return [*str(self.script[:0]).splitlines(), *map(self.step_text, range(len(self.script)))]

    def __str__(self) -> str:
        lines = [str(self.script[:0]), *map(str, (*self.knobs, *self.constraints))]
        return "\n".join(filter(None, [*lines, *map(self.step_text, range(len(self.script)))]))
