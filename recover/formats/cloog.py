"""CLooG's own input: a context, the domains, and a scattering for each, as PolyLib's matrices."""

from collections.abc import Sequence
from dataclasses import replace

from recover.formats.effects import assumed_of
from recover.formats.openscop.columns import MatrixColumns
from recover.formats.openscop.syntax import Lines, Matrix, Relation
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.linear import RowSpace
from recover.poly.row import Row
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, Stage, check_statement_count
from recover.support.errors import Span, Text
from recover.support.names import completed

_LEFT_OPEN = "where the scatterings leave the order to CLooG, it is taken to be the iterators'"


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    lines = Lines(text, 0, len(text.content))
    lines.take()  # The language.
    context = _relation(lines, inputs=0, parameters=None)  # The parameters are its dimensions.
    size = context.parts[0].outputs
    parameters = _names(lines, size, "parameters") or tuple(f"P{k}" for k in range(1, size + 1))
    count = lines.count("the number of statements")
    check_statement_count(count, Span(text, lines.start))
    domains = [_domain(lines, size) for _ in range(count)]
    depths = [domain.parts[0].outputs for domain in domains]
    iterators = completed(
        _names(lines, max(depths), "iterators") or [None] * max(depths), parameters, "i"
    )
    scatterings = _scatterings(lines, depths, size)
    statements, notes = [], tuple[str, ...]()
    for k, (domain, depth, scattering) in enumerate(zip(domains, depths, scatterings, strict=True)):
        columns = MatrixColumns(parameters, depth)
        given = columns.pieces(scattering) if scattering else (Piece(()),)
        pieces = tuple(_with_other_iterators(piece, depth) for piece in given)
        if pieces != given and (scattering or count > 1):
            notes = (f"{text.name}: {_LEFT_OPEN}",)
        points = None if (found := columns.points(domain)) == EVERYWHERE else found
        span = (scattering or domain).span
        statements.append(FlatStatement(f"S{k + 1}", iterators[:depth], pieces, points, span=span))
    values: dict[int | str, Row] = {k: Row.atom(name) for k, name in enumerate(parameters)}
    sizes = MatrixColumns((), size).points(context).substitute(values)
    stages = (Stage("", FlatSchedule(parameters, tuple(statements))),)
    return (Scop("", stages, context=sizes, notes=notes, assumptions=assumed_of((), sizes)),)


def _domain(lines: Lines, parameters: int) -> Relation:
    domain = _relation(lines, 0, parameters)
    if len(lines.integers(what := "the three options of a statement, 0 0 0")) != 3:
        raise lines.unexpected(what)
    return domain


def _scatterings(lines: Lines, depths: Sequence[int], parameters: int) -> Sequence[Relation | None]:
    count = lines.count("the number of scatterings") if lines.peek() else 0
    if not count:
        return [None] * len(depths)
    if count != len(depths):
        raise lines.error(f"there are {len(depths)} statements, and {count} scatterings")
    return [_relation(lines, depth, parameters) for depth in depths]


def _relation(lines: Lines, inputs: int, parameters: int | None) -> Relation:
    if lines.peek().startswith(("{", "[")):
        lines.take()
        raise lines.error("of CLooG's input, only matrices are read, not sets in isl's notation")
    count = lines.union_size()
    span = Span(lines.text, lines.start)
    return Relation("", tuple(_matrix(lines, inputs, parameters) for _ in range(count)), span)


def _matrix(lines: Lines, inputs: int, parameters: int | None) -> Matrix:
    """Its header is OpenScop's, or only the numbers of rows and columns."""
    if len(lines.peek().split()) == 6:
        matrix, count = lines.matrix(parameters)
        return matrix if parameters is not None else matrix._replace(outputs=matrix.outputs + count)
    header = lines.integers(what := "the numbers of rows and columns of a matrix")
    if len(header) != 2 or header[0] < 0:
        raise lines.unexpected(what)
    if (outputs := header[1] - 2 - inputs - (parameters or 0)) < 0:
        raise lines.error(f"this matrix needs at least {header[1] - outputs} columns")
    return Matrix(outputs, inputs, 0, lines.rows(*header))


def _names(lines: Lines, size: int, what: str) -> tuple[str, ...]:
    is_named = lines.peek() and lines.count(f"1 or 0, for whether the {what} are named")
    return lines.names(lines.take().split()[:size], size, what) if is_named and size else ()


def _with_other_iterators(piece: Piece, depth: int) -> Piece:
    """CLooG goes through the domain within each date."""
    fixed = RowSpace(piece.rows)
    others = (row for k in range(depth) if fixed.add(row := Row.atom(k)))
    return replace(piece, rows=(*piece.rows, *others))
