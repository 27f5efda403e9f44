"""Traversing and rewriting the IR."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import wraps
from typing import TypeVar

from recover.ir import build
from recover.ir.nodes import (
    AddressOf,
    Apply,
    Array,
    Assign,
    Assume,
    Block,
    Body,
    Call,
    Cast,
    Concurrency,
    Declare,
    Deref,
    Element,
    Evaluate,
    ExitValue,
    Expr,
    For,
    Free,
    Function,
    If,
    Locked,
    Loop,
    Member,
    Op,
    Opaque,
    Place,
    Pointer,
    Read,
    Region,
    Select,
    Stmt,
    Together,
    Type,
    Var,
    Vector,
    While,
    Written,
)

Change = Callable[[Expr], Expr]
_Node = TypeVar("_Node", bound=Expr | Stmt | Function)
_Fact = TypeVar("_Fact")


def per_node(compute: Callable[[_Node], _Fact]) -> Callable[[_Node], _Fact]:
    """Remember a function's result on the node, since passes share subtrees."""
    key = f"{compute.__module__}.{compute.__name__}"

    @wraps(compute)
    def remembered(node: _Node) -> _Fact:
        known = vars(node)
        if key not in known:
            known[key] = compute(node)
        fact: _Fact = known[key]
        return fact

    return remembered


def root(place: Place) -> Var | None:
    """The variable that the place is part of; None if a pointer leads to it."""
    while isinstance(place, Element | Member):
        place = place.array if isinstance(place, Element) else place.record
    return place if isinstance(place, Var) else None


def place_operands(place: Place) -> tuple[Expr, ...]:
    """The pointer and the subscripts that say where a place is."""
    match place:
        case Deref():
            return (place.pointer,)
        case Element():
            return (*place_operands(place.array), place.index)
        case Member():
            return place_operands(place.record)
    return ()


def extents(type_: Type) -> tuple[Expr, ...]:
    """Those of the arrays in a type, or behind its pointers."""
    if isinstance(type_, Array):
        return (*filter(None, [type_.extent]), *extents(type_.element))
    return extents(type_.target) if isinstance(type_, Pointer) else ()


def operands(value: Expr) -> tuple[Expr, ...]:
    match value:
        case Op() | Apply():
            return value.operands
        case Read() | AddressOf():
            return place_operands(value.place)
        case Cast():
            return (value.operand, *extents(value.type))
        case Select():
            return value.test, value.then, value.otherwise
        case ExitValue():
            return value.first, value.test
    return ()


def subexpressions(*values: Expr) -> Iterator[Expr]:
    """Each node before its operands. One that is shared comes once."""
    waiting, seen = list(reversed(values)), set()
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen.add(id(value))
            yield value
            waiting += reversed(operands(value))


def bodies(node: Stmt) -> tuple[Body, ...]:
    match node:
        case If():
            return node.then, node.otherwise
        case While():
            return node.head, node.body, node.step
        case For() | Block() | Written() | Region() | Locked() | Together():
            return (node.body,)
    return ()


def statements(body: Body) -> Iterator[Stmt]:
    """Each statement before those within it."""
    waiting = list(reversed(body))
    while waiting:
        yield (node := waiting.pop())
        for inner in reversed(bodies(node)):
            waiting += reversed(inner)


def own_expressions(node: Stmt) -> tuple[Expr, ...]:
    """Those that are not in a nested statement. Of an assigned place, they are its operands."""
    match node:
        case Assign():
            return (*place_operands(node.place), node.value)
        case Evaluate():
            return (node.value,)
        case Declare():
            return extents(node.type)
        case Assume() | If():
            return (node.test,)
        case Call():
            return node.arguments
        case Opaque():
            return node.operands
        case Loop():
            first = node.first if isinstance(node, For) else None
            condition = node.concurrency.condition if node.concurrency else None
            return tuple(filter(None, (first, node.test, condition)))
    return ()


def expressions(body: Body) -> Iterator[Expr]:
    """Every expression in the statements, at any depth."""
    return subexpressions(*(value for node in statements(body) for value in own_expressions(node)))


def defined_by(node: Stmt) -> Var | None:
    """The variable that the statement itself declares, frees, or sets in whole or in part."""
    match node:
        case Assign():
            return root(node.place)
        case Declare() | Free():
            return node.var
        case Call():
            return node.result
        case For():
            return node.counter
    return None


