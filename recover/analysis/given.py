"""Dependences that a caller gives as such."""

from itertools import product

from recover.check.cells import by_whole
from recover.check.memory.collisions import ordered, shared_rows
from recover.check.memory.pairs import Pairs, PairSpace
from recover.poly.domain import Domain
from recover.poly.scop.findings import Instance
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace
from recover.support.errors import InputError


def need_kept(kernel: Kernel, source: str, sink: str, dependent: Domain) -> None:
    """Every verdict takes the kernel's own order for legal."""
    pieces, workspace = by_whole(kernel.schedule), Workspace(kernel.parameters)
    for a, b in product(pieces[source], pieces[sink]):
        space = PairSpace(workspace, len(a.iterators), len(b.iterators))
        with workspace.query(f"whether the schedule keeps the dependences from {source} to {sink}"):
            points = space.where(dependent & kernel.context) & space.within(
                a.instances, b.instances
            )
            kept = ordered(space, points, shared_rows(a, b), a.beta < b.beta)
            broken = Pairs(space, points - kept)
        if broken:
            _, first, second = broken.smallest()
            raise InputError(
                f"{Instance(sink, second)} depends on {Instance(source, first)},"
                " but the kernel's own schedule does not run it later"
            )
