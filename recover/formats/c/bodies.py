"""A statement as a typed expression, with the elements that it reads and writes."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pycparser import c_ast

from recover.formats.c import operators
from recover.formats.c.affine import Affine
from recover.formats.c.declarations import Variable, literal
from recover.formats.c.math_functions import INFINITIES, SIGNATURES
from recover.formats.c.operators import binary, conditional, converted
from recover.formats.c.scope import Scope
from recover.formats.c.syntax import STEPS, Node, arguments_of, names_used, quoted
from recover.model import c_types, piecewise
from recover.model.body import Call, Expression, Index, Literal, Load, Store
from recover.model.domain import EVERYWHERE, Domain
from recover.model.errors import InputError, LimitError
from recover.model.kernel import Access
from recover.model.row import ZERO, Row

EXPRESSION_DEPTH = 200
_IS_NAN = "__builtin_isnan"
_UNDECLARED = "double"
"""The type that stands in while a statement is read for its accesses alone."""

Variables = dict[str, tuple[Variable | None, int, Node]]
"""Each array or scalar, with its number of subscripts and the node that first names it."""


@dataclass(slots=True)
class Uses:
    """What reading a statement has found so far."""

    accesses: dict[Access, None] = field(default_factory=dict)
    variables: Variables = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class BodyReader:
    """`guard` is where the expression at hand is evaluated, as far as that is affine."""

    scope: Scope
    uses: Uses
    guard: Domain = EVERYWHERE

    def statement(self, node: Node) -> tuple[Expression, ...]:
        if _depth(node) > EXPRESSION_DEPTH:
            raise LimitError(f"an expression nests deeper than the limit, {EXPRESSION_DEPTH}")
        if isinstance(node, c_ast.ExprList):
            return tuple(value for part in node.exprs for value in self.statement(part))
        if isinstance(node, c_ast.UnaryOp) and node.op in STEPS:
            return (self._assignment(node.expr, node.op[-1], Literal("int", 1)),)
        return (self.value(node),)

    def value(self, node: Node) -> Expression:
        match node:
            case c_ast.Constant() if constant := literal(node.value):
                return constant
            case c_ast.ID() if known := self._known(node.name):
                return known
            case c_ast.ID() | c_ast.ArrayRef() | c_ast.UnaryOp(op="*"):
                return self._element(node, lambda load, guard: self._noted(load, guard, False))
            case c_ast.Assignment():
                return self._assignment(node.lvalue, node.op[:-1], self.value(node.rvalue))
            case c_ast.UnaryOp(op="+" | "-" | "!" | "~"):
                return operators.unary(node.op, *self._checked(node, self.value(node.expr)))
            case c_ast.BinaryOp(op="&&" | "||"):
                rest = self._branches(node.left)[node.op == "||"]
                return binary(node.op, self.value(node.left), rest.value(node.right))
            case c_ast.BinaryOp():
                sides = self.value(node.left), self.value(node.right)
                return binary(node.op, *self._checked(node, *sides))
            case c_ast.TernaryOp():
                test, (then, otherwise) = self.value(node.cond), self._branches(node.cond)
                return conditional(test, then.value(node.iftrue), otherwise.value(node.iffalse))
            case c_ast.Cast() if type_ := self._arithmetic(node.to_type):
                return converted(self.value(node.expr), type_)
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._call(node, node.name.name)
        raise self._unsupported(node)

    def _unsupported(self, node: Node) -> InputError:
        cause = "only arithmetic on scalars and array elements can be analysed"
        if isinstance(node, c_ast.UnaryOp) and node.op in STEPS:
            cause = "make it a statement of its own"
        return self.scope.error(f"cannot read {quoted(node)}: {cause}", node)

    def _arithmetic(self, declarator: Node) -> str | None:
        variable = self.scope.names.declarations.typed(declarator)
        return None if variable.extents else variable.type

    def _checked(self, node: Node, *operands: Expression) -> tuple[Expression, ...]:
        is_typed = all(variable for variable, _, _ in self.uses.variables.values())
        are_integers = all(c_types.is_integer(operand.type) for operand in operands)
        if node.op in operators.INTEGER_OPERATORS and is_typed and not are_integers:
            raise self.scope.error(f"{node.op} takes integers in {quoted(node)}", node)
        return operands

    def _known(self, name: str) -> Expression | None:
        """The value of a name that is no access to memory."""
        variable = self.scope.variable(name) or Variable("int")
        type_ = variable.type or "int"
        if (position := self.scope.position(name)) is not None:
            return Index(type_, Row.atom(position))
        if name in self.scope.names.parameters:
            return Index(type_, Row.atom(name))
        return None if variable.value is None else Literal(type_, variable.value)

    def _branches(self, test: Node) -> tuple[BodyReader, BodyReader]:
        """Readers for what runs only if a test holds, and only if it fails."""
        if all(map(self._known_index, names_used(test))):
            with suppress(InputError):
                holds = Affine(self.scope, "the test", test).condition(test)
                return self._where(holds), self._where(self.scope.opposite(holds))
        return self, self

    def _known_index(self, name: str) -> bool:
        return isinstance(self._known(name), Index)

    def _where(self, condition: Domain) -> BodyReader:
        return replace(self, scope=self.scope.within(condition), guard=self.guard & condition)

    def _assignment(self, target: Node, operator: str, value: Expression) -> Expression:
        if isinstance(target, c_ast.ID) and self._known(target.name):
            cause = f"{target.name} is a counter or a constant, and must not be assigned here"
            raise self.scope.error(cause, target)

        def store(load: Load, guard: Domain) -> Expression:
            new = binary(operator, self._noted(load, guard, False), value) if operator else value
            return Store(load.type, self._noted(load, guard, True), converted(new, load.type))

        return self._element(target, store)

    def _noted(self, load: Load, guard: Domain, is_write: bool) -> Load:
        self.uses.accesses[Access(load.array, load.rows, is_write, guard)] = None
        return load

    def _element(self, node: Node, use: Callable[[Load, Domain], Expression]) -> Expression:
        """`use` on an element. Subscripts such as `min(i + 1, n)` make it a choice of several."""
        name, subscripts = self._reference(node)
        type_ = self._element_type(name, len(subscripts))
        cases: list[tuple[Domain, tuple[Row, ...]]] = [(EVERYWHERE, ())]
        for subscript in subscripts:
            value: piecewise.Piecewise = ZERO
            if subscript is not None:
                value = Affine(self.scope, "the subscript", subscript, is_copied=True).value(
                    subscript
                )
            cases = [
                (where, (*rows, row))
                for outer, rows in cases
                for where, row in piecewise.cases(value, outer)
                if isinstance(value, Row) or self.scope.can_meet(where)
            ] or [(EVERYWHERE, (*cases[0][1], ZERO))]  # The statement never runs.
        if len(cases) == 1:
            return use(Load(type_, name.name, cases[0][1]), self.guard)
        uses = [use(Load(type_, name.name, rows), self.guard & where) for where, rows in cases]
        result = uses.pop()
        for (where, _), value_there in reversed(list(zip(cases, uses, strict=False))):
            result = conditional(operators.membership(where), value_there, result)
        return result

    def _reference(self, node: Node) -> tuple[Node, list[Node | None]]:
        """The name and the subscripts of `A[i][j]`, `(*A)[i]` or `*(A + i)`; None stands for 0."""
        match node:
            case c_ast.ID():
                return node, []
            case c_ast.ArrayRef():
                base, subscript = node.name, node.subscript
            case c_ast.UnaryOp(op="*", expr=c_ast.BinaryOp(op="+")):
                base, subscript = node.expr.left, node.expr.right
            case c_ast.UnaryOp(op="*"):
                base, subscript = node.expr, None
            case _:
                raise self._unsupported(node)
        name, subscripts = self._reference(base)
        return name, [*subscripts, subscript]

    def _element_type(self, node: Node, rank: int) -> str:
        name = node.name
        variable = self.scope.variable(name)
        if variable and variable.type is None:
            raise self.scope.error(f"{name} is neither a real number nor an array of them", node)
        known = self.uses.variables.setdefault(name, (variable, rank, node))
        wanted = len(variable.extents) if variable else known[1]
        if rank != wanted:
            takes = f"{wanted} subscript{'s' * (wanted != 1)}"
            raise self.scope.error(f"{name} takes {takes}, but has {rank} here", node)
        return (variable.type if variable else None) or _UNDECLARED

    def _call(self, node: Node, name: str) -> Expression:
        declarations = self.scope.names.declarations
        is_own = declarations.defines(name)
        is_known = name in (*SIGNATURES, *INFINITIES, _IS_NAN) or (
            name in ("min", "max") and not self.scope.variable(name)
        )
        if not is_own and not is_known:
            cause = f"{name} is no function of <math.h>, so what it reads and writes is unknown"
            raise self.scope.error(cause, node)
        if is_own:
            return self.value(declarations.formula(node).called_with(arguments_of(node)))
        values = [self.value(argument) for argument in arguments_of(node)]
        if name in INFINITIES:
            return Literal(INFINITIES[name], math.inf)
        wanted = len(SIGNATURES[name]) - 1 if name in SIGNATURES else 1 if name == _IS_NAN else 2
        if len(values) != wanted:
            raise self.scope.error(f"{name} takes {wanted} arguments, not {len(values)}", node)
        if name == _IS_NAN:
            return binary("!=", values[0], values[0])
        if name in ("min", "max"):
            return conditional(binary("<" if name == "min" else ">", *values), *values)
        result, *types = SIGNATURES[name]
        return Call(result, name, tuple(map(converted, values, types)))


def _depth(node: Node) -> int:
    depth, level = 0, [node]
    while level:
        depth, level = depth + 1, [child for parent in level for _, child in parent.children()]
    return depth
