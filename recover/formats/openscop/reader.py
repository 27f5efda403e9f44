"""An OpenScop file: its SCoPs, their statements and their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from recover.formats.effects import arrays_of, assumed_of
from recover.formats.openscop.columns import MatrixColumns
from recover.formats.openscop.syntax import ACCESS_KINDS, Lines, Matrix, Relation
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.scop.kernel import Computation
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.origin import Origin
from recover.poly.scop.reading import Scop, Stage, check_statement_count
from recover.support.errors import InputError, Span, Text
from recover.support.names import completed, fresh

_OPENING = re.compile(r"^[^\S\n]*+<OpenScop>", re.MULTILINE)
_TILE_ITERATOR = re.compile(r"(?:fk|zT)[0-9]+")


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    scops, at = [], 0
    while opening := _OPENING.search(text.content, at):
        lines = Lines(text, opening.end(), len(text.content))
        scops.append(_scop(lines, opening.start()))
        at = lines.at
    return tuple(scops)


@dataclass(frozen=True, slots=True)
class _Entry:
    """A statement before its matrices are given meaning."""

    relations: list[Relation]
    iterators: Sequence[str] | None
    text: str | None
    span: Span


def _scop(lines: Lines, start: int) -> Scop:
    lines.take()  # The language.
    context, size = lines.relation(("CONTEXT",), None)
    parameters = _parameters(lines, size)
    count = lines.count("the number of statements")
    check_statement_count(count, Span(lines.text, lines.start))
    entries = [_entry(lines, size) for _ in range(count)]
    arrays: dict[int, str] = {}
    notes = []
    while not lines.peek().startswith("</OpenScop>"):
        if not lines.peek().startswith("<"):
            lines.take()
            raise lines.unexpected(f"an extension or </OpenScop> after the {count} statements")
        tag, inside = lines.extension()
        if tag == "arrays":
            arrays = _array_names(inside)
        elif tag == "loop":
            notes.append(f"{lines.text.name}: the directives under <loop> are not read as marks")
    lines.take()
    statements, computations = zip(
        *(_statement(f"S{k}", entry, parameters, arrays) for k, entry in enumerate(entries, 1)),
        strict=True,
    )
    if not any(computation.accesses for computation in computations):
        # A file without a single access has left them out; it does not say that there are none.
        computations = tuple(Computation(c.statement, text=c.text) for c in computations)
    return Scop(
        "",
        (Stage("", FlatSchedule(parameters, statements)),),
        computations=computations,
        arrays=arrays_of(computations),
        context=(sizes := MatrixColumns(parameters, 0).points(context)),
        assumptions=assumed_of(computations, sizes),
        notes=tuple(notes),
        origin=Origin("openscop", lines.text, start, lines.at),
    )


def _parameters(lines: Lines, size: int) -> tuple[str, ...]:
    if lines.count("1 or 0, for whether the parameters are named"):
        tag, inside = lines.extension()
        if tag == "strings":
            return inside.names(inside.words(), size, "parameters")
    return tuple(f"P{k}" for k in range(1, size + 1))


def _array_names(lines: Lines) -> dict[int, str]:
    names = {}
    for _ in range(lines.count("the number of arrays")):
        line = re.fullmatch(r"([0-9]{1,18})\s+(\S+)", lines.take())
        if line is None:
            raise lines.unexpected("the number and the name of an array")
        names[int(line[1])] = line[2]
    return names


def _entry(lines: Lines, parameters: int) -> _Entry:
    count = lines.count("the number of relations of a statement")
    span = Span(lines.text, lines.start)
    kinds = ("DOMAIN", "SCATTERING", *ACCESS_KINDS)
    relations = [lines.relation(kinds, parameters)[0] for _ in range(count)]
    iterators = text = None
    for _ in range(lines.count("the number of extensions of a statement")):
        tag, inside = lines.extension()
        if tag == "extbody":
            for _ in range(inside.count("the number of accesses")):
                inside.integers("the start and length of an access")
        if tag in ("body", "extbody"):
            size = inside.count("the number of iterators")
            iterators = inside.names(
                _unshadowed(inside.take().split() if size else ()), size, "iterators"
            )
            text = inside.rest()
    return _Entry(relations, iterators, text, span)


def _unshadowed(names: Sequence[str]) -> list[str]:
    """Clan gives all endless loops one name. The body means the innermost, so that keeps it."""
    distinct = list(names)
    for k, name in enumerate(names):
        if name in names[k + 1 :]:
            distinct[k] = fresh(name, distinct)
    return distinct


def _statement(
    name: str, entry: _Entry, parameters: tuple[str, ...], arrays: dict[int, str]
) -> tuple[FlatStatement, Computation]:
    scattering = _only(name, entry, "SCATTERING")
    if any(relation.kind == "DOMAIN" for relation in entry.relations):
        domain = _only(name, entry, "DOMAIN")
    else:
        domain = Relation("DOMAIN", (Matrix(scattering.parts[0].inputs, 0, 0, ()),), entry.span)
    size = domain.parts[0].outputs
    if entry.iterators is not None and len(entry.iterators) != size:
        cause = (
            f"{name} has {size} dimensions here, and {len(entry.iterators)} iterators in its body"
        )
        raise InputError(cause, domain.span.locate())
    names = completed(entry.iterators or [None] * size, parameters, "i")
    columns = MatrixColumns(parameters, size)
    if tiles := next((k for k, n in enumerate(names) if not _TILE_ITERATOR.fullmatch(n)), 0):
        columns = MatrixColumns(parameters, size, tiles)
        columns.define_tiles(domain)
    points = columns.points(domain)
    statement = FlatStatement(
        name,
        names[tiles:],
        columns.pieces(scattering),
        None if points == EVERYWHERE else points,
        span=scattering.span,
    )
    accesses = [
        access
        for relation in entry.relations
        if relation.kind in ACCESS_KINDS
        for access in columns.accesses(relation, arrays)
    ]
    return statement, Computation(name, tuple(accesses), text=entry.text or None)


def _only(name: str, entry: _Entry, kind: str) -> Relation:
    found = [relation for relation in entry.relations if relation.kind == kind]
    if len(found) != 1:
        span = found[1].span if found else entry.span
        raise InputError(f"{name} needs one {kind}, and has {len(found)}", span.locate())
    return found[0]
