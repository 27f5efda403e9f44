"""What the user's own text says of a region: its statements, and what replacing it must mind."""

import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile, takewhile

from recover.formats.c.nest import Placed
from recover.formats.c.preprocessor import Macro, Unit, reached_names, whole_line
from recover.formats.c.regions import Region
from recover.formats.c.syntax import Syntax, spelled
from recover.formats.c.tokens import names_in, one_line, scan
from recover.model.assumptions import Doubt

_OF_THE_PLACE = {"__LINE__", "__COUNTER__"}
_INTEGER_WORD = re.compile(r"(?:0[xX][0-9a-fA-F]+|[0-9]+)[uUlL]*|[-+*/%()]|<<|>>")
_LOOP_PRAGMA = re.compile(
    r"#\s*pragma\s+(?:(?:omp|acc)\b.*\b(?:for|simd|loop|taskloop)|GCC\s+(?:ivdep|unroll))\b"
)


def span_of(unit: Unit, region: Region) -> tuple[int, int] | None:
    """The region in the user's text; None if a macro starts or ends it."""
    tokens = unit.tokens
    start = tokens[region.tokens.start - 1].offset
    end = tokens[region.tokens.stop - (not region.is_marked)].offset
    return None if start is None or end is None else (start, end)


def statement_text(syntax: Syntax, placed: Placed, macros: Mapping[str, Macro]) -> str:
    """The statement with its macros, unless these could mean something else in other loops."""
    written = None if placed.is_initializer else _as_written(syntax, placed)
    reached = reached_names(written or "", macros)
    used = reached | names_in(written or "")
    pastes = any("#" in macros[name].body for name in used & macros.keys())
    if written is None or pastes or reached & {*placed.scope.iterators} or used & _OF_THE_PLACE:
        return f"{spelled(placed.node)};"
    return one_line(written)


def _as_written(syntax: Syntax, placed: Placed) -> str | None:
    tokens = syntax.unit.tokens
    before = last = syntax.position(placed.node)
    while tokens[last].text != ";":
        last += 1
    while tokens[before].offset is None:
        before -= 1
    start, end = tokens[before].offset, tokens[last].offset
    expansion = {token.text for token in tokens[before + 1 : last]}
    if start is None or end is None or expansion & {";", "{", "}", "for", "if", "else"}:
        return None
    content = syntax.unit.text.content
    words = list(dropwhile(lambda word: word[0].startswith("#"), scan(content, start, end)))
    is_labelled = len(words) > 1 and words[1][0] == ":"
    if not words or is_labelled or any(word[0].startswith("#") for word in words):
        return None
    return content[words[0].start() : end]


def obstacle(unit: Unit, region: Region) -> Doubt | None:
    """Why other loops cannot take the region's place without changing the code around it."""
    span = span_of(unit, region)
    if span is None:
        cause = "a macro holds the start or the end of this region"
        return Doubt(cause, unit.locate(region.tokens.start))
    for token in scan(unit.text.content, *span):
        if re.match(r"#\s*+(?!pragma\b)", token[0]):
            cause = "this directive would be lost; move it out"
            return Doubt(cause, unit.text.locate(token.start()))
    cause = "this would apply to another loop; move it into the region"
    before = reversed([*scan(unit.text.content, 0, span[0])])
    for token in takewhile(lambda token: token[0].startswith("#"), before):
        if _LOOP_PRAGMA.match(token[0]):
            return Doubt(cause, unit.text.locate(token.start()))
    opening = region.tokens.start - 1
    lines = range(unit.tokens[max(opening - 1, 0)].line, unit.tokens[opening].line)
    above = [pragma for at, pragma in unit.pragmas if at == opening]
    for pragma in (*above, *(p for p in unit.hidden_pragmas if p.line in lines)):
        if region.is_marked and _LOOP_PRAGMA.match(f"#pragma {pragma.text}"):  # From a macro.
            return Doubt(cause, whole_line(unit.text, pragma.line))
    return None


def formula_macros(text: str, macros: Mapping[str, Macro]) -> Iterator[tuple[str, str]]:
    """Macros such as `(2 * 8)` or `8u` in bounds, tests and subscripts: their names are lost."""

    def is_formula(name: str) -> bool:
        words = [token[0] for token in scan(macros[name].body)]
        is_known = all(word in macros or _INTEGER_WORD.fullmatch(word) for word in words)
        return macros[name].arguments is None and bool(words) and is_known

    depth, previous, words = 0, "", []
    for word in (token[0] for token in scan(text)):
        is_head = word == "(" and (depth > 0 or previous in ("for", "if") or previous in macros)
        depth += (is_head or word == "[") - (depth > 0 and word in ")]")
        words += [word] * (depth > 0 or (word in macros and macros[word].arguments is not None))
        previous = word
    for name in sorted(({*words} | reached_names(" ".join(words), macros)) & macros.keys()):
        parts = {name, *reached_names(name, macros)}
        if macros[name].number is None and parts <= macros.keys() and all(map(is_formula, parts)):
            yield name, macros[name].body
