"""The search for row steps: a beam that works inward from the source and from the target.

Whatever the beam leaves is mended entry by entry, so a state is worth the number of different
entries still wrong. A move goes to every statement that it helps, which is how steps get shared.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from math import gcd
from typing import NamedTuple

from recover.search.alpha.entries import in_familiar_moves, in_safe_order, shared_entries
from recover.search.alpha.matrices import Kind, MatrixTask, Move, MovePlan
from recover.search.budget import Budget
from recover.support import limits

# A state this far behind the best plan is dropped; one good move can make up for a few entries.
_SLACK = 4
_MOST_STAGES = 3
# In a deeper nest the beam cannot afford to find the Interchanges one by one.
_DEEP = 12


class _Option(NamedTuple):
    """What one move makes of one task."""

    task: MatrixTask
    wrong: tuple[Move, ...]


class _State(NamedTuple):
    options: tuple[_Option, ...]
    head: MovePlan
    tail: MovePlan


_Choice = tuple[Move, bool]
"""A move, and whether it is made on the target's side."""


def quality(plan: MovePlan) -> tuple[int, int]:
    """Shorter is better, and then fewer Reshapes."""
    return len(plan), sum(move.kind == Kind.RESHAPE for move, _ in plan)


class AlphaSearch:
    """Holds the best plan so far for some tasks; `improve` may be called with ever wider beams."""

    def __init__(self, tasks: Sequence[MatrixTask]) -> None:
        self.tasks = tuple(tasks)
        self.best: MovePlan | None = None
        self._choices: dict[MatrixTask, dict[_Choice, _Option]] = {}
        self._start = _State(tuple(map(_option, tasks)), [], [])
        if any(len(task.source) > _DEEP for task in tasks):
            self._start = _interchanged(self._start)
        self._finish(self._start)

    def improve(self, width: int, budget: Budget, bound: int = 0) -> None:
        for start in (self._start, *_staged(self._start)):
            self._descend(start, width if start is self._start else 1, budget, bound)

    def _descend(self, start: _State, width: int, budget: Budget, bound: int) -> None:
        beam, seen, depth = [start], {start.options}, len(start.head)
        while beam and budget and not self._is_settled(depth, bound):
            depth += 1
            ranked = sorted(
                (child for state in beam for child in self._children(state, width > 1, budget)),
                key=lambda child: child[0],
            )
            beam = []
            for (distinct, *_), parent, choice, changes in ranked:
                state = _advanced(parent, choice, changes)
                if state.options not in seen:
                    seen.add(state.options)
                    beam.append(state)
                    budget.spend(20 * len(self.tasks))
                    if self.best is None or depth + distinct <= len(self.best) + (distinct > 2):
                        self._finish(state)
                    if len(beam) == width:
                        break

    def _is_settled(self, depth: int, bound: int) -> bool:
        if self.best is None:
            return depth > len(self._start.head) + sum(
                len(option.wrong) for option in self._start.options
            )
        return depth >= len(self.best) or quality(self.best) <= (bound, 0)

    def _finish(self, state: _State) -> None:
        tasks = [option.task for option in state.options]
        moves = shared_entries(tasks)
        done = len(state.head) + len(state.tail)
        if moves is None or (self.best is not None and done + len(moves) > len(self.best)):
            return
        if (ordered := in_safe_order(tasks, moves)) is not None:
            plan = in_familiar_moves(self.tasks, state.head + ordered + state.tail)
            is_better = self.best is None or quality(plan) < quality(self.best)
            if is_better and _stays_within_limit(self.tasks, plan):
                self.best = plan

    def _children(
        self, state: _State, with_entries: bool, budget: Budget
    ) -> Iterator[tuple[tuple[int, ...], _State, _Choice, dict[int, _Option]]]:
        if not budget:
            return
        demand = Counter(chain.from_iterable(option.wrong for option in state.options))
        total = demand.total()
        takers: dict[_Choice, dict[int, _Option]] = {}
        for index, option in enumerate(state.options):
            for choice, result in self._choices_of(option, budget).items():
                if with_entries or choice[0].kind < Kind.SHIFT:
                    takers.setdefault(choice, {})[index] = result
        limit = (
            None if self.best is None else len(self.best) - len(state.head + state.tail) + _SLACK
        )
        for choice, everyone in takers.items():
            helped = {
                k: new
                for k, new in everyone.items()
                if len(new.wrong) < len(state.options[k].wrong)
            }
            for changes in [everyone, helped] if 0 < len(helped) < len(everyone) else [everyone]:
                budget.spend(3 + 3 * len(changes))
                change: dict[Move, int] = {}
                for k, new in changes.items():
                    for entry in state.options[k].wrong:
                        change[entry] = change.get(entry, 0) - 1
                    for entry in new.wrong:
                        change[entry] = change.get(entry, 0) + 1
                distinct = len(demand)
                for entry, by in change.items():
                    before = demand.get(entry, 0)
                    distinct += (before + by > 0) - (before > 0)
                if limit is None or distinct <= 2 * limit:
                    score = (distinct, total + sum(change.values()), choice[0].kind, choice[1])
                    yield score, state, choice, changes

    def _choices_of(self, option: _Option, budget: Budget) -> dict[_Choice, _Option]:
        """The moves that leave a task no worse off."""
        task = option.task
        if task not in self._choices:
            results = self._choices[task] = {}
            for choice, result in _results(option):
                budget.spend(12)
                if len((new := _option(result)).wrong) <= len(option.wrong):
                    results[choice] = new
        return self._choices[task]


