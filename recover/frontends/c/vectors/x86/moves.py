"""Loads, stores, and vectors that are made of numbers or give one."""

from collections.abc import Callable
from functools import partial

from recover.frontends.c.builder.context import Lanes
from recover.frontends.c.vectors import bits as bitwise, terms
from recover.frontends.c.vectors.definitions import Immediate, Memory, Register, Store, same
from recover.frontends.c.vectors.terms import (
    F32,
    F64,
    REALS,
    S32,
    S64,
    SIGNED,
    number,
    op,
    select,
    size_of,
)
from recover.frontends.c.vectors.x86.registers import (
    ALL,
    AVX,
    AVX512,
    SSE,
    TO_AVX2,
    Builder,
    bits,
    integers_like,
    register,
    registers,
    untyped,
)
from recover.ir import build, lanes
from recover.ir.lanes import LANE, at
from recover.ir.nodes import Expr, Place

Places = Callable[[Expr], Place]


def define(table: Builder) -> None:
    for v in registers((*REALS, *SIGNED)):
        _of_numbers(table, v)
        _with_masks(table, v)
        if size_of(v.lane) >= 4:
            _gathers(table, v)
    for v in registers(REALS):
        _of_reals(table, v)
    for size in ALL:
        _of_bytes(table, untyped(size))
    for name in ("sfence", "lfence", "mfence"):
        table.add(name, untyped(16), None, (), lambda: None)
    for name in ("zeroupper", "zeroall"):
        table.add(name, untyped(32), None, (), lambda: None)


def _first(p: Places) -> Expr:
    return build.read(p(build.ZERO))


def _load(p: Places) -> Expr:
    return build.read(p(LANE))


def _in_first(value: Expr) -> Expr:
    return select(lanes.below(1), value, number(0, value.type))


def _of_numbers(table: Builder, v: Register) -> None:
    suffix = "*x" if v.lane == S64 and v.size in TO_AVX2 else "*"
    own = (v.lane,) * v.count
    table.add(f"set1_{suffix}", v, v, (v.lane,), same)
    table.add(f"set_{suffix}", v, v, own, lambda *values: terms.listed(values[::-1]))
    if v != register(S64, 16) and (v.size in TO_AVX2 or size_of(v.lane) >= 4):
        table.add(f"setr_{suffix}", v, v, own, lambda *values: terms.listed(values))
    if v.lane in SIGNED and v.size in TO_AVX2:
        index, bare = Immediate(range(v.count)), terms.integer(size_of(v.lane), is_unsigned=True)
        given, result = register(bare, v.size), S64 if v.lane == S64 else S32
        table.add("extract_*", v, result, (given, index), at)
        table.add("insert_*", v, v, (v, v.lane, index), _inserted)
    if v.lane in REALS:
        name = "cvtss_f32" if v.lane == F32 else "cvtsd_f64"
        table.add(name, v, v.lane, (v,), lambda a: at(a, 0))
    elif v.lane == S32 or v == register(S64, 16):
        width = 8 * size_of(v.lane)
        table.add(f"cvt#_si{width}", v, v.lane, (v,), lambda a: at(a, 0))
        if v.size in SSE:
            table.add(f"cvtsi{width}_#", v, v, (v.lane,), _in_first)


def _inserted(a: Expr, value: Expr, index: int) -> Expr:
    return select(op(LANE, "==", index), value, a)


def _of_reals(table: Builder, v: Register) -> None:
    single, any_place = "ss" if v.lane == F32 else "sd", Memory(v.lane)
    half = v.count // 2
    aligned, written = Memory(v.lane, alignment=v.size), Memory(v.lane, is_written=True)

    def store(p: Places, a: Expr) -> Store:
        return Store(p(LANE), a, v.count)

    def store_half(start: int, p: Places, a: Expr) -> Store:
        return Store(p(LANE), at(a, op(LANE, "+", start)), half)

    def load_half(start: int, a: Expr, p: Places) -> Expr:
        is_loaded = lanes.among(range(start, start + half), range(v.count))
        return select(is_loaded, build.read(p(op(LANE, "-", start))), a)

    table.add("setzero_*", v, v, (), lambda: number(0, v.lane))
    table.add("load_*", v, v, (aligned,), _load)
    table.add("loadu_*", v, v, (any_place,), _load)
    table.add("storeu_*", v, None, (written, v), store)
    for name in ("store_*", "stream_*"):
        table.add(name, v, None, (aligned._replace(is_written=True), v), store)
    if v.size in AVX or v == register(F32, 16):
        table.add(f"broadcast_{single}", v, v, (any_place,), _first)
    if v.size in AVX:
        table.add("broadcast_*", v, v, (any_place,), lambda p: build.read(p(op(LANE, "%", half))))
    if v.size in SSE:
        for name in ("load1_*", "load_*1", *(["loaddup_*"] if v.lane == F64 else [])):
            table.add(name, v, v, (any_place,), _first)
        table.add("set_*1", v, v, (v.lane,), same)
        table.add(f"set_{single}", v, v, (v.lane,), _in_first)
        table.add(f"load_{single}", v, v, (any_place,), lambda p: _in_first(_first(p)))
        table.add(f"store_{single}", v, None, (written, v), lambda p, a: Store(p(LANE), a, 1))
        for name, start in (("l", 0), ("h", half)):
            own = f"{name}_{'pi' if v.lane == F32 else 'pd'}"
            table.add(f"store{own}", v, None, (written, v), partial(store_half, start))
            table.add(f"load{own}", v, v, (v, any_place), partial(load_half, start))


