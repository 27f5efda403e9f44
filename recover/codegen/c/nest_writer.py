"""A schedule's loops with all that they need around them: storage, and care for reductions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from recover.analysis.cells import reached_twice
from recover.analysis.packing.rewriting import Buffer
from recover.codegen.c import packs
from recover.codegen.c.loop_writer import Decoration, LoopWriter, StatementWriter
from recover.codegen.c.printer import Code, Printer
from recover.codegen.c.storage import Storage
from recover.codegen.c.updates import Updates
from recover.codegen.loops.nodes import For, Node, Visit, walk
from recover.codegen.loops.packed import Packed, buffers_in, computation_of, declared
from recover.poly.marks import VECTORIZE
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.kernel import Computation, Kernel, ranks_of
from recover.poly.scop.splice import Declaration
from recover.poly.workspace import Workspace

Moved = Mapping[str, tuple[str, str]]
"""For each variable of which an instance uses a copy: the new name, and the first subscripts."""
BodyWriter = Callable[[Statement, Sequence[Code], Moved], list[str]]
_NO_LANES = "/* Not vectorized: an iteration may reach one element of {} by two subscripts. */"


class NestWriter:
    """`scalar` gives the C variable for a scalar of the kernel, if it has a plain name."""

    def __init__(
        self,
        kernel: Kernel,
        schedule: Schedule,
        nodes: Sequence[Node],
        declare: Callable[[str], Declaration],
        scalar: Callable[[str], str | None],
        taken: Collection[str] = (),
        type_of: Callable[[Buffer], str] = lambda buffer: buffer.element or "double",
    ) -> None:
        self.storage = Storage(kernel, schedule, nodes, declare, taken)
        self.nodes, self._type_of = self.storage.nodes, type_of
        self._kernel, self._parameters = kernel, kernel.under(schedule).parameters
        ranks = ranks_of(kernel.computations)

        def updated(update: Computation) -> str | None:
            array = update.reduced or ""
            for place, name in self.storage.names.items():
                if place.array == array and update.statement in place.statements:
                    return None if place.axes or ranks[array] else name
            return None if ranks[array] else scalar(array)

        self._updates = Updates(kernel, schedule, updated)

    def lines(
        self,
        body: BodyWriter,
        writer_for: Callable[[StatementWriter], LoopWriter],
        finish: Callable[[For, LoopWriter, Decoration], Decoration] | None = None,
    ) -> list[str]:
        """They may start with declarations. `finish` has the last word on each loop."""

        def statement(s: Statement, values: Sequence[Code]) -> list[str]:
            return body(s, *self.storage.split(s, values))

        writer = writer_for(statement)

        def decoration(loop: For, inner: LoopWriter) -> Decoration:
            own = Decoration(self._updates.clauses(loop), *self._scope(loop, writer.printer))
            own = finish(loop, inner, own) if finish else own
            if array := self._unfit_for_lanes(loop):
                return own._replace(has_lanes=False, remark=_NO_LANES.format(array))
            return own

        opening, closing = self._scope(None, writer.printer)
        taken = (
            writer.taken
            | set(self.storage.names.values())
            | {b.name for b in buffers_in(self.nodes)}
        )
        writer = replace(writer, decoration=decoration, taken=taken)
        return [*opening, *writer.lines(self.nodes), *closing]

    def _scope(self, loop: For | None, printer: Printer) -> tuple[list[str], list[str]]:
        opening, closing = self.storage.scope(loop, printer)
        buffers = declared(loop.body if loop else self.nodes, loop, is_cheap=True)
        more, ends = packs.scope(buffers, printer, self._type_of)
        return opening + more, ends + closing

    @property
    def needs_block(self) -> bool:
        """Whether the lines start with declarations."""
        has_buffers = any(declared(self.nodes, None, is_cheap=True))
        return has_buffers or any(not place.home for place in self.storage.names)

    def _unfit_for_lanes(self, loop: For) -> str | None:
        """Told that iterations are independent, compilers also reorder the accesses within one."""
        if all(mark.kind != VECTORIZE for mark in loop.marks):
            return None
        computations = {c.statement: c for c in self._kernel.computations}
        instances = [
            (node.statement, computation_of(node.statement, computations), values)
            for node in walk(loop.body)
            if isinstance(node, Visit)
            and (node.statement.whole in computations or isinstance(node.statement, Packed))
            for _, values in node.cases()
        ]
        return reached_twice(instances, loop.level, Workspace(self._parameters))

    @property
    def pinned(self) -> set[str]:
        """The arrays that have copies, or that threads update together."""
        return {place.array for place in self.storage.names} | self._updates.shared

    def guarded(self, statement: Statement, lines: list[str]) -> list[str]:
        """The lines that do an instance's work, safe from the other threads of a reduction."""
        return self._updates.guarded(statement, lines)
