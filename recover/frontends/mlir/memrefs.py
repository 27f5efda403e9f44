"""The types of memrefs, and the ops that make views of them."""

from collections.abc import Iterator, Sequence

from recover.frontends.memrefs import Axis, View, index, plus, times
from recover.frontends.mlir.ops import Op
from recover.frontends.mlir.vocabulary import C_TYPES, memref_parts
from recover.ir.nodes import Expr, Scalar

_DYNAMIC = -(2**63)


def is_array(type_: str) -> bool:
    """Whether it is a ranked memref of numbers."""
    return type_.startswith("memref") and memref_parts(type_)[1] in C_TYPES


def is_exact_cast(cast: Op) -> bool:
    """Whether a `memref.cast` of an array promises nothing of strides that its type leaves open."""
    source, result = cast.operands[0].type, cast.results[0].type
    (shape, _, old), new = memref_parts(source), memref_parts(result)[2]
    promises_nothing = "*" in result or ("?" in new and not any(map(str.isdigit, new)))
    return is_array(source) and (old == new or "?" not in (old or shape[1:]) or promises_nothing)


def extents_of(type_: str, dynamic: Sequence[Expr]) -> tuple[Expr, ...]:
    given = iter(dynamic)
    return tuple(next(given) if n == "?" else index(int(n)) for n in memref_parts(type_)[0])


def element_of(type_: str) -> Scalar:
    """The type in which a number, or an element of a memref, is stored."""
    return Scalar(C_TYPES[memref_parts(type_)[1]])


def mixed(static: Sequence[int], dynamic: Iterator[Expr]) -> list[Expr]:
    """A list of which an attribute has the numbers, and operands have the rest."""
    return [next(dynamic) if n == _DYNAMIC else index(n) for n in static]


def subview(whole: View, op: Op, operands: Sequence[Expr]) -> View:
    """The result of `memref.subview`, given its dynamic offsets, sizes and strides."""
    given = iter(operands)
    offsets, sizes, strides = (
        mixed(op.properties[f"static_{key}"], given) for key in ("offsets", "sizes", "strides")
    )
    kept = list(_kept(op))
    parts = zip(offsets, strides, kept, strict=True)
    axes = []
    for axis in whole.axes or [Axis()] * len(whole.extents):
        if axis.is_kept:
            offset, stride, is_kept = next(parts)
            start = plus(axis.offset, times(axis.stride, offset))
            axes.append(Axis(start, times(axis.stride, stride), is_kept))
        else:
            axes.append(axis)
    extents = (size for size, is_kept in zip(sizes, kept, strict=True) if is_kept)
    return View(whole.root, tuple(extents), tuple(axes))


def _kept(subview: Op) -> Iterator[bool]:
    """Whether the result has each dimension. Of several of size 1, any may be the one dropped."""
    shape = memref_parts(subview.results[0].type)[0]
    for size in subview.properties["static_sizes"]:
        is_kept = size != 1 or shape[:1] == ["1"]
        shape = shape[1:] if is_kept else shape
        yield is_kept
