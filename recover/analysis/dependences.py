"""A kernel's memory-based dependences, and which schedules keep them.

Two instances depend on each other if they touch one element and at least one of them writes it.
Nothing is computed before it is needed and every answer is kept, by statement pair and rows, so a
schedule that differs from an earlier one by a step costs only what that step changed.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from itertools import product

import islpy as isl

from recover.analysis.findings import Band, Dependence, Distance, Instance, Violation
from recover.analysis.pairs import Pairs, PairSpace, Rows
from recover.analysis.workspace import Workspace, isl_name
from recover.model.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.model.errors import InputError
from recover.model.kernel import Access, Kernel
from recover.model.schedule import Path, Schedule, Statement, shared_loops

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
        self._start([*kernel.schedule.parameters, *_parameters_of_accesses(kernel)])

    def _start(self, parameters: Sequence[str]) -> None:
        self.workspace = Workspace(tuple(dict.fromkeys(parameters)))
        self._spaces: dict[tuple[int, int], PairSpace] = {}
        self._pairs: dict[tuple[str, str, Domain, Domain, _Cause | None], Pairs] = {}
        self._alike: dict[Hashable, Pairs] = {}

    def is_legal(self, schedule: Schedule) -> bool:
        """Whether the schedule runs every instance after all those it depends on."""
        return next(self.broken(schedule), None) is None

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
        for source, sink in self.broken(schedule):
            for cause, accesses in self._causes(source.whole, sink.whole).items():
                wrong = self._misplaced(source, sink, cause)
                if wrong and (source.whole, sink.whole, cause) not in seen:
                    seen.add((source.whole, sink.whole, cause))
                    yield _witness(source, sink, accesses, wrong)

    def breaks(self, schedule: Schedule, violation: Violation) -> bool:
        """Whether a schedule breaks the dependence of which `violation` is an example."""
        pieces = _by_whole(schedule)
        links = product(pieces[violation.source.statement], pieces[violation.sink.statement])
        return any(self._misplaced(*link, (violation.kind, violation.array)) for link in links)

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

    def open_at(self, source: Statement, sink: Statement, level: int) -> Pairs:
        """The dependent instances that the loops outside a level, which both are in, leave tied."""
        outer = zip(source.alpha[:level], sink.alpha, strict=False)
        return reduce(Pairs.tied, outer, self.between(source, sink))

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


def _witness(source: Statement, sink: Statement, accesses: _Collisions, wrong: Pairs) -> Violation:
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
    return Violation(kind, a.array, subscripts, *instances, tuple(sizes.items()))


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


def _parameters_of_accesses(kernel: Kernel) -> list[str]:
    atoms = list(kernel.context.atoms())
    for access in (a for c in kernel.computations for a in c.accesses or ()):
        atoms += (atom for row in access.subscripts if row for atom in row.atoms())
        atoms += access.guard.atoms()
    return [atom for atom in atoms if isinstance(atom, str)]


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
