"""A best-first search, through legal schedules only, for another way to where a script leads.

Its moves are the script's own changes to rows, in any order that has the same outcome, and any
change to the tree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from recover.analysis.dependences import Dependences
from recover.poly.schedule import Schedule, shared_loops
from recover.search.legal.plan import LegalPlan, Pending
from recover.search.legal.trees import distributed, paths_of, route, tree_moves
from recover.support.errors import StepError
from recover.transform.steps import Step


@dataclass(slots=True)
class Allowance:
    """What a search may still do, counted in statements and links visited, not in seconds."""

    left: int

    def share(self, most: int) -> "Allowance":
        """Set some of the work aside. Give back what is not used with `left +=`."""
        part = max(0, min(most, self.left))
        self.left -= part
        return Allowance(part)


@dataclass(frozen=True, slots=True)
class _Node:
    state: Schedule
    pending: Pending
    steps: tuple[Step, ...]
    estimate: int
    legal_before: Schedule
    """A schedule that is known to be legal, from which `state` differs little."""


class LegalSearch:
    """`best` is the shortest way found so far from the script's start to its end, if any."""

    def __init__(self, dependences: Dependences, start: Schedule, steps: Sequence[Step]) -> None:
        self._dependences, self._plan = dependences, LegalPlan(start, steps)
        position = {name: k for k, name in enumerate(start.names)}
        self._links = [(position[a.name], position[b.name]) for a, b in dependences.links(start)]
        self.best: tuple[Step, ...] | None = None
        self._work = Allowance(0)

    def run(self, work: Allowance, greed: int | None, enough: int) -> None:
        """Search until the work is spent or a way of `enough` steps is found.

        `greed` is the weight, in quarters, of the steps to go against the steps taken. With None
        the search does the tasks as soon as it can, and stops at the first way.
        """
        plan, order, self._work = self._plan, count(), work
        first = self._node(plan.start, plan.pending, (), plan.start)
        queue = [((0, 0), next(order), first)]
        lengths = {(paths_of(plan.start), plan.pending): 0}
        while queue and work.left > 0 and not (self.best and len(self.best) <= enough):
            node = heappop(queue)[2]
            if self._is_hopeless(node) or not self._stays_legal(node.legal_before, node.state):
                continue
            if not any(node.pending) and (not node.estimate or self.best is None):
                self.best = (*node.steps, *route(node.state, plan.goal))
                if greed is None:
                    return
            for child in self._children(node, is_hasty=greed is None):
                key, taken = (paths_of(child.state), child.pending), len(child.steps)
                if taken < lengths.get(key, taken + 1):
                    lengths[key] = taken
                    tasks = sum(map(len, child.pending))
                    rank = tasks if greed is None else 4 * taken + greed * child.estimate
                    ties = child.estimate + taken if greed is None else child.estimate
                    heappush(queue, ((rank, ties), next(order), child))

    def _is_hopeless(self, node: _Node) -> bool:
        tasks = len({task for own in node.pending for task in own})
        fewest = len(node.steps) + max(tasks, bool(node.estimate))
        return self.best is not None and fewest >= len(self.best)

    def _node(
        self, state: Schedule, pending: Pending, steps: tuple[Step, ...], before: Schedule
    ) -> _Node:
        self._work.left -= len(pending) + 4
        return _Node(state, pending, steps, self._plan.estimate(paths_of(state), pending), before)

    def _children(self, node: _Node, is_hasty: bool) -> Iterator[_Node]:
        state = node.state
        for task, positions in self._plan.ready(state, node.pending).items():
            done = self._doing(node, task, positions)
            yield from done
            if is_hasty and not any(set(positions).isdisjoint(_needing(d, task)) for d in done):
                # Statements in loops of their own are bound by fewer dependences.
                apart = distributed(self._dependences, state, [state.names[k] for k in positions])
                self._work.left -= 4 * len(self._links)
                if apart != state:
                    steps = (*node.steps, *route(state, apart))
                    yield from self._doing(
                        self._node(apart, node.pending, steps, apart), task, positions
                    )
        for step in tree_moves(state, self._plan.goal_paths):
            child = self._node(step.apply(state), node.pending, (*node.steps, step), state)
            if not is_hasty or child.estimate < node.estimate:
                yield child

    def _doing(self, node: _Node, task: int, positions: list[int]) -> list[_Node]:
        """The legal ways to do a task: for part of the statements only if not for all."""
        found = []
        for way in self._plan.ways(node.state, node.pending, task, positions):
            try:
                after = way.step.apply(node.state)
            except StepError:
                continue
            if self._stays_legal(node.state, after):
                found.append(self._node(after, way.pending, (*node.steps, way.step), after))
                if set(positions).isdisjoint(_needing(found[-1], task)):
                    break
        return found

    def _stays_legal(self, before: Schedule, after: Schedule) -> bool:
        """Whether `after` is legal, given that `before` is."""
        if before is after:
            return True
        self._work.left -= len(self._links) // 2
        old, new = before.statements, after.statements
        for a, b in self._links:
            is_unchanged = (
                old[a].alpha is new[a].alpha
                and old[b].alpha is new[b].alpha
                and (old[a].beta < old[b].beta) == (new[a].beta < new[b].beta)
                and shared_loops(old[a].beta, old[b].beta) == shared_loops(new[a].beta, new[b].beta)
            )
            if not (is_unchanged or self._dependences.keeps(new[a], new[b])):
                return False
        return True


def _needing(node: _Node, task: int) -> list[int]:
    return [position for position, own in enumerate(node.pending) if task in own]
