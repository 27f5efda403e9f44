"""The terminal: a full rich console for tables and progress, and a light page for `diff`.

Importing rich's console takes longer than most diffs do. A `Page` needs only rich's styles, and
only if it is in colour.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

STYLES = {
    "title": "bold",
    "step": "cyan",
    "keyword": "magenta",
    "good": "green",
    "bad": "bold red",
    "warning": "yellow",
    "faint": "dim",
}
ASCII_SPELLINGS = {
    "…": "...", "×": "x", "→": "->", "←": "<-", "≤": "<=", "≥": ">=", "−": "-", "–": "-", "—": "-",
    "·": "*", "±": "+-", "µ": "u", "α": "alpha", "β": "beta",
}  # fmt: skip
_NARROW = str.maketrans(dict.fromkeys(ASCII_SPELLINGS, " "))

Line = Sequence[tuple[str, str]]
"""Pieces of text, each with one of `STYLES` or with an empty style."""


def console(stream: TextIO | None = None) -> Console:
    """A console that knows `STYLES` and takes no text for markup, since `[S0]` is no tag."""
    from rich.console import Console
    from rich.theme import Theme

    stream = stream or sys.stdout
    return Console(
        file=stream,
        width=terminal_width(stream),
        theme=Theme(STYLES),
        color_system="standard" if has_colour(stream) else None,
        markup=False,
        highlight=False,
        emoji=False,
    )


def terminal_width(stream: TextIO) -> int:
    """`COLUMNS`, or the stream's own width, so that piped text is the same in any window."""
    try:
        width = int(os.environ.get("COLUMNS") or os.get_terminal_size(stream.fileno()).columns)
    except (OSError, ValueError):
        width = 0
    return max(width, 40) if width > 0 else 80


def has_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR", "0") not in ("", "0"):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def printable(text: str) -> str:
    """The text without control characters, with which a name could command the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cells(text: str) -> int:
    if text.translate(_NARROW).isascii():  # This spares most diffs the import.
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class Page:
    """Styled lines for one stream, wrapped to its width and spelled in its encoding."""

    def __init__(self, stream: TextIO | None = None) -> None:
        """Without a stream the page is plain and 80 columns wide, as for a file."""
        self.width = terminal_width(stream) if stream else 80
        self._in_colour = stream is not None and has_colour(stream)
        is_unicode = stream is None or (stream.encoding or "utf").lower().startswith("utf")
        self._spellings = {} if is_unicode else str.maketrans(ASCII_SPELLINGS)
        self._lines: list[str] = []

    def add(self, *pieces: str | tuple[str, str], indent: int = 0, hang: int = 2) -> None:
        """One paragraph. Its further lines are indented by `hang` more."""
        line = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
        for part in self.wrap(line, self.width - indent, hang):
            self._write([(" " * indent, ""), *part])

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def columns(self, left: Sequence[Line], right: Sequence[Line], start: int) -> None:
        """Two blocks side by side, the second from column `start`."""
        for k in range(max(len(left), len(right))):
            first, second = (block[k] if k < len(block) else () for block in (left, right))
            self._write([*first, (" " * (start - self.measure(first)), ""), *second])

    def measure(self, line: Line) -> int:
        return sum(cells(self._spelled(text)) for text, _ in line)

    def wrap(self, line: Line, width: int, hang: int = 0) -> list[Line]:
        """The line broken at spaces. A word wider than the page stays whole, to be copied."""
        if self.measure(line) <= width:
            return [line]
        lines: list[list[tuple[str, str]]] = [[]]
        room = width
        for word in _words(line):
            size = self.measure(word)
            if lines[-1] and size - word[-1][0].count(" ") > room:
                lines.append([(" " * hang, "")])
                room = width - hang
            lines[-1] += word
            room -= size
        return list(lines)

    def _spelled(self, text: str) -> str:
        return printable(text).translate(self._spellings)

    def _write(self, line: Line) -> None:
        pieces = [(self._spelled(text), style) for text, style in line]
        while pieces and not pieces[-1][0].strip():
            pieces.pop()
        if pieces:
            pieces[-1] = pieces[-1][0].rstrip(), pieces[-1][1]
        self._lines.append("".join(self._painted(*piece) for piece in pieces))

    def _painted(self, text: str, style: str) -> str:
        if not (style and self._in_colour):
            return text
        from rich.style import Style

        return Style.parse(STYLES[style]).render(text)

    def __str__(self) -> str:
        return "\n".join(self._lines).rstrip("\n") + "\n" if self._lines else ""


def _words(line: Line) -> Iterable[list[tuple[str, str]]]:
    """Each word with the spaces after it. A word may span pieces of several styles."""
    word: list[tuple[str, str]] = []
    for text, style in line:
        for part in re.findall(r" *[^ ]+ *| +", text):
            word.append((part, style))
            if part.endswith(" ") and any(piece.strip() for piece, _ in word):
                yield word
                word = []
    if word:
        yield word
