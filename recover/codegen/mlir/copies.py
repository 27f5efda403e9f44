"""The further memory that temporaries need under a new schedule."""

from dataclasses import replace

from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Array, Kernel


class Copies(Array):
    """An array that holds a temporary for each iteration. The function allocates and frees it."""


def expanded_for(kernel: Kernel, schedule: Schedule, keeps_order: bool = True) -> Kernel:
    """The kernel with the `Copies` that let it run in its own order and in the schedule's.

    Tools that check a transformation themselves need one that `keeps_order` in all memory.
    """
    if not any(c.webs or c.reduction for c in kernel.computations):
        return kernel
    from recover.analysis.storage import expanded

    wider = expanded(kernel, schedule, keeps_order)
    arrays = (
        a if a in kernel.arrays else Copies(a.name, a.element, a.extents) for a in wider.arrays
    )
    return replace(wider, arrays=tuple(arrays)).without_copies()
