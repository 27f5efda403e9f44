"""Vectors lane by lane. A vector's value is a *term*: a scalar expression of `LANE`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from recover.ir import build, walk
from recover.ir.nodes import (
    Cast,
    Const,
    Element,
    Expr,
    For,
    Op,
    Place,
    Read,
    Scalar,
    Select,
    Stmt,
    Storage,
    Var,
    Vector,
)
from recover.poly.scop import c_types
from recover.support.errors import Span

_COUNTER = Var("lane", Scalar.INT, Storage.TEMPORARY)
LANE = build.read(_COUNTER)
_BITS = Scalar.UNSIGNED_LONG_LONG
_SMALL = 1 << 20
"""No formula for a table of numbers below this overflows."""


def varies(term: Expr) -> bool:
    return _COUNTER in walk.variables(term)


def is_known(term: Expr) -> bool:
    """Whether the lane alone decides it."""
    return all(var is _COUNTER for var in walk.variables(term))


def at(term: Expr, index: Expr | int, counter: Var = _COUNTER) -> Expr:
    """One lane of a term, with what that makes constant worked out."""
    new = build.number(index) if isinstance(index, int) else index
    done: dict[int, Expr] = {}

    def changed(part: Expr) -> Expr:
        if counter not in walk.variables(part):
            return part
        if isinstance(part, Read) and part.place is counter:
            return new
        if id(part) not in done:
            done[id(part)] = rebuilt(part, changed)
        return done[id(part)]

    return term if new is LANE and counter is _COUNTER else changed(term)


def rebuilt(node: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The node with its operands changed, and folded if they have become constants."""
    if isinstance(node, Select):
        test = change(node.test)
        if (known := build.number_in(test)) is not None:
            return change(node.then if known else node.otherwise)
        return replace(node, test=test, then=change(node.then), otherwise=change(node.otherwise))
    new = walk.with_operands(node, change)
    if isinstance(new, Op | Cast):
        numbers = [*map(build.number_in, walk.operands(new))]
        if None not in numbers and (known := _computed(new, numbers)) is not None:
            return Const(new.type, known)
    return _without_mask(new)


def _computed(node: Op | Cast, numbers: list[int | None]) -> int | None:
    if isinstance(node, Op) and node.operator in ("&&", "||"):
        return int(all(numbers) if node.operator == "&&" else any(numbers))
    return build.constant_value(node, build.number_in)


def mask(test: Expr, type_: Scalar) -> Expr:
    """All ones where the test holds, and else zero."""
    return Select(type_, test, Const(type_, c_types.converted(-1, type_)), Const(type_, 0))


def test_in(term: Expr) -> Expr | None:
    """That of a `mask`."""
    is_integer = isinstance(term.type, Scalar) and term.type.is_integer
    if is_integer and isinstance(term, Select) and term == mask(term.test, Scalar(str(term.type))):
        return term.test if build.is_truth(term.test) else None
    return None


def _without_mask(node: Expr) -> Expr:
    """A mask stays one when it is converted, and a test of a mask or of a test is that test."""
    if isinstance(node, Cast) and isinstance(lane := node.type, Scalar) and lane.is_integer:
        test, old = test_in(node.operand), str(node.operand.type)
        is_filled = c_types.size_of(lane) <= c_types.size_of(old) if test else False
        if test and lane != Scalar.BOOL and (is_filled or not c_types.is_unsigned(old)):
            return mask(test, lane)
    match node:
        case Op(operator="<" | "!=", operands=(left, right)) if build.number_in(right) == 0:
            if node.operator == "!=":
                return left if build.is_truth(left) else test_in(left) or node
            return node if c_types.is_unsigned(str(left.type)) else test_in(left) or node
    return node


def table(numbers: Mapping[int, int]) -> Expr:
    """A quasi-affine term that has these small numbers in these lanes."""
    first, width = min(numbers), max(numbers).bit_length()
    weights: list[int] = []
    for bit in range(width):
        pairs = ((k, k | 1 << bit) for k in numbers if not k >> bit & 1)
        steps = (numbers[high] - numbers[low] for low, high in pairs if high in numbers)
        weights.append(next(steps, 2 * weights[-1] if weights else 0))

    def weighed(lane: int) -> int:
        return sum(weight for bit, weight in enumerate(weights) if lane >> bit & 1)

    start = numbers[first] - weighed(first)
    if all(start + weighed(lane) == number for lane, number in numbers.items()):
        terms = [*_fields(weights), *([build.number(start)] if start else [])]
        return reduce(lambda a, b: build.binary(a, "+", b), terms or [build.ZERO])
    differing = (first ^ max(numbers)).bit_length() - 1
    middle = max(numbers) >> differing << differing
    low = {lane: number for lane, number in numbers.items() if lane < middle}
    high = {lane: number for lane, number in numbers.items() if lane >= middle}
    return build.select(below(middle), table(low), table(high))


