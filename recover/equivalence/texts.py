"""Statements that come only as text, as OpenScop's do."""

import re
from collections.abc import Iterator, Sequence

from recover.frontends.c.tokens import scan
from recover.poly.flat import FlatStatement
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Computation

Spelled = tuple[FlatStatement, Computation]


def compare_texts(own: Spelled, other: Spelled, same_iterators: bool) -> Doubt | Assumption | None:
    """What stands between two statements with equal accesses and their doing the same, if anything.

    Subscripts are left aside, as the accesses have them. A macro cannot be expanded here, so where
    one is on just one side, the operators and numbers must agree and the rest is assumed.
    """
    (statement, _), (counterpart, _) = own, other
    ours, theirs = ([*_words(*side)] for side in (own, other))
    if not ours or not theirs:
        return None
    if same_iterators or not any(word.startswith("#") for word in ours + theirs):
        if ours == theirs:
            return None
        unshared = {word for word in {*ours} ^ {*theirs} if word.isidentifier()}
        if any(map(str.isupper, unshared)) and _signs(ours) == _signs(theirs):
            message = f"the macros in {statement.name} make it the same on both sides"
            return Assumption("same-work", (statement.name,), message)
    cause = f"the target's {statement.name} is written otherwise, as '{other[1].text}'"
    return Doubt(" ".join(cause.split()), counterpart.location)


def _words(statement: FlatStatement, computation: Computation) -> Iterator[str]:
    """The tokens outside subscripts, with numbers by value and iterators by position."""
    iterators, depth = statement.iterators or (), 0
    if re.fullmatch(r"\w+\([\w, ]*\);", computation.text or ""):
        return  # What recover writes for a statement whose text it lacks.
    for word in (token[0] for token in scan(computation.text or "")):
        depth += word == "["
        if not depth and word != ";":
            number = re.fullmatch(r"([0-9]+\.[0-9]*|\.[0-9]+)", word) and str(float(word))
            yield f"#{iterators.index(word)}" if word in iterators else number or word
        depth -= word == "]"


def _signs(words: Sequence[str]) -> list[str]:
    return [word for word in words if not word.isidentifier() and word not in "(),"]
