"""Alias analysis: the memrefs that an op of the function may have made of another's buffer."""

from itertools import permutations

from recover.frontends.mlir.memrefs import is_exact_cast
from recover.frontends.mlir.ops import ALLOCATIONS, GLOBAL, LOADS, STORES, Op, Value
from recover.frontends.mlir.vocabulary import C_TYPES


def shared_buffers(function: Op) -> dict[Value, Value]:
    """Each such memref with the other, if both are used and one of them is written."""
    is_written: dict[Value, bool] = {}
    for op in function.walk():
        used = [
            v
            for v in op.operands
            if v.is_memref and (op.name in (*LOADS, *STORES, "memref.copy") or op.is_linalg)
        ]
        for value in map(root_of, used):
            is_written[value] = is_written.get(value, False) or op.name not in LOADS
    owners = {a: op for op in function.walk() for block in op.blocks for a in block.arguments}
    owners = {a: op for a, op in owners.items() if a not in function.blocks[0].arguments}
    sources = {value: _sources(value, owners) for value in is_written}
    return {
        value: other
        for value, other in permutations(is_written, 2)
        if value in owners or (value.op and value.op.name not in (GLOBAL, *ALLOCATIONS))
        if sources[value] & sources[other] and (is_written[value] or is_written[other])
    }


def root_of(memref: Value) -> Value:
    """The memref whose subscripts the lowering uses in the place of this one's."""
    while (op := memref.op) and (
        op.name == "memref.subview" or (op.name == "memref.cast" and is_exact_cast(op))
    ):
        memref = op.operands[0]
    return memref


def _sources(memref: Value, owners: dict[Value, Op]) -> set[Value | Op]:
    """The values and globals that it may be a view of: all that its op uses, but for numbers."""
    found: set[Value | Op] = set()
    pending = [memref]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            if op := value.op or owners.get(value):
                found.update(op.symbols if op.name == GLOBAL else ())
                used = (v for inner in op.walk() for v in inner.operands)
                pending += (source for source in used if source.type not in C_TYPES)
    return found
