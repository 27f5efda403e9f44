"""What the marked loops of a target do to its variables, in the target's own terms."""

from collections.abc import Mapping

from recover.analysis.dataflow import meet_across
from recover.equivalence.premises import Premises, Threads
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.kernel import Access
from recover.poly.scop.origin import MarkedLoop
from recover.poly.scop.reading import Scop
from recover.poly.workspace import Workspace


def with_threads(premises: Premises, target: Scop, names: Mapping[str, str]) -> Premises:
    """The target's statements have been given the `names`, and its interface has not."""
    assert target.origin and target.origin.interface
    marked = () if target.holds_source else target.origin.interface.marked
    if not marked:
        return premises
    loops = _Loops(target, names)
    folded = {names.get(name, name) for loop in marked for name in loop.folded}
    threads = tuple(loops.described(loop, folded) for loop in marked)
    partly = {name for loop in threads for name in loop.racing}
    kept = {names.get(name, name) for loop in marked for name in loop.kept}
    doubts = [
        Doubt(f"{name} is lastprivate in one marked loop, but not in this one", loop.pragma)
        for loop, own in zip(marked, threads, strict=True)
        for name in sorted(kept & own.written - {names.get(name, name) for name in loop.kept})
    ]
    if not any(loop.shared for loop in threads):
        doubts += (
            Doubt(f"the threads of this loop may share {name}", loop.pragma)
            for loop in marked
            for name, _ in loop.shared
        )
    return premises._replace(
        threads=threads,
        folded=frozenset(folded - partly),
        partly_folded=frozenset(partly),
        kept=frozenset(kept),
    ).with_findings(doubts)


class _Loops:
    def __init__(self, target: Scop, names: Mapping[str, str]) -> None:
        assert target.origin and target.origin.interface
        flat = target.stages[-1].flat
        self._statements = {s.name: s for s in flat.statements}
        self._accesses = {c.statement: c.accesses or () for c in target.computations}
        self._names, self._context = names, target.context
        self._locals = target.origin.interface.locals
        sizes = (atom for atom in target.context.atoms() if isinstance(atom, str))
        self._workspace = Workspace(tuple(dict.fromkeys((*flat.parameters, *sizes))))

    def described(self, loop: MarkedLoop, folded: set[str]) -> Threads:
        places = {name: self._statements[name].location for name in loop.statements}
        written = (a.array for name in loop.statements for a in self._accesses[name] if a.is_write)
        shared = tuple(
            (name, frozenset(places[user] for user in users))
            for name, users in loop.shared
            if self._runs_twice(loop, users)
        )
        racing = frozenset(name for name in folded if self._races_on(loop, name))
        own = frozenset(places.values())
        return Threads(loop.kind, loop.pragma, own, frozenset(written), racing, shared)

    def _runs_twice(self, loop: MarkedLoop, statements: frozenset[str]) -> bool:
        """Whether two iterations can each run one of the statements."""
        return self._meet(loop, [(name, Access("", (), True)) for name in sorted(statements)])

    def _races_on(self, loop: MarkedLoop, array: str) -> bool:
        """Whether two iterations write one element, with no clause or lock to keep them apart."""
        if array in (self._names.get(name, name) for name in loop.folded):
            return False
        declared = (own for own in self._locals if self._names.get(own.name, own.name) == array)
        apart = {s for own in declared if loop.position < 2 * own.depth for s in own.statements}
        writes = [
            (name, access)
            for name in sorted(loop.statements - apart)
            for access in self._accesses[name]
            if access.is_write and access.array == array
        ]
        return self._meet(loop, writes)

    def _meet(self, loop: MarkedLoop, accesses: list[tuple[str, Access]]) -> bool:
        uses = [(self._statements[name], access) for name, access in accesses]
        with self._workspace.query("whether two iterations of a marked loop meet"):
            return meet_across(self._workspace, loop.position, uses, self._context)
