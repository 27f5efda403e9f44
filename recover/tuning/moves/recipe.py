"""One nest, rearranged by a recipe: distributed, ordered, tiled, jammed and marked."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Literal, NamedTuple

from recover.poly.schedule import Loop, Statement
from recover.transform.steps import Parallel, Skew, Stripmine, Unroll, Vectorize
from recover.transform.steps.rows import dimension_of
from recover.transform.steps.tiles import tiling
from recover.tuning.moves.draft import Draft, Names, names_of
from recover.tuning.moves.estimate import Estimates, Shape

LARGEST_JAM = 8
_SHORT_LOOP = 7
_MOST_UNROLLED = 49
_MOST_JAMMED_OPERATIONS = 128
_WORTH_THREADS = 30_000
"""Operations for each start of the threads."""
_WAVEFRONT_TILES = 32, 128
_STRIP = 64
_TILES_A_TILE = 4
_MINOR = 1 / 50
"""A band with less than this share of the kernel's instances is neither tiled nor jammed."""


class Recipe(NamedTuple):
    """`split` says how far loops are distributed.

    `together` keeps the statements of an innermost loop together, and `apart` does not. `strips`
    does as `together` within strips of the outer loop, whose data then stays in the cache. `inside`
    leaves a loop whole if threads can have it, and does as `together` within.
    """

    split: Literal["together", "apart", "strips", "inside"] = "together"
    inner: int = 0
    """The rank, by the estimate, of the loop that goes innermost."""
    jam: tuple[int, int] = (4, 4)
    """For the two loops around the innermost. If there is only one, it gets the larger."""
    tiles: tuple[int, int] | None = None
    """The size for the outer loops of a band, and for its innermost."""
    tiles_of_tiles: bool = False
    has_threads: bool = True
    has_lanes: bool = True


