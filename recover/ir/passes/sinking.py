"""Sinking of post-increments, so that the old value needs no variable of its own.

t = k;  k = t + 1;  a[t] = 0;        ->        a[k] = 0;  k = k + 1;
"""

from collections.abc import Set
from dataclasses import replace

from recover.ir import build, walk
from recover.ir.nodes import Assign, Body, Read, Stmt, Storage, Var, Written


def with_updates_last(body: Body, variables: Set[Var]) -> Body:
    """For those of the `variables` that a statement steps, and does not otherwise mention."""

    def changed(node: Stmt) -> Stmt:
        if isinstance(node, Written) and not walk.has_loops(node.body):
            return replace(node, body=_sunk(node.body, variables))
        return walk.with_bodies(node, lambda inner: tuple(map(changed, inner)))

    return tuple(map(changed, body))


def _sunk(body: Body, variables: Set[Var]) -> Body:
    match body:
        case (
            Assign(Var(storage=Storage.TEMPORARY) as old, Read(place=Var() as var)),
            Assign() as update,
            *rest,
        ) if update.place is var and var in variables and _may_pass(update, old, tuple(rest)):
            new = walk.rewritten(
                (*rest, update), lambda e: walk.with_values(e, {old: build.read(var)})
            )
            return (*_sunk(new[:-1], variables), new[-1])
        case (first, *rest):
            return (first, *_sunk(tuple(rest), variables))
    return body


def _may_pass(update: Assign, old: Var, rest: Body) -> bool:
    is_plain = all(isinstance(node, Assign) for node in rest) and old not in walk.assigned(rest)
    is_step = {*walk.variables(update.value)} <= {old, update.place}
    return is_plain and is_step and update.place not in walk.variables(rest)
