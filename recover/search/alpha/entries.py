"""Finishing the α search entry by entry, with Reshapes and Shifts that statements share."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations

from recover.search.alpha.matrices import Kind, Matrix, MatrixTask, Move, MovePlan, Vector
from recover.support import limits

_MOST_SUMMED = 7
_MOST_WITH_GAPS = 4
_MANY_STATEMENTS = 8
_MOST_DETOURS = 8


def shared_entries(tasks: Sequence[MatrixTask]) -> MovePlan | None:
    """Moves that mend every entry, in no order yet. None if a floor's weight is wrong."""
    cells: dict[tuple[int, Kind, int], dict[Vector, list[int]]] = {}
    for index, task in enumerate(tasks):
        for kind, row, column, factor, offset in task.differences():
            if kind == Kind.FLOOR:
                return None
            amounts = cells.setdefault((row, kind, column), {})
            amounts.setdefault(offset or (factor,), []).append(index)
    plan: MovePlan = []
    # Inner rows first: while the outer ones are still plain iterators, a Reshape is a Skew.
    for row, kind, column in sorted(cells, key=lambda c: (c[1] == Kind.SHIFT, -c[0], c[2])):
        amounts = cells[row, kind, column]
        for part, users in _summands(tuple(amounts)).items():
            takers = tuple(sorted(k for amount in users for k in amounts[amount]))
            for by in _within_limit(part):
                is_shift = kind == Kind.SHIFT
                move = Move(kind, row, offset=by) if is_shift else Move(kind, row, column, by[0])
                plan.append((move, takers))
    return plan


def _within_limit(amount: Vector) -> list[Vector]:
    """The amount, or its halves: two coefficients can be further apart than a step may say."""
    if max(map(abs, amount)) <= limits.COEFFICIENT:
        return [amount]
    return [tuple(x // 2 for x in amount), tuple(x - x // 2 for x in amount)]


@lru_cache(maxsize=1024)
def _summands(amounts: tuple[Vector, ...]) -> Mapping[Vector, Sequence[Vector]]:
    """Few parts of which each amount is a sum, with the amounts that use each: 1, 2, 3 take two."""
    plain = {amount: [amount] for amount in amounts}
    if len(amounts) < 3:
        return plain
    options = [plain, _binary(amounts)]
    if len(amounts) <= _MOST_SUMMED:
        options += _small_bases(amounts)
    return min(options, key=len)


def _small_bases(amounts: Sequence[Vector]) -> Iterator[dict[Vector, list[Vector]]]:
    gaps = [_sum(a, tuple(-x for x in b)) for a in amounts for b in amounts if a != b]
    for size in range(len(amounts).bit_length(), min(len(amounts), 4)):
        pool = list(
            dict.fromkeys([*amounts, *gaps] if len(amounts) <= _MOST_WITH_GAPS else amounts)
        )
        for base in combinations(pool, size):
            sums: dict[Vector, tuple[Vector, ...]] = {(0,) * len(base[0]): ()}
            for part in base:
                sums = {_sum(total, part): (*used, part) for total, used in sums.items()} | sums
            if all(amount in sums for amount in amounts):
                yield {part: [a for a in amounts if part in sums[a]] for part in base}
                return


def _binary(amounts: Sequence[Vector]) -> dict[Vector, list[Vector]]:
    """Signed powers of two, which any number of amounts can share."""
    parts: dict[Vector, list[Vector]] = {}
    for amount in amounts:
        for column, value in enumerate(amount):
            for bit in range(abs(value).bit_length()):
                if abs(value) >> bit & 1:
                    part = [0] * len(amount)
                    part[column] = 1 << bit if value > 0 else -(1 << bit)
                    parts.setdefault(tuple(part), []).append(amount)
    return parts


def _sum(a: Vector, b: Vector) -> Vector:
    return tuple([x + y for x, y in zip(a, b, strict=True)])


def in_safe_order(tasks: Sequence[MatrixTask], moves: MovePlan) -> MovePlan | None:
    """The moves so ordered, and divided if need be, that every statement stays one-to-one."""
    matrices = [task.source for task in tasks]
    detours = [0] * len(tasks)
    pending, plan = list(moves), MovePlan()

    def able(move: Move, users: Sequence[int]) -> dict[int, Matrix]:
        results = {k: move.apply(matrices[k]) for k in users}
        if move.kind == Kind.SHIFT:
            return results
        return {k: matrix for k, matrix in results.items() if tasks[k].allows(matrix)}

    def next_move() -> tuple[int, Move, dict[int, Matrix]] | None:
        partial = None
        for place, (move, users) in enumerate(pending):
            results = able(move, users)
            # With many statements some are always blocked, and looking further would be slow.
            if len(results) == len(users) or len(results) >= _MANY_STATEMENTS:
                return place, move, results
            if results and partial is None:
                partial = place, move, results
        return partial

    while pending:
        if choice := next_move():
            place, move, results = choice
            blocked = tuple(k for k in pending.pop(place)[1] if k not in results)
            if blocked:
                pending.append((move, blocked))
        else:
            # Every entry's own value would lose rank, so overshoot one and come back to it last.
            wanted, (k, *others) = pending.pop(0)
            detours[k] += 1
            move = wanted._replace(factor=wanted.factor * (1 + detours[k]))
            if detours[k] > _MOST_DETOURS or not (results := able(move, [k])):
                return None
            if others:
                pending.append((wanted, tuple(others)))
            pending.append((wanted._replace(factor=wanted.factor - move.factor), (k,)))
        plan.append((move, tuple(results)))
        for k, matrix in results.items():
            matrices[k] = matrix
    return plan


def in_familiar_moves(tasks: Sequence[MatrixTask], plan: MovePlan) -> MovePlan:
    """The plan with a Skew, Reverse, Grain or Densify for each Reshape that acts as one."""
    matrices = [task.source for task in tasks]
    result: MovePlan = []
    for move, users in plan:
        after = {k: move.apply(matrices[k]) for k in users}
        if move.kind == Kind.RESHAPE:
            first = tasks[users[0]]._replace(source=matrices[users[0]], target=after[users[0]])
            twins = (
                twin
                for twin in first.whole_row_moves()
                if all(does(twin, matrices[k], after[k]) for k in users)
            )
            move = min(twins, default=move)
        result.append((move, users))
        for k, matrix in after.items():
            matrices[k] = matrix
    return result


def does(move: Move, before: Matrix, after: Matrix) -> bool:
    """Whether a move between rows, or on a whole row, turns one matrix into the other."""
    if max(move.row, move.other) >= len(before):
        return False
    return move.apply(before) == after and move.inverse().apply(after) == before
