"""Whether rows give every instance a date of its own."""

from collections.abc import Sequence
from functools import lru_cache

from recover.poly.domain import Domain
from recover.poly.linear import RowSpace
from recover.poly.row import Row
from recover.poly.workspace import Workspace


def has_full_rank(rows: Sequence[Row], iterator_count: int) -> bool:
    """Whether each iterator is a linear combination of the rows."""
    space = RowSpace(rows)
    return all(Row.atom(position) in space for position in range(iterator_count))


def is_one_to_one(rows: Sequence[Row], iterator_count: int, domain: Domain) -> bool:
    """Rank settles nearly every case, and isl the rest, such as `[100*i + j]` with `j < 100`."""
    return has_full_rank(rows, iterator_count) or _is_injective((*rows,), iterator_count, domain)


@lru_cache(maxsize=1024)  # A search comes to one piece of a schedule by many routes.
def _is_injective(rows: tuple[Row, ...], iterator_count: int, domain: Domain) -> bool:
    atoms = [*domain.atoms(), *(atom for row in rows for atom in row.atoms())]
    workspace = Workspace(sorted({atom for atom in atoms if isinstance(atom, str)}))
    with workspace.query("if a schedule is one-to-one"):
        return workspace.map(
            "", [f"i{k}" for k in range(iterator_count)], rows, domain
        ).is_injective()
