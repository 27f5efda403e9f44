"""A schedule as the loops that would run it.

isl's code generator would peel, merge and drop loops, and the steps of a script would then name
loops that are not there. So the loops here are exactly those of the schedule's tree. Each runs
over a hull of its statements' dates, and a statement has a guard for whatever the hulls let in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import islpy as isl

from recover.model.domain import EVERYWHERE, Constraint, Domain
from recover.model.errors import LimitError, UndecidedError
from recover.model.row import Row
from recover.model.schedule import Loop, Path, Schedule, Statement
from recover.model.steps.phrases import loop_name
from recover.model.workspace import Workspace, domain_of, row_of

_SET = isl.dim_type.set


@dataclass(frozen=True, slots=True)
class NestLine:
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
    return _Writer(schedule.parameters).body(schedule.tree(), (), EVERYWHERE)


class _Writer:
    def __init__(self, parameters: Sequence[str]) -> None:
        self._workspace = Workspace(parameters)

    def body(self, loop: Loop, names: tuple[str, ...], known: Domain) -> Iterator[NestLine]:
        """The lines within a loop. `known` is what the bounds so far say of the variables."""
        for child in loop.children:
            if isinstance(child, Statement):
                yield NestLine(child.beta, False, self._call(child, names, known))
                continue
            inner = (*names, self._variable(child, names))
            bounds, learned = self._range(child, inner, known)
            varies = any(s.alpha[child.level].varies for s in child.statements)
            meaning = loop_name(child.statements, child.level) if varies else ""
            header = f"for {inner[-1]}{bounds}" + "".join(f" @{mark}" for mark in child.marks)
            yield NestLine(child.path, True, header, "" if meaning == inner[-1] else meaning)
            yield from self.body(child, inner, known & learned)

    def _variable(self, loop: Loop, outer: Sequence[str]) -> str:
        """The iterator's own name if the loop is just that, else `c` and the level."""
        name = loop_name(loop.statements, loop.level)
        taken = {*outer, *self._workspace.parameters}
        iterators = {iterator for s in loop.statements for iterator in s.iterators}
        if name in iterators and name not in taken:
            return name
        name = f"c{loop.level}"
        while name in taken or name in iterators:
            name += "_"
        return name

    def _dates(self, s: Statement) -> isl.Map:
        return self._workspace.map("", s.iterators, s.alpha, s.instances)

    def _set(self, count: int, domain: Domain) -> isl.Set:
        return self._workspace.set("", [f"c{k}'" for k in range(count)], domain)

    def _range(self, loop: Loop, names: Sequence[str], known: Domain) -> tuple[str, Domain]:
        count = len(names)
        distinct = {(s.alpha, s.instances, len(s.iterators)): s for s in loop.statements}
        try:
            with self._workspace.query("the bounds of a loop"):
                context = self._set(count, known)
                dates = [self._dates(s).range().detect_equalities() for s in distinct.values()]
                shadows = [
                    own.project_out(_SET, count, own.dim(_SET) - count).remove_divs()
                    for own in dates
                ]
                hull = _needed(_bounds(reduce(isl.Set.union, shadows), context), dates, names)
                parts = [_bounds(shadow, context) for shadow in shadows] if shadows[1:] else []
        except (UndecidedError, LimitError):
            return "", EVERYWHERE
        low, high = (_end(side, hull, parts, names) for side in (1, -1))
        text = f" = {low}" if low == high else f" in {low}..{high}"
        return text if low or high else "", Domain.of(*map(Constraint, hull))

    def _call(self, s: Statement, names: Sequence[str], known: Domain) -> str:
        try:
            with self._workspace.query(f"the guard of {s.name}"):
                dates = self._dates(s)
                if dates.is_empty():
                    return f"{s.name}({', '.join(s.iterators)}) if false"
                arguments = _inverse(dates)
                guard = domain_of(dates.range().gist(self._set(s.depth, known)).coalesce())
        except (UndecidedError, LimitError):
            arguments = None
        if arguments is None:
            return _implicit_call(s, names)
        call = f"{s.name}({', '.join(_spelled(row, names) for row in arguments)})"
        return call if guard == EVERYWHERE else f"{call} if {_condition(guard, names)}"


