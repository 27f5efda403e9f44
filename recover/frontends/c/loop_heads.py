"""The head of a loop, as the values that its counter takes."""

from dataclasses import replace
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c import derived, trees
from recover.frontends.c.affine import Affine
from recover.frontends.c.declarations import Variable
from recover.frontends.c.expression_types import is_truth
from recover.frontends.c.induction import UNEVEN, Loop, Steps, Walker
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, names_used, quoted
from recover.frontends.c.values import Resolver, Values
from recover.poly import piecewise
from recover.poly.domain import NOWHERE, Domain
from recover.poly.piecewise import Piecewise, at_least
from recover.poly.row import ZERO, Row
from recover.poly.scop import c_types
from recover.support import limits
from recover.support.errors import LimitError


class Counter(NamedTuple):
    """The loop's iterator: one of the file's variables if that will do, and else a new one."""

    name: str
    variable: Variable
    first: Piecewise = ZERO
    step: int = 1


class Head(NamedTuple):
    """`reached` has the values that the counter would take if the loop never ended. It ends at the
    first of them that is not in `runs`. `values` are those with which the body starts.
    """

    counter: Counter
    body: Scope
    reached: Scope
    runs: Domain
    values: Values

    @property
    def row(self) -> Row:
        """What orders the loop: `i`, or `-i` if that counts down."""
        own = Row.atom(len(self.body.iterators) - 1)
        return own if self.counter.step > 0 else -own


def enter_loop(loop: Loop, steps: Steps, outer: Scope, values: Values) -> Head:
    if len(outer.iterators) == limits.LOOP_DEPTH:
        raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
    if loop.test is None:
        raise outer.error("this loop has no condition, so it never ends", loop.node)
    counter = _counter(loop, steps, outer, values)
    name, variable, first, step = counter
    own = Row.atom(len(outer.iterators))
    scope = replace(outer.block(), iterators=(*outer.iterators, name))
    scope.local[name] = variable
    scope = scope.within(_reached(own, first, step))

    gone = piecewise.scaled(piecewise.difference(own, first), 1 if step > 0 else -1)
    count = piecewise.floored(gone, abs(step))
    inner = values.copied()
    for changed in loop.changed.intersection(values):
        if changed == name:
            inner.set(name, c_ast.ID(name, loop.node.coord))
        elif walker := steps.walkers.get(changed):
            inner.set_later(changed, lambda walker=walker: walker.after(count, scope))  # type: ignore[misc]
        else:
            inner.set(changed, UNEVEN)

    if steps.last_test:
        is_first = piecewise.equal(own, first)
        later = scope.within(at_least(gone, ZERO, 1))
        test = _as_before(steps, piecewise.added(count, Row.number(-1)), later)
        second = counter._replace(first=piecewise.added(first, Row.number(step)))
        runs = is_first | _runs(test, second, later)
    else:
        test = _strided_test(loop, steps, scope) or _plain_test(loop, steps, scope, inner)
        runs = _runs(test, counter, scope)
    body = scope.within(runs).simplified()
    _check_counter(loop, counter, body)
    return Head(counter, body, scope, runs, inner)


def _counter(loop: Loop, steps: Steps, scope: Scope, values: Values) -> Counter:
    tested = [name for name in names_used(loop.test) if name in loop.changed]
    walking = [name for name in tested if name in steps.walkers]
    if not walking:
        raise scope.error(_why_uncounted(loop, tested, scope), loop.test)
    for name in walking:
        variable, _, step, _ = steps.walkers[name]
        is_free = variable.is_integer and name not in (*scope.names.choices.held, *scope.iterators)
        start = values[name].value()
        if (
            is_free
            and isinstance(step, Row)
            and step.is_number
            and step
            and name not in names_used(start)
        ):
            bound = Affine(scope, "the loop's start", start, keeps_names=True, has_products=True)
            if derived.is_affine(first := bound.value(start)):
                if c_types.is_unsigned(type_ := variable.type or "int"):
                    cause = f"{name} is unsigned and can wrap around"
                    bound.require(at_least(first, ZERO), cause, start)
                bound.converted(start, type_)
                return Counter(name, variable, first, step.constant)
    return Counter(scope.names.fresh("k"), Variable("long"))


def _why_uncounted(loop: Loop, tested: list[str], scope: Scope) -> str:
    start = f"this loop does not count under {quoted(loop.test)}"
    if not tested:
        return f"{start}: nothing in that moves by a fixed step"
    name, variable = tested[0], scope.variable(tested[0])
    if variable and not (variable.is_integer or variable.is_address):
        return f"the counter {name} is not an integer"
    reason = scope.names.choices.data.get(name, UNEVEN.reason)
    return f"{start}: {name} {reason}; give the loop a counter that only its head sets"


def _as_before(steps: Steps, count: Piecewise, scope: Scope) -> Node:
    """The test that ends a `do` loop's iteration with this number."""

    def marked(walker: Walker) -> Node:
        return (walker.offset if walker.variable.extents else walker.after)(count, scope)

    marks = {walker.mark: marked(walker) for walker in steps.walkers.values()}
    if unknown := [n for n in names_used(steps.last_test) if n in steps.marks and n not in marks]:
        raise scope.error(
            f"this loop does not count: {steps.marks[unknown[0]]} {UNEVEN.reason}", steps.last_test
        )
    return trees.substituted(steps.last_test, marks)


