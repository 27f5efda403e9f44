"""The parameter values at which two schedules are compared natively."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from recover.analysis.sizes import Measures, Sizes, spelled
from recover.poly.row import Floor
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel

_INSTANCES = 3 * 10**8
_ELEMENTS = 2**25
_SMALL = 5
_UNTILED = 12
"""Stands in for the tile size where there is none."""


@dataclass(frozen=True, slots=True)
class Trials:
    """`measures.kernel` is the kernel to run; its context holds at all the `sizes`."""

    measures: Measures
    sizes: tuple[dict[str, int], ...]
    notes: tuple[str, ...]


def plan(kernel: Kernel, target: Schedule, also_at: Sequence[Sizes]) -> Trials:
    """A small size, whole tiles, and sizes that end within a second and a third tile."""
    measures, notes = Measures(kernel, kernel.under(target).parameters), []
    tile = max(_divisors(kernel.schedule, target), default=0)
    unit = max(tile, _UNTILED)
    large = 2 * unit + 5
    names = measures.workspace.parameters
    named = dict(kernel.named_sizes)
    if named and not _is_affordable(measures, measures.nearest(spread(names, large))):
        measures = Measures(kernel.for_any_size(), measures.workspace.parameters)
        notes.append(f"{spelled(named)} is too much to run, so other values took its place")
    wanted = [*also_at, spread(names, _SMALL), dict.fromkeys(names, unit), spread(names, unit + 3)]
    chosen = [measures.nearest(sizes) for sizes in wanted]
    chosen += _large_sizes(measures, target, large)
    affordable = [sizes for sizes in chosen if _is_affordable(measures, sizes)]
    if tile and affordable and len(affordable) < len(chosen):
        notes.append(f"sizes that cross several tiles of {tile} are too much to run")
    elif len(affordable) < len(chosen) and affordable:
        notes.append("some sizes were too much to run, and were left out")
    kept = affordable or [min(chosen, key=lambda sizes: measures.cost(sizes).instances)]
    distinct = {tuple(sizes.values()): sizes for sizes in kept}
    return Trials(measures, tuple(distinct.values()), tuple(notes))


def spread(names: Iterable[str], size: int) -> dict[str, int]:
    """Sizes that differ a little, so that taking one for another would show."""
    return {name: size + k % 5 for k, name in enumerate(names)}


def _large_sizes(measures: Measures, target: Schedule, size: int) -> list[dict[str, int]]:
    """All parameters large if that can be run, or else one at a time. Every piece gets to run."""
    names = measures.workspace.parameters
    together = measures.nearest(spread(names, size), running=target)
    if _is_affordable(measures, together):
        return [together]
    small = spread(names, _SMALL)
    return [measures.nearest(small | {name: size}, running=target) for name in small] or [together]


def _is_affordable(measures: Measures, sizes: Sizes) -> bool:
    cost = measures.cost(sizes)
    return cost.instances <= _INSTANCES and cost.elements <= _ELEMENTS


def _divisors(*schedules: Schedule) -> Iterator[int]:
    rows = (row for schedule in schedules for statement in schedule for row in statement.alpha)
    return (atom.divisor for row in rows for atom in row.atoms() if isinstance(atom, Floor))
