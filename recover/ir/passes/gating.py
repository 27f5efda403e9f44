"""The value of a variable where paths join, as the gating functions of gated SSA give it."""

from dataclasses import replace
from typing import NamedTuple

from recover.ir import build, walk
from recover.ir.nodes import ExitValue, Expr, Scalar
from recover.support.errors import Span


class NoValue(NamedTuple):
    """Why a variable cannot be substituted. `reason` follows its name in a message.

    `partial` has a test and the value where that holds. Elsewhere, the variable is as it was when
    this iteration of the innermost loop began.
    """

    reason: str
    span: Span | None = None
    partial: tuple[Expr, Expr] | None = None


Value = Expr | NoValue
UNEVEN = NoValue("does not change by a fixed step from one iteration to the next")
"""What a variable holds when an iteration begins, unless it is an induction variable."""


def merged(test: Value, then: Value, otherwise: Value) -> Value:
    """The value after an `if`, from its test and the values after its arms."""
    if isinstance(test, NoValue):
        return NoValue(test.reason, test.span)
    if not (isinstance(then, NoValue) or isinstance(otherwise, NoValue)):
        return build.select(test, then, otherwise)
    cases = []
    for holds, arm in ((test, then), (build.negation(test), otherwise)):
        if not isinstance(arm, NoValue):
            cases.append((holds, arm))
        elif arm.partial:
            cases.append((build.binary(holds, "&&", arm.partial[0]), arm.partial[1]))
        elif arm is not UNEVEN:
            return arm
    if cases[1:]:
        (first, one), (second, other) = cases
        cases = [(build.binary(first, "||", second), build.select(test, one, other))]
    return UNEVEN._replace(partial=cases[0]) if cases else UNEVEN


def after_loop(end: Value, last: Value, old: Value) -> Value:
    """What the last iteration that sets the variable leaves, or the old value if there is none."""
    if isinstance(end, NoValue):
        return end
    assert isinstance(end, ExitValue)
    if last is UNEVEN:
        return old
    is_set, value = None, last
    if isinstance(value, NoValue):
        if not value.partial:
            return value
        is_set, value = value.partial
    counter, onward = end.counter, ">" if end.step > 0 else "<"
    has_run = build.binary(end, onward, end.first)
    final: Expr = build.binary(build.cast(end, Scalar.LONG), "-", build.number(end.step))
    if is_set and counter in walk.variables(is_set):
        back = replace(counter, type=Scalar.LONG)
        own = build.cast(build.read(back), counter.type, is_exact=True)
        first = build.cast(end.first, Scalar.LONG)
        is_unset = build.negation(walk.with_values(is_set, {counter: own}))
        test = build.binary(build.binary(build.read(back), f"{onward}=", first), "&&", is_unset)
        final = ExitValue(Scalar.LONG, back, final, test, -end.step)
        has_run = build.binary(final, f"{onward}=", first)
    elif is_set:
        has_run = build.binary(has_run, "&&", is_set)
    at_last = {counter: build.cast(final, counter.type, is_exact=True)}
    return merged(has_run, walk.with_values(value, at_last), old)
