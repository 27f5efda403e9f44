"""What the analyses report of a kernel, as plain values."""

from dataclasses import dataclass

from recover.poly.schedule import Path

Distance = tuple[tuple[int | None, int | None], ...]
"""For each shared loop, the least and the most iterations between two instances, or None."""


@dataclass(frozen=True, slots=True)
class Dependence:
    """The instances of `sink` that must wait for instances of `source`, because of one array.

    `distances` has a vector for each loop of the kernel that carries some of them, outermost
    first, then one of zeros if some run in the same iteration. `relation` is in isl's syntax.
    """

    source: str
    sink: str
    kind: str
    array: str
    distances: tuple[Distance, ...]
    relation: str


@dataclass(frozen=True, slots=True)
class Temporary:
    """A private variable: the `statements` have their own for each iteration of the `loops`."""

    array: str
    statements: tuple[str, ...]
    loops: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Band:
    """The `count` perfectly nested loops from `path` inward, which may be permuted and tiled."""

    path: Path
    count: int
