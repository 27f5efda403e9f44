"""Scripts: steps in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import overload

from recover.model.errors import Span, StepError, Text, need_type
from recover.model.schedule import Schedule
from recover.model.script_syntax import PARAMETERS_LINE, parse_script
from recover.model.steps import Collapse, Step
from recover.model.steps.base import need_schedule
from recover.model.steps.marking import marking_steps


@dataclass(frozen=True)
class Script:
    """An immutable list of steps. `str` gives the text that `parse` reads.

    `parameters` names what the weights of a Shift refer to, if the source alone does not.
    """

    steps: Sequence[Step] = ()
    parameters: tuple[str, ...] = ()
    source: Schedule | None = field(default=None, compare=False, repr=False)
    """The schedule that a recovered script starts from, so that `inverse` needs no argument."""
    _spans: tuple[Span, ...] = field(default=(), compare=False, repr=False)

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
        parameters, steps, spans = parse_script(text)
        return Script(steps, parameters, _spans=spans)

    def trace(self, schedule: Schedule) -> Iterator[Schedule]:
        """The schedule before the first step, and after each."""
        need_schedule(schedule)
        further = [name for name in self.parameters if name not in schedule.parameters]
        yield (schedule := Schedule((*schedule.parameters, *further), schedule.statements))
        for index, step in enumerate(self.steps):
            try:
                schedule = step.apply(schedule)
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
            return Script([step.inverse() for step in reversed(self.steps)], self.parameters)
        *befores, end = self.trace(source)
        undoing: list[Step] = []
        for step, before in reversed([*zip(self.steps, befores, strict=True)]):
            own = step.inverses(before) if isinstance(step, Collapse) else [step.inverse(before)]
            undoing += own
            if before.marks:  # A loop that went, or was fused with an unmarked one, lost its marks.
                undoing += marking_steps(Script([step, *own]).apply(before), before)
        return Script(undoing, self.parameters, end)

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
        return Script(self.steps[index], self.parameters, source, self._spans[index])

    def __add__(self, other: Script) -> Script:
        need_type(other, Script, "what is added to a script")
        parameters = tuple(dict.fromkeys(self.parameters + other.parameters))
        return Script((*self.steps, *other.steps), parameters, self.source)

    def __str__(self) -> str:
        header = [f"{PARAMETERS_LINE} {', '.join(self.parameters)}"] if self.parameters else []
        return "\n".join([*header, *map(str, self.steps)])
