"""Text as people have it: saved on Windows, captured from a terminal, or pasted from a paper.

Every line keeps its number, and every visible character its column.
"""

import re
import unicodedata

from recover.support.errors import Text

LINE_END = re.compile(r"\r\r\n|\r\n?|\n")
_INVISIBLE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)|[\ufeff\u200b-\u200f\u2060\xad\x1a]")
_PROMPT = re.compile(
    r"""\n(?: (?:\([\w.-]+\)\ )?
              (?: [$❯] | (?<=\A\n)% | >>> | PS\ [^>\n]*+> | [A-Z]:\\[^>\n]*+>
                | \[?[\w.-]++@[\w.-]++[^\n$#%]*+[$#%] ) (?![^ \n])
            | ``` )[^\n]*""",
    re.VERBOSE,
)
_FOREIGN = re.compile(r"[^\x00-\x7f]")
_FOREIGN_IN_CODE = re.compile(r'//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|[^\x00-\x7f]')
_TITLE_OF_CODE = re.compile(r"(\s*+)[A-Z][a-z]++:? [^;{}\n]*+(?<![,(*\\])(?=\n\s*+[^{])")
_LOOKALIKES = {
    **dict.fromkeys("−‐‑‒–—", "-"),
    **dict.fromkeys("×·⋅∙∗", "*"),
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("‘’′", "'"),
    **dict.fromkeys("∕⁄÷", "/"),
}


def cleaned(text: Text) -> Text:
    """The text with plain line ends, and without colour codes, prompts or Markdown's fences."""
    content = text.content
    if "\r" in content:
        content = LINE_END.sub("\n", content)
    if not content.isascii() or "\x1b" in content or "\x1a" in content:
        content = _INVISIBLE.sub("", content)
    return Text(text.name, _PROMPT.sub("\n", f"\n{content}")[1:])


class AsGiven:
    """A cleaned text that, when sliced, gives that stretch as its author saved it."""

    def __init__(self, text: Text, given: Text | None) -> None:
        self._clean, self._given = text.content, (given or text).content
        self._lines = [0, *(found.end() for found in LINE_END.finditer(self._given))]
        self.line_end = found[0] if (found := LINE_END.search(self._given)) else "\n"

    def __getitem__(self, span: slice) -> str:
        start, stop = (self._offset(at) if at else at for at in (span.start, span.stop))
        return self._given[start:stop]

    def _offset(self, at: int) -> int:
        start = self._lines[self._clean.count("\n", 0, at)]
        offset = start + at - (self._clean.rfind("\n", 0, at) + 1)
        for hidden in _INVISIBLE.finditer(self._given, start):
            if hidden.start() > offset:
                break
            offset += len(hidden[0])
        return offset


def retyped(text: Text, is_code: bool = False) -> Text:
    """The text with `−`, `×`, `𝑖` and their like as a keyboard has them.

    In code, comments and strings stay as they are, since the text may be written back.
    """
    if text.content.isascii():
        return text
    pattern = _FOREIGN_IN_CODE if is_code else _FOREIGN
    return Text(text.name, pattern.sub(_on_keyboard, text.content))


def untitled_code(text: Text) -> Text:
    """Code less a first line of prose, which begins with a capital and ends no declaration."""
    title = _TITLE_OF_CODE.match(text.content)
    return Text(text.name, title[1] + text.content[title.end() :]) if title else text


def _on_keyboard(match: re.Match[str]) -> str:
    sign = match[0]
    if len(sign) > 1 or unicodedata.decomposition(sign).startswith("<super>"):
        return sign  # `i²` is not `i2`.
    plain = unicodedata.normalize("NFKC", sign)
    return _LOOKALIKES.get(plain, plain) if len(plain) == 1 else sign


def after_titles(text: Text, content_line: re.Pattern[str]) -> int:
    """Where the first line that looks like content begins; if there is none, the text's start.

    The pattern should take in content with a slip in it too, or that line is lost in silence.
    """
    for line in re.finditer(r"/\*(?s:.*?)(?:\*/|\Z)|[^\n]+", text.content):
        words = re.split(r"#|//|/\*", line[0], maxsplit=1)[0].strip()
        if content_line.search(words):
            return line.start()
    return 0
