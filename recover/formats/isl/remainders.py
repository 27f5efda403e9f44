"""isl prints `floor(i/4) mod 256` as several cases once it has rebuilt a tree."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from recover.analysis.relations import covered, workspace_for
from recover.poly.flat import Piece
from recover.poly.row import Floor, Row
from recover.poly.workspace import anonymous

_MOST_DIVISORS = 8


def without_cases(size: int, pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    """One member of a band as a single row, if isl proves that its cases amount to a remainder."""
    cuts = [atom for piece in pieces for atom in piece.guard.atoms() if isinstance(atom, Floor)]
    if not cuts or covered(size, pieces) is not None:
        return pieces
    workspace, names = (
        workspace_for([p.rows[0] for p in pieces], [p.guard for p in pieces]),
        anonymous(size),
    )
    with workspace.query("whether the cases of a row are one remainder"):
        for row in _candidates(pieces, cuts):
            whole = workspace.map("S", names, [row])
            if all(workspace.map("S", names, p.rows, p.guard).is_subset(whole) for p in pieces):
                return (Piece((row,)),)
    return pieces


def _candidates(pieces: Sequence[Piece], cuts: Sequence[Floor]) -> Iterator[Row]:
    if not pieces[1:]:
        yield pieces[0].rows[0]
    atoms = dict.fromkeys(atom for piece in pieces for atom in piece.rows[0].atoms())
    divisors = sorted({1, *(a.divisor for a in (*atoms, *cuts) if isinstance(a, Floor))})
    for iterator in (atom for atom in atoms if isinstance(atom, int)):
        for inner, outer in combinations(divisors[:_MOST_DIVISORS], 2):
            if not outer % inner:
                yield Row.atom(iterator).floor(inner) % (outer // inner)
