"""One entry of an isl set or map, and what it means as a domain, a schedule or an access."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from recover.analysis.relations import (
    beyond,
    pieces_of,
    subscripts_of,
    union,
    without_unknowns,
    workspace_for,
)
from recover.poly.domain import EVERYWHERE, Conjunction, Constraint, Domain
from recover.poly.flat import FlatStatement, Piece
from recover.poly.row import Row
from recover.poly.scop.kernel import Access
from recover.poly.scop.reading import blame
from recover.poly.workspace import anonymous
from recover.support import limits
from recover.support.errors import InputError, Span, UndecidedError


@dataclass(frozen=True, slots=True)
class IslEntry:
    """`name[iterators] -> target[outputs] : condition`; a set has no outputs.

    Integer atoms past the iterators are unknowns, as in `relations`.
    """

    name: str
    iterators: tuple[str, ...]
    target: str
    outputs: tuple[Row, ...] | None
    condition: Domain
    divisions: tuple[tuple[Constraint, Span], ...]
    """For each output such as `i/32`, the constraint that it leaves no remainder."""
    span: Span

    def pieces(self, domain: Domain = EVERYWHERE) -> list[Piece]:
        """The outputs as rows. `domain` is what else is known of the iterators."""
        if self.outputs is None:
            raise self.error("this is a set, and a schedule is a map, such as S[i] -> [i]")
        size = len(self.iterators)
        for exact, span in self.divisions:
            inexact = self.condition & domain & ~Domain.of(exact)
            workspace = workspace_for((), [inexact])
            with blame(span):
                inexact = without_unknowns(size, inexact)
            with blame(span), workspace.query("whether a division is exact"):
                if not workspace.set("S", anonymous(size), inexact).is_empty():
                    raise InputError(
                        "in isl, / is exact division, which would drop every instance that leaves"
                        " a remainder; for a tile, write floor(…)"
                    )
        with blame(self.span):
            return pieces_of(size, self.outputs, self.condition)

    def accesses(self, statement: FlatStatement, is_write: bool) -> Iterator[Access]:
        """The entry as a statement's accesses to the array `target`."""
        if self.outputs is None:
            raise self.error("this is a set, and an access is a map, such as S[i] -> A[i]")
        self.need_iterators(size := len(statement.iterators or ()))
        with blame(self.span):
            condition = self.condition & Domain.of(*(exact for exact, _ in self.divisions))
            for part in (one for whole in condition.parts for one in self._unrolled(size, whole)):
                subscripts, guard = subscripts_of(size, self.outputs, part)
                guard = beyond(guard, statement.domain or EVERYWHERE)
                elements = self._elements(size, part) if None in subscripts else None
                yield Access(self.target, subscripts, is_write, guard, elements=elements)

    def _elements(self, size: int, part: Conjunction) -> Domain | None:
        """The relation itself, for an access that is no function, unless isl cannot give it."""
        outputs, known = self.outputs or (), size + len(self.outputs or ())
        atoms = (a for row in (*outputs, *(c.row for c in part)) for a in row.atoms())
        moved: dict[int | str, Row] = {
            a: Row.atom(a + len(outputs)) for a in atoms if isinstance(a, int) and a >= size
        }
        gaps = (row.substitute(moved) - Row.atom(size + k) for k, row in enumerate(outputs))
        relation = Domain((part,)).substitute(moved) & Domain.of(
            *(Constraint(g, True) for g in gaps)
        )
        with suppress(InputError, UndecidedError):
            return without_unknowns(known, relation)
        return None

    def _unrolled(self, size: int, part: Conjunction) -> list[Conjunction]:
        """A case for each element of a short range, as Polly's `8j <= b <= 8j + 7` for bytes."""
        cases = [part]
        for output in self.outputs or ():
            values = _short_range(output, size, part)
            if values and len(cases) * len(values) <= limits.RANGE_ELEMENTS:
                cases = [(*case, Constraint(output - v, True)) for case in cases for v in values]
        return cases

    def substitute(self, values: Mapping[int | str, Row]) -> "IslEntry":
        return replace(
            self,
            outputs=self.outputs and tuple(row.substitute(values) for row in self.outputs),
            condition=self.condition.substitute(values),
            divisions=tuple(
                (Constraint(c.row.substitute(values), True), at) for c, at in self.divisions
            ),
        )

    def need_iterators(self, size: int) -> None:
        if len(self.iterators) != size:
            raise self.error(f"this has {len(self.iterators)} iterators, and needs {size}")

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.span.locate())


def _short_range(output: Row, size: int, part: Conjunction) -> list[Row]:
    """The values of an unknown that lies between two rows of iterators, a constant apart."""

    def is_known(row: Row) -> bool:
        return not any(isinstance(atom, int) and atom >= size for atom in row.atoms())

    if is_known(output):
        return []
    lows = [low for c in part if is_known(low := output - c.row)]
    highs = [high for c in part if is_known(high := output + c.row)]
    ranges = (
        [low + k for k in range(width.constant + 1)]
        for low, high in product(lows, highs)
        if (width := high - low).is_number and width.constant < limits.RANGE_ELEMENTS
    )
    return min(ranges, key=len, default=[])


def points(entries: Iterable[IslEntry], size: int) -> Domain:
    """The union of sets that have `size` dimensions."""
    domains = []
    for entry in entries:
        entry.need_iterators(size)
        with blame(entry.span):
            domains.append(without_unknowns(size, entry.condition))
    return union(domains)
