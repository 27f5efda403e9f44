"""Generated loops as lines of C."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from recover.codegen.c.printer import HELPERS, Code, Printer, infix
from recover.codegen.loops.nodes import For, If, Node, Visit, walk
from recover.codegen.loops.packed import namesakes
from recover.frontends.c.tokens import KEYWORDS
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE
from recover.poly.linear import RowSpace
from recover.poly.marks import PACK, PARALLEL, UNROLL, VECTORIZE
from recover.poly.piecewise import Piecewise
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.support.errors import InputError, LimitError
from recover.support.names import fresh

StatementWriter = Callable[[Statement, Sequence[Code]], list[str]]
"""Gives the C statements for one instance, from the values of its iterators."""


class Decoration(NamedTuple):
    """What a loop gets beyond its own: clauses for its pragma, and lines around its body."""

    clauses: Sequence[str] = ()
    opening: Sequence[str] = ()
    closing: Sequence[str] = ()
    body: Sequence[str] = ()
    """The lines for its statements, unless those are written as usual."""
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    """These and `before` run only if the loop does."""
    is_independent: bool = False
    has_lanes: bool = True
    """Whether a mark to vectorize becomes a pragma."""
    remark: str = ""
    """A comment to stand above it."""


# GCC's own pragmas cannot be mixed with OpenMP's on one loop.
_PRAGMAS: dict[tuple[str, ...], list[str]] = {
    (PARALLEL,): ["omp parallel for"],
    (VECTORIZE,): ["omp simd"],
    (UNROLL,): ["GCC unroll {}"],
    (PARALLEL, VECTORIZE): ["omp parallel for simd"],
    (PARALLEL, UNROLL): ["omp parallel for", "omp unroll partial({})"],
    (UNROLL, VECTORIZE): ["GCC ivdep", "GCC unroll {}"],
}
_MOST_UNROLLED = 2**16 - 2
_ROWS_A_TURN = 16
"""With fewer, two threads could write to one cache line."""


def fresh_name(wanted: str, taken: Collection[str]) -> str:
    """An identifier as close to `wanted` as is free."""
    return fresh(re.sub(r"\W|^(?=\d)", "_", wanted, flags=re.ASCII) or "_", {*taken, *KEYWORDS})


def helper_definitions(printer: Printer) -> list[str]:
    used = (name for name in HELPERS if name in printer.used_helpers)
    return [f"#define {printer.helpers[name]}{HELPERS[name]}" for name in used]


@dataclass(frozen=True, slots=True)
class LoopWriter:
    """Writes loops whose counters have `index_type` and none of the `taken` names.

    Where it `borrows_names`, a loop over `i` is called `i`, and one over its tiles `ii`.
    """

    printer: Printer
    statement: StatementWriter
    index_type: str = "long"
    taken: frozenset[str] = frozenset()
    borrows_names: bool = False
    indent: str = "  "
    flipped: dict[int | str, Row] = field(default_factory=dict)
    """The enclosing loops that count down: their counters are minus their rows."""
    decoration: "Callable[[For, LoopWriter], Decoration] | None" = None
    """It is given the writer for the loop's body."""

    def lines(self, nodes: Iterable[Node]) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, For):
                yield from self._loop(node)
            elif isinstance(node, If):
                yield from self._test(node)
            else:
                yield from self.statement(node.statement, [self.code(v) for v in node.iterators])

    def code(self, value: Piecewise) -> Code:
        return self.printer.value(piecewise.substituted(value, self.flipped))

    def _block(self, head: str, body: Sequence[Node], needs_braces: bool = False) -> list[str]:
        lines = [self.indent + line for line in self.lines(body)]
        is_single = len(body) == 1 and (len(lines) == 1 or not isinstance(body[0], Visit))
        # Without braces, an inner `else` would seem to belong to an outer `if`.
        has_else = any(isinstance(node, If) and node.otherwise for node in body)
        if is_single and not needs_braces and not has_else:
            return [head, *lines]
        return [f"{head} {{", *lines, "}"]

    def _test(self, test: If) -> Iterator[str]:
        has_else = bool(test.otherwise)
        needs_braces = has_else or not isinstance(test.body[0], Visit)
        condition = self.printer.condition(test.condition.substitute(self.flipped))
        lines = self._block(f"if ({condition})", test.body, needs_braces)
        yield from lines[:-1] + self._block("} else", test.otherwise, True) if has_else else lines

    def _loop(self, loop: For) -> Iterator[str]:
        wanted, counts_down = _natural_counter(loop), loop.counts_down
        name = fresh_name(wanted if wanted and self.borrows_names else f"c{loop.level}", self.taken)
        inner = replace(
            self,
            printer=replace(
                self.printer, variables=self.printer.variables | {loop.level: Code(name)}
            ),
            taken=self.taken | {name},
            flipped=self.flipped | {loop.level: -Row.atom(loop.level)}
            if counts_down
            else self.flipped,
        )
        decoration = self.decoration(loop, inner) if self.decoration else Decoration()
        head = self._head(loop, name, counts_down)
        if decoration.opening or decoration.body:
            body = decoration.body or inner.lines(loop.body)
            lines = self._braced(head, (*decoration.opening, *body, *decoration.closing))
        else:
            lines = inner._block(head, loop.body)
        if loop.lower != loop.upper:
            lines[:0] = _pragmas(loop, decoration)
        if decoration.before:
            lines = self._braced(
                self._if_it_runs(loop), (*decoration.before, *lines, *decoration.after)
            )
        yield from lines

    def _braced(self, head: str, lines: Iterable[str]) -> list[str]:
        return [f"{head} {{".lstrip(), *(self.indent + line for line in lines), "}"]

    def _if_it_runs(self, loop: For) -> str:
        if isinstance(loop.lower, Row) and isinstance(loop.upper, Row):
            runs = piecewise.at_least(loop.upper, loop.lower).substitute(self.flipped)
            return "" if runs == EVERYWHERE else f"if ({self.printer.condition(runs)})"
        return f"if ({infix(self.code(loop.lower), '<=', self.code(loop.upper))})"

    def _head(self, loop: For, name: str, counts_down: bool) -> str:
        first, last = (
            piecewise.scaled(v, -1 if counts_down else 1) for v in (loop.lower, loop.upper)
        )
        sign, test = ("-", ">=") if counts_down else ("+", "<=")
        if loop.has_open_end:
            test, last = "<", piecewise.added(last, Row.number(1))
        step = sign * 2 if loop.step == 1 else f" {sign}= {loop.step}"
        end = infix(Code(name), test, self.code(last))
        return f"for ({self.index_type} {name} = {self.code(first)}; {end}; {name}{step})"


