"""A function's control flow: where each store happens, and for which instances."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, count

from recover.formats.mlir.frame import C_TYPES, Frame, identifier
from recover.formats.mlir.ops import Block, Op, Value
from recover.model import limits
from recover.model.body import Load
from recover.model.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.model.errors import LimitError
from recover.model.marks import PARALLEL, UNMARKED, UNROLL, VECTORIZE, Mark, Marks
from recover.model.row import Row
from recover.model.scop import blame

_LOADS, _STORES = ("affine.load", "memref.load"), ("affine.store", "memref.store")
_BUFFERS = ("memref.alloc", "memref.alloca", "memref.get_global")
_UNDEFINED = ("llvm.mlir.undef", "llvm.mlir.poison", "ub.poison")
_HARMLESS = (
    *_UNDEFINED, "affine.apply", "affine.min", "affine.max", "affine.yield", "scf.yield",
    "memref.cast", "memref.dim", "memref.dealloc",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Scope:
    """What encloses an op. `loops` has an op for each iterator, `blocks` every block."""

    iterators: tuple[str, ...] = ()
    domain: Domain = EVERYWHERE
    vector: tuple[Row, ...] = ()
    loops: tuple[Op, ...] = ()
    blocks: tuple[Block, ...] = ()
    marks: Marks = UNMARKED


@dataclass(frozen=True, slots=True)
class Site:
    """A load or a store. `place` counts in textual order; a store has the `value` stored."""

    op: Op
    scope: Scope
    place: int
    element: Load
    value: Value | None = None


class Nests:
    """Walks a function. Loop-carried values and results become loads and stores of scalars."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.loads: dict[Value, Site] = {}
        self.stores: list[Site] = []
        self.store_places: dict[str, list[int]] = {}
        self.written: set[tuple[Op, str]] = set()
        """Each loop, with each array that is written within it."""
        self._places = count()
        self._choices = 0
        first, *others = frame.function.blocks
        if others:
            raise others[0].ops[0].error("branches are not supported; use affine.for and affine.if")
        self._block(first, Scope())

    def _block(self, block: Block, scope: Scope) -> None:
        scope = replace(scope, blocks=(*scope.blocks, block))
        for op in block.ops:
            with blame(op.span):
                self._op(op, scope)

    def _op(self, op: Op, scope: Scope) -> None:
        if op.name in _LOADS:
            self._load(op.results[0], op, scope, self._element(op, op.operands))
        elif op.name in _STORES:
            value = op.operands[0]
            if not value.op or value.op.name not in _UNDEFINED:
                self._store(value, op, scope, self._element(op, op.operands[1:]))
        elif op.name in _BUFFERS:
            self.frame.allocate(op, len(scope.loops))
        elif op.name == "affine.for":
            self._for(op, scope)
        elif op.name == "affine.parallel":
            self._parallel(op, scope)
        elif op.name == "affine.if":
            self._if(op, scope)
        elif op.name == "scf.if":
            self._choice(op, scope)
        elif op.name == "func.return":
            for value in op.operands:
                self._store(value, op, scope, self.frame.scalar(value, op, is_result=True))
        elif op.name.startswith(("arith.", "math.")) or op.name in _HARMLESS or is_math_call(op):
            self.frame.evaluate(op)
        else:
            raise op.error(f"{op.name} cannot be part of a kernel, whose control flow is affine")

    def _element(self, op: Op, operands: list[Value]) -> Load:
        array = self.frame.array(operands[0], op)
        if op.name.startswith("affine"):
            subscripts = self.frame.applied(op, "map", operands[1:])
        else:
            subscripts = [self.frame.row(operand, op) for operand in operands[1:]]
        return Load(array.element or "", array.name, tuple(subscripts))

    def _load(self, value: Value, op: Op, scope: Scope, element: Load) -> None:
        self.loads[value] = Site(op, scope, next(self._places), element)

    def _store(self, value: Value, op: Op, scope: Scope, element: Load) -> None:
        if self._choices:
            raise op.error("a store within scf.if depends on data; only affine.if may guard one")
        self.stores.append(site := Site(op, scope, next(self._places), element, value))
        self.store_places.setdefault(element.array, []).append(site.place)
        self.written.update((loop, element.array) for loop in scope.loops)

    def _for(self, op: Op, scope: Scope) -> None:
        (body,), (low, high, _) = op.blocks, accumulate(op.properties["operandSegmentSizes"])
        cells = [self.frame.scalar(value, op, len(scope.loops)) for value in body.arguments[1:]]
        for cell, value in zip(cells, op.operands[high:], strict=True):
            self._store(value, op, scope, cell)
        lowers = self._bounds(op, "lowerBoundMap", op.operands[:low], "max")
        uppers = self._bounds(op, "upperBoundMap", op.operands[low:high], "min")
        inner = self._inside(scope, op, body.arguments[0], lowers, uppers, op.properties["step"])
        for cell, value in zip(cells, body.arguments[1:], strict=True):
            self._load(value, op, replace(inner, blocks=(*inner.blocks, body)), cell)
        self._yielding(body, inner, cells)
        for cell, value in zip(cells, op.results, strict=True):
            self._load(value, op, scope, cell)

    def _bounds(self, op: Op, key: str, operands: list[Value], extreme: str) -> list[Row]:
        """Some tools compute a bound by `affine.min` or `affine.max` ahead of the loop."""
        source = operands[0].op if len(operands) == 1 else None
        is_identity = getattr(op.properties[key], "rows", ()) == (Row.atom(0),)
        if source and source.name == f"affine.{extreme}" and is_identity:
            return self.frame.applied(source, "map", source.operands)
        return self.frame.applied(op, key, operands)

    def _parallel(self, op: Op, scope: Scope) -> None:
        if op.results:
            raise op.error("reductions of affine.parallel are not supported")
        own, (body,) = op.properties, op.blocks
        lows = self.frame.applied(op, "lowerBoundsMap", op.operands)
        taken = own["lowerBoundsMap"].dimensions + own["lowerBoundsMap"].symbols
        highs = self.frame.applied(op, "upperBoundsMap", op.operands[taken:])
        bounds = _groups(lows, own["lowerBoundsGroups"]), _groups(highs, own["upperBoundsGroups"])
        for index, lowers, uppers, step in zip(body.arguments, *bounds, own["steps"], strict=True):
            scope = self._inside(scope, op, index, lowers, uppers, step)
        self._block(body, scope)

    def _inside(
        self, scope: Scope, op: Op, index: Value, lowers: list[Row], uppers: list[Row], step: int
    ) -> Scope:
        if (level := len(scope.iterators)) == limits.LOOP_DEPTH:
            raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
        self.frame.rows[index] = own = Row.atom(level)
        domain = scope.domain & Domain.of(
            *(Constraint(own - lower) for lower in lowers),
            *(Constraint(upper - own - 1) for upper in uppers),
        )
        if step > 1:
            domain &= _strides(own, lowers, step)
        name = self.frame.fresh(identifier(index.name, f"i{level}"))
        while name in scope.iterators:
            name = self.frame.fresh(f"{name}_")
        vector = (*scope.vector, Row.number(next(self._places)), own)
        marks = scope.marks.union(_marks(op, len(vector) - 1))
        iterators, loops = (*scope.iterators, name), (*scope.loops, op)
        return Scope(iterators, domain, vector, loops, scope.blocks, marks)

    def _if(self, op: Op, scope: Scope) -> None:
        rows = self.frame.applied(op, "condition", op.operands)
        equalities = (op.tags | op.properties)["condition"].equalities
        where = Domain.of(*map(Constraint, rows, equalities))
        cells = [self.frame.scalar(value, op, len(scope.loops)) for value in op.results]
        then, otherwise = op.blocks
        self._yielding(then, replace(scope, domain=scope.domain & where), cells)
        if otherwise.ops:
            self._yielding(otherwise, replace(scope, domain=scope.domain & ~where), cells)
        for cell, value in zip(cells, op.results, strict=True):
            self._load(value, op, scope, cell)

    def _yielding(self, block: Block, scope: Scope, cells: list[Load]) -> None:
        self._block(block, scope)
        end = block.ops[-1]
        for cell, value in zip(cells, end.operands, strict=True):
            self._store(value, end, replace(scope, blocks=(*scope.blocks, block)), cell)

    def _choice(self, op: Op, scope: Scope) -> None:
        self._choices += 1
        for block in op.blocks:
            self._block(block, scope)
        self._choices -= 1


