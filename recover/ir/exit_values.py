"""Final value replacement: the exit value of a counted loop as a formula, for code generation."""

from recover.ir import build, walk
from recover.ir.nodes import Cast, ExitValue, Expr, Op, Read, Scalar, Select, Var

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


def closed_form(value: Expr, holding: tuple[Expr, ...] = ()) -> Expr:
    """The value with a formula for each `ExitValue` whose test is linear in its counter.

    It is exact where the loop's arithmetic does not wrap, and the tests in `holding` are true.
    """
    match value:
        case Op(operator="<" | ">", operands=(ExitValue() as end, first)) if first == end.first:
            if (value.operator == ">") == (end.step > 0):  # It asks whether the loop has run.
                return closed_form(_at(end.test, end.counter, first), holding)
        case Select():
            test = closed_form(value.test, holding)
            then = closed_form(value.then, (*holding, test))
            return _chosen(test, then, closed_form(value.otherwise, holding), holding)
    value = walk.with_operands(value, lambda operand: closed_form(operand, holding))
    if isinstance(value, ExitValue):
        found = _first_failure(value.counter, value.first, value.test, value.step, holding)
        return build.cast(found, value.type) if found else value
    return value


def _first_failure(
    counter: Var, first: Expr, test: Expr, step: int, holding: tuple[Expr, ...]
) -> Expr | None:
    here = build.read(counter)
    match test:
        case Op(operator="&&"):
            one, other = (_first_failure(counter, first, t, step, holding) for t in test.operands)
            if one is None or other is None:
                return None
            return _chosen(build.binary(one, "<" if step > 0 else ">", other), one, other, holding)
        case Op(operator="||", operands=(start, rest)) if start == build.binary(here, "==", first):
            return _first_failure(counter, _plus(first, step), rest, step, holding)
        case Op(operator=sign, operands=(left, right)) if sign in _MIRRORED:
            if counter not in walk.variables(left):
                left, sign, right = right, _MIRRORED[sign], left
            if counter not in walk.variables(right) and (slope := _slope(left, counter)):
                end = _crossing(counter, first, step, (left, sign, right), slope * step)
                runs = _at(test, counter, first)
                return end if sign == "!=" or not end else _chosen(runs, end, first, holding)
    return None


def _crossing(
    counter: Var, first: Expr, step: int, test: tuple[Expr, str, Expr], speed: int
) -> Expr | None:
    """Where a test that holds at first fails, if each step adds `speed` to its left side."""
    left, sign, right = test
    if sign != "!=" and ("<" in sign) != (speed > 0):
        return None
    is_inclusive = sign in ("<=", ">=")
    if abs(step) == 1 and left == build.cast(build.read(counter), left.type):
        return _plus(right, step * is_inclusive)
    start, end = (build.cast(side, Scalar.LONG) for side in (_at(left, counter, first), right))
    high, low = (end, start) if speed > 0 else (start, end)
    distance = high if build.number_in(low) == 0 else build.binary(high, "-", low)
    count = _plus(distance, abs(speed) - 1 + is_inclusive)
    if abs(speed) > 1:
        count = build.binary(count, "/", build.number(abs(speed)))
    moved = count if abs(step) == 1 else build.binary(count, "*", build.number(abs(step)))
    if step > 0 and build.number_in(first) == 0:
        return moved
    return build.binary(build.cast(first, Scalar.LONG), "+" if step > 0 else "-", moved)


def _slope(value: Expr, counter: Var) -> int | None:
    """The counter's coefficient, if the value is linear in it."""
    if counter not in walk.variables(value):
        return 0
    match value:
        case Read() if value.place is counter:
            return 1
        case Cast() if build.is_integer(value.type) and value.type != Scalar.BOOL:
            return _slope(value.operand, counter)
        case Op(operator="+" | "-" | "*", operands=(left, right)) if build.is_integer(value.type):
            a, b = _slope(left, counter), _slope(right, counter)
            if a is None or b is None:
                return None
            if value.operator != "*":
                return a + b if value.operator == "+" else a - b
            factor = build.number_in(right if a else left)
            return None if factor is None else factor * (a or b)
    return None


def _at(value: Expr, counter: Var, point: Expr) -> Expr:
    return walk.with_values(value, {counter: build.cast(point, counter.type)})


def _plus(value: Expr, number: int) -> Expr:
    sign = "+" if number > 0 else "-"
    return build.binary(value, sign, build.number(abs(number))) if number else value


def _chosen(test: Expr, then: Expr, otherwise: Expr, holding: tuple[Expr, ...]) -> Expr:
    known = 1 if test in holding else build.constant_value(test, build.number_in)
    if known is None:
        return build.select(test, then, otherwise)
    return then if known else otherwise
