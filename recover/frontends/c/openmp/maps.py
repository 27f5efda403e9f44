"""Whether the `map` clauses of `omp target` carry all data to the device and back."""

from collections.abc import Iterator

from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.directives import Directive, Map
from recover.frontends.c.openmp.loops import written
from recover.ir import nodes as ir, walk
from recover.ir.nodes import Body, Expr, Place, Scalar, Type, Var


def check_maps(cx: Context, directive: Directive, body: Body) -> None:
    """Refuse a `target` that would lose data on the way to the device, or back."""
    if walk.callees(body):
        raise UnreadError("a call on a device is not read")
    nodes = [*walk.statements(body)]
    modes = [node.concurrency for node in nodes if isinstance(node, ir.Loop) and node.concurrency]
    local = {node.var for node in nodes if isinstance(node, ir.Declare)}
    local |= {var for mode in modes for var in mode.private}
    returned = {*directive.reductions, *directive.lastprivate}
    maps = {each.var: each for each in directive.maps}
    changed, (loaded, stored) = written(body), _accessed(body)
    for var in walk.variables(body):
        if var in local or var.storage is ir.Storage.TEMPORARY:
            continue
        given = maps.get(var)
        if isinstance(var.type, Scalar) and not given:
            if var in changed and var not in returned:
                raise UnreadError(f"what the device writes to {var.name} is lost; map it tofrom")
            continue
        if isinstance(var.type, ir.Pointer) and (not given or not given.section or var in changed):
            raise UnreadError(f"no map clause delivers what {var.name} points to")
        if _holds_pointers(var.type.target if isinstance(var.type, ir.Pointer) else var.type):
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
    extents = [given.var.length] if isinstance(type_, ir.Pointer) else []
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
    if isinstance(type_, ir.Record):
        return any(_holds_pointers(field.type) for field in type_.fields.values())
    if isinstance(type_, ir.Array):
        return _holds_pointers(type_.element)
    return not isinstance(type_, Scalar)


def _accessed(body: Body) -> tuple[set[Var], set[Var]]:
    """The variables whose data may be read, and written. A copy of a pointer may do both."""
    loaded: set[Var] = set()
    stored: set[Var] = set()
    for node in walk.statements(body):
        if isinstance(node, ir.Assign):
            stored.update(_holders(node.place))
            if isinstance(node.value.type, ir.Pointer):
                copied = (v for v in walk.variables(node.value) if not isinstance(v.type, Scalar))
                loaded.update(aliased := [*copied])
                stored.update(aliased)
    for value in walk.expressions(body):
        if isinstance(value, ir.Read) and not isinstance(value.type, ir.Pointer):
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
        if isinstance(pointer, ir.Read | ir.AddressOf):
            yield from _holders(pointer.place)
        else:
            waiting += (
                each for each in walk.operands(pointer) if isinstance(each.type, ir.Pointer)
            )
