"""A kernel under any schedule, as a function of `affine` ops.

Every store says which instance of which statement it is, and the function what schedule it follows.
The reader checks both against the loops, and gets the author's names and rows back from them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from recover.codegen.loops.faithful import faithful_loops
from recover.codegen.loops.generated import generate
from recover.codegen.loops.magnitudes import check_fits
from recover.codegen.loops.nodes import For, If, Node, Visit
from recover.codegen.loops.packed import (
    ALIGNMENT,
    Packed,
    computation_of,
    declared,
    has_packs,
    is_small,
    namesakes,
    packed_loops,
)
from recover.codegen.mlir.body_writer import BodyWriter
from recover.codegen.mlir.emitter import (
    Emitter,
    affine_map,
    applied_map,
    applied_set,
    inline,
    integer,
    type_of,
)
from recover.codegen.mlir.signature import FrameSlot, Function, Signature, memref_type, signature_of
from recover.codegen.mlir.versioning import safe_sizes
from recover.frontends.mlir.vocabulary import (
    INSTANCE_TAG,
    NAMES_TAG,
    SCHEDULE_TAG,
    STATEMENT_TAG,
    string,
)
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.marks import PARALLEL, UNROLL
from recover.poly.piecewise import Piecewise
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError

_LARGEST_SIZE = 2**31


@dataclass(frozen=True)
class Tags:
    """Attributes for loops, and for every op of a statement."""

    loops: Mapping[Path, Sequence[str]] = field(default_factory=dict)
    statements: Mapping[str, Sequence[str]] = field(default_factory=dict)


NO_TAGS = Tags()


def affine_module(kernel: Kernel, schedule: Schedule) -> str:
    out = Emitter()
    with out.block("module {"):
        write_function(out, kernel, schedule)
    return out.text()


def write_function(
    out: Emitter,
    kernel: Kernel,
    schedule: Schedule,
    tags: Tags = NO_TAGS,
    signature: Signature | None = None,
    nodes: Sequence[Node] | None = None,
) -> None:
    """`nodes` are the loops of `schedule`, if the caller has them already."""
    nodes = _loops(kernel, schedule, nodes)
    signature = signature or signature_of(kernel)
    known = {slot.name for slot in signature.slots}
    further = (
        FrameSlot(p, "index", is_parameter=True) for p in schedule.parameters if p not in known
    )
    function = Function(kernel, signature=replace(signature, slots=(*signature.slots, *further)))
    names = ", ".join(string(s.name) for s in function.signature.slots if s.kind == "argument")
    attributes = f"{NAMES_TAG} = [{names}], {SCHEDULE_TAG} = {string(str(schedule))}"
    with function.opened(out, attributes):
        _Nest(out, function, schedule.parameters, tags).scope(nodes, None, {}, has_stack=True)


def write_stretch(
    out: Emitter,
    kernel: Kernel,
    schedule: Schedule,
    signature: Signature,
    arguments: list[str],
    results: list[str],
) -> None:
    """The body alone, with these SSA names for its arguments and results."""
    nodes, function = _loops(kernel, schedule, None), Function(kernel, signature=signature)
    if unknown := [name for name in schedule.parameters if name not in function.slots]:
        raise InputError(f"the loops have no size {unknown[0]} to take from their function")
    declaration = [f"{SCHEDULE_TAG} = {string(str(schedule))}"]
    with function.bound(out, arguments, results):
        _Nest(out, function, schedule.parameters, NO_TAGS, declaration).scope(nodes, None, {})


def loops_of(schedule: Schedule) -> Sequence[Node]:
    return faithful_loops(schedule, guards=False) or generate(schedule)


def _loops(kernel: Kernel, schedule: Schedule, nodes: Sequence[Node] | None) -> Sequence[Node]:
    if not kernel.has_bodies:
        raise InputError("MLIR needs the statements' bodies: give a source in C or in affine MLIR")
    if nodes is None:
        nodes = packed_loops(kernel, schedule) if has_packs(schedule) else loops_of(schedule)
        safe = safe_sizes(kernel, schedule, nodes) if schedule != kernel.schedule else EVERYWHERE
        if safe != EVERYWHERE:
            nodes = [If(safe, tuple(nodes), tuple(loops_of(kernel.schedule)))]
    check_fits(nodes, dict.fromkeys(schedule.parameters, (0, _LARGEST_SIZE)))
    return nodes


@dataclass(frozen=True)
class _Nest:
    """`open_` holds the induction variable of each enclosing loop, by its level."""

    out: Emitter
    function: Function
    parameters: tuple[str, ...]
    tags: Tags
    first_labels: list[str] = field(default_factory=list)
    """Those that the first statement gets besides its own."""

    def nodes(self, nodes: Sequence[Node], open_: dict[int, str]) -> None:
        for node in nodes:
            if isinstance(node, If):
                self._branch(node.condition, node.body, node.otherwise, open_)
            elif isinstance(node, For):
                self._loop(node, open_)
            else:
                self._instance(node, open_)

    def scope(
        self,
        nodes: Sequence[Node],
        loop: For | None,
        open_: dict[int, str],
        has_stack: bool = False,
    ) -> None:
        """The nodes with their buffers. Within a loop, an `alloca` would grow the stack."""
        function, releases = self.function, []
        values, slots = dict(function.values), dict(function.slots)
        for buffer in declared(nodes, loop, is_cheap=False):
            fixed = [rows[0].is_number and not rows[1:] for rows in buffer.extents]
            pairs = [*zip(buffer.extents, fixed, strict=True)]
            shape = [integer(rows[0].constant) if is_fixed else "?" for rows, is_fixed in pairs]
            maps = (applied_map([ZERO, *r], self._variables({})) for r, known in pairs if not known)
            sizes = ", ".join([self.out.value(f"affine.max {each}") for each in maps])
            type_ = memref_type(shape, type_of(buffer.element))
            op = "alloca" if has_stack and is_small(buffer) else "alloc"
            allocation = f"memref.{op}({sizes}) {{alignment = {ALIGNMENT}}} : {type_}"
            value = function.values[buffer.name] = self.out.value(allocation, buffer.name)
            function.slots[buffer.name] = FrameSlot(buffer.name, type_, "local")
            releases += [f"memref.dealloc {value} : {type_}"] if op == "alloc" else []
        self.nodes(nodes, open_)
        for line in releases:
            self.out.line(line)
        function.values, function.slots = values, slots

    def _variables(self, open_: dict[int, str]) -> dict[int | str, str]:
        return dict([*self.function.values.items(), *open_.items()])

    def _branch(
        self, where: Domain, body: Sequence[Node], rest: Sequence[Node], open_: dict[int, str]
    ) -> None:
        """An integer set is one conjunction, so alternatives become a chain of `else`."""
        if not where.parts or () in where.parts:
            self.nodes(body if where.parts else rest, open_)
            return
        first, *others = where.parts
        head = f"affine.if {applied_set(first, self._variables(open_))} {{"
        with self.out.block(head, "" if others or rest else "}"):
            self.nodes(body, open_)
        if others or rest:
            with self.out.block("} else {"):
                self._branch(Domain(tuple(others)), body, rest, open_)

    def _by_cases(self, cases: list[tuple[Domain, Node]], open_: dict[int, str]) -> None:
        for where, node in cases:
            self._branch(where, [node], (), open_)

    def _loop(self, loop: For, open_: dict[int, str]) -> None:
        lowers = _rows(piecewise.operands(loop.lower, is_min=False))
        uppers = _rows(piecewise.operands(loop.upper, is_min=True))
        if lowers is None or uppers is None:
            cases = _cases_of([loop.lower, loop.upper])
            self._by_cases([(w, replace(loop, lower=a, upper=b)) for w, (a, b) in cases], open_)
            return
        variables = self._variables(open_)
        index = self.out.name(_loop_name(loop))
        ends = [upper + 1 for upper in uppers]
        marks = {mark.kind: mark.factor for mark in loop.marks if not mark.array}
        own = (f"{k} = {n}" if k == UNROLL else k for k, n in marks.items() if k != PARALLEL)
        attributes = ", ".join([*self.tags.loops.get(loop.path, ()), *own])
        if PARALLEL in marks:
            bounds = f"({_inline('max', lowers, variables)}) to ({_inline('min', ends, variables)})"
            step = f" step ({integer(loop.step)})" if loop.step > 1 else ""
            head = f"affine.parallel ({index}) = {bounds}{step} {{"
        else:
            bounds = f"{_bound('max', lowers, variables)} to {_bound('min', ends, variables)}"
            step = f" step {integer(loop.step)}" if loop.step > 1 else ""
            head = f"affine.for {index} = {bounds}{step} {{"
        with self.out.block(head, f"}} {{{attributes}}}" if attributes else "}", [index]):
            self.scope(loop.body, loop, open_ | {loop.level: index})

    def _instance(self, instance: Visit, open_: dict[int, str]) -> None:
        rows, statement = _rows(instance.iterators), instance.statement
        if rows is None:
            cases = _cases_of(instance.iterators)
            self._by_cases([(where, Visit(statement, own)) for where, own in cases], open_)
            return
        depths: dict[int | str, Row] = {level: Row.atom(k) for k, level in enumerate(open_)}
        rows = [row.substitute(depths) for row in rows]
        labels = self._labels(statement, rows, len(open_))
        computation = computation_of(
            statement, {c.statement: c for c in self.function.kernel.computations}
        )
        writer = BodyWriter(self.out, self.function, [*open_.values()], affine=True, rows=rows)
        writer.statement(computation, self.tags.statements.get(statement.name, ()), labels)

    def _labels(self, statement: Statement, rows: list[Row], depth: int) -> list[str]:
        """A copy is no instance of the source's statements."""
        if isinstance(statement, Packed):
            if statement.part.is_copy:
                return []
            rows = rows[: len(statement.part.statement.iterators)]
        labels = [f"{STATEMENT_TAG} = {string(statement.whole)}", *self.first_labels]
        self.first_labels.clear()
        if rows != [Row.atom(k) for k in range(depth)]:
            used = any(isinstance(atom, str) for row in rows for atom in row.atoms())
            labels.append(f"{INSTANCE_TAG} = {affine_map(rows, depth, self.parameters * used)}")
        return labels


