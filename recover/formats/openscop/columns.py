"""What the columns of a statement's matrices mean, in OpenScop and in CLooG's input."""

from collections.abc import Sequence

from recover.analysis.relations import disjoint, pieces_of, subscripts_of, union, without_unknowns
from recover.formats.openscop.syntax import Matrix, Relation
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.flat import Piece
from recover.poly.row import Atom, Row
from recover.poly.scop.kernel import Access
from recover.poly.scop.reading import blame
from recover.support.errors import InputError


class MatrixColumns:
    """Pluto puts `tiles` iterators before the statement's own. They are floors of the others."""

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
