"""The first divergence in the histories of two unequal values, as two short formulas."""

from typing import NamedTuple

from recover.equivalence.witnesses.terms import Input, Result, Stored, Term
from recover.ir import build, walk
from recover.ir.nodes import Cast, Const, Expr, Scalar, Var
from recover.ir.printer import as_c
from recover.poly.scop.mismatch import COMPUTED
from recover.support.errors import Span

_WIDTH = 140
_COMMUTATIVE = ("+", "*", "&", "|", "^", "==", "!=")
_Pair = tuple[Term, Term]


class Divergence(NamedTuple):
    """The source's formula and the target's, and where the target stores its own."""

    formulas: tuple[str, str]
    span: Span | None


def first_divergence(source: Term, target: Term) -> Divergence:
    """Goes back for as long as both compute alike, and only what they read is unequal."""
    while True:
        source, target = _past_copies(source), _past_copies(target)
        causes = _causes(_formula(source), _formula(target))
        if not causes or causes[0] == (source, target):
            break
        source, target = causes[0]
    formulas = _assignment(source, _formula(target)), _assignment(target, _formula(source))
    return Divergence(formulas, target.span if isinstance(target, Stored) else None)


def _are_equal(one: Term, other: Term) -> bool:
    return bool(one.value == other.value or (one.value != one.value and other.value != other.value))


def _name(term: Input | Stored) -> str:
    return term.cell.name if isinstance(term.cell, Var) else term.cell[0].cell_name(term.cell[1])


def _key(term: Stored) -> tuple[str, int] | None:
    """Which cell of the inputs it is in; None for a temporary."""
    if isinstance(term.cell, Var) or not term.cell[0].key:
        return None
    return term.cell[0].key, term.cell[1]


def _formula(term: Term) -> Term:
    return term.formula if isinstance(term, Stored) else term


def _past_copies(term: Term) -> Term:
    """From `C[i] = sum` to the statement that computed `sum`."""
    copied = _formula(term)
    if isinstance(copied, Result) and isinstance(copied.node, Cast):
        copied = copied.operands[0]
    is_copy = copied is not term and _is_held(copied) and _are_equal(copied, term)
    return _past_copies(copied) if is_copy else term


def _is_held(term: Term) -> bool:
    return isinstance(term, Stored) and _key(term) is None


def _causes(one: Term, other: Term) -> list[_Pair] | None:
    """The stored values that make two formulas unequal; None if the formulas themselves differ."""
    if _are_equal(one, other):
        return []
    if isinstance(one, Stored) and isinstance(other, Stored):
        keys = _key(one), _key(other)
        return [(one, other)] if keys[0] == keys[1] or None in keys else None
    if _is_held(one) or _is_held(other):
        return [(one, other)]
    pairs = _operand_pairs(one, other)
    found = [_causes(*pair) for pair in pairs]
    return None if not pairs or None in found else [pair for own in found for pair in own or ()]


def _operand_pairs(one: Term, other: Term) -> list[_Pair]:
    """Empty unless both apply the same operator."""
    if not (isinstance(one, Result) and isinstance(other, Result)) or one.kind != other.kind:
        return []
    orders = [other.operands, other.operands[::-1]][: 1 + (one.kind[0] in _COMMUTATIVE)]
    ways = ([*zip(one.operands, order, strict=True)] for order in orders)
    return max(ways, key=lambda pairs: sum(_are_equal(a, b) for a, b in pairs))


def _assignment(term: Term, other: Term) -> str:
    """A long formula is cut down to the part that is not as in the `other`."""
    if not isinstance(term, Stored):
        is_input = isinstance(term, Input)
        return _text(term) + " keeps its first value" * is_input
    part, text = term.formula, _text(term.formula)
    while len(text) > _WIDTH:
        pairs = [(a, b) for a, b in _operand_pairs(part, other) if not _are_equal(a, b)]
        if not pairs:
            text = f"{text[: _WIDTH - 2]} …"
            break
        part, other = pairs[0]
        text = f"… {_text(part)} …"
    return f"{_name(term)} = {text}"


def _text(term: Term) -> str:
    return as_c(_expression(term))


def _expression(term: Term) -> Expr:
    match term:
        case Stored() if not isinstance(term.formula, Stored | Result):
            return _expression(term.formula)
        case Input() | Stored():
            return build.read(Var(_name(term) + COMPUTED * isinstance(term, Stored), term.type))
        case Result():
            operands = map(_expression, term.operands)
            return walk.with_operands(term.node, lambda _: next(operands))
    if build.is_integer(term.type) or (term.type is Scalar.DOUBLE and term.value in range(1000)):
        return build.number(int(term.value))
    return Const(term.type, term.value)
