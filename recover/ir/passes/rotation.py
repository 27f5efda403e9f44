"""Pointers that trade places in a loop keep their first values, and the turns are counted instead.

for (…) {                                  for (turns = 0; …) {
  sweep(from, to);                           if (turns % 2 == 0) sweep(from, to);
  was = from; from = to; to = was;    ->     else sweep(to, from);
}                                            turns++;
                                           }
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Function, Scalar, Stmt, Var


class Rotation(NamedTuple):
    """Each of the `pointers` gets the value of the next, by the `statements` and a `spare`."""

    pointers: tuple[Var, ...]
    spare: Var
    statements: Body


class _UnfitError(Exception):
    """The pointers are also used in a way that the count of turns does not cover."""


def rotations(body: Body) -> Iterator[Rotation]:
    """Those within loops."""
    loops = tuple(node for node in walk.statements(body) if isinstance(node, ir.Loop))
    scopes = {id(own): own for node in walk.statements(loops) for own in walk.bodies(node)}
    for scope in scopes.values():
        copies = [*map(_copy, scope)]
        for start, first in enumerate(copies):
            chain = [*first] if first else []
            for end, copy in enumerate(copies[start + 1 :] if first else (), start + 1):
                if not copy or copy[0] is not chain[-1] or copy[1] in chain[1:]:
                    break
                if copy[1] is chain[0] and chain[2:]:
                    yield Rotation(tuple(chain[1:]), chain[0], scope[start : end + 1])
                chain.append(copy[1])


def _copy(node: Stmt) -> tuple[Var, Var] | None:
    """The two variables of a statement that only sets one pointer to another."""
    match node:
        case ir.Written(body=(inner,)):
            return _copy(inner)
        case ir.Assign(place=Var(type=ir.Pointer()) as var, value=value):
            value = value.operand if isinstance(value, ir.Cast) else value
            if isinstance(value, ir.Read) and isinstance(value.place, Var):
                return var, value.place
    return None


def without_rotations(function: Function) -> tuple[Function, tuple[Rotation, ...]]:
    """The function, and the rotations that are gone from it."""
    done = []
    while found := next(filter(None, _attempts(function)), None):
        function = replace(function, body=found[1])
        done.append(found[0])
    return function, tuple(done)


def _attempts(function: Function) -> Iterator[tuple[Rotation, Body] | None]:
    body = function.body
    exposed = {*walk.addressed(body), *function.results}
    for rotation in rotations(body) if not any(map(walk.jumps, walk.statements(body))) else ():
        variables, own = (*rotation.pointers, rotation.spare), walk.statements(rotation.statements)
        inside = set(map(id, own))
        others = (node for node in walk.statements(body) if id(node) not in inside)
        read = {var for n in others for v in walk.own_expressions(n) for var in walk.variables(v)}
        is_plain = not any(
            var in exposed or var.outlives_call or var.is_restrict or var.is_volatile
            for var in variables
        )
        if (
            is_plain
            and rotation.spare not in read
            and len({v.type for v in rotation.pointers}) == 1
        ):
            try:
                yield rotation, _Counting(rotation).started(body)
            except _UnfitError:
                yield None


class _Counting:
    def __init__(self, rotation: Rotation) -> None:
        self._pointers, self._statements = rotation.pointers, rotation.statements
        self._turns = Var("turns", Scalar.LONG)

    def _rotates(self, node: Stmt) -> bool:
        own = (id(each) for each in walk.statements((node,)))
        return not set(map(id, self._statements)).isdisjoint(own)

    def _uses(self, body: Body) -> bool:
        return not set(self._pointers).isdisjoint(walk.variables(body))

    def started(self, body: Body) -> Body:
        """The count starts as late as can be, once the pointers have been set."""
        at = next((k for k, node in enumerate(body) if self._rotates(node)), None)
        if at is None:
            return body
        node, rest = body[at], body[at + 1 :]
        if isinstance(node, ir.Region | ir.If | ir.Block) and not self._uses(rest):
            return *body[:at], walk.with_bodies(node, self.started), *rest
        turns = self._turns
        opening = ir.Declare(turns, turns.type), ir.Assign(turns, ir.Const(turns.type, 0))
        return *body[:at], *opening, *self._counted(body[at:])

    def _counted(self, body: Body) -> Body:
        found: list[Stmt] = []
        runs = [(rotates, tuple(run)) for rotates, run in groupby(body, self._rotates)]
        for k, (rotates, run) in enumerate(runs):
            if rotates:
                found += (new for node in run for new in self._rotating(node))
            else:
                found += self._by_turn(run, tuple(n for _, later in runs[k + 1 :] for n in later))
        return tuple(found)

    def _rotating(self, node: Stmt) -> Body:
        if node is self._statements[0]:
            more = build.binary(build.read(self._turns), "+", build.ONE)
            return (ir.Assign(self._turns, more, span=node.span),)
        if any(node is each for each in self._statements):
            return ()
        is_concurrent = isinstance(node, ir.Loop) and node.concurrency
        if is_concurrent or self._uses(tuple(map(ir.Evaluate, walk.own_expressions(node)))):
            raise _UnfitError
        return (walk.with_bodies(node, self._counted),)

    def _by_turn(self, run: Body, later: Body) -> Body:
        """What later statements need is declared before the arms."""
        if not self._uses(run):
            return run
        needed = set(walk.variables(later))
        hoisted = tuple(n for n in run if isinstance(n, ir.Declare) and n.var in needed)
        run = tuple(node for node in run if not any(node is each for each in hoisted))
        is_set = not walk.assigned((*hoisted, *run)).isdisjoint(self._pointers)
        has_extents = any(walk.variables(size) for n in hoisted for size in walk.own_expressions(n))
        may_dangle = later and not walk.addressed(run).isdisjoint(walk.declared_in(run))
        if is_set or has_extents or may_dangle:
            raise _UnfitError
        count, arms = len(self._pointers), Body()
        phase = build.binary(build.read(self._turns), "%", build.number(count))
        for turn in reversed(range(count)):
            arm = self._after(turn, run)
            test = build.binary(phase, "==", build.number(turn))
            arms = (ir.If(test, arm, arms, is_whole=False, span=run[0].span),) if arms else arm
        return *hoisted, *arms

    def _after(self, turns: int, run: Body) -> Body:
        new = dict(
            zip(self._pointers, self._pointers[turns:] + self._pointers[:turns], strict=True)
        )
        return walk.renamed(run, lambda var: new.get(var, var))
