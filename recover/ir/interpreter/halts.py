"""The ways in which a run ends early."""

from enum import Enum, auto
from typing import NamedTuple

from recover.support.errors import Span


class Halt(Exception):
    """`span` is that of the statement which was running."""

    def __init__(self, cause: str, span: Span | None = None) -> None:
        super().__init__(cause)
        self.cause, self.span = cause, span


class CannotRun(Halt):
    """The interpreter does not know what happens next, which says nothing about the program."""


class OutOfSteps(CannotRun):
    """The run is past its limit of steps, or the clock's."""


class Fault(Enum):
    OUTSIDE = auto()
    UNSET = auto()
    FREED = auto()
    NULL = auto()
    DIVISION = auto()
    ASSERTION = auto()
    SHAPES = auto()
    OVERFLOW = auto()
    """Also a shift that is too long, a real that fits no integer, and an empty array of C."""


class Trap(Halt):
    """Undefined behaviour. The cause lacks only its subject, as in "divides by zero"."""

    def __init__(self, fault: Fault, cause: str, element: str = "") -> None:
        super().__init__(cause)
        self.fault, self.element = fault, element


class Party(NamedTuple):
    """One of the two accesses of a race. `strand` names its iteration, or its task."""

    strand: str
    is_write: bool
    span: Span | None

    def __str__(self) -> str:
        line = f" in line {self.span.locate().line}" if self.span else ""
        return f"{self.strand} {'writes' if self.is_write else 'reads'} it{line}"


class Race(Halt):
    """Two conflicting accesses, of which neither happens before the other, under one pragma."""

    def __init__(self, element: str, first: Party, second: Party, pragma: Span | None) -> None:
        super().__init__(f"has a race on {element}: {second} while {first}", second.span)
        self.element, self.first, self.second, self.pragma = element, first, second, pragma
