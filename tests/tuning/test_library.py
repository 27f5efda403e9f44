from itertools import chain

import pytest

import recover
from recover import InputError
from recover.tuning.library.entries import SHIPPED, load
from recover.tuning.library.retrieval import Retrieval

EXPERT = """
void matmul(int n, double C[n][n], double A[n][n], double B[n][n]) {
  #pragma omp parallel for
  for (int ii = 0; ii < n; ii += 32)
    for (int k = 0; k < n; k++)
      for (int i = ii; i < n && i < ii + 32; i++)
        for (int j = 0; j < n; j++)
          C[i][j] += A[i][k] * B[k][j];
}
"""
# Other names, another order of loops, and a statement more.
OTHER = """
void layer(int rows, int units, int inputs, float out[rows][units], float x[rows][inputs],
           float w[inputs][units]) {
  for (int r = 0; r < rows; r++)
    for (int u = 0; u < units; u++) {
      out[r][u] = 0;
      for (int p = 0; p < inputs; p++) out[r][u] += w[p][u] * x[r][p];
    }
}
"""


@pytest.fixture
def library(matmul, tmp_path):
    recover.learn(matmul, EXPERT, library=tmp_path / "scripts")
    return tmp_path / "scripts"


def proposed(task, folder):
    scripts = chain.from_iterable(Retrieval(load(folder)).rounds(task, {}))
    return [str(script.apply(task.kernel.schedule)) for script in scripts]


def test_an_entry_is_readable_text(library, golden):
    [path] = library.iterdir()
    golden("tests/tuning/golden/entry.toml", path.read_text())
    assert str(*load(library)) == path.read_text()


def test_a_script_is_carried_over_by_the_roles_of_its_loops(library, problem):
    [schedule] = proposed(problem(OTHER), library)
    assert "S1(r, u): [0 r 0 u 0]" in schedule
    assert "S2(r, u, p): [1 floor(r/32)@parallel 0 p 0 r 0 u 0]" in schedule


def test_one_thread_gets_no_parallel_loop(library, problem):
    [schedule] = proposed(problem(OTHER, threads=1), library)
    assert "[1 floor(r/32) 0 p 0 r 0 u 0]" in schedule


def test_a_script_that_would_be_illegal_is_not_carried_over(library, problem):
    assert not proposed(problem(OTHER.replace("w[p][u] *", "w[p][u] * out[p][u] *")), library)


def test_an_unlike_nest_gets_nothing(library, problem, stencil):
    assert not proposed(problem(stencil), library)


def test_the_shipped_library_has_something_for_a_kernel_that_it_has_not_seen(problem):
    assert len({entry.kernel for entry in load(SHIPPED)}) >= 25
    assert "@parallel" in proposed(problem(OTHER), SHIPPED)[0]


def test_an_illegal_change_is_not_learned(run, stencil, tmp_path):
    outcome = run("learn", stencil, "--script", "Reverse([S1], 1)", "--library", tmp_path / "new")
    assert (outcome.status, outcome.out) == (1, "")
    assert "illegal change" in outcome.err and not (tmp_path / "new").exists()


def test_the_command_names_the_files_and_a_newer_script_replaces_the_older(run, matmul, library):
    outcome = run("learn", matmul, "--script", "Interchange([S1], 1, 5)", "--library", library)
    assert outcome.out.split() == [str(path) for path in library.iterdir()]
    assert [str(entry.script) for entry in load(library)] == ["Interchange([S1], 1, 5)"]


def test_an_entry_saved_on_windows_reads_the_same(library):
    [path], before = library.iterdir(), load(library)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(library) == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "version 2 of the format"),
        ("version = 1", "version = ", r"not TOML: .*line 2"),
        ('"recover-library"', '"other"', "no entry of a library"),
        ("Parallel([0])", "Parallel([7])", r"nothing at \[7\]"),
        ("Parallel([0])", "import os", "import"),
        ('roles."k"', 'roles."q"', "'k' is missing"),
        ("script = [", "script = [1,", "list of strings"),
        ("loops = [", "loops = []\nother = [", "no statement|empty|no schedule"),
    ],
)
def test_a_damaged_entry_is_named(library, old, new, cause):
    [path] = library.iterdir()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause) as caught:
        load(library)
    assert caught.value.location.file == str(path)
