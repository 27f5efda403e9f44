"""Where the histories of two unequal values part, as two formulas short enough to read."""

from collections.abc import Collection
from typing import NamedTuple

from recover.equivalence.evaluation.arithmetic import conversion
from recover.equivalence.evaluation.terms import (
    OTHERWISE,
    THEN,
    Input,
    Result,
    Stored,
    Term,
    are_equal,
)
from recover.poly.scop import c_types
from recover.poly.scop.mismatch import COMPUTED

_WIDTH = 140
_COMMUTATIVE = ("+", "*", "&", "|", "^", "==", "!=")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_BINDING = {sign: k for k, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
_PREFIX = len(_LEVELS) + 1
_Pair = tuple[Term, Term]


class Parting(NamedTuple):
    """For the source and the target. A position is that of the statement that stored the value."""

    formulas: tuple[str, str]
    positions: tuple[int | None, int | None]
    is_rounding: bool = False
    """Whether the final values are no further apart than rounding can account for."""


def parting(source: Term, target: Term, temporaries: Collection[str]) -> Parting:
    """Goes back for as long as both compute alike, and only what they read is unequal."""
    while True:
        source, target = (_past_copies(term, temporaries) for term in (source, target))
        causes = _causes(_formula(source), _formula(target), temporaries)
        if not causes or causes[0] == (source, target):
            break
        source, target = causes[0]
    own, other = (term.position if isinstance(term, Stored) else None for term in (source, target))
    formulas = _assignment(source, _formula(target)), _assignment(target, _formula(source))
    return Parting(formulas, (own, other))


def _formula(term: Term) -> Term:
    return term.formula if isinstance(term, Stored) else term


def _past_copies(term: Term, temporaries: Collection[str]) -> Term:
    """From `C[i] = sum` to the statement that computed `sum`."""
    while isinstance(term, Stored) and _is_held(term.formula, temporaries):
        term = term.formula
    return term


def _is_held(term: Term, temporaries: Collection[str]) -> bool:
    return isinstance(term, Stored) and term.element.array in temporaries


def _causes(one: Term, other: Term, temporaries: Collection[str]) -> list[_Pair] | None:
    """The stored values that make two formulas unequal; None if the formulas themselves differ."""
    if are_equal(one.value, other.value):
        return []
    if isinstance(one, Stored) and isinstance(other, Stored):
        arrays = one.element.array, other.element.array
        is_moved = arrays[0] != arrays[1] and any(name in temporaries for name in arrays)
        return [(one, other)] if one.element == other.element or is_moved else None
    if _is_held(one, temporaries) or _is_held(other, temporaries):
        return [(one, other)]
    pairs = _operand_pairs(one, other)
    found = [_causes(*pair, temporaries) for pair in pairs]
    return None if not pairs or None in found else [pair for own in found for pair in own or ()]


def _operand_pairs(one: Term, other: Term) -> list[_Pair]:
    """Empty unless both apply the same operator."""
    if not (isinstance(one, Result) and isinstance(other, Result)):
        return []
    if (one.operator, len(one.operands)) != (other.operator, len(other.operands)):
        return []
    orders = [other.operands, other.operands[::-1]][: 1 + (one.operator in _COMMUTATIVE)]
    ways = ([*zip(one.operands, order, strict=True)] for order in orders)
    return max(ways, key=lambda pairs: sum(are_equal(a.value, b.value) for a, b in pairs))


def _assignment(term: Term, other: Term) -> str:
    """A long formula is cut down to the part that is not as in the `other`."""
    if not isinstance(term, Stored):
        is_input = isinstance(term, Input)
        return _text(term) + " keeps its first value" * is_input
    part, text = term.formula, _text(term.formula)
    while len(text) > _WIDTH:
        pairs = [(a, b) for a, b in _operand_pairs(part, other) if not are_equal(a.value, b.value)]
        if not pairs:
            text = f"{text[: _WIDTH - 2]} …"
            break
        part, other = pairs[0]
        text = f"… {_text(part)} …"
    return f"{term.element} = {text}"


def _text(term: Term, binding: int = 0) -> str:
    """In brackets, if it binds less tightly than `binding`."""
    match term:
        case Input():
            return str(term.element)
        case Stored():
            is_plain = not isinstance(term.formula, Stored | Result)
            return _text(term.formula, binding) if is_plain else f"{term.element}{COMPUTED}"
        case Result():
            text, own = _operation(term)
            return f"({text})" if own < binding else text
    return _number(term)


def _operation(term: Result) -> tuple[str, int]:
    sign, operands = term.operator, term.operands
    if sign in (THEN, OTHERWISE):
        test, arm = (_text(operand, 1) for operand in operands)
        return f"{test} ? {arm} : …" if sign == THEN else f"{test} ? … : {arm}", 0
    if sign in _BINDING and (operands[1:] or sign != "-"):
        own = _BINDING[sign]
        right = _text(operands[1], own + 1) if operands[1:] else "…"
        return f"{_text(operands[0], own)} {sign} {right}", own
    if sign == term.type:
        return f"({sign}){_text(operands[0], _PREFIX)}", _PREFIX
    if sign.isidentifier():
        return f"{sign}({', '.join(map(_text, operands))})", _PREFIX + 1
    return sign + _text(operands[0], _PREFIX + 1), _PREFIX


def _number(term: Term) -> str:
    if c_types.is_integer(term.type):
        return str(term.value)
    if term.type != "float":
        return repr(term.value).removesuffix(".0")
    spellings = (float(f"{term.value:.{digits}g}") for digits in range(1, 10))
    shortest = next((s for s in spellings if conversion("float")(s) == term.value), term.value)
    return f"{shortest}f"
