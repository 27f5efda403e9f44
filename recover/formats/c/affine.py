"""C expressions as quasi-affine values and conditions: loop bounds, tests and subscripts."""

from dataclasses import dataclass, replace

from pycparser import c_ast

from recover.formats.c.declarations import Variable, literal
from recover.formats.c.scope import NeedsValueError, Scope
from recover.formats.c.syntax import Node, arguments_of, names_used, quoted, spelled
from recover.model import c_types, limits, piecewise
from recover.model.domain import EVERYWHERE, Domain
from recover.model.errors import InputError
from recover.model.piecewise import Piecewise, at_least, equal
from recover.model.row import ZERO, Row
from recover.model.size import within_limits

_HELPERS = ("min", "max", "floord", "ceild")
"""Functions that loop generators use and that Clan knows, for files that do not have them."""


@dataclass(frozen=True, slots=True)
class Affine:
    """Reads expressions at one point. `role` names them in messages, as in "the subscript".

    A named constant becomes a parameter only if `keeps_names`, and otherwise its value.
    """

    scope: Scope
    role: str
    whole: Node
    keeps_names: bool = False
    postponed: list[tuple[Domain, Piecewise, str, Node]] | None = None
    """In a loop's condition, `need_within` must wait until it is known how far the counter gets."""
    is_copied: bool = False
    """Whether the text goes into new loops as it is, where the counters may be wider."""

    def refusal(self, cause: str, node: Node) -> InputError:
        return self.scope.error(f"{self.role} {quoted(self.whole)} is not affine: {cause}", node)

    def within(self, condition: Domain) -> "Affine":
        return replace(self, scope=self.scope.within(condition))

    def condition(self, node: Node) -> Domain:
        return self.scope.tidied(self._condition(node))

    def _condition(self, node: Node) -> Domain:
        opposite = self.scope.opposite
        match node:
            case c_ast.UnaryOp(op="!"):
                return opposite(self.condition(node.expr))
            case c_ast.BinaryOp(op="&&"):
                first = self.condition(node.left)
                return first & self.within(first).condition(node.right)
            case c_ast.BinaryOp(op="||"):
                first = self.condition(node.left)
                return first | self.within(opposite(first)).condition(node.right)
            case c_ast.BinaryOp(op="=="):
                return equal(*self.operands(node))
            case c_ast.BinaryOp(op="!="):
                return opposite(equal(*self.operands(node)))
            case c_ast.BinaryOp(op="<" | "<=" | ">" | ">="):
                left, right = self.operands(node)
                high, low = (left, right) if ">" in node.op else (right, left)
                return at_least(high, low, margin=0 if "=" in node.op else 1)
        return opposite(equal(self.value(node), ZERO))

    def operands(self, node: Node) -> tuple[Piecewise, Piecewise]:
        """Those of a comparison or a division, which must not wrap around if it is unsigned."""
        values = self._sides(node.left, node.right)
        if c_types.is_unsigned(
            type_ := c_types.common(self.type(node.left), self.type(node.right))
        ):
            for value, operand in zip(values, (node.left, node.right), strict=True):
                self.require(at_least(value, ZERO), "it is unsigned and can wrap around", operand)
                self.need_within(value, type_, operand)
        return values

    def _sides(self, left: Node, right: Node) -> tuple[Piecewise, Piecewise]:
        values = self.value(left), self.value(right)
        type_ = c_types.common(self.type(left), self.type(right))
        if self.is_copied and type_ == "unsigned int":
            for node, other in ((left, right), (right, left)):
                if self._has_counter(other) and not self._has_counter(node) and node.children():
                    self._widened(values[node is right], node, "long")
        return self._widened(values[0], left, type_), self._widened(values[1], right, type_)

    def _has_counter(self, node: Node) -> bool:
        return any(name in self.scope.iterators for name in names_used(node))

    def _widened(self, value: Piecewise, node: Node, type_: str) -> Piecewise:
        """Wrapping around does no harm in a sum, until that is taken into a wider type."""
        own = self.type(node)
        if own == "unsigned int" and c_types.INTEGER_BITS[type_] > c_types.INTEGER_BITS[own]:
            self.need_within(value, own, node)
        return value

    def converted(self, node: Node, type_: str) -> Piecewise:
        """The value of an expression that is cast or assigned to a type, which must hold it."""
        value = self._widened(self.value(node), node, type_)
        if self.type(node) != type_ and c_types.largest(type_) < c_types.largest("long"):
            is_exact = type_ == "int" and c_types.promoted(self.type(node)) == "int"
            return value if is_exact else self.need_within(value, type_, node)
        return value

    def need_within(self, value: Piecewise, type_: str, node: Node) -> Piecewise:
        """Assume the sizes at which a type holds the value. No size comes near 64 bits."""
        if self.postponed is not None:
            self.postponed.append((self.scope.domain, value, type_, node))
        elif c_types.INTEGER_BITS[type_] < 64:
            low, high = map(Row.number, c_types.span(type_))
            sizes = self.scope.sizes_that_ensure(at_least(value, low) & at_least(high, value))
            if sizes != EVERYWHERE and not self.scope.can_meet(sizes):
                raise self.refusal(f"{quoted(node)} does not fit the type {type_}", node)
            self.scope.names.assumed &= sizes
        return value

    def require(self, condition: Domain, otherwise: str, node: Node) -> None:
        """Prove the condition here, or assume it if it is about the parameters alone."""
        if self.scope.implies(condition):
            return
        if any(isinstance(a, int) for a in condition.atoms()) or not self.scope.can_meet(condition):
            raise self.refusal(otherwise, node)
        self.scope.names.assumed &= condition

    def value(self, node: Node) -> Piecewise:
        value = self._value(node)
        if piecewise.size(value) > limits.DOMAIN_PARTS:
            raise self.refusal(f"it has more than {limits.DOMAIN_PARTS} cases", node)
        return piecewise.mapped(value, within_limits)

    def number(self, node: Node) -> int | None:
        """The value of an expression that is one number, given the named constants."""
        value = self.value(node)
        if isinstance(value, Row) and value.is_number:
            return value.constant
        names = set(names_used(node)) - set(_HELPERS)
        constants = {n for n in names if (v := self.scope.variable(n)) and v.value is not None}
        if names == constants and not names <= self.scope.names.folded:
            raise NeedsValueError(names)
        return None

    def type(self, node: Node) -> str:
        """The type of an expression that has been read."""
        match node:
            case c_ast.ID():
                return (self.scope.variable(node.name) or Variable("int")).type or "int"
            case c_ast.Constant() if constant := literal(node.value):
                return constant.type
            case c_ast.Cast():
                return self.scope.names.declarations.typed(node.to_type).type or "int"
            case c_ast.UnaryOp(op="+" | "-"):
                return c_types.promoted(self.type(node.expr))
            case c_ast.BinaryOp(op="<<" | ">>"):
                return c_types.promoted(self.type(node.left))
            case c_ast.BinaryOp(op="+" | "-" | "*" | "/" | "%" | "&"):
                return c_types.common(self.type(node.left), self.type(node.right))
            case c_ast.TernaryOp():
                return c_types.common(self.type(node.iftrue), self.type(node.iffalse))
            case c_ast.FuncCall(name=c_ast.ID()) if inlined := self._inlined(node):
                return self.type(inlined)
            case c_ast.FuncCall(name=c_ast.ID(name="labs")):
                return "long"
        return "int"

    def _value(self, node: Node) -> Piecewise:
        match node:
            case c_ast.ID():
                return self._name(node)
            case c_ast.Constant() if (c := literal(node.value)) and isinstance(c.value, int):
                return Row.number(c.value)
            case c_ast.UnaryOp(op="+" | "-"):
                return piecewise.scaled(self.value(node.expr), -1 if node.op == "-" else 1)
            case c_ast.BinaryOp(op="+"):
                return piecewise.added(*self._sides(node.left, node.right))
            case c_ast.BinaryOp(op="-"):
                return piecewise.difference(*self._sides(node.left, node.right))
            case c_ast.BinaryOp(op="*"):
                return self._product(node)
            case c_ast.BinaryOp(op="/" | "%"):
                return self._division(node)
            case c_ast.BinaryOp(op="<<" | ">>" | "&"):
                return self._bitwise(node)
            case c_ast.UnaryOp(op="!") | c_ast.BinaryOp() if node.op not in ("|", "^"):
                return piecewise.choice(self.condition(node), Row.number(1), ZERO)
            case c_ast.TernaryOp():
                return self._choice(node)
            case c_ast.Cast() if c_types.INTEGER_BITS.get(self.type(node), 0) >= 32:
                return self.converted(node.expr, self.type(node))
            case c_ast.FuncCall(name=c_ast.ID()) if inlined := self._inlined(node):
                return self.value(inlined)
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._call(node, node.name.name, arguments_of(node))
            case c_ast.ArrayRef() | c_ast.StructRef() | c_ast.UnaryOp(op="*"):
                raise self.refusal(f"it depends on the data in {quoted(node)}", node)
        raise self.refusal(f"{quoted(node)} is no integer sum of counters and parameters", node)

    def _name(self, node: Node) -> Row:
        name, names = node.name, self.scope.names
        if (position := self.scope.position(name)) is not None:
            return Row.atom(position)
        variable = self.scope.variable(name) or Variable("int")
        if not variable.is_integer:
            raise self.refusal(f"{name} is not an integer", node)
        if name in names.assigned:
            raise self.refusal(f"{name} is assigned in the region and is no counter here", node)
        is_kept = name in names.parameters or (self.keeps_names and name not in names.folded)
        if variable.value is not None and not is_kept:
            names.folded.add(name)
            return Row.number(variable.value)
        names.parameters[name] = variable
        return Row.atom(name)

    def _product(self, node: Node) -> Piecewise:
        left, right = self._sides(node.left, node.right)
        for factor, other in ((left, right), (right, left)):
            if isinstance(factor, Row) and factor.is_number:
                return piecewise.scaled(other, factor.constant)
        self.number(node.left), self.number(node.right)  # A named constant may yet be a factor.
        raise self.refusal(f"it multiplies {quoted(node.left)} by {quoted(node.right)}", node)

    def _divisor(self, node: Node) -> int:
        divisor = self.number(node)
        if divisor is None or divisor <= 0:
            raise self.refusal(f"it divides by {quoted(node)}, which is no positive number", node)
        return divisor

    def _division(self, node: Node) -> Piecewise:
        """C rounds towards zero, which is a floor only where the dividend is not negative."""
        (dividend, _), divisor = self.operands(node), self._divisor(node.right)
        down, up = piecewise.floored(dividend, divisor), piecewise.ceiled(dividend, divisor)
        is_natural = at_least(dividend, ZERO)
        if self.scope.implies(is_natural):
            quotient = down
        elif self.scope.implies(at_least(ZERO, dividend)):
            quotient = up
        else:
            quotient = piecewise.choice(is_natural, down, up)
        if node.op == "/":
            return quotient
        return piecewise.difference(dividend, piecewise.scaled(quotient, divisor))

    def _bitwise(self, node: Node) -> Piecewise:
        (left, _), right = self.operands(node), self.number(node.right)
        if right is not None and node.op == "&" and right >= 0 and not right & (right + 1):
            return piecewise.remainder(left, right + 1)
        if right is None or node.op == "&" or not 0 <= right < 64:
            raise self.refusal(f"{quoted(node)} is no product, quotient or remainder", node)
        return (piecewise.scaled if node.op == "<<" else piecewise.floored)(left, 1 << right)

    def _choice(self, node: Node) -> Piecewise:
        test = node.cond
        if isinstance(test, c_ast.BinaryOp) and test.op in ("<", "<=", ">", ">="):
            sides = spelled(test.left), spelled(test.right)
            results = spelled(node.iftrue), spelled(node.iffalse)
            if results in (sides, sides[::-1]):
                is_min = test.op.startswith("<") == (results == sides)
                return piecewise.extreme(is_min, *self.operands(test))
        holds = self.condition(test)
        arms = [
            there._widened(there.value(arm), arm, self.type(node))
            for there, arm in (
                (self.within(holds), node.iftrue),
                (self.within(self.scope.opposite(holds)), node.iffalse),
            )
        ]
        return piecewise.choice(holds, *arms)

    def _inlined(self, call: Node) -> Node | None:
        """A call of the file's own function, whatever its name suggests, as what that returns."""
        name, declarations = call.name.name, self.scope.names.declarations
        if declarations.defines(name):
            return declarations.formula(call).called_with(arguments_of(call))
        if name in _HELPERS and self.scope.variable(name):
            raise self.refusal(f"{name} is declared, but its code is not in this file", call)
        return None

    def _call(self, node: Node, name: str, arguments: list[Node]) -> Piecewise:
        match name, arguments:
            case "min" | "max", [left, right]:
                return piecewise.extreme(name == "min", self.value(left), self.value(right))
            case "abs" | "labs", [operand]:
                value = self.converted(operand, "int" if name == "abs" else "long")
                return piecewise.extreme(False, value, piecewise.scaled(value, -1))
            case "floord" | "ceild", [dividend, divisor]:
                rounded = piecewise.floored if name == "floord" else piecewise.ceiled
                return rounded(self.value(dividend), self._divisor(divisor))
            case "floor" | "ceil", [c_ast.BinaryOp(op="/", left=c_ast.Cast()) as ratio]:
                # Pluto's own floord and ceild: `floor((double) n / (double) d)`.
                if self.type(ratio.left) == "double":
                    is_cast = (
                        isinstance(ratio.right, c_ast.Cast) and self.type(ratio.right) == "double"
                    )
                    parts = [ratio.left.expr, ratio.right.expr if is_cast else ratio.right]
                    return self._call(node, f"{name}d", parts)
        raise self.refusal(f"it calls {name}", node)
