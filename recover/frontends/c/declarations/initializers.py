"""Initializers, as the value that each gives to each scalar within an object."""

from collections.abc import Iterator

from pycparser import c_ast

from recover.frontends.c.builder import layouts, operands, operations, parsing, sequencing
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, Lanes, UnreadError
from recover.frontends.c.builder.parsing import Node
from recover.frontends.c.vectors import memory, operators, terms
from recover.ir import build, lanes, nodes as ir
from recover.ir.nodes import Const, Expr, Place, Scalar, Stmt, Type, Var
from recover.support.errors import Span

Path = tuple[int | str, ...]
Values = dict[Path, Expr]


def initial_values(cx: Context, type_: Type, tokens: range) -> Values:
    """What has no path here is 0."""
    node = parsing.initializer(cx, tokens)
    if not isinstance(node, c_ast.InitList):
        found = cx.value(node)
        layouts.require_size(cx, type_)
        return {(): operations.converted(found, type_)}
    start, values = len(cx.out), _braced(cx, type_, node)
    if len(values) > 1:
        sequencing.in_any_order(cx, start)
    return values


def literal(cx: Context, type_: ir.Record, braces: Node, span: Span) -> Expr:
    """A compound literal as a value, so that no pointer to it can outlive its statement."""
    start, values = len(cx.out), _braced(cx, type_, braces)
    if len(values) > 1:
        sequencing.in_any_order(cx, start)
    var = Var("literal", type_, span=span)
    cx.emit(ir.Declare(var, type_, span=span))
    initialize(cx, var, values, span)
    return ir.Read(type_, var, span=span)


def completed(type_: Type, values: Values) -> Type:
    """An array with no extent has as many elements as its initializer."""
    if isinstance(type_, ir.Array) and type_.extent is None:
        count = max((int(path[0]) + 1 for path in values if path), default=0)
        return ir.Array(type_.element, build.number(count))
    return type_


def initialize(cx: Context, place: Place, values: Values, span: Span) -> None:
    given = sum(_scalar_count(_type_at(place.type, path)) for path in values)
    if () not in values and given != _scalar_count(place.type):
        cx.emit(*_zeroed(place, span))
        values = {path: value for path, value in values.items() if not _is_zero(value)}
    for path, value in values.items():
        part = place
        for step in path:
            part = (
                ir.Member(part, step)
                if isinstance(step, str)
                else ir.Element(part, build.number(step))
            )
        memory.assign(cx, part, value, span)


def _is_zero(value: Expr) -> bool:
    if isinstance(value, Lanes):
        return _is_zero(value.term)
    if isinstance(value, ir.Cast) and isinstance(value.type, Scalar):
        return _is_zero(value.operand)
    is_plain = isinstance(value, Const) and not (
        value.name or value.digits or value.is_negative_zero
    )
    return is_plain and isinstance(value, Const) and value.value == 0


def by_lanes(type_: Type, values: Values) -> Values:
    """With a value for each lane of a vector."""
    found: Values = {}
    for path, value in values.items():
        if isinstance(value, Lanes) and isinstance(vector := _type_at(type_, path), ir.Vector):
            term = memory.view(value, Scalar(str(vector.element)))
            found |= {(*path, lane): lanes.at(term, lane) for lane in range(vector.count)}
        else:
            found[path] = value
    return found


def _scalar_count(type_: Type) -> int:
    """Or -1, for an array of variable length."""
    if isinstance(type_, ir.Array):
        count = layouts.element_count(type_)
        return -1 if count is None else max(count * _scalar_count(type_.element), -1)
    if isinstance(type_, ir.Record):
        return sum(_scalar_count(field.type) for field in type_.fields.values())
    return 1


