"""A target whose loops were transformed, put back in the source's statements and iterators.

Affine MLIR keeps no record of which instance a store is, but its subscripts tell: an instance is
one of the source's if it reads and writes the same elements. An iterator that no subscript shows,
such as a stencil's time step, is taken to be one of the loops, counted from where it starts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import islpy as isl

from recover.analysis.workspace import Workspace
from recover.codegen.sizes import parameters_of
from recover.formats.mlir.stores import Element, Matcher, elements_of, is_read, points_of
from recover.formats.mlir.twins import Twins, dates_of
from recover.formats.relations import anonymous
from recover.formats.scop import Scop, Stage
from recover.model import c_types
from recover.model.body import Call, Operation
from recover.model.errors import InputError, Location
from recover.model.flat import FlatSchedule
from recover.model.kernel import Computation, Kernel
from recover.model.steps.phrases import listing


def aligned(source: Kernel, target: Scop) -> Scop:
    """The target as a schedule of the source's statements, where the source has accesses."""
    if not source.has_accesses:
        return target
    if _says_the_same(source, target):
        own = {computation.statement: computation for computation in source.computations}
        pairs = [(own[c.statement], c) for c in target.computations]
        return replace(target, notes=(*target.notes, *_arithmetic_notes(pairs)))
    flat = target.stages[-1].flat
    failure = None
    for arrays, parameters in _renamings(source, target):
        try:
            matcher = Matcher(source, target, arrays, parameters)
            statements = matcher.statements()
        except InputError as error:
            failure = failure or error
            continue
        known = tuple(dict.fromkeys(parameters.get(name, name) for name in flat.parameters))
        note = "matched the target's stores to the source's statements by what they access"
        stages = (Stage("", FlatSchedule(known, statements)),)
        notes = (*target.notes, note, *_arithmetic_notes(matcher.pairs))
        return Scop(target.name, stages, notes=notes)
    raise failure or InputError("the target has other arrays", Location(target.name))


def _says_the_same(source: Kernel, target: Scop) -> bool:
    """Whether the statements have the source's names, accesses and instances already."""
    stores = {computation.statement: computation for computation in target.computations}
    if stores.keys() != {computation.statement for computation in source.computations}:
        return False
    flat = target.stages[-1].flat
    owns, others = (
        {s.name: s for s in side.statements} for side in (FlatSchedule.of(source.schedule), flat)
    )
    is_labelled = target.holds_source or bool(target.origin and target.origin.labels_instances)
    workspace = Workspace(tuple(dict.fromkeys((*parameters_of(source), *flat.parameters))))

    def has_same_instances(computation: Computation) -> bool:
        own, other = owns[computation.statement], others[computation.statement]
        points = points_of(workspace, own, source)
        return (
            len(own.iterators or ()) == len(other.iterators or ())
            and points.is_equal(points_of(workspace, other, source))
            and _access_alike(workspace, points, computation, stores[computation.statement])
            and (
                is_labelled
                or Twins(workspace, own, computation).keep_order(dates_of(workspace, other))
            )
        )

    with workspace.query("whether the target has the source's instances"):
        return all(map(has_same_instances, source.computations))


def _access_alike(
    workspace: Workspace, points: isl.Set, own: Computation, other: Computation
) -> bool:
    """Where a domain has equalities, one subscript has several spellings."""
    iterators = anonymous(points.dim(isl.dim_type.set))

    def is_same(one: Element, two: Element) -> bool:
        if one[:2] != two[:2] or len(one[2]) != len(two[2]):
            return False
        left, right = (
            workspace.map("", iterators, element[2]).intersect_domain(points)
            for element in (one, two)
        )
        return left.is_equal(right)

    owns, others = elements_of(own, {}, {}), elements_of(other, {}, {})
    return all(
        one in seconds or any(is_same(one, two) for two in seconds)
        for firsts, seconds in ((owns, others), (others, owns))
        for one in firsts
    )


def _arithmetic_notes(pairs: Iterable[tuple[Computation, Computation]]) -> list[str]:
    """Only orders are compared, so say where a statement and its store plainly differ."""

    def arithmetic(computation: Computation) -> set[str]:
        return {
            node.function if isinstance(node, Call) else node.operator
            for node in computation.nodes()
            if isinstance(node, Call | Operation) and not c_types.is_integer(node.type)
            if isinstance(node, Call) or len(node.operands) == 2
        }

    differing = dict.fromkeys(
        own.statement for own, other in pairs if own.body and arithmetic(own) != arithmetic(other)
    )
    if not differing:
        return []
    return [f"the target has other arithmetic in {listing(differing)}; only its order is compared"]


def _renamings(source: Kernel, target: Scop) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Names stay; or else those that the source lacks go by declaration, or by first use."""

    def by_position(own: Sequence[str], others: Sequence[str]) -> dict[str, str]:
        strange = [name for name in others if name not in own]
        return dict(zip(strange, [name for name in own if name not in others], strict=False))

    def by_use(computations: Sequence[Computation]) -> list[str]:
        accesses = [a for c in computations for a in sorted(c.accesses or (), key=is_read)]
        return list(dict.fromkeys(access.array for access in accesses))

    own, others = source.schedule.parameters, target.stages[-1].flat.parameters
    stems = {name.removeprefix("_PB_").lower(): name for name in own}
    spelled = {name: stems[name.lower()] for name in others if name.lower() in stems}
    declared = [[array.name for array in side.arrays] for side in (source, target)]
    used = [by_use(side.computations) for side in (source, target)]
    for parameters in _distinct(spelled, by_position(own, others)):
        for arrays in _distinct(by_position(*declared), by_position(*used)):
            yield arrays, parameters


def _distinct(first: dict[str, str], second: dict[str, str]) -> list[dict[str, str]]:
    return [first] if first == second else [first, second]
