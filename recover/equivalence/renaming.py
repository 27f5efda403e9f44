"""Other names for the same things: a target's parameters and statements in the source's terms."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, permutations

from recover.poly.row import Row
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.reading import Scop
from recover.support.names import fresh

_GUESSES = 120


def parameter_renamings(own: Sequence[str], others: Sequence[str]) -> Iterator[dict[str, str]]:
    """Ways to give the target's parameters the source's names, the most likely first.

    The first goes by spelling alone: `_PB_N` is `n`. The rest go by position, then by any order,
    and are right only if the domains bear them out. A name that both sides have is never moved.
    """
    free = [name for name in own if name not in others]
    strange = [name for name in others if name not in own]
    by_stem = {_stem(name): name for name in free}
    yield {name: by_stem.pop(_stem(name)) for name in strange if _stem(name) in by_stem}
    if len(strange) <= len(free):
        guesses = (zip(strange, p, strict=True) for p in permutations(free, len(strange)))
    else:
        guesses = (zip(p, free, strict=True) for p in permutations(strange, len(free)))
    yield from map(dict, islice(guesses, _GUESSES if free and strange else 0))


def _stem(name: str) -> str:
    return name.removeprefix("_PB_").lower()


def as_values(renaming: Mapping[str, str]) -> dict[int | str, Row]:
    return {old: Row.atom(new) for old, new in renaming.items()}


def array_renamings(
    own: Scop | Kernel, other: Scop, given: Mapping[str, str]
) -> Iterator[dict[str, str]]:
    """Beyond those `given`, names stay; any that are left go by declaration, or by first use."""

    def by_use(side: Scop | Kernel) -> list[str]:
        accesses = (
            access
            for c in side.computations
            for access in sorted(c.accesses or (), key=lambda access: not access.is_write)
        )
        return list(dict.fromkeys(access.array for access in accesses))

    def by_declaration(side: Scop | Kernel) -> list[str]:
        return [array.name for array in side.arrays]

    found = []
    for listed in (by_declaration, by_use):
        free = [name for name in listed(own) if name not in given.values()]
        rest = [name for name in listed(other) if name not in given]
        strange, free = [n for n in rest if n not in free], [n for n in free if n not in rest]
        spare = (
            fresh(name, {*given.values(), *listed(own), *rest}) for name in strange[len(free) :]
        )
        found.append({**given, **dict(zip(strange, chain(free, spare), strict=False))})
    return iter(found[: 1 + (found[0] != found[1])])
