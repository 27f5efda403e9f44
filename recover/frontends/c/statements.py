"""Lowering statements. Their structure is read from the tokens, and only their parts are parsed."""

from collections.abc import Sequence
from dataclasses import replace

from recover.frontends.c import expressions, hints, switches
from recover.frontends.c.builder import control, mentions, opaque, operands, operations, parsing
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.control import body_of, leaves
from recover.frontends.c.declarations import symbols
from recover.frontends.c.preprocessing.preprocessor import SCOP, Token
from recover.frontends.c.vectors import memory, passing
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Expr, Scalar, Stmt
from recover.support.errors import Span


def sequence(cx: Context, tokens: range) -> None:
    """The statements of a block, and any pragmas after the last."""
    for each in cx.source.statements(tokens):
        statement(cx, each)
    statement(cx, range(tokens.stop, tokens.stop))


def statement(cx: Context, tokens: range, pragmas: Sequence[Token] | None = None) -> None:
    """One under these `pragmas`, or else under all above it. A block's end has no tokens."""
    if pragmas is None:
        pragmas = cx.source.pragmas.get(tokens.start, ())
    if pragmas:
        cx.file.seen_pragmas.add(tokens.start)
        cx.emit(*hints.under(cx, pragmas, tokens))
    elif tokens:
        _bare_statement(cx, tokens)


def _bare_statement(cx: Context, tokens: range) -> None:
    source, start = cx.source, tokens.start
    word, span = source.words[start], source.span(tokens)
    has_head = source.word(start + 1) == "("
    with opaque.guarded(cx, tokens):
        if (after := source.label_end(start)) is not None:
            _label(cx, range(start, after))
            statement(cx, range(after, tokens.stop))
        elif word == "{":
            inner = cx.nested(tokens.stop)
            sequence(inner, source.inside(start))
            cx.emit(*_wrapped(ir.Block(inner.body, span=span, tag=tokens)))
        elif word == SCOP:
            inner = replace(cx, out=[], is_in_region=True)
            sequence(inner, source.inside(start))
            cx.emit(ir.Region(inner.body, span=_region_span(cx, start), tag=source.inside(start)))
        elif word == "if" and has_head:
            _if(cx, tokens)
        elif word == "for" and has_head:
            _for(cx, tokens)
        elif word == "while" and has_head:
            body = range(source.after(start + 1), tokens.stop)
            cx.emit(_loop(cx, tokens, source.inside(start + 1), body))
        elif word == "do":
            _do(cx, tokens)
        elif word == "switch" and has_head:
            switches.switch(cx, tokens)
        elif word in ("break", "continue", "return", "goto"):
            _jump(cx, tokens)
        elif source.words[tokens[-1]] != ";":
            parsing.expression(cx, range(start, min(tokens.stop + 1, len(source.words))))
            raise cx.unread(tokens, "it lacks its ';'")
        elif source.attributes_end(start) == tokens[-1] and word != "__asm__":
            _null_statement(cx, tokens)
        elif symbols.is_declaration(cx, tokens):
            symbols.declare_locally(cx, tokens)
        else:
            inner = cx.apart()
            expressions.effect(inner, parsing.expression(cx, tokens[:-1]))
            cx.emit(*_wrapped(ir.Written(inner.body, span=span, tag=tokens)))


def _region_span(cx: Context, opener: int) -> Span:
    inside = cx.source.inside(opener)
    return (
        cx.source.span(inside) if inside else cx.source.spans.of_line(cx.source.unit.tokens[opener])
    )


def _wrapped(node: ir.Block | ir.Written) -> Body:
    """Assertions need no wrapper, and a lock goes around the statement that it covers."""
    if all(isinstance(inner, ir.Assume) for inner in node.body):
        if isinstance(node, ir.Block):
            return node.body
        return tuple(replace(inner, span=node.span, tag=node.tag) for inner in node.body)
    match node:
        case ir.Written(body=(ir.Locked() as locked,)):
            return (replace(locked, body=(replace(node, body=locked.body),), tag=node.tag),)
    return (node,)


def _null_statement(cx: Context, tokens: range) -> None:
    for attribute in cx.source.attributes(tokens):
        if attribute.name != "fallthrough":
            raise cx.unread(tokens, f"the attribute {attribute.name} is not read")


def test_of(cx: Context, tokens: range) -> Expr:
    """A test that is not understood is the result of an `Opaque`."""
    result = cx.temporary(Scalar.INT)
    with opaque.guarded(cx, tokens, "test", [result]):
        return operands.test(cx, parsing.expression(cx, tokens))
    return build.read(result)


def _effects(cx: Context, tokens: range) -> None:
    if tokens:
        with opaque.guarded(cx, tokens):
            expressions.effect(cx, parsing.expression(cx, tokens))


def _if(cx: Context, tokens: range) -> None:
    source, span = cx.source, cx.source.span(tokens)
    first = source.after(tokens.start + 1)
    middle = min(source.statement_end(first), tokens.stop)
    holds = test_of(cx, source.inside(tokens.start + 1))
    then = body_of(cx, range(first, middle))
    otherwise = body_of(cx, range(middle + 1, tokens.stop)) if middle < tokens.stop else ()
    known = build.number_in(holds)
    dead = walk.statements(otherwise if known else then)
    if known is not None and not any(map(_must_stay, dead)):
        cx.emit(*_wrapped(ir.Block(then if known else otherwise, span=span, tag=tokens)))
        return
    node, *rest = control.branch(holds, then, otherwise, span, tokens)
    if isinstance(node, ir.If):
        cx.emit(replace(node, is_whole=_is_plain((*then, *otherwise))))
    else:
        cx.emit(node, *([ir.Block(tuple(rest), span=span, tag=tokens)] if rest else []))


