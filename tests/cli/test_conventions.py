"""What holds for every command."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from recover.cli import diff
from recover.cli.main import COMMANDS
from recover.report import JSON_VERSION
from recover.system.tools import scratch_folder

MATMUL = "schedules/matmul.c"
BICG = ("schedules/bicg.source.txt", "schedules/bicg.target.txt")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_and_bad_usage_is_one_line(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, run(command, "--help").out.splitlines())) <= 80
    refused = run(command, MATMUL, "--nonsense")
    assert (refused.status, refused.out) == (2, "")
    assert refused.err.endswith(f"--nonsense; see 'recover {command} --help'\n")
    assert refused.err.count("\n") == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unwritable_output_is_refused_before_any_input_is_read(run, tmp_path, command):
    for name, cause in (
        (tmp_path, "is a folder"),
        (f"{tmp_path}/new/", "not exist"),
        ("", "empty"),
    ):
        refused = run(command, "missing.c", "-o", name)
        assert refused.status == 2
        assert cause in refused.err


@pytest.mark.parametrize(
    "words",
    [
        ("diff", *BICG),
        ("inspect", BICG[0]),
        ("verify", BICG[0], BICG[0]),
        ("correct", MATMUL, MATMUL),
        ("report", *BICG),
        ("tune", MATMUL, "--script", "Stripmine([0], 8)", "--size", "64", "--dry-run"),
    ],
    ids=lambda words: words[0],
)
def test_the_ending_of_the_output_chooses_the_format(run, tmp_path, words):
    assert run(*words, "-o", tmp_path / "out.JSON").status == 0
    assert json.loads((tmp_path / "out.JSON").read_text())["version"] == JSON_VERSION


def test_an_ending_that_the_command_cannot_write_is_refused_unless_overruled(run, tmp_path):
    words = ("diff", *BICG, "-o", tmp_path / "out.html")
    assert "writes no html" in run(*words).err
    assert not list(tmp_path.iterdir())
    assert run(*words, "--format", "text").status == 0


def test_the_ending_chooses_the_notation_of_apply(run, tmp_path):
    assert run("apply", MATMUL, "Stripmine([0], 8)", "--openmp", "-o", tmp_path / "k.c").status == 0
    assert "#pragma omp parallel for" in (tmp_path / "k.c").read_text()


def test_options_may_come_between_the_files(run):
    source, target = BICG
    assert run("diff", source, "--trace", target) == run("diff", *BICG, "--trace", "-o", "-")


def test_compiler_flags_may_start_with_a_dash_and_an_empty_range_is_refused(run):
    words = ("tune", MATMUL, "--script", "Stripmine([0], 8)", "--size", "64", "--dry-run")
    assert run(*words, "--cflags", "-O2").status == 0
    assert "no tile sizes" in run(*words, "--tile-sizes", "8..4").err


def test_an_unknown_command_is_named(run):
    assert "there is no command 'dif'; choose from diff," in run("dif", *BICG).err


def test_search_options_are_not_ignored_beside_a_script(run):
    assert run("export", MATMUL, "--script", "Stripmine([0], 8)", "--exact").status == 2


def test_an_error_prints_no_control_characters(run):
    assert "?[2Jk.txt: cannot read it" in run("inspect", "\x1b[2Jk.txt").err


@pytest.mark.parametrize("output", ["out.html", "out.md"])
def test_a_name_that_is_not_utf8_can_be_written(run, tmp_path, output):
    assert (
        run("report", *BICG, "--title", os.fsdecode(b"a\xff"), "-o", tmp_path / output).status == 0
    )
    assert "a?" in (tmp_path / output).read_text()


def test_closed_streams(run, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        assert "standard output is closed" in run("diff", *BICG).err
        assert run("diff", *BICG, "-o", tmp_path / "out").status == 0
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        refused = run("inspect", "missing.c")
    assert (refused.status, refused.out) == (2, "")


def test_a_second_signal_does_not_cut_the_clean_up_short(run, monkeypatch):
    cleaned: list[Path] = []

    def signalled_twice(arguments):
        with scratch_folder() as folder:
            try:
                signal.raise_signal(signal.SIGTERM)
            finally:
                signal.raise_signal(signal.SIGTERM)
                cleaned.append(folder)

    monkeypatch.setattr(diff, "run", signalled_twice)
    assert run("diff", *BICG).status == 128 + signal.SIGTERM
    assert not cleaned[0].exists()


def test_an_error_that_a_signal_caused_is_no_traceback(run, monkeypatch):
    def interrupted_import(arguments):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    monkeypatch.setattr(diff, "run", interrupted_import)
    assert run("diff", *BICG).status == 128 + signal.SIGTERM


@pytest.mark.parametrize("words", [("apply", MATMUL, "-"), ("verify", MATMUL, "--script", "-")])
def test_an_empty_script_is_pointed_out(run, words):
    done = run(*words, stdin="\n")
    assert done.status == 0
    assert done.err.count("is empty, so the script has no steps") == 1