def _strided_test(loop: Loop, steps: Steps, scope: Scope) -> Node | None:
    """`i < n` with `i += stride` and fixed ends, as a test on the number of iterations."""
    test = loop.test
    if not (isinstance(test, c_ast.BinaryOp) and test.op in ("<", "<=")):
        return None
    walker = steps.walkers.get(
        getattr(test.left, "name", "") if isinstance(test.left, c_ast.ID) else ""
    )
    if walker is None or not isinstance(step := walker.step, Row) or step.is_number or step.varies:
        return None
    is_plain = walker.variable.is_integer and derived.is_affine(step)
    if not is_plain or not scope.names.assigned.isdisjoint(names_used(test.right)):
        return None
    affine = Affine(scope, "the loop's condition", test, keeps_names=True)
    last, first = affine.operands(trees.binary(test.right, "<", walker.start))
    width = piecewise.added(piecewise.difference(last, first), step - (test.op == "<"))
    scope.names.assume(at_least(step, ZERO, 1), "so that the loop ends")
    rounds = trees.binary(
        *(derived.tree_of(width, scope, "long"), "/", derived.tree_of(step, scope, "long"))
    )
    if not derived.is_fixed(rounds, scope):
        return None
    return trees.binary(c_ast.ID(scope.iterators[-1], test.coord), "<", rounds)


def _plain_test(loop: Loop, steps: Steps, scope: Scope, values: Values) -> Node:
    test = Resolver(values, scope).expression(loop.test)
    for name in names_used(loop.test):
        if (walker := steps.walkers.get(name)) and not isinstance(walker.step, Row):
            with scope.names.attempt():
                Affine(scope.on_trial(), "", test, keeps_names=True, postponed=[]).condition(test)
                continue
            cause = f"this loop does not count under {quoted(loop.test)}: the step of {name}"
            raise scope.error(f"{cause} has several cases; set it in a variable first", loop.test)
    return test


def _reached(counter: Row, first: Piecewise, step: int) -> Domain:
    """The values that the counter would take if the loop never ended."""
    onward = at_least(counter, first) if step > 0 else at_least(first, counter)
    if abs(step) == 1:
        return onward
    on_stride = NOWHERE
    for where, row in piecewise.cases(first):
        on_stride |= where & piecewise.equal((counter - row) % abs(step), ZERO)
    return onward & on_stride


def _runs(test: Node, counter: Counter, scope: Scope) -> Domain:
    position = len(scope.iterators) - 1
    own = Row.atom(position)
    affine = Affine(scope, "the loop's condition", test, keeps_names=True, postponed=[])
    runs = _until_equal(affine, counter) or affine.condition(test)
    for where, check in affine.postponed or ():
        has_run = runs.substitute({position: own - counter.step})
        tested = scope.within(where & (piecewise.equal(own, counter.first) | has_run))
        check(replace(affine, scope=tested, postponed=None))
    _check_ends(test, scope, runs, counter.step)
    return runs


def _until_equal(affine: Affine, counter: Counter) -> Domain | None:
    """`i != n`, `p != end` or a bare `n--`: the loop runs up to where the two sides meet."""
    test, scope = affine.whole, affine.scope
    if not is_truth(test):
        test = trees.binary(test, "!=", trees.integer(0, test))
    if test.op != "!=" or abs(counter.step) != 1:
        return None
    own = Row.atom(position := len(scope.iterators) - 1)
    gap = replace(affine, has_products=True).value(trees.binary(test.left, "-", test.right))
    weights = {row.weight(position) for row in derived.rows_in(gap)}
    if len(weights) != 1 or not (weight := weights.pop()) or not derived.is_affine(gap):
        return None
    end = piecewise.mapped(gap, lambda row: own - row.divided(weight), weight < 0)
    rows = [*derived.rows_in(gap)]
    if any(row.content % weight for row in rows) or any(
        position in row.atoms() for row in derived.rows_in(end)
    ):
        return None
    first, is_rising = counter.first, counter.step > 0
    ahead = at_least(end, first) if is_rising else at_least(first, end)
    replace(affine, postponed=None).require(ahead, "the counter can start beyond its end", test)
    return at_least(end, own, 1) if is_rising else at_least(own, end, 1)


def _check_ends(test: Node, scope: Scope, runs: Domain, step: int) -> None:
    """The condition describes the iterations only if it fails at last, and then for good."""
    position = len(scope.iterators) - 1
    if not scope.within(runs).is_bounded():
        raise scope.error(f"this loop can run for ever under {quoted(test)}", test)
    runs_next = runs.substitute({position: Row.atom(position) + step})
    if not scope.within(runs_next).implies(runs):
        cause = f"the loop's condition {quoted(test)} can fail and later hold again"
        raise scope.error(f"{cause}; move that part into an 'if'", test)


def _check_counter(loop: Loop, counter: Counter, body: Scope) -> None:
    following = Row.atom(len(body.iterators) - 1) + counter.step
    is_unsigned = c_types.is_unsigned(type_ := counter.variable.type or "int")
    if is_unsigned and counter.step < 0 and body.can_meet(at_least(ZERO, following, margin=1)):
        raise body.error(f"{counter.name} is unsigned and wraps around below 0", loop.node)
    if is_unsigned or c_types.promoted(type_) != type_:  # Others must not overflow anyway.
        change = next(iter(loop.updates), loop.test)
        Affine(body, "the step", change).need_within(following, type_, change)
