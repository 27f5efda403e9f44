"""A flow-sensitive points-to analysis of the buffers that a function allocates.

A buffer is the function's own if only plain local pointers lead to it, it is freed at most once and
by its start, and none of those pointers is used afterwards. Its allocation is taken to succeed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Call, Expr, Function, Module, Pointer, Stmt, Var
from recover.ir.passes.library.calls import library_name
from recover.ir.passes.speculation import has_hazard

BADLY_FREED = "may be freed by a pointer that malloc has not given for it"
_ESCAPES = "has its address kept in memory, returned or made a number"
_ENDED = "may be used after it is freed, or after the arm or the iteration that allocates it"


class Kind(Enum):
    START = auto()
    INSIDE = auto()
    DANGLING = auto()
    ZERO = auto()
    OTHER = auto()


class Value(NamedTuple):
    """`site` is the `id` of the call that allocates the buffer, if it is about one."""

    kind: Kind
    site: int = 0


Values = frozenset[Value]
_ZERO, _OTHER = frozenset([Value(Kind.ZERO)]), frozenset([Value(Kind.OTHER)])


class State(NamedTuple):
    """What each variable may hold, and the buffers that may not have been freed."""

    values: Mapping[Var, Values]
    allocated: frozenset[int]

    def of(self, var: Var) -> Values:
        return self.values.get(var, _OTHER)

    def with_value(self, var: Var, values: Values) -> State:
        return (
            self if self.of(var) == values else self._replace(values={**self.values, var: values})
        )

    def without(self, sites: Collection[int]) -> State:
        values = {
            var: frozenset(Value(Kind.DANGLING, v.site) if v.site in sites else v for v in own)
            for var, own in self.values.items()
        }
        return State(values, self.allocated.difference(sites))

    def _are_same(self, *pointers: Expr) -> bool | None:
        """Known if one is the start of a buffer, and the other is too, or leads to none."""
        reads = (each.operand if isinstance(each, ir.Cast) else each for each in pointers)
        places = [each.place for each in reads if isinstance(each, ir.Read)]
        held = [self.of(var) for var in places if isinstance(var, Var)]
        values = [value for own in held for value in own]
        kinds = {value.kind for value in values}
        if len(held) == len(values) == 2 and Kind.START in kinds <= {Kind.START, Kind.OTHER}:
            return values[0] == values[1]
        return None

    def settled(self, test: Expr) -> Expr:
        """The test, less the parts that ask whether an allocation has failed, or which it is."""
        match test:
            case ir.Read(place=Var() as var):
                kinds = {value.kind for value in self.of(var)}
                return build.ZERO if kinds == {Kind.ZERO} else build.ONE if kinds == _SET else test
            case ir.Cast(type=Pointer() | ir.Scalar.BOOL) | ir.Cast(operand=ir.Op(operator="!")):
                return _if_known(self.settled(test.operand), test)
            case ir.Op(operator="!", operands=(operand,)):
                known = build.number_in(inner := self.settled(operand))
                if known is not None:
                    return build.number(int(not known))
                return test if inner is operand else build.negation(inner)
            case ir.Op(operator="==" | "!=", operands=(left, right)):
                others = [v for v in (left, right) if not (isinstance(v, ir.Const) and not v.value)]
                if len(others) == 1:
                    is_set = others[0] if test.operator == "!=" else build.negation(others[0])
                    return _if_known(self.settled(is_set), test)
                if (is_same := self._are_same(left, right)) is not None:
                    return build.number(int(is_same == (test.operator == "==")))
            case ir.Op(operator="&&" | "||", operands=(left, right)):
                first, second = self.settled(left), self.settled(right)
                if (known := build.number_in(first)) is not None:
                    return first if bool(known) == (test.operator == "||") else second
                known = build.number_in(second)
                decides = known is not None and bool(known) == (test.operator == "||")
                if decides and not has_hazard(first):
                    return second
                if first is not left or second is not right:
                    return build.binary(first, test.operator, second)
        return test


_SET = {Kind.START}


def after_success(pointers: Iterable[Var], statuses: Iterable[Var]) -> State:
    """Each pointer has a buffer, and each status is 0."""
    values = {var: frozenset([Value(Kind.START, id(var))]) for var in pointers}
    return State(values | dict.fromkeys(statuses, _ZERO), frozenset())


def _if_known(settled: Expr, test: Expr) -> Expr:
    return test if build.number_in(settled) is None else settled


def _joined(states: Iterable[State | None]) -> State | None:
    if not (reached := [state for state in states if state]):
        return None
    variables = {var for state in reached for var in state.values}
    values = {var: Values().union(*(state.of(var) for state in reached)) for var in variables}
    return State(values, frozenset[int]().union(*(state.allocated for state in reached)))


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
                self.before[id(node)] = _joined([state, self.before.get(id(node))]) or state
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
                return state.with_value(node.var, _OTHER)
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
                return _joined([run(arm, state) for arm in arms])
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
            entry = entry.with_value(var, entry.of(var) | _OTHER)
        own, state, last = self._allocated_in((loop,)), entry, None
        while state != last:
            last, tested = state, self._scope(head, state)
            for value in walk.own_expressions(loop):
                self._value(value, tested or state)
            end = self._after(loop.body, _joined([tested, state]))
            end = self._ended(_joined([end, *self._jumps[ir.Continue]]), own)
            state = _joined([state, self._scope(step, end)]) or state
        after = self._ended(_joined([tested, *self._jumps[ir.Break]]), own)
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
            return self._set(result, _ZERO if pointer else start, state)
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
        return self._set(pointer, _OTHER, self._set(result, _OTHER, state))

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
        return _OTHER if walk.root(place) else _moved(found[0])

    def _value(self, value: Expr, state: State) -> Values:
        """What the expression may be. A buffer that it misuses is lost."""
        match value:
            case ir.Const(type=Pointer()):
                return _ZERO
            case ir.Read(place=Var() as var):
                self._lose((each for each in state.of(var) if each.kind is Kind.DANGLING), _ENDED)
                return state.of(var)
            case ir.Read() | ir.AddressOf():
                address = self._address(value.place, state)
                return _OTHER if isinstance(value, ir.Read) else address
        parts = [self._value(operand, state) for operand in walk.operands(value)]
        match value:
            case ir.Cast(type=Pointer()):
                self._note_type(value.type, parts[0])
                return parts[0]
            case ir.Op(type=Pointer()):
                return _moved(parts[0])
            case ir.Select():
                return parts[1] | parts[2]
            case ir.Cast():
                self._lose(parts[0])
        is_false = build.is_truth(value) and build.number_in(state.settled(value)) == 0
        return _ZERO if is_false else _OTHER

    def value_before(self, node: Stmt, value: Expr) -> Values:
        return self._value(value, self.before[id(node)])


def is_freeable(values: Values) -> bool:
    return all(value.kind in (Kind.START, Kind.ZERO) for value in values)


def _moved(values: Values) -> Values:
    return frozenset(Value(Kind.INSIDE if v.site else Kind.OTHER, v.site) for v in values)
