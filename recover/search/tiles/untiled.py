"""The schedule just before some Tiles.

Other steps may come before the Tiles or after them. `early` keeps what it can of the source, which
puts them after; otherwise the target is followed, which puts them before.
"""

from collections.abc import Sequence
from itertools import pairwise

from recover.poly.linear import RowSpace
from recover.poly.row import ZERO, Floor, Row
from recover.poly.schedule import Schedule, Statement, shared_loops
from recover.search.beta.layout import TreeLayout
from recover.search.tiles.bands import TileBand, new_floors


def untiled(
    source: Schedule,
    target: Schedule,
    bands: Sequence[TileBand],
    early_rows: bool,
    early_tree: bool,
) -> Schedule:
    band_of = {name: band for band in bands for name in band.slots}
    by_name = {s.name: s for s in target}
    goals = [by_name[s.name] for s in source]
    alphas = [
        _rows(own, goal, band_of[own.name], early_rows)
        if own.name in band_of
        else (own if early_rows else goal).alpha
        for own, goal in zip(source, goals, strict=True)
    ]
    model = source.statements if early_tree else goals
    depths = [len(alpha) for alpha in alphas]
    layout = _layout(model, bands, depths, is_tiled=not early_tree)
    return source.with_statements(map(Statement.placed, source, alphas, layout.paths(depths)))


def _rows(own: Statement, goal: Statement, band: TileBand, early: bool) -> tuple[Row, ...]:
    slots = band.slots[own.name]
    points = [slot.point for slot in slots]
    if early:
        rows = list(own.alpha)
    else:
        made = {f for slot in slots for f in slot.point.floor(slot.size).floors()}
        made &= set(new_floors(own, goal))
        made -= {atom for point in points for atom in point.atoms()}
        gone = {slot.level for slot in slots}
        rows = [_without(row, made) for level, row in enumerate(goal.alpha) if level not in gone]
    others = _beside(points, rows, band.level, len(own.iterators))
    others += [ZERO] * (band.level - len(others))
    return (*others[: band.level], *points, *others[band.level :])


def _without(row: Row, floors: set[Floor]) -> Row:
    return Row(tuple(term for term in row.terms if term[0] not in floors), row.constant)


def _beside(points: list[Row], rows: list[Row], level: int, iterator_count: int) -> list[Row]:
    """The rows that stay when the points take their places, and keep the statement one-to-one."""
    rest, displaced = dict(enumerate(rows)), 0
    for point in points:
        twins = [place for place, row in rest.items() if row == point]
        if twins:
            del rest[min(twins, key=lambda place: place < level)]
        displaced += not twins
    space = RowSpace(points)
    inner = range(level, level + len(points))
    by_claim = sorted(rest, key=lambda place: place in inner)
    spare = [place for place in by_claim if not space.add(rest[place])]
    for place in sorted(spare, key=lambda place: (place not in inner, place))[:displaced]:
        del rest[place]
    iterators = (Row.atom(position) for position in range(iterator_count))
    return [*rest.values(), *(iterator for iterator in iterators if space.add(iterator))]


def _layout(
    model: Sequence[Statement], bands: Sequence[TileBand], depths: Sequence[int], is_tiled: bool
) -> TreeLayout:
    """The model's tree, changed as little as it takes for each band to be one loop."""
    order = sorted(range(len(model)), key=lambda leaf: model[leaf].beta)
    place = {model[leaf].name: place for place, leaf in enumerate(order)}
    for band in bands:
        place |= dict.fromkeys(band.slots, min(place[name] for name in band.slots))
    order.sort(key=lambda leaf: place[model[leaf].name])
    band_of = {name: band for band in bands for name in band.slots}
    heights = []
    for a, b in pairwise(order):
        height = shared_loops(model[a].beta, model[b].beta)
        left, right = (band_of.get(model[leaf].name) for leaf in (a, b))
        if left is not None and left is right:
            if is_tiled:
                height -= sum(s.level < height for s in left.slots[model[a].name])
            height = max(height, left.level + 1)
        else:
            height = min([height, *(band.level for band in (left, right) if band is not None)])
        heights.append(min(height, depths[a], depths[b]))
    return TreeLayout(tuple(order), tuple(heights))
