"""Memrefs as variables of the IR, and views as maps to those variables' subscripts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from recover.ir import build
from recover.ir.extract.model import Model
from recover.ir.nodes import (
    Array,
    Const,
    Element,
    Expr,
    Function,
    Place,
    Pointer,
    Scalar,
    Type,
    Var,
)
from recover.poly.row import Row
from recover.poly.scop import kernel


def index(value: int) -> Const:
    return Const(Scalar.LONG, value)


def plus(left: Expr, right: Expr) -> Expr:
    if build.number_in(left) == 0:
        return right
    return left if build.number_in(right) == 0 else build.binary(left, "+", right)


def times(left: Expr, right: Expr) -> Expr:
    is_right = build.number_in(left) == 1 or build.number_in(right) == 0
    return right if is_right else build.binary(left, "*", right)


def array_type(element: Type, extents: Sequence[Expr]) -> Type:
    """With no extents, that of an element."""
    for extent in reversed(extents):
        element = Array(element, extent)
    return element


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


def passed(var: Var, element: Type, extents: Sequence[Expr]) -> View:
    """A memref that comes from elsewhere. Its root is a copy of `var` that points to its rows."""
    rows = Pointer(array_type(element, extents[1:]))
    return View(replace(var, type=rows, length=extents[0] if extents else None), tuple(extents))


def with_arguments(model: Model, function: Function) -> tuple[kernel.Array, ...]:
    """The SCoP's arrays after all the function's memrefs and numbers, used or not, in its order."""
    arrays, found = {array.name: array for array in model.scop.arrays}, []
    for var in function.arguments:
        name, type_ = model.names.get(var, var.name), var.type
        extents: list[Expr | None] = [var.length] if var.length else []
        if name in arrays and model.arrays[name].root is var:
            found.append(arrays.pop(name))
        elif not (var.is_extent or name in model.arrays or name in model.parameters):
            type_ = type_.target if isinstance(type_, Pointer) else type_
            while isinstance(type_, Array):
                extents.append(type_.extent)
                type_ = type_.element
            rows = (Row.number(int(e.value)) if isinstance(e, Const) else None for e in extents)
            if isinstance(type_, Scalar):
                found.append(kernel.Array(name, str(type_), tuple(rows)))
    return (*found, *arrays.values())
