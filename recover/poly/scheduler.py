"""What can be asked of isl's scheduler."""

from dataclasses import dataclass

from recover.support.errors import InputError

ALGORITHMS = ("isl", "feautrier")
FUSIONS = ("smart", "max", "none")


@dataclass(frozen=True, slots=True)
class Scheduler:
    """How to schedule.

    `algorithm` is `isl`, isl's variant of Pluto, or `feautrier`. `fusion` is `smart`, which fuses
    loops where that costs no band depth or parallelism, `max` or `none`. `tile` is the size of the
    tiles put around every permutable band of two or more loops.
    """

    algorithm: str = "isl"
    fusion: str = "smart"
    tile: int | None = None

    def __post_init__(self) -> None:
        for value, known in ((self.algorithm, ALGORITHMS), (self.fusion, FUSIONS)):
            if value not in known:
                raise InputError(f"the scheduler has no {value!r}; choose from {', '.join(known)}")
        if self.tile is not None and not (isinstance(self.tile, int) and self.tile >= 2):
            raise InputError(f"a tile size is an integer of at least 2, not {self.tile!r}")
