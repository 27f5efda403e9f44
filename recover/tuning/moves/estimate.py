"""A rough count of cycles. It knows strides, lanes and latency, but not caches."""

from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import NamedTuple

from recover.analysis.sizes import Measures, Sizes
from recover.poly.linear import combination
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.poly.scop.body import Call, Operation, nodes_of
from recover.poly.scop.kernel import Computation, Kernel

_LANES = 4
_LATENCY = 4
_FAR_LOAD = 3
"""One that takes a single element from its cache line."""
_SLOW_OPERATION = 10
_OPERATIONS_A_CYCLE = 2


class Shape(NamedTuple):
    """The level of the innermost loop, and the factor of each loop that is jammed into it."""

    inner: int
    jammed: Mapping[int, int]
    is_serial: bool


class Estimates:
    def __init__(self, kernel: Kernel, sizes: Sizes) -> None:
        measures = Measures(kernel, kernel.parameters)
        self._boxes, self._counts = measures.iterations(sizes), measures.typical_counts(sizes)
        self._computations = {c.statement: c for c in kernel.computations}
        self._operations = {c.statement: _operations(c) for c in kernel.computations}

    def instances(self, statement: Statement) -> int:
        return self._counts[statement.name]

    def trips(self, statement: Statement, level: int) -> int:
        """The number of values of a loop's row."""
        box, slopes = self._boxes.get(statement.name), statement.alpha[level].slopes()
        spans = (
            abs(s) * (len(box[k]) - 1) for k, s in slopes.items() if box and isinstance(k, int)
        )
        return int(sum(spans)) + 1

    def operations(self, statement: Statement) -> int:
        return self._operations[statement.whole]

    def cycles(self, statement: Statement, shape: Shape | None = None) -> float:
        """For all instances. Without a shape, each runs on its own."""
        shape = shape or Shape(statement.depth - 1, {}, True)
        lanes, memory, chains = 1 if shape.is_serial else _LANES, 0.0, 1
        accesses = self._computations[statement.whole].accesses or ()
        for access in (access for access in accesses if access.subscripts):
            strides = _strides(access.subscripts, statement.alpha)
            jammed = {level: strides[level] for level in shape.jammed}
            uses = prod(shape.jammed[level] for level in jammed if not jammed[level])
            line = prod(shape.jammed[level] for level in jammed if jammed[level] == 1)
            if stride := strides[shape.inner]:
                memory += (1 / lanes if stride == 1 else max(1, _FAR_LOAD / line)) / uses
            if access.is_write:
                chains = prod(shape.jammed.values()) // uses
        work = self.operations(statement) / _OPERATIONS_A_CYCLE / lanes
        latency = _LATENCY / chains if shape.is_serial else 0
        return self.instances(statement) * (max(work, latency) + memory)


def _operations(computation: Computation) -> int:
    nodes = [n for part in computation.body or computation.sketch or () for n in nodes_of(part)]
    plain = [node.operator for node in nodes if isinstance(node, Operation)]
    slow = plain.count("/") + sum(isinstance(node, Call) for node in nodes)
    return max(1, len(plain) + _SLOW_OPERATION * slow)


@lru_cache(maxsize=4096)
def _strides(subscripts: tuple[Row | None, ...], alpha: tuple[Row, ...]) -> list[int]:
    """For each loop: 0 if it stays on an element, 1 if it goes on to the next, and else 2."""
    points = [Row() if row.floors() else row for row in alpha]
    unknown = [2] * len(alpha)
    *outer, last = (unknown if s is None else combination(s, points) or unknown for s in subscripts)
    return [2 if any(row[k] for row in outer) else min(abs(last[k]), 2) for k in range(len(alpha))]
