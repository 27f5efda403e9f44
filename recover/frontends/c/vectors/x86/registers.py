"""The types of x86's vectors, and the names that its intrinsics get from them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from recover.frontends.c.vectors import terms
from recover.frontends.c.vectors.definitions import (
    Bits,
    Immediate,
    Intrinsic,
    Kind,
    Register,
    Table,
)
from recover.frontends.c.vectors.terms import F32, F64, SIGNED, UNSIGNED, size_of
from recover.ir.nodes import Expr, Scalar

ALL, TO_AVX2, SSE, WIDE, AVX, AVX512 = (16, 32, 64), (16, 32), (16,), (32, 64), (32,), (64,)
BYTE = Immediate(range(256))
SUFFIXES = {
    F32: "ps", F64: "pd",
    **{lane: f"epi{8 * size_of(lane)}" for lane in SIGNED},
    **{lane: f"epu{8 * size_of(lane)}" for lane in UNSIGNED},
}  # fmt: skip


def register(lane: Scalar, size: int) -> Register:
    """One of at least 16 bytes."""
    size = max(size, 16)
    return Register(f"__m{8 * size}{ {F32: '', F64: 'd'}.get(lane, 'i') }", lane, size)


def registers(lanes: Sequence[Scalar], sizes: Sequence[int] = ALL) -> Iterator[Register]:
    return (register(lane, size) for lane in lanes for size in sizes)


def untyped(size: int) -> Register:
    return register(terms.S64, size).whole


def integers_like(v: Register) -> Register:
    return register(terms.integer(size_of(v.lane)), v.size)


def bits(v: Register) -> Bits:
    return Bits(f"__mmask{max(8, v.count)}", v.count)


def name_of(pattern: str, v: Register) -> str:
    """`add_*` is `_mm256_add_ps` for eight floats. `#` stands for `ps`, `pd` or `si256`."""
    whole = SUFFIXES[v.lane] if v.lane in terms.REALS else f"si{8 * v.size}"
    prefix = "_mm_" if v.size == 16 else f"_mm{8 * v.size}_"
    return prefix + pattern.replace("*", SUFFIXES[v.lane]).replace("#", whole)


class Builder:
    def __init__(self) -> None:
        self.table: Table = {}

    def add(
        self,
        pattern: str,
        v: Register,
        result: Kind | None,
        operands: Sequence[Kind],
        define: Callable[..., Any],
        is_unordered: bool = False,
    ) -> None:
        self.table[name_of(pattern, v)] = Intrinsic(result, (*operands,), define, is_unordered)

    def masked(
        self,
        pattern: str,
        v: Register,
        operands: Sequence[Kind],
        define: Callable[..., Expr],
        sizes: Sequence[int] = ALL,
    ) -> None:
        """With AVX-512's forms, in which a lane that is off keeps a value or is zero.

        `sizes` are those that have the form without a mask.
        """

        def merging(old: Expr, test: Expr, *rest: Any) -> Expr:
            return terms.select(test, define(*rest), old)

        def zeroing(test: Expr, *rest: Any) -> Expr:
            return merging(terms.number(0, v.lane), test, *rest)

        if v.size in sizes:
            self.add(pattern, v, v, operands, define)
        self.add(f"mask_{pattern}", v, v, (v, bits(v), *operands), merging)
        self.add(f"maskz_{pattern}", v, v, (bits(v), *operands), zeroing)
