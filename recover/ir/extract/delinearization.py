"""Delinearization: `a[(c * h + y) * w + x]` is `a[c][y][x]`, if x stays in its row.

A subscript is a polynomial. Dividing it by the length of a row leaves the last subscript, and the
quotient is divided again until it is affine. isl then has to show `0 <= remainder < length`.
"""

from collections.abc import Hashable, Iterator, Sequence, Set
from enum import IntEnum
from functools import reduce
from itertools import combinations, product
from math import gcd
from typing import NamedTuple

import islpy as isl

from recover.ir import walk
from recover.ir.extract import polynomials
from recover.ir.extract.algebra import Algebra, Polynomial
from recover.ir.extract.counters import reader
from recover.ir.extract.panels import Panel
from recover.ir.extract.point import Point
from recover.ir.extract.touches import Touch
from recover.ir.nodes import Const, Read, Var
from recover.ir.refusals import refusal
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.piecewise import at_least, equal
from recover.poly.row import Row, atom_order, atom_varies
from recover.poly.workspace import domain_of, extent

_MOST_ALTERNATIVES = 12
"""Nobody could use a longer assumption, and each further use would take longer to check."""

Cases = list[tuple[Domain, tuple[Row, ...]]]


class Layout(NamedTuple):
    """`extents` are those after the first. `offsets` were taken from each level's subscripts.

    Where the sizes meet `condition`, the `subscripts` of each use name the same element as it does.
    """

    extents: tuple[Row | None, ...]
    offsets: tuple[Row, ...]
    subscripts: dict[Hashable, Cases]
    condition: Domain
    strides: tuple[Row, ...] = ()
    """Those of its subscripts, if it must be assumed that they keep the elements apart."""
    panels: tuple[Panel, ...] = ()
    """Those of all uses, if its subscripts are the start of a panel and an offset."""
    panel_stride: Row | None = None
    """Theirs, unless it may change."""


class _Overflow(IntEnum):
    """What may be done for a remainder that is not known to stay in its row."""

    NONE = 0
    ASSUME = 1
    CARRY = 2
    """It may run on into the next row, or back into the one before."""


class _Part(NamedTuple):
    """Some instances of a use, with the subscripts that are done and what is left to divide."""

    use: Touch
    where: Domain
    left: Polynomial
    done: tuple[Row, ...] = ()


def layout_of(uses: Sequence[Touch], point: Point, may_overflow: bool = True) -> Layout | None:
    """The rows that all uses keep to, assuming as little as can be; None if there are none.

    The `point` has what is known of the sizes.
    """
    known, point = point.domain, Point(point.sizes)
    definitions, rows = _definitions(point), [use.row for use in uses]
    facts = Domain.intersection(known, *(equal(Row.atom(n), r) for n, r in definitions.items()))
    choices = ({}, definitions)[: 1 + bool(definitions)]
    algebras = [Algebra(rows, point.sizes, own) for own in choices]
    for overflow, algebra in product(_Overflow if may_overflow else [_Overflow.NONE], algebras):
        parts = [_Part(use, EVERYWHERE, algebra.polynomial(use.row)) for use in uses]
        start = Layout((), (), {}, EVERYWHERE)
        if layout := _Division(algebra, point, facts, overflow).finished(parts, start):
            return layout
    return None


def strided_layout(uses: Sequence[Touch], point: Point, free: Set[str]) -> Layout | None:
    """`a[i * s + j * t]` as `a[i][j]`, if the strides are sizes that could be anything.

    Whatever is added to those products is a last subscript.
    They are among the `free` sizes, so there are values that keep all elements apart.
    """
    sizes = point.sizes
    products = (polynomials.factors_of(a, sizes) for use in uses for a, _ in use.row.terms)
    varying = (own for own in products if own[1:] and any(map(atom_varies, own)))
    factors = {factor for own in varying for factor in own if not atom_varies(factor)}
    strides = tuple(map(Row.atom, sorted(factors, key=atom_order)))
    if len(factors) < 2 or not factors <= free:
        return None
    for pair in combinations(strides, 2):
        if all(use.point.implies(equal(*pair)) for use in uses):
            return None
    algebra, subscripts = Algebra((use.row for use in uses), sizes), dict[Hashable, Cases]()
    for use in uses:
        left, parts = algebra.polynomial(use.row), []
        for stride in strides:
            quotient, left = left.div(algebra.polynomial(stride))
            parts.append(quotient)
        if not all(map(algebra.is_affine, (*parts, left))):
            return None
        rows = tuple(algebra.row(part, use.point) for part in (*parts, left))
        atoms = (atom for row in rows for atom in row.atoms())
        if any(factors.intersection(polynomials.factors_of(atom, sizes)) for atom in atoms):
            return None
        subscripts[use.key] = [(EVERYWHERE, rows)]
    if any(rows[-1] for [(_, rows)] in subscripts.values()):
        strides += (Row.number(1),)
    subscripts = {key: [(at, rows[: len(strides)])] for key, [(at, rows)] in subscripts.items()}
    return Layout((None,) * len(strides[1:]), (), subscripts, EVERYWHERE, strides)


