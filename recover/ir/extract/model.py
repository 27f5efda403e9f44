"""What extraction gives: a region's polyhedral model, and what its names stand for in the IR."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from recover.ir import liveness
from recover.ir.congruence import is_local
from recover.ir.nodes import Body, Expr, Function, Loop, Place, Record, Region, Stmt, Type, Var
from recover.ir.passes.library.calls import NOTHING_LOWERED, Lowered
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.row import Row
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.body import Expression
from recover.poly.scop.kernel import Access
from recover.poly.scop.reading import Scop
from recover.poly.scop.splice import NarrowProduct
from recover.support.errors import InputError, Span


class Scope(Enum):
    """How much of a function its SCoPs take in."""

    AS_WRITTEN = auto()
    """The front end's regions. A call with loops, outside any nest, stands between SCoPs."""
    INLINED = auto()
    """The same regions, with such calls inlined too."""
    WHOLE = auto()
    """As much as can be: opening declarations, early returns and the results too.

    No code is written from these SCoPs, so they may assume of strides what no test could tell.
    """
    LIBRARY = auto()
    """The whole, with `malloc`, `memcpy` and their like as arrays and loops."""
    SCRATCH = auto()
    """For a target, that with its static arrays as locals, and no padding at a buffer's end."""
    RESHAPED = auto()
    """As `LIBRARY`, with one form for a nest and for a loop over the product of its bounds."""


class Use(NamedTuple):
    """A place that a statement reads or writes, as the element that it is where `guard` holds."""

    place: Place
    array: str
    subscripts: tuple[Row | None, ...]
    guard: Domain
    is_certain: bool


class Placed(NamedTuple):
    """One statement of the SCoP.

    `node` is a `Written`, an `If` or an `Assign`, with values in the place of indices and pointers.
    It runs where all the `guards`, which are tests on data, hold.
    """

    node: Stmt
    counters: tuple[Var, ...]
    guards: tuple[Expr, ...]
    uses: tuple[Use, ...]


class Memory(NamedTuple):
    """What an array or a scalar of the SCoP is: `root`, by way of `path`.

    The path has the name of each field, and `*` for each pointer that is followed. So `m->data[i]`
    has `("*", "data", "*")`. `offsets` are what delinearization took from the flat subscripts of
    all uses, by the level of each of the last ones.
    """

    root: Var
    path: tuple[str, ...]
    place: Place
    """One of its uses."""
    offsets: tuple[Row, ...] = ()
    strides: tuple[Row, ...] = ()
    """Those of its subscripts, if they are only assumed to give each element its own place."""
    is_flat: bool = False
    """Whether its rows were found by delinearization, and are not declared."""
    records: tuple[Record, ...] = ()
    """The one that each field in the path is taken from, which a cast may have chosen."""
    fields_after: tuple[int, ...] = ()
    """For each subscript, how many fields follow it. This tells `a[i].b->c` from `a->b[i].c`."""
    row_lengths: tuple[Expr | None, ...] = ()
    """Those that its subscripts step over, which a cast may have chosen too."""
    has_loose_rows: bool = False
    """Whether a subscript picks a pointer to its rows or elements, which could be anywhere."""
    is_open: bool = False
    """Whether it lies behind a pointer that no `restrict` keeps apart from the others."""
    is_exposed: bool = False
    """Whether it is a variable's own memory, at which some pointer could point."""
    panel_stride: Row | None = None
    """If its subscripts are the start of a panel and an offset: their one stride."""
    is_refilled: bool = False
    """Whether its stride or its size may change within the SCoP, so that it is like no other."""
    rows_hold: Domain = EVERYWHERE
    """What delinearization has assumed."""
    room: Domain | None = None
    """For a flat variable, the parameters at which all uses are shown to lie within it."""

    @property
    def has_own_pointer(self) -> bool:
        """Whether a pointer in memory leads to it, so that it may overlap other fields."""
        return "*" in self.path[1:]

    @property
    def is_behind_pointer(self) -> bool:
        return "*" in self.path


class Address(NamedTuple):
    """A pointer that must be a multiple of `alignment`. It leads into `root`, by way of `path`.

    It lies `offset` bytes behind the start, if that is known, and then the `products` of counters
    and sizes. Each of those is given by its factors, each times the product's weight.
    """

    text: str
    alignment: int
    root: Var
    path: tuple[str, ...]
    unit: int = 1
    """The size of the array's elements."""
    offset: Row | None = None
    products: tuple[tuple[Row, ...], ...] = ()

    @property
    def rows(self) -> list[Row]:
        return [*filter(None, [self.offset]), *(row for each in self.products for row in each)]

    @property
    def base(self) -> str:
        """The start of the array, as the user would name it."""
        name = "->".join([self.root.name, *(step for step in self.path if step != "*")])
        return f"each row of {name}" if self.path[-2:] == ("*", "*") else name