@per_node
def _variables_in(value: Expr) -> Mapping[Var, None]:
    own = root(value.place) if isinstance(value, Read | AddressOf) else None
    found: dict[Var, None] = {own: None} if own else {}
    for operand in operands(value):
        found.update(_variables_in(operand))
    if isinstance(value, ExitValue):
        found.pop(value.counter, None)
    return found


def variables(node: Expr | Stmt | Body) -> list[Var]:
    """Those that are mentioned, in the order of the text."""
    if isinstance(node, Expr):
        return list(_variables_in(node))
    found: dict[Var, None] = {}
    for inner in statements(node if isinstance(node, tuple) else (node,)):
        if own := defined_by(inner):
            found[own] = None
        for value in own_expressions(inner):
            found.update(_variables_in(value))
    return list(found)


@per_node
def _assigned_in(node: Stmt) -> frozenset[Var]:
    own = filter(None, [defined_by(node)])
    return frozenset(own).union(*(_assigned_in(each) for body in bodies(node) for each in body))


def assigned(body: Body) -> frozenset[Var]:
    """The variables that the statements declare or set by name."""
    return frozenset[Var]().union(*map(_assigned_in, body))


def addressed(body: Body) -> set[Var]:
    """The variables of which the statements take an address."""
    return addressed_in(*(value for node in statements(body) for value in own_expressions(node)))


def addressed_in(*values: Expr) -> set[Var]:
    places = (value.place for value in subexpressions(*values) if isinstance(value, AddressOf))
    return set(filter(None, map(root, places)))


@per_node
def measure(value: Expr) -> tuple[int, int]:
    """The number of nodes that the expression has as a tree, and its depth."""
    parts = [*map(measure, operands(value))]
    return 1 + sum(size for size, _ in parts), 1 + max((depth for _, depth in parts), default=0)


def operation_count(node: Stmt) -> int:
    """That of a statement's own expressions, with each `min` and `max` written out as `?:`."""
    return sum(map(_written_out, own_expressions(node)))


@per_node
def _written_out(value: Expr) -> int:
    copies = 2 if isinstance(value, Op) and value.operator in ("min", "max") else 1
    return 1 + copies * sum(map(_written_out, operands(value)))


def jumps(node: Stmt) -> bool:
    """Whether it may be entered from elsewhere or go on elsewhere, as a label and a `goto` do."""
    return isinstance(node, Opaque) and node.jumps


def has_loops(body: Body) -> bool:
    return any(
        isinstance(node, Loop) or (isinstance(node, Opaque) and node.has_loops)
        for node in statements(body)
    )


def declared_in(body: Body) -> Iterator[Var]:
    """The variables that last to the end of this body."""
    for node in body:
        if isinstance(node, Declare):
            yield node.var
        elif isinstance(node, Written | Region):
            yield from declared_in(node.body)


def callees(body: Body) -> list[str]:
    found: list[str] = []
    for node in statements(body):
        if isinstance(node, Call | Opaque):
            found += [node.callee] if isinstance(node, Call) else node.callees
    return list(dict.fromkeys(found))


def with_extents(type_: Type, change: Change) -> Type:
    if isinstance(type_, Array) and not isinstance(type_, Vector):
        return Array(with_extents(type_.element, change), type_.extent and change(type_.extent))
    return Pointer(with_extents(type_.target, change)) if isinstance(type_, Pointer) else type_


def with_place_operands(
    place: Place, change: Change, base: Callable[[Var], Place] = lambda var: var
) -> Place:
    """The place with its operands changed, and with `base` of its root."""
    match place:
        case Deref():
            return build.deref(change(place.pointer))
        case Element():
            return Element(with_place_operands(place.array, change, base), change(place.index))
        case Member():
            return Member(with_place_operands(place.record, change, base), place.name)
    return base(place)


