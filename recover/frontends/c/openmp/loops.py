"""OpenMP's loop constructs, as the `Concurrency` of each loop that they apply to."""

from collections.abc import Collection
from dataclasses import replace

from recover.frontends.c.builder.context import UnreadError
from recover.frontends.c.builder.control import leaves, with_loop
from recover.frontends.c.builder.directives import Directive
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Expr, Var
from recover.poly.marks import PARALLEL, VECTORIZE

_THREADS = frozenset(["for", "distribute", "loop"])


def written(body: Body) -> set[Var]:
    """The variables whose own memory the statements may change."""
    return {*walk.assigned(body), *walk.addressed(body)}


def concurrent(body: Body, directive: Directive, per_thread: Collection[Var] = ()) -> Body:
    """A `for` statement under a directive. Its team has copies of the `per_thread` variables."""
    nest = _nest(body, directive.collapse)
    counters = [counter for counter, _ in nest]
    changed = written(nest[-1][1].body)
    if stepped := [counter for counter in counters if counter in changed]:
        raise UnreadError(f"its loop's body may change the counter {stepped[0].name}")
    last = directive.lastprivate
    copied = [var for var in (*directive.firstprivate, *per_thread) if var in changed]
    private = [
        var for var in dict.fromkeys((*counters, *directive.private, *copied)) if var not in last
    ]
    own = {*private, *last, *directive.reductions, *directive.firstprivate}
    _check_copies(body, nest, own - {*counters} - ({*directive.firstprivate} - changed))
    kinds, condition = _kinds(directive)
    is_simple = kinds == (VECTORIZE,) and len(nest) == 1
    is_dropped = not condition and (directive.condition or directive.lane_condition)
    is_overstated = bool(is_dropped or (directive.safelen and not is_simple))
    is_overstated |= directive.is_limited or (directive.chunk > 1 and len(nest) > 1)
    is_overstated |= directive.is_static and directive.has_team_size
    if condition:
        body, condition = _tested_first(body, condition)
    mode = ir.Concurrency(
        kinds,
        private=tuple(private),
        firstprivate=tuple(var for var in copied if var in private),
        read_only=tuple(v for v in (*directive.firstprivate, *per_thread) if v not in changed),
        lastprivate=tuple(last),
        reductions=tuple(directive.reductions.items()),
        reduces_sections=bool(directive.reduced_sections),
        condition=condition,
        safelen=directive.safelen if is_simple else None,
        chunk=directive.chunk,
        is_overstated=is_overstated,
        span=directive.span,
    )
    return _marked(body, mode, counters)


def tested_once(condition: Expr) -> tuple[Body, Expr]:
    """A clause is evaluated before its construct starts, which may change what the clause reads."""
    if not walk.variables(condition):
        return (), condition
    var = Var("condition", condition.type, ir.Storage.TEMPORARY)
    return (ir.Assign(var, condition, span=condition.span),), build.read(var)


def _tested_first(body: Body, condition: Expr) -> tuple[Body, Expr]:
    (block,) = body
    assert isinstance(block, ir.Block)
    test, value = tested_once(condition)
    return (replace(block, body=(*test, *block.body)),), value


def _kinds(directive: Directive) -> tuple[tuple[str, ...], Expr | None]:
    """A condition is kept only if all concurrency depends on it."""
    has_lanes = "simd" in directive.constructs
    if _THREADS.isdisjoint(directive.constructs):
        return (VECTORIZE,), directive.lane_condition
    condition = None if "distribute" in directive.constructs else directive.condition
    if has_lanes:
        return (PARALLEL, VECTORIZE), condition if condition is directive.lane_condition else None
    return (PARALLEL,), None if "loop" in directive.constructs else condition


def _marked(body: Body, mode: ir.Concurrency, counters: list[Var]) -> Body:
    """Where threads take all the collapsed loops, lanes are left the innermost."""

    def change(loop: ir.While) -> ir.While:
        kinds = mode.kinds[:1] if counters[1:] else mode.kinds
        own = replace(mode, kinds=kinds, counter=counters[0])
        if loop.concurrency:
            kinds = tuple(dict.fromkeys((*kinds, *loop.concurrency.kinds)))
            own = with_kinds(own, kinds)
        rest = replace(
            mode,
            private=tuple(var for var in mode.private if var is not counters[0]),
            lastprivate=tuple(var for var in mode.lastprivate if var is not counters[0]),
        )
        inner = _marked(_unbraced(loop.body), rest, counters[1:]) if counters[1:] else loop.body
        return replace(loop, body=inner, concurrency=own)

    return with_loop(body, change)


