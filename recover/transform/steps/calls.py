"""From the calls in a script's text to steps."""

from dataclasses import MISSING, fields
from typing import Any, NamedTuple

from recover.support import limits
from recover.support.cleaning import cleaned, retyped
from recover.support.errors import InputError, LimitError, Span, StepError, Text
from recover.transform.knobs import Knob, Requirement, Slot, declare
from recover.transform.steps import PRIMITIVES, Split, Step
from recover.transform.steps.base import need
from recover.transform.syntax.scripts import Name, StepCall, declared_parameters, read_entries

_BY_NAME = {primitive.__name__: primitive for primitive in PRIMITIVES}
_TUNABLE_FIELDS = ("sizes", "size", "factor", "amount", "weights")


class ParsedScript(NamedTuple):
    parameters: tuple[str, ...]
    steps: list[Step]
    spans: list[Span]
    knobs: list[Knob]
    slots: list[Slot]
    constraints: list[Requirement]


def read_calls(text: Text) -> ParsedScript:
    """A knob is declared before the steps that use it."""
    text = retyped(cleaned(text))
    found = ParsedScript(declared_parameters(text), [], [], [], [], [])
    for entry in read_entries(text, _BY_NAME):
        if isinstance(entry, Knob):
            declare(found.knobs, entry)
        elif isinstance(entry, Requirement):
            found.constraints.append(entry)
        else:
            steps = _steps_of(entry, found)
            found.steps.extend(steps)
            found.spans.extend([entry.span] * len(steps))
        if len(found.steps) + len(found.constraints) > limits.SCRIPT_STEPS and entry.span:
            cause = f"more steps than the limit, {limits.SCRIPT_STEPS}"
            raise LimitError(cause, entry.span.locate())
    return found


def _steps_of(call: StepCall, found: ParsedScript) -> list[Step]:
    """One step, unless it is `Split(β, level)`. The places of its knobs are noted."""
    primitive, knobs = _BY_NAME[call.name], {knob.name: knob for knob in found.knobs}
    names = [field.name for field in fields(primitive)]
    fewest = sum(field.default is MISSING for field in fields(primitive))
    if primitive is Split and len(call.arguments) == 2:
        names.append("level")

    def value(argument: Any, field: str, index: int | None = None) -> Any:
        if isinstance(argument, list):
            return [value(item, field, k) for k, item in enumerate(argument)]
        if not isinstance(argument, Name):
            return argument
        name, span = argument
        if field not in _TUNABLE_FIELDS:
            if name in knobs and field not in ("statements", "array"):
                raise InputError("only a tile size or a coefficient can be a knob", span.locate())
            return name
        if name not in knobs:
            cause = f"{name} is not a knob; declare it first: knob {name} in […]"
            raise InputError(cause, span.locate())
        found.slots.append(Slot(len(found.steps), field, index, name))
        return knobs[name].value

    try:
        need(
            fewest <= len(call.arguments) <= len(names),
            f"{call.name} takes ({', '.join(names)}), not {len(call.arguments)} arguments",
        )
        arguments = list(map(value, call.arguments, names))
        return _splits_out_to(*arguments) if "level" in names else [primitive(*arguments)]
    except StepError as error:
        raise InputError(error.cause, call.span.locate()) from None


def _splits_out_to(beta: Any, level: Any) -> list[Step]:
    """`Split(β, level)` as single steps, from the innermost loop outward."""
    splits = [Split(beta)]
    need(len(beta) <= limits.LOOP_DEPTH + 1, f"loops nest at most {limits.LOOP_DEPTH} deep")
    need(
        isinstance(level, int) and 0 <= level < len(beta) - 1,
        f"the level of this Split is between 0 and {len(beta) - 2}",
    )
    while len(path := splits[-1].beta) > level + 2:
        splits.append(Split((*path[:-2], path[-2] + 1)))
    return [*splits]
