"""Lowering calls: of the file's functions, of `<math.h>`, and of the compiler's built-ins."""

import math
import re
from functools import partial

from pycparser import c_ast

from recover.frontends.c import math_functions, processor
from recover.frontends.c.builder import control, layouts, operands, operations, parsing
from recover.frontends.c.builder.constants import evaluate, folded
from recover.frontends.c.builder.context import (
    Callee,
    Context,
    Qualified,
    Signature,
    Unread,
    UnreadError,
)
from recover.frontends.c.builder.operations import converted
from recover.frontends.c.builder.parsing import Node
from recover.frontends.c.builder.sequencing import unsequenced
from recover.ir import build, walk
from recover.ir.nodes import VOID, Apply, Assume, Call, Const, Expr, Op, Pointer, Scalar, Type
from recover.poly.scop import c_types
from recover.support.errors import Span

_FAILED_ASSERTION = re.compile(r"_*assert(?:_fail|_rtn|_func|2)?|__builtin_unreachable")
_INTRINSIC = re.compile(r"_mm\d*_\w+|__builtin_(?:ia32|neon|aarch64)_\w+|v\w+_[fsu](?:8|16|32|64)")
_RETURNS_TWICE = re.compile(r"\w*(?:setjmp|longjmp|vfork|context)")
_TRANSPARENT = ("__builtin_expect", "__builtin_expect_with_probability")
_SIZE, _ADDRESS = Scalar.UNSIGNED_LONG, Pointer(VOID)
_BUILT_IN: dict[str, tuple[Type, ...]] = {
    "__builtin_malloc": (_ADDRESS, _SIZE),
    "__builtin_alloca": (_ADDRESS, _SIZE),
    "alloca": (_ADDRESS, _SIZE),
    "__builtin_calloc": (_ADDRESS, _SIZE, _SIZE),
    "__builtin_aligned_alloc": (_ADDRESS, _SIZE, _SIZE),
    "_mm_malloc": (_ADDRESS, _SIZE, _SIZE),
    "__builtin_posix_memalign": (Scalar.INT, Pointer(_ADDRESS), _SIZE, _SIZE),
    "__builtin_free": (VOID, _ADDRESS),
    "_mm_free": (VOID, _ADDRESS),
    "__builtin_memset": (_ADDRESS, _ADDRESS, Scalar.INT, _SIZE),
    "__builtin_bzero": (VOID, _ADDRESS, _SIZE),
    "__builtin_memcpy": (_ADDRESS, _ADDRESS, _ADDRESS, _SIZE),
    "__builtin_memmove": (_ADDRESS, _ADDRESS, _ADDRESS, _SIZE),
    "__builtin_abort": (VOID,),
}
"""The result and the parameters of the functions on memory that need no declaration."""


def call(cx: Context, node: Node, is_used: bool) -> Expr | None:
    """The call's value, if it has one."""
    if not isinstance(node.name, c_ast.ID) or node.name.name == parsing.BLOCK:
        raise UnreadError("it calls through a pointer; call the function by its name")
    name, tokens = node.name.name, parsing.tokens_of(cx.source, node)
    arguments = list(node.args.exprs) if node.args else []
    found, span = cx.lookup(name), cx.source.span(tokens)
    if isinstance(found, Unread):
        raise UnreadError(found.problem.cause, found.problem.tokens)
    if found is not None and not isinstance(found, Callee):
        cause = f"{name} is a pointer, so what it reads and writes is unknown"
        raise UnreadError(f"{cause}; call the function by its name", tokens)
    definition = cx.file.index.definitions.get(name)
    is_users = definition and cx.source.unit.is_users(definition.head.start)
    if name in _BUILT_IN and not is_users:
        return _built_in(cx, name, arguments, span, is_used)
    if name == "_mm_prefetch" and arguments and not is_users:
        _hint(cx, "__builtin_prefetch", arguments, span)
        return None
    if _INTRINSIC.fullmatch(name) and not is_users:
        cause = f"the intrinsic {name} is not among those that recover knows"
        raise UnreadError(f"{cause}; write it with others, or in plain C", tokens)
    if found and found.problem:
        raise UnreadError(f"calls of {name} are not read: {found.problem.cause}", tokens)
    signature = found.type.signature if found and found.type else None
    if definition and signature:
        return _called(cx, name, signature, arguments, span, is_used)
    if _FAILED_ASSERTION.fullmatch(name) and name.startswith("__"):
        cx.emit(*control.UNREACHABLE)
        return None
    if name in ("__builtin_assume", "__builtin_prefetch") and arguments:
        _hint(cx, name, arguments, span)
        return None
    if name in processor.BUILT_INS:
        return processor.answer(cx, name, arguments)
    if known := _library(cx, name, signature, arguments, span):
        return known
    cause = f"{name} is no function of <math.h>, so what it reads and writes is unknown"
    problem = UnreadError(
        f"{cause}; define it in this file, or move the call out of the loops", tokens
    )
    if signature is None or _RETURNS_TWICE.fullmatch(name):
        raise problem
    try:
        return _called(cx, name, signature, arguments, span, is_used)
    except UnreadError:
        raise problem from None


