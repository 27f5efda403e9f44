"""How much of a statement each of its copies runs, estimated by sampling at large sizes."""

import random
from collections.abc import Sequence

import islpy as isl

from recover.equivalence.reconstruction.tree import Leaf
from recover.equivalence.sides import ProgramStatement
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.workspace import extent, nearest_point, number

_LARGE = 2**12 * 3**2 * 5 * 7
"""The usual tile sizes divide it, so remainder loops run no instance, and borders next to none."""
_SAMPLES = 36


def shares(statement: ProgramStatement, copies: Sequence[Leaf]) -> list[float]:
    """Use it in a query."""
    points = _at_large_sizes(statement)
    images = [
        copy.image(copy.instance).range().intersect_params(points.params()) for copy in copies
    ]
    if points.is_empty() or any(map(points.is_subset, images)):
        return [float(points.is_subset(image)) for image in images]
    rng = random.Random(0)
    samples = [_sample(points, rng) for _ in range(_SAMPLES)]
    return [sum(not image.is_disjoint(each) for each in samples) / _SAMPLES for image in images]


def _at_large_sizes(statement: ProgramStatement) -> isl.Set:
    """The instances at sizes for which each loop is long, if it can be."""
    points, sizes = statement.points, statement.points.params()
    if points.is_empty():
        return points
    for k in range(statement.count):
        far = statement.where(statement.domain.substitute({k: Row.atom(k) + (_LARGE - 1)}))
        if not (longer := sizes.intersect(points.intersect(far).params())).is_empty():
            sizes = longer
    wanted = dict.fromkeys(statement.workspace.parameters, _LARGE)
    values, _ = nearest_point(points.intersect_params(sizes), wanted)
    fixed = (Constraint(Row.atom(name) - value, True) for name, value in values.items())
    return points.intersect(statement.where(Domain.of(*fixed)))


def _sample(points: isl.Set, rng: random.Random) -> isl.Set:
    kind = isl.dim_type.set
    for k in range(points.dim(kind)):
        low, high = extent(points, k)
        assert low is not None
        assert high is not None
        value, _ = extent(points.lower_bound_val(kind, k, number(rng.randint(low, high))), k)
        assert value is not None
        points = points.fix_val(kind, k, number(value))
    return points
