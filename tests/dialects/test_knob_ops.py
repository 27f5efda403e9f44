import re

import pytest

from benchmarks.mlir_run import run_module
from recover.api.export import export_script
from recover.api.inputs import load_kernel, load_script, load_tunable
from recover.support.errors import CheckFailedError, InputError, LimitError, ToolError
from recover.system.llvm import find_tool, mlir_opt

GEMM = """
void gemm(int n, double C[n][n], double A[n][n], double B[n][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        C[i][j] += A[i][k] * B[k][j];
}
"""
SCRIPT = """\
knob a = 4 in [2, 4, 8]
knob b = 4 in 2..9
require a * b <= 32 and not (a - 1) / 2 == -3
require n % a == 0 or a + b != 3 or a > b or a >= 9
require n < 1000
Tile([0], [a, 4, b])
Interchange([S1], 3, 5)"""
FOREIGN = """
%x = transform.tune.knob<"ti"> options = [16, 4] -> !P  // transform.tune.knob
%y = transform.tune.knob<"tj"> = 3 : i64 from options = {lower_bound = 2, upper_bound = 4} -> !P
transform.smt.constrain_params(%y, %x) : (!P, !P) -> () {
^bb0(%a: !smt.int, %b: !smt.int):
  %p = smt.int.mul %a, %b, %b
  %c = smt.int.constant 64
  %small = smt.int.cmp le %p, %c
  %same = smt.eq %a, %b : !smt.int
  %ok = smt.implies %small, %same
  smt.assert %ok
}
"""


@pytest.fixture
def stock():
    try:
        find_tool("mlir-opt"), find_tool("mlir-runner")
    except ToolError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("ops", ["upstream", "recover"])
@pytest.mark.parametrize("script", [SCRIPT, SCRIPT.replace(" = 4 in", " in")])
def test_knobs_and_constraints_are_read_back(script, ops):
    module = export_script(GEMM, script=script, ops=ops).text
    assert module.count("transform.smt.constrain_params") == 3
    assert load_tunable(module) == load_tunable(script)


@pytest.mark.parametrize("script", [SCRIPT, SCRIPT.replace(" = 4 in", " in")])
def test_they_are_read_back_as_mlir_opt_prints_them(script, stock):
    module = export_script(GEMM, script=script).text
    assert str(load_tunable(mlir_opt(module))) == script
    with pytest.raises(InputError, match="not read in the generic form"):
        load_tunable(mlir_opt(module, "--mlir-print-op-generic"))


def test_a_selection_runs_under_stock_mlir_opt_and_may_be_changed_there(stock):
    module = export_script(GEMM, script=SCRIPT).text
    module = module.replace('<"a"> = 4', '<"a"> = 2').replace('<"b"> = 4', '<"b"> = 5')
    assert load_script(module)[0].sizes == (2, 4, 5)
    tiled = mlir_opt(module, "--transform-interpreter")
    assert re.findall(r"scf\.for .* step %c(\d+)", tiled) == ["2", "5", "4"]
    kernel, sizes = load_kernel(GEMM), {"n": 7}
    results = run_module(module, kernel, sizes, passes=["--transform-interpreter"])
    assert results == run_module(module, kernel, sizes)


def test_what_stock_ops_cannot_vary_is_refused():
    with pytest.raises(CheckFailedError, match=r"step 1, Skew\(\[S1\], 3, 1, c\): stock ops"):
        export_script(GEMM, script="knob c = 0 in 0..2; Skew([S1], 3, 1, c)")
    with pytest.raises(CheckFailedError, match="depends on a and b"):
        export_script(GEMM, script="knob a in [2]; knob b in [4]; Tile([0], [a]); Tile([0], [b])")


def test_languages_without_knobs_get_the_selected_options():
    assert "stripmine" in export_script(GEMM, script=SCRIPT, to="clay").text
    with pytest.raises(InputError, match="the knob a has no value"):
        export_script(GEMM, script=SCRIPT.replace(" = 4 in", " in"), to="clay")


def test_a_module_from_elsewhere_gives_knobs_and_constraints():
    assert str(load_tunable(FOREIGN)).splitlines() == [
        "knob ti in [4, 16]",
        "knob tj = 3 in [2, 3, 4]",
        "require not tj * ti * ti <= 64 or tj == ti",
    ]
    with pytest.raises(InputError, match="no steps that use them"):
        load_tunable(FOREIGN).selected()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[16, 4]", "[true, false]", "2:1: options are a list of integers"),
        ("upper_bound", "divides", "3:1: options are a list of integers"),
        ("= 3 : i64", "= 9 : i64", "9 is not among the options of tj"),
        ('"tj"', '"ti"', "declared twice"),
        ("(%y, %x)", "(%y, %z)", "4:1: each operand of a constraint must be a knob"),
        ("smt.int.mul", "smt.bv.mul", "6:3: this is no SMT op on integers"),
        ("smt.assert %ok", "smt.assert %p", "11:3: this is no SMT op on integers"),
    ],
)
def test_what_is_not_understood_is_not_passed_over(old, new, message):
    with pytest.raises(InputError, match=message):
        load_tunable(FOREIGN.replace(old, new))


def test_shared_values_cannot_blow_a_constraint_up():
    doublings = "  %p = smt.int.mul %p, %p\n" * 60
    with pytest.raises(LimitError, match="more operators than the limit"):
        load_tunable(FOREIGN.replace("  %c =", f"{doublings}  %c ="))
