"""isl's union maps: `[N] -> { S0[i, j] -> [j, i] : 0 <= i < N and 0 <= j < N }`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from recover.analysis.relations import covered, disjoint
from recover.formats.effects import assumed_of
from recover.formats.isl import syntax
from recover.formats.isl.entries import IslEntry, points
from recover.formats.isl.syntax import IslTokens
from recover.formats.isl.text import map_entries, padded, union_text
from recover.poly.domain import EVERYWHERE, NOWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, Stage, blame, check_statement_count
from recover.support.errors import Span, Text
from recover.support.names import natural_order
from recover.transform.syntax.tokens import Tokens

UNNAMED = "S0"
_OPENING = re.compile(
    r"""^[^\S\n]*+(?:\w++[^\S\n]*+:?=[^\S\n]*+)?+ (?P<call>[\w.]*Map\()?+ "?+
        (?P<map>\[[\w\s,=:+-]*+\]\s*+(?:->|→)|\{)""",
    re.MULTILINE | re.VERBOSE,
)
_CONTEXT = re.compile(r"(?:\[[^\[\]]*+\]\s*+->\s*+)?\{\s*+(?:\[\s*+\]\s*+)?[:}]")


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """Also reads iscc's `S := { … };`, islpy's `UnionMap("{ … }")`, and `isl_codegen`'s input."""
    opening = _OPENING.search(text.content)
    tokens = IslTokens(text, opening.start("map") if opening else 0)
    declared = syntax.parameters(tokens)
    by_name = _by_statement(tokens, declared)
    if opening and opening["call"]:
        tokens.expect(")")
    context = (
        _context_and_options(tokens)
        if _CONTEXT.match(text.content, tokens.next.start)
        else EVERYWHERE
    )
    tokens.accept(";")
    if tokens.next.kind != "end":
        raise tokens.unexpected("nothing after the closing brace, since isl would ignore it")
    check_statement_count(len(by_name), Span(text, tokens.last.start))
    statements = [_statement(name, by_name[name]) for name in sorted(by_name, key=natural_order)]
    stages = (Stage("", FlatSchedule(declared.names, tuple(statements))),)
    return (Scop("", stages, context=context, assumptions=assumed_of((), context)),)


def _context_and_options(tokens: Tokens) -> Domain:
    """What follows the schedule for `isl_codegen`. The options shape the code, not the order."""
    context = points([*syntax.entries(tokens, syntax.parameters(tokens))], 0)
    if tokens.next.kind != "end":
        syntax.parameters(tokens)
        tokens.expect("{")
        syntax.pass_over(tokens, "}")
        tokens.expect("}")
    return context


def write(kernel: Kernel, schedule: Schedule) -> str:
    entries = map_entries(padded(schedule), schedule.parameters, with_domains=True)
    return union_text(schedule.parameters, entries, one_a_line=True) + "\n"


def _by_statement(tokens: Tokens, declared: syntax.Parameters) -> dict[str, list[IslEntry]]:
    by_name: dict[str, list[IslEntry]] = {}
    target = None
    for entry in syntax.entries(tokens, declared):
        if target not in (None, entry.target):
            raise entry.error(
                "this range has another name than the first, so the two have no order"
            )
        target = entry.target
        by_name.setdefault(entry.name or UNNAMED, []).append(entry)
        check_statement_count(len(by_name), entry.span)
    return by_name


def _statement(name: str, entries: Sequence[IslEntry]) -> FlatStatement:
    first = entries[0]
    size = len(first.iterators)
    pieces = statement_pieces(entries, size)
    with blame(first.span):
        domain = covered(size, pieces)
    pieces = pieces if pieces[1:] else (Piece(pieces[0].rows),)
    return FlatStatement(name, first.iterators, pieces, domain, span=first.span)


def statement_pieces(
    entries: Sequence[IslEntry], size: int, domain: Domain = EVERYWHERE
) -> tuple[Piece, ...]:
    """What the entries of one statement, which has `size` iterators, say of its dates."""
    pieces = []
    for entry in entries:
        entry.need_iterators(size)
        pieces += entry.pieces(domain)
    if not pieces:
        rows = replace(entries[0], condition=EVERYWHERE, divisions=()).pieces()[0].rows
        return (Piece(rows, NOWHERE),)
    with blame(entries[0].span):
        return disjoint(size, pieces) if pieces[1:] else tuple(pieces)
