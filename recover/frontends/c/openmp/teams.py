"""A team of threads, as the sequential program that it equals if its loops have no race.

That holds if all that the threads do outside their shared constructs is the same in each: it sets
only their own variables, from values that no shared construct changes.
"""

from dataclasses import replace
from functools import partial

from recover.frontends.c.builder import mentions
from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.directives import Directive, Share, Team
from recover.frontends.c.openmp.loops import concurrent, tested_once, written
from recover.frontends.c.openmp.sections import with_copies
from recover.ir import nodes as ir, walk
from recover.ir.nodes import Body, Stmt, Var

_DOES_MORE = "its threads do more than share loops by 'omp for'"


def sequenced(cx: Context, team: Team, body: Body) -> Body:
    """The team's statement, with its shared loops marked."""
    return _Sequencer(cx, team).lowered(body)


class _Sequencer:
    def __init__(self, cx: Context, team: Team) -> None:
        self.cx, self.directive, self.shares = cx, team.directive, team.shares
        self.first: Body = ()
        self.condition = team.directive.condition
        if self.condition:
            self.first, self.condition = tested_once(self.condition)

    def lowered(self, body: Body) -> Body:
        if any(isinstance(node, ir.Region) for node in walk.statements(body)):
            raise UnreadError("its threads start outside the region")
        redundant = self._redundant(body)
        sizes = (size for share in self.shares.values() for size in share.directive.chunk_sizes)
        redundant += map(ir.Evaluate, sizes)
        given = self.directive
        own = [*given.private, *given.firstprivate]
        own += (node.var for node in redundant if isinstance(node, ir.Declare))
        set_by_all = self._checked(redundant, own)
        marked = self._marked(body, own, set_by_all)
        if not self.shares:
            raise UnreadError(_DOES_MORE)
        # What all threads set is a new variable: the original keeps its value.
        fresh = {
            v: replace(v, storage=ir.Storage.AUTOMATIC) for v in given.private if v in set_by_all
        }
        marked = walk.renamed(marked, lambda var: fresh.get(var, var)) if fresh else marked
        return *self.first, *(ir.Declare(var, var.type) for var in fresh.values()), *marked

    def _redundant(self, body: Body) -> list[Stmt]:
        """The statements, at any depth, that each thread runs."""
        found: list[Stmt] = []
        for node in body:
            if id(node) not in self.shares:
                found.append(node)
                found += (each for inner in walk.bodies(node) for each in self._redundant(inner))
        return found

    def _checked(self, redundant: list[Stmt], own: list[Var]) -> set[Var]:
        """The variables that each thread sets for itself."""
        shared = tuple(share.node for share in self.shares.values())
        used = (var for node in redundant for var in _own_variables(node))
        reached = {v for v in (*used, *self.directive.firstprivate) if self._may_reach(shared, v)}
        if copied := reached.intersection(self.directive.firstprivate):
            name = min(var.name for var in copied)
            raise UnreadError(f"a call or a pointer may change {name}, and not the threads' copies")
        changed = written(shared) | reached | self.directive.reductions.keys()
        set_by_all = set()
        for node in redundant:
            if isinstance(node, ir.Opaque):
                raise UnreadError(node.cause.removeprefix("cannot follow this pragma: "))
            if isinstance(node, ir.Call | ir.Locked) or (
                isinstance(node, ir.Loop) and node.concurrency
            ):
                raise UnreadError(_DOES_MORE)
            if local := [var.name for var in _own_variables(node) if var.is_thread_local]:
                raise UnreadError(f"its threads use {local[0]}, which is thread-local")
            if isinstance(node, ir.Assign):
                var = walk.root(node.place)
                if var is None or var in self.directive.firstprivate:
                    raise UnreadError(_DOES_MORE)
                if var not in own and var.storage is not ir.Storage.TEMPORARY:
                    raise UnreadError(f"each of its threads sets {var.name}, which they share")
                set_by_all.add(var)
            for value in walk.subexpressions(*walk.own_expressions(node)):
                if isinstance(value, ir.Read | ir.AddressOf):
                    var = walk.root(value.place)
                    is_taken = isinstance(value, ir.AddressOf) and var in own
                    is_loaded = isinstance(value, ir.Read) and (var is None or var in changed)
                    if is_taken or is_loaded:
                        raise UnreadError(f"{_DOES_MORE}, and read what the loops may change")
        values = (value for node in redundant for value in walk.own_expressions(node))
        for var in (var for value in values for var in walk.variables(value)):
            if var in self.directive.private and var not in set_by_all:
                raise UnreadError(f"each of its threads has its own {var.name}, which is not set")
        return set_by_all

    def _may_reach(self, body: Body, var: Var) -> bool:
        """Whether the statements may change a variable without naming it."""
        if var.is_const or var.storage is ir.Storage.TEMPORARY:
            return False
        source = self.cx.file.index.source
        is_addressed = any(
            mentions.is_addressed(source, k) for k in mentions.uses(self.cx, var.name)
        )
        if not (var.outlives_call or is_addressed or isinstance(var.type, ir.Array | ir.Record)):
            return False
        return any(
            isinstance(node, ir.Call | ir.Opaque)
            or (
                isinstance(node, ir.Assign)
                and walk.root(node.place) is None
                and _may_lie_in(node.place.type, var.type)
            )
            for node in walk.statements(body)
        )

    def _marked(
        self, body: Body, own: list[Var], set_by_all: set[Var], is_last: bool = True
    ) -> Body:
        """Constructs with no barrier between them run `Together`."""
        done: list[Stmt] = []
        running: list[Share] = []
        for k, node in enumerate(body):
            if share := self.shares.get(id(node)):
                running.append(Share(self._shared(share, own, set_by_all), share.directive))
                if share.directive.waits:
                    done += _together(running, self.directive)
                    running = []
            elif running:
                raise UnreadError("with nowait, its threads may be in two places at once")
            else:
                ends = is_last and k == len(body) - 1 and isinstance(node, ir.Block)
                mark = partial(self._marked, own=own, set_by_all=set_by_all, is_last=ends)
                done.append(walk.with_bodies(node, mark))
        if running and not is_last:
            raise UnreadError("with nowait, its threads may be in two loops at once")
        return *done, *_together(running, self.directive)

    def _shared(self, share: Share, own: list[Var], set_by_all: set[Var]) -> Stmt:
        node, directive = share
        team, used = self.directive, walk.variables(node)
        if twice := {*own} & {
            *directive.firstprivate,
            *directive.lastprivate,
            *directive.reductions,
        }:
            raise UnreadError(f"{min(var.name for var in twice)} is already private to each thread")
        reductions = {var: operator for var, operator in team.reductions.items() if var in used}
        is_loop = not {"for", "distribute", "loop"}.isdisjoint(directive.constructs)
        if team.reductions and (len(self.shares) > 1 or directive.reductions or not is_loop):
            raise UnreadError("its reduction spans more than one loop")
        unset = [var for var in team.private if var not in set_by_all]
        if not is_loop:
            if isinstance(node, ir.Together):
                idle = {*own} - set_by_all - {*team.firstprivate}
                node = with_copies(node, [var for var in own if var in idle])
                used = walk.variables(node)
            if bad := written((node,)) & {*own} | {*unset} & {*used}:
                raise UnreadError(f"only one of its threads would set {min(v.name for v in bad)}")
            return node
        is_teams = "teams" in team.constructs
        whole = replace(
            directive,
            private=[*directive.private, *unset],
            reductions=directive.reductions | reductions,
            condition=None if is_teams else self.condition,
            has_team_size=directive.has_team_size or team.has_team_size,
            is_limited=directive.is_limited or team.is_limited or bool(is_teams and team.condition),
        )
        return concurrent((node,), whole, own)[0]


