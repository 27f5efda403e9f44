"""Packed buffers: `buf[i * kb + 4 * p + r]` is `buf[i][4 * p + r]`, though `kb` may change.

An address is `start * stride + offset`, with `0 <= offset < width * stride` for a number `width`.
If no panel starts within another, the start and the offset name the element as the address does.

The stride may change from one *filling* of a scratch buffer to the next. A filling is what some
statements do to the buffer in one iteration of some outer loops, with no other use in between.
Each must write every element before it reads it, so that no value is read under another stride.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

import islpy as isl

from recover.ir.extract import polynomials
from recover.ir.extract.algebra import Algebra, Polynomial
from recover.ir.extract.point import Point
from recover.ir.extract.touches import Touch
from recover.poly.domain import EVERYWHERE, NOWHERE, Domain
from recover.poly.piecewise import at_least
from recover.poly.row import ZERO, Row
from recover.poly.workspace import Workspace, anonymous, domain_of

_WIDEST = 256
_OUT = isl.dim_type.out


class Panel(NamedTuple):
    """Where a use lies, at those of its instances that meet `where`."""

    use: Touch
    where: Domain
    start: Row
    offset: Row
    stride: Row
    width: int

    @property
    def point(self) -> Point:
        return self.use.point.within(self.where)


def fixed_panels(uses: Sequence[Touch]) -> list[Panel] | None:
    """With one stride throughout, which is right for any array."""
    algebra = Algebra((use.row for use in uses), uses[0].point.sizes)
    found = (_under(uses, EVERYWHERE, 0, algebra, s) for s in _strides(uses, algebra))
    return next(filter(None, found), None)


def refilled_panels(uses: Sequence[Touch], deepest: int, may_cut: bool) -> list[Panel] | None:
    """For a buffer that is dead afterwards.

    Its fillings are told apart by at most `deepest` loops and, if one `may_cut`, by statements.
    """
    dated = [use for use in uses if use.date]
    dated.sort(key=lambda use: [row.constant for row in (use.date or ())[::2]])
    for runs in ([dated], _rewritten(dated))[: 1 + may_cut] if dated else ():
        groups = [[*run] for run in runs]
        for use in (use for use in uses if not use.date):
            max(groups, key=lambda own: max(_shared([use, o]) for o in own)).append(use)
        found: list[Panel] = []
        for k, group in enumerate(groups):
            cuts = pairwise(runs[max(k - 1, 0) : k + 2])
            least = max((_shared([one[-1], other[0]]) for one, other in cuts), default=0)
            depths = range(least, min(deepest, _shared(runs[k]), _shared(group)) + 1)
            if not (panels := next(filter(None, (_filling(group, d) for d in depths)), None)):
                break
            found += panels
        else:
            return found
    return None


def _rewritten(uses: Sequence[Touch]) -> list[list[Touch]]:
    """The uses, cut wherever a statement only writes after one that read."""
    runs: list[list[Touch]] = []
    has_read = True
    for _, group in groupby(uses, lambda use: use.date):
        own = [*group]
        reads = any(use.may_read for use in own)
        if not runs or (has_read and not reads):
            runs.append([])
        runs[-1] += own
        has_read = reads
    return runs


def _shared(uses: Sequence[Touch]) -> int:
    """How many loops are around them all."""
    dates = [use.date[:-1:2] for use in uses if use.date]
    loops = dates if len(dates) == len(uses) else [use.point.counters for use in uses]
    levels = [*zip(*loops, strict=False)]
    return next((k for k, own in enumerate(levels) if len({*own}) > 1), len(levels))


def _filling(uses: Sequence[Touch], depth: int) -> list[Panel] | None:
    """Each stride in turn takes the iterations of the outer loops in which it divides all uses."""
    sizes = uses[0].point.sizes
    algebra = Algebra((use.row for use in uses), sizes, depth=depth)
    outer, found = Point(sizes, uses[0].point.counters[:depth]), list[Panel]()
    strides, left = _strides(uses, algebra), EVERYWHERE
    for stride in (*_full_strides(uses, algebra, strides), *strides, None):
        if not (running := [use for use in uses if use.point.can_meet(left)]):
            break
        others = (use for use in running if not _divided(use, algebra, stride))
        later = outer.tidied(left & _iterations([use.point for use in others], depth))
        where = outer.tidied(left & outer.opposite(later))
        if panels := _under(running, where, depth, algebra, stride):
            found, left = found + panels, later
    is_done = not any(use.point.can_meet(left) for use in uses)
    return found if is_done and _is_written_first(found, depth) else None


def _strides(uses: Sequence[Touch], algebra: Algebra) -> list[Polynomial]:
    """The sizes by which inner counters are multiplied, less any number that they have in them."""
    found: dict[Polynomial, None] = {}
    for use in uses:
        for counters, stride in algebra.strides(algebra.polynomial(use.row)).items():
            if counters and stride.is_linear and not stride.is_ground:
                own = stride.primitive()[1]
                is_positive = use.point.can_meet(at_least(algebra.row(own, use.point), ZERO, 1))
                found[own if is_positive else -own] = None
    return [*found]


def _full_strides(
    uses: Sequence[Touch], algebra: Algebra, strides: Sequence[Polynomial]
) -> Iterator[Polynomial]:
    """The numbers that stand in the place of a stride in another case of the same subscript."""
    cases: dict[object, list[Polynomial]] = {}
    for use in uses:
        for counters, stride in algebra.strides(algebra.polynomial(use.row)).items():
            cases.setdefault((use.date, counters), []).extend([stride] if counters else [])
    numbers = {
        abs(int(number.LC)) // int(stride.content())
        for own in cases.values()
        for stride in own
        if stride.primitive()[1] in strides or -stride.primitive()[1] in strides
        for number in own
        if number.is_ground
    }
    return map(algebra.ring, sorted(numbers - {0}, reverse=True))


def _divided(use: Touch, algebra: Algebra, stride: Polynomial | None) -> tuple[Row, Row] | None:
    """A start without a constant, and an offset. Without a stride, the offset is the address."""
    address, start = algebra.polynomial(use.row), algebra.ring.zero
    if stride is not None and stride.is_ground:
        start = algebra.ring({m: w // stride.LC for m, w in address.terms() if not w % stride.LC})
    elif stride is not None:
        start = address.quo(stride)
    start -= start.coeff(1)
    offset = address - start * stride if start else address
    if not (start.is_linear and offset.is_linear):
        return None
    return algebra.row(start, use.point), algebra.row(offset, use.point)


def _under(
    uses: Sequence[Touch], where: Domain, depth: int, algebra: Algebra, stride: Polynomial | None
) -> list[Panel] | None:
    """The panels of one stride, in the iterations of the outer loops that meet a condition."""
    found = []
    for use in (use for use in uses if use.point.can_meet(where)):
        if not (parts := _divided(use, algebra, stride)):
            return None
        length = ZERO if stride is None else algebra.row(stride, use.point)
        found.append(Panel(use, where, *parts, length, 0))
    if stride is None:
        return found
    for is_tight in (False, True):
        panels = [own for panel in found if (own := _measured(panel, is_tight))]
        if panels and len(panels) == len(found) and _are_apart(panels, depth):
            return panels
    return None


def _measured(panel: Panel, is_tight: bool) -> Panel | None:
    """With its least width. If it `is_tight`, whole strides move from its offset to its start."""
    point, stride = panel.point, panel.stride
    workspace = Workspace(tuple(point.sizes.parameters))
    with workspace.query("how wide a panel is"):
        pairs = _image(workspace, point, (panel.offset, stride))

        def stays(sign: int, strides: int) -> bool:
            gap = (Row.atom(0) - Row.atom(1) * strides) * sign
            return pairs <= workspace.set("", anonymous(2), at_least(gap, ZERO, int(sign < 0)))

        counts, moved = range(-_WIDEST, _WIDEST), 0
        if is_tight:
            moved = counts.start - 1 + bisect_left(counts, True, key=lambda k: not stays(1, k))
        ends = range(moved + 1, moved + _WIDEST)
        end = ends.start + bisect_left(ends, True, key=lambda k: stays(-1, k))
        if not (stays(1, moved) and stays(-1, end)):
            return None
    start, offset = panel.start + moved, panel.offset - stride * moved
    return panel._replace(start=start, offset=offset, width=end - moved)


def _are_apart(panels: Sequence[Panel], depth: int) -> bool:
    """Whether, in each iteration of the outer loops, each stride of the buffer has one start."""
    workspace = Workspace(tuple(panels[0].point.sizes.parameters))
    outer, start, own = [*map(Row.atom, range(depth))], Row.atom(depth), Row.atom(depth + 1)
    with workspace.query("whether panels overlap"):
        owners = []
        for panel in panels:
            starts = _image(workspace, panel.point, (*outer, panel.start))
            within = at_least(own, start) & at_least(start + panel.width, own, 1)
            pairs = starts.add_dims(isl.dim_type.set, 1)
            pairs &= workspace.set("", anonymous(depth + 2), within)
            ends = workspace.map("", anonymous(depth + 2), (*outer, own)).intersect_domain(pairs)
            owners.append(ends.reverse())
        return reduce(isl.Map.union, owners).coalesce().is_single_valued()


def _is_written_first(panels: Sequence[Panel], depth: int) -> bool:
    """Whether each element that is read is sure to have been written in the same filling."""
    if not (dated := [panel for panel in panels if panel.use.date]):
        return True
    workspace = Workspace(tuple(dated[0].point.sizes.parameters))
    length = max(len(panel.use.date or ()) for panel in dated)

    def dates(panel: Panel) -> isl.Map:
        """{ (outer counters, start, offset) -> date }"""
        element = (*map(Row.atom, range(depth)), panel.start, panel.offset)
        date = (*(panel.use.date or ()), *[ZERO] * length)[:length]
        both = isl.Map.from_range(_image(workspace, panel.point, (*element, *date)))
        return both.move_dims(isl.dim_type.in_, 0, _OUT, 0, len(element))

    with workspace.query("whether a buffer is written before it is read"):
        writes = [dates(panel) for panel in dated if panel.use.must_write]
        for unset in (dates(panel) for panel in dated if panel.use.may_read):
            later = isl.Map.lex_lt(unset.get_space().range())
            for write in writes:
                if not (own := write.intersect_domain(unset.domain())).is_empty():
                    unset = unset.subtract(own.apply_range(later))
            if not unset.is_empty():
                return False
    return True


def _image(workspace: Workspace, point: Point, rows: Sequence[Row]) -> isl.Set:
    assert all(map(polynomials.is_affine, rows))
    return workspace.map("", anonymous(len(point.counters)), rows, point.known).range()


def _iterations(points: Sequence[Point], depth: int) -> Domain:
    """Those of the outer loops in which some of the points are reached."""
    if not points:
        return NOWHERE
    workspace, outer = Workspace(tuple(points[0].sizes.parameters)), [*map(Row.atom, range(depth))]
    with workspace.query("when a stride is used"):
        reached = (_image(workspace, point, outer) for point in points)
        return domain_of(reduce(isl.Set.union, reached).coalesce())
