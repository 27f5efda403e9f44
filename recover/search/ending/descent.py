"""Choosing where a script ends: the cheapest schedule found with the target's loops and order."""

from collections.abc import Callable, Iterator

from recover.analysis.order import same_order
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.search.budget import Budget
from recover.search.ending.freedom import Edit, Neighbourhood, has_idle_loop
from recover.search.ending.samples import Samples
from recover.support.errors import UndecidedError

_WORK = 150_000
_WORK_PER_STATEMENT = 2000
_PROOF_WORK = 20_000

Price = Callable[[Schedule, Budget], int]
"""The length of a script to a schedule, found at the budget's expense."""


def cheapest_end(source: Schedule, target: Schedule, price: Price, effort: int) -> Schedule:
    """Both schedules have the same pieces. The result is the target unless another is cheaper."""
    goals = {statement.name: statement for statement in target}
    given = target
    # Leaves are numbered by position, so both sides need their statements in one order.
    target = source.with_statements(
        s.placed(goals[s.name].alpha, goals[s.name].beta) for s in source
    )
    samples, flat = Samples(target), FlatSchedule.of(target)

    def is_proved(end: Schedule) -> bool:
        try:
            return same_order(FlatSchedule.of(end), flat)
        except UndecidedError:
            return False

    if (
        all(own.real_loops() == goal.real_loops() for own, goal in zip(source, target, strict=True))
        and samples.agree(source.statements)
        and is_proved(source)
    ):
        return source
    units = effort * (_WORK + _WORK_PER_STATEMENT * len(source.statements))
    # Samples are nearly always right, so isl is asked once, and at each move only if they err.
    end = _Descent(source, target, samples, price, Budget(units), lambda end: True).run()
    if end is not target and not is_proved(end):
        budget = Budget(units)

        def confirm(end: Schedule) -> bool:
            return budget.spend(_PROOF_WORK) and is_proved(end)

        end = _Descent(source, target, samples, price, budget, confirm).run()
    return given if end is target else end


class _Descent:
    def __init__(
        self,
        source: Schedule,
        target: Schedule,
        samples: Samples,
        price: Price,
        budget: Budget,
        confirm: Callable[[Schedule], bool],
    ) -> None:
        self._source, self._target, self._samples = source, target, samples
        self._price, self._budget, self._confirm = price, budget, confirm
        self._costs: dict[tuple[object, ...], int] = {}

    def run(self) -> Schedule:
        end = self._target
        if (hoisted := self._all_hoisted()) is not end and self._cost(hoisted) <= self._cost(end):
            end = hoisted
        while better := next((new for new in self._neighbours(end) if self._gains(new, end)), None):
            end = better
        is_cheaper = end is not self._target and self._cost(end) < self._cost(self._target)
        return end if is_cheaper else self._target

    def _cost(self, end: Schedule) -> int:
        key = tuple((s.alpha, s.beta) for s in end)
        if key not in self._costs:
            self._costs[key] = self._price(end, self._budget)
        return self._costs[key]

    def _gains(self, new: Schedule, old: Schedule) -> bool:
        """A tie counts if it brings depths nearer the source's: one Embed serves many."""

        def score(end: Schedule) -> tuple[int, int]:
            gaps = (abs(a.depth - b.depth) for a, b in zip(self._source, end, strict=True))
            return self._cost(end), sum(gaps)

        return score(new) < score(old) and self._confirm(new)

    def _all_hoisted(self) -> Schedule:
        """The target with every statement that the scheduler sank taken out again, if it can be."""
        end = self._target
        for leaf, own in enumerate(self._source):
            while end.statements[leaf].depth > own.depth and has_idle_loop(end.statements[leaf]):
                hoists = self._plausible(end, Neighbourhood(self._source, end).hoists(leaf))
                if (hoisted := next(filter(self._confirm, hoists), None)) is None:
                    break
                end = hoisted
        return end

    def _neighbours(self, end: Schedule) -> Iterator[Schedule]:
        near = Neighbourhood(self._source, end)
        yield from self._plausible(end, near.other_trees())
        for leaf, (own, statement) in enumerate(zip(self._source, end, strict=True)):
            if own.depth > statement.depth or has_idle_loop(statement):
                yield from self._plausible(end, near.hoists(leaf))
                yield from self._plausible(end, near.other_idle_rows(leaf))
        yield from self._plausible(end, near.separations())

    def _plausible(self, end: Schedule, changes: Iterator[Edit]) -> Iterator[Schedule]:
        for change in changes:
            if not self._budget.spend(8 * len(end.statements) + 60 * len(change.touched)):
                return
            new = change.made(end)
            if self._samples.agree([new.statements[leaf] for leaf in change.touched]):
                yield new
