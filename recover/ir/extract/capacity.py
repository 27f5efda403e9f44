"""Whether a flat buffer is large enough, where its size or its addresses are products."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import islpy as isl

from recover.ir.extract.algebra import Algebra, Polynomial
from recover.ir.extract.point import Point
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, NOWHERE, Domain
from recover.poly.piecewise import Piecewise, at_least
from recover.poly.row import ZERO, Row
from recover.poly.workspace import domain_of


class Reach(NamedTuple):
    """At a point, `first * stride <= address < end * stride`, and the buffer has this `size`."""

    point: Point
    first: Row
    end: Row
    stride: Row
    size: Piecewise


def sizes_with_room(reaches: Iterable[Reach], anywhere: Point) -> Domain:
    """The parameters at which all addresses are shown to lie within the buffer."""
    with anywhere.sets(EVERYWHERE) as (everything,):
        safe = everything.params()
    for reach in dict.fromkeys(reaches):
        for where, size in piecewise.cases(reach.size):
            if not reach.point.can_meet(where):
                continue
            point = reach.point.within(where)
            bounds = [*_sufficient(reach._replace(point=point), size)]
            natural = at_least(reach.first, ZERO)
            with point.sets(point.known, natural, NOWHERE, *bounds) as (points, above, *below):
                unsure = points
                for each in below:
                    unsure = unsure.subtract(each)
                safe = safe.subtract(unsure.union(points.subtract(above)).params()).coalesce()
    with anywhere.sets():
        return domain_of(isl.Set.from_params(safe))


def _sufficient(reach: Reach, size: Row) -> Iterator[Domain]:
    """Affine conditions, each of which gives `end * stride <= size` if the two are positive.

    For a `size` of at least `a * b`, it is enough that `stride <= a` and `end <= b`.
    """
    point = reach.point
    algebra = Algebra((reach.end, reach.stride, size), point.sizes)
    end, stride, whole = map(algebra.polynomial, (reach.end, reach.stride, size))

    def holds(*gaps: Polynomial) -> Domain:
        if not all(gap.is_linear for gap in gaps):
            return NOWHERE
        return Domain.intersection(*(at_least(algebra.row(gap, point), ZERO) for gap in gaps))

    yield holds(whole - end * stride)
    if stride.is_linear and (most := point.extent(reach.stride)[1]) is not None:
        yield holds(whole - end * most)
    if (most := point.extent(reach.end)[1]) is not None:
        yield holds(whole - stride * most)
    products = algebra.ring({m: w for m, w in whole.terms() if sum(m) > 1})
    for factor in dict.fromkeys([stride, *_factors(whole), *_factors(products)]):
        other = whole.quo(factor)
        yield holds(factor - stride, other - end, whole - factor * other)
        yield holds(other - stride, factor - end, whole - factor * other)


def _factors(polynomial: Polynomial) -> Iterator[Polynomial]:
    if not polynomial.is_linear:
        yield from (sign * factor for factor, _ in polynomial.factor_list()[1] for sign in (1, -1))
