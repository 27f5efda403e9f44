"""Where an expression lies in memory. Pointer arithmetic becomes subscripts here."""

from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c import trees
from recover.frontends.c.declarations import Variable, identity
from recover.frontends.c.names import Path, reread
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, quoted


class Subscript(NamedTuple):
    """`terms` add up to it, as offsets of a pointer do. `extent` is None for a pointer."""

    terms: tuple[Node, ...] = ()
    extent: Node | None = None
    selects_record: bool = False
    is_of_pointer: bool = False
    """Whether the array became a pointer before it took any term."""

    @property
    def is_walked(self) -> bool:
        """Whether a pointer moves along it, and so perhaps on into the next row."""
        return len(self.terms) + self.is_of_pointer > 1

    def sum(self, beside: Node) -> Node:
        if len(self.terms) < 2:
            return self.terms[0] if self.terms else trees.integer(0, beside)
        total, *others = (trees.cast("long", term) for term in self.terms)
        for term in others:
            total = trees.binary(total, "+", term)
        return total


class Place(NamedTuple):
    """`variable` tells what is there; it is None if nothing declares the name."""

    root: Node
    path: Path
    subscripts: tuple[Subscript, ...]
    variable: Variable | None
    is_indexed: bool = False
    """Whether a subscript was the last thing on the way, so that a pointer to it can move."""
    records: tuple[Node, ...] = ()
    """The `struct` that each field of the path is taken from."""
    in_union: tuple[int, ...] = ()
    """The positions in the path of the fields that share their memory with others."""


def is_place(node: Node) -> bool:
    is_unary = isinstance(node, c_ast.UnaryOp) and node.op == "*"
    return is_unary or isinstance(node, c_ast.ID | c_ast.ArrayRef | c_ast.StructRef)


def is_pointer(node: Node, scope: Scope) -> bool:
    match node:
        case c_ast.UnaryOp(op="&"):
            return True
        case c_ast.Cast():
            return bool(scope.names.declarations.typed(node.to_type).extents)
        case c_ast.BinaryOp(op="+" | "-"):
            return is_pointer(node.left, scope) != is_pointer(node.right, scope)
        case c_ast.TernaryOp():
            return is_pointer(node.iftrue, scope) or is_pointer(node.iffalse, scope)
    variable = place(node, scope).variable if is_place(node) else None
    return bool(variable and variable.extents)


def place(node: Node, scope: Scope) -> Place:
    match node:
        case c_ast.ID():
            return Place(node, (node.name,), (), scope.variable(node.name))
        case c_ast.ArrayRef():
            return _moved(target(node.name, scope), node.subscript, scope)
        case c_ast.UnaryOp(op="*"):
            return target(node.expr, scope)
        case c_ast.StructRef():
            whole = (place if node.type == "." else target)(node.name, scope)
            return _field(whole, node, scope)
    cause = "only arithmetic on scalars and array elements can be analysed"
    raise scope.error(f"cannot read {quoted(node)}: {cause}", node)


def target(pointer: Node, scope: Scope) -> Place:
    """What a pointer points at."""
    match pointer:
        case c_ast.BinaryOp(op="+") if is_pointer(pointer.right, scope):
            return _moved(_decayed(target(pointer.right, scope)), pointer.left, scope)
        case c_ast.BinaryOp(op="+"):
            return _moved(_decayed(target(pointer.left, scope)), pointer.right, scope)
        case c_ast.BinaryOp(op="-"):
            back = c_ast.UnaryOp("-", trees.cast("long", pointer.right), pointer.coord)
            return _moved(_decayed(target(pointer.left, scope)), back, scope)
        case c_ast.UnaryOp(op="&"):
            return place(pointer.expr, scope)
        case c_ast.Cast():
            return _decayed(_view(pointer, scope))
        case c_ast.TernaryOp():
            return _either(pointer, scope)
    found = place(pointer, scope)
    if found.variable and not found.variable.extents:
        raise scope.error(f"{quoted(pointer)} is no array, and takes no further subscript", pointer)
    first = _first_element(found, found.variable)
    return _decayed(first) if isinstance(pointer, trees.Decayed) else first


def are_of_one_type(one: Place, other: Place) -> bool:
    """Whether two places in one variable take its memory for the same structs, until they part.

    They must not part within a union.
    """
    for depth, records in enumerate(zip_longest(one.records, other.records), 1):
        if None in records or identity(records[0]) != identity(records[1]):
            return False
        if one.path[depth] != other.path[depth]:
            return depth not in one.in_union or depth not in other.in_union
    return True


