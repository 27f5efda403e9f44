"""A validator for a SCoP of MLIR or PyDSL, in which a match finds the loops as they are written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from recover.dialects.polymorphous.validator import Handle, Tagged, Validator
from recover.frontends.mlir import ops as mlir
from recover.frontends.mlir.reader import Payload
from recover.frontends.pydsl import tags as pydsl
from recover.ir import walk
from recover.ir.extract.model import Model
from recover.ir.nodes import Assign, For, Stmt
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.reading import Scop
from recover.transform.steps import Embed

EXPAND_TAG = "schedule.expand"
_Op = mlir.Op | pydsl.Op


def expanding(payload: Payload) -> Scop:
    """The SCoP as PolyMorphous has it, where only a buffer with the tag may get copies."""
    variables = payload.scop.variables
    assert variables
    dead = variables.dead.intersection(_to_expand(payload).values())
    return replace(payload.scop, variables=variables._replace(dead=dead))


def unexpanded(payload: Payload, kernel: Kernel) -> Iterator[str]:
    """A note for each buffer with the tag whose iterations cannot have one each."""
    private = {web.array for c in kernel.computations for web in c.webs}
    for op, name in _to_expand(payload).items():
        if name not in private:
            yield (
                f"{EXPAND_TAG} at line {op.span.locate().line} is not carried out:"
                " the buffer hands values on between iterations, or to code outside the loops"
            )


def _to_expand(payload: Payload) -> dict[mlir.Op, str]:
    """The ops with the tag, each with the name of its buffer if the SCoP has that."""
    names = {memory.root: name for name, memory in payload.model.arrays.items()}
    views = payload.lowered.builder.views
    buffers = {v.op: names.get(view.root, "") for v, view in views.items()}
    return {op: buffers.get(op, "") for op in payload.lowered.op.walk() if EXPAND_TAG in op.tags}


def validator_for(
    model: Model, owners: Mapping[str, str], schedule: Schedule, further: Sequence[Tagged] = ()
) -> Validator | None:
    """None if the loops are not those of the schedule's tree, but for run-once ones.

    `owners` has the schedule's name for each of the model's statements.
    """
    if set(schedule.names) != set(owners.values()):
        return None
    ops = [*further, *_tagged(model, owners)]
    tags = {owners[name]: _store(placed.node).tags for name, placed in model.statements.items()}
    validator = Validator(schedule, ops, tags)
    for name, placed in model.statements.items():
        while validator.schedule[owners[name]].depth < len(placed.counters):
            validator.apply(Embed([owners[name]]))
        if validator.schedule[owners[name]].depth > len(placed.counters):
            return None
    written = {op.handle for op in ops if op.handle.level is not None}
    return validator if written <= set(validator.loops(())) else None


def _op(node: Stmt) -> _Op:
    assert isinstance(node.tag, _Op)
    return node.tag


def _store(node: Stmt) -> _Op:
    """The op of a statement's first store."""
    return _op(next((each for each in walk.statements((node,)) if isinstance(each, Assign)), node))


def _tagged(model: Model, owners: Mapping[str, str]) -> Iterator[Tagged]:
    """A loop stands for the statements in it, and any other op for the first that it feeds."""
    loops = {loop.counter: _op(loop) for loop, _ in model.loops if isinstance(loop, For)}
    handles: dict[_Op, Handle] = {}
    for name, placed in model.statements.items():
        own = frozenset([owners[name]])
        for level, counter in enumerate(placed.counters):
            known = handles.get(loops[counter], Handle(own, level))
            handles[loops[counter]] = replace(known, statements=known.statements | own)
    for name, placed in model.statements.items():
        pending = [_store(placed.node)]
        while pending:
            if (op := pending.pop()) not in handles:
                handles[op] = Handle(frozenset([owners[name]]), None)
                pending += op.sources
    for op in sorted(handles, key=lambda op: op.span.start):
        yield Tagged(op.name, op.tags, handles[op])
