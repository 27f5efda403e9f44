"""A best-first search over bases and recipes. The estimate orders the plans, and time decides."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

from recover.poly.schedule import Loop, Schedule, shared_loops
from recover.support.errors import RecoverError
from recover.transform.script import Script
from recover.tuning.moves.bases import Base, bases
from recover.tuning.moves.draft import Draft, Names, names_of
from recover.tuning.moves.estimate import Estimates
from recover.tuning.moves.recipe import Cook, Recipe
from recover.tuning.planner import Problem, Trials

_ROUND = 2
_SEEDS = (Recipe(), Recipe(jam=(1, 1)), Recipe("strips"), Recipe("inside", jam=(1, 1)))
_MOVES: tuple[tuple[str, Any, float], ...] = (
    ("has_threads", False, 0.72),
    ("tiles", (32, 256), 0.80),
    ("jam", (2, 4), 0.85),
    ("jam", (8, 2), 0.86),
    ("jam", (1, 1), 0.87),
    ("split", "strips", 0.87),
    ("jam", (4, 4), 0.88),
    ("jam", (4, 8), 0.88),
    ("inner", 1, 0.89),
    ("tiles", (16, 1024), 0.90),
    ("tiles", (64, 128), 0.91),
    ("jam", (2, 2), 0.91),
    ("tiles", (64, 4096), 0.92),
    ("split", "inside", 0.92),
    ("split", "apart", 0.92),
    ("split", "together", 0.92),
    ("jam", (4, 2), 0.94),
    ("tiles_of_tiles", True, 0.94),
    ("has_lanes", False, 0.95),
    ("tiles", None, 0.95),
    ("inner", 2, 0.96),
    ("inner", 0, 0.96),
)
"""A field of a recipe, a value for it, and the share of its time that a nest then hopes for."""
_HOPE_IN_A_BASE = 0.6
_HOPE_IN_A_SEED = 0.8
_TRUST = 0.3
"""The exponent with which a ratio of estimates counts as one of times."""
_HOPELESS = 2.5
"""A base whose best plan is this many times slower than another's gets no more moves."""
_SLIGHT = 0.02


class _Plan(NamedTuple):
    """A recipe for each kind of nest in a base."""

    base: int
    recipes: tuple[Recipe, ...]


class _Cooked(NamedTuple):
    script: Script
    gist: Hashable
    """Plans that agree in this are not worth timing twice."""


class _Move(NamedTuple):
    base: int
    kind: int
    field: str
    value: Hashable


class LocalMoves:
    name = "moves"

    def rounds(self, problem: Problem, trials: Trials) -> Iterator[Sequence[Script]]:
        search, found = _Search(problem, trials), bases(problem)
        search.add_base(next(found))
        yield search.next_round()
        for base in found:
            search.add_base(base)
        while scripts := search.next_round():
            yield scripts


