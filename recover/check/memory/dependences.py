"""A kernel's memory-based dependences, and which schedules keep them.

Two instances depend on each other if they touch one element and at least one of them writes it.
Each copy of a private variable is memory of its own, and updates that may be reassociated commute.
Nothing is computed before it is needed and every answer is kept, by statement pair and rows, so a
schedule that differs from an earlier one by a step costs only what that step changed.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, reduce
from itertools import chain, product
from typing import NamedTuple

import islpy as isl

from recover.check.cells import by_whole
from recover.check.memory import collisions
from recover.check.memory.collisions import Collisions, concurrent_marks, shared_rows
from recover.check.memory.pairs import Pairs, PairSpace
from recover.poly.domain import NOWHERE, Domain
from recover.poly.marks import Mark
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.findings import GIVEN, NO_ARRAY, Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import Workspace
from recover.support.errors import InputError

Cause = tuple[str, str]
"""A kind of dependence and an array."""
_AS_GIVEN: Cause = GIVEN, NO_ARRAY


class Fault(NamedTuple):
    """Dependent `pairs` that are out of order or, with a `mark`, run at the same time."""

    source: Statement
    sink: Statement
    cause: Cause
    pairs: Pairs
    mark: Mark | None


class DependenceTest:
    """For a kernel that has accesses. An object serves one thread."""

    def __init__(self, kernel: Kernel) -> None:
        if not kernel.has_accesses:
            raise InputError(
                "dependences need the array accesses, and this source has none;"
                " C, OpenScop, JSCoP and MLIR files have them, among others"
            )
        self.kernel = kernel
        self._computations = {c.statement: c for c in kernel.computations}
        self._originals = by_whole(kernel.schedule)
        self._given = {
            (c.statement, sink): pairs for c in kernel.computations for sink, pairs in c.dependents
        }
        self._causes = cache(self._causes_between)
        self._conflicts = dict.fromkeys(self._conflicting_statements())
        self._variants: dict[Hashable, DependenceTest] = {}
        self._start(kernel.parameters)

    def _start(self, parameters: Sequence[str]) -> None:
        self.workspace = Workspace(tuple(dict.fromkeys(parameters)))
        self._spaces: dict[tuple[int, int], PairSpace] = {}
        self._pairs: dict[Hashable, Pairs] = {}
        self._live_ranges: dict[str, Callable[[Schedule], bool] | None] = {}

    def variant(self, change: Callable[[Kernel], Kernel]) -> DependenceTest:
        """The test for the changed kernel, which is kept too."""
        if change not in self._variants:
            self._variants[change] = DependenceTest(change(self.kernel))
        return self._variants[change]

    def is_legal(self, schedule: Schedule) -> bool:
        """Whether every instance runs after all those it depends on, and never beside one."""
        return next(self.faults(schedule), None) is None

    def violations(self, schedule: Schedule, races_only: bool = False) -> Iterator[Violation]:
        """A small example for each dependence, by statements, kind and array, that is broken."""
        for source, sink, cause, wrong, mark in self.faults(schedule, races_only):
            accesses = self._causes(source.whole, sink.whole)[cause]
            yield collisions.witness(source, sink, accesses, wrong, mark)

    def faults(self, schedule: Schedule, races_only: bool = False) -> Iterator[Fault]:
        """A broken order is none for a scratch variable whose live ranges stay intact."""
        seen, is_intact = set(), dict[str, bool]()
        misordered = () if races_only else ((*link, None) for link in self.broken(schedule))
        for source, sink, mark in chain(misordered, self.races(schedule)):
            for cause in self._causes(source.whole, sink.whole):
                key, array = (source.whole, sink.whole, cause), cause[1]
                if key not in seen and (wrong := self.wrong(source, sink, cause, mark)):
                    if not mark and array not in is_intact:
                        is_intact[array] = self._keeps_live_ranges(array, schedule)
                    if mark or not is_intact[array]:
                        seen.add(key)
                        yield Fault(source, sink, cause, wrong, mark)

    def broken(self, schedule: Schedule) -> Iterator[tuple[Statement, Statement]]:
        """The statements or pieces, source then sink, with dependent instances out of order."""
        return (link for link in self.links(schedule) if not self.keeps(*link))

    def keeps(self, source: Statement, sink: Statement) -> bool:
        """Whether two statements, placed as given, keep the dependences from one to the other."""
        rows, in_order = shared_rows(source, sink), source.beta < sink.beta
        if in_order and not rows:
            return True
        [a, *cut], [b, *cut_too] = self._originals[source.whole], self._originals[sink.whole]
        if not (cut or cut_too) and (rows, in_order) == (shared_rows(a, b), a.beta < b.beta):
            return True
        return not self.wrong(source, sink, None, None)

    def _keeps_live_ranges(self, array: str, schedule: Schedule) -> bool:
        from recover.check.memory.live_ranges import LiveRanges  # A legal order needs none.

        if array not in self._live_ranges:
            keeps: Callable[[Schedule], bool] | None = None
            if LiveRanges.apply_to(self.kernel, array):
                with self.workspace.query(f"where the values of {array} flow"):
                    ranges = LiveRanges(self.workspace, self.kernel, array)
                    keeps = ranges.are_intact if ranges.is_scratch else None
            self._live_ranges[array] = keeps
        with self.workspace.query(f"whether the iterations can share {array}"):
            return (keeps := self._live_ranges[array]) is not None and keeps(schedule)

    def races(self, schedule: Schedule) -> Iterator[tuple[Statement, Statement, Mark]]:
        """The statements or pieces, source then sink, whose dependence a marked loop carries."""
        for link in self.links(schedule) if schedule.marks else ():
            yield from ((*link, m) for m in concurrent_marks(*link) if self.wrong(*link, None, m))

    def wrong(
        self, source: Statement, sink: Statement, cause: Cause | None, mark: Mark | None
    ) -> Pairs | None:
        """Some dependent pairs that the marked loop carries or, with no mark, that are reversed."""
        if mark:
            pairs = self.open_at(source, sink, mark.level, cause)
            rows = source.alpha[mark.level], sink.alpha[mark.level]
            return pairs.forward(rows) or pairs.backward(rows)
        pairs = self.between(source, sink, cause)
        for rows in shared_rows(source, sink):
            if backward := pairs.backward(rows):
                return backward
            pairs = pairs.tied(rows)
        return pairs if pairs and source.beta >= sink.beta else None

    def links(self, schedule: Schedule) -> list[tuple[Statement, Statement]]:
        """The statements or pieces of a schedule, source then sink, that may have a dependence."""
        if not set(schedule.parameters) <= set(self.workspace.parameters):
            self._start([*self.workspace.parameters, *schedule.parameters])
        pieces = by_whole(schedule)
        if pieces.keys() != self._originals.keys():
            raise InputError("the schedule and the kernel have different statements")
        return [link for a, b in self._conflicts for link in product(pieces[a], pieces[b])]

    def between(self, source: Statement, sink: Statement, cause: Cause | None = None) -> Pairs:
        """{ (x, y) : x and y conflict, and the kernel runs x first }, for one cause or for all."""
        names = source.whole, sink.whole
        if (key := (*names, cause)) not in self._pairs:
            causes = self._causes(*names)
            accesses = causes.get(cause, []) if cause else [*chain(*causes.values())]
            given = self._given.get(names, NOWHERE) if cause in (None, _AS_GIVEN) else NOWHERE
            self._pairs[key] = self._dependent(source, sink, accesses, given)
        whole = self._pairs[key]
        if not (source.cuts or sink.cuts):
            return whole
        if (cut := (whole, source.name, source.cuts, sink.name, sink.cuts)) not in self._pairs:
            with self.workspace.query(f"the dependences from {source.name} to {sink.name}"):
                points = whole.points & whole.space.within(source.guard, sink.guard)
            self._pairs[cut] = Pairs(whole.space, points)
        return self._pairs[cut]

    def open_at(
        self, source: Statement, sink: Statement, level: int, cause: Cause | None = None
    ) -> Pairs:
        """The dependent instances that the loops outside a level, which both are in, leave tied."""
        outer = zip(source.alpha[:level], sink.alpha, strict=False)
        return reduce(Pairs.tied, outer, self.between(source, sink, cause))

    def _conflicting_statements(self) -> list[tuple[str, str]]:
        """The statements that share a written array, where the first can run before the second."""
        users: dict[str, dict[str, bool]] = {}
        for name in self._originals:
            for access in self._computations[name].accesses or ():
                writes = users.setdefault(access.array, {})
                writes[name] = writes.get(name, False) or access.is_write
        found = set(self._given)
        for writes in users.values():
            for writer, other in product(filter(writes.__getitem__, writes), writes):
                found |= {(writer, other), (other, writer)}
        first = {name: min(s.beta[0] for s in own) for name, own in self._originals.items()}
        last = {name: max(s.beta[0] for s in own) for name, own in self._originals.items()}
        rank = {name: place for place, name in enumerate(self._originals)}
        possible = [(a, b) for a, b in found if first[a] <= last[b] and self._causes(a, b)]
        return sorted(possible, key=lambda names: (rank[names[0]], rank[names[1]]))

    def _causes_between(self, source: str, sink: str) -> dict[Cause, Collisions]:
        """The accesses that can collide, by kind of dependence and array."""
        causes: dict[Cause, Collisions] = {_AS_GIVEN: []} if (source, sink) in self._given else {}
        first, second = self._computations[source], self._computations[sink]
        commuting = first.reduced if first.reduction == second.reduction else None
        for writes, kind in collisions.KINDS.items():
            for a, b in product(first.accesses or (), second.accesses or ()):
                if a.array != b.array or (a.is_write, b.is_write) != writes:
                    continue
                commute = a.array == commuting == second.reduced
                if not commute and first.web_of(a.array) == second.web_of(a.array):
                    causes.setdefault((kind, a.array), []).append((a, b))
        return causes

    def _dependent(
        self, source: Statement, sink: Statement, accesses: Collisions, given: Domain
    ) -> Pairs:
        shape, own = (len(source.iterators), len(sink.iterators)), self._computations[source.whole]
        space = self._spaces.setdefault(shape, PairSpace(self.workspace, *shape))
        distinct = {
            (
                own.web_of(both[0].array).rows,
                *((a.subscripts, a.guard, a.elements) for a in both),
            ): both
            for both in accesses
        }
        orders = tuple(
            (a.instances, b.instances, shared_rows(a, b), a.beta < b.beta)
            for a, b in product(self._originals[source.whole], self._originals[sink.whole])
        )
        # Long kernels repeat themselves, and pairs of statements that look alike share one answer.
        key = (shape, tuple(distinct), given, orders)
        if key not in self._pairs:
            with self.workspace.query(f"the dependences from {source.whole} to {sink.whole}"):
                points = space.where(given)
                for both in distinct.values():
                    copy = own.web_of(both[0].array).rows
                    same_copy = collisions.agreeing(space, zip(copy, copy, strict=True))
                    points = points.union(collisions.touching(space, *both).intersect(same_copy))
                points = points.coalesce()
                parts = (
                    collisions.ordered(space, points.intersect(space.within(a, b)), loops, in_order)
                    for a, b, loops, in_order in orders
                )
                points = reduce(isl.Set.union, parts).intersect(space.where(self.kernel.context))
                self._pairs[key] = Pairs(space, points.coalesce())
        return self._pairs[key]
