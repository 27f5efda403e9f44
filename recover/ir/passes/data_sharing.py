"""What the iterations of a concurrent loop share, among the variables that substitution removes.

Forward substitution reads a loop as if it ran in order, so an inner counter that all threads
write would vanish. This pass notes such variables on the loop first.

    #pragma omp parallel for
    for (i = 0; i < n; i++)                      shared = (j,)
      for (j = 0; j < n; j++) …
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import permutations

from recover.ir import build, cells, liveness, walk
from recover.ir.liveness import Live, Liveness
from recover.ir.nodes import (
    Array,
    Body,
    Declare,
    Evaluate,
    For,
    Loop,
    Pointer,
    Record,
    Scalar,
    Stmt,
    Storage,
    Together,
    Var,
    While,
)
from recover.poly.marks import PARALLEL
from recover.poly.scop.assumptions import Doubt
from recover.support.errors import Span


def with_shared(
    body: Body, indices: Collection[Var], live_out: Live, sources: cells.Sources
) -> tuple[Body, list[Doubt]]:
    """The statements with `Concurrency.shared` filled in, and what else the clauses change."""
    if not any(map(_is_concurrent, walk.statements(body))):
        return body, []
    live, doubts = Liveness(body, live_out), list[Doubt]()

    def noted(node: Stmt) -> Stmt:
        new = walk.with_bodies(node, lambda inner: tuple(map(noted, inner)))
        if isinstance(node, Together):
            doubts.extend(_between_parts(node, indices))
        if not (isinstance(node, Loop) and isinstance(new, Loop) and (mode := node.concurrency)):
            return new
        after = live.after(node)
        doubts.extend((*_unset_copies(node, after, sources), *_originals(node, sources)))
        doubts.extend(_unfollowed_clauses(node, indices, after))
        last = tuple(var for var in mode.lastprivate if var in after)
        private = (*mode.private, *(var for var in mode.lastprivate if var not in last))
        shared = tuple(var for var in _shared(node) if var in indices and not mode.is_about_memory)
        mode = replace(mode, private=private, lastprivate=last, shared=shared)
        return replace(new, concurrency=mode)

    return tuple(map(noted, body)), doubts


def _is_concurrent(node: Stmt) -> bool:
    return isinstance(node, Together) or (isinstance(node, Loop) and bool(node.concurrency))


def _doubt(cause: str, span: Span | None) -> Doubt:
    return Doubt(f"cannot follow this pragma: {cause}", span.locate() if span else None)


def _iteration(loop: Loop) -> Body:
    if isinstance(loop, While):
        return (*loop.head, Evaluate(loop.test), *loop.body, *loop.step)
    return loop.body


def _counters(loop: Loop) -> set[Var]:
    """What the compiler, and not the iterations, moves on."""
    if isinstance(loop, For):
        return {loop.counter}
    assert isinstance(loop, While) and loop.concurrency
    if loop.concurrency.counter:
        return {loop.concurrency.counter}
    return set(walk.assigned(loop.step).intersection(walk.variables(loop.test)))


def _outer_assigned(body: Body) -> set[Var]:
    """The variables that the statements set, less those of which they have their own."""
    found: set[Var] = set()
    for node in body:
        own = {var for inner in walk.bodies(node) for var in _outer_assigned(inner)}
        own.update(filter(None, [walk.defined_by(node)]))
        if isinstance(node, Loop) and node.concurrency and PARALLEL in node.concurrency.kinds:
            own.difference_update(node.concurrency.private)
        found |= own
    inner = walk.statements(body)
    return found - {n.var for n in inner if isinstance(n, Declare)}


def _shared(loop: Loop) -> Iterator[Var]:
    """A compiler gives each lane what an iteration sets before it reads it, but not each thread."""
    assert loop.concurrency
    mode, iteration = loop.concurrency, _iteration(loop)
    carried, changed = liveness.exposed(iteration), _outer_assigned(iteration) - _counters(loop)
    for var in (var for var in walk.variables(iteration) if var in changed):
        is_own = var in (*mode.private, *mode.lastprivate) or var.storage is Storage.TEMPORARY
        if var in carried or (PARALLEL in mode.kinds and not is_own):
            yield var


def _unset_copies(loop: Loop, live_after: Live, sources: cells.Sources) -> Iterator[Doubt]:
    assert loop.concurrency
    mode, iteration = loop.concurrency, _iteration(loop)
    carried, changed = liveness.exposed(iteration) - _counters(loop), walk.assigned(iteration)
    stored = cells.written_by(iteration, sources)
    for var in (*mode.private, *mode.lastprivate):
        is_changed = var in changed or cells.any_overlap({cells.Cell(var)}, stored)
        # Extraction follows the elements of an array, and the checker sees to those.
        is_followed = isinstance(var.type, Array | Record) and is_changed
        if var in carried and not is_followed:
            yield _doubt(f"each thread or lane has its own {var.name}, which is not set", mode.span)
        elif var in live_after and is_changed == (var in mode.private):
            yield _doubt(f"{var.name} is read after the loop, which OpenMP changes", mode.span)


def _unfollowed_clauses(loop: Loop, indices: Collection[Var], live_after: Live) -> Iterator[Doubt]:
    """The checker sees to reductions and last values only where statements store to them."""
    assert loop.concurrency
    mode, iteration = loop.concurrency, _iteration(loop)
    used, changed = walk.variables(iteration), walk.assigned(iteration)
    for var, _ in mode.reductions:
        is_size = isinstance(var.type, Scalar) and var not in changed
        if var in used and (var in indices or is_size):
            yield _doubt(f"{var.name} is in a reduction, but is not just updated", mode.span)
    for var in live_after.intersection(mode.lastprivate, indices) - _counters(loop):
        if var in liveness.exposed((*iteration, Evaluate(build.read(var)))):
            cause = f"{var.name} is lastprivate, but the last iteration may not set it"
            yield _doubt(cause, mode.span)


def keeps_variables(loop: Loop, live_after: Live) -> bool:
    """Whether the loop's clauses change nothing if one thread runs it."""
    assert loop.concurrency
    mode = loop.concurrency
    seen = live_after | (liveness.exposed(_iteration(loop)) - _counters(loop))
    return not (mode.reductions or mode.lastprivate or mode.read_only) and not any(
        var in seen or (var.outlives_call and var.is_declared) for var in mode.private
    )


def _originals(loop: Loop, sources: cells.Sources) -> Iterator[Doubt]:
    """A pointer from before the loop leads to a variable itself, and never to a copy of it."""
    assert loop.concurrency
    mode = loop.concurrency
    copied = {*mode.private, *mode.lastprivate, *(var for var, _ in mode.reductions)}
    stored = cells.written_by(_iteration(loop), sources)
    for var in (var for var in mode.read_only if cells.any_overlap({cells.Cell(var)}, stored)):
        yield _doubt(f"it changes {var.name} itself, and each thread has a copy", mode.span)
    for pointer in liveness.exposed(_iteration(loop)):
        if isinstance(pointer.type, Pointer):
            for var, path in cells.pointees(build.read(pointer), sources):
                if var in copied and var is not pointer and cells.THROUGH not in path:
                    cause = f"{pointer.name} leads to {var.name} itself, and not to a thread's copy"
                    yield _doubt(cause, mode.span)


def _between_parts(node: Together, indices: Collection[Var]) -> Iterator[Doubt]:
    for one, other in permutations(node.body, 2):
        used = _outer_assigned((other,)) | liveness.exposed((other,))
        for var in _outer_assigned((one,)).intersection(indices, used):
            yield _doubt(f"its threads may share {var.name}", node.span)
