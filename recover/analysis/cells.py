"""Scalar replacement: the elements that an innermost loop uses, and which of them may alias."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import islpy as isl

from recover.poly import piecewise
from recover.poly.domain import Domain
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Computation
from recover.poly.workspace import Workspace, anonymous


class Cell(NamedTuple):
    """An element, in terms of the variables of the loops."""

    array: str
    subscripts: tuple[Row | None, ...]

    @staticmethod
    def of(array: str, subscripts: Sequence[Row | None], iterators: Sequence[Row]) -> "Cell":
        values: dict[int | str, Row] = dict(enumerate(iterators))
        return Cell(array, tuple(row and row.substitute(values) for row in subscripts))

    def moves_with(self, level: int) -> bool:
        return any(row is None or level in row.atoms() for row in self.subscripts)


@dataclass(frozen=True, slots=True)
class Cells:
    """`invariant` cells can be scalars for the whole loop, and `own` ones for an iteration."""

    written: frozenset[Cell]
    invariant: frozenset[Cell]
    own: frozenset[Cell]
    is_independent: bool
    """Whether no iteration touches what another writes."""
    are_distinct: bool
    """Whether no iteration reaches an element that it writes by way of another cell too."""


Instance = tuple[Statement, Computation, Sequence[Row]]
"""One of those that each iteration runs, with the values of its iterators."""


def cells_of(instances: Sequence[Instance], level: int, workspace: Workspace) -> Cells:
    used = [
        (Cell.of(access.array, access.subscripts, iterators), access.is_write)
        for _, computation, iterators in instances
        for access in computation.accesses or ()
    ]
    cells = {cell for cell, _ in used}
    written = frozenset(cell for cell, is_write in used if is_write)
    within: set[Cell] = set()
    across: set[Cell] = set()
    is_independent = True
    with workspace.query("which elements a loop can keep in scalars"):
        iterations = _Iterations(instances, level, workspace)
        for one, other in product(written, cells):
            if one.array == other.array:
                at_once, ever = iterations.meeting(one, other)
                is_independent &= not ever
                within.update((one, other) if at_once and one != other else ())
                across.update((one, other) if ever and one != other else ())
    invariant = frozenset(cell for cell in cells - within - across if not cell.moves_with(level))
    return Cells(written, invariant, written - within - invariant, is_independent, not within)


def reached_twice(instances: Sequence[Instance], level: int, workspace: Workspace) -> str | None:
    """An array of which one iteration may write an element, and use it by other subscripts too.

    The instances may lie within further loops and tests.
    """
    depth = max((statement.depth for statement, _, _ in instances), default=0)
    others: dict[int | str, Row] = {k: Row.atom(k + depth) for k in range(level + 1, depth)}
    uses = {
        (
            Cell.of(a.array, a.subscripts, values),
            s.instances.substitute(dict(enumerate(values))),
            a.is_write,
        ): None
        for s, computation, values in instances
        for a in computation.accesses or ()
    }
    with workspace.query("whether an iteration reaches an element in two ways"):
        for (one, here, is_write), (other, there, _) in product(uses, repeat=2):
            if is_write and one.array == other.array and one != other:
                both = here & there.substitute(others) & _same(one, other, others)
                if not workspace.set("", anonymous(2 * depth), both).is_empty():
                    return one.array
    return None


def _same(one: Cell, other: Cell, renamed: Mapping[int | str, Row]) -> Domain:
    """Where the two may be one element, once the variables of the second are `renamed`."""
    return Domain.intersection(
        *(
            piecewise.equal(first, second.substitute(renamed))
            for first, second in zip(one.subscripts, other.subscripts, strict=False)
            if first is not None and second is not None
        )
    )


class _Iterations:
    """Two iterations of one loop. The variable of the second is one level further in."""

    def __init__(self, instances: Sequence[Instance], level: int, workspace: Workspace) -> None:
        self._workspace, self._level = workspace, level
        self._names = [f"c{k}'" for k in range(level + 2)]
        self._later: dict[int | str, Row] = {level: Row.atom(level + 1)}
        self._alike = self._set(piecewise.equal(Row.atom(level), Row.atom(level + 1)))
        domains = {s.instances.substitute(dict(enumerate(values))) for s, _, values in instances}
        self._both = self._alike.universe(self._alike.get_space())
        for domain in domains:
            self._both &= self._set(domain) & self._set(domain.substitute(self._later))

    def _set(self, domain: Domain) -> isl.Set:
        return self._workspace.set("", self._names, domain)

    def meeting(self, one: Cell, other: Cell) -> tuple[bool, bool]:
        """Whether two cells can be the same in one iteration, and in two."""
        same = _same(one, other, self._later)
        if not same.parts:
            return False, False
        pairs = self._both & self._set(same)
        return not (pairs & self._alike).is_empty(), not pairs.is_subset(self._alike)
