"""The statements of a schedule with packs: those that copy, and those that use the buffers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import islpy as isl

from recover.analysis.copies import functions_of, values_of
from recover.analysis.packing.layout import Axis, axes_of, order_of_use
from recover.analysis.packing.uses import Use, changed, footprint, groups, needed
from recover.analysis.reductions import carried_reductions
from recover.analysis.storage import places
from recover.poly.domain import EVERYWHERE
from recover.poly.marks import PACK
from recover.poly.row import Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.poly.scop.body import Load, Store
from recover.poly.scop.kernel import Access, Computation, Kernel, Reference, ranks_of
from recover.poly.workspace import Workspace, anonymous, domain_of
from recover.support.errors import InputError
from recover.support.names import fresh, identifiers

_ONE = Row.number(1)


class Buffer(NamedTuple):
    """The copy of some of `array` for the loop at `path`. An extent is the largest of its rows."""

    name: str
    array: str
    element: str | None
    path: Path
    extents: tuple[tuple[Row, ...], ...]

    @property
    def size(self) -> int | None:
        """The number of its elements, unless that depends on the parameters."""
        is_fixed = all(len(rows) == 1 and rows[0].is_number for rows in self.extents)
        return prod(rows[0].constant for rows in self.extents) if is_fixed else None


class Spelling(NamedTuple):
    """The C for the element that a copy moves: a `reference`, at these values of its iterators."""

    reference: Reference
    iterators: tuple[tuple[str, Row], ...]


@dataclass(eq=False)
class Part:
    """A statement or piece, or else a copy between a buffer and its array.

    `moved` gives the element of a buffer that stands for an array's, by its name and subscripts.
    """

    statement: Statement
    computation: Computation
    is_copy: bool = False
    moved: dict[tuple[str, tuple[Row | None, ...]], tuple[Buffer, tuple[Row, ...]]] = field(
        default_factory=dict
    )
    spelling: Spelling | None = None
    order: Sequence[tuple[int, Row]] = ()
    """For a copy, the order in which the statements use the elements."""


class Packing:
    """The `parts` keep their paths, so those of the copies leave gaps, and may be below 0."""

    def __init__(
        self, kernel: Kernel, schedule: Schedule, taken: Collection[str] = (), stem: str = ""
    ) -> None:
        self._stem = stem
        self._kernel, self._workspace = kernel, Workspace(kernel.under(schedule).parameters)
        self._ranks = ranks_of(kernel.computations)
        iterators = {name for s in schedule for name in s.iterators}
        self._given = set(taken) - iterators
        self._taken = {*taken, *self._ranks, *self._workspace.parameters, *iterators}
        self.buffers: list[Buffer] = []
        packs = checked_packs(kernel, schedule)
        computations = {c.statement: c for c in kernel.computations}
        self.parts = [Part(s, computations[s.whole]) for s in schedule]
        # An outer pack takes the copies of an inner one for uses of the array.
        for path, array in sorted(packs, key=lambda pack: (-len(pack[0]), pack)):
            try:
                with self._workspace.query(f"which elements of {array} an iteration uses"):
                    for uses in groups([*self._uses(path, array)]):
                        self._pack(path, uses)
            except InputError as error:
                raise _refusal(path, array, error.cause) from None

    def _uses(self, path: Path, array: str) -> Iterator[Use]:
        for part in self.parts:
            s, accesses = part.statement, part.computation.accesses or ()
            for access in accesses if s.beta[: len(path)] == path else ():
                if access.array == array and (array, access.subscripts) not in part.moved:
                    if None in access.subscripts or len(access.subscripts) < self._ranks[array]:
                        raise InputError(f"the data decides which elements {s.whole} uses")
                    yield Use(s, part.computation, access, len(path), self._workspace)

    def _part(self, use: Use) -> Part:
        return next(part for part in self.parts if part.statement is use.statement)

    def _pack(self, path: Path, uses: Sequence[Use]) -> None:
        if (cells := footprint(uses)).is_empty():
            return
        certain = [use for use in uses if use.is_certain]
        if len(certain) < len(uses) and not (certain and cells <= footprint(certain)):
            name = next(use.statement.whole for use in uses if not use.is_certain)
            raise InputError(f"the data decides whether {name} uses an element")
        leading = max(uses, key=lambda use: len(use.statement.real_levels()))
        order = self._part(leading).order or order_of_use(leading.statement, leading.subscripts)
        axes, array = axes_of(uses, order), leading.access.array
        kept = [axis for axis in axes if axis.counts != (_ONE,)]
        element = next((a.element for a in self._kernel.arrays if a.name == array), None)
        name = self._fresh(f"{self._stem or identifiers([array])[array].lstrip('_') or 'b'}_pack")
        buffer = Buffer(name, array, element, path, tuple(axis.counts for axis in kept))
        self.buffers.append(buffer)
        for use in uses:
            cell = values_of((*use.statement.alpha[: len(path)], *use.subscripts))
            index = tuple(axis.subscript.substitute(cell) for axis in kept)
            self._part(use).moved[array, use.access.subscripts] = buffer, index
        for is_in, own in ((True, needed(uses)), (False, changed(uses))):
            for where, spelling in _spelled(
                own, [leading, *uses], [*map(self._part, [leading, *uses])]
            ):
                statement = self._copy_statement(path, leading, axes, where, is_in)
                rows = tuple(map(Row.atom, range(len(path), len(statement.iterators))))
                home = Load(element or "double", array, rows)
                away = Load(home.type, name, tuple(axis.subscript for axis in kept))
                target, value = (away, home) if is_in else (home, away)
                accesses = (
                    Access(value.array, value.rows, False),
                    Access(target.array, target.rows, True),
                )
                computation = Computation(
                    statement.name, accesses, (Store(home.type, target, value),)
                )
                moved = {(name, away.rows): (buffer, tuple(axis.subscript for axis in kept))}
                self.parts.append(Part(statement, computation, True, moved, spelling, order))

    def _fresh(self, name: str) -> str:
        numbered = (name, *(f"{name}{k}" for k in range(2, 10)))
        self._taken.add(
            name := next((n for n in numbered if n not in self._taken), fresh(name, self._taken))
        )
        return name

    def _copy_statement(
        self, path: Path, like: Use, axes: Sequence[Axis], cells: isl.Set, is_in: bool
    ) -> Statement:
        """Its iterators are those of a cell, and it goes through the buffer in order."""
        s, depth = like.statement, len(path)
        names: list[str] = []
        others = {*self._ranks, *self._workspace.parameters, *self._given}
        for row in (*s.alpha[:depth], *like.subscripts)[::-1]:
            own = [s.iterators[k] for k in row.slopes() if isinstance(k, int)]
            names.insert(0, fresh(own[-1] if own else "c", {*others, *names}))
        beside = [p.statement.beta[depth] for p in self.parts if p.statement.beta[:depth] == path]
        place = min(beside) - 1 if is_in else max(beside) + 1
        alpha = (*map(Row.atom, range(depth)), *(axis.row for axis in axes))
        marks = frozenset(mark for mark in s.marks if mark.level < depth)
        beta, name = (*path, place, *[0] * len(axes)), f"copy {len(self.parts)}"
        return Statement(name, tuple(names), alpha, beta, domain_of(cells), marks=marks)


def checked_packs(kernel: Kernel, schedule: Schedule) -> list[tuple[Path, str]]:
    """Each loop that packs, with its array. Raises `InputError` if no one copy would do."""
    packs = sorted((p, m.array) for p, own in schedule.marks.items() for m in own if m.kind == PACK)
    for path, array in packs:
        _need_possible(kernel, schedule, path, array)
    return packs


def _refusal(path: Path, array: str, cause: str) -> InputError:
    return InputError(f"cannot pack {array} in the loop {list(path)}: {cause}")


def _need_possible(kernel: Kernel, schedule: Schedule, path: Path, array: str) -> None:
    if not kernel.has_accesses or kernel.has_given_dependences:
        raise _refusal(path, array, "the source does not say which elements its statements use")
    # A Split leaves the mark on both halves, of which one may not use the array.
    marked = {s.whole for s in schedule if any(mark.array == array for mark in s.marks)}
    users = [c for c in kernel.computations if c.statement in marked]
    if not ranks_of(users).get(array):
        raise _refusal(path, array, "it uses no array of that name")
    inside = {s.whole for s in schedule.beneath(path)}
    if any(p.array == array and p.statements & inside for p in places(kernel, schedule)):
        raise _refusal(path, array, "the new order needs several copies of this temporary")
    for loop, updates in carried_reductions(kernel, schedule).items():
        is_updated = any(c.reduced == array and c.statement in inside for c in updates)
        if is_updated and path[: len(loop)] == loop:
            cause = f"the iterations of {list(loop)} run at the same time, and update one element"
            raise _refusal(path, array, cause)


def _spelled(
    cells: isl.Set, uses: Sequence[Use], parts: Sequence[Part]
) -> Iterator[tuple[isl.Set, Spelling | None]]:
    """The cells in parts, each with C that reaches them. Only the source's text knows the way."""
    if not any(part.computation.references or part.spelling for part in parts):
        yield from () if cells.is_empty() else [(cells, None)]
        return
    for use, part in zip(uses, parts, strict=True):
        for where, spelling in _spellings(use, part) if not cells.is_empty() else ():
            if not (own := (cells & where).coalesce()).is_empty():
                cells = cells - where
                yield own, spelling
    if not cells.is_empty():
        raise InputError("the source has no expression for one of the elements")


