"""The sizes at which a difference is likely to show: small ones, and those past a block."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping

from recover.equivalence.witnesses.conditions import Sizes, dispatches, meeting
from recover.equivalence.witnesses.inputs import InputSpace

_SMALL = (1, 2, 3, 4, 5, 7, 8)
_ROOMY = 4
"""A size at which most loops run more than once, a stencil's too."""
_WIDEST_TILE = 32
"""Up to here, a step is taken for that of a register tile or a vector."""
_MOST_CONSTANTS = 6
_MOST_VARIANTS = 16


class Candidates:
    def __init__(self, space: InputSpace) -> None:
        self._space = space
        self._blocks = {name: set[int]() for name in space.chosen}
        for uses, numbers in space.roles.blocks():
            for name in self._blocks:
                self._blocks[name] |= numbers if space.uses[name] & uses else set()
        self._tiles = {
            name: max([_ROOMY - 1, *(number for number in numbers if number <= _WIDEST_TILE)])
            for name, numbers in self._blocks.items()
        }
        self._roomy = {name: tile + 1 for name, tile in self._tiles.items()}
        """A whole tile and a remainder, in each dimension."""

    def edges(self, name: str) -> list[int]:
        """The values of a size at which a fault is likely to start."""
        return sorted({n + k for n in self._blocks[name] for k in (-1, 0, 1)})

    def _completed(self, chosen: Mapping[str, int], default: int) -> Iterator[Sizes]:
        """Where a stride is tested for being 1, that is the case which has been tuned."""
        if units := self._space.unit_strides:
            yield self._space.completed({**units, **chosen}, default)
        for shifted in self._space.misalignments[:1]:
            yield self._space.completed({**units, **chosen, **shifted}, default)
        yield self._space.completed(chosen, default)

    def _by_cost(self, choices: Iterable[tuple[Sizes, int]]) -> list[Sizes]:
        found = (sizes for choice in choices for sizes in self._completed(*choice))
        bounds = self._space.bounds
        return sorted(found, key=lambda sizes: math.prod(max(sizes[n], 1) for n in bounds))

    def small(self) -> Iterator[Sizes]:
        """Equal ones, and unequal ones both ways, so that taking one for another shows."""
        space, chosen = self._space, self._space.chosen
        for size in _SMALL:
            yield space.completed({}, size)
            for names in (chosen, chosen[::-1]) if size in (2, _ROOMY) else ():
                yield space.completed({name: size + k % 3 for k, name in enumerate(names)}, size)
        for name in chosen:
            yield space.completed({name: 1}, _ROOMY)
            yield space.completed({name: 2 * _ROOMY + 1}, 2)
        yield space.completed(space.unit_strides, _ROOMY)
        # Flags, offsets and optional arrays.
        for name in (*space.nullable, *(name for name in chosen if name not in space.bounds)):
            yield space.completed({name: 0}, _ROOMY)

    def around(self, suspect: Mapping[str, int]) -> Iterator[Sizes]:
        """Where a statement first runs, what it does may not yet reach a result."""
        completed, grown = self._space.completed, self._space.chosen
        yield (least := completed(suspect, 1))
        yield completed({**suspect, **{n: max(least[n], 2) for n in grown}}, 2)
        yield completed({**suspect, **{n: max(least[n] + 1, _ROOMY) for n in grown}}, _ROOMY)

    def of_tiles(self) -> Iterator[Sizes]:
        """Register tiles and vectors, whole and with remainders, in each arm of a dispatch."""
        whole = {name: 2 * tile for name, tile in self._tiles.items()}
        ragged = {name: 2 * tile - 1 for name, tile in self._tiles.items()}
        yield from self._completed(self._roomy, _ROOMY)
        yield from self._variants(self._roomy)
        # A tile's size may itself be an argument.
        yield from self._by_cost((self._roomy | {name: 3}, _ROOMY) for name in self._roomy)
        yield from self._by_cost((sizes, _ROOMY) for sizes in (self._tiles, ragged, whole))
        yield from self._variants(whole)

    def _variants(self, chosen: Sizes) -> Iterator[Sizes]:
        """Factors of 0 and 1, null and misaligned pointers, and what else the target tests."""
        space = self._space
        for special in space.special[:_MOST_VARIANTS]:
            yield space.completed(space.unit_strides | chosen | special, _ROOMY)
        usual = space.completed(chosen, _ROOMY)
        for arm in dispatches(space.target, space.free)[:_MOST_VARIANTS]:
            found = meeting(usual, [*space.preconditions, *arm], space.strides)
            sizes = space.completed(
                {n: k for n, k in found.items() if k != usual[n]} | {n: found[n] for n in chosen},
                _ROOMY,
            )
            # Rows that run into each other are no fair test.
            bounds = [1, *(sizes[name] for name in space.bounds)]
            if all(sizes[name] in bounds or sizes[name] > max(bounds) for name in space.strides):
                yield sizes

    def remainders(self) -> list[Sizes]:
        """Every remainder of a tile, in one dimension at a time."""
        lengths = ((n, k) for n, tile in self._tiles.items() for k in range(6, 3 * tile + 1))
        return self._by_cost(({name: length}, 2) for name, length in lengths)

    def _large(self, name: str) -> list[int]:
        blocks = self._blocks[name]
        large = (n for n in blocks if n > _WIDEST_TILE and n + 1 not in blocks)
        return sorted(large)[:_MOST_CONSTANTS]

    def past_blocks(self) -> list[Sizes]:
        """At and past each block, threshold and extent, in one dimension at a time."""
        ours, theirs = (side.numbers() for side in self._space.sides)
        likely = sorted(ours + theirs, key=lambda n: (n in ours and n in theirs, -theirs[n]))
        placed = {edge for name in self._blocks for edge in self.edges(name)}
        others = [number for number in likely if number not in placed][:_MOST_CONSTANTS]
        choices = [(Sizes(), number + _ROOMY + 1) for number in others if number <= 64]
        for name, rest in self._roomy.items():
            for number in (*self._large(name), *others):
                lengths = [number + rest + 1]
                if number <= 1024:
                    lengths += number, 2 * number - 1, 2 * number, 2 * number + rest
                elif number <= 8192:
                    lengths.append(number)
                choices += (({name: length}, 2) for length in lengths)
                if number not in others:
                    choices.append((self._roomy | {name: lengths[0]}, _ROOMY))
        return self._by_cost(choices)

    def past_two_blocks(self) -> list[Sizes]:
        """In two dimensions at once, with the others at 1 and then at a whole tile."""
        past = [
            {name: number + self._roomy[name]}
            for name in self._blocks
            if name in self._space.bounds
            for number in self._large(name) or [self._roomy[name]]
        ]
        pairs = [a | b for a, b in itertools.combinations(past, 2) if a.keys() != b.keys()]
        return self._by_cost((rest | pair, 1) for pair in pairs for rest in ({}, self._tiles))
