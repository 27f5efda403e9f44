"""The arrays and scalars of a region, and the element that each of their uses names.

All uses of an array have to agree on its shape, so statements are read until that has settled.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from recover.frontends.c import derived, trees
from recover.frontends.c.affine import Affine
from recover.frontends.c.declarations import Variable
from recover.frontends.c.names import Choices, Path, RereadError
from recover.frontends.c.places import Place, Subscript, are_of_one_type
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.row import ZERO, Row
from recover.poly.scop.body import Expression, Load
from recover.poly.scop.kernel import Array
from recover.support.errors import InputError
from recover.support.names import fresh

if TYPE_CHECKING:
    from recover.frontends.c.flat_arrays import Layout

_UNDECLARED = "double"
"""The type that stands in while a statement is read for its accesses alone."""

_MOST_CASES = 32
_Axis = tuple[Path, int]
_Cases = list[tuple[Domain, tuple[Row | Expression, ...]]]


class Stored(NamedTuple):
    """An array or a scalar, by the first `place` that is in it. `root` is its path's variable."""

    name: str
    place: Place
    root: Variable | None

    @property
    def type(self) -> str | None:
        return self.place.variable.type if self.place.variable else None

    @property
    def is_plain(self) -> bool:
        """Whether it is a variable with the type that it was declared with."""
        is_view = self.root is not None and self.root.type != self.type
        return not (is_view or self.place.path[1:])

    @property
    def is_pointer(self) -> bool:
        """Whether it lies in memory that is not its variable's own."""
        is_behind = any(subscript.extent is None for subscript in self.place.subscripts)
        if self.root is None or not self.is_plain:
            return is_behind or bool(self.root and self.root.extents and self.root.is_pointer)
        return self.root.is_pointer


@dataclass(slots=True)
class Arrays:
    scope: Scope
    found: dict[Path, Stored] = field(default_factory=dict)
    _uses: dict[_Axis, dict[Hashable, tuple[Scope, Row] | None]] = field(default_factory=dict)
    _layouts: dict[_Axis, Layout | None] = field(default_factory=dict)
    _indexed: set[_Axis] = field(default_factory=set)
    """The pointers to structs that take subscripts. Others, as in `m->rows`, are no arrays."""
    _settled: object = None

    def elements(
        self, place: Place, scope: Scope, statement: str, compute: Callable[[Node], Expression]
    ) -> Iterator[tuple[Domain, Load]]:
        """Subscripts such as `min(i + 1, n)` make a use a choice of several elements."""
        stored = self._stored(place, scope)
        cases: _Cases = [(EVERYWHERE, ())]
        levels = range(1, len(place.subscripts))
        last_unknown = max((k for k in levels if _may_leave_row(place, k, scope)), default=-1)
        for level, subscript in enumerate(place.subscripts):
            axis = place.path, level
            self._indexed.update([axis] * bool(subscript.terms))
            if self._counts(axis, subscript):
                node = subscript.sum(place.root)
                own = self._subscripts(axis, node, scope, statement, level > last_unknown)
                cases = _combined(
                    cases, [(EVERYWHERE, (compute(node),))] if own is None else own, scope
                )
        return (
            (where, Load(stored.type or _UNDECLARED, stored.name, rows)) for where, rows in cases
        )

    def _counts(self, axis: _Axis, subscript: Subscript) -> bool:
        return not subscript.selects_record or axis in self._indexed

    def _stored(self, place: Place, scope: Scope) -> Stored:
        variable, spelling = place.variable, ".".join(place.path)
        if (known := self.found.get(place.path)) is None:
            taken = {*scope.names.taken, *(other.name for other in self.found.values())}
            name = fresh("_".join(place.path), taken) if place.path[1:] else place.path[0]
            known = self.found[place.path] = Stored(name, place, scope.variable(place.path[0]))
        rank = len(place.subscripts)
        wanted = rank + len(variable.extents) if variable else len(known.place.subscripts)
        if rank != wanted:
            cause = f"{spelling} takes {wanted} subscript{'s' * (wanted != 1)}, but has {rank} here"
            cause += "; test or copy an address outside the region" * (rank < wanted)
        elif variable and variable.type is None:
            hint = "; use its fields one by one" if variable.record else ""
            cause = f"{spelling} is neither a real number nor an array of them{hint}"
        elif _shape(place) != _shape(known.place) or not are_of_one_type(place, known.place):
            cause = f"{spelling} is used with two types or shapes; keep to one"
        else:
            return known
        raise scope.error(cause, place.root)

    def _subscripts(
        self, axis: _Axis, node: Node, scope: Scope, statement: str, is_telling: bool
    ) -> _Cases | None:
        """None if the subscript has to be computed, and could be any."""
        uses, cases = self._uses.setdefault(axis, {}), None
        with scope.names.attempt():
            cases = _cases(node, scope) if is_telling else None
        if cases is None:
            uses[None] = None
            return None
        for where, row in cases:
            here = scope.within(where)
            if (other := uses.get((statement, row))) and other[0].domain != here.domain:
                here = replace(here, domain=here.domain | other[0].domain, size_tests=EVERYWHERE)
            uses[statement, row] = here, row
        layout = self._layouts.get(axis)
        if layout and all((statement, row) in layout.subscripts for _, row in cases):
            split = ((where, layout.subscripts[statement, row]) for where, row in cases)
            return [(where & inner, rows) for where, own in split for inner, rows in own]
        are_affine = all(derived.is_affine(row) for _, row in cases)
        return [(where, (row,)) for where, row in cases] if are_affine else None

    def settle(self) -> bool:
        """Whether the last reading of the statements stands. If not, another is prepared."""
        names = self.scope.names
        flat = {axis: uses for axis, uses in self._uses.items() if _is_flat(uses)}
        records = {
            axis
            for axis in self._indexed
            if self.found[axis[0]].place.subscripts[axis[1]].selects_record
        }
        keys = {
            axis: {k: use and use[0].domain for k, use in uses.items()}
            for axis, uses in flat.items()
        }
        if (keys, records) == (self._settled or ({}, set())):
            return True
        self._settled = keys, records
        self._layouts = {axis: self._layout(axis, uses) for axis, uses in flat.items()}
        is_lost = any(not self._layouts[axis] and None not in uses for axis, uses in flat.items())
        if is_lost and names.has_uneven_steps and not names.choices.inner_loops_run:
            names.choices.inner_loops_run = True
            raise RereadError
        return False

    def start_reading(self) -> None:
        self.found, self._uses = {}, {}

    def _layout(self, axis: _Axis, uses: dict[Hashable, tuple[Scope, Row] | None]) -> Layout | None:
        if None in uses:
            return None
        from recover.frontends.c.flat_arrays import Use, layout_of  # sympy is slow to load.

        names = self.scope.names
        with names.attempt():  # isl may find too many cases.
            layout = layout_of([Use(key, *use) for key, use in uses.items() if use], self.scope)
            if layout and layout.condition != EVERYWHERE:
                reason = (
                    f"so that the rows of {self.found[axis[0]].name} do not run into each other"
                )
                names.assume(layout.condition, reason)
            return layout
        return None

    def layouts(self, stored: Stored) -> list[Layout]:
        levels = range(len(stored.place.subscripts))
        return [*filter(None, (self._layouts.get((stored.place.path, k)) for k in levels))]

    def has_loose_rows(self, stored: Stored) -> bool:
        """Whether pointers lead to its rows, which could then be anywhere."""
        counted = [
            s
            for k, s in enumerate(stored.place.subscripts)
            if self._counts((stored.place.path, k), s)
        ]
        return any(subscript.extent is None for subscript in counted[1:])

    def array(self, stored: Stored) -> Array:
        extents: list[Row | None] = []
        for level, subscript in enumerate(stored.place.subscripts):
            if layout := self._layouts.get(axis := (stored.place.path, level)):
                extents += (None, *layout.extents)
            elif self._counts(axis, subscript):
                extents.append(self._extent(subscript.extent))
        return Array(stored.name, stored.type, tuple(extents))

    def _extent(self, node: Node | None) -> Row | None:
        """In terms of the region's own parameters, if it can be put so."""
        names = self.scope.names
        trial, value = (
            replace(self.scope, names=replace(names.copy(), choices=Choices(set()))),
            None,
        )
        with suppress(RereadError), trial.names.attempt():
            value = node and Affine(trial, "the extent", node).value(node)
        is_known = trial.names.parameters == names.parameters
        return value if is_known and isinstance(value, Row) else None


