"""A function's control flow: where each store happens, and for which instances."""

from dataclasses import replace
from itertools import count, pairwise

from recover.frontends.mlir import foreign
from recover.frontends.mlir.counters import Counter, counters_of, marks_of
from recover.frontends.mlir.frame import Frame, identifier, reads_result
from recover.frontends.mlir.ops import (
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
from recover.frontends.mlir.sites import Arm, Element, Scope, Site
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.reading import blame
from recover.support import limits
from recover.support.errors import LimitError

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
        self._used = {value for op in frame.function.walk() for value in op.operands}
        self._stored_at_once: dict[Op, Op] = {}
        """An op with effects is one statement with a store of its result that follows at once."""
        first, *others = frame.function.blocks
        if others:
            raise others[0].ops[0].error("branches are not supported; use affine.for and affine.if")
        self._block(first, Scope())

    def _block(self, block: Block, scope: Scope) -> None:
        scope = replace(scope, blocks=(*scope.blocks, block))
        for op, following in pairwise(block.ops):
            if following.name in STORES and following.operands[0] in op.results:
                self._stored_at_once[op] = following
        for op in block.ops:
            with blame(op.span):
                if not (self.stores and self.stores[-1].op is op):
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
        if foreign.is_taken_for_pure(op) and op.results[0] in self._used:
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
        touches = (*given, frame.effects())
        if not op.results:
            self._note(Site(op, scope, next(self._places), None, touches=touches))
            return
        (result,), store = op.results, self._stored_at_once.get(op)
        cell = (
            self._element(store, store.operands[1:])
            if store
            else self._cells([result], op, scope)[0]
        )
        self._note(Site(store or op, scope, next(self._places), cell, result, touches=touches))
        self._load(result, op, scope, cell)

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
        inner = self._inside(scope, op, *counters_of(op, self._values))
        for cell, value in zip(cells, body.arguments[1:], strict=True):
            self._load(value, op, replace(inner, blocks=(*inner.blocks, body)), cell)
        self._yielding(body, inner, cells)
        for cell, value in zip(cells, op.results, strict=True):
            self._load(value, op, scope, cell)

    def _parallel(self, op: Op, scope: Scope) -> None:
        if op.results:
            raise op.error(f"reductions of {op.name} are not supported; use a loop with iter_args")
        for counter in counters_of(op, self._values):
            scope = self._inside(scope, op, counter)
        self._block(op.blocks[0], scope)

    def _inside(self, scope: Scope, op: Op, counter: Counter) -> Scope:
        if (level := len(scope.iterators)) == limits.LOOP_DEPTH:
            raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
        self._values.rows[counter.value] = own = Row.atom(level)
        domain = scope.domain & counter.domain(own)
        name = self.frame.fresh(identifier(counter.value.name, f"i{level}"))
        while name in scope.iterators:
            name = self.frame.fresh(f"{name}_")
        vector = (*scope.vector, Row.number(next(self._places)), own)
        marks = scope.marks.union(marks_of(op, len(vector) - 1))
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
