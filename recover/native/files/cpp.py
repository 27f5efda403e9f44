"""A C++ file as the C reader can take it, so that a function with C's types can be called.

The compiler gets the file as it is. Here, whatever only C++ has is blanked, and every offset stays.
"""

import re
from collections.abc import Callable, Sequence

from recover.frontends.c.tokens import comments_in
from recover.support.errors import Text

_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C")
_ANGLES = r"<(?:[^<>;{}]|<(?:[^<>;{}]|<[^<>;{}]*>)*>)*>"
_WRAPPER = re.compile(r'\bextern\s*"C"\s*\{|\bnamespace\b[\s\w:]*\{')
_C_HEADERS = "assert|float|limits|math|stddef|stdint|stdio|stdlib|string"
_REWRITES: list[tuple[str, Callable[[re.Match[str]], str]]] = [
    (rf"#\s*include\s*<c({_C_HEADERS})>", lambda found: f"#include<{found[1]}.h>"),
    (r"#\s*include\s*<[\w/]+>", lambda _: ""),
    (rf'\bextern\s*"C"|\btemplate\s*{_ANGLES}|\busing\b[^;]*;|\bnoexcept\b', lambda _: ""),
    (r"\b(?:static|const|reinterpret)_cast\s*<([^<>]*)>", lambda found: f"({found[1]})"),
    (r"(?:(?:\b\w+)?::)+(\w*)", lambda found: found[1]),
    (r"\bconstexpr\b", lambda _: "const"),
    (r"\bnullptr\b", lambda _: "0"),
    (r"\bclass\b", lambda _: "union"),
]
_IMPLIED = ("-include", "stdbool.h", "-include", "stddef.h", "-include", "stdint.h")
"""For the types that C++ has without a header, or gets through one of its own."""


def is_cpp(text: Text) -> bool:
    return text.name.endswith(_SUFFIXES)


def reading_flags(flags: Sequence[str]) -> tuple[str, ...]:
    return (*(flag for flag in flags if not flag.startswith("-std=")), *_IMPLIED)


def as_c(text: Text) -> tuple[Text, list[tuple[str, range]]]:
    """With the name of each namespace, and the offsets that it spans."""
    content = text.content
    for comment in [*comments_in(content)]:
        content = _replaced(content, comment.span(), "")
    namespaces = []
    while found := _WRAPPER.search(content):
        depth, end = 0, len(content)
        for brace in re.compile("[{}]").finditer(content, found.start()):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                end = brace.start()
                break
        if name := re.match(r"namespace\s+([\w:]+)", found[0]):
            namespaces.append((name[1], range(found.start(), end)))
        content = _replaced(_replaced(content, (end, end + 1), ""), found.span(), "")
    for pattern, new in _REWRITES:
        for found in [*re.finditer(pattern, content)]:
            content = _replaced(content, found.span(), new(found))
    return Text(text.name, content), namespaces


def _replaced(content: str, span: tuple[int, int], new: str) -> str:
    blank = re.sub(r"[^\n]", " ", content[span[0] : span[1]])
    return content[: span[0]] + new + blank[len(new) :] + content[span[1] :]
