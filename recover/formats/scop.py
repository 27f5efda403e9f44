"""What every reader returns."""

from dataclasses import dataclass

from recover.model.domain import EVERYWHERE, Domain
from recover.model.flat import FlatSchedule
from recover.model.kernel import Array, Computation, Origin


@dataclass(frozen=True, slots=True)
class Stage:
    """One of the schedules that a file gives for a SCoP, such as Pluto's "After tiling"."""

    title: str
    flat: FlatSchedule


@dataclass(frozen=True, slots=True)
class Scop:
    """A static control part as one file gives it. The last stage is the scheduler's result.

    `holds_source` says that the first stage is the original schedule, as in GCC's dump.
    """

    name: str
    stages: tuple[Stage, ...]
    holds_source: bool = False
    computations: tuple[Computation, ...] = ()
    arrays: tuple[Array, ...] = ()
    context: Domain = EVERYWHERE
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """How to read inputs.

    `scop` picks one of several SCoPs, by name or counting from 1. `function` names the C or MLIR
    function to read. `include_dirs` and `defines` are the C preprocessor's `-I` and `-D`.
    """

    scop: str | int | None = None
    function: str | None = None
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
