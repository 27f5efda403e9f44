"""Exact array dataflow analysis: the last write of each element that is read.

See Feautrier, "Dataflow analysis of array and scalar references", IJPP 20(1), 1991.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import islpy as isl

from recover.check.cells import cells_of
from recover.poly.row import ZERO, Row
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace, anonymous

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


class Use(NamedTuple):
    """The `cells` that each instance touches. Without a `date`, that is after all others."""

    date: tuple[Row, ...] | None
    cells: isl.Map


def named(relation: isl.Map, first: str, last: str) -> isl.Map:
    return relation.set_tuple_name(_IN, first).set_tuple_name(_OUT, last)


def united(maps: Iterable[isl.Map]) -> isl.UnionMap:
    return reduce(isl.UnionMap.union, (each.to_union_map() for each in maps))


def parts_by_name(union: isl.UnionMap) -> dict[tuple[str, str], isl.Map]:
    """The relations that are not empty, without their names."""
    maps = union.get_map_list()
    return {
        (each.get_tuple_name(_IN) or "", each.get_tuple_name(_OUT) or ""): (
            each.reset_tuple_id(_IN).reset_tuple_id(_OUT).coalesce()
        )
        for each in map(maps.get_at, range(len(maps)))
        if not each.is_empty()
    }


def last_writes(workspace: Workspace, read: Use, writes: Sequence[Use]) -> dict[int, isl.Map]:
    """{ r -> w : w is the last instance before r that writes an element which r reads }

    It is by the position in `writes`. At -1 are the elements that are read before any write.
    """
    uses = {"r": read} | {f"w{k}": use for k, use in enumerate(writes)}
    width = 1 + max(len(use.date or ()) for use in uses.values())
    cells, dates = [], []
    for name, (date, touched) in uses.items():
        rows = (Row.number(date is None), *(date or ()), *[ZERO] * width)[:width]
        dates.append(workspace.map(name, anonymous(touched.dim(_IN)), rows))
        cells.append(named(touched, name, "w-1"))
    found = cells[0].to_union_map()
    if writes:
        info = isl.UnionAccessInfo.from_sink(found).set_must_source(united(cells[1:]))
        flow = info.set_schedule_map(united(dates)).compute_flow()
        found = flow.get_must_dependence().reverse().union(flow.get_may_no_source())
    links = {int(name[1:]): link for (_, name), link in parts_by_name(found).items()}
    return {k: links[k] for k in (*range(len(writes)), -1) if k in links}


def uses_of(workspace: Workspace, kernel: Kernel, array: str) -> list[dict[int, Use]]:
    """The reads and the writes of an array, by the position of their statement in the schedule.

    A write that depends on data counts as reading all that it may touch, and writing it back.
    """
    accesses = {c.statement: c.accesses or () for c in kernel.computations}
    found: list[dict[int, Use]] = [{}, {}]
    for k, s in enumerate(kernel.schedule):
        own = [a for a in accesses[s.whole] if a.array == array]
        reads = [a for a in own if not (a.is_write and a.is_exact)]
        for turn, kind in enumerate((reads, [a for a in own if a.is_write])):
            if kind:
                count = len(s.iterators)
                cells = reduce(isl.Map.union, (cells_of(workspace, count, a) for a in kind))
                points = workspace.set("", anonymous(count), s.instances & kernel.context)
                found[turn][k] = Use((*s.vector, Row.number(turn)), cells.intersect_domain(points))
    return found


def final_read(writes: Iterable[Use]) -> Use:
    """A read of every element after the loops, with an instance for each."""
    space = next(iter(writes)).cells.get_space().range()
    return Use(None, isl.Map.identity(space.map_from_set()))


def stays_within(flow: isl.Map, depth: int) -> bool:
    """Whether the two ends of each pair have the same first `depth` iterators."""
    return depth <= min(flow.dim(_IN), flow.dim(_OUT)) and all(
        flow.is_subset(flow.equate(_IN, k, _OUT, k)) for k in range(depth)
    )
