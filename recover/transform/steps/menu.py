"""The steps that apply at one loop, for a search to choose from."""

from collections.abc import Iterator, Sequence

from recover.poly.schedule import Loop, Schedule, Statement
from recover.support.errors import StepError, need_type
from recover.transform.steps.base import Step, loop_members, need_schedule
from recover.transform.steps.marking import Parallel, Unparallel, Unroll, Unvectorize, Vectorize
from recover.transform.steps.rows import Densify, Interchange, Reverse, Shift, Skew, dimension_of
from recover.transform.steps.tiles import Stripmine, Tile, Untile
from recover.transform.steps.tree import Fuse, Reorder, Split

SIZES, FACTORS = (32,), (1, -1)
_UNROLLED = 4


def steps_at(
    schedule: Schedule,
    loop: Loop | Sequence[int],
    *,
    sizes: Sequence[int] = SIZES,
    factors: Sequence[int] = FACTORS,
) -> list[Step]:
    """The steps that apply at a loop, or at its path, and change the schedule. Some may be illegal.

    Tiles have one of the `sizes`, and skews and shifts one of the `factors`. At the empty path,
    the steps are those that reorder whole nests.
    """
    need_schedule(schedule)
    need_type(loop, Sequence, "a loop", "give a Loop, or its path, such as [0, 1]")
    need_type(sizes, Sequence, "sizes")
    need_type(factors, Sequence, "factors")
    path = loop.path if isinstance(loop, Loop) else tuple(loop)
    if path:
        loop_members(schedule, path)
    own = next(each for each in schedule.tree().loops() if each.path == path)
    candidates = [*_reorderings(own), *(_of_a_loop(own, sizes, factors) if path else ())]
    return [step for step in dict.fromkeys(candidates) if _changes(step, schedule)]


def _changes(step: Step, schedule: Schedule) -> bool:
    try:
        return step.apply(schedule) != schedule
    except StepError:
        return False


def _reorderings(loop: Loop) -> Iterator[Step]:
    count = len(loop.children)
    for k in range(1, count):
        yield Reorder(loop.path, [*range(k - 1), k, k - 1, *range(k + 1, count)])


def _of_a_loop(loop: Loop, sizes: Sequence[int], factors: Sequence[int]) -> Iterator[Step]:
    path, names, own = loop.path, _names(loop), dimension_of(loop.level)
    depth = min(statement.depth for statement in loop.statements)
    others = [dimension_of(level) for level in range(depth) if level != loop.level]
    yield from (Split((*path, k)) for k in range(1, len(loop.children)))
    yield from (Fuse(path), Reverse(names, own), Densify(names, own, 2))
    yield from (Interchange(names, own, other) for other in others if other > own)
    for factor in factors:
        yield from (Skew(names, own, other, factor) for other in others)
        # A shift matters against a neighbour: within the loop, or in one that it may be fused with.
        yield from (Shift(_names(part), own, factor) for part in (loop, *loop.children))
    yield from (Stripmine(path, size) for size in sizes)
    for count in range(1, depth - loop.level + 1):
        yield from (Tile(path, [size] * count) for size in sizes if count > 1)
        yield Untile(path, count)
    yield from (Parallel(path), Unparallel(path), Vectorize(path), Unvectorize(path))
    yield Unroll(path, _UNROLLED)


def _names(part: Loop | Statement) -> list[str]:
    return [s.name for s in part.statements] if isinstance(part, Loop) else [part.name]
