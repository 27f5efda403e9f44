"""Scalar replacement of aggregates: a struct of the region becomes a variable for each part.

    struct view v = {a + i * n, {n, 1}};        ->        data = a + i * n;  s0 = n;  s1 = 1;
    v.data[j * v.strides[1]] = 0;                         data[j * s1] = 0;

Forward substitution can then follow the pointers and the strides in it.
"""

from collections.abc import Container, Iterator
from dataclasses import replace

from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Body, Expr, Place, Stmt, Type, Var

_MOST_PARTS = 32
_Path = tuple[str | int, ...]


def without_aggregates(body: Body, live_out: Container[Var]) -> Body:
    """For the structs that hold a pointer, unless one is needed as a whole or all are copies."""
    declared = (node.var for node in walk.statements(body) if isinstance(node, ir.Declare))
    parts = {
        var: {path: _part(var, path, type_) for path, type_ in own}
        for var in declared
        if isinstance(var.type, ir.Record) and var not in live_out and not var.is_volatile
        if len(own := [*_parts(var.type)]) <= _MOST_PARTS
        if any(isinstance(type_, ir.Pointer) for _, type_ in own)
        if all(isinstance(type_, ir.Pointer | ir.Scalar) for _, type_ in own)
    }
    stores = (node.place for node in walk.statements(body) if isinstance(node, ir.Assign))
    filled = (walk.root(place) for place in stores if not isinstance(place, Var))
    if not parts or parts.keys().isdisjoint(filled) or not walk.addressed(body).isdisjoint(parts):
        return body
    loops = (node for node in walk.statements(body) if isinstance(node, ir.Loop))
    modes = [loop.concurrency for loop in loops if loop.concurrency]
    new = _Replacement(parts).body(body)
    listed = (var for mode in modes for var in (*mode.private, *mode.lastprivate))
    return new if parts.keys().isdisjoint((*walk.variables(new), *listed)) else body


def _parts(type_: Type) -> Iterator[tuple[_Path, Type]]:
    """A struct with a `restrict` field stays whole, since nothing would check that promise."""
    inner: list[tuple[str | int, Type]] = []
    if isinstance(type_, ir.Record) and not type_.overlapping:
        if not any(field.is_restrict for field in type_.fields.values()):
            inner = [(name, field.type) for name, field in type_.fields.items()]
    elif isinstance(type_, ir.Array) and type_.extent:
        count = build.number_in(type_.extent) or 0
        inner = [(k, type_.element) for k in range(count if count <= _MOST_PARTS else 0)]
    if not inner:
        yield (), type_
    for step, own in inner:
        yield from (((step, *path), leaf) for path, leaf in _parts(own))


def _part(whole: Var, path: _Path, type_: Type) -> Var:
    return Var("_".join(map(str, (whole.name, *path))), type_, span=whole.span)


def _within(place: Place, path: _Path) -> Place:
    for step in path:
        if isinstance(step, str):
            place = ir.Member(place, step)
        else:
            place = ir.Element(place, build.number(step))
    return place


class _Replacement:
    def __init__(self, parts: dict[Var, dict[_Path, Var]]) -> None:
        self._parts = parts

    def body(self, body: Body) -> Body:
        return tuple(new for node in body for new in self._statement(node))

    def _statement(self, node: Stmt) -> Iterator[Stmt]:
        match node:
            case ir.Declare() if node.var in self._parts:
                own = self._parts[node.var].values()
                yield from (replace(node, var=var, type=var.type) for var in own)
            case ir.Assign(place=Var() as whole, value=ir.Read(place=Var() as origin)) if (
                whole in self._parts
            ):
                for path, var in self._parts[whole].items():
                    value = build.read(self._place(_within(origin, path)))
                    yield replace(node, place=var, value=value)
            case _:
                if isinstance(node, ir.Assign):
                    node = replace(node, place=self._place(node.place))
                yield walk.with_bodies(walk.with_expressions(node, self._value), self.body)

    def _value(self, value: Expr) -> Expr:
        if isinstance(value, ir.Read):
            value = replace(value, place=self._place(value.place))
        return walk.with_operands(value, self._value)

    def _place(self, place: Place) -> Place:
        whole, path = place, list[str | int | None]()
        while isinstance(whole, ir.Member | ir.Element):
            path.append(
                whole.name if isinstance(whole, ir.Member) else build.number_in(whole.index)
            )
            whole = whole.record if isinstance(whole, ir.Member) else whole.array
        own = self._parts.get(whole, {}) if isinstance(whole, Var) else {}
        return next((var for steps, var in own.items() if [*steps[::-1]] == path), place)
