"""Scalar replacement: local variables for the elements that an innermost loop reuses.

A compiler cannot do this itself: it does not know that the arrays lie apart.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from recover.analysis.cells import Cell, Instance, cells_of
from recover.codegen.c.loop_writer import Decoration, LoopWriter, fresh_name
from recover.codegen.c.printer import Code
from recover.codegen.loops.nodes import For, Visit
from recover.codegen.loops.packed import computation_of, declared
from recover.codegen.loops.unrolled import block_of
from recover.frontends.c.tokens import with_names_for
from recover.poly.domain import EVERYWHERE
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace

_TOO_SHORT = 8
"""The trip count of a loop over what is left of a block."""


class _Register(NamedTuple):
    name: str
    element: str

    @property
    def load(self) -> str:
        return f"__typeof__({self.element}) {self.name} = {self.element};"

    @property
    def store(self) -> str:
        return f"{self.element} = {self.name};"


class ScalarReplacement:
    """`instantiate` puts an instance's values into a statement's C, and `lay_out` wraps it.

    `pinned` are the arrays that have to stay in memory.
    """

    def __init__(
        self,
        kernel: Kernel,
        instantiate: Callable[[str, Statement, Sequence[Code]], str],
        lay_out: Callable[[str, Statement], list[str]],
        pinned: Collection[str],
        taken: Collection[str],
    ) -> None:
        self._computations = {c.statement: c for c in kernel.computations}
        self._workspace = Workspace(kernel.parameters)
        self._instantiate, self._lay_out, self._pinned, self._taken = (
            instantiate,
            lay_out,
            pinned,
            taken,
        )

    def applied(self, loop: For, writer: LoopWriter, decoration: Decoration) -> Decoration:
        visits = [node for node in loop.body if isinstance(node, Visit)]
        values = (value for visit in visits for value in visit.iterators)
        if len(visits) < len(loop.body) or not all(isinstance(value, Row) for value in values):
            return decoration._replace(has_lanes=False)
        if any(declared(loop.body, loop, is_cheap=True)):
            return decoration._replace(has_lanes=False)
        if (block := block_of(loop)) and block[1] <= _TOO_SHORT and not loop.marks:
            return decoration
        instances = [self._instance(visit) for visit in visits]
        cells = cells_of(instances, loop.level, self._workspace)
        wanted = cells.invariant | cells.own if visits[1:] else cells.invariant
        codes = [[writer.code(value) for value in visit.iterators] for visit in visits]
        registers = self._registers(instances, codes, wanted, {*self._taken, *writer.taken})
        # Told that iterations are independent, GCC 12 also reorders the accesses within one.
        is_independent = cells.is_independent and cells.are_distinct
        decoration = decoration._replace(
            is_independent=is_independent, has_lanes=cells.are_distinct
        )
        if not registers:
            return decoration
        body: list[str] = []
        for instance, own in zip(instances, codes, strict=True):
            line = self._instantiate(_with_registers(instance, registers), instance[0], own)
            body += self._lay_out(line, instance[0])

        def loads(chosen: Collection[Cell]) -> list[str]:
            return [register.load for cell, register in registers.items() if cell in chosen]

        def stores(chosen: frozenset[Cell]) -> list[str]:
            return [register.store for cell, register in registers.items() if cell in chosen]

        return decoration._replace(
            body=[*loads(cells.own), *body, *stores(cells.own)],
            before=loads(cells.invariant),
            after=stores(cells.invariant & cells.written),
        )

    def _instance(self, visit: Visit) -> Instance:
        statement = visit.statement
        rows = [value for value in visit.iterators if isinstance(value, Row)]
        return (
            statement,
            computation_of(statement, self._computations),
            rows[: len(statement.iterators)],
        )

    def _registers(
        self,
        instances: Sequence[Instance],
        codes: Sequence[Sequence[Code]],
        wanted: frozenset[Cell],
        taken: set[str],
    ) -> dict[Cell, _Register]:
        """For the cells that each iteration is sure to use, and that all of the text shows."""
        wanted -= {cell for instance in instances for cell in _bound_to_memory(instance)}
        registers: dict[Cell, _Register] = {}
        for (statement, computation, iterators), own in zip(instances, codes, strict=True):
            for reference in computation.references:
                cell = Cell.of(reference.array, reference.subscripts, iterators)
                is_new = cell in wanted and cell not in registers and cell.array not in self._pinned
                if is_new and reference.is_certain:
                    number = sum(other.array == cell.array for other in registers)
                    taken.add(name := fresh_name(f"{cell.array}_{number}", taken))
                    element = self._instantiate(reference.text, statement, own)
                    registers[cell] = _Register(name, element)
        return registers


def _bound_to_memory(instance: Instance) -> Iterator[Cell]:
    _, computation, iterators = instance
    for r in computation.references:
        is_known = bool(r.subscripts) and None not in r.subscripts and r.guard == EVERYWHERE
        if not (r.is_replaceable and is_known):
            yield Cell.of(r.array, r.subscripts, iterators)
    for access in computation.accesses or ():
        if not access.is_certain:
            yield Cell.of(access.array, access.subscripts, iterators)


def _with_registers(instance: Instance, registers: Mapping[Cell, _Register]) -> str:
    _, computation, iterators = instance
    cells = {r.text: Cell.of(r.array, r.subscripts, iterators) for r in computation.references}
    names = {text: registers[cell].name for text, cell in cells.items() if cell in registers}
    return with_names_for(computation.text or "", names)
