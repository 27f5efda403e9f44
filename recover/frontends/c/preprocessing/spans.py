"""Tracing preprocessed tokens back to the user's text."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from recover.frontends.c.preprocessing.preprocessor import ENDSCOP, SCOP, Token, Unit
from recover.frontends.c.tokens import scan
from recover.support.errors import Span, Text

_Offsets = tuple[int, int]


class Spans:
    """A token has its own place, or that of the macro's use, or in a header that of its line."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._offsets: dict[int, _Offsets] = {}
        self._files: dict[str, tuple[Text, list[int]]] = {}

    def of(self, tokens: range) -> Span:
        first, last = self._at(tokens.start), self._at(tokens.stop - 1)
        if first is None:
            return self.of_line(self._unit.tokens[tokens.start])
        return Span(self._unit.text, first[0], max(first[1], last[1] if last else 0))

    def of_line(self, token: Token) -> Span:
        text, starts = self._lines(token)
        start = starts[min(max(token.line, 1), len(starts)) - 1]
        while text.content[start : start + 1] in (" ", "\t"):
            start += 1
        return Span(text, start)

    def _lines(self, token: Token) -> tuple[Text, list[int]]:
        if token.file not in self._files:
            text = self._unit.text
            if (name := self._unit.line_of(token).file) != text.name:
                try:
                    text = Text(name, Path(name).read_text(errors="replace"))
                except OSError:
                    text = Text(name, "\n" * token.line)
            starts = [0, *(found.end() for found in re.finditer("\n", text.content))]
            self._files[token.file] = text, starts
        return self._files[token.file]

    @cached_property
    def _macros(self) -> dict[str, bool]:
        """Whether each takes arguments."""
        defined = {n: m.arguments is not None for _, n, m in self._unit.definitions if m}
        return defined | {"_Pragma": True, "__LINE__": False, "__FILE__": False}

    def _at(self, position: int) -> _Offsets | None:
        if position not in self._offsets and self._unit.is_users(position):
            self._align_around(position)
        return self._offsets.get(position)

    def _align_around(self, position: int) -> None:
        """Match the tokens between two markers with the text between them."""
        tokens, content = self._unit.tokens, self._unit.text.content
        first = last = position
        while first and tokens[first - 1].offset is None:
            first -= 1
        while last < len(tokens) - 1 and tokens[last].offset is None:
            last += 1
        end = tokens[last].offset
        if end is None:
            return
        own = [at for at in range(first, last + 1) if self._unit.is_users(at)]
        start = max(tokens[first - 1].offset or 0 if first else 0, 0)
        line_start = self.of_line(tokens[own[0]]).start
        found = scan(content, start, end)
        written = [word for word in found if word.start() >= line_start and word[0][0] != "#"]
        words = [tokens[at].text for at in own]
        if words == [word[0] for word in written]:
            self._offsets.update(zip(own, (word.span() for word in written), strict=True))
            return
        whole = (written[0].start() if written else line_start), end
        self._offsets.update(dict.fromkeys(own, whole))
        self._offsets.update(zip(own, self._aligned(words, written), strict=False))
        if written and written[-1][0] == words[-1] and words[-1] not in (SCOP, ENDSCOP):
            self._offsets[last] = written[-1].span()

    def _aligned(self, words: list[str], written: Sequence[re.Match[str]]) -> Iterator[_Offsets]:
        """A macro's expansion ends where, outside its brackets, the text after its use follows."""
        texts = [word[0] for word in written]
        at = done = 0
        while at < len(texts) and done < len(words):
            if texts[at] == words[done]:
                yield written[at].span()
                done += 1
            elif texts[at] in self._macros:
                start, at = at, self._last_of_use(texts, at)
                following = []
                for text in texts[at + 1 : at + 4]:
                    if text in self._macros:
                        break
                    following.append(text)
                depth = 0
                while done < len(words) and (
                    depth or words[done : done + len(following)] != following or not following
                ):
                    depth += (words[done] in "([{") - (words[done] in ")]}")
                    yield written[start].start(), written[at].end()
                    done += 1
                    if not following and not depth and at + 1 < len(texts):
                        break
            at += 1

    def _last_of_use(self, texts: list[str], name: int) -> int:
        if not self._macros[texts[name]] or texts[name + 1 : name + 2] != ["("]:
            return name
        depth = 0
        for at in range(name + 1, len(texts)):
            if not (depth := depth + (texts[at] == "(") - (texts[at] == ")")):
                return at
        return len(texts) - 1
