"""The seeded data of a call, and which data goes with which sizes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import accumulate, cycle

from recover.native.variables import Trial
from recover.poly.scop import c_types
from recover.support.phrases import listing


class Kind(IntEnum):
    """As in the harness's `enum data`."""

    SIGNED = 0
    POSITIVE = 1
    HEAVY_DIAGONAL = 2
    SMALL = 3
    NEAR_ONE = 4
    COARSE = 5
    """The whole numbers from -2 to 2, for code that treats zeros, ones or ties on their own."""
    LARGE = 6
    """Reals up to 1,000, at which `exp` overflows, and integers whose products need 64 bits."""
    WIDE = 7
    """Reals of many magnitudes, and integers that all but fill their type."""
    NEGATIVE = 8
    """As `LARGE`, but all reals are far below 0, where a maximum that starts at 0 shows."""


USUAL = tuple(Kind)[: Kind.COARSE]
_REACH = {Kind.SIGNED: 997, Kind.COARSE: 2, Kind.LARGE: 2**17, Kind.NEGATIVE: 2**17}
_COARSE_ROUNDS = 24
_HARSH_ROUNDS = 6
_COST_TO_REPEAT = 5 * 10**7


@dataclass(frozen=True, slots=True)
class Data:
    kind: Kind
    seed: int = 0
    are_indices: bool = False
    """Whether integers stay small enough to be subscripts."""
    is_misaligned: bool = False
    """Whether each array is aligned only as its elements have to be."""
    nulls: tuple[str, ...] = ()
    """The pointers that are NULL."""

    @property
    def is_large(self) -> bool:
        return self.kind >= Kind.LARGE

    @property
    def is_harsh(self) -> bool:
        """Whether a sound source may well fail on it."""
        return self.is_large or self.is_misaligned or bool(self.nulls)

    @property
    def circumstances(self) -> tuple[str, ...]:
        named = {
            "on data of large magnitude": self.is_large,
            "with misaligned arrays": self.is_misaligned,
            f"with NULL for {listing(self.nulls or [''])}": bool(self.nulls),
        }
        return tuple(phrase for phrase, applies in named.items() if applies)

    def and_others(self, may_index: bool) -> Iterator[Data]:
        """This data, and then the usual kinds. If integers may be subscripts, they are by turns."""
        others = () if self.is_large else (*USUAL[self.kind :], *USUAL)
        ways = (self.are_indices, not self.are_indices) if may_index else (False,)
        kinds = dict.fromkeys([self.kind, *others])
        return (replace(self, kind=kind, are_indices=way) for kind in kinds for way in ways)

    def integers(self, type_: str, trial: Trial) -> range:
        """Those that an array holds. An empty range leaves the choice to the harness."""
        low, high = c_types.span(type_)
        if self.are_indices:
            return range(min(trial.indices, high + 1))
        wide = high + 1 if high < 2**16 else high >> (4, 12)[self.seed % 2]
        reach = wide if self.kind is Kind.WIDE else _REACH.get(self.kind)
        return range(max(low, -reach), min(high, reach) + 1) if reach else range(0)

    def shift(self, array: int) -> int:
        """In elements. On odd seeds, the arrays are also misaligned against each other."""
        return 1 + 2 * (array % 8) * (self.seed % 2) if self.is_misaligned else 0


Round = tuple[Trial, Data]


def first_rounds(trials: Iterable[Trial]) -> list[Round]:
    """Each trial once, with the usual kinds taking turns."""
    return [(t, Data(USUAL[k % len(USUAL)], k, k % 2 == 1)) for k, t in enumerate(trials)]


def further_rounds(trials: Sequence[Trial], seed: int = 0) -> list[Round]:
    """Cheap trials again, on the usual kinds that are left over and on coarse data."""
    kinds = [*USUAL[len(trials) :], *[Kind.COARSE] * _COARSE_ROUNDS]
    first = len(trials) + seed * len(kinds)
    return _repeated(trials, [Data(kind, k, k % 2 == 1) for k, kind in enumerate(kinds, first)])


def harsh_rounds(
    trials: Sequence[Trial], may_misalign: bool, nullable: Sequence[str], reassociates: bool
) -> list[Round]:
    """On the wide kind, a sound regrouping may lose all digits."""
    ways = [Data(Kind.LARGE), Data(Kind.NEGATIVE)]
    if not reassociates:
        ways.append(Data(Kind.WIDE))
    if may_misalign:
        ways.append(Data(Kind.SIGNED, is_misaligned=True))
    subsets = dict.fromkeys([*((name,) for name in nullable), tuple(nullable)])
    ways += (Data(Kind.SIGNED, nulls=names) for names in subsets if names)
    cheap, count = _cheap(trials), _HARSH_ROUNDS
    spaced = [cheap[(len(cheap) - 1) * k // count] for k in range(1, count + 1)]
    seeded = (
        [replace(way, seed=k * count + n) for n in range(count)] for k, way in enumerate(ways)
    )
    return [each for data in seeded for each in _repeated(spaced, data)]


def _cheap(trials: Sequence[Trial]) -> Sequence[Trial]:
    return [t for t in trials if t.cost * _COARSE_ROUNDS <= _COST_TO_REPEAT] or trials[:1]


def _repeated(trials: Sequence[Trial], data: Sequence[Data]) -> list[Round]:
    """The largest of the cheap trials first, for as long as that costs little."""
    rounds = [*zip(cycle(reversed(_cheap(trials))), data, strict=False)]
    costs = accumulate(trial.cost for trial, _ in rounds)
    return [each for each, cost in zip(rounds, costs, strict=True) if cost <= _COST_TO_REPEAT]
