from itertools import product

import pytest
from hypothesis import given, settings, strategies as st

from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.injectivity import is_one_to_one
from recover.poly.row import Row
from recover.support import limits
from recover.support.errors import UndecidedError

weights = st.integers(-7, 7)
affine_rows = st.builds(lambda a, b: Row.of({0: a, 1: b}), weights, weights)
rows = affine_rows | st.builds(Row.floor, affine_rows, st.integers(2, 5))
extents = st.integers(0, 6)


@settings(max_examples=200)
@given(rows, st.tuples(extents, extents), affine_rows)
def test_it_agrees_with_counting_dates(row, extents, cut):
    sides = [side for k, n in enumerate(extents) for side in (Row.atom(k), -Row.atom(k) + n)]
    domain = Domain.of(*map(Constraint, [*sides, cut + 2]))
    points = [point for point in product(range(7), repeat=2) if domain.contains(point, {})]
    dates = {row.evaluate(point, {}) for point in points}
    assert is_one_to_one([row], 2, domain) == (len(dates) == len(points))


def test_past_its_budget_it_is_undecided(monkeypatch):
    monkeypatch.setattr(limits, "ISL_OPERATIONS", 1)
    with pytest.raises(UndecidedError):
        is_one_to_one([Row.atom(0) + Row.atom(0).floor(2)], 1, EVERYWHERE)
