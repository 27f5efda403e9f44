"""The run-time alias check: that the arrays lie apart, as the proof assumes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product

from recover.analysis.reordering import Reordering
from recover.analysis.spans import End, Span, Spans
from recover.check.memory.live_ranges import LiveRanges
from recover.codegen.c.printer import Code, Printer, chain, conditional, prefix
from recover.frontends.c.tokens import one_line
from recover.poly.domain import EVERYWHERE, NOWHERE, Domain
from recover.poly.row import Floor, Row
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Origin
from recover.poly.scop.splice import MemoryObject, Splice
from recover.poly.workspace import Workspace
from recover.support.errors import InputError, Location

Pair = tuple[MemoryObject, MemoryObject]


def pairs_to_test(
    kernel: Kernel, splice: Splice, schedule: Schedule, moves_accesses: bool
) -> list[Pair]:
    """Those that may overlap, less any whose uses keep their order and their place."""
    pairs = [*splice.may_alias.pairs()]
    if moves_accesses or not (pairs and splice.order):
        return pairs
    reordering = Reordering(splice.order, schedule)
    uses: dict[str, set[tuple[str, bool]]] = {}
    for c in kernel.computations:
        for access in c.accesses or ():
            uses.setdefault(access.array, set()).add((c.statement, access.is_write))

    def may_swap(one: str, other: str) -> bool:
        both = product(sorted(uses.get(one, ())), sorted(uses.get(other, ())))
        return any(reordering.may_swap(s, t) for (s, a), (t, b) in both if a or b)

    @cache
    def may_differ_midway(array: str) -> bool:
        """Scratch space need only end up with the same values."""
        if not (may_swap(array, array) and LiveRanges.apply_to(kernel, array)):
            return False
        workspace = Workspace(kernel.parameters)
        with workspace.query(f"where the values of {array} flow"):
            return LiveRanges(workspace, kernel, array).is_scratch

    def matters(pair: Pair) -> bool:
        if not all(block in splice.may_alias.arrays for block in pair):
            return True  # New loops read their sizes, and set their counters, at other times.
        names = [block.name for block in pair]
        return may_swap(*names) or any(map(may_differ_midway, names))

    return [*filter(matters, pairs)]


def overlap_tests(
    kernel: Kernel, origin: Origin, pairs: Sequence[Pair], printer: Printer
) -> list[Code]:
    """Conditions that, in this order, show that the two of each pair lie apart."""
    spans = Spans(kernel)

    @cache
    def span_of(block: MemoryObject) -> Span:
        if block.has_row_pointers:
            cause = f"pointers lead to the rows of {block.name}; if they do not,"
        elif span := spans.of(block.name):
            return span
        else:
            cause = f"the data decides which elements of {block.name} are used"
            cause += "; if they do not, declare the pointers restrict or"
        raise InputError(
            f"cannot test whether the arrays overlap, since {cause} pass --assume-no-overlap",
            Location(origin.text.name),
        )

    def ends(block: MemoryObject) -> list[Code]:
        if block.lvalue:
            return [prefix("&", Code(block.lvalue))] * 2
        return [_address(side, printer) for side in (span_of(block).first, span_of(block).last)]

    tests = [printer.condition(Domain.of(least)) for least in spans.large_enough.parts[0]]
    for pair in pairs:
        tests += (Code(pointer) for block in pair for pointer in block.pointers)
        used = [span_of(block).where for block in pair if not block.lvalue]
        if NOWHERE not in used:
            unused = [
                prefix("!", printer.condition(where)) for where in used if where != EVERYWHERE
            ]
            tests.append(
                chain("||", [*unused, printer.helper("apart", *ends(pair[0]), *ends(pair[1]))])
            )
    return tests


def _counter(value: Row, printer: Printer) -> Code:
    """`n - 1` cannot overflow, if it is a value that a counter takes."""
    is_plain = [(isinstance(atom, Floor), weight) for atom, weight in value.terms] == [(False, 1)]
    return (replace(printer, widened={}) if is_plain and value.constant < 0 else printer).row(value)


def _address(cases: tuple[End, ...], printer: Printer) -> Code:
    end, *others = cases
    values = (_counter(row, printer).as_sum() for row in end.iterators)
    element = one_line(end.reference.text, dict(zip(end.statement.iterators, values, strict=True)))
    address = prefix("&", Code(element))
    if not others or (rest := _address((*others,), printer)) == address:
        return address
    return conditional(printer.condition(end.where), address, rest)
