"""Scripts: steps in order, whose tile sizes and coefficients may be knobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, overload

from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.support.errors import Span, StepError, Text, need_type
from recover.support.notebook import as_text
from recover.transform.steps import Collapse, Step
from recover.transform.steps.base import need_schedule, spelled
from recover.transform.steps.marking import Pack, marking_steps
from recover.transform.syntax import PARAMETERS_LINE

if TYPE_CHECKING:
    from recover.transform.knobs import Knob, Requirement, Slot


@dataclass(frozen=True)
class Script:
    """An immutable list of steps. `str` gives the text that `parse` reads.

    `parameters` names what the weights of a Shift refer to, if the source alone does not.
    In `steps`, a knob has its selected option, or else its lowest.
    """

    steps: Sequence[Step] = ()
    parameters: tuple[str, ...] = ()
    source: Schedule | None = field(default=None, compare=False, repr=False)
    """The schedule that a recovered script starts from, so that `inverse` needs no argument."""
    _spans: tuple[Span, ...] = field(default=(), compare=False, repr=False)
    knobs: tuple[Knob, ...] = field(default=(), repr=False, kw_only=True)
    constraints: tuple[Requirement, ...] = field(default=(), repr=False, kw_only=True)
    slots: tuple[Slot, ...] = field(default=(), repr=False, kw_only=True)

    _repr_pretty_ = as_text

    def __post_init__(self) -> None:
        need_type(self.steps, Iterable, "the steps of a script")
        object.__setattr__(self, "steps", tuple(self.steps))
        for step in self.steps:
            need_type(step, Step, "a step", "Script.parse reads a script's text")
        if isinstance(self.parameters, list):
            object.__setattr__(self, "parameters", tuple(self.parameters))
        need_type(self.parameters, tuple, "the parameters of a script")

    @staticmethod
    def parse(text: str, name: str = "<script>") -> Script:
        """Read steps separated by `;` or line breaks. `name` is for messages."""
        need_type(text, str, "the text of a script")
        return Script.read(Text(name, text))

    @staticmethod
    def read(text: Text) -> Script:
        from recover.transform.steps.calls import read_calls  # A diff reads no script.

        parameters, steps, spans, knobs, slots, constraints = read_calls(text)
        return with_knobs(Script(steps, parameters, _spans=(*spans,)), knobs, slots, constraints)

    def trace(self, schedule: Schedule, kernel: Kernel | None = None) -> Iterator[Schedule]:
        """The schedule before the first step, and after each. Steps must suit the `kernel` too."""
        need_schedule(schedule)
        further = [name for name in self.parameters if name not in schedule.parameters]
        yield (schedule := Schedule((*schedule.parameters, *further), schedule.statements))
        for index, step in enumerate(self.selected().steps):
            try:
                schedule = step.apply(schedule)
                if kernel and isinstance(step, Pack):
                    step.need_used(schedule, kernel)
            except StepError as error:
                location = self._spans[index].locate() if self._spans else None
                cause = f"step {index + 1}, {step}, does not apply: {error.cause}"
                raise type(error)(cause, location) from None
            yield schedule

    def apply(self, schedule: Schedule) -> Schedule:
        """The schedule after all steps. A step that does not apply raises `StepError`."""
        for state in self.trace(schedule):
            schedule = state
        return schedule

    def inverse(self, source: Schedule | None = None) -> Script:
        """The script that leads back.

        Undoing a Fuse, Untile or Collapse depends on what it met. A recovered script knows its
        source; pass `source` for one that was parsed or built.
        """
        source = source or self.source
        if source is None:
            return Script([s.inverse() for s in reversed(self.selected().steps)], self.parameters)
        *befores, end = self.trace(source)
        undoing: list[Step] = []
        for step, before in reversed([*zip(self.steps, befores, strict=True)]):
            own = step.inverses(before) if isinstance(step, Collapse) else [step.inverse(before)]
            undoing += own
            if before.marks:  # A loop that went, or was fused with an unmarked one, lost its marks.
                undoing += marking_steps(Script([step, *own]).apply(before), before)
        return Script(undoing, self.parameters, end)

    def bind(self, values: Mapping[str, int]) -> Script:
        """The plain script with a value for each knob."""
        steps = list(self.steps)
        for slot in self.slots:
            argument = slot.filled(getattr(steps[slot.step], slot.field), values[slot.knob])
            steps[slot.step] = replace(steps[slot.step], **{slot.field: argument})
        return replace(self, steps=steps, knobs=(), constraints=(), slots=())

    @property
    def script(self) -> Script:
        """The steps as they stand, without the knobs."""
        is_plain = not self.knobs and not self.constraints
        return self if is_plain else self.bind({knob.name: knob.value for knob in self.knobs})

    def select(self, values: Mapping[str, int]) -> Script:
        """The same knobs with these options selected."""
        knobs = tuple(replace(knob, selected=values[knob.name]) for knob in self.knobs)
        return replace(self, steps=self.bind(values).steps, knobs=knobs)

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
            if constraint.is_broken_by(self.selection or {}):
                raise constraint.error("the selected options break this constraint")
        return self.script

    def step_text(self, position: int) -> str:
        """One step, with the names of its knobs in place of their values."""
        step, named = self.steps[position], dict[str, object]()
        for slot in (slot for slot in self.slots if slot.step == position):
            argument = named.get(slot.field, getattr(step, slot.field))
            named[slot.field] = slot.filled(argument, slot.knob)
        return spelled(step, named)

    def step_lines(self) -> list[str]:
        """The script's text without its knobs and constraints."""
        header = [f"{PARAMETERS_LINE} {', '.join(self.parameters)}"] if self.parameters else []
        return [*header, *map(self.step_text, range(len(self)))]

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> Script: ...
    def __getitem__(self, index: int | slice) -> Step | Script:
        if not isinstance(index, slice):
            return self.steps[index]
        is_prefix = not index.start and index.step in (None, 1)
        source = self.source if is_prefix else None
        return Script(self.selected().steps[index], self.parameters, source, self._spans[index])

    def __add__(self, other: Script) -> Script:
        need_type(other, Script, "what is added to a script")
        parameters = tuple(dict.fromkeys(self.parameters + other.parameters))
        return Script((*self.selected(), *other.selected()), parameters, self.source)

    def __str__(self) -> str:
        lines, header = self.step_lines(), int(bool(self.parameters))
        lines[header:header] = map(str, (*self.knobs, *self.constraints))
        return "\n".join(lines)


def with_knobs(
    script: Script,
    knobs: Iterable[Knob],
    slots: Iterable[Slot],
    constraints: Iterable[Requirement] = (),
) -> Script:
    """The script with these knobs, once it is known that each is used and fits its steps."""
    whole = replace(script, knobs=(*knobs,), slots=(*slots,), constraints=(*constraints,))
    used = {slot.knob for slot in whole.slots}
    used.update(name for c in whole.constraints for name in c.names)
    values = {knob.name: knob.value for knob in whole.knobs}
    for knob in whole.knobs:
        if knob.name not in used:
            raise knob.error(f"no step or constraint uses the knob {knob.name}")
        try:  # Steps bound their sizes and factors from below only.
            whole.bind(values | {knob.name: knob.options[0]})
        except StepError as error:
            cause = f"{knob.name} cannot be {knob.options[0]}: {error.cause}"
            raise knob.error(cause) from None
    return whole
