"""Live variables: those whose values may be read before they are set again."""

from typing import NamedTuple

from recover.ir import walk
from recover.ir.nodes import (
    Assign,
    Body,
    Break,
    Call,
    Continue,
    Declare,
    For,
    If,
    Loop,
    Return,
    Stmt,
    Var,
    While,
)

Live = frozenset[Var]
NOTHING: Live = frozenset()


class _Targets(NamedTuple):
    """What is live where each kind of jump leads."""

    of_return: Live = NOTHING
    of_break: Live = NOTHING
    of_continue: Live = NOTHING


def exposed(body: Body) -> Live:
    """The upward-exposed variables: those that the statements may read before they set them."""
    return _before(body, NOTHING, _Targets(), None)


def maybe_unset(body: Body) -> Live:
    """The variables that may be read before they are set, though the statements declare them."""

    def undeclared(nodes: Body) -> Body:
        return tuple(walk.with_bodies(n, undeclared) for n in nodes if not isinstance(n, Declare))

    return exposed(undeclared(body))


class Liveness:
    """What is live after each statement of a body, at whose end `at_end` is.

    A variable counts as read where its address is taken. What pointers read later is not seen.
    """

    def __init__(self, body: Body, at_end: Live) -> None:
        self._after: dict[int, Live] = {}
        self._body = body  # The keys are valid while it exists.
        self._has_jumps = any(map(walk.jumps, walk.statements(body)))
        self._at_end = at_end
        _before(body, at_end, _Targets(at_end), self._after)

    def after(self, node: Stmt) -> Live:
        if self._has_jumps:
            return self._at_end.union(*map(_read_in, walk.statements(self._body)))
        return self._after[id(node)]


@walk.per_node
def _read_in(node: Stmt) -> Live:
    return frozenset(var for value in walk.own_expressions(node) for var in walk.variables(value))


@walk.per_node
def _exposed_in_iteration(loop: Stmt) -> Live:
    """With those of each part on its own, where a jump or the loop's entry may lead to it."""
    if isinstance(loop, While):
        after_step = _before(loop.head, _read_in(loop), _Targets(), None)
        step = _before(loop.step, after_step, _Targets(), None)
        body = _before(loop.body, step, _Targets(of_continue=step), None)
        return body | _before(loop.head, _read_in(loop) | body, _Targets(), None)
    assert isinstance(loop, For)
    return (exposed(loop.body) | _read_in(loop)) - {loop.counter}


def _before(body: Body, live: Live, targets: _Targets, notes: dict[int, Live] | None) -> Live:
    for node in reversed(body):
        if notes is not None:
            notes[id(node)] = live | notes.get(id(node), NOTHING)
        live = _before_one(node, live, targets, notes)
    return live


def _before_one(node: Stmt, live: Live, targets: _Targets, notes: dict[int, Live] | None) -> Live:
    match node:
        case Assign(place=Var() as var) | Declare(var=var) | Call(result=Var() as var):
            return (live - {var}) | _read_in(node)
        case Return():
            return targets.of_return
        case Break():
            return targets.of_break
        case Continue():
            return targets.of_continue
        case If():
            arms = (_before(arm, live, targets, notes) for arm in walk.bodies(node))
            return _read_in(node).union(*arms)
        case Loop():
            around = live | _exposed_in_iteration(node)
            if any(isinstance(inner, Return) for inner in walk.statements((node,))):
                around |= targets.of_return
            if notes is not None:
                _note_within(node, around, targets._replace(of_break=live), notes)
            return around
    for inner in walk.bodies(node):
        live = _before(inner, live, targets, notes)
    return live | _read_in(node)


def _note_within(loop: Loop, around: Live, targets: _Targets, notes: dict[int, Live]) -> None:
    step = _before(loop.step, around, targets, notes) if isinstance(loop, While) else around
    start = _before(loop.body, step, targets._replace(of_continue=step), notes)
    if isinstance(loop, While):
        _before(loop.head, around | start | _read_in(loop), targets, notes)
