"""Operations on all the bits of a vector, in the form that scalar code would have.

With a mask, they are a choice. With the bit of a real's sign, they are `fabs` or a negation.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from recover.frontends.c.builder.context import Lanes
from recover.frontends.c.vectors import terms
from recover.frontends.c.vectors.memory import view
from recover.frontends.c.vectors.terms import REALS, lane_of, size_of
from recover.ir import build, lanes
from recover.ir.lanes import LANE
from recover.ir.nodes import Const, Expr, Op, Scalar, Select


def on_any_lanes(values: Sequence[Lanes], make: Callable[..., Expr]) -> Lanes:
    """An operation that does the same to lanes of any type. It takes those of its operands."""

    def term(lane: Scalar) -> Expr:
        return make(*(view(value, lane) for value in values))

    if typed := [value.term for value in values if not value.retyped]:
        return Lanes(values[0].type, term(lane_of(min(typed, key=_vagueness))))
    first = values[0].term
    same = (terms.reinterpreted(each.term, lane_of(first), each.type.size) for each in values)
    return Lanes(values[0].type, make(*same), term)


def _vagueness(term: Expr) -> tuple[bool, bool, int]:
    """A constant can be cut into any lanes, and a mask into narrower ones."""
    is_mask = lanes.test_in(term) is not None
    return lanes.is_known(term), is_mask, size_of(term.type) if is_mask else 0


def _flipped(term: Expr) -> Expr:
    if (test := lanes.test_in(term)) is not None:
        return lanes.mask(build.negation(test), lane_of(term))
    own = terms.plain(term)
    if (known := build.number_in(own)) is not None:
        return terms.number(~known, own.type)
    promoted = build.cast(own, build.common_type(own, own))
    return build.cast(Op(promoted.type, "~", (promoted,)), own.type)


def inverted(value: Lanes) -> Lanes:
    if value.term.type in REALS:
        value = Lanes(value.type, view(value, terms.integer(size_of(value.term.type))))
    return on_any_lanes([value], _flipped)


def combined(operator: str, left: Lanes, right: Lanes) -> Lanes:
    """`&`, `|` or `^`."""
    for one, other in ((left, right), (right, left)):
        if (
            term := _with_mask(operator, one, other) or _with_sign(operator, one, other)
        ) is not None:
            return Lanes(left.type, term)
    if operator == "|" and (term := _merged(left.term, right.term)):
        return Lanes(left.type, term)
    own = (_as_integers(value) for value in (left, right))
    return on_any_lanes([*own], lambda one, other: _on_integers(operator, one, other))


def _as_integers(value: Lanes) -> Lanes:
    if value.term.type not in REALS:
        return value
    return replace(value, term=view(value, terms.integer(size_of(value.term.type))))


def _on_integers(operator: str, left: Expr, right: Expr) -> Expr:
    one, other = lanes.test_in(left), lanes.test_in(right)
    if one and other:
        tests = (build.binary(test, "!=", build.ZERO) for test in (one, other))
        one, other = tests if operator == "^" else (one, other)
        sign = "!=" if operator == "^" else 2 * operator
        return lanes.mask(build.binary(one, sign, other), lane_of(left))
    left = terms.plain(left)
    return build.cast(terms.op(left, operator, terms.cast(right, lane_of(left))), left.type)


def test_for(mask: Lanes, lane: Scalar) -> Expr | None:
    """If the value is a mask whose lanes are at least this wide, its test for these lanes."""
    if lanes.test_in(mask.term) is None or size_of(mask.term.type) < size_of(lane):
        return None
    return lanes.test_in(view(mask, terms.integer(size_of(lane))))


def _with_mask(operator: str, mask: Lanes, value: Lanes) -> Expr | None:
    if operator != "&" or lanes.test_in(mask.term) is None or lanes.test_in(value.term):
        return None
    is_open = value.retyped or (lanes.is_known(value.term) and value.term.type not in REALS)
    term = view(value, lane_of(mask.term)) if is_open else value.term
    test = test_for(mask, lane_of(term))
    return test and terms.select(test, term, terms.number(0, term.type))


def _merged(left: Expr, right: Expr) -> Expr | None:
    """`(m & a) | (~m & b)`"""
    if not (isinstance(left, Select) and isinstance(right, Select)):
        return None
    is_opposite = build.negation(left.test) == right.test or left.test == build.negation(right.test)
    are_zero = all(each.otherwise == terms.number(0, each.type) for each in (left, right))
    if is_opposite and are_zero and terms.are_alike(left.type, right.type):
        return terms.select(left.test, left.then, right.then)
    return None


def _with_sign(operator: str, constant: Lanes, value: Lanes) -> Expr | None:
    real, size = value.term, size_of(value.term.type)
    if real.type not in REALS or lanes.is_known(real):
        return None
    content = terms.constant_bytes(constant.term, constant.type.size)
    sign, count = 1 << (8 * size - 1), constant.type.size // size
    patterns = {bits.to_bytes(size, "little") * count: bits for bits in (0, sign, sign - 1)}
    match operator, patterns.get(content or b""):
        case _, None:
            return None
        case "|" | "^", 0:
            return real
        case "&", bits if bits == sign - 1:
            return terms.absolute(real)
        case "&", bits if bits == sign:
            return terms.library("copysign", Const(real.type, 0.0), real)
        case "^", bits if bits == sign:
            return terms.negated(real)
        case "|", bits if bits == sign:
            return terms.negated(terms.absolute(real))
    return None


def chosen(mask: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Each bit from the one or the other, as that of the mask says."""
    return combined("|", combined("&", mask, then), combined("&", inverted(mask), otherwise))


