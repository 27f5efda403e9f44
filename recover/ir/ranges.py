"""Interval analysis of index arithmetic: the integers that counters and parameters alone give."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from recover.ir import build, walk
from recover.ir.nodes import (
    Array,
    Body,
    Cast,
    Const,
    Element,
    Evaluate,
    ExitValue,
    Expr,
    For,
    If,
    Member,
    Op,
    Place,
    Read,
    Scalar,
    Select,
    Storage,
)
from recover.poly.scop import c_types

Interval = tuple[int, int]
Ranges = Mapping[Place, Interval]
Guard = Expr | For
SHIFTS = ("<<", ">>")
_GROWING = ("+", "-", "*")
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Site(NamedTuple):
    """A value that is computed within these loops and tests, and whether it may leave its type.

    A load `may_overflow` the array that it is from.
    """

    value: Expr
    guards: tuple[Guard, ...]
    may_overflow: bool

    @property
    def may_be_undefined(self) -> bool:
        """Whether it is arithmetic that may overflow, and that does not wrap if so."""
        if not (self.may_overflow and isinstance(value := self.value, Op)):
            return False
        return value.operator in SHIFTS or (not value.wraps and type_range(value)[0] < 0)


def type_range(value: Expr | Place) -> Interval:
    assert isinstance(value.type, Scalar)
    return c_types.span(value.type)


def bounds(value: Expr) -> Interval:
    """What an integer may be, whatever is in the places that it reads. A name may be redefined."""
    parts = [*walk.subexpressions(value)]
    if any(isinstance(part, Const) and part.name for part in parts):
        return type_range(value)
    reads = (part for part in parts if isinstance(part, Read) and build.is_integer(part.type))
    known = {read.place: type_range(read) for read in reads}
    return _interval(value, known, (), []) or type_range(value)


def sites(body: Body, ranges: Ranges, guards: tuple[Guard, ...] = ()) -> Iterator[Site]:
    """Each sum, product, step and read of the places in `ranges`, in a body of counted loops.

    A pointer or a record that is loaded from memory ahead of its uses counts too.
    """
    for node in body:
        found: list[Site] = []
        if isinstance(node, For):
            values = _counted(node, ranges, guards, found)
            yield from found
            if values[0] <= values[1]:
                yield from sites(node.body, {**ranges, node.counter: values}, (*guards, node))
            continue
        for value in walk.own_expressions(node):
            _interval(value, ranges, guards, found)
        yield from found
        if isinstance(node, Evaluate):
            loads = (part for part in walk.subexpressions(node.value) if isinstance(part, Read))
            for load in (each for each in loads if not isinstance(each.type, Scalar)):
                may_leave = _may_leave_array(load.place, ranges)
                if may_leave or not walk.root(load.place):
                    yield Site(load, guards, may_leave)
        if isinstance(node, If):
            for test, arm in ((node.test, node.then), (build.negation(node.test), node.otherwise)):
                if arm and (inside := _where(test, ranges)) is not None:
                    yield from sites(arm, inside, (*guards, test))
        else:
            for inner in walk.bodies(node):
                yield from sites(inner, ranges, guards)


def _may_leave_array(place: Place, ranges: Ranges) -> bool:
    if isinstance(place, Member):
        return _may_leave_array(place.record, ranges)
    if not isinstance(place, Element):
        return False
    assert isinstance(place.array.type, Array)
    index, extent = (
        e and _interval(e, ranges, (), []) for e in (place.index, place.array.type.extent)
    )
    is_within = index and extent and index[0] >= 0 and index[1] < extent[0]
    return not is_within or _may_leave_array(place.array, ranges)


def is_bounded(loop: For) -> bool:
    """Whether intervals can follow its test, and do not just run on to the end of its type."""
    tests = [_later_test(loop)]
    for test in tests:
        if isinstance(test, Op) and test.operator == "&&":
            tests += test.operands
        elif isinstance(test, Op) and test.operator in _NEGATED:
            left, right = (_slope(side, loop.counter) for side in test.operands)
            # To intervals, a count that `memcpy` is given may be a negative number as a `size_t`.
            is_count = (
                loop.counter.storage is Storage.TEMPORARY and loop.counter.type == Scalar.LONG
            )
            if (
                build.is_integer(test.operands[0].type)
                and not (is_count and test.operands[0].type == Scalar.UNSIGNED_LONG)
                and None not in (left, right)
                and left != right
            ):
                return True
    return False


def _later_test(loop: For | ExitValue) -> Expr:
    """Without the part that lets a `do` loop run once in any case."""
    match loop.test:
        case Op(operator="||", operands=(Op(operator="==", operands=sides), later)):
            if sides == (build.read(loop.counter), loop.first):
                return later
    return loop.test


def _counted(
    loop: For | ExitValue, ranges: Ranges, guards: tuple[Guard, ...], found: list[Site]
) -> Interval:
    """The values that the counter has in the body."""
    least, most = type_range(loop.counter)
    first = _interval(loop.first, ranges, guards, found) or (least, most)
    reach = (first[0], most) if loop.step > 0 else (least, first[1])
    test = _later_test(loop)
    is_do = test is not loop.test
    if (
        isinstance(test, Op)
        and test.operator == "!="
        and _slope(test.operands[0], loop.counter) == 1
    ):
        test = replace(
            test, operator="<" if loop.step > 0 else ">"
        )  # A counted loop meets its end.
    inside = _where(test, {**ranges, loop.counter: reach})
    if is_do:
        inside = {**ranges, loop.counter: _hull(first, inside[loop.counter]) if inside else first}
    values = (1, 0) if inside is None else inside[loop.counter]
    if inside is not None and first[0] == first[1]:  # The last value is a whole number of steps on.
        low, high = (end - (end - first[0]) % loop.step for end in values)
        inside = {**inside, loop.counter: (values := (low, high))}
    if isinstance(loop, For):
        tested = first if inside is None else _hull(first, _stepped(values, loop))
        # The number of an iteration runs on to the end of its type, which no size brings about.
        is_number = loop.counter.storage is Storage.TEMPORARY and not is_bounded(loop)
        around = (*guards, loop) if is_number else guards
        _interval(loop.test, {**ranges, loop.counter: tested}, around, found)
        step = Const(loop.counter.type, abs(loop.step))
        operands = build.read(loop.counter), step
        stepped = Op(step.type, "+" if loop.step > 0 else "-", operands, span=loop.span)
        if inside is not None:
            _interval(stepped, inside, (*guards, loop), found)
    return values


def _stepped(values: Interval, loop: For | ExitValue) -> Interval:
    least, most = type_range(loop.counter)
    return max(values[0] + loop.step, least), min(values[1] + loop.step, most)


def _hull(one: Interval, other: Interval) -> Interval:
    return min(one[0], other[0]), max(one[1], other[1])


def _interval(
    value: Expr, ranges: Ranges, guards: tuple[Guard, ...], found: list[Site]
) -> Interval | None:
    """None for data. The sites within the value are added to `found`."""
    if isinstance(value, Const):
        return (value.value, value.value) if isinstance(value.value, int) else None
    if isinstance(value, Read) and value.place in ranges:
        found.append(Site(value, guards, False))
        return ranges[value.place]
    if isinstance(value, ExitValue):
        first = _interval(value.first, ranges, guards, found) or type_range(value)
        low, high = inside = _counted(value, ranges, guards, [])
        ends = first if low > high else _hull(first, _stepped(inside, value))
        failing = _where(value.test, {**ranges, value.counter: ends}, holds=False)
        return failing[value.counter] if failing else ends
    parts = [*_operand_intervals(value, ranges, guards, found)]
    known = [part for part in parts if part is not None]
    if not (build.is_integer(value.type) and known and len(known) == len(parts)):
        return None
    least, most = type_range(value)
    low, high = _combined(value, known) or (least, most)
    is_inside = least <= low and high <= most
    if isinstance(value, Op) and value.operator in SHIFTS:
        is_near = known[1][0] >= 0 and known[1][1] < (most - least).bit_length()
        found.append(Site(value, guards, not (is_inside and is_near)))
    elif isinstance(value, Op) and value.operator in _GROWING:
        found.append(Site(value, guards, not is_inside))
    return (low, high) if is_inside else (least, most)


def _operand_intervals(
    value: Expr, ranges: Ranges, guards: tuple[Guard, ...], found: list[Site]
) -> Iterator[Interval | None]:
    """Of those that can be evaluated. A load is data whatever its subscripts are."""
    tests: list[Expr | None] = [None] * len(operands := walk.operands(value))
    if isinstance(value, Select):
        tests[1:] = value.test, build.negation(value.test)
    elif isinstance(value, Op) and value.operator in ("&&", "||"):
        tests[1] = operands[0] if value.operator == "&&" else build.negation(operands[0])
    for test, operand in zip(tests, operands, strict=True):
        if (inside := ranges if test is None else _where(test, ranges)) is not None:
            yield _interval(operand, inside, (*guards, test) if test else guards, found)
    if not isinstance(value, Op | Cast | Select):
        yield None


def _combined(value: Expr, parts: list[Interval]) -> Interval | None:
    (low, high), last = parts[0], parts[-1]
    if not isinstance(value, Op):
        return _hull(parts[1], last) if parts[1:] else last
    if build.is_truth(value):
        return 0, 1
    corners = list(product((low, high), last))
    match value.operator:
        case "-" if not parts[1:]:
            return -high, -low
        case "+" if parts[1:]:
            return low + last[0], high + last[1]
        case "-":
            return low - last[1], high - last[0]
        case "*":
            return min(a * b for a, b in corners), max(a * b for a, b in corners)
        case "min" | "max":
            pick = min if value.operator == "min" else max
            return pick(low, last[0]), pick(high, last[1])
        case "/" | "floord" | "ceild" if last[0] > 0:
            return min(a // b for a, b in corners), max(-(-a // b) for a, b in corners)
        case "%" if last[0] > 0:
            return min(0, max(low, 1 - last[1])), max(0, min(high, last[1] - 1))
        case "<<" if 0 <= last[0] <= last[1] < 64:
            return min(a << b for a, b in corners), max(a << b for a, b in corners)
        case ">>" if 0 <= last[0] <= last[1] < 64:
            return min(a >> b for a, b in corners), max(a >> b for a, b in corners)
        case "&" if low >= 0:
            return 0, high
    return None


def _where(test: Expr, ranges: Ranges, holds: bool = True) -> Ranges | None:
    """The ranges, narrowed by the outcome of a test. None if it cannot have that outcome."""
    if not isinstance(test, Op):
        return ranges
    if test.operator == "!":
        return _where(test.operands[0], ranges, not holds)
    if test.operator == ("&&" if holds else "||"):
        first = _where(test.operands[0], ranges, holds)
        return None if first is None else _where(test.operands[1], first, holds)
    if test.operator not in _NEGATED:
        return ranges
    operator = test.operator if holds else _NEGATED[test.operator]
    lower, upper = test.operands if "<" in operator else reversed(test.operands)
    narrowed = dict(ranges)
    for place in {read.place for read in walk.subexpressions(test) if isinstance(read, Read)}:
        slopes = _slope(lower, place), _slope(upper, place)
        if place not in ranges or slopes[0] is None or slopes[1] is None or slopes[0] == slopes[1]:
            continue
        below, above = (
            _interval(side, {**ranges, place: (0, 0)}, (), []) for side in (lower, upper)
        )
        if below and above:
            # slope * place <= room
            slope, room = slopes[0] - slopes[1], above[1] - below[0] - ("=" not in operator)
            low, high = ranges[place]
            if slope > 0:
                narrowed[place] = low, min(high, room // slope)
            else:
                narrowed[place] = max(low, -(room // -slope)), high
    return None if any(low > high for low, high in narrowed.values()) else narrowed


def _slope(value: Expr, place: Place) -> int | None:
    """The weight of a place in a value; None if the value is not linear in it."""
    return _slopes(value).get(place, 0)


@walk.per_node
def _slopes(value: Expr) -> dict[Place, int | None]:
    parts = [*map(_slopes, walk.operands(value))]
    places = {place for part in parts for place in part}
    found = {place: _chained(value, [part.get(place, 0) for part in parts]) for place in places}
    return found | {value.place: 1} if isinstance(value, Read) else found


def _chained(value: Expr, slopes: list[int | None]) -> int | None:
    """The chain rule: the slope of a value, from those of its operands."""
    if all(slope == 0 for slope in slopes):
        return 0
    match value, slopes:
        case Cast(), [int(slope)]:
            return slope
        case Op(operator="+"), [int(left), int(right)]:
            return left + right
        case Op(operator="-"), [int(slope)]:
            return -slope
        case Op(operator="-"), [int(left), int(right)]:
            return left - right
        case (Op(operator="*", operands=(Const(value=int(factor)), _)), [_, int(slope)]) | (
            Op(operator="*", operands=(_, Const(value=int(factor)))),
            [int(slope), _],
        ):
            return factor * slope
    return None
