"""Parsing stretches of a preprocessed file with pycparser."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pycparser import c_ast, c_generator, c_lexer, c_parser

from recover.formats.c.preprocessor import Unit
from recover.formats.c.tokens import KEYWORDS
from recover.model.errors import InputError

Node = Any
"""A node of pycparser's tree, whose fields differ from class to class."""

_WITH_ARGUMENTS = frozenset(["__attribute__", "__attribute", "__declspec", "__asm__", "__asm"])
_SPELLINGS = {
    "__extension__": "", "__inline": "", "__inline__": "", "__const": "const",
    "__restrict": "restrict", "__restrict__": "restrict", "__signed__": "signed",
    "__volatile__": "volatile", "__thread": "_Thread_local", "thread_local": "_Thread_local",
}  # fmt: skip
_QUOTE_WIDTH = 60
STEPS = {"++": 1, "p++": 1, "--": -1, "p--": -1}


class _TrackingLexer(c_lexer.CLexer):  # type: ignore[misc, unused-ignore]
    """Some of the parser's errors name no place; how far it had read is close enough."""

    furthest_line = 0

    def token(self) -> Any:
        if token := super().token():
            self.furthest_line = token.lineno
        return token


class Syntax:
    """The parser sees one token a line, so that a node's line tells which token it starts at."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.type_names: set[str] = set()

    def parse(self, span: range, ending: str = "") -> list[Node]:
        """The statements or declarations in a stretch of tokens."""
        words = self.words(span)
        types = "".join(f"typedef int {name}; " for name in sorted(self.type_names & set(words)))
        lines = [f"{types}void __recover(void) {{", f"#line {span.start + 1}", *words, ending + "}"]
        parser = c_parser.CParser(lexer=_TrackingLexer)
        try:
            tree = parser.parse("\n".join(lines), "")
        except (c_parser.ParseError, AssertionError, ValueError) as error:
            named = re.match(r":(\d+)", str(error))
            line = int(named[1]) if named else getattr(parser.clex, "furthest_line", 0)
            raise self._syntax_error(min(max(line - 1, span.start), span.stop - 1), span) from None
        return list(tree.ext[-1].body.block_items or ())

    def words(self, span: range) -> list[str]:
        """The tokens, with GNU's extensions blank or in standard spelling."""
        words, depth, skipping = [], 0, False
        for position in span:
            word = self.unit.tokens[position].text
            if skipping:
                depth += (word == "(") - (word == ")")
                word, skipping = "", depth > 0
            elif word in _WITH_ARGUMENTS:
                word, skipping = "", True
            words.append(_SPELLINGS.get(word, word))
        return words

    def position(self, node: Node) -> int:
        """The index of a token of the node, mostly the first."""
        line: int = next(inner.coord.line for inner in descendants(node) if inner.coord)
        return min(max(line - 1, 0), len(self.unit.tokens) - 1)

    def error(self, cause: str, node: Node) -> InputError:
        return self.unit.error(cause, self.position(node))

    def _syntax_error(self, at: int, span: range) -> InputError:
        words = [token.text for token in self.unit.tokens[max(at - 1, span.start) : at + 2]]
        for first, second in pairwise(words):
            declares = second.isidentifier() or (
                second == "*" and first == self.unit.tokens[at].text
            )
            if first.isidentifier() and declares and self._is_unknown(first):
                return self.unit.error(f"the type {first} is not defined; is a -D missing?", at)
        return self.unit.error(f"syntax error in C, at or before {self.unit.tokens[at].text!r}", at)

    def _is_unknown(self, word: str) -> bool:
        return word not in KEYWORDS and word not in self.type_names


def descendants(node: Node) -> Iterator[Node]:
    """The node and all beneath it, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed([child for _, child in node.children()])


def names_used(node: Node) -> list[str]:
    return [inner.name for inner in descendants(node) if isinstance(inner, c_ast.ID)]


def spelled(node: Node) -> str:
    return str(c_generator.CGenerator(reduce_parentheses=True).visit(node))


def quoted(node: Node) -> str:
    """An expression, for a message."""
    text = " ".join(spelled(node).split())
    return f"'{text}'" if len(text) <= _QUOTE_WIDTH else f"'{text[:_QUOTE_WIDTH]}…'"


def arguments_of(call: Node) -> list[Node]:
    return list(call.args.exprs) if call.args else []


def assigned_by(node: Node) -> Node | None:
    """The left side of an assignment, or the operand of `++` or `--`."""
    if isinstance(node, c_ast.Assignment):
        return node.lvalue
    return node.expr if isinstance(node, c_ast.UnaryOp) and node.op in STEPS else None
