"""Writing OpenScop. Pieces become the parts of a union, and floors local dimensions.

A tile loop is tied to its point loop by two inequalities instead, which is what Clay can untile.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from recover.analysis.relations import union
from recover.formats.isl.text import pad, simplified
from recover.poly.domain import EVERYWHERE, Conjunction, Constraint, Domain
from recover.poly.flat import FlatStatement
from recover.poly.row import Atom, Floor, Row
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Computation, Kernel
from recover.support.names import fresh, identifiers, natural_order
from recover.transform.steps.tiles import tile_size

_Part = tuple[Sequence[Row | None], Conjunction]
_LETTERS = "pqrstuvwxyzabcdefghijklmn"
_FALSE: Conjunction = (Constraint(Row.number(-1)),)


def write(kernel: Kernel, schedule: Schedule) -> str:
    return "\n".join(_Writer(kernel, schedule).lines()) + "\n"


class _Writer:
    def __init__(self, kernel: Kernel, schedule: Schedule) -> None:
        # Polly's contexts state the range of `long`, which overflows the OpenScop library's.
        self._context = union(
            Domain.of(*(c for c in part if abs(c.row.constant) < 2**63 - 1))
            for part in kernel.context.parts
        )
        self._parameters = schedule.parameters
        # OpenScop has no statement names, and readers line S1, S2, … up in natural order.
        self._statements = sorted(simplified(schedule), key=lambda s: natural_order(s.name))
        self._computations = {c.statement: c for c in kernel.computations}
        names = identifiers(a.array for c in kernel.computations for a in c.accesses or ())
        self._arrays = {array: (k, name) for k, (array, name) in enumerate(names.items(), 1)}

    def lines(self) -> Iterator[str]:
        yield from ("<OpenScop>", "", "# Language", "C", "")
        yield from self._set("CONTEXT", (), self._context)
        yield "# Parameter names follow" if self._parameters else "# No parameter names"
        yield from (
            ("1", "<strings>", " ".join(self._parameters), "</strings>")
            if self._parameters
            else "0"
        )
        yield from ("", "# Statements", str(len(self._statements)), "")
        for statement in self._statements:
            yield from self._statement(statement)
        yield from ("<scatnames>", " ".join(self._dimension_names()), "</scatnames>", "")
        if self._arrays:
            yield from ("<arrays>", str(len(self._arrays)))
            yield from (f"{number} {name}" for number, name in self._arrays.values())
            yield from ("</arrays>", "")
        yield "</OpenScop>"

    def _dimension_names(self) -> Iterator[str]:
        """Clay crashes without them, and doubles a loop's with each tile, so those are letters."""
        words = [*self._parameters, *(name for _, name in self._arrays.values())]
        words += re.findall(r"\w+", " ".join(c.text or "" for c in self._computations.values()))
        letters = (letter for letter in _LETTERS if letter not in words)
        for k in range(max(len(piece.rows) for s in self._statements for piece in s.pieces)):
            yield next(letters, fresh(f"c{k}", words)) if k % 2 else fresh(f"b{k // 2}", words)

    def _statement(self, s: FlatStatement) -> Iterator[str]:
        computation = self._computations.get(s.name) or Computation(s.name)
        iterators, accesses = s.iterators or (), computation.accesses or ()
        yield from (f"# {'=' * 20} {s.name}", "# Relations", str(2 + len(accesses)), "")
        yield from self._set("DOMAIN", iterators, s.domain or EVERYWHERE)
        width = max(len(piece.rows) for piece in s.pieces)
        parts = [(pad(p, width).rows, part) for p in s.pieces for part in p.guard.parts or [_FALSE]]
        yield from self._union("SCATTERING", iterators, parts)
        for access in accesses:
            rows = (Row.number(self._arrays[access.array][0]), *access.subscripts)
            kind = "READ" if not access.is_write else "MAY_WRITE" if None in rows else "WRITE"
            yield from self._union(
                kind, iterators, [(rows, p) for p in access.guard.parts or [_FALSE]]
            )
        body = computation.text or f"{s.name}({', '.join(iterators)});"
        yield from ("# Extensions", "1", "<body>", str(len(iterators)))
        yield from [" ".join(iterators)] if iterators else ()
        yield from (body.replace("</body>", "< /body>"), "</body>", "")

    def _set(self, kind: str, iterators: Sequence[str], domain: Domain) -> Iterator[str]:
        return self._union(kind, iterators, [((), part) for part in domain.parts or [_FALSE]])

    def _union(self, kind: str, iterators: Sequence[str], parts: Sequence[_Part]) -> Iterator[str]:
        yield kind
        if len(parts) > 1:
            yield from ("# Parts of the union", str(len(parts)))
        for rows, constraints in parts:
            yield from self._matrix(kind, iterators, rows, constraints)
        yield ""

    def _matrix(
        self, kind: str, iterators: Sequence[str], rows: Sequence[Row | None], part: Conjunction
    ) -> Iterator[str]:
        tiles = _tile_loops(rows) if kind == "SCATTERING" else {}
        rows = [None if k in tiles else row for k, row in enumerate(rows)]
        mentioned = [row for row in rows if row is not None] + [c.row for c in part]
        floors = list(
            dict.fromkeys(a for r in mentioned for a in r.atoms() if isinstance(a, Floor))
        )
        atoms: list[Atom] = [*range(len(iterators)), *floors, *self._parameters]

        def numbers(c: Constraint, defined: int | None = None) -> list[int]:
            outputs = [-(k == defined) for k in range(len(rows))]
            return [int(not c.is_equality), *outputs, *map(c.row.weight, atoms), c.row.constant]

        matrix = [numbers(Constraint(r, True), k) for k, r in enumerate(rows) if r is not None]
        for tile, (point, size) in tiles.items():
            within = [(k == point) - size * (k == tile) for k in range(len(rows))]
            matrix.append([1, *within, *[0] * len(atoms), 0])
            matrix.append([1, *(-weight for weight in within), *[0] * len(atoms), size - 1])
        matrix += map(numbers, part)
        for floor in floors:
            remainder = floor.numerator - Row.atom(floor) * floor.divisor
            matrix += (
                numbers(Constraint(r)) for r in (remainder, -remainder + (floor.divisor - 1))
            )
        is_set = kind in ("CONTEXT", "DOMAIN")
        sizes = (len(iterators), 0) if is_set else (len(rows), len(iterators))
        header = (
            len(matrix),
            len(rows) + len(atoms) + 2,
            *sizes,
            len(floors),
            len(self._parameters),
        )
        yield " ".join(map(str, header))
        outputs, hidden = _numbered("c", len(rows)), _numbered("l", len(floors))
        titles = ["e/i", *outputs, *iterators, *hidden, *self._parameters, "1"]
        table = [titles, *([str(number) for number in row] for row in matrix)]
        widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
        for row in table if matrix else ():
            yield ("# " if row is titles else "  ") + " ".join(map(str.rjust, row, widths))


def _tile_loops(rows: Sequence[Row | None]) -> dict[int, tuple[int, int]]:
    """For each tile loop that has one, the place of its nearest point loop and its size."""
    tiles: dict[int, tuple[int, int]] = {}
    for (k, tile), (inner, point) in combinations(enumerate(rows), 2):
        is_free = k not in tiles and all(inner != taken for taken, _ in tiles.values())
        if is_free and tile and point and tile.floors() and (size := tile_size([(tile, point)])):
            tiles[k] = inner, size
    return tiles


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{k}" for k in range(1, count + 1)]
