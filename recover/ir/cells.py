"""Alias analysis by access paths: which memory a place is in, subscripts aside.

Two variables that no assignment connects are taken to lead to different memory. Extraction states
that as an assumption.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from recover.ir import walk
from recover.ir.nodes import (
    AddressOf,
    Assign,
    Body,
    Call,
    Cast,
    Declare,
    Deref,
    Element,
    Expr,
    Free,
    Member,
    Op,
    Place,
    Pointer,
    Read,
    Record,
    Select,
    Var,
)

THROUGH = "*"
"""The step of a path that follows a pointer."""

Sources = Mapping[Var, Sequence[Expr]]
"""The values that each pointer or record is set to."""


class Cell(NamedTuple):
    """`m->data[i]` is in `Cell(m, ("*", "data", "*"))`. The members of a union share a step."""

    root: Var
    path: tuple[str, ...] = ()

    def then(self, step: str) -> "Cell":
        return Cell(self.root, (*self.path, step))

    def overlaps(self, other: "Cell") -> bool:
        """Whether one is the other, or a part of it."""
        short, long = sorted((self.path, other.path), key=len)
        is_within = long[: len(short)] == short and THROUGH not in long[len(short) :]
        return self.root is other.root and is_within


def sources_in(body: Body, first_values: Mapping[Var, Expr]) -> Sources:
    found = {var: [value] for var, value in first_values.items()}
    for node in walk.statements(body):
        is_whole = isinstance(node, Assign) and isinstance(node.place.type, Pointer | Record)
        if is_whole and isinstance(node, Assign) and isinstance(node.place, Var):
            found.setdefault(node.place, []).append(node.value)
    return found


def cells_of(place: Place, sources: Sources, seen: frozenset[Var] = frozenset()) -> set[Cell]:
    """The cells that a place may be in, under each name that the `sources` give its memory."""
    match place:
        case Deref():
            return pointees(place.pointer, sources, seen)
        case Element():
            return cells_of(place.array, sources, seen)
        case Member(record=record, name=name):
            assert isinstance(record.type, Record)
            step = "" if name in record.type.overlapping else name
            wholes = cells_of(record, sources, seen)
            if isinstance(record, Var) and record not in seen:
                for source in sources.get(record, ()):
                    if isinstance(source, Read) and isinstance(place.type, Pointer):
                        wholes |= cells_of(source.place, sources, seen | {record})
            return {cell.then(step) for cell in wholes}
    return {Cell(place)}


def pointees(pointer: Expr, sources: Sources, seen: frozenset[Var] = frozenset()) -> set[Cell]:
    """The cells that a pointer may lead to."""
    match pointer:
        case AddressOf():
            return cells_of(pointer.place, sources, seen)
        case Read(place=place):
            found = {cell.then(THROUGH) for cell in cells_of(place, sources, seen)}
            if isinstance(place, Var) and place not in seen:
                for source in sources.get(place, ()):
                    found |= pointees(source, sources, seen | {place})
            return found
        case Select():
            parts: Sequence[Expr] = pointer.then, pointer.otherwise
        case Cast():
            parts = (pointer.operand,)
        case Op() if pointer.operator in ("+", "-"):
            parts = pointer.operands[:1]
        case _:
            parts = walk.operands(pointer)
    return {cell for part in parts for cell in pointees(part, sources, seen)}


@walk.per_node
def read_by(value: Expr) -> frozenset[Cell]:
    own = cells_of(value.place, {}) if isinstance(value, Read) else ()
    return frozenset(own).union(*map(read_by, walk.operands(value)))


def written_by(body: Body, sources: Sources) -> set[Cell]:
    """What the statements store to, declare or free. They must hold nothing opaque."""
    return set(_written(body, sources))


def _written(body: Body, sources: Sources) -> Iterator[Cell]:
    for node in walk.statements(body):
        if isinstance(node, Assign):
            yield from cells_of(node.place, sources)
        elif isinstance(node, Declare | Free | Call) and (var := walk.defined_by(node)):
            yield Cell(var)


def any_overlap(cells: frozenset[Cell] | set[Cell], others: set[Cell]) -> bool:
    roots = {cell.root for cell in cells}
    near = [other for other in others if other.root in roots]
    return any(cell.overlaps(other) for other in near for cell in cells)
