"""The instances that loop bounds and comparisons of indices leave."""

from collections.abc import Sequence

from recover.poly.workspace import anonymous
from recover.poly import piecewise
from recover.poly.domain import NOWHERE, Constraint, Domain
from recover.poly.row import ZERO, Row
from recover.poly.workspace import Workspace, domain_of


def counted(index: Row, lowers: Sequence[Row], uppers: Sequence[Row], step: int) -> Domain:
    """From the largest lower bound, in steps, to just before the least upper one."""
    start, stop = piecewise.extreme_of(False, lowers), piecewise.extreme_of(True, uppers)
    strides = NOWHERE
    for where, first in piecewise.cases(start if step > 1 else ZERO):
        strides |= where & Domain.of(Constraint((index - first) % step, is_equality=True))
    return piecewise.at_least(index, start) & piecewise.at_least(stop, index, 1) & strides


def signed(sign: str, left: Row, right: Row) -> Domain:
    if sign in ("==", "!="):
        return piecewise.equal(left, right) if sign == "==" else ~piecewise.equal(left, right)
    low, high = (left, right) if sign[0] == "<" else (right, left)
    return piecewise.at_least(high, low, int(sign in ("<", ">")))


def unsigned(
    sign: str, left: Row, right: Row, depth: int, within: Domain, parameters: Sequence[str]
) -> Domain:
    """An `Index` has no sign: one that has gone below 0 is larger than any that has not.

    The result holds `within` a domain of `depth` loops, where no size is negative.
    """
    plain = signed(sign, left, right)
    if sign in ("==", "!="):
        return plain
    workspace = Workspace(parameters)
    within &= Domain.of(*(Constraint(Row.atom(name)) for name in parameters))
    one, other = Domain.of(Constraint(left)), Domain.of(Constraint(right))
    wrapped = one & ~other if sign[0] == "<" else ~one & other
    exact = (plain & ((one & other) | (~one & ~other))) | wrapped
    with workspace.query("whether an index is compared where it is negative"):
        iterators = anonymous(depth)
        reached, holds, usual = (workspace.set("", iterators, d) for d in (within, exact, plain))
        if holds.intersect(reached).is_equal(usual.intersect(reached)):
            return plain
        return domain_of(holds.gist(reached).coalesce())