def with_kinds(mode: ir.Concurrency, kinds: tuple[str, ...]) -> ir.Concurrency:
    """For a loop with two pragmas, where the limits of one do not bind the other."""
    is_overstated = mode.is_overstated or bool(mode.condition or mode.safelen)
    return replace(mode, kinds=kinds, condition=None, safelen=None, is_overstated=is_overstated)


def _unbraced(body: Body) -> Body:
    match body:
        case (ir.Block(body=(ir.Block(),)) as block,):
            return _unbraced(block.body)
    return body


def _nest(body: Body, depth: int) -> list[tuple[Var, ir.While]]:
    """The counter and the loop at each level, which must have OpenMP's canonical form."""
    nest: list[tuple[Var, ir.While]] = []
    while len(nest) < depth:
        match _unbraced(body) if nest else body:
            case (ir.Block(body=(*first, ir.While() as loop)) as block,) if block.tag == loop.tag:
                if loop.concurrency and loop.concurrency.counter:
                    raise UnreadError("its loop has another pragma of OpenMP")
                nest.append((_counter(tuple(first), loop), loop))
                body = loop.body
            case _ if nest:
                raise UnreadError("the loops that it collapses are not perfectly nested")
            case _:
                raise UnreadError("it is not on a 'for' loop")
    returns = any(isinstance(node, ir.Return) for node in walk.statements(body))
    if returns or leaves(body, (ir.Break,)):
        raise UnreadError("a jump leaves its loop, which OpenMP does not allow")
    return nest


def _counter(first: Body, loop: ir.While) -> Var:
    def is_counter(value: Expr) -> bool:
        while isinstance(value, ir.Cast):
            value = value.operand
        return isinstance(value, ir.Read) and value.place is counter

    def is_on_one_side(value: Expr, operators: Collection[str]) -> bool:
        while isinstance(value, ir.Cast):
            value = value.operand
        if (
            not isinstance(value, ir.Op)
            or value.operator not in operators
            or not value.operands[1:]
        ):
            return False
        left, right = value.operands
        others = [b for a, b in ((left, right), (right, left)) if is_counter(a)]
        return len(others) == 1 and counter not in walk.variables(others[0])

    named = {var for var in walk.assigned(first) if var.storage is not ir.Storage.TEMPORARY}
    steps = [node for node in loop.step if isinstance(node, ir.Assign) and node.place in named]
    counter = next(iter(named), None)
    if len(named) != 1 or counter is None or len(steps) != 1 or _has_other_effects(loop, steps[0]):
        raise UnreadError("its loop must set and step one counter, and nothing else")
    if not is_on_one_side(loop.test, ("<", "<=", ">", ">=", "!=")):
        raise UnreadError(f"its loop's test must compare {counter.name} with one bound")
    if not is_on_one_side(steps[0].value, ("+", "-")):
        raise UnreadError(f"its loop must add a fixed step to {counter.name}")
    return counter


def _has_other_effects(loop: ir.While, step: ir.Assign) -> bool:
    others = (node for node in walk.statements((*loop.head, *loop.step)) if node is not step)
    places = (node.place for node in others if isinstance(node, ir.Assign))
    return any(not isinstance(p, Var) or p.storage is not ir.Storage.TEMPORARY for p in places)


def _check_copies(body: Body, nest: list[tuple[Var, ir.While]], copied: set[Var]) -> None:
    """Refuse what would use the original of a variable of which the loop has a copy."""
    innermost = nest[-1][1]
    heads = with_loop(body, lambda loop: replace(loop, body=()))
    in_heads = {*walk.variables(heads)}.union(*(walk.variables(loop.test) for _, loop in nest))
    if used := sorted(var.name for var in copied & in_heads):
        raise UnreadError(f"its loop's head reads {used[0]}, of which each thread has its own")
    shared = [var for var in (*copied, *(counter for counter, _ in nest)) if var.outlives_call]
    if any(var.is_declared for var in shared) and walk.callees(innermost.body):
        name = min(var.name for var in shared)
        raise UnreadError(f"a function that it calls may use the original of {name}, not the copy")
