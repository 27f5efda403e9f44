"""Flow-sensitive may-alias pairs: the memory that a function itself gives two names.

    p = a + 1;  q = a;          {*p, *a}, {*q, *a}, {*p, *q}
    t = a;  a = b;  b = t;      buffers that trade places stay apart

What a caller or an unknown callee makes overlap is not seen here, and is left to an assumption.
"""

from collections.abc import Container, Iterable, Iterator

from recover.ir import build, cells, walk
from recover.ir.cells import THROUGH, Cell
from recover.ir.nodes import (
    VOID,
    AddressOf,
    Array,
    Assign,
    Body,
    Break,
    Call,
    Const,
    Continue,
    Expr,
    If,
    Loop,
    Opaque,
    Place,
    Pointer,
    Read,
    Record,
    Scalar,
    Select,
    Stmt,
    Type,
    Var,
)

Pairs = frozenset[tuple[Cell, Cell]]
"""A symmetric relation. It extends to whatever the same steps lead to from both cells."""

_LONGEST_PATH = 6
_UNTYPED = {VOID, Scalar.CHAR, Scalar.SIGNED_CHAR, Scalar.UNSIGNED_CHAR}
_COPY = "="
"""The last step of a record's cell, in a pair that holds only behind the pointers in it."""


class Aliases:
    """The pairs before each statement of a function, whose file has the `defined` functions."""

    def __init__(self, body: Body, defined: Container[str]) -> None:
        self._defined = defined
        self._before: dict[int, Pairs] = {}
        self._body, self._addressed = body, walk.addressed(body)
        self._at_jumps: Pairs = frozenset()
        start: Pairs = frozenset()
        for var in walk.variables(body):
            for steps, value in var.initial or ():
                if isinstance(value.type, Pointer):
                    holder = Cell(var, tuple(step for step in steps if isinstance(step, str)))
                    start |= _links([holder.then(THROUGH)], cells.pointees(value, {}), start)
        self._in_loop((body,), start, repeats=False)

    def before(self, node: Stmt) -> Pairs:
        return self._before.get(id(node), frozenset())

    def _in_loop(self, parts: tuple[Body, ...], pairs: Pairs, repeats: bool = True) -> Pairs:
        """What holds at a jump may hold wherever a part starts, or after a label."""
        while True:
            before, current = (pairs, self._at_jumps), pairs
            for part in parts:
                current = self._after(part, current | (self._at_jumps if repeats else pairs))
                pairs |= current if repeats else pairs
            if (pairs, self._at_jumps) == before:
                return pairs | self._at_jumps

    def _after(self, body: Body, pairs: Pairs) -> Pairs:
        for node in body:
            self._before[id(node)] = pairs | self.before(node)
            match node:
                case Assign() if isinstance(node.place.type, Pointer | Record):
                    pairs = self._assigned(node.place, node.value, pairs)
                case Call(result=result) if node.callee not in self._defined:
                    if result and isinstance(result.type, Pointer):
                        pairs = self._assigned(result, Const(result.type, 0), pairs)
                case Call() | Opaque():
                    pairs |= frozenset().union(*_handed_back(node, pairs))
                case If():
                    pairs = self._after(node.then, pairs) | self._after(node.otherwise, pairs)
                case Loop():
                    pairs = self._in_loop(walk.bodies(node), pairs)
                case _:
                    for inner in walk.bodies(node):
                        pairs = self._after(inner, pairs)
            if isinstance(node, Break | Continue) or walk.jumps(node):
                pairs = self._at_jumps = self._at_jumps | pairs
        return pairs

    def _assigned(self, place: Place, value: Expr, pairs: Pairs) -> Pairs:
        step = THROUGH if isinstance(place.type, Pointer) else _COPY
        holders = [name.then(step) for name in names_of(cells.cells_of(place, {}), pairs)]
        targets = cells.pointees(value, {}) if step == THROUGH else set(_copied(value))
        if not isinstance(place, Var) or place in self._addressed or step == _COPY:
            return pairs | _links(holders, targets, pairs)

        def is_old(cell: Cell) -> bool:
            return cell.root is place and THROUGH in cell.path

        kept = frozenset(pair for pair in pairs if not any(map(is_old, pair)))
        others = [name for name in names_of(targets, pairs) if not is_old(name)]
        return kept | _links(holders, others, frozenset())


def names_of(some: Iterable[Cell], pairs: Pairs, with_copies: bool = False) -> set[Cell]:
    """The cells, and each other name that their memory, or else a copy of it, may have."""
    found = {name for cell in some for name in _by_other_holders(cell, pairs)}
    for cell in list(found):
        for own, other in pairs:
            is_copy = own.path[-1:] == (_COPY,)
            start = own.path[:-1] if is_copy else own.path
            rest = cell.path[len(start) :]
            if own.root is cell.root and cell.path[: len(start)] == start:
                if not is_copy:
                    found.add(Cell(other.root, other.path + rest))
                elif with_copies or THROUGH in rest or _COPY in rest:
                    found.add(Cell(other.root, other.path[:-1] + rest))
    return found


def may_alias(one: Cell, other: Cell, pairs: Pairs) -> bool:
    """That one pointer may lead to either does not make two cells the same."""
    return any(
        cells.any_overlap(names_of([a], pairs), _by_other_holders(b, pairs))
        for a, b in ((one, other), (other, one))
    )


def _by_other_holders(cell: Cell, pairs: Pairs) -> set[Cell]:
    """The cell, by each name of the last pointer on the way to it."""
    if not pairs or THROUGH not in cell.path:
        return {cell}
    end = len(cell.path) - cell.path[::-1].index(THROUGH) - 1
    holders = names_of([Cell(cell.root, cell.path[:end])], pairs, with_copies=True)
    return {Cell(holder.root, holder.path + cell.path[end:]) for holder in holders}


def _links(holders: Iterable[Cell], targets: Iterable[Cell], pairs: Pairs) -> Pairs:
    others = [name for name in names_of(targets, pairs) if len(name.path) <= _LONGEST_PATH]
    own = [(a, b) for a in holders for b in others if a != b and len(a.path) <= _LONGEST_PATH]
    return frozenset((*own, *((b, a) for a, b in own)))


def _copied(record: Expr) -> Iterator[Cell]:
    if isinstance(record, Read):
        yield from (cell.then(_COPY) for cell in cells.cells_of(record.place, {}))
    elif isinstance(record, Select):
        yield from (*_copied(record.then), *_copied(record.otherwise))


def _handed_back(node: Call | Opaque, pairs: Pairs) -> Iterator[Pairs]:
    """A pointer that it sets may be one that it is given, if both lead to one type, or to bytes."""
    given = [value for value in walk.own_expressions(node) if isinstance(value.type, Pointer)]
    places: list[Place] = [value.place for value in given if isinstance(value, AddressOf)]
    places += [node.result] if isinstance(node, Call) and node.result else []
    for place in (place for place in places if isinstance(place.type, Pointer)):
        holders = cells.pointees(build.read(place), {})
        for value in given:
            own, other = _element(place.type), _element(_uncast(value).type)
            if not isinstance(other, Pointer) and (own == other or {own, other} & _UNTYPED):
                yield _links(holders, cells.pointees(value, {}), pairs)


def _uncast(pointer: Expr) -> Expr:
    operand = getattr(pointer, "operand", None)
    return _uncast(operand) if operand and isinstance(operand.type, Pointer) else pointer


def _element(pointer: Type) -> Type:
    assert isinstance(pointer, Pointer)
    element = pointer.target
    while isinstance(element, Array):
        element = element.element
    return element
