"""`diff --compiler`, with the real clang and gcc."""

import itertools
import json
import shutil

import pytest

import recover
from recover import Compiler, InputError, ToolError
from recover.native.compilers import polly
from recover.system.llvm import find_tool

COLUMNS = """\
void scale(int n, double A[restrict SIZE][SIZE], double B[restrict SIZE][SIZE]) {
  for (int col = 0; col < SIZE; col++)
    for (int row = 0; row < SIZE; row++)
      A[row][col] += 2 * B[row][col];
}
"""
CALLING = """\
void log_it(double);
void scale(int n, double A[512][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++)
      log_it(A[j][i]++);
}
"""
TOTAL = """\
void total(long A[restrict 512][512], long sum[restrict 1]) {
  for (int j = 0; j < 512; j++)
    for (int i = 0; i < 512; i++)
      sum[0] += A[i][j];
}
"""


@pytest.fixture(params=["clang", "gcc"])
def compiler(request):
    try:
        shutil.which(request.param) or find_tool(request.param)
    except ToolError as error:
        pytest.skip(error.cause)
    return request.param


@pytest.fixture
def asked(run, tmp_path, compiler):
    def asked(code, *words):
        (path := tmp_path / "my kernel.c").write_text(code)
        return run("diff", path, "--compiler", compiler, *words)

    return asked


def test_it_speaks_of_the_sources_lines_and_loops(asked):
    outcome = asked(COLUMNS, "--cflags", "-O2 -DSIZE=512", "--format", "json")
    assert outcome.status == 0, outcome.err
    result = json.loads(outcome.out)
    assert (result["name"], result["statements"]) == ("scale, line 4", ["line4"])
    assert result["legal"] and "parallel in the tiles of col" in result["summary"][0]["changes"]


def test_if_nothing_is_scheduled_it_gives_the_compilers_reason(asked):
    outcome = asked(CALLING)
    assert (outcome.status, outcome.out) == (1, "")
    assert "scheduled nothing" in outcome.err
    assert "my kernel.c:5: " in outcome.err


def test_a_sum_of_integers_that_the_compiler_reorders_is_not_called_illegal(asked):
    assert "illegal" not in asked(TOTAL).out


def test_a_file_that_does_not_compile_gets_the_compilers_error(asked):
    outcome = asked(COLUMNS)
    assert (outcome.status, outcome.out) == (2, "")
    assert "SIZE" in outcome.err


def test_the_library_takes_a_compiler_for_a_target(compiler):
    result = recover.diff(COLUMNS, Compiler(compiler, ("-O2", "-DSIZE=512")))
    assert result.legal and result.script
    assert {array.name for array in result.kernel.arrays} == {"A", "B"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--compiler", "tcc"), "a clang or a gcc"),
        (("--compiler", "/nowhere/gcc"), "was not found"),
        (("--compiler", "gcc", "--scheduler", "isl"), "not both"),
    ],
)
def test_bad_usage(run, words, cause):
    outcome = run("diff", "schedules/scale.c", *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_flags_are_words():
    with pytest.raises(InputError, match="not one string"):
        Compiler("gcc", "-O2")


def test_loops_that_became_a_memset_do_not_make_a_schedule_illegal(asked):
    triangle = """void f(double A[restrict 512][512]) {
      for (int i = 0; i < 512; i++) {
        for (int j = 0; j <= i; j++) A[i][j] = i - j;
        for (int j = i + 1; j < 512; j++) A[i][j] = 0;
        A[i][i] = 1;
      }
    }"""
    is_clang = "Polly" in asked(CALLING).err
    flags = "-mllvm -polly-process-unprofitable" if is_clang else "-O2"
    outcome = asked(triangle, "--cflags", flags)
    assert "illegal" not in outcome.out and (outcome.status == 0 or not is_clang)


@pytest.mark.parametrize(("failing", "is_answered"), [(2, True), (99, False)])
@pytest.mark.parametrize("side", ["print-opt-isl", "export"])
def test_a_scop_that_polly_finds_in_some_runs_only(monkeypatch, side, failing, is_answered):
    try:
        find_tool("clang")
    except ToolError as error:
        pytest.skip(error.cause)
    compiled, runs = polly._compiled, itertools.count()

    def erratic(command, source, options):
        finds_none = side in options and next(runs) < failing
        return compiled(command, source, [*options, *["only-func=other"] * finds_none])

    monkeypatch.setattr(polly, "_compiled", erratic)
    clang = Compiler("clang", ("-DSIZE=512",))
    if is_answered:
        assert recover.diff(COLUMNS, clang).script
    else:
        with pytest.raises(recover.CheckFailedError, match="in some runs only"):
            recover.diff(COLUMNS, clang)
