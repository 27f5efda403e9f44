"""A target whose loops were transformed, put back in the source's statements and iterators.

Affine MLIR keeps no record of which instance a store is, but its subscripts tell: an instance is
one of the source's if it reads and writes the same elements. An iterator that no subscript shows,
such as a stencil's time step, is taken to be one of the loops, counted from where it starts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import islpy as isl

from recover.analysis.workspace import Workspace, domain_of
from recover.codegen.sizes import parameters_of
from recover.formats.mlir.statements import Copy, functions_of, restated
from recover.formats.mlir.twins import Twins, dates_of
from recover.formats.relations import anonymous
from recover.formats.scop import Scop, Stage
from recover.model import c_types
from recover.model.body import Call, Literal, Operation
from recover.model.domain import EVERYWHERE
from recover.model.errors import InputError, Location
from recover.model.flat import FlatSchedule, FlatStatement
from recover.model.kernel import Access, Computation, Kernel
from recover.model.row import Row
from recover.model.steps.phrases import listing

_PAIRINGS = 16
_Element = tuple[str, bool, tuple[Row, ...]]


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
            matcher = _Matcher(source, target, arrays, parameters)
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
        points = _points(workspace, own, source)
        return (
            len(own.iterators or ()) == len(other.iterators or ())
            and points.is_equal(_points(workspace, other, source))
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

    def is_same(one: _Element, two: _Element) -> bool:
        if one[:2] != two[:2] or len(one[2]) != len(two[2]):
            return False
        left, right = (
            workspace.map("", iterators, element[2]).intersect_domain(points)
            for element in (one, two)
        )
        return left.is_equal(right)

    owns, others = _elements(own, {}, {}), _elements(other, {}, {})
    return all(
        one in seconds or any(is_same(one, two) for two in seconds)
        for firsts, seconds in ((owns, others), (others, owns))
        for one in firsts
    )


def _points(workspace: Workspace, statement: FlatStatement, source: Kernel) -> isl.Set:
    domain = (statement.domain or EVERYWHERE) & source.context
    return workspace.set("", anonymous(len(statement.iterators or ())), domain)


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
    nodes = list(computation.nodes())
    return sorted(
        [node.operator for node in nodes if isinstance(node, Operation)]
        + [node.function for node in nodes if isinstance(node, Call)]
        + [f"{node.value:.5g}" for node in nodes if isinstance(node, Literal)]
    )


def _untold(name: str) -> str:
    return (
        f"cannot tell which instance of {name} each store is: its subscripts leave an iterator"
        " open, and no loop simply counts that one"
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
        self._unclaimed = {n: _points(self._workspace, s, source) for n, s in self._wholes.items()}
        self._copies: dict[str, list[Copy]] = {name: [] for name in self._wholes}
        with self._workspace.query("which instances of the source look alike"):
            self._twins = {
                c.statement: Twins(self._workspace, self._wholes[c.statement], c)
                for c in source.computations
            }
        self.pairs: list[tuple[Computation, Computation]] = []
        """Statements of the source, each with a store that was taken for it."""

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
                if not self._twins[name].keep_order(dates_of(self._workspace, found)):
                    raise stores[0].error(_untold(name))
            statements.append(replace(found, domain=whole.domain, span=stores[0].span))
        return tuple(statements)

    def _claim(self, store: FlatStatement, computation: Computation) -> None:
        points = _points(self._workspace, store, self._source)
        if points.is_empty():
            return
        operators = _operators(computation)
        cause = "no statement of the source accesses what this store and its loads do"
        for candidate in sorted(
            self._source.computations, key=lambda c: _operators(c) != operators
        ):
            name = candidate.statement
            for relation in self._relations(points, computation, candidate):
                if (fixed := self._fixed(relation, store, points, self._twins[name])) is not None:
                    self._add_copies(name, store, fixed)
                    self.pairs.append((candidate, computation))
                    return
                if not relation.is_single_valued():
                    cause = _untold(name)
        raise store.error(cause)

    def _add_copies(self, name: str, store: FlatStatement, relation: isl.Map) -> None:
        self._unclaimed[name] = self._unclaimed[name].subtract(relation.range())
        self._copies[name] += (
            Copy(len(store.iterators or ()), domain_of(where) & piece.guard, piece.rows, instance)
            for where, instance in functions_of(relation)
            for piece in store.pieces
        )

    def _relations(
        self, points: isl.Set, own: Computation, other: Computation
    ) -> Iterator[isl.Map]:
        """From the store's instances to unclaimed ones of the source's statement that do alike."""
        owns, others = _elements(own, self._arrays, self._values), _elements(other, {}, {})
        if {element[:2] for element in owns} != {element[:2] for element in others}:
            return
        anything = isl.Map.from_domain_and_range(points, self._unclaimed[other.statement])
        values = [row.substitute(self._values) for row in own.index_rows()]
        for relation in islice(self._pairings(anything, points, owns, others, set()), _PAIRINGS):
            if relation.is_single_valued() or other.body is None:
                yield relation
            elif len(values) == len(other.index_rows()):
                yield self._equal(relation, values, other.index_rows())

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

    def _fixed(
        self, relation: isl.Map, store: FlatStatement, points: isl.Set, twins: Twins
    ) -> isl.Map | None:
        """The relation with a value for each iterator that it leaves open."""
        if not points.is_subset(relation.domain()):
            return None
        count = relation.dim(isl.dim_type.out)
        for k in range(count):
            value = self._workspace.map("", anonymous(count), [Row.atom(k)])
            if not relation.apply_range(value).is_single_valued():
                for guess in twins.guesses(store, points, relation.range(), k):
                    narrower = self._equal(relation, [guess], [Row.atom(k)])
                    if (fixed := self._fixed(narrower, store, points, twins)) is not None:
                        return fixed
                return None
        dates = dates_of(self._workspace, store).apply_domain(relation)
        return relation if relation.is_injective() and twins.keep_order(dates) else None
