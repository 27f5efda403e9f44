"""Domains, accesses and dependences that a caller holds as islpy objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import islpy as isl

from recover.analysis.given import need_kept
from recover.analysis.relations import workspace_for
from recover.formats.effects import arrays_of, assumed_of
from recover.formats.isl import syntax
from recover.formats.isl.maps import UNNAMED
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.scop.kernel import Access, Computation, Kernel
from recover.poly.workspace import anonymous, domain_of, model_name
from recover.support.errors import InputError, Span, Text

Set = isl.UnionSet | isl.Set | isl.BasicSet
Map = isl.UnionMap | isl.Map | isl.BasicMap


def within(statements: Sequence[FlatStatement], domain: Set) -> tuple[FlatStatement, ...]:
    """The statements with these instances. Their rows stay as they were written."""
    if not isinstance(domain, Set):
        raise InputError(f"the domain must be an islpy set, not a {type(domain).__name__}")
    sets: list[isl.Set] = []
    isl.UnionSet(str(domain)).foreach_set(sets.append)
    found = {_named(points, statements, "the domain").name: domain_of(points) for points in sets}
    for s in statements:
        if s.name not in found:
            raise InputError(f"the schedule has {s.name}, of which the domain has no instance")
        undated = found[s.name] & ~(s.domain or EVERYWHERE)
        with (workspace := workspace_for((), [undated])).query(f"where {s.name} has a date"):
            if not workspace.set("", anonymous(len(s.iterators or ())), undated).is_empty():
                raise InputError(f"the schedule leaves out some of the domain of {s.name}")
    return tuple(replace(s, domain=found[s.name]) for s in statements)


def with_effects(
    kernel: Kernel, reads: Map | None, writes: Map | None, order: Map | None
) -> Kernel:
    """The kernel with these accesses, and with the dependences in `order` besides."""
    statements = FlatSchedule.of(kernel.schedule).statements
    accesses = [
        *_accesses(reads, statements, "reads"),
        *_accesses(writes, statements, "writes"),
    ]
    dependences = list(_dependences(order, statements))
    computations = tuple(
        Computation(
            s.name,
            tuple(access for name, access in accesses if name == s.name),
            dependents=tuple((sink, pairs) for name, sink, pairs in dependences if name == s.name),
        )
        for s in statements
    )
    kernel = replace(
        kernel,
        computations=computations,
        arrays=arrays_of(computations),
        assumptions=assumed_of(computations, kernel.context),
    )
    for dependence in dependences:
        need_kept(kernel, *dependence)
    return kernel


def _maps(relation: Map | None, what: str) -> list[isl.Map]:
    maps: list[isl.Map] = []
    if isinstance(relation, Map):
        isl.UnionMap(str(relation)).foreach_map(maps.append)
    elif relation is not None:
        raise InputError(f"{what} must be an islpy map, not a {type(relation).__name__}")
    return sorted(maps, key=str)


def _named(points: isl.Set, statements: Sequence[FlatStatement], what: str) -> FlatStatement:
    """A slip in a name would lose a dependence, so it is an error."""
    if points.is_wrapping():
        raise InputError(
            f"{what}: nested tuples are not read; drop the tags of {points.get_space()}"
        )
    name = model_name(points.get_tuple_name() or UNNAMED)
    if (found := next((s for s in statements if s.name == name), None)) is None:
        raise InputError(f"{what}: the schedule has no statement {name}")
    if (count := points.dim(isl.dim_type.set)) != len(found.iterators or ()):
        raise InputError(f"{what}: {name} has {len(found.iterators or ())} iterators, not {count}")
    return found


def _accesses(
    relation: Map | None, statements: Sequence[FlatStatement], what: str
) -> Iterator[tuple[str, Access]]:
    for each in _maps(relation, what):
        statement = _named(each.domain(), statements, what)
        for entry in syntax.whole(Span(Text(f"<{what}>", str(each)), 0))[1]:
            if not entry.target:
                raise InputError(f"{what}: an array needs a name, as in S[i] -> A[i]")
            yield from ((statement.name, a) for a in entry.accesses(statement, what == "writes"))


def _dependences(
    relation: Map | None, statements: Sequence[FlatStatement]
) -> Iterator[tuple[str, str, Domain]]:
    for each in _maps(relation, "dependences"):
        source, sink = (_named(e, statements, "dependences") for e in (each.domain(), each.range()))
        yield source.name, sink.name, domain_of(each.wrap().flatten())
