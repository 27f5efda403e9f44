"""Where a linear form is negative on a polyhedron: at a point, or along a ray."""

from collections.abc import Sequence
from itertools import count

import islpy as isl

from recover.poly.workspace import model_name, number
from recover.support.limits import TYPE_BOUND

_SET, _PARAMETER = isl.dim_type.set, isl.dim_type.param


class Polyhedron:
    """Its coordinates are 1, then its `parameters`, then its own. Use it within a query."""

    def __init__(self, points: isl.BasicSet) -> None:
        size = points.dim(_PARAMETER)
        self.parameters = [
            model_name(points.get_dim_name(_PARAMETER, k) or "") for k in range(size)
        ]
        points = points.lift().flatten().move_dims(_SET, 0, _PARAMETER, 0, size)
        self._points = self._rays = isl.BasicSet.universe(points.get_space())
        for face in points.get_constraints():
            # The bounds of a type would allow a shift by 2**31 in place of one by N.
            if face.is_equality() or face.get_constant_val().to_python() < TYPE_BOUND:
                self._points = self._points.add_constraint(face)
                self._rays = self._rays.add_constraint(face.set_constant_val(number(0)))

    def lowest(self, weights: Sequence[int]) -> list[int]:
        """A short ray along which the weighted sum falls, starting with 0; or else its least point.

        Either comes from a finite stock, which is why a search by these examples ends.
        """
        form = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(self._points.get_space()))
        for k, weight in enumerate(weights[1:]):
            form = form.set_coefficient_val(isl.dim_type.in_, k, number(weight))
        falling = self._rays.intersect(form.neg_basic_set()).to_set()
        if falling.is_empty():
            least = self._points.to_set().min_val(form)
            at_least = form.add_constant_val(least.neg()).zero_basic_set()
            return [1, *sample(self._points.intersect(at_least).to_set())][: len(weights)]
        short = (_within(falling, 2**power) for power in count())
        return [0, *sample(next(rays for rays in short if not rays.is_empty()))][: len(weights)]


def _within(points: isl.Set, most: int) -> isl.Set:
    for k in range(points.dim(_SET)):
        points = points.lower_bound_val(_SET, k, number(-most)).upper_bound_val(
            _SET, k, number(most)
        )
    return points


def sample(points: isl.Set) -> list[int]:
    point = points.sample_point()
    return [point.get_coordinate_val(_SET, k).to_python() for k in range(points.dim(_SET))]
