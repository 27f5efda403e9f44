from dataclasses import replace

import pytest

from benchmarks.pipelines import chain, deep
from recover import Script, correct
from recover.analysis import adjustments
from recover.analysis.correction import correct_script
from recover.analysis.dependences import Dependences
from recover.api.inputs import load_kernel
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.support.errors import UndecidedError
from tests.analysis.test_dependences import polybench

TWO_LOOPS = """
void kernel(int n, double a[n], double b[n]) {
#pragma scop
  for (int i = 0; i < n; i++) a[i] = i;
  for (int i = 0; i < n; i++) b[i] = a[n - 1 - i];
#pragma endscop
}
"""


def corrected(kernel, script):
    found = correct_script(Dependences(kernel), Script.parse(script))
    return found and "; ".join(f"{'+' * (k in found.added)}{s}" for k, s in enumerate(found.script))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gemm", "Tile([0, 1], [8, 8])"),
        ("jacobi-1d", "Fuse([0, 0]); +Shift([S2], 3, 1)"),
        ("jacobi-1d", "Fuse([0, 0]); Reorder([0, 0], [1, 0]); +Shift([S2], 3, 2)"),
        ("jacobi-1d", "+Skew([S1, S2], 3, 1, 2); +Shift([S2], 3, 1); Tile([0], [8, 8])"),
        (
            "jacobi-1d",
            "Stripmine([0, 0], 8); Stripmine([0, 1], 8); Fuse([0, 0]); +Shift([S2], 3, 1)",
        ),
        ("seidel-2d", "Interchange([S1], 3, 5); +Skew([S1], 3, 5, 1)"),
        ("seidel-2d", "+Skew([S1], 5, 3, 1); Tile([0, 0], [8, 8])"),
        (
            "seidel-2d",
            "+Skew([S1], 3, 1, 1); +Skew([S1], 5, 1, 1); +Skew([S1], 5, 3, 1);"
            " Tile([0], [32, 32, 32]); Tile([0, 0, 0, 0], [4, 4, 4])",
        ),
    ],
)
def test_repairs(name, expected):
    script = ";".join(step for step in expected.split("; ") if not step.startswith("+"))
    assert corrected(polybench(name), script) == expected


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("jacobi-1d", "Reverse([S1, S2], 1)"),
        ("2mm", "Reorder([], [1, 0])"),
        ("floyd-warshall", "Tile([0], [8, 8, 8])"),
    ],
)
def test_no_repair(name, script):
    assert corrected(polybench(name), script) is None


def test_a_shift_by_a_parameter_is_not_one_by_the_largest_int():
    kernel = load_kernel(TWO_LOOPS)
    bounded = replace(kernel, context=Domain.of(Constraint(-Row.atom("n") + 2**31 - 1)))
    for each in (kernel, bounded):
        assert corrected(each, "Fuse([0])") == "Fuse([0]); +Shift([S2], 1, 0, [1])"


def test_an_outer_loop_carries_what_the_inner_cannot_keep():
    kernel = load_kernel("""
    void kernel(int n, double a[n][n], double b[n][n]) {
    #pragma scop
      for (int i = 0; i < n; i++) { a[i][0] = i; for (int j = 0; j < n; j++) b[i][j] = a[i][0]; }
    #pragma endscop
    }""")
    assert corrected(kernel, "Reorder([0], [1, 0])") == "Reorder([0], [1, 0]); +Shift([S2], 1, 1)"
    assert corrected(kernel, "Embed([S1]); Reorder([0], [1, 0]); Fuse([0, 0])").endswith(
        "Fuse([0, 0]); +Shift([S2], 3, 1)"
    )


def test_past_the_work_limit_there_is_no_answer(monkeypatch):
    monkeypatch.setattr(adjustments, "MOST_ROUNDS", 1)
    with pytest.raises(UndecidedError, match="whether there is a repair"):
        corrected(polybench("seidel-2d"), "Tile([0], [8, 8, 8])")


@pytest.mark.parametrize(
    ("source", "script"),
    [(chain(100), "Tile([0], [32, 32])"), (deep(12), f"Tile([0], {[8] * 12})")],
    ids=["long", "deep"],
)
def test_a_large_kernel_gets_its_one_skew(source, script):
    repaired = correct(source, script=script)
    assert [repaired.script[k].kind for k in repaired.added] == ["Skew"]
