"""Accesses and bodies, which a source may borrow from its target."""

from collections.abc import Iterable
from dataclasses import replace

from recover.check.renaming import renamed, renamed_computation
from recover.equivalence.renaming import as_values
from recover.poly.flat import FlatStatement
from recover.poly.scop.reading import Scop
from recover.support.errors import InputError


def detail(scop: Scop) -> int:
    """2 if a SCoP tells what its statements compute, 1 if only what they access, else 0."""
    computations = scop.computations
    if not computations or any(c.accesses is None for c in computations):
        return 0
    return 1 + all(c.body is not None for c in computations)


def with_computations(
    source: Scop,
    target: Scop,
    statements: Iterable[tuple[FlatStatement, FlatStatement]],
    renaming: dict[str, str],
) -> Scop:
    """The source with the target's accesses, bodies and arrays, in the source's names."""
    values = as_values(renaming)
    by_name = {computation.statement: computation for computation in target.computations}
    if any(computation.dependents for computation in target.computations):
        raise InputError("the target has given dependences; give them with the source")
    given = {computation.statement: computation.dependents for computation in source.computations}
    computations = []
    for own, other in statements:
        iterators = zip(other.iterators or (), own.iterators or (), strict=False)
        used = {access.array for access in by_name[other.name].accesses or ()}
        spellings = {old: new for old, new in (*renaming.items(), *iterators) if old not in used}
        lent = renamed_computation(by_name[other.name], own.name, values, spellings)
        computations.append(replace(lent, dependents=given.get(own.name, ())))
    return replace(
        source,
        computations=tuple(computations),
        arrays=renamed(target, {}, values).arrays,
        context=source.context & target.context.substitute(values),
        assumptions=(*source.assumptions, *target.assumptions),
    )
