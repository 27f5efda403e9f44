"""Scripts that neither tile nor cut: Embeds, then row steps, then tree steps, then Unembeds.

Once depths agree, row steps and tree steps do not affect each other, so each has its own search.
"""

from collections.abc import Sequence

from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.search.alpha.beam import AlphaSearch
from recover.search.alpha.bound import alpha_bound
from recover.search.alpha.matrices import MatrixTask
from recover.search.alpha.scaffold import scaffolded_rows
from recover.search.beta.beam import tree_edits
from recover.search.beta.bound import beta_bound, exact_search
from recover.search.beta.layout import Editor, TreeLayout, representatives
from recover.search.budget import Budget
from recover.search.spelling import padded, row_step, task_of, tree_steps
from recover.transform.steps import Embed, Step, Unembed

# Allowances at an effort of 1.
_QUICK_WORK = 50_000
_ALPHA_WORK = 80_000
_BETA_WORK = 150_000
_BOUND_WORK = 60_000


class _Problem:
    """Two schedules of the same statements, brought to equal depths."""

    def __init__(self, source: Schedule, target: Schedule) -> None:
        goals = {statement.name: statement for statement in target}
        pairs = [(own, goals[own.name]) for own in source]
        self.embeds = [Embed(names) for names in _deepenings(pairs)]
        self.unembeds = [Unembed(names) for names in _deepenings([p[::-1] for p in pairs])][::-1]
        self.pairs = [(padded(own, goal.depth), padded(goal, own.depth)) for own, goal in pairs]
        self.start = source.with_statements(own for own, _ in self.pairs)
        self.layouts = (
            TreeLayout.of([own.beta for own, _ in self.pairs]),
            TreeLayout.of([goal.beta for _, goal in self.pairs]),
        )


def _deepenings(pairs: Sequence[tuple[Statement, Statement]]) -> list[list[str]]:
    most = max(goal.depth - own.depth for own, goal in pairs)
    return [[a.name for a, b in pairs if b.depth - a.depth > done] for done in range(most)]


class AffineSearch:
    """Finds such scripts, and remembers its work: the callers try many similar pairs."""

    def __init__(self, effort: int) -> None:
        self._effort = effort
        self._tasks: dict[tuple[tuple[Row, ...], tuple[Row, ...], int], MatrixTask] = {}
        self._alphas: dict[tuple[MatrixTask, ...], AlphaSearch] = {}
        self._alpha_bounds: dict[tuple[MatrixTask, ...], int] = {}
        self._betas: dict[tuple[TreeLayout, TreeLayout, tuple[int, ...], bool], Editor] = {}
        self.work = 0

    def steps(self, source: Schedule, target: Schedule, thorough: bool) -> list[Step]:
        problem = _Problem(source, target)
        self.work += 200 + 40 * len(problem.pairs)
        edits = self._beta(problem, thorough).edits
        return [
            *problem.embeds,
            *self._row_steps(problem, thorough),
            *tree_steps(problem.layouts[0], edits),
            *problem.unembeds,
        ]

    def lower_bound(self, source: Schedule, target: Schedule) -> int:
        """A bound for scripts that neither tile nor cut."""
        problem = _Problem(source, target)
        alpha = self._alpha_bound(self._alpha(tuple(self._users(problem)), thorough=False))
        beta, found = beta_bound(*problem.layouts), self._beta(problem, thorough=True).cost
        if beta < found:
            # Deleting statements makes no script longer, so a bound for some holds for all.
            leaves = representatives(*problem.layouts)
            one, other = (layout.restricted(leaves) for layout in problem.layouts)
            beta = max(beta, exact_search(one, other, found, self._budget(_BOUND_WORK // 3))[0])
        return len(problem.embeds) + alpha + beta + len(problem.unembeds)

    def _budget(self, units: int) -> Budget:
        return Budget(units * self._effort)

    def _beta(self, problem: _Problem, thorough: bool) -> Editor:
        depths = tuple(own.depth for own, _ in problem.pairs)
        key = (*problem.layouts, depths, thorough)
        if key not in self._betas:
            budget = self._budget(_BETA_WORK if thorough else _BETA_WORK // 30)
            self._betas[key] = tree_edits(*problem.layouts, depths, budget)
            self.work += 100 * len(depths) + budget.spent
        return self._betas[key]

    def _users(self, problem: _Problem) -> dict[MatrixTask, list[int]]:
        """Each distinct task, with the positions of the statements that have it."""
        users: dict[MatrixTask, list[int]] = {}
        for position, (own, goal) in enumerate(problem.pairs):
            if own.alpha != goal.alpha:
                key = (own.alpha, goal.alpha, len(own.iterators))
                task = self._tasks.get(key) or task_of(own, goal, problem.start.parameters)
                if task.on_domain is None:
                    self._tasks[key] = task
                users.setdefault(task, []).append(position)
        return users

    def _row_steps(self, problem: _Problem, thorough: bool) -> list[Step]:
        users = self._users(problem)
        steps: list[Step] = []
        for search in self._solved_in_parts(tuple(users), thorough):
            groups = [users[task] for task in search.tasks]
            if search.best is None:
                for own, goal in (problem.pairs[position] for position in groups[0]):
                    steps += scaffolded_rows(problem.start, own, goal.alpha)
            for move, takers in search.best or ():
                positions = sorted(position for taker in takers for position in groups[taker])
                steps.append(row_step(move, [problem.pairs[k][0].name for k in positions]))
        return steps

    def _solved_in_parts(self, tasks: tuple[MatrixTask, ...], thorough: bool) -> list[AlphaSearch]:
        """One search for all tasks or, if that finds nothing, for halves, down to single tasks."""
        search, half = self._alpha(tasks, thorough), len(tasks) // 2
        if search.best is not None or not half:
            return [search]
        parts = (tasks[:half], tasks[half:])
        return [search for part in parts for search in self._solved_in_parts(part, False)]

    def _alpha(self, tasks: tuple[MatrixTask, ...], thorough: bool) -> AlphaSearch:
        if tasks not in self._alphas:
            self._alphas[tasks] = search = AlphaSearch(tasks)
            budget = self._budget(_QUICK_WORK + 2000 * len(tasks))
            search.improve(1, budget, bound=min(len(tasks), 1))
            if search.best is None:
                search.improve(4, budget)
            self.work += 100 * len(tasks) + budget.spent
        search = self._alphas[tasks]
        if thorough:
            budget, width = self._budget(_ALPHA_WORK), 4
            while width <= 64 * self._effort and budget and not self._is_shortest(search):
                search.improve(width, budget, self._alpha_bound(search))
                width *= 4
        return search

    def _is_shortest(self, search: AlphaSearch) -> bool:
        return search.best is not None and len(search.best) <= self._alpha_bound(search)

    def _alpha_bound(self, search: AlphaSearch) -> int:
        if search.tasks not in self._alpha_bounds:
            bound = alpha_bound(search.tasks, len(search.best or ()), self._budget(_BOUND_WORK))
            self._alpha_bounds[search.tasks] = bound
        return self._alpha_bounds[search.tasks]
