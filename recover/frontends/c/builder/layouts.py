"""The sizes and alignments of types, and why some have none."""

from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, Layout, UnreadError
from recover.ir.nodes import Array, Foreign, Pointer, Record, Scalar, Type, Vector
from recover.poly.scop import c_types

_REAL_SIZES = {Scalar.FLOAT: 4, Scalar.DOUBLE: 8}


class IncompleteTypeError(UnreadError):
    """A layout waits for that of a record that is still being filled in."""


def layout(cx: Context, type_: Type) -> Layout:
    match type_:
        case Pointer():
            return Layout(8, 8)
        case Scalar.LONG_DOUBLE:
            size = int(cx.file.predefined.get("__SIZEOF_LONG_DOUBLE__", 16))
            return Layout(size, size)
        case Scalar():
            size = _REAL_SIZES.get(type_) or (c_types.INTEGER_BITS[type_] + 7) // 8
            return Layout(size, size)
        case Vector():
            return Layout(type_.size, type_.alignment or type_.size)
        case Array():
            if (count := element_count(type_)) is None:
                raise UnreadError("the size of this array is not known")
            size, alignment = layout(cx, type_.element)
            return Layout(size * count, alignment)
        case Record() if type_ in cx.file.postponed:
            cx.file.postponed.pop(type_)()
    if type_ in cx.file.open_records or type_ in cx.file.postponed:
        raise IncompleteTypeError(cause_for(cx, type_))
    if type_ not in cx.file.layouts:
        raise UnreadError(cause_for(cx, type_))
    return cx.file.layouts[type_]


def require_size(cx: Context, type_: Type) -> None:
    """Refuse a type whose values cannot be copied or counted."""
    while isinstance(type_, Array):
        type_ = type_.element
    if isinstance(type_, Foreign):
        raise UnreadError(cause_for(cx, type_))
    if isinstance(type_, Record):
        layout(cx, type_)


def cause_for(cx: Context, type_: Foreign | Record) -> str:
    """Why values of a type are not read."""
    if type_ in cx.file.causes:
        return cx.file.causes[type_]
    if isinstance(type_, Record):
        return f"{type_.name} is not defined in this file"
    if "(" in type_.digest:
        return "pointers to functions are not followed; call the function by its name"
    return f"the type {type_.digest} is not read"


def element_count(type_: Array) -> int | None:
    return None if type_.extent is None else evaluate(type_.extent)
