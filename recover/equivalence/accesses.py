"""A target that is a schedule with accesses, as in OpenScop: those must be the source's."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import islpy as isl

from recover.analysis.footprints import access_map
from recover.check.renaming import renamed_computation
from recover.equivalence.renaming import array_renamings, as_values
from recover.equivalence.texts import compare_texts
from recover.poly.flat import FlatStatement
from recover.poly.schedule import Statement
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Access, Computation, Kernel, accesses_of
from recover.poly.scop.reading import Scop
from recover.poly.workspace import Workspace


def compare_accesses(
    source: Kernel,
    target: Scop,
    statements: Sequence[tuple[FlatStatement, FlatStatement]],
    parameters: Mapping[str, str],
) -> list[Doubt | Assumption]:
    """`statements` has each of the source's with the target's, and `parameters` their renaming."""
    owns = {c.statement: c for c in source.computations}
    others = {c.statement: c for c in target.computations}
    plain = {a.name: a.name.removeprefix("MemRef_") for a in target.arrays}
    spelled = {old: new for old, new in plain.items() if new in {a.name for a in source.arrays}}
    attempts = []
    for arrays in array_renamings(source, target, spelled):
        names, values = {**parameters, **arrays}, as_values(parameters)
        pairs = [
            (
                (own, owns[own.name]),
                (other, renamed_computation(others[other.name], own.name, values, names)),
            )
            for own, other in statements
        ]
        comparison = _Comparison(source, target, [other[1] for _, other in pairs])
        differing = (
            Doubt(f"the target's {own.name} accesses other elements of {array}", other.location)
            for (own, ours), (other, theirs) in pairs
            for array in comparison.differing_arrays(own, ours, theirs)
        )
        if (doubt := next(differing, None)) is None:
            return [*compare_texts((*pair, True) for pair in pairs)]
        attempts.append(doubt)
    return [attempts[0]]


class _Comparison:
    """Two notations need not agree on guards, nor on scalars that are only read: tools differ."""

    def __init__(self, source: Kernel, target: Scop, others: Sequence[Computation]) -> None:
        notations = {side.origin and side.origin.notation for side in (source, target)}
        self._is_strict, self._context = len(notations) == 1, source.context
        both = (*source.computations, *others)
        self._written = {access.array for access in accesses_of(both) if access.is_write}
        self._workspace = Workspace(
            Kernel("", source.schedule, both, (), source.context).parameters
        )

    def differing_arrays(
        self, statement: FlatStatement, own: Computation, other: Computation
    ) -> Iterator[str]:
        ranges = [
            {(a.array, a.elements) for a in c.accesses or () if a.elements} for c in (own, other)
        ]
        if ranges[0]:  # The verdict goes by these, where the comparison below sees any element.
            yield from sorted(array for array, _ in ranges[1] - ranges[0])
        if own.accesses == other.accesses:
            return
        domain = statement.domain and statement.domain & self._context
        whole = Statement("S", statement.iterators or (), (), (), domain)
        ours, theirs = self._grouped(own), self._grouped(other)
        for key in sorted(ours.keys() | theirs.keys()):
            sides = ours.get(key, set()), theirs.get(key, set())
            if sides[0] != sides[1] and not (all(sides) and self._touch_alike(whole, *sides)):
                yield key[0]

    def _grouped(self, computation: Computation) -> dict[tuple[str, bool, int], set[Access]]:
        groups: dict[tuple[str, bool, int], set[Access]] = {}
        for a in computation.accesses or ():
            if self._is_strict or a.subscripts or a.array in self._written:
                access = a if self._is_strict else Access(a.array, a.subscripts, a.is_write)
                groups.setdefault((a.array, a.is_write, len(a.subscripts)), set()).add(access)
        return groups

    def _touch_alike(self, statement: Statement, *sides: set[Access]) -> bool:
        with self._workspace.query("whether the target accesses what the source does"):
            one, other = (
                reduce(isl.Map.union, (access_map(self._workspace, statement, a) for a in side))
                for side in sides
            )
            return one.is_equal(other)
