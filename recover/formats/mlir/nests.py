"""A function's control flow: where each store happens, and for which instances."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, count

from recover.formats.mlir import foreign
from recover.formats.mlir.attributes import operand_count
from recover.formats.mlir.frame import Frame, identifier, reads_result
from recover.formats.mlir.ops import (
    ALLOCATIONS,
    DEALLOCATION,
    GLOBAL,
    LOADS,
    LOOPS,
    STORES,
    UNDEFINED,
    Block,
    Op,
    Value,
)
from recover.formats.mlir.sites import Arm, Element, Scope, Site
from recover.model import limits
from recover.model.domain import NOWHERE, Constraint, Domain
from recover.model.errors import LimitError
from recover.model.marks import PARALLEL, UNROLL, VECTORIZE, Mark
from recover.model.row import Row
from recover.model.scop import blame

_HARMLESS = (
    *UNDEFINED, "affine.apply", "affine.min", "affine.max", "affine.yield", "scf.yield",
    "scf.reduce", "memref.cast",
)  # fmt: skip
_WAYS_OUT = {
    "scf.while": "use scf.for or affine.for",
    "scf.forall": "lower it with --scf-forall-to-parallel",
    "memref.subview": "fold it into the subscripts with --fold-memref-alias-ops",
}


class Nests:
    """Walks a function. Loop-carried values and results become loads and stores of scalars."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self._values = frame, frame.values
        self.loads: dict[Value, Site] = {}
        self.stores: list[Site] = []
        self.store_places: dict[str, list[int]] = {}
        self.written: set[tuple[Op, str]] = set()
        """Each loop, with each array that is written within it."""
        self.taken_for_pure: list[Op] = []
        self._places = count()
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
        if op.name in LOADS:
            self._load(op.results[0], op, scope, self._element(op, op.operands))
        elif op.name in STORES:
            value = op.operands[0]
            if not value.op or value.op.name not in UNDEFINED:
                self._store(value, op, scope, self._element(op, op.operands[1:]))
        elif op.name in (*ALLOCATIONS, GLOBAL):
            self.frame.allocate(op, len(scope.loops))
        elif op.name == DEALLOCATION:
            if (buffer := op.operands[0].op) is None or buffer.name not in ALLOCATIONS:
                raise op.error("this frees a buffer from elsewhere; free it after the loops")
        elif op.name == "memref.dim":
            self.frame.measure(op)
        elif op.name in ("affine.for", "scf.for"):
            self._for(op, scope)
        elif op.name in LOOPS:
            self._parallel(op, scope)
        elif op.name in ("affine.if", "scf.if"):
            self._if(op, scope)
        elif op.name == "func.return":
            for value in op.operands:
                self._return(value, op, scope)
        elif op.name in _HARMLESS or foreign.is_pure(op):
            self._values.evaluate(op)
        else:
            self._foreign(op, scope)

    def _return(self, value: Value, op: Op, scope: Scope) -> None:
        load = self.loads.get(value)
        if load and load.element and reads_result(load.op):
            cell = load.element.array
            is_final = all(place < load.place for place in self.store_places.get(cell.name, ()))
            if is_final and self.frame.make_result(cell):
                return
        self.frame.make_result(cell := self.frame.scalar(value, op, name="result"))
        self._store(value, op, scope, Element(cell))

    def _foreign(self, op: Op, scope: Scope) -> None:
        if not foreign.can_be_foreign(op):
            way_out = _WAYS_OUT.get(op.name, "move it out of the loops, or into a function")
            raise op.error(f"{foreign.title(op)} cannot be part of a kernel; {way_out}")
        if foreign.is_taken_for_pure(op):
            self.taken_for_pure.append(op)
            return
        frame = self.frame
        given = [frame.array(value, op) for value in op.operands if value.is_memref]
        if inner := next((array for array in given if frame.depths.get(array.name)), None):
            cause = f"{foreign.title(op)} gets {inner.name}, which is allocated within a loop"
            raise op.error(f"{cause}; allocate it before the loops")
        frame.given_away.update(array.name for array in given)
        for getter in (each for each in frame.function.walk() if each.name == GLOBAL):
            frame.allocate(getter, 0)
            given.append(frame.array(getter.results[0], op))
        cell = next(iter(self._cells(op.results, op, scope)), None)
        self._note(Site(op, scope, next(self._places), cell, touches=(*given, frame.effects())))
        if cell:
            self._load(op.results[0], op, scope, cell)

    def _element(self, op: Op, operands: list[Value]) -> Element:
        array = self.frame.array(operands[0], op)
        if op.name.startswith("affine"):
            return Element(array, tuple(self._values.applied(op, "map", operands[1:])))
        rows = ((self._values.find(value), value) for value in operands[1:])
        return Element(array, tuple(value if row is None else row for row, value in rows))

    def _cells(self, values: list[Value], op: Op, scope: Scope) -> list[Element]:
        return [Element(self.frame.scalar(value, op, len(scope.loops))) for value in values]

    def _load(self, value: Value, op: Op, scope: Scope, element: Element) -> None:
        self.loads[value] = Site(op, scope, next(self._places), element)

    def _store(self, value: Value, op: Op, scope: Scope, element: Element) -> None:
        self._note(Site(op, scope, next(self._places), element, value))

    def _note(self, store: Site) -> None:
        self.stores.append(store)
        for array in (*store.touches, *([store.element.array] if store.element else ())):
            self.store_places.setdefault(array.name, []).append(store.place)
            self.written.update((loop, array.name) for loop in store.scope.loops)

    def _for(self, op: Op, scope: Scope) -> None:
        (body,) = op.blocks
        cells = self._cells(body.arguments[1:], op, scope)
        for cell, value in zip(cells, op.operands[len(op.operands) - len(cells) :], strict=True):
            self._store(value, op, scope, cell)
        if op.name == "scf.for":
            inner = self._counted(scope, op, body.arguments[0], *op.operands[:3])
        else:
            low, high, _ = accumulate(op.properties["operandSegmentSizes"])
            lowers = self._bounds(op, "lowerBoundMap", op.operands[:low], "max")
            uppers = self._bounds(op, "upperBoundMap", op.operands[low:high], "min")
            inner = self._inside(
                scope, op, body.arguments[0], lowers, uppers, op.properties["step"]
            )
        for cell, value in zip(cells, body.arguments[1:], strict=True):
            self._load(value, op, replace(inner, blocks=(*inner.blocks, body)), cell)
        self._yielding(body, inner, cells)
        for cell, value in zip(cells, op.results, strict=True):
            self._load(value, op, scope, cell)

    def _bounds(self, op: Op, key: str, operands: list[Value], extreme: str) -> list[Row]:
        """Some tools compute a bound by `affine.min` or `affine.max` ahead of the loop."""
        if len(operands) == 1 and getattr(op.properties[key], "rows", ()) == (Row.atom(0),):
            return self._values.bounds(operands[0], op, extreme)
        return self._values.applied(op, key, operands)

    def _counted(self, scope: Scope, op: Op, index: Value, *range_: Value) -> Scope:
        """The inside of a loop of `scf`."""
        low, high, by = range_
        step = self._values.find(by)
        if step is None or not step.is_number or step.constant < 1:
            raise op.error(f"the step of this {op.name} is not a positive constant; make it one")
        if "unsignedCmp" in op.properties | op.tags or index.type not in ("index", "i32", "i64"):
            raise op.error(f"this {op.name} may wrap around; count with a signed index")
        lowers, uppers = self._values.bounds(low, op, "max"), self._values.bounds(high, op, "min")
        return self._inside(scope, op, index, lowers, uppers, step.constant)

    def _parallel(self, op: Op, scope: Scope) -> None:
        if op.results:
            raise op.error(f"reductions of {op.name} are not supported; use a loop with iter_args")
        own, (body,) = op.properties, op.blocks
        if op.name == "scf.parallel":
            for k, index in enumerate(body.arguments):
                scope = self._counted(scope, op, index, *op.operands[k :: len(body.arguments)])
        else:
            lows = self._values.applied(op, "lowerBoundsMap", op.operands)
            taken = len(op.operands) - operand_count(own["upperBoundsMap"])
            highs = self._values.applied(op, "upperBoundsMap", op.operands[taken:])
            ends = _groups(lows, own["lowerBoundsGroups"]), _groups(highs, own["upperBoundsGroups"])
            for index, lowers, uppers, step in zip(
                body.arguments, *ends, own["steps"], strict=True
            ):
                scope = self._inside(scope, op, index, lowers, uppers, step)
        self._block(body, scope)

    def _inside(
        self, scope: Scope, op: Op, index: Value, lowers: list[Row], uppers: list[Row], step: int
    ) -> Scope:
        if (level := len(scope.iterators)) == limits.LOOP_DEPTH:
            raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
        self._values.rows[index] = own = Row.atom(level)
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
        return Scope(iterators, domain, vector, loops, scope.blocks, marks, scope.arms)

    def _if(self, op: Op, scope: Scope) -> None:
        if (where := self._condition(op, scope)) is None:
            self._choice(op, scope)
            return
        cells = self._cells(op.results, op, scope)
        then, otherwise = op.blocks
        self._yielding(then, replace(scope, domain=scope.domain & where), cells)
        if otherwise.ops:
            self._yielding(otherwise, replace(scope, domain=scope.domain & ~where), cells)
        for cell, value in zip(cells, op.results, strict=True):
            self._load(value, op, scope, cell)

    def _yielding(self, block: Block, scope: Scope, cells: list[Element]) -> None:
        self._block(block, scope)
        end = block.ops[-1]
        for cell, value in zip(cells, end.operands, strict=True):
            self._store(value, end, replace(scope, blocks=(*scope.blocks, block)), cell)

    def _condition(self, op: Op, scope: Scope) -> Domain | None:
        """None for an `scf.if` that is on data, only yields values, or lies within a statement."""
        if op.name == "affine.if":
            rows = self._values.applied(op, "condition", op.operands)
            equalities = (op.tags | op.properties)["condition"].equalities
            return Domain.of(*map(Constraint, rows, equalities))
        acts = not op.results or any(inner.name in (*STORES, *LOOPS) for inner in op.walk())
        if acts and not any(arm.is_statement for arm in scope.arms):
            return self._values.condition(op.operands[0])
        return None

    def _choice(self, op: Op, scope: Scope) -> None:
        is_statement = not any(inner.name in (*LOOPS, "affine.if") for inner in op.walk())
        place = next(self._places)
        for block, is_else in zip(op.blocks, (False, True), strict=True):
            arm = Arm(op, is_else, is_statement, scope, place)
            self._block(block, replace(scope, arms=(*scope.arms, arm)))


def _marks(loop: Op, level: int) -> Iterator[Mark]:
    if loop.name.endswith(".parallel"):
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
