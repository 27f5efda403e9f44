"""A validator for a function of MLIR, in which a match finds the loops as they are written."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from recover.dialects.polymorphous.validator import Handle, Tagged, Validator
from recover.formats.mlir.ops import Op
from recover.formats.mlir.payload import Payload
from recover.model.schedule import Schedule
from recover.model.steps import Embed


def validator_for(payload: Payload, schedule: Schedule) -> Validator | None:
    """None if the loops are not those of the schedule's tree, but for run-once ones."""
    ops = list(_tagged(payload))
    tags = {name: site.op.tags for site, name in payload.owners.items()}
    if set(schedule.names) != tags.keys():
        return None
    depths = [(name, len(site.scope.loops)) for site, name in payload.owners.items()]
    return validator_as_written(schedule, ops, tags, depths)


def validator_as_written(
    schedule: Schedule,
    ops: Sequence[Tagged],
    tags: Mapping[str, Mapping[str, Any]],
    depths: Iterable[tuple[str, int]],
) -> Validator | None:
    """`depths` has the number of loops that are written around each statement."""
    validator = Validator(schedule, ops, tags)
    for name, depth in depths:
        while validator.schedule[name].depth < depth:
            validator.apply(Embed([name]))
        if validator.schedule[name].depth > depth:
            return None
    written = {op.handle for op in ops if op.handle.level is not None}
    return validator if written <= set(validator.loops(())) else None


def _tagged(payload: Payload) -> Iterator[Tagged]:
    """A loop stands for the statements in it, and any other op for the first that it feeds."""
    feeds: dict[Op, str] = {}
    levels: dict[Op, int] = {}
    within: dict[Op, set[str]] = {}
    for site, name in payload.owners.items():
        for level, loop in enumerate(site.scope.loops):
            levels.setdefault(loop, level)
            within.setdefault(loop, set()).add(name)
        pending = [site.op]
        while pending:
            if (op := pending.pop()) not in feeds:
                feeds[op] = name
                pending += (operand.op for operand in op.operands if operand.op)
    for op in payload.region.function.walk():
        if op in levels:
            yield Tagged(op.name, op.tags, Handle(frozenset(within[op]), levels[op]))
        elif op in feeds:
            yield Tagged(op.name, op.tags, Handle(frozenset([feeds[op]]), None))
