"""Lowering calls of intrinsics, of the built-in functions on vectors, and of helpers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from recover.frontends.c.builder import attributes
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, Lanes, Qualified, UnreadError
from recover.frontends.c.builder.operations import converted
from recover.frontends.c.builder.parsing import Node
from recover.frontends.c.builder.sequencing import unsequenced
from recover.frontends.c.vectors import memory, operators, passing, terms
from recover.frontends.c.vectors.definitions import (
    Bits,
    Immediate,
    Intrinsic,
    Kind,
    Memory,
    Register,
    Store,
    Widened,
)
from recover.ir import build, lanes, walk
from recover.ir.nodes import Assign, Expr, Pointer, Scalar, Vector
from recover.support.errors import Span

Lowering = Callable[[Context, str, list[Node], Span], Expr | None]
_BITS = {"__mmask8": terms.U8, "__mmask16": terms.U16, "__mmask32": terms.U32}


def intrinsic(cx: Context, name: str) -> Intrinsic | None:
    """The tables are built only for a file that includes a stand-in header."""
    if name in cx.file.index.declarations or cx.local(name) is not None:
        return None
    if "__recover_x86" in cx.file.index.type_names and name.startswith("_"):
        from recover.frontends.c.vectors import x86

        return x86.table().get(name)
    if "__recover_neon" in cx.file.index.type_names and name.startswith("v"):
        from recover.frontends.c.vectors import neon

        return neon.table().get(name)
    return None


def lowering_of(cx: Context, name: str) -> Lowering | None:
    """None for a function that has nothing to do with vectors, or is not known."""
    if (
        name in operators.BUILT_IN
        or intrinsic(cx, name)
        or passing.signature_with_vectors(cx, name)
    ):
        return _call
    return None


def _call(cx: Context, name: str, arguments: list[Node], span: Span) -> Expr | None:
    values = unsequenced(cx, *(partial(cx.value, argument) for argument in arguments))
    if name in operators.BUILT_IN:
        return operators.BUILT_IN[name](cx, values)
    if (own := intrinsic(cx, name)) is None:
        return passing.call(cx, name, values, span)
    if len(values) != len(own.operands):
        raise UnreadError(f"{name} takes {len(own.operands)} arguments, not {len(values)}")
    if own.is_unordered:
        attributes.allow_regrouping(cx, name, span)
        if "_min_" in name or "_max_" in name:
            cx.allow(f"{name} gets no NaN, and the sign of its zero does not matter", span)
    found = _applied(cx, own, [*map(partial(_checked, cx, name, span), own.operands, values)], span)
    return found and replace(found, span=span)


def _type_of(cx: Context, kind: Register) -> Vector:
    found = cx.file.context().lookup(kind.name)
    assert isinstance(found, Qualified) and isinstance(found.type, Vector)
    return found.type


def _checked(cx: Context, name: str, span: Span, kind: Kind, value: Expr) -> Any:
    """An argument as `Lanes` in the lanes that it is used with, as a pointer, or as a number."""
    match kind:
        case Register():
            vector = converted(value, _type_of(cx, kind))
            assert isinstance(vector, Lanes)
            if walk.measure(vector.term)[0] > memory.MOST_NODES:
                vector = memory.saved(cx, vector)
            term = vector.term if kind.is_whole else memory.view(vector, kind.lane)
            return Lanes(vector.type, term, vector.retyped if kind.is_whole else None, span=span)
        case Immediate():
            if (known := evaluate(value)) not in kind.values:
                raise UnreadError(f"{name} is read only with a constant in its range here")
            return known
        case Memory():
            if not isinstance(value.type, Pointer):
                raise UnreadError(f"{name} takes a pointer")
            memory.require_alignment(cx, value, kind.alignment, span)
            if "mask" in name:  # No lane may use it.
                return memory.held(cx, value, 1, span)
            return memory.steady(cx, value) if kind.is_written else value
        case Bits():
            return _test_of(cx, kind, value, span)
    return terms.cast(value, kind) if isinstance(value.type, Scalar) else converted(value, kind)


def _test_of(cx: Context, kind: Bits, value: Expr, span: Span) -> Expr:
    if (known := memory.test_in(cx, value)) and known[1] == kind.count:
        return known[0]
    number = converted(value, _BITS.get(kind.name, terms.U64))
    if lanes.is_known(number) and (test := lanes.affine_bit(number, kind.count)):
        return test
    return lanes.bit(memory.held(cx, number, 1, span))


def _applied(cx: Context, own: Intrinsic, values: Sequence[Any], span: Span) -> Expr | None:
    first = own.operands[0] if own.operands else None
    if isinstance(first, Memory) and first.lane is None:
        if first.is_written:
            memory.write_at(cx, values[0], own.define(*values[1:]), first.size, span)
            return None
        assert isinstance(own.result, Register)
        return memory.read_at(cx, values[0], _type_of(cx, own.result), first.size)

    def defined(given: Sequence[Any]) -> Any:
        return own.define(*map(partial(_operand, cx), own.operands, given))

    found = defined(values)
    if isinstance(found, Widened) and isinstance(own.result, Register):
        return memory.widened(cx, found.value, _type_of(cx, own.result))
    settled = [_settled(cx, value, own.result, found, span) for value in values]
    if any(new is not old for new, old in zip(settled, values, strict=True)):
        found = defined(settled)
    match own.result:
        case Register() as kind:
            if isinstance(found, Lanes):
                return replace(found, type=_type_of(cx, kind))
            if found == terms.number(0, found.type):
                return memory.zeros(_type_of(cx, kind))
            return Lanes(_type_of(cx, kind), found)
        case Bits(name, count):
            test = terms.op(memory.held(cx, found, count, span), "!=", 0)
            number = cx.temporary(type_ := _BITS.get(name, terms.U64), "mask")
            cx.emit(Assign(number, terms.packed(test, count, type_), span=span))
            cx.file.lane_tests[number] = test, count
            return build.read(number)
        case Scalar() as type_:
            return terms.cast(found, type_)
    if isinstance(found, Store):
        memory.store(cx, found.place, found.term, found.count, span, found.test)
    return None


def _operand(cx: Context, kind: Kind, value: Any) -> Any:
    if isinstance(kind, Memory):
        assert kind.lane
        memory.note_use(cx, value, kind.lane)
        return partial(memory.element, value, kind.lane)
    return value.term if isinstance(kind, Register) and not kind.is_whole else value


def _settled(cx: Context, value: Any, result: Kind | None, found: Any, span: Span) -> Any:
    """An operand is stored first, unless the result evaluates all of it anyway."""
    if isinstance(found, Store):
        term, count = found.test or found.term, found.count
    else:
        term = found.term if isinstance(found, Lanes) else found or build.ZERO
        count = result.count if isinstance(result, Bits) else 1
        if isinstance(result, Register):
            count = result.size // terms.size_of(term.type)
    if isinstance(value, Lanes):
        return value if memory.is_taken_whole(value, term, count) else memory.saved(cx, value)
    if isinstance(value, Expr) and isinstance(value.type, Scalar):
        number = terms.plain(value)
        if not (lanes.is_harmless(number) or lanes.is_strict_in(term, number)):
            return memory.held(cx, value, 1, span)
    return value
