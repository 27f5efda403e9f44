"""A schedule as the text of the loops that would run it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from recover.codegen.loops.outline import Outline, Placement
from recover.poly.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.poly.piecewise import Extreme, Piecewise, operands
from recover.poly.row import Row
from recover.poly.schedule import Loop, Path, Schedule, Statement
from recover.support.names import fresh
from recover.transform.steps.phrases import loop_name


class NestLine(NamedTuple):
    """`for i in 0..N-1`, both ends included, or `S0(i, j-1) if j > 0`."""

    path: Path
    is_loop: bool
    text: str
    meaning: str = ""
    """The rows that a loop stands for, where its variable is not simply their name."""

    @property
    def depth(self) -> int:
        return len(self.path) - 1

    def __str__(self) -> str:
        return "  " * self.depth + self.text + (f"  # {self.meaning}" if self.meaning else "")


def nest_text(schedule: Schedule, *, domains: bool = True) -> str:
    return "\n".join(map(str, nest_lines(schedule, domains=domains)))


def nest_lines(schedule: Schedule, *, domains: bool = True) -> Iterator[NestLine]:
    """A line for each loop and statement. Without `domains`, only tiles and pieces set bounds."""
    if not domains:
        schedule = schedule.with_statements(replace(s, domain=None) for s in schedule)
    return _lines(schedule.tree(), (), Outline(schedule), schedule.parameters)


def _lines(
    loop: Loop, names: tuple[str, ...], outline: Outline, parameters: Sequence[str]
) -> Iterator[NestLine]:
    for child in loop.children:
        if isinstance(child, Statement):
            yield NestLine(child.beta, False, _call(child, outline.placements[child.name], names))
            continue
        inner = (*names, _variable(child, {*names, *parameters}))
        low, high = (_end(end, inner) for end in outline.ends[child.path])
        bounds = "" if not (low or high) else f" = {low}" if low == high else f" in {low}..{high}"
        varies = any(s.alpha[child.level].varies for s in child.statements)
        meaning = loop_name(child.statements, child.level) if varies else ""
        header = f"for {inner[-1]}{bounds}" + "".join(f" @{mark}" for mark in child.marks)
        yield NestLine(child.path, True, header, "" if meaning == inner[-1] else meaning)
        yield from _lines(child, inner, outline, parameters)


def _variable(loop: Loop, taken: set[str]) -> str:
    """The iterator's own name if the loop is just that, else `c` and the level."""
    name = loop_name(loop.statements, loop.level)
    iterators = {iterator for s in loop.statements for iterator in s.iterators}
    return name if name in iterators - taken else fresh(f"c{loop.level}", taken | iterators)


def _end(end: Piecewise | None, names: Sequence[str]) -> str:
    if not isinstance(end, Extreme):
        return _spelled(end, names) if isinstance(end, Row) else ""
    parts = ", ".join(_end(part, names) for part in operands(end, end.is_min))
    return f"{'min' if end.is_min else 'max'}({parts})"


def _call(s: Statement, placement: Placement, names: Sequence[str]) -> str:
    iterators, guard = placement
    if iterators is None and guard != NOWHERE:
        return _implicit_call(s, names)
    arguments = s.iterators if iterators is None else [_spelled(row, names) for row in iterators]
    call = f"{s.name}({', '.join(arguments)})"
    return call if guard == EVERYWHERE else f"{call} if {_condition(guard, names)}"


def _spelled(row: Row, names: Sequence[str]) -> str:
    """`c1-t`, not `-t+c1`."""
    return Row(tuple(sorted(row.terms, key=lambda term: term[1] < 0)), row.constant).text(names)


def _condition(guard: Domain, names: Sequence[str]) -> str:
    """The guard's text, with `i mod 3 = 0` for `i = 3*floor(i/3)`."""
    alternatives = []
    for part in guard.parts:
        strides = {c: text for c in part if (text := _stride(c, names))}
        others = Domain.of(*(c for c in part if c not in strides))
        clauses = [] if others == EVERYWHERE else [others.text(names)]
        alternatives.append(" and ".join([*clauses, *strides.values()]))
    if alternatives[1:]:
        return " or ".join(f"({text})" if " and " in text else text for text in alternatives)
    return alternatives[0] if alternatives else "false"


def _stride(constraint: Constraint, names: Sequence[str]) -> str | None:
    for floor in constraint.row.floors() if constraint.is_equality else ():
        remainder = floor.numerator - Row.atom(floor) * floor.divisor
        for value in (remainder - constraint.row, remainder + constraint.row):
            if value.is_number:
                dividend = _spelled(floor.numerator, names)
                dividend = dividend if dividend.isidentifier() else f"({dividend})"
                return f"{dividend} mod {floor.divisor} = {value.constant}"
    return None


def _implicit_call(s: Statement, names: Sequence[str]) -> str:
    """The statement with its rows as equations, which is true whatever they are."""
    own = [f"{name}'" if name in names else name for name in s.iterators]
    facts = [f"{row.text(own)} = {name}" for row, name in zip(s.alpha, names, strict=True)]
    if s.instances != EVERYWHERE:
        facts.append(f"({s.instances.text(own)})")
    return f"{s.name}({', '.join(own)})" + (f" where {' and '.join(facts)}" if facts else "")
