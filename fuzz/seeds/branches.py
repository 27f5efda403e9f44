from pydsl import arith
from pydsl.affine import affine_range as arange
from pydsl.frontend import compile
from pydsl.math import sqrt
from pydsl.memref import DYNAMIC, MemRefFactory, alloca
from pydsl.transform import distribute, get_loop, int_attr, match_tag, recursively, tag, unroll  # noqa: F401
from pydsl.type import F64, AnyOp, Index, UInt8

WIDTH = 4 * 8
Rows = MemRefFactory((DYNAMIC, WIDTH), F64)


def steps(root: AnyOp):
    parts = distribute(match_tag(root, "last"), 2)
    unroll(get_loop(parts, 1), factor=2)


@compile(globals(), transform_seq=steps)
def norms(n: Index, A: Rows, scale: UInt8) -> F64:
    total = alloca((1,), F64)
    total[0] = 0
    for i in arange(max(0, n - 9), min(n, 99), 2):
        old = A[i, 0]
        if i - 1 < n // 2:
            A[i, 0] = arith.max(old, scale // 3)
        elif old != 0 and not old > 1:
            old = sqrt(old) if old > 0 else -old
        total[0] += old
    """@tag("last")"""
    for j in arange(WIDTH):
        with recursively(int_attr("set", 0)):
            A[0, j] = A[1, j % 4]
        with recursively(int_attr("set", 1)):
            A[2, j] = F64(j)
    return total[0]
