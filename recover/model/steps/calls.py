"""From a call in a script's text to steps."""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from recover.model import limits
from recover.model.errors import InputError, StepError
from recover.model.knobs import Knob, Slot
from recover.model.steps import PRIMITIVES, Split, Step
from recover.model.steps.base import need
from recover.model.syntax.scripts import Call, Name

BY_NAME = {primitive.__name__: primitive for primitive in PRIMITIVES}
_TUNABLE_FIELDS = ("sizes", "size", "factor", "amount", "weights")


def steps_of(call: Call, knobs: Mapping[str, Knob], position: int) -> tuple[list[Step], list[Slot]]:
    """One step, unless it is `Split(β, level)`, and the places where it has knobs."""
    primitive, slots = BY_NAME[call.name], []
    names = [field.name for field in fields(primitive)]
    fewest = sum(field.default is MISSING for field in fields(primitive))
    names += ["level"] * (primitive is Split and len(call.arguments) == 2)

    def value(argument: Any, field: str, index: int | None = None) -> Any:
        if isinstance(argument, list):
            return [value(item, field, k) for k, item in enumerate(argument)]
        if not isinstance(argument, Name):
            return argument
        name, span = argument
        if field not in _TUNABLE_FIELDS:
            if name in knobs and field != "statements":
                raise InputError("only a tile size or a coefficient can be a knob", span.locate())
            return name
        if name not in knobs:
            cause = f"{name} is not a knob; declare it first: knob {name} in […]"
            raise InputError(cause, span.locate())
        slots.append(Slot(position, field, index, name))
        return knobs[name].value

    try:
        need(
            fewest <= len(call.arguments) <= len(names),
            f"{call.name} takes ({', '.join(names)}), not {len(call.arguments)} arguments",
        )
        arguments = list(map(value, call.arguments, names))
        return _splits_out_to(*arguments) if "level" in names else [primitive(*arguments)], slots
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
