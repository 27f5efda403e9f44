"""A run that records how each value came about. A value that is used twice is one term."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from recover.ir import build, walk
from recover.ir.interpreter.compiler import Code
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.memory import Address
from recover.ir.interpreter.state import Inputs, Outcome
from recover.ir.nodes import (
    Apply,
    Cast,
    Element,
    Expr,
    Op,
    Place,
    Read,
    Scalar,
    Select,
    Storage,
    Type,
    Var,
    Vector,
)
from recover.support.errors import Span


@dataclass(slots=True, eq=False)
class Term:
    """A plain number, unless it is one of the subclasses."""

    type: Type
    value: Any


@dataclass(slots=True, eq=False)
class Input(Term):
    cell: Address | Var


@dataclass(slots=True, eq=False)
class Stored(Term):
    cell: Address | Var
    formula: Term
    span: Span | None


@dataclass(slots=True, eq=False)
class Result(Term):
    node: Expr
    operands: tuple[Term, ...]

    @property
    def kind(self) -> tuple[str, Type, int]:
        name = getattr(self.node, "operator", getattr(self.node, "function", ""))
        return name, self.type, len(self.operands)


def _skipped(node: Expr) -> Term:
    """An operand that was not evaluated."""
    return Input(node.type, None, Var("…", node.type))


def _is_unnamed_lane(place: Place) -> bool:
    """Whether it is in a vector that the file does not declare: a temporary, or a result."""
    if not (isinstance(place, Element) and isinstance(vector := place.array.type, Vector)):
        return False
    return place.array.span is None if isinstance(place.array, Var) else vector.is_passed


class Tracer(Machine):
    """`stores` counts the assignments to each cell of the inputs."""

    def run(self, inputs: Inputs, most_steps: int = 10**7) -> Outcome:
        self._terms: dict[Address | Var, Term] = {}
        self.stores: Counter[tuple[str, int]] = Counter()
        return super().run(inputs, most_steps)

    def term(self, cell: Address | Var, type_: Type, value: Any) -> Term:
        """The last one that an assignment left, unless a call has changed the value since."""
        known = self._terms.get(cell)
        if known and (known.value is value or known.value == value):
            return known
        if isinstance(cell, Var):
            return Term(type_, value) if build.is_integer(type_) else Input(type_, value, cell)
        if cell[0].first == self.state.input and cell[0].first_value(cell[1]) == value:
            return Input(type_, value, cell)
        return Stored(type_, value, cell, Term(type_, value), None)

    def cell(self, place: Place) -> Callable[[], Address | Var]:
        if isinstance(place, Var) and self.is_register(place):
            return lambda: place
        return self.address(place)

    def assignment(self, place: Place, value: Expr) -> Code:
        code, span = super().assignment(place, value), self.span
        if not isinstance(place.type, Scalar):
            return code
        cell_of, formula_of = self.cell(place), self._traced(value)
        is_unnamed = _is_unnamed_lane(place)

        def assign() -> None:
            cell, formula = cell_of(), formula_of()
            code()
            if is_unnamed:
                self._terms[cell] = formula
                return
            if isinstance(cell, Var):
                is_index = type(formula) is Term and build.is_integer(cell.type)
                if is_index or cell.storage in (Storage.TEMPORARY, Storage.ARGUMENT):
                    self._terms[cell] = formula
                    return
            elif key := cell[0].key:
                self.stores[key, cell[1]] += 1
            self._terms[cell] = Stored(place.type, formula.value, cell, formula, span)

        return assign

    def _traced(self, node: Expr) -> Callable[[], Term]:
        code, type_ = self.expression(node), node.type
        if isinstance(node, Read) and isinstance(type_, Scalar):
            cell = self.cell(node.place)
            return lambda: self.term(cell(), type_, code())
        operands = walk.operands(node)
        are_numbers = all(isinstance(operand.type, Scalar) for operand in operands)
        if not isinstance(node, Cast | Op | Apply | Select) or not are_numbers:
            return lambda: Term(type_, code())
        parts = [*map(self._traced, operands)]
        decides = {"&&": False, "||": True}.get(getattr(node, "operator", ""))

        def result() -> Term:
            found = [part() for part in parts[:1]]
            if isinstance(node, Select):
                arm = parts[1 if found[0].value else 2]()
                if type(found[0]) is Term:
                    return arm
                found += (arm, _skipped(node)) if found[0].value else (_skipped(node), arm)
            elif found and bool(found[0].value) is decides:
                found.append(_skipped(operands[1]))
            else:
                found += (part() for part in parts[1:])
            is_plain = all(type(each) is Term and build.is_integer(each.type) for each in found)
            return Term(type_, code()) if is_plain else Result(type_, code(), node, (*found,))

        return result
