"""A kernel's memory-based dependences, and which schedules keep them.

Two instances depend on each other if they touch one element and at least one of them writes it.
Nothing is computed before it is needed and every answer is kept, by statement pair and rows, so a
schedule that differs from an earlier one by a step costs only what that step changed.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, product

import islpy as isl

from recover.analysis.pairs import Pairs, PairSpace, Rows
from recover.model.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.model.errors import InputError, UndecidedError
from recover.model.findings import Band, Dependence, Distance, Instance, Violation
from recover.model.kernel import Access, Kernel
from recover.model.marks import PARALLEL, UNMARKED, VECTORIZE, Mark
from recover.model.schedule import Path, Schedule, Statement, shared_loops
from recover.model.workspace import Workspace, isl_name

KINDS = {(True, False): "flow", (False, True): "anti", (True, True): "output"}
"""The kind of a dependence, by whether its source writes and whether its sink does."""

_Cause = tuple[str, str]
"""A kind of dependence and an array."""
_Collisions = list[tuple[Access, Access]]


def shared_rows(first: Statement, second: Statement) -> tuple[Rows, ...]:
    return tuple(
        zip(first.alpha[: shared_loops(first.beta, second.beta)], second.alpha, strict=False)
    )


class Dependences:
    """The dependences of a kernel that has accesses. An object serves one thread."""

    def __init__(self, kernel: Kernel) -> None:
        if not kernel.has_accesses:
            raise InputError(
                "dependences need the array accesses, and this source has none;"
                " C, OpenScop, JSCoP and MLIR files have them"
            )
        self.kernel = kernel
        self._accesses = {c.statement: c.accesses or () for c in kernel.computations}
        self._originals = _by_whole(kernel.schedule)
        self._conflicts = self._conflicting_statements()
        self._start(kernel.parameters)

    def _start(self, parameters: Sequence[str]) -> None:
        self.workspace = Workspace(tuple(dict.fromkeys(parameters)))
        self._spaces: dict[tuple[int, int], PairSpace] = {}
        self._pairs: dict[tuple[str, str, Domain, Domain, _Cause | None], Pairs] = {}
        self._alike: dict[Hashable, Pairs] = {}

    def is_legal(self, schedule: Schedule) -> bool:
        """Whether every instance runs after all those it depends on, and never beside one."""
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
        seen = set()
        misordered = ((*link, None) for link in self.broken(schedule))
        for source, sink, mark in chain(misordered, self._races(schedule)):
            for cause, accesses in self._causes(source.whole, sink.whole).items():
                if (source.whole, sink.whole, cause) in seen:
                    continue
                if wrong := self._wrong(source, sink, cause, mark):
                    seen.add((source.whole, sink.whole, cause))
                    yield _witness(source, sink, accesses, wrong, mark)

    def breaks(self, schedule: Schedule, violation: Violation) -> bool:
        """Whether a schedule breaks the dependence of which `violation` is an example."""
        pieces, cause = _by_whole(schedule), (violation.kind, violation.array)
        links = product(pieces[violation.source.statement], pieces[violation.sink.statement])
        return any(
            self._wrong(*link, cause, mark)
            for link in links
            for mark in (None, *_concurrent_marks(*link))
        )

    def racing_loops(self, schedule: Schedule, kind: str) -> list[Path]:
        """The loops that have a mark of this kind and carry a dependence."""
        races = self._races(schedule)
        return sorted({s.beta[: mark.level + 1] for s, _, mark in races if mark.kind == kind})

    def _races(self, schedule: Schedule) -> Iterator[tuple[Statement, Statement, Mark]]:
        for link in self.links(schedule) if schedule.marks else ():
            yield from ((*link, m) for m in _concurrent_marks(*link) if self._wrong(*link, None, m))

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

    def relation(self) -> isl.UnionMap:
        """All dependences as one map, in the context of `workspace`."""
        total = isl.UnionMap.read_from_str(self.workspace.context, "{ }")
        for names in self._conflicts:
            source, sink = (_whole(self._originals[name]) for name in names)
            with self.workspace.query(f"the dependences from {source.name} to {sink.name}"):
                relation = _relation(source, sink, self.between(source, sink))
                total = total.union(relation.to_union_map())
        return total

    def links(self, schedule: Schedule) -> list[tuple[Statement, Statement]]:
        """The statements or pieces of a schedule, source then sink, that may have a dependence."""
        if not set(schedule.parameters) <= set(self.workspace.parameters):
            self._start([*self.workspace.parameters, *schedule.parameters])
        pieces = _by_whole(schedule)
        if pieces.keys() != self._originals.keys():
            raise InputError("the schedule and the kernel have different statements")
        return [link for a, b in self._conflicts for link in product(pieces[a], pieces[b])]

    def between(self, source: Statement, sink: Statement, cause: _Cause | None = None) -> Pairs:
        """The dependent instances of two statements or pieces, for one cause or for all."""
        key = (source.whole, sink.whole, source.guard, sink.guard, cause)
        if key not in self._pairs:
            causes = self._causes(source.whole, sink.whole)
            accesses = causes[cause] if cause else [a for each in causes.values() for a in each]
            self._pairs[key] = self._dependent(source, sink, accesses)
        return self._pairs[key]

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
        first = {name: min(s.beta[0] for s in own) for name, own in self._originals.items()}
        last = {name: max(s.beta[0] for s in own) for name, own in self._originals.items()}
        rank = {name: place for place, name in enumerate(self._originals)}
        possible = [(a, b) for a, b in found if first[a] <= last[b]]
        return sorted(possible, key=lambda names: (rank[names[0]], rank[names[1]]))

    def _causes(self, source: str, sink: str) -> dict[_Cause, _Collisions]:
        """The accesses that can collide, by kind of dependence and array."""
        causes: dict[_Cause, _Collisions] = {}
        for writes, kind in KINDS.items():
            for a, b in product(self._accesses[source], self._accesses[sink]):
                if a.array == b.array and (a.is_write, b.is_write) == writes:
                    causes.setdefault((kind, a.array), []).append((a, b))
        return causes

    def _dependent(self, source: Statement, sink: Statement, accesses: _Collisions) -> Pairs:
        shape = (len(source.iterators), len(sink.iterators))
        if shape not in self._spaces:
            self._spaces[shape] = PairSpace(self.workspace, *shape)
        space = self._spaces[shape]
        collisions = {(_same_element(space, a, b), a.guard, b.guard): 0 for a, b in accesses}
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
                points = reduce(isl.Set.union, (_ordered(space, points, *o) for o in orders))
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


def _ordered(
    space: PairSpace,
    points: isl.Set,
    first: Domain,
    second: Domain,
    loops: Sequence[Rows],
    in_order: bool,
) -> isl.Set:
    """Those of the pairs that are instances of two domains, and of which the first runs first."""
    ordered, tied = space.where(NOWHERE), points.intersect(space.within(first, second))
    for rows in loops:
        ordered = ordered.union(tied.intersect(space.with_sign(rows, 1)))
        tied = tied.intersect(space.with_sign(rows, 0))
    return ordered.union(tied) if in_order else ordered


def _concurrent_marks(source: Statement, sink: Statement) -> list[Mark]:
    shared = shared_loops(source.beta, sink.beta)
    return sorted(mark for mark in source.marks if mark.is_concurrent and mark.level < shared)


def _witness(
    source: Statement, sink: Statement, accesses: _Collisions, wrong: Pairs, mark: Mark | None
) -> Violation:
    sizes, first, second = wrong.smallest()
    a, b = next(
        (a, b)
        for a, b in accesses
        if a.guard.contains(first, sizes)
        and b.guard.contains(second, sizes)
        and _same_element(wrong.space, a, b).contains(first + second, sizes)
    )
    subscripts = tuple(None if r is None else r.evaluate(first, sizes) for r in a.subscripts)
    instances = Instance(source.whole, first), Instance(sink.whole, second)
    kind = KINDS[a.is_write, b.is_write]
    found = Violation(kind, a.array, subscripts, *instances, tuple(sizes.items()))
    return replace(found, loop=source.beta[: mark.level + 1], mark=mark.kind) if mark else found


def _relation(source: Statement, sink: Statement, pairs: Pairs) -> isl.Map:
    relation = pairs.space.relation(pairs.points)
    for kind, statement in ((isl.dim_type.in_, source), (isl.dim_type.out, sink)):
        for position, name in enumerate(statement.iterators):
            relation = relation.set_dim_name(kind, position, isl_name(name))
        relation = relation.set_tuple_name(kind, isl_name(statement.whole))
    return relation


def _by_whole(schedule: Schedule) -> dict[str, list[Statement]]:
    pieces: dict[str, list[Statement]] = {}
    for statement in schedule:
        pieces.setdefault(statement.whole, []).append(statement)
    return pieces


def _whole(pieces: list[Statement]) -> Statement:
    """The statement that was cut into these pieces, placed as the first is."""
    first = pieces[0]
    return Statement(first.whole, first.iterators, first.alpha, first.beta, first.domain)


def _same_element(space: PairSpace, a: Access, b: Access) -> Domain:
    if len(a.subscripts) != len(b.subscripts):
        return EVERYWHERE  # Two views of one array may overlap anywhere.
    known = zip(a.subscripts, b.subscripts, strict=True)
    gaps = (space.gap((x, y)) for x, y in known if x is not None and y is not None)
    return Domain.of(*(Constraint(gap, is_equality=True) for gap in gaps))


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
