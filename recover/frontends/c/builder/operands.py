"""Lowering an expression in a place that asks for a test, an integer or a constant."""

from recover.frontends.c.builder import layouts, parsing
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, Lanes
from recover.frontends.c.builder.operations import as_integer, as_test
from recover.frontends.c.builder.parsing import Node, tokens_of
from recover.ir import build, lanes, walk
from recover.ir.nodes import AddressOf, Evaluate, Expr, Read, Var


def test(cx: Context, node: Node) -> Expr:
    return as_test(cx.value(node))


def integer(cx: Context, node: Node) -> Expr:
    found = cx.value(node)
    if not build.is_integer(found.type):
        return as_integer(found, f"{cx.quoted(tokens_of(cx.source, node))} is not an integer")
    return found


def constant_integer(cx: Context, tokens: range) -> int:
    inner = cx.apart()
    found = evaluate(inner.value(parsing.expression(cx, tokens)))
    if found is None or inner.out:
        raise cx.unread(tokens, "it is not a constant that can be evaluated")
    return found


def discard(cx: Context, found: Expr | None) -> None:
    if isinstance(found, Lanes):
        if not lanes.is_harmless(found.term):
            count = found.type.size // layouts.layout(cx, found.term.type).size
            cx.emit(lanes.loop(count, [Evaluate(found.term, span=found.span)], found.span))
        return
    place = found.place if isinstance(found, Read | AddressOf) else None
    is_idle = isinstance(place, Var) and not place.is_volatile
    if found and not is_idle and walk.variables(found):
        cx.emit(Evaluate(found, span=found.span))
