"""The certificate for loops that recover wrote: the script's schedule, and what each visit runs."""

from collections.abc import Iterator, Sequence

from recover.check.certificate import InstanceMap, Mapped
from recover.codegen.loops.nodes import For, If, Node, Visit
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop.reading import Scop


def certificate_of(schedule: Schedule, nodes: Sequence[Node], target: Scop) -> InstanceMap | None:
    """None unless the `target`, as it was read, has a statement for each visit, in like loops."""
    statements, visits = target.stages[-1].flat.statements, [*_visits(nodes, ())]
    if len(statements) != len(visits):
        return None
    parts = []
    for statement, (visit, levels) in zip(statements, visits, strict=True):
        rows = statement.pieces[0].rows[1::2]
        if len(rows) != len(levels):
            return None
        variables: dict[int | str, Row] = dict(zip(levels, rows, strict=True))
        for where, instance in visit.cases():
            own = tuple(row.substitute(variables) for row in instance)
            whole = visit.statement.whole
            parts.append(Mapped(statement.name, whole, where.substitute(variables), own))
    return InstanceMap(tuple(parts), schedule.with_marks({}))


def _visits(
    nodes: Sequence[Node], levels: tuple[int, ...]
) -> Iterator[tuple[Visit, tuple[int, ...]]]:
    """Each with the levels of the loops around it."""
    for node in nodes:
        if isinstance(node, For):
            yield from _visits(node.body, (*levels, node.level))
        elif isinstance(node, If):
            yield from _visits((*node.body, *node.otherwise), levels)
        else:
            yield node, levels