class Probe(NamedTuple):
    """A value that is computed at these instances, though no statement is sure to compute it there.

    It is what forward substitution leaves of a load or a division that was done ahead of its use.
    So is a division that became a parameter, and an assertion.
    One that is not `is_certain` is under a test on data.
    """

    value: Expression
    accesses: tuple[Access, ...]
    depth: int
    domain: Domain
    is_certain: bool
    is_assertion: bool
    span: Span | None
    address: Address | None = None
    mask: str = ""
    """A mask that shifts too far at all the instances of `domain`, if the probe `is_certain`."""
    fault: str = ""
    """That of an assertion."""


class Extent(NamedTuple):
    """A variable extent in the declaration of `var`, which runs at the instances `domain`.

    One that is not `is_certain` is under a test on data. `row` is None unless it is affine.
    """

    var: Var
    value: Expr
    row: Row | None
    depth: int
    domain: Domain
    is_certain: bool


class Strip(NamedTuple):
    """A loop over tiles of a `size` that is no number, within `level` other loops.

    The model gives it one iteration. A statement's row among the `positions` picks its true tile.
    """

    level: int
    size: Expr
    origin: Var
    positions: Mapping[str, Row]
    span: Span | None
    regrouped: tuple[Type, ...]
    """Those of the sums that each tile has for itself, and that the model adds term by term."""


@dataclass(frozen=True, eq=False)
class Model:
    """A region as a SCoP. The `scop` has no name or origin yet, and its statements no text.

    An expression here reads variables for what they hold where the region starts.
    """

    region: Region
    body: Body
    """The region after the passes: counted loops, with values for indices and pointers."""
    scop: Scop
    statements: Mapping[str, Placed]
    loops: tuple[tuple[Loop, tuple[Row, ...]], ...]
    """Each with the entries that the vectors of its statements begin with."""
    arrays: Mapping[str, Memory]
    parameters: Mapping[str, Expr]
    """The value of each: a variable, a named constant, a load, or a formula of those."""
    names: Mapping[Var, str]
    """The distinct name that each variable and counter has in the SCoP."""
    declared: tuple[Var, ...]
    """The data that the region declares."""
    live_out: frozenset[Var]
    """The variables whose values may be read after the region."""
    exits: Mapping[Var, Expr]
    """The exit value of each counter, index or pointer that the region changes and is live out."""
    folded: Mapping[str, int]
    """The named constants, and variables of known value, that had to be read as numbers."""
    condition: Domain
    """What the parameters must meet for the model to be true. It is among the assumptions."""
    no_wrapping: Domain
    """The part of the `condition` that keeps bounds and counters within their types."""
    facts: Domain
    """What assertions, tests and definitions before the region, or at its start, ensure of them."""
    in_rows: Callable[[], Domain]
    """Works out the parameters at which no inner subscript leaves its declared extent.

    There are none if some statement leaves one whenever it runs.
    """
    loaded_sizes: tuple[Expr, ...]
    """The parameters in memory that no store through a pointer is assumed to change."""
    reachable: tuple[tuple[str, Var], ...]
    """Each array, with a counter or a size that it is assumed not to overlap."""
    probes: tuple[Probe, ...]
    extents: tuple[Extent, ...]
    dropped: tuple[Expr, ...]
    """The values that were read as parameters, and that no row needs, as in `i + 0 * m->n`."""
    narrow_products: tuple[NarrowProduct, ...]
    unwrapped: tuple[Expr, ...]
    """Arithmetic that wraps at 64 bits, and was read as if it did not."""
    strips: tuple[Strip, ...]
    """With any, the model has another order than the code. Only `Scope.WHOLE` has them."""
    unread_tiles: InputError | None = None
    """Why loops that look like tiles were read as loops over the rows of flat arrays."""


class Refusal(NamedTuple):
    """A nest that is in no SCoP."""

    node: Stmt
    error: InputError


@dataclass(frozen=True, eq=False)
class Outline:
    """A function, with a `Region` for each of its SCoPs and no other.

    All that is outside those is its skeleton. `parts` are in the order of the text.
    """

    function: Function
    parts: tuple[Model | Refusal, ...]
    risks: tuple[Doubt, ...] = ()
    """Why the function may be undefined where its models are not, as by a false `restrict`."""
    library: Lowered = NOTHING_LOWERED
    unread: tuple[Doubt, ...] = ()
    """Why other calls of the library stay as they are."""

    @property
    def models(self) -> list[Model]:
        return [part for part in self.parts if isinstance(part, Model)]

    @cached_property
    def maybe_unset(self) -> frozenset[Var]:
        """The locals that may be read before they are set."""
        return frozenset(filter(is_local, liveness.maybe_unset(self.function.body)))
