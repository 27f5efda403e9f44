"""Loop versioning in MLIR, for a size that may stand for "no limit"."""

from collections.abc import Iterator, Sequence

from recover.codegen.loops import magnitudes
from recover.codegen.loops.nodes import Node
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop import c_types
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace

_LARGEST = 1 << magnitudes.SIZE_BITS
_UNREACHED = _LARGEST << 10
"""No run gets a counter this far."""


def safe_sizes(kernel: Kernel, schedule: Schedule, nodes: Sequence[Node]) -> Domain:
    """Those at which the nodes cannot overflow, of the sizes at which the old loops end."""
    known = dict(kernel.origin.splice.parameter_ranges) if kernel.origin else {}
    names = [n for n in kernel.schedule.parameters if known.get(n, (0, _UNREACHED))[1] > _LARGEST]
    usual = dict.fromkeys((*kernel.parameters, *schedule.parameters), (-_LARGEST, _LARGEST))

    def may_overflow(name: str) -> bool:
        sizes = usual | {name: c_types.span("long")}
        return magnitudes.peak(nodes, sizes) > c_types.largest("long")

    limits = (Row.atom(n) for n in names if may_overflow(n) and any(_is_limit(kernel, n)))
    return Domain.intersection(*(_within(row, _LARGEST) for row in limits))


def _is_limit(kernel: Kernel, name: str) -> Iterator[bool]:
    """For each statement that it bounds, whether it can be huge while the counters are not."""
    workspace, huge = Workspace(kernel.parameters), ~_within(Row.atom(name), _UNREACHED << 10)
    for s in (s for s in kernel.schedule if name in s.instances.atoms()):
        counters = (Row.atom(k) for k in range(len(s.iterators)))
        near = Domain.intersection(*(_within(row, _UNREACHED) for row in counters))
        with workspace.query(f"whether {name} may be huge"):
            points = workspace.set("", s.iterators, s.instances & huge)
            far = points - workspace.set("", s.iterators, near)
            is_limit = not (points.params() - far.params()).is_empty()
        yield is_limit


def _within(row: Row, bound: int) -> Domain:
    return Domain.of(Constraint(row + bound), Constraint(-row + bound))
