"""Reading a script that may declare knobs and constraints.

knob ti = 32 in [16, 32, 64]
knob tj in 8..256 step 8
require ti * tj <= 4096
Tile([0], [ti, tj])
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

from recover.model import limits
from recover.model.errors import LimitError, Span, StepError, Text
from recover.model.formula import names_in, read_condition
from recover.model.knobs import TUNABLE_FIELDS, Knob, Requirement, Slot, TunableScript
from recover.model.script import Script
from recover.model.script_syntax import declared_parameters, prepared, read_step
from recover.model.steps import Step
from recover.model.tokens import Token, Tokens


class _Use(int):
    """A knob's value that remembers the knob while the parser of plain steps carries it."""

    token: Token


class _KnobTokens(Tokens):
    """A cursor on which, within a step, a knob's name is a number."""

    def __init__(self, text: Text, start: int) -> None:
        self.knobs: dict[str, Knob] = {}
        self.in_step = False
        self.uses: list[Token] = []
        self._is_past_first_list = False
        super().__init__(text, start)

    def take(self) -> Token:
        token = super().take()
        # Only a step's first list may hold names, those of statements.
        self._is_past_first_list = self.in_step and (self._is_past_first_list or token.text == "]")
        if self.in_step and self.next.text in self.knobs:
            self.next = self.next._replace(kind="number")
        elif self.next.kind == "name" and self._is_past_first_list and token.text != ")":
            cause = (
                f"{self.next.text} is not a knob; declare it first: knob {self.next.text} in […]"
            )
            raise self.text.error(cause, self.next.start, self.next.end)
        return token

    def integer(self) -> int:
        knob = self.knobs.get(self.next.text) if self.in_step else None
        if knob is None:
            return super().integer()
        use = _Use(knob.value)
        use.token = self.take()
        self.uses.append(use.token)
        return use


def read_tunable(text: Text) -> TunableScript:
    """Read a script with or without knobs. A knob is declared before the steps that use it."""
    text, first = prepared(text)
    tokens = _KnobTokens(text, first)
    constraints: list[Requirement] = []
    steps: list[Step] = []
    spans: list[Span] = []
    slots: list[Slot] = []
    while tokens.next.kind != "end":
        start = tokens.next.start
        if tokens.accept(";", "\n"):
            continue
        if tokens.accept("knob"):
            _declare(tokens, start)
        elif tokens.accept("require"):
            constraints.append(_requirement(tokens))
        else:
            found, its_slots = _step(tokens, len(steps))
            steps += found
            slots += its_slots
            spans += [Span(text, start, tokens.last.end)] * len(found)
        if len(steps) + len(constraints) > limits.SCRIPT_STEPS:
            raise LimitError(
                f"more steps than the limit, {limits.SCRIPT_STEPS}", text.locate(start)
            )
        if tokens.next.kind != "end" and not tokens.accept(";", "\n"):
            raise tokens.unexpected("';' or a new line after a step")
    script = Script(steps, declared_parameters(text), _spans=tuple(spans))
    return checked(
        TunableScript(script, tuple(tokens.knobs.values()), tuple(constraints), tuple(slots))
    )


def read_requirement(text: Text) -> Requirement:
    """A text that holds one constraint and no `require`."""
    tokens = Tokens(text)
    requirement = _requirement(tokens)
    if tokens.next.kind != "end":
        raise tokens.unexpected("an operator")
    return requirement


def read_options(text: Text) -> Sequence[int]:
    """A text that holds the options of a knob: `8, 16, 32` or `8..64 step 8`."""
    tokens = Tokens(text)
    options = _options(tokens)
    if tokens.next.kind != "end":
        raise tokens.unexpected("',' or '..'")
    return options


def checked(tunable: TunableScript) -> TunableScript:
    """The script, once it is known that each knob is used and each option fits its steps."""
    used = {slot.knob for slot in tunable.slots}
    used.update(name for c in tunable.constraints for name in names_in(c.formula))
    lowest = {knob.name: knob.options[0] for knob in tunable.knobs}
    values = {knob.name: knob.value for knob in tunable.knobs}
    for knob in tunable.knobs:
        if knob.name not in used:
            raise knob.error(f"no step or constraint uses the knob {knob.name}")
        # Steps bound their sizes and factors from below only.
        own = replace(tunable, slots=tuple(s for s in tunable.slots if s.knob == knob.name))
        try:
            own.bind(lowest)
        except StepError as error:
            raise knob.error(f"{knob.name} cannot be {knob.options[0]}: {error.cause}") from None
    return replace(tunable, script=tunable.bind(values))


def _declare(tokens: _KnobTokens, start: int) -> None:
    name = tokens.name("the knob's name")
    if name in tokens.knobs:
        raise tokens.error(f"the knob {name} is declared twice", start)
    if len(tokens.knobs) >= limits.KNOBS:
        raise LimitError(f"more knobs than the limit, {limits.KNOBS}", tokens.text.locate(start))
    selected = None
    if tokens.accept("=") and tokens.next.text != "[":
        selected = tokens.integer()
    if tokens.last.text == "=" or not tokens.accept("in"):
        raise tokens.unexpected(f"options, as in 'knob {name} = 32 in [16, 32, 64]'")
    options = _options(tokens)
    tokens.knobs[name] = Knob(name, options, selected, Span(tokens.text, start, tokens.last.end))


def _options(tokens: Tokens) -> Sequence[int]:
    bracketed = tokens.accept("[")
    listed = [tokens.integer()]
    options: Sequence[int] = listed
    if tokens.accept(".."):
        last = tokens.integer()
        start, stride = tokens.next.start, tokens.integer() if tokens.accept("step") else 1
        if stride < 1:
            raise tokens.error("the step of a range is at least 1", start)
        options = range(listed[0], last + 1, stride)
    else:
        while tokens.accept(","):
            listed.append(tokens.integer())
    if bracketed:
        tokens.expect("]")
    return options


def _requirement(tokens: Tokens) -> Requirement:
    start, formula = tokens.next.start, read_condition(tokens)
    return Requirement(formula, Span(tokens.text, start, tokens.last.end))


def _step(tokens: _KnobTokens, position: int) -> tuple[list[Step], list[Slot]]:
    tokens.in_step, tokens.uses = True, []
    steps = read_step(tokens)
    tokens.in_step = False
    slots = dict(_slots(steps[0], position)) if tokens.uses else {}
    for token in tokens.uses:
        if token not in slots:
            cause = "only a tile size or a coefficient can be a knob"
            raise tokens.text.error(cause, token.start, token.end)
    return steps, list(slots.values())


def _slots(step: Step, position: int) -> Iterator[tuple[Token, Slot]]:
    for name in (field.name for field in fields(step) if field.name in TUNABLE_FIELDS):
        argument = getattr(step, name)
        entries = list(enumerate(argument)) if isinstance(argument, tuple) else [(None, argument)]
        for index, value in entries:
            if isinstance(value, _Use):
                yield value.token, Slot(position, name, index, value.token.text)
