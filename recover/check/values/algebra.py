"""The operators whose operands may be regrouped, and the operands that a term gives them."""

import math
from fractions import Fraction

from recover.check.certificate import Algebra
from recover.check.formulas import Term, constant, number_of
from recover.poly.scop.c_types import FLOATING

_SUFFIXES = dict(zip(("f", "", "l"), FLOATING, strict=True))
_FUSED = {f"fma{suffix}": kind for suffix, kind in _SUFFIXES.items()}
_ABSOLUTE = {f"fabs{suffix}": kind for suffix, kind in _SUFFIXES.items()}
_EXTREMES = {
    f"f{name}{suffix}": Algebra(name, kind)
    for name in ("min", "max")
    for suffix, kind in _SUFFIXES.items()
}
_NEUTRAL = {"|": 0, "^": 0, "&": -1, "*": 1, "min": math.inf, "max": -math.inf}


def algebras_of(term: Term) -> list[Algebra]:
    """Those in which it is an operation."""
    match term.operator:
        case "+" | "-":
            return [Algebra("+", term.detail)]
        case "*":
            return [Algebra("+", term.detail), Algebra("*", term.detail)]
        case "/" if term.detail in FLOATING:
            return [Algebra("+", term.detail)]
        case "&" | "|" | "^":
            return [Algebra(term.operator, term.detail)]
        case "call" if term.detail in _FUSED:
            return [Algebra("+", _FUSED[term.detail])]
        case "call" if term.detail in _EXTREMES:
            return [_EXTREMES[term.detail]]
        case "call" if term.detail in _ABSOLUTE:  # |x| is max(x, -x).
            return [Algebra("max", _ABSOLUTE[term.detail])]
        case "?:" if term.condition is None:
            test, *arms = term.operands
            if test.operator in ("<", "<=") and {*arms} == {*test.operands}:
                return [Algebra("min" if arms[0] == test.operands[0] else "max", test.detail)]
            if test.operator in ("<", "<=") and _is_absolute(test, *arms):
                return [Algebra("max", test.detail)]
            if update := _conditional_update(term):
                return [Algebra("+", update.detail)]
    return []


def _is_absolute(test: Term, then: Term, otherwise: Term) -> bool:
    """`0 < x ? x : -x`, or `x < 0 ? -x : x`."""
    if (kind := test.detail) not in FLOATING:
        return False
    zero = constant(kind, 0)
    ways = ((zero, then), then, otherwise), ((otherwise, zero), otherwise, then)
    return any(test.operands == own and minus == _negated(x, kind) for own, x, minus in ways)


def _negated(term: Term, kind: str) -> Term:
    return Term("-", kind, (term,))


def is_real(algebra: Algebra) -> bool:
    return algebra.kind in FLOATING


def is_idempotent(algebra: Algebra) -> bool:
    """Whether an operand may as well occur twice."""
    return algebra.operator in ("min", "max", "&", "|")


def is_product(algebra: Algebra, term: Term) -> bool:
    """Whether it is one within a sum."""
    return algebra.operator == "+" and term.operator in ("*", "/") and algebra in algebras_of(term)


def is_sum(algebra: Algebra, term: Term) -> bool:
    """In any algebra, a sum is what its own operator gives."""
    return algebra in algebras_of(term) and not is_product(algebra, term)


def summands(algebra: Algebra, term: Term) -> list[tuple[int, Term]]:
    """Terms that are no sums, each with how often it counts."""
    if not is_sum(algebra, term):
        return [(1, term)]
    operands, signs = term.operands, [1] * len(term.operands)
    if term.operator == "-":
        signs[-1] = -1
    elif term.detail in _ABSOLUTE:
        operands, signs = (operands[0], _negated(operands[0], algebra.kind)), [1, 1]
    elif algebra.operator != "+":
        operands = operands[-2:]
    elif term.operator == "call":
        operands = (Term("*", algebra.kind, operands[:2]), operands[2])
    elif update := _conditional_update(term):
        return summands(algebra, update)
    found = [
        (sign * count, part)
        for sign, operand in zip(signs, operands, strict=False)
        for count, part in summands(algebra, operand)
    ]
    if algebra.operator != "+":
        return found
    return [
        (sum(count for count, other in found if other == part), part)
        for part in dict.fromkeys(part for _, part in found)
    ]


def _conditional_update(term: Term) -> Term | None:
    """`c ? x + e : x` is `x + (c ? e : 0)`."""
    if term.operator != "?:":
        return None
    test, *arms = term.operands
    for k, (new, old) in enumerate((arms, arms[::-1])):
        if new.operator in ("+", "-") and new.operands[1:]:
            orders = (order for order in new.operand_orders() if order[0] == old)
            for _, change in orders:
                choices = (change, constant(new.detail, 0))[:: -1 if k else 1]
                return new._replace(operands=(old, Term("?:", "", (test, *choices))))
    return None


def coefficient_of(algebra: Algebra, term: Term) -> Fraction | None:
    """What a constant multiplies a summand by. Outside sums, the neutral element alone has 0."""
    value = number_of(term, algebra.kind.removesuffix(" unsigned"))
    if algebra.operator != "+":
        return Fraction(0) if value == _NEUTRAL[algebra.operator] else None
    return Fraction(value) if value is not None and math.isfinite(value) else None


def are_equal(algebra: Algebra, one: Fraction, other: Fraction) -> bool:
    """Or whether one is the constant that the other is rounded to, as 0.2 is for 1 / 5."""
    kind = algebra.kind
    if one == other or kind not in ("float", "double") or not 2**-100 < abs(one * other) < 2**100:
        return one == other
    return any(
        number_of(constant(kind, float(a)), kind) == b for a, b in ((one, other), (other, one))
    )
