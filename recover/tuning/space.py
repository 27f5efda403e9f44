"""The valid combinations of knobs: counted exactly, numbered, and sampled uniformly.

The combinations are held as a decision diagram, built the way a model counter works. Give a knob
a value and simplify the constraints; knobs that no constraint joins any longer are independent,
and what is left to decide is shared between all the ways of getting there.
"""

from __future__ import annotations

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod

from recover.support import limits
from recover.support.errors import LimitError
from recover.transform.formula import Formula, conjuncts, names_in, simplified
from recover.transform.knobs import Knob, Requirement

Point = tuple[int, ...]
"""A value for each knob, in the order of their declarations."""


@dataclass(frozen=True, slots=True)
class _Choice:
    """One knob. Each of its viable values leads on to choices that are independent."""

    knob: str
    values: tuple[int, ...]
    rests: tuple[tuple[_Choice, ...], ...]
    offsets: tuple[int, ...]
    """The number of combinations before each value, and last their total."""


def _count(choices: Sequence[_Choice]) -> int:
    return prod(choice.offsets[-1] for choice in choices)


class Space:
    """The combinations that meet the constraints at given sizes. `space[k]` is the k-th."""

    def __init__(
        self, knobs: Sequence[Knob], constraints: Sequence[Requirement], sizes: Mapping[str, int]
    ) -> None:
        self.knobs = tuple(knobs)
        self.names = tuple(knob.name for knob in knobs)
        _check_names(knobs, constraints, sizes)
        self._formulas = [p for c in constraints for p in conjuncts(simplified(c.formula, sizes))]
        self._root = _Builder(knobs).choices(self.names, self._formulas)
        self.raw_count = prod(len(knob.options) for knob in knobs)
        self.count = 0 if self._root is None else _count(self._root)

    def values(self, point: Point) -> dict[str, int]:
        return dict(zip(self.names, point, strict=True))

    def point(self, values: Mapping[str, int]) -> Point:
        return tuple(values[name] for name in self.names)

    def __contains__(self, point: Point) -> bool:
        values = self.values(point)
        return all(values[knob.name] in knob.options for knob in self.knobs) and all(
            simplified(formula, values) == 1 for formula in self._formulas
        )

    def __getitem__(self, index: int) -> Point:
        if not 0 <= index < self.count:
            raise IndexError(index)
        values: dict[str, int] = {}
        pending = [(self._root or (), index)]
        for choices, rank in pending:
            for choice in reversed(choices):
                rank, own = divmod(rank, choice.offsets[-1])
                branch = bisect_right(choice.offsets, own) - 1
                values[choice.knob] = choice.values[branch]
                pending.append((choice.rests[branch], own - choice.offsets[branch]))
        return self.point(values)

    def __iter__(self) -> Iterator[Point]:
        return (self[index] for index in range(self.count))

    def shuffled(self, seed: int) -> Iterator[Point]:
        """Every combination once, in an order that is uniformly random."""
        chance = random.Random(seed)
        moved: dict[int, int] = {}  # Fisher and Yates's shuffle, storing only what it has moved.
        for first in range(self.count):
            drawn = chance.randrange(first, self.count)
            yield self[moved.get(drawn, drawn)]
            moved[drawn] = moved.pop(first, first)

    def near(self, point: Point) -> Point:
        """The point if it is valid. Else each knob in turn takes its nearest viable value."""
        values = self.values(point)
        pending = list(self._root or ())
        for choice in pending:
            gaps = [abs(value - values[choice.knob]) for value in choice.values]
            branch = gaps.index(min(gaps))
            values[choice.knob] = choice.values[branch]
            pending += choice.rests[branch]
        return self.point(values)

    def viable(self) -> dict[str, list[int]]:
        """For each knob, the options that some valid combination has."""
        found: dict[str, set[int]] = {name: set() for name in self.names}
        pending, seen = list(self._root or ()), set()
        for choice in pending:
            if id(choice) not in seen:
                seen.add(id(choice))
                found[choice.knob].update(choice.values)
                pending += [later for rest in choice.rests for later in rest]
        return {name: sorted(values) for name, values in found.items()}


def _check_names(
    knobs: Sequence[Knob], constraints: Sequence[Requirement], sizes: Mapping[str, int]
) -> None:
    for knob in knobs:
        if knob.name in sizes:
            raise knob.error(f"{knob.name} is a parameter of the kernel, so it cannot be a knob")
    known = [*(knob.name for knob in knobs), *sizes]
    for constraint in constraints:
        for name in constraint.names:
            if name not in known:
                raise constraint.error(
                    f"{name} is neither a knob nor a size; there are {', '.join(known) or 'none'}"
                )


class _Builder:
    def __init__(self, knobs: Sequence[Knob]) -> None:
        self._options = {knob.name: knob.options for knob in knobs}
        self._built: dict[tuple[frozenset[str], frozenset[Formula]], _Choice] = {}
        self._work = 0

    def choices(
        self, names: Sequence[str], formulas: Sequence[Formula]
    ) -> tuple[_Choice, ...] | None:
        """A choice for each independent group of these knobs, or None if nothing is valid."""
        if 0 in formulas:
            return None
        choices = []
        for group, own in _groups(names, [formula for formula in formulas if formula != 1]):
            key = frozenset(group), frozenset(own)
            if key not in self._built:
                self._built[key] = self._choice(group, own)
            if not self._built[key].values:
                return None
            choices.append(self._built[key])
        return tuple(choices)

    def _choice(self, names: Sequence[str], formulas: Sequence[Formula]) -> _Choice:
        # The busiest knob parts the others soonest. Ties go to the leftmost, which lets a long
        # product or sum fold into one number as it goes.
        mentions = Counter(name for f in formulas for name in dict.fromkeys(names_in(f)))
        knob = max(mentions, key=mentions.__getitem__, default=names[0])
        others = [name for name in names if name != knob]
        self._work += len(self._options[knob]) * max(1, len(formulas))
        if self._work > limits.COUNTING_STEPS:
            raise LimitError(
                f"counting the combinations takes more than the limit, {limits.COUNTING_STEPS:,}"
                " steps; give the knobs that share a constraint fewer options"
            )
        rests = {}
        for value in self._options[knob]:
            rest = self.choices(others, [simplified(f, {knob: value}) for f in formulas])
            if rest is not None:
                rests[value] = rest
        offsets = accumulate(map(_count, rests.values()), initial=0)
        return _Choice(knob, tuple(rests), tuple(rests.values()), tuple(offsets))


def _groups(
    names: Sequence[str], formulas: Sequence[Formula]
) -> list[tuple[list[str], list[Formula]]]:
    """The knobs that the formulas join, each group with its formulas."""
    leader = {name: name for name in names}
    firsts = []
    for formula in formulas:
        mentioned = list(names_in(formula))
        firsts.append(mentioned[0])
        joined, head = {leader[name] for name in mentioned}, leader[mentioned[0]]
        if len(joined) > 1:
            leader = {name: head if old in joined else old for name, old in leader.items()}
    groups: dict[str, tuple[list[str], list[Formula]]] = {}
    for name in names:
        groups.setdefault(leader[name], ([], []))[0].append(name)
    for first, formula in zip(firsts, formulas, strict=True):
        groups[leader[first]][1].append(formula)
    return list(groups.values())
