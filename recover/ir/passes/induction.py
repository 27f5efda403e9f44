"""Induction variables: a loop that moves some variables by fixed steps becomes a counted loop.

    while (i < n) {                    for (k = i; k < n; k += 2) {
      *p++ = 0;                          i = k;  p = p0 + (k - i0) / 2;
      i += 2;                ->          *p++ = 0;
    }                                  }
                                       i = the exit value of k;  p = p0 + (i - i0) / 2;

The new assignments are there for forward substitution to take out.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from recover.ir import build, cells, liveness, walk
from recover.ir.nodes import (
    Array,
    Assign,
    Assume,
    Body,
    Cast,
    Const,
    Evaluate,
    ExitValue,
    Expr,
    For,
    Op,
    Pointer,
    Read,
    Record,
    Scalar,
    Select,
    Stmt,
    Storage,
    Var,
    While,
)
from recover.ir.passes.gating import UNEVEN, NoValue
from recover.ir.passes.jumps import JUMPS, ended
from recover.ir.passes.steps import with_full_steps, without_bases
from recover.ir.passes.substitution import MADE, Substitution
from recover.ir.printer import quoted
from recover.ir.refusals import refusal
from recover.poly.scop import c_types
from recover.support.errors import InputError

LONG = Scalar.LONG
GUESSED = object()
"""The tag of an `Assume` that is no precondition: the loops are right only if it is proved."""


class InductionVariable(NamedTuple):
    """It is at `start` plus `step`, a `long`, for each iteration that has run."""

    var: Var
    start: Var
    step: Expr
    is_exact: bool
    """Whether it cannot wrap around."""
    is_clamped: bool = False
    """Whether its last step may be another."""
    actual: Expr | None = None
    """The step of each iteration, if it is only a guess that this is the same as the first."""

    def after(self, count: Expr) -> Expr:
        is_unit = build.number_in(self.step) == 1
        moved = count if is_unit else build.binary(count, "*", self.step)
        if isinstance(self.var.type, Pointer):
            return build.offset(build.read(self.start), Cast(LONG, moved, is_exact=True))
        total = build.binary(build.cast(build.read(self.start), LONG), "+", moved)
        if self.var.type == LONG or not self.is_exact:
            total = Cast(LONG, total, is_exact=True)
        return build.cast(total, self.var.type, self.is_exact)


class Induction:
    """Rewrites the loops of a region, of which only the `variables` may be induction variables.

    `known` has values at the region's start, and `data` says why other variables cannot be
    followed. A loop that does not count is refused. `starts` has each temporary that is made, with
    the variable whose first value it holds, and `folded` the named constants that are steps.
    """

    def __init__(
        self,
        region: Body,
        variables: Collection[Var],
        known: Mapping[Var, Expr],
        data: Mapping[Var, NoValue],
        may_guess: bool = False,
    ) -> None:
        self._may_guess = may_guess
        self._variables, self._data = set(variables), data
        self._sources = cells.sources_in(region, known)
        self._has_start = set(known)
        """The variables that no longer have just the value with which the region starts."""
        self.starts: dict[Var, Var] = {}
        self.folded: dict[str, int] = {}
        settings: dict[Var, list[Expr]] = {}
        for node in walk.statements(region):
            if isinstance(node, Assign) and isinstance(node.place, Var):
                settings.setdefault(node.place, []).append(node.value)
        own = self._variables - liveness.exposed(region)
        self._set_once = {v: each[0] for v, each in settings.items() if v in own and not each[1:]}
        self._known = {var: value for var, value in known.items() if var not in settings}
        self.body = self._counted(region)

    def _counted(self, body: Body) -> Body:
        found: list[Stmt] = []
        for node in body:
            has_start = set(self._has_start)
            node = walk.with_bodies(node, self._counted)
            found += self._rewritten(node, has_start) if isinstance(node, While) else [node]
            if var := walk.defined_by(node):
                self._has_start.add(var)
        return tuple(found)

    def _run(self, loop: While) -> Substitution:
        written = cells.written_by((loop,), self._sources)
        return Substitution(self._variables, self._sources, written)

    def _rewritten(self, loop: While, has_start: Collection[Var]) -> list[Stmt]:
        for node in walk.statements((loop,)):
            if type(node) in JUMPS:
                raise refusal(JUMPS[type(node)], node)
        if _follows_pointers((*loop.step, *loop.head)):
            loop = replace(loop, body=ended(loop.body))
        iteration = loop.body + loop.step
        iteration = iteration + loop.head if loop.tests_last else loop.head + iteration
        moving = [*self._induction_variables(loop, iteration)]
        clamped = {each.var for each in moving if each.is_clamped}
        own = self._counter(loop, [v for v in moving if not v.is_clamped], has_start)
        counter = (
            Var(own[0].var.name, own[0].var.type) if own else Var("k", LONG, Storage.TEMPORARY)
        )
        first, step = (build.read(own[0].start), own[1]) if own else (Const(LONG, 0), 1)

        def values_at(point: Expr) -> dict[Var, Expr]:
            count = _count(point, first, step) if own else point
            return {v.var: point if own and v is own[0] else v.after(count) for v in moving}

        here = build.read(counter)
        if loop.tests_last:
            before = build.cast(build.binary(here, "-", build.number(step)), counter.type, True)
            test = self._test(loop, iteration, values_at(before))
            test = build.binary(build.binary(here, "==", first), "||", test)
        else:
            test = self._test(loop, loop.head, values_at(here))
        if counter not in walk.variables(test):
            raise _uncounted(loop, "nothing in that moves by a fixed step")

        def set_to(values: Mapping[Var, Expr]) -> list[Stmt]:
            return [Assign(var, value, span=loop.span, tag=MADE) for var, value in values.items()]

        only_counts = own and walk.variables(loop.step) == [own[0].var] and not loop.tests_last
        body = loop.head + loop.body if only_counts else iteration
        following = build.binary(here, "+", build.number(step))
        goes_on = walk.with_values(test, {counter: build.cast(following, counter.type, True)})
        for each in (each for each in moving if each.actual):
            is_even = build.binary(each.actual or each.step, "==", each.step)
            guess = build.binary(build.negation(goes_on), "||", is_even)
            body = (Assume(guess, span=loop.span, tag=GUESSED), *body)
        self.starts |= {each.start: each.var for each in moving}
        self._variables.update(each.start for each in moving)
        new = For(
            counter=counter,
            first=first,
            test=test,
            step=step,
            body=(*set_to(values_at(here)), *body),
            concurrency=loop.concurrency,
            unroll=loop.unroll,
            span=loop.span,
            tag=loop.tag,
        )
        ends = values_at(ExitValue(counter.type, counter, first, test, step))
        ends = {var: value for var, value in ends.items() if var not in clamped}
        starts = {each.start: build.read(each.var) for each in moving}
        return [*set_to(starts), new, *set_to(ends), *(() if loop.tests_last else loop.head)]

    def _induction_variables(self, loop: While, iteration: Body) -> Iterator[InductionVariable]:
        """Found by running one iteration from values that are left open."""
        changed = walk.assigned((loop,))
        read = liveness.exposed((*iteration, Evaluate(loop.test))) | {*walk.variables(loop.test)}
        carried = changed & read & self._variables
        inputs = carried.union(walk.variables(loop.head + loop.step))
        run = self._run(loop)
        is_in_body = not inputs.isdisjoint(walk.assigned(loop.body))
        run.run(iteration if is_in_body or loop.tests_last else loop.head + loop.step)
        values = {
            var: without_bases(own)
            for var in walk.variables((loop,))
            if var in carried and var.type != Scalar.BOOL and var not in run.failed
            if not isinstance(own := run.value_of(var), NoValue)
        }
        is_plain = not (loop.head or loop.tests_last or loop.concurrency)
        is_known = changed.intersection(walk.variables(loop.test)) <= values.keys()
        full = with_full_steps(loop.test, values) if is_plain and is_known else values
        moving = []
        for var, value in full.items():
            if (step := _step(value, var)) is not None and not run.data_in(step):
                wraps = any(_may_wrap(part, var) for part in walk.subexpressions(value))
                start = Var(var.name, var.type, Storage.TEMPORARY)
                moving.append(InductionVariable(var, start, step, not wraps, value != values[var]))
        even = [each for each in moving if changed.isdisjoint(walk.variables(each.step))]
        yield from even
        # Over a row and its padding, `p++` moves as far each time, though neither part does.
        starts = {each.var: build.read(each.start) for each in even}
        for each in (each for each in moving if self._may_guess and each.var not in starts):
            first = walk.with_values(each.step, starts)
            is_free = each.var not in walk.variables(loop.test)
            if is_free and is_plain and changed.isdisjoint(walk.variables(first)):
                yield each._replace(step=first, is_clamped=True, actual=each.step)

    def _counter(
        self, loop: While, moving: list[InductionVariable], has_start: Collection[Var]
    ) -> tuple[InductionVariable, int] | None:
        """One of the author's integers, with its step, if one will do."""
        tested = walk.variables((*loop.head, Evaluate(loop.test)))
        for each in sorted(
            (v for v in moving if v.var in tested), key=lambda v: tested.index(v.var)
        ):
            if build.is_integer(each.var.type) and each.var in has_start:
                names: dict[str, int] = {}
                half = 1 << (c_types.INTEGER_BITS[str(each.var.type)] - 1)
                if step := ((self._number(each.step, names) or 0) + half) % (2 * half) - half:
                    self.folded |= names
                    return each, step
        return None

    def _number(self, value: Expr, names: dict[str, int]) -> int | None:
        """The value of a step that is made of constants. Their names are noted."""

        def leaf(part: Expr) -> int | None:
            name, number = "", None
            match part:
                case Const():
                    name, number = part.name, int(part.value)
                case Read(place=Var() as var) if var in self._set_once:
                    number = self._number(self._set_once[var], names)
                case Read(place=Var() as var) if var in self._known:
                    name = "" if var.storage is Storage.TEMPORARY else var.name
                    number = self._number(self._known[var], names)
            if name and number is not None:
                names[name] = number
            return number

        return build.constant_value(value, leaf)

    def _test(self, loop: While, before: Body, values: Mapping[Var, Expr]) -> Expr:
        """The loop's test after some statements, by the counter and what stays the same."""
        run, changed = self._run(loop), walk.assigned((loop,))
        for var, value in values.items():
            run.bind(var, value)
        left, test = run.run(before), run.expression(loop.test)
        for var in (var for var in walk.variables(test) if var in changed):
            if isinstance(var.type, Scalar) and not var.type.is_integer:
                raise refusal(f"the counter {var.name} is not an integer", loop.test, loop)
            if not isinstance(var.type, Array | Record):
                name = var.name
                why = self._data.get(var) or run.failed.get(var, UNEVEN)
                if why.reason != UNEVEN.reason:
                    raise refusal(f"the counter {name} {why.reason}", loop.test, loop)
                way_out = "give the loop a counter that only its head sets"
                raise _uncounted(loop, f"{name} {why.reason}; {way_out}")
        written = cells.written_by((loop,), self._sources)
        for load in (part for part in walk.subexpressions(test) if isinstance(part, Read)):
            if cells.any_overlap(cells.cells_of(load.place, {}), written):
                raise _uncounted(loop, f"it depends on the data in {quoted(load)}")
        if not loop.tests_last and any(isinstance(n, Assign | For) for n in walk.statements(left)):
            raise _uncounted(loop, "its test has side effects; move them into the body")
        return test


