"""Which variables the two programs must agree on, and which each has for itself."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from recover.equivalence import interfaces
from recover.equivalence.interfaces import interface_of
from recover.poly.scop.kernel import Kernel, accesses_of, ranks_of
from recover.poly.scop.reading import Scop
from recover.support.names import fresh

_Side = TypeVar("_Side", Kernel, Scop)


def written(side: Kernel | Scop) -> set[str]:
    return {access.array for access in accesses_of(side.computations) if access.is_write}


def scratch(side: Kernel | Scop) -> set[str]:
    """The variables that are this side's own, and need have no counterpart."""
    interface = interface_of(side)
    return written(side) & interface.temporaries - {*interface.arguments}


def without_scratch(side: _Side) -> _Side:
    """Its interface and its accesses, less those of its own variables."""
    own = scratch(side)
    computations = tuple(
        replace(c, accesses=tuple(a for a in c.accesses or () if a.array not in own))
        for c in side.computations
    )
    arrays = tuple(array for array in side.arrays if array.name not in own)
    return replace(side, computations=computations, arrays=arrays)


def renamings(source: Kernel, target: Scop) -> Iterator[dict[str, str]]:
    """Those in which the target's scratch space gets names that the source does not have."""
    own = scratch(target)
    for names in interfaces.renamings(without_scratch(source), without_scratch(target)):
        taken = {*names.values(), *_names(source), *(_names(target) - own)}
        for name in sorted(own):
            names[name] = fresh(name, taken)
            taken.add(names[name])
        used = ranks_of(without_scratch(target).computations)
        # The source's assumptions say nothing of an array that it does not know.
        if {names.get(name, name) for name in used} <= _names(source):
            yield names


def _names(side: Kernel | Scop) -> set[str]:
    sizes = side.parameters if isinstance(side, Kernel) else side.stages[-1].flat.parameters
    return {*ranks_of(side.computations), *dict(interface_of(side).declarations), *sizes}


def results(source: Kernel, target: Scop, names: Mapping[str, str]) -> set[str]:
    """What either side writes and may read afterwards, in the source's names."""
    assert source.origin and target.origin
    kept = written(target) - interface_of(target).dead - scratch(target)
    theirs = {names.get(name, name) for name in kept}
    if source.origin.notation != target.origin.notation:
        theirs -= source.dead  # A local of C may be an argument in MLIR.
    return (written(source) - source.dead) | theirs
