"""From a script to one with the same ends whose every prefix is legal.

Each stretch of illegal schedules is first replaced on its own. If that makes the script longer, the
whole is searched again, since steps outside the stretches may now be spared.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

from recover.analysis.dependences import Dependences
from recover.poly.schedule import Schedule
from recover.search.legal.blend import blend
from recover.search.legal.pivot import pivot
from recover.search.legal.plan import OnLoop
from recover.search.legal.search import Allowance, LegalSearch
from recover.search.legal.trees import distributed, route
from recover.search.legal.uniform import uniform_steps
from recover.search.recovery import recover_script
from recover.transform.script import Script
from recover.transform.steps import Collapse, IndexSetSplit, Step

WORK = 300_000
"""The work of all searches for one script, at effort 1."""

# Each round trusts the estimate less than the one before, and so finds shorter ways more slowly.
_GREEDS = (None, 12, 6, 4)

_Steps = Sequence[Step]


def legal_script(
    dependences: Dependences, start: Schedule, steps: _Steps, effort: int = 1
) -> list[Step]:
    """Steps to the same end that are all legal, as far as such are found.

    If the end is illegal there are none, and the steps stay as they are.
    """
    if not dependences.is_legal(Script(steps).apply(start)):
        return list(steps)
    mender = _Mender(dependences, effort)
    mended = mender.by_stretches(start, steps, mender.stretch)
    if not mender.is_legal(start, mended):
        return list(mender.searched(start, steps, None, len(steps)) or steps)
    for plan in (steps, mended):
        if len(mended) > len(steps):
            mended = mender.searched(start, plan, mended, len(steps)) or mended
    return list(mended)


class _Mender:
    def __init__(self, dependences: Dependences, effort: int) -> None:
        self._dependences = dependences
        self._work = Allowance(WORK * effort)
        self._pivots_left = 12 * effort

    def is_legal(self, start: Schedule, steps: _Steps) -> bool:
        return all(map(self._dependences.is_legal, Script(steps).trace(start)))

    def by_stretches(
        self, start: Schedule, steps: _Steps, mend: Callable[[Schedule, _Steps], _Steps | None]
    ) -> _Steps:
        """The steps, with what `mend` finds between each two legal schedules that are apart."""
        states = list(Script(steps).trace(start))
        legal = [k for k, state in enumerate(states) if self._dependences.is_legal(state)]
        mended = list(steps)
        for begin, end in reversed(list(pairwise(legal))):
            if end > begin + 1 and (found := mend(states[begin], steps[begin:end])) is not None:
                mended[begin:end] = found
        return mended

    def stretch(self, start: Schedule, steps: _Steps) -> _Steps | None:
        """A legal way with the steps' own changes to rows, or else with others."""
        if (found := self.searched(start, steps, None, len(steps))) is not None:
            return found
        if any(isinstance(step, OnLoop | IndexSetSplit | Collapse) for step in steps):
            return self.by_stretches(start, self._with_rests(start, steps), self._detour)
        return self._detour(start, steps)

    def _detour(self, start: Schedule, steps: _Steps) -> _Steps | None:
        """A legal way for steps that only change rows and the tree, however long."""
        if (found := self.searched(start, steps, None, len(steps), _GREEDS[:1])) is not None:
            return found
        states = list(Script(steps).trace(start))
        end = states[-1]
        if start.names != end.names:
            return None
        uniform = uniform_steps(start, end)
        if uniform and (found := self.searched(start, uniform, None, len(uniform), _GREEDS[:2])):
            return found
        ways = [blend(self._dependences, start, end)]
        blamed = {
            s.name for state in states for link in self._dependences.broken(state) for s in link
        }
        if self._pivots_left and (turn := pivot(self._dependences, start, end, blamed)):
            self._pivots_left -= 1
            before, swap = turn
            ways.append([*self._leg(start, before), swap, *self._leg(swap.apply(before), end)])
        legal = [way for way in ways if way is not None and self.is_legal(start, way)]
        return min(legal, key=len, default=None)

    def _leg(self, start: Schedule, end: Schedule) -> _Steps:
        steps = recover_script(start, end, exact=True, effort=1).steps
        return self.by_stretches(start, steps, self._detour)

    def _with_rests(self, start: Schedule, steps: _Steps) -> _Steps:
        """The steps with a detour to a legal tree on each side of those that no blend can do."""

        def rest(state: Schedule) -> list[Step]:
            apart = distributed(self._dependences, state, state.names)
            return [*route(state, apart), *route(apart, state)]

        longer: list[Step] = []
        for step, before in zip(steps, Script(steps).trace(start), strict=False):
            if isinstance(step, OnLoop | IndexSetSplit | Collapse):
                longer += (*rest(before), step, *rest(step.apply(before)))
            else:
                longer.append(step)
        return longer

    def searched(
        self,
        start: Schedule,
        steps: _Steps,
        known: _Steps | None,
        enough: int,
        greeds: Sequence[int | None] = _GREEDS,
    ) -> _Steps | None:
        """The shortest legal way found with the steps' changes to rows, `known` included."""
        if any(isinstance(step, IndexSetSplit | Collapse) for step in steps):
            return known
        search = LegalSearch(self._dependences, start, steps)
        search.best = None if known is None else tuple(known)
        for greed in greeds:
            part = self._work.share(self._work.left // 8)
            search.run(part, greed, enough)
            self._work.left += part.left
        return search.best
