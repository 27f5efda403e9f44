"""Each pass leaves a function that the interpreter cannot tell from the one that it was given."""

from dataclasses import replace
from functools import cache

import pytest

from recover.ir import build, walk
from recover.ir.nodes import Assign, Call, For, Region, Return, Storage, Var, While
from recover.ir.passes.inline import inlined, without_regions
from recover.ir.passes.jumps import without_loop_jumps, without_returns
from recover.ir.passes.pipeline import normalized
from recover.support.errors import InputError
from tests.ir.functions import (
    HAND_MADE,
    SIZES,
    function,
    interpreted,
    looped,
    lowered,
    random_control,
    visible,
)

pytestmark = pytest.mark.usefixtures("cc")

SOURCES = HAND_MADE | {f"random {seed}": random_control(seed) for seed in range(40)}


@cache
def program(source):
    module, whole = lowered(source)
    return module, replace(whole, body=without_regions(whole.body))


def count(whole, kind):
    return sum(isinstance(node, kind) for node in walk.statements(whole.body))


def with_calls_inlined(module, whole):
    body = inlined(module, replace(whole, body=(Region(whole.body),))).body
    return replace(whole, body=without_regions(body))


def with_jumps_removed(_, whole):
    return replace(whole, body=without_loop_jumps(without_returns(whole.body)))


def with_values_substituted(module, whole):
    """Induction variables and forward substitution, of what could be a region."""
    whole = with_jumps_removed(module, with_calls_inlined(module, whole))
    if count(whole, Call | Return):
        return whole
    try:
        new = normalized(whole.body, frozenset(whole.results), {}, set())
    except InputError:  # A loop does not count.
        return whole
    held = {var: Var(var.name, var.type, Storage.TEMPORARY) for var in new.exits}
    exits = [Assign(held[var], value) for var, value in new.exits.items()]
    exits += (Assign(var, build.read(held[var])) for var in new.exits)
    return replace(whole, body=(*new.body, *exits))


PASSES = with_calls_inlined, with_jumps_removed, with_values_substituted


def ending(module, whole, sizes):
    outcome = interpreted(module, whole, *sizes)
    trap = outcome.halt or outcome.unset
    return getattr(trap, "fault", trap) or visible(outcome)


def assert_agree(source):
    module, whole = program(source)
    changed = {run.__name__: run(module, whole) for run in PASSES}
    for sizes in SIZES:
        expected = ending(module, whole, sizes)
        for name, new in changed.items():
            assert ending(module, new, sizes) == expected, (name, sizes)


@pytest.mark.parametrize("name", SOURCES)
def test_no_pass_changes_what_a_function_leaves(name):
    assert_agree(SOURCES[name])


def test_the_random_functions_give_the_passes_work():
    programs = [program(source) for name, source in SOURCES.items() if name not in HAND_MADE]
    before, after = [each[1] for each in programs], [with_values_substituted(*p) for p in programs]
    for kind in Call, Return, While:
        assert 4 * sum(count(f, kind) for f in after) < sum(count(f, kind) for f in before), kind
    assert sum(count(f, For) for f in after) > len(programs)


QUOTIENT = "static int pick(int test, int value) { return test ? value : 0; }"
TRAPPING = {
    "an index that is not used": looped("int at = m / (n - 5); if (n != 5) U[at + 9] = 1;"),
    "an argument that is not used": looped("I[i] = pick(n - 5, m / (n - 5));", QUOTIENT),
    "a division ahead of an empty loop": function(
        "int at = m / (n - 5); for (int i = 5; i < n; i++) U[at + i] = 1;"),
    "a pointer that is loaded early": function(
        "int t[5] = {0}; int at = t[n]; for (int i = 5; i < m; i++) U[at] = 1;"),
    "a sum that overflows": looped("int at = n * 500000000; if (n < 2) U[at / 500000000] = 1;"),
}  # fmt: skip


@pytest.mark.parametrize("name", TRAPPING)
def test_no_pass_loses_a_trap(name):
    assert interpreted(*program(TRAPPING[name]), 5, 2).halt
    assert_agree(TRAPPING[name])
