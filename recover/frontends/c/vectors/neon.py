"""The intrinsics of NEON on AArch64, after Arm's C Language Extensions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial, reduce
from typing import Any

from recover.frontends.c.builder.context import Lanes
from recover.frontends.c.vectors import bits, terms
from recover.frontends.c.vectors.definitions import (
    Immediate,
    Intrinsic,
    Kind,
    Memory,
    Register,
    Store,
    Table,
    same,
)
from recover.frontends.c.vectors.terms import (
    F32,
    F64,
    REALS,
    S8,
    S32,
    SIGNED,
    U8,
    U32,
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
from recover.ir import build
from recover.ir.lanes import LANE, at
from recover.ir.nodes import Expr, Place, Scalar
from recover.poly.scop import c_types

Places = Callable[[Expr], Place]
_LANES = (*SIGNED, *UNSIGNED, *REALS)
_ORDERS = {"ceq": "==", "clt": "<", "cle": "<=", "cgt": ">", "cge": ">="}
_ROUNDINGS = {"": "trunc", "n": "rint", "m": "floor", "p": "ceil", "a": "round"}


def _type_name(lane: Scalar) -> str:
    kind = "float" if lane in REALS else "uint" if lane.is_unsigned else "int"
    return f"{kind}{8 * size_of(lane)}"


def _register(lane: Scalar, size: int, parts: int = 1) -> Register:
    name = f"{_type_name(lane)}x{size // size_of(lane)}" + (f"x{parts}" if parts > 1 else "")
    return Register(f"{name}_t", lane, size * parts)


def _suffix(lane: Scalar) -> str:
    return f"{'s' if lane in SIGNED else _type_name(lane)[0]}{8 * size_of(lane)}"


def _resized(lane: Scalar, size: int) -> Scalar:
    return terms.integer(size, lane.is_unsigned)


class _Builder:
    """For vectors of one type. In a pattern, `?` is the `q` of those with 16 bytes."""

    def __init__(self, table: Table, v: Register) -> None:
        self._table, self.v = table, v
        self.index = Immediate(range(v.count))
        self.mask = _register(terms.integer(size_of(v.lane), is_unsigned=True), v.size)

    def add(
        self,
        pattern: str,
        result: Kind | None,
        operands: Sequence[Kind],
        define: Callable[..., Any],
    ) -> None:
        name = pattern.replace("?", "q" * (self.v.size == 16))
        name = name if "*" in name or (name[-1].isdigit() and "_" in name) else f"{name}_*"
        self._table["v" + name.replace("*", _suffix(self.v.lane))] = Intrinsic(
            result, (*operands,), define
        )

    def lanewise(self, name: str, count: int, define: Callable[..., Expr]) -> None:
        self.add(f"{name}?", self.v, (self.v,) * count, define)

    def by_element(
        self, name: str, result: Register, first: Sequence[Kind], define: Callable[..., Expr]
    ) -> None:
        """The forms whose last operand is a number, or one lane of a vector."""
        lane = self.v.lane
        if not (name.startswith("ml") and lane == F64) and (self.v.count > 1 or lane == F64):
            self.add(f"{name}_n", result, (*first, lane), define)
        for suffix, own in (("lane", _register(lane, 8)), ("laneq", _register(lane, 16))):
            operands = (*first, own, Immediate(range(own.count)))
            if not (name.startswith("ml") and lane == F64):
                self.add(
                    f"{name}_{suffix}", result, operands, lambda *a: define(*a[:-2], at(*a[-2:]))
                )


@cache
def table() -> Table:
    found: Table = {}
    for v in (_register(lane, size) for lane in _LANES for size in (8, 16)):
        own = _Builder(found, v)
        for part in (_moves, _shuffles, _arithmetic, _on_bits):
            part(own, v)
        (_on_reals if v.lane in REALS else _on_integers)(own, v)
        if v.lane not in REALS and size_of(v.lane) < 8:
            _widening(own, v)
    return found


def prototypes(names: Iterable[str]) -> Iterator[str]:
    """Declarations with which a compiler that has no NEON can check the calls."""

    def spelled(kind: Kind | None) -> str:
        match kind:
            case Register():
                return kind.name
            case Memory(lane=Scalar() as lane):
                return f"{'' if kind.is_written else 'const '}{_type_name(lane)}_t *"
            case Scalar():
                return f"{_type_name(kind)}_t"
        return "int" if kind else "void"

    for name in sorted(table().keys() & names):
        result, operands, _, _ = table()[name]
        yield f"{spelled(result)} {name}({', '.join(map(spelled, operands))});"


def _moves(own: _Builder, v: Register) -> None:
    n, given, written = v.count, Memory(v.lane), Memory(v.lane, is_written=True)

    def with_lane(value: Expr, a: Expr, index: int) -> Expr:
        return select(op(LANE, "==", index), value, a)

    def first(p: Places) -> Expr:
        return build.read(p(build.ZERO))

    def add(pattern: str, whole: Register, index: Expr) -> None:
        own.add(f"ld{pattern}", whole, (given,), lambda p: build.read(p(index)))
        own.add(
            f"st{pattern}", None, (written, whole), lambda p, a: Store(p(index), a, whole.count)
        )

    add("1?", v, LANE)
    for parts in (2, 3, 4):
        add("1?_*_x" + str(parts), _register(v.lane, v.size, parts), LANE)
        index = op(op(op(LANE, "%", n), "*", parts), "+", op(LANE, "/", n))
        add(f"{parts}?", _register(v.lane, v.size, parts), index)
    own.add("ld1?_dup", v, (given,), first)
    own.add("ld1?_lane", v, (given, v, own.index), lambda p, a, k: with_lane(first(p), a, k))
    operands = written, v, own.index
    own.add("st1?_lane", None, operands, lambda p, a, k: Store(p(build.ZERO), at(a, k), 1))
    own.by_element("dup?", v, (), same)
    for name in ("dup?_n", "mov?_n"):
        own.add(name, v, (v.lane,), same)
    own.add("get?_lane", v.lane, (v, own.index), at)
    own.add("set?_lane", v, (v.lane, v, own.index), with_lane)
    for lane in (lane for lane in _LANES if lane != v.lane):
        own.add(f"reinterpret?_*_{_suffix(lane)}", v, (_register(lane, v.size).whole,), same)


def _shuffles(own: _Builder, v: Register) -> None:
    n = v.count

    def add(
        name: str, result: Register, operands: Sequence[Kind], pick: Callable[..., int]
    ) -> None:
        count = sum(isinstance(each, Register) for each in operands)
        first = operands[0]
        assert isinstance(first, Register)

        def define(*given: Any) -> Expr:
            picks = [pick(k, *given[count:]) for k in range(result.count)]
            return terms.shuffled(given[:count], first.count, picks)

        own.add(name, result, operands, define)

    add("ext?", v, (v, v, own.index), lambda k, start: k + start)
    pairs: dict[str, Callable[[int], int]] = {
        "zip": lambda k: k % 2 * n + k // 2,
        "uzp": lambda k: 2 * (k % n) + k // n,
        "trn": lambda k: k % 2 * n + (k % n & ~1) + k // n,
    }
    for name, pick in pairs.items() if n > 1 else ():
        add(f"{name}1?", v, (v, v), pick)
        add(f"{name}2?", v, (v, v), partial(lambda pick, k: pick(k + n), pick))
        if size_of(v.lane) < 8:
            add(f"{name}?", _register(v.lane, v.size, 2), (v, v), pick)
    for size in (size for size in (2, 4, 8) if size > size_of(v.lane)):
        add(f"rev{8 * size}?", v, (v,), partial(int.__xor__, size // size_of(v.lane) - 1))
    if v.size == 16:
        half = _register(v.lane, 8)
        add("get_low", half, (v,), same)
        add("get_high", half, (v,), lambda k: k + n // 2)
        add("combine", v, (half, half), same)


def _by(operator: str) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: wrapped(a, operator, b)


def _extreme(name: str, a: Expr, b: Expr) -> Expr:
    """A NaN wins, and -0 is below +0."""
    if a.type not in REALS:
        return build.cast(terms.extreme(name, a, b), a.type)
    sign, total = "<" if name == "min" else ">", op(a, "+", b)
    of_zeros = negated(op(negated(a), "-", b)) if name == "min" else total
    tied = select(op(a, "==", number(0, a.type)), of_zeros, a)
    return select(op(a, sign, b), a, select(op(b, sign, a), b, select(op(a, "==", b), tied, total)))


def _distance(a: Expr, b: Expr) -> Expr:
    if a.type in REALS:
        return terms.absolute(op(a, "-", b))
    if size_of(a.type) < 4:
        return build.cast(library("abs", op(a, "-", b)), a.type)
    return select(op(a, ">", b), wrapped(a, "-", b), wrapped(b, "-", a))


def _arithmetic(own: _Builder, v: Register) -> None:
    is_long = size_of(v.lane) == 8 and v.lane not in REALS
    combiners = {"add": _by("+")}
    own.lanewise("sub", 2, _by("-"))
    if not is_long:
        combiners |= {name: partial(_extreme, name) for name in ("min", "max")}
        own.lanewise("abd", 2, _distance)
        products: dict[str, tuple[int, Callable[..., Expr]]] = {"mul": (2, _by("*"))}
        for name, sign in (("mla", "+"), ("mls", "-")):
            products[name] = 3, partial(_accumulated, sign, _by("*"))
        for name, (count, define) in products.items():
            own.lanewise(name, count, define)
            if size_of(v.lane) > 1:
                own.by_element(f"{name}?", v, (v,) * (count - 1), define)

    def pairwise(combine: Callable[[Expr, Expr], Expr], a: Expr, b: Expr) -> Expr:
        sides = (terms.shuffled((a, b), v.count, range(k, 2 * v.count, 2)) for k in (0, 1))
        return combine(*sides)

    for name, combine in combiners.items():
        own.lanewise(name, 2, combine)
        if v.count > 1:
            own.lanewise(f"p{name}", 2, partial(pairwise, combine))
            whole = partial(terms.reduced, count=v.count, combine=combine, in_pairs=True)
            own.add(f"{name}v?", v.lane, (v,), whole)
    if not v.lane.is_unsigned:
        own.lanewise("neg", 1, negated)
        own.lanewise("abs", 1, terms.absolute)


def _accumulated(sign: str, term: Callable[..., Expr], total: Expr, *operands: Expr) -> Expr:
    return wrapped(total, sign, term(*operands))


def _on_bits(own: _Builder, v: Register) -> None:
    def compared(sign: str, a: Expr, b: Expr) -> Expr:
        return terms.mask(op(a, sign, b), v.lane)

    def with_inverse(operator: str, a: Lanes, b: Lanes) -> Lanes:
        return bits.combined(operator, a, bits.inverted(b))

    for name, sign in _ORDERS.items():
        own.add(f"{name}?", own.mask, (v, v), partial(compared, sign))
    own.add("bsl?", v, (own.mask.whole, v.whole, v.whole), bits.chosen)
    if v.lane not in REALS:
        both = v.whole, v.whole
        for name, operator in (("and", "&"), ("orr", "|"), ("eor", "^")):
            own.add(f"{name}?", v, both, partial(bits.combined, operator))
        own.add("bic?", v, both, partial(with_inverse, "&"))
        own.add("orn?", v, both, partial(with_inverse, "|"))
        if size_of(v.lane) < 8:
            own.add("mvn?", v, (v.whole,), bits.inverted)


def _to_integer(lane: Scalar, rounding: str, a: Expr) -> Expr:
    """It saturates, and a NaN gives 0."""
    whole, (low, high) = a if rounding == "trunc" else library(rounding, a), c_types.span(lane)
    inside = select(op(whole, "<", number(high + 1, a.type)), cast(whole, lane), number(high, lane))
    outside = select(op(a, "==", a), number(low, lane), number(0, lane))
    return select(op(whole, ">", number(low, a.type)), inside, outside)


def _on_reals(own: _Builder, v: Register) -> None:
    fused: dict[str, Callable[[Expr, Expr, Expr], Expr]] = {
        "fma": lambda total, a, b: library("fma", a, b, total),
        "fms": lambda total, a, b: library("fma", negated(a), b, total),
    }
    for name, define in fused.items():
        own.lanewise(name, 3, define)
        own.by_element(f"{name}?", v, (v, v), define)
    own.lanewise("div", 2, _by("/"))
    own.lanewise("sqrt", 1, partial(library, "sqrt"))
    for name in ("min", "max"):
        own.lanewise(f"{name}nm", 2, partial(library, f"f{name}"))
    for letter, rounding in _ROUNDINGS.items():
        own.lanewise(f"rnd{letter}", 1, partial(library, rounding))
    for is_unsigned in (False, True):
        whole = _register(terms.integer(size_of(v.lane), is_unsigned), v.size)
        suffix = _suffix(whole.lane)
        own.add(f"cvt?_*_{suffix}", v, (whole,), partial(cast, lane=v.lane))
        for letter, rounding in _ROUNDINGS.items():
            define = partial(_to_integer, whole.lane, rounding)
            own.add(f"cvt{letter}?_{suffix}_*", whole, (v,), define)
    if v == _register(F64, 16):
        narrow = _register(F32, 8)
        own.add("cvt_*_f32", v, (narrow,), partial(cast, lane=F64))
        own.add("cvt_high_*_f32", v, (_register(F32, 16),), lambda a: cast(_upper(a, 2), F64))
        own.add("cvt_f32_*", narrow, (v,), partial(cast, lane=F32))


def _upper(a: Expr, count: int) -> Expr:
    return at(a, op(LANE, "+", count))


def _rounded_shift(a: Expr, count: int) -> Expr:
    """In a type that holds the sum."""
    wide = build.cast(a, S32 if size_of(a.type) < 4 else terms.S64)
    return op(op(wide, "+", 1 << (count - 1)), ">>", count)


def _on_integers(own: _Builder, v: Register) -> None:
    width = 8 * size_of(v.lane)
    left, right = Immediate(range(width)), Immediate(range(1, width + 1))
    own.add("shl?_n", v, (v, left), lambda a, count: terms.shifted(a, "<<", count))
    own.add("shr?_n", v, (v, right), lambda a, count: terms.shifted(a, ">>", count))
    own.add("sra?_n", v, (v, v, right), lambda t, a, k: wrapped(t, "+", terms.shifted(a, ">>", k)))
    if width == 64:
        return

    def halved(extra: int, a: Expr, b: Expr) -> Expr:
        wide = S32 if width < 32 else terms.S64
        total = op(build.cast(a, wide), "+", build.cast(b, wide))
        return cast(op(op(total, "+", extra) if extra else total, ">>", 1), v.lane)

    own.add("rshr?_n", v, (v, right), lambda a, count: cast(_rounded_shift(a, count), v.lane))
    own.lanewise("qadd", 2, lambda a, b: terms.saturating(a, "+", b))
    own.lanewise("qsub", 2, lambda a, b: terms.saturating(a, "-", b))
    own.lanewise("hadd", 2, partial(halved, 0))
    own.lanewise("rhadd", 2, partial(halved, 1))
    if v.lane in (S32, U32):
        bytes_ = _register(S8 if v.lane == S32 else U8, v.size)

        def dot(total: Expr, a: Expr, b: Expr) -> Expr:
            return reduce(_by("+"), terms.group(op(a, "*", b), 4), total)

        own.add("dot?", v, (v, bytes_, bytes_), dot)


def _widening(own: _Builder, v: Register) -> None:
    """Between these lanes and those that are twice as wide."""
    lane = _resized(v.lane, 2 * size_of(v.lane))
    wide, paired = _register(lane, 16), _register(lane, v.size)

    def longer(a: Expr) -> Expr:
        return build.cast(a if v.size == 8 else _upper(a, wide.count), lane)

    def long(operator: str) -> Callable[[Expr, Expr], Expr]:
        return lambda a, b: wrapped(longer(a), operator, longer(b))

    def sums(a: Expr) -> Expr:
        return reduce(_by("+"), terms.group(build.cast(a, lane), 2))

    def distance(a: Expr, b: Expr) -> Expr:
        return _distance(longer(a), longer(b))

    high = "_high" if v.size == 16 else ""
    forms: dict[str, tuple[tuple[Kind, ...], Callable[..., Expr]]] = {
        "movl": ((v,), longer),
        "addl": ((v, v), long("+")),
        "subl": ((v, v), long("-")),
        "mull": ((v, v), long("*")),
        "abdl": ((v, v), distance),
        "addw": ((wide, v), partial(_accumulated, "+", longer)),
        "subw": ((wide, v), partial(_accumulated, "-", longer)),
        "abal": ((wide, v, v), partial(_accumulated, "+", distance)),
        "mlal": ((wide, v, v), partial(_accumulated, "+", long("*"))),
        "mlsl": ((wide, v, v), partial(_accumulated, "-", long("*"))),
    }
    for name, (operands, define) in forms.items():
        own.add(name + high, wide, operands, define)
        if name in ("mull", "mlal", "mlsl") and size_of(v.lane) > 1:
            own.by_element(name + high, wide, operands[:-1], define)
    own.add("paddl?", paired, (v,), sums)
    own.add("padal?", paired, (paired, v), partial(_accumulated, "+", sums))
    own.add("addlv?", lane, (v,), lambda a: terms.reduced(cast(a, lane), v.count, _by("+"), True))
    if v.size == 8:
        _narrowing(own, v, wide)


def _narrowing(own: _Builder, v: Register, wide: Register) -> None:
    suffix, count = _suffix(wide.lane), Immediate(range(1, 8 * size_of(v.lane) + 1))

    def add(name: str, result: Register, narrow: Callable[[Expr], Expr]) -> None:
        own.add(f"{name.format('mov')}_{suffix}", result, (wide,), narrow)
        operands = wide, count
        shift = f"{name.format('shr')}_n_{suffix}"
        own.add(shift, result, operands, lambda a, k: narrow(op(a, ">>", k)))
        if size_of(wide.lane) < 8:
            shift = f"{name.format('rshr')}_n_{suffix}"
            own.add(shift, result, operands, lambda a, k: narrow(_rounded_shift(a, k)))

    add("{}n", v, partial(cast, lane=v.lane))
    add("q{}n", v, partial(terms.saturated, lane=v.lane))
    if not v.lane.is_unsigned:
        add("q{}un", own.mask, partial(terms.saturated, lane=own.mask.lane))
    shifts = Immediate(range(8 * size_of(v.lane)))
    own.add("shll_n", wide, (v, shifts), lambda a, k: wrapped(cast(a, wide.lane), "<<", k))
