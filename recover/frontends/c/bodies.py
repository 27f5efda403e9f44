"""A statement as a typed expression, with the elements that it reads and writes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pycparser import c_ast

from recover.frontends.c import derived, inlining, operators, places, trees
from recover.frontends.c.affine import Affine
from recover.frontends.c.arrays import Arrays
from recover.frontends.c.declarations import Variable
from recover.frontends.c.literals import literal
from recover.frontends.c.math_functions import INFINITIES, IS_INFINITE, IS_NAN, NAN, SIGNATURES
from recover.frontends.c.operators import binary, conditional, converted
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import STEPS, Node, arguments_of, names_used, quoted
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.row import Row
from recover.poly.scop import c_types
from recover.poly.scop.body import (
    Call,
    Expression,
    Index,
    Literal,
    Load,
    Operation,
    Store,
    certain_stores,
)
from recover.poly.scop.kernel import Access, Reference
from recover.support.errors import InputError

_NOTHING = Literal("int", 0)


@dataclass(frozen=True, slots=True)
class BodyReader:
    """`guard` is where the expression at hand is evaluated, as far as that is affine."""

    name: str
    scope: Scope
    arrays: Arrays
    noted: dict[Access, Load | None] = field(default_factory=dict)
    """Each access, and the element of a write that may not happen."""
    references: list[Reference] = field(default_factory=list)
    guard: Domain = EVERYWHERE
    is_certain: bool = True
    """Whether the expression is evaluated wherever the guard holds."""

    def accesses(self, body: Sequence[Expression]) -> tuple[Access, ...]:
        """What both arms of a test write is certain too."""
        anyway = set().union(*map(certain_stores, body)) if any(self.noted.values()) else set()
        return tuple(
            replace(access, is_certain=False) if load and load not in anyway else access
            for access, load in self.noted.items()
        )

    def statement(self, node: Node | None) -> tuple[Expression, ...]:
        match node:
            case c_ast.ExprList() | c_ast.Compound():
                return tuple(value for _, part in node.children() for value in self.statement(part))
            case c_ast.If():
                return (self._choice(node.cond, node.iftrue, node.iffalse),)
            case c_ast.UnaryOp() if node.op in STEPS:
                return (self._assignment(node.expr, node.op[-1], Literal("int", 1)),)
            case _ if node is None or trees.is_idle(node):
                return ()
            case c_ast.Assignment() if node.op != "=" and (parts := _steps_apart(node)):
                return self.statement(c_ast.ExprList(parts))
            case _ if inlining.is_own_call(node, self.scope):
                return self._stores(inlining.inlined(node, self.scope, may_store=True))
        return (self.value(node),)

    def _stores(self, node: Node) -> tuple[Expression, ...]:
        """What a function does that is called as a statement."""
        if isinstance(node, c_ast.ExprList):
            return tuple(value for part in node.exprs for value in self._stores(part))
        if isinstance(node, c_ast.TernaryOp) and trees.has_effects(node):
            arms = zip(self._branches(node.cond, True), (node.iftrue, node.iffalse), strict=True)
            return (conditional(self.value(node.cond), *(_in_turn(r._stores(n)) for r, n in arms)),)
        return () if isinstance(node, c_ast.Constant) else self.statement(node)

    def _choice(self, test: Node, *arms: Node | None) -> Expression:
        holds, readers = self._truth(test), self._branches(test, True)
        done = (reader.statement(arm) for reader, arm in zip(readers, arms, strict=True))
        return conditional(holds, *map(_in_turn, done))

    def _truth(self, test: Node) -> Expression:
        """A pointer counts too."""
        is_set = Affine(self.scope, "the test", test).null_test(test)
        return self.value(test) if is_set is None else operators.membership(is_set)

    def value(self, node: Node) -> Expression:
        match node:
            case c_ast.Constant() if constant := literal(node.value):
                return constant
            case c_ast.ID() if known := self._known(node.name):
                return known
            case _ if places.is_place(node):
                return self._read(node)
            case c_ast.Assignment():
                return self._assignment(node.lvalue, node.op[:-1], self.value(node.rvalue))
            case c_ast.UnaryOp() if node.op in STEPS:
                return self._stepped(node)
            case c_ast.UnaryOp(op="!"):
                return operators.unary("!", self._truth(node.expr))
            case c_ast.UnaryOp(op="+" | "-" | "~"):
                return operators.unary(node.op, *self._checked(node, self.value(node.expr)))
            case c_ast.BinaryOp(op="&&" | "||"):
                rest = self._branches(node.left)[node.op == "||"]
                return binary(node.op, self._truth(node.left), rest._truth(node.right))
            case c_ast.BinaryOp(op="==" | "!=") if places.is_pointer(node.left, self.scope):
                return operators.membership(Affine(self.scope, "the test", node).condition(node))
            case c_ast.BinaryOp():
                sides = self.value(node.left), self.value(node.right)
                return binary(node.op, *self._checked(node, *sides))
            case c_ast.TernaryOp():
                test, (then, otherwise) = self._truth(node.cond), self._branches(node.cond)
                return conditional(test, then.value(node.iftrue), otherwise.value(node.iffalse))
            case c_ast.Cast() if type_ := self._arithmetic(node.to_type):
                return converted(self.value(node.expr), type_)
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._call(node, node.name.name)
        raise self._unsupported(
            node, "only arithmetic on scalars and array elements can be analysed"
        )

    def _unsupported(self, node: Node, cause: str) -> InputError:
        return self.scope.error(f"cannot read {quoted(node)}: {cause}", node)

    def _stepped(self, node: Node) -> Expression:
        stored = self._assignment(node.expr, node.op[-1], one := Literal("int", 1))
        if not node.op.startswith("p"):
            return stored
        if not c_types.is_integer(stored.type) or stored.type == "_Bool":
            raise self._unsupported(node, "make it a statement of its own")
        return converted(binary("-" if STEPS[node.op] > 0 else "+", stored, one), stored.type)

    def _arithmetic(self, declarator: Node) -> str | None:
        variable = self.scope.names.declarations.typed(declarator)
        return None if variable.extents else variable.type

    def _checked(self, node: Node, *operands: Expression) -> tuple[Expression, ...]:
        if node.op in operators.INTEGER_OPERATORS and not all(map(self._is_integer, operands)):
            raise self.scope.error(f"{node.op} takes integers in {quoted(node)}", node)
        return operands

    def _is_integer(self, value: Expression) -> bool:
        """Or could be, where some variable has no declaration."""
        is_typed = all(stored.type for stored in self.arrays.found.values())
        return c_types.is_integer(value.type) or not is_typed

    def _known(self, name: str) -> Expression | None:
        """The value of a name that is no access to memory."""
        variable = self.scope.variable(name) or Variable("int")
        type_ = variable.type or "int"
        if (position := self.scope.position(name)) is not None:
            return Index(type_, Row.atom(position))
        if name in self.scope.names.parameters:
            return Index(type_, Row.atom(name))
        return None if variable.value is None else Literal(type_, variable.value)

    def _branches(self, test: Node, is_statement: bool = False) -> tuple[BodyReader, BodyReader]:
        """Readers for what runs only if a test holds, and only if it fails.

        The test of an `if` narrows them as far as it is affine, and may bring new parameters.
        """
        if is_statement or all(map(self._known_index, names_used(test))):
            with self.scope.names.attempt():
                holds = Affine(self.scope, "the test", test).condition(test)
                return self._where(holds), self._where(self.scope.opposite(holds))
        vague = replace(self._where(EVERYWHERE), is_certain=False)
        if is_statement and isinstance(test, c_ast.UnaryOp) and test.op == "!":
            return vague._branches(test.expr, True)[::-1]
        if is_statement and isinstance(test, c_ast.BinaryOp) and test.op in ("&&", "||"):
            side = test.op == "||"
            narrow = vague._branches(test.left, True)[side]._branches(test.right, True)[side]
            return (vague, narrow) if side else (narrow, vague)
        return vague, vague

    def _known_index(self, name: str) -> bool:
        variable = self.scope.variable(name)
        return isinstance(self._known(name), Index) or bool(variable and variable.record)

    def _where(self, condition: Domain) -> BodyReader:
        return replace(self, scope=self.scope.branch(condition), guard=self.guard & condition)

    def _read(self, node: Node) -> Expression:
        names = self.scope.names
        if size := names.derived and names.derived_by_key.get(derived.key_of(node, self.scope)):
            return Index(names.parameters[size].type or "int", Row.atom(size))
        return self._element(node, lambda load, guard: self._noted(load, guard, False))

    def _assignment(self, target: Node, operator: str, value: Expression) -> Expression:
        if isinstance(target, c_ast.ID) and self._known(target.name):
            cause = f"{target.name} is a counter or a constant, and must not be assigned here"
            raise self.scope.error(cause, target)
        if operator and trees.has_effects(target):
            raise self._unsupported(
                target, "make the change in its subscript a statement of its own"
            )

        def store(load: Load, guard: Domain) -> Expression:
            new = binary(operator, self._noted(load, guard, False), value) if operator else value
            return Store(load.type, self._noted(load, guard, True), converted(new, load.type))

        return self._element(target, store)

    def _noted(self, load: Load, guard: Domain, is_write: bool) -> Load:
        access = Access(load.array, load.rows, is_write, guard)
        may_not = is_write and (not self.is_certain or bool(load.computed))
        self.noted[access] = self.noted.get(access, load) if may_not else None
        return load

    def _element(self, node: Node, use: Callable[[Load, Domain], Expression]) -> Expression:
        """`use` on an element, or on each of those that it may be."""
        place = places.place(node, self.scope)
        cases = [*self.arrays.elements(place, self.scope, self.name, self._subscript)]
        text = trees.spelled(node)
        for where, load in cases:
            guard = self.guard & where if cases[1:] else self.guard
            self.references.append(Reference(text, load.array, load.rows, guard, self.is_certain))
        if len(cases) == 1:
            return use(cases[0][1], self.guard)
        uses = [use(load, self.guard & where) for where, load in cases]
        result = uses.pop()
        for (where, _), value_there in reversed(list(zip(cases, uses, strict=False))):
            result = conditional(operators.membership(where), value_there, result)
        return result

    def _subscript(self, node: Node) -> Expression:
        if not self._is_integer(value := self.value(node)):
            raise self.scope.error(f"the subscript {quoted(node)} is not an integer", node)
        return converted(value, "long")

    def _call(self, node: Node, name: str) -> Expression:
        if self.scope.names.declarations.is_hidden(name):
            cause = f"{name} is a pointer, so what it reads and writes is unknown"
            raise self.scope.error(f"{cause}; call the function by its name", node)
        is_own = inlining.is_own_call(node, self.scope)
        is_known = name in (*SIGNATURES, *INFINITIES, IS_NAN, IS_INFINITE, NAN) or (
            name in ("min", "max") and not self.scope.variable(name)
        )
        if not is_own and not is_known:
            cause = f"{name} is no function of <math.h>, so what it reads and writes is unknown"
            cause += "; define it in this file, or move the call out of the loops"
            raise self.scope.error(cause, node)
        if is_own:
            return self.value(inlining.inlined(node, self.scope))
        if name == NAN:
            return Literal("float", math.nan)
        values = [self.value(argument) for argument in arguments_of(node)]
        if name in INFINITIES:
            return Literal(INFINITIES[name], math.inf)
        wanted = len(SIGNATURES[name]) - 1 if name in SIGNATURES else 1 + (name in ("min", "max"))
        if len(values) != wanted:
            raise self.scope.error(f"{name} takes {wanted} arguments, not {len(values)}", node)
        if name == IS_NAN:
            return binary("!=", values[0], values[0])
        if name == IS_INFINITE:
            ends = (binary("==", values[0], Literal("float", end)) for end in (math.inf, -math.inf))
            return binary("-", *ends)
        if name in ("min", "max"):
            return conditional(binary("<" if name == "min" else ">", *values), *values)
        result, *types = SIGNATURES[name]
        return Call(result, name, tuple(map(converted, values, types)))


def _steps_apart(update: Node) -> list[Node] | None:
    """`x[k++] += v` as `x[k] += v, k++`, since an update names its element twice."""
    match update.lvalue:
        case c_ast.ArrayRef(subscript=c_ast.UnaryOp(expr=c_ast.ID() as index) as step) if (
            step.op in STEPS and names_used(update).count(index.name) == 1
        ):
            element = c_ast.ArrayRef(update.lvalue.name, index, update.coord)
            plain = c_ast.Assignment(update.op, element, update.rvalue, update.coord)
            return [plain, step] if step.op.startswith("p") else [step, plain]
    return None


def _in_turn(parts: Sequence[Expression]) -> Expression:
    return Operation("int", ",", (*parts, _NOTHING)) if parts else _NOTHING
