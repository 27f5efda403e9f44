"""The intrinsics of SSE, AVX, AVX2, FMA and AVX-512, after Intel's Intrinsics Guide."""

from functools import cache

from recover.frontends.c.vectors.definitions import Table
from recover.frontends.c.vectors.x86 import arithmetic, moves, shuffles
from recover.frontends.c.vectors.x86.registers import Builder


@cache
def table() -> Table:
    builder = Builder()
    for part in (arithmetic, moves, shuffles):
        part.define(builder)
    return builder.table