def _must_stay(node: Stmt) -> bool:
    """Whether code that no test reaches may be jumped into, or is asked for as a SCoP."""
    return isinstance(node, ir.Region) or walk.jumps(node)


def _is_plain(body: Body) -> bool:
    """Whether there are only expression statements, in tests and blocks."""
    for node in body:
        if isinstance(node, ir.If | ir.Block):
            if not (node.is_whole if isinstance(node, ir.If) else _is_plain(node.body)):
                return False
        elif not isinstance(node, ir.Written | ir.Assume | ir.Assign | ir.Call):
            return False
    return True


def _for(cx: Context, tokens: range) -> None:
    source = cx.source
    parts = source.split(source.inside(tokens.start + 1), ";")
    if len(parts) != 3:
        raise UnreadError("syntax error in C: the head of a 'for' has three parts", tokens[:1])
    first, test, step = parts
    inner = cx.nested(tokens.stop)
    if first and symbols.is_declaration(cx, first):
        symbols.declare_locally(replace(inner, is_in_region=True), first)
    else:
        _effects(inner, first)
    inner.emit(_loop(inner, tokens, test, range(source.after(tokens.start + 1), tokens.stop), step))
    cx.emit(ir.Block(inner.body, span=source.span(tokens), tag=tokens))


def _loop(cx: Context, tokens: range, test: range, body: range, step: range = range(0)) -> ir.While:
    head, ending = cx.apart(), cx.apart()
    holds = test_of(head, test) if test else build.ONE
    _effects(ending, step)
    return ir.While(
        head=head.body,
        test=holds,
        body=body_of(replace(cx, is_in_unread_switch=False), body),
        step=ending.body,
        span=cx.source.span(tokens),
        tag=tokens,
    )


def _do(cx: Context, tokens: range) -> None:
    source = cx.source
    end = source.statement_end(tokens.start + 1)
    if source.words[end : end + 2] != ["while", "("] or source.after(end + 1) != tokens[-1]:
        raise UnreadError("syntax error in C: this 'do' has no 'while'", tokens[:1])
    loop = _loop(cx, tokens, source.inside(end + 1), range(tokens.start + 1, end))
    if (
        evaluate(loop.test) == 0
        and not loop.head
        and not leaves(loop.body, (ir.Break, ir.Continue))
    ):
        cx.emit(*_wrapped(ir.Block(loop.body, span=loop.span, tag=tokens)))
    else:
        cx.emit(replace(loop, tests_last=True))


def _label(cx: Context, tokens: range) -> None:
    name = cx.source.words[tokens.start]
    if name in ("case", "default"):
        cx.emit(opaque.opaque(cx, tokens, switches.UNREAD, "jump"))
    elif any(cx.source.word(at - 1) in ("goto", "&&", ":", ",") for at in mentions.uses(cx, name)):
        problem = cx.unread(tokens, "labels and 'goto' are not read; use 'if' and loops")
        cx.emit(opaque.opaque(cx, tokens, problem, "jump"))


def _jump(cx: Context, tokens: range) -> None:
    word, span, given = cx.source.words[tokens.start], cx.source.span(tokens), tokens[1:-1]
    if word == "goto":
        raise cx.unread(tokens, "labels and 'goto' are not read; use 'if' and loops")
    if word == "break" and cx.is_in_unread_switch:
        raise switches.UNREAD
    if cx.source.words[tokens[-1]] != ";" or (given and word != "return"):
        raise cx.unread(tokens, "it lacks its ';'")
    if given:
        inner = cx.apart()
        with opaque.guarded(inner, given, "result", [cx.result] if cx.result else []):
            node = parsing.expression(cx, given)
            if cx.result:
                place = passing.place_of(cx.result)
                found = operations.converted(expressions.value(inner, node), place.type)
                memory.assign(inner, place, found, span)
            else:
                expressions.effect(inner, node)
        cx.emit(ir.Written(inner.body, is_verbatim=False, span=span, tag=tokens))
    cx.emit(
        {"break": ir.Break, "continue": ir.Continue, "return": ir.Return}[word](
            span=span, tag=tokens
        )
    )


def block_value(cx: Context, opener: int, is_used: bool) -> Expr | None:
    """GNU's statement expression `({ … })`, which has the value of its last statement."""
    source, tokens = cx.source, cx.source.inside(opener + 1)
    inner, result = replace(cx.nested(tokens.stop), is_in_region=True), None
    *first, last = [*source.statements(tokens)] or [tokens]
    for each in first:
        statement(inner, each)
    if is_used:
        found = expressions.value(inner, parsing.expression(inner, last[:-1]))
        result = memory.room_for(cx, found)
        memory.assign(inner, result, found, found.span)
    else:
        statement(inner, last)
    if leaves(inner.body, (ir.Break, ir.Continue, ir.Return)):
        raise UnreadError("a jump out of an expression is not read")
    # Its own numbers only hand values on, as those of an inlined function do.
    own = {var for var in walk.declared_in(inner.body) if isinstance(var.type, Scalar)}
    new = {
        var: replace(var, storage=ir.Storage.TEMPORARY) for var in own - walk.addressed(inner.body)
    }
    body = _without_written(inner.body)
    body = body if walk.has_loops(body) else walk.renamed(body, lambda var: new.get(var, var))
    cx.emit(
        *(_wrapped(ir.Block(body, span=source.span(range(opener, tokens.stop)))) if body else ())
    )
    return memory.content(cx, result, None) if result else None


def _without_written(body: Body) -> Body:
    """The statements within an expression are parts of the one that holds it."""
    parts = (node.body if isinstance(node, ir.Written) else (node,) for node in body)
    return tuple(walk.with_bodies(node, _without_written) for part in parts for node in part)
