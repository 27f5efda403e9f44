"""What no SCoP can hold, and what to tell its author."""

from recover.ir import nodes as ir, walk
from recover.ir.calls import has_open_order
from recover.ir.extract.point import Point
from recover.ir.nodes import Body, Stmt
from recover.ir.passes.jumps import JUMPS
from recover.ir.passes.library.calls import ALLOCATORS
from recover.ir.refusals import refusal
from recover.support import limits
from recover.support.errors import InputError, LimitError

LIBRARY_CALLS = {
    **dict.fromkeys(("memset", "bzero", "memcpy", "memmove"), "write it as a loop"),
    **dict.fromkeys((*ALLOCATORS, "free"), "declare an array in its place"),
}
"""Functions of C's library that a SCoP holds only once lowered, each with what to write for it."""
_IN_STATEMENT = ir.Assign | ir.Evaluate | ir.Assume | ir.If | ir.Block | ir.Written | ir.Locked


def is_marker(node: Stmt) -> bool:
    """Whether it only says that the statements after it are under some unknown pragma."""
    if not (isinstance(node, ir.Opaque) and node.is_concurrent):
        return False
    return not (node.operands or node.callees or node.jumps or node.has_loops)


def foreign_part(body: Body, module: ir.Module) -> InputError | None:
    """The first statement that no pass can take out, as an error."""
    for node in walk.statements(body):
        if isinstance(node, ir.Opaque) and not is_marker(node):
            return refusal(node.cause, node)
        if isinstance(node, ir.Call):
            return refusal(_why_not_inlined(node, module), node)
        if isinstance(node, ir.Return):
            return refusal(JUMPS[ir.Return], node)
    return None


def _why_not_inlined(call: ir.Call, module: ir.Module) -> str:
    name = call.callee
    if name not in module.functions and name in LIBRARY_CALLS:
        return f"{name} is not read; {LIBRARY_CALLS[name]}"
    if name not in module.functions:
        return f"{name} is not defined in this file, and may do anything; define it here"
    if has_open_order(module, call):
        cause = f"{name} has effects, and C leaves open when in this statement it is called"
        return f"{cause}; call it in a statement of its own"
    body = module.functions[name].body
    if name in walk.callees(body):
        return f"{name} calls itself, and so cannot be inlined"
    if any(isinstance(node, ir.Return) for node in _in_loops(body)):
        return f"{name} returns from within a loop, and so cannot be inlined"
    if walk.has_loops(body):
        return f"{name} has loops of its own; pick it with --function"
    return f"this call of {name} cannot be inlined; write out what it does"


def _in_loops(body: Body) -> list[Stmt]:
    loops = tuple(node for node in walk.statements(body) if isinstance(node, ir.Loop))
    return list(walk.statements(loops))


def is_one_statement(node: ir.If) -> bool:
    inner = list(walk.statements((node,)))
    has_store = any(isinstance(each, ir.Assign) for each in inner)
    return has_store and all(isinstance(each, _IN_STATEMENT) for each in inner)


def check_statement(node: Stmt) -> None:
    for inner in walk.statements((node,)):
        if isinstance(inner, ir.Opaque):
            raise refusal(inner.cause, inner)
        if not isinstance(inner, _IN_STATEMENT):
            raise refusal(JUMPS.get(type(inner), "this cannot be part of a statement"), inner)
        if walk.operation_count(inner) > limits.BODY_OPERATIONS:
            cause = f"this statement has more than {limits.BODY_OPERATIONS} operations"
            raise LimitError(cause, inner.span.locate() if inner.span else None)


def check_declaration(node: ir.Declare, point: Point) -> None:
    type_ = node.type
    while isinstance(type_, ir.Array):
        extent, type_ = type_.extent, type_.element
        is_fixed = extent and {*point.counters}.isdisjoint(walk.variables(extent))
        is_fixed = is_fixed or (point.sizes.is_only_checked and len(walk.extents(node.type)) == 1)
        if not (extent and is_fixed and point.sizes.is_invariant(extent)):
            raise refusal("an array can be declared here only with a size that stays the same")
    if isinstance(type_, ir.Record):
        cause = "use a pointer to it, or a variable for each field"
        raise refusal(f"a struct cannot be declared in a region; {cause}")
    if not isinstance(type_, ir.Scalar):
        raise refusal("only numbers, arrays of them and pointers can be declared in a region")
