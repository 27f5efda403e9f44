"""Lowering `switch`: to a chain of tests if no case runs on into the next."""

from dataclasses import replace
from functools import reduce

from recover.frontends.c.builder import control, opaque, operands, operations, parsing
from recover.frontends.c.builder.context import Context, UnreadError
from recover.ir import build
from recover.ir.nodes import Block, Body, Break, Continue, Expr, If, Return

UNREAD = UnreadError(
    "a 'switch' is read only if each case ends in its only 'break'; write it with 'if'"
)


def switch(cx: Context, tokens: range) -> None:
    """Any other is lowered with each of its labels and `break`s as an unknown jump."""
    body = range(cx.source.after(tokens.start + 1), tokens.stop)
    inner = cx.apart()
    try:
        _as_tests(inner, tokens, body)
    except UnreadError as problem:
        inner = replace(cx, out=[], is_in_unread_switch=True)
        head = range(tokens.start, body.start)
        inner.emit(opaque.opaque(cx, head, problem, "jump"))
        inner.emit(*control.body_of(inner, body), opaque.opaque(cx, head, problem, "jump"))
    cx.emit(Block(inner.body, span=cx.source.span(tokens), tag=tokens))


def _as_tests(cx: Context, tokens: range, body: range) -> None:
    found = operands.integer(cx, parsing.expression(cx, cx.source.inside(tokens.start + 1)))
    found = build.cast(found, build.common_type(found, found))
    cases = _cases(cx, body)
    arms = [(labels, _arm(cx, part, part.stop == body[-1])) for labels, part in cases]
    chain = next((arm for labels, arm in arms if not all(labels)), ())
    tested = [(labels, arm) for labels, arm in arms if all(labels)]
    if not tested:
        operands.discard(cx, found)
    for labels, arm in reversed(tested):
        tests = (_matches(cx, found, label) for label in labels)
        holds = reduce(lambda left, right: build.binary(left, "||", right), tests)
        chain = (If(holds, arm, chain, is_whole=False, span=holds.span, tag=tokens),)
    cx.emit(*chain)


def _matches(cx: Context, found: Expr, label: range) -> Expr:
    value = operations.converted(operands.integer(cx, parsing.expression(cx, label)), found.type)
    return operations.binary(cx, "==", found, value, cx.source.span(label))


def _cases(cx: Context, body: range) -> list[tuple[list[range], range]]:
    """The values of each run of labels, where `default` has none, and the statements after it."""
    source = cx.source
    if source.word(body.start) != "{":
        raise UNREAD
    cases: list[tuple[list[range], range]] = []
    for tokens in source.statements(source.inside(body.start)):
        at, labels = tokens.start, []
        while source.word(at) in ("case", "default") and (after := source.label_end(at)):
            labels.append(range(at + 1, after - 1))
            at = after
        if not labels:
            if not cases:
                raise UNREAD
            labels, earlier = cases.pop()
            at = earlier.start
        cases.append((labels, range(at, tokens.stop)))
    return cases


def _arm(cx: Context, tokens: range, is_last: bool) -> Body:
    inner = replace(cx.nested(tokens.stop), is_in_unread_switch=False)
    for each in cx.source.statements(tokens):
        inner.statement(each)
    body, ends = _without_break(inner.body)
    if control.leaves(body, (Break,)) or (not is_last and (inner.scope.names or not ends)):
        raise UNREAD
    if any(word in ("case", "default") for word in _own_words(cx, tokens)):
        raise UNREAD
    return body


def _own_words(cx: Context, tokens: range) -> list[str]:
    """Those that are in no inner `switch`."""
    words, at = [], tokens.start
    while at < tokens.stop:
        words.append(cx.source.words[at])
        at = cx.source.statement_end(at) if words[-1] == "switch" else at + 1
    return words


def _without_break(body: Body) -> tuple[Body, bool]:
    """A case's statements less their last `break`, and whether they end in a jump."""
    match body:
        case (*first, Break()):
            return tuple(first), True
        case (*first, Block() as block):
            inner, ends = _without_break(block.body)
            return (*first, replace(block, body=inner)), ends
    return body, bool(body) and isinstance(body[-1], Return | Continue)
