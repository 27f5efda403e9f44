"""The lines, matrices and tagged extensions that an OpenScop file is made of."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from recover.poly.size import TOO_LARGE
from recover.support import limits
from recover.support.errors import InputError, LimitError, Span, Text
from recover.support.names import is_variable

_LINE = re.compile(r"(?:\s+|#[^\n]*)*+([^#\n]*)")
_TAG = re.compile(r"<([\w-]+)>")
_NOT_INTEGER = re.compile(r"(?<!\S)(?![-+]?[0-9]+(?!\S))\S+")
ACCESS_KINDS = ("READ", "WRITE", "MAY_WRITE")


class Matrix(NamedTuple):
    """One part of a union. Its columns: 0 or 1, outputs, inputs, locals, parameters, 1."""

    outputs: int
    inputs: int
    locals: int
    rows: tuple[tuple[int, ...], ...]


class Relation(NamedTuple):
    kind: str
    parts: tuple[Matrix, ...]
    span: Span


class Lines:
    """A cursor over the lines of part of a text that are neither blank nor comments."""

    def __init__(self, text: Text, start: int, end: int) -> None:
        self.text = text
        self.start = start
        """Where the line last taken begins."""
        self.at = start
        self._end = end
        self._integers: dict[str, tuple[int, ...]] = {}

    def take(self) -> str:
        """The next line; empty at the end."""
        match = _LINE.match(self.text.content, self.at, self._end)
        assert match
        self.start, self.at = match.span(1)
        return match[1].rstrip()

    def rest(self) -> str:
        """Everything from the next line on, comment signs included."""
        self.take()
        return self.text.content[self.start : self._end].strip()

    def words(self) -> list[str]:
        return [word for line in iter(self.take, "") for word in line.split()]

    def integers(self, what: str) -> tuple[int, ...]:
        line = self.take()
        # Most rows recur many times in a file.
        if (known := self._integers.get(line)) is not None:
            return known
        if not line:
            raise self.unexpected(what)
        try:
            numbers = tuple(map(int, line.split()))
        except ValueError:
            if wrong := _NOT_INTEGER.search(line):
                start, end = (self.start + offset for offset in wrong.span())
                raise self.text.error(
                    f"expected {what}, found {wrong[0][:40]!r}", start, end
                ) from None
            numbers = (limits.COEFFICIENT + 1,)  # Python refuses integers of thousands of digits.
        if max(numbers) > limits.COEFFICIENT or min(numbers) < -limits.COEFFICIENT:
            raise LimitError(TOO_LARGE, self.text.locate(self.start))
        self._integers[line] = numbers
        return numbers

    def count(self, what: str) -> int:
        numbers = self.integers(what)
        if len(numbers) != 1 or numbers[0] < 0:
            raise self.unexpected(what)
        return numbers[0]

    def names(self, names: Sequence[str], size: int, what: str) -> tuple[str, ...]:
        """The names on the line last taken, if they will do for `size` variables."""
        if len(names) != size:
            raise self.error(f"there are {size} {what}, and {len(names)} names for them")
        if len(set(names)) < size or not all(map(is_variable, names)):
            raise self.error(f"the names of the {what} must be distinct identifiers")
        return tuple(names)

    def relation(self, kinds: tuple[str, ...], parameters: int | None) -> tuple[Relation, int]:
        """A union of matrices, and the number of parameters that they have."""
        kind = self.take()
        if kind not in kinds:
            raise self.unexpected(" or ".join(kinds))
        span = Span(self.text, self.start, self.start + len(kind))
        size = self.union_size()
        parts = []
        for _ in range(size):
            if size > 1 and self.peek() == kind:
                self.take()  # The specification lets each part repeat the type.
            matrix, parameters = self.matrix(parameters)
            parts.append(matrix)
        return Relation(kind, tuple(parts), span), parameters or 0

    def union_size(self) -> int:
        """The number of matrices to come, which may be left out if it is 1."""
        before = self.at
        header = self.integers("the size of a matrix")
        size = header[0] if len(header) == 1 else 1
        if not 0 < size <= limits.DOMAIN_PARTS:
            cause = f"a union has between 1 and {limits.DOMAIN_PARTS} parts, which is the limit"
            raise LimitError(cause, self.text.locate(self.start))
        if len(header) > 1:
            self.at = before
        return size

    def matrix(self, expected: int | None) -> tuple[Matrix, int]:
        what = "six sizes: rows, columns, outputs, inputs, local dimensions, parameters"
        header = self.integers(what)
        if len(header) != 6 or min(header) < 0:
            raise self.unexpected(what)
        height, width, outputs, inputs, hidden, parameters = header
        if width != (needed := outputs + inputs + hidden + parameters + 2):
            raise self.error(f"these dimensions take {needed} columns, not {width}")
        if expected not in (None, parameters):
            raise self.error(f"the context has {expected} parameters, and this has {parameters}")
        return Matrix(outputs, inputs, hidden, self.rows(height, width)), parameters

    def rows(self, height: int, width: int) -> tuple[tuple[int, ...], ...]:
        for size, limit, things in (
            (width - 2, limits.VARIABLES, "variables"),
            (height, limits.CONSTRAINTS, "constraints"),
        ):
            if size > limit:
                raise LimitError(
                    f"more {things} than the limit, {limit}", self.text.locate(self.start)
                )
        rows = []
        for _ in range(height):
            rows.append(row := self.integers("a row of integers"))
            if len(row) != width:
                raise self.error(f"the matrix has {width} columns, and this row has {len(row)}")
            if row[0] not in (0, 1):
                raise self.error("a row begins with 0 for an equality or 1 for an inequality")
        return tuple(rows)

    def extension(self) -> tuple[str, "Lines"]:
        """The tag of the next `<tag> … </tag>`, and a cursor over its inside."""
        tag = _TAG.match(self.take())
        if tag is None:
            raise self.unexpected("an extension, such as <body>")
        start = self.start + tag.end()
        end = self.text.content.find(f"</{tag[1]}>", start, self._end)
        if end < 0:
            raise self.error(f"{tag[0]} is never closed by </{tag[1]}>")
        self.at = end + len(tag[0]) + 1
        return tag[1], Lines(self.text, start, end)

    def peek(self) -> str:
        place = self.start, self.at
        line = self.take()
        self.start, self.at = place
        return line

    def error(self, cause: str) -> InputError:
        """An error about the line last taken."""
        line = self.text.content[self.start : self.at].rstrip()
        return self.text.error(cause, self.start, self.start + len(line))

    def unexpected(self, wanted: str) -> InputError:
        if line := self.text.content[self.start : self.at].strip():
            return self.error(f"expected {wanted}, found {line[:40]!r}")
        last = len(self.text.content[: self.start].rstrip())
        return self.text.error(f"expected {wanted}, but the text ends here", last, last)