def _uncounted(loop: While, why: str) -> InputError:
    if isinstance(loop.test, Const):
        return refusal("this loop has no condition, so it never ends", loop)
    return refusal(f"this loop does not count under {quoted(loop.test)}: {why}", loop.test, loop)


def _follows_pointers(body: Body) -> bool:
    stores = (node.place for node in walk.statements(body) if isinstance(node, Assign))
    loads = (value.place for value in walk.expressions(body) if isinstance(value, Read))
    return any(walk.root(place) is None for place in (*stores, *loads))


def _count(point: Expr, first: Expr, step: int) -> Expr:
    """How many iterations come before the one at which the counter is at a point."""
    ends = build.cast(point, LONG), build.cast(first, LONG)
    gone = build.binary(ends[0], "-", ends[1]) if step > 0 else build.binary(ends[1], "-", ends[0])
    return gone if abs(step) == 1 else build.binary(gone, "/", build.number(abs(step)))


def _may_wrap(part: Expr, var: Var) -> bool:
    if var not in walk.variables(part) or not isinstance(part.type, Scalar):
        return False
    return part.type != var.type or part.type.is_unsigned or (isinstance(part, Op) and part.wraps)


def _step(value: Expr, var: Var) -> Expr | None:
    """What the value adds to the variable, modulo the range of its type."""
    has_var = [var in walk.variables(operand) for operand in walk.operands(value)]
    match value:
        case Read() if value.place is var:
            return Const(LONG, 0)
        case Cast(type=Scalar() as type_) if isinstance(var.type, Scalar) and type_.is_integer:
            is_wide = c_types.INTEGER_BITS[type_] >= c_types.INTEGER_BITS[var.type]
            return _step(value.operand, var) if is_wide else None
        case Op(operator="+" | "-") if has_var == [True, False] or (
            has_var == [False, True] and value.operator == "+"
        ):
            own, other = value.operands if has_var[0] else value.operands[::-1]
            inner = _step(own, var)
            if inner is None or not build.is_integer(other.type):
                return None
            return _sum(inner, value.operator, build.cast(other, LONG))
        case Select() if has_var == [False, True, True]:
            then, otherwise = _step(value.then, var), _step(value.otherwise, var)
            return then and otherwise and build.select(value.test, then, otherwise)
    return None


def _sum(left: Expr, operator: str, right: Expr) -> Expr:
    a, b = build.number_in(left), build.number_in(right)
    if a is not None and b is not None:
        return Const(LONG, a + b if operator == "+" else a - b)
    return right if (a, operator) == (0, "+") else build.binary(left, operator, right)
