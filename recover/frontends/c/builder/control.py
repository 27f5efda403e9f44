"""Building and inspecting the statements of structured control flow."""

from collections.abc import Callable
from dataclasses import replace

from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.operations import negation
from recover.frontends.c.preprocessing.preprocessor import SCOP
from recover.ir import build, walk
from recover.ir.nodes import Assume, Block, Body, Expr, If, Loop, Stmt, While
from recover.support.errors import Span

UNREACHABLE = (Assume(build.ZERO),)


def body_of(cx: Context, tokens: range) -> Body:
    """The statement under a loop or a test. A body is a scope, so its own braces go."""
    source, inner = cx.source, cx.nested(tokens.stop)
    if not tokens:
        raise UnreadError("syntax error in C: a statement is missing")
    if source.words[tokens.start] == SCOP and len([*source.statements(tokens[1:-1])]) != 1:
        cause = "this region is a body with no braces, so it must be one statement"
        raise source.unit.error(f"{cause}; put braces around it", tokens.start)
    inner.statement(tokens)
    match inner.out:
        case [Block() as block] if source.words[tokens.start] == "{":
            return inner.body if tokens.start in source.pragmas else block.body
    return inner.body


def branch(
    test: Expr, then: Body, otherwise: Body, span: Span | None, tag: range | None = None
) -> tuple[Stmt, ...]:
    """An `If`. With an arm that is never reached, it is an assertion and the other arm."""
    if otherwise == UNREACHABLE:
        return Assume(test, span=span, tag=tag), *then
    if then == UNREACHABLE:
        return Assume(negation(test), span=span, tag=tag), *otherwise
    return (If(test, then, otherwise, span=span, tag=tag),)


def leaves(body: Body, jumps: tuple[type[Stmt], ...]) -> bool:
    """Whether the statements may hold such a jump, outside any loop of their own."""
    return any(
        isinstance(node, jumps)
        or walk.jumps(node)
        or (not isinstance(node, Loop) and any(leaves(each, jumps) for each in walk.bodies(node)))
        for node in body
    )


def with_loop(body: Body, change: Callable[[While], While]) -> Body:
    """A lowered loop statement, with its loop changed."""
    match body:
        case (While() as loop,):
            return (change(loop),)
        case (Block(body=(*first, While() as loop)) as block,) if block.tag == loop.tag:
            return (replace(block, body=(*first, change(loop))),)
    raise UnreadError("it is not on a loop")