def distance(left: Node, right: Node, scope: Scope) -> tuple[Node, Node]:
    """The subscripts of two pointers into one row."""
    ends = target(left, scope), target(right, scope)
    _need_one_row(*ends, trees.binary(left, "-", right), scope)
    return ends[0].subscripts[-1].sum(left), ends[1].subscripts[-1].sum(right)


def _first_element(array: Place, variable: Variable | None) -> Place:
    subscript = Subscript((), variable.extents[0] if variable else None)
    element = variable and replace(variable, extents=variable.extents[1:])
    subscripts = (*array.subscripts, subscript)
    return array._replace(subscripts=subscripts, variable=element, is_indexed=True)


def _decayed(start: Place) -> Place:
    if not start.is_indexed or (last := start.subscripts[-1]).terms:
        return start
    return start._replace(subscripts=(*start.subscripts[:-1], last._replace(is_of_pointer=True)))


def _moved(start: Place, offset: Node, scope: Scope) -> Place:
    if not start.is_indexed:
        cause = f"{'.'.join(start.path)} is no array, so a pointer to it cannot take a subscript"
        raise scope.error(cause, offset)
    *outer, last = start.subscripts
    return start._replace(subscripts=(*outer, last._replace(terms=(*last.terms, offset))))


def _field(whole: Place, node: Node, scope: Scope) -> Place:
    declarations, name = scope.names.declarations, node.field.name
    record = whole.variable.record if whole.variable and not whole.variable.extents else None
    found = declarations.fields(record).get(name) if record else None
    if found is None:
        cause = f"no struct with the field {name} is defined for it; is a header or a -D missing?"
    elif found.declaration.bitsize:
        cause = "bit-fields share their memory; use a plain variable"
    else:
        subscripts = whole.subscripts
        if whole.is_indexed:
            subscripts = (*subscripts[:-1], subscripts[-1]._replace(selects_record=True))
        path, variable = (*whole.path, name), declarations.typed(found.declaration.type)
        in_union = (*whole.in_union, len(whole.path)) if found.is_in_union else whole.in_union
        records = (*whole.records, record)
        return Place(whole.root, path, subscripts, variable, False, records, in_union)
    raise scope.error(f"cannot read {quoted(node)}: {cause}", node)


def _view(node: Node, scope: Scope) -> Place:
    """A cast to another type makes a new array of a whole buffer."""
    wanted = scope.names.declarations.typed(node.to_type)
    inner = node.expr
    while isinstance(inner, c_ast.Cast) and is_pointer(inner, scope):
        inner = inner.expr
    if wanted.extents and is_pointer(inner, scope):
        found = target(inner, scope)
        element = replace(wanted, extents=wanted.extents[1:])
        if found.variable and found.variable.shape == element.shape:
            return found._replace(variable=element) if element.is_volatile else found
        sizes = (name for extent in wanted.extents if extent for name in trees.names_used(extent))
        if changing := next((name for name in sizes if name in scope.names.assigned), None):
            cause = f"the length of its rows changes with {changing}; use a flat subscript"
            raise scope.error(f"cannot read {quoted(node)}: {cause}", node)
        if is_place(inner) and found.variable and not found.variable.extents:
            return _first_element(place(inner, scope), wanted)
    cause = "only a whole buffer can be cast to another type; cast first, then add the offset"
    raise scope.error(f"cannot read {quoted(node)}: {cause}", node)


def _either(node: Node, scope: Scope) -> Place:
    one, other = target(node.iftrue, scope), target(node.iffalse, scope)
    _need_one_row(one, other, node, scope)
    arms = (trees.cast("long", side.subscripts[-1].sum(node)) for side in (one, other))
    kind = trees.Merged if isinstance(node, trees.Merged) else c_ast.TernaryOp
    last = one.subscripts[-1]._replace(terms=(kind(node.cond, *arms, node.coord),))
    return one._replace(subscripts=(*one.subscripts[:-1], last))


def _need_one_row(one: Place, other: Place, node: Node, scope: Scope) -> None:
    def row(found: Place) -> tuple[object, ...]:
        outer = (trees.spelled(subscript.sum(node)) for subscript in found.subscripts[:-1])
        return found.path, found.variable and found.variable.shape, *outer

    if row(one) != row(other) or not (one.is_indexed and other.is_indexed):
        expand_pointers([one.path[0], other.path[0]], scope)
        cause = "these pointers are not known to point into one array; use subscripts"
        raise scope.error(f"cannot read {quoted(node)}: {cause}", node)


def expand_pointers(pointers: list[str], scope: Scope) -> None:
    """Read the region again with what these were set to before it, if that is known and new."""
    names = scope.names
    known = {p for p in pointers if (v := scope.variable(p)) and v.is_address}
    if new := {p for p in known - names.choices.expanded if names.definition(p)}:
        reread(names.choices.expanded, new)
