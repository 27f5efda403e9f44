"""Operands whose order C leaves open. They are lowered from left to right, and may run otherwise.

Where that could matter, their calls are marked, and no later stage follows one that has effects.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from recover.frontends.c.builder.context import Context, Lanes, UnreadError
from recover.frontends.c.builder.mentions import is_private_vector
from recover.ir import nodes as ir, walk
from recover.ir.nodes import Body, Expr, Place, Stmt, Var

_Operand = TypeVar("_Operand", bound=Expr | Place)


def unsequenced(cx: Context, *lowerings: Callable[[], _Operand]) -> list[_Operand]:
    """Lower each operand. Of a place, only the address is computed here."""
    ends, found = [len(cx.out)], []
    for lower in lowerings:
        found.append(lower())
        ends.append(len(cx.out))
    parts = [tuple(cx.out[start:end]) for start, end in pairwise(ends)]
    for k in (k for k, part in enumerate(parts) if _has_call(part)):
        others = [n for j, part in enumerate(parts) if j != k for n in part]
        values = [v for j, each in enumerate(found) if j != k for v in _computed(each)]
        if any(_is_shared(cx, place) for place in _stored(tuple(others))):
            raise UnreadError("C does not say whether its call or its store comes first; split it")
        loads = _loaded([*values, *walk.expressions(tuple(others))])
        if _has_call(tuple(others)) or any(_is_shared(cx, place) for place in loads):
            cx.out[ends[k] : ends[k + 1]] = _marked(parts[k])
    return found


def in_any_order(cx: Context, start: int) -> None:
    """For the statements from `start` on, which compute the values of a braced initializer."""
    effects = tuple(cx.out[start:])
    own = {node.var for node in effects if isinstance(node, ir.Declare)}
    roots = map(walk.root, _stored(effects))
    if not all(var and (var in own or var.storage is ir.Storage.TEMPORARY) for var in roots):
        raise UnreadError("C does not say in which order its values are computed; split it")
    cx.out[start:] = _marked(effects)


def _has_call(body: Body) -> bool:
    return any(isinstance(node, ir.Call) for node in walk.statements(body))


def _computed(operand: Expr | Place) -> Sequence[Expr]:
    if isinstance(operand, Lanes):
        return [operand.term]
    return [operand] if isinstance(operand, Expr) else walk.place_operands(operand)


def _stored(body: Body) -> Iterator[Place]:
    return (node.place for node in walk.statements(body) if isinstance(node, ir.Assign))


def _loaded(values: Sequence[Expr]) -> Iterator[Place]:
    return (part.place for part in walk.subexpressions(*values) if isinstance(part, ir.Read))


def _is_shared(cx: Context, place: Place) -> bool:
    """Whether a callee could reach it. Any `&` before a variable's name may take its address."""
    if (var := walk.root(place)) and var is not place and is_private_vector(cx, var):
        return False
    if not isinstance(place, Var) or place.outlives_call:
        return True
    if place.storage is ir.Storage.TEMPORARY:
        return False
    words = cx.file.index.source.words_in(cx.function.body) if cx.function else ["&", place.name]
    return ("&", place.name) in pairwise(word for word in words if word != "(")


def _marked(body: Body) -> Body:
    def marked(node: Stmt) -> Stmt:
        if isinstance(node, ir.Call):
            return replace(node, is_unsequenced=True)
        return walk.with_bodies(node, _marked)

    return tuple(map(marked, body))
