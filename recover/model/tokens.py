"""The scanner that rows, conditions and scripts share. Its errors point at the span."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recover.model import limits
from recover.model.errors import InputError, LimitError, Text

_TOKEN = re.compile(
    r"""(?:[^\S\n]+|(?:\#|//)[^\n]*)*+
    (?: (?P<number>[0-9]+(?:\.[0-9]+)?)
      | (?P<name>[A-Za-z_][A-Za-z0-9_]*(?:\.[0-9]+)*'*)
      | (?P<string>"[^"\n]*"|'[^'\n]*')
      | (?P<sign><=|>=|==|!=|&&|\|\||->|\.\.|[\s\S])
      | (?P<end>\Z))""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    spaced: bool
    """Whether white space comes before it."""

    def __str__(self) -> str:
        if self.kind == "end" or self.text == "\n":
            return "the end of the line"
        return repr(self.text[:40])


class Tokens:
    """A cursor over part of a text. Within brackets, line breaks are white space."""

    def __init__(self, text: Text, start: int = 0, end: int | None = None) -> None:
        self.text = text
        self._end = len(text.content) if end is None else end
        self._depth = 0
        self._brackets = 0
        self.last = Token("end", "", start, start, False)
        self.next = self._scan(start)

    def _scan(self, offset: int) -> Token:
        at = offset
        while True:
            match = _TOKEN.match(self.text.content, at, self._end)
            assert match and match.lastgroup
            start, at = match.span(match.lastgroup)
            word = match[match.lastgroup]
            if word != "\n" or self._brackets <= 0:
                return Token(match.lastgroup, word, start, at, start > offset)

    def peek(self) -> Token:
        """The token after the next."""
        return self._scan(self.next.end)

    def take(self) -> Token:
        self.last = token = self.next
        if token.kind == "sign":
            self._brackets += (token.text in "([{") - (token.text in ")]}")
        self.next = self._scan(token.end)
        return token

    def accept(self, *words: str) -> bool:
        """Take the next token if it is one of these."""
        found = self.next.text in words
        if found:
            self.take()
        return found

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.unexpected(repr(word))

    def name(self, what: str = "a name") -> str:
        if self.next.kind != "name":
            raise self.unexpected(what)
        return self.take().text

    def identifier(self, what: str = "a name") -> str:
        """A name that C would take too: no piece's `.0`, and no prime."""
        if not self.next.text.isidentifier():
            raise self.unexpected(what)
        return self.name(what)

    def check_width(self, rows: int) -> None:
        """Refuse the vector just read into, once it is past the limit."""
        if rows > limits.FLAT_ROWS:
            cause = f"a schedule has more rows than the limit, {limits.FLAT_ROWS}"
            raise LimitError(cause, self.text.locate(self.last.start, self.last.end))

    def integer(self) -> int:
        sign = -1 if self.accept("-", "+") and self.last.text == "-" else 1
        if not self.next.text.isdecimal() or self.next.kind != "number":
            raise self.unexpected("an integer")
        start, digits = self.next.start, self.take().text
        return sign * self.bounded(int(digits[:100]), start)

    def bounded(self, value: int, start: int) -> int:
        """The value, unless it is past the limit on coefficients."""
        if abs(value) > limits.COEFFICIENT:
            bits = limits.COEFFICIENT.bit_length() - 1
            cause = f"a coefficient is larger than the limit, 2^{bits}"
            raise LimitError(cause, self.text.locate(start, self.last.end))
        return value

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Count one level of recursion, so that deep input is refused and not a stack overflow."""
        self._depth += 1
        if self._depth > limits.NESTING:
            cause = f"brackets nest deeper than the limit, {limits.NESTING}"
            raise LimitError(cause, self.text.locate(self.next.start, self.next.end))
        try:
            yield
        finally:
            self._depth -= 1

    def unexpected(self, wanted: str) -> InputError:
        token = self.next
        # A missing bracket shows at the end of the text, which may be many lines on.
        start, end = (self.last.end,) * 2 if token.kind == "end" else (token.start, token.end)
        return self.text.error(f"expected {wanted}, found {token}", start, end)

    def error(self, cause: str, start: int) -> InputError:
        """An error about what was read from `start` on."""
        return self.text.error(cause, start, self.last.end)