def _stays_within_limit(tasks: Sequence[MatrixTask], plan: MovePlan) -> bool:
    matrices = [task.source for task in tasks]
    for move, users in plan:
        for k in users:
            matrices[k] = move.apply(matrices[k])
            numbers = (move.factor, *move.offset, *matrices[k][move.row])
            if max(map(abs, numbers)) > limits.COEFFICIENT:
                return False
    return True


def _interchanged(state: _State) -> _State:
    """The state after the Interchanges that bring a wrong row to where the target has it."""
    depth = max(len(option.task.source) for option in state.options)
    for at, other in combinations(range(depth), 2):
        move = Move(Kind.INTERCHANGE, at, other)
        changes = {
            k: _option(task.starting_at(move.apply(task.source)))
            for k, (task, _) in enumerate(state.options)
            if other < len(task.source)
            and task.source[at] != task.target[at] == task.source[other] != task.target[other]
        }
        state = _advanced(state, (move, False), changes) if changes else state
    return state


def _results(option: _Option) -> Iterator[tuple[_Choice, MatrixTask]]:
    task = option.task
    for move in task.whole_row_moves():
        yield (move, False), task.starting_at(move.apply(task.source))
    back = task.reversed()
    for move in back.whole_row_moves():
        yield (move.inverse(), True), back.starting_at(move.apply(back.source)).reversed()
    # Mending one entry early pays only if another row is then skewed by the half-mended row.
    rows = Counter(entry.row for entry in option.wrong)
    for entry in option.wrong:
        if len(rows) > 1 and rows[entry.row] > 1 and entry.kind != Kind.FLOOR:
            matrix = entry.apply(task.source)
            if entry.kind == Kind.SHIFT or task.allows(matrix):
                yield (entry, False), task.starting_at(matrix)


def _staged(start: _State) -> Iterator[_State]:
    """States in which a half-mended row is just what other rows need as a Skew.

    Diamond tiling passes through one: `t` is `2*t+1` on its way to `2*t-i+1`. No single move
    towards it shows a gain, so a beam would lose it.
    """
    stages = dict.fromkeys(stage for option in start.options for stage in _stages(option))
    for entries in list(stages)[:_MOST_STAGES]:
        state = start
        for entry in entries:
            tasks = {
                k: option.task.starting_at(entry.apply(option.task.source))
                for k, option in enumerate(state.options)
                if entry in option.wrong
            }
            changes = {k: _option(task) for k, task in tasks.items() if task.allows(task.source)}
            state = _advanced(state, (entry, False), changes) if changes else state
        yield state


def _stages(option: _Option) -> Iterator[tuple[Move, ...]]:
    task = option.task
    rows = list(zip(task.source, task.target, strict=True))
    for at, (have, want) in enumerate(rows):
        for gap in (
            [y - x for x, y in zip(*row, strict=True)] for row in rows[:at] + rows[at + 1 :]
        ):
            for factor in (gcd(*gap), -gcd(*gap)) if gap.count(0) < len(gap) - 1 else ():
                stage = tuple(x // factor for x in gap)
                entries = task.row_differences(at, have, stage)
                is_midway = stage != want and all(entry in option.wrong for entry in entries)
                if len(entries) > 1 and is_midway and all(e.kind != Kind.FLOOR for e in entries):
                    yield entries


def _option(task: MatrixTask) -> _Option:
    return _Option(task, tuple(task.differences()))


def _advanced(state: _State, choice: _Choice, changes: dict[int, _Option]) -> _State:
    options = tuple(changes.get(k, option) for k, option in enumerate(state.options))
    move, at_target = choice
    made = [(move, tuple(changes))]
    if at_target:
        return _State(options, state.head, made + state.tail)
    return _State(options, state.head + made, state.tail)
