import islpy as isl
import pytest

from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.workspace import Workspace, domain_of, extent, number
from recover.support.errors import UndecidedError


def test_wherever_the_budget_ends_the_answer_is_undecided():
    workspace = Workspace(["n"])
    domain = Domain.of(Constraint(Row.atom("n") - Row.atom(0).floor(4) * 3))
    points = workspace.set("S", ["i"], domain)
    expected, answers = domain_of(points), []
    for operations in range(1, 1000):
        try:
            with workspace.query("a domain", operations):
                answer = domain_of(points)
        except UndecidedError:
            answer = None
        answers.append(answer)
    assert set(answers) == {None, expected}


def test_an_error_within_the_budget_stays_what_it_is():
    with pytest.raises(ZeroDivisionError), Workspace([]).query("anything"):
        raise ZeroDivisionError


@pytest.mark.parametrize("order", [1, -1])
def test_a_part_without_points_does_not_widen_an_extent(order):
    parts = ["0 <= k < j < i < 9", "0 <= k < 2 and 0 <= i < 9 and 3 <= j <= 4"][::order]
    points = isl.Set.read_from_str(
        Workspace(()).context, "{{ [i, j, k] : ({}) or ({}) }}".format(*parts)
    )
    assert extent(points.fix_val(isl.dim_type.set, 0, number(1)), 1) == (3, 4)
