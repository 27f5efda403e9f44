"""What one iteration leaves in a variable, put so that a fixed step shows."""

from collections import Counter
from collections.abc import Mapping

from recover.ir import build, walk
from recover.ir.nodes import Cast, Const, Expr, Op, Pointer, Scalar, Select, Var
from recover.poly.scop import c_types

_Sum = dict[Expr | None, int]
"""The weight of each term. None stands for 1."""


def without_bases(value: Expr) -> Expr:
    """With `i < n` for `p + i < p + n`, so that how far a pointer walks does not depend on it."""
    if not any(isinstance(var.type, Pointer) for var in walk.variables(value)):
        return value
    value = walk.with_operands(value, without_bases)
    match value:
        case Op(operands=(left, right)) if value.operator in build.COMPARISONS:
            (base, one), (same, other) = _offset(left), _offset(right)
            if isinstance(base.type, Pointer) and base == same:
                return build.binary(one, value.operator, other)
    return value


def _offset(pointer: Expr) -> tuple[Expr, Expr]:
    match pointer:
        case Op(type=Pointer(), operator="+" | "-", operands=(start, count)):
            base, before = _offset(start)
            return base, build.binary(before, pointer.operator, build.cast(count, Scalar.LONG))
    return pointer, Const(Scalar.LONG, 0)


def with_full_steps(test: Expr, values: Mapping[Var, Expr]) -> dict[Var, Expr]:
    """With `p + 64` for `p + min(64, n - p)`, under the test `p < n`.

    A step is cut short only where the loop then ends, as it would have after a full one.
    """
    if not (isinstance(test, Op) and test.operator in ("<", ">") and _is_exact(test.operands[0])):
        return dict(values)
    sides = [walk.with_values(side, values) for side in test.operands]
    low, high = sides if test.operator == "<" else sides[::-1]
    gap = _difference(high, low)
    for term in filter(None, gap):
        if not (choice := _as_choice(term)):
            continue
        for is_short, short, full in (
            (True, choice.then, choice.otherwise),
            (False, choice.otherwise, choice.then),
        ):
            after_short, after_full = (
                _difference(_replaced(high, term, arm), _replaced(low, term, arm))
                for arm in (short, full)
            )
            if not after_short and _not_positive(choice, is_short) == after_full:
                return {var: _replaced(value, term, full) for var, value in values.items()}
    return dict(values)


def _as_choice(value: Expr) -> Select | None:
    if isinstance(value, Op) and value.operator in ("min", "max"):
        left, right = value.operands
        test = build.binary(left, "<" if value.operator == "min" else ">", right)
        return Select(value.type, test, left, right)
    return value if isinstance(value, Select) else None


def _not_positive(choice: Select, outcome: bool) -> _Sum | None:
    """A sum that is at most 0 wherever the test of a choice has this outcome."""
    test = choice.test
    if not (isinstance(test, Op) and test.operator in ("<", "<=", ">", ">=")):
        return None
    left, right = test.operands
    is_extreme = {left, right} == {choice.then, choice.otherwise}
    if not _is_exact(left) or (Scalar(str(left.type)).is_unsigned and not is_extreme):
        return None
    return _difference(*((left, right) if ("<" in test.operator) == outcome else (right, left)))


def _replaced(value: Expr, old: Expr, new: Expr) -> Expr:
    if value == old:
        return new
    return walk.with_operands(value, lambda operand: _replaced(operand, old, new))


def _is_exact(value: Expr) -> bool:
    """Whether it is an integer that does not wrap around, short of 64 bits."""
    is_int = value.type == Scalar.INT and not (isinstance(value, Op) and value.wraps)
    return is_int or c_types.INTEGER_BITS.get(str(value.type)) == 64


def _difference(left: Expr, right: Expr) -> _Sum:
    total = Counter[Expr | None]()

    def add(value: Expr, weight: int) -> None:
        match value:
            case Const() if (number := build.number_in(value)) is not None:
                total[None] += weight * number
            case Cast() if (
                value.type != Scalar.INT and _is_exact(value) and _is_exact(value.operand)
            ):
                add(value.operand, weight)
            case Op(operator="+" | "-", operands=(one, other)) if _is_exact(value) and _is_exact(
                one
            ):
                add(one, weight)
                add(other, weight if value.operator == "+" else -weight)
            case _:
                total[value] += weight

    add(left, 1)
    add(right, -1)
    return {term: weight for term, weight in total.items() if weight}
