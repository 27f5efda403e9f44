import pytest

from recover.model.domain import Constraint, Domain
from recover.model.errors import UndecidedError
from recover.model.row import Row
from recover.model.workspace import Workspace, domain_of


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
