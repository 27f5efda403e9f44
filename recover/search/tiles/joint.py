"""A lower bound from an untiled schedule to a tiled one, which weighs all kinds of step together.

Take any statement. The Splits, Fuses, Reorders, Unembeds and the Tiles of other statements have
a bound of their own, and what is left of a script's length must do for that statement's rows.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from recover.poly.schedule import Schedule, Statement, shared_loops
from recover.search.beta.bound import Overlap
from recover.search.beta.layout import TreeLayout
from recover.search.budget import Budget
from recover.search.tiles.bands import new_floors
from recover.search.tiles.ways import Allowance, Ways

_Pair = tuple[Statement, Statement]
_MOST_STATEMENTS = 64
"""Choosing the statements to look at is cubic."""


def joint_bound(source: Schedule, target: Schedule, known: int, enough: int, budget: Budget) -> int:
    """It starts from a `known` bound, and stops improving at `enough`."""
    if known >= enough or len(source.statements) > _MOST_STATEMENTS:
        return known
    goals = {statement.name: statement for statement in target}
    pairs = [(own, goals[own.name]) for own in source]
    parameters = tuple(dict.fromkeys((*source.parameters, *target.parameters)))
    # Of statements with the same rows, the one with the least to spend tells the most.
    others: dict[object, tuple[int, _Pair]] = {}
    for steps, (own, goal) in sorted(_other_steps(pairs), key=lambda found: found[0]):
        others[own.alpha, goal.alpha, len(own.iterators)] = steps, (own, goal)
    statements = [(steps, Ways(*pair, parameters, budget)) for steps, pair in others.values()]
    statements.sort(key=lambda found: -found[0] - found[1].fewest_writes)
    while known < enough and not _may_do(statements, known):
        known += 1
    return known


def _may_do(statements: Sequence[tuple[int, Ways]], length: int) -> bool:
    """Embeds and row steps take any list, so each statement may have its share of all of them."""
    left = length - max(steps for steps, _ in statements)
    for embeds, row_steps in ((e, r) for e in range(left + 1) for r in range(left - e + 1)):
        allowed = [
            (ways, Allowance(length - steps - embeds - row_steps, embeds, row_steps))
            for steps, ways in statements
        ]
        if all(ways.may_do(most) for ways, most in allowed) and (
            row_steps != 1 or _may_share_a_step(allowed)
        ):
            return True
    return False


def _may_share_a_step(allowed: Sequence[tuple[Ways, Allowance]]) -> bool:
    in_need = [(w, most) for w, most in allowed if not w.may_do(most._replace(row_steps=0))]
    if all(ways.may_do_without_swap(most.tiles, most.embeds) for ways, most in in_need):
        return True
    return any(
        all(ways.may_do(most._replace(swap=swap)) for ways, most in in_need)
        for swap in in_need[0][0].single_swaps(in_need[0][1])
    )


def _other_steps(pairs: Sequence[_Pair]) -> Iterator[tuple[int, _Pair]]:
    """For each statement, a number of steps that are no Embed, no row step and no Tile of it."""
    source, target = (TreeLayout.of([pair[side].beta for pair in pairs]) for side in (0, 1))
    overlap = Overlap(source, target)
    reorders = source.order != target.order
    neighbours = [(pairs[a], pairs[b]) for a, b in pairwise(target.order)]
    fuses = max([overlap.fuses(1), *(_fuses_and_unembeds(*two) for two in neighbours)])
    splits = sum(map(overlap.splits, range(len(overlap.own))))
    is_tiled = [bool(new_floors(*pair)) for pair in pairs]
    for k, pair in enumerate(pairs):
        yield reorders + fuses + max(splits, _splits_and_tiles(k, pairs, is_tiled)), pair


def _fuses_and_unembeds(one: _Pair, other: _Pair) -> int:
    """A Tile adds to the loops that two statements share only what it adds to the depth of each."""
    before, after = _heights(one, other)
    return after - before - min(goal.depth - own.depth for own, goal in (one, other))


def _splits_and_tiles(first: int, pairs: Sequence[_Pair], is_tiled: Sequence[bool]) -> int:
    """The Splits, and the Tiles that pass the first statement by.

    Among any statements, a Tile that k of them share adds at least k - 1 to the heights between
    them, and only Splits take that away. So sharing saves nothing. Statements are picked greedily.
    """
    heights = dict.fromkeys(range(len(pairs)), (0, 0))
    pick, total, best = first, 0, 0
    while len(heights) > 1:
        del heights[pick]
        for k, (before, after) in heights.items():
            own, goal = _heights(pairs[k], pairs[pick])
            heights[k] = max(before, own), max(after, goal)
        gains = {k: before - after + is_tiled[k] for k, (before, after) in heights.items()}
        pick = max(gains, key=gains.__getitem__)
        best = max(best, total := total + gains[pick])
    return best


def _heights(one: _Pair, other: _Pair) -> tuple[int, int]:
    """The number of loops that two statements share in the source, and in the target."""
    return shared_loops(one[0].beta, other[0].beta), shared_loops(one[1].beta, other[1].beta)
