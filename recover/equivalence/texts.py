"""Statements that come only as text, as OpenScop's do."""

import re
from collections.abc import Iterable, Iterator, Sequence

from recover.frontends.c.tokens import scan
from recover.poly.flat import FlatStatement
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Computation
from recover.support.phrases import listing

StatementText = tuple[FlatStatement, Computation]
_REAL = r"[0-9]+\.[0-9]*|\.[0-9]+"


def compare_texts(
    pairs: Iterable[tuple[StatementText, StatementText, bool]],
) -> Iterator[Doubt | Assumption]:
    """What stands between statements with equal accesses and their doing the same, if anything.

    Each pair comes with whether the two have the same iterators. Subscripts are left aside, as the
    accesses have them. A macro cannot be expanded here, so where one is on just one side, the
    operators and numbers must agree and the rest is assumed.
    """
    assumed: dict[str, None] = {}
    for own, other, same_iterators in pairs:
        ours, theirs = (_chained([*_words(*side)]) for side in (own, other))
        is_comparable = same_iterators or not any(word.startswith("#") for word in ours + theirs)
        if not ours or not theirs or (is_comparable and ours == theirs):
            continue
        has_macro = any(word.isidentifier() and word.isupper() for word in {*ours} ^ {*theirs})
        if is_comparable and has_macro and _signs(ours) == _signs(theirs):
            assumed[own[0].name] = None
        else:
            cause = f"the target's {own[0].name} is written otherwise, as '{other[1].text}'"
            yield Doubt(" ".join(cause.split()), other[0].location)
    if assumed:
        names = listing(assumed)
        message = f"the macros in {names} make {'them' if len(assumed) > 1 else 'it'} the same"
        yield Assumption("same-work", tuple(assumed), f"{message} on both sides")


def _words(statement: FlatStatement, computation: Computation) -> Iterator[str]:
    """The tokens outside subscripts, with numbers by value and iterators by position."""
    iterators, depth = statement.iterators or (), 0
    if re.fullmatch(r"\w+\([\w, ]*\);", computation.text or ""):
        return  # What recover writes for a statement whose text it lacks.
    for word in (token[0] for token in scan(computation.text or "")):
        depth += word == "["
        if not depth and word != ";":
            number = re.fullmatch(_REAL, word) and str(float(word))
            yield f"#{iterators.index(word)}" if word in iterators else number or word
        depth -= word == "]"


def _chained(words: list[str]) -> list[str]:
    """`b = e, a = e` and `b = e, a = b` as `a = b = e`, which the IR prints in those ways."""
    for k in range(2, len(words) - 3):
        first, (comma, name, sign), value = words[:k], words[k : k + 3], words[k + 3 :]
        if (comma, sign) == (",", "=") and first[1] == "=":
            for same in (first[:1], first[len(first) - first[::-1].index("=") :]):
                rest = value[len(same) :]
                if value[: len(same)] == same and rest[:1] in ([], [","]):
                    return _chained([name, "=", *first, *rest])
    return words


def _signs(words: Sequence[str]) -> list[str]:
    """The operators and numbers. A macro may add a suffix to those."""
    signs = (word for word in words if not word.isidentifier() and word not in "(),")
    reals = ((word, re.fullmatch(rf"({_REAL})[fFlL]", word)) for word in signs)
    return [str(float(real[1])) if real else word for word, real in reals]
