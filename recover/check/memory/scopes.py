"""Scopes: one variable for all iterations, as the model has it, does what the local ones do."""

from collections.abc import Iterable, Iterator, Sequence

from recover.check.cells import workspace_of
from recover.check.memory.dataflow import Use, final_read, last_writes, stays_within, uses_of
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
    kernel: Kernel, locals_: Sequence[Local], *, may_be_unset: bool = False
) -> Iterator[tuple[Doubt, Statement | None]]:
    """The reads whose last write is not to the same copy of the variable, or that have none.

    The code after the loops reads all that is not dead, and has no statement. In a source, a local
    `may_be_unset`: it is then undefined, and whatever the model reads will do.
    """
    workspace, statements = workspace_of(kernel), kernel.schedule.statements
    for name in dict.fromkeys(local.name for local in locals_):
        ranks = {len(a.subscripts) for a in accesses_of(kernel.computations) if a.array == name}
        if len(ranks) > 1:
            yield Doubt(f"{name} is used with two shapes"), None
        if len(ranks) != 1:
            continue
        with workspace.query(f"whether {name} is set before it is read"):
            reads, writes = uses_of(workspace, kernel, name)
            readers: list[tuple[Statement | None, Use]] = [(statements[k], reads[k]) for k in reads]
            if writes and name not in kernel.dead:
                readers.append((None, final_read(writes.values())))
            writers = [*(statements[k] for k in writes), None]
            # An access by data that leaves the array is undefined, here as in the source.
            bounds = workspace.set("", anonymous(*ranks), _declared(kernel, name, *ranks))
            for reader, read in readers:
                own = local_of(locals_, name, reader)
                is_free = may_be_unset and own is not None
                if is_free and not any(_shadows(locals_, own, writer) for writer in writers):
                    continue
                read = read._replace(cells=read.cells.intersect_range(bounds))
                for k, link in last_writes(workspace, read, [*writes.values()]).items():
                    is_own = local_of(locals_, name, writers[k]) == own
                    if not (is_own and stays_within(link, own.depth if own else 0)):
                        fault = (
                            "may be read before it is set" if own else "is private, and read later"
                        )
                        yield Doubt(f"{name} {fault}"), reader


def _shadows(locals_: Sequence[Local], own: Local | None, writer: Statement | None) -> bool:
    """Whether a statement in the scope of a local writes another of that name."""
    is_inside = own and writer and writer.whole in own.statements
    return bool(own and is_inside and local_of(locals_, own.name, writer) != own)


def _declared(kernel: Kernel, name: str, rank: int) -> Domain:
    by_data = any(
        a.array == name and None in a.subscripts for a in accesses_of(kernel.computations)
    )
    shapes = (a.extents for a in kernel.arrays if a.name == name and len(a.extents) == rank)
    known = [(Row.atom(k), row) for k, row in enumerate(next(shapes, ())) if row and by_data]
    return Domain.of(*(Constraint(row) for index, end in known for row in (index, end - index - 1)))
