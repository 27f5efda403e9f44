"""What a schedule's statements do: the arrays they touch and the values they compute."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from recover.model.body import Expression, Index, nodes_of
from recover.model.domain import EVERYWHERE, Constraint, Domain
from recover.model.errors import Location, Text
from recover.model.row import Row
from recover.model.schedule import Schedule


@dataclass(frozen=True, slots=True)
class Array:
    """An array, or with no extents a scalar. An extent is a row of parameters, None if unknown.

    `element` is a C type such as `double`, or None where the input does not tell.
    """

    name: str
    element: str | None
    extents: tuple[Row | None, ...]


@dataclass(frozen=True, slots=True)
class Access:
    """A read or a write of an element, where `guard` holds. A None subscript is any element."""

    array: str
    subscripts: tuple[Row | None, ...]
    is_write: bool
    guard: Domain = EVERYWHERE


@dataclass(frozen=True, slots=True)
class Computation:
    """What one whole statement does, as far as the input tells.

    `body` is evaluated in order. `text` is the statement as its author spelled it in C.
    """

    statement: str
    accesses: tuple[Access, ...] | None = None
    body: tuple[Expression, ...] | None = None
    text: str | None = None

    def nodes(self) -> Iterator[Expression]:
        return (node for part in self.body or () for node in nodes_of(part))

    def index_rows(self) -> list[Row]:
        """The rows of iterators that the body uses as values, and not as subscripts."""
        return [node.row for node in self.nodes() if isinstance(node, Index) and node.row.varies]


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What new loops must respect to take the place of a region of C."""

    parameter_types: tuple[tuple[str, str], ...] = ()
    iterator_types: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """By statement."""
    named_sizes: tuple[tuple[str, int], ...] = ()
    """The parameters that are macros or constants, with the values that the context gives them."""
    folded_macros: tuple[tuple[str, int], ...] = ()
    """The macros that had to be read as numbers, such as strides."""
    declared: tuple[str, ...] = ()
    """The variables that the region declares and that code after it can see."""
    declared_within: tuple[str, ...] = ()
    """Those that it declares in an inner block."""
    taken_names: frozenset[str] = frozenset()
    needs_braces: bool = False
    obstacle: tuple[str, Location] | None = None
    """Why the region cannot be replaced, if so."""


@dataclass(frozen=True, slots=True)
class Origin:
    """The file that a kernel came from, for writers that give it back with the region replaced."""

    notation: str
    text: Text
    start: int = 0
    end: int | None = None
    surroundings: Surroundings = Surroundings()
    labels_instances: bool = False
    """Whether the stores of an MLIR function say which instance of which statement they are."""
    as_given: str | None = None
    """The file before it was cleaned: the same lines as `text`, with their own ends and signs."""


@dataclass(frozen=True, slots=True)
class Kernel:
    """A static control part: its own schedule, and whatever else its file says about it.

    `context` is what is known of the parameters.
    """

    name: str
    schedule: Schedule
    computations: tuple[Computation, ...] = ()
    arrays: tuple[Array, ...] = ()
    context: Domain = EVERYWHERE
    origin: Origin | None = field(default=None, compare=False, repr=False)

    @property
    def has_accesses(self) -> bool:
        return bool(self.computations) and all(c.accesses is not None for c in self.computations)

    @property
    def has_bodies(self) -> bool:
        return bool(self.computations) and all(c.body is not None for c in self.computations)

    def for_any_size(self) -> Kernel:
        """The kernel without the values that its file gives to sizes, as in `#define N 100`."""
        named = self.origin.surroundings.named_sizes if self.origin else ()
        values = {Constraint(Row.atom(name) - value, is_equality=True) for name, value in named}
        parts = (tuple(c for c in part if c not in values) for part in self.context.parts)
        return replace(self, context=Domain(tuple(parts)))
