"""A flow-sensitive points-to analysis of the buffers that a function allocates.

A buffer is the function's own if only plain local pointers lead to it, it is freed at most once and
by its start, and none of those pointers is used afterwards. Its allocation is taken to succeed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Call, Expr, Function, Module, Pointer, Stmt, Var
from recover.ir.passes.library.calls import library_name
from recover.ir.passes.library.states import (
    NULL,
    UNKNOWN,
    Kind,
    State,
    Value,
    Values,
    is_freeable,
    joined,
    moved,
)

BADLY_FREED = "may be freed by a pointer that malloc has not given for it"
_ESCAPES = "has its address kept in memory, returned or made a number"
_ENDED = "may be used after it is freed, or after the arm or the iteration that allocates it"


def receiver(call: Call) -> Var | None:
    """The variable whose address `posix_memalign` is given."""
    address = call.arguments[0]
    while isinstance(address, ir.Cast):
        address = address.operand
    place = address.place if isinstance(address, ir.AddressOf) else None
    return place if isinstance(place, Var) and isinstance(place.type, Pointer) else None


class Lifetimes:
    """Follows the buffers from some `sites`. The rest stands only if none of them is `lost`."""

    def __init__(self, module: Module, function: Function, sites: Collection[int]) -> None:
        self._module, self._sites = module, sites
        self.lost: dict[int, str | ir.Opaque] = {}
        """Each with what happens to the buffer, or the unread code across which it is in use."""
        self.leaked: set[int] = set()
        self.tested: set[int] = set()
        """Those of which the function asks whether they exist."""
        self.before: dict[int, State] = {}
        """By the `id` of each statement that can be reached."""
        self.targets: dict[int, ir.Type] = {}
        """What the first typed pointer to each buffer leads to."""
        self.holders: dict[int, list[Var]] = defaultdict(list)
        self.outlasted: set[int] = set()
        """The blocks that end before a buffer which they allocate."""
        self._jumps: dict[type[Stmt], list[State]] = defaultdict(list)
        nodes = [*walk.statements(function.body)]
        self._on_stack = {id(node) for node in nodes if library_name(module, node) == "alloca"}
        given = (v for n in nodes if not self._receiver(n) for v in walk.own_expressions(n))
        self._exposed = {*function.results, *walk.addressed_in(*given)}
        end = self._after(function.body, State({}, frozenset()))
        for state in filter(None, (end, *self._jumps[ir.Return])):
            self.leaked |= state.allocated

    def _receiver(self, node: Stmt) -> Var | None:
        is_posix = library_name(self._module, node) == "posix_memalign"
        return receiver(node) if is_posix and isinstance(node, Call) else None

    def _allocated_in(self, body: Body) -> set[int]:
        return {id(node) for node in walk.statements(body) if id(node) in self._sites}

    def _ended(self, state: State | None, sites: Collection[int]) -> State | None:
        if not (state and sites):
            return state
        self.leaked |= state.allocated.intersection(sites)
        return state.without(sites)

    def _scope(self, body: Body, state: State | None) -> State | None:
        """An array ends with the arm or the iteration that declares it."""
        return self._ended(self._after(body, state), self._allocated_in(body))

    def _after(self, body: Body, state: State | None) -> State | None:
        for node in body:
            if state:
                self.before[id(node)] = joined([state, self.before.get(id(node))]) or state
                state = self._after_one(node, state)
        return state

    def _after_one(self, node: Stmt, state: State) -> State | None:
        match node:
            case ir.Assign(place=Var() as var):
                return self._set(var, self._value(node.value, state), state)
            case ir.Assign():
                self._address(node.place, state)
                self._lose(self._value(node.value, state))
            case ir.Declare():
                return state.with_value(node.var, UNKNOWN)
            case ir.Evaluate():
                self._value(node.value, state)
            case ir.Assume():
                self._test(node.test, state)
            case ir.Return() | ir.Break() | ir.Continue():
                self._jumps[type(node)].append(state)
                return None
            case ir.If():
                known = build.number_in(self._test(node.test, state))
                arms = walk.bodies(node) if known is None else [walk.bodies(node)[not known]]
                run = self._scope if known is None else self._block
                return joined([run(arm, state) for arm in arms])
            case ir.Loop():
                return self._loop(node, state)
            case ir.Block():
                return self._block(node.body, state)
            case ir.Written() | ir.Region():
                return self._after(node.body, state)
            case ir.Locked() | ir.Together():
                after = self._scope(node.body, state)
                freed = state.allocated - (after.allocated if after else frozenset())
                self._lose_sites(freed, "is freed by one thread of several")
                return after
            case Call() | ir.Opaque():
                return self._call(node, state)
        return state

    def _test(self, test: Expr, state: State) -> Expr:
        self._value(test, state)
        return self._settled(test, state)

    def _settled(self, test: Expr, state: State) -> Expr:
        if (settled := state.settled(test)) is not test:
            self.tested.update(each.site for var in walk.variables(test) for each in state.of(var))
        return settled

    def _block(self, body: Body, state: State) -> State | None:
        """What `alloca` gives ends with its function, which may have been this block."""
        own = self._allocated_in(body)
        after = self._ended(self._after(body, state), own & self._on_stack)
        if after and not after.allocated.isdisjoint(own):
            self.outlasted.add(id(body))
        return after

    def _loop(self, loop: ir.Loop, entry: State) -> State | None:
        kinds: tuple[type[Stmt], ...] = ir.Break, ir.Continue
        outer = {kind: self._jumps.pop(kind, []) for kind in kinds}
        head, step = (loop.head, loop.step) if isinstance(loop, ir.While) else ((), ())
        for var in loop.concurrency.private if loop.concurrency else ():
            entry = entry.with_value(var, entry.of(var) | UNKNOWN)
        own, state, last = self._allocated_in((loop,)), entry, None
        while state != last:
            last, tested = state, self._scope(head, state)
            for value in walk.own_expressions(loop):
                self._value(value, tested or state)
            end = self._after(loop.body, joined([tested, state]))
            end = self._ended(joined([end, *self._jumps[ir.Continue]]), own)
            state = joined([state, self._scope(step, end)]) or state
        after = self._ended(joined([tested, *self._jumps[ir.Break]]), own)
        self._jumps.update(outer)
        return after

    def _call(self, node: Call | ir.Opaque, state: State) -> State:
        result = node.result if isinstance(node, Call) else None
        given = [self._value(value, state) for value in walk.own_expressions(node)]
        pointer = self._receiver(node)
        if id(node) in self._sites:
            start = frozenset([Value(Kind.START, id(node))])
            state = state._replace(allocated=state.allocated | {id(node)})
            state = self._set(pointer, start, state)
            return self._set(result, NULL if pointer else start, state)
        if library_name(self._module, node) == "free" and is_freeable(given[0]):
            sites = {value.site for value in given[0]} - {0}
            self._lose_sites(sites if len(sites) > 1 else sites & self._on_stack, BADLY_FREED)
            self.leaked |= sites if Value(Kind.ZERO) in given[0] else set()
            return state.without(sites)
        # No SCoP reaches past this statement, and a buffer has to stay within one.
        name = node.callee.removeprefix("__builtin_") if isinstance(node, Call) else ""
        if name == "free":
            self._lose(given[0] if given else (), BADLY_FREED)
        cause = node if isinstance(node, ir.Opaque) else f"is in use across a call of {name}"
        self._lose_sites(state.allocated, cause)
        return self._set(pointer, UNKNOWN, self._set(result, UNKNOWN, state))

    def _set(self, var: Var | None, values: Values, state: State) -> State:
        if var is None:
            return state
        if var in self._exposed or var.outlives_call or var.is_volatile:
            self._lose(values)
            return state
        for site in (value.site for value in values if value.site):
            self.holders[site] += [] if var in self.holders[site] else [var]
        self._note_type(var.type, values)
        return state.with_value(var, values)

    def _note_type(self, type_: ir.Type, values: Values) -> None:
        if isinstance(type_, Pointer) and type_.target != ir.VOID:
            for value in values:
                self.targets.setdefault(value.site, type_.target)

    def _lose(self, values: Iterable[Value], cause: str = _ESCAPES) -> None:
        self._lose_sites((value.site for value in values if value.site), cause)

    def _lose_sites(self, sites: Iterable[int], cause: str | ir.Opaque) -> None:
        self.lost = dict.fromkeys(sites, cause) | self.lost

    def _address(self, place: ir.Place, state: State) -> Values:
        found = [self._value(value, state) for value in walk.place_operands(place)]
        return UNKNOWN if walk.root(place) else moved(found[0])

    def _value(self, value: Expr, state: State) -> Values:
        """What the expression may be. A buffer that it misuses is lost."""
        match value:
            case ir.Const(type=Pointer()):
                return NULL
            case ir.Read(place=Var() as var):
                self._lose((each for each in state.of(var) if each.kind is Kind.DANGLING), _ENDED)
                return state.of(var)
            case ir.Read() | ir.AddressOf():
                address = self._address(value.place, state)
                return UNKNOWN if isinstance(value, ir.Read) else address
        parts = [self._value(operand, state) for operand in walk.operands(value)]
        match value:
            case ir.Cast(type=Pointer()):
                self._note_type(value.type, parts[0])
                return parts[0]
            case ir.Op(type=Pointer()):
                return moved(parts[0])
            case ir.Select():
                return parts[1] | parts[2]
            case ir.Cast():
                self._lose(parts[0])
        is_false = build.is_truth(value) and build.number_in(self._settled(value, state)) == 0
        return NULL if is_false else UNKNOWN

    def value_before(self, node: Stmt, value: Expr) -> Values:
        return self._value(value, self.before[id(node)])
