"""Which of a function's values are affine in its loops and sizes, and which conditions are."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import reduce

from recover.frontends.mlir.attributes import AffineMap
from recover.frontends.mlir.ops import Op, Value
from recover.poly.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.poly.row import Row
from recover.poly.size import within_limits

_INTEGERS = ("index", "i32", "i64")
_SUMS = ("arith.index_cast", "arith.extsi", "arith.addi", "arith.subi", "arith.muli")
_EXTREMES = ("arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui")
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui", "arith.ceildivsi")
_MAPS = {"affine.apply": "", "affine.min": "arith.minsi", "affine.max": "arith.maxsi"}
_SEMI_AFFINE = re.compile(r"affine_map<\((.*?)\)(?:\[(.*?)\])? -> \((.*)\)>")
_AS_PYTHON = {"floordiv": "//", "ceildiv": "@", "mod": "%"}
_NOT_AFFINE = (
    "this map is not affine, or is past the limits on expressions;"
    " give the memref a dimension for each loop, or use memref.load and memref.store"
)

Derive = Callable[[str, Row, Row, str], Row]
"""Makes a parameter of an op of `arith` on two sizes. The last argument suggests a name."""


class Values:
    def __init__(self, derive: Derive) -> None:
        self.rows: dict[Value, Row] = {}
        self._derive = derive
        self._sought: dict[Value, Row | None] = {}

    def evaluate(self, op: Op) -> None:
        """Note the op's result if it is affine in the parameters that there are."""
        is_known = all(operand in self.rows for operand in op.operands)
        if is_known and len(op.results) == 1 and op.results[0].type in _INTEGERS:
            row = _affine(op, [self.rows[operand] for operand in op.operands])
            if row is not None:
                self.rows[op.results[0]] = within_limits(row)

    def find(self, value: Value) -> Row | None:
        """The value as a row, with new parameters for products of sizes and the like."""
        if value not in self.rows and value not in self._sought:
            row = (
                self._derived(value.op) if value.op and is_size_arithmetic(value.op, True) else None
            )
            self._sought[value] = None if row is None else within_limits(row)
        return self.rows.get(value, self._sought.get(value))

    def _derived(self, op: Op) -> Row | None:
        rows = [row for operand in op.operands if (row := self.find(operand)) is not None]
        if len(rows) < len(op.operands):
            return None
        if (row := _affine(op, rows)) is not None:
            return row
        if op.name == "affine.apply":
            return self.applied(op, "map", op.operands)[0]
        if op.name in _MAPS:
            rows = self.applied(op, "map", op.operands)
        if any(row.varies for row in rows):
            return None
        name, hint = _MAPS.get(op.name, op.name), op.results[0].name
        return reduce(lambda left, right: self._derive(name, left, right, hint), rows)

    def row(self, value: Value, user: Op) -> Row:
        if (row := self.find(value)) is None:
            origin = f"the result of {value.op.name}" if value.op else f"%{value.name}"
            cause = f"{origin} is not an affine function of the loops and the sizes"
            raise user.error(f"{cause}; compute it before the loops")
        return row

    def applied(self, op: Op, key: str, operands: list[Value]) -> list[Row]:
        """The results of one of an op's maps."""
        map_ = op.properties.get(key, op.tags.get(key))
        if isinstance(map_, str) and (found := _SEMI_AFFINE.fullmatch(map_)):
            variables = dict(
                zip(re.findall(r"\w+", f"{found[1]} {found[2] or ''}"), operands, strict=False)
            )
            results = re.sub("|".join(_AS_PYTHON), lambda word: _AS_PYTHON[word[0]], found[3])
            tree = ast.parse(f"[{results}]", mode="eval").body
            assert isinstance(tree, ast.List)
            return [self._semi_affine(result, variables, op) for result in tree.elts]
        if not isinstance(map_, AffineMap):
            raise op.error(_NOT_AFFINE)
        used = {atom for row in map_.rows for atom in row.atoms() if isinstance(atom, int)}
        values: dict[int | str, Row] = {k: self.row(operands[k], op) for k in sorted(used)}
        return [within_limits(row.substitute(values)) for row in map_.rows]

    def _semi_affine(self, node: ast.expr, variables: dict[str, Value], op: Op) -> Row:
        """MLIR's affine expressions have the precedences of Python's."""
        match node:
            case ast.Constant(int(number)):
                return Row.number(number)
            case ast.Name(name):
                return self.row(variables[name], op)
            case ast.UnaryOp():
                return -self._semi_affine(node.operand, variables, op)
        assert isinstance(node, ast.BinOp)
        left, right = (self._semi_affine(side, variables, op) for side in (node.left, node.right))
        hint = op.results[0].name if op.name == "affine.apply" else ""
        match node.op:
            case ast.Add() | ast.Sub():
                return left + right if isinstance(node.op, ast.Add) else left - right
            case ast.Mult() if left.is_number or right.is_number:
                return within_limits(_scaled(left, right))
            case ast.Mult() if not (left.varies or right.varies):
                return self._derive("arith.muli", left, right, hint)
            case ast.Mod() if right.is_number and right.constant > 0:
                return within_limits(left % right.constant)
            case ast.FloorDiv() | ast.MatMult() if right.is_number and right.constant > 0:
                rounding = (right.constant - 1) * isinstance(node.op, ast.MatMult)
                return within_limits((left + rounding).floor(right.constant))
        raise op.error(_NOT_AFFINE)

    def bounds(self, value: Value, user: Op, extreme: str) -> list[Row]:
        """The rows of which the value is the `min` or the `max`."""
        if value.op and value.op.name == f"affine.{extreme}":
            return self.applied(value.op, "map", value.op.operands)
        if value.op and value.op.name == f"arith.{extreme}si":
            return [row for side in value.op.operands for row in self.bounds(side, user, extreme)]
        return [self.row(value, user)]

    def condition(self, value: Value) -> Domain | None:
        """Where an `i1` is true, if it compares affine values of the type `index`, with sign."""
        if (op := value.op) is None:
            return None
        if op.name == "arith.constant":
            return EVERYWHERE if op.properties["value"] else NOWHERE
        if op.name == "arith.cmpi" and op.operands[0].type == "index":
            left, right = map(self.rows.get, op.operands)
            if left is None or right is None:
                return None
            return _comparison(op.properties["predicate"], left - right)
        if op.name not in ("arith.andi", "arith.ori", "arith.xori"):
            return None
        if (a := self.condition(op.operands[0])) is None or (
            b := self.condition(op.operands[1])
        ) is None:
            return None
        if op.name == "arith.xori":
            return (a & ~b) | (~a & b)
        return a & b if op.name == "arith.andi" else a | b


