"""Unmatched statements: a place for each one of the source that has no counterpart in the target.

It goes just before a statement that reads its value, or just after one whose value it reads, in as
many of that one's loops as its own iterators tell.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import islpy as isl

from recover.analysis.copies import functions_of, values_of
from recover.check.instances import RejectedError
from recover.equivalence.sides import ProgramStatement
from recover.equivalence.values.proof import Proof
from recover.poly.flat import FlatStatement, Piece
from recover.poly.linear import RowSpace
from recover.poly.row import ZERO, Row

_Placed = dict[ProgramStatement, FlatStatement]


class _Placement(NamedTuple):
    """`link` leads from its instances to the neighbour's, if a value flows between them."""

    statement: ProgramStatement
    neighbour: ProgramStatement
    is_after: bool
    link: isl.Map | None


def with_unmatched(
    source: Sequence[ProgramStatement], matched: _Placed, proof: Proof, by_flow: bool
) -> list[FlatStatement]:
    """The vectors must be 2d+1. Unless `by_flow`, neighbours go by the text alone."""
    placed = dict(matched)
    options = [*_by_text(source), *(_by_flow(proof) if by_flow else ())]
    options = [each for each in options if each.statement in source and each.neighbour in source]

    def distance(place: _Placement) -> tuple[bool, int, int, int]:
        gap = source.index(place.statement) - source.index(place.neighbour)
        return place.link is None, -_shared(place.statement, place.neighbour), abs(gap), gap

    while len(placed) < len(source):
        open_ = (
            each for each in options if each.statement not in placed and each.neighbour in placed
        )
        if (best := min(open_, key=distance, default=None)) is None:
            raise RejectedError
        placed = {each: _spaced(statement) for each, statement in placed.items()}
        piece = _beside(
            best, (max if best.is_after else min)(placed[best.neighbour].pieces, key=_path)
        )
        low, high = sorted(map(source.index, (best.statement, best.neighbour)))
        piece = _past(piece, best.is_after, source[low + 1 : high], placed)
        placed[best.statement] = replace(best.statement.flat, pieces=(piece,))
    return [placed[each] for each in source]


def computing_statements(proof: Proof) -> set[ProgramStatement]:
    """Those of the source that do more than move a value or set a constant."""
    own = (each for each in proof.source.assignments if not proof.source.is_move(each))
    return {proof.statements[each] for each in own if each.value.operands}


def has_own_loop(statement: ProgramStatement, matched: Iterable[ProgramStatement]) -> bool:
    """Whether it is in a loop whose order in the target no matched statement shows."""
    return all(_shared(statement, other) < statement.count for other in matched)


def _by_flow(proof: Proof) -> Iterator[_Placement]:
    flows = proof.source
    links: dict[tuple[ProgramStatement, ProgramStatement], isl.Map] = {}
    for reader in flows.assignments:
        for load in filter(flows.is_followed, dict.fromkeys(reader.value.parts())):
            for writer, link in flows.writers(reader, load).items():
                if writer.statement:
                    ends = proof.statements[reader], proof.statements[writer]
                    links[ends] = link.union(links.get(ends, link))
    for (later, earlier), link in links.items():
        yield _Placement(earlier, later, False, link.reverse())
        yield _Placement(later, earlier, True, link)


def _by_text(source: Sequence[ProgramStatement]) -> Iterator[_Placement]:
    for k, statement in enumerate(source):
        yield from (
            _Placement(statement, neighbour, k > j, None) for j, neighbour in enumerate(source)
        )


def _path(piece: Piece) -> list[int]:
    return [row.constant for row in piece.rows[::2]]


def _shared(one: ProgramStatement, other: ProgramStatement) -> int:
    """The number of loops around both in the source."""
    first, second = (_path(each.flat.pieces[0])[:-1] for each in (one, other))
    differ = (k for k, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differ, min(len(first), len(second)))


def _spaced(statement: FlatStatement) -> FlatStatement:
    """With room before and after each loop and statement."""

    def spaced(piece: Piece) -> Piece:
        rows = (row if k % 2 else row * 2 for k, row in enumerate(piece.rows))
        return replace(piece, rows=tuple(rows))

    return replace(statement, pieces=tuple(map(spaced, statement.pieces)))


def _instance(place: _Placement) -> list[Row | None]:
    """The neighbour's iterators in terms of the statement's, or None where nothing tells."""
    shared = _shared(place.statement, place.neighbour)
    rows: list[Row | None] = [
        Row.atom(k) if k < shared else None for k in range(place.neighbour.count)
    ]
    if place.link is None or shared >= place.statement.count:
        return rows
    pieces = functions_of(place.link.lexmax() if place.is_after else place.link.lexmin())
    found = max((own for _, own in pieces), key=lambda own: len(RowSpace(own)))
    return [row if row.varies else None for row in found]


def _beside(place: _Placement, piece: Piece) -> Piece:
    instance = _instance(place)
    values = values_of([row or ZERO for row in instance])
    loops = [
        None
        if any(isinstance(atom, int) and instance[atom] is None for atom in row.atoms())
        else row.substitute(values)
        for row in piece.rows[1::2]
    ]
    depth = [*loops, None].index(None)
    rows = [*piece.rows[: 2 * depth + 1]]
    rows[1::2] = [row for row in loops[:depth] if row is not None]
    rows[-1] += 1 if place.is_after else -1
    told = RowSpace(rows)
    for row in (*loops[depth:], *map(Row.atom, range(place.statement.count))):
        if row is not None and not row.floors() and told.add(row):
            rows += row, ZERO
    return Piece(tuple(rows), marks=frozenset(m for m in piece.marks if m.level < 2 * depth))


def _past(
    piece: Piece, is_after: bool, between: Sequence[ProgramStatement], placed: _Placed
) -> Piece:
    """The piece, moved away from its neighbour past what lies `between` the two in the source."""
    path = _path(piece)
    level = next(k for k, place in enumerate(path) if place % 2)
    children: dict[int, set[ProgramStatement]] = {}
    for each, statement in placed.items():
        for own in map(_path, statement.pieces):
            if own[:level] == path[:level] and own[level:]:
                children.setdefault(own[level], set()).add(each)
    place, way = path[level], 1 if is_after else -1
    for other in sorted(children, reverse=not is_after):
        if (other - place) * way > 0:
            if not children[other] <= {*between}:
                break
            place = other + way
    rows = (*piece.rows[: 2 * level], Row.number(place), *piece.rows[2 * level + 1 :])
    return replace(piece, rows=rows)