def _bounds(points: isl.Set, context: isl.Set) -> list[Row]:
    """Rows that are at least 0 on the points, and bound their last coordinate."""
    last = points.dim(_SET) - 1
    hull = points.simple_hull().remove_redundancies()
    rows = []
    for constraint in hull.to_set().gist(context).simple_hull().get_constraints():
        row = row_of(constraint.get_aff())
        if row.weight(last) and not row.floors():
            rows += [row, -row] if constraint.is_equality() else [row]
    return rows


def _needed(bounds: list[Row], dates: list[isl.Set], names: Sequence[str]) -> list[Row]:
    """The statements' own bounds. Those that only skip empty inner loops are a last resort."""
    last = len(names) - 1
    ends = [[row for row in bounds if row.weight(last) * side > 0] for side in (1, -1)]
    if all(len(end) <= 1 for end in ends):
        return bounds
    own = {
        (row_of(constraint.get_aff()) * sign).terms
        for points in dates
        for part in points.remove_divs().get_basic_sets()
        for constraint in part.get_constraints()
        for sign in ((1, -1) if constraint.is_equality() else (1,))
    }
    needed = []
    for end in ends:
        end.sort(key=lambda row: len(row.text(names)))
        needed += [row for row in end if row.terms in own] or end[:1]
    return needed


def _end(side: int, hull: list[Row], parts: list[list[Row]], names: Sequence[str]) -> str:
    """The first value of a loop (`side` 1) or the last (-1); empty if there is none."""
    last = len(names) - 1

    def values(rows: list[Row]) -> list[str]:
        found = []
        for row in rows:
            if (weight := row.weight(last)) * side > 0:
                rest = (row - Row.atom(last) * weight).floor(abs(weight))
                found.append(_spelled(rest * -side, names))
        return sorted(found, key=len)

    tightest, loosest = ("max", "min")[::side]
    if own := values(hull):
        return _extremum(tightest, own)
    # Fused loops over 0..N and 0..M have no affine bound in common.
    each = [values(part) for part in parts]
    return _extremum(loosest, [found[0] for found in each]) if each and all(each) else ""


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


def _extremum(function: str, values: list[str]) -> str:
    values = list(dict.fromkeys(values))
    return f"{function}({', '.join(values)})" if values[1:] else values[0]


def _inverse(dates: isl.Map) -> list[Row] | None:
    """The iterators in terms of the loop variables, if one formula gives them."""
    backwards = dates.reverse()
    if not backwards.is_single_valued():
        return None
    # The equalities alone give the plainest formula, where they are enough.
    equalities = backwards.affine_hull().to_map()
    for relation in (equalities, backwards):
        if relation.is_single_valued():
            formulas = _formulas(relation)
            if len(formulas) == 1:
                return [row_of(formulas[0].get_at(k)) for k in range(dates.dim(isl.dim_type.in_))]
    return None


def _formulas(function: isl.Map) -> list[isl.MultiAff]:
    found: list[isl.MultiAff] = []
    function.as_pw_multi_aff().foreach_piece(lambda _, formula: found.append(formula))
    return found


def _implicit_call(s: Statement, names: Sequence[str]) -> str:
    """The statement with its rows as equations, which is true whatever they are."""
    own = [f"{name}'" if name in names else name for name in s.iterators]
    facts = [f"{row.text(own)} = {name}" for row, name in zip(s.alpha, names, strict=True)]
    if s.instances != EVERYWHERE:
        facts.append(f"({s.instances.text(own)})")
    return f"{s.name}({', '.join(own)})" + (f" where {' and '.join(facts)}" if facts else "")
