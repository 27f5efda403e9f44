"""C expressions as quasi-affine values and conditions: loop bounds, tests and subscripts."""

from dataclasses import dataclass, replace

from pycparser import c_ast

from recover.frontends.c import derived, inlining, parameters, places, trees
from recover.frontends.c.expression_types import is_truth
from recover.frontends.c.literals import literal
from recover.frontends.c.math_functions import GENERATED
from recover.frontends.c.trees import Node, arguments_of, names_used, quoted, spelled
from recover.frontends.c.wrapping import Reading
from recover.poly import piecewise
from recover.poly.domain import Domain
from recover.poly.piecewise import Piecewise, at_least, equal
from recover.poly.row import ZERO, Row
from recover.poly.scop import c_types
from recover.poly.size import within_limits
from recover.support import limits


@dataclass(frozen=True, slots=True)
class Affine(Reading):
    """A named constant becomes a parameter only if `keeps_names`, and otherwise its value."""

    keeps_names: bool = False
    has_products: bool = False
    """Whether a value may multiply counters, as the subscript of a flat array does."""

    def within(self, condition: Domain) -> "Affine":
        return replace(self, scope=self.scope.branch(condition))

    @property
    def _strict(self) -> "Affine":
        return replace(self, has_products=False) if self.has_products else self

    def condition(self, node: Node) -> Domain:
        return self.scope.tidied(self._condition(node))

    def _condition(self, node: Node) -> Domain:
        opposite = self.scope.opposite
        if (is_set := self.null_test(node)) is not None:
            return is_set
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
                return equal(*self.compared(node))
            case c_ast.BinaryOp(op="!="):
                return opposite(equal(*self.compared(node)))
            case c_ast.BinaryOp(op="<" | "<=" | ">" | ">="):
                left, right = self.compared(node)
                high, low = (left, right) if ">" in node.op else (right, left)
                return at_least(high, low, margin=0 if "=" in node.op else 1)
            case c_ast.Cast() if self.type(node) == "int" and is_truth(node.expr):
                return self._condition(node.expr)
        value = self._strict.converted(node, "long")
        return opposite(equal(value, ZERO))

    def null_test(self, node: Node) -> Domain | None:
        """`p` or `p != NULL`, as a condition on a parameter that says whether `p` is set."""
        pointer, relation = node, "!="
        if isinstance(node, c_ast.BinaryOp) and node.op in ("==", "!="):
            nulls = [side for side in (node.left, node.right) if trees.is_zero(side)]
            pointer = node.left if node.right in nulls else node.right if nulls else node
            relation = node.op
        while isinstance(pointer, c_ast.Cast) and places.is_pointer(pointer.expr, self.scope):
            pointer = pointer.expr
        if not places.is_place(pointer) or not places.is_pointer(pointer, self.scope):
            return None
        test = trees.binary(pointer, "!=", trees.integer(0, pointer))
        is_set = parameters.fixed(test, self, "_Bool", f"has_{derived.name_for(pointer)}")
        self.scope.names.tested[places.place(pointer, self.scope).path] = pointer
        return at_least(is_set, ZERO, 1) if relation == "!=" else at_least(ZERO, is_set)

    def compared(self, node: Node) -> tuple[Piecewise, Piecewise]:
        """The two sides of a comparison, less any products that both have."""
        if places.is_pointer(node.left, self.scope):
            left, right = places.distance(node.left, node.right, self.scope)
            node = trees.binary(trees.cast("long", left), node.op, trees.cast("long", right))
        sides = replace(self, has_products=True)._sides(node.left, node.right)
        if all(map(derived.is_affine, sides)):
            return self.unwrapped(node, sides)
        if not derived.is_affine(gap := piecewise.difference(*sides)):
            return self.operands(node)
        if c_types.is_unsigned(type_ := self.common_type(node.left, node.right)):
            self.scope.names.narrow_products.add(type_)
        return gap, ZERO

    def operands(self, node: Node) -> tuple[Piecewise, Piecewise]:
        return self.unwrapped(node, self._strict._sides(node.left, node.right))

    def _sides(self, left: Node, right: Node) -> tuple[Piecewise, Piecewise]:
        values = self.value(left), self.value(right)
        if not all(map(derived.is_affine, values)):
            values = derived.as_choices(values[0]), derived.as_choices(values[1])
        type_ = self.common_type(left, right)
        if self.is_copied and type_ == "unsigned int":
            for node, other in ((left, right), (right, left)):
                if self._has_counter(other) and not self._has_counter(node) and node.children():
                    self.widened(values[node is right], node, "long")
        return self.widened(values[0], left, type_), self.widened(values[1], right, type_)

    def _has_counter(self, node: Node) -> bool:
        return any(name in self.scope.iterators for name in names_used(node))

    def converted(self, node: Node, type_: str) -> Piecewise:
        """The value of an expression that is cast or assigned to a type, which must hold it."""
        value = self.widened(self.value(node), node, type_)
        if self.type(node) != type_ and c_types.largest(type_) < c_types.largest("long"):
            is_exact = type_ == "int" and c_types.promoted(self.type(node)) == "int"
            return value if is_exact else self.need_within(value, type_, node)
        return value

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
        parameters.fold_constants(node, self.scope)
        return None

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
            case c_ast.UnaryOp(op="~"):
                return piecewise.difference(Row.number(-1), self.value(node.expr))
            case c_ast.BinaryOp(op="-") if places.is_pointer(node.right, self.scope):
                ends = places.distance(node.left, node.right, self.scope)
                return piecewise.difference(*(self.converted(end, "long") for end in ends))
            case c_ast.BinaryOp(op="-"):
                return piecewise.difference(*self._sides(node.left, node.right))
            case c_ast.BinaryOp(op="*"):
                return self._product(node)
            case c_ast.BinaryOp(op="/" | "%"):
                return self._division(node)
            case c_ast.BinaryOp(op="<<" | ">>" | "&" | "|" | "^"):
                return self._bitwise(node)
            case _ if is_truth(node):
                return piecewise.choice(self.condition(node), Row.number(1), ZERO)
            case c_ast.TernaryOp():
                return self._choice(node)
            case trees.Exact():
                return self.widened(self.value(node.expr), node.expr, self.type(node))
            case c_ast.Cast() if c_types.INTEGER_BITS.get(self.type(node), 0) >= 32:
                return self._cast(node)
            case c_ast.FuncCall(name=c_ast.ID()) if inlined := self._inlined(node):
                return self.value(inlined)
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._strict._call(node, node.name.name, arguments_of(node))
            case c_ast.ArrayRef() | c_ast.StructRef() | c_ast.UnaryOp(op="*"):
                return parameters.loaded(node, self)
        raise self.refusal(f"{quoted(node)} is no integer sum of counters and parameters", node)

    def _cast(self, node: Node) -> Piecewise:
        if places.is_pointer(node, self.scope):
            raise self.refusal(f"{quoted(node)} is a pointer", node)
        return self.converted(node.expr, self.type(node))

    def _name(self, node: Node) -> Piecewise:
        name, names = node.name, self.scope.names
        if (position := self.scope.position(name)) is not None:
            return Row.atom(position)
        variable = parameters.steady_integer(node, self)
        is_expanded = name in names.choices.expanded
        if is_expanded and (value := names.outside.definition(name, is_guarded=True)):
            self.number(value)
            number = self.converted(value, variable.type or "int")
            if isinstance(number, Row) and number.is_number:
                names.constants[name] = number.constant
                return number
        return parameters.named(name, variable, names, self.keeps_names)

    def _product(self, node: Node) -> Piecewise:
        left, right = self._sides(node.left, node.right)
        for factor, other in ((left, right), (right, left)):
            if isinstance(factor, Row) and factor.is_number:
                return piecewise.scaled(other, factor.constant)
        self.number(node.left), self.number(node.right)  # A named constant may yet be a factor.
        value = derived.product(left, right, self.scope)
        if not (self.has_products or derived.is_affine(value)):
            raise self.refusal(f"it multiplies {quoted(node.left)} by {quoted(node.right)}", node)
        return value

    def _divisor(self, node: Node) -> int:
        divisor = self.number(node)
        if divisor is None or divisor <= 0:
            raise self.refusal(f"it divides by {quoted(node)}, which is no positive number", node)
        return divisor

    def _opaque(self, node: Node, cause: str) -> Row:
        self._sides(node.left, node.right)
        return parameters.computed(node, self, cause)

    def _division(self, node: Node) -> Piecewise:
        """C rounds towards zero, which is a floor only where the dividend is not negative."""
        if self._strict.number(node.right) is None:
            return self._opaque(node, f"it divides by {quoted(node.right)}, which is no number")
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
        if right is not None and node.op == "&" and right < 0 and not -right & (-right - 1):
            return piecewise.scaled(piecewise.floored(left, -right), -right)
        if right is not None and node.op == "&" and right >= 0 and not right & (right + 1):
            return piecewise.remainder(left, right + 1)
        if right is None or node.op not in ("<<", ">>") or not 0 <= right < 64:
            return self._opaque(node, f"{quoted(node)} is no product, quotient or remainder")
        return (piecewise.scaled if node.op == "<<" else piecewise.floored)(left, 1 << right)

    def _choice(self, node: Node) -> Piecewise:
        test = node.cond
        if isinstance(test, c_ast.BinaryOp) and test.op in ("<", "<=", ">", ">="):
            sides, results = (test.left, test.right), (node.iftrue, node.iffalse)
            if not isinstance(node, trees.Extreme):
                sides, results = ((spelled(a), spelled(b)) for a, b in (sides, results))
            if results in (sides, sides[::-1]):
                is_min = test.op.startswith("<") == (results == sides)
                return piecewise.extreme(is_min, *self.operands(test))
        holds = self.condition(test)
        if isinstance(node, trees.Merged) and not self.scope.can_meet(holds):
            return self.value(node.iffalse)
        if isinstance(node, trees.Merged) and self.scope.implies(holds):
            return self.value(node.iftrue)
        arms = [
            there.widened(there.value(arm), arm, self.type(node))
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
            return inlining.inlined(call, self.scope)
        if declarations.is_hidden(name) or (name in GENERATED and self.scope.variable(name)):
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
                if self._is_made_real(ratio.left):
                    divisor = ratio.right.expr if self._is_made_real(ratio.right) else ratio.right
                    return self._call(node, f"{name}d", [ratio.left.expr, divisor])
        raise self.refusal(f"it calls {name}", node)

    def _is_made_real(self, node: Node) -> bool:
        return isinstance(node, c_ast.Cast) and self.type(node) == "double"
