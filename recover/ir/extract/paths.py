"""Where a place lies in memory. Pointer arithmetic becomes subscripts here."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

from recover.ir import build, cells, walk
from recover.ir.cells import THROUGH, Cell
from recover.ir.nodes import (
    AddressOf,
    Array,
    Cast,
    Const,
    Deref,
    Element,
    Expr,
    Member,
    Op,
    Place,
    Pointer,
    Read,
    Record,
    Scalar,
    Select,
    Type,
    Var,
)
from recover.ir.printer import quoted
from recover.ir.refusals import refusal

LONG = Scalar.LONG


class Axis(NamedTuple):
    """One subscript, which is the sum of the `terms` and steps over values of the `element` type.

    `extent` is None for a pointer. Axes with one `block` lie in one contiguous piece of memory.
    """

    block: int
    element: Type
    extent: Expr | None = None
    terms: tuple[Expr, ...] = ()
    selects_record: bool = False

    @property
    def subscript(self) -> Expr:
        terms = [term for term in self.terms if build.number_in(term) != 0]
        if len(terms) < 2:
            return terms[0] if terms else build.ZERO
        return reduce(lambda a, b: build.binary(a, "+", b), (build.cast(t, LONG) for t in terms))


class AccessPath(NamedTuple):
    """The way from a variable to a value of some `type`. `steps` are as in `Memory.path`."""

    root: Var
    type: Type
    steps: tuple[str, ...] = ()
    axes: tuple[Axis, ...] = ()
    records: tuple[Record, ...] = ()
    """The one that each field among the steps is taken from."""
    is_indexed: bool = False
    """Whether an axis came last, so that a pointer to it can move."""
    is_reshaped: bool = False
    """Whether some block's axes are not the rows of each other, as after a cast."""

    def moved(self, count: Expr) -> "AccessPath":
        if not self.is_indexed and build.number_in(count) != 0:
            cause = f"{self.root.name} is no array, so a pointer to it cannot take a subscript"
            raise refusal(cause, count)
        if not self.is_indexed:
            return self
        *outer, last = self.axes
        return self._replace(axes=(*outer, last._replace(terms=(*last.terms, count))))

    def entering(self, element: Type, extent: Expr | None = None) -> "AccessPath":
        axes = (*self.axes, Axis(len(self.steps), element, extent))
        return self._replace(type=element, axes=axes, is_indexed=True)

    def flattened(self) -> "AccessPath":
        """With one axis for each block, which counts its innermost elements."""
        blocks: dict[int, Axis] = {}
        for axis in self.axes:
            factors = [build.cast(extent, LONG) for extent in row_lengths(axis.element)]
            term = axis.subscript
            if factors:
                term = reduce(lambda a, b: build.binary(a, "*", b), factors, build.cast(term, LONG))
            terms = blocks[axis.block].terms if axis.block in blocks else ()
            is_zero = build.number_in(axis.subscript) == 0
            blocks[axis.block] = axis._replace(
                extent=None, terms=terms if is_zero else (*terms, term)
            )
        return self._replace(axes=tuple(blocks.values()), is_reshaped=False)


def row_lengths(type_: Type) -> Iterator[Expr]:
    while isinstance(type_, Array):
        if type_.extent is None:
            raise refusal("the length of these rows is not known; use a flat subscript")
        yield type_.extent
        type_ = type_.element


def _innermost(type_: Type) -> Type:
    return _innermost(type_.element) if isinstance(type_, Array) else type_


def path_of(place: Place, declared: Mapping[Var, Type]) -> AccessPath:
    """`declared` has the types that variables got within the region."""
    match place:
        case Deref():
            return target(place.pointer, declared)
        case Element():
            whole = path_of(place.array, declared)
            assert isinstance(whole.type, Array)
            return whole.entering(whole.type.element, whole.type.extent).moved(place.index)
        case Member():
            whole = path_of(place.record, declared)
            assert isinstance(whole.type, Record)
            axes = whole.axes
            if whole.is_indexed:
                axes = (*axes[:-1], axes[-1]._replace(selects_record=True))
            steps, records = (*whole.steps, place.name), (*whole.records, whole.type)
            return whole._replace(
                type=place.type, steps=steps, axes=axes, records=records, is_indexed=False
            )
    return AccessPath(place, declared.get(place, place.type))


