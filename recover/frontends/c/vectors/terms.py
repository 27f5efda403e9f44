"""Arithmetic on the terms that give a vector's lanes, and other ways to cut the same bytes."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import reduce

from recover.frontends.c.builder.constants import evaluate, folded
from recover.frontends.c.builder.context import UnreadError
from recover.ir import build, lanes
from recover.ir.lanes import LANE, at
from recover.ir.nodes import Apply, Cast, Const, Expr, Op, Scalar, Select, Type
from recover.poly.scop import c_types

S8, S16, S32, S64 = SIGNED = Scalar.SIGNED_CHAR, Scalar.SHORT, Scalar.INT, Scalar.LONG
UNSIGNED = Scalar.UNSIGNED_CHAR, Scalar.UNSIGNED_SHORT, Scalar.UNSIGNED, Scalar.UNSIGNED_LONG
U8, U16, U32, U64 = UNSIGNED
F32, F64 = REALS = Scalar.FLOAT, Scalar.DOUBLE
_FORMATS = {F32: "<f", F64: "<d"}


def size_of(lane: Type) -> int:
    return c_types.size_of(str(lane))


def is_lane_type(type_: Type) -> bool:
    return isinstance(type_, Scalar) and type_ not in (Scalar.BOOL, Scalar.LONG_DOUBLE)


def lane_of(term: Expr) -> Scalar:
    assert isinstance(term.type, Scalar)
    return term.type


def integer(size: int, is_unsigned: bool = False) -> Scalar:
    return (UNSIGNED if is_unsigned else SIGNED)[size.bit_length() - 1]


def are_alike(one: Type, other: Type) -> bool:
    """Whether two types of lanes differ at most in their sign."""
    is_integer = all(is_lane_type(each) and build.is_integer(each) for each in (one, other))
    return one == other or (is_integer and size_of(one) == size_of(other))


def number(value: float, lane: Type) -> Const:
    is_integer = build.is_integer(lane)
    return Const(lane, c_types.converted(int(value), str(lane)) if is_integer else float(value))


def plain(term: Expr) -> Expr:
    """Without a conversion that only changes the sign."""
    is_same = isinstance(term, Cast) and are_alike(term.type, term.operand.type)
    return plain(term.operand) if isinstance(term, Cast) and is_same else term


def cast(term: Expr, lane: Scalar) -> Expr:
    if lanes.test_in(term):
        return lanes.rebuilt(Cast(lane, term), lambda operand: operand)
    if isinstance(term, Const) and not term.name and lane in REALS and abs(term.value) < 2**24:
        is_exact = term.type != F64 or lane == F64 or float(term.value).is_integer()
        if is_exact and not term.digits:
            return Const(lane, float(term.value))
    return build.cast(plain(term) if are_alike(term.type, lane) else term, lane)


def op(left: Expr, operator: str, right: Expr | int) -> Expr:
    """As in C, where a narrow lane is promoted."""
    new = build.binary(left, operator, build.number(right) if isinstance(right, int) else right)
    return folded(new) if isinstance(new, Op) else new


def wrapped(left: Expr, operator: str, right: Expr | int) -> Expr:
    """An operation within the lane's own type, where integers wrap around."""
    if not build.is_integer(left.type):
        return op(left, operator, right)
    left, wide = plain(left), integer(max(4, size_of(left.type)), is_unsigned=True)
    right = number(right, wide) if isinstance(right, int) else build.cast(plain(right), wide)
    return build.cast(op(build.cast(left, wide), operator, right), left.type)


def negated(term: Expr) -> Expr:
    if build.is_integer(term.type):
        return wrapped(number(0, plain(term).type), "-", term)
    return Op(term.type, "-", (term,))


