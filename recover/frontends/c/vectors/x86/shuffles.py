"""Lanes that change places. Most of these act within each 16 bytes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Lanes
from recover.frontends.c.vectors import bits as bitwise, operators, terms
from recover.frontends.c.vectors.definitions import Immediate, Register, Widened, same
from recover.frontends.c.vectors.memory import view
from recover.frontends.c.vectors.terms import (
    F32,
    F64,
    REALS,
    S8,
    S16,
    S32,
    S64,
    SIGNED,
    op,
    size_of,
)
from recover.frontends.c.vectors.x86.registers import (
    ALL,
    AVX,
    AVX512,
    BYTE,
    SSE,
    TO_AVX2,
    WIDE,
    Builder,
    integers_like,
    register,
    registers,
)
from recover.ir.lanes import LANE, at
from recover.ir.nodes import Expr

Pick = Callable[..., int | None]
"""From a lane and the constants, the lane of the operands that it gets, or None for zero."""


def define(table: Builder) -> None:
    for v in registers((*REALS, *SIGNED)):
        _within_16_bytes(table, v)
        _by_vectors(table, v)
    for v in registers((*REALS, S64)):
        _parts(table, v)
    for size in ALL:
        _packs(table, size)


def _add(
    table: Builder,
    pattern: str,
    result: Register,
    operands: Sequence[Register | Immediate],
    pick: Pick,
    named: Register | None = None,
) -> None:
    """`pick` counts in the result's lanes. Other lanes that move in the same way are kept."""
    unit, count = size_of(result.lane), sum(isinstance(each, Register) for each in operands)
    [given] = {each.size for each in operands if isinstance(each, Register)}

    def define(*own: Any) -> Lanes:
        picks = [pick(lane, *own[count:]) for lane in range(result.count)]
        order = [None if k is None else k * unit + byte for k in picks for byte in range(unit)]
        return bitwise.moved(own[:count], order, given, result.lane)

    wholes = [each.whole if isinstance(each, Register) else each for each in operands]
    table.add(pattern, named or result, result, wholes, define)