def _definitions(point: Point) -> dict[str, Row]:
    """Such as `width = w - 2`, for the parameters that are set just so before the region."""
    sizes, found = point.sizes, {}
    waiting = [*sizes.parameters]
    for name in waiting:
        own = sizes.parameters[name]
        is_variable = isinstance(own, Read) and isinstance(own.place, Var)
        value = sizes.definitions.get(walk.variables(own)[0]) if is_variable else None
        # A macro may have another value when the file is compiled.
        if not value or any(isinstance(n, Const) and n.name for n in walk.subexpressions(value)):
            continue
        with sizes.attempt():
            assumed = sizes.assumed
            row = reader(point, "the size", value).value(value)
            if not isinstance(row, Row) or sizes.assumed != assumed:
                raise refusal("it has cases")
            found[name] = row
            waiting += (other for other in sizes.parameters if other not in waiting)
    return found


class _Division:
    def __init__(self, algebra: Algebra, point: Point, facts: Domain, overflow: _Overflow) -> None:
        self._algebra, self._point, self._facts, self._overflow = algebra, point, facts, overflow

    def finished(self, parts: list[_Part], so_far: Layout) -> Layout | None:
        algebra, point = self._algebra, self._point
        if all(algebra.is_affine(part.left) for part in parts):
            subscripts: dict[Hashable, Cases] = {}
            for use, where, left, done in parts:
                rows = (algebra.row(left, use.point), *done)
                subscripts.setdefault(use.key, []).append((where, rows))
            return so_far._replace(subscripts=subscripts)
        for length in self._lengths(parts):
            for offset in self._offsets(parts, length):
                if divided := self._divided(parts, length, offset, so_far.condition):
                    extents = (algebra.row(length, point), *so_far.extents)
                    offsets = (algebra.row(offset, point), *so_far.offsets)
                    if layout := self.finished(
                        divided[0], Layout(extents, offsets, {}, divided[1])
                    ):
                        return layout
        return None

    def _lengths(self, parts: list[_Part]) -> Iterator[Polynomial]:
        """A diagonal has the stride `n + 1`, so the constants may have to be left aside."""
        found = [item for part in parts for item in self._algebra.strides(part.left).items()]
        strides = [stride for counters, stride in found if counters and not stride.is_ground]
        if all(len(counters) < 2 for counters, _ in found):
            bare = [stride - stride.coeff(1) for stride in strides]
            common = (reduce(lambda a, b: a.gcd(b), each) for each in (strides, bare))
            positive = (length if length.LC > 0 else -length for length in common)
            for length in (length for length in dict.fromkeys(positive) if not length.is_ground):
                # Rows that are taken four at a time are as long as ever.
                unit = length.primitive()[1]
                counts = (int(part.left.quo(unit).content()) for part in parts)
                yield from dict.fromkeys([unit * gcd(int(length.content()), *counts), length])

    def _offsets(self, parts: list[_Part], length: Polynomial) -> list[Polynomial]:
        """None, or else the sizes that all uses add, as in `a[start + i * n + j]`."""
        rests = (self._algebra.strides(part.left.rem(length)).get((), 0) for part in parts)
        terms = [{t for t in self._algebra.ring(rest).terms() if any(t[0])} for rest in rests]
        shared = self._algebra.ring(dict(set.intersection(*terms)))
        return list(dict.fromkeys([self._algebra.ring.zero, shared]))

    def _divided(
        self, parts: list[_Part], length: Polynomial, offset: Polynomial, condition: Domain
    ) -> tuple[list[_Part], Domain] | None:
        algebra, result = self._algebra, []
        divided = [(part, (part.left - offset).div(length)) for part in parts]
        if not all(algebra.is_affine(remainder) for _, (_, remainder) in divided):
            return None
        if self._overflow == _Overflow.ASSUME and parts[1:]:
            needs, size = [], algebra.row(length, self._point)
            for part, (_, remainder) in divided:
                here = part.use.point.within(part.where & self._facts & condition)
                needs.append((here, _in_rows(algebra.row(remainder, here), size, 0, 0)))
            # Use by use, the copies of an unrolled loop would each add a case.
            if (common := _sizes_for(needs, size)) is not None:
                condition = self._point.tidied(condition & common)
        for part, (quotient, remainder) in divided:
            here = part.use.point.within(part.where & self._facts & condition)
            rest, size = algebra.row(remainder, here), algebra.row(length, here)
            if (fit := self._fit(here, rest, size)) is None:
                return None
            condition = self._point.tidied(condition & fit[1])
            if len(condition.parts) > _MOST_ALTERNATIVES:
                return None
            for carry in fit[0]:
                where = _in_rows(rest, size, carry, carry) if fit[0][1:] else EVERYWHERE
                if here.can_meet(where & condition) or len(fit[0]) == 1:
                    done = (rest - size * carry, *part.done)
                    result.append(_Part(part.use, part.where & where, quotient + carry, done))
        return result, condition

    def _fit(self, here: Point, rest: Row, size: Row) -> tuple[Sequence[int], Domain] | None:
        """The rows in which a remainder lies, counted from the quotient's, and what that needs."""
        singles: list[Sequence[int]] = [[0], [-1], [1]]
        for carries in singles:
            if here.implies(_in_rows(rest, size, carries[0], carries[0])):
                return carries, EVERYWHERE
        wider = [
            *singles * (self._overflow >= _Overflow.ASSUME),
            *[(-1, 0, 1)] * (self._overflow == _Overflow.CARRY),
        ]
        for carries in wider:
            condition = _sizes_for([(here, _in_rows(rest, size, carries[0], carries[-1]))])
            if condition is not None:
                return carries, condition
        return None


