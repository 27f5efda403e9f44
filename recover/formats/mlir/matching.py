"""A target whose loops were transformed, put back in the source's statements and iterators.

Affine MLIR keeps no record of which instance a store is, but its subscripts tell: an instance is
one of the source's if it reads and writes the same elements. An iterator that no subscript shows,
such as a stencil's time step, is taken to be one of the loops, counted from where it starts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import islpy as isl

from recover.analysis.workspace import Workspace, domain_of, row_of
from recover.codegen.sizes import parameters_of
from recover.formats.mlir.statements import Copy, functions_of, index_rows, nodes_of, restated
from recover.formats.relations import anonymous
from recover.formats.scop import Scop, Stage
from recover.model.body import Call, Literal, Operation
from recover.model.domain import EVERYWHERE
from recover.model.errors import InputError, Location
from recover.model.flat import FlatSchedule, FlatStatement
from recover.model.kernel import Access, Computation, Kernel
from recover.model.row import Row

_PAIRINGS = 16
_Element = tuple[str, bool, tuple[Row, ...]]


def aligned(source: Kernel, target: Scop) -> Scop:
    """The target as a schedule of the source's statements, where the source has accesses."""
    if not source.has_accesses or _says_the_same(source, target):
        return target
    flat = target.stages[-1].flat
    failure = None
    for arrays, parameters in _renamings(source, target):
        try:
            statements = _Matcher(source, target, arrays, parameters).statements()
        except InputError as error:
            failure = failure or error
            continue
        known = tuple(dict.fromkeys(parameters.get(name, name) for name in flat.parameters))
        note = "matched the target's stores to the source's statements by what they access"
        stages = (Stage("", FlatSchedule(known, statements)),)
        return Scop(target.name, stages, notes=(*target.notes, note))
    raise failure or InputError("the target has other arrays", Location(target.name))


def _says_the_same(source: Kernel, target: Scop) -> bool:
    """Whether the statements have the source's names, accesses and domains already."""

    def summary(computations: Sequence[Computation]) -> dict[str, set[_Element]]:
        return {c.statement: set(_elements(c, {}, {})) for c in computations}

    domains = {s.whole: (len(s.iterators), s.domain) for s in source.schedule}
    own = {s.name: (len(s.iterators or ()), s.domain) for s in target.stages[-1].flat.statements}
    if summary(source.computations) != summary(target.computations):
        return False
    if any(own[name][0] != count for name, (count, _) in domains.items()):
        return False
    workspace = Workspace(tuple({*parameters_of(source), *target.stages[-1].flat.parameters}))
    with workspace.query("whether the target has the source's domains"):
        return all(
            workspace.set("", anonymous(count), (domain or EVERYWHERE) & source.context).is_equal(
                workspace.set("", anonymous(count), (own[name][1] or EVERYWHERE) & source.context)
            )
            for name, (count, domain) in domains.items()
        )


