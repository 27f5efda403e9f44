"""Trip counts: the sizes that only say how far loops go, and are not meant to be negative."""

from recover.poly.domain import Constraint, Domain
from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace, anonymous


def trip_counts(kernel: Kernel) -> list[str]:
    """Where one is negative, no statement that it bounds runs. An offset or a start is none."""
    workspace = Workspace(kernel.parameters)
    statements = FlatSchedule.of(kernel.schedule).statements

    def is_count(name: str) -> bool:
        negative = kernel.context & Domain.of(Constraint(-Row.atom(name) - 1))
        bounded = [
            workspace.set("", anonymous(len(s.iterators or ())), s.domain & negative)
            for s in statements
            if s.domain and name in s.domain.atoms()
        ]
        with workspace.query(f"whether anything runs if {name} is negative"):
            return bool(bounded) and all(points.is_empty() for points in bounded)

    return [*filter(is_count, kernel.parameters)]
