"""A kernel's memory-based dependences, and which schedules keep them.

Two instances depend on each other if they touch one element and at least one of them writes it.
Each copy of a private variable is memory of its own, and updates that may be reassociated commute.
Nothing is computed before it is needed and every answer is kept, by statement pair and rows, so a
schedule that differs from an earlier one by a step costs only what that step changed.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import reduce
from itertools import chain, product

import islpy as isl

from recover.analysis.collisions import (
    KINDS,
    Collisions,
    agreeing,
    by_whole,
    concurrent_marks,
    ordered,
    same_element,
    shared_rows,
    witness,
)
from recover.analysis.live_ranges import LiveRanges
from recover.analysis.pairs import Pairs, PairSpace, Rows
from recover.analysis.privatization import Webs, scratch_webs
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.marks import PARALLEL, UNMARKED, VECTORIZE, Mark
from recover.poly.schedule import Path, Schedule, Statement, shared_loops
from recover.poly.scop.findings import GIVEN, NO_ARRAY, Band, Dependence, Distance, Violation
from recover.poly.scop.kernel import Access, Kernel
from recover.poly.workspace import Workspace, isl_name
from recover.support.errors import InputError, UndecidedError

_Cause = tuple[str, str]
"""A kind of dependence and an array."""
_AS_GIVEN: _Cause = GIVEN, NO_ARRAY


class Dependences:
    """The dependences of a kernel that has accesses. An object serves one thread."""

    def __init__(self, kernel: Kernel) -> None:
        if not kernel.has_accesses:
            raise InputError(
                "dependences need the array accesses, and this source has none;"
                " C, OpenScop, JSCoP and MLIR files have them, among others"
            )
        self.kernel = kernel
        self._computations = {c.statement: c for c in kernel.computations}
        self._accesses = {c.statement: c.accesses or () for c in kernel.computations}
        self._scratch: dict[str, Webs] = {}
        self._reordered: dict[tuple[str, tuple[Statement, ...]], bool] = {}
        self._originals = by_whole(kernel.schedule)
        self._given = {
            (c.statement, sink): pairs for c in kernel.computations for sink, pairs in c.dependents
        }
        self._conflicts = dict.fromkeys(self._conflicting_statements())
        self._start(kernel.parameters)

    def _start(self, parameters: Sequence[str]) -> None:
        self.workspace = Workspace(tuple(dict.fromkeys(parameters)))
        self._spaces: dict[tuple[int, int], PairSpace] = {}
        self._pairs: dict[tuple[str, str, Domain, Domain, _Cause | None], Pairs] = {}
        self._alike: dict[Hashable, Pairs] = {}

    def is_legal(self, schedule: Schedule) -> bool:
        """Whether every instance runs after all those it depends on, and never beside one."""
        if self.kernel.variables is not None:
            return next(self._faults(schedule), None) is None
        return next(chain(self.broken(schedule), self._races(schedule)), None) is None

    def broken(self, schedule: Schedule) -> Iterator[tuple[Statement, Statement]]:
        """The statements or pieces, source then sink, with dependent instances out of order."""
        return (link for link in self.links(schedule) if not self.keeps(*link))

    def keeps(self, source: Statement, sink: Statement) -> bool:
        """Whether two statements, placed as given, keep the dependences from one to the other."""
        rows, in_order = shared_rows(source, sink), source.beta < sink.beta
        if in_order and not rows:
            return True
        [old_source, *cut], [old_sink, *cut_too] = (
            self._originals[s.whole] for s in (source, sink)
        )
        as_before = in_order == (old_source.beta < old_sink.beta) and not (cut or cut_too)
        if as_before and rows == shared_rows(old_source, old_sink):
            return True
        return not self._misplaced(source, sink, None)

    def violations(self, schedule: Schedule) -> Iterator[Violation]:
        """A small example for each dependence, by statements, kind and array, that is broken."""
        for source, sink, cause, wrong, mark in self._faults(schedule):
            yield witness(source, sink, self._causes(source.whole, sink.whole)[cause], wrong, mark)

    def _faults(
        self, schedule: Schedule
    ) -> Iterator[tuple[Statement, Statement, _Cause, Pairs, Mark | None]]:
        seen = set()
        misordered = ((*link, None) for link in self.broken(schedule))
        for source, sink, mark in chain(misordered, self._races(schedule)):
            for cause in self._causes(source.whole, sink.whole):
                if (source.whole, sink.whole, cause) in seen:
                    continue
                if wrong := self._wrong(source, sink, cause, mark):
                    seen.add((source.whole, sink.whole, cause))
                    if mark or not self._keeps_live_ranges(cause[1], schedule):
                        yield source, sink, cause, wrong, mark

    def _keeps_live_ranges(self, array: str, schedule: Schedule) -> bool:
        """Whether the array is scratch space, which the iterations only use in another order."""
        if array not in self._scratch:
            self._scratch[array] = scratch_webs(self.kernel, array)
        if not (webs := self._scratch[array]):
            return False
        key = array, tuple(s for s in schedule if s.whole in webs)
        if key not in self._reordered:
            self._reordered[key] = LiveRanges(self.kernel, schedule, webs).leaves_the_same()
        return self._reordered[key]

    def breaks(self, schedule: Schedule, violation: Violation) -> bool:
        """Whether a schedule breaks the dependence of which `violation` is an example."""
        pieces, cause = by_whole(schedule), (violation.kind, violation.array)
        if cause not in self._causes(violation.source.statement, violation.sink.statement):
            return False
        links = product(pieces[violation.source.statement], pieces[violation.sink.statement])
        return any(
            self._wrong(*link, cause, mark)
            for link in links
            for mark in (None, *concurrent_marks(*link))
        )

    def racing_loops(self, schedule: Schedule, kind: str) -> list[Path]:
        """The loops that have a mark of this kind and carry a dependence."""
        races = self._races(schedule)
        return sorted({s.beta[: mark.level + 1] for s, _, mark in races if mark.kind == kind})

    def _races(self, schedule: Schedule) -> Iterator[tuple[Statement, Statement, Mark]]:
        for link in self.links(schedule) if schedule.marks else ():
            yield from ((*link, m) for m in concurrent_marks(*link) if self._wrong(*link, None, m))

    def _wrong(
        self, source: Statement, sink: Statement, cause: _Cause | None, mark: Mark | None
    ) -> Pairs | None:
        """Dependent pairs that the marked loop carries or, without a mark, that are misplaced."""
        if mark is None:
            return self._misplaced(source, sink, cause)
        rows = source.alpha[mark.level], sink.alpha[mark.level]
        return self.open_at(source, sink, mark.level, cause).forward(rows)

    def _misplaced(self, source: Statement, sink: Statement, cause: _Cause | None) -> Pairs | None:
        """Some dependent pairs that run in the wrong order, if there are any."""
        pairs = self.between(source, sink, cause)
        for rows in shared_rows(source, sink):
            if backward := pairs.backward(rows):
                return backward
            pairs = pairs.tied(rows)
        return pairs if pairs and source.beta >= sink.beta else None

    def parallel_loops(self, schedule: Schedule) -> list[Path]:
        """The loops, run-once loops aside, whose iterations do not depend on each other."""
        loops = {s.beta[: level + 1] for s in schedule for level in s.real_levels()}
        for source, sink in self.links(schedule):
            rows = shared_rows(source, sink)
            levels = [k for k in range(len(rows)) if source.beta[: k + 1] in loops]
            for level in levels:
                pairs = self.open_at(source, sink, level)
                if pairs.forward(rows[level]) or pairs.backward(rows[level]):
                    loops.remove(source.beta[: level + 1])
        return sorted(loops)

    def parallelized(self, schedule: Schedule) -> Schedule:
        """The schedule with its outermost parallel loops marked, in nests that have no threads."""
        marks, unsafe = schedule.marks, self.kernel.thread_local_users()
        taken = [path for path, own in marks.items() if any(m.kind == PARALLEL for m in own)]
        for path in self.parallel_loops(schedule):
            members = schedule.beneath(path)
            is_nested = any(path[: len(p)] == p or p[: len(path)] == path for p in taken)
            in_lanes = any(
                m.kind == VECTORIZE and m.level < len(path) - 1 for m in members[0].marks
            )
            if not (is_nested or in_lanes or any(s.whole in unsafe for s in members)):
                taken.append(path)
                marks[path] = marks.get(path, UNMARKED) | {Mark(len(path) - 1, PARALLEL)}
        return schedule.with_marks(marks)

    def permutable_bands(self, schedule: Schedule) -> list[Band]:
        """The longest runs of two or more perfectly nested loops that may run in any order."""
        bands = []
        within: dict[Path, list[tuple[Statement, Statement]]] = {}
        for source, sink in self.links(schedule):
            for depth in range(shared_loops(source.beta, sink.beta)):
                within.setdefault(source.beta[: depth + 1], []).append((source, sink))
        for path, count in _perfect_nests(schedule):
            inside = within.get(path, [])
            while count > 1:
                length = self._band_length(inside, len(path) - 1, count)
                if length > 1:
                    bands.append(Band(path, length))
                path, count = (*path, *[0] * length), count - length
        return bands

    def _band_length(self, links: list[tuple[Statement, Statement]], start: int, most: int) -> int:
        for length in range(most):
            for source, sink in links:
                rows = (source.alpha[start + length], sink.alpha[start + length])
                if self.open_at(source, sink, start).backward(rows):
                    return max(length, 1)
        return most

    def __iter__(self) -> Iterator[Dependence]:
        """Every dependence, by source, sink, kind and array."""
        for names in self._conflicts:
            source, sink = (_whole(self._originals[name]) for name in names)
            rows = shared_rows(source, sink)
            for kind, array in self._causes(*names):
                if pairs := self.between(source, sink, (kind, array)):
                    with self.workspace.query(f"the dependences on {array}"):
                        text = str(_relation(source, sink, pairs))
                    yield Dependence(*names, kind, array, tuple(_distances(pairs, rows)), text)

    def relation(self, arrays: Collection[str] | None = None) -> isl.UnionMap:
        """The dependences on some arrays, or on all, as one map in the context of `workspace`."""
        total = isl.UnionMap.read_from_str(self.workspace.context, "{ }")
        for names in self._conflicts:
            source, sink = (_whole(self._originals[name]) for name in names)
            for cause in (c for c in self._causes(*names) if arrays is None or c[1] in arrays):
                with self.workspace.query(f"the dependences from {source.name} to {sink.name}"):
                    relation = _relation(source, sink, self.between(source, sink, cause))
                    total = total.union(relation.to_union_map())
        return total

    def links(self, schedule: Schedule) -> list[tuple[Statement, Statement]]:
        """The statements or pieces of a schedule, source then sink, that may have a dependence."""
        if not set(schedule.parameters) <= set(self.workspace.parameters):
            self._start([*self.workspace.parameters, *schedule.parameters])
        pieces = by_whole(schedule)
        if pieces.keys() != self._originals.keys():
            raise InputError("the schedule and the kernel have different statements")
        return [link for a, b in self._conflicts for link in product(pieces[a], pieces[b])]

    def may_link(self, source: Statement, sink: Statement) -> bool:
        """Whether `links` has these two."""
        return (source.whole, sink.whole) in self._conflicts

    def between(self, source: Statement, sink: Statement, cause: _Cause | None = None) -> Pairs:
        """The dependent instances of two statements or pieces, for one cause or for all."""
        key = (source.whole, sink.whole, source.guard, sink.guard, cause)
        if key not in self._pairs:
            causes = self._causes(source.whole, sink.whole)
            accesses = causes[cause] if cause else [a for each in causes.values() for a in each]
            given = self._given.get(key[:2]) if cause in (None, _AS_GIVEN) else None
            self._pairs[key] = self._dependent(source, sink, accesses, given)
        return self._pairs[key]

    def meet(self, source: Statement, sink: Statement, array: str) -> bool:
        """Whether an instance of the sink overwrites what one of the source wrote in the array."""
        cause = "output", array
        return cause in self._causes(source.whole, sink.whole) and bool(
            self.between(source, sink, cause)
        )

    def open_at(
        self, source: Statement, sink: Statement, level: int, cause: _Cause | None = None
    ) -> Pairs:
        """The dependent instances that the loops outside a level, which both are in, leave tied."""
        outer = zip(source.alpha[:level], sink.alpha, strict=False)
        return reduce(Pairs.tied, outer, self.between(source, sink, cause))

    def _conflicting_statements(self) -> list[tuple[str, str]]:
        """The statements that share a written array, where the first can run before the second."""
        users: dict[str, dict[str, bool]] = {}
        for name in self._originals:
            for access in self._accesses.get(name, ()):
                writes = users.setdefault(access.array, {})
                writes[name] = writes.get(name, False) or access.is_write
        found = {
            names
            for writes in users.values()
            for writer in filter(writes.__getitem__, writes)
            for other in writes
            for names in ((writer, other), (other, writer))
        }
        found.update(self._given)
        first = {name: min(s.beta[0] for s in own) for name, own in self._originals.items()}
        last = {name: max(s.beta[0] for s in own) for name, own in self._originals.items()}
        rank = {name: place for place, name in enumerate(self._originals)}
        possible = [(a, b) for a, b in found if first[a] <= last[b] and self._causes(a, b)]
        return sorted(possible, key=lambda names: (rank[names[0]], rank[names[1]]))

    def _causes(self, source: str, sink: str) -> dict[_Cause, Collisions]:
        """The accesses that can collide, by kind of dependence and array."""
        causes: dict[_Cause, Collisions] = {_AS_GIVEN: []} if (source, sink) in self._given else {}
        first, second = self._computations[source], self._computations[sink]
        commuting = first.reduced if first.reduction == second.reduction else None
        for writes, kind in KINDS.items():
            for a, b in product(self._accesses[source], self._accesses[sink]):
                if a.array != b.array or (a.is_write, b.is_write) != writes:
                    continue
                commute = a.array == commuting == second.reduced
                if not commute and first.web_of(a.array) == second.web_of(a.array):
                    causes.setdefault((kind, a.array), []).append((a, b))
        return causes

    def _dependent(
        self, source: Statement, sink: Statement, accesses: Collisions, given: Domain | None
    ) -> Pairs:
        shape = (len(source.iterators), len(sink.iterators))
        if shape not in self._spaces:
            self._spaces[shape] = PairSpace(self.workspace, *shape)
        space = self._spaces[shape]

        def same_cell(a: Access, b: Access) -> Domain:
            copy = self._computations[source.whole].web_of(a.array).rows
            return same_element(space, a, b) & agreeing(space, zip(copy, copy, strict=True))

        collisions = {(same_cell(a, b), a.guard, b.guard): 0 for a, b in accesses}
        if given is not None:
            collisions[given, EVERYWHERE, EVERYWHERE] = 0
        orders = tuple(
            (a.instances, b.instances, shared_rows(a, b), a.beta < b.beta)
            for a, b in product(self._originals[source.whole], self._originals[sink.whole])
        )
        # Long kernels repeat themselves, and pairs of statements that look alike share one answer.
        key = (shape, tuple(collisions), orders, source.guard, sink.guard)
        if key not in self._alike:
            with self.workspace.query(f"the dependences from {source.name} to {sink.name}"):
                parts = (space.where(c).intersect(space.within(a, b)) for c, a, b in collisions)
                points = reduce(isl.Set.union, parts).coalesce()
                points = points.intersect(space.within(source.guard, sink.guard))
                points = reduce(isl.Set.union, (ordered(space, points, *o) for o in orders))
                pairs = Pairs(space, points.intersect(space.where(self.kernel.context)).coalesce())
            self._alike[key] = pairs
        return self._alike[key]


def needs_named_sizes(kernel: Kernel, schedule: Schedule) -> bool:
    """Whether a schedule may be illegal at other sizes than the file's, as in `#define N 8`."""
    try:
        return bool(kernel.named_sizes) and not Dependences(kernel.for_any_size()).is_legal(
            schedule
        )
    except UndecidedError:
        return True


