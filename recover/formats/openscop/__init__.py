"""OpenScop, as Clan, Pluto and Clay write it."""

from recover.formats.openscop.reader import read
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule

__all__ = ["read", "write"]


def write(kernel: Kernel, schedule: Schedule) -> str:
    from recover.formats.openscop.writer import write

    return write(kernel, schedule)
