"""Lowering expressions. Their effects are emitted as statements, in the order that C gives them."""

from pycparser import c_ast

from recover.frontends.c import calls
from recover.frontends.c.builder import control, layouts, mentions, operations, parsing
from recover.frontends.c.builder.constants import constant, folded
from recover.frontends.c.builder.context import Callee, Context, Lanes, Unread, UnreadError
from recover.frontends.c.builder.extremes import arms_of, is_extreme
from recover.frontends.c.builder.operands import discard, test
from recover.frontends.c.builder.operations import as_integer, converted
from recover.frontends.c.builder.parsing import Node, tokens_of
from recover.frontends.c.builder.sequencing import unsequenced
from recover.frontends.c.declarations import declarators, initializers
from recover.frontends.c.vectors import calls as vector_calls, memory, operators
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import VOID, Const, Expr, Place, Scalar, Type, Var
from recover.support.errors import Span

_STEPS = ("++", "--", "p++", "p--")
_ONE: Expr = build.ONE
ATOMIC = "atomic"
"""The lock of atomic updates."""


def span_of(cx: Context, node: Node) -> Span:
    return cx.source.span(tokens_of(cx.source, node))


def value(cx: Context, node: Node) -> Expr:
    found = operand(cx, node)
    if isinstance(found, Expr):
        return found
    try:
        return _loaded(cx, found, span_of(cx, node))
    except UnreadError as problem:
        raise _located(cx, problem, node) from None


def operand(cx: Context, node: Node) -> Expr | Place:
    """The place that an lvalue is, or else the value."""
    try:
        return _operand(cx, node)
    except UnreadError as problem:
        raise _located(cx, problem, node) from None


def effect(cx: Context, node: Node) -> None:
    """Lower an expression whose value is not used."""
    try:
        _effect(cx, node)
    except UnreadError as problem:
        raise _located(cx, problem, node) from None


def _located(cx: Context, problem: UnreadError, node: Node) -> UnreadError:
    return problem if problem.tokens else cx.unread(tokens_of(cx.source, node), problem.cause)


def _effect(cx: Context, node: Node) -> None:
    match node:
        case c_ast.Assignment():
            _assigned(cx, node, is_used=False)
        case c_ast.UnaryOp() if node.op in _STEPS:
            _assigned(cx, node, is_used=False)
        case c_ast.FuncCall():
            discard(cx, _call(cx, node, is_used=False))
        case c_ast.ExprList():
            for part in node.exprs:
                effect(cx, part)
        case c_ast.Cast() if declarators.declared_type(cx.apart(), node.to_type).type == VOID:
            effect(cx, node.expr)
        case c_ast.UnaryOp(op="sizeof", expr=c_ast.TernaryOp()):
            pass  # glibc's `assert` has its test checked so.
        case c_ast.ID(name=parsing.BLOCK):
            cx.file.grammar.block_value(cx, parsing.position(node), False)
        case c_ast.TernaryOp():
            _branches(cx, node, node.cond, *arms_of(node))
        case c_ast.BinaryOp(op="&&"):
            _branches(cx, node, node.left, node.right, None)
        case c_ast.BinaryOp(op="||"):
            _branches(cx, node, node.left, None, node.right)
        case _:
            discard(cx, value(cx, node))


def _branches(cx: Context, node: Node, condition: Node, *arms: Node | None) -> None:
    holds = test(cx, condition)
    known = build.number_in(holds)
    then, otherwise = inners = cx.apart(), cx.apart()
    for inner, arm, is_taken in zip(inners, arms, (True, False), strict=True):
        if arm is not None and known is None:
            effect(inner, arm)
        elif arm is not None and bool(known) == is_taken:
            effect(cx, arm)
    if known is None:
        cx.emit(*control.branch(holds, then.body, otherwise.body, span_of(cx, node)))


