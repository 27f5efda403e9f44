"""C: the static control parts of a file, and the file again with new loops in their place."""

from recover.formats.c.reader import read
from recover.formats.c.standalone import function_for
from recover.formats.c.writer import with_region_replaced
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule

__all__ = ["read", "write"]


def write(kernel: Kernel, schedule: Schedule) -> str:
    """The kernel's own file with its region replaced or, if that was not C, a function."""
    if kernel.origin is not None and kernel.origin.notation == "c":
        return with_region_replaced(kernel, kernel.origin, schedule)
    return function_for(kernel.for_any_size(), schedule)
