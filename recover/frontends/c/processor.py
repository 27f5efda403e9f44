"""Lowering the built-ins that ask which processor a program runs on."""

import re

from pycparser import c_ast

from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.parsing import Node
from recover.ir import build
from recover.ir.nodes import Expr, Scalar, Storage, Var

BUILT_INS = ("__builtin_cpu_init", "__builtin_cpu_supports", "__builtin_cpu_is")


def answer(cx: Context, name: str, arguments: list[Node]) -> Expr | None:
    """Each answer is a constant of unknown value, which has the call's text for its name."""
    if name == "__builtin_cpu_init" and not arguments:
        return None
    match arguments:
        case [c_ast.Constant(value=feature)] if re.fullmatch(r'"[\w.+-]+"', feature):
            text, names = f"{name}({feature})", cx.file.scope.names
            new = Var(text, Scalar.INT, Storage.GLOBAL, is_const=True, is_restrict=True)
            var = names.setdefault(text, new)
            assert isinstance(var, Var)
            return build.read(var)
    raise UnreadError(f"{name} is read only with one plain string")
