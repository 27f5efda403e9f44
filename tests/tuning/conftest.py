from contextlib import closing

import pytest

from recover import ReadOptions, Timing
from recover.analysis.dependences import Dependences
from recover.api.inputs import load_kernel
from recover.native.files.stopwatch import FileStopwatch
from recover.system.workers import Pool
from recover.tuning.planner import Problem

STENCIL = """
void stencil(int n, double A[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n - 1; j++)
      A[i][j] = (A[i - 1][j + 1] + A[i][j - 1]) / 2;
}
"""

# A compiler that notes each program, and spoils those that have one of these tile sizes.
COMPILER = """#!/bin/sh
[ "$1" = --version ] && exec {cc} --version
code=$(cat)
echo "$code" | grep -ow '70[0-9][0-9]' | sort | tail -n 1 >> "$0.log"
early='__attribute__((constructor)) static void early(void)'
case $code in
  *7011*) extra="$early {{ __builtin_trap(); }}" ;;
  *7022*) extra="int pause(void); $early {{ pause(); }}" ;;
  *7033*) extra='#error spoiled' ;;
  *7044*) code=$(printf '%s' "$code" | sed 's|/ 2|/ 3|') ;;
  *7055*) [ -e "$0.armed" ] && rm "$0.armed" && kill -9 $PPID ;;
esac
printf '%s\\n%s\\n' "$code" "$extra" | {cc} "$@"
"""


@pytest.fixture
def stencil(tmp_path, cc):
    """A kernel that may be tiled only once j is skewed by i."""
    (tmp_path / "stencil.c").write_text(STENCIL)
    return tmp_path / "stencil.c"


@pytest.fixture
def spoiling_cc(tmp_path, cc):
    (path := tmp_path / "spoiling-cc").write_text(COMPILER.format(cc=cc))
    path.chmod(0o755)
    return path


MATMUL = """\
/* A product, with the worst order of loops. */
void matmul(int n, double C[n][n], double A[n][n], double B[n][n]) {
  for (int j = 0; j < n; j++)
    for (int k = 0; k < n; k++)
      for (int i = 0; i < n; i++)
        C[i][j] += A[i][k] * B[k][j];
}
"""


@pytest.fixture
def matmul(tmp_path, cc):
    (tmp_path / "matmul.c").write_text(MATMUL)
    return tmp_path / "matmul.c"


@pytest.fixture
def gain(monkeypatch):
    """Everything is compiled, run and compared, but new loops are said to be `gain[0]` as fast."""
    gain, start, by_turns = [2.0], FileStopwatch.start, FileStopwatch.by_turns

    def started(self, *arguments):
        self.original = start(self, *arguments)
        self.source_seconds = 0.01
        return self.original

    def timed(self, versions, seconds, limit):
        by_turns(self, versions, 0, 60)
        return [Timing((0.01 if v is self.original else 0.01 / gain[0],)) for v in versions]

    monkeypatch.setattr(FileStopwatch, "start", started)
    monkeypatch.setattr(FileStopwatch, "by_turns", timed)
    return gain


@pytest.fixture
def problem():
    """A kernel as planners get it, at sizes of 1,000."""

    def problem(source, threads=2, **options):
        kernel = load_kernel(source, ReadOptions(**options))
        sizes = dict.fromkeys(kernel.parameters, 1000)
        return Problem(Dependences(kernel), sizes, threads, 1.0, workers)

    with closing(Pool(1)) as workers:
        yield problem
