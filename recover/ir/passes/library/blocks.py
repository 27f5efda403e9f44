"""Loops that fill or copy blocks of memory.

A count is compared as the `size_t` that it is, so extraction sees that it must not be negative.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from recover.ir import build, cells, nodes as ir, walk
from recover.ir.nodes import Body, Const, Expr, Place, Pointer, Scalar, Stmt, Type, Var
from recover.ir.passes.library import sizes
from recover.ir.passes.library.sizes import Product
from recover.poly.scop import c_types
from recover.support.errors import Span

BYTES = (Scalar.CHAR, Scalar.SIGNED_CHAR, Scalar.UNSIGNED_CHAR)
_Action = Callable[[Sequence[Place]], Body]
"""What to do with one number from each of the blocks."""


def target_of(pointer: Expr) -> Type:
    assert isinstance(pointer.type, Pointer)
    return pointer.type.target


class Blocks:
    """Equally large blocks of memory: so many `rows` as the product of the `lengths`.

    A pointer leads to those rows, or to their elements. The `opening` evaluates the arguments.
    """

    def __init__(
        self, pointers: list[Expr], lengths: list[Product], rows: Type, span: Span | None
    ) -> None:
        self._rows, self._span = rows, span
        self.opening: list[Stmt] = []
        self._lengths = [self._held(length.value) for length in lengths]
        self.pointers = [*map(self._held, pointers)]

    def _held(self, value: Expr) -> Expr:
        if not cells.read_by(value):
            return value
        var = Var("value", value.type, ir.Storage.TEMPORARY)
        self.opening.append(ir.Assign(var, value, span=self._span))
        return build.read(var)

    def filled(self, byte: Expr) -> Body | None:
        element = sizes.innermost(self._rows)
        known = sizes.constant(byte)
        if element in BYTES and known is None:
            value = self._held(build.cast(byte, element))
            return self._each(lambda places: (self._assign(places[0], value),))
        is_integer = build.is_integer(element) and element != Scalar.BOOL
        if known is None or (known % 256 and not is_integer):
            return None
        pattern = int.from_bytes([known % 256] * 8, "little")

        def fill(places: Sequence[Place]) -> Body:
            type_ = places[0].type
            number = c_types.converted(pattern, str(type_)) if build.is_integer(type_) else 0.0
            return (self._assign(places[0], Const(type_, number, span=self._span)),)

        return self._each(fill)

    def copied(self, is_reversed: bool = False) -> Body:
        return self._each(lambda at: (self._assign(at[0], self._read(at[1])),), is_reversed)

    def moved(self) -> Body:
        """In the direction that reads each element before it is overwritten."""
        to, origin = (build.cast(each, self.pointers[0].type) for each in self.pointers)
        is_down = build.binary(to, "<=", origin)
        return (ir.If(is_down, self.copied(), self.copied(is_reversed=True), span=self._span),)

    def copied_apart(self) -> Body:
        """`memcpy` may read at any time, so blocks that overlap are a race."""

        def load(places: Sequence[Place]) -> Body:
            var = Var("loaded", places[1].type)
            return ir.Declare(var, var.type), self._assign(var, self._read(places[1]))

        tasks = (ir.Block(body, span=self._span) for body in (self._each(load), self.copied()))
        return (ir.Together(tuple(tasks), span=self._span),)

    def _assign(self, place: Place, value: Expr) -> Stmt:
        return ir.Assign(place, value, span=self._span)

    def _read(self, place: Place) -> Expr:
        return ir.Read(place.type, place, span=self._span)

    def _each(self, action: _Action, is_reversed: bool = False) -> Body:
        def loop(length: Expr, inner: Callable[[Expr], Body]) -> Body:
            counter = Var("k", Scalar.LONG, ir.Storage.TEMPORARY)
            index: Expr = build.read(counter)
            test = build.binary(index, "<", length)
            if (known := sizes.constant(length)) is None or known < 0:
                test = build.binary(index, "<", build.cast(length, Scalar.UNSIGNED_LONG))
            if is_reversed:
                index = build.binary(build.binary(length, "-", build.ONE), "-", index)
            first, body = Const(Scalar.LONG, 0), inner(index)
            return (ir.For(counter=counter, first=first, test=test, step=1, body=body, span=span),)

        def within(places: Sequence[Place]) -> Body:
            match type_ := places[0].type:
                case ir.Array(extent=Expr() as extent):
                    return loop(extent, lambda k: within([ir.Element(p, k) for p in places]))
                case ir.Record():
                    members = ([ir.Member(p, name) for p in places] for name in type_.fields)
                    return tuple(node for each in members for node in within(each))
            return action(places)

        def nest(indices: list[Expr]) -> Body:
            if len(indices) < len(lengths):
                return loop(lengths[len(indices)], lambda index: nest([*indices, index]))
            return within([element(pointer, indices) for pointer in self.pointers])

        def element(pointer: Expr, indices: list[Expr]) -> Place:
            count = len(self._lengths) if target_of(pointer) == self._rows else len(indices)
            offset = indices[0] if count else build.ZERO
            for length, index in zip(lengths[1:count], indices[1:], strict=False):
                offset = build.binary(build.binary(offset, "*", length), "+", index)
            return reduce(ir.Element, indices[count:], build.deref(build.offset(pointer, offset)))

        lengths, span = [*self._lengths, *walk.extents(self._rows)], self._span
        return nest([])
