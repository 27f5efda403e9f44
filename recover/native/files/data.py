"""The seeded data of a call, and which data goes with which sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

from recover.native.files.layout import Trial
from recover.native.harness import DATA
from recover.poly.scop import c_types

_SIGNED = DATA.index("signed")
_COARSE = len(DATA)
"""The whole numbers from -2 to 2, for code that treats zeros, ones or ties on their own."""
_LARGEST = 997
_COARSE_ROUNDS = 24
_COST_TO_REPEAT = 5 * 10**7


@dataclass(frozen=True, slots=True)
class Data:
    """`kind` is as in the caller's `enum data`."""

    kind: int
    seed: int
    are_indices: bool = False
    """Whether integers stay below every extent."""
    nudge: int = 0
    """Unless it is 0, this seeds a change to the last bits of each real."""

    def and_others(self, may_index: bool) -> Iterator[Data]:
        """This data, and then the other kinds. If integers may be subscripts, they are by turns."""
        kinds = dict.fromkeys([self.kind, *((self.kind + k) % len(DATA) for k in range(len(DATA)))])
        ways = (self.are_indices, not self.are_indices) if may_index else (False,)
        return (replace(self, kind=kind, are_indices=way) for kind in kinds for way in ways)

    def integers(self, type_: str, trial: Trial) -> range:
        """Those that an array holds. An empty range leaves the choice to the caller."""
        low, high = c_types.span(type_)
        if self.are_indices:
            shortest = min((span.stop for box in trial.boxes for span in box), default=_LARGEST)
            return range(min(shortest, high + 1))
        reach = {_SIGNED: _LARGEST, _COARSE: 2}.get(self.kind)
        return range(max(low, -reach), min(high, reach) + 1) if reach else range(0)


def rounds(trials: Sequence[Trial]) -> list[tuple[Trial, Data]]:
    """Each trial on some data. Then cheap ones again, on the kinds left over and the coarse."""
    chosen = [(trial, k % len(DATA)) for k, trial in enumerate(trials)]
    kinds = [*range(len(trials), len(DATA)), *[_COARSE] * _COARSE_ROUNDS]
    cheap = [t for t in trials if t.cost * _COARSE_ROUNDS <= _COST_TO_REPEAT] or trials[:1]
    left = _COST_TO_REPEAT
    for kind, trial in zip(kinds, cycle(reversed(cheap))):
        left -= trial.cost
        if left >= 0:
            chosen.append((trial, kind))
    return [(trial, Data(kind, k, k % 2 == 1)) for k, (trial, kind) in enumerate(chosen)]
