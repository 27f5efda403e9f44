"""What the user's own text says of a region: its statements, and what replacing it must mind."""

import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile

from recover.codegen.c_tokens import one_line, scan
from recover.formats.c.nest import Placed
from recover.formats.c.preprocessor import ENDSCOP, Macro, Unit, reached_names
from recover.formats.c.regions import Region
from recover.formats.c.syntax import Syntax, spelled
from recover.model.errors import Location

_LOOP_PRAGMA = re.compile(r"#\s*pragma\s+(?:omp|acc)\b.*\b(?:for|simd|loop|taskloop)\b")


def span_of(unit: Unit, region: Region) -> tuple[int, int] | None:
    """The region in the user's text; None if a macro starts or ends it."""
    tokens = unit.tokens
    is_marked = tokens[region.tokens.stop].text == ENDSCOP
    start = tokens[region.tokens.start - 1].offset
    end = tokens[region.tokens.stop - (not is_marked)].offset
    return None if start is None or end is None else (start, end)


def statement_text(syntax: Syntax, placed: Placed, macros: Mapping[str, Macro]) -> str:
    """The statement with its macros, unless they hide its counters or its bounds in the text."""
    written = None if placed.is_initializer else _as_written(syntax, placed)
    if written is None or reached_names(written, macros) & set(placed.scope.iterators):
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


def obstacle(unit: Unit, region: Region, counters: set[str]) -> tuple[str, Location] | None:
    """Why other loops cannot take the region's place without changing the code around it."""
    span = span_of(unit, region)
    if span is None:
        return "a macro holds the start or the end of this region", unit.locate(region.tokens.start)
    for token in scan(unit.text.content, *span):
        if re.match(r"#\s*+(?!pragma\b)", token[0]):
            return "this directive would be lost; move it out", unit.text.locate(token.start())
    above = list(scan(unit.text.content, 0, span[0]))[-2:]
    if marking := next((token for token in above if _LOOP_PRAGMA.match(token[0])), None):
        return "this would apply to another loop; remove it", unit.text.locate(marking.start())
    for stretch in _run_later(unit, region):
        if (at := _first_read(unit, stretch, counters)) is not None:
            name = unit.tokens[at].text
            return f"this reads the value that the old loops leave in {name}", unit.locate(at)
    return None


def _run_later(unit: Unit, region: Region) -> Iterator[range]:
    """The rest of the function, and what comes before the region in a loop around it."""
    yield range(region.tokens.stop, region.function.body.stop if region.function else 0)
    for head in (item.tokens for item in region.visible if item.tokens):
        first, last = unit.tokens[head[0]].text, unit.tokens[head[-1]].text
        if first in ("for", "while", "do") and last != ";":
            yield range(head.start, region.tokens.start)


def _first_read(unit: Unit, stretch: range, names: set[str]) -> int | None:
    """Where one of the names is used before it is assigned or declared anew."""
    unset, being_set = set(names), set[str]()
    for at in stretch:
        word = unit.tokens[at].text
        if word in (";", ","):
            unset -= being_set
        elif word in unset:
            previous = unit.tokens[at - 1].text
            is_declared = previous.isidentifier() and previous not in ("return", "else")
            if unit.tokens[at + 1].text != "=" and not is_declared:
                return at
            being_set.add(word)
    return None
