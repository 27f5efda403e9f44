"""The statements of either program, as the matcher needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import islpy as isl

from recover.analysis.copies import Copy
from recover.check.certificate import Mapped
from recover.equivalence.bodies import CanonicalBody
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.row import Row
from recover.poly.scop.kernel import Computation, Kernel
from recover.poly.scop.reading import Scop
from recover.poly.workspace import Workspace, anonymous


@dataclass(frozen=True, eq=False)
class ProgramStatement:
    """A statement with its canonical body. `context` is what both programs ask of the sizes."""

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
    def body(self) -> CanonicalBody:
        return CanonicalBody.of(self.computation)

    @cached_property
    def points(self) -> isl.Set:
        return self.where(self.domain & self.context)

    def where(self, condition: Domain) -> isl.Set:
        return self.workspace.set("", anonymous(self.count), condition)

    def date(self, point: Sequence[int], sizes: Mapping[str, int]) -> tuple[int, ...]:
        piece = next(p for p in self.flat.pieces if p.guard.contains(point, sizes))
        return tuple(row.evaluate(point, sizes) for row in piece.rows)


def sides_of(source: Kernel, target: Scop) -> tuple[list[ProgramStatement], list[ProgramStatement]]:
    """The statements of each, in the source's context."""
    flat = target.stages[-1].flat
    workspace = Workspace(tuple(dict.fromkeys((*source.parameters, *flat.parameters))))

    def statements(own: FlatSchedule, side: Kernel | Scop) -> list[ProgramStatement]:
        by_name = {computation.statement: computation for computation in side.computations}
        return [
            ProgramStatement(s, by_name[s.name], workspace, source.context) for s in own.statements
        ]

    return statements(FlatSchedule.of(source.schedule), source), statements(flat, target)


@dataclass(frozen=True, eq=False)
class Match:
    """Where `domain` holds, a `target` statement runs this `instance` of a `statement`."""

    target: ProgramStatement
    statement: ProgramStatement
    domain: Domain
    instance: tuple[Row, ...]

    @property
    def mapped(self) -> Mapped:
        return Mapped(self.target.name, self.statement.name, self.domain, self.instance)

    def copies(self) -> list[Copy]:
        return [
            Copy(
                self.target.count, self.domain & piece.guard, piece.rows, self.instance, piece.marks
            )
            for piece in self.target.flat.pieces
        ]
