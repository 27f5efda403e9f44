"""The C text of a library that runs a kernel under one schedule.

Every name in it is made here, so nothing from an input file is ever compiled as it stands.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from recover.analysis.privatization import private_webs, scratch_webs
from recover.codegen.c.loop_writer import LoopWriter, helper_definitions
from recover.codegen.c.nest_writer import Moved, NestWriter
from recover.codegen.c.printer import Code, Printer, call, chain, infix, number
from recover.codegen.loops.nodes import Node
from recover.codegen.loops.packed import Packed, buffers_in, computation_of, packed_loops
from recover.native.harness import ENTRY, template
from recover.native.variables import HASH, Variable
from recover.poly.domain import EVERYWHERE
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.body import Load
from recover.poly.scop.kernel import Access, Computation, Kernel, ranks_of
from recover.poly.scop.splice import Declaration

ORDER = "the order of the instances"
_UNSTORED = "the values read by statements that write nothing"
_FOLDS = {
    "+": "{0} + state", "*": "{0} * (state | 1)", "^": "{0} ^ state", "&": "{0} & state",
    "|": "{0} | state", "min": "{0} < state ? {0} : state", "max": "{0} > state ? {0} : state",
}  # fmt: skip
"""How the stand-in for an update that may be reassociated takes in its hash."""


class Buffer(NamedTuple):
    """An array or a scalar of the program. Only outputs are compared."""

    name: str
    type: str
    rank: int
    is_output: bool

    @property
    def variable(self) -> Variable:
        return Variable(self.name, self.type, "pointer", (None,) * self.rank)


def method_for(kernel: Kernel) -> Literal["bodies", "stand-ins", "traces"]:
    """The most faithful way to run a kernel, given what its file says."""
    if not kernel.has_accesses or kernel.has_given_dependences:
        return "traces"
    typed = {array.name for array in kernel.arrays if array.element}
    return (
        "bodies"
        if kernel.is_self_contained and typed >= ranks_of(kernel.computations).keys()
        else "stand-ins"
    )


def buffers_of(kernel: Kernel) -> list[Buffer]:
    method = method_for(kernel)
    if method == "traces":
        wholes = dict.fromkeys(statement.whole for statement in kernel.schedule)
        return [Buffer(name, HASH, 0, True) for name in (*map(_instances_of, wholes), ORDER)]
    types = {array.name: array.element for array in kernel.arrays if method == "bodies"}
    written = {a.array for c in kernel.computations for a in c.accesses or () if a.is_write}
    buffers = [
        Buffer(name, types.get(name) or HASH, rank, name in written - private_webs(kernel).keys())
        for name, rank in ranks_of(kernel.computations).items()
    ]
    if method == "stand-ins" and not all(map(_always_writes, kernel.computations)):
        buffers.append(Buffer(_UNSTORED, HASH, 0, True))
    return buffers


def _always_writes(computation: Computation) -> bool:
    return any(a.is_write and a.guard == EVERYWHERE for a in computation.accesses or ())


def _instances_of(statement: str) -> str:
    return f"the instances of {statement}"


def loops_of(kernel: Kernel, schedule: Schedule) -> tuple[Node, ...]:
    return packed_loops(kernel, schedule, kernel.context, stem="b")


def library_text(
    kernel: Kernel, schedule: Schedule, nodes: Sequence[Node], parameters: Sequence[str]
) -> str:
    """Its variables are the buffers, and then a `long` for each parameter."""
    buffers = buffers_of(kernel)
    printer = Printer({name: Code(f"p{k}") for k, name in enumerate(parameters)})
    loops = _Statements(kernel, schedule, nodes, buffers, printer).loops()
    functions = _functions(buffers, len(parameters), loops)
    return "\n".join([template("prelude.c"), *helper_definitions(printer), *functions, ""])


def _functions(buffers: list[Buffer], parameters: int, loops: list[str]) -> Iterator[str]:
    """Arrays are `restrict` arguments and scalars are locals, as in a kernel written by hand."""
    arguments = ["long **shapes", *(f"{b.type} *restrict a{k}" for k, b in enumerate(buffers))]
    arguments += (f"const long p{k}" for k in range(parameters))
    yield f"__attribute__((noinline)) void kernel({', '.join(arguments)}) {{"
    for k, buffer in enumerate(buffers):
        for d in range(buffer.rank):
            count, first = f"shapes[{k}][{d}]", f"shapes[{k}][{buffer.rank + d}]"
            yield f"  const long n{k}_{d} = {count}, first{k}_{d} = {first};"
        if not buffer.rank:
            yield f"  {buffer.type} s{k} = *a{k};"
    yield from (f"  {line}" for line in loops)
    yield from (f"  *a{k} = s{k};" for k, b in enumerate(buffers) if b.is_output and not b.rank)
    yield "}"
    values = ["recover_shapes", *(f"recover_at[{k}]" for k in range(len(buffers)))]
    values += (f"*(long *)recover_at[{len(buffers) + k}]" for k in range(parameters))
    yield f"{ENTRY.format('recover_prepare')} {{}}"
    yield f"{ENTRY.format('recover_call')} {{ kernel({', '.join(values)}); }}"


class _Statements:
    """Writes each instance as its body, as a stand-in for that, or as an entry in a trace."""

    def __init__(
        self,
        kernel: Kernel,
        schedule: Schedule,
        nodes: Sequence[Node],
        buffers: list[Buffer],
        printer: Printer,
    ) -> None:
        self.method = method_for(kernel)
        self.computations = {c.statement: c for c in kernel.computations}
        self.numbers = {s.whole: k for k, s in enumerate(kernel.schedule)}
        self.buffers = {buffer.name: (k, buffer) for k, buffer in enumerate(buffers)}
        self.printer = printer
        self.packs = {pack.name for pack in buffers_in(nodes)}
        self.nest = NestWriter(
            kernel,
            schedule,
            nodes,
            self._declaration,
            self._scalar,
            type_of=lambda pack: self.buffers[pack.array][1].type,
        )
        arrays = ranks_of(kernel.computations) if self.method == "stand-ins" else {}
        self.reused = {name for name in arrays if name in kernel.dead or scratch_webs(kernel, name)}
        """The variables whose old values a write may replace in any order."""

    def loops(self) -> list[str]:
        return self.nest.lines(self._lines, lambda statement: LoopWriter(self.printer, statement))

    def _declaration(self, array: str) -> Declaration:
        k, buffer = self.buffers[array]
        return Declaration(f"t{k}", buffer.type, tuple(f"n{k}_{d}" for d in range(buffer.rank)))

    def _scalar(self, array: str) -> str:
        return f"s{self.buffers[array][0]}"

    def _lines(self, statement: Statement, iterators: Sequence[Code], moved: Moved) -> list[str]:
        names = [Code(f"x{k}") for k in range(len(iterators))]
        printer = self.printer.with_iterators(names)
        own = statement.part.statement if isinstance(statement, Packed) else statement
        instance = number(self.numbers.get(statement.whole, 0))
        for name in names[: len(own.iterators)]:
            instance = call("mix", instance, name)
        if self.method == "bodies" or statement.whole not in self.numbers:
            body = self._body(computation_of(statement, self.computations), printer, moved)
        elif self.method == "stand-ins":
            computation = computation_of(statement, self.computations)
            body = self._stand_in(computation, printer, instance, moved)
        else:
            total, order = (
                self._element(n, (), printer, {}) for n in (_instances_of(statement.whole), ORDER)
            )
            body = [f"{total} += mix({instance}, 0);", f"{order} = mix({order}, {instance});"]
        heads = [f"const long {x} = {value};" for x, value in zip(names, iterators, strict=True)]
        return ["{", *(f"  {line}" for line in (*heads, *self.nest.guarded(statement, body))), "}"]

    def _body(self, computation: Computation, printer: Printer, moved: Moved) -> list[str]:
        def element(load: Load) -> Code:
            subscripts = [
                each if isinstance(each, Row) else printer.expression(each, element)
                for each in load.subscripts
            ]
            return self._element(load.array, subscripts, printer, moved)

        return [f"{printer.expression(part, element)};" for part in computation.body or ()]

    def _stand_in(
        self, computation: Computation, printer: Printer, instance: Code, moved: Moved
    ) -> list[str]:
        """Each write is a hash of the instance, all it reads, and the value that it replaces.

        Swapping any two instances that depend on each other therefore changes some output.
        """
        accesses = sorted(computation.accesses or (), key=lambda access: access.is_write)
        lines = [f"const word instance = {instance};", "word state = instance;"]
        lines += (self._touch(computation, access, printer, moved) for access in accesses)
        if not _always_writes(computation):
            lines += [
                "#pragma omp atomic",
                f"{self._element(_UNSTORED, (), printer, {})} += state;",
            ]
        return lines

    def _touch(
        self, computation: Computation, access: Access, printer: Printer, moved: Moved
    ) -> str:
        element = self._element(access.array, access.subscripts, printer, moved)
        if access.array == computation.reduced:
            line = (
                f"{element} = {_FOLDS[computation.reduction or ''].format(element)};"
                if access.is_write
                else ";"
            )
        elif access.is_write and access.array in self.reused:
            line = f"{element} = state;"
        else:
            line = f"{element if access.is_write else 'state'} = mix(state, {element});"
        if access.guard == EVERYWHERE:
            return line
        return f"if ({printer.condition(access.guard)}) {line}"

    def _element(
        self, array: str, subscripts: Sequence[Row | Code | None], printer: Printer, moved: Moved
    ) -> Code:
        """A subscript that is not a row is folded into the buffer, since the data is made up."""
        if array in self.packs:
            return Code(
                array + "".join(f"[{printer.row(r)}]" for r in subscripts if isinstance(r, Row))
            )
        k, buffer = self.buffers[array]
        places = []
        for d, row in enumerate([*subscripts, *[None] * (buffer.rank - len(subscripts))]):
            value = f"mix(instance, {d})" if row is None else f"(word)({row})"
            folded = f"(first{k}_{d} + (long)({value} % n{k}_{d}))"
            places.append(printer.row(row) if isinstance(row, Row) else Code(folded))
        if array in moved:
            own = (f"[{at.as_sum()} - first{k}_{d}]" for d, at in enumerate(places))
            return Code("".join((*moved[array], *own)))
        if not places:
            return Code(f"s{k}")
        offset = places[0]
        for d, at in enumerate(places[1:], 1):
            offset = chain("+", [infix(offset, "*", Code(f"n{k}_{d}")), at])
        return Code(f"a{k}[{offset}]")
