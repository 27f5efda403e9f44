"""The passes that make a region ready for extraction, and which variables they substitute.

A variable is an index, a pointer or a temporary until substitution fails for it. From then on it is
data, which may fail others in turn, so the classification is a greatest fixed point.
"""

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from recover.ir import build, cells, walk
from recover.ir.liveness import Live
from recover.ir.nodes import (
    AddressOf,
    Assign,
    Assume,
    Body,
    Declare,
    Element,
    Expr,
    For,
    If,
    Loop,
    Member,
    Op,
    Place,
    Pointer,
    Read,
    Record,
    Scalar,
    Storage,
    Var,
    While,
    Written,
)
from recover.ir.passes.data_sharing import with_shared
from recover.ir.passes.gating import NoValue
from recover.ir.passes.induction import Induction
from recover.ir.passes.jumps import without_loop_jumps
from recover.ir.passes.lanes import masks_in, with_lanes_forwarded
from recover.ir.passes.sinking import with_updates_last
from recover.ir.passes.substitution import substituted
from recover.poly.scop.assumptions import Doubt


class Normalized(NamedTuple):
    """A region's counted loops and statements. It then sets each of the `exits`, all at once."""

    body: Body
    exits: dict[Var, Expr]
    data: dict[Var, NoValue]
    """The variables that could not be substituted, with the reasons."""
    folded: dict[str, int]
    """The named constants that are steps."""
    doubts: list[Doubt]


def normalized(
    body: Body,
    live_out: Live,
    definitions: Mapping[Var, Expr],
    expanded: Set[Var],
    may_guess: bool = False,
) -> Normalized:
    """`definitions` are values at the region's start.

    They are substituted for the `expanded` variables, and for the indices that the region sets.
    A caller that lets it guess at steps has to prove each assertion that is `GUESSED`.
    """
    body = without_loop_jumps(body)
    indices, assigned, addressed = _indices(body), walk.assigned(body), walk.addressed(body)
    reached = [definitions[var] for var in (assigned | expanded) & definitions.keys()]
    addressed |= walk.addressed_in(*reached)
    candidates = {
        var
        for var in assigned | expanded
        if var in indices or var not in assigned or _only_hands_on(var)
    }
    candidates -= {node.counter for node in walk.statements(body) if isinstance(node, For)}
    candidates -= addressed
    candidates -= {var for var in candidates if var.is_volatile and isinstance(var.type, Scalar)}
    candidates -= {var for var in candidates if var.is_thread_local}
    sources, data = cells.sources_in(body, definitions), dict[Var, NoValue]()
    while True:
        variables = candidates - data.keys()
        sunk = with_updates_last(body, (assigned - variables) - addressed)
        noted, doubts = with_shared(sunk, variables, live_out, sources)
        loops = Induction(noted, variables, definitions, data, may_guess)
        values = {
            var: value
            for var, value in definitions.items()
            if var in variables and (var in expanded or _is_lasting(value, assigned - variables))
        }
        new, exits, failed = substituted(
            loops.body, variables.union(loops.starts), values, live_out
        )
        if not failed:
            new = with_lanes_forwarded(new, live_out | walk.addressed_in(*exits.values()))
            return Normalized(new, exits, data, loops.folded, doubts)
        # The start of an induction variable fails only for what its variable holds.
        data |= {loops.starts.get(var, var): why for var, why in failed.items()}


def _is_lasting(value: Expr, data: Set[Var]) -> bool:
    """Whether a definition loads nothing, and reads nothing that statements set."""
    reads = (part.place for part in walk.subexpressions(value) if isinstance(part, Read))
    return all(isinstance(place, Var) and place not in data for place in reads)


def _only_hands_on(var: Var) -> bool:
    return isinstance(var.type, Pointer) or (
        var.storage is Storage.TEMPORARY and isinstance(var.type, Scalar | Record)
    )


def _indices(body: Body) -> set[Var]:
    """The integers that bounds, tests and subscripts use, and those that these are set from."""
    waiting = [var for value in index_expressions(body) for var in walk.variables(value)]
    inputs: dict[Var, list[Var]] = {}
    for node in walk.statements(body):
        if isinstance(node, Assign) and isinstance(node.place, Var):
            inputs.setdefault(node.place, []).extend(walk.variables(node.value))
        elif isinstance(node, While):
            waiting += walk.assigned(node.step)
    found: set[Var] = set()
    while waiting:
        if (var := waiting.pop()) not in found and build.is_integer(var.type):
            found.add(var)
            waiting += inputs.get(var, ())
    return found


def index_expressions(body: Body) -> Iterator[Expr]:
    """The subscripts, offsets, extents, loop heads, assertions and tests on integers."""
    for node in walk.statements(body):
        if isinstance(node, Assign):
            yield from _subscripts(node.place)
        elif isinstance(node, Loop | Declare | Assume):
            yield from walk.own_expressions(node)
    for value in walk.expressions(body):
        if isinstance(value, Read | AddressOf):
            yield from _subscripts(value.place)
        elif isinstance(value, Op) and isinstance(value.type, Pointer):
            yield from value.operands[1:]
    yield from _tests(body)
    yield from masks_in(body)


def _subscripts(place: Place) -> Iterator[Expr]:
    while isinstance(place, Element | Member):
        if isinstance(place, Element):
            yield place.index
        place = place.array if isinstance(place, Element) else place.record


def _tests(body: Body) -> Iterator[Expr]:
    """Those of the author's `if` statements, as far as they are on integer variables alone."""
    for node in body:
        waiting = [node.test] if isinstance(node, If) else []
        while waiting:
            test = waiting.pop()
            if isinstance(test, Op) and test.operator in build.LOGICAL:
                waiting += test.operands
            elif all(build.is_integer(var.type) for var in walk.variables(test)):
                yield test
        if not isinstance(node, Written) or walk.has_loops(node.body):
            yield from (test for inner in walk.bodies(node) for test in _tests(inner))