@dataclass
class _Search:
    problem: Problem
    trials: Trials
    bases: list[tuple[Base, Estimates, list[list[Names]]]] = field(default_factory=list)
    cooked: dict[_Plan, _Cooked | None] = field(default_factory=dict)
    estimated: dict[tuple[int, int, Recipe], float] = field(default_factory=dict)
    proposed: dict[Hashable, Script] = field(default_factory=dict)
    tried: dict[_Plan, tuple[_Plan, _Move] | None] = field(default_factory=dict)
    """Each with the plan and the move that it came from."""

    def add_base(self, base: Base) -> None:
        """Nests that look alike are of one kind, and share a recipe."""
        kernel = base.dependences.kernel.under(base.schedule)
        accesses = {c.statement: c.accesses or () for c in kernel.computations}
        kinds: dict[Hashable, list[Names]] = {}
        for nest in (child for child in base.schedule.tree().children if isinstance(child, Loop)):
            deepest = max(nest.statements, key=lambda s: len(s.iterators))
            uses = frozenset(
                (a.subscripts, a.is_write) for a in accesses[deepest.whole] if a.subscripts
            )
            kinds.setdefault((deepest.alpha, uses), []).append(names_of(nest))
        self.bases.append((base, Estimates(kernel, self.problem.sizes), [*kinds.values()]))

    def next_round(self) -> list[Script]:
        scripts: list[Script] = []
        for _, plan, origin in sorted(self._prospects(), key=lambda prospect: prospect[0]):
            if len(scripts) < _ROUND and plan not in self.tried and (cooked := self._cook(plan)):
                self.tried[plan] = origin
                if cooked.gist not in self.proposed:
                    self.proposed[cooked.gist] = cooked.script
                    scripts.append(cooked.script)
        return scripts

    def _seconds(self, plan: _Plan) -> float | None:
        cooked = self.cooked[plan]
        trial = cooked and self.trials.get(self.proposed[cooked.gist])
        return trial.seconds if trial else None

    def _cycles(self, plan: _Plan) -> float:
        return 1 + sum(self._estimate(plan.base, *each) for each in enumerate(plan.recipes))

    def _estimate(self, base: int, kind: int, recipe: Recipe) -> float:
        key = base, kind, recipe._replace(tiles=None, tiles_of_tiles=False, has_lanes=True)
        if key not in self.estimated:
            self.estimated[key] = math.inf
            with suppress(RecoverError):
                self.estimated[key] = self._drafted(base, {kind: key[2]})[1]
        return self.estimated[key]

    def _prospects(self) -> Iterator[tuple[float, _Plan, tuple[_Plan, _Move] | None]]:
        """Untried plans, each with the seconds that it may hope for."""
        times = {plan: seconds for plan in self.tried if (seconds := self._seconds(plan))}
        leaders = {plan.base: plan for plan in sorted(times, key=times.__getitem__, reverse=True)}
        best = min(times, key=times.__getitem__, default=None)
        for number, (_, _, kinds) in enumerate(self.bases):
            for rank, seed in enumerate(_SEEDS):
                plan = _Plan(number, (seed,) * len(kinds))
                if plan not in self.tried:
                    yield self._hope_in_seed(plan, rank, times, best, leaders), plan, None
        effects = {
            origin[1]: (self._seconds(plan) or _HOPELESS * times[origin[0]]) / times[origin[0]]
            for plan, origin in self.tried.items()
            if origin and self._is_other(plan, origin[0])
        }
        for leader in leaders.values():
            if best and times[leader] < _HOPELESS * times[best]:
                for share, plan, move in self._neighbours(leader, effects):
                    yield times[leader] * share, plan, (leader, move)

    def _is_other(self, *plans: _Plan) -> bool:
        return len({cooked and cooked.gist for cooked in map(self._cook, plans)}) > 1

    def _hope_in_seed(
        self,
        plan: _Plan,
        rank: int,
        times: dict[_Plan, float],
        best: _Plan | None,
        leaders: dict[int, _Plan],
    ) -> float:
        if best is None:
            return rank
        if (known := leaders.get(plan.base)) is None:
            ratio = self._cycles(plan) / self._cycles(best)
            return times[best] * _HOPE_IN_A_BASE * (1 + rank / 2) * float(ratio**_TRUST)
        return (
            times[known]
            * _HOPE_IN_A_SEED
            * float((self._cycles(plan) / self._cycles(known)) ** _TRUST)
        )

    def _neighbours(
        self, leader: _Plan, effects: dict[_Move, float]
    ) -> Iterator[tuple[float, _Plan, _Move]]:
        """A move that was timed elsewhere is expected to do much the same again."""
        total = self._cycles(leader)
        for kind, recipe in enumerate(leader.recipes):
            cycles = self._estimate(leader.base, kind, recipe)
            weight = (cycles / total) ** 0.5
            for name, value, hope in _MOVES if cycles / total > _SLIGHT else ():
                recipes = list(leader.recipes)
                recipes[kind] = recipe._replace(**{name: value})
                plan, move = _Plan(leader.base, (*recipes,)), _Move(leader.base, kind, name, value)
                if plan not in self.tried:
                    share = (1 - weight * (1 - hope)) * (self._cycles(plan) / total) ** _TRUST
                    yield effects.get(move, share), plan, move

    def _cook(self, plan: _Plan) -> _Cooked | None:
        if plan not in self.cooked:
            self.cooked[plan] = None
            with suppress(RecoverError):
                draft, _ = self._drafted(plan.base, dict(enumerate(plan.recipes)))
                base, estimates, _ = self.bases[plan.base]
                script = Script((*base.steps, *draft.steps))
                self.cooked[plan] = _Cooked(script, _gist(draft.schedule, estimates))
        return self.cooked[plan]

    def _drafted(self, number: int, recipes: Mapping[int, Recipe]) -> tuple[Draft, float]:
        """A base with recipes for some kinds, and the cycles of those."""
        base, estimates, kinds = self.bases[number]
        draft, cycles = Draft(base.dependences, base.schedule), 0.0
        for kind, recipe in recipes.items():
            cook = Cook(draft, estimates, self.problem.threads, recipe)
            for nest in kinds[kind]:
                cook.nest(nest)
            cycles += cook.cycles
        return draft, cycles


def _gist(schedule: Schedule, estimates: Estimates) -> Hashable:
    """The loops of the statements that take the time, and which of these loops they share."""
    most = max(map(estimates.instances, schedule))
    heavy = [s for s in schedule.beneath(()) if estimates.instances(s) > _SLIGHT * most]
    loops = frozenset((s.name, s.alpha, s.marks) for s in heavy)
    pairs = combinations(sorted(heavy, key=lambda s: s.name), 2)
    return loops, tuple(shared_loops(a.beta, b.beta) for a, b in pairs)