def _fields(weights: Sequence[int]) -> Iterator[Expr]:
    """A run of the lane's bits whose weights double is one remainder of a quotient."""
    start = 0
    for end in range(1, len(weights) + 1):
        if end < len(weights) and weights[end] == 2 * weights[end - 1]:
            continue
        field = build.binary(LANE, "/", build.number(1 << start)) if start else LANE
        if end < len(weights):
            field = build.binary(field, "%", build.number(1 << (end - start)))
        if weight := weights[start]:
            yield field if weight == 1 else build.binary(build.number(weight), "*", field)
        start = end


def below(count: int) -> Expr:
    return build.binary(LANE, "<", build.number(count))


def among(chosen: Sequence[int], lanes: Sequence[int]) -> Expr:
    """A test that holds in the `chosen` ones of these lanes, which are in order."""
    if list(chosen) == list(lanes[: len(chosen)]):
        return below(chosen[-1] + 1) if chosen else build.ZERO
    return build.binary(table({lane: int(lane not in chosen) for lane in lanes}), "==", build.ZERO)


def within(term: Expr, lanes: Sequence[int]) -> Expr:
    """The term for these lanes alone, with its arithmetic on the lane in a plain form."""
    if not varies(term) or LANE in (term, getattr(term, "operand", None)):
        return term
    if isinstance(term, Select) and (truths := _numbers(term.test, lanes)):
        chosen = [lane for lane in lanes if truths[lane]]
        others = [lane for lane in lanes if not truths[lane]]
        if not (chosen and others):
            return within(term.then if chosen else term.otherwise, lanes)
        arms = within(term.then, chosen), within(term.otherwise, others)
        return Select(term.type, among(chosen, lanes), *arms, span=term.span)
    if numbers := _numbers(term, lanes):
        return build.cast(table(numbers), term.type, is_exact=True)
    return walk.with_operands(term, lambda operand: within(operand, lanes))


def _numbers(term: Expr, lanes: Sequence[int]) -> dict[int, int] | None:
    if not (build.is_integer(term.type) and is_known(term)):
        return None
    found = {lane: _number_at(term, lane) for lane in lanes}
    small = {lane: n for lane, n in found.items() if n is not None and abs(n) < _SMALL}
    return small if len(small) == len(found) else None


def _number_at(term: Expr, lane: int) -> int | None:
    def leaf(part: Expr) -> int | None:
        if not isinstance(part, Select):
            return lane if isinstance(part, Read) else build.number_in(part)
        holds = _number_at(part.test, lane)
        return None if holds is None else _number_at(part.then if holds else part.otherwise, lane)

    return build.constant_value(term, leaf)


def is_strict_in(term: Expr, part: Expr) -> bool:
    """Whether the term always evaluates that very node."""
    waiting, seen = [term], set()
    while waiting:
        if (node := waiting.pop()) is part:
            return True
        if id(node) not in seen:
            seen.add(id(node))
            is_lazy = isinstance(node, Select) or getattr(node, "operator", "") in ("&&", "||")
            waiting += walk.operands(node)[: 1 if is_lazy else None]
    return False


def is_own_lane(place: Place) -> bool:
    """Whether it is a lane of a vector variable, and the lane alone tells which."""
    if not (isinstance(place, Element) and isinstance(place.array, Var)):
        return False
    if not (isinstance(vector := place.array.type, Vector) and is_known(place.index)):
        return False
    return varies(place.index) or build.number_in(place.index) in range(vector.count)


def is_harmless(term: Expr) -> bool:
    """Whether it is defined for all data, so that a lane need not be evaluated."""
    if isinstance(term, Read):
        return isinstance(term.place, Var) or is_own_lane(term.place)
    if is_known(term):
        return True
    if isinstance(term.type, Scalar) and term.type.is_integer:
        operator = getattr(term, "operator", "")
        is_real = any(not build.is_integer(each.type) for each in walk.operands(term))
        is_exact = term.type.is_unsigned or all(map(_is_widened, walk.operands(term)))
        may_overflow = operator in ("+", "-", "*") and not is_exact
        is_partial = operator in ("/", "%", "<<", ">>") and not is_known(walk.operands(term)[1])
        if may_overflow or is_partial or (is_real and isinstance(term, Cast)):
            return False
    return all(map(is_harmless, walk.operands(term)))


