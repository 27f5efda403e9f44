"""Which statements a new schedule reorders, whether or not they depend on each other."""

from functools import cache
from itertools import product

from recover.analysis.order import Dated, OrderProver, overlay
from recover.check.memory.collisions import concurrent_marks
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.workspace import Workspace
from recover.support.errors import UndecidedError


class Reordering:
    def __init__(self, old: FlatSchedule, new: Schedule) -> None:
        workspace = Workspace(tuple(dict.fromkeys(old.parameters + new.parameters)))
        self._new, self._prover = new, OrderProver(workspace)
        self._dated: dict[str, list[Dated]] = {}
        for item in overlay(workspace, old, FlatSchedule.of(new)):
            self._dated.setdefault(item.name, []).append(item)
        self.may_swap = cache(self._may_swap)

    def _may_swap(self, one: str, other: str) -> bool:
        """Whether an instance of each may run in another order than before, or at one time."""
        pieces = ([s for s in self._new if s.whole == name] for name in (one, other))
        if any(any(concurrent_marks(a, b)) for a, b in product(*pieces)):
            return True
        pairs = product(self._dated.get(one, ()), self._dated.get(other, ()))
        try:
            return not all(self._agree(a, b) for a, b in pairs)
        except UndecidedError:
            return True

    def _agree(self, a: Dated, b: Dated) -> bool:
        return self._prover.agree([a]) if a is b else self._prover.pair_agrees(a, b)
