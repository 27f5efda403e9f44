"""What the dependences allow: parallel loops and permutable bands, and their distances."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product

import islpy as isl

from recover.analysis.findings import Band, Dependence, Distance
from recover.check.cells import by_whole
from recover.check.memory.collisions import concurrent_marks, shared_rows
from recover.check.memory.dependences import DependenceTest
from recover.check.memory.pairs import Pairs, Rows
from recover.check.schedules import holds_at_any_size
from recover.poly.marks import PARALLEL, UNMARKED, VECTORIZE, Mark
from recover.poly.schedule import Path, Schedule, Statement, shared_loops
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.workspace import isl_name
from recover.support.errors import UndecidedError


class Dependences(DependenceTest):
    """The checker's dependence test, with the further questions that searches and reports ask."""

    def breaks(self, schedule: Schedule, violation: Violation) -> bool:
        """Whether a schedule breaks the dependence of which `violation` is an example."""
        pieces, cause = by_whole(schedule), (violation.kind, violation.array)
        ends = violation.source.statement, violation.sink.statement
        if not {*ends} <= pieces.keys() or cause not in self._causes(*ends):
            return False
        links = product(pieces[violation.source.statement], pieces[violation.sink.statement])
        return any(
            self.wrong(*link, cause, mark)
            for link in links
            for mark in (None, *concurrent_marks(*link))
        )

    def racing_loops(self, schedule: Schedule, kind: str) -> list[Path]:
        """The loops that have a mark of this kind and carry a dependence."""
        races = self.races(schedule)
        return sorted({s.beta[: mark.level + 1] for s, _, mark in races if mark.kind == kind})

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

    def may_link(self, source: Statement, sink: Statement) -> bool:
        """Whether `links` has these two."""
        return (source.whole, sink.whole) in self._conflicts

    def meet(self, source: Statement, sink: Statement, array: str) -> bool:
        """Whether an instance of the sink overwrites what one of the source wrote in the array."""
        return bool(self.between(source, sink, ("output", array)))


def needs_named_sizes(kernel: Kernel, schedule: Schedule) -> bool:
    """Whether a schedule may be illegal at other sizes than the file's, as in `#define N 8`."""
    try:
        return bool(kernel.named_sizes) and not holds_at_any_size(Dependences(kernel), schedule)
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
