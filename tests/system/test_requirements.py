"""`make test-lowest` runs the tests at the lower bounds. These keep what it has found."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
LISTS = PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()
ALLOWED = {each.name: each.specifier for lines in LISTS for each in map(Requirement, lines)}


def test_every_dependency_has_a_lower_bound():
    assert [name for name, versions in ALLOWED.items() if "0" in versions] == [PROJECT["name"]]


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("pycparser", "2.22"),  # It reports syntax errors in sound expressions.
        ("pycparser", "2.23"),  # Its parser does not stop at the limit on nesting.
        ("openai", "1.55.2"),  # It passes httpx an argument that is gone.
    ],
)
def test_a_version_that_fails_is_not_allowed(name, version):
    assert version not in ALLOWED[name]
