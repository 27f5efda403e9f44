"""The statements of either program, as the matcher needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import islpy as isl

from recover.analysis.copies import Copy
from recover.analysis.relations import anonymous
from recover.equivalence.work import Work
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.row import Row
from recover.poly.scop.kernel import Computation
from recover.poly.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Member:
    """A statement with its work. `context` is what both programs ask of the sizes."""

    flat: FlatStatement
    computation: Computation
    workspace: Workspace
    context: Domain

    @property
    def name(self) -> str:
        return self.flat.name

    @property
    def count(self) -> int:
        return len(self.flat.iterators or ())

    @property
    def domain(self) -> Domain:
        return self.flat.domain or EVERYWHERE

    @cached_property
    def work(self) -> Work:
        return Work.of(self.computation)

    @cached_property
    def points(self) -> isl.Set:
        return self.where(self.domain & self.context)

    def where(self, condition: Domain) -> isl.Set:
        return self.workspace.set("", anonymous(self.count), condition)

    def date(self, point: Sequence[int], sizes: Mapping[str, int]) -> tuple[int, ...]:
        piece = next(p for p in self.flat.pieces if p.guard.contains(point, sizes))
        return tuple(row.evaluate(point, sizes) for row in piece.rows)


def members_of(
    flat: FlatSchedule, computations: Sequence[Computation], workspace: Workspace, context: Domain
) -> list[Member]:
    by_name = {computation.statement: computation for computation in computations}
    return [Member(s, by_name[s.name], workspace, context) for s in flat.statements]


@dataclass(frozen=True, eq=False)
class Match:
    """Where `domain` holds, a `store` of the target runs this `instance` of a `statement`."""

    store: Member
    statement: Member
    domain: Domain
    instance: tuple[Row, ...]

    def copies(self) -> list[Copy]:
        return [
            Copy(
                self.store.count, self.domain & piece.guard, piece.rows, self.instance, piece.marks
            )
            for piece in self.store.flat.pieces
        ]
