"""Which windows on the iteration space are worth drawing."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from recover.analysis.sizes import Measures
from recover.poly.domain import Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement, shared_loops
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace, extent
from recover.report.picture import Point, Sizes, Slice, Window

SIDE = 8
"""The number of instances along each side of a window."""


def windows(kernel: Kernel, end: Schedule) -> Iterator[Window]:
    """A window for each two loops of each statement, the deepest and most changed first."""
    wholes = {s.whole: s for s in kernel.schedule}
    ends = {s.whole: s for s in end}
    seen: set[tuple[str, tuple[int, ...]]] = set()
    for s in sorted(
        wholes.values(), key=lambda s: (s.alpha == ends[s.whole].alpha, -len(s.iterators))
    ):
        count = len(s.iterators)
        for free in combinations(range(count), min(count, 2)) if count else ():
            if (s.whole, free) in seen:
                continue
            chosen = [(s, free), *_companion(s, free, wholes, ends)]
            seen.update((member.whole, positions) for member, positions in chosen)
            sizes = _sizes(kernel, end, s, dict.fromkeys(kernel.schedule.parameters, SIDE))
            slices = _fullest_slices(chosen, sizes)
            if len(slices[0].points) > 1:
                yield Window(kernel, sizes, [part for part in slices if part.points])


def _companion(
    s: Statement, free: Sequence[int], wholes: dict[str, Statement], ends: dict[str, Statement]
) -> list[tuple[Statement, tuple[int, ...]]]:
    """The statement with the same two iterators that shares most loops with this one, if any."""
    names = [s.iterators[k] for k in free]

    def closeness(other: Statement) -> int:
        return shared_loops(s.beta, other.beta) + shared_loops(
            ends[s.whole].beta, ends[other.whole].beta
        )

    others = [o for o in wholes.values() if o is not s and set(names) <= set(o.iterators)]
    best = max(others, key=closeness, default=None)
    return [(best, tuple(map(best.iterators.index, names)))] if best and closeness(best) else []


def witness_window(kernel: Kernel, schedule: Schedule, violation: Violation) -> Window:
    """A window around the two instances that a schedule runs in the wrong order."""
    wholes = {s.whole: s for s in kernel.schedule}
    source, sink = violation.source, violation.sink
    least = dict(violation.parameters)
    roomy = {name: max(SIDE, least.get(name, 0)) for name in kernel.schedule.parameters}
    # Larger sizes make a fuller picture, unless the violation needs the small ones.
    for wanted in (roomy, least):
        sizes = _sizes(kernel, schedule, wholes[source.statement], wanted)
        slices: dict[str, Slice] = {}
        for own, other in ((source, sink), (sink, source)):
            s = wholes[own.statement]
            part = _slice_through(s, _telling_iterators(own.point, other.point), own.point, sizes)
            points = slices[s.whole].points if s.whole in slices else ()
            slices[s.whole] = Slice(s, part.free, tuple(sorted({*points, *part.points})))
        window = Window(kernel, sizes, [part for part in slices.values() if part.points])
        if window.broken(schedule, violation):
            break
    return window


def _telling_iterators(point: Point, other: Point) -> tuple[int, ...]:
    """Two positions: those at which the instances differ, and else the innermost."""
    differing = [k for k, (a, b) in enumerate(zip(point, other, strict=False)) if a != b]
    return tuple(sorted(list(dict.fromkeys([*differing, *reversed(range(len(point)))]))[:2]))


def _sizes(kernel: Kernel, schedule: Schedule, s: Statement, wanted: Sizes) -> dict[str, int]:
    """The least parameters, from those wanted up if possible, at which a statement runs."""
    return Measures(kernel, kernel.under(schedule).parameters).nearest(wanted, running=[s])


def _extents(s: Statement, sizes: Sizes) -> list[range]:
    """The first values of each iterator, as many as a window holds."""
    workspace = Workspace(())
    domain = (s.domain or Domain.of()).substitute({n: Row.number(v) for n, v in sizes.items()})
    extents = []
    with workspace.query(f"the extent of {s.name}"):
        points = workspace.set("", s.iterators, domain)
        for k in range(len(s.iterators)):
            low, last = extent(points, k)
            first = low if low is not None else 0 if last is None else last - SIDE + 1
            extents.append(
                range(first, first + SIDE if last is None else min(first + SIDE, last + 1))
            )
    return extents


def _fullest_slices(
    chosen: Sequence[tuple[Statement, tuple[int, ...]]], sizes: Sizes
) -> list[Slice]:
    """Slices in which iterators of one name are fixed alike, where that leaves most instances."""
    extents = [_extents(s, sizes) for s, _ in chosen]
    first, free = chosen[0]
    fixed = [k for k in range(len(first.iterators)) if k not in free][:2]

    def slices(values: Sequence[int]) -> Iterator[Slice]:
        by_name = {first.iterators[k]: value for k, value in zip(fixed, values, strict=True)}
        for (s, own), spans in zip(chosen, extents, strict=True):
            anchor = (by_name.get(n, span[0]) for n, span in zip(s.iterators, spans, strict=True))
            yield _slice(s, own, tuple(anchor), spans, sizes)

    # A triangle is widest at one end or the other, and a stencil starts one in from the edge.
    trials = product(*((*extents[0][k][:2], extents[0][k][-1]) for k in fixed))
    return max(
        (list(slices(values)) for values in trials),
        key=lambda parts: sum(len(part.points) for part in parts) * bool(parts[0].points),
    )


def _slice_through(s: Statement, free: tuple[int, ...], point: Point, sizes: Sizes) -> Slice:
    extents = [
        span if value in span else range(value - SIDE // 2, value + SIDE // 2)
        for span, value in zip(_extents(s, sizes), point, strict=True)
    ]
    return _slice(s, free, point, extents, sizes)


def _slice(
    s: Statement, free: tuple[int, ...], anchor: Point, extents: Sequence[range], sizes: Sizes
) -> Slice:
    grid = product(*(extents[k] if k in free else (value,) for k, value in enumerate(anchor)))
    return Slice(s, free, tuple(p for p in grid if s.domain is None or s.domain.contains(p, sizes)))
