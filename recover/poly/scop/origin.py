"""The file that a kernel came from: what a writer must respect, and a comparison must look at."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.schedule import Statement
from recover.poly.scop.assumptions import Doubt
from recover.support.errors import Location, Text

if TYPE_CHECKING:
    from recover.poly.scop.reading import ReadOptions

Words = tuple[str, ...]


class Declaration(NamedTuple):
    """A scalar or an array of C. Its `extents` are text that holds where the region starts."""

    name: str
    type: str
    extents: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.type} {self.name}{''.join(f'[{extent}]' for extent in self.extents)};"


class Block(NamedTuple):
    """The memory of an array or of a size. `whole` is its C, if it is a variable of its own."""

    name: str
    whole: str = ""
    is_scattered: bool = False
    """Whether pointers lead to its rows."""


class Exposure(NamedTuple):
    """A block that is a pointer's, or that a pointer could lead to. `root` is its variable."""

    block: Block
    root: str
    is_pointer: bool
    has_own_pointer: bool

    def may_overlap(self, other: "Exposure") -> bool:
        """Fields of one struct lie apart, but not what they point to."""
        if self.root == other.root:
            return self.has_own_pointer or other.has_own_pointer
        return self.is_pointer or other.is_pointer


class Apartness(NamedTuple):
    """What is assumed not to overlap. The pairs are many, and are only listed on demand."""

    written: tuple[Block, ...] = ()
    exposed: tuple[Exposure, ...] = ()
    sizes: tuple[Block, ...] = ()
    further: tuple[tuple[Block, Block], ...] = ()

    def pairs(self) -> Iterator[tuple[Block, Block]]:
        """One of each is written. A scattered array that is written is paired with itself."""
        others = {each.block: each for each in self.exposed}
        for block in self.written:
            if block.is_scattered:
                yield block, block
            if own := others.pop(block, None):
                yield from ((block, other) for other in others if own.may_overlap(others[other]))
                yield from ((block, size) for size in self.sizes)
        yield from self.further


_NOTHING_ASSUMED = Apartness()


class Surroundings(NamedTuple):
    """What new loops must respect to take the place of a region of C."""

    parameter_types: tuple[tuple[str, str], ...] = ()
    spellings: tuple[tuple[str, str], ...] = ()
    """The C for each parameter that is no variable, such as `m->cols`. It binds as a name does."""
    iterator_types: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """By statement."""
    lines: tuple[tuple[str, int], ...] = ()
    """The line of each statement."""
    named_sizes: tuple[tuple[str, int], ...] = ()
    """The parameters that are macros or constants, with the values that the context gives them."""
    folded_sizes: tuple[tuple[str, int | str], ...] = ()
    """The macros and constants that had to be read as numbers, such as strides."""
    macros: frozenset[str] = frozenset()
    """Those of either kind that the preprocessor can test."""
    condition: Domain = EVERYWHERE
    """What the sizes must meet for the old loops to be what they were read as."""
    exits: tuple[Statement, ...] = ()
    """For each loop whose counter may be read later, the values at which it would stop."""
    finals: tuple[str, ...] = ()
    """Statements that leave in any other index or pointer what the old loops left in it."""
    declared: tuple[Declaration, ...] = ()
    """The variables that the region declares and that code after it uses."""
    declared_within: tuple[Declaration, ...] = ()
    declared_before: tuple[Declaration, ...] = ()
    """Those of the interface's `dead` variables that the region does not declare."""
    thread_local: frozenset[str] = frozenset()
    taken_names: frozenset[str] = frozenset()
    needs_braces: bool = False
    dropped: tuple[str, ...] = ()
    """Notes on the pragmas that new loops do not get."""
    obstacle: Doubt | None = None
    """Why the region cannot be replaced, if so."""
    assumed_apart: Apartness = _NOTHING_ASSUMED


class Local(NamedTuple):
    """A variable that is new in each iteration of `depth` loops, and the statements that see it."""

    name: str
    depth: int
    statements: frozenset[str]


class MarkedLoop(NamedTuple):
    """A loop whose iterations may run at the same time, with its `position` in the vectors."""

    position: int
    kind: str
    pragma: Location
    statements: frozenset[str]
    shared: tuple[tuple[str, frozenset[str]], ...] = ()
    """What its threads all write though no access shows it, as an inner counter. Each comes with
    the statements that run only after it is written."""
    folded: frozenset[str] = frozenset()
    """The variables that it only updates, under a reduction clause or a lock."""
    kept: frozenset[str] = frozenset()
    """The private scalars that it leaves as its last iteration sets them."""


class Interface(NamedTuple):
    """How the loops of a program meet the rest of it."""

    arguments: tuple[str, ...] = ()
    declarations: tuple[tuple[str, Words], ...] = ()
    """For each variable, what two programs must agree on: its type, shape and first value."""
    temporaries: frozenset[str] = frozenset()
    """The variables that nothing outside the loops can see."""
    locals: tuple[Local, ...] = ()
    code: tuple[tuple[Words, int], ...] = ()
    """The function's other statements, each with its line."""
    doubt: Doubt | None = None
    """Why it is not known what the loops leave in their counters."""
    dead: frozenset[str] = frozenset()
    """The variables whose values nothing reads after the loops: the temporaries, and maybe more."""
    marked: tuple[MarkedLoop, ...] = ()
    """In the order of the text."""
    contiguous: tuple[tuple[str, int], ...] = ()
    """The arguments of C that point to their array's first element, with their declared ranks."""


class Reading(NamedTuple):
    """What it takes to read a function of C again."""

    function: str
    include_dirs: tuple[str, ...]
    defines: tuple[str, ...]


class Origin(NamedTuple):
    """`start` and `end` are offsets in `text`, for writers that replace just that region."""

    notation: str
    text: Text
    start: int = 0
    end: int | None = None
    surroundings: Surroundings = Surroundings()
    interface: Interface | None = None
    """Only a program has one."""
    labels_instances: bool = False
    """Whether the stores of an MLIR function say which instance of which statement they are."""
    as_given: Text | None = None
    """The file before it was cleaned: the same lines as `text`, with their own ends and signs."""
    reading: Reading | None = None
    """For the whole body of a function, whose opening declarations are left out."""
    function: str = ""
    """The function that holds the region. A bare region has none."""
    options: "ReadOptions | None" = None
    """Those with which a program's `text` was lowered. A notation for schedules has none."""
    lines: tuple[tuple[str, int], ...] = ()
    """The line of each statement."""
