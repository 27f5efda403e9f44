"""Which variables the threads or lanes of one loop share, and which each has for itself."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c.directives import Directive, UnreadError
from recover.frontends.c.nest import Nest, Placed, PlacedLoop
from recover.frontends.c.trees import (
    Node,
    assigned_by,
    assigned_names,
    children,
    names_used,
    parts_of,
)
from recover.poly.marks import PARALLEL
from recover.poly.scop.kernel import Computation
from recover.poly.scop.origin import Local, MarkedLoop
from recover.support.errors import Location


class Variables(NamedTuple):
    """What is known of a region's data."""

    computations: Mapping[str, Computation]
    holders: Mapping[str, str]
    """For each array or scalar that a copy of some variable would copy too, that variable."""
    dead: Collection[str]
    """Those that nothing reads after the region."""
    thread_local: Collection[str]


@dataclass(frozen=True)
class DataSharing:
    """`directives` has those of all loops by their nodes, and `locks` those of all statements."""

    nest: Nest
    variables: Variables
    loop: PlacedLoop
    directive: Directive
    directives: Mapping[Node, Directive]
    locks: Mapping[str, str]

    @cached_property
    def collapsed(self) -> list[PlacedLoop]:
        loops = [self.loop, *filter(self.loop.holds, self.nest.loops)][: self.directive.collapse]
        if not all(isinstance(each.node, c_ast.For) for each in loops):
            raise UnreadError("it is not on a 'for' loop")
        is_nested = all(outer.holds(loops[-1]) for outer in loops[:-1])
        is_perfect = is_nested and all(map(loops[-1].holds, self._statements))
        if len(loops) < self.directive.collapse or not is_perfect:
            raise UnreadError("the loops that it collapses are not perfectly nested")
        return loops

    def marked(self, kinds: Sequence[str], pragma: Location) -> list[MarkedLoop]:
        shared, reduced = tuple(self._shared_indices(PARALLEL in kinds)), self._reduced()
        locked = self._locked() if kinds == [PARALLEL] else frozenset()
        if copies := self._copies() - self._kept - {local.name for local in self.locals}:
            raise UnreadError(f"each thread or lane has its own {min(copies)}")
        statements = frozenset(s.name for s in self._statements)
        details = pragma, statements, shared, reduced | locked, self._kept
        return [
            MarkedLoop(len(each.vector) - 1, kind, *details)
            for each in self.collapsed
            # Where threads take all the collapsed loops, lanes are left the innermost.
            for kind in (kinds if each is self.collapsed[-1] else kinds[:1])
        ]

    @cached_property
    def locals(self) -> list[Local]:
        """The listed variables that are as good as declared in the loop."""
        set_here = self.directive.private | (self.directive.listed & self._written)
        own = set_here.intersection(self.variables.dead)
        if not own:  # Generated code lists only indices, and has many statements to search.
            return []
        own -= {
            name
            for s in self.nest.statements
            if not self.loop.holds(s)
            for name in own.intersection(names_used(s.node))
            if not (self._only_sets(s, name) or self._is_private_around(s, name))
        }
        depth = len(self.collapsed[-1].head.body.iterators)
        inside = frozenset(s.name for s in self._statements)
        return [Local(name, depth, inside) for name in sorted(own)]

    @cached_property
    def _statements(self) -> list[Placed]:
        return [*filter(self.loop.holds, self.nest.statements)]

    @cached_property
    def _computations(self) -> list[Computation]:
        return [self.variables.computations[s.name] for s in self._statements]

    @cached_property
    def _written(self) -> set[str]:
        """The variables whose own memory the loop writes."""
        arrays = {a.array for c in self._computations for a in c.accesses or () if a.is_write}
        return {holder for array, holder in self.variables.holders.items() if array in arrays}

    @cached_property
    def _set_each_time(self) -> set[str]:
        """The `lastprivate` scalars that the last iteration is sure to set."""
        body = self.collapsed[-1].head.body
        return self.directive.lastprivate.intersection(
            access.array
            for s, computation in zip(self._statements, self._computations, strict=True)
            if (s.scope.iterators, s.scope.domain) == (body.iterators, body.domain)
            for access in computation.accesses or ()
            if access.is_write and access.is_certain and not access.subscripts
        )

    @property
    def _kept(self) -> frozenset[str]:
        return frozenset(self._set_each_time - {local.name for local in self.locals})

    def _only_sets(self, statement: Placed, name: str) -> bool:
        accesses = self.variables.computations[statement.name].accesses or ()
        uses = [a for a in accesses if self.variables.holders.get(a.array, a.array) == name]
        return bool(uses) and all(access.is_write for access in uses)

    def _is_private_around(self, statement: Placed, name: str) -> bool:
        around = (
            self.directives.get(loop.node) for loop in self.nest.loops if loop.holds(statement)
        )
        return any(d and name in d.private - d.firstprivate for d in around)

    def _copies(self) -> set[str]:
        """The variables, indices aside, that are not one and the same in all iterations."""
        listed, thread_local = self.directive.listed, self.variables.thread_local
        own = {*(listed - self.directive.firstprivate), *(listed & self._written), *thread_local}
        used = own.intersection(names_used(self.loop.node)) - self.loop.shared.keys()
        if unset := self.directive.lastprivate - self.directive.firstprivate - self._written:
            used |= unset - self.loop.shared.keys()  # The loop leaves no defined value in these.
        return used | (own & self._written)

    def _shared_indices(self, has_threads: bool) -> Iterator[tuple[str, frozenset[str]]]:
        """An index or a pointer is read as if its loops ran in order, and in one thread."""
        loop, inner = self.loop, [*filter(self.loop.holds, self.nest.loops)]
        own = {name for each in self.collapsed for name in assigned_names(each.node.next)}
        counters = {other.counter for other in inner}
        for each in self.collapsed:
            if carried := each.walkers - own or (
                len(assigned_names(each.node.next)) > 1 and each.walkers
            ):
                raise UnreadError(f"each iteration takes {min(carried)} from the one before")
        for name in loop.shared:
            if name in loop.outlived:
                raise UnreadError(f"{name} is read after the loop, which OpenMP changes")
            if name in own | self.directive.listed or (name in counters and not has_threads):
                continue
            # An inner pragma may make a copy of it, and a lock may cover all its uses.
            is_open = has_threads and not (
                any(o.node in self.directives and name in o.shared for o in inner)
                or any(s.name in self.locks for s in self._statements)
            )
            later = set(_after_setting(name, self.collapsed[-1].node.stmt))
            users = frozenset(
                s.name for s in self._statements if s.position in later and not s.guards
            )
            if not (is_open and users):
                what = "counter" if name in counters else "variable"
                raise UnreadError(f"its threads or lanes may share the {what} {name}")
            yield name, users

    def _reduced(self) -> frozenset[str]:
        for name, operator in self.directive.reductions.items():
            operators = self._operators(name)
            if self.variables.holders.get(name) != name or operators != {operator}:
                raise UnreadError(f"the loop does not just fold values into {name} by {operator}")
        return frozenset(self.directive.reductions)

    def _locked(self) -> frozenset[str]:
        """The variables that the loop only updates, and under one lock."""
        locked = (c for c in self._computations if c.statement in self.locks)
        arrays = frozenset(a.array for c in locked for a in c.accesses or () if a.is_write)
        for array in sorted(arrays):
            locks = {self.locks.get(c.statement) for c in self._users(array)}
            is_combined = any(array in d.reductions for d in self._inner_directives)
            if is_combined or len(locks) > 1 or None in self._operators(array):
                raise UnreadError(f"the loop does not just fold values into {array} under one lock")
        return arrays

    @property
    def _inner_directives(self) -> Iterator[Directive]:
        inner = (loop.node for loop in self.nest.loops if self.loop.holds(loop))
        return (self.directives[node] for node in inner if node in self.directives)

    def _users(self, array: str) -> Iterator[Computation]:
        return (c for c in self._computations if any(a.array == array for a in c.accesses or ()))

    def _operators(self, array: str) -> set[str | None]:
        """That of each statement that uses the variable, or None for one that is no update."""
        from recover.check.memory.reductions import reduction_of

        updates = map(reduction_of, self._users(array))
        return {u.operator if u and u.array == array else None for u in updates}


def _after_setting(name: str, node: Node, is_set: bool = False) -> Iterator[Node]:
    """The nodes within a statement that run only after it has assigned to the variable."""
    if is_set:
        yield node
    for place, child in children(node):
        yield from _after_setting(name, child, is_set)
        if isinstance(node, c_ast.Compound) or (isinstance(node, c_ast.For) and place == "init"):
            targets = map(assigned_by, parts_of(child))
            is_set |= any(isinstance(each, c_ast.ID) and each.name == name for each in targets)