def _operand(cx: Context, node: Node) -> Expr | Place:
    match node:
        case c_ast.ID(name=parsing.BLOCK):
            return _present(cx.file.grammar.block_value(cx, parsing.position(node), True))
        case c_ast.ID():
            return _named(cx, node)
        case c_ast.Constant():
            macro = cx.source.unit.tokens[parsing.position(node)].macro
            if found := constant(node.value, macro, span_of(cx, node)):
                return found
            what = "a string" if node.type == "string" else "this constant"
            raise UnreadError(f"{what} is not read")
        case c_ast.ArrayRef():
            return _element(cx, node)
        case c_ast.BinaryOp(op="&&" | "||"):
            return _logical(cx, node)
        case c_ast.BinaryOp():
            left, right = _both(cx, node)
            return _binary(cx, node.op, left, right, span_of(cx, node))
        case c_ast.UnaryOp():
            return _unary(cx, node)
        case c_ast.StructRef():
            return _member(cx, node)
        case c_ast.Assignment():
            return _assigned(cx, node, is_used=True)
        case c_ast.TernaryOp():
            return _conditional(cx, node)
        case c_ast.FuncCall():
            return _present(_call(cx, node, is_used=True))
        case c_ast.Cast():
            type_ = declarators.declared_type(cx, node.to_type)
            if type_.is_volatile or type_.is_atomic:
                raise UnreadError("a cast to a volatile or atomic type is not read")
            if isinstance(type_.type, ir.Foreign):
                raise UnreadError(layouts.cause_for(cx, type_.type))
            return converted(value(cx, node.expr), type_.type, is_explicit=True)
        case c_ast.ExprList():
            for part in node.exprs[:-1]:
                effect(cx, part)
            return value(cx, node.exprs[-1])
        case c_ast.CompoundLiteral():
            own = declarators.declared_type(cx, node.type).type
            if isinstance(own, ir.Vector):
                return operators.literal(cx, own, node.init)
            if isinstance(own, ir.Record):
                return initializers.literal(cx, own, node.init, span_of(cx, node))
    raise UnreadError("a compound literal is not read; declare a variable for it")


def _call(cx: Context, node: Node, is_used: bool) -> Expr | None:
    name = getattr(node.name, "name", None) if isinstance(node.name, c_ast.ID) else None
    if name == parsing.CONVERT and node.args and len(node.args.exprs) == 2:
        last = cx.source.split(cx.source.inside(parsing.position(node.name) + 1), ",")[-1]
        type_ = declarators.type_of(cx, parsing.type_or_expression(cx, last)).type
        return operators.with_lanes_converted(value(cx, node.args.exprs[0]), type_)
    if name and (lower := vector_calls.lowering_of(cx, name)):
        return lower(cx, name, node.args.exprs if node.args else [], span_of(cx, node))
    return calls.call(cx, node, is_used)


def _binary(cx: Context, operator: str, left: Expr, right: Expr, span: Span) -> Expr:
    if isinstance(left, Lanes) or isinstance(right, Lanes):
        return operators.binary(cx, operator, left, right, span)
    return operations.binary(cx, operator, left, right, span)


def _both(cx: Context, node: Node) -> list[Expr]:
    return unsequenced(cx, lambda: value(cx, node.left), lambda: value(cx, node.right))


def _present(found: Expr | None) -> Expr:
    if found is None:
        raise UnreadError("it has no value")
    return found


def _named(cx: Context, node: Node) -> Expr | Place:
    found = cx.lookup(node.name)
    if found is None and not node.name.startswith("__"):
        found = mentions.guessed(cx, node.name)
    if isinstance(found, Var) and found in cx.file.unread:
        found = cx.file.unread[found]
    match found:
        case Var():
            return found
        case Const():
            return Const(found.type, found.value, found.name, span=span_of(cx, node))
        case Unread():
            raise UnreadError(found.problem.cause, found.problem.tokens)
        case Callee():
            raise UnreadError("pointers to functions are not followed; call it by its name")
    raise UnreadError("it is no variable")


def _loaded(cx: Context, place: Place, span: Span | None) -> Expr:
    type_ = place.type
    if isinstance(type_, ir.Vector):
        return memory.loaded(cx, place, span)
    if isinstance(type_, ir.Array):
        return ir.AddressOf(ir.Pointer(type_.element), ir.Element(place, build.ZERO), span=span)
    if isinstance(place, Var) and (known := cx.file.constants.get(place)):
        return Const(known.type, known.value, known.name, span=span)
    layouts.require_size(cx, type_)
    if _is_atomic(cx, place):
        copy = cx.temporary(type_)
        cx.emit(ir.Locked(ATOMIC, (ir.Assign(copy, build.read(place), span=span),), span=span))
        return build.read(copy)
    return ir.Read(type_, place, span=span)


def _is_atomic(cx: Context, place: Place) -> bool:
    if not cx.file.atomic or not isinstance(place.type, Scalar):
        return False
    holders = (var for var in walk.variables(build.read(place)) if not isinstance(var.type, Scalar))
    return place in cx.file.atomic or not cx.file.atomic.isdisjoint(holders)


