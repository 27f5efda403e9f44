"""The smallest shifts and skews of one loop that keep given pairs of instances in order.

A new row is the old one plus unknown multiples of the statement's other rows, of the parameters and
of 1. By the affine form of Farkas' lemma, the gap between two such rows is non-negative on a whole
polyhedron just if its weights lie in a cone, which isl's `coefficients` gives. So the unknowns meet
linear constraints, and their integer lexicographic minimum is the answer.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import islpy as isl

from recover.analysis.pairs import Pairs
from recover.model.domain import Constraint, Domain
from recover.model.limits import TYPE_BOUND
from recover.model.row import ZERO, Row
from recover.model.schedule import Statement
from recover.model.workspace import Workspace, model_name


@dataclass(frozen=True, slots=True)
class Demand:
    """The sink of each of the pairs must run at least `gap` iterations after the source.

    With a `sign` of -1 it must run that many before.
    """

    source: Statement
    sink: Statement
    pairs: Pairs
    gap: int
    sign: int = 1


@dataclass(frozen=True, slots=True)
class Adjustment:
    """What to add to a statement's row: multiples of its rows at other levels, and an offset."""

    skews: tuple[tuple[int, int], ...]
    offset: Row

    def applied(self, statement: Statement, level: int) -> Statement:
        rows = list(statement.alpha)
        rows[level] += sum((rows[other] * factor for other, factor in self.skews), self.offset)
        return statement.placed(rows, statement.beta)


class LoopProblem:
    """The unknowns of the loop at `level`. `others` has the levels each statement may skew by."""

    def __init__(
        self, level: int, others: Mapping[str, Sequence[int]], parameters: Sequence[str]
    ) -> None:
        self._level, self._others, self._parameters = level, others, parameters
        self._workspace = Workspace(())
        # A shift by a parameter all but undoes a fusion, and a skew by an inner loop an
        # interchange, so those are the last resorts. The first four unknowns are these totals.
        self._costs = [ZERO] * 4
        self._count = len(self._costs)
        self._weights: dict[tuple[str, int | str | None], Row] = {}
        for name, levels in others.items():
            # Shifting all statements changes nothing, so no shift need be negative.
            self._weights[name, None] = self._unknown(3)
            for parameter in parameters:
                self._weights[name, parameter] = self._unknown(0)
            for other in levels:
                cost = 1 if other > level else 2
                self._weights[name, other] = -self._unknown(cost) + self._unknown(cost)
        self._names = [f"x{k}" for k in range(self._count)]
        self._allowed: dict[Demand, isl.Set] = {}

    def _unknown(self, cost: int) -> Row:
        unknown = Row.atom(self._count)
        self._count += 1
        self._costs[cost] += unknown
        return unknown

    def solve(self, demands: Sequence[Demand]) -> tuple[dict[str, Adjustment], list[Demand]]:
        """The least adjustments that meet all demands, or else the demands that are too many."""
        constraints = [Constraint(Row.atom(k)) for k in range(self._count)]
        constraints += (Constraint(c - Row.atom(k), True) for k, c in enumerate(self._costs))
        with self._workspace.query("on shifts and skews"):
            allowed = self._workspace.set("", self._names, Domain.of(*constraints))
            unmet = []
            for demand in demands:
                narrower = allowed.intersect(self._meeting(demand))
                if narrower.is_empty():
                    unmet.append(demand)
                else:
                    allowed = narrower
            if unmet:
                return {}, unmet
            least = allowed.lexmin().sample_point()
            kind = isl.dim_type.set
            values = [least.get_coordinate_val(kind, k).to_python() for k in range(self._count)]
        return {name: self._adjustment(name, values) for name in self._others}, []

    def _adjustment(self, name: str, values: Sequence[int]) -> Adjustment:
        def value(key: int | str | None) -> int:
            return self._weights[name, key].evaluate(values, {})

        skews = tuple((other, value(other)) for other in self._others[name] if value(other))
        return Adjustment(skews, Row.of({p: value(p) for p in self._parameters}, value(None)))

    def _meeting(self, demand: Demand) -> isl.Set:
        if demand not in self._allowed:
            with demand.pairs.space.workspace.query("which rows keep a dependence"):
                constraints = list(self._farkas(demand))
            self._allowed[demand] = self._workspace.set("", self._names, Domain.of(*constraints))
        return self._allowed[demand]

    def _farkas(self, demand: Demand) -> Iterator[Constraint]:
        def difference(key: str | None) -> Row:
            weights = (self._weights.get((s.name, key), ZERO) for s in (demand.sink, demand.source))
            return next(weights) - next(weights)

        # The new gap is a sum of the old rows' values, so those are the polyhedron's coordinates.
        rows: list[list[Row]] = [[], []]
        factors = []
        for side, (s, sign) in enumerate(((demand.source, -1), (demand.sink, 1))):
            for level in (self._level, *self._others[s.name]):
                rows[side].append(s.alpha[level])
                factors.append(self._weights.get((s.name, level), Row.number(1)) * sign)
        values = demand.pairs.values(*rows).remove_divs()
        kind = isl.dim_type.param
        names = [model_name(values.get_dim_name(kind, k) or "") for k in range(values.dim(kind))]
        weights = [w * demand.sign for w in (difference(None), *map(difference, names), *factors)]
        weights[0] -= demand.gap
        for polyhedron in values.get_basic_sets():
            for face in _without_type_bounds(polyhedron).coefficients().get_constraints():
                terms = (
                    weight * face.get_coefficient_val(isl.dim_type.set, k).to_python()
                    for k, weight in enumerate(weights)
                )
                constant = Row.number(face.get_constant_val().to_python())
                yield Constraint(sum(terms, constant), face.is_equality())


def _without_type_bounds(polyhedron: isl.BasicSet) -> isl.BasicSet:
    """Such bounds would allow a shift by 2**31 in place of one by N."""
    relaxed = isl.BasicSet.universe(polyhedron.get_space())
    for constraint in polyhedron.get_constraints():
        if constraint.get_constant_val().to_python() < TYPE_BOUND:
            relaxed = relaxed.add_constraint(constraint)
    return relaxed
