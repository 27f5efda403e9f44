"""The parameters of a SCoP, the names of its variables, and what its reading has had to assume."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, reduce

from recover.ir import build, cells, walk
from recover.ir.cells import Cell
from recover.ir.nodes import (
    Cast,
    Const,
    Deref,
    Element,
    Expr,
    Member,
    Op,
    Place,
    Read,
    Scalar,
    Select,
    Var,
)
from recover.ir.passes.gating import NoValue
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import Atom, Row
from recover.poly.scop.splice import NarrowProduct
from recover.poly.workspace import Workspace, domain_of
from recover.support.errors import InputError, LimitError
from recover.support.names import fresh

NO_WRAPPING = "so that no bound or counter wraps around"
_WORDS = {"/": "over", "%": "mod", "<<": "shl", ">>": "shr", "&": "and", "|": "or", "^": "xor"}
_LONGEST_NAME = 5


class StripError(InputError):
    """Loops look like tiles of a size that is no number, but cannot be read so."""


class AlternativesError(LimitError):
    """A test spells out too many alternatives. It is no test on data, so no `attempt` helps."""


class Names:
    """A distinct name for each variable. Those that no variable has yet are `reserved`."""

    def __init__(self, outer: Iterable[Var], reserved: Iterable[str]) -> None:
        self.of: dict[Var, str] = {}
        self.taken: set[str] = set()
        self._reserved = set(reserved)
        for var in outer:
            self.give(var)

    def give(self, var: Var) -> str:
        if var not in self.of:
            wanted = _identifier(var)
            self.of[var] = self.fresh(wanted) if wanted in self.taken else wanted
            self.taken.add(self.of[var])
        return self.of[var]

    def of_counters(self, counters: Iterable[Var]) -> tuple[str, ...]:
        """For the loops around a statement, once all else has its name."""
        names: list[str] = []
        for var in counters:
            if var not in self.of:
                wanted = _identifier(var)
                is_free = wanted not in self.taken and wanted not in names
                self.of[var] = wanted if is_free else self.unused(wanted, names)
            names.append(self.of[var])
        return tuple(names)

    def unused(self, wanted: str, others: Iterable[str] = ()) -> str:
        return fresh(wanted, {*self.taken, *self._reserved, *others})

    def fresh(self, wanted: str) -> str:
        self.taken.add(name := self.unused(wanted))
        return name


def _identifier(var: Var) -> str:
    return re.sub(r"[^\w$]|^(?=\d)|^$", "_", var.name.lstrip("%"))


@dataclass
class Findings:
    """All that reading a value can add to, and that a failed attempt takes back."""

    parameters: dict[str, Expr] = field(default_factory=dict)
    products: dict[str, tuple[Atom, ...]] = field(default_factory=dict)
    """The factors of each atom that is a product. One with a counter in it is no parameter."""
    folded: dict[str, int] = field(default_factory=dict)
    reasons: dict[str, Domain] = field(default_factory=dict)
    """What the parameters must meet for the model to be true, by what each part is for."""
    narrow_products: dict[NarrowProduct, None] = field(default_factory=dict)
    tested: dict[Cell, Expr] = field(default_factory=dict)
    """The pointers that are compared with NULL."""
    unwrapped: dict[int, Expr] = field(default_factory=dict)
    divisions: list[tuple[Expr, tuple[Var, ...], Domain]] = field(default_factory=list)
    """Those that have become parameters, each with the counters around it and its instances."""

    def copy(self) -> "Findings":
        return Findings(*(getattr(self, each.name).copy() for each in fields(self)))


class Sizes:
    """`written` is all that the region stores to, and `data` says why some variables are among it.

    `definitions` are values at the region's start. The named constants that `must_fold` multiply,
    divide or step, and so are read as numbers throughout.
    """

    def __init__(
        self,
        names: Names,
        written: set[Cell],
        data: Mapping[Var, NoValue],
        definitions: Mapping[Var, Expr],
        must_fold: Mapping[str, int],
    ) -> None:
        self.names, self.written, self.data = names, written, data
        self.definitions, self.must_fold = definitions, must_fold
        self.found = Findings()
        self.answers: dict[tuple[str, Domain, Domain], bool] = {}
        """What isl has said of two sets."""
        self.facts = EVERYWHERE
        """While the statements are read, what assertions and tests ensure of the parameters."""
        self.is_only_checked = False
        """Whether no code will be written from the SCoP, and no new order tried on it."""
        self._names: dict[Expr, str] = {}

    @property
    def parameters(self) -> dict[str, Expr]:
        return self.found.parameters

    def name_of(self, value: Expr) -> str | None:
        """That of the parameter which has this value, if there is one."""
        name = self._names.get(value)
        return name if name in self.parameters else None

    def parameter(self, value: Expr, wanted: str = "") -> Row:
        if value not in self._names:
            if isinstance(value, Read) and isinstance(value.place, Var):
                self._names[value] = self.names.give(value.place)
            elif isinstance(value, Const) and value.name not in self.names.taken:
                self.names.taken.add(value.name)
                self._names[value] = value.name
            else:
                self._names[value] = self.names.fresh(wanted or name_for(value))
        self.parameters.setdefault(name := self._names[value], _without_aliases(value))
        return Row.atom(name)

    def type_of(self, name: str) -> Scalar:
        type_ = self.parameters[name].type
        assert isinstance(type_, Scalar)
        return type_

    def is_invariant(self, value: Expr) -> bool:
        """Whether it has one value throughout the region, if it mentions no counter."""
        return not cells.any_overlap(cells.read_by(value), self.written)

    def assume(self, condition: Domain, reason: str = NO_WRAPPING) -> None:
        if condition != EVERYWHERE:
            self.found.reasons[reason] = self.found.reasons.get(reason, EVERYWHERE) & condition

    @property
    def assumed(self) -> Domain:
        return _intersection(tuple(self.found.reasons.values()))

    def context(self, with_values: bool = True) -> Domain:
        """All that is known of the parameters."""
        known = []
        for name, value in self.parameters.items():
            if isinstance(value, Const) and with_values:
                known.append(Constraint(Row.atom(name) - int(value.value), is_equality=True))
            elif self.type_of(name).is_unsigned:
                known.append(Constraint(Row.atom(name)))
        return self.assumed.without_type_bounds() & Domain.of(*known)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Suppress an `InputError`, and forget what was found on the way to it."""
        before = self.found.copy()
        try:
            yield
        except (AlternativesError, StripError):
            raise
        except InputError:
            self.found = before

    @contextmanager
    def on_trial(self) -> Iterator[Findings]:
        """Like `attempt`, but nothing is kept in any case. It gives the findings from before."""
        before, self.found = self.found, self.found.copy()
        try:
            with self.attempt():
                yield before
        finally:
            self.found = before