def is_size_arithmetic(op: Op, with_products: bool = False) -> bool:
    """Whether the op makes a size of sizes, and cannot trap. `with_products` admits any map."""
    if len(op.results) != 1 or (type_ := op.results[0].type) not in _INTEGERS:
        return False
    if op.name in _MAPS:
        return with_products or isinstance(op.properties["map"], AffineMap)
    if op.name in (*_DIVISIONS, "arith.floordivsi"):
        divisor = op.operands[1].op
        is_safe = (
            divisor
            and divisor.name.endswith(".constant")
            and divisor.properties.get("value", 0) > 0
        )
        return bool(is_safe) and (type_ == "index" or op.name == "arith.floordivsi")
    is_of_sizes = all(operand.type in _INTEGERS for operand in op.operands)
    return is_of_sizes and (op.name in _SUMS or (op.name in _EXTREMES and type_ == "index"))


def sizes_in(function: Op) -> set[Value]:
    """The integers from which an `index`, or the bound of a loop, is computed."""
    pending = [r for op in function.walk() for r in op.results if r.type == "index"]
    pending += (
        bound for op in function.walk() if op.name == "scf.for" for bound in op.operands[:3]
    )
    found: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            is_followed = value.op and value.op.name in (*_SUMS, "arith.floordivsi")
            pending += value.op.operands if value.op and is_followed else ()
    return found


def _affine(op: Op, rows: Sequence[Row]) -> Row | None:
    match op.name, rows:
        case "arith.constant", []:
            return Row.number(op.properties["value"])
        case "affine.apply", _ if isinstance(map_ := op.properties["map"], AffineMap):
            return map_.rows[0].substitute(dict(enumerate(rows)))
        case "arith.index_cast" | "arith.extsi", [row]:
            return row
        case "arith.addi", [left, right]:
            return left + right
        case "arith.subi", [left, right]:
            return left - right
        case "arith.muli", [left, right] if left.is_number or right.is_number:
            return _scaled(left, right)
        case "arith.floordivsi", [left, right] if right.is_number and right.constant > 0:
            return left.floor(right.constant)
    return None


def _scaled(left: Row, right: Row) -> Row:
    return right * left.constant if left.is_number else left * right.constant


def _comparison(predicate: int, difference: Row) -> Domain | None:
    """By the number of the predicate: eq, ne, slt, sle, sgt and sge."""
    if predicate < 2:
        equal = Domain.of(Constraint(difference, is_equality=True))
        return ~equal if predicate else equal
    margins = {2: -difference - 1, 3: -difference, 4: difference - 1, 5: difference}
    return Domain.of(Constraint(margins[predicate])) if predicate in margins else None
