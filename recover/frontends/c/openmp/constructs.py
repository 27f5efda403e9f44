"""Lowering OpenMP's constructs. One that is not understood raises an `UnreadError`."""

from collections.abc import Callable
from dataclasses import replace

from recover.frontends.c import expressions
from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.directives import Directive, Team
from recover.frontends.c.openmp.array_sections import with_locks
from recover.frontends.c.openmp.buffers import with_buffers_in_loop
from recover.frontends.c.openmp.clauses import LOCKS, directive_of
from recover.frontends.c.openmp.loops import concurrent
from recover.frontends.c.openmp.maps import check_maps
from recover.frontends.c.openmp.sections import sections
from recover.frontends.c.openmp.teams import sequenced
from recover.frontends.c.preprocessing.preprocessor import Token
from recover.ir import walk
from recover.ir.nodes import Assign, Block, Body, Locked, Loop, Together, Written

_Lowering = Callable[[Context], Body]
_LOOPS = (
    "simd", "parallel for", "parallel for simd", "parallel loop", "teams loop", "teams distribute",
    "teams distribute simd", "teams distribute parallel for", "teams distribute parallel for simd",
)  # fmt: skip
_SHARED_BY = {
    "for": "parallel", "for simd": "parallel", "single": "parallel", "master": "parallel",
    "masked": "parallel", "barrier": "parallel", "sections": "parallel", "distribute": "teams",
    "distribute simd": "teams", "distribute parallel for": "teams",
    "distribute parallel for simd": "teams",
}  # fmt: skip


def construct(cx: Context, pragma: Token, tokens: range, lower: _Lowering) -> Body:
    """A statement under a pragma. `lower` gives it without this one."""
    directive = directive_of(cx, pragma, tokens.start)
    if directive.reduced_sections and directive.constructs[-1] == "sections":
        raise UnreadError("an array section is read only in the reduction of a loop")
    if not tokens and directive.constructs != ("barrier",):
        raise UnreadError("no statement follows it")
    body = _lowered(
        cx, directive, pragma, tokens, lambda own: with_locks(cx, directive, lower(own))
    )
    for mode in (node.concurrency for node in walk.statements(body) if isinstance(node, Loop)):
        for var in mode.lastprivate if mode and mode.counter else ():
            assert mode and mode.counter
            cause = f"or else lastprivate leaves {var.name} open"
            cx.allow(f"the loop over {mode.counter.name} always has iterations, {cause}", mode.span)
    return body


def _lowered(
    cx: Context, directive: Directive, pragma: Token, tokens: range, lower: _Lowering
) -> Body:
    if directive.constructs[0] != "target":
        return _on_host(cx, directive, tokens, lower)
    rest = replace(directive, constructs=directive.constructs[1:])
    if rest.constructs == ("data",):
        raise UnreadError("'target data' is not read; put its map clauses on each 'target'")
    if rest.constructs:
        body = _on_host(cx, rest, tokens, lower)
    else:
        _refuse_copies(directive)
        body = lower(replace(cx, team=None))
    check_maps(cx, directive, body)
    place = cx.source.unit.line_of(pragma)
    cx.drop(tokens.start, f"{place}: dropped 'omp target', so the new loops run on the host")
    return body


def _on_host(cx: Context, directive: Directive, tokens: range, lower: _Lowering) -> Body:
    name, alone = " ".join(directive.constructs), replace(cx, team=None)
    if name in _LOOPS:
        return concurrent(lower(alone), directive)
    if name in ("parallel", "teams"):
        team = Team(directive)
        body = sequenced(cx, team, with_buffers_in_loop(cx, team, lower(replace(cx, team=team))))
        return (Block(body, span=cx.source.span(tokens), tag=tokens),)
    if name in LOCKS:
        return _locked(directive, lower(alone), tokens)
    if name == "parallel sections":
        return (sections(alone, directive, directive, tokens),)
    if name not in _SHARED_BY:
        raise UnreadError(f"'omp {name}' is not read here")
    if not cx.team or cx.team.directive.constructs != (_SHARED_BY[name],):
        raise UnreadError(f"no 'omp {_SHARED_BY[name]}' that is read starts its threads")
    if name == "barrier":
        return *cx.team.share(Block(()), directive), *lower(cx)
    if name == "sections":
        return cx.team.share(sections(alone, directive, cx.team.directive, tokens), directive)
    if name in ("single", "master", "masked"):
        _refuse_copies(directive)
        directive.waits &= name == "single"
        block = Block(lower(alone), span=directive.span, tag=tokens)
        return cx.team.share(Together((block,), span=directive.span, tag=tokens), directive)
    directive.waits &= _SHARED_BY[name] == "parallel"  # Teams never wait for each other.
    if len(body := lower(alone)) != 1:
        raise UnreadError("it is not on a 'for' loop")
    return cx.team.share(body[0], directive)


def _refuse_copies(directive: Directive) -> None:
    copied = [*directive.private, *directive.firstprivate, *directive.lastprivate]
    if copied := [*copied, *directive.reductions]:
        raise UnreadError(f"a copy of {copied[0].name} is read only for a loop; declare it within")


def _locked(directive: Directive, body: Body, tokens: range) -> Body:
    """`atomic` covers the update alone, and not the calls that compute its operand."""
    if directive.constructs == ("critical",):
        lock = f"critical {directive.lock}".strip()
        return (Locked(lock, body, span=directive.span, tag=tokens),)
    match body:
        case (Written(body=(*first, Assign() as update)) as node,):
            if not first:
                return (Locked(expressions.ATOMIC, body, span=directive.span, tag=tokens),)
            locked = Locked(expressions.ATOMIC, (update,), span=directive.span)
            return (replace(node, body=(*first, locked), is_verbatim=False),)
    raise UnreadError("it is not on an update such as 'x += e'")