def _relation(source: Statement, sink: Statement, pairs: Pairs) -> isl.Map:
    relation = pairs.space.relation(pairs.points)
    for kind, statement in ((isl.dim_type.in_, source), (isl.dim_type.out, sink)):
        for position, name in enumerate(statement.iterators):
            relation = relation.set_dim_name(kind, position, isl_name(name))
        relation = relation.set_tuple_name(kind, isl_name(statement.whole))
    return relation


def _whole(pieces: list[Statement]) -> Statement:
    """The statement that was cut into these pieces, placed as the first is."""
    first = pieces[0]
    return Statement(first.whole, first.iterators, first.alpha, first.beta, first.domain)


def _distances(pairs: Pairs, loops: Sequence[Rows]) -> Iterator[Distance]:
    for rows in loops:
        # Only the pieces of a source that was itself cut can run backward here.
        for carried in filter(None, (pairs.forward(rows), pairs.backward(rows))):
            yield tuple(carried.extent(each) for each in loops)
        pairs = pairs.tied(rows)
    if pairs:
        yield ((0, 0),) * len(loops)


def _perfect_nests(schedule: Schedule) -> Iterator[tuple[Path, int]]:
    """Each longest chain of loops in which every loop but the last holds only the next."""
    pending = [child for child in schedule.tree().children if not isinstance(child, Statement)]
    while pending:
        outer = inner = pending.pop(0)
        while len(inner.children) == 1 and not isinstance(inner.children[0], Statement):
            inner = inner.children[0]
        yield outer.path, len(inner.path) - len(outer.path) + 1
        pending[:0] = [child for child in inner.children if not isinstance(child, Statement)]
