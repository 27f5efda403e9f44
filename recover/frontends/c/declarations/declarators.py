"""The types that declarators give."""

from collections.abc import Iterator
from dataclasses import replace

from pycparser import c_ast

from recover.frontends.c.builder import mentions, opaque, operands, parsing
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, Qualified, Signature, Unread, UnreadError
from recover.frontends.c.builder.parsing import Node
from recover.frontends.c.preprocessing.source import TAGS
from recover.frontends.c.vectors import variables
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import VOID, Expr, Scalar, Var
from recover.poly.scop import c_types

INFERRED = ir.Foreign(parsing.INFERRED)


def declared_type(cx: Context, node: Node) -> Qualified:
    """Statements that compute its variable extents are emitted."""
    match node:
        case c_ast.Typename() | c_ast.Decl() | c_ast.Typedef():
            return declared_type(cx, node.type)
        case c_ast.TypeDecl():
            return _qualified(declared_type(cx, node.type), node.quals)
        case c_ast.PtrDecl():
            return _qualified(pointer_to(cx, declared_type(cx, node.type)), node.quals)
        case c_ast.ArrayDecl():
            element = declared_type(cx, node.type)
            return replace(element, type=ir.Array(element.type, _extent(cx, node.dim)))
        case c_ast.FuncDecl():
            return _function_type(cx, node)
        case c_ast.IdentifierType():
            return _specified(cx, node)
    raise UnreadError("cannot read this declaration")


def _function_type(cx: Context, node: Node) -> Qualified:
    arguments = tuple(var.type for var in parameters(cx.nested(0), node))
    listed = node.args.params if node.args else []
    result = declared_type(cx, node.type)
    is_variadic = any(isinstance(each, c_ast.EllipsisParam) for each in listed)
    signature = Signature(result, arguments if node.args else None, is_variadic)
    return Qualified(ir.Foreign(opaque.described_function(cx, signature)), signature=signature)


def pointer_to(cx: Context, target: Qualified) -> Qualified:
    if target.alignment:
        cx.allow("each pointer is aligned as its type says", None)
    if target.is_restrict:
        cx.allow("each 'restrict' pointer that lies in memory keeps its promise", None)
    if target.is_atomic and isinstance(target.type, ir.Pointer):
        raise UnreadError("an atomic pointer is not read")
    return Qualified(
        ir.Pointer(target.type), is_volatile=target.is_volatile, is_atomic=target.is_atomic
    )


def parameters(cx: Context, function: Node) -> Iterator[Var]:
    """Declare the arguments of a function's declarator. An array among them is a pointer."""
    for node in function.args.params if function.args else ():
        if isinstance(node, c_ast.ID):
            at = parsing.position(node)
            cause = f"the type {node.name} is not defined; is a -D missing?"
            raise UnreadError(cause, range(at, at + 1))
        if isinstance(node, c_ast.EllipsisParam):
            continue
        length = None
        if isinstance(node.type, c_ast.ArrayDecl):
            element = declared_type(cx, node.type.type)
            type_ = _qualified(pointer_to(cx, element), node.type.dim_quals)
            length = _length(cx, node.type.dim)
        elif (type_ := declared_type(cx, node)).type == VOID:
            continue
        elif isinstance(type_.type, ir.Array) and not isinstance(type_.type, ir.Vector):
            length = type_.type.extent
            type_ = pointer_to(cx, replace(type_, type=type_.type.element))
        elif type_.signature:
            type_ = pointer_to(cx, type_)
        at = name_position(node)
        var = variable(cx, node.name or "", type_, ir.Storage.ARGUMENT, at)
        var.length = length
        cx.declare(var.name, var, at)
        yield var


def variable(cx: Context, name: str, type_: Qualified, storage: ir.Storage, at: int) -> Var:
    var = Var(
        name,
        type_.type,
        storage,
        is_const=type_.is_const,
        is_restrict=type_.is_restrict,
        is_volatile=type_.is_volatile,
        span=cx.source.span(range(at, at + 1)),
    )
    if type_.is_atomic:
        cx.file.atomic.add(var)
    variables.register(cx, var, at)
    return var


def name_position(node: Node) -> int:
    while not isinstance(node, c_ast.TypeDecl):
        node = node.type
    return parsing.position(node if node.declname else node.type)


def foreign(cx: Context, tokens: range, cause: str) -> Qualified:
    """The type that these tokens define, known only by its digest."""
    type_ = ir.Foreign(opaque.digest_of(cx, tokens))
    cx.file.causes[type_] = cause
    return Qualified(type_)


