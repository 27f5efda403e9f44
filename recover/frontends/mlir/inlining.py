"""Copies of ops in which `linalg` has become affine loops, and small helpers their arithmetic."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recover.frontends.mlir.foreign import is_math_call
from recover.frontends.mlir.ops import Block, Op, Value, free_values

_LARGEST_HELPER = 200
_IN_HELPERS = ("arith.", "math.", "index.", "affine.apply", "scf.if", "scf.yield", "func.return")


def canonical(op: Op) -> Op:
    return op


def inlined(ops: Iterable[Op], values: dict[Value, Value]) -> Iterator[Op]:
    """`values` has the copy of each value that the ops use, and gets those that they define."""
    for op in ops:
        if op.lowered:
            yield from _call(op.lowered, free_values([op]), op, values)
        elif op.callee and _is_small_helper(op.callee):
            yield from _call(op.callee, op.operands, op, values)
        else:
            yield _copy(op, values)


def _call(function: Op, given: list[Value], call: Op, values: dict[Value, Value]) -> Iterator[Op]:
    (body,) = function.blocks
    own = {argument: values[v] for argument, v in zip(body.arguments, given, strict=True)}
    yield from inlined(body.ops[:-1], own)
    values.update(zip(call.results, (own[v] for v in body.ops[-1].operands), strict=True))


def _copy(op: Op, values: dict[Value, Value]) -> Op:
    operands = [values.get(operand, operand) for operand in op.operands]
    copy = replace(canonical(op), operands=operands, blocks=[])
    for block in op.blocks:
        values.update((argument, replace(argument)) for argument in block.arguments)
        arguments = [values[argument] for argument in block.arguments]
        copy.blocks.append(Block(arguments, list(inlined(block.ops, values))))
    copy.results = [replace(result, op=copy) for result in op.results]
    values.update(zip(op.results, copy.results, strict=True))
    return copy


def _is_small_helper(function: Op) -> bool:
    """Whether it is plain arithmetic, and ends within the limit once its calls are followed."""
    pending, size = [function], 0
    while pending and size <= _LARGEST_HELPER:
        _, *ops = (helper := pending.pop()).walk()
        size += len(ops)
        pending += (op.callee for op in ops if op.callee)
        is_plain = all(
            op.callee or op.name.startswith(_IN_HELPERS) or is_math_call(op) for op in ops
        )
        if helper.blocks[1:] or not is_plain:
            return False
    return size <= _LARGEST_HELPER
