"""Every command gives the verdict of `verify`, or none."""

import json
from functools import cache

import pytest

import recover
from recover.api import programs
from tests.claims.verdict_cases import UNPROVABLE, WRONG

pytestmark = pytest.mark.usefixtures("cc")

CASES = WRONG | UNPROVABLE
BATCHES = 6


def by_diff(source, target):
    return recover.diff(source, target).legal


def by_correct(source, target):
    correction = recover.correct(source, target)
    return correction.script is not None and not correction.added


def by_export(source, target):
    return bool(recover.export_script(source, target, to="clay").text) or None


def by_checker(source, target):
    return recover.Checker(source).is_legal(target)


@pytest.mark.parametrize("name", CASES)
def test_no_command_calls_a_wrong_program_legal(name, tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "judge", cache(programs.judge))  # A witness can take seconds.
    files = CASES[name].saved(tmp_path)
    for says_legal in by_diff, by_correct, by_export, by_checker:
        try:
            assert not says_legal(*files), says_legal.__name__
        except recover.RecoverError:
            continue


@pytest.mark.parametrize("batch", range(BATCHES))
def test_no_report_calls_a_wrong_program_legal(batch, tmp_path, run):
    """Many cases share a report, since its worker takes longer to start than most of them."""
    names = {f"case{k}": name for k, name in enumerate([*CASES][batch::BATCHES])}
    for folder, name in names.items():
        CASES[name].saved(tmp_path / folder)
    outcome = run("report", tmp_path, "--check", "--format", "json", "--jobs", 1)
    assert outcome.status == 1
    pairs = json.loads(outcome.out)["pairs"]
    failed = {pair["kernel"].split()[0] for pair in pairs if not pair.get("legal")}
    assert not [name for folder, name in names.items() if folder not in failed]