def _cases(node: Node, scope: Scope) -> list[tuple[Domain, Row]] | None:
    affine = Affine(scope, "the subscript", node, is_copied=True, has_products=True)
    if isinstance(value := affine.converted(node, "long"), Row):
        return [(EVERYWHERE, value)]
    if piecewise.size(value) > _MOST_CASES:
        return None
    cases = [case for case in piecewise.cases(value) if scope.can_meet(case[0])]
    return cases or [(EVERYWHERE, ZERO)]  # The statement never runs.


def _may_leave_row(place: Place, level: int, scope: Scope) -> bool:
    """`p = &A[0][0]` is mostly meant to walk the whole matrix, and `p = A[i]` only its row."""
    outer, own = place.subscripts[level - 1 : level + 1]
    if not own.is_walked or own.extent is None or outer.selects_record:
        return False
    picks_row = any(map(trees.names_used, outer.terms))
    names = replace(scope.names.copy(), choices=deepcopy(scope.names.choices))
    trial = replace(scope, names=names)
    affine = Affine(trial, "the subscript", node := own.sum(place.root), has_products=True)
    with suppress(RereadError, InputError):
        value, extent = affine.value(node), affine.value(own.extent)
        if not derived.is_affine(value):
            return True
        inside = piecewise.at_least(value, ZERO) & piecewise.at_least(extent, value, 1)
        if picks_row:
            return not trial.can_meet(trial.sizes_that_ensure(inside))
        return not trial.implies(inside)
    return not picks_row


def _shape(place: Place) -> tuple[object, ...]:
    extents = (s.extent and trees.spelled(s.extent) for s in place.subscripts[1:])
    return place.variable and place.variable.type, *extents


def _is_flat(uses: dict[Hashable, tuple[Scope, Row] | None]) -> bool:
    return not all(derived.is_affine(use[1]) for use in uses.values() if use)


def _combined(outer: _Cases, inner: _Cases, scope: Scope) -> _Cases:
    cases = [(one & other, (*first, *rest)) for one, first in outer for other, rest in inner]
    are_several = len(outer) > 1 and len(inner) > 1
    return [case for case in cases if not are_several or scope.can_meet(case[0])] or cases[:1]