def _spellings(use: Use, part: Part) -> Iterator[tuple[isl.Set, Spelling]]:
    s, access, depth = use.statement, use.access, use.depth
    if part.spelling:  # An inner copy. Its own iterators are those of the loops and the subscripts.
        reference, given = part.spelling
    else:
        own = (r for r in use.computation.references if r.array == access.array)
        alike = [r for r in own if r.subscripts == access.subscripts]
        if not alike:
            return
        reference = next((r for r in alike if r.guard == access.guard), alike[0])
        used = {a for row in use.subscripts for a in row.atoms() if isinstance(a, int)}
        is_plain = reference.guard == EVERYWHERE and not any(r.floors() for r in use.subscripts)
        given = tuple(
            (n, Row.atom(k)) for k, n in enumerate(s.iterators) if k in used or not is_plain
        )
    rows, names = [row for _, row in given], anonymous(len(s.iterators))
    # A plain formula holds beyond the statement's own instances, so one serves a whole stencil.
    forth, back = (use.workspace.map("", names, each) for each in (use.subscripts, rows))
    inverse = forth.reverse().apply_range(back).insert_dims(isl.dim_type.in_, 0, depth)
    is_plain = reference.guard == EVERYWHERE and not any(
        r and r.floors() for r in reference.subscripts
    )
    if not (is_plain and inverse.is_single_valued()):
        inverse = use.cells.reverse().apply_range(back).lexmin()
    for where, values in functions_of(inverse):
        yield where, Spelling(reference, tuple(zip((n for n, _ in given), values, strict=True)))
