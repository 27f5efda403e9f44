"""What the nodes of a schedule tree claim, beyond the order that they give."""

from typing import NamedTuple

from recover.poly.flat import Piece
from recover.poly.row import Row
from recover.support.errors import Location

PERMUTABLE, COINCIDENT, SET = "permutable", "coincident", "set"


class Band(NamedTuple):
    """The `size` rows from `start` on, of the pieces of a flat schedule that reach one node.

    `branches` has, for each sequence above the node, its row and the child that leads there.
    A set node counts as a band of one row, which holds the position of each child.
    """

    start: int
    size: int
    branches: tuple[tuple[int, int], ...]
    is_permutable: bool = False

    def holds(self, piece: Piece) -> bool:
        return all(piece.rows[k : k + 1] == (Row.number(child),) for k, child in self.branches)


class Claim(NamedTuple):
    """That a `member` of a band, counted from 0, may run outermost in it, or in parallel."""

    kind: str
    band: Band
    member: int
    place: Location

    @property
    def text(self) -> str:
        """Why two instances may run out of order, as the end of a sentence."""
        member, line = f"member {self.member + 1}", f"line {self.place.line}"
        if self.kind == SET:
            return f"the set on {line} leaves the order of its children open"
        if self.kind == COINCIDENT:
            return f"{line} claims that {member} of its band is coincident"
        return f"{line} claims that its band is permutable, so that {member} may be outermost"
