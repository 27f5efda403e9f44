"""Parsing stretches of a preprocessed file with pycparser."""

import re
import sys
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

from pycparser import c_lexer, c_parser

from recover.frontends.c.extremes import with_extremes, without_repeats
from recover.frontends.c.preprocessor import ENDSCOP, SCOP, Unit
from recover.frontends.c.tokens import KEYWORDS
from recover.frontends.c.trees import Node, descendants
from recover.support.errors import InputError, LimitError

_WITH_ARGUMENTS = frozenset(["__attribute__", "__attribute", "__declspec", "__asm__", "__asm"])
_RETYPING = frozenset(["vector_size", "ext_vector_type", "matrix_type", "mode"])
_SPELLINGS = {
    "__extension__": "", "__inline": "", "__inline__": "", "__const": "const",
    "__restrict": "restrict", "__restrict__": "restrict", "__signed__": "signed",
    "__volatile__": "volatile", "__thread": "_Thread_local", "thread_local": "_Thread_local",
    SCOP: "", ENDSCOP: "",
}  # fmt: skip
_TYPEOF = frozenset(["typeof", "__typeof", "__typeof__"])
TREE_DEPTH = 800
_FRAMES_A_LEVEL = 10
INFERRED = "__auto_type"
"""The type of a variable that takes it from its first value."""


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
        self.type_names = {INFERRED}
        self.hidden_types: dict[str, range] = {}
        """Those that are the names of variables within some tokens."""

    def parse(self, span: range, ending: str = "") -> list[Node]:
        """The statements or declarations in a stretch of tokens."""
        written = _with_inferred_types(self.words(span))
        words = without_repeats(written)
        hidden = {name for name, where in self.hidden_types.items() if span.start in where}
        types = "".join(f"typedef int {n}; " for n in sorted(self.type_names & {*words} - hidden))
        lines = [f"{types}void __recover(void) {{", *_lines(words, span.start), ending + "}"]
        parser = c_parser.CParser(lexer=_TrackingLexer)
        try:
            tree = parser.parse("\n".join(lines), "")
        except (c_parser.ParseError, AssertionError, ValueError) as error:
            named = re.match(r":(\d+)", str(error))
            line = int(named[1]) if named else getattr(parser.clex, "furthest_line", 0)
            raise self._syntax_error(min(max(line - 1, span.start), span.stop - 1), span) from None
        nodes = list(tree.ext[-1].body.block_items or ())
        if words == written:
            return nodes
        for node in nodes:
            self.make_room(node)
        return [*map(with_extremes, nodes)]

    def make_room(self, node: Node) -> None:
        """A long sum is a deep tree, and most that is done with one is recursive."""
        depth, level = 0, [node]
        while level:
            depth, level = depth + 1, [child for parent in level for _, child in parent.children()]
        if depth > TREE_DEPTH:
            cause = f"this nests deeper than the limit, {TREE_DEPTH}; split its longest expression"
            raise LimitError(cause, self.error("", node).location)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_A_LEVEL * depth))

    def words(self, span: range) -> list[str]:
        """The tokens, with GNU's extensions blank or in standard spelling."""
        words, depth, skipping = [], 0, False
        for position in span:
            word = self.unit.tokens[position].text
            if skipping:
                depth += (word == "(") - (word == ")")
                # A declaration whose type is not what it seems must not parse.
                word, skipping = "?" * (depth == 2 and word.strip("_") in _RETYPING), depth > 0
            elif word in _WITH_ARGUMENTS:
                word, skipping = "", True
            words.append(_SPELLINGS.get(word, word))
        return words

    def position(self, node: Node) -> int:
        """The index of a token of the node, mostly the first."""
        line: int = next(inner.coord.line for inner in descendants(node) if inner.coord)
        return min(max(line - 1, 0), len(self.unit.tokens) - 1)

    def closing(self, opener: int) -> int:
        """The bracket that closes the one at this token."""
        depth = 0
        for at in range(opener, len(self.unit.tokens)):
            word = self.unit.tokens[at].text
            if not (depth := depth + (word in ("(", "[", "{")) - (word in (")", "]", "}"))):
                return at
        raise self.unit.error(f"this '{self.unit.tokens[opener].text}' is never closed", opener)

    def statement_end(self, start: int) -> int:
        """The token after the statement that starts at this one."""
        word = self._word(start)
        if word == "{":
            return self.closing(start) + 1
        if word in ("if", "for", "while", "switch") and self._word(start + 1) == "(":
            end = self.statement_end(self.closing(start + 1) + 1)
            return self.statement_end(end + 1) if (word, self._word(end)) == ("if", "else") else end
        if word == "do":
            return self.statement_end(self.statement_end(start + 1))
        ending = ":" if word == "case" or self._word(start + 1) == ":" else ";"
        while (word := self._word(start)) not in (ending, "}", ""):
            start = (self.closing(start) if word in ("(", "[", "{") else start) + 1
        return start + (word == ending)

    def _word(self, at: int) -> str:
        return self.unit.tokens[at].text if at < len(self.unit.tokens) else ""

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


def _lines(words: list[str], start: int) -> Iterator[str]:
    """The parser is slow to pass blank lines."""
    for line, (before, word) in enumerate(pairwise(["", *words]), start + 1):
        if word:
            yield word if before else f"#line {line}\n{word}"


def _with_inferred_types(words: list[str]) -> list[str]:
    """`typeof(x) y = (x)`, as macros have it, says no more than `__auto_type y = (x)`."""
    for start in reversed([at for at, word in enumerate(words) if word in _TYPEOF]):
        depths = accumulate((word == "(") - (word == ")") for word in words[start + 1 :])
        end = next((at for at, depth in enumerate(depths, start + 2) if not depth), start)
        operand, rest = words[start + 1 : end], words[end + 1 :]
        firsts = (["=", *value, ";"] for value in (operand, operand[1:-1]))
        if operand and any(rest[: len(first)] == first for first in firsts):
            words[start:end] = [INFERRED, *[""] * len(operand)]
    return words