def _pragmas(loop: For, decoration: Decoration) -> Iterator[str]:
    factors, clauses = {m.kind: m.factor for m in loop.marks if m.kind != PACK}, decoration.clauses
    if decoration.remark:
        yield decoration.remark
    if not decoration.has_lanes:
        factors.pop(VECTORIZE, None)
        clauses = clauses if PARALLEL in factors else ()
    if decoration.is_independent and not factors:
        yield "#pragma GCC ivdep"
    inner = (mark for node in walk(loop.body) if isinstance(node, For) for mark in node.marks)
    if VECTORIZE in factors and any(mark.kind == PARALLEL for mark in inner):
        raise InputError("OpenMP has no way to run a parallel loop within a vectorized one")
    if factors.get(UNROLL, 0) > _MOST_UNROLLED:
        raise LimitError(f"a C compiler unrolls a loop by {_MOST_UNROLLED:,} at most")
    if factors.keys() == {PARALLEL, VECTORIZE, UNROLL}:
        raise InputError("OpenMP has no way to unroll a loop that is parallel and vectorized")
    for spelling in _PRAGMAS.get(tuple(factors), ()):
        yield " ".join(["#pragma", spelling.format(factors.get(UNROLL)), *clauses])
        clauses = ()


def _natural_counter(loop: For) -> str | None:
    """The name that the loop's statements suggest for it."""
    rows = [(s.alpha[loop.level], s.iterators) for s in namesakes(loop)]
    names = {iterators[k] for row, iterators in rows for k in row.slopes() if isinstance(k, int)}
    if len(names) != 1:
        return None
    name = names.pop()
    if any(row.floors() for row, _ in rows):
        return name * 2 if len(name) == 1 else f"{name}_tile"
    is_plain = any(
        len(r.terms) == 1 and abs(r.terms[0][1]) == 1 and not r.constant for r, _ in rows
    )
    return name if is_plain else None


def balancing_clauses(loop: For) -> list[str]:
    """Threads take the iterations of a triangular loop by turns, since halves would be unequal."""
    if not any(mark.kind == PARALLEL for mark in loop.marks):
        return []
    for s in loop.statements:
        row, fixed = s.alpha[loop.level], RowSpace(s.alpha[: loop.level])
        for constraint in (c for part in s.instances.parts for c in part):
            free = {k for k in constraint.row.slopes() if Row.atom(k) not in fixed}
            if free & row.slopes().keys() and free - row.slopes().keys():
                return [f"schedule(static, {1 if row.floors() else _ROWS_A_TURN})"]
    return []
