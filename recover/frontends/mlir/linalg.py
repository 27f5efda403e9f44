"""The affine loops that ops of `linalg` stand for, as `mlir-opt` gives them."""

from recover.frontends.mlir.ops import Op, free_values
from recover.frontends.mlir.parser import operand_names, parse
from recover.frontends.mlir.text import respelled
from recover.support.errors import InputError, Text


def expand_linalg(function: Op) -> None:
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