@lru_cache(maxsize=64)
def _intersection(conditions: tuple[Domain, ...]) -> Domain:
    """Coalesced, since it is part of each question for isl."""
    if sum(len(each.parts) > 1 for each in conditions) < 2:
        return Domain.intersection(*conditions)
    names = {atom for each in conditions for atom in each.atoms() if isinstance(atom, str)}
    workspace = Workspace(sorted(names))
    with workspace.query("what is assumed of the sizes"):
        sets = (workspace.set("", (), each) for each in conditions)
        return domain_of(reduce(lambda one, other: (one & other).coalesce(), sets))


def _without_aliases(value: Expr) -> Expr:
    new = walk.with_operands(value, _without_aliases)
    return replace(new, alias=None)


def name_for(value: Expr) -> str:
    """Such as `m_cols`, `w_h` or `n_over_k`."""
    words = list(_words(value))
    is_good = words and len(words) <= _LONGEST_NAME and not words[0].isdigit()
    name = "_".join(words)
    return name if is_good and name.isidentifier() else "size"


def _words(node: Expr | Place) -> Iterator[str]:
    match node:
        case Var():
            yield node.name.lstrip("%")
        case Const():
            yield node.name or str(abs(node.value))
        case Read():
            yield from _words(node.place)
        case Deref():
            yield from _words(node.pointer)
        case Element():
            yield from (*_words(node.array), *_words(node.index))
        case Member():
            yield from (*_words(node.record), node.name)
        case Op(operands=(left, right)) if node.operator in _WORDS:
            yield from (*_words(left), _WORDS[node.operator], *_words(right))
        case Select() if build.number_in(node.otherwise) == 0:
            yield from _words(node.then)
        case Cast():
            yield from _words(node.operand)
        case Expr():
            yield from (word for operand in walk.operands(node) for word in _words(operand))
