"""Array expansion: the least memory with which private variables can run under a schedule."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import islpy as isl

from recover.analysis.live_ranges import Conflict, Interference
from recover.analysis.privatization import private_webs
from recover.analysis.reductions import carried_reductions
from recover.poly.row import ZERO, Floor, Row
from recover.poly.schedule import Path, Schedule
from recover.poly.scop.body import Call, Cast, Expression, Load, Operation, Store
from recover.poly.scop.kernel import Array, Computation, Kernel, Web, ranks_of
from recover.poly.workspace import Workspace, row_of
from recover.support.errors import InputError
from recover.support.names import fresh

MOST_ON_THE_STACK = 4096
"""The elements of a new array."""
Homes = Callable[[str, Collection[str]], Iterable[Path]]
"""The loops, outermost first, that could declare a variable for these statements."""


class Axis(NamedTuple):
    """A new subscript: an iterator less its least value, or its remainder by a `period`.

    The iterator is at least one of the `lows`, and at most one of the `highs`.
    """

    iterator: int
    period: int | None = None
    lows: tuple[Row, ...] = ()
    highs: tuple[Row, ...] = ()

    @property
    def row(self) -> Row:
        """The subscript, give or take an offset."""
        return Row.atom(self.iterator) % self.period if self.period else Row.atom(self.iterator)


class Place(NamedTuple):
    """A new variable that takes the place of `array` in some statements.

    It has the `axes` before any subscripts of its own, and is declared in the loop `home`.
    """

    array: str
    statements: frozenset[str]
    axes: tuple[Axis, ...] = ()
    home: Path = ()


def places(
    kernel: Kernel, schedule: Schedule, homes: Homes | None = None, *, keeps_order: bool = False
) -> list[Place]:
    """The new variables that the schedule needs. All other uses stay with the old ones.

    With `keeps_order`, no two uses of the same memory change places, even where that is harmless.
    """
    found: list[Place] = []
    kernel = kernel.for_any_size()
    for array, webs in private_webs(kernel).items():
        sharing = Interference(kernel, schedule, webs)
        conflicts = [*sharing.clobbers, *sharing.races, *(sharing.swaps if keeps_order else ())]
        own = [Place(array, frozenset())]  # The first is the variable as it is.
        for web in dict.fromkeys(webs.values()) if conflicts else ():
            place = Place(array, frozenset(name for name in webs if webs[name] == web))
            if homes and not _serves(place, sharing.races):
                loops = reversed([*homes(array, place.statements)])
                fit = (path for path in loops if sharing.stays_within(web, len(path)))
                place = place._replace(home=next(fit, ()))
            _add(own, _narrowed(place, web, schedule, conflicts), conflicts)
        found += (_bounded(place, kernel) for place in own[1:])
    return found


def _serves(place: Place, conflicts: Sequence[Conflict]) -> bool:
    index = [axis.row for axis in place.axes]
    return not any(c.arises(place.statements, index, len(place.home)) for c in conflicts)


def _narrowed(place: Place, web: Web, schedule: Schedule, conflicts: Sequence[Conflict]) -> Place:
    """From the outside in, each iterator gets no axis, one as long as a tile, or a whole one."""
    rows = (row for s in schedule if s.whole in place.statements for row in s.alpha)
    tiles = sorted({a.divisor for row in rows for a in row.atoms() if isinstance(a, Floor)})
    kept: tuple[Axis, ...] = ()
    for k in range(web.depth):
        rest = tuple(map(Axis, range(k + 1, web.depth)))
        choices = [kept, *((*kept, Axis(k, size)) for size in tiles)]
        enough = (c for c in choices if _serves(place._replace(axes=c + rest), conflicts))
        kept = next(enough, (*kept, Axis(k)))
    return place._replace(axes=kept)


def _add(known: list[Place], place: Place, conflicts: Sequence[Conflict]) -> None:
    """A web that needs no axis joins a variable that it does not disturb."""
    for k, other in enumerate(known):
        both = other._replace(statements=other.statements | place.statements)
        if not (place.axes or other.axes) and place.home == other.home and _serves(both, conflicts):
            known[k] = both
            return
    known.append(place)


def _bounded(place: Place, kernel: Kernel) -> Place:
    workspace = Workspace(kernel.parameters)
    statements = [s for s in kernel.schedule if s.whole in place.statements]

    def bounded(axis: Axis) -> Axis:
        with workspace.query(f"how many copies of {place.array} there are"):
            ranges = (
                workspace.map("", s.iterators, [axis.row], s.instances).range() for s in statements
            )
            values = reduce(isl.Set.union, ranges).coalesce()
            if not values.is_bounded():
                raise InputError(
                    f"{place.array} needs a copy for each iteration of an endless loop"
                )
            lows, highs = (ends(workspace, values, side) for side in (-1, 1))
            return axis._replace(lows=lows, highs=highs)

    return place._replace(axes=tuple(a if a.period else bounded(a) for a in place.axes))


def ends(workspace: Workspace, values: isl.Set, side: int) -> tuple[Row, ...]:
    """Rows of which one is always the least value (`side` -1) or the greatest (1), or beyond it."""
    extreme = values.dim_max(0) if side > 0 else values.dim_min(0)
    rows = tuple(dict.fromkeys(row_of(end) for _, end in extreme.get_pieces())) or (ZERO,)
    for row in sorted(rows, key=lambda row: len(row.terms)):
        bound = workspace.map("", (), [row]).range()
        if (values.lex_gt_set(bound) if side > 0 else values.lex_lt_set(bound)).is_empty():
            return (row,)
    return rows


def expanded(kernel: Kernel, schedule: Schedule, keeps_order: bool = True) -> Kernel:
    """The kernel with new arrays, for the `places` that the schedule needs.

    Their subscripts start at 0. An extent may be below 1 at sizes at which nothing uses the array.
    A variable that nothing uses any more is left in `arrays`.
    """
    for path, updates in carried_reductions(kernel, schedule).items():
        array = min(computation.reduced or "" for computation in updates)
        raise InputError(
            f"the marked loop {list(path)} carries a reduction on {array}, which only C output can"
            " run; write C, or leave the loop unmarked"
        )
    if not (needed := places(kernel, schedule, keeps_order=keeps_order)):
        return kernel
    arrays = {array.name: array for array in kernel.arrays}
    computations, ranks = kernel.computations, ranks_of(kernel.computations)
    for place in needed:
        name = fresh(f"{place.array}_copies", {*arrays, *ranks, *kernel.parameters})
        old = arrays.get(place.array, Array(place.array, None, (None,) * ranks[place.array]))
        layout = [_laid_out(place, axis) for axis in place.axes]
        index, extents = [row for row, _ in layout], [extent for _, extent in layout]
        arrays[name] = Array(name, old.element, (*extents, *old.extents))
        computations = tuple(
            _moved(c, place.array, name, index) if c.statement in place.statements else c
            for c in computations
        )
    return replace(
        kernel, computations=computations, arrays=tuple(arrays.values())
    ).without_copies()


def _laid_out(place: Place, axis: Axis) -> tuple[Row, Row]:
    """The subscript and the extent."""
    if axis.period:
        return axis.row, Row.number(axis.period)
    if axis.lows[1:] or axis.highs[1:]:
        raise InputError(f"no one affine extent holds the copies of {place.array}; write C instead")
    return axis.row - axis.lows[0], axis.highs[0] - axis.lows[0] + 1


def with_elements(node: Expression, change: Callable[[Load], Load]) -> Expression:
    """The expression with a change to each element that it reads or writes."""

    def element(load: Load) -> Load:
        own = (s if isinstance(s, Row) else with_elements(s, change) for s in load.subscripts)
        return change(replace(load, subscripts=tuple(own)))

    match node:
        case Load():
            return element(node)
        case Store():
            return Store(node.type, element(node.target), with_elements(node.value, change))
        case Cast():
            return replace(node, operand=with_elements(node.operand, change))
        case Operation() | Call():
            return replace(node, operands=tuple(with_elements(o, change) for o in node.operands))
    return node


def _moved(computation: Computation, old: str, new: str, index: Sequence[Row]) -> Computation:
    def element(load: Load) -> Load:
        return Load(load.type, new, (*index, *load.subscripts)) if load.array == old else load

    def parts(body: tuple[Expression, ...] | None) -> tuple[Expression, ...] | None:
        return body and tuple(with_elements(part, element) for part in body)

    accesses = tuple(
        replace(a, array=new, subscripts=(*index, *a.subscripts)) if a.array == old else a
        for a in computation.accesses or ()
    )
    body, sketch = parts(computation.body), parts(computation.sketch)
    return replace(computation, accesses=accesses, body=body, sketch=sketch, text=None)