def _within_16_bytes(table: Builder, v: Register) -> None:
    n, w = v.count, 16 // size_of(v.lane)

    def add(pattern: str, operands: Sequence[Register | Immediate], pick: Pick) -> None:
        _add(table, pattern, v, operands, pick)

    def by_fields(k: int, fields: int) -> int:
        return k - k % 4 + (fields >> 2 * (k % 4) & 3)

    def by_bits(k: int, bits: int) -> int:
        return k - k % 2 + (bits >> k & 1)

    add("unpacklo_*", (v, v), lambda k: k % 2 * n + k - k % w + k % w // 2)
    add("unpackhi_*", (v, v), lambda k: k % 2 * n + k - k % w + (k % w + w) // 2)
    if v.lane == F32:
        add("shuffle_*", (v, v, BYTE), lambda k, c: k // 2 % 2 * n + by_fields(k, c))
        add("permute_*", (v, BYTE), by_fields)
        add("movehdup_*", (v,), lambda k: k | 1)
        add("moveldup_*", (v,), lambda k: k & ~1)
    if v.lane == F64:
        add("shuffle_*", (v, v, Immediate(range(1 << n))), lambda k, c: k % 2 * n + by_bits(k, c))
        add("permute_*", (v, Immediate(range(1 << n))), by_bits)
        add("movedup_*", (v,), lambda k: k & ~1)
    if v.lane in REALS and v.size in SSE:
        add("move_ss" if v.lane == F32 else "move_sd", (v, v), lambda k: k or n)
    if v == register(F32, 16):
        add("movelh_*", (v, v), lambda k: (0, 1, 4, 5)[k])
        add("movehl_*", (v, v), lambda k: (6, 7, 2, 3)[k])
    if v.lane == S32:
        add("shuffle_*", (v, BYTE), by_fields)
    if v.lane == S16:
        add("shufflelo_*", (v, BYTE), lambda k, c: k if k & 4 else by_fields(k, c))
        add("shufflehi_*", (v, BYTE), lambda k, c: by_fields(k, c) if k & 4 else k)
    if v.lane in (*REALS, S16, S32) and v.size in TO_AVX2:
        choice = Immediate(range(1 << min(n, 8)))
        add("blend_*", (v, v, choice), lambda k, c: k + n * (c >> k % 8 & 1))
    if v.lane in (F64, S64) and v.size in WIDE:
        add("permute4x64_*" if v.size in AVX else "permutex_*", (v, BYTE), by_fields)
    if v.lane == S8:

        def joined(k: int, c: int) -> int | None:
            part, byte = divmod(k % 16 + c, 16)
            return None if part > 1 else (1 - part) * n + k - k % 16 + byte

        add("alignr_*", (v, v, BYTE), joined)
        names = {16: ("{}i_#", "b{}i_#"), 32: ("{}i_#", "b{}i_epi128"), 64: ("b{}i_epi128",)}
        for name in names[v.size]:
            add(name.format("sll"), (v, BYTE), lambda k, c: k - c if k % 16 >= c else None)
            add(name.format("srl"), (v, BYTE), lambda k, c: k + c if k % 16 + c < 16 else None)
    letters = {F32: "ss", F64: "sd", S8: "b", S16: "w", S32: "d", S64: "q"}[v.lane]
    if v != register(F64, 16):
        add(f"broadcast{letters}_*", (register(v.lane, 16),), lambda _: 0)


def _by_vectors(table: Builder, v: Register) -> None:
    index, n = integers_like(v), v.count

    def picked(picks: Expr, *sources: Expr) -> Expr:
        return operators.picked(sources, n, picks)

    def bytes_(a: Lanes, picks: Expr) -> Lanes:
        known = [evaluate(at(picks, k)) for k in range(n)]
        if None not in known:
            order = [None if (c or 0) < 0 else k & ~15 | (c or 0) & 15 for k, c in enumerate(known)]
            return bitwise.moved([a], order, v.size, S8)
        first = op(op(LANE, "/", 16), "*", 16)
        own = at(view(a, S8), op(first, "+", op(picks, "&", 15)))
        return Lanes(a.type, terms.select(op(picks, ">=", 0), own, terms.number(0, S8)))

    if v.lane == S8:
        table.add("shuffle_*", v, v, (v.whole, v), bytes_)
    if size_of(v.lane) == 4 and v.size in AVX:
        table.add("permutevar8x32_*", v, v, (v, index), lambda a, picks: picked(picks, a))
    if v.size in AVX512:
        table.add("permutexvar_*", v, v, (index, v), picked)
        table.add("permutex2var_*", v, v, (v, index, v), lambda a, picks, b: picked(picks, a, b))


def _parts(table: Builder, v: Register) -> None:
    """Halves and quarters of a vector, and the same bits under another type."""
    n, is_real = v.count, v.lane in REALS
    whole = {F32: "ps", F64: "pd", S64: "si"}
    for other in (lane for lane in whole if lane != v.lane):
        old = whole[other] if other in REALS else f"si{8 * v.size}"
        table.add(f"cast{old}_#", v, v.whole, (register(other, v.size).whole,), same)
    for size in (size for size in ALL if size < v.size):
        _part(table, v, register(v.lane, size), whole[v.lane])
    if v.size in AVX:
        half, w = register(v.lane, 16), n // 2
        suffix = half.name.removeprefix("__")

        def halves(k: int, c: int) -> int | None:
            field = c >> 4 * (k // w)
            return None if field & 8 else (field & 3) * w + k % w

        _add(table, f"set_{suffix}", v, (half, half), lambda k: (k + w) % n)
        _add(table, f"setr_{suffix}", v, (half, half), same)
        for name in ("permute2f128_#", *(() if is_real else ("permute2x128_#",))):
            _add(table, name, v, (v, v, BYTE), halves)
        if not is_real:
            _add(table, "broadcastsi128_#", v, (half,), lambda k: k % w)
    if v.size in AVX512:
        w = n // 4
        for name in {F32: ["f32x4"], F64: ["f64x2"], S64: ["i32x4", "i64x2"]}[v.lane]:
            _add(table, f"broadcast_{name}", v, (register(v.lane, 16),), lambda k: k % w)
            _add(
                table,
                f"shuffle_{name}",
                v,
                (v, v, BYTE),
                lambda k, c: k // (2 * w) * n + (c >> 2 * (k // w) & 3) * w + k % w,
            )


def _part(table: Builder, v: Register, part: Register, letters: str) -> None:
    w, which = part.count, Immediate(range(v.size // part.size))
    wide, narrow = (f"{letters}{8 * each.size}" for each in (v, part))

    def inserted(a: Lanes, b: Lanes, c: int) -> Lanes:
        own = range(c * part.size, (c + 1) * part.size)
        order = [v.size + k - own.start if k in own else k for k in range(v.size)]
        return bitwise.moved([a, b], order, v.size, v.lane)

    _add(table, f"cast{wide}_{narrow}", part, (v,), same, v)
    _add(table, f"zext{narrow}_{wide}", v, (part,), lambda k: k if k < w else None)
    table.add(f"cast{narrow}_{wide}", v, v, (part.whole,), Widened)
    kind = "f" if v.lane in REALS else "i"
    if v.size in AVX:
        names = ["f128_#", *(["i128_#"] if kind == "i" else [])]
    else:
        widths = {F32: (32,), F64: (64,), S64: (32, 64)}[v.lane]
        suffixes = ("*" if kind == "f" else f"epi{width}" for width in widths)
        shapes = (f"{kind}{width}x{8 * part.size // width}" for width in widths)
        names = [f"{shape}_{suffix}" for shape, suffix in zip(shapes, suffixes, strict=True)]
    for name in names:
        _add(table, f"extract{name}", part, (v, which), lambda k, c: c * w + k, v)
        own = name if v.size in AVX else name.partition("_")[0]
        table.add(f"insert{own}", v, v, (v.whole, part.whole, which), inserted)


def _packs(table: Builder, size: int) -> None:
    def packed(lane: Any, a: Expr, b: Expr) -> Expr:
        w = 16 // size_of(a.type)
        picks = [(k // w % 2, k // (2 * w) * w + k % w) for k in range(size // size_of(lane))]
        return terms.saturated(terms.permuted((a, b), picks), lane)

    for v in (register(S16, size), register(S32, size)):
        for name, is_unsigned in (("packs_*", False), ("packus_*", True)):
            lane = terms.integer(size_of(v.lane) // 2, is_unsigned)
            table.add(name, v, register(lane, size), (v, v), partial(packed, lane))
