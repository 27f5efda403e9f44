"""Loops with the copies that packs ask for, and the scopes of the buffers."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from recover.analysis.packing.rewriting import Buffer, Packing, Part
from recover.analysis.storage import MOST_ON_THE_STACK, with_elements
from recover.codegen.loops.generated import generate
from recover.codegen.loops.nodes import For, If, Node, Visit, walk
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.piecewise import Piecewise
from recover.poly.row import Atom, Floor, Row
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.body import Load
from recover.poly.scop.kernel import Computation, Kernel
from recover.support.names import fresh

ALIGNMENT = 64
"""In bytes: a cache line, and the widest vector."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Packed(Statement):
    """A statement that uses `buffers`, and so has a `computation` of its own.

    Each subscript of a buffer is one of its last iterators, which have the values of `derived`.
    """

    computation: Computation
    buffers: tuple[Buffer, ...]
    derived: tuple[Row, ...]
    part: Part

    def iterator(self, row: Row) -> Row:
        """The iterator that stands for a derived row."""
        return Row.atom(len(self.iterators) - len(self.derived) + self.derived.index(row))


def computation_of(statement: Statement, computations: Mapping[str, Computation]) -> Computation:
    return statement.computation if isinstance(statement, Packed) else computations[statement.whole]


def namesakes(loop: For) -> Sequence[Statement]:
    """The statements after which a loop may be called. A copy counts only in its own loops."""
    statements = loop.statements
    return [s for s in statements if not (isinstance(s, Packed) and s.part.is_copy)] or statements


def has_packs(schedule: Schedule) -> bool:
    return any(mark.array for s in schedule for mark in s.marks)


def packed_loops(
    kernel: Kernel,
    schedule: Schedule,
    context: Domain = EVERYWHERE,
    *,
    separates: bool = False,
    taken: Collection[str] = (),
    stem: str = "",
) -> tuple[Node, ...]:
    """What `generate` gives, with the schedule's packs.

    A buffer is called after its array, or else the `stem`, and by none of the `taken` names.
    """
    if not has_packs(schedule):
        return generate(schedule, context, separates=separates)
    packing = Packing(kernel, schedule, taken, stem)
    parameters = kernel.under(schedule).parameters
    wider = Schedule(parameters, tuple(part.statement for part in packing.parts))
    names = {*taken, *parameters, *(buffer.name for buffer in packing.buffers)}
    packed = {part.statement.name: _packed(part, names) for part in packing.parts if part.moved}

    def changed(node: Node, levels: tuple[int, ...]) -> Node:
        if isinstance(node, For):
            return replace(node, body=tuple(changed(n, (*levels, node.level)) for n in node.body))
        if isinstance(node, If):
            arms = (tuple(changed(n, levels) for n in arm) for arm in (node.body, node.otherwise))
            return If(node.condition, *arms)
        if (own := packed.get(node.statement.name)) is None:
            return node
        return Visit(own, (*node.iterators, *(_value(row, node, levels) for row in own.derived)))

    return tuple(changed(node, ()) for node in generate(wider, context, separates=separates))


def _packed(part: Part, taken: Collection[str]) -> Packed:
    s, old = part.statement, part.computation
    rows = [row for _, index in part.moved.values() for row in index]
    rows += (row for _, row in (part.spelling.iterators if part.spelling else ()))
    derived = tuple(dict.fromkeys(rows))
    atoms = {row: Row.atom(k) for k, row in enumerate(derived, len(s.iterators))}
    moved = {
        key: (b.name, tuple(atoms[row] for row in own)) for key, (b, own) in part.moved.items()
    }

    def element(load: Load) -> Load:
        return Load(load.type, *moved[key]) if (key := (load.array, load.rows)) in moved else load

    accesses = (
        replace(a, array=new[0], subscripts=new[1])
        if (new := moved.get((a.array, a.subscripts)))
        else a
        for a in old.accesses or ()
    )
    body = old.body and tuple(with_elements(each, element) for each in old.body)
    names = (fresh(f"index{k}", {*taken, *s.iterators}) for k in range(len(derived)))
    return Packed(
        *(s.name, (*s.iterators, *names), s.alpha, s.beta, s.domain, s.cuts, s.marks),
        computation=replace(old, accesses=tuple(accesses), body=body),
        buffers=tuple(dict.fromkeys(buffer for buffer, _ in part.moved.values())),
        derived=derived,
        part=part,
    )


def _value(row: Row, visit: Visit, levels: Sequence[int]) -> Piecewise:
    """That of a row of the iterators. A loop's variable stands for the floor it runs over."""
    known: dict[Atom, Piecewise] = dict(enumerate(visit.iterators))
    for level in levels:
        match visit.statement.alpha[level]:
            case Row(((Floor() as floor, 1 | -1 as sign),), constant):
                known.setdefault(floor, (Row.atom(level) - constant) * sign)

    def of_atom(atom: Atom) -> Piecewise:
        if isinstance(atom, Floor) and atom not in known:
            return piecewise.floored(of_row(atom.numerator), atom.divisor)
        return known.get(atom, Row.atom(atom))

    def of_row(own: Row) -> Piecewise:
        terms = (piecewise.scaled(of_atom(atom), weight) for atom, weight in own.terms)
        start: Piecewise = Row.number(own.constant)
        return reduce(piecewise.added, terms, start)

    return of_row(row)


def buffers_in(nodes: Iterable[Node]) -> list[Buffer]:
    statements = (node.statement for node in walk(nodes) if isinstance(node, Visit))
    return [*dict.fromkeys(b for s in statements if isinstance(s, Packed) for b in s.buffers)]


def is_small(buffer: Buffer) -> bool:
    """Whether it belongs on the stack."""
    return buffer.size is not None and buffer.size <= MOST_ON_THE_STACK


def declared(nodes: Sequence[Node], loop: For | None, is_cheap: bool) -> Iterator[Buffer]:
    """The buffers that the body of a loop declares, or else that stand before all the `nodes`.

    Threads and lanes need their own. Within those, a buffer is allocated once, unless that
    `is_cheap` for small ones: the compiler then sees that no value outlives an iteration.
    """

    def can_hold(own: For, buffer: Buffer) -> bool:
        is_needed = any(mark.is_concurrent for mark in own.marks)
        is_around = buffer.path[: len(own.path)] == own.path
        return is_around and (is_needed or (is_cheap and is_small(buffer)))

    def is_wanted(node: Node, buffer: Buffer) -> bool:
        if isinstance(node, Visit):
            return buffer in buffers_in([node])
        if isinstance(node, If):
            return any(is_wanted(inner, buffer) for inner in (*node.body, *node.otherwise))
        return not can_hold(node, buffer) and any(is_wanted(inner, buffer) for inner in node.body)

    for buffer in buffers_in(nodes):
        if (loop is None or can_hold(loop, buffer)) and any(is_wanted(n, buffer) for n in nodes):
            yield buffer