def type_of(cx: Context, node: Node) -> Qualified:
    """That of a type's name, or of an expression that is not evaluated."""
    if isinstance(node, c_ast.Typename):
        return declared_type(cx, node)
    inner = cx.apart()
    found = cx.file.grammar.operand(inner, node)
    if isinstance(node, c_ast.StructRef) and isinstance(found, ir.Cast):
        raise UnreadError("the type of an array that shares a vector's bytes is not read")
    used = walk.variables(found if isinstance(found, Expr) else build.read(found))
    is_volatile = not isinstance(found, Expr) and any(var.is_volatile for var in used)
    if not cx.file.atomic.isdisjoint(used):
        raise UnreadError("the type of an atomic expression is not read")
    if inner.out and any(evaluate(extent) is None for extent in walk.extents(found.type)):
        if not all(isinstance(node, ir.Evaluate) for node in inner.out):
            raise UnreadError("the type of an expression with effects is not read")
        cx.emit(*inner.out)
    return Qualified(found.type, is_volatile=is_volatile)


def _qualified(type_: Qualified, words: list[str]) -> Qualified:
    if not words:
        return type_
    if "_Atomic" in words and not isinstance(type_.type, Scalar):
        raise UnreadError("only atomic numbers are read")
    return replace(
        type_,
        is_const=type_.is_const or "const" in words,
        is_restrict=type_.is_restrict or "restrict" in words,
        is_volatile=type_.is_volatile or "volatile" in words,
        is_atomic=type_.is_atomic or "_Atomic" in words,
    )


def _specified(cx: Context, node: Node) -> Qualified:
    names: list[str] = node.names
    if names == [parsing.TYPE]:
        at = parsing.position(node)
        if cx.source.words[at] in TAGS:
            return variables.as_vector(cx, cx.file.grammar.tagged_type(cx, at))
        inner = type_of(cx, parsing.type_or_expression(cx, cx.source.inside(at + 1)))
        return _qualified(inner, [cx.source.words[at]] if cx.source.words[at] == "_Atomic" else [])
    if len(names) == 1 and cx.is_type_name(names[0]):
        found = cx.lookup(names[0])
        if isinstance(found, Qualified):
            return found
        raise found.problem if isinstance(found, Unread) else UnreadError(f"{names[0]} is no type")
    if (name := c_types.canonical(names)) is None:
        return Qualified(ir.Foreign(" ".join(sorted(names))))
    if name == "char" and "__CHAR_UNSIGNED__" in cx.file.predefined:
        return Qualified(Scalar.UNSIGNED_CHAR)
    return Qualified(Scalar(name))


def _integer(cx: Context, node: Node | None) -> Expr | None:
    if node is None or (isinstance(node, c_ast.ID) and node.name == "*"):
        return None
    value = operands.integer(cx, node)
    return value if (known := evaluate(value)) is None else build.number(known)


def _length(cx: Context, node: Node | None) -> Expr | None:
    """The first extent of an argument, which is no part of its type."""
    before = len(cx.out)
    value = _integer(cx, node)
    return value if value and len(cx.out) == before and _is_steady(cx, value, node) else None


def _extent(cx: Context, node: Node | None) -> Expr | None:
    """A variable extent is evaluated once, so one that could change is copied."""
    value = _integer(cx, node)
    if value is None:
        return None
    if _is_steady(cx, value, node):
        if cx.scope.outer and any(map(_may_trap, walk.subexpressions(value))):
            cx.emit(ir.Evaluate(value, span=value.span))  # Even if nothing has the type.
        return value
    tokens = parsing.tokens_of(cx.source, node)
    if not cx.scope.outer:
        raise cx.unread(tokens, "this extent is not a constant that can be evaluated")
    copy = cx.temporary(value.type, "extent")
    if isinstance(value, ir.Read) and isinstance(value.place, Var):
        copy.name, copy.span = value.place.name, value.span
    cx.emit(ir.Assign(copy, value, span=value.span))
    return build.read(copy)


def _may_trap(value: Expr) -> bool:
    is_division = isinstance(value, ir.Op) and value.operator in ("/", "%")
    return is_division and not evaluate(walk.operands(value)[1])


def _is_steady(cx: Context, value: Expr, node: Node) -> bool:
    """Whether the value reads only variables that nothing changes from here on."""
    for part in walk.subexpressions(value):
        if isinstance(part, ir.Apply):
            return False
        if isinstance(part, ir.Read):
            var = part.place
            if not isinstance(var, Var) or var.is_volatile:
                return False
            is_fixed = var.is_const or var.storage is ir.Storage.TEMPORARY
            at = parsing.tokens_of(cx.source, node).start
            if not is_fixed and (var.outlives_call or mentions.may_change(cx, var.name, at)):
                return False
    return True