def select(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    if (known := build.number_in(test)) is not None:
        return then if known else otherwise
    return Select(then.type, test, then, cast(otherwise, lane_of(then)))


def library(name: str, *operands: Expr) -> Expr:
    """A function of `<math.h>`, for the type of its first operand."""
    return Apply(operands[0].type, name + "f" * (operands[0].type == F32), operands)


def absolute(term: Expr) -> Expr:
    if term.type in REALS:
        return library("fabs", term)
    if size_of(term.type) < 4:
        return build.cast(library("abs", build.cast(term, S32)), term.type)
    return select(op(term, "<", 0), negated(term), term)


def extreme(name: str, left: Expr, right: Expr | int) -> Expr:
    """`min` or `max` of integers, in their promoted type."""
    both = build.binary(left, "+", build.number(right) if isinstance(right, int) else right)
    assert isinstance(both, Op)
    return Op(both.type, name, both.operands)


def saturated(value: Expr, lane: Scalar, is_natural: bool = False) -> Expr:
    """The nearest that the lane holds. A value that `is_natural` is not below zero."""
    low, high = (number(end, value.type) for end in c_types.span(lane))
    if is_natural or lane_of(value).is_unsigned:
        return build.cast(extreme("min", value, high), lane)
    sign, end, inner = ("<", low, ("min", high)) if lane.is_unsigned else (">", high, ("max", low))
    rest = extreme(inner[0], value, inner[1])
    return build.cast(build.select(op(value, sign, end), end, rest), lane)


def saturating(left: Expr, operator: str, right: Expr) -> Expr:
    """A sum or a difference of lanes of up to 32 bits."""
    lane, wide = lane_of(left), S32 if size_of(left.type) < 4 else S64
    exact = op(build.cast(left, wide), operator, build.cast(right, wide))
    if lane.is_unsigned and operator == "-":
        return build.cast(build.select(op(left, ">", right), exact, build.ZERO), lane)
    return saturated(exact, lane, lane.is_unsigned)


def shifted(term: Expr, operator: str, count: int) -> Expr:
    """By any count, as the instructions do."""
    lane, bits = lane_of(term), 8 * size_of(term.type)
    if count >= bits and (operator == "<<" or lane.is_unsigned):
        return number(0, lane)
    if operator == "<<":
        return wrapped(term, operator, count)
    return build.cast(op(term, operator, min(count, bits - 1)), lane)


def mask(test: Expr, like: Type) -> Expr:
    return lanes.mask(test, integer(size_of(like)))


def is_negative(term: Expr) -> Expr:
    """Whether the highest bit is set."""
    if (test := lanes.test_in(term)) is not None:
        return test
    if term.type in REALS:
        return op(library("copysign", number(1, term.type), term), "<", number(0, term.type))
    return op(cast(term, integer(size_of(term.type))), "<", 0)


def packed(test: Expr, count: int, type_: Scalar) -> Expr:
    """An integer with a bit for each lane."""
    wide = U64 if count > 32 else U32
    bits = (op(build.cast(at(test, lane), wide), "<<", lane) for lane in range(count))
    return build.cast(reduce(lambda a, b: op(a, "|", b), bits), type_)


def listed(values: Sequence[Expr], start: int = 0) -> Expr:
    """The term that has these values in its lanes."""
    if all(value == values[0] for value in values):
        return values[0]
    half = len(values) // 2
    arms = listed(values[:half], start), listed(values[half:], start + half)
    return Select(arms[0].type, lanes.below(start + half), *arms)


def permuted(sources: Sequence[Expr], picks: Sequence[tuple[int, int]]) -> Expr:
    """Each lane is the one that its pick names: the position of a source, and a lane of that."""
    left, arms = [*range(len(picks))], []
    for k, source in enumerate(sources):
        if own := {lane: picks[lane][1] for lane in left if picks[lane][0] == k}:
            arms.append((lanes.among([*own], left), at(source, lanes.table(own))))
            left = [lane for lane in left if lane not in own]
    return reduce(lambda rest, arm: select(arm[0], arm[1], rest), reversed(arms[:-1]), arms[-1][1])


def shuffled(sources: Sequence[Expr], count: int, picks: Sequence[int | None]) -> Expr:
    """Lanes by their numbers in the sources, each of `count`, laid end to end. None is zero."""
    zero = number(0, sources[0].type)
    own = [(len(sources), 0) if pick is None else divmod(pick, count) for pick in picks]
    return permuted([*sources, zero], own)


def group(term: Expr, count: int) -> list[Expr]:
    """The narrow lanes within each wide one."""
    first = op(LANE, "*", count)
    return [at(term, op(first, "+", k) if k else first) for k in range(count)]


def reduced(term: Expr, count: int, combine: Callable[[Expr, Expr], Expr], in_pairs: bool) -> Expr:
    """All lanes as one, by combining neighbours, or else the upper half with the lower."""
    parts = [at(term, lane) for lane in range(count)]
    while parts[1:]:
        half = len(parts) // 2
        sides = (parts[::2], parts[1::2]) if in_pairs else (parts[half:], parts[:half])
        parts = [*map(combine, *sides)]
    return parts[0]


def constant_bytes(term: Expr, size: int) -> bytes | None:
    """Those of a vector that is a constant."""
    lane, found = lane_of(term), b""
    for k in range(size // size_of(lane) if lanes.is_known(term) else 0):
        value = at(term, k)
        if (whole := evaluate(value)) is not None:
            found += (whole % 256 ** size_of(lane)).to_bytes(size_of(lane), "little")
        elif isinstance(value, Const) and not math.isnan(value.value):
            found += struct.pack(_FORMATS[lane], value.value)
        else:
            return None
    return found or None


def _from_bytes(content: bytes, lane: Scalar) -> Expr | None:
    step = size_of(lane)
    if lane.is_integer:
        parts = (content[k : k + step] for k in range(0, len(content), step))
        return listed([number(int.from_bytes(part, "little"), lane) for part in parts])
    reals = [real for (real,) in struct.iter_unpack(_FORMATS[lane], content)]
    return None if any(map(math.isnan, reals)) else listed([Const(lane, real) for real in reals])


def reinterpreted(term: Expr, lane: Scalar, size: int) -> Expr:
    """The same bytes as lanes of another type, with the lowest byte first."""
    old = lane_of(term)
    if are_alike(old, lane):
        return cast(term, lane)
    if (content := constant_bytes(term, size)) and (known := _from_bytes(content, lane)):
        return known
    if not (old.is_integer and lane.is_integer):
        raise UnreadError(f"it takes the bits of {old} lanes as {lane}, which is not followed")
    narrow, wide = sorted((size_of(old), size_of(lane)))
    ratio, whole = wide // narrow, integer(max(4, wide), is_unsigned=True)
    if size_of(lane) == narrow:
        outer = at(term, op(LANE, "/", ratio))
        if lanes.test_in(outer) is not None:
            return cast(outer, lane)
        shift = op(op(LANE, "%", ratio), "*", 8 * narrow)
        return build.cast(op(build.cast(outer, whole), ">>", shift), lane)
    bare = cast(term, integer(narrow, is_unsigned=True))
    parts = (build.cast(at(bare, op(op(LANE, "*", ratio), "+", k)), whole) for k in range(ratio))
    moved = (op(part, "<<", 8 * narrow * k) if k else part for k, part in enumerate(parts))
    return build.cast(reduce(lambda a, b: op(a, "|", b), moved), lane)
