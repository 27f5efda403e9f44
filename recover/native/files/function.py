"""A function as its caller sees it, and which of its variables is which of another's."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from recover.native.files.formula import Formula
from recover.poly.scop import c_types
from recover.support.errors import InputError, Location, Text

RESULT = "the returned value"

Passing = Literal["value", "pointer", "rows", "memref"]


class Record(NamedTuple):
    """A struct that the caller declares, to pass it or its address."""

    name: str
    type: str
    is_pointed_at: bool


@dataclass(frozen=True, slots=True)
class Variable:
    """An argument, a global or the result. `type` is an element's; an unknown extent is None."""

    name: str
    type: str
    passing: Passing = "value"
    extents: tuple[Formula | None, ...] = ()
    home: str = ""
    """The C for where a global or a struct's member lives."""
    is_preset: bool = False
    """Whether the file gives a global its first value, which then stays."""
    value: int | None = None
    """That value, for an integer."""
    record: Record | None = None
    """The argument of which it is a member."""

    @property
    def is_size(self) -> bool:
        """Whether it is an integer that the caller chooses."""
        is_chosen = self.passing == "value" and not self.is_preset and self.name != RESULT
        return is_chosen and not self.extents and c_types.is_integer(self.type)


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    text: Text
    notation: Literal["c", "mlir"]
    arguments: tuple[Variable, ...]
    result: Variable | None = None
    globals: tuple[Variable, ...] = ()
    """Those that it may use and change."""
    constants: tuple[int, ...] = ()
    """Each integer in its code, as often as it stands there."""
    has_threads: bool = False
    unused: frozenset[str] = frozenset()
    """The arguments that its code never mentions."""
    definitions: tuple[tuple[str, str], ...] = ()
    """Each local variable that is given a value just once, with the C for that."""
    preamble: str = ""
    """C that declares what the file uses and leaves undeclared."""

    def extent_of(self, size: Variable) -> tuple[Variable, int] | None:
        """An argument that has just this size for an extent, and the number of that extent."""
        named = Formula.named(size.name)
        return next(
            ((v, v.extents.index(named)) for v in self.arguments if named in v.extents), None
        )

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self.arguments, *self.globals, *filter(None, [self.result]))

    def refusal(self, cause: str) -> InputError:
        return refusal(self.name, cause, Location(self.text.name))


def refusal(function: str, cause: str, location: Location) -> InputError:
    return InputError(f"cannot run {function}: {cause}", location)


def bound(source: Function, target: Function) -> dict[Variable, Variable]:
    """The source's variable for each of the target's arguments, its result, and shared globals."""
    pairs = _arguments_for(source, target)
    theirs = {variable.name: variable for variable in target.globals}
    for own in source.globals:
        if own.name in theirs:
            pairs[theirs[own.name]] = own
        elif not own.is_preset:
            raise target.refusal(f"it lacks the source's global {own.name}")
    if source.result:
        if not target.result:
            raise target.refusal("it returns nothing, and the source returns a value")
        pairs[target.result] = source.result
    for other, own in pairs.items():
        if cause := _misfit(own, other):
            raise target.refusal(cause)
    return pairs


def _arguments_for(source: Function, target: Function) -> dict[Variable, Variable]:
    """By position. Across languages, whose habits differ, equal names count for more.

    A memref carries its extents, so C's arguments for them may have no counterpart.
    """
    ours, theirs = source.arguments, target.arguments
    if source.notation != target.notation:
        if len(ours) > len(theirs):
            ours = tuple(v for v in ours if not source.extent_of(v))
        elif len(ours) < len(theirs):
            theirs = tuple(v for v in theirs if not target.extent_of(v))
        own = {variable.name: variable for variable in ours}
        if sorted(own) == sorted(variable.name for variable in theirs):
            return {variable: own[variable.name] for variable in theirs}
    if len(ours) != len(theirs):
        counts = len(target.arguments), len(source.arguments)
        raise target.refusal("it has {} arguments, and the source has {}".format(*counts))
    return dict(zip(theirs, ours, strict=True))


def _misfit(own: Variable, other: Variable) -> str | None:
    """Why one block of memory cannot serve as both."""
    if bool(own.extents) != bool(other.extents):
        kinds = ("an array", "a scalar") if other.extents else ("a scalar", "an array")
        return f"{other.name} is {kinds[0]}, and the source's {own.name} is {kinds[1]}"
    is_converted = other.passing == "value" and not other.home
    if _layout(own.type, is_converted) != _layout(other.type, is_converted):
        return f"{other.name} holds {other.type}, and the source's {own.name} holds {own.type}"
    has_own_shape = other.passing == "memref" or (bool(other.home) and other.passing == "value")
    if (has_own_shape or other.passing == "rows") and len(own.extents) != len(other.extents):
        return f"{other.name} has another number of subscripts than the source's {own.name}"
    for ours, theirs in zip(own.extents, other.extents, strict=False):
        if has_own_shape and theirs and theirs.constant != (ours and ours.constant):
            return (
                f"{other.name} has an extent of {theirs.constant}, unlike the source's {own.name}"
            )
    return None


def _layout(type_: str, is_converted: bool) -> str | int:
    if not c_types.is_integer(type_):
        return "real" if is_converted else type_
    return "integer" if is_converted else c_types.INTEGER_BITS[type_]
