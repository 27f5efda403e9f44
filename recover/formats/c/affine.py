"""C expressions as quasi-affine values and conditions: loop bounds, tests and subscripts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pycparser import c_ast

from recover.formats.c import derived, inlining, places, trees
from recover.formats.c.declarations import Variable
from recover.formats.c.expression_types import is_truth, type_of
from recover.formats.c.literals import literal
from recover.formats.c.math_functions import GENERATED
from recover.formats.c.names import RereadError, reread
from recover.formats.c.scope import Scope
from recover.formats.c.trees import Node, arguments_of, names_used, quoted, spelled
from recover.model import c_types, limits, piecewise
from recover.model.domain import EVERYWHERE, Domain
from recover.model.errors import InputError
from recover.model.piecewise import Piecewise, at_least, equal
from recover.model.row import ZERO, Row
from recover.model.size import within_limits


@dataclass(frozen=True, slots=True)
class Affine:
    """Reads expressions at one point. `role` names them in messages, as in "the subscript".

    A named constant becomes a parameter only if `keeps_names`, and otherwise its value.
    """

    scope: Scope
    role: str
    whole: Node
    keeps_names: bool = False
    postponed: list[tuple[Domain, Callable[["Affine"], object]]] | None = None
    """In a loop's condition, checks must wait until it is known how far the counter gets."""
    is_copied: bool = False
    """Whether the text goes into new loops as it is, where the counters may be wider."""
    has_products: bool = False
    """Whether a value may multiply counters, as the subscript of a flat array does."""

    def refusal(self, cause: str, node: Node) -> InputError:
        return self.scope.error(f"{self.role} {quoted(self.whole)} is not affine: {cause}", node)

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
        is_set = self._fixed(test, "_Bool", f"has_{derived.name_for(pointer)}")
        self.scope.names.tested[places.place(pointer, self.scope).path] = pointer
        return at_least(is_set, ZERO, 1) if relation == "!=" else at_least(ZERO, is_set)

    def compared(self, node: Node) -> tuple[Piecewise, Piecewise]:
        """The two sides of a comparison, less any products that both have."""
        if places.is_pointer(node.left, self.scope):
            left, right = places.distance(node.left, node.right, self.scope)
            node = trees.binary(trees.cast("long", left), node.op, trees.cast("long", right))
        sides = replace(self, has_products=True)._sides(node.left, node.right)
        if all(map(derived.is_affine, sides)):
            return self._unwrapped(node, sides)
        if not derived.is_affine(gap := piecewise.difference(*sides)):
            return self.operands(node)
        if c_types.is_unsigned(
            type_ := c_types.common(self.type(node.left), self.type(node.right))
        ):
            self.scope.names.narrow_products.add(type_)
        return gap, ZERO

    def operands(self, node: Node) -> tuple[Piecewise, Piecewise]:
        return self._unwrapped(node, self._strict._sides(node.left, node.right))

    def _unwrapped(
        self, node: Node, values: tuple[Piecewise, Piecewise]
    ) -> tuple[Piecewise, Piecewise]:
        """The operands of a comparison or a division must not wrap around if it is unsigned."""
        if c_types.is_unsigned(
            type_ := c_types.common(self.type(node.left), self.type(node.right))
        ):
            for value, operand in zip(values, (node.left, node.right), strict=True):
                self.require(at_least(value, ZERO), "it is unsigned and can wrap around", operand)
                self.need_within(value, type_, operand)
        return values

    def _sides(self, left: Node, right: Node) -> tuple[Piecewise, Piecewise]:
        values = self.value(left), self.value(right)
        if not all(map(derived.is_affine, values)):
            values = derived.as_choices(values[0]), derived.as_choices(values[1])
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
        if not derived.is_affine(value):
            self.scope.names.narrow_products.update([type_] * (c_types.INTEGER_BITS[type_] < 64))
        elif self.postponed is not None:
            self.postponed.append((self.scope.domain, lambda a: a.need_within(value, type_, node)))
        elif c_types.INTEGER_BITS[type_] < 64:
            low, high = map(Row.number, c_types.span(type_))
            sizes = self.scope.sizes_that_ensure(at_least(value, low) & at_least(high, value))
            if sizes != EVERYWHERE and (
                not self.scope.can_meet(sizes) or (self.is_copied and _is_hash(value))
            ):
                raise self.refusal(f"{quoted(node)} does not fit the type {type_}", node)
            self.scope.names.assume(sizes)
        return value

    def require(self, condition: Domain, otherwise: str, node: Node) -> None:
        """Prove the condition here, or assume it if it is about the parameters alone."""
        if self.scope.implies(condition):
            return
        varies = any(isinstance(atom, int) for atom in condition.atoms())
        if varies and self.postponed is not None:
            self.postponed.append(
                (self.scope.domain, lambda a: a.require(condition, otherwise, node))
            )
        elif varies or not self.scope.can_meet(condition):
            raise self.refusal(otherwise, node)
        else:
            self.scope.names.assume(condition)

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
        names, choices = set(names_used(node)) - set(GENERATED), self.scope.names.choices
        if not all(self._is_constant(name) for name in names):
            return None
        named = {name for name in names if (v := self.scope.variable(name)) and v.value is not None}
        if named <= choices.folded and names - named <= choices.expanded:
            return None
        choices.folded.update(named)
        choices.expanded.update(names - named)
        raise RereadError

    def _is_constant(self, name: str) -> bool:
        """Whether the name is a named constant, or a variable that is set to a number."""
        variable, names = self.scope.variable(name), self.scope.names
        if (
            variable is None
            or not variable.is_integer
            or name in (*names.assigned, *self.scope.local)
        ):
            return False
        if variable.value is not None:
            return True
        value = names.outside.definition(name, is_guarded=True)
        return value is not None and all(map(self._is_constant, names_used(value)))

    def type(self, node: Node) -> str:
        return type_of(node, self.scope)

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
                return self._widened(self.value(node.expr), node.expr, self.type(node))
            case c_ast.Cast() if c_types.INTEGER_BITS.get(self.type(node), 0) >= 32:
                return self._cast(node)
            case c_ast.FuncCall(name=c_ast.ID()) if inlined := self._inlined(node):
                return self.value(inlined)
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._strict._call(node, node.name.name, arguments_of(node))
            case c_ast.ArrayRef() | c_ast.StructRef() | c_ast.UnaryOp(op="*"):
                return self._loaded(node)
        raise self.refusal(f"{quoted(node)} is no integer sum of counters and parameters", node)

    def _cast(self, node: Node) -> Piecewise:
        if places.is_pointer(node, self.scope):
            raise self.refusal(f"{quoted(node)} is a pointer", node)
        return self.converted(node.expr, self.type(node))

    def _loaded(self, node: Node) -> Row:
        variable = places.place(node, self.scope).variable
        if variable is None or not variable.is_integer:
            raise self.refusal(f"it depends on the data in {quoted(node)}", node)
        return self._fixed(node, variable.type or "int", derived.name_for(node))

    def _fixed(self, node: Node, type_: str, name: str, cause: str = "") -> Row:
        """The parameter for an expression that cannot be taken apart, if it has one value."""
        scope = self.scope
        if not derived.is_fixed(node, scope):
            raise self.refusal(cause or f"it depends on the data in {quoted(node)}", node)
        key = derived.key_of(node, scope)
        if key not in scope.names.derived_by_key and not derived.may_read_early(node, scope):
            cause = f"{quoted(node)} is not always read; read it into a variable before the loops"
            raise self.refusal(cause, node)
        return Row.atom(scope.names.derive(node, name, type_, key))

    def _name(self, node: Node) -> Piecewise:
        name, names = node.name, self.scope.names
        if (position := self.scope.position(name)) is not None:
            return Row.atom(position)
        variable, choices = self.scope.variable(name) or Variable("int"), names.choices
        if not variable.is_integer:
            raise self.refusal(f"{name} is not an integer", node)
        if names.is_data(name):
            if name not in choices.data:
                reread(choices.followed, [name])
            raise self.refusal(f"{name} {choices.data[name]}", node)
        if name in choices.expanded and (value := names.outside.definition(name, is_guarded=True)):
            self.number(value)
            number = self.converted(value, variable.type or "int")
            if isinstance(number, Row) and number.is_number:
                names.constants[name] = number.constant
                return number
        is_kept = name in names.parameters or (self.keeps_names and name not in choices.folded)
        if variable.value is not None and not is_kept:
            choices.folded.add(name)
            return Row.number(variable.value)
        names.parameters[name] = variable
        return Row.atom(name)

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
        """An operator on sizes. New loops may work it out where the old ones never divided."""
        self._sides(node.left, node.right)
        total = _without_division_by_zero(node)
        return self._fixed(total, self.type(node), derived.name_for(node), cause)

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
            sides = spelled(test.left), spelled(test.right)
            results = spelled(node.iftrue), spelled(node.iffalse)
            if results in (sides, sides[::-1]):
                is_min = test.op.startswith("<") == (results == sides)
                return piecewise.extreme(is_min, *self.operands(test))
        holds = self.condition(test)
        if isinstance(node, trees.Merged) and not self.scope.can_meet(holds):
            return self.value(node.iffalse)
        if isinstance(node, trees.Merged) and self.scope.implies(holds):
            return self.value(node.iftrue)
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


def _is_hash(value: Piecewise) -> bool:
    """Whether a few iterations take it past 32 bits: its author then means it to wrap around."""
    slopes = (slope for row in derived.rows_in(value) for slope in row.slopes().values())
    return any(abs(slope) >= 2**24 for slope in slopes)


def _without_division_by_zero(node: Node) -> Node:
    node = trees.with_children(node, _without_division_by_zero)
    if isinstance(node, c_ast.BinaryOp) and node.op in ("/", "%") and names_used(node.right):
        return c_ast.TernaryOp(node.right, node, trees.integer(0, node), node.coord)
    return node