def _in_rows(rest: Row, size: Row, first: int, last: int) -> Domain:
    return at_least(rest, size * first) & at_least(size * (last + 1), rest, margin=1)


def _sizes_for(needs: Sequence[tuple[Point, Domain]], length: Row | None = None) -> Domain | None:
    """The sizes at which each point meets its condition, unless these are only odd ones out.

    They are if a loop that could have any length no longer can, or if two sizes must be equal.
    Given the `length` of the rows, the answer must be a conjunction, such as `n <= length`.
    """
    anywhere, instances, failing = Point(needs[0][0].sizes), {}, []
    with anywhere.sets():
        for here, wanted in needs:
            with here.sets(here.known, wanted) as (points, meeting):
                if not (outside := points.subtract(meeting)).is_empty():
                    instances[len(here.counters), here.domain] = points
                    failing.append(outside.params())
        if not failing:
            return EVERYWHERE
        running = reduce(_joined, (points.params() for points in instances.values()))
        safe = running.subtract(reduce(_joined, failing)).coalesce()
        for points in instances.values():
            kept, axes = points.intersect_params(safe), range(points.dim(isl.dim_type.set))
            ends = ((extent(points, k), extent(kept, k)) for k in axes)
            if kept.is_empty() or any(None in old and None not in new for old, new in ends):
                return None
        hull = safe.remove_divs().simple_hull().to_set()
        guesses = [at_least(length, Row.atom(n)) for n in anywhere.sizes.parameters if length]
        with anywhere.sets(*guesses) as bounds:
            hull = reduce(
                isl.Set.intersect, (b for b in map(isl.Set.params, bounds) if safe <= b), hull
            )
        condition = domain_of(
            (hull if (hull & running) <= safe else safe).detect_equalities().gist(running)
        )
    if all(any(c.is_equality for c in part) for part in condition.parts):
        return None
    if _compares_product(condition, anywhere):
        return None
    if length and condition.parts[1:]:
        return None
    tests = anywhere.joined(True, [*dict.fromkeys(here.size_tests for here, _ in needs)])
    return condition | anywhere.opposite(anywhere.tidied(tests))


def _compares_product(condition: Domain, point: Point) -> bool:
    """`m * n <= n` says that `m` is 1, though isl takes the product for a size like any other."""
    products = point.sizes.found.products
    named = ({*c.row.atoms()} for part in condition.parts for c in part)
    return any(own.intersection(products.get(str(atom), ())) for own in named for atom in own)


def _joined(one: isl.Set, other: isl.Set) -> isl.Set:
    return one.union(other).coalesce()
