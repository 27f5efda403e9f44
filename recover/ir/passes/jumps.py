"""Jump elimination: `continue`, early returns, and a `break` that opens a body become tests.

for (…) {                              for (…; test && !done; …)
  if (done) break;                       if (!skip)
  if (skip) continue;        ->            work;
  work;
}
"""

from dataclasses import replace

from recover.ir import build, liveness, walk
from recover.ir.nodes import (
    Assign,
    Block,
    Body,
    Break,
    Const,
    Continue,
    Evaluate,
    Free,
    If,
    Loop,
    Opaque,
    Read,
    Return,
    Stmt,
    Var,
    While,
    Written,
)

JUMPS: dict[type[Stmt], str] = {
    Break: "'break' cannot be part of a region; move its test into the loop's condition",
    Continue: "this 'continue' cannot be part of a region; use 'if'",
    Return: "'return' cannot be part of a region; end the region before it",
}
"""What to say of one that is left."""
_MOST_COPIES = 256
"""What follows an `if` is copied into each arm that gets there, which can double it each time."""


def without_loop_jumps(body: Body) -> Body:
    """The statements with each loop's own jumps as tests, where that can be done."""

    def changed(node: Stmt) -> Stmt:
        node = walk.with_bodies(node, without_loop_jumps)
        if isinstance(node, While):
            node = _with_breaks_in_test(node)
        if isinstance(node, Loop):
            return replace(node, body=_Folding(Continue).without(node.body))
        return node

    has_jumps = any(isinstance(node, Break | Continue) for node in walk.statements(body))
    return tuple(map(changed, body)) if has_jumps and not _has_labels(body) else body


def without_returns(body: Body) -> Body:
    """For the statements of a function. A `Return` in a loop stays."""
    return body if _has_labels(body) else _Folding(Return).without(body)


def with_one_status(body: Body, results: tuple[Var, ...]) -> Body:
    """Where each way through sets the result to one constant, only the last statement does."""

    def is_setting(node: Stmt) -> bool:
        return walk.defined_by(node) in results

    def without(nodes: Body) -> Body:
        kept = (walk.with_bodies(node, without) for node in nodes if not is_setting(node))
        return tuple(node for node in kept if not isinstance(node, Written) or node.body)

    nodes = [*walk.statements(body)]
    settings = [*filter(is_setting, nodes)]
    if len(settings) < 2 or len({*settings}) > 1 or not isinstance(last := settings[-1], Assign):
        return body
    is_plain = not any(isinstance(node, Return) or walk.jumps(node) for node in nodes)
    is_read = any(isinstance(v, Read) and v.place in results for v in walk.expressions(body))
    is_always = not liveness.exposed((*body, Evaluate(build.read(last.place)))) & {*results}
    if is_plain and is_always and not is_read and isinstance(last.value, Const):
        return *without(body), last
    return body


def _has_labels(body: Body) -> bool:
    """Code that follows a jump is dead only if no other jump can lead to it."""
    return any(isinstance(node, Opaque) and node.jumps for node in walk.statements(body))


def _with_breaks_in_test(loop: While) -> While:
    test, body = loop.test, _unwrapped(loop.body)
    while body and not (loop.tests_last or loop.concurrency):
        match body[0]:
            case If(otherwise=()) as first if [*map(type, _unwrapped(first.then))] == [Break]:
                test, body = build.binary(test, "&&", build.negation(first.test)), body[1:]
            case _:
                break
    return loop if test is loop.test else replace(loop, test=test, body=body)


def _unwrapped(body: Body) -> Body:
    return _unwrapped(body[0].body) if len(body) == 1 and isinstance(body[0], Block) else body


def ended(scope: Body) -> Body:
    """What is put after these statements must not find their variables by way of a pointer."""
    addressed = walk.addressed(scope)
    return *scope, *(Free(var) for var in walk.declared_in(scope) if var in addressed)


class _Folding:
    """Takes out the jumps of one kind, all of which lead to the end of the statements."""

    def __init__(self, kind: type[Stmt]) -> None:
        self._kind, self._copies = kind, 0

    def without(self, body: Body) -> Body:
        at = next((k for k, node in enumerate(body) if self._jumps(node)), None)
        if at is None or self._copies > _MOST_COPIES:
            return body
        before, node, rest = body[:at], body[at], body[at + 1 :]
        if isinstance(node, Block | Written):
            inner = ended(node.body) if isinstance(node, Block) and rest else node.body
            return before + self.without(inner + rest)
        if not isinstance(node, If):
            return before
        self._copies += 1
        arms = (ended(arm) + rest if rest else arm for arm in (node.then, node.otherwise))
        then, otherwise = map(self.without, arms)
        if then:
            return (*before, If(node.test, then, otherwise, span=node.span))
        return (*before, If(build.negation(node.test), otherwise, span=node.span))

    def _jumps(self, node: Stmt) -> bool:
        if isinstance(node, If | Block | Written):
            return any(self._jumps(inner) for body in walk.bodies(node) for inner in body)
        return isinstance(node, self._kind)
