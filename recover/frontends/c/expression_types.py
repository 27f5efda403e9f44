"""The type that C gives an expression whose value is a number."""

from collections.abc import Callable

from pycparser import c_ast

from recover.frontends.c import inlining, places, trees
from recover.frontends.c.declarations import Variable
from recover.frontends.c.literals import literal
from recover.frontends.c.math_functions import INFINITIES, SIGNATURES
from recover.frontends.c.operators import COMPARISONS
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node
from recover.poly.scop import c_types

Types = dict[Node, str]


def is_truth(node: Node) -> bool:
    """Whether an expression is 0 or 1."""
    return getattr(node, "op", "") in ("!", "&&", "||", *COMPARISONS)


def type_of(node: Node, scope: Scope, known: Types | None = None) -> str:
    """What nothing declares is an `int`. `known` keeps the answers for one scope."""
    known = {} if known is None else known
    if node not in known:
        known[node] = _type(node, scope, lambda part: type_of(part, scope, known))
    return known[node]


def _type(node: Node, scope: Scope, of_part: Callable[[Node], str]) -> str:
    def common(left: Node, right: Node) -> str:
        return c_types.common(of_part(left), of_part(right))

    match node:
        case c_ast.ID():
            return _declared(scope.variable(node.name))
        case c_ast.ArrayRef() | c_ast.StructRef() | c_ast.UnaryOp(op="*"):
            return _declared(places.place(node, scope).variable)
        case c_ast.BinaryOp(op="-") if places.is_pointer(node.right, scope):
            return "long"
        case c_ast.Constant() if constant := literal(node.value):
            return constant.type
        case c_ast.Cast():
            return _declared(scope.names.declarations.typed(node.to_type))
        case c_ast.UnaryOp(op="+" | "-" | "~"):
            return c_types.promoted(of_part(node.expr))
        case c_ast.UnaryOp(op="sizeof" | "_Alignof"):
            return "unsigned long"
        case c_ast.BinaryOp(op="<<" | ">>"):
            return c_types.promoted(of_part(node.left))
        case c_ast.BinaryOp() if not is_truth(node):
            return common(node.left, node.right)
        case c_ast.TernaryOp():
            return common(node.iftrue, node.iffalse)
        case c_ast.ExprList():
            return of_part(node.exprs[-1])
        case c_ast.FuncCall() if inlining.is_own_call(node, scope):
            return of_part(inlining.inlined(node, scope))
        case c_ast.FuncCall(name=c_ast.ID(name=name)) if name in SIGNATURES:
            return SIGNATURES[name][0]
        case c_ast.FuncCall(name=c_ast.ID(name=name)) if name in INFINITIES:
            return INFINITIES[name]
        case c_ast.FuncCall(name=c_ast.ID(name="min" | "max"), args=c_ast.ExprList(exprs=[_, _])):
            return common(*trees.arguments_of(node))
    return "int"


def _declared(variable: Variable | None) -> str:
    return (variable and variable.type) or "int"
