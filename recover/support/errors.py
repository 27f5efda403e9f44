"""Every error that recover raises, and the places in input text that they point at."""

from dataclasses import dataclass
from typing import NamedTuple

_EXCERPT_WIDTH = 72


@dataclass(frozen=True, slots=True)
class Location:
    """A span within one line of a file. Lines and columns count from 1; line 0 is the file."""

    file: str
    line: int = 0
    column: int = 1
    width: int = 1
    text: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def excerpt(self) -> str:
        """The line, cut to fit a terminal, with carets under the span."""
        start = self.column - 1
        skipped = max(0, min(start - _EXCERPT_WIDTH // 3, len(self.text) - _EXCERPT_WIDTH))
        window = self.text[skipped : skipped + _EXCERPT_WIDTH]
        shown = "".join(letter if letter.isprintable() else " " for letter in window)
        carets = "^" * max(1, min(self.width, len(shown) - (start - skipped)))
        lead = "…" if skipped else ""
        tail = "…" if skipped + _EXCERPT_WIDTH < len(self.text) else ""
        return f"  {lead}{shown}{tail}\n  {' ' * (len(lead) + start - skipped)}{carets}"


class RecoverError(Exception):
    """The base of every error. `cause` says what is wrong and `location` where, if anywhere."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(cause, location)
        self.cause = cause
        self.location = location

    def __str__(self) -> str:
        if self.location is None:
            return self.cause
        message = f"{self.location}: {self.cause}"
        return f"{message}\n{self.location.excerpt()}" if self.location.text else message


class InputError(RecoverError):
    """An input cannot be read, or two inputs do not belong together."""


class StepError(RecoverError):
    """A step has bad arguments, or does not apply to the schedule that it meets."""


class OutgrownError(StepError):
    """A step would take a schedule past one of the stated limits."""


class LimitError(InputError):
    """An input is past one of the stated limits."""


class UndecidedError(RecoverError):
    """isl ran out of its budget, so the question has no answer either way."""


class CheckFailedError(RecoverError):
    """The input is sound but the answer is no: it is illegal, or cannot be expressed."""


class ToolError(RecoverError):
    """A compiler or another outside tool is missing, failed, or ran out of time."""


def need_type(value: object, wanted: type, role: str, hint: str = "") -> None:
    """Refuse an argument of another type at once, before it fails somewhere obscure."""
    if not isinstance(value, wanted):
        cause = f"{role} must be of type {wanted.__name__}, not {type(value).__name__}"
        raise InputError(f"{cause}; {hint}" if hint else cause)


@dataclass(frozen=True, slots=True)
class Text:
    """The contents of one input, under the name that messages give it."""

    name: str
    content: str
    encoding: str = "utf-8"
    """The one in which to write the file back."""

    def locate(self, start: int, end: int | None = None) -> Location:
        """The span between two offsets; without `end`, the rest of the line."""
        line_start = self.content.rfind("\n", 0, start) + 1
        line_end = self.content.find("\n", start)
        if line_end < 0:
            line_end = len(self.content)
        width = min(line_end, line_end if end is None else end) - start
        line = self.content.count("\n", 0, start) + 1
        return Location(
            self.name, line, start - line_start + 1, width, self.content[line_start:line_end]
        )

    def error(self, cause: str, start: int, end: int | None = None) -> InputError:
        return InputError(cause, self.locate(start, end))


class Span(NamedTuple):
    """A place to blame later. It is cheap to make: lines are counted only on an error."""

    text: Text
    start: int
    end: int | None = None

    def locate(self) -> Location:
        return self.text.locate(self.start, self.end)
