"""A counter whose last step is cut short moves by a fixed step, as far as its loop can tell.

    for (p = 0; p < n; p += min(64, n - p))        ->        for (p = 0; p < n; p += 64)

Only its exit value differs: that is `n`, if the loop runs at all.
"""

from recover.ir import build, walk
from recover.ir.nodes import Expr, Op, Select, Var


def full_step(value: Expr, var: Var, test: Expr) -> tuple[Expr, Expr] | None:
    """For the counter's next `value`: what it would be with a whole step, and the loop's end."""
    own = build.read(var)
    match test:
        case Op(operator="<", operands=(left, end)) if left == own and build.is_integer(var.type):
            pass
        case _:
            return None
    if var in walk.variables(end):
        return None
    if whole := _beside(value, end):
        return whole, end
    match value:
        case Op(operator="+", operands=(first, step), wraps=False) if first == own:
            whole = _beside(step, build.binary(end, "-", own))
            return (build.binary(own, "+", whole), end) if whole else None
    return None


def _beside(value: Expr, limit: Expr) -> Expr | None:
    """The other operand, if the value is a minimum of the limit and that."""
    match value:
        case Op(operator="min"):
            arms = value.operands
        case Select(test=Op(operator="<" | "<=" | ">" | ">=") as test):
            arms = value.then, value.otherwise
            if test.operands != (arms if test.operator.startswith("<") else arms[::-1]):
                return None
        case _:
            return None
    return arms[0] if arms[1] == limit else arms[1] if arms[0] == limit else None
