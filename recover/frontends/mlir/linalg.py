"""The affine loops that ops of `linalg` stand for, as `mlir-opt` gives them."""

import re

from recover.frontends.mlir.attributes import AffineMap
from recover.frontends.mlir.ops import LOADS, STORES, Op, Value, free_values
from recover.frontends.mlir.parser import operand_names, parse
from recover.frontends.mlir.text import respelled
from recover.poly.row import Row
from recover.support.errors import InputError, Text


def expand_linalg(function: Op) -> None:
    """Set each op's `lowered`. Each is lowered alone, since the pass folds all that is around."""
    waiting = (op for op in function.walk() if op.is_linalg and not op.lowered)
    if not (ops := [op for op in waiting if not may_race(op)]):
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


def may_race(op: Op) -> bool:
    """Whether the iterations that a `linalg.generic` calls parallel may meet in an output."""
    if op.name != "linalg.generic":
        return False
    kinds = re.findall(r"#linalg\.iterator_type<(\w+)>", op.form)
    parallel = {Row.atom(k) for k, kind in enumerate(kinds) if kind == "parallel"}
    uses = [*zip(op.operands, op.properties["indexing_maps"], strict=True)]
    return any(
        not isinstance(map_, AffineMap)
        or not parallel <= {*map_.rows}
        or any(other is output and own != map_ for other, own in uses)
        for output, map_ in uses[op.properties["operandSegmentSizes"][0] :]
        if parallel
    )


def shared_axes(op: Op) -> list[list[tuple[Value, int]]]:
    """For each loop of a lowered op, the memrefs and dimensions that its counter runs along."""
    assert op.lowered
    given = dict(zip(op.lowered.blocks[0].arguments, free_values([op]), strict=True))
    inner = {value for each in op.walk() for value in each.operands if each is not op}
    found: dict[Value, list[tuple[Value, int]]] = {}
    for access in (each for each in op.lowered.walk() if each.name in (*LOADS, *STORES)):
        memref, *operands = access.operands[access.name in STORES :]
        counters = {Row.atom(k): value for k, value in enumerate(operands) if value.op is None}
        map_ = access.properties.get("map")
        if isinstance(map_, AffineMap) and memref in given and given[memref] not in inner:
            for axis, row in enumerate(map_.rows):
                if row in counters:
                    found.setdefault(counters[row], []).append((given[memref], axis))
    return [[*dict.fromkeys(axes)] for axes in found.values()]


def _alone(op: Op, name: str) -> list[str]:
    names = {v: n for o in op.walk() for v, n in zip(o.operands, operand_names(o), strict=True)}
    body = "\n".join(op.lines)
    arguments = []
    for value in free_values([op]):
        plain = names[value].replace("%", "%free", 1).replace("#", "_")
        body = respelled(body, names[value], plain)
        arguments.append(f"{plain}: {value.type}")
    return [f"func.func @{name}({', '.join(arguments)}) {{", body, "return }"]