def _of_bytes(table: Builder, v: Register) -> None:
    whole = Memory(None, size=v.size)
    aligned = whole._replace(alignment=v.size)
    loads = {"load_#": aligned, "stream_load_#": aligned, "loadu_#": whole}
    stores = {"store_#": aligned, "stream_#": aligned, "storeu_#": whole}
    if v.size in TO_AVX2:
        loads["lddqu_#"] = whole
    if v.size in SSE:
        parts = {f"u_si{8 * size}": Memory(None, size=size) for size in (4, 8)}
        for name, part in (parts | {"l_epi64": Memory(None, size=8)}).items():
            loads[f"load{name}"] = stores[f"store{name}"] = part
    for width in (8, 16, 32, 64):
        loads[f"loadu_epi{width}"] = stores[f"storeu_epi{width}"] = whole
        if width >= 32:
            loads[f"load_epi{width}"] = stores[f"store_epi{width}"] = aligned
    for name, place in loads.items():
        table.add(name, v, v, (place,), same)
    for name, place in stores.items():
        table.add(name, v, None, (place._replace(is_written=True), v), same)
    table.add("setzero_#", v, v, (), lambda: number(0, S64))


def _with_masks(table: Builder, v: Register) -> None:
    """A lane that is off is neither loaded nor stored."""
    k, zero = bits(v), number(0, v.lane)

    def store(p: Places, test: Expr, a: Expr) -> Store:
        return Store(p(LANE), a, v.count, test)

    def load(old: Expr, test: Expr, p: Places) -> Expr:
        return select(test, _load(p), old)

    for u, alignment in (("u", 0), ("", v.size))[: 1 + (size_of(v.lane) >= 4)]:
        place = Memory(v.lane, alignment=alignment)
        table.add(f"mask_load{u}_*", v, v, (v, k, place), load)
        table.add(f"maskz_load{u}_*", v, v, (k, place), partial(load, zero))
        table.add(f"mask_store{u}_*", v, None, (place._replace(is_written=True), k, v), store)
    table.add("mask_mov_*", v, v, (v, k, v), lambda old, test, a: select(test, a, old))
    table.add("maskz_mov_*", v, v, (k, v), lambda test, a: select(test, a, zero))
    table.add("mask_blend_*", v, v, (k, v, v), lambda test, a, b: select(test, b, a))
    if v.size in TO_AVX2 and size_of(v.lane) >= 4:
        mask, place, is_on = integers_like(v), Memory(v.lane), terms.is_negative
        table.add("maskload_*", v, v, (place, mask), lambda p, m: load(zero, is_on(m), p))
        operands = place._replace(is_written=True), mask, v
        table.add("maskstore_*", v, None, operands, lambda p, m, a: store(p, is_on(m), a))


def _gathers(table: Builder, v: Register) -> None:
    """They are read where the scale keeps to whole elements."""
    size = size_of(v.lane)
    scale, place = Immediate([own for own in (4, 8) if own >= size]), Memory(v.lane)

    def gather(p: Places, index: Expr, scale: int) -> Expr:
        return build.read(p(index if scale == size else op(build.cast(index, S64), "*", 2)))

    def some(old: Expr, p: Places, index: Expr, mask: Lanes, scale: int) -> Expr:
        return select(bitwise.highest(mask, v.lane), gather(p, index, scale), old)

    for lane in (S32, S64)[: size // 4]:
        name, index = f"i{8 * size_of(lane)}gather_*", register(lane, v.count * size_of(lane))
        if v.size in AVX512:
            table.add(name, v, v, (index, place, scale), lambda i, p, s: gather(p, i, s))
        else:
            table.add(name, v, v, (place, index, scale), gather)
            table.add(f"mask_{name}", v, v, (v, place, index, v.whole, scale), some)
