"""PyDSL files for tests, from a kernel's body."""

import math
from textwrap import dedent, indent

from recover.support.errors import Text

IMPORTS = """\
from pydsl.affine import affine_map as am, affine_range as arange, dimension as D, symbol as S
from pydsl.affine import integer_set as iset
from pydsl.frontend import compile
from pydsl.math import abs, exp, inf, pow, sqrt
from pydsl.memref import DYNAMIC, MemRef, MemRefFactory, alloc, alloca, dealloc
from pydsl.transform import *
from pydsl.type import *
from pydsl import arith
"""
VECTORS = "n: Index, A: MemRef[F32, DYNAMIC], B: MemRef[F32, DYNAMIC]"
NAN = math.nan
# Kernels whose meaning is not Python's or C's: the element type, the body, and the four
# elements of A before and after.
MEANINGS = {
    "bounds": (
        "SInt32", "for i in arange(max(4 - 3, 0), min(9, 4), 2):\n A[i] = 7",
        [0, 0, 0, 0], [0, 7, 0, 7],
    ),
    "steps start at the larger bound": (
        "SInt32", "for i in arange(3):\n for j in arange(max(i, 1), 4, 2):\n  A[j] = A[j] + 1",
        [0, 0, 0, 0], [0, 2, 1, 2],
    ),
    "subscripts round down": (
        "SInt32", "for i in arange(4):\n A[(i - 1) % 4] = A[(i - 1) // 2 + 1] + 10",
        [1, 2, 3, 4], [12, 12, 13, 11],
    ),
    "explicit maps": (
        "SInt32", "for i in arange(am(1), am(S(4))):\n A[am(D(i) - 1)] = A[am(D(i))]",
        [1, 2, 3, 4], [2, 3, 4, 4],
    ),
    "division rounds down": (
        "SInt32", "for i in arange(4):\n A[i] = A[i] // 2 * 100 + 7 // A[i]",
        [-7, 7, -4, 2], [-401, 301, -202, 103],
    ),
    "narrow integers wrap at each step": (
        "UInt8", "for i in arange(4):\n A[i] = (A[i] + 200) // 2",
        [0, 56, 100, 255], [100, 0, 22, 99],
    ),
    "negation and inversion": (
        "SInt8", "for i in arange(4):\n A[i] = abs(~A[i]) + -A[i] * 2",
        [0, -1, 100, -128], [1, 2, -99, 127],
    ),
    "trunc": (
        "UInt8", "for i in arange(4):\n A[i] = arith.trunc(UInt32(A[i]) * 300 // 7, UInt8)",
        [0, 1, 7, 255], [0, 42, 44, 176],
    ),
    "an index below 0 is large": (
        "UInt32", "for i in arange(4):\n if i - 1 < 2:\n  A[i] = i\n else:\n  A[i] = 9",
        [0, 0, 0, 0], [9, 1, 2, 9],
    ),
    "and so it is as a value": (
        "F32", "for i in arange(4):\n A[i] = F32(i - 1) if i - 2 >= 1 else F32(5)",
        [0, 0, 0, 0], [2.0**64, 0, 5, 2],
    ),
    "the left operand's type wins": (
        "F64", "for i in arange(4):\n A[i] = F32(1) + A[i]",
        [2.0**-30, 0.5, 0, 0], [1, 1.5, 1, 1],
    ),
    "a number takes the other's type": (
        "F64", "for i in arange(4):\n A[i] = 0.1 * F32(A[i]) + 1 / 4",
        [1, 0, 0, 0], [0.3499999940395355, 0.25, 0.25, 0.25],
    ),
    "NaN is not unequal": (
        "F32", "for i in arange(4):\n A[i] = F32(A[i] != 1)",
        [NAN, 1, 2, 0], [0, 0, 1, 1],
    ),
    "NaN wins a maximum": (
        "F32", "for i in arange(4):\n A[i] = arith.min(arith.max(A[i], 1), inf)",
        [NAN, 0, 2, -3], [NAN, 1, 2, 1],
    ),
    "math": (
        "F64", "for i in arange(4):\n A[i] = pow(sqrt(abs(A[i])), F64(3)) * exp(F64(0))",
        [-4, 9, 0, 1], [8, 27, 0, 1],
    ),
    "a name keeps what was loaded": (
        "SInt32", "for i in arange(2):\n old = A[i]\n A[i] = A[3 - i]\n A[3 - i] = old",
        [1, 2, 3, 4], [4, 3, 2, 1],
    ),
    "also through a loop": (
        "SInt32", "first = A[0] * 2\nfor i in arange(4):\n A[i] = A[i] + first",
        [1, 2, 3, 4], [3, 4, 5, 6],
    ),
    "and through other names": (
        "SInt32",
        "for i in arange(3):\n x = A[i]\n y = x + A[3]\n A[3] = 0\n A[i] = 5\n A[3] = x + y",
        [1, 2, 3, 4], [5, 5, 5, 16],
    ),
    "a swap": (
        "SInt32", "for i in arange(3):\n A[i], A[i + 1] = A[i + 1], A[i]",
        [1, 2, 3, 4], [2, 3, 4, 1],
    ),
    "two targets": (
        "SInt32", "for i in arange(1):\n A[0] = A[1] = A[0] + 1",
        [1, 0, 0, 0], [2, 2, 0, 0],
    ),
    "a test on data is made once": (
        "SInt32", "for i in arange(4):\n if A[i] > 0:\n  A[i] = -A[i]\n else:\n  A[i] = 100",
        [1, -2, 0, 4], [-1, 100, 100, -4],
    ),
    "a loop under such a test": (
        "SInt32", "if A[0] > 0 and not A[1] > 5:\n for i in arange(4):\n  A[i] = -1",
        [1, 2, 3, 4], [-1, -1, -1, -1],
    ),
    "names merge after branches": (
        "SInt32",
        "for i in arange(4):\n x = A[i]\n if 0 < x < 3:\n  A[i] = 0\n  x = x * 10\n A[i] = x + 1",
        [1, -2, 2, 4], [11, -1, 21, 5],
    ),
    "an alias": (
        "SInt32", "C = A\nfor i in arange(3):\n x = A[i + 1]\n C[i + 1] = 0\n C[i] = x",
        [1, 2, 3, 4], [2, 3, 4, 0],
    ),
}  # fmt: skip


def pydsl(body, arguments=VECTORS, *, before="", sequence=None, returns=""):
    """The kernel is `k`, and the sequence's argument `root`."""
    parts = [IMPORTS, dedent(before)]
    if sequence is not None:
        parts.append(f"def steps(root: AnyOp):\n{_block(sequence)}")
    setting = "" if sequence is None else "transform_seq=steps"
    parts.append(f"@compile({setting})\ndef k({arguments}){returns}:\n{_block(body)}")
    return Text("k.py", "\n".join(parts))


def _block(code):
    return indent(dedent(code).strip("\n"), "    ") + "\n"
