"""What a writer must know to put new loops in the place of a region of C."""

from collections.abc import Iterator
from typing import NamedTuple

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule
from recover.poly.row import Atom, Row
from recover.poly.scop.assumptions import Doubt


class Declaration(NamedTuple):
    """A scalar or an array of C. Its `extents` are text that holds where the region starts."""

    name: str
    type: str
    extents: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.type} {self.name}{''.join(f'[{extent}]' for extent in self.extents)};"


class MemoryObject(NamedTuple):
    """An array or a size, for alias analysis. `lvalue` is its C, if it is one whole object."""

    name: str
    lvalue: str = ""
    has_row_pointers: bool = False
    root: str = ""
    """The variable from which it is reached."""
    is_pointee: bool = False
    """Whether it lies behind a pointer that is not `restrict`."""
    is_escaped: bool = False
    """Whether it is a variable's own memory, at which a pointer could point."""
    has_own_pointer: bool = False
    pointers: tuple[str, ...] = ()
    """Those that are followed in taking its address, the outermost first."""

    def may_alias(self, other: "MemoryObject") -> bool:
        """Fields of one struct lie apart, but not what they point to."""
        if not all(each.is_pointee or each.is_escaped for each in (self, other)):
            return False
        if self.root == other.root:
            return self.has_own_pointer or other.has_own_pointer
        return self.is_pointee or other.is_pointee


class MayAlias(NamedTuple):
    """The may-alias relation of a region, whose pairs the model assumes not to overlap."""

    written: tuple[MemoryObject, ...] = ()
    arrays: tuple[MemoryObject, ...] = ()
    loaded_sizes: tuple[MemoryObject, ...] = ()
    further: tuple[tuple[MemoryObject, MemoryObject], ...] = ()

    def pairs(self) -> Iterator[tuple[MemoryObject, MemoryObject]]:
        """One of each is written. An array with row pointers may alias itself."""
        others = dict.fromkeys(self.arrays)
        for array in self.written:
            del others[array]
            if array.has_row_pointers:
                yield array, array
            yield from ((array, other) for other in others if array.may_alias(other))
            if array.is_pointee or array.is_escaped:
                yield from ((array, size) for size in self.loaded_sizes)
        yield from self.further


_NO_ALIASES = MayAlias()


class NarrowProduct(NamedTuple):
    """A polynomial that is taken to fit its `type` of at most 32 bits, at the instances `domain`.

    Each term is a weight and its factors, which are parameters and the `depth` counters.
    """

    type: str
    terms: tuple[tuple[int, tuple[Atom, ...]], ...]
    constant: int
    depth: int
    domain: Domain

    @property
    def parameters(self) -> set[str]:
        factors = (Row.atom(factor) for _, own in self.terms for factor in own)
        atoms = (*self.domain.atoms(), *(atom for row in factors for atom in row.atoms()))
        return {atom for atom in atoms if isinstance(atom, str)}


class Splice(NamedTuple):
    order: FlatSchedule | None = None
    """That of the old loops, unless reading them has moved a load to the statement that uses it."""
    parameter_types: tuple[tuple[str, str], ...] = ()
    parameter_ranges: tuple[tuple[str, tuple[int, int]], ...] = ()
    """The least value that each parameter can have, and the greatest."""
    loaded_parameters: frozenset[str] = frozenset()
    """Those that are read through a pointer."""
    size_pointers: tuple[str, ...] = ()
    """The pointers that lead to those, the outermost first."""
    size_guards: tuple[str, ...] = ()
    """Tests under which each quotient or shift among the parameters is defined."""
    spellings: tuple[tuple[str, str], ...] = ()
    """The C for each parameter that is no variable, such as `m->cols`. It binds as a name does."""
    iterator_types: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """By statement."""
    folded_sizes: tuple[tuple[str, int | str], ...] = ()
    """The macros and constants that had to be read as numbers, such as strides."""
    macros: frozenset[str] = frozenset()
    """The folded and the named sizes that the preprocessor can test."""
    condition: Domain = EVERYWHERE
    """What the sizes must meet for new loops to stand for the old ones."""
    narrow_products: tuple[NarrowProduct, ...] = ()
    exits: tuple[str, ...] = ()
    """Statements that give each counter, index and pointer its exit value."""
    declared: tuple[Declaration, ...] = ()
    """The variables that the region declares and that code after it uses."""
    declared_within: tuple[Declaration, ...] = ()
    declared_before: tuple[Declaration, ...] = ()
    """The dead variables that the region does not declare."""
    taken_names: frozenset[str] = frozenset()
    needs_braces: bool = False
    dropped: tuple[str, ...] = ()
    """Notes on the pragmas and assertions that new loops do not get."""
    obstacle: Doubt | None = None
    """Why the region cannot be replaced, if so."""
    may_alias: MayAlias = _NO_ALIASES
