"""Arithmetic, comparisons, operations on bits, conversions and reductions."""

from collections.abc import Callable
from functools import partial, reduce

from recover.frontends.c.builder.context import Lanes
from recover.frontends.c.vectors import bits as bitwise, terms
from recover.frontends.c.vectors.definitions import Immediate, Register
from recover.frontends.c.vectors.terms import (
    F32,
    F64,
    REALS,
    S8,
    S16,
    S32,
    S64,
    SIGNED,
    U8,
    U32,
    U64,
    UNSIGNED,
    cast,
    library,
    negated,
    number,
    op,
    select,
    size_of,
    wrapped,
)
from recover.frontends.c.vectors.x86.registers import (
    ALL,
    AVX512,
    BYTE,
    SSE,
    SUFFIXES,
    TO_AVX2,
    Builder,
    bits,
    register,
    registers,
    untyped,
)
from recover.ir import build, lanes
from recover.ir.lanes import LANE, at
from recover.ir.nodes import Expr, Scalar

Binary = Callable[[Expr, Expr], Expr]
_ROUNDINGS = {0: "rint", 1: "floor", 2: "ceil", 3: "trunc", 4: "rint"}
_ROUNDING = Immediate([mode | quiet for mode in _ROUNDINGS for quiet in (0, 8)])
_PREDICATES = {
    "eq": 0, "lt": 1, "le": 2, "unord": 3, "neq": 4, "nlt": 5, "nle": 6, "ord": 7,
    "nge": 9, "ngt": 10, "ge": 13, "gt": 14,
}  # fmt: skip
_ORDERS = {"eq": "==", "lt": "<", "le": "<=", "neq": "!=", "ge": ">=", "gt": ">"}


def define(table: Builder) -> None:
    for v in registers(REALS):
        _on_reals(table, v)
        _fused(table, v)
    for v in registers((*SIGNED, *UNSIGNED)):
        _on_integers(table, v)
    for size in ALL:
        _products(table, size)
        _conversions(table, size)
    for v in registers((*REALS, *SIGNED, *UNSIGNED)):
        _comparisons(table, v)
        _across(table, v)
    for v in registers((*REALS, S64, S32)):
        _on_bits(table, v)


def _by(operator: str) -> Binary:
    return lambda a, b: wrapped(a, operator, b)


def _extreme(name: str) -> Binary:
    """For reals, the second operand wins where one is a NaN, or both are zeros."""

    def extreme(a: Expr, b: Expr) -> Expr:
        if a.type in REALS:
            return select(op(a, "<" if name == "min" else ">", b), a, b)
        return build.cast(terms.extreme(name, a, b), a.type)

    return extreme