def _is_widened(term: Expr) -> bool:
    """Whether it takes at most half the bits of its type, the sign included."""
    if not (isinstance(term, Cast) and build.is_integer(term.operand.type)):
        return False
    limit = (1 << c_types.INTEGER_BITS[str(term.type)] // 2) // 2
    return c_types.largest(str(term.operand.type)) < limit


def may_clash(place: Place, term: Expr, may_overlap: Callable[[Place, Place], bool]) -> bool:
    """Whether a loop that stores the term lane by lane may change what a later lane loads."""
    reads = walk.subexpressions(term, *walk.place_operands(place))
    others = (read.place for read in reads if isinstance(read, Read) and read.place != place)
    return any(not _is_in_step(place, other) and may_overlap(place, other) for other in others)


def _is_in_step(one: Place, other: Place) -> bool:
    """Two vectors within one variable are the same, or lie apart."""
    if not (isinstance(one, Element) and isinstance(other, Element) and walk.root(one)):
        return False
    is_alike = isinstance(one.array.type, Vector) and one.array.type == other.array.type
    return is_alike and one.index == other.index == LANE and walk.root(one) is walk.root(other)


def loop(count: int, body: Sequence[Stmt], span: Span | None) -> For:
    """The statements, which mention `LANE`, for each lane."""
    counter = replace(_COUNTER)
    lane = build.read(counter)
    return For(
        counter=counter,
        first=build.ZERO,
        test=build.binary(lane, "<", build.number(count)),
        step=1,
        body=walk.rewritten(tuple(body), lambda term: at(term, lane)),
        lanes=count,
        span=span,
    )


def bit(number: Expr, index: Expr = LANE) -> Expr:
    """Whether an integer has this bit set."""
    shifted = build.binary(build.cast(number, _BITS), ">>", index)
    return build.binary(build.binary(shifted, "&", build.ONE), "!=", build.ZERO)


def number_tested(test: Expr) -> Expr | None:
    """The number of which the term is each lane's `bit`."""
    match test:
        case Op(operator="!=", operands=(Op(operator="&", operands=(Op() as shift, _)), _)):
            number, index = shift.operands[0], shift.operands[-1]
            is_lane = isinstance(index, Cast) and index.operand == LANE
            return number if is_lane and test == bit(number, index) else None
    return None


def affine_bit(number: Expr, count: int) -> Expr | None:
    """`bit` as a comparison with the lane, for masks such as `(1 << n) - 1`.

    That is right where the mask's shifts are defined, as `is_defined` tells.
    """
    if not build.is_integer(number.type) or c_types.INTEGER_BITS[str(number.type)] < count:
        return None
    if (known := build.constant_value(number, build.number_in)) is not None:
        return among([lane for lane in range(count) if known >> lane & 1], range(count))
    match number:
        case Cast():
            return affine_bit(number.operand, count)
        case Select():
            then, otherwise = (affine_bit(arm, count) for arm in (number.then, number.otherwise))
            return then and otherwise and _either(number.test, then, otherwise)
        case Op(operator="~", operands=(operand,)):
            return (inner := affine_bit(operand, count)) and build.negation(inner)
        case Op(operator="&" | "|", operands=operands):
            left, right = (affine_bit(each, count) for each in operands)
            return left and right and build.binary(left, 2 * number.operator, right)
        case Op(operator="-", operands=(power, one)) if build.number_in(one) == 1:
            match power:
                case Op(operator="<<", operands=(base, shift)) if build.number_in(base) == 1:
                    return build.binary(LANE, "<", _count(shift))
        case Op(operator="<<" | ">>", operands=(base, shift)):
            ones = build.constant_value(base, build.number_in)
            if ones is None or not (ones & (ones + 1) == 0 and ones):
                return None
            if number.operator == ">>" and ones > 0:
                end = build.binary(build.number(ones.bit_length()), "-", _count(shift))
                return build.binary(LANE, "<", end)
            if number.operator == "<<" and ones >= (1 << count) - 1:
                return build.binary(LANE, ">=", _count(shift))
    return None


def is_defined(number: Expr) -> Expr:
    """Whether the count of each shift is in its range, in a mask that has an `affine_bit`."""
    if isinstance(number, Select):
        return _either(number.test, is_defined(number.then), is_defined(number.otherwise))
    if not (isinstance(number, Op | Cast) and walk.variables(number)):
        return build.ONE
    if not (isinstance(number, Op) and number.operator in ("<<", ">>")):
        tests = map(is_defined, walk.operands(number))
        return reduce(lambda one, other: build.binary(one, "&&", other), tests)
    base, count = number.operands[0], _count(number.operands[1])
    end = c_types.INTEGER_BITS[str(number.type)]
    if number.operator == "<<" and not c_types.is_unsigned(str(number.type)):
        end -= (build.constant_value(base, build.number_in) or 0).bit_length()
    ends = build.binary(count, ">=", build.ZERO), build.binary(count, "<", build.number(end))
    return build.binary(ends[0], "&&", ends[1])


def _count(shift: Expr) -> Expr:
    """A shift's count without the conversion to the type of what is shifted."""
    count = shift
    if isinstance(shift, Cast) and build.is_integer(shift.operand.type):
        count = shift.operand if c_types.size_of(str(shift.operand.type)) >= 4 else shift
    return count if count.type == Scalar.INT else build.cast(count, Scalar.LONG)


def _either(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    arms = build.binary(test, "&&", then), build.binary(build.negation(test), "&&", otherwise)
    return build.binary(arms[0], "||", arms[1])
