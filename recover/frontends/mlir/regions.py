"""The part of a function that is one SCoP, copied into a function of its own.

That is the whole function, or a stretch of one block. A stretch takes what it uses from outside as
arguments, and returns what later ops use. Constants, sums of sizes and globals are copied in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from recover.frontends.mlir.foreign import is_pure
from recover.frontends.mlir.inlining import canonical, inlined
from recover.frontends.mlir.ops import (
    ALLOCATIONS,
    DEALLOCATION,
    GLOBAL,
    LOADS,
    STORES,
    UNDEFINED,
    Block,
    Op,
    Value,
    free_values,
    walk,
)
from recover.frontends.mlir.values import is_size_arithmetic
from recover.frontends.mlir.vocabulary import memref_parts
from recover.poly.scop.origin import Words

_TIMELESS = (
    *UNDEFINED, GLOBAL, "affine.apply", "affine.min", "affine.max", "memref.dim", "memref.cast",
    "memref.subview", "memref.view", "memref.reinterpret_cast", "memref.collapse_shape",
    "memref.expand_shape", "memref.transpose",
)  # fmt: skip


def is_timeless(op: Op) -> bool:
    """Whether the op gives the same wherever it stands, and does nothing else."""
    return op.name in _TIMELESS or is_pure(op)


class Host:
    """A function of the file, and where its values are defined and used."""

    def __init__(self, function: Op) -> None:
        self.function = function
        self.users: dict[Value, list[Op]] = {}
        self.parents: dict[Block, Op] = {}
        self.blocks: dict[Op | Value, Block] = {}
        for op in function.walk():
            for value in op.operands:
                self.users.setdefault(value, []).append(op)
            for block in op.blocks:
                self.parents[block] = op
                results = (value for inner in block.ops for value in inner.results)
                self.blocks.update(dict.fromkeys((*block.arguments, *block.ops, *results), block))

    @cached_property
    def order(self) -> dict[Op | Value, int]:
        return {each: k for k, each in enumerate(self.blocks)}

    def around(self, op: Op) -> Iterator[Block]:
        """The blocks that hold the op, from the innermost."""
        while op is not self.function:
            yield self.blocks[op]
            op = self.parents[self.blocks[op]]


@dataclass(eq=False)
class Region:
    """`function` is the copy. All other ops and values are the host's own."""

    host: Host
    function: Op
    ops: Sequence[Op] = ()
    """The stretch, if it is not the whole function."""
    kept: Sequence[Op] = ()
    """Those of its ops that depend on no memory, and so are no part of the SCoP."""
    buffers: Sequence[Op] = ()
    """The ops that allocate and free what only the stretch uses."""
    inputs: Sequence[Value] = ()
    outputs: Sequence[Value] = ()
    code: tuple[tuple[Words, int], ...] = ()
    """As in `Interface`."""
    sources: dict[Value, str] = field(default_factory=dict)
    """Where in that code each input comes from."""
    notes: tuple[str, ...] = ()

    @property
    def start(self) -> int:
        return self.ops[0].start if self.ops else self.function.span.start


def whole(host: Host) -> Region:
    (copy,) = inlined([host.function], {})
    return Region(host, copy)


def stretch(host: Host, ops: Sequence[Op]) -> Region:
    kept: list[Op] = []
    body: list[Op] = []
    made: set[Value] = set()
    for op in ops:
        if (is_timeless(op) or op.name in ALLOCATIONS) and made.isdisjoint(op.operands):
            kept.append(op)
        else:
            body.append(op)
            made.update(op.results)
    within = set(walk(body))
    outputs = [v for op in body for v in op.results if not within.issuperset(host.users.get(v, ()))]
    buffers = [op for value in free_values(body) for op in _own_buffer(host, value, within)]
    allocations = [op for op in buffers if op.name in ALLOCATIONS]
    copied = _with_definitions([*allocations, *body])
    inputs = sorted(free_values(copied), key=host.order.__getitem__)
    values = {value: replace(value, op=None) for value in inputs}
    span = next((op for op in body if op.has_loops), body[0]).span
    block = Block(
        [*values.values()], [*inlined([*copied, Op("func.return", span, outputs)], values)]
    )
    name = host.function.properties["sym_name"]
    function = Op("func.func", span, [], {"sym_name": name}, blocks=[block])
    kept = [op for op in kept if op not in buffers]
    return Region(host, function, ops, kept, buffers, inputs, outputs)


def _own_buffer(host: Host, value: Value, within: set[Op]) -> list[Op]:
    """What allocates and frees the value, if it is new each time and nothing else can reach it."""
    if not value.op or value.op.name not in ALLOCATIONS:
        return []
    users = host.users[value]
    frees = [op for op in users if op.name == DEALLOCATION]
    block = host.blocks[value]
    is_private = all(
        op in within and (op.name in (*LOADS, *STORES, "memref.dim") or op.lowered)
        for op in users
        if op not in frees
    )
    is_beside = not within.isdisjoint(block.ops) and all(host.blocks[op] is block for op in frees)
    return [value.op, *frees] if is_private and is_beside else []


def _with_definitions(ops: list[Op]) -> list[Op]:
    """The ops, after those from outside that say more of a value than its name would."""
    found: dict[Op, None] = {}

    def take(op: Op) -> None:
        for value in free_values([op]):
            if value.op and value.op not in found and _is_telling(canonical(value.op)):
                take(value.op)
        found[op] = None

    for op in ops:
        take(op)
    return list(found)


def _is_telling(op: Op) -> bool:
    if op.name in ("memref.cast", "memref.dim"):
        is_ranked = memref_parts(op.operands[0].type)[1] != op.operands[0].type
        return is_ranked and all(v.op and v.op.name.endswith(".constant") for v in op.operands[1:])
    if op.name == "arith.cmpi":
        return op.operands[0].type == "index"
    return op.name in ("arith.constant", GLOBAL, *UNDEFINED) or is_size_arithmetic(op)