def target(pointer: Expr, declared: Mapping[Var, Type]) -> AccessPath:
    """What a pointer points at."""
    match pointer:
        case Op(operator="+", operands=(start, count)):
            return target(start, declared).moved(count)
        case Op(operator="-", operands=(start, count)):
            return target(start, declared).moved(Op(LONG, "-", (build.cast(count, LONG),)))
        case AddressOf():
            return path_of(pointer.place, declared)
        case Read():
            held = path_of(pointer.place, declared)
            assert isinstance(held.type, Pointer)
            return held._replace(steps=(*held.steps, THROUGH)).entering(held.type.target)
        case Cast() if isinstance(bare(pointer).type, Pointer):
            return _view(pointer, target(bare(pointer), declared))
        case Select():
            one, other = _in_one_row(pointer.then, pointer.otherwise, declared)
            index = build.select(
                pointer.test, *(build.cast(p.axes[-1].subscript, LONG) for p in (one, other))
            )
            return one._replace(axes=(*one.axes[:-1], one.axes[-1]._replace(terms=(index,))))
    raise refusal(f"the pointer {quoted(pointer)} is set to no array; use subscripts", pointer)


def bare(pointer: Expr) -> Expr:
    """Without its casts."""
    while isinstance(pointer, Cast) and isinstance(pointer.type, Pointer):
        pointer = pointer.operand
    return pointer


def _view(cast: Cast, start: AccessPath) -> AccessPath:
    """A cast to other rows makes another array of the same elements."""
    assert isinstance(cast.type, Pointer)
    if (wanted := cast.type.target) == start.type:
        return start
    if isinstance(bare(cast), Read):
        return start._replace(axes=start.axes[:-1]).entering(wanted)
    if _innermost(wanted) == _innermost(start.type) and (
        start.is_indexed or isinstance(start.type, Array)
    ):
        return start.entering(wanted)._replace(is_reshaped=True)
    cause = "only a whole buffer can be cast to another type; cast first, then add the offset"
    raise refusal(f"cannot read {quoted(cast)}: {cause}", cast)


def _in_one_row(
    left: Expr, right: Expr, declared: Mapping[Var, Type]
) -> tuple[AccessPath, AccessPath]:
    def row(found: AccessPath) -> tuple[object, ...]:
        return found.root, found.steps, found.type, [axis.subscript for axis in found.axes[:-1]]

    one, other = target(left, declared), target(right, declared)
    if row(one) != row(other) or not (one.is_indexed and other.is_indexed):
        cause = f"{quoted(left)} and {quoted(right)} are not known to point into one array"
        raise refusal(f"{cause}; use subscripts", left, right)
    return one, other


def distance(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """The subscripts of two pointers into one row."""
    one, other = (build.cast(end.axes[-1].subscript, LONG) for end in _in_one_row(left, right, {}))
    return one, other


def loads_in(value: Expr) -> list[Read]:
    """The elements and fields that an expression reads."""
    reads = (part for part in walk.subexpressions(value) if isinstance(part, Read))
    return [read for read in reads if not isinstance(read.place, Var)]


def behind(value: Expr) -> set[Cell]:
    """What an expression reads through pointers."""
    return {cell for cell in cells.read_by(value) if THROUGH in cell.path}


def may_divide_by_zero(node: Expr) -> bool:
    if not (isinstance(node, Op) and node.operator in ("/", "%", "floord", "ceild")):
        return False
    return build.is_integer(node.type) and constant(node.operands[1], {}) in (None, 0, -1)


def constant(value: Expr, definitions: Mapping[Var, Expr]) -> int | None:
    """The value of arithmetic on constants, and on variables that are defined as such."""

    def leaf(part: Expr) -> int | None:
        if isinstance(part, Read) and isinstance(part.place, Var) and part.place in definitions:
            return constant(definitions[part.place], definitions)
        return int(part.value) if isinstance(part, Const) else None

    return build.constant_value(value, leaf)
