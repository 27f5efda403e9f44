"""Pragmas: which are harmless, which are licences, and which mark a loop."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from recover.frontends.c.builder import attributes, opaque
from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.control import with_loop
from recover.frontends.c.openmp.loops import with_kinds
from recover.frontends.c.preprocessing.preprocessor import SCOP, Token
from recover.ir import walk
from recover.ir.nodes import Body, Concurrency, Op, Opaque, Scalar, While
from recover.poly.marks import VECTORIZE

_HARMLESS = re.compile(
    r"(?:once|message|warning|region|endregion|mark|ident|pack|comment|endscop|scop"
    r"|(?:GCC|clang)\s+(?:diagnostic|system_header|visibility|warning|poison|deprecated|final)"
    r"|GCC\s+(?:target|novector|unroll|push_options|pop_options|reset_options)|clang\s+optimize"
    r"|STDC\s+(?:FP_CONTRACT\s+OFF|FENV_ACCESS|CX_LIMITED_RANGE)|clang\s+assume_nonnull\s+end"
    r"|(?:no)?unroll(?:_and_jam)?|novector|loop[ _]count|(?:no)?prefetch|distribute_point"
    r"|(?:no|force)?inline|vector\s+(?:always|unaligned|(?:non)?temporal)\s*$"
    r"|omp\s+(?:unroll|threadprivate|(?:begin\s+|end\s+)?declare\s+(?:simd|target|reduction))"
    r"|clang\s+fp\s+(?:\w+\s*\(\s*off\s*\)\s*)+$)(?!\w)"
)
_REGROUPING = re.compile(
    r"STDC\s+FP_CONTRACT\b|clang\s+fp\s+(?:(?:reassociate|contract|reciprocal)\s*\(\s*\w+\s*\)\s*)+$"
    r"|float_control\b|fp_contract\b"
)
_VECTORIZING = re.compile(
    r"clang\s+loop\b.*\b(?:(?:vectorize|interleave)\s*\(\s*enable"
    r"|(?:vectorize_width|interleave_count)\s*\((?!\s*1\s*\)))"
)
_IGNORE_DEPENDENCES = re.compile(r"(?:GCC\s+)?ivdep$|clang\s+loop\b.*\bassume_safety\b")
_UNROLL = re.compile(
    r"(?:(?:GCC\s+)?unroll|omp\s+unroll\s+partial|clang\s+loop\s+unroll_count)"
    r"\s*\(?\s*([0-9]{1,9})\s*\)?$"
)


def under(cx: Context, pragmas: Sequence[Token], tokens: range) -> Body:
    """A statement under some pragmas. One that is not read leaves a marker before it."""
    pragma, at = pragmas[0], tokens.start

    def lower(outer: Context) -> Body:
        (inner := outer.apart()).statement(tokens, pragmas[1:])
        return inner.body

    try:
        if re.match(r"omp\b", pragma.text) and not _HARMLESS.match(pragma.text):
            from recover.frontends.c.openmp.constructs import construct

            return construct(cx, pragma, tokens, lower)
        return _hinted(cx, pragma, at, lower(cx))
    except UnreadError as problem:
        rest = [(at, each) for each in pragmas]
        return _marker(cx, problem.cause, rest, [tokens]), *lower(replace(cx, team=None))


def _marker(
    cx: Context, why: str, pragmas: Sequence[tuple[int, Token]], tokens: Sequence[range]
) -> Opaque:
    span = cx.source.spans.of_line(pragmas[0][1])
    return opaque.marker(cx, f"cannot follow this pragma: {why}", span, tokens, pragmas)


def _hinted(cx: Context, pragma: Token, at: int, body: Body) -> Body:
    text, span = pragma.text, cx.source.spans.of_line(pragma)
    if _IGNORE_DEPENDENCES.match(text):
        lanes = Concurrency((VECTORIZE,), is_about_memory=True, span=span)
        return with_loop(body, lambda loop: _vectorized(loop, lanes))
    if _VECTORIZING.match(text) and _may_compute_reals(body):
        attributes.allow_regrouping(cx, f"'#pragma {text}'", span)
    if (unroll := _UNROLL.match(text)) and int(unroll[1]) > 1:
        with suppress(UnreadError):
            return with_loop(body, lambda loop: replace(loop, unroll=int(unroll[1])))
    if not re.match(r"clang\s+loop\b", text) and not _is_known(cx, pragma):
        raise UnreadError("it is not known, and may bear on the results; remove it")
    cx.drop(at, f"{cx.source.unit.line_of(pragma)}: dropped '#pragma {text}'")
    return body


def _vectorized(loop: While, lanes: Concurrency) -> While:
    if (own := loop.concurrency) is not None:
        lanes = with_kinds(own, tuple(dict.fromkeys((*own.kinds, VECTORIZE))))
    return replace(loop, concurrency=lanes)


def _may_compute_reals(body: Body) -> bool:
    types = (value.type for value in walk.expressions(body) if isinstance(value, Op))
    has_reals = any(isinstance(type_, Scalar) and not type_.is_integer for type_ in types)
    return has_reals or bool(walk.callees(body))


def _is_known(cx: Context, pragma: Token) -> bool:
    """Whether a pragma is harmless, or a licence, which is then granted."""
    text, span = pragma.text, cx.source.spans.of_line(pragma)
    if _HARMLESS.match(text):
        return True
    if found := re.match(r"GCC\s+optimize\b(.*)", text):
        options = attributes.options_in(found[1])
        attributes.allow_options(cx, options, "'#pragma GCC optimize'", span)
    elif _REGROUPING.match(text):
        attributes.allow_regrouping(cx, f"'#pragma {text}'", span)
    elif re.match(r"vector\s+(?:always\s+)?aligned\b", text):
        cx.allow("the arrays under '#pragma vector aligned' are aligned", span)
    else:
        return False
    return True


def around_function(cx: Context, tokens: range) -> Iterator[Opaque]:
    """Markers for the pragmas that bear on a function, and stand above none of its statements."""
    bodies = [definition.body for definition in cx.file.index.definitions.values()]
    bodies += cx.file.index.bare_regions
    in_force: list[tuple[int, Token]] = []
    saved: list[int] = []
    for at, pragma in cx.source.unit.pragmas:
        if at in tokens[1:]:
            if cx.file.seen_pragmas.isdisjoint((at, at + (cx.source.word(at) == SCOP))):
                in_force.append((at, pragma))
        elif not _HARMLESS.match(pragma.text):
            is_local = any(body.start <= at <= body.stop for body in bodies)
            is_later = at > tokens.start and re.match(r"GCC|STDC|clang|float_c", pragma.text)
            if not is_local and not is_later:
                in_force.append((at, pragma))
        elif at <= tokens.start and _is_about_options(pragma, "push_options"):
            saved.append(len(in_force))
        elif at <= tokens.start and _is_about_options(pragma, "pop_options|reset_options"):
            kept = saved.pop() if saved and "pop" in pragma.text else 0
            in_force[kept:] = [
                e for e in in_force[kept:] if not _is_about_options(e[1], "optimize")
            ]
    for at, pragma in in_force:
        if not _is_known(cx, pragma):
            yield _marker(cx, "it is not known here; remove it", [(at, pragma)], [tokens])


def _is_about_options(pragma: Token, words: str) -> bool:
    return bool(re.match(rf"GCC\s+(?:{words})\b", pragma.text))