class Cook:
    """Follows a recipe in a draft, and adds up the estimated `cycles` of what comes of it."""

    def __init__(self, draft: Draft, estimates: Estimates, threads: int, recipe: Recipe) -> None:
        self._draft, self._estimates, self._recipe = draft, estimates, recipe
        self._threads = threads if recipe.has_threads else 1
        self._webs = {c.statement: set(c.webs) for c in draft.dependences.kernel.computations}
        self._threaded: set[str] = set()
        self.cycles = 0.0

    def nest(self, names: Names, level: int = 0) -> None:
        draft = self._draft
        parts = draft.parts(names, level, partial(self._joins, level))
        if self._recipe.split == "strips" and parts[1:] and not self._is_stripped(names, level):
            draft.add(Stripmine(draft.path(names, level), max(*self._recipe.jam, 2)))
            self._share_out(names, level)
            return self.nest(names, level + 1)
        is_shared = self._may_have_threads(names, level) and draft.is_free(names, level, level)
        if self._recipe.split == "inside" and is_shared:
            parts = [names]
        draft.distribute(parts, level)
        for part in parts:
            self._loop(draft.loop(part, level))
        return None

    def _joins(self, level: int, first: Names, second: Names) -> bool:
        """Those of one innermost loop stay together, unless that costs both their threads."""
        both = first + second
        if len({s.beta[:-1] for s in self._statements(both)}) > 1:
            return False
        if self._shares(first, second) or self._recipe.split == "apart":
            return self._shares(first, second)
        are_free = (self._draft.is_free(names, level, level) for names in (both, first, second))
        return self._threads == 1 or next(are_free) or not all(are_free)

    def _shares(self, *groups: Names) -> bool:
        """Whether they have a temporary in common, which would need copies if they parted."""
        first, second = (
            {web for name in group for web in self._webs[self._draft.schedule[name].whole]}
            for group in groups
        )
        return not first.isdisjoint(second)

    def _is_stripped(self, names: Names, level: int) -> bool:
        return any(row.floors() for row in self._draft.schedule[names[0]].alpha[:level])

    def _loop(self, loop: Loop) -> None:
        draft, names = self._draft, names_of(loop)
        last = self._last_perfect(loop)
        levels = range(loop.level, last.level + 1)
        if _is_straight(last) and draft.is_permutable(names, levels):
            return self._band(names, levels)
        if self._wants_wavefront(names, levels):
            size = self._recipe.tiles[0] if self._recipe.tiles else _WAVEFRONT_TILES[0]
            self._tile(names, loop.level, [size] * len(levels), [False])
            loop = draft.loop(names, loop.level + len(levels))
        self._share_out(names, loop.level)
        for child in loop.children:
            if isinstance(child, Loop):
                self.nest(names_of(child), child.level)
            else:
                self._count([child], None)
        return None

    def _last_perfect(self, loop: Loop) -> Loop:
        """The way inward for as long as a loop holds only the next, and that is no short one."""
        while not (_is_straight(loop) or loop.children[1:]):
            assert isinstance(loop.children[0], Loop)
            loop = loop.children[0]
        return loop

    def _wants_wavefront(self, names: Names, levels: range) -> bool:
        """Whether only tiles can give threads to a band that has further loops within it."""
        draft, start = self._draft, levels.start
        return (
            len(levels) > 1
            and self._may_have_threads(names, start)
            and not self._is_stripped(names, start)
            and not any(draft.is_free(names, level, level) for level in levels)
            and draft.is_permutable(names, levels)
        )

    def _band(self, names: Names, levels: range) -> None:
        draft, recipe, start = self._draft, self._recipe, levels.start
        is_major = self._instances(names) > _MINOR * self._instances(draft.schedule.names)
        free = [level for level in levels if draft.is_free(names, start, level)]
        shapes = [self._shape(names, levels, inner, free, is_major) for inner in reversed(levels)]
        shapes.sort(key=lambda shape: self._cycles(self._statements(names), shape))
        shape = shapes[min(recipe.inner * is_major, len(shapes) - 1)]
        order = _order(levels, shape.inner, free)
        draft.permute(names, start, order)
        is_free = [level in free for level in order]
        if sizes := self._tile_sizes(names, levels, is_free) if is_major else None:
            if recipe.tiles and recipe.tiles_of_tiles:
                self._tile(names, start, [size * _TILES_A_TILE for size in sizes], is_free)
                start += len(sizes)
            self._tile(names, start, sizes, is_free)
            start += len(sizes)
        factors = [shape.jammed.get(level, 1) for level in order[:-1]]
        inner = self._jam(names, start, factors)
        for level in range(start, inner + 1):
            self._share_out(names, level)
        jammed = dict(enumerate((f for f in factors if f > 1), inner + 1))
        self._innermost(names, Shape(inner, jammed, shape.is_serial))

    def _shape(
        self, names: Names, levels: range, inner: int, free: Sequence[int], may_jam: bool
    ) -> Shape:
        around = _order(levels, inner, free)[-3:-1] if may_jam else []
        factors = list(self._recipe.jam if around[1:] else [max(self._recipe.jam)])
        heaviest = self._heaviest(names)
        work = max(self._estimates.operations(s) for s in self._statements(heaviest))
        work *= prod(_short_trips(self._draft.loop(names, levels[-1])))
        while work * prod(factors) > _MOST_JAMMED_OPERATIONS and max(factors) > 1:
            factors[factors.index(max(factors))] //= 2
        jammed = {level: f for level, f in zip(around, factors, strict=False) if f > 1}
        return Shape(inner, jammed, self._is_serial(heaviest, levels, inner))

    def _is_serial(self, names: Names, levels: range, inner: int) -> bool:
        """Whether a loop, once innermost, would carry a dependence that no distribution ends."""
        for source, sink, pairs in self._draft.links(names, levels.start):
            for level in (level for level in levels if level != inner):
                pairs = pairs.tied((source.alpha[level], sink.alpha[level]))
            if source.beta >= sink.beta and pairs:
                return True
        return False

    def _tile_sizes(self, names: Names, levels: range, is_free: Sequence[bool]) -> list[int]:
        """Without tiles in the recipe, there are any only if threads could not do without."""
        sizes = self._recipe.tiles
        if not sizes and self._may_have_threads(names, levels.start) and not is_free[0]:
            longest = max(self._estimates.trips(s, levels[-1]) for s in self._statements(names))
            share = -(-longest // (self._threads * LARGEST_JAM)) * LARGEST_JAM
            sizes = (_STRIP, share) if is_free[-1] else _WAVEFRONT_TILES
        if not sizes or len(levels) == 1 or self._is_stripped(names, levels.start):
            return []
        return [sizes[0]] * (len(levels) - 1) + [sizes[1]]

    def _tile(self, names: Names, start: int, sizes: list[int], is_free: Sequence[bool]) -> None:
        draft = self._draft
        draft.add(tiling(draft.path(names, start), sizes))
        if not self._may_have_threads(names, start):
            return
        if any(is_free):
            first = start + is_free.index(True)
            draft.permute(names, start, [first, *range(start, first)])
        else:
            draft.add(Skew(names, dimension_of(start), dimension_of(start + 1), 1))
        for level in (start, start + 1):
            self._share_out(names, level, is_urgent=True)

    def _jam(self, names: Names, start: int, factors: Sequence[int]) -> int:
        """Move blocks of the outer loops into the innermost, and give the level of that."""
        draft, blocks = self._draft, []
        order = list(range(start, start + len(factors) + 1))
        for place, factor in enumerate(factors):
            level = order[place]
            if factor > 1 and not self._has_blocks(names, level, factor):
                draft.add(Stripmine(draft.path(names, level), factor))
                order[place:] = (each + 1 for each in order[place:])
            blocks += [order[place]] * (factor > 1)
        outer = [level for level in range(start, order[-1] + 1) if level not in blocks]
        draft.permute(names, start, [*outer, *blocks])
        return start + len(outer) - 1

    def _has_blocks(self, names: Names, level: int, factor: int) -> bool:
        return all(s.alpha[level].floor(factor) in s.alpha[:level] for s in self._statements(names))

    def _innermost(self, names: Names, shape: Shape) -> None:
        """Statements part if that lets one of them run in lanes."""
        draft, level = self._draft, shape.inner
        parts = (
            [names]
            if draft.is_free(names, level, level)
            else draft.parts(names, level, self._shares)
        )
        are_free = [draft.is_free(part, level, level) for part in parts]
        if not any(are_free):
            parts, are_free = [names], [False]
        draft.distribute(parts, level)
        for part, is_free in zip(parts, are_free, strict=True):
            loop, *inside = draft.loop(part, level).loops()
            if is_free and self._recipe.has_lanes and self._is_long(loop):
                draft.add(Vectorize(loop.path))
            for each in inside:
                draft.add(Unroll(each.path, shape.jammed.get(each.level) or _fixed_trips(each)))
            is_serial = shape.is_serial and not is_free
            self._count(self._statements(part), shape._replace(is_serial=is_serial))

    def _is_long(self, loop: Loop) -> bool:
        return any(
            loop.level in s.real_levels() and self._estimates.trips(s, loop.level) > 1
            for s in loop.statements
        )

    def _may_have_threads(self, names: Names, level: int) -> bool:
        if self._threads == 1 or self._threaded.intersection(names):
            return False
        heaviest = self._draft.schedule[self._heaviest(names)[0]]
        outer = (k for k in heaviest.real_levels() if k < level)
        starts = prod(self._estimates.trips(heaviest, k) for k in outer)
        work = self._instances(names) * self._estimates.operations(heaviest)
        return work >= _WORTH_THREADS * starts

    def _share_out(self, names: Names, level: int, is_urgent: bool = False) -> None:
        """Mark the loop parallel, if it may be and is the first that is worth it."""
        draft = self._draft
        is_wanted = self._may_have_threads(names, 0 if is_urgent else level)
        if (
            is_wanted
            and self._is_long(draft.loop(names, level))
            and draft.is_free(names, level, level)
        ):
            draft.add(Parallel(draft.path(names, level)))
            self._threaded.update(names)

    def _statements(self, names: Names) -> list[Statement]:
        return [self._draft.schedule[name] for name in names]

    def _instances(self, names: Names) -> int:
        return sum(map(self._estimates.instances, self._statements(names)))

    def _heaviest(self, names: Names) -> Names:
        counts = {s.name: self._estimates.instances(s) for s in self._statements(names)}
        return tuple(name for name in names if counts[name] >= _MINOR * max(counts.values()))

    def _cycles(self, statements: Sequence[Statement], shape: Shape | None) -> float:
        return sum(self._estimates.cycles(s, shape) for s in statements)

    def _count(self, statements: Sequence[Statement], shape: Shape | None) -> None:
        threads = self._threads if statements[0].name in self._threaded else 1
        self.cycles += self._cycles(statements, shape) / threads


def _order(levels: range, inner: int, free: Sequence[int]) -> list[int]:
    """Loops that carry no dependence go first, so that threads can have them."""
    return [*sorted((k for k in levels if k != inner), key=lambda k: k not in free), inner]


def _is_straight(loop: Loop) -> bool:
    """Whether all the loops in it are short enough to be written out."""
    return 0 < prod(_short_trips(loop)) <= _MOST_UNROLLED


def _short_trips(loop: Loop) -> list[int]:
    return [_fixed_trips(inner) for inner in loop.loops() if inner is not loop]


def _fixed_trips(loop: Loop) -> int:
    """The trip count of a short loop with constant ends, and else 0."""
    counts = []
    for s in loop.statements:
        row = s.alpha[loop.level]
        rows = [c.row for c in s.instances.parts[0]] if s.instances.parts else []
        lows, highs = ([r.constant for r in rows if r.terms == side.terms] for side in (row, -row))
        counts.append(min(lows) + min(highs) + 1 if lows and highs else 0)
    return max(counts) if all(0 < count <= _SHORT_LOOP for count in counts) else 0