def _renamings(source: Kernel, target: Scop) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Names stay; or else those that the source lacks go by declaration, or by first use."""

    def by_position(own: Sequence[str], others: Sequence[str]) -> dict[str, str]:
        strange = [name for name in others if name not in own]
        return dict(zip(strange, [name for name in own if name not in others], strict=False))

    def by_use(computations: Sequence[Computation]) -> list[str]:
        accesses = [a for c in computations for a in sorted(c.accesses or (), key=_is_read)]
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


def _is_read(access: Access) -> bool:
    return not access.is_write


def _elements(
    computation: Computation, arrays: dict[str, str], values: dict[int | str, Row]
) -> list[_Element]:
    """Distinct accesses, the writes first."""
    elements = (
        (
            arrays.get(access.array, access.array),
            access.is_write,
            tuple(row.substitute(values) for row in access.subscripts if row is not None),
        )
        for access in sorted(computation.accesses or (), key=_is_read)
    )
    return list(dict.fromkeys(elements))


def _operators(computation: Computation) -> list[str]:
    nodes = [node for part in computation.body or () for node in nodes_of(part)]
    return sorted(
        [node.operator for node in nodes if isinstance(node, Operation)]
        + [node.function for node in nodes if isinstance(node, Call)]
        + [f"{node.value:.5g}" for node in nodes if isinstance(node, Literal)]
    )


class _Matcher:
    def __init__(
        self, source: Kernel, target: Scop, arrays: dict[str, str], parameters: dict[str, str]
    ) -> None:
        self._source, self._target, self._arrays = source, target, arrays
        self._values: dict[int | str, Row] = {old: Row.atom(n) for old, n in parameters.items()}
        others = [parameters.get(name, name) for name in target.stages[-1].flat.parameters]
        self._workspace = Workspace(tuple(dict.fromkeys((*parameters_of(source), *others))))
        self._wholes = {s.name: s for s in FlatSchedule.of(source.schedule).statements}
        self._unclaimed = {name: self._points(s) for name, s in self._wholes.items()}
        self._copies: dict[str, list[Copy]] = {name: [] for name in self._wholes}

    def _points(self, statement: FlatStatement) -> isl.Set:
        domain = (statement.domain or EVERYWHERE) & self._source.context
        return self._workspace.set("", anonymous(len(statement.iterators or ())), domain)

    def statements(self) -> tuple[FlatStatement, ...]:
        computations = {c.statement: c for c in self._target.computations}
        stores = self._target.stages[-1].flat.statements
        for store in stores:
            with self._workspace.query(f"which statement of the source {store.name} is"):
                self._claim(store.substitute(self._values), computations[store.name])
        statements = []
        for name, whole in self._wholes.items():
            with self._workspace.query(f"when the target runs {name}"):
                found = restated(self._workspace, whole, self._copies[name])
                if found is None or not self._unclaimed[name].is_empty():
                    raise stores[0].error(f"the target does not run every instance of {name} once")
            statements.append(replace(found, domain=whole.domain, span=stores[0].span))
        return tuple(statements)

    def _claim(self, store: FlatStatement, computation: Computation) -> None:
        points = self._points(store)
        if points.is_empty():
            return
        operators = _operators(computation)
        for candidate in sorted(
            self._source.computations, key=lambda c: _operators(c) != operators
        ):
            name = candidate.statement
            if (relation := self._relation(points, computation, candidate)) is not None:
                self._unclaimed[name] = self._unclaimed[name].subtract(relation.range())
                for where, instance in functions_of(relation):
                    self._copies[name] += (
                        Copy(points.dim(_SET), domain_of(where) & p.guard, p.rows, instance)
                        for p in store.pieces
                    )
                return
        raise store.error("no statement of the source accesses what this store and its loads do")

    def _relation(self, points: isl.Set, own: Computation, other: Computation) -> isl.Map | None:
        """From the store's instances to unclaimed ones of the source's statement, one to one."""
        owns, others = _elements(own, self._arrays, self._values), _elements(other, {}, {})
        if {element[:2] for element in owns} != {element[:2] for element in others}:
            return None
        anything = isl.Map.from_domain_and_range(points, self._unclaimed[other.statement])
        for relation in islice(self._pairings(anything, points, owns, others, set()), _PAIRINGS):
            if not relation.is_single_valued() and other.body is not None:
                values = [row.substitute(self._values) for row in index_rows(own)]
                if len(values) != len(index_rows(other)):
                    continue
                relation = self._equal(relation, values, index_rows(other))
            if (fixed := self._fixed(relation, points)) is not None:
                return fixed
        return None

    def _equal(self, relation: isl.Map, own: Sequence[Row], other: Sequence[Row]) -> isl.Map:
        left = self._workspace.map("", anonymous(relation.dim(isl.dim_type.in_)), own)
        right = self._workspace.map("", anonymous(relation.dim(isl.dim_type.out)), other)
        return relation.intersect(left.apply_range(right.reverse()))

    def _pairings(
        self,
        relation: isl.Map,
        points: isl.Set,
        owns: list[_Element],
        others: list[_Element],
        used: set[_Element],
    ) -> Iterator[isl.Map]:
        """The relations under which each of the source's accesses is one of the store's."""
        if not others:
            yield from [relation] if len(used) == len(owns) else []
            return
        (array, is_write, subscripts), *rest = others
        for own in sorted(owns, key=lambda element: element in used):
            fits = own[:2] == (array, is_write) and len(own[2]) == len(subscripts)
            if fits and len(used | {own}) + len(rest) >= len(owns):
                narrower = self._equal(relation, own[2], subscripts)
                if points.is_subset(narrower.domain()):
                    yield from self._pairings(narrower, points, owns, rest, used | {own})

    def _fixed(self, relation: isl.Map, points: isl.Set) -> isl.Map | None:
        if not points.is_subset(relation.domain()):
            return None
        count = relation.dim(isl.dim_type.out)
        for k in range(count):
            value = self._workspace.map("", anonymous(count), [Row.atom(k)])
            if not relation.apply_range(value).is_single_valued():
                for guess in _guesses(points, relation.range(), k):
                    narrower = self._equal(relation, [guess], [Row.atom(k)])
                    if (fixed := self._fixed(narrower, points)) is not None:
                        return fixed
                return None
        return relation if relation.is_injective() else None


_SET = isl.dim_type.set


def _guesses(points: isl.Set, wanted: isl.Set, k: int) -> Iterator[Row]:
    """Values for iterator `k`, so that a loop's first iteration is the first one still wanted."""
    firsts = [row_of(aff) for _, aff in wanted.dim_min(k).get_pieces()]
    starts = [
        Row.atom(level) - row_of(aff)
        for level in range(points.dim(_SET))
        for _, aff in points.dim_min(level).get_pieces()
    ]
    shifted = [start + first for start in [*starts, Row()] for first in firsts]
    return iter(dict.fromkeys([*shifted, *map(Row.atom, range(points.dim(_SET)))]))
