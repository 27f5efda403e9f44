"""The smallest shifts and skews of one loop that keep given pairs of instances in order.

A new row is the old one plus unknown multiples of the statement's other rows, of the parameters and
of 1. Each pair of instances puts one linear constraint on these unknowns. Farkas' lemma would give
all that matter at once, but their number is exponential in the depth. So the least solution of the
constraints so far is tried, and a pair that it runs backward gives the next constraint.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from recover.analysis.counterexamples import Polyhedron, sample
from recover.analysis.graphs import components
from recover.check.memory.pairs import Pairs
from recover.poly.domain import Constraint, Domain
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Statement
from recover.poly.workspace import Workspace, anonymous
from recover.support.errors import UndecidedError

MOST_ROUNDS = 1_000
"""How many solutions one loop may try."""

# A shift by a parameter all but undoes a fusion, and a skew by an inner loop an interchange, so
# those are the last resorts. The totals of these kinds of unknown are minimized in this order.
_COSTS = _BY_PARAMETER, _BY_INNER_LOOP, _BY_OUTER_LOOP, _BY_CONSTANT = range(4)

_Values = dict[int, int]
"""The unknowns that are not 0."""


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

    def is_met(self, source: Row, sink: Row) -> bool:
        rows = source * self.sign, sink * self.sign
        return not self.pairs.backward(rows) and not (self.gap and self.pairs.tied(rows))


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
        self._costs: list[int] = []
        self._weights: dict[tuple[str, int | str | None], Row] = {}
        for name, levels in others.items():
            # Shifting all statements changes nothing, so no shift need be negative.
            self._weights[name, None] = self._unknown(_BY_CONSTANT)
            for parameter in parameters:
                self._weights[name, parameter] = self._unknown(_BY_PARAMETER)
            for other in levels:
                cost = _BY_INNER_LOOP if other > level else _BY_OUTER_LOOP
                self._weights[name, other] = -self._unknown(cost) + self._unknown(cost)
        self._rounds = 0
        self._learned: dict[Demand, list[Row]] = {}
        self._polyhedra: dict[Hashable, list[Polyhedron]] = {}
        self._examples: dict[Hashable, list[int]] = {}
        self._solutions: dict[Hashable, tuple[int, ...] | None] = {}

    def _unknown(self, cost: int) -> Row:
        self._costs.append(cost)
        return Row.atom(len(self._costs) - 1)

    def solve(self, demands: Sequence[Demand]) -> tuple[dict[str, Adjustment], list[Demand]]:
        """The least adjustments that meet all demands, or else the demands that are too many."""
        if (values := self._meeting(demands)) is not None:
            return {name: self._adjustment(name, values) for name in self._others}, []
        kept, unmet, values = list[Demand](), list[Demand](), {}
        for demand in demands:
            found = self._meeting([*kept, demand]) if self._broken([demand], values) else values
            (unmet if found is None else kept).append(demand)
            values = values if found is None else found
        return {}, unmet

    def _meeting(self, demands: Sequence[Demand]) -> _Values | None:
        while self._rounds < MOST_ROUNDS:
            self._rounds += 1
            values = self._least([row for d in demands for row in self._learned.get(d, ())])
            if values is None or not (broken := self._broken(demands, values)):
                return values
            # What a statement needs by itself is a small problem, and often settles the others.
            for demand in [d for d in broken if d.source.name == d.sink.name] or broken:
                self._learned.setdefault(demand, []).extend(self._constraints(demand, values))
        raise UndecidedError("cannot decide within the work limit whether there is a repair")

    def _broken(self, demands: Sequence[Demand], values: _Values) -> list[Demand]:
        ends = {s.name: s for demand in demands for s in (demand.source, demand.sink)}
        rows = {
            name: self._adjustment(name, values).applied(s, self._level).alpha[self._level]
            for name, s in ends.items()
        }
        return [d for d in demands if not d.is_met(rows[d.source.name], rows[d.sink.name])]

    def _adjustment(self, name: str, values: _Values) -> Adjustment:
        def value(key: int | str | None) -> int:
            return _value(self._weights[name, key], values)

        skews = tuple((other, value(other)) for other in self._others[name] if value(other))
        return Adjustment(skews, Row.of({p: value(p) for p in self._parameters}, value(None)))

    def _constraints(self, demand: Demand, values: _Values) -> list[Row]:
        """Rows of the unknowns that must not be negative, though at these values one is."""

        def difference(key: str | None) -> Row:
            sink, source = (self._weights.get((s.name, key), ZERO) for s in ends[::-1])
            return sink - source

        # The new gap is a sum of the old rows' values, so those are the polyhedron's coordinates.
        ends = demand.source, demand.sink
        levels = [(self._level, *self._others[s.name]) for s in ends]
        rows = [tuple(s.alpha[k] for k in own) for s, own in zip(ends, levels, strict=True)]
        factors = [
            self._weights.get((s.name, level), Row.number(1)) * sign
            for s, own, sign in zip(ends, levels, (-1, 1), strict=True)
            for level in own
        ]
        with demand.pairs.space.workspace.query("which rows keep a dependence"):
            if (key := (demand.pairs, *rows)) not in self._polyhedra:
                parts = demand.pairs.with_values(*rows).get_basic_sets()
                self._polyhedra[key] = [Polyhedron(part) for part in parts if not part.is_empty()]
            found = []
            for polyhedron in self._polyhedra[key]:
                terms = (difference(None), *map(difference, polyhedron.parameters), *factors)
                weights = [term * demand.sign for term in terms]
                weights[0] -= demand.gap
                now = tuple(_value(weight, values) for weight in weights)
                if (polyhedron, now) not in self._examples:
                    self._examples[polyhedron, now] = polyhedron.lowest(now)
                example = zip(weights, self._examples[polyhedron, now], strict=True)
                found.append(sum((weight * x for weight, x in example), ZERO))
        return found

    def _least(self, constraints: Sequence[Row]) -> _Values | None:
        """Unknowns that no constraint ties together are solved apart, and alike ones once."""
        if any(row.is_number and row.constant < 0 for row in constraints):
            return None
        values: _Values = {}
        for rows in _independent([row for row in dict.fromkeys(constraints) if not row.is_number]):
            unknowns = sorted({k for row in rows for k in _unknowns(row)})
            local: dict[int | str, Row] = {k: Row.atom(n) for n, k in enumerate(unknowns)}
            key = tuple(self._costs[k] for k in unknowns), tuple(r.substitute(local) for r in rows)
            if key not in self._solutions:
                self._solutions[key] = _cheapest(*key)
            if (solution := self._solutions[key]) is None:
                return None
            values.update(zip(unknowns, solution, strict=True))
        return values


def _unknowns(row: Row) -> list[int]:
    return [atom for atom, _ in row.terms if isinstance(atom, int)]


def _value(row: Row, values: _Values) -> int:
    return row.constant + sum(row.weight(k) * values.get(k, 0) for k in _unknowns(row))


def _independent(rows: Sequence[Row]) -> list[list[Row]]:
    links = [(_unknowns(row)[0], k) for row in rows for k in _unknowns(row)]
    count = max((k + 1 for _, k in links), default=0)
    groups = components(count, [*links, *((b, a) for a, b in links)])
    group_of = {k: number for number, group in enumerate(groups) for k in group}
    found: dict[int, list[Row]] = {}
    for row in rows:
        found.setdefault(group_of[_unknowns(row)[0]], []).append(row)
    return list(found.values())


def _cheapest(costs: Sequence[int], rows: Sequence[Row]) -> tuple[int, ...] | None:
    """It tries to do without the dear unknowns first, which keeps the usual problem small."""
    workspace = Workspace(())
    for dearest in sorted(set(costs), reverse=True):
        free = [k for k, cost in enumerate(costs) if cost >= dearest]
        places: dict[int | str, Row] = dict.fromkeys(range(len(costs)), ZERO)
        places |= {k: Row.atom(len(_COSTS) + n) for n, k in enumerate(free)}
        totals = [sum((places[k] for k in free if costs[k] == cost), ZERO) for cost in _COSTS]
        allowed = Domain.of(
            *(Constraint(total - Row.atom(cost), True) for cost, total in enumerate(totals)),
            *(Constraint(places[k]) for k in free),
            *(Constraint(row.substitute(places)) for row in rows),
        )
        with workspace.query("on shifts and skews"):
            least = workspace.set("", anonymous(len(_COSTS) + len(free)), allowed).lexmin()
            if not least.is_empty():
                values = sample(least)
                return tuple(places[k].evaluate(values, {}) for k in range(len(costs)))
    return None
