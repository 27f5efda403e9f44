"""Closed forms in their simplest terms: `(int) (0 + (i - 0) * 2)` is `2 * i`."""

from dataclasses import replace

from recover.ir import build, walk
from recover.ir.extract import polynomials
from recover.ir.extract.counters import reader
from recover.ir.extract.point import Point
from recover.ir.nodes import Cast, ExitValue, Expr, If, Scalar, Select, Stmt
from recover.poly.domain import EVERYWHERE, NOWHERE


def simplified(value: Expr, point: Point) -> Expr:
    """The value with each exit value and exact cast worked out, where it is quasi-affine."""
    if not _has_closed_form(value):
        return value
    new = None
    if isinstance(value, Select) and _has_exit_value(value.test):
        new = _chosen(value, point)
    elif _is_closed_form(value) and not _has_merge(value):
        assert isinstance(value.type, Scalar)
        with point.sizes.attempt():
            found = reader(point, "the index", value).polynomial(value)
            new = polynomials.formula(found, point, value.type)
    if new is None and isinstance(value, ExitValue):
        return value
    if new is None and isinstance(value, Select) and (sides := _sides(value.test, point)):
        then, otherwise = map(simplified, (value.then, value.otherwise), sides)
        return replace(value, test=simplified(value.test, point), then=then, otherwise=otherwise)
    if new is None:
        return walk.with_operands(value, lambda operand: simplified(operand, point))
    return replace(new, span=value.span, alias=value.alias)


def simplified_statement(node: Stmt, point: Point) -> Stmt:
    """For a statement with no loop in it."""
    inner = walk.statements((node,))
    if not any(_has_closed_form(value) for each in inner for value in walk.own_expressions(each)):
        return node
    new = walk.with_expressions(node, lambda value: simplified(value, point))
    within = point.branch() if isinstance(node, If) else point
    return walk.with_bodies(new, lambda body: tuple(simplified_statement(n, within) for n in body))


def _sides(test: Expr, point: Point) -> tuple[Point, Point] | None:
    """Where a test holds and where it fails, if that brings no parameter and no assumption."""
    with point.sizes.on_trial() as before:
        holds = reader(point, "the test", test).condition(test)
        if point.sizes.found == before:
            return point.branch(holds), point.branch(point.opposite(holds))
    return None


def _chosen(value: Select, point: Point) -> Expr | None:
    """What a loop leaves in a variable, or else what that held before, which may be nothing."""
    with point.sizes.attempt():
        holds = reader(point, "the test", value.test).condition(value.test)
        if holds == EVERYWHERE or point.implies(holds):
            return simplified(value.then, point)
        if holds == NOWHERE or not point.can_meet(holds):
            return simplified(value.otherwise, point)
        then = simplified(value.then, point.branch(holds))
        otherwise = simplified(value.otherwise, point.branch(point.opposite(holds)))
        return build.select(polynomials.test(holds, point), then, otherwise)
    return None


@walk.per_node
def _has_merge(value: Expr) -> bool:
    if isinstance(value, Select) and _has_exit_value(value.test):
        return True
    return not isinstance(value, ExitValue) and any(map(_has_merge, walk.operands(value)))


def _is_closed_form(value: Expr) -> bool:
    return isinstance(value, ExitValue) or (isinstance(value, Cast) and value.is_exact)


@walk.per_node
def _has_closed_form(value: Expr) -> bool:
    return _is_closed_form(value) or any(map(_has_closed_form, walk.operands(value)))


@walk.per_node
def _has_exit_value(value: Expr) -> bool:
    return isinstance(value, ExitValue) or any(map(_has_exit_value, walk.operands(value)))
