"""The innermost strips, which are told as a register tile, as lanes or as unroll-and-jam."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from recover.analysis.summary.facts import TargetFacts
from recover.analysis.summary.loops import is_tile_loop
from recover.poly.marks import UNROLL, VECTORIZE
from recover.poly.row import Atom
from recover.poly.schedule import Path, Statement
from recover.poly.scop.kernel import Computation
from recover.transform.steps.tiles import tile_size

_MOST_REGISTERS = 512
"""In elements: 32 vectors of 16 lanes."""


class Strip(NamedTuple):
    """The loop at `level` steps through `size` values within each iteration of that at `tile`."""

    tile: int
    level: int
    size: int


class RegisterTile(NamedTuple):
    """A block of `array` that stays in variables while the loop around its `strips` updates it."""

    array: str
    strips: tuple[Strip, ...]

    def __str__(self) -> str:
        return "×".join(str(strip.size) for strip in self.strips) + " register tile"


def strip_at(statement: Statement, level: int, outside: int | None = None) -> Strip | None:
    """With the nearest tile loop around it, or the nearest that is `outside` a level."""
    for tile in reversed(range(level if outside is None else outside)):
        row = statement.alpha[tile]
        if is_tile_loop(row) and (size := tile_size([(row, statement.alpha[level])])):
            return Strip(tile, level, size)
    return None


def lanes_at(statement: Statement, level: int, facts: TargetFacts) -> Strip | None:
    is_vector = any(mark.kind == VECTORIZE for mark in statement.marks_at(level))
    strip = strip_at(statement, level) if is_vector else None
    return strip if strip and strip.size in facts.lanes else None


def jam_at(statement: Statement, level: int) -> Strip | None:
    """A strip that is unrolled whole, and has other loops between its tile loop and itself."""
    strip = strip_at(statement, level)
    if not strip or (UNROLL, strip.size) not in (
        (m.kind, m.factor) for m in statement.marks_at(level)
    ):
        return None
    between = statement.alpha[strip.tile : level]
    return strip if any(not is_tile_loop(row) and row.varies for row in between) else None


def element_iterators(computation: Computation) -> set[Atom]:
    """Those that say which element, or which private copy, it stores to."""
    stores = (access for access in computation.accesses or () if access.is_write)
    rows = (row for a in stores for row in (*a.subscripts, *computation.web_of(a.array).rows))
    return {atom for row in rows if row for atom in row.atoms()}


def register_tile(
    statement: Statement, computation: Computation | None, facts: TargetFacts
) -> RegisterTile | None:
    store = next((a for a in (computation and computation.accesses) or () if a.is_write), None)
    if not computation or not store:
        return None
    varying, levels = element_iterators(computation), statement.real_levels()
    updates = [k for k in levels if varying.isdisjoint(statement.alpha[k].atoms())]
    inner = [k for k in levels if updates and k > updates[-1]]
    points = [k for k in inner if not is_tile_loop(statement.alpha[k])]
    strips = tuple(filter(None, (strip_at(statement, k, updates[-1]) for k in points)))
    is_unrolled = all(statement.marks_at(k) for k in inner)
    is_small = 1 < len(strips) == len(points) and prod(s.size for s in strips) <= _MOST_REGISTERS
    is_held = is_unrolled or store.array in facts.held
    return RegisterTile(store.array, strips) if is_small and is_held else None


def told_apart(
    statement: Statement, tile: RegisterTile | None, facts: TargetFacts
) -> Iterator[Path]:
    """The tile loops that the statement's register tile, lanes and jams account for."""
    strips = [*(tile.strips if tile else ())]
    for level in range(statement.depth):
        strips += filter(None, (lanes_at(statement, level, facts), jam_at(statement, level)))
    return (statement.beta[: strip.tile + 1] for strip in strips)


def without_strips(statement: Statement, tiles: Sequence[Path]) -> Statement:
    """Each of these tile loops gives its place to the loop that steps through it."""
    rows = [*statement.alpha]
    for level in reversed(range(statement.depth)):
        is_told = statement.beta[: level + 1] in tiles
        for inner in range(level + 1, len(rows)) if is_told else ():
            if tile_size([(rows[level], rows[inner])]) and not is_tile_loop(rows[inner]):
                rows[level] = rows.pop(inner)
                # The strips within it are told with it.
                rows[level + 1 :] = [
                    r
                    for r in rows[level + 1 :]
                    if not (is_tile_loop(r) and tile_size([(r, rows[level])]))
                ]
                break
    return statement.placed(rows, ())
