"""The head of a `for` loop, as the values that its counter takes."""

from dataclasses import replace
from typing import NamedTuple

from pycparser import c_ast

from recover.formats.c.affine import Affine
from recover.formats.c.declarations import Variable
from recover.formats.c.scope import Scope
from recover.formats.c.syntax import STEPS, Node, assigned_by, quoted
from recover.model import c_types, limits, piecewise
from recover.model.domain import NOWHERE, Domain
from recover.model.errors import LimitError
from recover.model.piecewise import Piecewise, at_least
from recover.model.row import ZERO, Row


class Head(NamedTuple):
    """`row` orders the loop: it is `i`, or `-i` if that counts down.

    `reached` has the values that the counter would take if the loop never ended. It ends at the
    first of them that is not in `runs`.
    """

    body: Scope
    row: Row
    reached: Scope
    runs: Domain


def enter_loop(loop: Node, outer: Scope) -> Head:
    if len(outer.iterators) == limits.LOOP_DEPTH:
        raise LimitError(f"loops nest deeper than the limit, {limits.LOOP_DEPTH}")
    scope = outer.block()
    name, start = _counter(loop, scope)
    is_unsigned = c_types.is_unsigned(type_ := scope.local[name].type or "int")
    bound = Affine(outer, "the loop's start", start, keeps_names=True)
    first = bound.value(start)
    if is_unsigned:
        bound.require(at_least(first, ZERO), f"{name} is unsigned and can wrap around", start)
    bound.converted(start, type_)

    counter = Row.atom(len(outer.iterators))
    scope = replace(scope, iterators=(*outer.iterators, name))
    step = _step(loop, name, scope)
    scope = scope.within(_reached(counter, first, step))
    if loop.cond is None:
        raise scope.error("this loop has no condition, so it never ends", loop)
    test = Affine(scope, "the loop's condition", loop.cond, keeps_names=True, postponed=[])
    runs = _condition(test, first, step)
    body = scope.within(runs).simplified()
    _check_ends(loop, scope, runs, step)
    if is_unsigned and step < 0 and body.can_meet(at_least(ZERO, counter + step, margin=1)):
        raise scope.error(f"{name} is unsigned and wraps around below 0", loop)
    for where, value, wanted, node in test.postponed or ():
        has_run = runs.substitute({len(outer.iterators): counter - step})
        tested = scope.within(where & (piecewise.equal(counter, first) | has_run))
        replace(test, scope=tested, postponed=None).need_within(value, wanted, node)
    if is_unsigned or c_types.promoted(type_) != type_:  # Others must not overflow anyway.
        Affine(body, "the step", loop.next).need_within(counter + step, type_, loop.next)
    return Head(body, counter if step > 0 else -counter, scope, runs)


def _counter(loop: Node, scope: Scope) -> tuple[str, Node]:
    """Declare the counter in `scope`, and give its name and its first value."""
    match loop.init:
        case c_ast.DeclList(decls=[c_ast.Decl() as declaration]) if declaration.init:
            name, start = declaration.name, declaration.init
            variable = scope.names.declarations.typed(declaration.type)
        case c_ast.Assignment(op="=", lvalue=c_ast.ID()):
            name, start = loop.init.lvalue.name, loop.init.rvalue
            variable = scope.variable(name) or Variable("int")
        case _:
            raise scope.error("a loop must start by setting one counter, as in 'i = 0'", loop)
    if not variable.is_integer:
        raise scope.error(f"the counter {name} is not an integer", loop.init)
    if name in scope.iterators:
        raise scope.error(f"{name} is already the counter of an enclosing loop", loop.init)
    scope.local[name] = variable
    return name, start


def _step(loop: Node, name: str, scope: Scope) -> int:
    change = loop.next
    target = assigned_by(change)
    if not isinstance(target, c_ast.ID) or target.name != name:
        raise scope.error(f"a loop must step its counter alone, as in '{name} += 2'", loop)
    if change.op in STEPS:
        return STEPS[change.op]
    affine = Affine(scope, "the step", change)
    step = None
    if change.op in ("+=", "-=") and (amount := affine.number(change.rvalue)):
        step = amount if change.op == "+=" else -amount
    elif change.op == "=" and isinstance(after := affine.value(change.rvalue), Row):
        difference = after - Row.atom(len(scope.iterators) - 1)
        step = difference.constant if difference.is_number else None
    if not step:
        raise scope.error(f"the step {quoted(change)} does not add a fixed number", change)
    return step


def _reached(counter: Row, first: Piecewise, step: int) -> Domain:
    """The values that the counter would take if the loop never ended."""
    onward = at_least(counter, first) if step > 0 else at_least(first, counter)
    if abs(step) == 1:
        return onward
    on_stride = NOWHERE
    for where, row in piecewise.cases(first):
        on_stride |= where & piecewise.equal((counter - row) % abs(step), ZERO)
    return onward & on_stride


def _condition(affine: Affine, first: Piecewise, step: int) -> Domain:
    test, counter = affine.whole, Row.atom(len(affine.scope.iterators) - 1)
    if isinstance(test, c_ast.BinaryOp) and test.op == "!=" and abs(step) == 1:
        left, right = affine.value(test.left), affine.value(test.right)
        if counter in (left, right):
            end = right if left == counter else left
            ahead = at_least(end, first) if step > 0 else at_least(first, end)
            affine.require(ahead, "the counter can start beyond its end", test)
            return at_least(end, counter, 1) if step > 0 else at_least(counter, end, 1)
    return affine.condition(test)


def _check_ends(loop: Node, scope: Scope, runs: Domain, step: int) -> None:
    """The condition describes the iterations only if it fails at last, and then for good."""
    position = len(scope.iterators) - 1
    if not scope.within(runs).is_bounded():
        raise scope.error(f"this loop can run for ever under {quoted(loop.cond)}", loop.cond)
    runs_next = runs.substitute({position: Row.atom(position) + step})
    if not scope.within(runs_next).implies(runs):
        cause = f"the loop's condition {quoted(loop.cond)} can fail and later hold again"
        raise scope.error(f"{cause}; move that part into an 'if'", loop.cond)
