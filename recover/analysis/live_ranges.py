"""Live-range interference: the copies of a private variable that cannot share their memory."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product
from typing import NamedTuple

import islpy as isl

from recover.analysis.privatization import private_webs
from recover.check.cells import by_whole
from recover.check.memory.collisions import (
    agreeing,
    concurrent_marks,
    ordered,
    shared_rows,
    touching,
)
from recover.check.memory.pairs import Pairs, PairSpace
from recover.check.memory.privatization import Webs
from recover.poly.domain import NOWHERE
from recover.poly.marks import Mark
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.kernel import Access, Kernel, Web
from recover.poly.workspace import Workspace


@dataclass(frozen=True, eq=False)
class _Use:
    """An access of a statement or piece, as the new schedule places it."""

    statement: Statement
    access: Access
    web: Web


_Uses = tuple[_Use, _Use]


class Conflict(NamedTuple):
    """Instances of two uses that must not be given the same memory."""

    first: _Use
    second: _Use
    pairs: Pairs
    mark: Mark | None = None

    def arises(self, statements: Collection[str], index: Sequence[Row], loops: int) -> bool:
        """Whether it does in an array by `index` that is new in each iteration of outer loops."""
        one, other = self.first.statement, self.second.statement
        if one.whole not in statements or other.whole not in statements:
            return False
        rows = (*zip(index, index, strict=True), *shared_rows(one, other)[:loops])
        return bool(reduce(Pairs.tied, rows, self.pairs))


class Interference:
    """The conflicts between the copies of one variable. An object serves one thread."""

    def __init__(self, kernel: Kernel, schedule: Schedule, webs: Webs) -> None:
        self.array = next(iter(webs.values())).array
        accesses = {c.statement: c.accesses or () for c in kernel.computations}
        self._uses = [
            _Use(s, access, webs[s.whole])
            for s in schedule
            if s.whole in webs
            for access in accesses[s.whole]
            if access.array == self.array
        ]
        self._writes = [use for use in self._uses if use.access.is_write]
        self._originals, self._context = by_whole(kernel.schedule), kernel.context
        names = dict.fromkeys((*kernel.parameters, *schedule.parameters))
        self._workspace = Workspace(tuple(names))
        self._spaces: dict[tuple[int, int], PairSpace] = {}
        self._question = f"whether the iterations can share {self.array}"
        self._firsts: dict[Hashable, _Uses] = {}
        self._like = cache(self._first_like)
        self._clobbered: dict[Hashable, Pairs] = {}

    @cached_property
    def clobbers(self) -> list[Conflict]:
        """Writes that come between another copy's write and a read of that value."""
        reads = [use for use in self._uses if not use.access.is_write]
        found = (Conflict(*uses, self._clobbering(*uses)) for uses in product(self._writes, reads))
        return [conflict for conflict in found if conflict.pairs]

    @cached_property
    def races(self) -> list[Conflict]:
        return list(self._races())

    @cached_property
    def swaps(self) -> list[Conflict]:
        """Uses of two copies that change places, harmless as that may be."""
        return list(self._swaps())

    def stays_within(self, web: Web, loops: int) -> bool:
        """Whether each copy is used in just one iteration of the outer loops around them all."""
        uses = {use.statement.name: use for use in self._uses if use.web == web}
        for a, b in dict.fromkeys(self._like(*both) for both in product(uses.values(), repeat=2)):
            space = self._space(a, b)
            with self._workspace.query(self._question):
                points = space.within(a.statement.instances, b.statement.instances)
                points = points.intersect(space.where(self._context))
                pairs = Pairs(space, points.intersect(self._same_copy(a, b)))
            if any(map(pairs.forward, shared_rows(a.statement, b.statement)[:loops])):
                return False
        return True

    def _first_like(self, a: _Use, b: _Use) -> _Uses:
        """The first two uses with the same relations. A long body has few that differ."""
        olds = product(self._originals[a.statement.whole], self._originals[b.statement.whole])
        orders = tuple(
            (x.instances, y.instances, shared_rows(x, y), x.beta < y.beta)
            for x, y in ((a.statement, b.statement), *olds)
        )
        ends = ((len(u.statement.iterators), u.access, u.access.elements, u.web) for u in (a, b))
        return self._firsts.setdefault((*ends, orders), (a, b))

    def _conflicting(self) -> Iterator[_Uses]:
        pairs = product(self._uses, repeat=2)
        return ((a, b) for a, b in pairs if a.access.is_write or b.access.is_write)

    def _swaps(self) -> Iterator[Conflict]:
        swapped = cache(self._swapped)
        for a, b in self._conflicting():
            pairs = swapped(self._like(a, b), self._like(b, a))
            yield from [Conflict(a, b, pairs)] if pairs else []

    def _races(self) -> Iterator[Conflict]:
        between = cache(self._between_copies)
        for a, b in self._conflicting():
            rows = shared_rows(a.statement, b.statement)
            for mark in concurrent_marks(a.statement, b.statement):
                tied = reduce(Pairs.tied, rows[: mark.level], between(*self._like(a, b)))
                if pairs := tied.forward(rows[mark.level]) or tied.backward(rows[mark.level]):
                    apart = pairs.points.union(tied.backward(rows[mark.level]).points)
                    yield Conflict(a, b, Pairs(pairs.space, apart), mark)

    def _clobbering(self, write: _Use, read: _Use) -> Pairs:
        like = self._like
        owns = dict.fromkeys(
            (like(own, read), like(own, write), like(write, own), own.access.is_exact)
            for own in self._writes
            if own.web == read.web
        )
        if (key := (like(write, read), read.access.is_exact, frozenset(owns))) in self._clobbered:
            return self._clobbered[key]
        space = self._space(write, read)
        with self._workspace.query(self._question):
            earlier = self._in_order(write, read, self._touching(write, read, within_copy=False))
            found, kills = space.relation(space.where(NOWHERE)), []
            for to_read, to_write, from_write, is_exact in owns:
                flow = self._flow(*to_read)
                found = found.union(self._order(*to_write).reverse().apply_range(flow))
                if is_exact and read.access.is_exact:
                    kills.append(self._order(*from_write).apply_range(flow))
            found = found.intersect(earlier)
            for kill in kills:
                found = found if found.is_empty() else found.subtract(kill)
            pairs = Pairs(space, found.wrap().flatten())
        return self._clobbered.setdefault(key, pairs)

    def _space(self, a: _Use, b: _Use) -> PairSpace:
        shape = (len(a.statement.iterators), len(b.statement.iterators))
        if shape not in self._spaces:
            self._spaces[shape] = PairSpace(self._workspace, *shape)
        return self._spaces[shape]

    def _same_copy(self, a: _Use, b: _Use) -> isl.Set:
        space, rows = self._space(a, b), a.web.rows
        same = agreeing(space, zip(rows, rows, strict=True))
        return same if a.web == b.web else space.where(NOWHERE)

    def _touching(self, a: _Use, b: _Use, within_copy: bool | None = None) -> isl.Set:
        """The pairs that touch one element: of one copy, of two, or by default of any."""
        space = self._space(a, b)
        points = touching(space, a.access, b.access).intersect(space.where(self._context))
        points = points.intersect(space.within(a.statement.instances, b.statement.instances))
        if within_copy is None:
            return points
        same = self._same_copy(a, b)
        return points.intersect(same) if within_copy else points.subtract(same)

    def _flow(self, write: _Use, read: _Use) -> isl.Map:
        return self._in_order(write, read, self._touching(write, read, within_copy=True))

    def _order(self, a: _Use, b: _Use) -> isl.Map:
        return self._in_order(a, b, self._touching(a, b))

    def _in_order(self, a: _Use, b: _Use, points: isl.Set) -> isl.Map:
        """Those of the pairs that the new schedule runs in this order."""
        space = self._space(a, b)
        return space.relation(_first_first(space, a.statement, b.statement, points))

    def _as_written(self, a: _Use, b: _Use, points: isl.Set) -> isl.Set:
        """Those of the pairs that the source runs in this order."""
        pieces = product(self._originals[a.statement.whole], self._originals[b.statement.whole])
        space = self._space(a, b)
        return reduce(isl.Set.union, (_first_first(space, *both, points) for both in pieces))

    def _between_copies(self, a: _Use, b: _Use) -> Pairs:
        """The pairs that touch one element of two copies, in the source's order."""
        with self._workspace.query(self._question):
            points = self._as_written(a, b, self._touching(a, b, within_copy=False))
        return Pairs(self._space(a, b), points)

    def _swapped(self, uses: _Uses, reverse: _Uses) -> Pairs:
        with self._workspace.query(self._question):
            before, now = self._between_copies(*uses), self._order(*reverse).reverse()
            return Pairs(before.space, before.points.intersect(now.wrap().flatten()))


def interferences(kernel: Kernel, schedule: Schedule) -> Iterator[Interference]:
    """The private variables of which the schedule needs more than one."""
    for webs in private_webs(kernel).values():
        sharing = Interference(kernel, schedule, webs)
        if sharing.races or sharing.clobbers:
            yield sharing


def _first_first(space: PairSpace, a: Statement, b: Statement, points: isl.Set) -> isl.Set:
    points = points.intersect(space.within(a.instances, b.instances))
    return ordered(space, points, shared_rows(a, b), a.beta < b.beta)
