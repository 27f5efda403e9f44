"""C's operators on vectors, their literals, and the built-in functions of GCC and Clang."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pycparser import c_ast

from recover.frontends.c.builder import operations
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, Lanes, UnreadError
from recover.frontends.c.builder.parsing import Node
from recover.frontends.c.builder.sequencing import unsequenced
from recover.frontends.c.vectors import bits, memory, terms, variables
from recover.frontends.c.vectors.memory import view
from recover.frontends.c.vectors.terms import size_of
from recover.ir import build, lanes
from recover.ir.nodes import Expr, Op, Scalar, Type, Vector
from recover.support.errors import Span


def _vector(lane: Scalar, count: int) -> Vector:
    size = count * size_of(lane)
    return Vector(lane, build.number(count), size, lane, size)


def _declared(value: Expr) -> tuple[Expr, int]:
    """The term in the lanes that C's type has, and their number."""
    if not isinstance(value, Lanes) or value.type.record:
        raise UnreadError("a vector is needed here")
    lane = value.type.declared
    return view(value, lane), value.type.size // size_of(lane)


def literal(cx: Context, type_: Vector, braces: Node) -> Lanes:
    """What has no value in the braces is 0."""
    items = braces.exprs
    if any(isinstance(item, c_ast.NamedInitializer | c_ast.InitList) for item in items):
        raise UnreadError("a vector's initializer is read only as a plain list")
    values = unsequenced(cx, *(partial(cx.value, item) for item in items))
    if all(build.number_in(value) == 0 for value in values):
        return memory.zeros(type_)
    if len(values) == 1 and isinstance(whole := values[0], Lanes) and whole.type.size == type_.size:
        return replace(whole, type=type_)
    lane = type_.declared
    count = type_.size // size_of(lane)
    if type_.record or len(values) > count:
        raise UnreadError("this initializer is not read; set its lanes one by one")
    given = [_as_lane(value, lane) for value in values]
    return Lanes(type_, terms.listed(given + [terms.number(0, lane)] * (count - len(given))))


def _as_lane(value: Expr, lane: Scalar) -> Expr:
    if not isinstance(value.type, Scalar):
        raise UnreadError("a lane takes a number")
    return terms.cast(value, lane)


def binary(cx: Context, operator: str, left: Expr, right: Expr, span: Span) -> Lanes:
    """A number stands for a vector with that in each lane."""
    type_ = next(side.type for side in (left, right) if isinstance(side, Lanes))
    lane, is_shift = type_.declared, operator in ("<<", ">>")
    sides = [
        side if isinstance(side, Lanes) else Lanes(type_, _as_lane(side, lane))
        for side in (left, right)
    ]
    is_narrowed = build.is_integer(right.type) and size_of(right.type) > size_of(lane)
    if is_shift and is_narrowed and evaluate(right) not in range(8 * size_of(lane)):
        cx.allow(f"the count of each shift of {lane} is in range before it is narrowed", span)
    if len({(side.type.size, side.type.record) for side in sides} | {(type_.size, None)}) > 1:
        raise UnreadError(f"{operator} takes vectors of one size")
    if operator in ("&", "|", "^") and lane.is_integer:
        return memory.result_of(cx, sides, lambda own: bits.combined(operator, *own))
    (one, count), other = _declared(sides[0]), _declared(sides[1])[0]
    has_sign = is_shift or terms.lane_of(other).is_unsigned == lane.is_unsigned
    if not (terms.are_alike(one.type, other.type) and has_sign):
        raise UnreadError(f"{operator} takes vectors of one type; cast one of them")
    if is_shift and size_of(lane) < 4 and evaluate(other) not in range(8 * size_of(lane)):
        raise UnreadError("lanes of 8 or 16 bits are shifted only by a constant below that")
    if operator == "*" and lane == Scalar.UNSIGNED_SHORT:  # It would overflow an `int`.
        return Lanes(type_, terms.wrapped(one, operator, other), span=span)
    term = operations.binary(cx, operator, one, other, span)
    if operator in build.COMPARISONS:
        term = terms.mask(term, lane)
        return Lanes(_vector(terms.lane_of(term), count), term, span=span)
    return Lanes(type_, build.cast(term, lane), span=span)


def unary(operator: str, value: Lanes) -> Lanes:
    if operator == "~" and value.type.declared.is_integer:
        return bits.inverted(value)
    term, _ = _declared(value)
    if operator not in "+-":
        raise UnreadError(f"{operator} is not read on this vector")
    if operator == "-":
        promoted = build.cast(term, build.common_type(term, term))
        term = build.cast(Op(promoted.type, "-", (promoted,)), term.type)
    return Lanes(value.type, term)


def with_lanes_converted(value: Expr, type_: Type) -> Lanes:
    """`__builtin_convertvector`"""
    term, count = _declared(value)
    if not isinstance(type_, Vector) or type_.size != count * size_of(type_.declared):
        raise UnreadError("a vector is converted only to one with as many lanes")
    return Lanes(type_, terms.cast(term, type_.declared))


def shuffle(cx: Context, values: Sequence[Expr]) -> Lanes:
    """`__builtin_shuffle`, whose last operand picks lanes modulo their number."""
    own = [memory.settled(cx, each) if isinstance(each, Lanes) else each for each in values]
    parts = [*map(_declared, own)]
    if len(own) not in (2, 3) or len({count for _, count in parts}) > 1:
        raise UnreadError("it takes two or three vectors with as many lanes")
    *sources, (picks, count) = parts
    assert isinstance(own[0], Lanes)
    return Lanes(own[0].type, picked([term for term, _ in sources], count, picks))


def picked(sources: Sequence[Expr], count: int, picks: Expr) -> Expr:
    """Lanes of one or two vectors, by the low bits of a third."""
    if not build.is_integer(picks.type) or len({source.type for source in sources}) > 1:
        raise UnreadError("it picks by integers, from vectors of one type")
    known = [evaluate(lanes.at(picks, lane)) for lane in range(count)]
    if None not in known:
        return terms.shuffled(sources, count, [(n or 0) % (count * len(sources)) for n in known])
    index = build.cast(terms.op(picks, "&", count - 1), Scalar.INT)
    first, *second = (lanes.at(source, index) for source in sources)
    is_first = terms.op(terms.op(picks, "&", count), "==", 0)
    return terms.select(is_first, first, second[0]) if second else first


def shuffle_vector(cx: Context, values: Sequence[Expr]) -> Lanes:
    """`__builtin_shufflevector`, which lists the lanes to pick."""
    own = [memory.settled(cx, each) if isinstance(each, Lanes) else each for each in values[:2]]
    parts, picks = [*map(_declared, own)], [*map(evaluate, values[2:])]
    if not picks or len(picks) & (len(picks) - 1) or parts[0][0].type != parts[1][0].type:
        raise UnreadError("it takes two vectors of one type, and a power of two of lanes")
    (one, count), (other, more) = parts
    if more != count or not all(pick in range(2 * count) for pick in picks):
        raise UnreadError("each lane that it picks must be a constant, and lie in its vectors")
    term = terms.shuffled([one, other], count, picks)
    first = own[0]
    assert isinstance(first, Lanes)
    is_same = len(picks) == count
    type_ = variables.with_lanes(first.type, first.type.declared)
    return Lanes(type_ if is_same else _vector(first.type.declared, len(picks)), term)


BUILT_IN: dict[str, Callable[[Context, Sequence[Expr]], Lanes]] = {
    "__builtin_shuffle": shuffle,
    "__builtin_shufflevector": shuffle_vector,
}