def highest(mask: Lanes, lane: Scalar) -> Expr:
    """Whether the highest bit is set in each lane of this size."""
    is_real = mask.term.type == lane and lane in REALS
    return terms.is_negative(view(mask, lane if is_real else terms.integer(size_of(lane))))


def _cut(old: Scalar, lane: Scalar) -> Scalar:
    """Integers stay integers under an operation that is meant for reals."""
    return terms.integer(size_of(lane)) if old.is_integer else lane


def by_highest(mask: Lanes, lane: Scalar, then: Lanes, otherwise: Lanes) -> Lanes:
    """Each lane from the one or the other. Under a wider mask, the lanes stay as wide."""
    is_wider = lanes.test_in(mask.term) and size_of(mask.term.type) >= size_of(lane)
    widest = size_of(mask.term.type if is_wider else lane)
    own = [each.term for each in (then, otherwise) if not each.retyped]
    kept = lane_of(min(own, key=_vagueness)) if own else lane
    kept = kept if size_of(kept) <= widest else _cut(kept, lane)
    if size_of(kept) < size_of(lane):
        test = lanes.at(highest(mask, lane), terms.op(LANE, "/", size_of(lane) // size_of(kept)))
    else:
        test = highest(mask, kept)
    return Lanes(then.type, terms.select(test, view(then, kept), view(otherwise, kept)))


def moved(sources: Sequence[Lanes], order: Sequence[int | None], size: int, lane: Scalar) -> Lanes:
    """Bytes by their numbers in the sources, which start every `size`. None is zero.

    The sources keep their lanes if those stay whole, and are otherwise cut into these.
    """

    def keeps(own: Scalar) -> bool:
        step = size_of(own)
        for start in range(0, len(order), step):
            first = order[start]
            whole = [None] * step if first is None else [*range(first, first + step)]
            if [*order[start : start + step]] != whole or (first or 0) % step:
                return False
        return True

    def shuffled(*own: Expr) -> Expr:
        step = size_of(own[0].type)
        picks = [None if byte is None else byte // step for byte in order[::step]]
        tests = [test for test in map(lanes.test_in, own) if test]
        found = terms.shuffled(own, size // step, picks)
        return terms.mask(terms.is_negative(found), found.type) if len(tests) == len(own) else found

    typed = [each.term for each in sources if not each.retyped]
    kept = lane_of(min(typed, key=_vagueness)) if typed else lane
    if not typed and keeps(terms.S64):
        return on_any_lanes(sources, shuffled)
    kept = kept if keeps(kept) else _cut(kept, lane)
    return Lanes(sources[0].type, shuffled(*(view(each, kept) for each in sources)))
