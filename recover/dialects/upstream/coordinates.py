"""Payloads in other coordinates than the source's, for targets that no stock op can skew to.

The payload takes over as little as it can: first the coordinates alone, and then, where the
statements cannot be kept apart, their fusion too. Marks are left to the ops, and so is every tile
loop that an op can make.
"""

from collections.abc import Iterator, Sequence

from recover.dialects.upstream.axes import Axis, Member, members_of
from recover.poly.linear import RowSpace
from recover.poly.normal_form import normal_form
from recover.poly.row import Row
from recover.poly.schedule import Loop, Schedule, Statement
from recover.transform.steps.tiles import tile_size


def with_plain_tiles(target: Schedule) -> Schedule:
    """A wavefront of tiles as ordinary tiles, in the same order.

    Over `t+32*floor(i/32)` and `i`, the tile loops are `floor(t/32)+floor(i/32)` and `floor(i/32)`.
    """
    rows = {s.name: list(s.alpha) for s in target}
    for front in target.tree().loops():
        if not front.path or not isinstance(tile := front.children[0], Loop) or front.children[1:]:
            continue
        if not any(s.alpha[front.level].floors()[1:] for s in front.statements):
            continue
        for point in [*tile.loops()][1:]:
            pairs = [
                (s.alpha[front.level] - s.alpha[tile.level], s.alpha[point.level])
                for s in point.statements
            ]
            if any(row.varies for _, row in pairs) and (size := tile_size(pairs)):
                for s in point.statements:
                    rows[s.name][point.level] += s.alpha[tile.level] * size
    return target.with_statements(s.placed(rows[s.name], s.beta) for s in target)


def starts_for(source: Schedule, target: Schedule) -> Iterator[Schedule]:
    """Schedules of the target's pieces whose loops are the target's axes."""
    members = members_of(source, target)
    if any(
        member.target.cuts[: len(member.source.cuts)] != member.source.cuts for member in members
    ):
        return
    if all(_axis_rows(member) for member in members if member.source.real_levels()):
        yield target.with_statements(map(_in_source_loops, members))
    yield _fused(target, members, in_source_order=True)
    yield _fused(target, members, in_source_order=False)


def _axis_rows(member: Member) -> list[Row]:
    """One for each of the source's real loops, in their order; or none, if their numbers differ."""
    outer = RowSpace()
    rows = [row for row in member.rows.values() if outer.add(row)]
    is_even = len(rows) == len(member.source.real_levels())
    return sorted(rows, key=lambda row: _stands_for(member, row)) if is_even else []


def _stands_for(member: Member, row: Row) -> int:
    """The innermost of the source's loops that a row involves, floors aside."""
    outer, plain = RowSpace(), Row(tuple(t for t in row.terms if isinstance(t[0], int)))
    for level, own in enumerate(member.source.alpha):
        if plain in outer:
            return level - 1
        outer.add(own)
    return member.source.depth - 1


def _in_source_loops(member: Member) -> Statement:
    rows = list(member.source.alpha)
    for level, row in zip(member.source.real_levels(), _axis_rows(member), strict=True):
        rows[level] = row
    return member.target.placed(rows, member.source.beta, lambda level: None)


def _fused(target: Schedule, members: Sequence[Member], in_source_order: bool) -> Schedule:
    """The target with each axis in one loop, where its outermost tile loop is."""
    places = {member.name: [*member.rows, member.target.beta] for member in members}
    ranks = {path: k for k, path in enumerate(sorted({p for own in places.values() for p in own}))}
    statements = []
    for member in members:
        shared = _shared_axes(member, members) if in_source_order else []
        axes = [*shared, *(axis for axis in member.rows if axis not in shared)]
        path = [ranks[place] for place in places[member.name]]
        statements.append(member.target.placed([*map(member.row, axes)], path, lambda level: None))
    return normal_form(target.with_statements(statements))


def _shared_axes(member: Member, members: Sequence[Member]) -> list[Axis]:
    """Those of the member's whole nest, in the order of the loops of its deepest statement."""
    nest = [other for other in members if other.target.beta[0] == member.target.beta[0]]
    deepest = max(nest, key=lambda other: len(other.source.real_levels()))
    shared = [axis for axis in deepest.rows if all(axis in other.rows for other in nest)]
    return sorted(shared, key=lambda axis: _stands_for(deepest, deepest.row(axis)))
