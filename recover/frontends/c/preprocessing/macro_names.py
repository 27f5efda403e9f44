"""Finding the numbers that came from macros such as `#define N 100`, which may be parameters."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from recover.frontends.c.preprocessing.file_index import FileIndex
from recover.frontends.c.preprocessing.preprocessor import (
    ENDSCOP,
    SCOP,
    Token,
    Unit,
    reached_names,
    tokens_with_names,
)
from recover.frontends.c.tokens import names_in
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError


def name_numbers(index: FileIndex, options: ReadOptions) -> frozenset[str]:
    """Set `Token.macro` in the user's functions, and return the macros for which that failed.

    It compares with a run that keeps the names. Nothing that goes wrong there can change a value.
    """
    unit = index.source.unit
    kept = [piece for piece in _pieces(index) if piece[2]]
    names = frozenset(name for _, _, values in kept for name in values)
    try:
        named = dict(_segments(tokens_with_names(unit, options, kept))) if kept else {}
    except InputError:  # A macro that is pasted to other text has to stay a number.
        return names
    own = (token for at, token in enumerate(unit.tokens) if unit.is_users(at))
    lost: set[str] = set()
    for offset, tokens in _segments(own) if kept else ():
        lost |= _copy_names(named.get(offset, []), tokens, names)
    return frozenset(lost)


def _pieces(index: FileIndex) -> Iterator[tuple[int, int, Mapping[str, int]]]:
    """The text of each function, cut at its regions' ends, with the macros that it uses."""
    source, unit = index.source, index.source.unit
    bodies = (definition.body for definition in index.definitions.values())
    for body in (*bodies, *index.bare_regions):
        if unit.is_users(body.start - 1 if body.start else 0) or body in index.bare_regions:
            cuts = [at for at in body if source.words[at] in (SCOP, ENDSCOP)]
            if body not in index.bare_regions:
                cuts = [body.start - 1, *cuts, body.stop - 1]
            for first, last in pairwise(cuts):
                start, end = unit.tokens[first].offset, unit.tokens[last].offset
                if start is not None and end is not None and start < end:
                    yield start, end, _numeric_macros(unit, first, last, start, end)


def _numeric_macros(unit: Unit, first: int, last: int, start: int, end: int) -> dict[str, int]:
    """Those that a piece uses, and does not itself define."""
    written, macros = unit.text.content[start:end], unit.macros_at(first)
    used = (names_in(written) | reached_names(written, macros)) - {"true", "false"}
    used -= {name for at, name, _ in unit.definitions if first < at <= last}
    numbers = {name: macros[name].number for name in sorted(used & macros.keys())}
    return {name: number for name, number in numbers.items() if number is not None}


def _segments(tokens: Iterable[Token]) -> Iterator[tuple[int, list[Token]]]:
    """The tokens up to each marker."""
    segment: list[Token] = []
    for token in tokens:
        segment.append(token)
        if token.offset is not None:
            yield token.offset, segment
            segment = []


def _copy_names(named: list[Token], tokens: list[Token], names: frozenset[str]) -> frozenset[str]:
    """Returns the names from the point on at which the two runs cannot be aligned."""
    at = 0
    for k, token in enumerate(named):
        words = [each.text for each in tokens[at : at + 3]]
        if words[:1] == [token.text]:
            at += 1
            continue
        is_enclosed = words[::2] == ["(", ")"]
        if token.text not in names or not words or not words[is_enclosed].isdecimal():
            return names.intersection(each.text for each in named[k:])
        tokens[at + is_enclosed].macro = token.text
        at += 3 if is_enclosed else 1
    return frozenset()
