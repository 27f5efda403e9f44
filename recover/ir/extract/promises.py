"""The promises of `const` and of a local `restrict`, which forward substitution loses sight of."""

from collections.abc import Iterator

from recover.ir import calls, cells, walk
from recover.ir.aliases import Aliases, names_of
from recover.ir.cells import THROUGH, Cell
from recover.ir.nodes import Assign, Body, Declare, Module, Place, Read, Scalar, Stmt, Var
from recover.poly.scop.assumptions import Doubt


def broken_promises(module: Module, body: Body) -> Iterator[Doubt]:
    yield from _stores_to_constants(body)
    yield from _aliased_pointers(module, body)


def _stores_to_constants(body: Body) -> Iterator[Doubt]:
    """A local one is set by its name where it is declared."""
    sources = cells.sources_in(body, {})
    for node in walk.statements(body):
        if isinstance(node, Assign) and calls.stores_outside(node):
            for var, path in cells.cells_of(node.place, sources):
                if var.is_const and THROUGH not in path:
                    cause = f"this may store to {var.name}, which is constant"
                    yield Doubt(cause, node.span and node.span.locate())


def _aliased_pointers(module: Module, body: Body) -> Iterator[Doubt]:
    """Where what is written in a pointer's scope may be reached both through it and otherwise."""
    scopes = [body, *(inner for node in walk.statements(body) for inner in walk.bodies(node))]
    pointers = [
        (node, scope[k:])
        for scope in scopes
        for k, node in enumerate(scope)
        if isinstance(node, Declare) and node.var.is_restrict
    ]
    aliases = Aliases(body, module.functions) if pointers else None
    for declaration, scope in pointers:
        assert aliases
        var, sources = declaration.var, cells.sources_in(scope, {})
        own: set[Cell] = set()
        others: set[Cell] = set()
        written: set[Cell] = set()
        for node, place, is_write in _accesses(scope):
            names = names_of(cells.cells_of(place, {}), aliases.before(node))
            is_based = Cell(var, (THROUGH,)) in cells.cells_of(place, sources)
            (own if is_based else others).update(names)
            written.update(names if is_write else ())
        if own & others & written:
            cause = f"{var.name} is 'restrict', but its memory may be used by another name too"
            yield Doubt(
                f"{cause}; remove 'restrict'", declaration.span and declaration.span.locate()
            )


def _accesses(body: Body) -> Iterator[tuple[Stmt, Place, bool]]:
    for node in walk.statements(body):
        place = node.place if isinstance(node, Assign) and not isinstance(node.place, Var) else None
        # Only the zeros of `calloc` are stored by the buffer's own name.
        if place and not any(cell.root.is_on_heap for cell in cells.cells_of(place, {})):
            yield node, place, True
        for value in walk.subexpressions(*walk.own_expressions(node)):
            if isinstance(value, Read) and isinstance(value.type, Scalar):
                yield node, value.place, False