def _zeroed(place: Place, span: Span) -> Iterator[Stmt]:
    type_ = place.type
    if isinstance(type_, ir.Vector):
        zero = ir.Assign(ir.Element(place, lanes.LANE), terms.number(0, type_.element), span=span)
        yield lanes.loop(type_.count, [zero], span)
    elif isinstance(type_, ir.Array) and type_.extent:
        counter = Var("k", type_.extent.type, ir.Storage.TEMPORARY)
        at = build.read(counter)
        yield ir.For(
            counter=counter,
            first=Const(counter.type, 0),
            test=build.binary(at, "<", type_.extent),
            step=1,
            body=tuple(_zeroed(ir.Element(place, at), span)),
            span=span,
        )
    elif isinstance(type_, ir.Record) and not type_.overlapping:
        for name in type_.fields:
            yield from _zeroed(ir.Member(place, name), span)
    elif isinstance(type_, Scalar | ir.Pointer):
        is_real = isinstance(type_, Scalar) and not type_.is_integer
        yield ir.Assign(place, Const(type_, 0.0 if is_real else 0), span=span)
    else:
        raise UnreadError("the initializer of a union, or of a type that is not read, is not read")


def _braced(cx: Context, type_: Type, node: Node) -> Values:
    """Inner braces may be left out, so `at` runs through the object's parts depth first."""
    layouts.require_size(cx, type_)
    if isinstance(type_, ir.Vector):
        return {(): operators.literal(cx, type_, node)}
    if not isinstance(type_, ir.Array | ir.Record):
        alone = _braced(cx, ir.Array(type_, build.ONE), node)
        return {path[1:]: value for path, value in alone.items()}
    values: Values = {}
    given: set[Path] = set()
    begun: set[Path] = set()
    at: Path | None = _entered(type_, ())
    for entry in node.exprs:
        item = entry.expr if isinstance(entry, c_ast.NamedInitializer) else entry
        at = at if item is entry else _designated(cx, type_, entry.name)
        if at is None:
            raise UnreadError("it has more values than the object has room for")
        if isinstance(item, c_ast.InitList):
            inner = _braced(cx, _type_at(type_, at), item)
            if not inner:  # It would not count towards the array's extent.
                raise UnreadError("empty inner braces are not read; write {0}")
        else:
            found = cx.value(item)
            while (
                isinstance(part := _type_at(type_, at), ir.Array | ir.Record) and part != found.type
            ):
                if isinstance(part, ir.Vector) and isinstance(found, Lanes):
                    break
                if isinstance(part, ir.Vector) and not _is_zero(found):
                    raise UnreadError("a vector's values are read only in braces of their own")
                at = _entered(part, at)
            layouts.require_size(cx, part)
            inner = {(): operations.converted(found, part)}
        around = {at[:k] for k in range(len(at) + 1)}
        if at in begun or given & around:
            raise UnreadError("it gives one element two values")
        given.add(at)
        begun |= around
        values |= {at + path: value for path, value in inner.items()}
        at = _following(type_, at)
    return values


def _steps(type_: Type) -> range | list[str]:
    """The subscripts of an array, or the fields of a struct."""
    if isinstance(type_, ir.Record) and not type_.overlapping:
        return list(type_.fields)
    if not isinstance(type_, ir.Array):
        raise UnreadError("the initializer of a union is not read")
    count = layouts.element_count(type_)
    return range(2**62 if count is None else count)


def _entered(type_: Type, at: Path) -> Path:
    if not (steps := _steps(type_)):
        raise UnreadError("an empty array or struct is not read")
    return *at, steps[0]


def _type_at(type_: Type, at: Path) -> Type:
    for step in at:
        assert isinstance(type_, ir.Array | ir.Record)
        type_ = type_.element if isinstance(type_, ir.Array) else type_.fields[str(step)].type
    return type_


def _following(type_: Type, at: Path) -> Path | None:
    while at:
        steps = _steps(_type_at(type_, at[:-1]))
        after = (int(at[-1]) if isinstance(steps, range) else steps.index(str(at[-1]))) + 1
        if after < len(steps):
            return *at[:-1], steps[after]
        at = at[:-1]
    return None


def _designated(cx: Context, type_: Type, designators: list[Node]) -> Path:
    at: Path = ()
    for node in designators:
        part = _type_at(type_, at)
        is_field = isinstance(part, ir.Record) and isinstance(node, c_ast.ID)
        step = node.name if is_field else evaluate(operands.integer(cx, node))
        if step is None or isinstance(part, ir.Vector) or step not in _steps(part):
            raise UnreadError("one of its designators names no element")
        at = *at, step
    return at
