"""What holds throughout a region: its parameters, and how each of its other names is read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, fields
from typing import NoReturn, TypeVar

from recover.frontends.c.declarations import Declarations, Variable
from recover.frontends.c.outside import Outside
from recover.frontends.c.trees import Node, names_used, spelled
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import Atom, Row
from recover.poly.scop import c_types
from recover.support.errors import InputError
from recover.support.names import fresh

Path = tuple[str, ...]
"""A variable, and then the fields that lead to some memory: `m->data[i]` is in `("m", "data")`."""

_T = TypeVar("_T")
NO_WRAPPING = "so that no bound or counter wraps around"


class RereadError(Exception):
    """The `Choices` have changed, so the region must be read again."""


@dataclass(slots=True)
class Choices:
    """What the readings of a region have found out so far. Each part only grows."""

    followed: set[str]
    """The indices and pointers whose values take their place, unless they are `data`."""
    data: dict[str, str] = field(default_factory=dict)
    """The variables that cannot be followed, each with the reason."""
    folded: set[str] = field(default_factory=set)
    """The named constants that are read as numbers."""
    expanded: set[str] = field(default_factory=set)
    """The variables that are read as what they were set to before the region."""
    written: set[Path] = field(default_factory=set)
    """Memory that looked like a size, but is written."""
    saved_tests: set[int] = field(default_factory=set)
    """The `if`s whose bodies change what they test."""
    held: set[str] = field(default_factory=set)
    """The variables whose first values are in use, so that no iterator can have their names."""
    inner_loops_run: bool = False
    """Whether an index that inner loops move is read on the assumption that they run."""

    def follows(self, name: str) -> bool:
        return name in self.followed and name not in self.data


def reread(choice: set[_T], more: Iterable[_T]) -> NoReturn:
    choice.update(more)
    raise RereadError


@dataclass(slots=True)
class Names:
    declarations: Declarations
    outside: Outside
    assigned: set[str]
    """Every scalar and pointer that changes in the region, loop counters included."""
    declared: frozenset[str]
    """Those that it declares."""
    choices: Choices
    taken: set[str]
    """The words that a new name must not be."""
    anchor: Node
    """The region's first node, where those that are made up are said to be."""
    addressed: frozenset[str] = frozenset()
    """The scalars whose address it takes. They count as `assigned`, at unknown points."""
    parameters: dict[str, Variable] = field(default_factory=dict)
    derived: dict[str, Node] = field(default_factory=dict)
    """The parameters that are no variables, such as `m->cols` and `w * h`."""
    derived_by_key: dict[str, str] = field(default_factory=dict)
    products: dict[str, tuple[Atom, ...]] = field(default_factory=dict)
    """The factors of each atom that is a product. One with a counter in it is no parameter."""
    constants: dict[str, int] = field(default_factory=dict)
    """The variables that are read as the numbers that they were set to."""
    steady: dict[Path, Node] = field(default_factory=dict)
    """The memory that was taken not to change."""
    assumed: Domain = EVERYWHERE
    """What the parameters must meet for the C to mean what it seems to."""
    reasons: dict[str, Domain] = field(default_factory=dict)
    """The parts of that, by what each is for."""
    narrow_products: set[str] = field(default_factory=set)
    """The types in which products of counters and sizes are taken to fit."""
    tested: dict[Path, Node] = field(default_factory=dict)
    """The pointers that are compared with NULL."""
    has_uneven_steps: bool = False

    def assume(self, condition: Domain, reason: str = NO_WRAPPING) -> None:
        self.assumed &= condition
        self.reasons[reason] = self.reasons.get(reason, EVERYWHERE) & condition

    def context(self, with_values: bool = True) -> Domain:
        """All that is known of the parameters."""
        context = self.assumed.without_type_bounds()
        for name, variable in self.parameters.items():
            if variable.value is not None and with_values:
                context &= Domain.of(Constraint(Row.atom(name) - variable.value, is_equality=True))
            elif c_types.is_unsigned(variable.type or ""):
                context &= Domain.of(Constraint(Row.atom(name)))
        return context

    def is_data(self, name: str) -> bool:
        """Whether the name is that of a variable which the region's statements write."""
        return name in self.assigned and not self.choices.follows(name)

    def definition(self, name: str) -> Node | None:
        """What a variable was set to before the region, if that can be read within it."""
        value = self.outside.definition(name)
        used = names_used(value) if value else []
        return None if any(n in self.declared or self.is_data(n) for n in used) else value

    def fresh(self, wanted: str) -> str:
        self.taken.add(name := fresh(wanted, self.taken))
        return name

    def derive(self, node: Node, wanted: str, type_: str, key: str = "") -> str:
        """The parameter for an expression that has one value throughout the region."""
        if (key := key or spelled(node)) not in self.derived_by_key:
            self.derived_by_key[key] = name = self.fresh(wanted)
            self.derived[name], self.parameters[name] = node, Variable(type_)
        return self.derived_by_key[key]

    def copy(self) -> Names:
        """For a reading that is to leave no trace, but for its choices."""
        twin = copy(self)
        for each in fields(self):
            if isinstance(part := getattr(self, each.name), dict | set):
                setattr(twin, each.name, part.copy())
        return twin

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Suppress an `InputError`, and forget what was noted on the way to it."""
        before = self.copy()
        try:
            yield
        except InputError:
            for each in fields(self):
                setattr(self, each.name, getattr(before, each.name))