def _own_variables(node: Stmt) -> list[Var]:
    return walk.variables(walk.with_bodies(node, lambda _: ()))


def _may_lie_in(part: ir.Type, whole: ir.Type) -> bool:
    """A real lies in no integer or pointer, and an integer in no real."""
    if isinstance(whole, ir.Array):
        return _may_lie_in(part, whole.element)
    if isinstance(part, ir.Scalar) and isinstance(whole, ir.Scalar | ir.Pointer):
        return isinstance(whole, ir.Scalar) and part.is_integer == whole.is_integer
    return True


def _together(running: list[Share], team: Directive) -> Body:
    if sum(share.directive.is_static for share in running) > 1:
        cause = "with nowait between static schedules, the order depends on the threads' shares"
        raise UnreadError(f"{cause}; remove nowait")
    if sum(share.directive.constructs[0] in ("master", "masked") for share in running) > 1:
        raise UnreadError("one thread runs two of its constructs in turn; join them")
    nodes = tuple(share.node for share in running if share.directive.constructs != ("barrier",))
    if not nodes[1:]:
        return nodes
    # A static schedule fixes which iterations share a thread with the other constructs.
    is_overstated = team.limits_threads or any(share.directive.is_static for share in running)
    return (ir.Together(nodes, is_overstated, span=running[0].directive.span),)