def _place(cx: Context, node: Node) -> Place:
    found = operand(cx, node)
    if isinstance(found, Expr):
        raise cx.unread(tokens_of(cx.source, node), "it is a constant or a value, not a variable")
    return found


def _followed(pointer: Expr) -> Place:
    if not isinstance(pointer.type, ir.Pointer):
        raise UnreadError("only an array or a pointer has elements")
    return build.deref(pointer)


def _element(cx: Context, node: Node) -> Place:
    def indexed() -> Expr | Place:
        found = operand(cx, node.name)
        if isinstance(found, Expr) or isinstance(found.type, ir.Array):
            return found
        return _loaded(cx, found, span_of(cx, node.name))

    base, index = unsequenced(cx, indexed, lambda: value(cx, node.subscript))
    assert isinstance(index, Expr)
    if isinstance(base.type, ir.Array | ir.Pointer) and not build.is_integer(index.type):
        written = tokens_of(cx.source, node.subscript)
        try:
            index = as_integer(index, f"the subscript {cx.quoted(written)} is not an integer")
        except UnreadError as problem:
            raise UnreadError(problem.cause, written) from None
    if isinstance(base, Lanes):
        base = _saved(cx, base)
    if not isinstance(base, Expr) and isinstance(base.type, ir.Vector):
        return memory.lane_at(cx, base, index, span_of(cx, node))
    if not isinstance(base, Expr):
        return ir.Element(base, index)
    if lane := memory.through(cx, base, index):
        return lane
    return _followed(operations.binary(cx, "+", base, index, span_of(cx, node)))


def _member(cx: Context, node: Node) -> Expr | Place:
    record = _followed(value(cx, node.name)) if node.type == "->" else operand(cx, node.name)
    if isinstance(record, Expr):
        record = _saved(cx, record)
    if isinstance(record.type, ir.Vector):
        return memory.member(record, node.field.name)
    if isinstance(record.type, ir.Record | ir.Foreign):
        layouts.require_size(cx, record.type)
    if not isinstance(record.type, ir.Record) or node.field.name not in record.type.fields:
        raise UnreadError(f"no declaration gives it a field {node.field.name}")
    return ir.Member(record, node.field.name)


def _saved(cx: Context, found: Expr) -> Var:
    copy = memory.room_for(cx, found)
    memory.assign(cx, copy, found, found.span)
    return copy


def _unary(cx: Context, node: Node) -> Expr | Place:
    span = span_of(cx, node)
    match node.op:
        case "*":
            return _followed(value(cx, node.expr))
        case "&":
            place = _place(cx, node.expr)
            if isinstance(place, ir.Deref):
                return place.pointer
            return ir.AddressOf(ir.Pointer(place.type), place, span=span)
        case "sizeof":
            operand = declarators.type_of(inner := cx.apart(), node.expr).type
            if isinstance(operand, ir.Array) and not isinstance(
                operand, ir.Vector
            ):  # Only then is an extent evaluated.
                cx.emit(*inner.out)
            return _size(cx, operand, span)
        case "_Alignof":
            type_ = declarators.type_of(cx.apart(), node.expr)
            alignment = type_.alignment or layouts.layout(cx, type_.type).alignment
            return Const(Scalar.UNSIGNED_LONG, alignment, span=span)
        case "+" | "-" | "~" | "!":
            if isinstance(found := value(cx, node.expr), Lanes):
                return operators.unary(node.op, found)
            return operations.unary(node.op, found, span)
    return _assigned(cx, node, is_used=True)


def _size(cx: Context, type_: Type, span: Span) -> Expr:
    if isinstance(type_, ir.Array) and type_.extent and not isinstance(type_, ir.Vector):
        return operations.binary(cx, "*", type_.extent, _size(cx, type_.element, span), span)
    return Const(Scalar.UNSIGNED_LONG, layouts.layout(cx, type_).size, span=span)


