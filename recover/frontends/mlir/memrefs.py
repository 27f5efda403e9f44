"""Memrefs as variables of the IR, and views as maps to those variables' subscripts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recover.frontends.mlir.maps import index, plus, times
from recover.frontends.mlir.ops import Op
from recover.frontends.mlir.vocabulary import C_TYPES, memref_parts
from recover.ir import build
from recover.ir.nodes import Array, Element, Expr, Place, Pointer, Scalar, Type, Var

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


def array_type(type_: str, extents: Sequence[Expr]) -> Type:
    """With no extents, that of an element."""
    result: Type = Scalar(C_TYPES[memref_parts(type_)[1]])
    for extent in reversed(extents):
        result = Array(result, extent)
    return result


class Axis(NamedTuple):
    """A subscript of the root: `offset`, plus `stride` times the view's next if it `is_kept`."""

    offset: Expr = index(0)
    stride: Expr = index(1)
    is_kept: bool = True


class View(NamedTuple):
    """A memref. Its `root` is an array, a scalar or a pointer to rows, and with no `axes` is it."""

    root: Var
    extents: tuple[Expr, ...]
    axes: tuple[Axis, ...] = ()

    @property
    def pointer(self) -> Expr:
        """To the root's first row."""
        if isinstance(self.root.type, Pointer):
            return build.read(self.root)
        return (build.decayed if isinstance(self.root.type, Array) else build.address)(self.root)

    def element(self, subscripts: Sequence[Expr]) -> Place:
        if self.axes:
            own = iter(subscripts)
            subscripts = [
                plus(a.offset, times(a.stride, next(own))) if a.is_kept else a.offset
                for a in self.axes
            ]
        place: Place = self.root
        if isinstance(self.root.type, Pointer):
            first, *subscripts = subscripts or [index(0)]
            place = build.deref(build.offset(self.pointer, first))
        for subscript in subscripts:
            place = Element(place, subscript)
        return place

    def subview(self, op: Op, operands: Sequence[Expr]) -> View:
        """The result of `memref.subview`, given its dynamic offsets, sizes and strides."""
        given = iter(operands)
        offsets, sizes, strides = (
            [next(given) if n == _DYNAMIC else index(n) for n in op.properties[f"static_{key}"]]
            for key in ("offsets", "sizes", "strides")
        )
        kept = list(_kept(op))
        parts = zip(offsets, strides, kept, strict=True)
        axes = []
        for axis in self.axes or [Axis()] * len(self.extents):
            if axis.is_kept:
                offset, stride, is_kept = next(parts)
                start = plus(axis.offset, times(axis.stride, offset))
                axes.append(Axis(start, times(axis.stride, stride), is_kept))
            else:
                axes.append(axis)
        extents = (size for size, is_kept in zip(sizes, kept, strict=True) if is_kept)
        return View(self.root, tuple(extents), tuple(axes))


def _kept(subview: Op) -> Iterator[bool]:
    """Whether the result has each dimension. Of several of size 1, any may be the one dropped."""
    shape = memref_parts(subview.results[0].type)[0]
    for size in subview.properties["static_sizes"]:
        is_kept = size != 1 or shape[:1] == ["1"]
        shape = shape[1:] if is_kept else shape
        yield is_kept