def _called(
    cx: Context, name: str, signature: Signature, arguments: list[Node], span: Span, is_used: bool
) -> Expr | None:
    is_defined = name in cx.file.index.definitions
    types = signature.parameters or ()
    if signature.is_variadic and is_defined:
        raise UnreadError(f"{name} takes any number of arguments; give it a fixed number")
    is_open = signature.is_variadic or (signature.parameters is None and not is_defined)
    _require_count(name, arguments[: len(types)] if is_open else arguments, len(types))
    values = _values(cx, arguments)
    passed = (*map(_passed, values, types), *map(_promoted, values[len(types) :]))
    result = None
    if signature.result.type != VOID:
        layouts.require_size(cx, signature.result.type)
        result = cx.temporary(signature.result.type, name) if is_used else None
    cx.emit(Call(name, passed, result, span=span))
    if result is None:
        return None
    result.is_volatile, result.span = signature.result.is_volatile, span
    return build.read(result)


def _built_in(
    cx: Context, name: str, arguments: list[Node], span: Span, is_used: bool
) -> Expr | None:
    result, *types = _BUILT_IN[name]
    if name == "_mm_malloc":
        name, arguments = "__builtin_aligned_alloc", arguments[::-1]
    name = "__builtin_free" if name == "_mm_free" else name
    signature = Signature(Qualified(result), tuple(types), is_variadic=False)
    return _called(cx, name, signature, arguments, span, is_used)


def _values(cx: Context, arguments: list[Node]) -> list[Expr]:
    return unsequenced(cx, *(partial(cx.value, argument) for argument in arguments))


def _passed(value: Expr, type_: Type) -> Expr:
    """A type with a variable extent reads the callee's variables, so the caller cannot cast."""
    is_variable = any(evaluate(extent) is None for extent in walk.extents(type_))
    return value if is_variable and not isinstance(value.type, Scalar) else converted(value, type_)


def _promoted(value: Expr) -> Expr:
    if not isinstance(value.type, Scalar):
        return value
    is_single = value.type == Scalar.FLOAT
    return build.cast(value, Scalar.DOUBLE if is_single else Scalar(c_types.promoted(value.type)))


def _require_count(name: str, arguments: list[Node], count: int) -> None:
    if len(arguments) != count:
        raise UnreadError(f"{name} takes {count} arguments, not {len(arguments)}")


def _hint(cx: Context, name: str, arguments: list[Node], span: Span) -> None:
    if name == "__builtin_prefetch":
        operands.discard(cx, cx.value(arguments[0]))
        return
    inner = cx.apart()
    holds = operands.test(inner, arguments[0])
    if inner.out:
        raise UnreadError("an assumption with a call or an effect is not read")
    cx.emit(Assume(holds, span=span))


def _library(
    cx: Context, name: str, declared: Signature | None, arguments: list[Node], span: Span
) -> Expr | None:
    """The value of a function that only computes one. None for any other function."""

    def numbers(count: int) -> list[Expr]:
        _require_count(name, arguments, count)
        values = _values(cx, arguments)
        if not all(isinstance(each.type, Scalar) for each in values):
            raise UnreadError(f"{name} takes numbers")
        return values

    if (plain := name.removeprefix("__builtin_")) in math_functions.SIGNATURES:
        result, *types = map(Scalar, math_functions.SIGNATURES[plain])
        if declared and (declared.result.type, declared.parameters) != (result, tuple(types)):
            return None
        return Apply(result, plain, tuple(map(converted, numbers(len(types)), types)), span=span)
    if name in math_functions.INFINITIES:
        return Const(Scalar(math_functions.INFINITIES[name]), math.inf, span=span)
    if name == math_functions.NAN and [getattr(each, "value", "") for each in arguments] == ['""']:
        return Const(Scalar.FLOAT, math.nan, span=span)
    if name == math_functions.IS_NAN:
        (tested,) = numbers(1)
        return operations.binary(cx, "!=", tested, tested, span)
    if name == math_functions.IS_INFINITE:
        (tested,) = numbers(1)
        ends = (Const(Scalar.FLOAT, end) for end in (math.inf, -math.inf))
        above, below = (operations.binary(cx, "==", tested, end, span) for end in ends)
        return operations.binary(cx, "-", above, below, span)
    if name in _TRANSPARENT and arguments[1:]:
        first, *hints = numbers(len(arguments))
        for hint in hints:
            operands.discard(cx, hint)
        return first if build.is_truth(first) else converted(first, Scalar.LONG)
    if name == "__builtin_assume_aligned" and len(arguments) == 2:
        pointer = cx.quoted(parsing.tokens_of(cx.source, arguments[0]))
        size = operands.constant_integer(cx, parsing.tokens_of(cx.source, arguments[1]))
        cx.allow(f"{pointer} is aligned to {size} bytes", span)
        return cx.value(arguments[0])
    if name in math_functions.GENERATED and declared is None:
        left, right = numbers(2)
        return _generated(cx, name, left, right, span)
    return None


def _generated(cx: Context, name: str, left: Expr, right: Expr, span: Span) -> Expr:
    type_ = build.common_type(left, right)
    left, right = build.cast(left, type_), build.cast(right, type_)
    if build.is_integer(type_):
        return folded(Op(type_, name, (left, right), span=span))
    if name not in ("min", "max"):
        raise UnreadError(f"{name} takes integers")
    holds = operations.binary(cx, "<" if name == "min" else ">", left, right, span)
    return operations.selected(holds, left, right, span)
