"""What all steps share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TypeVar, cast, dataclass_transform

from recover.poly.row import Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.poly.size import TOO_LARGE, within_limits
from recover.support import limits
from recover.support.errors import LimitError, OutgrownError, StepError, need_type
from recover.support.names import bare_or_quoted

_Class = TypeVar("_Class", bound=type)


def _is_integer(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _is_list(value: object, item: Callable[[object], bool]) -> bool:
    return isinstance(value, tuple) and all(map(item, value))


def _need_readable(value: object) -> None:
    """A step's text must read back, so its numbers have the limit of a coefficient."""
    for item in value if isinstance(value, tuple) else (value,):
        if isinstance(item, int) and abs(item) > limits.COEFFICIENT:
            raise OutgrownError(TOO_LARGE)


# What an argument must be, by the type that its field is declared with.
_ARGUMENTS: dict[str, tuple[str, Callable[[object], bool]]] = {
    "int": ("an integer", _is_integer),
    "str": ("text in quotes", lambda v: isinstance(v, str)),
    "Sequence[int]": ("a list of integers", lambda v: _is_list(v, _is_integer)),
    "Sequence[str | int]": (
        "a list of statements",
        lambda v: bool(v) and _is_list(v, lambda s: isinstance(s, str) or _is_integer(s)),
    ),
}


@dataclass_transform(frozen_default=True)
def with_arguments(step: _Class) -> _Class:
    """A frozen dataclass, less the methods that `Step` has: compiling them slows the start."""
    return cast(_Class, dataclass(frozen=True, eq=False, repr=False)(step))


@with_arguments
class Step(ABC):
    """One loop transformation. `str` gives the form that `Script.parse` reads."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, list | range):
                object.__setattr__(self, field.name, value := tuple(value))
            wanted, fits = _ARGUMENTS[str(field.type)]
            need(fits(value), f"the argument '{field.name}' of {self.kind} must be {wanted}")
            _need_readable(value)
        self._check_arguments()

    def _check_arguments(self) -> None:  # noqa: B027  Most steps take any arguments of their types.
        """Refuse arguments that no schedule could accept."""

    @property
    def kind(self) -> str:
        return type(self).__name__

    @abstractmethod
    def apply(self, schedule: Schedule) -> Schedule:
        """The schedule after this step. Raises `StepError` where the step does not apply."""

    @abstractmethod
    def inverse(self, before: Schedule | None = None) -> Step:
        """The step that undoes this one. Fuse, Untile and Collapse need the schedule `before`."""

    @abstractmethod
    def describe(self, before: Schedule) -> str:
        """What the step does to that schedule, in words."""

    def _needing(self, before: Schedule | None) -> Schedule:
        if before is None:
            raise StepError(f"the inverse of {self} depends on the schedule: pass the source")
        self.apply(before)
        return before

    def __str__(self) -> str:
        return spelled(self, {})

    def __repr__(self) -> str:
        return f"{self.kind}({', '.join(f'{k}={value!r}' for k, value in vars(self).items())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


def spelled(step: Step, named: Mapping[str, object]) -> str:
    """The step's text, with the `named` arguments in place of its own."""
    shown = []
    for field in fields(step):
        value = named.get(field.name, getattr(step, field.name))
        if field.name == "array":
            shown.append(bare_or_quoted(str(value)))
        elif not isinstance(value, tuple):
            shown.append(f'"{value}"' if field.type == "str" else str(value))
        elif value != field.default:
            shown.append(f"[{', '.join(map(str, value))}]")
    return f"{step.kind}({', '.join(shown)})"


def need(condition: object, cause: str) -> None:
    if not condition:
        raise StepError(cause)


def bounded(row: Row) -> Row:
    """The row, unless steps have grown it past what could be read back."""
    try:
        return within_limits(row)
    except LimitError as error:
        raise OutgrownError(error.cause) from None


def need_depth(depth: int) -> None:
    if depth > limits.LOOP_DEPTH:
        raise OutgrownError(f"loops would nest deeper than the limit, {limits.LOOP_DEPTH}")


def need_schedule(schedule: object) -> None:
    need_type(schedule, Schedule, "a schedule", "recover.read makes one from a text or a file")


def select(schedule: Schedule, names: Sequence[str | int]) -> list[Statement]:
    """The statements that a step lists."""
    need_schedule(schedule)
    by_name: dict[str | int, Statement] = {s.name: s for s in schedule.statements}
    if any(isinstance(name, int) for name in names):
        by_name.update(enumerate(schedule.statements))
    chosen: dict[str, Statement] = {}
    for name in names:
        need(name in by_name, f"there is no statement {name}")
        need(by_name[name].name not in chosen, f"{by_name[name].name} is listed twice")
        chosen[by_name[name].name] = by_name[name]
    return list(chosen.values())


def loop_members(schedule: Schedule, path: Sequence[int]) -> list[Statement]:
    """The statements of the loop at a path, in textual order."""
    need_schedule(schedule)
    members = schedule.beneath(tuple(path))
    need(path, "[] is the whole program, not a loop")
    need(members, f"there is nothing at {list(path)}")
    need(members[0].depth >= len(path), f"{list(path)} is {members[0].name}, not a loop")
    return members


def moved(schedule: Schedule, parent: Path, move: Callable[[Path], Path]) -> Schedule:
    """The schedule with `move` applied to what follows `parent` in every path through it."""
    length = len(parent)
    return schedule.with_statements(
        s.placed(s.alpha, parent + move(s.beta[length:])) if s.beta[:length] == parent else s
        for s in schedule.statements
    )


def replaced(schedule: Schedule, statements: Sequence[Statement]) -> Schedule:
    """The schedule with these in place of the statements of the same names."""
    by_name = {statement.name: statement for statement in statements}
    return schedule.with_statements(by_name.get(s.name, s) for s in schedule.statements)


def without_loops(s: Statement, level: int, count: int) -> Statement:
    """The statement less `count` perfectly nested loops from `level` inward, and their marks."""
    end = level + count
    return s.placed(
        s.alpha[:level] + s.alpha[end:],
        s.beta[: level + 1] + s.beta[end + 1 :],
        lambda k: k if k < level else k - count if k >= end else None,
    )


def with_agreed_marks(schedule: Schedule) -> Schedule:
    """The schedule in which a loop keeps just the marks that all its statements bring along."""
    agreed = {
        path: marks.intersection(*(s.marks for s in schedule.beneath(path)))
        for path, marks in schedule.marks.items()
    }
    return schedule.with_marks(agreed)
