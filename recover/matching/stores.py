"""Taking each statement of a target for some instances of one of the source's statements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, takewhile

import islpy as isl

from recover.analysis.copies import Copy, functions_of, restated
from recover.analysis.relations import anonymous
from recover.matching.twins import Twins, dates_of
from recover.matching.work import Equations, Work
from recover.model.domain import EVERYWHERE
from recover.model.flat import FlatSchedule, FlatStatement
from recover.model.kernel import Kernel
from recover.model.row import Row
from recover.model.scop import Scop
from recover.model.workspace import Workspace, domain_of

_PAIRINGS = 16


def points_of(workspace: Workspace, statement: FlatStatement, source: Kernel) -> isl.Set:
    domain = (statement.domain or EVERYWHERE) & source.context
    return workspace.set("", anonymous(len(statement.iterators or ())), domain)


def _shared_loops(first: Sequence[Row], second: Sequence[Row]) -> int:
    """The number of iterators in the rows that two vectors both start with."""
    common = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return len({atom for row, _ in common for atom in row.atoms() if isinstance(atom, int)})


def _untold(name: str) -> str:
    return (
        f"cannot tell which instance of {name} each one here is: its subscripts leave an iterator"
        " open, and no loop simply counts that one"
    )


class Matcher:
    """The target must already have the source's names for its arrays and sizes."""

    def __init__(self, workspace: Workspace, source: Kernel, target: Scop) -> None:
        self._workspace, self._source, self._target = workspace, source, target
        self._wholes = {s.name: s for s in FlatSchedule.of(source.schedule).statements}
        self._works = {c.statement: Work.of(c) for c in source.computations}
        self._with_copies = {c.statement for c in source.computations if c.webs}
        self._unclaimed = {n: points_of(workspace, s, source) for n, s in self._wholes.items()}
        self._copies: dict[str, list[Copy]] = {name: [] for name in self._wholes}
        with workspace.query("which instances of the source look alike"):
            self._twins = {n: Twins(workspace, s, self._works[n]) for n, s in self._wholes.items()}
        self.pairs: list[tuple[str, str]] = []
        """Statements of the source, each with one of the target that was taken for it."""

    def statements(self) -> tuple[FlatStatement, ...]:
        works = {c.statement: Work.of(c) for c in self._target.computations}
        stores = self._target.stages[-1].flat.statements
        # A store that cannot be placed alone gets a second turn, after those in the same loops.
        waiting = [s for s in stores if not self._claim(s, works[s.name], can_wait=True)]
        for store in waiting:
            if not self._claim(store, works[store.name], can_wait=False):
                raise store.error(self._mismatch(store, works[store.name]))
        statements = []
        for name, whole in self._wholes.items():
            place = next((s for s in stores if (name, s.name) in self.pairs), stores[0])
            with self._workspace.query(f"when the target runs {name}"):
                found = restated(self._workspace, whole, self._copies[name])
                if found is None or not self._unclaimed[name].is_empty():
                    raise place.error(f"found no match in the target for some instances of {name}")
                if not self._twins[name].keep_order(dates_of(self._workspace, found)):
                    raise place.error(_untold(name))
            statements.append(replace(found, domain=whole.domain, span=place.span))
        return tuple(statements)

    def _claim(self, store: FlatStatement, work: Work, can_wait: bool) -> bool:
        """Take the store for some instances of a statement, if that can be done."""
        with self._workspace.query(f"which statement of the source {store.name} is"):
            points = points_of(self._workspace, store, self._source)
            return points.is_empty() or any(
                self._place(relation, store, points, name, can_wait)
                for name, own in self._works.items()
                for relation in self._relations(points, self._unclaimed[name], work, own)
            )

    def _relations(
        self, points: isl.Set, instances: isl.Set, own: Work, other: Work
    ) -> Iterator[isl.Map]:
        anything = isl.Map.from_domain_and_range(points, instances)
        return islice(Equations(self._workspace, points).alike(anything, own, other), _PAIRINGS)

    def _mismatch(self, store: FlatStatement, work: Work) -> str:
        """Why a store could not be claimed, by the statement that comes nearest to it."""
        with self._workspace.query(f"how {store.name} differs from the source"):
            points = points_of(self._workspace, store, self._source)

            def nearest(own: Work, anywhere: bool) -> tuple[str, isl.Map] | None:
                found = (
                    (name, relation)
                    for name, free in self._unclaimed.items()
                    for among in [isl.Set.universe(free.get_space()) if anywhere else free]
                    for relation in self._relations(points, among, own, self._works[name])
                )
                return next(found, None)

            if (near := nearest(work, False)) and not near[1].is_single_valued():
                return _untold(near[0])
            if near := near or nearest(work, True):
                return f"this does what {near[0]} does, but for other instances, or more often"
            if near := nearest(work.accesses_only(), True):
                return f"this accesses what {near[0]} does, with other arithmetic or constants"
        return "no statement of the source accesses the elements that this one does"

    def _place(
        self, relation: isl.Map, store: FlatStatement, points: isl.Set, name: str, can_wait: bool
    ) -> bool:
        equations = Equations(self._workspace, points)
        shown = self._shown_by_neighbours(name, store)
        if name in self._with_copies and self._twins[name]:
            # Its twins set different copies, so their order in the source says nothing.
            choices = chain(shown, [] if can_wait else [()])
        else:
            choices = chain([()], shown)
        for known in choices:
            twins = self._twins[name]
            if known:
                twins = Twins(self._workspace, self._wholes[name], self._works[name], len(known))
            narrower = equations.equal(relation, known, [*map(Row.atom, range(len(known)))])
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
        self.pairs.append((name, store.name))
        count = len(store.iterators or ())
        self._copies[name] += (
            Copy(count, domain_of(where) & piece.guard, piece.rows, instance, piece.marks)
            for where, instance in functions_of(relation)
            for piece in store.pieces
        )

    def _fixed(
        self, relation: isl.Map | None, store: FlatStatement, points: isl.Set, twins: Twins
    ) -> isl.Map | None:
        """The relation with a value for each iterator that it leaves open."""
        if relation is None:
            return None
        count, equations = relation.dim(isl.dim_type.out), Equations(self._workspace, points)
        for k in range(count):
            value = self._workspace.map("", anonymous(count), [Row.atom(k)])
            if not relation.apply_range(value).is_single_valued():
                for guess in twins.guesses(store, points, relation.range(), k):
                    narrower = equations.equal(relation, [guess], [Row.atom(k)])
                    if (fixed := self._fixed(narrower, store, points, twins)) is not None:
                        return fixed
                return None
        dates = dates_of(self._workspace, store).apply_domain(relation)
        return relation if relation.is_injective() and twins.keep_order(dates) else None
