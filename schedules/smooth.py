"""Two sweeps of a stencil, fused and tiled. recover reads this file without running it."""

from pydsl.affine import affine_range as arange
from pydsl.frontend import compile
from pydsl.memref import DYNAMIC, MemRef
from pydsl.transform import decorate_next, fuse, match_tag, tag, tile
from pydsl.type import F32, AnyOp, Index

Vector = MemRef[F32, DYNAMIC]


def fuse_and_tile(kernel: AnyOp):
    fuse(match_tag(kernel, "there"), match_tag(kernel, "back"), 1)
    tile(match_tag(kernel, "time"), [8, 32], 4)


@compile(transform_seq=fuse_and_tile)
def smooth(steps: Index, n: Index, A: Vector, B: Vector):
    half: F32 = 0.5
    decorate_next(tag("time"))
    for _ in arange(steps):
        decorate_next(tag("there"))
        for i in arange(1, n - 1):
            B[i] = half * (A[i - 1] + A[i + 1])
        decorate_next(tag("back"))
        for i in arange(1, n - 1):
            A[i] = half * (B[i - 1] + B[i + 1])
