"""The values of sizes that are no variables of a C file, such as `w * h` or `m->rows / 2`, and
of tests on sizes."""

import ast
import operator
import re
from collections.abc import Callable, Mapping

from recover.equivalence.evaluation.arithmetic import NoValueError, quotient, remainder
from recover.equivalence.evaluation.rows import Sizes

Formula = Callable[[Sizes], int]

FIELD = re.compile(r"[A-Za-z_]\w*(?:(?:->|\.)[A-Za-z_]\w*)+")
_SIGNED_CAST = re.compile(r"\((?:long|int| )+\)|(?<=\d)[lL]+\b")
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: quotient, ast.Mod: remainder,
}  # fmt: skip
_COMPARISONS: dict[type[ast.cmpop], Callable[[int, int], bool]] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip


def formula_of(spelling: str, names: Mapping[str, str]) -> tuple[Formula, list[str]]:
    """With the sizes that it uses, each under the name that `names` gives its variable or field.

    Python's grammar is C's for these operators. The text is only parsed.
    """
    used: list[str] = []
    unknown = NoValueError(f"{spelling} depends on more than sizes")

    def compiled(node: ast.expr) -> Formula:
        match node:
            case ast.Constant(value=int(number)):
                return lambda _: number
            case ast.Name():
                used.append(name := names.get(node.id, node.id))
                return lambda sizes: sizes[name]
            case ast.BinOp() if function := _OPERATORS.get(type(node.op)):
                left, right = compiled(node.left), compiled(node.right)
                return lambda sizes: _natural(function(left(sizes), right(sizes)))
            case ast.Compare(ops=[sign], comparators=[other]) if type(sign) in _COMPARISONS:
                test, left, right = _COMPARISONS[type(sign)], compiled(node.left), compiled(other)
                return lambda sizes: test(left(sizes), right(sizes))
            case ast.BoolOp():
                join, parts = (
                    all if isinstance(node.op, ast.And) else any,
                    [*map(compiled, node.values)],
                )
                return lambda sizes: join(part(sizes) for part in parts)
        raise unknown

    text = FIELD.sub(lambda field: names.get(field[0], "?"), _SIGNED_CAST.sub("", spelling))
    text = text.replace("&&", " and ").replace("||", " or ")
    try:
        return compiled(ast.parse(text.strip(), mode="eval").body), used
    except SyntaxError:
        raise unknown from None


def _natural(value: int) -> int:
    """Within this range, it does not matter which of the operands are unsigned or long."""
    if not 0 <= value < 2**31:
        raise NoValueError("a size is out of range")
    return value