def _loop_name(loop: For) -> str:
    """The author's name for a loop that is still one of the iterators."""
    names = {s.alpha[loop.level].text(s.iterators) for s in namesakes(loop)}
    return name if len(names) == 1 and (name := min(names)).isidentifier() else f"c{loop.level}"


def _rows(values: Sequence[Piecewise]) -> list[Row] | None:
    rows = [value for value in values if isinstance(value, Row)]
    return rows if len(rows) == len(values) else None


def _bound(extreme: str, rows: list[Row], variables: dict[int | str, str]) -> str:
    if len(rows) > 1:
        return f"{extreme} {applied_map(rows, variables)}"
    if rows[0].is_number:
        return integer(rows[0].constant)
    atom = rows[0].terms[0][0]
    is_parameter = isinstance(atom, str) and rows[0] == Row.atom(atom)
    return variables[str(atom)] if is_parameter else applied_map(rows, variables)


def _inline(extreme: str, rows: list[Row], variables: dict[int | str, str]) -> str:
    text = ", ".join(inline(row, variables) for row in rows)
    return f"{extreme}({text})" if len(rows) > 1 else text


def _cases_of(values: Sequence[Piecewise]) -> Iterator[tuple[Domain, tuple[Row, ...]]]:
    """Disjoint conditions, with the rows that the values are under each."""
    for cases in product(*map(piecewise.cases, values)):
        yield Domain.intersection(*(where for where, _ in cases)), tuple(row for _, row in cases)
