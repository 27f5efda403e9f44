"""Integer formulas of the sizes, such as the extent `n * (m + 1)`. They are never compiled."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

from pycparser import c_ast, c_parser

from recover.analysis.sizes import Sizes
from recover.frontends.c.literals import literal
from recover.frontends.c.trees import Node

_TEXT = re.compile(r"[\w\s()+\-*/%<>=!&|^?:,]{1,400}", re.ASCII)
_LONGEST_SHIFT = 62


def _quotient(a: int, b: int) -> int:
    """As in C, but a division by 0 gives 0, which no extent may be."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


_UNARY: dict[str, Callable[[int], int]] = {"-": operator.neg, "+": operator.pos, "!": operator.not_}
_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "<<": lambda a, b: a << b if 0 <= b <= _LONGEST_SHIFT else 0,
    ">>": lambda a, b: a >> b if b >= 0 else 0,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
    "&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b),
}  # fmt: skip


@cache
def _value_of(name: str) -> Callable[[Sizes], int]:
    """One function a name, so that formulas of just that name are equal."""
    return operator.itemgetter(name)


@dataclass(frozen=True, slots=True)
class Formula:
    names: frozenset[str]
    at: Callable[[Sizes], int]

    @staticmethod
    def number(value: int) -> Formula:
        return Formula(frozenset(), lambda sizes: value)

    @staticmethod
    def named(name: str) -> Formula:
        return Formula(frozenset([name]), _value_of(name))

    @property
    def constant(self) -> int | None:
        return None if self.names else self.at({})

    def within(self, known: Mapping[str, Formula]) -> Formula | None:
        """With the known formulas in the place of its names, if each has one."""
        if not self.names <= known.keys():
            return None
        parts = {name: known[name] for name in self.names}
        names = frozenset(name for part in parts.values() for name in part.names)
        return Formula(names, lambda sizes: self.at({n: p.at(sizes) for n, p in parts.items()}))


def parse(text: str) -> tuple[Formula, ...] | None:
    """The formulas between the commas of a text, if that is all it holds."""
    if not _TEXT.fullmatch(text):
        return None
    try:
        (node,) = c_parser.CParser().parse(f"void f(void) {{ {text}; }}").ext[0].body.block_items
    except (c_parser.ParseError, AssertionError, ValueError, RecursionError):
        return None
    parts = [from_tree(part) for part in getattr(node, "exprs", [node])]
    return None if None in parts else tuple(filter(None, parts))


def from_tree(node: Node, value_of: Callable[[str], int | None] = lambda _: None) -> Formula | None:
    """The formula of a C expression, if it is one. `value_of` tells which names are constants."""

    def applied(function: Callable[..., int], *operands: Node) -> Formula | None:
        parts = [part for operand in operands if (part := from_tree(operand, value_of))]
        if len(parts) < len(operands):
            return None
        names = frozenset(name for part in parts for name in part.names)
        return Formula(names, lambda sizes: int(function(*(part.at(sizes) for part in parts))))

    match node:
        case c_ast.Constant() if (found := literal(node.value)) and isinstance(found.value, int):
            return Formula.number(found.value)
        case c_ast.ID():
            value = value_of(node.name)
            return Formula.named(node.name) if value is None else Formula.number(value)
        case c_ast.Cast():
            return from_tree(node.expr, value_of)
        case c_ast.UnaryOp() if node.op in _UNARY:
            return applied(_UNARY[node.op], node.expr)
        case c_ast.BinaryOp():
            return applied(_BINARY[node.op], node.left, node.right)
        case c_ast.TernaryOp():
            return applied(lambda c, a, b: a if c else b, node.cond, node.iftrue, node.iffalse)
        case c_ast.FuncCall(name=c_ast.ID(name="min" | "max"), args=c_ast.ExprList(exprs=[a, b])):
            return applied(min if node.name.name == "min" else max, a, b)
    return None
