"""The search for sizes and data on which two programs give other results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recover.equivalence.evaluation.arithmetic import NoValueError
from recover.equivalence.evaluation.comparison import Comparison, Difference, Side
from recover.equivalence.evaluation.instances import Budget, TooMuchWorkError
from recover.equivalence.evaluation.machine import Program
from recover.equivalence.evaluation.memory import LARGE, POSITIVE, SIGNED, TIED, Data
from recover.equivalence.evaluation.rows import Sizes
from recover.equivalence.evaluation.sizes import SizeSpace

# In operations, of which some millions take a second.
_FOR_A_GLANCE = 300_000
_FOR_SMALL_SIZES = 3_000_000
_FOR_SUSPECTS = 12_000_000
_FOR_TILES = 3_000_000
_FOR_LOWERING = 12_000_000
_CHEAP = 50_000
"""Beyond this cost, a run that shows nothing is not repeated on other data."""


class Witness(NamedTuple):
    sizes: Sizes
    difference: Difference
    comparison: Comparison


class Search:
    """`agreeing` collects the sizes at which no difference was seen."""

    def __init__(
        self, programs: Sequence[Program], space: SizeSpace, forgives_rounding: bool
    ) -> None:
        self._programs, self.space, self._forgives_rounding = programs, space, forgives_rounding
        # Where sums tie, rounding decides which way a test goes.
        self._data = (
            (POSITIVE, SIGNED, LARGE) if forgives_rounding else (POSITIVE, SIGNED, TIED, LARGE)
        )
        self._outcomes: dict[tuple[int, ...], Witness | None] = {}
        self._too_large: list[tuple[int, ...]] = []
        self.agreeing: list[Sizes] = []
        self.hindrance = "even the smallest sizes take too long"
        """Why the last trial that told nothing did not."""

    def witness(self, suspects: Sequence[Sizes]) -> Witness | None:
        space = self.space
        rounds: list[tuple[Iterator[Sizes], int]] = [
            (space.small(), _FOR_SMALL_SIZES),
            ((s for each in suspects or [{}] for s in space.around(each)), _FOR_SUSPECTS),
            (space.past_tiles(self._programs[1].flat), _FOR_TILES),
        ]
        for candidates, operations in rounds:
            budget = self._budget(operations)
            for sizes in map(space.near, candidates):
                if sizes is not None and (found := self._tried(sizes, budget)):
                    return self._lowered(found)
        return None

    def differs_at_once(self) -> bool:
        budget = self._budget(_FOR_A_GLANCE)
        small = (sizes for sizes in map(self.space.near, self.space.small()) if sizes is not None)
        return any(self._tried(sizes, budget) for sizes in small)

    def agrees_at(self, suspect: Sizes) -> bool:
        """False too where that cannot be told."""
        sizes = self.space.near(suspect)
        if sizes is None or any(sizes.get(name) != value for name, value in suspect.items()):
            return False
        return not self._tried(sizes, self._budget(_FOR_SMALL_SIZES)) and sizes in self.agreeing

    def _budget(self, operations: int) -> Budget:
        """A new one, which gives what was too large for the last another chance."""
        while self._too_large:
            del self._outcomes[self._too_large.pop()]
        return Budget(operations)

    def _lowered(self, found: Witness) -> Witness:
        budget = self._budget(_FOR_LOWERING)

        def shows(sizes: Sizes) -> bool:
            nonlocal found
            lower = self._tried(sizes, budget)
            # A plain fault is not given up for one of rounding.
            if lower is None or lower.difference.is_slight > found.difference.is_slight:
                return False
            found = lower
            return True

        self.space.least(found.sizes, shows)
        return found

    def _tried(self, sizes: Sizes, budget: Budget) -> Witness | None:
        if (key := tuple(sizes.values())) not in self._outcomes:
            self._outcomes[key] = None
            try:
                sides = [Side(p, sizes, *p.instances(sizes, budget)) for p in self._programs]
                self._outcomes[key] = self._compared(sides, sizes, budget)
            except NoValueError as error:
                self.hindrance = str(error)
            except TooMuchWorkError:
                self._too_large.append(key)
        return self._outcomes[key]

    def _compared(self, sides: Sequence[Side], sizes: Sizes, budget: Budget) -> Witness | None:
        cost = sum(side.cost for side in sides)
        for data in self._data:
            if data is not self._data[0]:
                budget.spend(cost)
            try:
                if found := self._on(data, sides, sizes, budget):
                    return found
            except NoValueError as error:
                self.hindrance = str(error)
                continue
            if sizes not in self.agreeing and any(side.instances for side in sides):
                self.agreeing.append(sizes)
            if cost > _CHEAP:
                break
        return None

    def _on(
        self, data: Data, sides: Sequence[Side], sizes: Sizes, budget: Budget
    ) -> Witness | None:
        comparison = Comparison(sides[0], sides[1], data)
        difference = comparison.difference(budget, self._forgives_rounding)
        return difference and Witness(sizes, difference, comparison)
