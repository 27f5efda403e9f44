"""A buffer that each thread allocates, as one that each iteration of their shared loop does.

    #pragma omp parallel                       #pragma omp parallel for
    {                                          for (…) {
      float *t = malloc(size);                   float *t = malloc(size);
      #pragma omp for                 ->         work(t);
      for (…) work(t);                           free(t);
      free(t);                                 }
    }

Any iteration may be the first of its thread, so none can rely on what another has left there.
"""

from collections.abc import Iterator
from dataclasses import replace

from recover.frontends.c.builder.context import Context
from recover.frontends.c.builder.directives import Share, Team
from recover.frontends.c.openmp.loops import written
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Stmt, Var
from recover.ir.passes.library.states import State, after_success

_ALLOCATORS = ("malloc", "aligned_alloc", "memalign", "posix_memalign")


def with_buffers_in_loop(cx: Context, team: Team, body: Body) -> Body:
    """The team's statement. It stays as it is unless one shared loop alone uses the buffers."""
    if len(body) != 1 or not isinstance(block := body[0], ir.Block) or id(block) in team.shares:
        return body
    nodes = block.body
    around = tuple(n for n in nodes if team.shares.keys().isdisjoint(_identities(n)))
    held, state = _holders(cx, around)
    users = [share for share in team.shares.values() if _mentions(share.node, held)]
    if len(users) != 1 or "for" not in users[0].directive.constructs:
        return body
    (old, directive), moved = users[0], {id(node) for node in around if _mentions(node, held)}
    at = next(k for k, node in enumerate(nodes) if id(old) in _identities(node))
    first, last = (tuple(n for n in side if id(n) in moved) for side in (nodes[:at], nodes[at:]))
    loop = _wrapped(old, directive.collapse, first, last)

    def with_loop(node: Stmt, new: Stmt) -> Stmt:
        if id(node) in team.shares:
            return new if node is old else node
        return walk.with_bodies(node, lambda inner: tuple(with_loop(n, new) for n in inner))

    kept: list[Stmt] = []
    for k, node in enumerate(nodes):
        if id(node) not in moved:
            if _mentions(with_loop(node, ir.Block(())), held):
                return body
            kept.append(with_loop(node, loop))
            continue
        run = tuple(_run((node,), state))
        sizes = [var for var in walk.variables(run) if var not in held]
        if not all(_only_manages(cx, n, held) for n in run) or written(nodes[k:]) & {*sizes}:
            return body
        # The team then checks that nothing else can change them.
        kept += (ir.Evaluate(build.read(var)) for var in sizes)
    if held & written((old,)):
        return body
    del team.shares[id(old)]
    team.shares[id(loop)] = Share(loop, directive)
    return (replace(block, body=tuple(kept)),)


def _identities(node: Stmt) -> set[int]:
    return set(map(id, walk.statements((node,))))


def _mentions(node: Stmt, variables: set[Var]) -> bool:
    return not variables.isdisjoint(walk.variables(node))


def _library_name(cx: Context, node: Stmt) -> str:
    is_call = isinstance(node, ir.Call) and node.callee not in cx.file.index.definitions
    return node.callee.removeprefix("__builtin_") if is_call and isinstance(node, ir.Call) else ""


def _holders(cx: Context, around: Body) -> tuple[set[Var], State]:
    """The threads' own variables that are set from an allocation, and what they then hold."""
    calls = tuple(n for n in walk.statements(around) if _library_name(cx, n) in _ALLOCATORS)
    own = {var for var in walk.declared_in(around) if isinstance(var.type, ir.Pointer)}
    own |= {var for var in walk.assigned(around) if var.storage is ir.Storage.TEMPORARY}
    held = own & written(calls)
    statuses = {var for var in held if build.is_integer(var.type)}
    for node in around:
        held |= own & walk.assigned((node,)) if _mentions(node, held) else set()
    return held, after_success((v for v in held if isinstance(v.type, ir.Pointer)), statuses)


def _run(body: Body, state: State) -> Iterator[Stmt]:
    """The statements that run if no allocation fails. An arm for a failure must make a call."""
    for node in body:
        known = build.number_in(state.settled(node.test)) if isinstance(node, ir.If) else None
        if isinstance(node, ir.If) and known is not None:
            taken, other = (node.then, node.otherwise) if known else (node.otherwise, node.then)
            yield from _run(taken, state) if not other or walk.callees(other) else (node,)
        elif isinstance(node, ir.Written | ir.Block):
            yield from _run(node.body, state)
        else:
            yield node


def _only_manages(cx: Context, node: Stmt, held: set[Var]) -> bool:
    """Whether it allocates, frees or tests a buffer, and touches no memory."""
    values = (v for v in walk.expressions((node,)) if isinstance(v, ir.Read | ir.AddressOf))
    is_known = _library_name(cx, node) in (*_ALLOCATORS, "free") or isinstance(node, ir.Assume)
    return (
        (is_known or (isinstance(node, ir.Declare | ir.Assign) and walk.defined_by(node) in held))
        and all(isinstance(value.place, Var) for value in values)
        and written((node,)) <= held
    )


def _wrapped(node: Stmt, depth: int, first: Body, last: Body) -> Stmt:
    """With more statements in the body of the innermost of so many collapsed loops."""
    if isinstance(node, ir.While) and depth == 1:
        return replace(node, body=(*first, ir.Block(node.body, span=node.span), *last))
    if not isinstance(node, ir.While | ir.Block) or not node.body:
        return node
    inner = _wrapped(node.body[-1], depth - isinstance(node, ir.While), first, last)
    return replace(node, body=(*node.body[:-1], inner))
