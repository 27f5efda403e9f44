"""Other names for the same things: a target's parameters and statements in the source's terms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, permutations

from recover.model.body import substituted
from recover.model.kernel import Array, Computation
from recover.model.row import Row

Values = Mapping[int | str, Row]
_GUESSES = 120


def parameter_renamings(own: Sequence[str], others: Sequence[str]) -> Iterator[dict[str, str]]:
    """Ways to give the target's parameters the source's names, the most likely first.

    The first goes by spelling alone: `_PB_N` is `n`. The rest go by position, then by any order,
    and are right only if the domains bear them out. A name that both sides have is never moved.
    """
    free = [name for name in own if name not in others]
    strange = [name for name in others if name not in own]
    by_stem = {_stem(name): name for name in free}
    yield {name: by_stem.pop(_stem(name)) for name in strange if _stem(name) in by_stem}
    if len(strange) <= len(free):
        guesses = (zip(strange, p, strict=True) for p in permutations(free, len(strange)))
    else:
        guesses = (zip(p, free, strict=True) for p in permutations(strange, len(free)))
    yield from map(dict, islice(guesses, _GUESSES if free and strange else 0))


def _stem(name: str) -> str:
    return name.removeprefix("_PB_").lower()


def as_values(renaming: Mapping[str, str]) -> dict[int | str, Row]:
    return {old: Row.atom(new) for old, new in renaming.items()}


def renamed_array(array: Array, values: Values) -> Array:
    return replace(array, extents=_rows(array.extents, values))


def renamed_computation(
    computation: Computation, statement: str, values: Values, spellings: Mapping[str, str]
) -> Computation:
    """`spellings` has the new names of iterators and parameters, for the statement's text."""
    accesses, body, text = computation.accesses, computation.body, computation.text
    if values and accesses:
        accesses = tuple(
            replace(a, subscripts=_rows(a.subscripts, values), guard=a.guard.substitute(values))
            for a in accesses
        )
    if values and body:
        body = tuple(substituted(expression, values) for expression in body)
    return Computation(statement, accesses, body, text and _respelled(text, spellings))


def _respelled(text: str, spellings: Mapping[str, str]) -> str | None:
    """None if a new name already means something else in the text."""
    word = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
    if (set(word.findall(text)) - spellings.keys()) & set(spellings.values()):
        return None
    return word.sub(lambda name: spellings.get(name[0], name[0]), text)


def _rows(rows: Sequence[Row | None], values: Values) -> tuple[Row | None, ...]:
    return tuple(None if row is None else row.substitute(values) for row in rows)
