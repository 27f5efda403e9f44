"""The choice of a shape for one flat array, and whether its uses stay within its size."""

from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property

from recover.ir import nodes as ir, walk
from recover.ir.extract import delinearization, panels, polynomials
from recover.ir.extract.capacity import Reach, sizes_with_room
from recover.ir.extract.counters import reader
from recover.ir.extract.delinearization import Cases, Layout
from recover.ir.extract.nest import Nest
from recover.ir.extract.point import Point
from recover.ir.extract.touches import Touch
from recover.ir.refusals import refusal
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.piecewise import Piecewise, equal
from recover.poly.row import ZERO, Atom, Row
from recover.poly.scop import c_types
from recover.support import limits

_ONE = Row.number(1)


class Layouts:
    """For one region, whose parameters meet the `facts`. `dates` are those of its statements.

    The `given` variables still have the values that the caller chose.
    """

    def __init__(
        self, nest: Nest, facts: Domain, dates: dict[Hashable, tuple[Row, ...]], given: Set[ir.Var]
    ) -> None:
        self._nest, self._sizes, self._dates, self._given = nest, nest.sizes, dates, given
        self._known = Point(nest.sizes, domain=facts)

    def of(self, uses: Sequence[Touch], is_alone: bool, scratch: str | None) -> Layout | None:
        """A subscript `is_alone` if the array has no other. `scratch` names one that is dead."""
        uses = [use._replace(row=self._reduced(use.row)) for use in uses]
        merged: dict[Hashable, Touch] = {}
        for use in uses:
            point, other = use.point, merged.get(use.key)
            if other and other.point.domain != point.domain:
                domain = point.domain | other.point.domain
                point = replace(point, domain=domain, size_tests=EVERYWHERE)
            merged[use.key] = use._replace(point=point)
        own, known = [*merged.values()], self._known
        if not (is_alone and self._sizes.is_only_checked):
            return delinearization.layout_of(own, known)
        if exact := delinearization.layout_of(own, known, may_overflow=False):
            return exact
        dated = [self._dated(use) for use in uses]
        if scratch:
            deepest, may_cut = self._private_depth(scratch), not self._nest.together
            if found := panels.refilled_panels(dated, deepest, may_cut):
                return _in_panels(uses, found, None)
        if layout := delinearization.layout_of(own, known):
            return layout
        if found := panels.fixed_panels(dated):
            return _in_panels(uses, found, found[0].stride)
        return delinearization.strided_layout(own, known, self._free)

    def _dated(self, use: Touch) -> Touch:
        point, date = use.point.within(self._known.domain), self._dates.get(use.key[0])
        return use._replace(point=point, row=polynomials.reduced(use.row, point, {}), date=date)

    def _reduced(self, row: Row) -> Row:
        if self._known.domain == EVERYWHERE:
            return row
        return polynomials.reduced(row, self._known, self._equals)

    @cached_property
    def _equals(self) -> dict[int | str, Row]:
        """Under `lda == k`, both sides of a pair must name one of the two: the one in a bound."""
        names = {atom for atom in self._known.domain.atoms() if isinstance(atom, str)}
        rows = [_ONE, *map(Row.atom, sorted(names, key=lambda n: (n not in self._in_bounds, n)))]
        return {
            name: next(r for r in rows if r == own or self._known.implies(equal(own, r)))
            for name in names
            for own in [Row.atom(name)]
        }

    @cached_property
    def _in_bounds(self) -> set[Atom]:
        parts = (part for site in self._nest.statements for part in site.point.domain.parts)
        return {atom for part in parts for c in part if c.row.varies for atom in c.row.atoms()}

    @property
    def _free(self) -> set[str]:
        """The sizes that a caller can make as large as it likes, whatever the others are."""
        facts = (c for part in self._known.domain.parts for c in part)
        slopes = ((c, c.row.slopes()) for c in facts)
        bounded = {n for c, own in slopes for n in own if c.is_equality or own[n] < 0}
        return {
            name
            for name, value in self._sizes.parameters.items()
            if isinstance(value, ir.Read) and value.type != ir.Scalar.BOOL
            if self._given >= {*walk.variables(value)}
        }.difference(bounded, self._in_bounds)

    def _private_depth(self, name: str) -> int:
        """How many outer loops may refill a buffer. Concurrent ones need one for each iteration."""
        depths = [limits.LOOP_DEPTH]
        for loop in self._nest.loops:
            if mode := loop.node.concurrency:
                nodes = walk.statements(loop.node.body)
                own = {*mode.private, *(n.var for n in nodes if isinstance(n, ir.Declare))}
                shared = (var for var in walk.variables(loop.node.body) if var not in own)
                if name in map(self._sizes.names.of.get, shared):
                    depths.append(len(loop.around.counters))
        return min(depths)

    def room(self, uses: Sequence[Touch], layout: Layout | None) -> Domain | None:
        """The sizes at which all uses are shown to lie within a flat variable."""
        if layout and (layout.strides or any(layout.offsets)):
            return None
        with self._sizes.attempt():
            reaches = [reach for use in uses for reach in self._reaches(use, layout)]
            return sizes_with_room(reaches, Point(self._sizes))
        return None

    def _reaches(self, use: Touch, layout: Layout | None) -> Iterator[Reach]:
        point, size = use.point.within(self._known.domain), self._size(use)
        if not layout:
            yield Reach(point, use.row, use.row + 1, _ONE, size)
        elif layout.panels:
            for own in (panel for panel in layout.panels if panel.use.key == use.key):
                start, stride = own.start, own.stride
                if stride.is_number:
                    address = start * stride.constant + own.offset
                    yield Reach(own.point, address, address + 1, _ONE, size)
                else:
                    yield Reach(own.point, start, start + own.width, stride, size)
        else:
            stride = _ONE
            for length in filter(None, layout.extents):
                stride = polynomials.row_product(stride, length, point)
            for where, (first, *_) in layout.subscripts[use.key]:
                yield Reach(point.within(where), first, first + 1, stride, size)

    def _size(self, use: Touch) -> Piecewise:
        """It may bring new parameters, but no assumption."""
        found = self._sizes.found
        before = {**found.reasons}, {**found.narrow_products}
        if not use.extent:
            raise refusal("its size is not known")
        affine = reader(use.point, "the extent", use.extent)
        is_wide = c_types.INTEGER_BITS[str(use.extent.type)] == 64
        size = affine.congruent(use.extent) if is_wide else affine.polynomial(use.extent)
        if (self._sizes.found.reasons, self._sizes.found.narrow_products) != before:
            raise refusal("its size may wrap around")
        return size


def _in_panels(
    uses: Sequence[Touch], found: list[panels.Panel], stride: Row | None
) -> Layout | None:
    """None if two uses that are spelled alike have come apart."""
    cases: dict[Hashable, dict[Domain, tuple[Row, ...]]] = {use.key: {} for use in uses}
    for panel in found:
        rows = panel.start, panel.offset
        if cases[panel.use.key].setdefault(panel.where, rows) != rows:
            return None
    never: Cases = [(EVERYWHERE, (ZERO, ZERO))]
    subscripts = {key: [*own.items()] or never for key, own in cases.items()}
    return Layout((None,), (), subscripts, EVERYWHERE, (), tuple(found), stride)
