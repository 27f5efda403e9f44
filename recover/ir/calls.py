"""The call graph: what a function reaches, and the variables that it shares with its caller."""

from recover.ir import walk
from recover.ir.nodes import (
    AddressOf,
    Assign,
    Call,
    Cast,
    Element,
    Function,
    Module,
    Opaque,
    Stmt,
    Var,
    Vector,
)
from recover.support.errors import InputError


def reached(module: Module, function: Function) -> list[Function]:
    """A function, and those of the module that it may call and that can be lowered."""
    found, names = [function], {function.name}
    for caller in found:
        for name in (name for name in walk.callees(caller.body) if name not in names):
            names.add(name)
            try:
                found.append(module.functions[name])
            except (KeyError, InputError):
                continue
    return found


def outside_variables(functions: list[Function]) -> list[Var]:
    """The arguments of the first function, and what any of them uses that outlives a call."""
    used = (var for function in functions for var in walk.variables(function.body))
    return [*functions[0].arguments, *dict.fromkeys(var for var in used if var.outlives_call)]


def stores_outside(node: Stmt) -> bool:
    """Whether it is a store through a pointer, or to a variable that outlives the call."""
    if not isinstance(node, Assign):
        return False
    whole = node.place.array.type if isinstance(node.place, Element) else None
    is_result = isinstance(whole, Vector) and whole.is_passed
    return not is_result and ((var := walk.root(node.place)) is None or var.outlives_call)


def has_open_order(module: Module, call: Call) -> bool:
    """Whether it may matter that the call is unsequenced, since its callee has effects."""
    if not call.is_unsequenced or call.callee not in module.functions:
        return call.is_unsequenced
    bodies = (each.body for each in reached(module, module.functions[call.callee]))
    return any(
        stores_outside(node)
        or isinstance(node, Opaque)
        or (
            isinstance(node, Call)
            and node.callee not in module.functions
            and not _fills_local(node)
        )
        for body in bodies
        for node in walk.statements(body)
    )


def _fills_local(call: Call) -> bool:
    """Whether it is `memcpy(&x, p, sizeof x)` or the like, which only loads."""
    is_copy = call.callee.removeprefix("__builtin_") in ("memcpy", "memmove", "memset")
    to = call.arguments[0] if is_copy and call.arguments else None
    while isinstance(to, Cast):
        to = to.operand
    var = walk.root(to.place) if isinstance(to, AddressOf) else None
    return var is not None and not var.outlives_call
