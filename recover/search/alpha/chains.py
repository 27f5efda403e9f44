"""Follows each row of one statement through a script, whatever Interchanges do to its place.

Coefficients are left open: an entry that an open coefficient has touched is None and may be
anything. The last step on a row must give the target's row, so only the steps before it are open.
"""

from collections.abc import Iterator, Sequence

from recover.search.alpha.matrices import Matrix, MatrixTask, Vector
from recover.search.budget import Budget

OpenRow = tuple[int | None, ...]
Chain = tuple[OpenRow, ...]
"""The values that a row has had so far."""
Pool = list[tuple[int, OpenRow]]
"""The values that a row may be skewed by, each with the row that has it."""


def opened(row: OpenRow, columns: Sequence[int] | range) -> OpenRow:
    return tuple([None if k in columns else x for k, x in enumerate(row)])


def support(row: OpenRow) -> list[int]:
    return [k for k, x in enumerate(row) if x != 0]


class RowChains:
    """Tells whether rows may become those of a task's target, each staying in its place."""

    def __init__(self, task: MatrixTask, budget: Budget) -> None:
        self._target = task.target
        self._iterators, self._varying = task.iterators, task.iterators + task.floors
        self._budget = budget
        self._reaches: dict[tuple[OpenRow, Vector, OpenRow | None], bool] = {}

    def may_do_in(self, rows: Matrix, steps: int) -> bool:
        """False only if it is certain that more steps are needed, Interchanges aside."""
        spare = steps - sum(a != b for a, b in zip(rows, self._target, strict=True))
        return spare >= 0 and self._search(tuple((row,) for row in rows), spare, set())

    def _search(self, chains: tuple[Chain, ...], spare: int, seen: set[object]) -> bool:
        if not self._budget.spend(8 * len(chains)):
            return True
        pool = self._values_to_skew_by(chains)
        if self._is_done(chains, pool):
            return True
        for at, chain, cost in self._detours(chains, pool, spare):
            if (longer := (*chains[:at], chain, *chains[at + 1 :])) not in seen:
                seen.add(longer)
                if self._search(longer, spare - cost, seen):
                    return True
        return False

    def _is_done(self, chains: tuple[Chain, ...], pool: Pool) -> bool:
        return all(self._can_finish(at, chain, pool) for at, chain in enumerate(chains))

    def _detours(
        self, chains: tuple[Chain, ...], pool: Pool, spare: int
    ) -> Iterator[tuple[int, Chain, int]]:
        """A row, its chain after one more step, and the number of spare steps that this takes."""
        for at, chain in enumerate(chains):
            # A row that was right needs a further step to be right again.
            cost = 2 if chain == (self._target[at],) else 1
            for value in self._next_values(at, chain[-1], pool) if cost <= spare else ():
                yield at, (*chain, value), cost

    def _values_to_skew_by(self, chains: tuple[Chain, ...]) -> Pool:
        pool = [(at, value) for at, chain in enumerate(chains) for value in chain]
        waiting = [at for at, chain in enumerate(chains) if chain != (self._target[at],)]
        while done := [at for at in waiting if self._can_finish(at, chains[at], pool)]:
            pool += [(at, self._target[at]) for at in done]
            waiting = [at for at in waiting if at not in done]
        return pool

    def _next_values(self, at: int, row: OpenRow, pool: Pool) -> list[OpenRow]:
        touched: list[Sequence[int]] = [[k] for k in range(self._iterators)]
        touched += [range(self._varying, len(row)), support(row)]
        touched += [support(value) for owner, value in pool if owner != at]
        return list(dict.fromkeys(opened(row, columns) for columns in touched if columns))

    def _can_finish(self, at: int, chain: Chain, pool: Pool) -> bool:
        have, want = chain[-1], self._target[at]
        for by in (None, *(value for owner, value in pool if owner != at)):
            key = (have, want, by)
            if key not in self._reaches:
                self._reaches[key] = (
                    self._alone(have, want) if by is None else _skews_to(have, want, by)
                )
            if self._reaches[key]:
                return True
        return False

    def _alone(self, have: OpenRow, want: Vector) -> bool:
        """Whether a Reshape, a Shift or a scaling may give the wanted row."""
        known = [(k, x, want[k]) for k, x in enumerate(have) if x is not None]
        wrong = [k for k, x, y in known if x != y]
        if (
            not wrong
            or wrong[0] >= self._varying
            or (len(wrong) == 1 and wrong[0] < self._iterators)
        ):
            return True
        a, b = have[wrong[0]], want[wrong[0]]
        if not a or not b or not (a == -b or (a * b > 0 and not (a % b and b % a))):
            return False
        return all(x * b == y * a for _, x, y in known)


def _skews_to(have: OpenRow, want: Vector, by: OpenRow) -> bool:
    gaps = [(y - x, z) for x, y, z in zip(have, want, by, strict=True) if x is not None]
    factor = next((gap // z for gap, z in gaps if z), 1)
    return factor != 0 and all(
        gap % factor == 0 if z is None else gap == factor * z for gap, z in gaps
    )
