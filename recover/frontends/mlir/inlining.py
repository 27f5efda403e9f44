"""Copies of ops in which `linalg` has become affine loops, and small helpers their arithmetic."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recover.frontends.mlir.foreign import is_math_call
from recover.frontends.mlir.ops import Block, Op, Value, free_values
from recover.frontends.mlir.parser import operand_names, parse
from recover.frontends.mlir.text import respelled
from recover.support.errors import InputError, Text

_LARGEST_HELPER = 200
_IN_HELPERS = ("arith.", "math.", "index.", "affine.apply", "scf.if", "scf.yield", "func.return")
# The `index` dialect's ops mean what those of `arith` do, at 64 bits.
_INDEX_OPS = {
    "constant": "constant", "add": "addi", "sub": "subi", "mul": "muli", "divs": "divsi",
    "divu": "divui", "rems": "remsi", "remu": "remui", "floordivs": "floordivsi", "mins": "minsi",
    "minu": "minui", "maxs": "maxsi", "maxu": "maxui", "casts": "index_cast",
    "castu": "index_castui",
}  # fmt: skip


def lower_linalg(function: Op) -> None:
    """Set each op's `lowered`. Each is lowered alone, since the pass folds all that is around."""
    if not (ops := [op for op in function.walk() if op.is_linalg and not op.lowered]):
        return
    content = "\n".join(line for k, op in enumerate(ops) for line in _alone(op, f"op{k}"))
    try:
        module = parse(Text("", content), content, ["--convert-linalg-to-affine-loops"])
    except InputError:
        return  # The ops stay as they are, and each is refused at its own line.
    for op, lowered in zip(ops, module.blocks[0].ops, strict=True):
        op.lowered = lowered
        for inner in lowered.walk():
            inner.span = op.span
            for value in (*inner.results, *(a for block in inner.blocks for a in block.arguments)):
                value.name = ""


def _alone(op: Op, name: str) -> list[str]:
    names = {v: n for o in op.walk() for v, n in zip(o.operands, operand_names(o), strict=True)}
    body = "\n".join(op.lines)
    arguments = []
    for value in free_values([op]):
        plain = names[value].replace("%", "%free", 1).replace("#", "_")
        body = respelled(body, names[value], plain)
        arguments.append(f"{plain}: {value.type}")
    return [f"func.func @{name}({', '.join(arguments)}) {{", body, "return }"]


def canonical(op: Op) -> Op:
    dialect, _, name = op.name.partition(".")
    is_twin = dialect == "index" and name in _INDEX_OPS
    return replace(op, name=f"arith.{_INDEX_OPS[name]}") if is_twin else op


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
