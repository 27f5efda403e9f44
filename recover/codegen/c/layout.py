"""Choices that all C meant for people shares: the type of counters, and where lines break."""

import re
from collections.abc import Iterable, Mapping, Sequence

from recover.codegen.loops import magnitudes
from recover.codegen.loops.nodes import Node
from recover.frontends.c.tokens import scan
from recover.poly.scop import c_types

_WIDTH = 100
_LEAST_PROGRESS = 8
_BREAK = re.compile(r"(?<=[;,]) | (?=(?:[-+*/?:]|&&|\|\|) )")


def index_type(
    nodes: Sequence[Node], sizes: Mapping[str, magnitudes.Interval], old_types: Iterable[str] = ()
) -> str:
    """`int` if the old sizes and counters were and none of the `sizes` can overflow it."""
    magnitudes.check_fits(nodes, sizes)
    fits = magnitudes.peak(nodes, sizes) <= c_types.largest("int")
    return "int" if fits and all(c_types.promoted(t) == "int" for t in old_types) else "long"


def statement_lines(text: str, indent: str) -> list[str]:
    """An `if` that is on one line, with a line for each test and statement."""
    lines: list[str] = []
    tokens = [*scan(text)]
    start, depth, level, hanging = 0, 0, 0, 0
    for token, following in zip(tokens, [*(t[0] for t in tokens[1:]), ""], strict=True):
        word, line = token[0], text[start : token.end()].strip()
        depth += (word == "(") - (word == ")")
        is_head = word == "else" or (word == ")" and re.match(r"(} )?(else )?if\b", line))
        is_open = following == "{" or (word, following) in (("else", "if"), ("}", "else"))
        if not depth and not is_open and (is_head or word in ";{}" or not following):
            level -= line.startswith("}")
            lines.append(indent * (level + hanging) + line)
            level += word == "{"
            start, hanging = token.end(), hanging + 1 if is_head else 0
    return lines if text.startswith("if") else [text]


def wrapped(lines: Iterable[str]) -> list[str]:
    """Long lines broken where they nest least, and continued within the open parenthesis."""
    result = []
    for line in lines:
        margin = len(line) - len(line.lstrip()) + 4
        columns: list[int] = []
        while len(line) > _WIDTH and (at := _best_break(line)):
            for column, letter in enumerate(line[:at], 1):
                if letter in "([":
                    columns.append(column)
                elif letter in ")]":
                    del columns[-1:]
            result.append(line[:at])
            indent = min(columns[-1], margin + _WIDTH // 3) if columns else margin
            line = " " * indent + line[at + 1 :]
        result.append(line)
    return result


def _best_break(line: str) -> int | None:
    """A space after a `;` or a `,`, or before an operator."""
    if any(sign in line for sign in ("'", '"', "/*", "//")):
        return None
    start = len(line) - len(line.lstrip()) + _LEAST_PROGRESS
    places = [found.start() for found in _BREAK.finditer(line, start, _WIDTH + 4)]

    def cost(at: int) -> tuple[int, int]:
        head = line[:at]
        depth = head.count("(") - head.count(")") + 9 * (head.count("[") - head.count("]"))
        tightness = 0 if line[at - 1] in ";," else 2 if line[at + 1] in "*/" else 1
        return 2 * depth + tightness, -at

    return min((at for at in places if at <= _WIDTH), key=cost, default=None)
