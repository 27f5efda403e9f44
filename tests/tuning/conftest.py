import pytest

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
