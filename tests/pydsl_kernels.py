"""PyDSL files for tests, from a kernel's body."""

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
