"""Forward substitution: each use of an index, a pointer or a temporary becomes its value.

    row = a + i * n;
    t = x[j];                  ->        (a + i * n)[j] += x[j];
    row[j] += t;

A value mentions the counters around its use, and other variables for what they hold there. The
assignments go, so a variable that is substituted keeps the value with which the region starts.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from recover.ir import build, cells, walk
from recover.ir.cells import Cell, Sources
from recover.ir.nodes import (
    AddressOf,
    Assign,
    Block,
    Body,
    Cast,
    Declare,
    Evaluate,
    ExitValue,
    Expr,
    For,
    Free,
    If,
    Locked,
    Place,
    Pointer,
    Read,
    Scalar,
    Stmt,
    Storage,
    Together,
    Var,
    Written,
)
from recover.ir.passes import speculation
from recover.ir.passes.gating import UNEVEN, NoValue, after_loop, merged
from recover.ir.printer import quoted
from recover.support import limits

MADE = object()
"""The tag of an assignment that a pass made, of a value that the program has held."""
_UNSET = NoValue("may be read before it is set")
_TOO_LARGE = NoValue("is set by too much code to follow")
_Binding = Callable[[], Expr | NoValue]
"""It is asked at each use, since a store may have come between. Most are never asked."""


class Substitution:
    """Runs statements symbolically, all of whose loops are counted.

    The result stands only if nothing has `failed`. `sources` tell where pointers may lead,
    and `written` is all that the region stores to.
    """

    def __init__(self, variables: Collection[Var], sources: Sources, written: set[Cell]) -> None:
        self.variables, self._sources, self._written = variables, sources, written
        self.failed: dict[Var, NoValue] = {}
        self._values: dict[Var, _Binding] = {}
        self._stores: dict[Var, dict[Cell, int]] = {}
        """When each cell was last stored to, by its root."""
        self._clock = 0
        self._counters: set[Var] = set()

    def run(self, body: Body) -> Body:
        return speculation.pruned(self._body(body))

    def bind(self, var: Var, value: Expr) -> None:
        self._values[var] = partial(self._unless_stale, value, self._clock)

    def value_of(self, var: Var) -> Expr | NoValue:
        value = self._values[var]() if var in self._values else build.read(var)
        if isinstance(value, NoValue):
            return value
        size, depth = walk.measure(value)
        if size > limits.BODY_OPERATIONS or depth > limits.TREE_DEPTH:
            return _TOO_LARGE
        is_index = var.storage is not Storage.TEMPORARY and not isinstance(var.type, Pointer)
        if is_index and (load := self.data_in(value)):
            return NoValue(f"depends on data, in {quoted(load)}", load.span)
        return value

    def data_in(self, value: Expr) -> Expr | None:
        """A load whose value may not be the same throughout the region."""
        if all(self._is_index(cell) for cell in cells.read_by(value)):
            return None
        parts = list(walk.subexpressions(value))
        counters = self._counters | {part.counter for part in parts if isinstance(part, ExitValue)}
        for part in parts:
            if isinstance(part, Read) and not all(map(self._is_index, cells.read_by(part))):
                varies = not counters.isdisjoint(walk.variables(part))
                if varies or cells.any_overlap(cells.cells_of(part.place, {}), self._written):
                    return part
        return None

    def _is_index(self, cell: Cell) -> bool:
        """Whether the cell is a plain variable that no statement sets."""
        is_plain = not cell.path and isinstance(cell.root.type, Scalar | Pointer)
        return is_plain and (cell.root in self.variables or cell not in self._written)

    def expression(self, value: Expr) -> Expr:
        if not any(var in self._values for var in walk.variables(value)):
            return value
        if isinstance(value, Read) and isinstance(value.place, Var):
            return self._read(value.place, value)
        value = walk.with_operands(value, self.expression, self._record)
        if isinstance(value, Cast) and value.type == value.operand.type and not value.is_exact:
            return value.operand
        return build.address(value.place) if isinstance(value, AddressOf) else value

    def _read(self, var: Var, use: Expr) -> Expr:
        if isinstance(value := self.value_of(var), NoValue):
            self.failed.setdefault(var, NoValue(value.reason, value.span or use.span))
            return use
        if var.storage is Storage.TEMPORARY:
            return value if use.alias is None else replace(value, alias=use.alias)
        return replace(value, alias=var, span=use.span or value.span)

    def _record(self, var: Var) -> Place:
        """A copy of a record is the original, while that stays the same."""
        if var not in self._values:
            return var
        if isinstance(value := self._read(var, build.read(var)), Read):
            return value.place
        self.failed.setdefault(var, NoValue("is not a copy of one record"))
        return var

    def _store(self, written: Iterable[Cell]) -> None:
        self._clock += 1
        for cell in written:
            if cell.path or cell.root not in self.variables:
                self._stores.setdefault(cell.root, {})[cell] = self._clock

    def _unless_stale(self, value: Expr | NoValue, since: int) -> Expr | NoValue:
        parts = value.partial or () if isinstance(value, NoValue) else (value,)
        for cell in (cell for part in parts for cell in cells.read_by(part)):
            for stored, time in self._stores.get(cell.root, {}).items():
                if time > since and stored.overlaps(cell):
                    return NoValue(f"is set from {cell.root.name}, which then changes")
        return value

    def _body(self, body: Body) -> Body:
        return tuple(new for node in body for new in self._statement(node))

    def _scope(self, body: Body) -> Body:
        new = self._body(body)
        self._store(Cell(var) for var in walk.declared_in(new))
        return new

    def _statement(self, node: Stmt) -> Iterator[Stmt]:
        match node:
            case Assign(place=Var() as var) if var in self.variables:
                value = self.expression(node.value)
                if node.tag is not MADE and speculation.has_hazard(node.value):
                    yield Evaluate(value, span=node.span, tag=node.tag)
                self.bind(var, value)
            case Declare(var=var) if var in self.variables:
                self._values[var] = lambda: _UNSET
            case Assign():
                yield self._assignment(node)
            case If():
                yield self._branch(node)
            case For():
                yield self._loop(node)
                if node.concurrency:
                    self._leave_threads(node)
            case Written():
                yield from self._as_written(node)
            case Block() | Locked() | Together():
                if not isinstance(node, Block):  # No load may move into a lock.
                    self._store(cells.written_by(node.body, self._sources))
                if body := self._scope(node.body):
                    yield replace(node, body=body)
                if isinstance(node, Together):
                    self._leave_threads(node)
            case _:
                yield walk.with_expressions(node, self.expression, self._record)
                if isinstance(node, Declare | Free):
                    self._store([Cell(node.var)])

    def _leave_threads(self, node: Stmt) -> None:
        """What threads have computed is not computed again after them, if that could differ."""
        for var in walk.assigned((node,)).intersection(self._values):
            self._values[var] = partial(self._unless_loaded, self._values[var])

    def _unless_loaded(self, binding: _Binding) -> Expr | NoValue:
        if isinstance(value := binding(), NoValue):
            return NoValue(value.reason, value.span)
        if local := [var.name for var in walk.variables(value) if var.is_thread_local]:
            return NoValue(f"is set from {local[0]}, which is thread-local")
        if load := self.data_in(value):
            return NoValue(f"is set by threads from {quoted(load)}", load.span)
        return value

    def _assignment(self, node: Assign) -> Stmt:
        new = walk.with_expressions(node, self.expression, self._record)
        assert isinstance(new, Assign)
        if (whole := walk.root(node.place)) in self.variables and whole:
            self.failed.setdefault(whole, NoValue("is changed in part", node.span))
        if walk.operation_count(new) > limits.BODY_OPERATIONS:
            values = {v: self.value_of(v) for v in walk.variables(node) if v in self._values}
            sizes = {v: walk.measure(e) for v, e in values.items() if not isinstance(e, NoValue)}
            if sizes:
                self.failed.setdefault(max(sizes, key=sizes.__getitem__), _TOO_LARGE)
        before = self._clock
        self._store(cells.cells_of(new.place, {}))
        match node.value:
            case Read(place=Var(storage=Storage.TEMPORARY) as var) if var in self._values:
                place = walk.place_operands(new.place)
                if not any(isinstance(self._unless_stale(v, before), NoValue) for v in place):
                    stored = partial(self._unless_stale, build.read(new.place), self._clock)
                    self._values[var] = partial(_first_value, self._values[var], stored)
        return new

    def _as_written(self, node: Written) -> Iterator[Stmt]:
        """It stays one statement unless it needs a loop or a variable of its own."""
        body = self._body(node.body)
        stores = [inner for inner in walk.statements(body) if isinstance(inner, Assign)]
        has_own = any(isinstance(inner, Declare) for inner in walk.statements(body)) or any(
            isinstance(store.place, Var) and store.place.storage is Storage.TEMPORARY
            for store in stores
        )
        if stores and not (has_own or walk.has_loops(body)):
            is_verbatim = node.is_verbatim and not self._sets_index(node)
            yield replace(node, body=body, is_verbatim=is_verbatim)
        else:
            yield from body

    def _sets_index(self, node: Stmt) -> bool:
        own = (var for var in walk.assigned((node,)) if var.storage is not Storage.TEMPORARY)
        return any(var in self.variables for var in own)

    def _branch(self, node: If) -> If:
        test, before, since = self.expression(node.test), self._values, self._clock
        arms, outcomes = [], []
        for arm in walk.bodies(node):
            self._values = dict(before)
            arms.append(self._scope(arm))
            outcomes.append(self._values)
        self._values = before
        holds = partial(self._unless_stale, test, since)
        for var in walk.assigned((node,)).intersection(self.variables):
            sides = [own.get(var, partial(build.read, var)) for own in outcomes]
            before[var] = self._remembered(partial(_merged, holds, *sides))
        is_whole = node.is_whole and not self._sets_index(node)
        return replace(node, test=test, then=arms[0], otherwise=arms[1], is_whole=is_whole)

    def _remembered(self, binding: _Binding) -> _Binding:
        """A value that holds at one use holds at the next, unless a store comes between."""

        @cache
        def first() -> tuple[Expr | NoValue, int]:
            return binding(), self._clock

        return lambda: self._unless_stale(*first())

    def _loop(self, loop: For) -> Stmt:
        first, mode = self.expression(loop.first), loop.concurrency
        if mode and mode.condition:
            mode = replace(mode, condition=self.expression(mode.condition))
        changed = walk.assigned((loop,)).intersection(self.variables)
        before, since = self._values, self._clock
        self._store(cells.written_by((loop,), self._sources))
        self._values = before | dict.fromkeys(changed, lambda: UNEVEN)
        self._counters.add(loop.counter)
        test = self.expression(loop.test)
        new = replace(loop, first=first, test=test, body=self._scope(loop.body), concurrency=mode)
        last, self._values = self._values, before
        end = ExitValue(loop.counter.type, loop.counter, first, test, loop.step)
        ending = partial(self._unless_stale, end, since)
        for var in changed:
            old = before.get(var, partial(build.read, var))
            before[var] = self._remembered(partial(_after_loop, ending, last[var], old))
        return new


def _first_value(one: _Binding, other: _Binding) -> Expr | NoValue:
    return other() if isinstance(value := one(), NoValue) else value


def _merged(*parts: _Binding) -> Expr | NoValue:
    return merged(*(part() for part in parts))


def _after_loop(*parts: _Binding) -> Expr | NoValue:
    return after_loop(*(part() for part in parts))


def substituted(
    body: Body, variables: Collection[Var], known: Mapping[Var, Expr], live_out: Collection[Var]
) -> tuple[Body, dict[Var, Expr], dict[Var, NoValue]]:
    """The new statements, the exit values of what is live, and the variables that failed."""
    sources = cells.sources_in(body, known)
    run = Substitution(variables, sources, cells.written_by(body, sources))
    for var, value in known.items():
        run.bind(var, run.expression(value))
    new, exits = run.run(body), {}
    for var in (var for var in walk.variables(body) if var in variables and var in live_out):
        if var not in walk.assigned(body):
            continue
        if not isinstance(last := run.value_of(var), NoValue) and (load := run.data_in(last)):
            last = NoValue(f"depends on data, in {quoted(load)}", load.span)
        if isinstance(last, NoValue):
            reason = f"{last.reason}, and may be read after the loops"
            run.failed.setdefault(var, NoValue(reason, last.span))
        else:
            exits[var] = last
    return new, exits, run.failed
