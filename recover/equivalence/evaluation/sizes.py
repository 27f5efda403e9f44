"""The sizes that two kernels may be given, and those at which a difference is likely to show."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from recover.equivalence.evaluation.arithmetic import NoValueError
from recover.equivalence.evaluation.rows import Sizes
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule
from recover.poly.row import Floor
from recover.poly.workspace import Workspace, nearest_point

_SMALL = (1, 2, 3, 4, 5, 7)
_ROOMY = 4
"""A size at which most loops run more than once, a stencil's too."""
_SCANNED = 8
_TILE_SIZES = range(4, 257)
_MOST_TILE_SIZES = 3


@dataclass(frozen=True, slots=True)
class SizeSpace:
    """The `free` sizes are chosen, and each of the `derived` ones follows from those before it."""

    free: tuple[str, ...]
    derived: Mapping[str, Callable[[Sizes], int]]
    condition: Domain

    def completed(self, chosen: Sizes) -> dict[str, int] | None:
        """All sizes, if the kernels may be given them."""
        sizes = {name: chosen[name] for name in self.free}
        try:
            for name, formula in self.derived.items():
                sizes[name] = formula(sizes)
        except NoValueError:
            return None
        return sizes if self.condition.contains((), sizes) else None

    def near(self, wanted: Sizes) -> dict[str, int] | None:
        if (sizes := self.completed(wanted)) is not None:
            return sizes
        workspace = Workspace((*self.free, *self.derived))
        with workspace.query("which sizes both programs can have"):
            allowed = workspace.set("", (), self.condition)
            return None if allowed.is_empty() else self.completed(nearest_point(allowed, wanted)[0])

    def small(self) -> Iterator[Sizes]:
        """Equal ones, and unequal ones both ways, so that taking one for another shows."""
        for size in _SMALL:
            yield dict.fromkeys(self.free, size)
            for names in (self.free, self.free[::-1]) if size in (2, _ROOMY) else ():
                yield {name: size + k % 3 for k, name in enumerate(names)}

    def around(self, suspect: Sizes) -> Iterator[Sizes]:
        """Where a statement first runs, what it does may not yet reach a result."""
        least = {name: suspect.get(name, 1) for name in self.free}
        yield least
        yield {name: max(size, 2) for name, size in least.items()}
        yield {name: max(size + 1, _ROOMY) for name, size in least.items()}

    def past_tiles(self, flat: FlatSchedule) -> Iterator[Sizes]:
        """Each size in turn, then all, a little beyond the large numbers in the loop bounds."""
        counts = Counter(n for n in _numbers(flat) if n in _TILE_SIZES)
        for tile in sorted(n for n, _ in counts.most_common(_MOST_TILE_SIZES)):
            for name in self.free:
                yield dict.fromkeys(self.free, _ROOMY) | {name: tile + _ROOMY + 1}
            yield dict.fromkeys(self.free, tile + _ROOMY + 1)

    def least(self, sizes: Sizes, shows: Callable[[Sizes], bool]) -> Sizes:
        """Each free size lowered in turn, as far as something still `shows`."""

        def lowered(name: str, value: int) -> bool:
            nonlocal sizes
            lower = self.completed({**sizes, name: value})
            if lower is None or not shows(lower):
                return False
            sizes = lower
            return True

        before = None
        while sizes != before:
            before = sizes
            # The small ones first, which makes the trials for the others cheap.
            for name in sorted(self.free, key=before.__getitem__):
                if any(lowered(name, value) for value in range(1, min(sizes[name], _SCANNED))):
                    continue
                low = _SCANNED
                while low < sizes[name]:
                    if not lowered(name, middle := (low + sizes[name]) // 2):
                        low = middle + 1
        return sizes


def _numbers(flat: FlatSchedule) -> Iterable[int]:
    for s in flat.statements:
        for row in (c.row for part in (s.domain or EVERYWHERE).parts for c in part):
            yield from (abs(weight) for _, weight in row.terms)
            yield from (atom.divisor for atom in row.atoms() if isinstance(atom, Floor))
            yield abs(row.constant)
