"""Which calls are of the C library's functions on memory, and what has become of them."""

from typing import NamedTuple

from recover.ir import walk
from recover.ir.calls import outside_variables, reached
from recover.ir.nodes import (
    Array,
    Body,
    Call,
    Function,
    Module,
    Pointer,
    Scalar,
    Stmt,
    Storage,
    Var,
)
from recover.ir.passes.rotation import Rotation, rotations

_SIZE = Scalar.UNSIGNED_LONG
_PARAMETERS: dict[str, tuple[Scalar | type[Pointer], ...]] = {
    "malloc": (_SIZE,),
    "alloca": (_SIZE,),
    "calloc": (_SIZE, _SIZE),
    "aligned_alloc": (_SIZE, _SIZE),
    "memalign": (_SIZE, _SIZE),
    "posix_memalign": (Pointer, _SIZE, _SIZE),
    "free": (Pointer,),
    "memset": (Pointer, Scalar.INT, _SIZE),
    "bzero": (Pointer, _SIZE),
    "memcpy": (Pointer, Pointer, _SIZE),
    "memmove": (Pointer, Pointer, _SIZE),
}
ALLOCATORS = ("malloc", "alloca", "calloc", "aligned_alloc", "memalign", "posix_memalign")


class Buffer(NamedTuple):
    """`statements` take the place of its allocation. One that `is_trimmed` is really larger."""

    var: Var
    statements: Body
    is_on_stack: bool
    must_succeed: bool
    """Whether a failure would matter even if no element is used."""
    may_overflow: bool
    may_leak: bool
    is_trimmed: bool


class Lowered(NamedTuple):
    """What has become an array or a loop, and the pointers that no longer trade places."""

    buffers: tuple[Buffer, ...] = ()
    copies: tuple[Call, ...] = ()
    overflowing: tuple[Call, ...] = ()
    """Those of the copies whose sizes could overflow."""
    statics: tuple[tuple[Var, Var], ...] = ()
    """The static arrays, each with the local that stands for it."""
    rotations: tuple[Rotation, ...] = ()

    @property
    def is_for_target(self) -> bool:
        """Whether the function may now be undefined where it was not."""
        return bool(self.statics) or any(buffer.is_trimmed for buffer in self.buffers)


NOTHING_LOWERED = Lowered()


def library_name(module: Module, node: Stmt) -> str:
    """Without `__builtin_`. It is empty unless the arguments are of the types that it takes."""
    if not isinstance(node, Call) or node.callee in module.functions or node.is_unsequenced:
        return ""
    name = node.callee.removeprefix("__builtin_")
    given = tuple(Pointer if isinstance(v.type, Pointer) else v.type for v in node.arguments)
    return name if module.language == "c" and _PARAMETERS.get(name) == given else ""


def may_lower(module: Module, function: Function) -> bool:
    functions = reached(module, function)
    nodes = (node for each in functions for node in walk.statements(each.body))
    has_calls = any(library_name(module, node) for node in nodes)
    has_rotations = any(True for each in functions for _ in rotations(each.body))
    return has_calls or has_rotations or any(map(may_be_scratch, outside_variables(functions)))


def may_be_scratch(var: Var) -> bool:
    is_array = isinstance(var.type, Array) and var.storage is Storage.STATIC
    return is_array and not (var.is_const or var.is_volatile)
