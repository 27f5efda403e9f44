"""Parsing one expression or declaration with pycparser.

The parser sees one token a line, so that a node's line tells which token it stands at. What it does
not know, or what must be read with its attributes, it sees as a placeholder at the first token.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from threading import local
from typing import Any
from weakref import WeakKeyDictionary

from pycparser import c_ast, c_lexer, c_parser

from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.extremes import Node as Node, is_extreme, without_repeats
from recover.frontends.c.preprocessing.source import TAGS, Source
from recover.frontends.c.tokens import KEYWORDS
from recover.support.errors import LimitError

TYPE, BLOCK = "__recover_type", "__recover_block"
"""The placeholders for a `struct`, `union`, `enum` or `typeof`, and for a statement expression."""
INFERRED, CONVERT = "__auto_type", "__builtin_convertvector"
BUILT_IN_TYPES = frozenset([
    INFERRED, "__builtin_va_list", "__int128_t", "__uint128_t", "__float128", "__fp16", "__bf16",
    "_Float16", "_Float32", "_Float64", "_Float128", "_Float32x", "_Float64x",
])  # fmt: skip
TREE_DEPTH = 800
_FRAMES_A_LEVEL = 12
_NOT_PARSED = re.compile(r"_Generic|__asm__|__real__|__imag__|__label__|__builtin_\w+")
_TOKENS: WeakKeyDictionary[Node, range] = WeakKeyDictionary()
_THREAD = local()


class _TrackingLexer(c_lexer.CLexer):  # type: ignore[misc, unused-ignore]
    """Some of the parser's errors name no place; how far it had read is close enough."""

    furthest_line = 0

    def token(self) -> Any:
        if token := super().token():
            self.furthest_line = token.lineno
        return token


def expression(cx: Context, tokens: range) -> Node:
    return _parsed(cx, tokens, "int __recover = (", ");").init


def initializer(cx: Context, tokens: range) -> Node:
    return _parsed(cx, tokens, "int __recover =", ";").init


def type_or_expression(cx: Context, tokens: range) -> Node:
    return _parsed(cx, tokens, "int __recover = sizeof(", ");").init.expr


def declarators(cx: Context, tokens: range, skipped: Sequence[range] = ()) -> list[Node]:
    """Those of a declaration, without its attributes and the `skipped` tokens."""
    found = _parsed(cx, tokens, "void __recover(void) {", ";}", skipped).body.block_items or []
    if not all(isinstance(node, c_ast.Decl | c_ast.Typedef) for node in found):
        raise _syntax_error(cx, tokens.start, tokens)
    return list(found)


def position(node: Node) -> int:
    """The token of a name or a constant."""
    return int(node.coord.line) - 2


def tokens_of(source: Source, node: Node) -> range:
    """Those of an expression, without the parentheses around it."""
    if node not in _TOKENS:
        _TOKENS[node] = _measured(source, node)
    return _TOKENS[node]


def _measured(source: Source, node: Node) -> range:
    def enclosed(inner: Node) -> range:
        found = tokens_of(source, inner)
        start, stop = found.start, found.stop
        while source.word(start - 1) == "(" and source.partner[start - 1] == stop:
            start, stop = start - 1, stop + 1
        return range(start, stop)

    match node:
        case c_ast.ArrayRef() | c_ast.FuncCall():
            return range((first := enclosed(node.name)).start, source.after(first.stop))
        case c_ast.BinaryOp():
            return range(enclosed(node.left).start, enclosed(node.right).stop)
        case c_ast.Assignment():
            return range(enclosed(node.lvalue).start, enclosed(node.rvalue).stop)
        case c_ast.StructRef():
            return range((first := enclosed(node.name)).start, first.stop + 2)
        case c_ast.UnaryOp(op="p++" | "p--"):
            return range((first := enclosed(node.expr)).start, first.stop + 1)
        case c_ast.UnaryOp(expr=c_ast.Typename()):
            return range(position(node), source.after(position(node) + 1))
        case c_ast.UnaryOp():
            return range((last := enclosed(node.expr)).start - 1, last.stop)
        case c_ast.Cast():
            last = enclosed(node.expr)
            return range(source.partner.get(last.start - 1, last.start), last.stop)
        case c_ast.TernaryOp():
            start = enclosed(node.cond).start
            if is_extreme(node):
                return range(start, source.partner.get(start - 1, start + 1))
            return range(start, enclosed(node.iffalse).stop)
        case c_ast.CompoundLiteral():
            brace = source.words.index("{", tokens_of(source, node.type).start)
            return range(source.partner.get(brace - 1, brace), source.after(brace))
        case c_ast.ExprList():
            return range(enclosed(node.exprs[0]).start, enclosed(node.exprs[-1]).stop)
    while not node.coord:
        node = node.children()[0][1]
    at = min(max(position(node), 0), len(source.words) - 1)
    return range(at, source.after(at))


