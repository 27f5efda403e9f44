"""What must hold for C's integers, which wrap around, to behave as the model's do."""

from collections.abc import Callable
from dataclasses import dataclass, field

from recover.frontends.c import derived
from recover.frontends.c.expression_types import Types, type_of
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, quoted
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.piecewise import Piecewise, at_least
from recover.poly.row import ZERO, Row
from recover.poly.scop import c_types
from recover.support.errors import InputError


@dataclass(frozen=True, slots=True)
class Reading:
    """That of a `whole` expression at one point. `role` names it, as in "the subscript"."""

    scope: Scope
    role: str
    whole: Node
    postponed: list[tuple[Domain, Callable[["Reading"], object]]] | None = None
    """In a loop's condition, checks must wait until it is known how far the counter gets."""
    is_copied: bool = False
    """Whether the text goes into new loops as it is, where the counters may be wider."""
    types: Types = field(default_factory=dict)

    def refusal(self, cause: str, node: Node) -> InputError:
        return self.scope.error(f"{self.role} {quoted(self.whole)} is not affine: {cause}", node)

    def type(self, node: Node) -> str:
        return type_of(node, self.scope, self.types)

    def common_type(self, left: Node, right: Node) -> str:
        return c_types.common(self.type(left), self.type(right))

    def unwrapped(
        self, node: Node, values: tuple[Piecewise, Piecewise]
    ) -> tuple[Piecewise, Piecewise]:
        """The operands of a comparison or a division must not wrap around if it is unsigned."""
        if c_types.is_unsigned(type_ := self.common_type(node.left, node.right)):
            for value, operand in zip(values, (node.left, node.right), strict=True):
                self.require(at_least(value, ZERO), "it is unsigned and can wrap around", operand)
                self.need_within(value, type_, operand)
        return values

    def widened(self, value: Piecewise, node: Node, type_: str) -> Piecewise:
        """Wrapping around does no harm in a sum, until that is taken into a wider type."""
        if c_types.INTEGER_BITS.get(type_, 64) > 32 and self.type(node) == "unsigned int":
            self.need_within(value, "unsigned int", node)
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


def _is_hash(value: Piecewise) -> bool:
    """Whether a few iterations take it past 32 bits: its author then means it to wrap around."""
    slopes = (slope for row in derived.rows_in(value) for slope in row.slopes().values())
    return any(abs(slope) >= 2**24 for slope in slopes)
