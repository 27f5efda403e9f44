"""Where a buffer has each element: in the order of use, and in a box that is as small as can be."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import islpy as isl

from recover.analysis.packing.uses import Use, footprint
from recover.analysis.storage import ends
from recover.poly.linear import RowSpace, combination
from recover.poly.row import ZERO, Floor, Row
from recover.poly.schedule import Statement
from recover.poly.workspace import Workspace, anonymous, extent, row_of
from recover.support.errors import InputError


class Axis(NamedTuple):
    """One dimension of a buffer. Its rows are of a cell: the loops' values, then the subscripts.

    Elements are sorted by `row` and stand at `subscript`. The extent is the largest of `counts`.
    """

    row: Row
    subscript: Row
    counts: tuple[Row, ...]


def order_of_use(statement: Statement, subscripts: Sequence[Row]) -> list[tuple[int, Row]]:
    """The levels of the loops that the element determines, each with its row of the subscripts."""

    def of_element(row: Row) -> Row | None:
        plain = Row.of({a: w for a, w in row.terms if not isinstance(a, Floor)}, row.constant)
        if (weights := combination(plain, subscripts)) is None:
            return None
        rest = sum((own * w for own, w in zip(subscripts, weights, strict=True)), -plain)
        total = Row.of(dict(enumerate(weights))) - rest
        for floor in row.floors():
            if (inner := of_element(floor.numerator)) is None:
                return None
            total += inner.floor(floor.divisor) * row.weight(floor)
        return total

    rows = enumerate(map(of_element, statement.alpha))
    return [(level, row) for level, row in rows if row and row.varies]


def axes_of(uses: Sequence[Use], order: Sequence[tuple[int, Row]]) -> list[Axis]:
    """A cell's last axes tell it from the others, so that no two of an iteration share a place."""
    workspace, depth, rank = uses[0].workspace, uses[0].depth, len(uses[0].subscripts)
    # Panels suit one access. A stencil reads across their edges, so it gets a plain box.
    has_panels = len({(use.statement.name, use.subscripts) for use in uses}) == len(
        {use.statement.name for use in uses}
    )
    inner = [row for level, row in order if level >= depth and (has_panels or not row.floors())]
    subscripts: dict[int | str, Row] = {k: Row.atom(depth + k) for k in range(rank)}
    known, cells = [*map(Row.atom, range(depth))], footprint(uses)
    axes = []
    for row in _independent([*inner, *map(Row.atom, range(rank))]):
        axis = _axis(workspace, cells, known, row.substitute(subscripts), uses[0].access.array)
        known.append(axis.row)
        axes.append(axis)
    return axes


def _independent(rows: Sequence[Row]) -> Iterator[Row]:
    space = RowSpace()
    return filter(space.add, rows)


def _axis(workspace: Workspace, cells: isl.Set, known: Sequence[Row], row: Row, array: str) -> Axis:
    """`known` are the rows of the loops and of the axes before, on which its start may depend."""
    names = anonymous(cells.dim(isl.dim_type.set))

    def values(own: Row) -> isl.Map:
        before, after = (workspace.map("", names, rows) for rows in (known, [own]))
        return before.intersect_domain(cells).reverse().apply_range(after).detect_equalities()

    row = row.floor(max(values(row).get_range_stride_info(0).get_stride().to_python(), 1))
    found, boxes = values(row), []
    for first in _lower_bounds(found.wrap().flatten()):
        index = row - first.substitute(dict(enumerate(known)))
        low, high = extent(cells.apply(workspace.map("", names, [index])), 0)
        if low is not None and high is not None:
            boxes.append((high - low + 1, index - low))
    if boxes:
        count, index = min(boxes, key=lambda box: (box[0], len(box[1].terms)))
        return Axis(row, index, (Row.number(count),))
    if not (span := found.range().coalesce()).is_bounded():
        raise InputError(f"an iteration uses elements of {array} without end")
    lows, highs = (ends(workspace, span, side) for side in (-1, 1))
    if lows[1:] and not span.is_subset(span.lower_bound_val(isl.dim_type.set, 0, 0)):
        raise InputError(f"no one formula of the sizes gives the first element of {array}")
    first = ZERO if lows[1:] else lows[0]
    return Axis(row, row - first, tuple(high - first + 1 for high in highs))


def _lower_bounds(points: isl.Set) -> Iterator[Row]:
    """Of the last coordinate, in terms of the others."""
    last = points.dim(isl.dim_type.set) - 1
    for constraint in points.remove_divs().simple_hull().get_constraints():
        row = row_of(constraint.get_aff())
        for side in (row, -row) if constraint.is_equality() else (row,):
            if (weight := side.weight(last)) > 0 and not side.floors():
                yield -(side - Row.atom(last) * weight).floor(weight)
