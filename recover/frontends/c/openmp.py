"""Lowering OpenMP's constructs. One that is not understood raises an `UnreadError`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from recover.frontends.c import expressions, hints
from recover.frontends.c.constants import evaluate
from recover.frontends.c.context import Context, UnreadError
from recover.frontends.c.openmp_clauses import LOCKS, Directive, Map, directive_of
from recover.frontends.c.openmp_loops import concurrent, written
from recover.frontends.c.openmp_teams import Team
from recover.frontends.c.preprocessor import Token
from recover.ir import walk
from recover.ir.nodes import (
    AddressOf,
    Array,
    Assign,
    Block,
    Body,
    Declare,
    Expr,
    Locked,
    Loop,
    Place,
    Pointer,
    Read,
    Record,
    Scalar,
    Storage,
    Together,
    Type,
    Var,
    Written,
)

_Lowering = Callable[[Context], Body]
_LOOPS = (
    "simd", "parallel for", "parallel for simd", "parallel loop", "teams loop", "teams distribute",
    "teams distribute simd", "teams distribute parallel for", "teams distribute parallel for simd",
)  # fmt: skip
_SHARED_BY = {
    "for": "parallel", "for simd": "parallel", "single": "parallel", "master": "parallel",
    "masked": "parallel", "barrier": "parallel", "sections": "parallel", "distribute": "teams",
    "distribute simd": "teams", "distribute parallel for": "teams",
    "distribute parallel for simd": "teams",
}  # fmt: skip


def construct(cx: Context, pragma: Token, tokens: range, lower: _Lowering) -> Body:
    """A statement under a pragma. `lower` gives it without this one."""
    directive = directive_of(cx, pragma, tokens.start)
    if not tokens and directive.constructs != ("barrier",):
        raise UnreadError("no statement follows it")
    if directive.constructs[0] != "target":
        return _on_host(cx, directive, tokens, lower)
    rest = replace(directive, constructs=directive.constructs[1:])
    if rest.constructs == ("data",):
        raise UnreadError("'target data' is not read; put its map clauses on each 'target'")
    if rest.constructs:
        body = _on_host(cx, rest, tokens, lower)
    else:
        _refuse_copies(directive)
        body = lower(replace(cx, team=None))
    _check_maps(cx, directive, body)
    return body


def _on_host(cx: Context, directive: Directive, tokens: range, lower: _Lowering) -> Body:
    name, alone = " ".join(directive.constructs), replace(cx, team=None)
    if name in _LOOPS:
        return concurrent(lower(alone), directive)
    if name in ("parallel", "teams"):
        team = Team(directive)
        body = team.lowered(lower(replace(cx, team=team)))
        return (Block(body, span=cx.source.span(tokens), tag=tokens),)
    if name in LOCKS:
        return _locked(directive, lower(alone), tokens)
    if name == "parallel sections":
        return (_sections(alone, directive, tokens),)
    if name not in _SHARED_BY:
        raise UnreadError(f"'omp {name}' is not read here")
    if not cx.team or cx.team.directive.constructs != (_SHARED_BY[name],):
        raise UnreadError(f"no 'omp {_SHARED_BY[name]}' that is read starts its threads")
    if name == "barrier":
        return *cx.team.share(Block(()), directive), *lower(cx)
    if name == "sections":
        return cx.team.share(_sections(alone, directive, tokens), directive)
    if name in ("single", "master", "masked"):
        _refuse_copies(directive)
        directive.waits &= name == "single"
        return cx.team.share(Block(lower(alone), span=directive.span, tag=tokens), directive)
    directive.waits &= _SHARED_BY[name] == "parallel"  # Teams never wait for each other.
    if len(body := lower(alone)) != 1:
        raise UnreadError("it is not on a 'for' loop")
    return cx.team.share(body[0], directive)


def _refuse_copies(directive: Directive) -> None:
    copied = [*directive.private, *directive.firstprivate, *directive.lastprivate]
    if copied := [*copied, *directive.reductions]:
        raise UnreadError(f"a copy of {copied[0].name} is read only for a loop; declare it within")


def _locked(directive: Directive, body: Body, tokens: range) -> Body:
    """`atomic` covers the update alone, and not the calls that compute its operand."""
    if directive.constructs == ("critical",):
        lock = f"critical {directive.lock}".strip()
        return (Locked(lock, body, span=directive.span, tag=tokens),)
    match body:
        case (Written(body=(*first, Assign() as update)) as node,):
            if not first:
                return (Locked(expressions.ATOMIC, body, span=directive.span, tag=tokens),)
            locked = Locked(expressions.ATOMIC, (update,), span=directive.span)
            return (replace(node, body=(*first, locked), is_verbatim=False),)
    raise UnreadError("it is not on an update such as 'x += e'")


def _sections(cx: Context, directive: Directive, tokens: range) -> Together:
    source = cx.source
    _refuse_copies(directive)
    if source.words[tokens.start] != "{":
        raise UnreadError("it is not on a block")
    sections = []
    for part in source.statements(source.inside(tokens.start)):
        first, *others = source.pragmas.get(part.start) or [None]
        if first is None or first.text.split() != ["omp", "section"]:
            raise UnreadError("each of its sections must be one statement under 'omp section'")
        cx.file.seen_pragmas.add(part.start)
        body = hints.under(cx.nested(part.stop), [*filter(None, others)], part)
        sections.append(Block(body, span=source.span(part), tag=part))
    return Together(tuple(sections), span=directive.span, tag=tokens)


def _check_maps(cx: Context, directive: Directive, body: Body) -> None:
    """Refuse a `target` that would lose data on the way to the device, or back."""
    if walk.callees(body):
        raise UnreadError("a call on a device is not read")
    nodes = [*walk.statements(body)]
    modes = [node.concurrency for node in nodes if isinstance(node, Loop) and node.concurrency]
    local = {node.var for node in nodes if isinstance(node, Declare)}
    local |= {var for mode in modes for var in mode.private}
    returned = {*directive.reductions, *directive.lastprivate}
    maps = {each.var: each for each in directive.maps}
    changed, (loaded, stored) = written(body), _accessed(body)
    for var in walk.variables(body):
        if var in local or var.storage is Storage.TEMPORARY:
            continue
        given = maps.get(var)
        if isinstance(var.type, Scalar) and not given:
            if var in changed and var not in returned:
                raise UnreadError(f"what the device writes to {var.name} is lost; map it tofrom")
            continue
        if isinstance(var.type, Pointer) and (not given or not given.section or var in changed):
            raise UnreadError(f"no map clause delivers what {var.name} points to")
        if _holds_pointers(var.type.target if isinstance(var.type, Pointer) else var.type):
            raise UnreadError(f"no map clause delivers what the parts of {var.name} point to")
        if given:
            _check_map(cx, directive, given, var in loaded, var in stored)
    for given in directive.maps:
        if given.kind == "from" and given.var not in stored:
            raise UnreadError(f"map(from) overwrites {given.var.name}, which the device never sets")


def _check_map(cx: Context, directive: Directive, given: Map, is_read: bool, is_set: bool) -> None:
    name = given.var.name
    if is_read and given.kind in ("from", "alloc"):
        raise UnreadError(f"map({given.kind}) does not deliver {name}; map it tofrom")
    if is_set and given.kind in ("to", "alloc"):
        raise UnreadError(f"what the device writes to {name} is lost; map it tofrom")
    if given.kind == "from":
        cx.allow(f"the device sets all of {given.text}, which it copies back", directive.span)
    type_ = given.var.type
    extents = [given.var.length] if isinstance(type_, Pointer) else []
    extents += walk.extents(type_)
    is_whole = len(given.section) <= len(extents) and all(
        evaluate(first) == 0 and (count is None or (extent and _is_same(count, extent)))
        for (first, count), extent in zip(given.section, extents, strict=False)
    )
    if not is_whole:
        cx.allow(f"the section {given.text} holds all that is used of {name}", directive.span)


def _is_same(count: Expr, extent: Expr) -> bool:
    return count == extent or (evaluate(count) is not None and evaluate(count) == evaluate(extent))


def _holds_pointers(type_: Type) -> bool:
    if isinstance(type_, Record):
        return any(_holds_pointers(field.type) for field in type_.fields.values())
    if isinstance(type_, Array):
        return _holds_pointers(type_.element)
    return not isinstance(type_, Scalar)


def _accessed(body: Body) -> tuple[set[Var], set[Var]]:
    """The variables whose data may be read, and written. A copy of a pointer may do both."""
    loaded: set[Var] = set()
    stored: set[Var] = set()
    for node in walk.statements(body):
        if isinstance(node, Assign):
            stored.update(_holders(node.place))
            if isinstance(node.value.type, Pointer):
                copied = (v for v in walk.variables(node.value) if not isinstance(v.type, Scalar))
                loaded.update(aliased := [*copied])
                stored.update(aliased)
    for value in walk.expressions(body):
        if isinstance(value, Read) and not isinstance(value.type, Pointer):
            loaded.update(_holders(value.place))
    return loaded, stored


def _holders(place: Place) -> Iterator[Var]:
    """The variable that a place is part of, or the pointers and arrays that lead to it."""
    if var := walk.root(place):
        yield var
        return
    waiting = [walk.place_operands(place)[0]]
    while waiting:
        pointer = waiting.pop()
        if isinstance(pointer, Read | AddressOf):
            yield from _holders(pointer.place)
        else:
            waiting += (each for each in walk.operands(pointer) if isinstance(each.type, Pointer))
