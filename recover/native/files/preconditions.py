"""Moving sizes until they meet conditions, which need not be affine."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from recover.analysis.sizes import Sizes
from recover.equivalence.functions.preconditions import read_preconditions
from recover.frontends.c.tokens import names_in
from recover.native.formula import Formula

_SCANNED = 1100
_SWEEPS = 4


def assumed(texts: Sequence[str], names: Sequence[str]) -> Iterator[Formula]:
    """Those of `--assume` that are about these sizes. The others are for another function."""
    for text in texts:
        [(holds, stated)] = read_preconditions([text], [names_in(text)])
        if {*stated.names} <= {*names}:
            yield Formula(frozenset(stated.names), partial(holds.contains, ()))


def met(conditions: Sequence[Formula], wanted: Sizes) -> dict[str, int] | None:
    """Sizes near the wanted ones. Each step moves the one size that has the least way to go."""
    sizes = dict(wanted)
    for _ in range(_SWEEPS * len(conditions) + 1):
        broken = next((condition for condition in conditions if not condition.at(sizes)), None)
        if broken is None:
            return sizes
        kept = [condition for condition in conditions if condition.at(sizes)]
        # Another condition may have to give way, and is then mended in its turn.
        if not (moved := _moved(sizes, broken, kept) or _moved(sizes, broken, ())):
            break
        sizes = moved
    return None


def _moved(sizes: Sizes, broken: Formula, kept: Sequence[Formula]) -> dict[str, int] | None:
    """Upwards if that helps. Failing the near values, powers of two and products are tried."""
    names, values = sorted(broken.names), [*sizes.values()]
    far = {1 << k for k in range(25)} | {a * b + c for a in values for b in values for c in (0, 1)}
    far |= {value + step for value in values for step in (-1, 0, 1)}
    moves = chain(
        ((name, sizes[name] + step) for step in range(1, _SCANNED) for name in names),
        ((name, value) for value in sorted(far) for name in names if value > sizes[name]),
        ((name, sizes[name] - step) for step in range(1, _SCANNED) for name in names),
        ((name, value) for value in sorted(far, reverse=True) for name in names),
    )
    for name, value in moves:
        moved = {**sizes, name: value}
        if value >= 0 and broken.at(moved) and all(condition.at(moved) for condition in kept):
            return moved
    return None
