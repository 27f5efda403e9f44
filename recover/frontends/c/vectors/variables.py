"""The type of the lanes in which a vector variable is kept.

A `__m256i` holds bytes in one kernel and words in the next, and a `__m256` may hold a mask. So the
first use that tells a type decides, and the function is lowered again. Any choice gives the same
results, but only the right one gives the arithmetic that scalar code would have.
"""

from dataclasses import replace

from recover.frontends.c.builder import layouts, mentions, operands
from recover.frontends.c.builder.context import Context, Kept, Qualified, UnreadError
from recover.frontends.c.preprocessing.source import Attribute
from recover.frontends.c.vectors.terms import are_alike, is_lane_type, size_of
from recover.ir import build, walk
from recover.ir.nodes import Array, Body, Pointer, Record, Scalar, Type, Var, Vector

_MOST_BYTES = 256


def vector_of(cx: Context, lane: Scalar, attribute: Attribute) -> Vector:
    """The type that `vector_size` or `ext_vector_type` makes."""
    if not is_lane_type(lane):
        raise UnreadError(f"a vector of {lane} is not read", attribute.tokens)
    size = operands.constant_integer(cx, attribute.arguments)
    if attribute.name == "ext_vector_type":
        if "__clang__" not in cx.file.predefined:
            raise UnreadError("only Clang knows ext_vector_type; set CC to it", attribute.tokens)
        size *= size_of(lane)
    if size & (size - 1) or not size_of(lane) <= size <= _MOST_BYTES:
        cause = f"a vector is read if its size is a power of two, up to {_MOST_BYTES} bytes"
        raise UnreadError(cause, attribute.tokens)
    alignment = min(size, 16) if "__aarch64__" in cx.file.predefined else size
    return with_lanes(Vector(lane, None, alignment, lane, size), lane)


def with_lanes(vector: Vector, lane: Scalar) -> Vector:
    return replace(vector, element=lane, extent=build.number(vector.size // size_of(lane)))


def vector_in(type_: Type) -> Vector | None:
    """The vector that arrays and pointers lead to."""
    while isinstance(type_, Array | Pointer) and not isinstance(type_, Vector):
        type_ = type_.element if isinstance(type_, Array) else type_.target
    return type_ if isinstance(type_, Vector) else None


def _retyped(type_: Type, lane: Scalar) -> Type:
    if isinstance(type_, Vector):
        return with_lanes(type_, lane)
    if isinstance(type_, Pointer):
        return Pointer(_retyped(type_.target, lane))
    assert isinstance(type_, Array)
    return Array(_retyped(type_.element, lane), type_.extent)


def as_vector(cx: Context, type_: Qualified) -> Qualified:
    """`union { __m128d v; double d[2]; }` is a vector, and so is NEON's `struct { T val[2]; }`."""
    record = type_.type
    if not isinstance(record, Record) or record not in cx.file.layouts:
        return type_
    members = [field.type for field in record.fields.values()]
    arrays = [member for member in members if isinstance(member, Array) and member.extent]
    vectors = [*filter(None, map(vector_in, arrays))]
    lanes = [_innermost(each) for each in sorted(arrays, key=lambda each: bool(vector_in(each)))]
    if not vectors or arrays != members or not all(map(is_lane_type, lanes)):
        return type_
    if any(layouts.layout(cx, member).size != record.size for member in members):
        return type_
    alignment, declared = cx.file.layouts[record].alignment, vectors[0].declared
    whole = Vector(declared, None, alignment, declared, record.size, record)
    return replace(type_, type=with_lanes(whole, Scalar(str(lanes[0]))))


def _innermost(type_: Type) -> Type:
    return _innermost(type_.element) if isinstance(type_, Array) else type_


def register(cx: Context, var: Var, at: int) -> None:
    """Give a variable, which is declared at this token, the lanes that were decided for it."""
    vector = vector_in(var.type)
    if vector and not vector.record and not var.outlives_call and not var.is_volatile:
        cx.file.vectors[var] = at
        if at in cx.file.kept:
            var.type = _retyped(var.type, cx.file.kept[at].lane)


def is_undecided(cx: Context, var: Var | None) -> bool:
    """Only the lanes of `__m128i` and its kin say nothing of their use."""
    if var is None or var not in cx.file.vectors or cx.file.vectors[var] in cx.file.kept:
        return False
    vector = vector_in(var.type)
    return vector is not None and vector.element == Scalar.LONG_LONG


def holds_masks(cx: Context, var: Var | None) -> bool:
    kept = cx.file.kept.get(cx.file.vectors[var]) if var in cx.file.vectors and var else None
    return kept is not None and kept.holds_masks


def decide(cx: Context, var: Var | None, lane: Scalar, is_mask: bool = False) -> None:
    """Note that a variable is used with these lanes. It holds masks until it gets another value."""
    if var is None or var not in cx.file.vectors:
        return
    at, vector = cx.file.vectors[var], vector_in(var.type)
    before = cx.file.kept.get(at)
    if before and (not before.holds_masks or (is_mask and are_alike(lane, before.lane))):
        return
    assert vector and cx.function
    is_mask = is_mask and not before and at in cx.function.body and is_used_whole(cx, var)
    is_same = are_alike(lane, vector.element)
    if is_same and vector.element != Scalar.LONG_LONG:
        lane = Scalar(str(vector.element))
    cx.file.kept[at] = Kept(lane, is_mask)
    if before or is_mask or not is_same:
        cx.file.outdated.add(cx.function.name)


def is_used_whole(cx: Context, var: Var) -> bool:
    """Whether it is a single vector, of which the function takes no subscript and no address."""
    uses = mentions.uses(cx, var.name)
    is_single = isinstance(var.type, Vector) and not var.type.record
    return is_single and not any(mentions.is_taken_apart(cx.source, at) for at in uses)


def review(cx: Context, body: Body) -> None:
    """Code that is not understood may put anything in a variable that is meant to hold masks."""
    assert cx.function
    is_last = cx.file.kept and cx.function.name not in cx.file.outdated
    for var in walk.addressed(body) if is_last else ():
        if holds_masks(cx, var):
            decide(cx, var, cx.file.kept[cx.file.vectors[var]].lane)
