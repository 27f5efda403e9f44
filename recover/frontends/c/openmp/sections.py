"""`omp sections`, as statements that run `Together`, with a new variable for each thread's copy."""

from collections.abc import Iterable
from dataclasses import replace

from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.directives import Directive
from recover.frontends.c.openmp.loops import written
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Assign, Block, Body, Declare, Stmt, Together, Var

_IDENTITIES = {"+": 0, "*": 1, "|": 0, "^": 0}


def sections(cx: Context, directive: Directive, team: Directive, tokens: range) -> Stmt:
    """`team` is the directive that starts the threads."""
    if cx.source.words[tokens.start] != "{":
        raise UnreadError("it is not on a block")
    for var in directive.lastprivate:
        raise UnreadError(f"lastprivate({var.name}) is read only for a loop")
    parts = tuple(_lowered(cx, each) for each in _split(cx, cx.source.inside(tokens.start)))
    for var, operator in directive.reductions.items():
        _need_updates(parts, var, operator)
        parts = tuple(_reducing(part, var, operator) for part in parts)
    node = Together(parts, team.limits_threads, span=directive.span, tag=tokens)
    node = with_copies(node, directive.private)
    if not directive.firstprivate:
        return node
    head: list[Stmt] = []
    body: Body = (node,)
    for var in directive.firstprivate:
        users = [part for part in parts if var in walk.variables(part)]
        if not isinstance(var.type, ir.Scalar | ir.Pointer) or (
            users[1:] and var in written(parts)
        ):
            raise UnreadError(f"what its sections find in {var.name} depends on their threads")
        copy, body = _copied(body, var)
        head += Declare(copy, copy.type), Assign(copy, build.read(var), span=directive.span)
    return Block((*head, *body), span=directive.span, tag=tokens)


def with_copies(node: Together, private: Iterable[Var]) -> Together:
    """Any thread may run a part, so that a private variable starts with no value in each."""
    parts = []
    for part in node.body:
        body: Body = (part,)
        for var in (var for var in private if var in walk.variables(part)):
            copy, body = _copied(body, var)
            body = Declare(copy, copy.type, span=node.span), *body
        parts.append(Block(body, span=part.span) if body[1:] else part)
    return replace(node, body=tuple(parts))


def _copied(body: Body, var: Var) -> tuple[Var, Body]:
    copy = replace(var, storage=ir.Storage.AUTOMATIC, initial=None, is_const=False)
    return copy, walk.renamed(body, lambda each: copy if each is var else each)


def _split(cx: Context, tokens: range) -> list[list[range]]:
    """The statements of each section. The first needs no pragma."""
    found: list[list[range]] = []
    for statement in cx.source.statements(tokens):
        if _opens_section(cx, statement) or not found:
            found.append([])
        found[-1].append(statement)
    return found


def _opens_section(cx: Context, statement: range) -> bool:
    pragmas = cx.source.pragmas.get(statement.start)
    return bool(pragmas and pragmas[0].text.split() == ["omp", "section"])


def _lowered(cx: Context, statements: list[range]) -> Stmt:
    tokens = range(statements[0].start, statements[-1].stop)
    inner = cx.nested(tokens.stop)
    for statement in statements:
        if _opens_section(cx, statement):
            cx.file.seen_pragmas.add(statement.start)
            inner.statement(statement, cx.source.pragmas[statement.start][1:])
        else:
            inner.statement(statement)
    return Block(inner.body, span=cx.source.span(tokens), tag=tokens)


def _need_updates(parts: Body, var: Var, operator: str) -> None:
    """A thread keeps its copy from one section to the next, which only updates cannot tell."""
    if operator not in _IDENTITIES or not isinstance(var.type, ir.Scalar):
        raise UnreadError(f"this reduction of {var.name} is read only for a loop")
    for node in walk.statements(parts):
        values, own = [*walk.own_expressions(node)], build.read(var)
        if isinstance(node, Assign) and node.place is var:
            value = node.value
            is_update = isinstance(value, ir.Op) and value.operator == operator
            values = [*walk.operands(value)] if is_update else []
            values = [v for v in values if v != own] if values.count(own) == 1 else [own]
        is_set = not isinstance(node, Assign) and walk.defined_by(node) is var
        if is_set or any(var in walk.variables(value) for value in values):
            raise UnreadError(f"{var.name} is in a reduction, but is not just updated")


def _reducing(part: Stmt, var: Var, operator: str) -> Stmt:
    if var not in walk.variables(part):
        return part
    (copy, body), span = _copied((part,), var), part.span
    first = build.cast(build.number(_IDENTITIES[operator]), var.type)
    total = build.cast(build.binary(build.read(var), operator, build.read(copy)), var.type)
    combined = ir.Locked(f"reduction {var.name}", (Assign(var, total, span=span),), span=span)
    opening = Declare(copy, copy.type, span=span), Assign(copy, first, span=span)
    return Block((*opening, *body, combined), span=span)
