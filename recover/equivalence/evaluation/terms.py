"""Values that remember how they came about. A value that is used twice is one term."""

from __future__ import annotations

import decimal
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from recover.equivalence.evaluation.arithmetic import Number, function_of
from recover.equivalence.evaluation.machine import Code, Machine
from recover.equivalence.evaluation.memory import Element
from recover.equivalence.evaluation.rows import Point
from recover.poly.scop import c_types
from recover.poly.scop.body import Call, Cast, Expression, Operation, Store

THEN, OTHERWISE = "then", "otherwise"
"""The operators of a `?:`, whose operands are its test and the arm that was taken."""

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_WIDE = decimal.Context(prec=80, traps=[])


@dataclass(slots=True, eq=False)
class Term:
    """A plain number, unless it is one of the subclasses."""

    type: str
    value: Number


@dataclass(slots=True, eq=False)
class Input(Term):
    element: Element


@dataclass(slots=True, eq=False)
class Stored(Term):
    """What the statement at `position` left in an element."""

    element: Element
    formula: Term
    position: int


@dataclass(slots=True, eq=False)
class Result(Term):
    """`operator` is C's, the name of a function, or for a conversion the type."""

    operator: str
    operands: tuple[Term, ...]
    function: Callable[..., Number] | None = None


def are_equal(one: Number, other: Number) -> bool:
    """No NaN is told from another, nor 0 from -0."""
    return one == other or (math.isnan(one) and math.isnan(other))


class Tracer(Machine):
    """A run that leaves terms in memory."""

    def _input(self, array: str) -> Code:
        first, type_ = self._start.value, self._start.variables.arrays[array].element or ""
        return lambda subscripts: Input(type_, first(array, subscripts), Element(array, subscripts))

    def _number(self, type_: str, code: Code) -> Code:
        return lambda point: Term(type_, code(point))

    def _plain(self, node: Expression) -> Code:
        code = self._code(node)
        return lambda point: code(point).value

    def _store(self, node: Store) -> Code:
        array, code, position = node.target.array, self._code(node.value), self._position
        cells, subscripts = self.memory[array], self._subscripts(node.target)

        def store(point: Point) -> Term:
            formula, element = code(point), Element(array, subscripts(point))
            cells[element.subscripts] = Stored(node.type, formula.value, element, formula, position)
            return cells[element.subscripts]  # type: ignore[no-any-return]

        return store

    def _function(self, node: Cast | Operation | Call) -> Callable[..., Term]:
        function = function_of(node, self._program.computations[self._position].wraps)
        name = getattr(node, "operator", getattr(node, "function", node.type))
        return lambda *operands: Result(
            node.type, function(*[each.value for each in operands]), name, operands, function
        )

    def _choice(self, type_: str, test: Code, then: Code, otherwise: Code) -> Code:
        def choice(point: Point) -> Term:
            name, code = (THEN, then) if (holds := test(point)).value else (OTHERWISE, otherwise)
            return Result(type_, (arm := code(point)).value, name, (holds, arm))

        return choice

    def _connective(self, operator: str, left: Code, right: Code) -> Code:
        def connective(point: Point) -> Term:
            operands = [left(point)]
            if bool(operands[0].value) == (operator == "&&"):
                operands.append(right(point))
            return Result("int", int(bool(operands[-1].value)), operator, tuple(operands))

        return connective


def rounding_error(root: Term) -> float:
    """How far a value is from what the same formula gives if its arithmetic does not round."""
    wide: dict[Term, Decimal] = {}
    pending = [root]
    with decimal.localcontext(_WIDE):
        while pending:  # A sum over a loop is too deep for recursion.
            parts = _parts(term := pending[-1])
            if unknown := [part for part in parts if part not in wide]:
                pending += unknown
            else:
                wide[pending.pop()] = _unrounded(term, [wide[part] for part in parts])
        return float(abs(wide[root] - Decimal(root.value)))


def _parts(term: Term) -> tuple[Term, ...]:
    if isinstance(term, Stored):
        return (term.formula,)
    return term.operands if isinstance(term, Result) else ()


def _unrounded(term: Term, parts: list[Decimal]) -> Decimal:
    if isinstance(term, Stored):
        return parts[0]
    if not isinstance(term, Result):
        return Decimal(term.value)
    if term.operator in (THEN, OTHERWISE, *c_types.FLOATING):
        return parts[-1]
    if c_types.is_integer(term.type) or term.function is None:
        return Decimal(term.value)
    if term.operator in _ARITHMETIC:
        return Decimal(_ARITHMETIC[term.operator](*parts)) if parts[1:] else -parts[0]
    pairs = zip(term.operands, parts, strict=True)
    return Decimal(term.function(*(type(operand.value)(part) for operand, part in pairs)))
