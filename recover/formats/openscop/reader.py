"""What the matrices of an OpenScop file mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from recover.analysis.relations import disjoint, pieces_of, subscripts_of, union, without_unknowns
from recover.formats.openscop.syntax import ACCESS_KINDS, Lines, Matrix, Relation
from recover.model.domain import EVERYWHERE, Constraint, Domain
from recover.model.errors import InputError, Span, Text
from recover.model.flat import FlatSchedule, FlatStatement, Piece
from recover.model.kernel import Access, Computation
from recover.model.names import completed, is_variable
from recover.model.origin import Origin
from recover.model.row import Atom, Row
from recover.model.scop import (
    ReadOptions,
    Scop,
    Stage,
    arrays_of,
    assumed_of,
    blame,
    check_statement_count,
)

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
        context=(sizes := _Columns(parameters, 0).points(context)),
        assumptions=assumed_of(computations, sizes),
        notes=tuple(notes),
        origin=Origin("openscop", lines.text, start, lines.at),
    )


def _parameters(lines: Lines, size: int) -> tuple[str, ...]:
    if lines.count("1 or 0, for whether the parameters are named"):
        tag, inside = lines.extension()
        if tag == "strings":
            return _names(inside, inside.words(), size, "parameters")
    return tuple(f"P{k}" for k in range(1, size + 1))


def _names(lines: Lines, names: Sequence[str], size: int, what: str) -> tuple[str, ...]:
    if len(names) != size:
        raise lines.error(f"there are {size} {what}, and {len(names)} names for them")
    if len(set(names)) < size or not all(map(is_variable, names)):
        raise lines.error(f"the names of the {what} must be distinct identifiers")
    return tuple(names)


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
            iterators = _names(inside, inside.take().split() if size else (), size, "iterators")
            text = inside.rest()
    return _Entry(relations, iterators, text, span)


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
    columns = _Columns(parameters, size)
    if tiles := next((k for k, n in enumerate(names) if not _TILE_ITERATOR.fullmatch(n)), 0):
        columns = _Columns(parameters, size, tiles)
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


class _Columns:
    """What the columns of one statement's matrices mean.

    Pluto puts `tiles` iterators of its own before the statement's. They are floors of the others.
    """

    def __init__(self, parameters: Sequence[str], size: int, tiles: int = 0) -> None:
        self._size = size
        self._known = size - tiles
        self._iterators = [*range(self._known, size), *range(self._known)]
        self._parameters = sorted(
            (name, k - len(parameters) - 1) for k, name in enumerate(parameters)
        )
        self._tiles: dict[int | str, Row] = {}
        # The iterators and parameters in the order of a row's terms, counted from the last column.
        first = -1 - len(parameters) - size
        self._inputs: list[tuple[Atom, int]] = [
            *sorted((atom, first + k) for k, atom in enumerate(self._iterators)),
            *self._parameters,
        ]

    def define_tiles(self, domain: Relation) -> None:
        tiles = range(self._known, self._size)
        with blame(domain.span):
            condition = self._condition(domain)
            values = {
                subscripts_of(self._known, [*map(Row.atom, tiles)], part)[0]
                for part in condition.parts
            }
            if len(values) != 1 or None in (rows := values.pop()):
                raise InputError("the domain does not define each tile iterator as one floor")
        self._tiles = {k: row for k, row in zip(tiles, rows, strict=True) if row is not None}

    def points(self, relation: Relation) -> Domain:
        with blame(relation.span):
            condition = self._condition(relation)
            if self._tiles or any(matrix.locals for matrix in relation.parts):
                return without_unknowns(self._known, condition)
            return condition

    def pieces(self, relation: Relation) -> tuple[Piece, ...]:
        pieces = []
        with blame(relation.span):
            for matrix in relation.parts:
                if (rows := self._function(matrix)) is not None:
                    pieces.append(Piece(rows))
                else:
                    pieces += pieces_of(self._known, self._outputs(matrix), self._part(matrix))
            if not pieces:
                raise InputError("this scattering is empty")
            return disjoint(self._known, pieces) if pieces[1:] else tuple(pieces)

    def accesses(self, relation: Relation, arrays: dict[int, str]) -> list[Access]:
        cases: list[tuple[tuple[Row | None, ...], Domain]] = []
        with blame(relation.span):
            for matrix in relation.parts:
                if (function := self._function(matrix)) is not None:
                    cases.append((function, EVERYWHERE))
                else:
                    outputs, parts = self._outputs(matrix), self._part(matrix).parts
                    cases += (subscripts_of(self._known, outputs, part) for part in parts)
            accesses = []
            for rows, guard in cases:
                if not rows or rows[0] is None or not rows[0].is_number:
                    raise InputError("the first output of an access must be its array's number")
                array = arrays.get(rows[0].constant) or f"A{abs(rows[0].constant)}"
                accesses.append(Access(array, rows[1:], relation.kind != "READ", guard))
        return accesses

    def _function(self, matrix: Matrix) -> tuple[Row, ...] | None:
        """The outputs, if row k of the matrix is no more than the definition of output k."""
        size = matrix.outputs
        if matrix.inputs != self._size:
            raise InputError(f"this has {matrix.inputs} inputs, and the domain has {self._size}")
        if matrix.locals or len(matrix.rows) != size:
            return None
        rows = []
        for k, numbers in enumerate(matrix.rows, 1):
            if numbers[0] or numbers[k] not in (1, -1) or numbers[: size + 1].count(0) != size:
                return None
            row = _row(numbers, self._inputs)
            rows.append(self._with_tiles(row if numbers[k] < 0 else -row))
        return tuple(rows)

    def _with_tiles(self, row: Row) -> Row:
        if self._tiles and any(atom in self._tiles for atom, _ in row.terms):
            return row.substitute(self._tiles)
        return row

    def _outputs(self, matrix: Matrix) -> list[Row]:
        return [Row.atom(self._size + k) for k in range(matrix.outputs)]

    def _part(self, matrix: Matrix) -> Domain:
        """The constraints of a relation, whose outputs and local dimensions are the unknowns."""
        unknowns = range(self._size, self._size + matrix.outputs + matrix.locals)
        atoms = [*unknowns[: matrix.outputs], *self._iterators, *unknowns[matrix.outputs :]]
        constraints = self._constraints(matrix, atoms)
        return Domain.of(*(Constraint(self._with_tiles(c.row), c.is_equality) for c in constraints))

    def _condition(self, relation: Relation) -> Domain:
        """The constraints of a set, whose local dimensions are the unknowns."""
        parts = []
        for matrix in relation.parts:
            if matrix.inputs or matrix.outputs != self._size:
                raise InputError(f"this set must have {self._size} outputs and no inputs")
            atoms = [*self._iterators, *range(self._size, self._size + matrix.locals)]
            parts.append(Domain.of(*self._constraints(matrix, atoms)))
        return union(parts) if parts[1:] else parts[0]

    def _constraints(self, matrix: Matrix, atoms: list[int]) -> list[Constraint]:
        columns: list[tuple[Atom, int]] = [*sorted((a, k) for k, a in enumerate(atoms, 1))]
        columns += self._parameters
        return [Constraint(_row(numbers, columns), not numbers[0]) for numbers in matrix.rows]


def _row(numbers: tuple[int, ...], columns: Sequence[tuple[Atom, int]]) -> Row:
    """`columns` is in the order of a row's terms, which spares sorting each row."""
    return Row(tuple([(atom, numbers[k]) for atom, k in columns if numbers[k]]), numbers[-1])
