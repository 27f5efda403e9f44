"""What has one value throughout a region, as a parameter or as a number."""

from pycparser import c_ast

from recover.frontends.c import derived, places, trees
from recover.frontends.c.declarations import Variable
from recover.frontends.c.math_functions import GENERATED
from recover.frontends.c.names import Names, RereadError, reread
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, names_used, quoted
from recover.frontends.c.wrapping import Reading
from recover.poly.row import Row


def steady_integer(node: Node, reading: Reading) -> Variable:
    """The variable that a name is, unless statements write it."""
    name, names = node.name, reading.scope.names
    variable = reading.scope.variable(name) or Variable("int")
    if not variable.is_integer:
        raise reading.refusal(f"{name} is not an integer", node)
    if names.is_data(name):
        if name not in names.choices.data:
            reread(names.choices.followed, [name])
        raise reading.refusal(f"{name} {names.choices.data[name]}", node)
    return variable


def named(name: str, variable: Variable, names: Names, keeps_name: bool) -> Row:
    is_kept = name in names.parameters or (keeps_name and name not in names.choices.folded)
    if variable.value is not None and not is_kept:
        names.choices.folded.add(name)
        return Row.number(variable.value)
    names.parameters[name] = variable
    return Row.atom(name)


def loaded(node: Node, reading: Reading) -> Row:
    """A size in memory, such as `m->cols`."""
    variable = places.place(node, reading.scope).variable
    if variable is None or not variable.is_integer:
        raise reading.refusal(f"it depends on the data in {quoted(node)}", node)
    return fixed(node, reading, variable.type or "int", derived.name_for(node))


def computed(node: Node, reading: Reading, cause: str) -> Row:
    """An operator on sizes. New loops may work it out where the old ones never divided."""
    total = _without_division_by_zero(node)
    return fixed(total, reading, reading.type(node), derived.name_for(node), cause)


def fixed(node: Node, reading: Reading, type_: str, name: str, cause: str = "") -> Row:
    """The parameter for an expression that cannot be taken apart, if it has one value."""
    scope = reading.scope
    if not derived.is_fixed(node, scope):
        raise reading.refusal(cause or f"it depends on the data in {quoted(node)}", node)
    key = derived.key_of(node, scope)
    if key not in scope.names.derived_by_key and not derived.may_read_early(node, scope):
        cause = f"{quoted(node)} is not always read; read it into a variable before the loops"
        raise reading.refusal(cause, node)
    return Row.atom(scope.names.derive(node, name, type_, key))


def fold_constants(node: Node, scope: Scope) -> None:
    """If all names in an expression stand for numbers, read the region again with those."""
    names, choices = set(names_used(node)) - set(GENERATED), scope.names.choices
    if not all(_is_constant(name, scope) for name in names):
        return
    valued = {name for name in names if (v := scope.variable(name)) and v.value is not None}
    if not (valued <= choices.folded and names - valued <= choices.expanded):
        choices.folded.update(valued)
        choices.expanded.update(names - valued)
        raise RereadError


def _is_constant(name: str, scope: Scope) -> bool:
    """Whether the name is a named constant, or a variable that is set to a number."""
    variable, names = scope.variable(name), scope.names
    if variable is None or not variable.is_integer or name in (*names.assigned, *scope.local):
        return False
    if variable.value is not None:
        return True
    value = names.outside.definition(name, is_guarded=True)
    return value is not None and all(_is_constant(other, scope) for other in names_used(value))


def _without_division_by_zero(node: Node) -> Node:
    node = trees.with_children(node, _without_division_by_zero)
    if isinstance(node, c_ast.BinaryOp) and node.op in ("/", "%") and names_used(node.right):
        return c_ast.TernaryOp(node.right, node, trees.integer(0, node), node.coord)
    return node
