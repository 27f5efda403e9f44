"""Inlining: a call becomes a block with the callee's statements, on new variables.

    y = twice(x + 1);        ->        { v = x + 1; result = v + v; y = result; }

The arguments are computed once and first, so whatever in them can trap still does.
"""

from dataclasses import replace
from functools import cache

from recover.ir import build, walk
from recover.ir.calls import has_open_order, stores_outside
from recover.ir.nodes import (
    Array,
    Assign,
    Block,
    Body,
    Call,
    Declare,
    Function,
    Loop,
    Module,
    Region,
    Return,
    Stmt,
    Storage,
    Var,
    Written,
)
from recover.ir.passes.jumps import without_returns

_MOST_STATEMENTS = 50_000
"""Functions that each call the next twice would double the code at each level."""


def inlined(module: Module, function: Function, *, with_loops: bool = True) -> Function:
    """The function with the calls in its regions inlined, and with its callees' licences.

    Unless `with_loops`, a callee that has loops is inlined only within a loop, and one that stores
    only within a loop or a statement.
    """
    inliner = _Inliner(module, function)

    def around(body: Body) -> Body:
        return tuple(
            replace(node, body=inliner.within(node.body, with_loops))
            if isinstance(node, Region)
            else walk.with_bodies(node, around)
            for node in body
        )

    if not any(name in module.functions for name in walk.callees(function.body)):
        return function
    body = around(function.body)
    return replace(function, body=body, licences=tuple(dict.fromkeys(inliner.licences)))


def without_regions(body: Body) -> Body:
    found: list[Stmt] = []
    for node in (walk.with_bodies(node, without_regions) for node in body):
        found += node.body if isinstance(node, Region) else [node]
    return tuple(found)


class _Inliner:
    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._callers, self._size = module, [function.name], 0
        self.licences = list(function.licences)

    def within(self, body: Body, with_loops: bool, with_stores: bool = False) -> Body:
        def changed(node: Stmt) -> Stmt:
            if isinstance(node, Call):
                return self._expanded(node, with_loops, with_loops or with_stores) or node
            inner = with_loops or isinstance(node, Loop), with_stores or isinstance(node, Written)
            return walk.with_bodies(node, lambda own: self.within(own, *inner))

        return tuple(map(changed, body))

    def _expanded(self, call: Call, with_loops: bool, with_stores: bool) -> Block | None:
        functions = self._module.functions
        if call.callee not in functions or call.callee in self._callers:
            return None
        if has_open_order(self._module, call):
            return None
        callee = functions[call.callee]
        is_matched = len(callee.arguments) == len(call.arguments)
        if not is_matched or len(callee.results) < bool(call.result) or callee.results[1:]:
            return None
        self._size += sum(1 for _ in walk.statements(callee.body))
        if self._size > _MOST_STATEMENTS:
            return None
        self._callers.append(callee.name)
        body = self.within(without_returns(without_regions(callee.body)), True)
        self._callers.pop()
        has_loops = walk.has_loops(body)
        if any(map(_jumps_out, walk.statements(body))) or (has_loops and not with_loops):
            return None
        if not with_stores and any(map(stores_outside, walk.statements(body))):
            return None
        self.licences += callee.licences
        return Block(_instance(callee, body, call, has_loops), span=call.span, tag=call.tag)


def _jumps_out(node: Stmt) -> bool:
    return isinstance(node, Return) or walk.jumps(node)


def _instance(callee: Function, body: Body, call: Call, has_loops: bool) -> Body:
    """The callee's `body` for one call. What only hands on a value becomes a temporary."""
    addressed, changed = walk.addressed(body), walk.assigned(body)

    @cache
    def new(var: Var) -> Var:
        if var.outlives_call:
            return var
        is_in_memory = var in addressed or isinstance(var.type, Array)
        only_hands_on = not has_loops or var not in changed or var in callee.results
        is_temporary = var.storage is Storage.TEMPORARY or (only_hands_on and not is_in_memory)
        return replace(
            var,
            type=walk.with_extents(var.type, lambda extent: walk.renamed_in(extent, new)),
            storage=Storage.TEMPORARY if is_temporary else Storage.AUTOMATIC,
            length=None,
        )

    opening: list[Stmt] = []
    for var, value in zip(map(new, callee.arguments), call.arguments, strict=True):
        opening.append(Declare(var, var.type, span=call.span))
        opening.append(Assign(var, build.cast(value, var.type), span=call.span))
    results = [*map(new, callee.results)]
    opening += (Declare(var, var.type, span=call.span) for var in results)
    closing = []
    if call.result:
        value = build.cast(build.read(results[0]), call.result.type)
        closing.append(Assign(call.result, value, span=call.span))
    return (*opening, *_as_moved(walk.renamed(body, new)), *closing)


def _as_moved(body: Body) -> Body:
    """A callee's text means nothing where it is called."""
    moved = (walk.with_bodies(node, _as_moved) for node in body)
    return tuple(replace(n, is_verbatim=False) if isinstance(n, Written) else n for n in moved)