def _parsed(
    cx: Context, tokens: range, opening: str, ending: str, skipped: Sequence[range] | None = None
) -> Node:
    if not tokens:
        raise _syntax_error(cx, tokens.start, range(tokens.start, tokens.start + 1))
    words = _prepared(cx, tokens, skipped)
    if "?" in words:
        words = without_repeats(words)
    names = (w for w in {*words} if w == TYPE or w in BUILT_IN_TYPES or cx.is_type_name(w))
    types = "".join(f"typedef int {name}; " for name in sorted(names))
    if not hasattr(_THREAD, "parser"):
        _THREAD.parser = c_parser.CParser(lexer=_TrackingLexer)
    try:
        text = "\n".join([types + opening, *_lines(words, tokens.start), ending])
        node = _THREAD.parser.parse(text, "").ext[-1]
    except (c_parser.ParseError, AssertionError, ValueError, AttributeError) as error:
        named = re.match(r":(\d+)", str(error))
        line = int(named[1]) if named else getattr(_THREAD.parser.clex, "furthest_line", 0)
        raise _syntax_error(cx, min(max(line - 2, tokens.start), tokens[-1]), tokens) from None
    if len(words) > TREE_DEPTH // _FRAMES_A_LEVEL:
        _make_room(cx, node, tokens)
    return node


def _prepared(cx: Context, tokens: range, skipped: Sequence[range] | None) -> list[str]:
    """The words with placeholders and blanks. Only a declaration, which has `skipped`, may have
    attributes."""
    source, words = cx.source, cx.source.words_in(tokens)
    for part in skipped or ():
        words[part.start - tokens.start : part.stop - tokens.start] = [""] * len(part)
    for k, word in enumerate(words):
        at = tokens.start + k
        if word in TAGS:
            new, end = TYPE, source.tagged(at)[2]
        elif word in ("typeof", "_Atomic") and source.word(at + 1) == "(":
            new, end = TYPE, source.after(at + 1)
        elif word == "(" and source.word(at + 1) == "{":
            new, end = BLOCK, source.after(at)
        elif word == CONVERT and source.word(at + 1) == "(":  # Its last argument is a type.
            last = source.split(source.inside(at + 1), ",")[-1]
            start, stop = last.start - tokens.start, last.stop - tokens.start
            words[start:stop] = ["0", *[""] * (len(last) - 1)][: len(last)]
            continue
        elif word == "__extension__":
            new, end = "", at + 1
        elif word[:1] in ("_", "[") and (end := source.attributes_end(at)) > at:
            if skipped is None:
                what = "assembly" if word == "__asm__" else "an attribute in an expression"
                raise cx.unread(tokens, f"{what} is not read")
            new = ""
        else:
            continue
        end = min(end, tokens.stop)
        words[k : k + end - at] = [new, *[""] * (end - at - 1)]
    return words


def _lines(words: list[str], start: int) -> Iterator[str]:
    """The parser is slow to pass blank lines."""
    for line, (before, word) in enumerate(pairwise(["", *words]), start + 2):
        if word:
            yield word if before else f"#line {line}\n{word}"


def _make_room(cx: Context, node: Node, tokens: range) -> None:
    """A long sum is a deep tree, and most that is done with one is recursive."""
    depth, level = -1, [node]  # The root is the declaration that `_parsed` has put around it.
    while level:
        depth, level = depth + 1, [child for parent in level for _, child in parent.children()]
    if depth > TREE_DEPTH:
        cause = f"this nests deeper than the limit, {TREE_DEPTH}; split its longest expression"
        raise LimitError(cause, cx.source.unit.locate(tokens.start))
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_A_LEVEL * depth))


def _syntax_error(cx: Context, at: int, tokens: range) -> UnreadError:
    words = cx.source.words
    for near in range(at, max(at - 8, tokens.start - 1), -1):
        if _NOT_PARSED.fullmatch(word := cx.source.word(near)) and word not in BUILT_IN_TYPES:
            what = "assembly" if word == "__asm__" else word
            return cx.unread(tokens, f"{what} is not read; write it in plain C")
    for near in range(max(at - 1, tokens.start), min(at + 1, tokens.stop - 1)):
        first, second = words[near : near + 2]
        declares = second.isidentifier() or second == "*"
        is_new = first.isidentifier() and first not in KEYWORDS and first not in BUILT_IN_TYPES
        if is_new and declares and not cx.is_type_name(first) and cx.local(first) is None:
            cause = f"the type {first} is not defined; is a -D missing?"
            return UnreadError(cause, range(at, at + 1))
    at = min(at, len(words) - 1)
    word = cx.source.unit.tokens[at].text
    shown = word.replace("__recover_", "#pragma ")
    return UnreadError(f"syntax error in C, at or before {shown!r}", range(at, at + 1))