def _assigned(cx: Context, node: Node, is_used: bool) -> Expr:
    """An assignment, `++` or `--`. Its value is kept in a temporary, if it `is_used`."""
    span, is_step = span_of(cx, node), isinstance(node, c_ast.UnaryOp)
    if is_step:
        place, operator, new = _place(cx, node.expr), node.op[-1], _ONE
    else:
        (place, new), operator = _sides(cx, node), node.op[:-1]
    whole = walk.root(place)
    is_array = isinstance(place.type, ir.Array) and not isinstance(place.type, ir.Vector)
    if is_array or place in cx.file.constants or (whole and whole.is_const):
        raise UnreadError("an array or a constant cannot be assigned")
    if isinstance(place.type, ir.Vector):
        if is_step:
            raise UnreadError(f"{node.op[-2:]} on a vector is not read; write {operator}= 1")
        new = _binary(cx, operator, memory.loaded(cx, place, span), new, span) if operator else new
        new = converted(new, place.type)
        new = memory.saved(cx, new) if is_used and isinstance(new, Lanes) else new
        memory.assign(cx, place, new, span)
        return new
    layouts.require_size(cx, place.type)
    inner = cx.apart() if _is_atomic(cx, place) else cx
    old = ir.Read(place.type, place, span=span_of(cx, node.expr if is_step else node.lvalue))
    kept = _saved(inner, old) if is_used and node.op.startswith("p") else None
    if operator:
        new = operations.binary(cx, operator, old, new, span)
    new = converted(new, place.type)
    if is_used and not kept and not (isinstance(place, Var) and not place.is_volatile):
        kept = _saved(inner, new)  # The store may change what its own subscripts read.
        new = build.read(kept)
    memory.assign(inner, place, new, span)
    if is_used and not kept:
        kept = _saved(inner, old)
    if inner is not cx:
        cx.emit(ir.Locked(ATOMIC, inner.body, span=span))
    return ir.Read(kept.type, kept, span=span) if kept else new


def _sides(cx: Context, assignment: Node) -> tuple[Place, Expr]:
    """C11 leaves open whether `x += f()` loads x before or after the call."""

    def left() -> Expr | Place:
        place = _place(cx, assignment.lvalue)
        return place if assignment.op == "=" else build.read(place)

    target, new = unsequenced(cx, left, lambda: value(cx, assignment.rvalue))
    assert isinstance(new, Expr)
    if isinstance(target, ir.Read):
        return target.place, new
    assert not isinstance(target, Expr)
    return target, new


def _logical(cx: Context, node: Node) -> Expr:
    span, left = span_of(cx, node), test(cx, node.left)
    is_or = node.op == "||"
    if (known := build.number_in(left)) is not None and bool(known) == is_or:
        return Const(Scalar.INT, int(is_or), span=span)
    rest = cx.apart()
    right = test(rest, node.right)
    if not rest.out:
        return folded(ir.Op(Scalar.INT, node.op, (left, right), span=span))
    result = cx.temporary(Scalar.INT)
    truth = right if build.is_truth(right) else operations.binary(cx, "!=", right, build.ZERO, span)
    rest.emit(ir.Assign(result, truth, span=span))
    settled = (ir.Assign(result, Const(Scalar.INT, int(is_or)), span=span),)
    cx.emit(ir.If(left, *((settled, rest.body) if is_or else (rest.body, settled)), span=span))
    return ir.Read(Scalar.INT, result, span=span)


def _conditional(cx: Context, node: Node) -> Expr:
    span, before = span_of(cx, node), len(cx.out)
    inners = cx.apart(), cx.apart()
    if is_extreme(node):
        left, right = _both(cx, node.cond)
        holds = operations.binary(cx, node.cond.op, left, right, span_of(cx, node.cond))
        sides = {node.cond.left: left, node.cond.right: right}
    else:
        holds, sides = test(cx, node.cond), {}
    if len(cx.out) > before:  # An operand with effects has them again as an arm.
        sides = {}
    arms = [sides.get(n) or value(i, n) for i, n in zip(inners, arms_of(node), strict=True)]
    type_ = operations.common_type(*arms)
    then, otherwise = (converted(arm, type_) for arm in arms)
    if (known := build.number_in(holds)) is not None:
        cx.emit(*inners[not known].out)
        return then if known else otherwise
    if not (inners[0].out or inners[1].out or isinstance(then, Lanes)):
        return operations.selected(holds, then, otherwise, span)
    result = memory.room_for(cx, otherwise if getattr(then, "retyped", None) else then)
    for inner, arm in zip(inners, (then, otherwise), strict=True):
        memory.assign(inner, result, arm, span)
    cx.emit(ir.If(holds, inners[0].body, inners[1].body, span=span))
    return memory.content(cx, result, span)
