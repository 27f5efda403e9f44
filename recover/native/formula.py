"""Integer formulas of the sizes, such as the extent `n * (m + 1)`. They are never compiled."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from recover.analysis.sizes import Sizes
from recover.frontends.c.builder.constants import BINARY, UNARY
from recover.frontends.c.literals import literal
from recover.frontends.c.tokens import KEYWORDS, scan
from recover.ir.c_expressions import PRECEDENCE

_TEXT = re.compile(r"[\w\s()+\-*/%<>=!&|^?:,]{1,400}", re.ASCII)
_LONGEST_SHIFT = 62


def _binary(sign: str, a: int, b: int) -> int:
    """As in C, but what C leaves undefined gives 0, which no extent may be."""
    is_shift = sign in ("<<", ">>")
    is_defined = 0 <= b <= _LONGEST_SHIFT if is_shift else b or sign not in ("/", "%")
    return BINARY[sign](a, b) if is_defined else 0


@cache
def _value_of(name: str) -> Callable[[Sizes], int]:
    """One function a name, so that formulas of just that name are equal."""
    return operator.itemgetter(name)


@dataclass(frozen=True, slots=True)
class Formula:
    names: frozenset[str]
    at: Callable[[Sizes], int]

    @staticmethod
    def number(value: int) -> Formula:
        return Formula(frozenset(), lambda sizes: value)

    @staticmethod
    def named(name: str) -> Formula:
        return Formula(frozenset([name]), _value_of(name))

    @property
    def constant(self) -> int | None:
        return None if self.names else self.at({})

    def within(self, known: Mapping[str, Formula]) -> Formula | None:
        """With the known formulas in the place of its names, if each has one."""
        if not self.names <= known.keys():
            return None
        parts = {name: known[name] for name in self.names}
        names = frozenset(name for part in parts.values() for name in part.names)
        return Formula(names, lambda sizes: self.at({n: p.at(sizes) for n, p in parts.items()}))


def parse(text: str) -> tuple[Formula, ...] | None:
    """The formulas between the commas of some C, if that is all it holds."""
    if _TEXT.fullmatch(text):
        with suppress(ValueError, IndexError, RecursionError):
            return _listed([token[0] for token in scan(text)] + [""], "")
    return None


def _listed(words: list[str], closer: str) -> tuple[Formula, ...]:
    """This and the following take what they parse from the front of the words."""
    first = _expression(words)
    if (word := words.pop(0)) not in (",", closer):
        raise ValueError(word)
    return (first,) if word == closer else (first, *_listed(words, closer))


def _expression(words: list[str], least: int = 0) -> Formula:
    value = _operand(words)
    while PRECEDENCE.get(words[0], -1) >= least:
        if (sign := words.pop(0)) == "?":
            (then,) = _listed(words, ":")
            value = _applied(lambda c, a, b: a if c else b, value, then, _expression(words))
        else:
            value = _applied(
                partial(_binary, sign), value, _expression(words, PRECEDENCE[sign] + 1)
            )
    return value


def _operand(words: list[str]) -> Formula:
    word = words.pop(0)
    if word in UNARY:
        return _applied(UNARY[word], _operand(words))
    if word == "(" and words[0] in KEYWORDS:  # A cast, which changes no size.
        del words[: words.index(")") + 1]
        return _operand(words)
    if word == "(":
        (inner,) = _listed(words, ")")
        return inner
    if word in ("min", "max") and words[0] == "(":
        del words[0]
        left, right = _listed(words, ")")
        return _applied(min if word == "min" else max, left, right)
    if word.isidentifier() and word not in KEYWORDS:
        return Formula.named(word)
    if (found := literal(word)) and isinstance(found.value, int):
        return Formula.number(found.value)
    raise ValueError(word)


def _applied(function: Callable[..., int], *parts: Formula) -> Formula:
    names = frozenset(name for part in parts for name in part.names)
    return Formula(names, lambda sizes: int(function(*(part.at(sizes) for part in parts))))
