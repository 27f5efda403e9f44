"""The run-time alias check: that the arrays lie apart, as the proof assumes."""

from functools import cache

from recover.analysis.spans import End, Span, Spans
from recover.codegen.c.printer import Code, Printer, chain, conditional, prefix
from recover.frontends.c.tokens import one_line
from recover.poly.domain import EVERYWHERE, NOWHERE
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Origin
from recover.poly.scop.splice import MemoryObject
from recover.support.errors import InputError, Location


def overlap_tests(kernel: Kernel, origin: Origin, printer: Printer) -> list[Code]:
    """Conditions that, in this order, show that nothing written overlaps anything else."""
    if not (pairs := [*origin.splice.may_alias.pairs()]):
        return []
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

    tests = [printer.condition(spans.large_enough)] * (spans.large_enough != EVERYWHERE)
    for pair in pairs:
        used = [span_of(block).where for block in pair if not block.lvalue]
        if NOWHERE not in used:
            unused = [
                prefix("!", printer.condition(where)) for where in used if where != EVERYWHERE
            ]
            tests.append(
                chain("||", [*unused, printer.helper("apart", *ends(pair[0]), *ends(pair[1]))])
            )
    return tests


def _address(cases: tuple[End, ...], printer: Printer) -> Code:
    end, *others = cases
    values = (printer.row(row).as_sum() for row in end.iterators)
    element = one_line(end.reference.text, dict(zip(end.statement.iterators, values, strict=True)))
    address = prefix("&", Code(element))
    if not others:
        return address
    return conditional(printer.condition(end.where), address, _address((*others,), printer))
