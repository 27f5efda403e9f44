"""The test, at run time, that the arrays lie apart as the proof assumes."""

from functools import cache

from recover.analysis.spans import End, Span, Spans
from recover.formats.c.code import Code, Speller, chain, conditional, prefix
from recover.formats.c.tokens import one_line
from recover.model.domain import EVERYWHERE, NOWHERE
from recover.model.errors import InputError, Location
from recover.model.kernel import Kernel
from recover.model.origin import Block, Origin


def overlap_tests(kernel: Kernel, origin: Origin, speller: Speller) -> list[Code]:
    """Conditions that, in this order, show that nothing written overlaps anything else."""
    if not (pairs := [*origin.surroundings.assumed_apart.pairs()]):
        return []
    spans = Spans(kernel)

    @cache
    def span_of(block: Block) -> Span:
        if block.is_scattered:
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

    def ends(block: Block) -> list[Code]:
        if block.whole:
            return [prefix("&", Code(block.whole))] * 2
        return [_address(side, speller) for side in (span_of(block).first, span_of(block).last)]

    tests = [speller.condition(spans.large_enough)] * (spans.large_enough != EVERYWHERE)
    for pair in pairs:
        used = [span_of(block).where for block in pair if not block.whole]
        if NOWHERE not in used:
            unused = [
                prefix("!", speller.condition(where)) for where in used if where != EVERYWHERE
            ]
            tests.append(
                chain("||", [*unused, speller.helper("apart", *ends(pair[0]), *ends(pair[1]))])
            )
    return tests


def _address(cases: tuple[End, ...], speller: Speller) -> Code:
    end, *others = cases
    values = (speller.row(row).as_sum() for row in end.iterators)
    element = one_line(end.reference.text, dict(zip(end.statement.iterators, values, strict=True)))
    address = prefix("&", Code(element))
    if not others:
        return address
    return conditional(speller.condition(end.where), address, _address((*others,), speller))
