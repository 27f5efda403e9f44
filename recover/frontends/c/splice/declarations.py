"""A region's text for the old loops to stand beside new ones, with declarations moved above."""

from collections.abc import Collection, Iterator
from re import Match

from recover.frontends.c.tokens import scan

_Tokens = list[Match[str]]


def without_declarations(text: str, names: Collection[str]) -> str | None:
    """The text with `s = 0;` for `double s = 0;`, or None if no assignment could do as much."""
    left, pieces, done = set(names), list[str](), 0
    for statement in _parted(_outermost(text), ";}"):
        if not left.intersection(token[0] for token in statement):
            continue
        parts = [*_parted(statement, ",")]
        declarators = [_declarator(part) for part in parts]
        start = statement[0].start()
        first = next((t for t in parts[0] if t[0] == "*" or t is declarators[0]), statement[0])
        specifiers, lines = text[start : first.start()], []
        for part, name in zip(parts, declarators, strict=True):
            words = [token[0] for token in part]
            if not (specifiers and name):
                return None
            if name[0] not in left:
                lines.append(
                    specifiers + text[max(part[0].start(), first.start()) : part[-1].start()]
                )
            elif "=" in words:
                if words[words.index("=") - 1] != name[0] or "{" in words:
                    return None
                lines.append(text[name.start() : part[-1].start()])
            left.discard(name[0])
        pieces += text[done:start], " ".join(f"{line};" for line in lines)
        done = statement[-1].end()
    return None if left else "".join(pieces) + text[done:]


def _outermost(text: str) -> _Tokens:
    """The tokens that no bracket encloses, less directives."""
    found, depth = [], 0
    for token in scan(text):
        depth -= token[0] in ")]}"
        if not depth and not token[0].startswith("#"):
            found.append(token)
        depth += token[0] in "([{"
    return found


def _parted(tokens: _Tokens, ends: str) -> Iterator[_Tokens]:
    """Each part with the sign that ends it."""
    start = 0
    for k, token in enumerate(tokens, 1):
        if token[0] in ends or k == len(tokens):
            yield tokens[start:k]
            start = k


def _declarator(part: _Tokens) -> Match[str] | None:
    """The name before the extents or the initializer."""
    end = next(k for k, token in enumerate(part) if token[0] in "[=" or token is part[-1])
    return part[end - 1] if end and part[end - 1][0].isidentifier() else None
