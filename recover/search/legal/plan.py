"""What a script does to each statement's rows, apart from its order and from the tree.

A *task* is one step that changes rows. It can be done whenever that leaves the final rows as they
are, and for some of its statements before the others.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from recover.poly.schedule import Path, Schedule, Statement
from recover.search.legal.trees import Paths, distance, paths_of
from recover.support.errors import StepError
from recover.transform.script import Script
from recover.transform.steps import Embed, Step, Stripmine, Tile, Unembed, Untile
from recover.transform.steps.base import select
from recover.transform.steps.rows import RowStep

OnStatements = RowStep | Embed | Unembed
OnLoop = Tile | Stripmine | Untile

Pending = tuple[tuple[int, ...], ...]
"""For each statement, the numbers of the tasks that it still needs, in the script's order."""


@dataclass(frozen=True, slots=True)
class Progress:
    """A step that does a task for some statements, and what is then left."""

    step: Step
    pending: Pending


class LegalPlan:
    """The tasks of a script that cuts no statement into pieces, and joins none."""

    def __init__(self, start: Schedule, steps: Sequence[Step]) -> None:
        self.start, self.goal = start, Script(steps).apply(start)
        self.goal_paths = paths_of(self.goal)
        self._tasks: list[OnStatements | OnLoop] = []
        needs: dict[str, list[int]] = {name: [] for name in start.names}
        for step, before in zip(steps, Script(steps).trace(start), strict=False):
            if isinstance(step, OnStatements):
                members = select(before, step.statements)
            elif isinstance(step, OnLoop):
                members = before.beneath(tuple(step.beta))
            else:
                continue
            for s in members:
                needs[s.name].append(len(self._tasks))
            self._tasks.append(step)
        self.pending: Pending = tuple(map(tuple, needs.values()))
        self._ready: dict[tuple[int, tuple[int, ...]], list[int]] = {}

    def ready(self, state: Schedule, pending: Pending) -> dict[int, list[int]]:
        """The tasks that can be done now, each with the positions of the statements it can take."""
        tasks: dict[int, list[int]] = {}
        for position, (s, own) in enumerate(zip(state, pending, strict=True)):
            if (position, own) not in self._ready:
                self._ready[position, own] = [t for t in own if self._can_lead(s, position, own, t)]
            for task in self._ready[position, own]:
                tasks.setdefault(task, []).append(position)
        return dict(sorted(tasks.items()))

    def _can_lead(self, s: Statement, position: int, own: tuple[int, ...], task: int) -> bool:
        alone = self.start.with_statements([s.placed(s.alpha, [0] * len(s.beta))])
        with suppress(StepError):
            for number in (task, *(other for other in own if other != task)):
                alone = self._step(number, alone.statements).apply(alone)
            return alone.statements[0].alpha == self.goal.statements[position].alpha
        return False

    def _step(self, task: int, members: Sequence[Statement]) -> Step:
        step = self._tasks[task]
        if isinstance(step, OnLoop):
            return replace(step, beta=members[0].beta[: len(step.beta)])
        return replace(step, statements=[s.name for s in members])

    def ways(
        self, state: Schedule, pending: Pending, task: int, positions: list[int]
    ) -> Iterator[Progress]:
        """The steps that do a task: for all these statements, then for those of each loop."""
        step, paths = self._tasks[task], paths_of(state)
        if isinstance(step, OnLoop):
            loops = dict.fromkeys(paths[k][: len(step.beta)] for k in positions)
            groups = [[k for k, p in enumerate(paths) if p[: len(loop)] == loop] for loop in loops]
            groups = [group for group in groups if set(group) <= set(positions)]
        else:
            nodes = sorted({paths[k][:e] for k in positions for e in range(len(paths[k]) + 1)})
            groups = [[k for k in positions if paths[k][: len(node)] == node] for node in nodes]
        for group in dict.fromkeys(map(tuple, groups)):
            left = tuple(
                tuple(t for t in own if t != task) if k in group else own
                for k, own in enumerate(pending)
            )
            yield Progress(self._step(task, [state.statements[k] for k in group]), left)

    def estimate(self, paths: Paths, pending: Pending) -> int:
        """About how many steps are left."""
        tasks = sorted({task for own in pending for task in own})
        steps, ahead = 0, list(paths)
        for task in tasks:
            step = self._tasks[task]
            if isinstance(step, RowStep):
                steps += 1
            else:
                steps += _foresee(step, [k for k, own in enumerate(pending) if task in own], ahead)
        return steps + distance(ahead, self.goal_paths)


def _foresee(step: Embed | Unembed | OnLoop, members: list[int], paths: list[Path]) -> int:
    """Change the paths as the step will, and count it with the splits that it needs first."""
    if isinstance(step, Embed):
        for k in members:
            paths[k] = (*paths[k], 0)
        return 1
    if isinstance(step, Unembed):
        crowd = Counter(path[:end] for path in paths for end in range(len(path)))
        splits = sum(crowd[paths[k][:-1]] > 1 for k in members)
        for k in members:
            paths[k] = paths[k][:-1]
        return 1 + splits
    depth, chosen = len(step.beta), set(members)
    others = {p[:e] for k, p in enumerate(paths) if k not in chosen for e in range(depth, len(p))}
    mixed = others & {paths[k][:end] for k in members for end in range(depth, len(paths[k]))}
    loops = {paths[k][:depth] for k in members}
    if mixed:
        paths[:] = _spread(paths, depth - 1)
    for k in members:
        path = paths[k]
        outer, inner = (*path[: depth - 1], path[depth - 1] + bool(mixed)), path[depth:]
        if isinstance(step, Untile):
            paths[k] = (*outer, *inner[step.count :])
        else:
            paths[k] = (*outer, *[0] * (len(step.sizes) if isinstance(step, Tile) else 1), *inner)
    return len(loops) + len(mixed)


def _spread(paths: Paths, level: int) -> list[Path]:
    """The paths with a free place after each at one level."""
    return [(*p[:level], 2 * p[level], *p[level + 1 :]) if p[level:] else p for p in paths]
