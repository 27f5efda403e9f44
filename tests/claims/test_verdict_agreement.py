"""No wrong program is proved, and every command gives the verdict of `verify`, or none."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import pytest

import recover
from recover.api import programs
from recover.report import comparison
from recover.system.workers import run_all
from tests.claims.verdict_cases import UNPROVABLE, WRONG

pytestmark = pytest.mark.usefixtures("cc")

CASES = WRONG | UNPROVABLE


def by_diff(source, target):
    return recover.diff(source, target).legal


def by_correct(source, target):
    correction = recover.correct(source, target)
    return correction.script is not None and not correction.added


def by_export(source, target):
    return bool(recover.export_script(source, target, to="clay").text) or None


def by_checker(source, target):
    return recover.Checker(source).is_legal(target)


@pytest.fixture(scope="module")
def thread():
    with ThreadPoolExecutor(1) as executor:
        yield executor


@pytest.fixture
def judged_once(monkeypatch, thread):
    """A witness can take seconds, so all commands share one. A report then needs no worker."""

    def in_this_process(work, cases, **_):
        return run_all(work, cases, executor=thread)

    monkeypatch.setattr(programs, "judge", cache(programs.judge))
    monkeypatch.setattr(comparison, "run_all", in_this_process)


@pytest.mark.parametrize("name", CASES)
def test_no_command_calls_a_wrong_program_legal(name, tmp_path, run, judged_once, request):
    if name in UNPROVABLE:
        request.getfixturevalue("short_runs")
    verdict = CASES[name].verdict(tmp_path)
    assert not getattr(verdict, "legal", False)
    if name in WRONG:
        assert verdict.legal is False and (verdict.mismatch or verdict.violations)
    files = CASES[name].saved(tmp_path)
    for says_legal in by_diff, by_correct, by_export, by_checker:
        with suppress(recover.RecoverError):
            assert not says_legal(*files), says_legal.__name__
    outcome = run("report", tmp_path, "--check", "--format", "json")
    assert outcome.status in (1, 2)
    assert not all(pair.get("legal") for pair in json.loads(outcome.out)["pairs"])