def with_operands(
    value: Expr, change: Change, base: Callable[[Var], Place] = lambda var: var
) -> Expr:
    """The node with its direct operands changed. The type of a pointer follows theirs."""
    span, alias = value.span, value.alias
    match value:
        case Op():
            new = tuple(map(change, value.operands))
            type_ = new[0].type if isinstance(value.type, Pointer) else value.type
            return Op(type_, value.operator, new, value.wraps, span=span, alias=alias)
        case Read():
            place = with_place_operands(value.place, change, base)
            return Read(place.type, place, span=span, alias=alias)
        case AddressOf():
            place = with_place_operands(value.place, change, base)
            return AddressOf(Pointer(place.type), place, span=span, alias=alias)
        case Apply():
            return replace(value, operands=tuple(map(change, value.operands)))
        case Cast():
            type_ = with_extents(value.type, change)
            return Cast(type_, change(value.operand), value.is_exact, span=span, alias=alias)
        case Select():
            test, then, otherwise = map(change, operands(value))
            return Select(then.type, test, then, otherwise, span=span, alias=alias)
        case ExitValue():
            return replace(value, first=change(value.first), test=change(value.test))
    return value


def with_values(value: Expr, values: Mapping[Var, Expr]) -> Expr:
    """The expression with these values in the place of some variables."""
    done: dict[int, Expr] = {}

    def changed(part: Expr) -> Expr:
        if values.keys().isdisjoint(_variables_in(part)):
            return part
        if isinstance(part, Read) and isinstance(part.place, Var):
            return replace(values[part.place], alias=part.alias, span=part.span)
        if id(part) not in done:
            done[id(part)] = with_operands(part, changed)
        return done[id(part)]

    return changed(value)


def with_bodies(node: Stmt, change: Callable[[Body], Body]) -> Stmt:
    match node:
        case If():
            return replace(node, then=change(node.then), otherwise=change(node.otherwise))
        case While():
            head, body, step = map(change, bodies(node))
            return replace(node, head=head, body=body, step=step)
        case For() | Block() | Written() | Region() | Locked() | Together():
            return replace(node, body=change(node.body))
    return node


def with_expressions(
    node: Stmt, change: Change, base: Callable[[Var], Place] = lambda var: var
) -> Stmt:
    """The statement with its `own_expressions` changed."""
    match node:
        case Assign():
            place = with_place_operands(node.place, change, base)
            return replace(node, place=place, value=change(node.value))
        case Evaluate():
            return replace(node, value=change(node.value))
        case Declare():
            return replace(node, type=with_extents(node.type, change))
        case Assume() | If():
            return replace(node, test=change(node.test))
        case Call():
            return replace(node, arguments=tuple(map(change, node.arguments)))
        case Opaque():
            return replace(node, operands=tuple(map(change, node.operands)))
        case Loop():
            if (mode := node.concurrency) and mode.condition:
                mode = replace(mode, condition=change(mode.condition))
            if isinstance(node, For):
                node = replace(node, first=change(node.first))
            return replace(node, test=change(node.test), concurrency=mode)
    return node


def rewritten(body: Body, change: Change) -> Body:
    """The statements with all their outermost expressions changed, at any depth."""
    return tuple(
        with_bodies(with_expressions(node, change), lambda inner: rewritten(inner, change))
        for node in body
    )


def renamed_in(value: Expr, new: Callable[[Var], Var]) -> Expr:
    value = with_operands(value, lambda operand: renamed_in(operand, new), new)
    return replace(value, counter=new(value.counter)) if isinstance(value, ExitValue) else value


def renamed(body: Body, new: Callable[[Var], Var]) -> Body:
    """The statements with another variable for each one that they mention."""

    def changed(node: Stmt) -> Stmt:
        node = with_expressions(node, lambda value: renamed_in(value, new), new)
        if isinstance(node, Declare | Free):
            node = replace(node, var=new(node.var))
        elif isinstance(node, Call) and node.result:
            node = replace(node, result=new(node.result))
        elif isinstance(node, For):
            node = replace(node, counter=new(node.counter))
        if isinstance(node, Loop) and node.concurrency:
            node = replace(node, concurrency=_renamed_clauses(node.concurrency, new))
        return with_bodies(node, lambda inner: renamed(inner, new))

    return tuple(map(changed, body))


def _renamed_clauses(mode: Concurrency, new: Callable[[Var], Var]) -> Concurrency:
    return replace(
        mode,
        counter=mode.counter and new(mode.counter),
        private=tuple(map(new, mode.private)),
        firstprivate=tuple(map(new, mode.firstprivate)),
        read_only=tuple(map(new, mode.read_only)),
        lastprivate=tuple(map(new, mode.lastprivate)),
        reductions=tuple((new(var), operator) for var, operator in mode.reductions),
        shared=tuple(map(new, mode.shared)),
    )
