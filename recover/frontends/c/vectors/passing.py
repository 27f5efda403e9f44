"""Vectors as arguments and results. Each is passed by a pointer to a copy that the caller makes."""

from dataclasses import replace

from recover.frontends.c.builder.context import Callee, Context, Lanes, Signature, UnreadError
from recover.frontends.c.builder.operations import converted
from recover.frontends.c.vectors import memory, variables
from recover.ir import build, lanes, nodes as ir
from recover.ir.lanes import LANE
from recover.ir.nodes import Element, Expr, Place, Pointer, Storage, Type, Var, Vector
from recover.support.errors import Span


def _pointer(name: str, vector: Vector, span: Span | None) -> Var:
    type_ = Pointer(replace(vector, alignment=0))
    return Var(name, type_, Storage.ARGUMENT, span=span)


def _passed(type_: Type) -> Vector | None:
    target = type_.target if isinstance(type_, Pointer) else None
    return target if isinstance(target, Vector) and target.is_passed else None


def place_of(result: Var) -> Place:
    return ir.Deref(build.read(result)) if _passed(result.type) else result


def entered(cx: Context, arguments: list[Var]) -> tuple[Var, ...]:
    """A function's arguments as they are passed, and last any pointer to its result."""
    assert cx.function
    for k, var in enumerate(arguments):
        if isinstance(var.type, Vector):
            arguments[k] = pointer = _pointer(var.name, var.type, var.span)
            var.storage, var.alignment = Storage.AUTOMATIC, var.type.alignment
            given = build.read(Element(place_of(pointer), LANE))
            copy = ir.Assign(Element(var, LANE), given, span=var.span)
            cx.emit(ir.Declare(var, var.type, span=var.span))
            cx.emit(lanes.loop(var.type.count, [copy], var.span))
    if cx.result and isinstance(cx.result.type, Vector):
        cx.result = _pointer(cx.result.name, cx.result.type, None)
        variables.register(cx, cx.result, cx.function.head.stop)
        arguments.append(cx.result)
    return tuple(arguments)


def signature_with_vectors(cx: Context, name: str) -> Signature | None:
    found = cx.lookup(name)
    is_read = isinstance(found, Callee) and not found.problem
    signature = found.type.signature if isinstance(found, Callee) and found.type else None
    types = (signature.result.type, *(signature.parameters or ())) if signature else ()
    return signature if is_read and any(isinstance(each, Vector) for each in types) else None


def call(cx: Context, name: str, values: list[Expr], span: Span) -> Expr | None:
    signature = signature_with_vectors(cx, name)
    assert signature
    if name not in cx.file.functions:
        raise UnreadError(f"{name} is not defined in this file, and may do anything; define it")
    if name in cx.file.open_functions:
        raise UnreadError(f"{name} passes vectors and calls itself, and so cannot be inlined")
    callee, result = cx.file.functions[name], signature.result.type
    gives_vector = isinstance(result, Vector)
    if signature.is_variadic or len(callee.arguments) != len(values) + gives_vector:
        raise UnreadError(f"the call of {name} does not fit its definition, or that is not read")
    passed = []
    for value, own in zip(values, callee.arguments, strict=False):
        if vector := _passed(own.type):
            copy = _room(cx, vector, span)
            memory.assign(cx, copy, converted(value, vector), span)
            value = build.address(copy)
        passed.append(value if isinstance(value.type, Pointer) else converted(value, own.type))
    if isinstance(result, Vector):
        vector = _passed(callee.arguments[-1].type)
        assert vector
        room = _room(cx, vector, span)
        cx.emit(ir.Call(name, (*passed, build.address(room)), span=span))
        return Lanes(result, build.read(Element(room, LANE)), span=span)
    kept = cx.temporary(result, name) if result != ir.VOID else None
    cx.emit(ir.Call(name, tuple(passed), kept, span=span))
    return build.read(kept) if kept else None


def _room(cx: Context, vector: Vector, span: Span) -> Var:
    var = Var("lanes", replace(vector, alignment=vector.size), alignment=vector.size)
    cx.emit(ir.Declare(var, var.type, span=span))
    return var
