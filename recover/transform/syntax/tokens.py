"""The scanner that rows, conditions and scripts share. Its errors point at the span."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recover.poly.size import TOO_LARGE
from recover.support import limits
from recover.support.errors import InputError, LimitError, Text
from recover.support.names import NAME, is_variable

# `//` starts a comment, except in `i//32` and `N // 2`.
_GAP = r"""(?: [^\S\n]+ | \#[^\n]* | /\*(?s:.*?)\*/
            | (?!(?<=[\w)])//[0-9])
              //(?![ \t]*+[0-9]++[ \t]*+(?:[-+*,)\]<>=]|and\b|or\b|(?m:$)))[^\n]*)*+"""
WORDS = rf"""(?: (?P<number>[0-9]+(?:\.[0-9]+)?)
              | (?P<name>{NAME}(?:\.[0-9]+)*+'*)
              | (?P<string>"[^"\n]*"|'[^'\n]*')
              | (?P<sign>\n(?:\s+|\#[^\n]*)*+|<=|>=|==|!=|&&|\|\||->|\.\.|//|/\\|\\/|[\s\S])
              | (?P<end>\Z))"""
_SYNONYMS = {
    **dict.fromkeys("≤⩽", "<="),
    **dict.fromkeys("≥⩾", ">="),
    **dict.fromkeys("→↦", "->"),
    **dict.fromkeys(("∧", "/\\"), "&&"),
    **dict.fromkeys(("∨", "\\/"), "||"),
    "≠": "!=",
    "¬": "!",
}
_BRACKETS = {**dict.fromkeys("([{⌊⌈", 1), **dict.fromkeys(")]}⌋⌉", -1)}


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

    pattern = re.compile(_GAP + WORDS, re.VERBOSE)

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
            match = self.pattern.match(self.text.content, at, self._end)
            assert match and match.lastgroup
            start, at = match.span(match.lastgroup)
            word = match[match.lastgroup]
            if word[:1] != "\n":
                return Token(match.lastgroup, _SYNONYMS.get(word, word), start, at, start > offset)
            if self._brackets <= 0:
                return Token("sign", "\n", start, at, start > offset)

    def peek(self, after: Token | None = None) -> Token:
        """The token after the next, or after a later one."""
        return self._scan((after or self.next).end)

    def take(self) -> Token:
        self.last = token = self.next
        self._brackets += _BRACKETS.get(token.text, 0)
        self.next = self._scan(token.end)
        return token

    def accept_start(self, *letters: str) -> bool:
        """Take just the first letter of the next token, if it is one of these."""
        if found := self.next.text.startswith(letters):
            self.next = self.next._replace(text=self.next.text[0], end=self.next.start + 1)
            self.take()
        return found

    def back_to(self, token: Token) -> None:
        """Read again from an earlier token, within the same brackets."""
        self.next = token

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
        if not is_variable(self.next.text):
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
        return sign * self.bounded(int(digits.lstrip("0")[:100] or "0"), start)

    def bounded(self, value: int, start: int) -> int:
        """The value, unless it is past the limit on coefficients."""
        if abs(value) > limits.COEFFICIENT:
            raise LimitError(TOO_LARGE, self.text.locate(start, self.last.end))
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