def is_math_call(op: Op) -> bool:
    """Whether the op calls a function of C's `<math.h>` with its usual types."""
    from recover.formats.c.math_functions import SIGNATURES

    types = tuple(C_TYPES.get(value.type) for value in (*op.results, *op.operands))
    return op.name == "func.call" and SIGNATURES.get(op.properties["callee"]) == types


def _marks(loop: Op, level: int) -> Iterator[Mark]:
    if loop.name == "affine.parallel":
        yield Mark(level, PARALLEL)
    if loop.tags.get(VECTORIZE) is True:
        yield Mark(level, VECTORIZE)
    if type(factor := loop.tags.get(UNROLL)) is int and factor > 1:
        yield Mark(level, UNROLL, factor)


def _groups(rows: list[Row], sizes: list[int]) -> Iterator[list[Row]]:
    return (rows[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True))


def _strides(index: Row, lowers: list[Row], step: int) -> Domain:
    """The steps are counted from whichever lower bound is the largest."""
    tests = [Constraint((index - lower) % step, is_equality=True) for lower in lowers]
    if len(set(tests)) == 1:
        return Domain.of(tests[0])
    domain = NOWHERE
    for lower, test in zip(lowers, tests, strict=True):
        domain |= Domain.of(test, *(Constraint(lower - other) for other in lowers))
    return domain
