"""Trip counts: the sizes that only say how far loops go, and are not meant to be negative."""

from recover.poly.domain import Constraint, Domain
from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace, anonymous

_WIDEST_HALO = 64


def trip_counts(kernel: Kernel) -> list[str]:
    """Where one is negative, no statement that it bounds runs, but for a halo as in `n + 2`.

    An offset or a start is none.
    """
    workspace = Workspace(kernel.parameters)
    statements = FlatSchedule.of(kernel.schedule).statements

    def are_idle(name: str, depth: int) -> list[bool]:
        negative = kernel.context & Domain.of(Constraint(-Row.atom(name) - depth))
        with workspace.query(f"whether anything runs if {name} is negative"):
            return [
                workspace.set("", anonymous(len(s.iterators or ())), s.domain & negative).is_empty()
                for s in statements
                if s.domain and name in s.domain.atoms()
            ]

    def is_count(name: str) -> bool:
        return any(are_idle(name, 1)) and all(are_idle(name, _WIDEST_HALO))

    return [*filter(is_count, kernel.parameters)]
