"""What recover knows of the package `pydsl`: its types, and the names of its macros."""

from dataclasses import dataclass
from math import inf

from recover.ir.nodes import Scalar
from recover.poly.scop import c_types


@dataclass(frozen=True, slots=True)
class Imported:
    """A module, or something in one, by its full name."""

    name: str


@dataclass(frozen=True, slots=True)
class ScalarType:
    name: str
    c_type: Scalar

    @property
    def is_float(self) -> bool:
        return not self.c_type.is_integer

    @property
    def is_unsigned(self) -> bool:
        return self == BOOL or self.c_type.is_unsigned

    @property
    def width(self) -> int:
        bits = c_types.INTEGER_BITS | {"float": 32, "double": 64}
        return 1 if self == BOOL else bits[self.c_type]


@dataclass(frozen=True, slots=True)
class MemRefType:
    """An extent of None is `DYNAMIC`."""

    element: ScalarType
    shape: tuple[int | None, ...]


BOOL = ScalarType("Bool", Scalar.INT)
"""The type of comparisons, which are 0 or 1 as in C."""
INDEX = ScalarType("Index", Scalar.UNSIGNED_LONG)
_C_TYPES = {
    "F32": "float", "F64": "double",
    "SInt8": "signed char", "SInt16": "short", "SInt32": "int", "SInt64": "long",
    "UInt8": "unsigned char", "UInt16": "unsigned short", "UInt32": "unsigned int",
    "UInt64": "unsigned long",
}  # fmt: skip
SCALAR_TYPES = (INDEX, *(ScalarType(name, Scalar(own)) for name, own in _C_TYPES.items()))
DYNAMIC = Imported("pydsl.memref.DYNAMIC")
ARANGE = Imported("pydsl.affine.affine_range")
TRANSFORM = "pydsl.transform."

EXPORTS = {
    "pydsl.affine": ("affine_range", "affine_map", "dimension", "symbol", "integer_set"),
    "pydsl.arith": ("max", "min", "trunc"),
    "pydsl.frontend": ("compile",),
    "pydsl.math": ("abs", "exp", "inf", "pow", "sqrt"),
    "pydsl.memref": ("DYNAMIC", "Dynamic", "MemRef", "MemRefFactory", "alloc", "alloca", "dealloc"),
    "pydsl.scf": ("range",),
    "pydsl.transform": (
        "blockreorder", "decorate_next", "distribute", "distributed_parallel", "fuse", "fuse_into",
        "get_loop", "int_attr", "match_tag", "parallel", "recursively", "reorder", "skew", "tag",
        "tile", "unroll", "vectorize",
    ),
    "pydsl.type": ("AnyOp", "Bool", "F16", *(type_.name for type_ in SCALAR_TYPES)),
}  # fmt: skip
"""What `from … import *` brings, as far as it matters here."""
_MEANINGS: dict[str, Imported | ScalarType | float] = {
    **{f"pydsl.type.{type_.name}": type_ for type_ in SCALAR_TYPES},
    "pydsl.math.inf": inf,
    "pydsl.memref.Dynamic": DYNAMIC,
    "pydsl.memref.MemRef.get": Imported("pydsl.memref.MemRefFactory"),
    "pydsl.memref.MemRef.class_factory": Imported("pydsl.memref.MemRefFactory"),
}


def imported(name: str) -> Imported | ScalarType | float:
    return _MEANINGS.get(name, Imported(name))
