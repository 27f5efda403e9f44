"""Obligation 5: no two things that a SCoP may run at the same time conflict. It needs no source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import combinations, product

import islpy as isl

from recover.check.cells import as_written, cells_of, workspace_of
from recover.check.memory import collisions, reductions, scopes
from recover.check.memory.pairs import Pairs, PairSpace
from recover.check.verdict import Proved, Refuted, Unknown, unknown
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.marks import PARALLEL, VECTORIZE, Mark
from recover.poly.schedule import Statement
from recover.poly.scop.assumptions import Doubt, of_reassociation
from recover.poly.scop.kernel import Access
from recover.poly.scop.reading import Scop
from recover.poly.scop.variables import SECTION_LOCK, ConcurrentLoop, Local, Variables
from recover.poly.workspace import anonymous
from recover.support.errors import InputError, Location, UndecidedError

_Use = tuple[Statement, Access]
_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


def check_races(scop: Scop, context: Domain, may_reassociate: bool) -> Proved | Unknown:
    """Proved if the SCoP does what its loops do when they run in order, with no private copies."""
    if scop.doubts:
        return Unknown(scop.doubts[0])
    try:
        check = _Races(scop, context, may_reassociate)
        found = next(check.findings(), None)
    except (InputError, UndecidedError) as error:
        return unknown(error)
    return found or Proved(of_reassociation(check.reassociated))


class _Races:
    def __init__(self, scop: Scop, context: Domain, may_reassociate: bool) -> None:
        self._kernel, self._first = (replace(as_written(scop, k), context=context) for k in (-1, 0))
        self._declared = self._variables = scop.variables or Variables()
        if scop.stages[1:] or (scop.origin and scop.origin.labels_instances):
            self._variables = Variables()  # These loops are not the ones that had the clauses.
        self._workspace, self._may_reassociate = workspace_of(self._kernel), may_reassociate
        self._spans = {s.name: s.span for s in scop.stages[-1].flat.statements}
        self._computations = {c.statement: c for c in scop.computations}
        self._spaces: dict[tuple[int, int], PairSpace] = {}
        self.reassociated: set[str] = set()

    def _place(self, s: Statement | None) -> Location | None:
        return span.locate() if s and (span := self._spans[s.whole]) else None

    def findings(self) -> Iterator[Unknown]:
        for loop in self._loops():
            yield from self._in_loop(loop)
        for depth, groups in self._variables.together:
            yield from self._thread_locals(frozenset().union(*groups), None)
            for one, other in combinations(groups, 2):
                yield from self._conflicts(self._uses(one), self._uses(other), depth, None)
        for doubt, reader in scopes.stray_values(self._first, self._declared.locals):
            yield Unknown(doubt._replace(location=self._place(reader)))

    def _loops(self) -> Iterator[ConcurrentLoop]:
        """A mark that no clause goes with makes nothing private."""
        yield from (listed := self._variables.concurrent)
        for path, marks in self._kernel.schedule.marks.items():
            inner = self._kernel.schedule.beneath(path)
            names = frozenset(s.whole for s in inner)
            for mark in sorted(mark for mark in marks if mark.is_concurrent):
                own = (x for x in listed if (x.position // 2, x.kind) == (mark.level, mark.kind))
                if not any(names <= x.statements for x in own):
                    place = self._place(inner[0]) or Location(self._kernel.name)
                    yield ConcurrentLoop(2 * mark.level + 1, mark.kind, place, names)

    def _uses(self, names: frozenset[str]) -> list[_Use]:
        inner = (s for s in self._kernel.schedule if s.whole in names)
        return [(s, a) for s in inner for a in self._computations[s.whole].accesses or ()]

    def _thread_locals(self, names: frozenset[str], place: Location | None) -> Iterator[Unknown]:
        for statement, name in self._kernel.thread_local_users().items():
            if statement in names:
                yield Unknown(Doubt(f"threads use {name} here, which is thread-local", place))

    def _in_loop(self, loop: ConcurrentLoop) -> Iterator[Unknown]:
        level, uses = loop.position // 2, self._uses(loop.statements)
        if loop.kind == PARALLEL:
            yield from self._thread_locals(loop.statements, loop.pragma)
        for name in loop.shared:
            users = sorted(dict.fromkeys(s for s, _ in uses), key=lambda s: -s.depth)
            writes = [(s, Access(name, (), is_write=True)) for s in users]
            yield from self._conflicts(writes, writes, level, loop)
            yield Unknown(Doubt(f"the threads of this loop may share {name}", loop.pragma))
        for name, operator in loop.reductions:
            users = [s for s, a in uses if a.array == name and not self._local(name, s, level)]
            yield from self._reordered(name, users, operator, loop.pragma)
        yield from self._sections(loop, uses) if loop.reduces_sections else ()
        for name in sorted(loop.lastprivate):
            yield from self._lastprivate(loop, name, [u for u in uses if u[1].array == name])
        own = {*loop.lastprivate, *(name for name, _ in loop.reductions)}
        uses = [
            (s, a) for s, a in uses if a.array not in own and not self._local(a.array, s, level)
        ]
        yield from self._conflicts(uses, uses, level, loop)

    def _sections(self, loop: ConcurrentLoop, uses: list[_Use]) -> Iterator[Unknown]:
        """A thread that is done adds its copy to all of a section, whatever the others do."""
        for other in self._variables.concurrent:
            is_within = other.pragma != loop.pragma and other.statements <= loop.statements
            if other.reduces_sections and is_within and other.position > loop.position:
                yield Unknown(
                    Doubt("nested reductions over array sections are not read", loop.pragma)
                )
        updates = {name for name, lock in self._variables.locks if lock == SECTION_LOCK}
        own = {(s, a.array, a.subscripts) for s, a in uses if s.whole in updates and a.is_write}
        reduced = {array for _, array, _ in own}
        for s, a in uses:
            if a.array in reduced and (s, a.array, a.subscripts) not in own:
                cause = f"{a.array} is in a reduction, but this uses the original"
                yield Unknown(Doubt(cause, self._place(s)))

    def _local(self, name: str, s: Statement, level: int = -1) -> Local | None:
        """The statement's own variable of this name, if that is declared within the loop."""
        local = scopes.local_of(self._variables.locals, name, s)
        return local if local and local.depth > level else None

    def _conflicts(
        self, ours: list[_Use], theirs: list[_Use], level: int, loop: ConcurrentLoop | None
    ) -> Iterator[Unknown]:
        """In two iterations of the loop or, without one, anywhere within `level` shared loops."""
        locks = {
            name: lock
            for name, lock in self._variables.locks
            if (loop.respects(lock) if loop else lock != SECTION_LOCK)
        }
        for (s, a), (t, b) in self._suspects(ours, theirs, level, loop is not None):
            if self._local(a.array, s) != self._local(a.array, t):
                continue
            if not (pairs := self._meeting((s, a), (t, b), level, loop)):
                continue
            place = loop.pragma if loop else self._place(t)
            if s.whole in locks and locks[s.whole] == locks.get(t.whole):
                yield from self._reordered(a.array, [s, t], None, place)
                continue
            mark = Mark(level, loop.kind) if loop else Mark(-1, "")
            race = collisions.witness(s, t, [(a, b)], pairs, mark)
            race = replace(race, places=(self._place(s), self._place(t)), pragma=place)
            sharers = "lanes" if mark.kind == VECTORIZE else "threads"
            cause = f"the {sharers} of this loop share {a.array}"
            if loop is None:
                cause = f"this may run beside an earlier use of {a.array}"
            yield Unknown(Doubt(cause, place), Refuted((race,)))

    def _suspects(
        self, ours: list[_Use], theirs: list[_Use], level: int, is_carried: bool
    ) -> Iterator[tuple[_Use, _Use]]:
        """The uses that may conflict. A hull for all unrolled copies of one rules out most."""
        workspace = self._workspace

        @cache
        def touched(uses: tuple[_Use, ...], has_bounds: bool) -> isl.Map:
            """From the loops up to this one, to a superset of the elements."""
            s, count = uses[0][0], len(uses[0][0].iterators)
            dates = workspace.map("", anonymous(count), s.alpha[: level + is_carried])
            if has_bounds:
                dates = dates.intersect_domain(workspace.set("", anonymous(count), s.instances))
            cells = reduce(isl.Map.union, (cells_of(workspace, count, a) for _, a in uses))
            return cells.simple_hull().to_map().apply_domain(dates)

        def may_meet(one: tuple[_Use, ...], other: tuple[_Use, ...], has_bounds: bool) -> bool:
            with workspace.query("whether two iterations of a marked loop meet"):
                pairs = touched(one, has_bounds).apply_range(touched(other, has_bounds).reverse())
                for k in range(level):
                    pairs = pairs.equate(_IN, k, _OUT, k)
                pairs = pairs.order_lt(_IN, level, _OUT, level) if is_carried else pairs
                return not pairs.is_empty()

        for one, other in product(_alike(ours), _alike(theirs)):
            (_, a), (_, b) = one[0], other[0]
            if a.array == b.array and (a.is_write or b.is_write):
                is_view = len(a.subscripts) != len(b.subscripts)
                if is_view or (may_meet(one, other, False) and may_meet(one, other, True)):
                    yield from product(one, other)

    def _meeting(self, one: _Use, other: _Use, level: int, loop: ConcurrentLoop | None) -> Pairs:
        """{ (x, y) : both touch one element, tie in `level` loops, and x leads in the next }"""
        (s, a), (t, b) = one, other
        shape = len(s.iterators), len(t.iterators)
        space = self._spaces.setdefault(shape, PairSpace(self._workspace, *shape))
        rows = [*zip(s.alpha, t.alpha, strict=False)]
        with self._workspace.query("whether two iterations of a marked loop meet"):
            points = collisions.touching(space, a, b) & collisions.agreeing(space, rows[:level])
            if loop:
                points &= space.with_sign(rows[level], 1) & space.within(loop.condition, EVERYWHERE)
            if loop and loop.safelen:
                near = Constraint(-space.gap(rows[level]) + (loop.safelen - 1))
                points &= space.where(Domain.of(near))
            points &= space.within(s.instances & self._kernel.context, t.instances)
        return Pairs(space, points)

    def _reordered(
        self, name: str, users: Sequence[Statement], operator: str | None, place: Location | None
    ) -> Iterator[Unknown]:
        """A clause or a lock lets these run in any order, so they must be one reduction."""
        updates = [self._computations[s.whole] for s in users]
        found = {r and (r.array, r.operator) for r in map(reductions.reduction_of, updates)}
        first = next(iter(found), None)
        if found and not (first and found == {(name, operator or first[1])}):
            cause = f"cannot tell whether clauses and locks keep the uses of {name} apart"
            yield Unknown(Doubt(cause, place))
        elif not all(map(reductions.is_exact, updates)):
            self.reassociated.add(name)
            if not self._may_reassociate:
                cause = f"this loop updates {name} in any order, which changes its rounding"
                yield Unknown(Doubt(f"{cause}; --reassociate allows that", place))

    def _lastprivate(self, loop: ConcurrentLoop, name: str, uses: list[_Use]) -> Iterator[Unknown]:
        """Each iteration has its own, and the last one must set it."""
        workspace, depth = self._workspace, loop.position // 2 + 1
        own = Local(name, depth, loop.statements)
        for doubt, reader in scopes.stray_values(self._kernel, [own]):
            if reader and reader.whole in loop.statements:
                yield Unknown(doubt._replace(location=self._place(reader)))
        with workspace.query(f"whether the last iteration sets {name}"):
            for first in [s for s in self._kernel.schedule if s.whole in loop.statements][:1]:
                rows, where = first.alpha[:depth], loop.iterations & self._kernel.context
                left = workspace.map("", anonymous(depth), rows, where).range()
                earlier = isl.Map.lex_ge(left.get_space())
                for k in range(depth - 1):
                    earlier = earlier.equate(_IN, k, _OUT, k)
                for s, a in uses:
                    is_setting = a.is_write and a.is_certain and not a.subscripts
                    if is_setting and not self._local(name, s, depth - 1):
                        dates = workspace.map(
                            "", s.iterators, s.alpha[:depth], s.instances & a.guard
                        )
                        left = left.subtract(dates.range().apply(earlier))
                if not left.is_empty():
                    cause = f"{name} is lastprivate, but the last iteration may not set it"
                    yield Unknown(Doubt(cause, loop.pragma))


def _alike(uses: list[_Use]) -> list[tuple[_Use, ...]]:
    """The reads, or the writes, that have the same loops and differ by constant offsets."""
    groups: dict[object, list[_Use]] = {}
    for s, a in uses:
        slopes = tuple(row and row.terms for row in a.subscripts)
        key = a.array, a.is_write, slopes, len(s.iterators), s.alpha, s.instances
        groups.setdefault(key, []).append((s, a))
    return [*map(tuple, groups.values())]