def _in_first_lane(function: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda *own: select(lanes.below(1), function(*(at(each, 0) for each in own)), own[0])


def _on_reals(table: Builder, v: Register) -> None:
    single = "ss" if v.lane == F32 else "sd"
    binary = {"add": _by("+"), "sub": _by("-"), "mul": _by("*"), "div": _by("/")}
    for name, function in (binary | {"min": _extreme("min"), "max": _extreme("max")}).items():
        table.masked(f"{name}_*", v, (v, v), function)
        if v.size in SSE:
            table.add(f"{name}_{single}", v, v, (v, v), _in_first_lane(function))
    table.masked("sqrt_*", v, (v,), partial(library, "sqrt"))
    for name in ("floor", "ceil"):
        table.add(f"{name}_*", v, v, (v,), partial(library, name))
    pattern = "round_*" if v.size in TO_AVX2 else "roundscale_*"
    table.add(pattern, v, v, (v, _ROUNDING), lambda a, mode: library(_ROUNDINGS[mode % 8], a))
    if v.size in AVX512:
        table.add("abs_*", v, v, (v,), terms.absolute)
    else:
        table.add("addsub_*", v, v, (v, v), lambda a, b: _in_turn(op(a, "-", b), op(a, "+", b)))
    if v == register(F32, 16):
        table.add("sqrt_ss", v, v, (v,), _in_first_lane(partial(library, "sqrt")))


def _in_turn(even: Expr, odd: Expr) -> Expr:
    return select(op(op(LANE, "%", 2), "==", 0), even, odd)


def _fused(table: Builder, v: Register) -> None:
    fma = partial(library, "fma")
    forms: dict[str, Callable[[Expr, Expr, Expr], Expr]] = {
        "fmadd": fma,
        "fmsub": lambda a, b, c: fma(a, b, negated(c)),
        "fnmadd": lambda a, b, c: fma(negated(a), b, c),
        "fnmsub": lambda a, b, c: fma(negated(a), b, negated(c)),
        "fmaddsub": lambda a, b, c: fma(a, b, _in_turn(negated(c), c)),
        "fmsubadd": lambda a, b, c: fma(a, b, _in_turn(c, negated(c))),
    }

    def add(name: str, f: Callable[[Expr, Expr, Expr], Expr]) -> None:
        k, zero = bits(v), number(0, v.lane)
        table.add(f"{name}_*", v, v, (v, v, v), f)
        table.add(f"mask_{name}_*", v, v, (v, k, v, v), lambda a, k, *r: select(k, f(a, *r), a))
        table.add(f"maskz_{name}_*", v, v, (k, v, v, v), lambda k, *r: select(k, f(*r), zero))
        table.add(f"mask3_{name}_*", v, v, (v, v, v, k), lambda *r: select(r[3], f(*r[:3]), r[2]))
        if v.size in SSE and len(name) < len("fmaddsub"):
            table.add(
                f"{name}_{'ss' if v.lane == F32 else 'sd'}", v, v, (v,) * 3, _in_first_lane(f)
            )

    for name, form in forms.items():
        add(name, form)


def _on_integers(table: Builder, v: Register) -> None:
    size = size_of(v.lane)
    for name in ("min", "max"):
        table.masked(f"{name}_*", v, (v, v), _extreme(name))
    if size < 4:
        table.masked("adds_*", v, (v, v), lambda a, b: terms.saturating(a, "+", b))
        table.masked("subs_*", v, (v, v), lambda a, b: terms.saturating(a, "-", b))
    if size == 2:
        table.masked("mulhi_*", v, (v, v), lambda a, b: cast(op(_product(a, b), ">>", 16), v.lane))
    if v.lane.is_unsigned:
        if size < 4:
            table.masked("avg_*", v, (v, v), _average)
        return
    table.masked("add_*", v, (v, v), _by("+"))
    table.masked("sub_*", v, (v, v), _by("-"))
    table.masked("abs_*", v, (v,), terms.absolute)
    if size < 8 and v.size in TO_AVX2:
        table.add("sign_*", v, v, (v, v), _with_sign_of)
    if size > 1:
        table.masked("mullo_*", v, (v, v), _by("*"))
        unsigned = register(terms.integer(size, is_unsigned=True), v.size)
        for name, own, operator in (("sll", v, "<<"), ("srl", unsigned, ">>"), ("sra", v, ">>")):
            table.masked(f"{name}i_*", v, (own, BYTE), partial(_shifted, operator))
            table.masked(f"{name}v_*", v, (own, unsigned), partial(_shifted_each, operator))


def _average(a: Expr, b: Expr) -> Expr:
    return build.cast(op(op(op(a, "+", b), "+", 1), ">>", 1), a.type)


def _with_sign_of(a: Expr, b: Expr) -> Expr:
    return select(op(b, "<", 0), negated(a), select(op(b, "==", 0), number(0, a.type), a))


def _shifted(operator: str, a: Expr, count: int) -> Expr:
    return terms.shifted(a, operator, count)


def _shifted_each(operator: str, a: Expr, counts: Expr) -> Expr:
    width = 8 * size_of(a.type)
    near = wrapped(a, "<<", counts) if operator == "<<" else build.cast(op(a, ">>", counts), a.type)
    return select(op(counts, "<", width), near, terms.shifted(a, operator, width))


def _product(a: Expr, b: Expr) -> Expr:
    """In 32 bits, or in 64 for lanes of 32."""
    are_unsigned = terms.lane_of(a).is_unsigned and terms.lane_of(b).is_unsigned
    wide = terms.integer(8 if size_of(a.type) == 4 else 4, are_unsigned)
    return op(build.cast(a, wide), "*", build.cast(b, wide))


def _products(table: Builder, size: int) -> None:
    s8, u8, s16, s32, u32, s64 = (register(lane, size) for lane in (S8, U8, S16, S32, U32, S64))

    def dot(count: int, *own: Expr) -> Expr:
        *start, a, b = own
        return reduce(_by("+"), [*start, *terms.group(_product(a, b), count)])

    def distances(a: Expr, b: Expr) -> Expr:
        return reduce(_by("+"), terms.group(cast(library("abs", op(a, "-", b)), S64), 8))

    def rounded(a: Expr, b: Expr) -> Expr:
        return cast(op(op(_product(a, b), "+", 1 << 14), ">>", 15), S16)

    for v in (s32, u32):
        table.add("mul_*", v, s64, (v, v), lambda a, b: terms.group(_product(a, b), 2)[0])
    table.masked("madd_epi16", s32, (s16, s16), partial(dot, 2))
    table.masked("maddubs_*", s16, (u8, s8), lambda a, b: terms.saturated(dot(2, a, b), S16))
    table.masked("mulhrs_*", s16, (s16, s16), rounded)
    table.add("sad_*", u8, s64, (u8, u8), distances)
    table.add("dpbusd_*", s32, s32, (s32, u8, s8), partial(dot, 4))
    table.add("dpwssd_*", s32, s32, (s32, s16, s16), partial(dot, 2))


def _to_integer(a: Expr, lane: Scalar, rounds: bool) -> Expr:
    """What does not fit gives the lowest integer."""
    whole, limit = library("rint", a) if rounds else a, 2 ** (8 * size_of(lane) - 1)
    fits = op(op(whole, ">=", number(-limit, a.type)), "&&", op(whole, "<", number(limit, a.type)))
    return select(fits, build.cast(whole, lane), number(-limit, lane))


def _conversions(table: Builder, size: int) -> None:
    """The name has the size of the wider side. The other may fill only a part of its vector."""

    def add(pattern: str, old: Scalar, new: Scalar, convert: Callable[[Expr], Expr]) -> None:
        count = size // max(size_of(old), size_of(new))
        given, result = (register(lane, count * size_of(lane)) for lane in (old, new))

        def padded(a: Expr) -> Expr:
            return select(lanes.below(count), convert(a), number(0, new))

        own = convert if result.count == count else padded
        table.add(pattern, register(new, size), result, (given,), own)

    exact = [(S32, F32), (S32, F64), (F32, F64), (F64, F32)]
    exact += [(old, new) for old in (*SIGNED, *UNSIGNED) for new in SIGNED]
    for old, new in exact:
        if new in REALS or size_of(old) < size_of(new):
            add(f"cvt{SUFFIXES[old]}_*", old, new, partial(_converted, new))
        elif size_of(old) > size_of(new) and not old.is_unsigned:
            add(f"cvt{SUFFIXES[old]}_*", old, new, partial(_converted, new))
            add(f"cvts{SUFFIXES[old]}_*", old, new, partial(terms.saturated, lane=new))
    for real in REALS:
        for name, rounds in (("cvt", True), ("cvtt", False)):
            add(
                f"{name}{SUFFIXES[real]}_*",
                real,
                S32,
                partial(_to_integer, lane=S32, rounds=rounds),
            )


def _converted(lane: Scalar, a: Expr) -> Expr:
    return cast(a, lane)


def _compared(a: Expr, b: Expr, predicate: int) -> Expr:
    """The predicates from 16 on differ only in the flags that they raise."""
    is_unordered = op(op(a, "!=", a), "||", op(b, "!=", b))
    is_apart = op(op(a, "<", b), "||", op(a, ">", b))
    tests = {
        0: op(a, "==", b), 1: op(a, "<", b), 2: op(a, "<=", b), 3: is_unordered, 4: op(a, "!=", b),
        11: op(build.ZERO, "!=", 0), 12: is_apart, 13: op(a, ">=", b), 14: op(a, ">", b),
        15: op(build.ONE, "!=", 0),
    }  # fmt: skip
    return tests.get(predicate % 16) or build.negation(tests[predicate % 16 ^ 4])


def _in_order(a: Expr, b: Expr, predicate: int) -> Expr:
    sign = {0: "==", 1: "<", 2: "<=", 4: "!=", 5: ">=", 6: ">"}[predicate]
    return op(a, sign, b)


def _comparisons(table: Builder, v: Register) -> None:
    k = bits(v)

    def add(name: str, test: Callable[..., Expr], *rest: Immediate, has_bits: bool = True) -> None:
        def masked(given: Expr, *own: Expr) -> Expr:
            return op(given, "&&", test(*own))

        is_old = v.lane in REALS or (v.lane in SIGNED and name in ("cmpeq", "cmpgt"))
        sizes = SSE if v.lane in REALS and not rest else TO_AVX2
        if (is_old and v.size in sizes) or (
            name == "cmplt" and v.lane in SIGNED[:3] and v.size == 16
        ):
            table.add(f"{name}_*", v, v, (v, v, *rest), lambda *own: terms.mask(test(*own), v.lane))
        if has_bits:
            table.add(f"{name}_*_mask", v, k, (v, v, *rest), test)
            table.add(f"mask_{name}_*_mask", v, k, (k, v, v, *rest), masked)

    if v.lane in REALS:
        add("cmp", _compared, Immediate(range(32)))
        for name, predicate in _PREDICATES.items():
            has_bits = v.size in AVX512 and predicate < 8
            add(f"cmp{name}", partial(_compared, predicate=predicate), has_bits=has_bits)
    else:
        add("cmp", _in_order, Immediate((0, 1, 2, 4, 5, 6)))
        for name, sign in _ORDERS.items():
            add(f"cmp{name}", partial(_ordered, sign))
    if v.lane in (*REALS, S8) and v.size in TO_AVX2:
        table.add("movemask_*", v, S32, (v.whole,), partial(_signs, v))


def _ordered(sign: str, a: Expr, b: Expr) -> Expr:
    return op(a, sign, b)


def _signs(v: Register, a: Lanes) -> Expr:
    return terms.packed(bitwise.highest(a, v.lane), v.count, S32)


def _across(table: Builder, v: Register) -> None:
    def horizontal(operator: str, a: Expr, b: Expr) -> Expr:
        """Within each 16 bytes, the pairs of the first operand and then those of the second."""
        width = 16 // size_of(v.lane)
        picks = [(2 * k // width % 2, k - k % width + 2 * k % width) for k in range(v.count)]
        even, odd = (terms.permuted((a, b), [(s, k + d) for s, k in picks]) for d in (0, 1))
        return wrapped(even, operator, odd)

    def dot(a: Expr, b: Expr, choice: int) -> Expr:
        """The high four bits choose the products, and the low ones the lanes that get the sum."""
        n, zero = v.count, number(0, v.lane)
        given, taking = ([k for k in range(n) if choice >> (first + k) & 1] for first in (4, 0))
        products = select(lanes.among(given, range(n)), op(a, "*", b), zero)
        total = terms.reduced(products, n, _by("+"), in_pairs=True)
        return select(lanes.among(taking, range(n)), total, zero)

    if v.lane in REALS and v.size in SSE:
        table.add("dp_*", v, v, (v, v, Immediate(range(16, 256))), dot)
    if v.lane in (*REALS, S16, S32) and v.size in TO_AVX2:
        table.add("hadd_*", v, v, (v, v), partial(horizontal, "+"))
        table.add("hsub_*", v, v, (v, v), partial(horizontal, "-"))
    if v.size in AVX512 and size_of(v.lane) >= 4:
        ways = {} if v.lane in (U32, U64) else {"add": _by("+"), "mul": _by("*")}
        for name, combine in (ways | {"min": _extreme("min"), "max": _extreme("max")}).items():
            whole = partial(terms.reduced, count=v.count, combine=combine, in_pairs=False)
            table.add(f"reduce_{name}_*", v, v.lane, (v,), whole, v.lane in REALS)
        if ways:

            def total(test: Expr, a: Expr) -> Expr:
                return terms.reduced(select(test, a, number(0, v.lane)), v.count, _by("+"), False)

            table.add("mask_reduce_add_*", v, v.lane, (bits(v), v), total, v.lane in REALS)


def _on_bits(table: Builder, v: Register) -> None:
    def without(a: Lanes, b: Lanes) -> Lanes:
        return bitwise.combined("&", bitwise.inverted(a), b)

    def blended(a: Lanes, b: Lanes, mask: Lanes) -> Lanes:
        return bitwise.by_highest(mask, v.lane if v.lane in REALS else S8, b, a)

    own = v.whole if v.lane in REALS else untyped(v.size)
    patterns = ["#"] if v.lane != S32 else []
    patterns += ["*"] if v.lane in SIGNED and v.size in AVX512 else []
    for suffix in patterns:
        for name, operator in (("and", "&"), ("or", "|"), ("xor", "^")):
            table.add(f"{name}_{suffix}", v, own, (own, own), partial(bitwise.combined, operator))
        table.add(f"andnot_{suffix}", v, own, (own, own), without)
    if v.size in TO_AVX2 and v.lane != S32:
        table.add("blendv_*" if v.lane in REALS else "blendv_epi8", v, own, (own,) * 3, blended)
