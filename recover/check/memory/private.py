"""That one variable for all iterations, as the model has it, does what the private ones do."""

from collections.abc import Iterable, Iterator

import islpy as isl

from recover.check.cells import workspace_of
from recover.check.memory.dataflow import final_read, last_writes, uses_of
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.poly.scop.variables import Local
from recover.poly.workspace import anonymous


def local_of(locals_: Iterable[Local], name: str, statement: Statement | None) -> Local | None:
    """The innermost one that the statement sees."""
    own = (x for x in locals_ if x.name == name and statement and statement.whole in x.statements)
    return max(own, key=lambda local: (local.depth, -len(local.statements)), default=None)


def stray_values(
    kernel: Kernel, locals_: Iterable[Local], inside: bool = True, outside: bool = True
) -> Iterator[tuple[Doubt, Statement | None]]:
    """The reads whose last write is not to the same copy of the variable, or that have none.

    Those are checked that are `inside` one of the locals, and those `outside` them all. The code
    after the loops reads all that is not dead.
    """
    workspace, statements = workspace_of(kernel), kernel.schedule.statements
    for name in dict.fromkeys(local.name for local in locals_):
        ranks = {len(a.subscripts) for a in accesses_of(kernel.computations) if a.array == name}
        if len(ranks) > 1:
            yield Doubt(f"{name} is used with two shapes"), None
            continue
        with workspace.query(f"whether {name} is set before it is read"):
            reads, writes = uses_of(workspace, kernel, name)
            readers = [(statements[k], use) for k, use in reads.items()] + [
                (None, final_read([use]))
                for use in [*writes.values()][:1]
                if name not in kernel.dead
            ]
            writers = [*(statements[k] for k in writes), None]
            for reader, read in readers:
                if not (inside if (own := local_of(locals_, name, reader)) else outside):
                    continue
                # An access by data that leaves the array is undefined, here as in the source.
                bounds = workspace.set(
                    "", anonymous(max(ranks)), _declared(kernel, name, max(ranks))
                )
                read = read._replace(cells=read.cells.intersect_range(bounds))
                for k, link in last_writes(workspace, read, [*writes.values()]).items():
                    if local_of(locals_, name, writers[k]) != own or not _is_within(link, own):
                        cause = (
                            "may be read before it is set" if own else "is private, and read later"
                        )
                        yield Doubt(f"{name} {cause}"), reader


def _declared(kernel: Kernel, name: str, rank: int) -> Domain:
    by_data = any(
        a.array == name and None in a.subscripts for a in accesses_of(kernel.computations)
    )
    shapes = (a.extents for a in kernel.arrays if a.name == name and len(a.extents) == rank)
    known = [(Row.atom(k), row) for k, row in enumerate(next(shapes, ())) if row and by_data]
    return Domain.of(*(Constraint(row) for index, end in known for row in (index, end - index - 1)))


def _is_within(link: isl.Map, local: Local | None) -> bool:
    """Whether a value stays in one iteration of the loops around its variable."""
    sides = isl.dim_type.in_, isl.dim_type.out
    depth = local.depth if local else 0
    return depth <= min(map(link.dim, sides)) and all(
        link.is_subset(link.equate(sides[0], k, sides[1], k)) for k in range(depth)
    )
