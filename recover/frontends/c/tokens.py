"""The tokens of C text that has not been preprocessed."""

import re
from collections.abc import Iterator, Mapping

KEYWORDS = frozenset([
    "auto", "break", "case", "char", "const", "continue", "default", "do", "double", "else", "enum",
    "extern", "float", "for", "goto", "if", "inline", "int", "long", "register", "restrict",
    "return", "short", "signed", "sizeof", "static", "struct", "switch", "typedef", "union",
    "unsigned", "void", "volatile", "while", "_Bool", "_Complex",
])  # fmt: skip
TOKEN = (
    r"""[LuU]?(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    r"|[^\W\d][\w$]*|\.?\d(?:[eEpP][-+]|[\w.])*"
    r"|\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S"
)
_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)|//(?:\\[ \t]*\n|.)*"
_DIRECTIVE = rf"""#(?:{_COMMENT}|\\\n|"(?:\\.|[^"\\\n])*"|.)*"""
_SOURCE = re.compile(rf"(?P<skipped>{_COMMENT}|\\\n)|{_DIRECTIVE}|{TOKEN}")
_LAST_TWO_TERMS = re.compile(r"(?<=[\w)]) ([-+] [1-9][0-9]{0,8}) ?([-+] ?[1-9][0-9]{0,8})(?=\])")


def scan(text: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """Each token, comments aside. A whole directive is one token."""
    found = _SOURCE.finditer(text, start, len(text) if end is None else end)
    return (token for token in found if not token["skipped"])


def comments_in(text: str) -> Iterator[re.Match[str]]:
    """Those at the end of a directive too."""
    for token in _SOURCE.finditer(text):
        if token[0].startswith("#"):
            inner = _SOURCE.finditer(text, token.start() + 1, token.end())
            yield from (part for part in inner if part[0].startswith(("/*", "//")))
        elif token[0].startswith(("/*", "//")):
            yield token


def names_in(text: str) -> set[str]:
    """Every word that is or could be an identifier."""
    return set(re.findall(r"\b[^\W\d]\w*", text))


def one_line(
    text: str, values: Mapping[str, str] | None = None, subscripts: Mapping[str, str] | None = None
) -> str:
    """The text without comments or line breaks, and with `values` in the place of those names.

    A name that is a whole subscript gets its value from `subscripts`, if it has one there.
    """
    tokens = list(scan(text))
    words = ["", *(token[0] for token in tokens), ""]
    line = ""
    for k, token in enumerate(tokens):
        before, word, after = words[k : k + 3]
        if values and word in values and before not in (".", "->"):
            is_whole = (before, after) == ("[", "]")
            word = subscripts.get(word, values[word]) if subscripts and is_whole else values[word]
            stands_alone = before == "[" and after in ("]", "+", "-")
            if not stands_alone and not re.fullmatch(r"\w+", word):
                word = f"({word})"
        line += f" {word}" if k and tokens[k - 1].end() < token.start() else word
    return _LAST_TWO_TERMS.sub(_added_up, line) if values else line


def _added_up(terms: re.Match[str]) -> str:
    """`A[i - 1 + 1]`, which a shifted loop leaves, as `A[i]`."""
    total = sum(int(term.replace(" ", "")) for term in terms.groups())
    return f" {'-' if total < 0 else '+'} {abs(total)}" if total else ""


def with_names_for(text: str, names: Mapping[str, str]) -> str:
    """The text with a name for each of some elements, such as `A[i][j]`, however it is spaced."""
    tokens = list(scan(text))
    words = [token[0] for token in tokens]
    wanted = {tuple(token[0] for token in scan(element)): name for element, name in names.items()}
    lengths = sorted({len(element) for element in wanted}, reverse=True)
    pieces: list[str] = []
    done = 0
    for k, token in enumerate(tokens):
        if token.start() < done or (k and words[k - 1] in (".", "->")):
            continue
        for end in (k + length for length in lengths if k + length <= len(words)):
            goes_on = end < len(words) and words[end] in ("[", ".", "->")
            if (name := wanted.get(tuple(words[k:end]))) and not goes_on:
                pieces += text[done : token.start()], name
                done = tokens[end - 1].end()
                break
    return "".join(pieces) + text[done:]
