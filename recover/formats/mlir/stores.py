"""Taking each store of a target for some instances of one of the source's statements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, takewhile

import islpy as isl

from recover.analysis.workspace import Workspace, domain_of
from recover.codegen.sizes import parameters_of
from recover.formats.mlir.statements import Copy, functions_of, restated
from recover.formats.mlir.twins import Twins, dates_of
from recover.formats.relations import anonymous
from recover.formats.scop import Scop
from recover.model.body import Call, Literal, Operation
from recover.model.domain import EVERYWHERE
from recover.model.flat import FlatSchedule, FlatStatement
from recover.model.kernel import Access, Computation, Kernel
from recover.model.row import Row

_PAIRINGS = 16
Element = tuple[str, bool, tuple[Row, ...]]


def points_of(workspace: Workspace, statement: FlatStatement, source: Kernel) -> isl.Set:
    domain = (statement.domain or EVERYWHERE) & source.context
    return workspace.set("", anonymous(len(statement.iterators or ())), domain)


def is_read(access: Access) -> bool:
    return not access.is_write


def elements_of(
    computation: Computation, arrays: dict[str, str], values: dict[int | str, Row]
) -> list[Element]:
    """Distinct accesses, the writes first."""
    elements = (
        (
            arrays.get(access.array, access.array),
            access.is_write,
            tuple(row.substitute(values) for row in access.subscripts if row is not None),
        )
        for access in sorted(computation.accesses or (), key=is_read)
    )
    return list(dict.fromkeys(elements))


def _operators(computation: Computation) -> list[str]:
    nodes = list(computation.nodes())
    return sorted(
        [node.operator for node in nodes if isinstance(node, Operation)]
        + [node.function for node in nodes if isinstance(node, Call)]
        + [f"{node.value:.5g}" for node in nodes if isinstance(node, Literal)]
    )


def _shared_loops(first: Sequence[Row], second: Sequence[Row]) -> int:
    """The number of iterators in the rows that two vectors both start with."""
    common = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return len({atom for row, _ in common for atom in row.atoms() if isinstance(atom, int)})


def _untold(name: str) -> str:
    return (
        f"cannot tell which instance of {name} each store is: its subscripts leave an iterator"
        " open, and no loop simply counts that one"
    )


class Matcher:
    def __init__(
        self, source: Kernel, target: Scop, arrays: dict[str, str], parameters: dict[str, str]
    ) -> None:
        self._source, self._target, self._arrays = source, target, arrays
        self._values: dict[int | str, Row] = {old: Row.atom(n) for old, n in parameters.items()}
        others = [parameters.get(name, name) for name in target.stages[-1].flat.parameters]
        self._workspace = Workspace(tuple(dict.fromkeys((*parameters_of(source), *others))))
        self._wholes = {s.name: s for s in FlatSchedule.of(source.schedule).statements}
        self._unclaimed = {
            n: points_of(self._workspace, s, source) for n, s in self._wholes.items()
        }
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
        # A store that cannot be placed alone gets a second turn, after those in the same loops.
        waiting = [store for store in stores if self._claim(store, computations[store.name])]
        for store in waiting:
            if cause := self._claim(store, computations[store.name]):
                raise store.error(cause)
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

    def _claim(self, store: FlatStatement, computation: Computation) -> str | None:
        """Take the store for some instances of a statement, or say why that cannot be done."""
        store, operators = store.substitute(self._values), _operators(computation)
        candidates = sorted(self._source.computations, key=lambda c: _operators(c) != operators)
        cause = "no statement of the source accesses what this store and its loads do"
        with self._workspace.query(f"which statement of the source {store.name} is"):
            points = points_of(self._workspace, store, self._source)
            if points.is_empty():
                return None
            for candidate in candidates:
                for relation in self._relations(points, computation, candidate):
                    if self._place(relation, store, points, candidate):
                        self.pairs.append((candidate, computation))
                        return None
                    if not relation.is_single_valued():
                        cause = _untold(candidate.statement)
        return cause

    def _place(
        self, relation: isl.Map, store: FlatStatement, points: isl.Set, candidate: Computation
    ) -> bool:
        name = candidate.statement
        for known in chain([()], self._shown_by_neighbours(name, store)):
            twins = self._twins[name]
            if known:
                twins = Twins(self._workspace, self._wholes[name], candidate, len(known))
            narrower = self._equal(relation, known, [Row.atom(k) for k in range(len(known))])
            if (fixed := self._fixed(narrower, store, points, twins)) is not None:
                self._twins[name] = twins
                self._add_copies(name, store, fixed)
                return True
        return False

    def _shown_by_neighbours(self, name: str, store: FlatStatement) -> Iterator[tuple[Row, ...]]:
        """Outer iterators, from stores in the same loops whose subscripts leave no doubt.

        `sum = 0` does not tell its `i`, but the `sum += A[i][j]` that follows does.
        """
        own = self._wholes[name].pieces[0].rows
        for other in (other for other, twins in self._twins.items() if not twins):
            shared = _shared_loops(own, self._wholes[other].pieces[0].rows)
            for copy in self._copies[other]:
                known = copy.instance[:shared]
                levels = {a for row in known for a in row.atoms() if isinstance(a, int)}
                if levels and levels <= set(range(_shared_loops(copy.rows, store.pieces[0].rows))):
                    yield known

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
        owns, others = elements_of(own, self._arrays, self._values), elements_of(other, {}, {})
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
        owns: list[Element],
        others: list[Element],
        used: set[Element],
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
